//! Which slot a value is for. The words around it count most, then the question that it answers, then the topic.

use std::ops::Range;

use super::form::{Sighting, Sort};
use super::mentions::{Class, Mention, overlap};
use super::{Filling, Message, has_marker, marks_change};
use crate::speech::words::{Gap, Marker, Tag};
use crate::speech::{Kind, Owner, Source, Speaker};

/// Evidence from which a value is taken to be meant for a slot.
pub const ENOUGH: f32 = 0.5;
/// Below this, nothing but its kind ties a value to its slot.
pub const WEAK: f32 = 0.75;
/// The weight of one cue right beside a value.
pub const STRONG: f32 = 1.0;
/// The evidence of a value that a tool took.
pub const CERTAIN: f32 = 3.0;
/// By how much the best slot must lead the next.
const MARGIN: f32 = 0.1;
/// How many tokens before a value, and after it, may name it.
const REACH_BEFORE: usize = 14;
const REACH_AFTER: usize = 5;

// What the state of the conversation adds to a slot's score. It chooses among slots, and is no evidence for any.
const ON_TOPIC: f32 = 2.5;
const GROUP_NAMED: f32 = 0.8;
const ALREADY_KNOWN: f32 = 0.6;
const ALTERNATIVE: f32 = 0.4;
const UNDER_DISCUSSION: f32 = 0.3;
const WARMTH_SHARE: f32 = 0.25;
const STILL_EMPTY: f32 = 0.15;
const TAKEN_IN_MESSAGE: f32 = -0.9;

/// A value, and the slot that it is for.
#[derive(Debug, Clone)]
pub struct Claim {
    pub slot: usize,
    pub value: String,
    pub span: Range<usize>,
    pub class: Class,
    /// How clearly the words and the question point to the slot.
    pub evidence: f32,
    /// The part of that which does not come from the question.
    pub named: f32,
    /// The slot's group is what the sentence is about.
    pub is_on_topic: bool,
    pub is_rejected: bool,
    pub owner: Owner,
}

