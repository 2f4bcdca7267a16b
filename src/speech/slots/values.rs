//! The values of known kinds in a message: the dialogue's new facts, and what was said before and so gave none.

use std::ops::Range;

use super::canonical::read_values;
use super::evidence::ENOUGH;
use super::form::Sort;
use super::mentions::{hour_of, is_dictated, overlap, slot_kind};
use super::{Filling, Message, has_marker, markers, marks_change};
use crate::speech::find::{Candidate, Earlier};
use crate::speech::words::{Gap, Line, Marker, Tag, fold};
use crate::speech::{Fact, Kind, Speaker};

/// A fact whose words are longer than this, and are no one value, was pieced together from the whole message.
const PIECED_TOKENS_MAX: usize = 8;
const NAMES_MAX: usize = 8;

impl Filling {
    pub(super) fn values(&self, message: &Message<'_>) -> Vec<Candidate> {
        let (line, awaited) = (message.line, self.awaited_kinds(message));
        let earlier = Earlier { facts: message.facts, index: message.index };
        let mut found = read_values(line, message.setting, message.speaker, &awaited, earlier);
        found.retain(|value| {
            let kind = slot_kind(value.kind);
            let is_reliable = if is_dictated(kind) {
                // The dialogue knows more of a dictated value: its spelling, its corrections, whether it is finished.
                awaited.contains(&kind)
                    && !value.uncertain
                    && message.new_facts.iter().all(|fact| slot_kind(fact.kind) != kind)
            } else {
                !line.is(value.span.start, Tag::VagueDay) || self.slots.iter().any(|state| state.is_kind_asked)
            };
            is_reliable || message.facts.iter().any(|fact| fact.stands() && fact.value == value.value)
        });
        for fact in message.new_facts.iter().filter(|fact| !fact.kind.is_statement() && fact.kind != Kind::Place) {
            add_fact(&mut found, line, fact, awaited.contains(&slot_kind(fact.kind)));
        }
        found.retain(|value| !self.is_count(message, value));
        for name in introduced_names(line).filter(|_| message.speaker == Speaker::Caller).take(NAMES_MAX) {
            if found.iter().all(|value| !overlap(&value.span, &name.span)) {
                found.push(name);
            }
        }
        found
    }

    /// Whether a lone number that was read as an hour is rather a count. "Make it three", after a table for two at
    /// 8 pm, is too far from that hour to be another.
    fn is_count(&self, message: &Message<'_>, value: &Candidate) -> bool {
        let (line, slots) = (message.line, || message.form.slots.iter().zip(&self.slots).enumerate());
        let is_lone = line.number(value.span.start).is_some_and(|number| number.end == value.span.end);
        if value.kind != Kind::Time || !is_lone || message.speaker == Speaker::Agent {
            return false;
        }
        let is_near = |old: &str| {
            let hours = hour_of(old).zip(hour_of(&value.value));
            hours.is_some_and(|(old, new)| matches!(old.abs_diff(new) % 12, 0..=2 | 10..))
        };
        let is_hour = slots().filter(|(_, (slot, _))| slot.sort == Sort::Fact(Kind::Time)).any(|(_, (_, state))| {
            state.asked >= ENOUGH
                || state.value.iter().map(|old| &old.value).chain(&state.options).any(|old| is_near(old))
        });
        let is_party = markers(line, line.back(value.span.start, 4), Marker::Party)
            .any(|hit| hit.end == value.span.start && hit.end - hit.start > 1);
        let has_count = slots().any(|(at, (slot, _))| matches!(slot.sort, Sort::Number { .. }) && self.is_recent(at));
        is_party || (has_count && !is_hour && !line.follows(value.span.start, Tag::At))
    }

    /// The kinds that a bare number or word of the caller's may be.
    fn awaited_kinds(&self, message: &Message<'_>) -> Vec<Kind> {
        let changes = marks_change(message.line, message.all());
        let changes_plainly = has_marker(message.line, message.all(), Marker::Change);
        let mut kinds = Vec::new();
        for (at, slot) in message.form.slots.iter().enumerate().filter(|_| message.speaker == Speaker::Caller) {
            let Sort::Fact(kind) = slot.sort else { continue };
            let is_asked = self.slots[at].asked >= ENOUGH;
            let is_awaited = match kind {
                Kind::Name => self.slots[at].is_kind_asked,
                Kind::Date | Kind::Time => is_asked || (changes && self.is_latest(message, at)),
                Kind::Amount => is_asked || (changes_plainly && self.is_open(at)),
                _ => is_asked,
            };
            kinds.extend((is_awaited && !kinds.contains(&kind)).then_some(kind));
        }
        kinds
    }
}

/// Puts a fact in the place of the values that were read from its words.
fn add_fact(found: &mut Vec<Candidate>, line: &Line<'_>, fact: &Fact, is_awaited: bool) {
    let is_same_kind = |value: &Candidate| slot_kind(value.kind) == slot_kind(fact.kind);
    let same = found.iter().find(|value| is_same_kind(value) && value.value == fact.value);
    let span = same.map_or_else(|| locate(line, fact), |value| value.span.clone());
    let within = || found.iter().filter(|value| overlap(&value.span, &span));
    // A value that was pieced together may owe more to the words than they meant.
    let is_pieced = span.len() > PIECED_TOKENS_MAX
        && !within().any(|value| is_same_kind(value) && 2 * value.span.len() >= span.len());
    if !is_pieced || (is_awaited && is_dictated(fact.kind) && within().all(is_same_kind)) {
        found.retain(|value| !(overlap(&value.span, &span) && (is_dictated(fact.kind) || is_same_kind(value))));
        found.push(Candidate { uncertain: fact.uncertain, ..Candidate::new(fact.kind, fact.value.as_str(), span) });
    }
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

/// Full names after "it's" or "she's". Without a field that wants one, such words are too weak to give a fact.
fn introduced_names(line: &Line<'_>) -> impl Iterator<Item = Candidate> {
    let is_name = |at| line.is_proper(at) || (!line.is_cased && line.is_word(at) && !line.is_ordinary(at));
    let is_full_name = move |&at: &usize| {
        let is_first = line.is(at, Tag::FirstName)
            || (is_name(at) && !line.is_ordinary(at) && (line.is_cased || line.follows(at, Tag::Intro)));
        let ends = line.gap(at + 2).is_break() || (line.is(at + 2, Tag::Stop) && !line.gap(at + 2).is_tight());
        is_first
            && line.follows(at, Tag::Is)
            && !line.gap(at).is_break()
            && line.gap(at + 1) == Gap::Space
            && is_name(at + 1)
            && ends
    };
    (0..line.len()).filter(is_full_name).map(|at| {
        let kind = if line.follows(at, Tag::Intro) { Kind::Name } else { Kind::Person };
        let said = line.said(at..at + 2);
        Candidate::new(
            kind,
            if line.is_cased { said.to_owned() } else { heck::AsTitleCase(said).to_string() },
            at..at + 2,
        )
    })
}
