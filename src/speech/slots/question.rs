//! The agent's question, and how well it fits each slot.

use std::ops::Range;

use super::evidence::{Claim, ENOUGH, WEAK, weigh};
use super::form::{Sighting, Slot, Sort};
use super::mentions::slot_kind;
use super::{Filling, Message, RECENT_MESSAGES, has_marker};
use crate::speech::cue::{self, asks};
use crate::speech::words::{Line, Marker, Qualifier, Tag};
use crate::speech::{Kind, Owner};

/// "And the reading?" asks by naming alone.
const ELLIPSIS_TOKENS_MAX: usize = 4;
/// The share of its weight that a slot's word keeps when it is not what is asked.
const BACKGROUND_SHARE: f32 = 0.45;
/// What "your" adds to a slot for the caller's own value, and "her" takes from it.
const OWNER_WEIGHT: f32 = 0.4;
/// A slot this warm is the matter in hand, which a bare "what time?" is about.
const IN_HAND_WARMTH: f32 = 0.3;

/// The sentences of a message that ask something, and what they ask.
struct Question {
    sentences: Vec<Range<usize>>,
    kinds: Vec<Kind>,
    /// Whose value is asked for.
    owner: Owner,
    /// It cannot be answered by yes or no.
    is_open_ended: bool,
    is_elliptical: bool,
    has_alternatives: bool,
    /// It asks "how many?" without saying of what.
    asks_bare_count: bool,
}

impl Question {
    fn of(line: &Line<'_>) -> Self {
        let sentences: Vec<Range<usize>> = line.sentences().filter(|sentence| asks(line, sentence)).collect();
        let hits = |tag| sentences.iter().flat_map(move |sentence| line.hits(sentence.clone(), tag));
        let has = |tag, qualifier| hits(tag).any(|hit| hit.is(qualifier));
        let is_someones =
            |at: usize| line.is_possessive(at) && (line.is_proper(at.wrapping_sub(1)) || line.follows(at, Tag::Role));
        let is_own = has(Tag::Whose, Qualifier::Caller) || has(Tag::Owner, Qualifier::Listener);
        let is_others = has(Tag::Whose, Qualifier::Other)
            || has(Tag::Owner, Qualifier::Other)
            || sentences.iter().flat_map(Range::clone).any(is_someones)
            || (!is_own && hits(Tag::Named).next().is_some());
        Self {
            kinds: hits(Tag::Field)
                .chain(hits(Tag::Asks))
                .filter_map(cue::Slot::named_by)
                .map(|slot| slot_kind(slot.kind))
                .collect(),
            owner: match (is_own, is_others) {
                (true, false) => Owner::Caller,
                (false, true) => Owner::Other,
                _ => Owner::Unknown,
            },
            is_open_ended: has(Tag::Request, Qualifier::Question),
            is_elliptical: sentences.last().is_some_and(|sentence| sentence.len() <= ELLIPSIS_TOKENS_MAX),
            has_alternatives: sentences
                .iter()
                .any(|sentence| has_marker(line, sentence.start + 1..sentence.end, Marker::Or)),
            asks_bare_count: has(Tag::Marker, Qualifier::Marker(Marker::HowMany))
                && hits(Tag::Measure).next().is_none(),
            sentences,
        }
    }

    fn asks_for(&self, sort: &Sort) -> bool {
        match sort {
            Sort::Fact(kind) => self.kinds.contains(kind),
            Sort::Number { .. } => self.asks_bare_count,
            Sort::Text => !self.has_alternatives && !self.sentences.is_empty(),
            Sort::Boolean | Sort::Choice(_) => false,
        }
    }

    /// The share of its weight that one of a slot's words has in this question.
    fn share(&self, line: &Line<'_>, term: &Sighting, slot: &Slot) -> f32 {
        let is_asked = self.sentences.iter().any(|sentence| sentence.contains(&term.span.start));
        let is_question_word = line.is(term.span.start, Tag::Request);
        match (is_asked, term.is_function_word) {
            (true, false) => 1.0,
            // "Why" names a reason, while "when" fits any date.
            (true, true) if is_question_word && slot.sort == Sort::Text => 1.0,
            (true, true) if is_question_word => 0.2,
            // A preposition counts at the end: "where from?"
            (true, true) => f32::from(line.is_question(&term.span)),
            (false, false) if !self.sentences.is_empty() => BACKGROUND_SHARE,
            (false, _) => 0.0,
        }
    }
}

