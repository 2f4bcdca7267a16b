//! The agent's values: what it restates, rules out or offers.

use std::ops::Range;

use super::evidence::{Claim, ENOUGH, STRONG, WEAK};
use super::mentions::{Class, hour_of};
use super::{Filled, Filling, Message, has_marker, has_negation};
use crate::speech::words::{Marker, Tag};
use crate::speech::{Kind, Source};

/// The most options that are remembered of one offer.
const OPTIONS_MAX: usize = 8;

impl Filling {
    pub(super) fn hear_agent(&mut self, message: &Message<'_>) {
        let mut claims = self.claims(message);
        // "How can I help you today?" offers no day.
        claims.retain(|claim| !message.line.has_in(message.sentence(claim.span.start), Tag::OpenQuestion));
        self.rule_out(message, &claims);
        let is_settled = message.line.sentences().any(|sentence| settles(message, &sentence));
        for slot in 0..self.slots.len() {
            let own: Vec<&Claim> = claims.iter().filter(|claim| claim.slot == slot && !claim.is_rejected).collect();
            let state = &self.slots[slot];
            match state.options.as_slice() {
                _ if message.form.slots[slot].is_limit => {}
                _ if !own.is_empty() => {
                    let is_alternative =
                        claims.iter().any(|claim| claim.slot == slot && claim.is_rejected) && !is_settled;
                    self.state_or_offer(message, slot, &own, is_alternative);
                }
                // "That's booked" shows that an answer which the rules did not understand was a yes.
                [only] if is_settled && state.is_pending && self.is_open(slot) && state.value.is_none() => {
                    self.set(message, slot, &only.clone(), ENOUGH);
                }
                _ => {}
            }
        }
        self.note_question(message, &claims);
    }

    /// Empties a slot whose value cannot be had. In "no table at 8 on Friday" only the time is at fault.
    fn rule_out(&mut self, message: &Message<'_>, claims: &[Claim]) {
        for claim in claims.iter().filter(|claim| claim.is_rejected) {
            let clause = message.clause(&claim.span);
            let is_alone = claims.iter().filter(|other| clause.contains(&other.span.start)).count() == 1;
            let is_at_fault = has_marker(message.line, clause, Marker::Unavailable)
                && (is_alone || claim.class == Class::Fact(Kind::Time));
            let state = &mut self.slots[claim.slot];
            if state.holds(&claim.value) {
                state.touched_at = Some(self.clock);
                state.value.take_if(|_| is_at_fault && !message.form.slots[claim.slot].is_limit);
            }
        }
    }

    /// Takes the agent's values for one slot as a statement of what is settled, or else as an offer. What comes
    /// with a refusal `is_alternative`, and settles nothing.
    fn state_or_offer(&mut self, message: &Message<'_>, slot: usize, claims: &[&Claim], is_alternative: bool) {
        let state = &self.slots[slot];
        let evidence = claims.iter().map(|claim| claim.evidence).fold(0.0, f32::max);
        if !claims.iter().any(|claim| state.holds(&claim.value)) {
            // What a tool has settled only gives way to words that name its field, or to a new offer.
            let is_booked = state.value.as_ref().is_some_and(|old| old.source == Source::Tool);
            let is_offered = claims.iter().any(|claim| offers(message, &message.sentence(claim.span.start)));
            if is_booked && !is_offered && !self.may_change(slot, evidence) && !self.is_open(slot) {
                return;
            }
            if let Some(restated) = claims.iter().find(|claim| state.proposed.contains(&claim.value)) {
                return self.set(message, slot, &restated.value, evidence);
            }
            if !self.may_change(slot, evidence) && !claims.iter().any(|claim| self.is_in_context(message, claim)) {
                return;
            }
        }
        // Of several sums, the one that the words name is the slot's: "with the naan at £3.50, the refund is £14.45".
        let is_aside = |claim: &Claim| {
            claim.class == Class::Fact(Kind::Amount) && evidence >= ENOUGH && claim.evidence + ENOUGH / 2.0 < evidence
        };
        let (mut values, mut last) = (Vec::new(), None);
        for &claim in claims.iter().filter(|claim| !is_aside(claim)).take(OPTIONS_MAX) {
            values.extend((!values.contains(&claim.value)).then(|| claim.value.clone()));
            last = Some(Claim { evidence, ..claim.clone() });
        }
        let Some(last) = last else { return };
        let sentence = message.sentence(last.span.start);
        let is_offer = !settles(message, &sentence) && offers(message, &sentence);
        let is_pending = state.is_pending;
        if values.len() == 1 && state.holds(&last.value) {
            self.set(message, slot, &last.value, evidence);
            self.slots[slot].is_pending = is_pending;
        } else if values.len() == 1 && !is_offer && !is_alternative && self.states(message, &last) {
            self.set(message, slot, &last.value, evidence);
        } else {
            let state = &mut self.slots[slot];
            (state.options, state.offered_at, state.touched_at) = (values, self.clock, Some(self.clock));
            state.is_pending = is_offer || (state.value.is_none() && evidence >= ENOUGH);
        }
    }

