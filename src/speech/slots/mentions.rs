//! The values in a message, each with the slots that could take it.

use std::ops::Range;

use jiff::civil::Date;

use super::canonical::values;
use super::evidence::ENOUGH;
use super::form::{Sort, Target};
use super::{Filling, Message, has_marker, has_negation, markers};
use crate::speech::find::{self, Candidate};
use crate::speech::words::{Line, Marker, Mode, Run, Tag, fold};
use crate::speech::{Fact, Kind, Owner, Speaker};

const MENTIONS_MAX: usize = 48;
/// How many tokens may stand between a value and the words that rule it out.
const REJECTION_REACH: usize = 3;

/// A value in a message.
#[derive(Debug, Clone)]
pub struct Mention {
    pub span: Range<usize>,
    pub class: Class,
    /// Each slot that could take it, with the value that it would be there.
    pub readings: Vec<(usize, String)>,
    pub owner: Owner,
    /// It is said only to be ruled out.
    pub is_rejected: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Class {
    Fact(Kind),
    Number,
    Option,
    /// It points to one of the agent's options: "the 13th", "the two o'clock".
    Reference,
}

impl Filling {
    pub(super) fn mentions(&self, message: &Message<'_>) -> Vec<Mention> {
        let found = self.found(message);
        let mut mentions: Vec<Mention> = found.iter().map(|value| self.of_fact(message, value)).collect();
        let is_free =
            |mentions: &[Mention], span: &Range<usize>| mentions.iter().all(|other| !overlap(&other.span, span));
        for option in options(message).into_iter().take(MENTIONS_MAX) {
            // "North" in an address is no option, and "this morning" is both a date and a part of the day.
            let is_own = |other: &Mention| {
                overlap(&other.span, &option.span)
                    && !matches!(other.class, Class::Fact(Kind::Date | Kind::Time | Kind::Person))
            };
            if !mentions.iter().any(is_own) {
                mentions.push(option);
            }
        }
        for number in message.line.numbers.iter().take(MENTIONS_MAX) {
            let span = number.start..number.end;
            if is_free(&mentions, &span) {
                mentions.extend(self.of_reference(message, &span).or_else(|| of_number(message, span)));
            }
        }
        mentions.retain(|mention| !mention.readings.is_empty());
        mentions.sort_by_key(|mention| mention.span.start);
        for at in 0..mentions.len() {
            let limit = mentions.get(at + 1).map_or(usize::MAX, |next| next.span.start);
            mentions[at].is_rejected = is_rejected(message, &mentions[at].span, limit);
        }
        mentions
    }

    /// The dialogue's new facts, and the values that gave none since they were said before.
    fn found(&self, message: &Message<'_>) -> Vec<Candidate> {
        let line = message.line;
        let changes = line.has(Tag::Correction) || has_marker(line, message.all(), Marker::Change);
        let is_awaited = |slot: usize, kind: Kind| {
            let is_bare = matches!(kind, Kind::Date | Kind::Time | Kind::Amount);
            self.slots[slot].asked >= ENOUGH || (is_bare && changes && self.is_open(slot))
        };
        let mut kinds: Vec<Kind> = Vec::new();
        for (at, slot) in message.form.slots.iter().enumerate().filter(|_| message.speaker == Speaker::Caller) {
            match slot.sort {
                Sort::Fact(kind) if is_awaited(at, kind) && !kinds.contains(&kind) => kinds.push(kind),
                _ => {}
            }
        }
        let mut found = values(line, message.setting, message.speaker, &kinds);
        // The dialogue knows more of a dictated value: its spelling, its corrections, whether it is finished.
        found.retain(|value| {
            let kind = slot_kind(value.kind);
            let is_known = message.facts.iter().any(|fact| fact.stands() && fact.value == value.value);
            let is_only_reading = message.new_facts.iter().all(|fact| slot_kind(fact.kind) != kind);
            is_known
                || matches!(kind, Kind::Date | Kind::Time | Kind::Amount)
                || (is_only_reading && !value.uncertain && kinds.contains(&kind))
        });
        for fact in message.new_facts.iter().filter(|fact| fact.kind <= Kind::Person) {
            let span = locate(line, fact);
            let is_same = |value: &Candidate| {
                slot_kind(value.kind) == slot_kind(fact.kind)
                    && (value.value == fact.value || overlap(&value.span, &span))
            };
            let span = found
                .iter()
                .find(|value| is_same(value) && value.value == fact.value)
                .map_or(span.clone(), |value| value.span.clone());
            let is_dictated = !matches!(fact.kind, Kind::Date | Kind::Time | Kind::Amount);
            found.retain(|value| !(overlap(&value.span, &span) && (is_dictated || is_same(value))));
            found.push(Candidate { uncertain: fact.uncertain, ..Candidate::new(fact.kind, fact.value.as_str(), span) });
        }
        found
    }

