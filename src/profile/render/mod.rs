//! What the model is told about a caller, as short lines of plain text, most important first.
//!
//! The lines quote callers, so whoever puts them in a prompt escapes them.

mod wording;

use jiff::ZonedDateTime;
use jiff::civil::Date;
pub(super) use wording::Phrase;
use wording::Wording;

use super::{CallRecord, Candidates, Disclosure, FollowUp, History, Recognised, StoredField};
use crate::speech::{Fact, Locale};

/// The lines that `recognised` allows. Dates are given in the zone of `now`.
pub fn render(candidates: &Candidates, recognised: &Recognised, locale: &Locale, now: &ZonedDateTime) -> Vec<String> {
    let writer = Writer { words: Wording::of(locale), now };
    // The profile may have been merged into another since the caller was recognised.
    let is_theirs = |one: &&History| one.profile.ids().any(|id| Some(id) == recognised.profile_id.as_ref());
    let history = candidates.profiles.iter().find(is_theirs);
    match (recognised.disclosure, history) {
        (Disclosure::Number, _) => {
            let called = !candidates.unfiled.is_empty() || candidates.profiles.iter().any(|h| h.profile.call_count > 0);
            vec![if called { &writer.words.number_has_called } else { &writer.words.number_on_file }.clone()]
        }
        (Disclosure::Greeting, Some(history)) => writer.greeting(history),
        (Disclosure::Full, Some(history)) => writer.full(history),
        _ => Vec::new(),
    }
}

/// The lines about the call that this one continues, after a transfer or a redial.
pub fn render_previous_call(record: &CallRecord, locale: &Locale, now: &ZonedDateTime) -> Vec<String> {
    let writer = Writer { words: Wording::of(locale), now };
    let mut lines = vec![writer.words.continues.with(&[&writer.call(record)])];
    lines.extend(record.open_follow_ups().map(|open| writer.follow_up(open)));
    lines.extend(record.fields.iter().map(field));
    lines.extend(record.facts.iter().map(fact));
    lines.extend(writer.actions(record));
    lines
}

struct Writer<'a> {
    words: &'static Wording,
    now: &'a ZonedDateTime,
}

impl Writer<'_> {
    fn greeting(&self, history: &History) -> Vec<String> {
        let mut lines = Vec::from_iter(history.profile.name.iter().map(|name| self.words.name.with(&[name])));
        lines.extend(self.call_count(history));
        if let Some(reason) = history.records.iter().find_map(|record| record.reason.as_ref()) {
            // A reference quoted in the reason would give away the proof that unlocks the rest.
            let words = reason.split_whitespace().map(|word| if word.contains(char::is_numeric) { "…" } else { word });
            lines.push(self.words.last_reason.with(&[&words.collect::<Vec<_>>().join(" ")]));
        }
        lines.push(self.words.name_only.clone());
        lines
    }

    fn full(&self, history: &History) -> Vec<String> {
        let profile = &history.profile;
        let is_confirmed = |contact: &&String| profile.has_contact(contact);
        let mut lines = Vec::from_iter(profile.name.iter().map(|name| self.words.name.with(&[name])));
        lines.extend(profile.customer_id.iter().map(|id| self.words.customer_id.with(&[id])));
        lines.extend(self.call_count(history));
        lines.extend(profile.fields.iter().map(field));
        lines.extend(history.open_follow_ups.iter().map(|open| self.follow_up(open)));
        let (latest, older) = history.records.split_at(history.records.len().min(3));
        lines.extend(latest.iter().map(|record| self.call(record)));
        lines.extend(profile.facts.iter().rev().map(fact));
        lines.extend(profile.attributes.iter().map(|(key, value)| format!("{key}: {value}")));
        lines.extend(profile.emails.iter().filter(is_confirmed).map(|email| format!("email: {email}")));
        lines.extend(profile.phones.iter().filter(is_confirmed).map(|phone| format!("phone: {phone}")));
        lines.extend(latest.iter().take(1).flat_map(|record| self.actions(record)));
        lines.extend(older.iter().map(|record| self.call(record)));
        lines
    }

    fn call_count(&self, history: &History) -> Option<String> {
        let total = history.profile.call_count;
        let in_month = |record: &&CallRecord| self.day(record).first_of_month() == self.now.date().first_of_month();
        let this_month = history.records.iter().filter(in_month).count();
        let some_unseen = this_month > 0 && this_month == history.records.len() && this_month < total as usize;
        let this_month = if some_unseen { self.words.at_least.with(&[&this_month]) } else { this_month.to_string() };
        (total > 0).then(|| self.words.call_count.with(&[&total, &this_month]))
    }

    fn call(&self, record: &CallRecord) -> String {
        let date = self.day(record);
        let age = match date.duration_until(self.now.date()).as_hours() / 24 {
            ..=0 => self.words.today.clone(),
            1 => self.words.yesterday.clone(),
            days => self.words.days_ago.with(&[&days]),
        };
        let mut parts = vec![record.reason.as_ref().unwrap_or(&self.words.no_reason).clone()];
        parts.extend(record.decisions.iter().map(|decision| self.words.decided.with(&[decision])));
        parts.extend(record.satisfaction.map(|satisfaction| self.words.mood.with(&[&satisfaction])));
        self.words.call.with(&[&date, &age, &parts.join("; ")])
    }

    fn follow_up(&self, follow_up: &FollowUp) -> String {
        let terms = match follow_up.due {
            Some(due) if due < self.now.date() => self.words.overdue.with(&[&follow_up.source, &due]),
            Some(due) => self.words.due.with(&[&follow_up.source, &due]),
            None => follow_up.source.to_string(),
        };
        self.words.follow_up.with(&[&terms, &follow_up.text])
    }

    fn actions(&self, record: &CallRecord) -> Vec<String> {
        let line =
            |action: &super::Action| self.words.action.with(&[&action.name, &action.status, &action.ids.join(", ")]);
        record.actions.iter().map(|action| line(action).trim().to_owned()).collect()
    }

    fn day(&self, record: &CallRecord) -> Date {
        self.now.time_zone().to_datetime(record.started_at).date()
    }
}

/// Kinds keep the names that they have in the memory.
fn fact(fact: &Fact) -> String {
    match &fact.label {
        Some(label) => format!("{} ({label}): {}", fact.kind, fact.value),
        None => format!("{}: {}", fact.kind, fact.value),
    }
}

fn field(field: &StoredField) -> String {
    format!("{}: {}", field.path, field.text())
}
