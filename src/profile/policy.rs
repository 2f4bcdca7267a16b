//! The storage policy: what an agent may remember about its callers.

use std::collections::BTreeSet;

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Deserializer, Serialize};
use strum::IntoEnumIterator;

use super::{CallRecord, ConsentState, InvalidField, Objection, Profile, StoredField, names};
use crate::speech::mentions::Mentions;
use crate::speech::{self, Fact, Kind, Locale, Speaker};

const RETENTION_DAYS_MAX: u32 = 3650;

/// A barred value is searched for only from this length, since a shorter one would match unrelated text.
const BARRED_VALUE_CHARS_MIN: usize = 6;

/// An agent's rules for what outlives a call.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Policy {
    /// What a caller must prove before the model sees their profile.
    pub recognition: Recognition,
    /// When a call leaves a record.
    pub remember: Remember,
    /// How long a record outlives its call, and a profile its last call.
    #[serde(deserialize_with = "retention_days")]
    pub retention_days: u32,
    /// The kinds of fact that may be stored. By default, all but `iban` and `national_id`.
    pub stored_kinds: BTreeSet<Kind>,
    /// Whether text that mentions health may be stored.
    pub store_health: bool,
    /// What a spoken order to erase leads to.
    pub spoken_erasure: SpokenErasure,
}

/// What a spoken order to erase leads to.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SpokenErasure {
    /// A plain order from a fully recognised caller is carried out at hang-up. Any other request waits for review.
    #[default]
    Erase,
    /// Every request waits for review.
    Review,
}

/// What a caller must prove before the model sees their profile.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Recognition {
    /// Their name gives enough to greet them, and an identifier gives the rest.
    #[default]
    Confirm,
    /// A number that only one profile has is enough.
    CallerId,
    /// The platform must vouch for them.
    Host,
}

/// When a call leaves a record.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Remember {
    /// Unless the caller objects.
    #[default]
    UnlessRefused,
    /// Only if the caller agrees, in this call or before.
    WithConsent,
    /// Never.
    Never,
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            recognition: Recognition::default(),
            remember: Remember::default(),
            retention_days: 180,
            stored_kinds: Kind::iter().filter(|kind| !matches!(kind, Kind::Iban | Kind::NationalId)).collect(),
            store_health: false,
            spoken_erasure: SpokenErasure::default(),
        }
    }
}

impl Policy {
    /// Whether a caller who gave this answer is remembered.
    pub fn remembers(&self, answer: ConsentState) -> bool {
        match self.remember {
            Remember::UnlessRefused => answer != ConsentState::Refused,
            Remember::WithConsent => answer == ConsentState::Granted,
            Remember::Never => false,
        }
    }

    /// Whether a call leaves a record, given its answer, the profile it would go to, and any lasting objection.
    pub(crate) fn keeps_record(
        &self,
        answer: ConsentState,
        target: Option<&Profile>,
        objection: Option<Objection>,
    ) -> bool {
        let answer = match answer {
            ConsentState::Unknown => target.map(|profile| profile.consent.state).unwrap_or_default(),
            answer => answer,
        };
        let is_allowed = match objection {
            None => true,
            // The refusal may come from someone else on the number. It stays on file, but this caller's consent wins.
            Some(Objection::Refused) => answer == ConsentState::Granted,
            Some(Objection::Restricted) => false,
        };
        is_allowed && self.remembers(answer) && !target.is_some_and(|profile| profile.restricted)
    }

    /// Refuses a CRM's write if it adds a fact of a kind that may not be stored. Facts already stored may stay.
    pub(crate) fn check_new_facts(&self, stored: Option<&Profile>, updated: &Profile) -> Result<(), InvalidField> {
        let is_barred = |fact: &&Fact| !self.stored_kinds.contains(&fact.kind);
        let is_new = |fact: &Fact| stored.is_none_or(|stored| !stored.facts.contains(fact));
        if updated.facts.iter().filter(is_barred).any(is_new) {
            let cause = "has a kind that is not among the agent's privacy.stored_kinds";
            return Err(InvalidField { field: "facts", cause });
        }
        Ok(())
    }

