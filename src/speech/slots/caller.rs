//! The caller's message: which of its values fill a slot, or replace what the slot holds.

use super::evidence::{Claim, ENOUGH, STRONG, WEAK};
use super::form::Sort;
use super::mentions::{Class, is_dictated, slot_kind};
use super::{Filled, Filling, Message, has_marker, marks_change, marks_wish};
use crate::speech::words::{Marker, Tag};
use crate::speech::{Kind, Owner, Source};

/// How many tokens before a value may show that it is a change or a wish.
const MANNER_REACH: usize = 8;
/// A longer message wanders, so a value far into it may be an aside.
const SHORT_MESSAGE_TOKENS_MAX: usize = 24;
/// From this likeness on, a new fact is a correction of a slot's value.
const CORRECTION_LIKENESS: f64 = 0.6;

/// How a value was said, and what the conversation was expecting for its slot.
#[derive(Clone, Copy)]
struct Manner {
    /// It follows "actually" or "make it".
    is_change: bool,
    /// It follows "I'd like" or "I'll take".
    is_wish: bool,
    /// The agent asked for the slot.
    is_asked: bool,
    /// The agent asked for something else.
    is_other_answer: bool,
    /// Its evidence is enough for a slot that is not under discussion.
    is_named: bool,
}

impl Filling {
    pub(super) fn hear_caller(&mut self, message: &Message<'_>) {
        self.follow_corrections(message);
        let claims = self.claims(message);
        let admitted: Vec<&Claim> = claims.iter().filter(|claim| self.admits(message, claim)).collect();
        let mut chosen: Vec<Option<&Claim>> = vec![None; self.slots.len()];
        for &claim in &admitted {
            if claim.is_rejected {
                self.reject(message, claim);
            } else if chosen[claim.slot].is_none_or(|earlier| prevails(message, claim, earlier)) {
                self.set(message, claim.slot, &claim.value, claim.evidence);
                chosen[claim.slot] = Some(claim);
            }
        }
        let hints_at_change = marks_change(message.line, message.all());
        for (slot, chosen) in chosen.iter().enumerate() {
            let may_be_meant = match self.slots[slot].value {
                Some(_) => chosen.is_some() || (hints_at_change && self.is_latest(message, slot)),
                None => self.slots[slot].asked >= ENOUGH,
            };
            self.slots[slot].proposed.retain(|_| may_be_meant);
        }
        self.answer_offers(message, &chosen, &admitted);
        self.take_answers(message, &claims);
        // A question stays open until it is answered, which may take several messages.
        for (state, chosen) in self.slots.iter_mut().zip(chosen) {
            if chosen.is_some() || state.value.as_ref().is_some_and(|filled| filled.message == message.index) {
                state.asked = 0.0;
            }
        }
    }

    /// Refuses an offer, or empties the slot if its value is under discussion.
    fn reject(&mut self, message: &Message<'_>, claim: &Claim) {
        let is_unfit = self.is_recent(claim.slot) && has_marker(message.line, message.all(), Marker::Unfit);
        let is_meant = is_unfit || self.is_open(claim.slot);
        let state = &mut self.slots[claim.slot];
        state.is_pending &= state.options != [claim.value.as_str()];
        if state.value.take_if(|old| is_meant && old.value == claim.value && old.source != Source::Tool).is_some() {
            state.touched_at = Some(self.clock);
        }
    }

    /// Whether the value is surely enough meant for its slot.
    fn admits(&self, message: &Message<'_>, claim: &Claim) -> bool {
        let (line, state) = (message.line, &self.slots[claim.slot]);
        let before = line.back(claim.span.start, MANNER_REACH);
        let (is_change, is_asked) = (marks_change(line, before.clone()), state.asked >= ENOUGH);
        let manner = Manner {
            is_change,
            is_wish: marks_wish(line, before),
            is_asked,
            is_other_answer: self.is_questioned && !is_asked && !is_change && !state.is_pending,
            is_named: self.may_change(claim.slot, claim.evidence),
        };
        if self.options(claim.slot).contains(&claim.value) {
            // "No, £9 is too much" repeats an offer to refuse it.
            let is_refused = state.is_pending && state.options.len() == 1 && line.has_in(0..claim.span.start, Tag::No);
            return claim.is_rejected || is_change || !is_refused;
        }
        let is_echo = self.echoes.contains(&claim.value) && !manner.is_wish && !claim.is_on_topic;
        let is_of_other = self.asks_of_other && message.form.slots[claim.slot].owner != Owner::Other;
        match &state.value {
            None => claim.is_on_topic || self.fills(message, claim, manner),
            Some(old) if old.value == claim.value => true,
            Some(_) if !is_change && (is_echo || is_of_other) => false,
            Some(old) if claim.class.is_dictated() => self.replaces_dictated(message, claim, old, manner),
            Some(old) if claim.class == Class::Fact(Kind::Date) => self.replaces_date(message, claim, old, manner),
            Some(_) => self.replaces(message, claim, manner),
        }
    }

    /// Whether the value fills an empty slot.
    fn fills(&self, message: &Message<'_>, claim: &Claim, manner: Manner) -> bool {
        match claim.class {
            Class::Option => !message.sightings.iter().any(|term| term.span == claim.span && term.is_function_word),
            _ if self.is_early() => true,
            // A call has many references, and they all look alike.
            Class::Fact(Kind::Identifier) => manner.is_asked || claim.evidence >= WEAK,
            _ if manner.is_named => true,
            class if class.is_dictated() => claim.owner != Owner::Other && claim.evidence > ENOUGH / 3.0,
            _ => self.is_open(claim.slot) || (self.slots[claim.slot].warmth >= ENOUGH && !manner.is_other_answer),
        }
    }

