//! What a CRM writes to a profile.

use std::collections::BTreeMap;

use super::identity::{self, present};
use super::person::{CONTACTS_MAX, FACTS_MAX};
use super::{InvalidField, Profile};
use crate::speech::{self, Fact, Locale, Source};

const ATTRIBUTES_MAX: usize = 50;
const TEXT_BYTES_MAX: usize = 1024;

/// The fields to replace, as they were typed. `None` leaves a field alone, and an empty value clears it.
#[derive(Debug, Clone, Default)]
pub struct ProfileUpdate {
    /// The tenant's own id. It cannot be cleared.
    pub customer_id: Option<String>,
    /// The person's name.
    pub name: Option<String>,
    /// Their numbers.
    pub phones: Option<Vec<String>>,
    /// Their e-mail addresses.
    pub emails: Option<Vec<String>>,
    /// Their language tag.
    pub locale: Option<String>,
    /// All their facts. Those that the profile does not already hold get the source `host`.
    pub facts: Option<Vec<Fact>>,
    /// The CRM's own keys and values.
    pub attributes: Option<BTreeMap<String, String>>,
}

impl ProfileUpdate {
    /// Checks and normalises every field, and writes them. On an error the profile must be discarded.
    pub fn apply(&self, profile: &mut Profile, region: &str) -> Result<(), InvalidField> {
        if let Some(id) = &self.customer_id {
            let id = present(id).ok_or(InvalidField { field: "customer_id", cause: "cannot be cleared" })?;
            // A CRM that still uses a merged profile's old id must not rename the surviving profile.
            if !profile.former_customer_ids.iter().any(|former| former == id) {
                profile.customer_id = Some(identity::id("customer_id", id)?);
            }
        }
        if let Some(name) = &self.name {
            profile.name = present(name).map(|name| identity::id("name", name)).transpose()?;
            profile.name_from_host = profile.name.is_some();
        }
        if let Some(phones) = &self.phones {
            profile.phones = contacts("phones", phones, |phone| identity::phone(phone, region))?;
            profile.crm_contacts.retain(|contact| profile.emails.contains(contact));
            profile.crm_contacts.extend(profile.phones.iter().cloned());
            profile.unconfirmed_contacts.retain(|contact| profile.emails.contains(contact));
        }
        if let Some(emails) = &self.emails {
            profile.emails = contacts("emails", emails, identity::email)?;
            profile.crm_contacts.retain(|contact| profile.phones.contains(contact));
            profile.crm_contacts.extend(profile.emails.iter().cloned());
            profile.unconfirmed_contacts.retain(|contact| profile.phones.contains(contact));
        }
        profile.crm_contacts.sort();
        if let Some(tag) = &self.locale {
            let locale = present(tag).map(Locale::parse).transpose();
            let locale = locale.map_err(|_| InvalidField { field: "locale", cause: "is not a language tag" })?;
            profile.locale = locale.map(|locale| locale.tag().to_owned());
        }
        if let Some(facts) = &self.facts {
            if facts.len() > FACTS_MAX {
                return Err(InvalidField { field: "facts", cause: "has more than 200 entries" });
            }
            let current = facts.iter().filter(|fact| fact.stands());
            profile.facts = current.map(|fact| written_fact(fact, &profile.facts)).collect::<Result<_, _>>()?;
        }
        if let Some(attributes) = &self.attributes {
            if attributes.len() > ATTRIBUTES_MAX {
                return Err(InvalidField { field: "attributes", cause: "has more than 50 entries" });
            }
            let entry = |(key, value): (&String, &String)| Ok((text("attributes", key)?, text("attributes", value)?));
            profile.attributes = attributes.iter().map(entry).collect::<Result<_, _>>()?;
        }
        Ok(())
    }
}

fn contacts(
    field: &'static str,
    typed: &[String],
    normalise: impl Fn(&str) -> Result<String, InvalidField>,
) -> Result<Vec<String>, InvalidField> {
    if typed.len() > CONTACTS_MAX {
        return Err(InvalidField { field, cause: "has more than 20 entries" });
    }
    let mut contacts = Vec::new();
    for contact in typed.iter().filter_map(|contact| present(contact)) {
        let contact = normalise(contact)?;
        if !contacts.contains(&contact) {
            contacts.push(contact);
        }
    }
    Ok(contacts)
}

fn written_fact(fact: &Fact, stored: &[Fact]) -> Result<Fact, InvalidField> {
    // A fact that the CRM writes back unchanged keeps its source, so that a caller's words do not become CRM data.
    let is_same = |own: &&Fact| {
        (own.kind, &own.value, &own.label, own.source) == (fact.kind, &fact.value, &fact.label, fact.source)
    };
    if let Some(own) = stored.iter().find(is_same) {
        return Ok(Fact { status: fact.status, due: fact.due, ..own.clone() });
    }
    let value = present(&fact.value).ok_or(InvalidField { field: "facts", cause: "has an empty value" })?;
    let label = fact.label.as_deref().and_then(present).map(|label| text("facts", label)).transpose()?;
    let purpose = fact.purpose.as_deref().and_then(present).map(|purpose| text("facts", purpose)).transpose()?;
    Ok(Fact {
        label,
        purpose,
        status: fact.status,
        due: fact.due,
        owner: fact.owner,
        ..Fact::new(fact.kind, text("facts", value)?, Source::Host)
    })
}

fn text(field: &'static str, text: &str) -> Result<String, InvalidField> {
    if text.len() > TEXT_BYTES_MAX {
        return Err(InvalidField { field, cause: "has a text longer than 1,024 bytes" });
    }
    Ok(speech::mask_cards(text).unwrap_or_else(|| text.to_owned()))
}
