//! The caller's turn, and their answer to what the agent read back or offered.

use super::agent::Sort;
use super::ledger::clipped_before;
use super::owner::attribute_names;
use super::unfinished::Unfinished;
use super::{Parsed, State, Turn, tone};
use crate::speech::cue::Want;
use crate::speech::find::{self, Candidate, Context};
use crate::speech::words::{Line, Mode, Run, Tag};
use crate::speech::{Fact, Kind, Reading, Speaker, Status};

/// A caller who has not given their name by then is no longer introducing themselves.
const OPENING_TURNS: u32 = 2;
/// A longer refusal is about more than the value that was read back.
const BARE_REFUSAL_TOKENS_MAX: usize = 6;

impl State {
    pub(super) fn hear_caller(&mut self, turn: Turn<'_>) -> Reading {
        let line = turn.line;
        let mut reading = self.tone_of_caller(turn);
        if line.len() == 0 && turn.alternatives.is_empty() {
            return reading;
        }
        let wants = self.open_wants();
        let mut found = find::candidates(line, turn.cues, self.context(turn, &wants));
        let is_pause = self.unfinished.is_some() && tone::only(line, &[Tag::Hold, Tag::Filler, Tag::Lead]);
        if is_pause || self.go_on(turn, &found) {
            found.clear();
        } else {
            self.take_values(turn, &mut found, &wants);
        }
        let gives_value =
            found.iter().any(|value| value.kind == Kind::Name || wants.iter().any(|want| want.kind == value.kind));
        reading.signals.extend(self.hear_privacy(turn, reading.agrees, gives_value));
        self.settle_question(turn, reading.agrees, &found);
        self.record_statements(turn, &found);
        reading.courtesy &= found.is_empty();
        self.recent = [Some(turn.index), self.recent.first().copied().flatten()];
        self.caller_turns = self.caller_turns.saturating_add(u32::from(!reading.courtesy));
        reading
    }

    /// What a bare value would be: what the agent asked for, or else what it read back.
    pub(super) fn open_wants(&self) -> Vec<Want> {
        let question = &self.question;
        let is_name = |kind| matches!(kind, Kind::Name | Kind::Person);
        if !question.wants.is_empty() {
            return question.wants.iter().filter(|want| !(question.answered && is_name(want.kind))).cloned().collect();
        }
        // "Non, le 21" corrects the day of the date that was read back, and is no date of its own.
        let facts = question
            .read_back
            .iter()
            .map(|known| &known.fact)
            .filter(|fact| !is_name(fact.kind) && fact.kind != Kind::Date);
        facts.map(|fact| Want { kind: fact.kind, label: fact.label.clone(), vague: false }).collect()
    }

    pub(super) fn context<'a>(&self, turn: Turn<'a>, wants: &'a [Want]) -> Context<'a> {
        let is_named = || self.ledger.standing().any(|fact| fact.kind == Kind::Name);
        Context {
            setting: turn.setting,
            speaker: Speaker::Caller,
            wants,
            tense: self.question.tense,
            day_part: self.question.day_part,
            opening: self.caller_turns < OPENING_TURNS && !is_named(),
            spelling: self.question.spelling,
        }
    }

    /// Hears this message together with the one before, if it goes on with that one's value.
    fn go_on(&mut self, turn: Turn<'_>, alone: &[Candidate]) -> bool {
        let Some(unfinished) = self.unfinished.take() else { return false };
        let Some(text) = unfinished.joined_with(turn.line, alone) else { return false };
        let Parsed { line, cues } = &Parsed::new(&text, turn.setting);
        let whole = Turn { line, cues, alternatives: &[], ..turn };
        let answered = std::mem::take(&mut self.question.answered);
        let wants = self.open_wants();
        let mut found = find::candidates(line, cues, self.context(whole, &wants));
        if !unfinished.is_improved_by(&found, line.len()) {
            self.question.answered = answered;
            return false;
        }
        self.ledger = unfinished.ledger;
        self.attempts.forget_last();
        self.take_values(whole, &mut found, &wants);
        true
    }

