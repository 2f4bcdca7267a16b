//! Decides whether a value is added to the earlier ones of its kind, or replaces one of them.

use std::sync::Arc;

use strsim::normalized_levenshtein;

use super::completion::in_half;
use super::question::DialogueAct;
use super::{Input, State};
use crate::speech::find::{Candidate, minutes};
use crate::speech::words::{Line, Qualifier, Tag, fold};
use crate::speech::{Fact, Kind, Speaker};

/// How many tokens may stand between "en fait" and the value that it corrects with.
const CORRECTION_REACH: usize = 4;
/// At this similarity or above, a value is another version of an earlier one.
const VERSION_LIKENESS: f64 = 0.7;

/// How clearly the words before a value retract an earlier one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Retraction {
    None,
    /// A "non" somewhere before it.
    Distant,
    /// A "non" just before it, which may also answer a question.
    No,
    /// "En fait", "sorry".
    Likely,
    /// "Je me suis trompé".
    Sure,
}

impl State {
    /// Records a value from either speaker. `found` holds all the values of its message.
    pub(super) fn record(&mut self, input: Input<'_>, candidate: &Candidate, found: &[Candidate]) {
        match candidate.kind {
            Kind::Name if self.is_quoted_name(input.line, candidate.span.start) => {
                return self.record_person(input, &Candidate { kind: Kind::Person, label: None, ..candidate.clone() });
            }
            Kind::Name => return self.record_name(input, candidate),
            Kind::Person => return self.record_person(input, candidate),
            _ => {}
        }
        let fact = input.fact_from(candidate);
        // "Le 22" refers to the "22 octobre" that was given earlier.
        let is_bare_day = fact.kind == Kind::Date
            && input
                .line
                .number(candidate.span.start)
                .is_some_and(|day| day.end == candidate.span.end && day.width <= 2);
        let is_same = |old: &Fact| {
            old.kind == fact.kind
                && (is_same_value(old.kind, &old.value, &fact.value)
                    || (is_bare_day && old.value.get(8..) == fact.value.get(8..)))
        };
        let same = self.facts.latest(|old| is_same(old) && old.source == fact.source);
        if is_rejected(input.line, candidate) {
            let has_rival = found.iter().any(|other| other.kind == candidate.kind && other != candidate);
            if has_rival || self.facts.latest(is_same).is_some() {
                return same.iter().for_each(|same| self.facts.supersede(same));
            }
        }
        match (same, self.replaced_by(input, candidate, found).filter(|old| !is_same(old))) {
            (Some(same), replaced) => {
                replaced.iter().for_each(|old| self.facts.supersede(old));
                self.facts.update(&same, |old| {
                    old.uncertain &= fact.uncertain;
                    old.label = old.label.take().or(fact.label);
                    // An address said again may come with its town.
                    if fact.value.len() > old.value.len() {
                        old.value = fact.value;
                    }
                });
            }
            (None, Some(old)) => self.facts.replace(&old, completed(&old, fact)),
            (None, None) => self.facts.add(fact),
        }
    }

    /// The fact that this value corrects or replaces.
    fn replaced_by(&self, input: Input<'_>, new: &Candidate, found: &[Candidate]) -> Option<Arc<Fact>> {
        let (line, question) = (input.line, &self.question);
        let is_own = |fact: &Fact| fact.kind == new.kind && fact.source == input.source();
        let own_with = |value: &str| self.facts.latest(|fact| is_own(fact) && fact.value == value);
        let before = found
            .iter()
            .rfind(|other| other.kind == new.kind && other.span.end <= new.span.start && !is_rejected(line, other));
        let retraction = retraction(line, before, new);
        if let Some(before) = before {
            return own_with(&before.value).filter(|_| retraction >= Retraction::No && !is_second_hearing(before, new));
        }
        let read_back = question.read_back.iter().find(|known| is_own(&known.fact));
        // After a read-back, nearly the same phone number is a correction, whatever the words.
        let is_near = |old: &Fact| {
            new.kind == Kind::Phone
                && strsim::damerau_levenshtein(&old.value, &new.value) == 1
                && !line.has_status(0..line.len(), Qualifier::Another)
        };
        if let Some(disputed) =
            read_back.filter(|known| retraction > Retraction::None || known.misheard.is_some() || is_near(&known.fact))
        {
            return own_with(&disputed.fact.value);
        }
        let is_contact = matches!(new.kind, Kind::Phone | Kind::Email | Kind::Address | Kind::Postcode | Kind::Iban);
        let is_code = is_contact || new.kind == Kind::Identifier;
        let is_asked_again = is_code && question.repeated && question.slots.iter().any(|slot| slot.kind == new.kind);
        let replaces = |fact: &Fact| {
            let is_recent = input.speaker == Speaker::Caller && self.recent.contains(&fact.message);
            let is_alike = || normalized_levenshtein(&fact.value, &new.value) >= VERSION_LIKENESS;
            let is_same_matter = fact.label.is_some() && fact.label == new.label;
            match retraction {
                _ if new.kind == Kind::BirthDate || (is_asked_again && is_recent) => true,
                _ if fact.uncertain && is_code => is_recent || is_alike(),
                Retraction::Sure => is_recent || is_same_matter || is_contact || is_alike(),
                Retraction::Likely => is_recent || is_same_matter,
                Retraction::No => {
                    self.recent.first() == Some(&fact.message) && (is_contact || question.act != DialogueAct::Closed)
                }
                Retraction::Distant | Retraction::None => false,
            }
        };
        let may_be_same_matter = |fact: &Fact| fact.label.is_none() || new.label.is_none() || fact.label == new.label;
        let replaced = self.facts.latest(|fact| is_own(fact) && may_be_same_matter(fact) && replaces(fact));
        // "Prenez plutôt mon portable" replaces a landline too.
        replaced.or_else(|| self.facts.latest(|fact| is_own(fact) && is_contact && retraction == Retraction::Sure))
    }
}

