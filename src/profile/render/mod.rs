//! What the model is told about a caller, as short lines of plain text, most important first.
//!
//! The lines quote callers, so whoever puts them in a prompt escapes them.

mod recall;
mod writer;

use jiff::ZonedDateTime;
use recall::Recall;
use writer::Writer;

use super::{CallRecord, Candidates, Disclosure, FollowUp, History, Recognised, matters, record_id_of};
use crate::speech::{Kind, Locale};
use crate::tokens;

/// The most that a profile takes of any window, less its frame.
const TOKENS_MAX: u32 = 570;

/// How many open items, and how many of the profile's details, come before the notes of the last call.
const LEADING_ITEMS: usize = 8;
const LEADING_DETAILS: usize = 8;

/// How many of the latest calls are described. Older ones wait until the caller refers to them.
const DESCRIBED_CALLS: usize = 3;

/// A promise with no date, or whose date is past, is brought up first for this many days.
const PRESSING_DAYS: i64 = 45;

/// A line, and the record that it comes from.
type Line<'a> = (String, Option<&'a CallRecord>);

/// All that a call may be told of its caller.
#[derive(Debug, Clone, Default)]
pub(crate) struct Briefing {
    /// Who the caller is.
    pub identity: Vec<String>,
    /// What a colleague would hand over.
    pub handover: Vec<String>,
    /// What the prompt does not show, to be brought in if the caller refers to it.
    pub recall: Recall,
}

impl Briefing {
    /// What `recognised` allows, for a prompt that has room for `shown_tokens` of it.
    pub fn new(
        candidates: &Candidates,
        recognised: &Recognised,
        locale: &Locale,
        now: &ZonedDateTime,
        shown_tokens: u32,
    ) -> Self {
        let writer = Writer::new(locale, now);
        let words = writer.words;
        let identity = match (recognised.disclosure, recognised.history(candidates)) {
            (Disclosure::Number, _) => {
                let called =
                    !candidates.unfiled.is_empty() || candidates.profiles.iter().any(|h| h.profile.call_count > 0);
                vec![if called { &words.number_has_called } else { &words.number_on_file }.clone()]
            }
            (Disclosure::Greeting, Some(history)) => writer.greeting(history),
            (Disclosure::Full, Some(history)) => return Self::full(&writer, history, shown_tokens),
            _ => Vec::new(),
        };
        Self { identity, ..Self::default() }
    }

    fn full(writer: &Writer<'_>, history: &History, shown_tokens: u32) -> Self {
        let identity = writer.identity(history);
        let cost = |line: &String| tokens::count(line) + 1;
        let mut used: u32 = identity.iter().map(cost).sum();
        let (mut handover, mut shown, mut hidden) = (Vec::new(), Vec::new(), Vec::new());
        for (line, record) in lines(writer, history) {
            // Lines are only left out from the end, so that none stands under the heading of another call.
            used = used.saturating_add(cost(&line));
            if used <= TOKENS_MAX {
                handover.push(line.clone());
            }
            if used <= shown_tokens.min(TOKENS_MAX) {
                shown.push(line);
            } else {
                hidden.extend(record.map(|record| (line, record)));
            }
        }
        for record in history.records.iter().skip(DESCRIBED_CALLS) {
            let lines = writer.reason(record).into_iter().chain(writer.account(record, history, &[]));
            hidden.extend(lines.map(|line| (line, record)));
        }
        Self { identity, handover, recall: Recall::new(writer, &shown, hidden) }
    }
}

/// The lines that `recognised` allows. The dates of older records are given in the zone of `now`.
pub fn render(candidates: &Candidates, recognised: &Recognised, locale: &Locale, now: &ZonedDateTime) -> Vec<String> {
    let Briefing { identity, handover, .. } = Briefing::new(candidates, recognised, locale, now, TOKENS_MAX);
    [identity, handover].concat()
}

