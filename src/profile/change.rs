//! Changes that a caller confirmed and that contradict the CRM. The CRM's value stays until the CRM decides.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{CallRecord, Profile, names};
use crate::speech::{Fact, Kind, Owner, Source, Status};

const CHANGES_MAX: usize = 20;

/// A new value that is offered to the CRM.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ProposedChange {
    /// The new value, as the caller gave it.
    pub fact: Fact,
    /// The CRM's value.
    pub replaces: String,
    /// The record of the call in which it was confirmed.
    pub record_id: String,
    /// When that call ended.
    pub proposed_at: Timestamp,
}

impl Profile {
    /// Proposes a fact that a trusted caller gave as their own, if it was confirmed and the CRM has another value.
    pub(super) fn propose_change(&mut self, fact: &Fact, record: &CallRecord) {
        if fact.status != Status::Confirmed || fact.source == Source::Host {
            return;
        }
        let is_known = self.crm_values(fact).any(|value| is_same(fact.kind, value, &fact.value));
        let is_given_up = |value: &&String| {
            record.facts.iter().any(|old| old.owner == Owner::Former && is_same(fact.kind, value, &old.value))
        };
        let replaced = self.crm_values(fact).find(is_given_up).or_else(|| {
            let mut values = self.crm_values(fact);
            // A second number or contract contradicts nothing.
            let has_one = matches!(fact.kind, Kind::Address | Kind::Postcode | Kind::Email | Kind::Iban);
            values.next().filter(|_| has_one && values.next().is_none())
        });
        let replaced = replaced.cloned();
        // A caller who confirms the CRM's value takes back their earlier change.
        self.proposed_changes.retain(|old| match is_known {
            true => !is_same(fact.kind, &old.replaces, &fact.value),
            false => Some(&old.replaces) != replaced.as_ref(),
        });
        if let Some(replaces) = replaced.filter(|_| !is_known && self.proposed_changes.len() < CHANGES_MAX) {
            let (record_id, proposed_at) = (record.id.clone(), record.ended_at);
            let fact = Fact { context: String::new(), purpose: None, ..fact.clone() };
            self.proposed_changes.push(ProposedChange { fact, replaces, record_id, proposed_at });
        }
    }

    /// Drops the changes that the CRM has made, or has overtaken with a value of its own.
    pub(super) fn drop_decided_changes(&mut self) {
        let mut changes = std::mem::take(&mut self.proposed_changes);
        changes.retain(|ProposedChange { fact, replaces, .. }| {
            self.crm_values(fact).any(|value| value == replaces)
                && !self.crm_values(fact).any(|value| is_same(fact.kind, value, &fact.value))
        });
        self.proposed_changes = changes;
    }

    /// Drops a change that the CRM refuses, and the value if the profile had learnt it.
    pub(super) fn reject_change(&mut self, value: &str) {
        let is_rejected = |change: &ProposedChange| change.fact.value == value;
        if self.proposed_changes.iter().any(is_rejected) {
            self.proposed_changes.retain(|change| !is_rejected(change));
            self.facts.retain(|fact| fact.source == Source::Host || fact.value != value);
            let from_crm = self.crm_contacts.clone();
            self.retain_contacts(|contact| contact != value || from_crm.contains(contact));
        }
    }

    /// The CRM's values of the same thing as a fact. A caller seldom gives the label that the CRM uses.
    fn crm_values<'a>(&'a self, fact: &'a Fact) -> impl Iterator<Item = &'a String> {
        let contacts = match fact.kind {
            Kind::Phone => self.phones.as_slice(),
            Kind::Email => &self.emails,
            _ => &[],
        };
        let is_rival = |known: &&Fact| {
            (known.source, known.kind) == (Source::Host, fact.kind)
                && (known.label == fact.label || known.label.is_none() || fact.label.is_none())
        };
        let facts = self.facts.iter().filter(is_rival).map(|known| &known.value);
        contacts.iter().filter(|contact| self.crm_contacts.contains(contact)).chain(facts)
    }
}

/// Whether two texts give one value. An address may come with or without its town.
pub(super) fn is_same(kind: Kind, a: &str, b: &str) -> bool {
    let (a, b) = (names::squash(a), names::squash(b));
    a == b || (kind == Kind::Address && (a.starts_with(&b) || b.starts_with(&a)))
}