/// Whether these are the two hearings of a correction that could not be placed, which both stand.
fn is_second_hearing(first: &Candidate, second: &Candidate) -> bool {
    first.kind == Kind::Identifier && first.uncertain && second.uncertain
}

/// Whether two values are the same. Addresses are compared without their town.
pub fn is_same_value(kind: Kind, a: &str, b: &str) -> bool {
    let street = |address: &str| fold(address.split(',').next().unwrap_or_default());
    a == b || (kind == Kind::Address && street(a) == street(b))
}

/// The strongest retraction between a value and the previous one of its kind in the message.
fn retraction(line: &Line<'_>, before: Option<&Candidate>, new: &Candidate) -> Retraction {
    let start = before.map_or(0, |before| before.span.end);
    let is_near =
        |end| new.span.start.saturating_sub(line.skip_all(end, &[Tag::Lead, Tag::Filler, Tag::No])) <= CORRECTION_REACH;
    let markers = line.hits(start..new.span.start, Tag::Correction).map(|marker| match marker.qualifier {
        Qualifier::None if is_near(marker.end) => Retraction::Likely,
        Qualifier::None => Retraction::None,
        _ => Retraction::Sure,
    });
    let noes = line.hits(start..new.span.start, Tag::No).map(|no| {
        let is_at_once = before.is_some() && no.start <= start + 2;
        if is_at_once || is_near(no.end) { Retraction::No } else { Retraction::Distant }
    });
    let instead = line.hits(line.ahead(new.span.end, 3), Tag::Correction).any(|marker| marker.is(Qualifier::After));
    markers.chain(noes).chain(instead.then_some(Retraction::Sure)).max().unwrap_or(Retraction::None)
}

/// Whether the value is said only to be ruled out: "pas le 14", "instead of Monday".
pub fn is_rejected(line: &Line<'_>, candidate: &Candidate) -> bool {
    let start = candidate.span.start;
    let article = line
        .hit_before(start, Tag::The)
        .or_else(|| line.hit_before(start, Tag::At).filter(|at| line.word(at.start).len() <= 2));
    let is_ruled_out = |at| line.follows(at, Tag::Not) && !line.gap(at).is_break();
    is_ruled_out(start) || article.is_some_and(|article| is_ruled_out(article.start))
}

/// Completes a correction with what it omits from the old value: a year, a house number, "p.m."
fn completed(old: &Fact, new: Fact) -> Fact {
    if new.kind == Kind::Time && new.uncertain && !old.uncertain {
        let value = in_half(&new.value, old.value.as_str() >= "12");
        // A lone number that is hours away, as in "make it three" after eight o'clock, may not be a time at all.
        let is_far = |time: &String| minutes(time).zip(minutes(&old.value)).is_some_and(|(a, b)| a.abs_diff(b) > 180);
        let uncertain = value.as_ref().is_none_or(|time| is_far(time) && !new.said.contains([' ', ':']));
        return Fact { uncertain, value: value.unwrap_or(new.value), ..new };
    }
    let has_number = |value: &str| value.starts_with(|c: char| c.is_ascii_digit());
    let head = |separator| old.value.split(separator).next().unwrap_or_default();
    match (new.kind, new.value.strip_prefix('-')) {
        _ if !has_number(&old.value) || has_number(&new.value) => new,
        (Kind::BirthDate, Some(day)) => Fact { value: format!("{}{day}", head('-')), uncertain: false, ..new },
        (Kind::Address, _) => Fact { value: format!("{} {}", head(' '), new.value), ..new },
        _ => new,
    }
}