    fn take_values(&mut self, turn: Turn<'_>, found: &mut Vec<Candidate>, wants: &[Want]) {
        let before = self.ledger.clone();
        attribute_names(turn.line, found, wants);
        let corrected = self.complete_part(turn, found) || self.correct_part(turn, found);
        if turn.keypad && found.is_empty() && wants.is_empty() && !corrected {
            found.extend(keyed(turn.line));
        }
        let settled = if corrected { None } else { self.weigh_attempts(turn, found) };
        for candidate in found.iter() {
            let earlier_attempt =
                settled.as_ref().filter(|settled| settled.kind == candidate.kind).and_then(|settled| {
                    self.ledger.latest(|fact| {
                        fact.kind == settled.kind
                            && fact.source == turn.source()
                            && Some(&fact.value) == settled.value.as_ref()
                    })
                });
            match (candidate.kind, earlier_attempt) {
                (Kind::Name, Some(old)) => self.ledger.replace(&old, Fact { label: None, ..turn.fact_from(candidate) }),
                (_, Some(old)) => self.ledger.replace(&old, turn.fact_from(candidate)),
                (_, None) => self.record(turn, candidate, found),
            }
        }
        self.mark_owners(turn, found);
        self.question.answered |= found.iter().any(|candidate| wants.iter().any(|want| want.kind == candidate.kind));
        self.unfinished = if corrected { None } else { Unfinished::of(turn.line, found, wants, before) };
    }

    /// Applies the caller's yes or no to what the agent read back, offered or proposed.
    fn settle_question(&mut self, turn: Turn<'_>, agrees: bool, found: &[Candidate]) {
        let (line, question) = (turn.line, &mut self.question);
        question.offers_human = false;
        // A yes to "have you got the number?" or to "anything else?" accepts nothing.
        let is_yes_or_no = question.wants.is_empty() && question.sort != Sort::Open;
        let agrees = agrees && is_yes_or_no;
        let refuses = is_yes_or_no && line.is(line.skip_all(0, &[Tag::Filler, Tag::Courtesy]), Tag::No);
        let disputes =
            refuses && question.proposal.is_none() && found.is_empty() && line.len() <= BARE_REFUSAL_TOKENS_MAX;
        for known in std::mem::take(&mut question.read_back).into_iter().filter(|known| known.misheard.is_none()) {
            if agrees {
                self.ledger.update(&known.fact, |fact| (fact.status, fact.uncertain) = (Status::Confirmed, false));
            } else if disputes {
                self.ledger.update(&known.fact, |fact| fact.uncertain = true);
            }
        }
        let offered = std::mem::take(&mut question.offered);
        let is_offer = matches!(question.sort, Sort::Closed | Sort::Offer);
        for fact in
            offered.iter().filter(|fact| is_offer && matches!(fact.kind, Kind::Date | Kind::Time | Kind::Amount))
        {
            let is_only_one = offered.iter().filter(|other| other.kind == fact.kind).count() == 1;
            match found.iter().find(|candidate| candidate.kind == fact.kind).map(|chosen| chosen.value == fact.value) {
                Some(true) if !refuses => self.ledger.update(fact, |fact| fact.status = Status::Confirmed),
                None if agrees && is_only_one => self.ledger.update(fact, |fact| fact.status = Status::Confirmed),
                Some(false) if fact.kind != Kind::Amount && question.sort == Sort::Closed => {
                    self.ledger.supersede(fact)
                }
                _ => {}
            }
        }
        if let Some(proposal) = question.proposal.take().filter(|_| agrees || refuses) {
            self.record_decision(turn, &proposal, agrees);
        }
    }

    /// Keeps a proposal with its answer, which is part of the value so that nothing can show the one without the other.
    fn record_decision(&mut self, turn: Turn<'_>, proposal: &str, agrees: bool) {
        let [yes, no] = &turn.line.language.rules.answers;
        let (label, answer, opposite) = if agrees { ("accepted", yes, no) } else { ("declined", no, yes) };
        self.ledger.supersede(&turn.fact(Kind::Decision, clipped_before(proposal, opposite)));
        let decision = turn.fact(Kind::Decision, clipped_before(proposal, answer));
        self.record_statement(Fact { label: Some(label.to_owned()), ..decision });
    }
}

/// Keys pressed with no question to explain them are a reference, unless they are a choice in a menu.
fn keyed(line: &Line<'_>) -> Option<Candidate> {
    let run = Run::read(line, 0, Mode::Digits).filter(|run| run.text.len() >= 4)?;
    Some(Candidate::new(Kind::Identifier, run.text, run.span))
}
