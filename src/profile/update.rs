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
    /// Whether to merge the lists into the profile instead of replacing them, so that what calls taught stays.
    ///
    /// Numbers and addresses then replace only those that the CRM wrote, facts only the CRM's of the same kind and
    /// label, and attributes only those of the same key. An attribute with an empty value is removed.
    pub merge: bool,
    /// The new values of the proposed changes to reject. A change is accepted by writing its value.
    pub rejected_changes: Vec<String>,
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
            let phones = contacts("phones", phones, |phone| identity::phone(phone, region))?;
            self.write_contacts(profile, |profile| &mut profile.phones, phones);
        }
        if let Some(emails) = &self.emails {
            self.write_contacts(profile, |profile| &mut profile.emails, contacts("emails", emails, identity::email)?);
        }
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
            let facts: Vec<_> = current.map(|fact| written_fact(fact, &profile.facts)).collect::<Result<_, _>>()?;
            profile.facts = if self.merge { merge_facts(std::mem::take(&mut profile.facts), facts) } else { facts };
        }
        if let Some(attributes) = &self.attributes {
            if attributes.len() > ATTRIBUTES_MAX {
                return Err(InvalidField { field: "attributes", cause: "has more than 50 entries" });
            }
            let entry = |(key, value): (&String, &String)| Ok((text("attributes", key)?, text("attributes", value)?));
            let written: BTreeMap<_, _> = attributes.iter().map(entry).collect::<Result<_, _>>()?;
            profile.attributes.retain(|key, _| self.merge && !written.contains_key(key));
            profile.attributes.extend(written.into_iter().filter(|(_, value)| !(self.merge && value.is_empty())));
            if profile.attributes.len() > ATTRIBUTES_MAX {
                return Err(InvalidField { field: "attributes", cause: "would give the profile more than 50 entries" });
            }
        }
        profile.drop_decided_changes();
        self.rejected_changes.iter().for_each(|value| profile.reject_change(value.trim()));
        Ok(())
    }

    /// Writes the profile's numbers or its addresses. The CRM's come first, and count as confirmed.
    fn write_contacts(&self, profile: &mut Profile, list: fn(&mut Profile) -> &mut Vec<String>, written: Vec<String>) {
        let before = std::mem::take(list(profile));
        let is_kept = |old: &&String| self.merge && !profile.crm_contacts.contains(old) && !written.contains(old);
        let kept: Vec<_> = before.iter().filter(is_kept).take(CONTACTS_MAX - written.len()).cloned().collect();
        profile.unconfirmed_contacts.retain(|contact| !before.contains(contact) || kept.contains(contact));
        profile.crm_contacts.retain(|contact| !before.contains(contact));
        profile.crm_contacts.extend(written.iter().cloned());
        profile.crm_contacts.sort();
        *list(profile) = [written, kept].concat();
    }
}

/// Facts that are already there keep their place, so that sending the same row again changes nothing.
fn merge_facts(mut facts: Vec<Fact>, written: Vec<Fact>) -> Vec<Fact> {
    let replaces = |new: &Fact, old: &Fact| {
        new.kind == old.kind && (new.value == old.value || (old.source == Source::Host && new.label == old.label))
    };
    facts.retain(|old| written.contains(old) || !written.iter().any(|new| replaces(new, old)));
    for fact in written {
        if !facts.contains(&fact) {
            facts.push(fact);
        }
    }
    while facts.len() > FACTS_MAX {
        facts.remove(facts.iter().position(|fact| fact.source != Source::Host).unwrap_or(0));
    }
    facts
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
