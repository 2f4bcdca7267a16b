//! The caller's message: the values that it gives or changes, and its answer to an offer.

use super::evidence::{Claim, ENOUGH};
use super::form::Sort;
use super::mentions::{Class, slot_kind};
use super::{Filling, Message, has_marker};
use crate::speech::words::{Hit, Marker, Qualifier, Tag};
use crate::speech::{Kind, Source};

/// In its first messages a call is about its main matter, so a value needs no cue to be for it.
const EARLY_MESSAGES: u32 = 8;
/// For how many messages "the other one" may refer to an offer.
const OFFER_MESSAGES: u32 = 4;

impl Filling {
    pub(super) fn hear_caller(&mut self, message: &Message<'_>) {
        self.follow_corrections(message);
        let claims = self.claims(message);
        let mut given: Vec<Option<usize>> = vec![None; self.slots.len()];
        let admitted: Vec<&Claim> = claims.iter().filter(|claim| self.admits(message, claim)).collect();
        let mut best = vec![0.0; self.slots.len()];
        for claim in &admitted {
            let state = &mut self.slots[claim.slot];
            if claim.is_rejected {
                state.is_pending &= !state.options.contains(&claim.value) || state.options.len() > 1;
                state.touched_at = Some(self.clock);
                state.value.take_if(|filled| filled.value == claim.value && filled.source != Source::Tool);
            } else if given[claim.slot]
                .is_none_or(|end| claim.evidence + ENOUGH / 2.0 >= best[claim.slot] || takes_back(message, end, claim))
            {
                self.set(message, claim.slot, &claim.value, claim.evidence);
                (given[claim.slot], best[claim.slot]) = (Some(claim.span.end), claim.evidence);
            }
        }
        self.answer_offers(message, &given, &admitted);
        self.take_answers(message, &claims);
        for (state, given) in self.slots.iter_mut().zip(given) {
            // An answer may come in several messages, and the agent may restate one that the rules missed.
            state.asked =
                if given.is_some() || state.value.as_ref().is_some_and(|filled| filled.message == message.index) {
                    0.0
                } else {
                    state.asked
                };
        }
    }

    pub(super) fn is_early(&self) -> bool {
        self.clock <= EARLY_MESSAGES
    }

    /// Whether this evidence is enough for a slot that is not under discussion. A well-founded value resists more.
    pub(super) fn may_change(&self, slot: usize, evidence: f32) -> bool {
        evidence >= self.slots[slot].value.as_ref().map_or(ENOUGH, |old| ENOUGH.max(old.evidence.min(2.0) / 2.0))
    }

    /// Whether the value is surely enough the slot's to fill it, or to replace what it holds.
    fn admits(&self, message: &Message<'_>, claim: &Claim) -> bool {
        let (line, state) = (message.line, &self.slots[claim.slot]);
        let before = line.back(claim.span.start, 12);
        let is_change =
            line.has_in(before.clone(), Tag::Correction) || has_marker(line, before.clone(), Marker::Change);
        let is_wish = [Tag::Reason, Tag::Decision, Tag::Preference].iter().any(|&tag| line.has_in(before.clone(), tag));
        let is_other_answer = self.is_questioned && state.asked < ENOUGH && !is_change && !state.is_pending;
        let is_personal = matches!(
            claim.class,
            Class::Fact(Kind::Name | Kind::Phone | Kind::Email | Kind::Address | Kind::Postcode | Kind::Iban)
        );
        if self.may_change(claim.slot, claim.evidence) || claim.is_on_topic || state.holds(&claim.value) {
            return true;
        }
        match (&state.value, claim.class) {
            (None, Class::Option) => {
                !message.sightings.iter().any(|term| term.span == claim.span && term.is_function_word)
            }
            (None, _) if self.is_open(claim.slot) => true,
            (None, _) if is_personal => self.is_early() || claim.evidence > 0.15,
            (None, _) => self.is_early() || (state.warmth >= ENOUGH && !is_other_answer),
            (Some(_), Class::Option) => self.is_open(claim.slot) || is_change || is_wish,
            (Some(old), _) if is_personal => {
                is_change && (self.is_open(claim.slot) || self.is_early()) || claim.evidence > old.evidence
            }
            (Some(_), _) => {
                (self.is_open(claim.slot) && !is_other_answer)
                    || (is_change && (self.is_early() || self.is_latest(message, claim.slot)))
            }
        }
    }

    /// Whether the slot was spoken of a moment ago, and later than any other of its sort.
    fn is_latest(&self, message: &Message<'_>, slot: usize) -> bool {
        let (slots, touched_at) = (&message.form.slots, self.slots[slot].touched_at);
        let mut alike = slots.iter().zip(&self.slots).filter(|(other, _)| other.sort == slots[slot].sort);
        touched_at.is_some_and(|at| self.clock - at <= 2 * OFFER_MESSAGES)
            && alike.all(|(_, other)| other.touched_at <= touched_at)
    }