    fn of_fact(&self, message: &Message<'_>, value: &Candidate) -> Mention {
        let kind = slot_kind(value.kind);
        let fact = message.facts.iter().rfind(|fact| slot_kind(fact.kind) == kind && fact.value == value.value);
        let owner = match (fact.map(|fact| fact.kind), fact.map_or(Owner::Unknown, |fact| fact.owner)) {
            (Some(Kind::Name), _) => Owner::Caller,
            (Some(Kind::Person), _) => Owner::Other,
            (_, owner) => owner,
        };
        let is_birth = value.kind == Kind::BirthDate
            || fact.is_some_and(|fact| fact.label.as_ref().is_some_and(|label| label.starts_with("birth")));
        let reading = |(at, slot): (usize, &super::form::Slot)| match &slot.sort {
            Sort::Fact(Kind::Date) if kind == Kind::Date && is_birth && !slot.is_birth => None,
            Sort::Fact(Kind::Date)
                if slot.is_birth && value.value.as_str() >= message.setting.started_at.date().to_string().as_str() =>
            {
                None
            }
            Sort::Fact(wanted) if *wanted == kind => Some((at, self.completed(message, at, value))),
            Sort::Number { .. } if kind == Kind::Amount => {
                Some((at, number_for(&slot.sort, value.value.split(' ').next()?.parse().ok()?)?))
            }
            _ => None,
        };
        let readings = message.form.slots.iter().enumerate().filter_map(reading).collect();
        Mention { span: value.span.clone(), class: Class::Fact(kind), readings, owner, is_rejected: false }
    }

    /// A weekday alone, or an hour without its half of the day, is read by what the slot holds or was offered.
    fn completed(&self, message: &Message<'_>, slot: usize, value: &Candidate) -> String {
        let (line, state) = (message.line, &self.slots[slot]);
        let mut known = state.options.iter().chain(state.value.iter().map(|filled| &filled.value));
        let weekday = |date: &str| date.parse::<Date>().ok().map(Date::weekday);
        let hour = |time: &str| time.get(..2)?.parse::<u8>().ok();
        let completed = match value.kind {
            Kind::Date if value.span.len() == 1 && line.is(value.span.start, Tag::Weekday) => {
                known.find(|date| weekday(date) == weekday(&value.value)).cloned()
            }
            Kind::Time if value.uncertain => {
                let said = hour(&value.value).unwrap_or(0) % 12;
                let halves = known
                    .filter_map(|time| hour(time))
                    .flat_map(|near| [said, said + 12].map(|hour| (hour.abs_diff(near), hour)));
                halves.min().map(|(_, hour)| format!("{hour:02}{}", value.value.get(2..).unwrap_or_default()))
            }
            _ => None,
        };
        completed.unwrap_or_else(|| value.value.clone())
    }

