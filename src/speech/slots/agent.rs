//! The agent's message: what it restates, rules out, offers and asks for.

use std::ops::Range;

use super::evidence::{Claim, ENOUGH, weigh};
use super::form::{Sighting, Sort};
use super::mentions::Class;
use super::{Filling, Message, has_marker, has_negation};
use crate::speech::cue::{self, asks};
use crate::speech::words::{Marker, Tag};
use crate::speech::{Kind, Source};

/// The most options that are remembered of one offer.
const OPTIONS_MAX: usize = 8;

impl Filling {
    pub(super) fn hear_agent(&mut self, message: &Message<'_>) {
        let line = message.line;
        let claims = self.claims(message);
        self.rule_out(message, &claims);
        let is_settled = line.sentences().any(|sentence| settles(message, &sentence));
        for slot in 0..self.slots.len() {
            let own: Vec<&Claim> = claims.iter().filter(|claim| claim.slot == slot && !claim.is_rejected).collect();
            let state = &self.slots[slot];
            match state.options.as_slice() {
                _ if !own.is_empty() => self.state_or_offer(message, slot, &own),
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

    /// Takes the agent's values for one slot as a statement of what is settled, or else as an offer.
    fn state_or_offer(&mut self, message: &Message<'_>, slot: usize, claims: &[&Claim]) {
        let (line, state, spec) = (message.line, &self.slots[slot], &message.form.slots[slot]);
        let evidence = claims.iter().map(|claim| claim.evidence).fold(0.0, f32::max);
        let is_awaited = self.is_open(slot) || state.asked >= ENOUGH;
        let is_warm = state.value.is_none() && (state.warmth >= ENOUGH || self.is_early());
        let is_known = claims.iter().any(|claim| state.holds(&claim.value));
        let is_choice = matches!(spec.sort, Sort::Choice(_));
        let is_on_topic = claims.iter().any(|claim| claim.is_on_topic);
        let is_relevant = self.may_change(slot, evidence)
            || is_awaited
            || is_warm
            || is_known
            || is_on_topic
            || (is_choice && state.value.is_none());
        if !is_relevant || spec.is_limit {
            return;
        }
        let mut values: Vec<String> = Vec::new();
        // Of several sums, the one that the words name is the slot's: "with the naan at £3.50, the refund is £14.45".
        let is_named = |claim: &&&Claim| {
            claim.class != Class::Fact(Kind::Amount) || claim.evidence + ENOUGH / 2.0 >= evidence || evidence < ENOUGH
        };
        for claim in claims.iter().filter(is_named).take(OPTIONS_MAX) {
            values.extend((!values.contains(&claim.value)).then(|| claim.value.clone()));
        }
        let Some(last) = claims.iter().rfind(|claim| values.contains(&claim.value)) else { return };
        let sentence = message.sentence(last.span.start);
        let is_restated = settles(message, &sentence) || line.has_in(sentence.clone(), Tag::ReadBack);
        let is_offer = !settles(message, &sentence) && offers(message, &sentence);
        let replaces = state.value.as_ref().is_none_or(|old| {
            let is_just_given = old.source == Source::Caller && self.is_open(slot);
            is_restated
                || match spec.sort {
                    Sort::Fact(Kind::Amount) => evidence >= ENOUGH,
                    // The agent writes out the date or the half of the day that the caller's words left open.
                    Sort::Fact(Kind::Time) => {
                        is_just_given
                            && old.value.get(2..) == last.value.get(2..)
                            && old
                                .value
                                .get(..2)
                                .zip(last.value.get(..2))
                                .and_then(|(a, b)| Some(a.parse::<u8>().ok()?.abs_diff(b.parse().ok()?)))
                                == Some(12)
                    }
                    Sort::Fact(Kind::Date) => is_just_given && sentence.start == 0 && last.span.start <= 2,
                    _ => false,
                }
        });
        let is_stated = match spec.sort {
            Sort::Choice(_) | Sort::Number { is_amount: false, .. } => is_restated || state.asked >= ENOUGH,
            Sort::Fact(Kind::Date | Kind::Time | Kind::Amount) => {
                evidence >= ENOUGH || is_awaited || is_restated || (is_warm && last.span.start == 0)
            }
            _ => evidence >= ENOUGH,
        };
        match values.as_slice() {
            [only] if state.holds(only) => {
                let state = &mut self.slots[slot];
                state.touched_at = Some(self.clock);
                state.value.iter_mut().for_each(|filled| filled.evidence = filled.evidence.max(evidence));
            }
            [only] if !is_offer && is_stated && replaces => self.set(message, slot, only, evidence),
            _ => {
                let state = &mut self.slots[slot];
                (state.options, state.offered_at, state.touched_at) = (values, self.clock, Some(self.clock));
                state.is_pending = is_offer || (state.value.is_none() && evidence >= ENOUGH);
            }
        }
    }

    /// Notes how well each slot fits what the agent asks. A message that asks nothing leaves a question open.
    fn note_question(&mut self, message: &Message<'_>, claims: &[Claim]) {
        let line = message.line;
        let is_question =
            |sentence: &Range<usize>| asks(line, sentence) && !line.has_in(sentence.clone(), Tag::OpenQuestion);
        let asking: Vec<Range<usize>> = line.sentences().filter(|sentence| asks(line, sentence)).collect();
        let waits = asking.is_empty() && line.has(Tag::Hold);
        if waits || (line.has(Tag::Again) && message.sightings.is_empty() && claims.is_empty()) {
            return;
        }
        self.is_questioned =
            asking.iter().any(|sentence| is_question(sentence) && !has_marker(line, sentence.clone(), Marker::Suits));
        let hits = |tag| asking.iter().flat_map(move |sentence| line.hits(sentence.clone(), tag));
        let kinds: Vec<Kind> =
            hits(Tag::Field).chain(hits(Tag::Asks)).filter_map(|hit| Some(cue::Slot::named_by(hit)?.kind)).collect();
        let asks_count = asking.iter().any(|sentence| has_marker(line, sentence.clone(), Marker::HowMany));
        for (at, (state, slot)) in self.slots.iter_mut().zip(&message.form.slots).enumerate() {
            let nearness = |term: &Sighting| {
                let is_asked = asking.iter().any(|sentence| sentence.contains(&term.span.start));
                match (is_asked, term.is_function_word) {
                    (true, false) => 1.0,
                    (true, true) if line.is(term.span.start, Tag::Request) => {
                        if matches!(slot.sort, Sort::Text) {
                            1.0
                        } else {
                            0.2
                        }
                    }
                    (true, true) => f32::from(line.is_question(&term.span)),
                    (false, false) if !asking.is_empty() => 0.45,
                    _ => 0.0,
                }
            };
            let words = weigh(message.terms_of(at), nearness);
            let is_kind_asked = match slot.sort {
                Sort::Fact(kind) => kinds.iter().any(|&asked| super::mentions::slot_kind(asked) == kind),
                Sort::Number { .. } => {
                    asks_count && asking.iter().all(|sentence| !line.has_in(sentence.clone(), Tag::Measure))
                }
                _ => false,
            };
            // "What time?" is about the matter in hand.
            let is_in_hand = state.warmth >= 0.3
                || (slot.group.is_some() && slot.group == self.topic)
                || (self.clock <= 8 && state.value.is_none());
            let lists_options = state.offered_at == self.clock && state.options.len() > 1 && !asking.is_empty();
            let is_read_back =
                !is_kind_asked && claims.iter().any(|claim| claim.slot == at && state.holds(&claim.value));
            state.asked = if is_read_back {
                0.0
            } else {
                words + ENOUGH * f32::from((is_kind_asked && is_in_hand) || lists_options)
            };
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
    let next = message.sentence(sentence.end);
    line.is_question(sentence) && !line.has_in(sentence.clone(), Tag::Asks)
        || line.has_in(sentence.clone(), Tag::Proposal)
        || has_marker(line, sentence.clone(), Marker::Offer)
        || (sentence.end < line.len() && has_marker(line, next, Marker::Suits))
}
