//! Which slot a value is for. The words around it count most, then the question that it answers, then the topic.

use std::ops::Range;

use super::form::{Sighting, Sort, Target};
use super::mentions::{Class, Mention, overlap};
use super::{Filling, Message, has_marker, markers};
use crate::speech::words::{Marker, Tag};
use crate::speech::{Kind, Owner, Speaker};

/// Evidence from which a value is taken to be meant for a slot.
pub const ENOUGH: f32 = 0.5;
/// The evidence of a value that a tool took.
pub const CERTAIN: f32 = 3.0;
/// By how much the best slot must lead the next.
const MARGIN: f32 = 0.1;
/// How many tokens before a value, and after it, may name it.
const REACH_BEFORE: usize = 14;
const REACH_AFTER: usize = 5;

/// A value, and the slot that it is for.
#[derive(Debug, Clone)]
pub struct Claim {
    pub slot: usize,
    pub value: String,
    pub span: Range<usize>,
    pub class: Class,
    /// How clearly the words and the question point to the slot.
    pub evidence: f32,
    /// The slot's group is what the sentence is about.
    pub is_on_topic: bool,
    pub is_rejected: bool,
}

impl Filling {
    /// Gives each value of the message to the slot that fits it best, and follows the topic as it goes.
    pub(super) fn claims(&mut self, message: &Message<'_>) -> Vec<Claim> {
        let mentions = self.mentions(message);
        let mut claims: Vec<Claim> = Vec::new();
        for sentence in message.line.sentences() {
            self.follow_topic(message, &sentence);
            for mention in mentions.iter().filter(|mention| sentence.contains(&mention.span.start)) {
                let claim = self.claim(message, mention, &mentions, &claims);
                if let Some(claim) =
                    claim.as_ref().filter(|claim| message.speaker == Speaker::Caller && claim.evidence >= ENOUGH)
                {
                    self.topic = self.topic.or(message.form.slots[claim.slot].group);
                }
                claims.extend(claim);
            }
        }
        claims
    }

    fn claim(&self, message: &Message<'_>, mention: &Mention, all: &[Mention], earlier: &[Claim]) -> Option<Claim> {
        // The words beyond a value of the same class are about that one, unless the two are alternatives.
        let is_rival = |other: &&Mention| {
            other.class == mention.class
                && other.readings.iter().any(|(slot, _)| mention.readings.iter().any(|(own, _)| own == slot))
        };
        let previous = all
            .iter()
            .filter(is_rival)
            .rfind(|other| other.span.end <= mention.span.start && other.span != mention.span);
        let next = all
            .iter()
            .filter(is_rival)
            .find(|other| other.span.start >= mention.span.end && other.span != mention.span);
        let around = previous.map_or(0, |other| other.span.end)..next.map_or(usize::MAX, |other| other.span.start);
        let line = message.line;
        let alternative_to = previous.and_then(|previous| {
            let between = previous.span.end..mention.span.start;
            let links = line.has_in(between.clone(), Tag::Correction)
                || line.has_in(between.clone(), Tag::No)
                || has_marker(line, between.clone(), Marker::Or)
                || has_marker(line, between, Marker::Change);
            earlier.iter().find(|claim| claim.span == previous.span && (links || claim.is_rejected))
        });

        let mut scored: Vec<(f32, Claim)> = Vec::new();
        for (slot, value) in &mention.readings {
            let Some(mut evidence) = self.evidence(message, mention, *slot, &around) else { continue };
            if let Some(claim) = alternative_to.filter(|claim| claim.slot == *slot) {
                evidence = evidence.max(claim.evidence);
            }
            let Some(owner_fit) = owner_fit(message, mention, *slot, evidence) else { continue };
            let state = &self.slots[*slot];
            let group = message.form.slots[*slot].group;
            let is_on_topic = group.is_some() && group == self.topic;
            let is_taken =
                earlier.iter().any(|claim| claim.slot == *slot && !claim.is_rejected && claim.value != *value);
            let hints = [
                (is_on_topic, 2.5),
                (group.is_some_and(|group| names_group(message, group, &message.sentence(mention.span.start))), 0.8),
                (self.is_open(*slot), 0.3),
                (state.holds(value) || (self.is_open(*slot) && state.options.contains(value)), 0.6),
                (alternative_to.is_some_and(|claim| claim.slot == *slot), 0.4),
                (is_taken && alternative_to.is_none(), -0.9),
                (state.value.is_none() && !self.is_open(*slot) && group.is_none(), 0.15),
            ];
            let hints: f32 = hints.iter().filter(|(holds, _)| *holds).map(|(_, weight)| weight).sum();
            let score = evidence + owner_fit + hints + 0.25 * state.warmth;
            let (span, class, is_rejected) = (mention.span.clone(), mention.class, mention.is_rejected);
            let evidence = evidence + owner_fit.max(0.0);
            scored.push((
                score,
                Claim { slot: *slot, value: value.clone(), span, class, evidence, is_on_topic, is_rejected },
            ));
        }
        scored.sort_by(|a, b| b.0.total_cmp(&a.0));
        let mut ranked = scored.into_iter();
        let (best, claim) = ranked.next()?;
        let mut rivals = ranked.take_while(|(score, _)| best - score < MARGIN).peekable();
        // "From the 10th to the 12th" fills a start and an end in the order in which they are declared.
        let opens_range = next.is_some_and(|next| {
            line.hit(mention.span.end, Tag::Until)
                .is_some_and(|until| line.skip(until.end, Tag::The) >= next.span.start)
        });
        match rivals.peek() {
            None => Some(claim),
            Some(_) if opens_range => rivals.map(|(_, rival)| rival).chain([claim]).min_by_key(|claim| claim.slot),
            Some(_) => None,
        }
    }