impl Filling {
    /// Notes how well each slot fits what the agent asks. "One moment" and "pardon?" leave the last question open.
    pub(super) fn note_question(&mut self, message: &Message<'_>, claims: &[Claim]) {
        let (line, question) = (message.line, Question::of(message.line));
        let waits = question.sentences.is_empty() && line.has(Tag::Hold);
        if waits || (line.has(Tag::Again) && message.sightings.is_empty() && claims.is_empty()) {
            return;
        }
        // A yes-or-no question after the agent's own values is about those values.
        let is_check = !question.is_open_ended && claims.iter().any(|claim| self.is_just_said(claim.slot));
        let is_particular = |sentence: &Range<usize>| {
            !line.has_in(sentence.clone(), Tag::OpenQuestion) && !has_marker(line, sentence.clone(), Marker::Suits)
        };
        self.is_questioned = !is_check && question.sentences.iter().any(is_particular);
        self.asks_of_other = question.owner == Owner::Other;
        for slot in 0..self.slots.len() {
            let is_read_back = claims.iter().any(|claim| claim.slot == slot && self.slots[slot].holds(&claim.value));
            self.ask(message, &question, slot, is_read_back);
        }
    }

    fn is_just_said(&self, slot: usize) -> bool {
        self.slots[slot].touched_at == Some(self.clock)
    }

    fn ask(&mut self, message: &Message<'_>, question: &Question, slot: usize, is_read_back: bool) {
        let (spec, state) = (&message.form.slots[slot], &self.slots[slot]);
        let (is_kind_asked, is_just_said) = (question.asks_for(&spec.sort), self.is_just_said(slot));
        // A question may be about the appointment without asking for its date.
        let takes_value = match spec.sort {
            Sort::Fact(Kind::Date | Kind::Time | Kind::Amount) => {
                is_kind_asked || question.is_elliptical || is_just_said
            }
            Sort::Number { .. } => is_kind_asked || question.is_elliptical || question.is_open_ended,
            _ => true,
        };
        let words = weigh(message.terms_of(slot), |term| question.share(message.line, term, spec));
        let words = if takes_value { words } else { words.min(1.0) * BACKGROUND_SHARE };
        let owner = match (spec.owner, question.owner) {
            (Owner::Caller, Owner::Caller) => OWNER_WEIGHT,
            (Owner::Caller, Owner::Other) => -OWNER_WEIGHT,
            _ => 0.0,
        };
        let is_in_hand =
            state.warmth >= IN_HAND_WARMTH || self.is_on_topic(spec) || (self.is_early() && state.value.is_none());
        let lists_options = state.offered_at == self.clock && state.options.len() > 1 && !question.sentences.is_empty();
        let is_implied = lists_options || (is_kind_asked && is_in_hand && spec.sort != Sort::Text);
        let asked = if is_read_back && !is_kind_asked { 0.0 } else { words + owner + ENOUGH * f32::from(is_implied) };
        // The agent would not ask for what it has, so an old value that only its kind tied to the slot was not for it.
        let is_asked_anew = words >= WEAK
            && !is_just_said
            && self.clock > 2 * RECENT_MESSAGES
            && spec.owner != Owner::Caller
            && matches!(spec.sort, Sort::Fact(Kind::Address | Kind::Phone | Kind::Email | Kind::Identifier));

        let state = &mut self.slots[slot];
        (state.asked, state.is_kind_asked) = (asked.max(0.0), is_kind_asked);
        state.value.take_if(|old| is_asked_anew && old.evidence < WEAK && (is_kind_asked || old.evidence > 0.0));
        if is_kind_asked && asked >= ENOUGH && state.value.is_none() {
            state.touched_at = Some(self.clock);
        }
    }
}