    /// A number that is the day or the hour of one of the options on offer.
    fn of_reference(&self, message: &Message<'_>, span: &Range<usize>) -> Option<Mention> {
        let line = message.line;
        let number =
            line.number(span.start).filter(|number| !number.is_article(line) && !line.is(span.end, Tag::Measure))?;
        let reading = |(at, slot): (usize, &super::form::Slot)| {
            let is_meant = |option: &&String| match slot.sort {
                Sort::Fact(Kind::Date) => option.get(8..).and_then(|day| day.parse().ok()) == Some(number.value),
                Sort::Fact(Kind::Time) => option
                    .get(..2)
                    .and_then(|hour| hour.parse::<u64>().ok())
                    .is_some_and(|hour| !number.ordinal && [hour, hour % 12].contains(&number.value)),
                _ => false,
            };
            let state = Some(&self.slots[at]).filter(|_| self.is_open(at) && message.speaker == Speaker::Caller)?;
            Some((at, state.options.iter().find(is_meant)?.clone()))
        };
        let readings: Vec<_> = message.form.slots.iter().enumerate().filter_map(reading).collect();
        (!readings.is_empty()).then(|| Mention::new(span.clone(), Class::Reference, readings))
    }
}

impl Mention {
    fn new(span: Range<usize>, class: Class, readings: Vec<(usize, String)>) -> Self {
        Self { span, class, readings, owner: Owner::Unknown, is_rejected: false }
    }
}

/// The options of choices that the message names. The longest phrase wins: "north american" is not "north".
fn options(message: &Message<'_>) -> Vec<Mention> {
    let mut mentions: Vec<Mention> = Vec::new();
    for sighting in &message.sightings {
        let Target::Option(slot, option) = sighting.target else { continue };
        let Sort::Choice(options) = &message.form.slots[slot].sort else { continue };
        let Some(value) = options.get(option).and_then(|phrases| phrases.first()) else { continue };
        let (span, reading) = (&sighting.span, (slot, value.clone()));
        match mentions.last_mut().filter(|last| overlap(&last.span, span)) {
            Some(last) if last.span == *span => {
                last.readings.extend((!last.readings.contains(&reading)).then_some(reading))
            }
            Some(last) if last.span.len() >= span.len() => {}
            Some(last) => *last = Mention::new(span.clone(), Class::Option, vec![reading]),
            None => mentions.push(Mention::new(span.clone(), Class::Option, vec![reading])),
        }
    }
    mentions
}

/// A count or a measure, which may have decimals or be dictated digit by digit.
fn of_number(message: &Message<'_>, span: Range<usize>) -> Option<Mention> {
    let line = message.line;
    let number = line.number(span.start).filter(|number| !number.ordinal && !line.within(span.start, &[Tag::Idiom]))?;
    let dictated = Run::read(line, span.start, Mode::Digits).filter(|run| run.groups.len() >= 3 && run.is_digits());
    let (value, end) = match (dictated, find::quantity_at(line, span.start)) {
        (Some(run), _) => (run.text.parse().ok()?, run.span.end),
        (None, Some((hundredths, end))) => (hundredths as f64 / 100.0, end),
        (None, None) => (number.value as f64, span.end),
    };
    let slots = message.form.slots.iter().enumerate();
    let readings = slots.filter_map(|(at, slot)| Some((at, number_for(&slot.sort, value)?))).collect();
    Some(Mention::new(span.start..end, Class::Number, readings))
}

/// The number as a slot of this sort would hold it, if it may.
fn number_for(sort: &Sort, number: f64) -> Option<String> {
    match sort {
        Sort::Number { is_whole, range, .. } if range.contains(&number) && (!is_whole || number.fract() == 0.0) => {
            Some(number.to_string())
        }
        _ => None,
    }
}

/// The kind of slot that takes a fact of this kind.
pub fn slot_kind(kind: Kind) -> Kind {
    match kind {
        Kind::Person => Kind::Name,
        Kind::BirthDate => Kind::Date,
        kind => kind,
    }
}

pub fn overlap(a: &Range<usize>, b: &Range<usize>) -> bool {
    a.start < b.end && b.start < a.end
}

/// The tokens that a fact came from. A value pieced together from several messages is placed at the start.
fn locate(line: &Line<'_>, fact: &Fact) -> Range<usize> {
    let said = fold(&fact.said);
    let end_from = |start: usize| {
        let mut rest = said.as_str();
        (start..line.len()).find_map(|at| {
            let word = fold(line.word(at));
            let after = rest.strip_prefix(&word);
            rest = after.unwrap_or_default();
            (after.is_none() || rest.is_empty()).then(|| after.map(|_| at + 1))
        })?
    };
    let mut starts = (0..line.len()).filter(|&at| !said.is_empty() && said.starts_with(line.word(at)));
    starts.find_map(|start| Some(start..end_from(start)?)).unwrap_or(0..0)
}

/// Whether the words around a value rule it out. `limit` is where the next value starts.
fn is_rejected(message: &Message<'_>, span: &Range<usize>, limit: usize) -> bool {
    let (line, clause) = (message.line, message.clause(span));
    if message.speaker == Speaker::Agent {
        return has_marker(line, clause.clone(), Marker::Unavailable) || has_negation(line, clause);
    }
    let before = clause.start.max(span.start.saturating_sub(REJECTION_REACH))..span.start;
    let after = span.end..line.ahead(span.end, REJECTION_REACH).end.min(limit);
    let denies = line.hits(before.clone(), Tag::Negation).any(|word| {
        // In speech without commas, "no Friday" is an answer.
        let is_plain = |at| {
            line.within(at, &[Tag::Stop, Tag::The, Tag::At]) && !line.is_any(at, &[Tag::Subject, Tag::Lead, Tag::No])
        };
        !line.is(word.start, Tag::No)
            && has_negation(line, word.start..word.end)
            && (word.end..span.start).all(is_plain)
    });
    denies
        || line
            .hits(before.clone(), Tag::Not)
            .any(|not| not.end - not.start > 1 && line.skip(not.end, Tag::The) >= span.start)
        || markers(line, line.back(span.start, 2 * REJECTION_REACH), Marker::Dismiss)
            .any(|hit| hit.end <= span.start && line.skip(hit.end, Tag::The) >= span.start)
        || has_marker(line, after, Marker::Unfit)
}
