//! Reads the caller's message: its values, and its answer to what the agent read back or offered.

use super::owner::attribute_names;
use super::question::DialogueAct;
use super::unfinished::Unfinished;
use super::{Input, Parsed, State, tone};
use crate::speech::cue::Slot;
use crate::speech::find::{self, Candidate};
use crate::speech::words::{Line, Mode, Run, Tag};
use crate::speech::{Fact, Kind, Reading, Status};

/// A longer refusal is about more than the value that was read back.
const BARE_REFUSAL_TOKENS_MAX: usize = 6;

impl State {
    pub(super) fn hear_caller(&mut self, input: Input<'_>) -> Reading {
        let line = input.line;
        let mut reading = self.tone_of_caller(input);
        if line.len() == 0 && input.alternatives.is_empty() {
            return reading;
        }
        let slots = self.question.open_slots();
        let mut found = find::candidates(line, input.cues, self.context(input, &slots));
        let is_pause = self.unfinished.is_some() && tone::only(line, &[Tag::Hold, Tag::Filler, Tag::Lead]);
        if self.follows_agent_pieces(line) || is_pause || self.continue_value(input, &found) {
            found.clear();
        } else {
            self.take_values(input, &mut found, &slots);
        }
        let gives_value =
            found.iter().any(|value| value.kind == Kind::Name || slots.iter().any(|slot| slot.kind == value.kind));
        reading.signals.extend(self.hear_privacy(input, reading.agrees, gives_value));
        self.apply_answer(input, reading.agrees, &found);
        self.record_statements(input, &found);
        self.apply_change_of_mind(input, &found);
        reading.courtesy &= found.is_empty();
        self.recent = [Some(input.index), self.recent.first().copied().flatten()];
        self.caller_turns = self.caller_turns.saturating_add(u32::from(!reading.courtesy));
        reading
    }

    /// If this message continues the previous one's value, reads both again as one message and returns true.
    fn continue_value(&mut self, input: Input<'_>, alone: &[Candidate]) -> bool {
        let Some(unfinished) = self.unfinished.take() else { return false };
        let Some(text) = unfinished.joined_with(input.line, alone) else { return false };
        let Parsed { line, cues } = &Parsed::new(&text, input.setting);
        let whole = Input { line, cues, alternatives: &[], ..input };
        let answered = std::mem::take(&mut self.question.answered);
        let slots = self.question.open_slots();
        let mut found = find::candidates(line, cues, self.context(whole, &slots));
        if !unfinished.is_improved_by(&found, line.len()) {
            self.question.answered = answered;
            return false;
        }
        self.facts = unfinished.facts;
        self.attempts.forget_last();
        self.take_values(whole, &mut found, &slots);
        true
    }

    fn take_values(&mut self, input: Input<'_>, found: &mut Vec<Candidate>, slots: &[Slot]) {
        let before = self.facts.clone();
        self.find_restated(input, found);
        attribute_names(
            input.line,
            found,
            slots,
            self.context(input, slots).opening && slots.is_empty() && !self.calls_for_another,
        );
        self.set_others_apart(input, found);
        self.protect_name(input, found);
        let corrected = self.complete_part(input, found) || self.correct_part(input, found);
        if input.keypad && found.is_empty() && slots.is_empty() && !corrected {
            found.extend(keypad_identifier(input.line));
        }
        let choice = if corrected { None } else { self.weigh_attempts(input, found) };
        for candidate in found.iter() {
            let earlier_attempt = choice.as_ref().filter(|choice| choice.kind == candidate.kind).and_then(|choice| {
                self.facts.latest(|fact| {
                    fact.kind == choice.kind
                        && fact.source == input.source()
                        && Some(&fact.value) == choice.value.as_ref()
                })
            });
            match (candidate.kind, earlier_attempt) {
                (Kind::Name, Some(old)) => self.facts.replace(&old, Fact { label: None, ..input.fact_from(candidate) }),
                (_, Some(old)) => self.facts.replace(&old, input.fact_from(candidate)),
                (_, None) => self.record(input, candidate, found),
            }
        }
        self.mark_owners(input, found);
        self.describe(input, found);
        self.question.answered |= found.iter().any(|candidate| slots.iter().any(|slot| slot.kind == candidate.kind));
        self.unfinished = if corrected { None } else { Unfinished::of(input.line, found, slots, before) };
    }

    /// Applies the caller's yes or no to what the agent read back, offered or proposed.
    fn apply_answer(&mut self, input: Input<'_>, agrees: bool, found: &[Candidate]) {
        let (line, question) = (input.line, &mut self.question);
        question.offers_human = false;
        // A yes to "have you got the number?" or to "anything else?" accepts nothing.
        let is_yes_or_no = question.slots.is_empty() && question.act != DialogueAct::Open;
        let agrees = agrees && is_yes_or_no;
        let refuses = is_yes_or_no && line.is(line.skip_all(0, &[Tag::Filler, Tag::Courtesy]), Tag::No);
        let disputes =
            refuses && question.proposal.is_none() && found.is_empty() && line.len() <= BARE_REFUSAL_TOKENS_MAX;
        let reply = (agrees || refuses).then_some(agrees);
        self.review_caller(input, reply, found);
        for known in std::mem::take(&mut self.question.read_back).into_iter().filter(|known| known.misheard.is_none()) {
            if agrees {
                self.facts.update(&known.fact, |fact| (fact.status, fact.uncertain) = (Status::Confirmed, false));
            } else if disputes {
                self.facts.update(&known.fact, |fact| fact.uncertain = true);
            }
        }
        self.record_answer(input, reply, found);
    }
}

/// Keys pressed without a question are an identifier, unless they are few enough to be a menu choice.
fn keypad_identifier(line: &Line<'_>) -> Option<Candidate> {
    let run = Run::read(line, 0, Mode::Digits).filter(|run| run.text.len() >= 4)?;
    Some(Candidate::new(Kind::Identifier, run.text, run.span))
}