    /// When the dialogue corrects or completes a dictated value, its slot follows.
    fn follow_corrections(&mut self, message: &Message<'_>) {
        for slot in 0..self.slots.len() {
            let Sort::Fact(kind) = message.form.slots[slot].sort else { continue };
            let Some(old) =
                self.slots[slot].value.as_ref().filter(|_| !matches!(kind, Kind::Date | Kind::Time | Kind::Amount))
            else {
                continue;
            };
            let stands = || message.facts.iter().any(|fact| fact.stands() && fact.value == old.value);
            let is_alike =
                |value: &str| value.contains(&old.value) || strsim::normalized_levenshtein(value, &old.value) >= 0.6;
            let new = message.new_facts.iter().find(|fact| slot_kind(fact.kind) == kind && is_alike(&fact.value));
            if let Some(new) = new.filter(|_| !stands()) {
                self.set(message, slot, &new.value, 0.0);
            }
        }
    }

    /// Applies a choice among options, or a yes to a single one. `given` is where each slot's own value ended.
    fn answer_offers(&mut self, message: &Message<'_>, given: &[Option<usize>], claims: &[&Claim]) {
        let line = message.line;
        let mut picked = None;
        for slot in 0..self.slots.len() {
            let state = &self.slots[slot];
            if state.options.len() < 2 || self.clock - state.offered_at > OFFER_MESSAGES {
                continue;
            }
            let pointed = line
                .hits(given[slot].unwrap_or(0)..line.len(), Tag::Marker)
                .filter_map(|hit| self.pointed_to(message, slot, hit))
                .last();
            let named = || state.options.iter().position(|option| given[slot].is_some() && state.holds(option));
            if let Some(place) = pointed.filter(|_| picked.is_none()).or_else(named) {
                picked = picked.or(Some((slot, place, state.options.len(), state.offered_at)));
                self.set(message, slot, &state.options[place].clone(), ENOUGH);
            }
        }
        let is_offer_taken = claims.iter().any(|claim| {
            !claim.is_rejected
                && self.slots[claim.slot].offered_at + 1 == self.clock
                && self.slots[claim.slot].options.contains(&claim.value)
        });
        let is_countered = claims.iter().any(|claim| {
            self.slots[claim.slot].offered_at + 1 == self.clock
                && (claim.is_rejected || !self.slots[claim.slot].options.contains(&claim.value))
        });
        let answer = super::answers::yes_or_no(message);
        let accepts = !is_countered && (is_offer_taken || picked.is_some() || answer == Some(true));
        for slot in
            (0..self.slots.len()).filter(|&slot| given[slot].is_none() && picked.is_none_or(|picked| picked.0 != slot))
        {
            let state = &mut self.slots[slot];
            let is_fresh = state.offered_at + 1 == self.clock;
            // The options of one offer go together: Monday at 9 or Tuesday at 10, the small one at £180 or the large at £260.
            let place = match picked {
                Some((_, place, count, at)) if state.options.len() == count && state.offered_at == at => Some(place),
                _ => (accepts && is_fresh && state.is_pending && state.options.len() == 1).then_some(0),
            };
            state.is_pending &= answer != Some(false) && !is_countered;
            if let Some(value) = place.and_then(|place| state.options.get(place)).cloned() {
                self.set(message, slot, &value, ENOUGH);
            }
        }
    }

    /// The option that words such as "the later one" point to.
    fn pointed_to(&self, message: &Message<'_>, slot: usize, hit: Hit) -> Option<usize> {
        let (state, sort) = (&self.slots[slot], &message.form.slots[slot].sort);
        let size = |option: &String| match sort {
            Sort::Choice(options) => {
                options.iter().position(|phrases| phrases.first() == Some(option)).unwrap_or(0) as f64
            }
            _ => option.replace([':', '-'], "").split(' ').next().and_then(|number| number.parse().ok()).unwrap_or(0.0),
        };
        let by_size = |a: &(usize, &String), b: &(usize, &String)| size(a.1).total_cmp(&size(b.1));
        let is_moment = matches!(sort, Sort::Fact(Kind::Date | Kind::Time));
        let is_price = matches!(sort, Sort::Fact(Kind::Amount) | Sort::Number { .. });
        let options = state.options.iter().enumerate();
        let is_fresh = state.offered_at + 1 == self.clock;
        let Qualifier::Marker(marker) = hit.qualifier else { return None };
        match (marker, is_moment) {
            (Marker::First, _) if is_fresh => Some(0),
            (Marker::Second, _) if is_fresh => Some(1),
            (Marker::Third, _) if is_fresh => Some(2).filter(|place| *place < state.options.len()),
            (Marker::Last, _) if is_fresh => Some(state.options.len() - 1),
            (Marker::Earlier, true) | (Marker::Smaller, false) => options.min_by(by_size).map(|(place, _)| place),
            (Marker::Later, true) | (Marker::Bigger, false) => options.max_by(by_size).map(|(place, _)| place),
            (Marker::Cheaper, _) if is_price => options.min_by(by_size).map(|(place, _)| place),
            (Marker::Other, _) if state.options.len() == 2 => {
                state.options.iter().position(|option| state.holds(option)).map(|place| 1 - place)
            }
            _ => None,
        }
    }
}

/// Whether the words between an earlier value and this one take the earlier one back.
fn takes_back(message: &Message<'_>, earlier_end: usize, claim: &Claim) -> bool {
    let (line, between) = (message.line, earlier_end..claim.span.start);
    line.has_in(between.clone(), Tag::Correction)
        || line.has_in(between.clone(), Tag::No)
        || has_marker(line, between, Marker::Change)
}