/// The lines about the call that this one continues, after a transfer or a redial.
pub fn render_previous_call(record: &CallRecord, locale: &Locale, now: &ZonedDateTime) -> Vec<String> {
    let writer = Writer::new(locale, now);
    let mut lines = vec![writer.words.continues.with(&[&writer.call(record)])];
    lines.extend(record.open_follow_ups().map(|open| writer.follow_up(open, Some(record))));
    lines.extend(record.appointments.iter().filter_map(|item| writer.appointment(item, record)));
    lines.extend(record.fields.iter().map(|field| writer.field(field)));
    lines.extend(record.facts.iter().map(|fact| writer.fact(fact, Some(record))));
    // Here the tools are named, so that the next agent does not run them again.
    lines.extend(writer.actions(record));
    lines.extend(writer.notes(record));
    lines
}

/// Every line of a hand-over, most important first.
fn lines<'a>(writer: &Writer<'_>, history: &'a History) -> Vec<Line<'a>> {
    let described = &history.records[..history.records.len().min(DESCRIBED_CALLS)];
    let heading = |record: &'a CallRecord| (writer.call(record), Some(record));
    let (pressing, stale) = open_items(writer, history);
    let mut details = writer.details(&history.profile).into_iter().map(|line| (line, None));

    let mut lines: Vec<Line<'a>> =
        history.profile.proposed_changes.iter().map(|it| (writer.change(it), None)).collect();
    lines.extend(described.iter().take(1).map(heading));
    let is_current = |calls: &&Vec<&CallRecord>| described.iter().any(|record| record.id == calls[0].id);
    let matters = matters::group(&history.records, writer.locale);
    lines.extend(matters.iter().filter(is_current).map(|calls| (writer.matter(calls), None)));
    lines.extend(pressing);
    lines.extend(details.by_ref().take(LEADING_DETAILS));
    lines.extend(described.iter().skip(1).map(heading));
    for (place, record) in described.iter().enumerate() {
        let told: Vec<_> = lines.iter().filter(|(_, from)| from.is_none_or(|from| from.id == record.id)).collect();
        let told: Vec<_> =
            told.into_iter().map(|(line, _)| line).chain(&history.profile.name).map(String::as_str).collect();
        let account = writer.account(record, history, &told);
        if !account.is_empty() {
            lines.push((writer.notes_heading(record), None));
            lines.extend(account.into_iter().map(|line| (format!("- {line}"), Some(record))));
        }
        if place == 0 {
            lines.extend(details.by_ref());
        }
    }
    lines.extend(details.chain(stale).chain(writer.remarks(&history.profile).into_iter().map(|line| (line, None))));
    lines
}

/// The open follow-ups and coming appointments by date, and then those that have grown old or are too many.
fn open_items<'a>(writer: &Writer<'_>, history: &'a History) -> (Vec<Line<'a>>, Vec<Line<'a>>) {
    let record_of = |item: &FollowUp| history.records.iter().find(|record| record.id == record_id_of(&item.id));
    let promised = history.open_follow_ups.iter().map(|item| (item, writer.follow_up(item, record_of(item))));
    let coming = history.records.iter().flat_map(|record| {
        let ahead = record.appointments.iter().filter(|item| item.closed_at.is_none() && !writer.is_past(item));
        ahead.filter_map(move |item| Some((item, writer.appointment(item, record)?)))
    });
    let age = |item: &FollowUp| {
        let since = item.due.or(record_of(item).map(|record| writer.day(record)));
        since.map_or(0, |since| writer.days_since(since))
    };
    let mut items: Vec<_> = promised.chain(coming).collect();
    items.sort_by_key(|(item, _)| (age(item) > PRESSING_DAYS, item.due.is_none(), age(item).abs()));
    let pressing = items.iter().take(LEADING_ITEMS).filter(|(item, _)| age(item) <= PRESSING_DAYS).count();
    let mut lines: Vec<_> = items.into_iter().map(|(item, line)| (line, record_of(item))).collect();
    let stale = lines.split_off(pressing);
    (lines, stale)
}

/// Whether a fact of this kind says nothing without its purpose.
fn needs_purpose(kind: Kind) -> bool {
    matches!(kind, Kind::Date | Kind::Time | Kind::Amount | Kind::Identifier | Kind::Person)
}