    /// Whether the conversation is waiting for a value for the slot.
    fn is_awaited(&self, claim: &Claim) -> bool {
        self.is_open(claim.slot)
            || self.slots[claim.slot].asked >= ENOUGH
            || self.options(claim.slot).contains(&claim.value)
    }

    /// Whether the slot is empty, and the conversation is near its subject.
    fn is_near(&self, slot: usize) -> bool {
        self.slots[slot].value.is_none() && (self.slots[slot].warmth >= ENOUGH || self.is_early())
    }

    /// Whether a value that no words tie to its slot may still be for it.
    fn is_in_context(&self, message: &Message<'_>, claim: &Claim) -> bool {
        let is_offered_again = matches!(claim.class, Class::Fact(Kind::Date | Kind::Time))
            && self.is_latest(message, claim.slot)
            && offers(message, &message.sentence(claim.span.start));
        let is_first_option = claim.class == Class::Option && self.slots[claim.slot].value.is_none();
        claim.is_on_topic || self.is_awaited(claim) || self.is_near(claim.slot) || is_offered_again || is_first_option
    }

    /// Whether a value that is no offer says what the slot holds from now on.
    fn states(&self, message: &Message<'_>, claim: &Claim) -> bool {
        let (state, sentence) = (&self.slots[claim.slot], message.sentence(claim.span.start));
        let is_restated = settles(message, &sentence) || message.line.has_in(sentence.clone(), Tag::ReadBack);
        let is_stated = match claim.class {
            // The agent describes many things that it does not settle.
            Class::Option | Class::Number => is_restated || state.asked >= ENOUGH,
            Class::Fact(Kind::Date | Kind::Time | Kind::Amount) => {
                let opens = claim.span.start == 0 && self.is_near(claim.slot);
                is_restated || claim.evidence >= ENOUGH || self.is_awaited(claim) || opens
            }
            _ => claim.evidence >= WEAK || (state.asked >= ENOUGH && sentence.len() <= claim.span.len() + 2),
        };
        is_stated && state.value.as_ref().is_none_or(|old| is_restated || self.improves_on(claim, old))
    }

    /// Whether a plain statement replaces the slot's value: a new total, or the caller's words written out in full.
    fn improves_on(&self, claim: &Claim, old: &Filled) -> bool {
        let is_just_given = old.source == Source::Caller && self.is_open(claim.slot);
        let is_other_half = || {
            let hours = hour_of(&old.value).zip(hour_of(&claim.value));
            hours.is_some_and(|(old, new)| old.abs_diff(new) == 12) && old.value.get(2..) == claim.value.get(2..)
        };
        match claim.class {
            Class::Fact(_) if old.evidence < STRONG && claim.evidence >= old.evidence + ENOUGH => true,
            Class::Fact(Kind::Amount) => self.may_change(claim.slot, claim.evidence),
            Class::Fact(Kind::Time) => is_just_given && is_other_half(),
            Class::Fact(Kind::Date) => is_just_given && claim.span.start <= 2,
            _ => false,
        }
    }
}

/// Whether the sentence says that something has been done or agreed.
fn settles(message: &Message<'_>, sentence: &Range<usize>) -> bool {
    let line = message.line;
    let says_so = line.has_in(sentence.clone(), Tag::Done) || has_marker(line, sentence.clone(), Marker::Settled);
    says_so && !line.is_question(sentence) && !has_negation(line, sentence.clone())
}

/// Whether the values in the sentence wait for the caller's answer.
fn offers(message: &Message<'_>, sentence: &Range<usize>) -> bool {
    let line = message.line;
    (line.is_question(sentence) && !line.has_in(sentence.clone(), Tag::Asks))
        || line.has_in(sentence.clone(), Tag::Proposal)
        || has_marker(line, sentence.clone(), Marker::Offer)
        || (sentence.end < line.len() && has_marker(line, message.sentence(sentence.end), Marker::Suits))
}
