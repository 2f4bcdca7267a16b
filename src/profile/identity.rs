//! The identifiers of a caller, in the one form under which they are stored and compared.

use serde::{Deserialize, Serialize};

use crate::speech::{self, Fact, Kind, Owner, Source};

const IDENTIFIER_BYTES_MAX: usize = 256;

/// A number with fewer digits is an extension or a short code.
const PHONE_DIGITS_MIN: usize = 6;

/// What carriers send for a hidden number: ANONYMOUS, RESTRICTED, UNAVAILABLE, UNKNOWN and BLOCKED on a keypad.
const PLACEHOLDER_NUMBERS: [&str; 5] = ["266696687", "7378742833", "86282452253", "8656696", "2562533"];

/// A caller's identifiers as they were typed. An empty one is absent.
#[derive(Debug, Clone, Copy, Default)]
pub struct RawIdentity<'a> {
    /// A phone number in any usual form.
    pub phone: &'a str,
    /// The tenant's own id.
    pub customer_id: &'a str,
    /// An e-mail address.
    pub email: &'a str,
    /// A profile's id.
    pub profile_id: &'a str,
}

/// A caller's identifiers, normalised.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Identity {
    /// In E.164 form.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub phone: Option<String>,
    /// Trimmed. Its case is kept, since some CRMs tell ids apart by case.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub customer_id: Option<String>,
    /// In lower case.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub email: Option<String>,
    /// In lower case.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub profile_id: Option<String>,
}

/// A field that cannot be used. The message never repeats its value.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{field} {cause}")]
pub struct InvalidField {
    /// The field's name.
    pub field: &'static str,
    /// What is wrong with it.
    pub cause: &'static str,
}

impl Identity {
    /// The person that a request is about. It must name somebody, and every identifier given must be usable.
    pub fn of_request(raw: RawIdentity<'_>, region: &str) -> Result<Self, InvalidField> {
        let phone = present(raw.phone).map(|text| phone(text, region)).transpose()?;
        let identity = Self { phone, ..Self::of_call(RawIdentity { phone: "", ..raw }, region)? };
        if identity.is_empty() {
            return Err(InvalidField { field: "caller", cause: "needs a phone, customer id, e-mail or profile id" });
        }
        Ok(identity)
    }

    /// The identifiers of a call. A withheld or unreadable number is dropped instead of causing an error.
    pub fn of_call(raw: RawIdentity<'_>, region: &str) -> Result<Self, InvalidField> {
        Ok(Self {
            phone: present(raw.phone).and_then(|text| phone(text, region).ok()),
            customer_id: present(raw.customer_id).map(|text| id("customer_id", text)).transpose()?,
            email: present(raw.email).map(email).transpose()?,
            profile_id: present(raw.profile_id).map(|text| id("profile_id", &text.to_lowercase())).transpose()?,
        })
    }

    /// Whether a call's number looks like a real phone number but cannot be parsed.
    pub fn is_unreadable(number: &str, region: &str) -> bool {
        let digits = number.bytes().filter(u8::is_ascii_digit).count();
        digits >= PHONE_DIGITS_MIN && !is_placeholder(number) && speech::normalise_phone(number, region).is_none()
    }

    /// The identity that is only this profile id.
    pub fn of_profile(profile_id: impl Into<String>) -> Self {
        Self { profile_id: Some(profile_id.into()), ..Self::default() }
    }

    /// The number or address in a fact, if it is the caller's own. One that was only overheard identifies nobody.
    pub fn of_fact(fact: &Fact) -> Option<Self> {
        let is_own = match fact.source {
            Source::Host => fact.owner == Owner::Caller || (fact.owner == Owner::Unknown && fact.label.is_none()),
            _ => fact.owner == Owner::Caller,
        };
        Self::mentioned_in(fact).filter(|_| is_own)
    }

    /// The number or address in a fact, whoever it belongs to.
    pub(crate) fn mentioned_in(fact: &Fact) -> Option<Self> {
        match fact.kind {
            Kind::Phone if fact.value.starts_with('+') && !is_placeholder(&fact.value) => {
                Some(Self { phone: Some(fact.value.clone()), ..Self::default() })
            }
            Kind::Email => Some(Self { email: Some(email(&fact.value).ok()?), ..Self::default() }),
            _ => None,
        }
    }

    /// Its own identifiers, and those of `other` where it has none.
    pub(crate) fn or(self, other: Self) -> Self {
        Self {
            phone: self.phone.or(other.phone),
            customer_id: self.customer_id.or(other.customer_id),
            email: self.email.or(other.email),
            profile_id: self.profile_id.or(other.profile_id),
        }
    }

    /// Its number and its address.
    pub(crate) fn contacts(&self) -> impl Iterator<Item = &String> {
        self.phone.iter().chain(&self.email)
    }

    /// Whether it identifies nobody.
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Whether the two have an identifier in common.
    pub fn overlaps(&self, other: &Self) -> bool {
        let pairs = [
            (&self.phone, &other.phone),
            (&self.customer_id, &other.customer_id),
            (&self.email, &other.email),
            (&self.profile_id, &other.profile_id),
        ];
        pairs.iter().any(|(own, other)| own.is_some() && own == other)
    }

    /// Whether it has an id, which belongs to one person, unlike a number or an address.
    pub fn has_id(&self) -> bool {
        self.customer_id.is_some() || self.profile_id.is_some()
    }
}

pub(super) fn present(text: &str) -> Option<&str> {
    Some(text.trim()).filter(|text| !text.is_empty())
}

pub(super) fn phone(text: &str, region: &str) -> Result<String, InvalidField> {
    let invalid = |cause| InvalidField { field: "phone", cause };
    let text = id("phone", text)?;
    if is_placeholder(&text) {
        return Err(invalid("is a placeholder, which identifies nobody"));
    }
    let number = speech::normalise_phone(&text, region).filter(|number| !is_placeholder(number));
    number.ok_or(invalid("is not a phone number: one from outside the tenant's region needs its + and country code"))
}

fn is_placeholder(text: &str) -> bool {
    let digits: String = text.chars().filter(char::is_ascii_digit).collect();
    let repeats_one_digit = digits.len() >= 9 && digits.bytes().rev().take(9).all(|d| digits.ends_with(char::from(d)));
    let without_trunk = digits.strip_prefix('1').unwrap_or(&digits);
    repeats_one_digit || PLACEHOLDER_NUMBERS.contains(&without_trunk)
}

pub(super) fn email(text: &str) -> Result<String, InvalidField> {
    let text = id("email", &text.to_lowercase())?;
    // An address copied from a mail program may look like `mailto:a@b` or `Name <a@b>`.
    let address = text.rsplit_once('<').and_then(|(_, rest)| rest.strip_suffix('>')).unwrap_or(&text);
    let address = address.trim_start_matches("mailto:").trim().to_owned();
    match address.split_once('@') {
        Some((user, host)) if !user.is_empty() && !host.is_empty() && !address.contains(char::is_whitespace) => {
            Ok(address)
        }
        _ => Err(InvalidField { field: "email", cause: "is not an e-mail address" }),
    }
}

pub(super) fn id(field: &'static str, text: &str) -> Result<String, InvalidField> {
    let text = text.trim();
    if text.len() > IDENTIFIER_BYTES_MAX {
        return Err(InvalidField { field, cause: "is longer than 256 bytes" });
    }
    if text.contains(char::is_control) {
        return Err(InvalidField { field, cause: "holds a control character" });
    }
    Ok(text.to_owned())
}