    /// A second name or number is more often somebody else's than a change, so it needs plain signs.
    fn replaces_dictated(&self, message: &Message<'_>, claim: &Claim, old: &Filled, manner: Manner) -> bool {
        let (state, is_open) = (&self.slots[claim.slot], self.is_open(claim.slot));
        let is_own_name = claim.class == Class::Fact(Kind::Name) && claim.owner == Owner::Caller;
        let is_asked_again = (state.asked >= STRONG && (message.answer == Some(false) || state.is_kind_asked))
            || (manner.is_asked && state.is_kind_asked && is_own_name);
        let is_better = claim.evidence > old.evidence + STRONG || (old.evidence < WEAK && claim.evidence >= STRONG);
        let is_given_up = is_open && has_marker(message.line, 0..claim.span.start, Marker::Dismiss);
        let is_declared = manner.is_named && (manner.is_change || manner.is_wish);
        let disputes = is_open && (state.is_pending || (!self.is_questioned && message.answer != Some(true)));
        let corrects = claim.owner != Owner::Other && (disputes || (manner.is_change && (is_open || self.is_early())));
        is_asked_again || is_better || is_given_up || is_declared || corrects
    }

    /// Callers mention many days in passing: today, "in two months", and past days beside a future booking.
    fn replaces_date(&self, message: &Message<'_>, claim: &Claim, old: &Filled, manner: Manner) -> bool {
        let (line, today) = (message.line, message.today());
        if claim.value == today || (claim.value < today) != (old.value < today) {
            let corrects = self.is_early() && (manner.is_change || message.answer == Some(false));
            return self.is_open(claim.slot) && !manner.is_other_answer && (manner.is_asked || corrects);
        }
        let is_relative = line.is_any(claim.span.start, &[Tag::Day, Tag::Offset]);
        let is_moved = has_marker(line, line.back(claim.span.start, MANNER_REACH), Marker::Change);
        let is_only_date = message.form.slots.iter().filter(|slot| slot.sort == Sort::Fact(Kind::Date)).count() == 1;
        (!is_relative || manner.is_change || manner.is_asked || self.is_early())
            && ((is_moved && is_only_date) || self.replaces(message, claim, manner))
    }

    /// Whether a day, a time, a number or an option replaces the slot's.
    fn replaces(&self, message: &Message<'_>, claim: &Claim, manner: Manner) -> bool {
        let (line, is_option) = (message.line, claim.class == Class::Option);
        let is_chosen = manner.is_change || manner.is_wish || manner.is_asked;
        let is_prominent = claim.span.start <= MANNER_REACH || line.len() <= SHORT_MESSAGE_TOKENS_MAX;
        let continues = self.is_open(claim.slot)
            && !manner.is_other_answer
            && (is_chosen || is_prominent || self.is_early() || self.slots[claim.slot].is_pending);
        let comes_back = manner.is_change && self.is_latest(message, claim.slot);
        let rethinks = self.is_early()
            && (manner.is_change
                || (claim.evidence >= ENOUGH && message.answer == Some(false))
                || (is_option && !line.is_question(&message.sentence(claim.span.start))));
        // An option is an everyday word, which may come up again beside a cue.
        let is_named = manner.is_named && (is_chosen || (!is_option && self.is_recent(claim.slot)));
        claim.is_on_topic || continues || comes_back || rethinks || is_named
    }

    /// When the dialogue corrects or completes a dictated value, its slot follows.
    fn follow_corrections(&mut self, message: &Message<'_>) {
        for (slot, spec) in message.form.slots.iter().enumerate() {
            let (Sort::Fact(kind), Some(old)) = (&spec.sort, &self.slots[slot].value) else { continue };
            let is_alike = |value: &str| {
                value.contains(&old.value) || strsim::normalized_levenshtein(value, &old.value) >= CORRECTION_LIKENESS
            };
            let is_in_question =
                !self.is_questioned || self.slots[slot].is_kind_asked || message.line.has(Tag::Correction);
            if is_dictated(*kind)
                && is_in_question
                && let Some(new) =
                    message.new_facts.iter().find(|new| slot_kind(new.kind) == *kind && is_alike(&new.value))
                && self.is_latest(message, slot)
                && !message.facts.iter().any(|fact| fact.stands() && fact.value == old.value)
            {
                self.set(message, slot, &new.value, 0.0);
            }
        }
    }
}

/// Whether a value takes the place of an earlier one that the same message gave for its slot.
fn prevails(message: &Message<'_>, claim: &Claim, earlier: &Claim) -> bool {
    let (line, between) = (message.line, earlier.span.end..claim.span.start);
    let is_taken_back = marks_change(line, between.clone()) || line.has_in(between, Tag::No);
    if !claim.class.is_dictated() {
        // Of two days or options the last is the choice, unless the caller has just approved the first.
        let is_approved = has_marker(line, earlier.span.end..earlier.span.end + 2, Marker::Accept);
        return is_taken_back || (!is_approved && claim.named + ENOUGH >= earlier.named);
    }
    match [earlier.owner, claim.owner].map(|owner| owner == Owner::Caller) {
        [false, true] => message.form.slots[claim.slot].owner != Owner::Other,
        [true, false] if claim.owner != Owner::Unknown => false,
        _ => is_taken_back || claim.named > earlier.named + ENOUGH / 5.0,
    }
}
