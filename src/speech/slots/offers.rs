//! The caller's answer to the agent's offer: a yes to one value, or a choice among several.

use super::evidence::{Claim, ENOUGH};
use super::form::Sort;
use super::{Filling, Message};
use crate::speech::Kind;
use crate::speech::words::{Hit, Marker, Qualifier, Tag};

/// For how many messages "the other one" may refer to an offer.
const OFFER_MESSAGES: u32 = 4;

/// The option that the caller took for one slot.
#[derive(Clone, Copy)]
struct Pick {
    slot: usize,
    place: usize,
}

impl Filling {
    /// `chosen` is the value that the message itself gave each slot, and `claims` are all that it admitted.
    pub(super) fn answer_offers(&mut self, message: &Message<'_>, chosen: &[Option<&Claim>], claims: &[&Claim]) {
        let pick = self.pick(message, chosen);
        let replies = || claims.iter().filter(|claim| self.is_just_offered(claim.slot));
        let takes = |claim: &&Claim| !claim.is_rejected && self.slots[claim.slot].options.contains(&claim.value);
        let is_countered = !replies().all(takes);
        let accepts = !is_countered && (replies().any(takes) || pick.is_some() || message.answer == Some(true));
        for slot in (0..self.slots.len()).filter(|&slot| chosen[slot].is_none()) {
            let state = &self.slots[slot];
            // The options of one offer go together: Monday at 9, or Tuesday at 10.
            let goes_with = |pick: &Pick| {
                let picked = &self.slots[pick.slot];
                (picked.options.len(), picked.offered_at) == (state.options.len(), state.offered_at)
            };
            let is_accepted = accepts && self.is_just_offered(slot) && state.is_pending && state.options.len() == 1;
            let place = pick.filter(goes_with).map(|pick| pick.place).or(is_accepted.then_some(0));
            match place.and_then(|place| state.options.get(place)).cloned() {
                Some(value) => self.set(message, slot, &value, ENOUGH),
                None => self.slots[slot].is_pending &= message.answer != Some(false) && !is_countered,
            }
        }
    }

    fn is_just_offered(&self, slot: usize) -> bool {
        self.slots[slot].offered_at + 1 == self.clock
    }

    /// Applies the caller's choice among several options, by value or by words such as "the later one".
    fn pick(&mut self, message: &Message<'_>, chosen: &[Option<&Claim>]) -> Option<Pick> {
        let pick = self.slots.iter().zip(chosen).enumerate().find_map(|(slot, (state, chosen))| {
            if state.options.len() < 2 || self.clock - state.offered_at > OFFER_MESSAGES {
                return None;
            }
            let after = chosen.map_or(0, |claim| claim.span.end)..message.line.len();
            let pointed = message.line.hits(after, Tag::Marker).filter_map(|hit| self.pointed_to(message, slot, hit));
            let named = || state.options.iter().position(|option| chosen.is_some() && state.holds(option));
            Some(Pick { slot, place: pointed.last().or_else(named)? })
        })?;
        let value = self.slots[pick.slot].options.get(pick.place)?.clone();
        self.set(message, pick.slot, &value, ENOUGH);
        Some(pick)
    }

    /// The place of the option that a marker points to.
    fn pointed_to(&self, message: &Message<'_>, slot: usize, hit: Hit) -> Option<usize> {
        let (state, sort) = (&self.slots[slot], &message.form.slots[slot].sort);
        let Qualifier::Marker(marker) = hit.qualifier else { return None };
        // An enum is taken to list its values from the smallest up.
        let size = |place: usize| match (sort, &state.options[place]) {
            (Sort::Choice(all), option) => {
                all.iter().position(|phrases| phrases.first() == Some(option)).unwrap_or(0) as f64
            }
            (_, option) => option.replace([':', '-'], "").split(' ').next().and_then(|n| n.parse().ok()).unwrap_or(0.0),
        };
        let (places, by_size) = (0..state.options.len(), |a: &usize, b: &usize| size(*a).total_cmp(&size(*b)));
        let is_moment = matches!(sort, Sort::Fact(Kind::Date | Kind::Time));
        let is_price = matches!(sort, Sort::Fact(Kind::Amount) | Sort::Number { .. });
        let is_in_mind = self.is_just_offered(slot) || message.line.has(Tag::Correction);
        match (marker, is_moment) {
            (Marker::First, _) if is_in_mind => Some(0),
            (Marker::Second, _) if is_in_mind => Some(1),
            (Marker::Third, _) if is_in_mind && places.len() > 2 => Some(2),
            (Marker::Last, _) if is_in_mind => places.last(),
            (Marker::Earlier, true) | (Marker::Smaller, false) => places.min_by(by_size),
            (Marker::Later, true) | (Marker::Bigger, false) => places.max_by(by_size),
            (Marker::Cheaper, _) if is_price => places.min_by(by_size),
            (Marker::Other, _) if places.len() == 2 => {
                state.options.iter().position(|option| state.holds(option)).map(|place| 1 - place)
            }
            _ => None,
        }
    }
}
