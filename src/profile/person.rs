//! A person's profile, and how calls and other profiles are merged into it.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{CallRecord, Consent, ConsentState, Identity, ProposedChange, StoredField, change, fields, names};
use crate::speech::{Fact, Kind, Owner, Source};

pub(super) const FACTS_MAX: usize = 200;
pub(super) const CONTACTS_MAX: usize = 20;

/// How many references of one label, such as orders, calls can leave in a profile. Each also proves who the caller is.
const REFERENCES_PER_LABEL_MAX: usize = 5;

/// What is remembered of one person.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Profile {
    /// Its id, which is never reused.
    pub id: String,
    /// The tenant's own id for the person.
    pub customer_id: Option<String>,
    /// The ids of the profiles that were merged into it.
    pub former_ids: Vec<String>,
    /// The customer ids of those profiles.
    pub former_customer_ids: Vec<String>,
    /// The person's name.
    pub name: Option<String>,
    /// Whether the CRM or the platform wrote the name. If so, a name given in a call does not replace it.
    pub name_from_host: bool,
    /// Their numbers.
    pub phones: Vec<String>,
    /// Their e-mail addresses.
    pub emails: Vec<String>,
    /// The entries of `phones` and `emails` that were only overheard. They may be somebody else's, so they are not
    /// used to find the profile.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unconfirmed_contacts: Vec<String>,
    /// The entries of `phones` and `emails` that the CRM wrote.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub crm_contacts: Vec<String>,
    /// Their language tag.
    pub locale: Option<String>,
    /// What else is known, oldest first.
    pub facts: Vec<Fact>,
    /// The latest values of the fields that are marked `"x-keep": "profile"`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub fields: Vec<StoredField>,
    /// What the person confirmed in a call against the CRM's data, until the CRM accepts or rejects it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub proposed_changes: Vec<ProposedChange>,
    /// The CRM's own keys and values.
    pub attributes: BTreeMap<String, String>,
    /// The latest notice and answer.
    pub consent: Consent,
    /// Whether it is kept without being used or changed.
    pub restricted: bool,
    /// How many calls it has had.
    pub call_count: u32,
    /// When the latest call ended.
    pub last_call_at: Option<Timestamp>,
    /// When it was created.
    pub created_at: Timestamp,
    /// When it last changed.
    pub updated_at: Timestamp,
    /// When it is deleted, unless the person calls again.
    pub expires_at: Timestamp,
    /// How many times it was written.
    pub revision: u64,
}

impl Profile {
    /// Whether it has no customer id, and so is based only on a name given in a call.
    pub fn is_provisional(&self) -> bool {
        self.customer_id.is_none()
    }

    /// A text that changes with every write.
    pub fn etag(&self) -> String {
        // The creation time distinguishes it from an earlier profile of the same customer.
        format!("{:x}-{}", self.created_at.as_microsecond(), self.revision)
    }

    /// Whether the identity has one of its ids, present or former.
    pub fn has_id_of(&self, identity: &Identity) -> bool {
        identity.profile_id.as_ref().is_some_and(|id| self.ids().any(|own| own == id))
            || identity.customer_id.as_ref().is_some_and(|id| self.customer_ids().any(|own| own == id))
    }

    /// Whether the identity has one of its confirmed numbers or addresses.
    pub fn has_contact_of(&self, identity: &Identity) -> bool {
        identity.contacts().any(|contact| self.has_contact(contact))
    }

    /// Whether this number or address is confirmed to be the person's.
    pub(crate) fn has_contact(&self, contact: &String) -> bool {
        (self.phones.contains(contact) || self.emails.contains(contact)) && !self.unconfirmed_contacts.contains(contact)
    }

    /// Its id, then the former ones.
    pub fn ids(&self) -> impl Iterator<Item = &String> {
        std::iter::once(&self.id).chain(&self.former_ids)
    }

    /// Its customer id, then the former ones.
    pub fn customer_ids(&self) -> impl Iterator<Item = &String> {
        self.customer_id.iter().chain(&self.former_customer_ids)
    }

    /// Whether this may be the person's name.
    pub fn answers_to(&self, name: &str) -> bool {
        self.name.as_deref().is_some_and(|own| names::compatible(own, name))
    }

