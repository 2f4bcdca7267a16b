//! What is kept of a call once it has ended.

use std::collections::BTreeMap;

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use super::{Consent, StoredField, fields};
use crate::speech::{Fact, Kind, Locale, Setting, Source};

/// The most facts, decisions, actions or follow-ups in a record. The latest are kept.
const ITEMS_MAX: usize = 200;

/// What is kept of a call. It holds no transcript.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct CallRecord {
    /// Its own id, given by the store.
    pub id: String,
    /// The id of the call.
    pub call_id: String,
    /// The profile that the store filed it under.
    pub profile_id: Option<String>,
    /// The number that the caller was on, set by the store.
    pub phone: Option<String>,
    /// The agent that took the call.
    pub agent: String,
    /// The call's language tag.
    pub locale: String,
    /// The call that this one continued.
    pub previous_call_id: Option<String>,
    /// When the call began.
    pub started_at: Timestamp,
    /// When the call ended.
    pub ended_at: Timestamp,
    /// The day on which the call began, by its own clock and time zone. Older records lack it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub local_date: Option<Date>,
    /// When the record is deleted, set by the policy.
    pub expires_at: Timestamp,
    /// Why the caller called.
    pub reason: Option<String>,
    /// What was decided.
    pub decisions: Vec<String>,
    /// Extracts that a colleague would need, in the order said. A light model writes `decisions` in their place.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    /// The information collected.
    pub facts: Vec<Fact>,
    /// The final values of the call's fields.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub fields: Vec<StoredField>,
    /// The tools that were run.
    pub actions: Vec<Action>,
    /// How the caller felt at the end.
    pub satisfaction: Option<Satisfaction>,
    /// What was promised.
    pub follow_ups: Vec<FollowUp>,
    /// What is to take place on a date. Unlike a follow-up, it lapses once that date has passed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub appointments: Vec<FollowUp>,
    /// The follow-ups and appointments of earlier calls that this call closed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub closures: Vec<Closure>,
    /// The client's own keys and values.
    pub metadata: BTreeMap<String, String>,
    /// The notice and the caller's answer in this call, set by the store.
    pub consent: Consent,
}

/// A tool that was run.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Action {
    /// The tool's name.
    pub name: String,
    /// How it ended.
    pub status: ActionStatus,
    /// The ids that it took and returned.
    pub ids: Vec<String>,
}

/// How far a tool action got.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum ActionStatus {
    /// No result came.
    Pending,
    /// It succeeded.
    Done,
    /// It failed.
    Failed,
}

/// How a caller felt.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::EnumString, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Satisfaction {
    /// Pleased.
    Positive,
    /// Neither pleased nor displeased.
    Neutral,
    /// Displeased.
    Negative,
}

/// Something promised in a call.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct FollowUp {
    /// The record's id, a dot and a number, given by the store.
    pub id: String,
    /// What was promised.
    pub text: String,
    /// Who promised it.
    pub source: Source,
    /// When it falls due.
    pub due: Option<Date>,
    /// When it was closed.
    pub closed_at: Option<Timestamp>,
    /// What became of it, if a later call closed it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub outcome: Option<Outcome>,
}

impl FollowUp {
    pub(crate) fn new(text: String, source: Source, due: Option<Date>) -> Self {
        Self { id: String::new(), text, source, due, closed_at: None, outcome: None }
    }
}

/// What became of a follow-up or an appointment.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// It was carried out.
    Done,
    /// Another took its place.
    Replaced,
    /// It is no longer wanted.
    Dropped,
}

/// A call's finding that an earlier follow-up or appointment is over.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Closure {
    /// The id of the follow-up or appointment.
    pub id: String,
    /// What became of it.
    pub outcome: Outcome,
}

/// The id of the record that holds a follow-up or an appointment.
pub(crate) fn record_id_of(item_id: &str) -> &str {
    item_id.split('.').next().unwrap_or_default()
}

/// The details of an ended call, apart from its facts.
#[derive(Debug, Clone, Default)]
pub struct EndedCall {
    /// The id of the call.
    pub call_id: String,
    /// The agent that took it.
    pub agent: String,
    /// Its language tag.
    pub locale: String,
    /// The call that it continued.
    pub previous_call_id: Option<String>,
    /// When it began.
    pub started_at: Timestamp,
    /// When it ended.
    pub ended_at: Timestamp,
    /// The tools that were run.
    pub actions: Vec<Action>,
    /// The client's own keys and values.
    pub metadata: BTreeMap<String, String>,
}