impl Filling {
    /// Gives each value of the message to the slot that fits it best, and follows the topic as it goes.
    pub(super) fn claims(&mut self, message: &Message<'_>) -> Vec<Claim> {
        let mentions = self.mentions(message);
        let said = || mentions.iter().filter(|mention| !mention.is_rejected).flat_map(|mention| &mention.readings);
        match message.speaker {
            Speaker::Agent => self.echoes = said().map(|(_, value)| value.clone()).collect(),
            Speaker::Caller => {
                for (at, state) in self.slots.iter_mut().enumerate() {
                    state.proposed = said().filter(|(slot, _)| *slot == at).map(|(_, value)| value.clone()).collect();
                }
            }
        }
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

    /// The slot that a value fits best, if one stands out. `earlier` are the claims before it in the message.
    fn claim(&self, message: &Message<'_>, mention: &Mention, all: &[Mention], earlier: &[Claim]) -> Option<Claim> {
        let shares_slot = |other: &Mention| {
            other.readings.iter().any(|(slot, _)| mention.readings.iter().any(|(own, _)| own == slot))
        };
        let rivals = || {
            all.iter().filter(|other| other.class == mention.class && other.span != mention.span && shares_slot(other))
        };
        let previous = rivals().rfind(|other| other.span.end <= mention.span.start);
        let next = rivals().find(|other| other.span.start >= mention.span.end);
        // The words beyond a rival value are about that one, unless the two are alternatives.
        let around = previous.map_or(0, |other| other.span.end)..next.map_or(usize::MAX, |other| other.span.start);
        let alternative = earlier.iter().find(|claim| {
            previous.is_some_and(|previous| claim.span == previous.span)
                && (claim.is_rejected || links_alternatives(message, claim.span.end..mention.span.start))
        });
        let score = |(slot, value): &(usize, String)| {
            let asked =
                if message.speaker == Speaker::Caller { self.slots[*slot].asked * answer_share(&around) } else { 0.0 };
            let inherited = alternative.filter(|claim| claim.slot == *slot).map_or(0.0, |claim| claim.evidence);
            let words = self.evidence(message, mention, *slot, &around, asked)?.max(inherited);
            let owner_fit = owner_fit(message, mention, *slot, words)?;
            let evidence = words + if mention.owner == Owner::Caller { owner_fit.max(0.0) } else { 0.0 };
            let claim = Claim {
                slot: *slot,
                value: value.clone(),
                span: mention.span.clone(),
                class: mention.class,
                evidence,
                named: evidence - asked,
                is_on_topic: self.is_on_topic(&message.form.slots[*slot]),
                is_rejected: mention.is_rejected,
                owner: mention.owner,
            };
            let is_taken = |other: &Claim| {
                other.slot == *slot && !other.is_rejected && other.value != *value && other.evidence + MARGIN >= words
            };
            let in_message = match alternative {
                Some(other) => ALTERNATIVE * f32::from(other.slot == *slot),
                None => TAKEN_IN_MESSAGE * f32::from(earlier.iter().any(is_taken)),
            };
            Some((words + owner_fit + in_message + self.expectation(message, &claim), claim))
        };
        let mut scored: Vec<(f32, Claim)> = mention.readings.iter().filter_map(score).collect();
        let best = scored.iter().map(|(score, _)| *score).reduce(f32::max)?;
        scored.retain(|(score, _)| best - score < MARGIN);
        // "From the 10th to the 12th" fills a start and an end in the order in which they are declared.
        let until = message.line.hit(mention.span.end, Tag::Until).zip(next);
        let opens_range = until.is_some_and(|(until, next)| message.line.skip(until.end, Tag::The) >= next.span.start);
        let stands_out = scored.len() == 1 || opens_range;
        scored.into_iter().next().map(|(_, claim)| claim).filter(|_| stands_out)
    }

    /// How much the conversation so far expects this value in this slot.
    fn expectation(&self, message: &Message<'_>, claim: &Claim) -> f32 {
        let (state, group, is_open) =
            (&self.slots[claim.slot], message.form.slots[claim.slot].group, self.is_open(claim.slot));
        let hints = [
            (claim.is_on_topic, ON_TOPIC),
            (group.is_some_and(|group| message.names_group(group, &message.sentence(claim.span.start))), GROUP_NAMED),
            (state.holds(&claim.value) || (is_open && state.options.contains(&claim.value)), ALREADY_KNOWN),
            (is_open, UNDER_DISCUSSION),
            (state.value.is_none() && !is_open && group.is_none(), STILL_EMPTY),
        ];
        hints.iter().filter(|(holds, _)| *holds).map(|(_, weight)| weight).sum::<f32>() + WARMTH_SHARE * state.warmth
    }

    /// How clearly a value is meant for a slot, or nothing if it cannot be. `asked` is what the question adds.
    fn evidence(
        &self,
        message: &Message<'_>,
        mention: &Mention,
        slot: usize,
        around: &Range<usize>,
        asked: f32,
    ) -> Option<f32> {
        let words = || weigh(message.terms_of(slot), |term| nearness(message, term, &mention.span, around));
        match (mention.class, &message.form.slots[slot].sort) {
            (Class::Number, _) => self.count_evidence(message, mention, slot, asked),
            // A count is never a sum of money, though "four tickets come to £88" has its unit.
            (Class::Fact(Kind::Amount), Sort::Number { is_amount: false, is_whole, .. }) => {
                Some(words() + asked).filter(|evidence| *evidence >= ENOUGH && !is_whole)
            }
            (Class::Reference, _) => Some(ENOUGH + words()),
            _ => Some(words() + asked),
        }
    }

    /// Whether this evidence is enough for a slot that is not under discussion. A well-founded value resists more.
    pub(super) fn may_change(&self, slot: usize, evidence: f32) -> bool {
        match &self.slots[slot].value {
            None => evidence >= ENOUGH,
            Some(old) if old.source == Source::Tool => evidence >= STRONG + ENOUGH / 2.0,
            Some(old) => evidence >= (0.7 * old.evidence).clamp(ENOUGH, 0.85 * STRONG),
        }
    }
}

/// The share of its weight that a term has for the value at `span`. `around` reaches to the rival values on each side.
fn nearness(message: &Message<'_>, term: &Sighting, span: &Range<usize>, around: &Range<usize>) -> f32 {
    let sentence = message.sentence(span.start);
    let is_near = sentence.contains(&term.span.start) && around.contains(&term.span.start);
    let is_soon_after = is_near && term.span.start < span.end + REACH_AFTER;
    match span.start.checked_sub(term.span.end) {
        Some(_) if term.is_function_word => 1.2 * f32::from(message.line.skip(term.span.end, Tag::The) >= span.start),
        Some(gap) if is_near && gap <= REACH_BEFORE => 1.0 - 0.5 * gap as f32 / REACH_BEFORE as f32,
        None if term.is_function_word || overlap(&term.span, span) => 0.0,
        // Between two values, a word more likely names the second.
        None if is_soon_after && around.end < sentence.end => 0.3,
        None if is_soon_after => 0.8 - 0.1 * term.span.start.saturating_sub(span.end) as f32,
        _ if around.contains(&term.span.start) => 0.25,
        _ => 0.1,
    }
}

/// Whether the words between two values make the second an alternative to the first, or a correction of it.
fn links_alternatives(message: &Message<'_>, between: Range<usize>) -> bool {
    let line = message.line;
    let is_listed = message.speaker == Speaker::Agent && between.len() <= 1 && line.gap(between.start) == Gap::Pause;
    is_listed
        || marks_change(line, between.clone())
        || line.has_in(between.clone(), Tag::No)
        || has_marker(line, between, Marker::Or)
}

/// The first value is the answer to the question, and those after it may be asides.
fn answer_share(around: &Range<usize>) -> f32 {
    if around.start == 0 { 1.0 } else { 0.7 }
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

/// How well the value's owner fits the slot, or nothing if it rules the slot out.
fn owner_fit(message: &Message<'_>, mention: &Mention, slot: usize, evidence: f32) -> Option<f32> {
    let slots = &message.form.slots;
    let has_sibling = |owner| slots.iter().any(|other| other.sort == slots[slot].sort && other.owner == owner);
    match (mention.owner, slots[slot].owner) {
        (Owner::Unknown, _) => Some(0.0),
        (said, wanted) if said == wanted => Some(if said == Owner::Caller { 0.45 } else { ENOUGH }),
        (Owner::Caller, Owner::Unknown) => Some(if has_sibling(Owner::Caller) { -ENOUGH } else { 0.0 }),
        // "Name of the guest" is the caller's, if there is no other place for it.
        (Owner::Caller, Owner::Other)
            if !has_sibling(Owner::Caller) && !has_sibling(Owner::Unknown) && !slots[slot].is_third_party =>
        {
            Some(0.0)
        }
        // Beside a slot for the caller's own, one that does not say whose it wants is for somebody else's.
        (Owner::Other, Owner::Unknown) if has_sibling(Owner::Caller) => Some(0.3),
        (Owner::Other, Owner::Unknown) => (evidence >= ENOUGH).then_some(0.0),
        _ => None,
    }
}
