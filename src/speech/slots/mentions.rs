//! The values in a message, each with the slots that could take it.

use std::ops::Range;

use jiff::civil::Date;

use super::form::{Slot, Sort, Target};
use super::{Filling, Message, has_marker, has_negation, markers};
use crate::speech::find::{self, Candidate};
use crate::speech::words::{Marker, Mode, Qualifier, Run, Tag};
use crate::speech::{Kind, Owner, Speaker};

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

impl Class {
    pub fn is_dictated(self) -> bool {
        matches!(self, Self::Fact(kind) if is_dictated(kind))
    }
}

impl Filling {
    pub(super) fn mentions(&self, message: &Message<'_>) -> Vec<Mention> {
        let found = self.values(message);
        let mut mentions: Vec<Mention> = found.iter().map(|value| self.of_fact(message, value)).collect();
        let is_free =
            |mentions: &[Mention], span: &Range<usize>| mentions.iter().all(|other| !overlap(&other.span, span));
        for option in options(message).into_iter().take(MENTIONS_MAX) {
            // "North" in an address is no option, but "this morning" is both a date and a part of the day.
            let is_own = |other: &Mention| {
                let is_unwanted_name = other.class == Class::Fact(Kind::Name) && other.readings.is_empty();
                overlap(&other.span, &option.span)
                    && !is_unwanted_name
                    && !matches!(other.class, Class::Fact(Kind::Date | Kind::Time))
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
        for weekday in message.line.all(Tag::Weekday).take(MENTIONS_MAX) {
            let span = weekday.start..weekday.end;
            if is_free(&mentions, &span) {
                mentions.extend(self.of_reference(message, &span));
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

    fn of_fact(&self, message: &Message<'_>, value: &Candidate) -> Mention {
        let kind = slot_kind(value.kind);
        let fact = message.facts.iter().rfind(|fact| slot_kind(fact.kind) == kind && fact.value == value.value);
        let (line, start) = (message.line, value.span.start);
        let is_introduced = kind == Kind::Name && line.follows(start, Tag::Intro) && !line.follows(start, Tag::Named);
        let is_claimed = line.hits(line.back(start, 4), Tag::Owner).any(|hit| hit.is(Qualifier::Speaker))
            || (is_introduced && !self.is_questioned);
        let owner = match fact.map_or((value.kind, Owner::Unknown), |fact| (fact.kind, fact.owner)) {
            _ if is_claimed && message.speaker == Speaker::Caller => Owner::Caller,
            (Kind::Name, _) if self.asks_of_other && !line.follows(start, Tag::Intro) => Owner::Other,
            (Kind::Name, _) if fact.is_some() || is_introduced => Owner::Caller,
            (Kind::Person, _) => Owner::Other,
            (_, owner) => owner,
        };
        let is_birth = value.kind == Kind::BirthDate
            || fact.is_some_and(|fact| fact.label.as_ref().is_some_and(|label| label.starts_with("birth")));
        let reading = |(at, slot): (usize, &Slot)| match &slot.sort {
            Sort::Fact(Kind::Date) if kind == Kind::Date && is_birth && !slot.is_birth => None,
            Sort::Fact(Kind::Date) if slot.is_birth && value.value >= message.today() => None,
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
        let mut known = self.options(slot).iter().chain(state.value.iter().map(|filled| &filled.value));
        let weekday = |date: &str| date.parse::<Date>().ok().map(Date::weekday);
        let completed = match (value.kind, value.value.split_once(':')) {
            (Kind::Date, _) if value.span.len() == 1 && line.is(value.span.start, Tag::Weekday) => {
                known.find(|date| weekday(date) == weekday(&value.value)).cloned()
            }
            (Kind::Time, Some((digits, minutes))) if value.uncertain => {
                let said = hour_of(digits).unwrap_or(0) % 12;
                let halves = known
                    .filter_map(|time| hour_of(time))
                    .flat_map(|near| [said, said + 12].map(|hour| (hour.abs_diff(near), hour)));
                // With nothing to go by, "at three" is in the afternoon.
                let hour = halves.min().map(|(_, hour)| hour).or((digits.len() == 1).then_some(said + 12));
                hour.map(|hour| format!("{hour:02}:{minutes}"))
            }
            _ => None,
        };
        completed.unwrap_or_else(|| value.value.clone())
    }

    /// A weekday, or a number that is the day or the hour, of one of the options on offer.
    fn of_reference(&self, message: &Message<'_>, span: &Range<usize>) -> Option<Mention> {
        let line = message.line;
        let number =
            line.number(span.start).filter(|number| !number.is_article(line) && !line.is(span.end, Tag::Measure));
        let weekday = line.hit(span.start, Tag::Weekday).map(|weekday| weekday.number);
        let reading = |(at, slot): (usize, &Slot)| {
            let is_day = |date: Date| {
                weekday == Some(date.weekday().to_monday_one_offset().into())
                    || number.is_some_and(|number| number.value.try_into() == Ok(date.day()))
            };
            let is_hour = |hour: u8| {
                number.is_some_and(|number| !number.ordinal && [hour, hour % 12].map(u64::from).contains(&number.value))
            };
            let is_meant = |option: &&String| match slot.sort {
                Sort::Fact(Kind::Date) => option.parse().is_ok_and(is_day),
                Sort::Fact(Kind::Time) => hour_of(option).is_some_and(is_hour),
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
    // "Four adults and two children" are six people, unless the children have a slot of their own.
    let children = line.number(end + 2).filter(|more| {
        let has_slot =
            message.sightings.iter().any(|term| term.span.start == more.end && matches!(term.target, Target::Slot(_)));
        line.is(end + 1, Tag::And) && has_marker(line, more.end..more.end + 1, Marker::Children) && !has_slot
    });
    let total = |slot: &Slot| value + children.filter(|_| slot.counts_people).map_or(0.0, |more| more.value as f64);
    let slots = message.form.slots.iter().enumerate();
    let readings = slots.filter_map(|(at, slot)| Some((at, number_for(&slot.sort, total(slot))?))).collect();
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

/// Whether values of this kind are names and numbers, as against days, times and sums, which are chosen.
pub fn is_dictated(kind: Kind) -> bool {
    !kind.is_negotiable()
}

pub fn hour_of(time: &str) -> Option<u8> {
    time.split(':').next()?.parse().ok()
}

pub fn overlap(a: &Range<usize>, b: &Range<usize>) -> bool {
    a.start < b.end && b.start < a.end
}

/// Whether the words around a value rule it out. `limit` is where the next value starts.
fn is_rejected(message: &Message<'_>, span: &Range<usize>, limit: usize) -> bool {
    let (line, clause) = (message.line, message.clause(span));
    if message.speaker == Speaker::Agent {
        let is_unfit = has_marker(line, span.end..clause.end.min(limit), Marker::Unfit);
        return is_unfit || has_marker(line, clause.clone(), Marker::Unavailable) || has_negation(line, clause);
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
    let no = line.skip(span.end, Tag::But);
    denies
        || (no > span.end && line.is(no, Tag::No))
        || line
            .hits(before.clone(), Tag::Not)
            .any(|not| not.end - not.start > 1 && line.skip(not.end, Tag::The) >= span.start)
        || markers(line, line.back(span.start, 2 * REJECTION_REACH), Marker::Dismiss)
            .any(|hit| hit.end <= span.start && line.skip(hit.end, Tag::The) >= span.start)
        || has_marker(line, after, Marker::Unfit)
}