impl CallRecord {
    /// Builds a record from a call's facts, oldest first. Superseded ones and those from the profile are left out.
    pub fn build<'a>(call: EndedCall, facts: impl IntoIterator<Item = &'a Fact>) -> Self {
        let EndedCall { call_id, agent, locale, previous_call_id, started_at, ended_at, actions, metadata } = call;
        let mut record = Self {
            call_id,
            agent,
            locale,
            previous_call_id,
            started_at,
            ended_at,
            actions,
            metadata,
            ..Self::default()
        };
        for fact in facts.into_iter().filter(|fact| fact.stands() && fact.source != Source::Profile) {
            let text = fact.value.clone();
            match fact.kind {
                Kind::Reason if record.reason.is_none() => record.reason = Some(text),
                Kind::Sentiment => record.satisfaction = text.parse().ok(),
                Kind::Decision => record.decisions.push(text),
                Kind::Commitment => record.follow_ups.push(FollowUp::new(text, fact.source, fact.due)),
                _ => record.facts.push(fact.clone()),
            }
        }
        record
    }

    /// The name that the caller gave last.
    pub fn name(&self) -> Option<&str> {
        self.facts.iter().rfind(|fact| fact.kind == Kind::Name).map(|fact| fact.value.as_str())
    }

    /// The follow-ups that nobody has closed.
    pub fn open_follow_ups(&self) -> impl Iterator<Item = &FollowUp> {
        self.follow_ups.iter().filter(|follow_up| follow_up.closed_at.is_none())
    }

    /// Its follow-ups, then its appointments.
    pub(crate) fn items(&self) -> impl Iterator<Item = &FollowUp> {
        self.follow_ups.iter().chain(&self.appointments)
    }

    pub(crate) fn item_mut(&mut self, id: &str) -> Option<&mut FollowUp> {
        self.follow_ups.iter_mut().chain(&mut self.appointments).find(|item| item.id == id)
    }

    /// Closes one of its follow-ups or appointments, and returns whether it was open.
    pub(crate) fn close(&mut self, closure: &Closure, now: Timestamp) -> bool {
        let open = self.item_mut(&closure.id).filter(|item| item.closed_at.is_none());
        open.map(|item| (item.closed_at, item.outcome) = (Some(now), Some(closure.outcome))).is_some()
    }

    /// Undoes a closure, unless the CRM has had its say since. Returns whether it did.
    pub(crate) fn reopen(&mut self, closure: &Closure) -> bool {
        let closed = self.item_mut(&closure.id).filter(|item| item.outcome == Some(closure.outcome));
        closed.map(|item| (item.closed_at, item.outcome) = (None, None)).is_some()
    }

    /// The day of the call. An older record gives it in `zone`.
    pub(super) fn day(&self, zone: &TimeZone) -> Date {
        self.local_date.unwrap_or_else(|| zone.to_datetime(self.started_at).date())
    }

    /// What is needed to read the record's sentences again.
    pub(super) fn setting(&self, zone: &TimeZone) -> Option<Setting> {
        let locale = Locale::parse(&self.locale).or_else(|_| Locale::parse("und")).ok()?;
        Some(Setting {
            locale,
            started_at: self.day(zone).to_zoned_datetime(TimeZone::UTC).ok()?,
            identifiers: [].into(),
        })
    }

    /// Merges in the record that was stored when the same call timed out, without duplicating items.
    pub fn continue_from(&mut self, earlier: Self) {
        self.id = earlier.id;
        self.started_at = self.started_at.min(earlier.started_at);
        self.local_date = earlier.local_date.or(self.local_date);
        self.phone = self.phone.take().or(earlier.phone);
        self.previous_call_id = self.previous_call_id.take().or(earlier.previous_call_id);
        self.reason = earlier.reason.or(self.reason.take());
        self.satisfaction = self.satisfaction.or(earlier.satisfaction);
        if self.consent == Consent::default() {
            self.consent = earlier.consent;
        }
        let later = std::mem::replace(&mut self.fields, earlier.fields);
        fields::merge(&mut self.fields, later);
        prepend(&mut self.decisions, earlier.decisions, PartialEq::eq);
        prepend(&mut self.actions, earlier.actions, PartialEq::eq);
        prepend(&mut self.facts, earlier.facts, |a, b| a.kind == b.kind && a.value == b.value);
        prepend(&mut self.follow_ups, earlier.follow_ups, |a, b| a.text == b.text);
        prepend(&mut self.appointments, earlier.appointments, |a, b| a.text == b.text);
        prepend(&mut self.notes, earlier.notes, PartialEq::eq);
        prepend(&mut self.closures, earlier.closures, |a, b| a.id == b.id);
        for (key, value) in earlier.metadata {
            self.metadata.entry(key).or_insert(value);
        }
        self.limit_lists();
    }

    /// Gives an id to each follow-up and appointment that has none.
    pub fn number_follow_ups(&mut self) {
        let numbers = self.items().filter_map(|follow_up| follow_up.id.rsplit_once('.')?.1.parse().ok());
        let mut last: u32 = numbers.max().unwrap_or(0);
        for follow_up in self.follow_ups.iter_mut().chain(&mut self.appointments).filter(|item| item.id.is_empty()) {
            last = last.saturating_add(1);
            follow_up.id = format!("{}.{last}", self.id);
        }
    }

    pub(super) fn limit_lists(&mut self) {
        keep_last(&mut self.facts, ITEMS_MAX);
        keep_last(&mut self.decisions, ITEMS_MAX);
        keep_last(&mut self.actions, ITEMS_MAX);
        keep_last(&mut self.follow_ups, ITEMS_MAX);
        keep_last(&mut self.appointments, ITEMS_MAX);
        keep_last(&mut self.notes, ITEMS_MAX);
        keep_last(&mut self.closures, ITEMS_MAX);
    }
}

fn prepend<T>(later: &mut Vec<T>, earlier: Vec<T>, same: impl Fn(&T, &T) -> bool) {
    later.retain(|item| !earlier.iter().any(|known| same(known, item)));
    later.splice(..0, earlier);
}

fn keep_last<T>(items: &mut Vec<T>, count: usize) {
    items.drain(..items.len().saturating_sub(count));
}
