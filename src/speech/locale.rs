//! A language and a region, and what the region decides: currency, postcodes, the order of a date.

use icu_locale_core::extensions::private;
use icu_locale_core::subtags;

use super::languages;
use super::words::Language;

const TAG_BYTES_MAX: usize = 35;

/// A language and a region.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Locale(String);

/// The text is no language tag.
#[derive(Debug, thiserror::Error)]
#[error("is not a language tag such as fr-FR or en-US")]
pub struct InvalidLocale;

impl Locale {
    /// Reads a BCP 47 tag, in any case, with `-` or `_`. A language without rules is still a locale.
    pub fn parse(tag: &str) -> Result<Self, InvalidLocale> {
        let tag = tag.trim();
        if tag.len() > TAG_BYTES_MAX {
            return Err(InvalidLocale);
        }
        // Subtags are parsed one by one, because platforms also send tags that BCP 47 would refuse as a whole.
        let mut subtags = tag.split(['-', '_']);
        let language: subtags::Language = subtags.next().unwrap_or_default().parse().map_err(|_| InvalidLocale)?;
        let rest = subtags.map(|subtag| canonical_subtag(subtag).ok_or(InvalidLocale));
        let subtags: Vec<_> = std::iter::once(Ok(language.to_string())).chain(rest).collect::<Result<_, _>>()?;
        Ok(Self(subtags.join("-")))
    }

    /// The tag in its usual form: `fr-FR`.
    pub fn tag(&self) -> &str {
        &self.0
    }

    /// The language alone: `fr`.
    pub fn language(&self) -> &str {
        self.0.split('-').next().unwrap_or_default()
    }

    /// The region in the tag, else the usual one of the language, else the empty string.
    pub fn region(&self) -> &str {
        let is_country = |subtag: &&str| subtag.parse::<subtags::Region>().is_ok_and(|region| region.is_alphabetic());
        self.0.split('-').skip(1).find(is_country).unwrap_or(&self.speech_language().rules.region)
    }

    /// Whether there are rules for the language. Without them only language-neutral facts are found.
    pub fn is_supported(&self) -> bool {
        !self.speech_language().code.is_empty()
    }

    /// One locale for each supported language, and one that stands for all the others.
    pub(crate) fn one_per_language() -> impl Iterator<Item = Self> {
        languages::all().iter().map(|language| language.code).chain(["und"]).map(|code| Self(code.to_owned()))
    }

    /// The language that callmem writes in for this locale: its own if it is supported, else English.
    pub(crate) fn wording_language(&self) -> &'static str {
        languages::FOLDERS[languages::wording_index(self.language())].code
    }

    pub(super) fn speech_language(&self) -> &'static Language {
        languages::of(self.language())
    }

    pub(super) fn conventions(&self) -> Conventions {
        let region = self.region();
        let (currency, postcode) = match region {
            "FR" | "MC" | "RE" | "GP" | "MQ" | "GF" | "YT" | "DE" | "ES" | "IT" => ("EUR", Postcodes::Digits(5)),
            "BE" | "LU" | "AT" => ("EUR", Postcodes::Digits(4)),
            "IE" | "NL" | "PT" => ("EUR", Postcodes::Unknown),
            "CH" => ("CHF", Postcodes::Digits(4)),
            "CA" => ("CAD", Postcodes::Canadian),
            "US" => ("USD", Postcodes::Digits(5)),
            "GB" => ("GBP", Postcodes::British),
            "AU" => ("AUD", Postcodes::Digits(4)),
            "NZ" => ("NZD", Postcodes::Digits(4)),
            _ => ("", Postcodes::Unknown),
        };
        Conventions {
            currency,
            dollar: if matches!(region, "CA" | "AU" | "NZ") { currency } else { "USD" },
            postcode,
            month_first: region == "US" || self.0 == "en-CA",
            number_after_street: matches!(region, "BE" | "CH"),
            trunk_zero: !matches!(region, "US" | "CA" | "ES" | "PT" | "LU"),
        }
    }
}

/// A subtag after the language, in its usual case: `Hant`, `TW`, `posix`.
fn canonical_subtag(text: &str) -> Option<String> {
    if let Ok(script) = text.parse::<subtags::Script>() {
        return Some(script.to_string());
    }
    let subtag = text.parse::<private::Subtag>().ok()?.to_string();
    Some(if subtag.len() == 2 { subtag.to_ascii_uppercase() } else { subtag })
}

/// How a region writes things.
#[derive(Debug, Clone, Copy)]
pub(super) struct Conventions {
    /// The currency of a bare sum; empty when it is not known.
    pub currency: &'static str,
    /// What "dollar" means there.
    pub dollar: &'static str,
    pub postcode: Postcodes,
    pub month_first: bool,
    pub number_after_street: bool,
    /// National phone numbers begin with 0.
    pub trunk_zero: bool,
}

/// The shapes of postcode.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Postcodes {
    Digits(usize),
    British,
    Canadian,
    Unknown,
}