    /// How clearly a value is meant for a slot, or nothing if it cannot be.
    fn evidence(&self, message: &Message<'_>, mention: &Mention, slot: usize, around: &Range<usize>) -> Option<f32> {
        let asked = if message.speaker == Speaker::Caller { self.slots[slot].asked } else { 0.0 };
        let sentence = message.sentence(mention.span.start);
        let nearness =
            |term: &Sighting| {
                let is_near = sentence.contains(&term.span.start) && around.contains(&term.span.start);
                match mention.span.start.checked_sub(term.span.end) {
                    Some(_) if term.is_function_word => {
                        f32::from(message.line.skip(term.span.end, Tag::The) >= mention.span.start) * 1.2
                    }
                    None if term.is_function_word || overlap(&term.span, &mention.span) => 0.0,
                    Some(gap) if is_near && gap <= REACH_BEFORE => 1.0 - 0.5 * gap as f32 / REACH_BEFORE as f32,
                    None if is_near && term.span.start < mention.span.end + REACH_AFTER => {
                        if around.end < sentence.end { 0.3 } else { 0.7 }
                    }
                    _ if around.contains(&term.span.start) => 0.25,
                    _ => 0.1,
                }
            };
        let words = weigh(message.terms_of(slot), nearness);
        match (mention.class, &message.form.slots[slot].sort) {
            (Class::Number, _) => self.number_evidence(message, mention, slot, asked),
            (Class::Fact(Kind::Amount), Sort::Number { is_amount: false, .. }) => {
                Some(words + asked).filter(|evidence| *evidence >= ENOUGH && has_price_words(message, slot))
            }
            (Class::Reference, _) => Some(ENOUGH + words),
            _ => Some(words + asked),
        }
    }

    /// A number is for a slot only if its unit, the words just before it or the question say so.
    fn number_evidence(&self, message: &Message<'_>, mention: &Mention, slot: usize, asked: f32) -> Option<f32> {
        let (line, span) = (message.line, &mention.span);
        let terms = || message.terms_of(slot).filter(|term| !term.is_function_word && !term.is_generic());
        let runs_on = !line.gap(span.end).is_break();
        let unit =
            if line.is_any(span.end, &[Tag::Stop, Tag::Measure]) || line.gap(span.end + 1).is_break() { 0 } else { 1 };
        let counts_people = message.form.slots[slot].counts_people;
        let has_unit = runs_on
            && (terms().any(|term| (span.end..=span.end + unit).contains(&term.span.start))
                || (counts_people && has_marker(line, span.end..span.end + 1, Marker::People)));
        let is_article = line.number(span.start).is_some_and(|number| number.is_article(line));
        if has_unit {
            let is_doubtful = is_article && message.speaker == Speaker::Agent;
            return (!is_doubtful).then_some(1.5 + asked);
        }
        let counts_other = line.is_any(span.end, &[Tag::Measure, Tag::Period, Tag::Currency])
            || (line.is_word(span.end) && !line.is_ordinary(span.end));
        if (runs_on && counts_other && (asked < ENOUGH || line.is(span.end, Tag::Period)))
            || line.gap(span.end).is_tight()
        {
            return None;
        }
        let leads = |sense| markers(line, line.back(span.start, 5), sense).any(|hit| hit.end == span.start);
        let is_party = counts_people && leads(Marker::Party) && !(runs_on && counts_other);
        let is_named = terms().any(|term| {
            term.span.end <= span.start && line.skip_all(term.span.end, &[Tag::Is, Tag::Of, Tag::Lead]) >= span.start
        });
        let is_alone = !is_article || (!runs_on && !line.follows(span.start, Tag::The) && line.len() <= 4);
        let is_change = message.speaker == Speaker::Caller
            && self.is_open(slot)
            && (self.slots[slot].options.iter().any(|option| mention.readings.contains(&(slot, option.clone())))
                || leads(Marker::Change)
                || line.has_in(line.back(span.start, 3), Tag::Correction)
                || line.has_in(line.back(span.start, 2), Tag::No));
        let evidence = f32::from(is_party || (is_named && !is_article))
            + if is_alone { asked + 0.6 * f32::from(is_change) } else { 0.0 };
        (evidence >= ENOUGH).then_some(evidence)
    }