    /// When something stored at `from` expires.
    pub fn expiry(&self, from: Timestamp) -> Timestamp {
        from.checked_add(SignedDuration::from_hours(i64::from(self.retention_days) * 24)).unwrap_or(Timestamp::MAX)
    }

    /// Removes from a record everything that may not be stored, and sets its expiry.
    pub fn admit(&self, record: &mut CallRecord) {
        // If the language tag is invalid, the text is checked in every language.
        let locale = Locale::parse(&record.locale).or_else(|_| Locale::parse("und")).ok();
        let may_store = |kind| self.stored_kinds.contains(&kind);
        // A value of a barred kind must not be stored inside a sentence that quotes it.
        let is_barred = |field: &StoredField| !field.kinds.iter().all(|kind| may_store(*kind));
        let barred: Vec<String> = (record.facts.iter().filter(|fact| !may_store(fact.kind)))
            .map(|fact| names::squash(&fact.value))
            .chain(record.fields.iter().filter(|field| is_barred(field)).map(|field| names::squash(&field.text())))
            .filter(|value| value.len() >= BARRED_VALUE_CHARS_MIN)
            .collect();
        let admits = |kind, text: &str| {
            let squashed = names::squash(text);
            may_store(kind)
                && !barred.iter().any(|value| squashed.contains(value))
                && (self.store_health || !locale.as_ref().is_some_and(|locale| speech::mentions_health(text, locale)))
        };
        let admits_fact = |fact: &Fact| {
            admits(fact.kind, &fact.value) && fact.label.as_ref().is_none_or(|label| admits(fact.kind, label))
        };

        // A sentence may hold a value that gave no fact, or write a date in words.
        let bars_values = Kind::iter().any(|kind| !may_store(kind) && !matches!(kind, Kind::Iban | Kind::NationalId));
        let setting = record.setting(&TimeZone::UTC).filter(|_| bars_values);
        let admits_extract = |kind, text: &str| {
            let values = setting.iter().flat_map(|setting| Mentions::read(text, Speaker::Agent, setting).values);
            admits(kind, text) && values.into_iter().all(|value| may_store(value.kind))
        };
        record.notes.retain(|note| may_store(Kind::Problem) && admits_extract(Kind::Decision, note));
        record.appointments.retain(|appointment| admits_extract(Kind::Commitment, &appointment.text));
        record.reason.take_if(|reason| !admits(Kind::Reason, reason));
        record.satisfaction.take_if(|_| !may_store(Kind::Sentiment));
        record.decisions.retain(|decision| admits(Kind::Decision, decision));
        record.follow_ups.retain(|follow_up| admits(Kind::Commitment, &follow_up.text));
        record.facts.retain(admits_fact);
        record.fields.retain(|field| {
            let squashed = names::squash(&field.text());
            !is_barred(field)
                && (self.store_health || !field.is_health)
                && !barred.iter().any(|value| squashed.contains(value))
        });
        for fact in &mut record.facts {
            fact.purpose.take_if(|purpose| !admits(fact.kind, purpose));
            if fact.purpose.is_some() || !admits(Kind::Reason, &fact.context) {
                fact.context.clear();
            }
            // Transcripts are not kept: at most a few words remain, to say what a value was for.
            fact.said.clear();
            fact.message = None;
        }
        for action in &mut record.actions {
            action.ids.retain(|id| admits(Kind::Identifier, id));
        }
        record.limit_lists();
        record.expires_at = self.expiry(record.ended_at);
    }
}

fn retention_days<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u32, D::Error> {
    match u32::deserialize(deserializer)? {
        days @ 1..=RETENTION_DAYS_MAX => Ok(days),
        _ => Err(serde::de::Error::custom(format!("retention_days must be from 1 to {RETENTION_DAYS_MAX}"))),
    }
}
