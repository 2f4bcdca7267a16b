//! What the model is told about a caller, as short lines of plain text, most important first.
//!
//! The lines quote callers, so whoever puts them in a prompt escapes them.

use jiff::ZonedDateTime;
use jiff::civil::Date;

use super::{CallRecord, Candidates, Disclosure, FollowUp, History, Recognised};
use crate::speech::Fact;

/// The lines that `recognised` allows. Dates are given in the zone of `now`.
pub fn render(candidates: &Candidates, recognised: &Recognised, now: &ZonedDateTime) -> Vec<String> {
    // The profile may have been merged into another since the caller was recognised.
    let is_theirs = |one: &&History| one.profile.ids().any(|id| Some(id) == recognised.profile_id.as_ref());
    let history = candidates.profiles.iter().find(is_theirs);
    match (recognised.disclosure, history) {
        (Disclosure::Number, _) => {
            let called = !candidates.unfiled.is_empty() || candidates.profiles.iter().any(|h| h.profile.call_count > 0);
            let known = if called { "has called before" } else { "is on file" };
            vec![format!("This number {known}. Who is speaking is not confirmed: ask for their name.")]
        }
        (Disclosure::Greeting, Some(history)) => greeting(history, now),
        (Disclosure::Full, Some(history)) => full(history, now),
        _ => Vec::new(),
    }
}

/// The lines about the call that this one continues, after a transfer or a redial.
pub fn render_previous_call(record: &CallRecord, now: &ZonedDateTime) -> Vec<String> {
    let mut lines = vec![format!("This call continues an earlier one. {}", call(record, now))];
    lines.extend(record.open_follow_ups().map(|open| follow_up(open, now)));
    lines.extend(record.facts.iter().map(fact));
    lines.extend(actions(record));
    lines
}

fn greeting(history: &History, now: &ZonedDateTime) -> Vec<String> {
    let mut lines = Vec::from_iter(history.profile.name.iter().map(|name| format!("Name: {name}")));
    lines.extend(call_count(history, now));
    if let Some(reason) = history.records.iter().find_map(|record| record.reason.as_ref()) {
        // A reference quoted in the reason would give away the proof that unlocks the rest.
        let words = reason.split_whitespace().map(|word| if word.contains(char::is_numeric) { "…" } else { word });
        lines.push(format!("Last reason: {}", words.collect::<Vec<_>>().join(" ")));
    }
    lines.push("Only the name is confirmed. More is shown once they give a customer or contract number.".to_owned());
    lines
}

fn full(history: &History, now: &ZonedDateTime) -> Vec<String> {
    let profile = &history.profile;
    let mut lines = Vec::from_iter(profile.name.iter().map(|name| format!("Name: {name}")));
    lines.extend(profile.customer_id.iter().map(|id| format!("Customer id: {id}")));
    lines.extend(call_count(history, now));
    lines.extend(history.open_follow_ups.iter().map(|open| follow_up(open, now)));
    let (latest, older) = history.records.split_at(history.records.len().min(3));
    lines.extend(latest.iter().map(|record| call(record, now)));
    lines.extend(profile.facts.iter().rev().map(fact));
    lines.extend(profile.attributes.iter().map(|(key, value)| format!("{key}: {value}")));
    lines.extend(profile.emails.iter().map(|email| format!("email: {email}")));
    lines.extend(profile.phones.iter().map(|phone| format!("phone: {phone}")));
    lines.extend(latest.iter().take(1).flat_map(actions));
    lines.extend(older.iter().map(|record| call(record, now)));
    lines
}

fn call_count(history: &History, now: &ZonedDateTime) -> Option<String> {
    let total = history.profile.call_count;
    let in_month = |record: &&CallRecord| day(record, now).first_of_month() == now.date().first_of_month();
    let this_month = history.records.iter().filter(in_month).count();
    let some_unseen = this_month > 0 && this_month == history.records.len() && this_month < total as usize;
    let at_least = if some_unseen { "at least " } else { "" };
    (total > 0).then(|| format!("Earlier calls: {total}, of which {at_least}{this_month} this month"))
}

fn call(record: &CallRecord, now: &ZonedDateTime) -> String {
    let date = day(record, now);
    let age = match date.duration_until(now.date()).as_hours() / 24 {
        ..=0 => "today".to_owned(),
        1 => "yesterday".to_owned(),
        days => format!("{days} days ago"),
    };
    let mut parts = vec![record.reason.clone().unwrap_or_else(|| "no reason noted".to_owned())];
    parts.extend(record.decisions.iter().map(|decision| format!("decided: {decision}")));
    parts.extend(record.satisfaction.map(|satisfaction| format!("mood: {satisfaction}")));
    format!("Call of {date} ({age}): {}", parts.join("; "))
}

fn follow_up(follow_up: &FollowUp, now: &ZonedDateTime) -> String {
    let due = match follow_up.due {
        Some(due) if due < now.date() => format!(", overdue since {due}"),
        Some(due) => format!(", due {due}"),
        None => String::new(),
    };
    format!("Open follow-up ({}{due}): {}", follow_up.source, follow_up.text)
}

fn fact(fact: &Fact) -> String {
    match &fact.label {
        Some(label) => format!("{} ({label}): {}", fact.kind, fact.value),
        None => format!("{}: {}", fact.kind, fact.value),
    }
}

fn actions(record: &CallRecord) -> impl Iterator<Item = String> {
    record.actions.iter().map(|action| {
        format!("Earlier action: {} ({}) {}", action.name, action.status, action.ids.join(", ")).trim().to_owned()
    })
}

fn day(record: &CallRecord, now: &ZonedDateTime) -> Date {
    now.time_zone().to_datetime(record.started_at).date()
}