    /// Whether this is the person's full name.
    pub(crate) fn is_named(&self, name: &str) -> bool {
        self.name.as_deref().is_some_and(|own| names::same_person(own, name))
    }

    /// Whether this is a provisional profile of the same person as `other`.
    pub fn is_provisional_for(&self, other: &Self) -> bool {
        let is_shared = |contact| self.has_contact(contact) && other.has_contact(contact);
        self.is_provisional()
            && !other.is_provisional()
            && self.name.as_deref().is_some_and(|name| other.is_named(name))
            && self.phones.iter().chain(&self.emails).any(is_shared)
    }

    /// Whether a call shows that somebody else was speaking: they gave another name or part of one, or spoke of
    /// this person by name.
    pub(crate) fn is_not_the_caller_of(&self, record: &CallRecord) -> bool {
        match record.name() {
            Some(name) => self.name.is_some() && !self.is_named(name),
            None => record.facts.iter().any(|fact| fact.kind == Kind::Person && self.answers_to(&fact.value)),
        }
    }

    /// What a CRM may see of it: only the ids while it is restricted.
    pub fn for_crm(self) -> Self {
        if !self.restricted {
            return self;
        }
        let Self { id, customer_id, restricted, created_at, updated_at, expires_at, revision, .. } = self;
        Self { id, customer_id, restricted, created_at, updated_at, expires_at, revision, ..Self::default() }
    }

    /// Updates the call count, the last call and the expiry. A call that was already counted is not `new`.
    pub fn count_call(&mut self, record: &CallRecord, new: bool) {
        self.call_count = self.call_count.saturating_add(u32::from(new));
        self.last_call_at = self.last_call_at.max(Some(record.ended_at));
        self.expires_at = self.expires_at.max(record.expires_at);
    }

    /// Merges the facts of a trusted call into the profile. Values that the CRM wrote are kept.
    pub fn learn(&mut self, identity: &Identity, record: &CallRecord) {
        self.add_contacts(identity);
        self.locale.get_or_insert_with(|| record.locale.clone());
        fields::merge(&mut self.fields, record.fields.iter().filter(|field| field.is_lasting).cloned());
        if record.consent.state == ConsentState::Granted
            || (self.consent.state == ConsentState::Unknown && record.consent.notice_heard)
        {
            self.consent = record.consent.clone();
        }
        self.forget_former_values(identity, record);
        for fact in record.facts.iter().filter(|fact| !fact.uncertain) {
            if fact.owner == Owner::Caller {
                self.propose_change(fact, record);
            }
            match (fact.kind, Identity::of_fact(fact)) {
                (Kind::Name, _) => self.learn_name(&fact.value, fact.source == Source::Host),
                (_, Some(own)) => self.add_contacts(&own),
                (Kind::Phone | Kind::Email, None) if fact.source != Source::Host => {}
                _ if !is_own(fact, record) => {}
                (kind, None) if is_lasting(kind) => self.learn_fact(fact.clone()),
                _ => {}
            }
        }
    }

    /// Drops what earlier calls taught and this one gives up. A former number stays on file, so that an erasure can
    /// still be traced from it, but leads nowhere.
    fn forget_former_values(&mut self, identity: &Identity, record: &CallRecord) {
        let certain = || record.facts.iter().filter(|fact| !fact.uncertain);
        for former in certain().filter(|fact| fact.owner == Owner::Former) {
            let is_same =
                |known: &Fact| known.kind == former.kind && change::is_same(known.kind, &known.value, &former.value);
            self.facts.retain(|known| known.source == Source::Host || !is_same(known));
            let is_in_use = self.crm_contacts.iter().chain(identity.contacts()).any(|contact| *contact == former.value);
            if self.has_contact(&former.value) && !is_in_use {
                self.unconfirmed_contacts.push(former.value.clone());
            }
        }
        let is_move = |new: &Fact| {
            let is_left = |old: &Fact| conflicts(old, new) && !change::is_same(old.kind, &old.value, &new.value);
            new.kind == Kind::Address && is_own(new, record) && self.facts.iter().any(is_left)
        };
        if certain().any(is_move) {
            self.facts.retain(|known| known.kind != Kind::Postcode || known.source == Source::Host);
        }
    }