    /// A group that a sentence brings up becomes the topic. One that it only refers to, "from the hotel", does not.
    fn follow_topic(&mut self, message: &Message<'_>, sentence: &Range<usize>) {
        let line = message.line;
        let named = || {
            let terms = message.sightings.iter().filter(|term| sentence.contains(&term.span.start) && term.is_cue());
            terms.filter_map(
                |term| if let Target::Group(group) = term.target { Some((group, term.span.start)) } else { None },
            )
        };
        let is_referred_to = |at: usize| line.hits(line.back(at, 2), Tag::The).next().is_some();
        let is_request = line.has_in(sentence.clone(), Tag::Reason);
        let brought_up = named().find(|(_, at)| !is_referred_to(*at));
        match message.speaker {
            Speaker::Caller => {
                let is_new_matter = has_marker(line, sentence.clone(), Marker::NewMatter);
                let referred_to =
                    named().next().filter(|_| self.topic.is_none() || (is_request && !self.is_questioned));
                let kept = self.topic.filter(|topic| !is_new_matter || names_group(message, *topic, sentence));
                self.topic = match brought_up.or(referred_to) {
                    Some(_)
                        if brought_up.is_none()
                            && self.topic.is_some_and(|topic| names_group(message, topic, sentence)) =>
                    {
                        self.topic
                    }
                    Some((group, _)) => Some(group),
                    None => kept,
                };
            }
            Speaker::Agent if self.topic.is_some_and(|topic| names_group(message, topic, sentence)) => {}
            Speaker::Agent if self.topic.is_none() || (line.is_question(sentence) && brought_up.is_some()) => {
                self.topic = named().next().map(|(group, _)| group);
            }
            Speaker::Agent => {}
        }
    }
}

/// The sum of the terms' weights, each counted where it stands nearest.
pub fn weigh<'a>(terms: impl Iterator<Item = &'a Sighting>, nearness: impl Fn(&Sighting) -> f32) -> f32 {
    let mut best: Vec<(&Sighting, f32)> = Vec::new();
    for term in terms {
        let weight = term.weight * nearness(term);
        match best.iter_mut().find(|(known, _)| known.term == term.term || overlap(&known.span, &term.span)) {
            Some((_, known)) => *known = known.max(weight),
            None => best.push((term, weight)),
        }
    }
    best.iter().map(|(_, weight)| weight).sum()
}

fn names_group(message: &Message<'_>, group: usize, span: &Range<usize>) -> bool {
    message.sightings.iter().any(|term| term.target == Target::Group(group) && span.contains(&term.span.start))
}

/// A count is never a sum of money, though "four tickets come to £88" has its unit.
fn has_price_words(message: &Message<'_>, slot: usize) -> bool {
    matches!(message.form.slots[slot].sort, Sort::Number { is_whole: false, .. })
}

/// How well the value's owner fits the slot, or nothing if it rules the slot out.
fn owner_fit(message: &Message<'_>, mention: &Mention, slot: usize, evidence: f32) -> Option<f32> {
    let slots = &message.form.slots;
    let has_sibling = |owner| slots.iter().any(|other| other.sort == slots[slot].sort && other.owner == owner);
    match (mention.owner, slots[slot].owner) {
        (Owner::Unknown, _) => Some(0.0),
        (said, wanted) if said == wanted => Some(if said == Owner::Caller { 0.45 } else { ENOUGH }),
        (Owner::Caller, Owner::Unknown) => Some(0.0),
        // Beside a slot for the caller's own, one that does not say whose it wants is for somebody else's.
        (Owner::Other, Owner::Unknown) if has_sibling(Owner::Caller) => Some(0.3),
        (Owner::Other, Owner::Unknown) => (evidence >= ENOUGH).then_some(0.0),
        _ => None,
    }
}