    /// Merges only the identifiers and birth dates of an untrusted call, for a profile that has no proof of identity.
    pub(super) fn learn_first_proof(&mut self, record: &CallRecord) {
        let is_proof = |fact: &&Fact| matches!(fact.kind, Kind::Identifier | Kind::BirthDate) && is_provable(fact);
        record
            .facts
            .iter()
            .filter(is_proof)
            .filter(|fact| !fact.uncertain)
            .for_each(|fact| self.learn_fact(fact.clone()));
    }

    /// Merges another profile of the same person. Its own values win, unless only the other's come from the CRM.
    pub fn absorb(&mut self, other: Self) {
        let mut unconfirmed = [self.unconfirmed_contacts.clone(), other.unconfirmed_contacts.clone()].concat();
        unconfirmed.retain(|contact| !self.has_contact(contact) && !other.has_contact(contact));
        unconfirmed.sort();
        unconfirmed.dedup();
        self.unconfirmed_contacts = unconfirmed;
        other.phones.iter().for_each(|phone| add_contact(&mut self.phones, phone));
        other.emails.iter().for_each(|email| add_contact(&mut self.emails, email));
        other.crm_contacts.iter().for_each(|contact| add_contact(&mut self.crm_contacts, contact));
        self.former_ids.extend(other.ids().cloned());
        self.former_customer_ids.extend(other.customer_ids().cloned());
        if self.customer_id.is_none() && !self.former_customer_ids.is_empty() {
            self.customer_id = Some(self.former_customer_ids.remove(0));
        }
        if other.name.is_some() && (self.name.is_none() || (other.name_from_host && !self.name_from_host)) {
            (self.name, self.name_from_host) = (other.name, other.name_from_host);
        }
        for own in std::mem::replace(&mut self.facts, other.facts) {
            self.learn_fact(own);
        }
        let own = std::mem::replace(&mut self.fields, other.fields);
        fields::merge(&mut self.fields, own);
        self.proposed_changes.extend(other.proposed_changes);
        self.drop_decided_changes();
        for (key, value) in other.attributes {
            self.attributes.entry(key).or_insert(value);
        }
        if self.consent.state == ConsentState::Unknown && other.consent != Consent::default() {
            self.consent = other.consent;
        }
        self.locale = self.locale.take().or(other.locale);
        self.call_count = self.call_count.saturating_add(other.call_count);
        self.last_call_at = self.last_call_at.max(other.last_call_at);
        self.expires_at = self.expires_at.max(other.expires_at);
    }

    /// Adds the identity's number and address.
    pub fn add_contacts(&mut self, identity: &Identity) {
        identity.phone.iter().for_each(|phone| add_contact(&mut self.phones, phone));
        identity.email.iter().for_each(|email| add_contact(&mut self.emails, email));
        self.unconfirmed_contacts.retain(|unconfirmed| identity.contacts().all(|contact| contact != unconfirmed));
    }

    /// Finds the overheard contacts of a profile from schema version 1, which stored them like any other.
    /// `records` are all that remain of its calls, oldest first.
    pub(crate) fn mark_overheard_contacts(&mut self, records: &[CallRecord]) {
        let all_remain = records.len() >= self.call_count as usize;
        for list in [&self.phones, &self.emails] {
            for (place, contact) in list.iter().enumerate() {
                let mentions = |record: &&CallRecord| {
                    record.facts.iter().any(|fact| fact.value == *contact && fact.source != Source::Host)
                };
                let is_confirmed = match records.iter().find(mentions) {
                    _ if records.iter().any(|record| record.phone.as_ref() == Some(contact)) => true,
                    // A call stored its own number before any that it overheard, so a contact listed before that
                    // number was not overheard in it.
                    Some(first) => first.phone.as_ref().is_some_and(|line| list[place..].contains(line)),
                    // An expired call may have overheard it, unless it is first in the list: that one came from the
                    // CRM or from the first call's own number.
                    None => all_remain || place == 0,
                };
                self.unconfirmed_contacts.extend((!is_confirmed).then(|| contact.clone()));
            }
        }
    }

    /// The values of this kind that a caller can state to prove that the profile is theirs.
    pub(super) fn proofs(&self, kind: Kind) -> impl Iterator<Item = &String> {
        self.facts.iter().filter(move |fact| fact.kind == kind && is_provable(fact)).map(|fact| &fact.value)
    }

    fn learn_name(&mut self, name: &str, from_host: bool) {
        let says_less = self.answers_to(name)
            && self.name.as_ref().is_some_and(|own| own.split_whitespace().count() > name.split_whitespace().count());
        if from_host || !(self.name_from_host || says_less) {
            (self.name, self.name_from_host) = (Some(name.to_owned()), from_host);
        }
    }

    fn learn_fact(&mut self, fact: Fact) {
        let from_host = |fact: &Fact| fact.source == Source::Host;
        if !from_host(&fact) && self.facts.iter().any(|known| from_host(known) && conflicts(known, &fact)) {
            return;
        }
        // The CRM may hold several values under one label, such as two contracts.
        let both_stay = |known: &Fact| from_host(known) && fact.kind == Kind::Identifier && known.value != fact.value;
        self.facts.retain(|known| !conflicts(known, &fact) || both_stay(known));
        let is_sibling = |known: &Fact| {
            (known.kind, &known.label) == (Kind::Identifier, &fact.label) && fact.label.is_some() && !from_host(known)
        };
        if self.facts.iter().filter(|known| is_sibling(known)).count() >= REFERENCES_PER_LABEL_MAX
            && let Some(oldest) = self.facts.iter().position(is_sibling).filter(|_| fact.kind == Kind::Identifier)
        {
            self.facts.remove(oldest);
        }
        self.facts.push(fact);
        if self.facts.len() > FACTS_MAX {
            let oldest_from_call = self.facts.iter().position(|fact| !from_host(fact));
            self.facts.remove(oldest_from_call.unwrap_or(0));
        }
    }
}

/// Somebody else's contract number or birth date proves nothing about the caller.
pub(super) fn is_provable(fact: &Fact) -> bool {
    fact.owner != Owner::Other
}

/// Whether a fact of a call is the caller's own, rather than somebody else's, a former one, or of unknown owner.
fn is_own(fact: &Fact, record: &CallRecord) -> bool {
    match (fact.owner, fact.kind) {
        (Owner::Caller, _) => true,
        (Owner::Other | Owner::Former, _) => false,
        (Owner::Unknown, _) if fact.source == Source::Host => true,
        (Owner::Unknown, Kind::Address | Kind::Postcode | Kind::Iban) => false,
        // A reference is how a caller is recognised, so it is kept unless they gave another such as their own.
        (Owner::Unknown, Kind::Identifier) => !record.facts.iter().any(|own| {
            let is_rival = own.label == fact.label || own.label.is_none() || fact.label.is_none();
            (own.kind, own.owner) == (Kind::Identifier, Owner::Caller) && is_rival && fact.source == Source::Caller
        }),
        (Owner::Unknown, _) => true,
    }
}

/// Whether a fact describes the person, rather than one call.
fn is_lasting(kind: Kind) -> bool {
    use Kind::{Address, BirthDate, Email, Iban, Identifier, NationalId, Phone, Postcode, Preference};
    matches!(kind, Phone | Email | Address | Postcode | Identifier | Iban | NationalId | BirthDate | Preference)
}

/// Whether two facts are values of the same thing, so that only one can be current.
fn conflicts(a: &Fact, b: &Fact) -> bool {
    let may_have_many = match (a.kind, a.label.as_deref()) {
        // A person has one of these at a time, but any number of contracts, orders and claims.
        (Kind::Identifier, Some("customer" | "member" | "patient" | "employee" | "passport" | "licence" | "tax")) => {
            false
        }
        (Kind::Identifier, Some("door code" | "room" | "user" | "loyalty")) => false,
        (Kind::Identifier, _) | (Kind::Preference, None) => true,
        _ => false,
    };
    a.kind == b.kind && (a.value == b.value || (a.label == b.label && !may_have_many))
}

fn add_contact(contacts: &mut Vec<String>, contact: &String) {
    if !contacts.contains(contact) {
        // The first entries are the CRM's or the oldest, so a full list drops its newest entry.
        contacts.truncate(CONTACTS_MAX - 1);
        contacts.push(contact.clone());
    }
}
