//! The caller's turn: answers, dictations that go on, and values that take the place of others.

use std::sync::Arc;

use super::agent::Sort;
use super::ledger::Ledger;
use super::{State, Turn, tone};
use crate::speech::cue::{Cues, Want};
use crate::speech::find::{self, Candidate, Context};
use crate::speech::words::{Line, Mode, Run, Shape, Tag, fold, letter_at};
use crate::speech::{Fact, Kind, Reading, Speaker, Status};

/// The longest dictation that is joined over several turns.
const UNFINISHED_BYTES_MAX: usize = 600;
/// A caller who has not given their name by then is no longer introducing themselves.
const OPENING_TURNS: u32 = 2;
/// How many tokens may stand between "en fait" and the value that it corrects with.
const CORRECTION_REACH: usize = 4;

/// A message that stopped in the middle of a value. If the next goes on with it, both are heard again as one.
#[derive(Debug, Clone)]
pub struct Unfinished {
    text: String,
    /// The facts as they were before it.
    ledger: Ledger,
    /// Its last characters, which a restart would say again.
    tail: String,
    /// The value is surely not whole. An identifier, of no known length, may be.
    pub is_short: bool,
}

impl State {
    pub(super) fn hear_caller(&mut self, turn: Turn<'_>) -> Reading {
        let line = turn.line;
        let mut reading = self.tone_of_caller(turn);
        if line.len() == 0 && turn.alternatives.is_empty() {
            return reading;
        }
        let wants = self.open_wants();
        let found = find::candidates(line, turn.cues, self.context(turn, &wants));
        let unfinished = self.unfinished.take();
        let is_pause = tone::only(line, &[Tag::Hold, Tag::Filler, Tag::Lead]);
        let found = match unfinished {
            Some(unfinished) if is_pause => {
                self.unfinished = Some(unfinished);
                found
            }
            Some(unfinished) if unfinished.goes_on_with(line, &found) => {
                let text = format!("{}, {}", unfinished.text.trim_end_matches(['.', ',', ' ', '…']), line.text);
                let line = Line::new(&text, line.language);
                let cues = Cues::of(&line, &turn.setting.identifiers);
                let whole = Turn { line: &line, cues: &cues, alternatives: &[], ..turn };
                self.ledger = unfinished.ledger;
                self.question.answered = false;
                self.attempts.forget_last();
                let wants = self.open_wants();
                self.take_values(whole, find::candidates(&line, &cues, self.context(whole, &wants)), &wants);
                Vec::new()
            }
            _ => self.take_values(turn, found, &wants),
        };
        self.settle_question(turn, reading.agrees, &found);
        self.record_statements(turn, &found);
        reading.courtesy &= found.is_empty();
        self.recent = [Some(turn.index), self.recent.first().copied().flatten()];
        self.caller_turns = self.caller_turns.saturating_add(u32::from(!reading.courtesy));
        reading
    }

    /// What a bare value would be: what the agent asked for, or else what it read back.
    fn open_wants(&self) -> Vec<Want> {
        let question = &self.question;
        let still_open = |want: &&Want| !question.answered || !matches!(want.kind, Kind::Name | Kind::Person);
        let read_back = question
            .read_back
            .iter()
            .filter(|known| !matches!(known.fact.kind, Kind::Name | Kind::Person | Kind::Date));
        let read_back =
            read_back.map(|known| Want { kind: known.fact.kind, label: known.fact.label.clone(), vague: false });
        let mut wants: Vec<Want> = question.wants.iter().filter(still_open).cloned().collect();
        if wants.is_empty() {
            wants.extend(read_back);
        }
        wants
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

    fn take_values(&mut self, turn: Turn<'_>, mut found: Vec<Candidate>, wants: &[Want]) -> Vec<Candidate> {
        let before = self.ledger.clone();
        let corrected = self.correct_part(turn, &mut found);
        if turn.keypad && found.is_empty() && !corrected {
            found.extend(keyed(turn.line, wants));
        }
        let settled = if corrected { None } else { self.weigh_attempts(turn, &mut found) };
        for (nth, candidate) in found.iter().enumerate() {
            match (candidate.kind, &settled) {
                (kind, Some(previous)) if kind == previous.kind => {
                    self.record_attempt(turn, candidate, previous.value.as_deref())
                }
                (Kind::Name, _) => self.record_name(turn, candidate),
                _ => self.record(turn, candidate, found.get(..nth).unwrap_or_default()),
            }
        }
        self.question.answered |= found.iter().any(|candidate| wants.iter().any(|want| want.kind == candidate.kind));
        self.unfinished = if corrected { None } else { Unfinished::of(turn.line, &found, wants, before) };
        found
    }

    /// Keeps the value that several attempts give, in the place of the one that they gave before.
    fn record_attempt(&mut self, turn: Turn<'_>, candidate: &Candidate, previous: Option<&str>) {
        let old = self.ledger.latest(|fact| {
            fact.kind == candidate.kind && fact.source == turn.source() && Some(fact.value.as_str()) == previous
        });
        match old {
            Some(old) if candidate.kind == Kind::Name => {
                self.ledger.replace(&old, Fact { label: None, ..turn.fact_from(candidate) })
            }
            Some(old) => self.ledger.replace(&old, turn.fact_from(candidate)),
            None if candidate.kind == Kind::Name => self.record_name(turn, candidate),
            None => self.record(turn, candidate, &[]),
        }
    }

    /// Keeps a value of either speaker. `earlier` are the values before it in the same message.
    pub(super) fn record(&mut self, turn: Turn<'_>, candidate: &Candidate, earlier: &[Candidate]) {
        if candidate.kind == Kind::Person {
            return self.record_person(turn, candidate);
        }
        let fact = turn.fact_from(candidate);
        let street = |value: &str| fold(value.split(',').next().unwrap_or_default());
        let is_same = |old: &Fact| {
            old.kind == fact.kind
                && (old.value == fact.value || old.kind == Kind::Address && street(&old.value) == street(&fact.value))
        };
        let same = self.ledger.latest(|old| is_same(old) && old.source == fact.source);
        let offered = self.ledger.latest(|old| is_same(old) && old.source != fact.source);
        if is_rejected(turn.line, candidate)
            && (same.is_some() || offered.is_some() || turn.line.numbers.len() > 1 || !earlier.is_empty())
        {
            return same.iter().for_each(|same| self.ledger.supersede(same));
        }
        let replaced = self.replaced_by(turn, candidate, earlier).filter(|old| !is_same(old));
        match (same, replaced) {
            (Some(same), replaced) => {
                replaced.iter().for_each(|old| self.ledger.supersede(old));
                self.ledger.update(&same, |old| {
                    old.uncertain &= fact.uncertain;
                    old.label = old.label.take().or(fact.label);
                    if fact.value.len() > old.value.len() {
                        old.value = fact.value;
                    }
                });
            }
            (None, Some(old)) => self.ledger.replace(
                &old,
                Fact {
                    value: completed(&old, &fact),
                    uncertain: fact.uncertain && !fact.value.starts_with("--"),
                    ..fact
                },
            ),
            (None, None) => self.ledger.add(fact),
        }
    }

    /// The fact that this value corrects or replaces.
    fn replaced_by(&self, turn: Turn<'_>, new: &Candidate, earlier: &[Candidate]) -> Option<Arc<Fact>> {
        let line = turn.line;
        let before = earlier.iter().rfind(|other| other.kind == new.kind);
        let between = before.map_or(0, |other| other.span.end).min(new.span.start)..new.span.start;
        let after = line.ahead(new.span.end, 3);
        let markers = || {
            line.hits(between.clone(), Tag::Correction)
                .chain(line.hits(after.clone(), Tag::Correction).filter(|hit| hit.value == "after"))
        };
        let is_sure = markers().any(|hit| !hit.value.is_empty());
        let is_near = |end: usize| {
            new.span.start.saturating_sub(line.skip_all(end, &[Tag::Lead, Tag::Filler, Tag::No])) <= CORRECTION_REACH
        };
        let is_marked = is_sure || markers().any(|hit| is_near(hit.end));
        let says_no = line.hits(between.clone(), Tag::No).last();
        let own = |fact: &Fact| fact.kind == new.kind && fact.source == turn.source();
        let agrees_in_label = |fact: &Fact| fact.label.is_none() || new.label.is_none() || fact.label == new.label;
        if let Some(before) = before {
            let takes_back = is_marked || says_no.is_some_and(|no| no.start <= before.span.end + 2 || is_near(no.end));
            return self
                .ledger
                .latest(|fact| own(fact) && fact.value == before.value)
                .filter(|_| takes_back && !is_rejected(line, before));
        }
        let is_contact = matches!(new.kind, Kind::Phone | Kind::Email | Kind::Address | Kind::Postcode | Kind::Iban);
        let read_back = self.question.read_back.iter().find(|known| own(&known.fact) && known.fact.stands());
        let disputed = read_back.filter(|known| says_no.is_some() || is_marked || known.misheard.is_some());
        disputed.and_then(|known| self.ledger.latest(|fact| own(fact) && fact.value == known.fact.value)).or_else(
            || {
                self.ledger.latest(|fact| {
                    let is_recent = turn.speaker == Speaker::Caller && self.recent.contains(&fact.message);
                    let is_alike = || strsim::normalized_levenshtein(&fact.value, &new.value) >= 0.7;
                    let is_asked_again = self.question.wants.iter().any(|want| want.kind == new.kind)
                        && !matches!(new.kind, Kind::Date | Kind::Time | Kind::Amount);
                    let replaces = match () {
                        () if new.kind == Kind::BirthDate => true,
                        () if fact.uncertain && (is_contact || new.kind == Kind::Identifier) => is_recent || is_alike(),
                        () if is_marked => {
                            is_recent
                                || (is_contact && is_sure)
                                || (fact.label.is_some() && fact.label == new.label)
                                || (is_sure && is_alike())
                        }
                        () if says_no.is_some_and(|no| is_near(no.end)) => {
                            self.recent.first() == Some(&fact.message)
                                && (is_contact || self.question.sort != Sort::Closed)
                        }
                        () => is_asked_again && turn.speaker == Speaker::Caller && self.question.repeated && is_recent,
                    };
                    own(fact) && agrees_in_label(fact) && replaces
                })
            },
        )
    }

    /// Applies the caller's yes or no to what the agent read back or offered.
    fn settle_question(&mut self, turn: Turn<'_>, agrees: bool, found: &[Candidate]) {
        let line = turn.line;
        let refuses =
            line.is(line.skip_all(0, &[Tag::Filler, Tag::Courtesy]), Tag::No) && self.question.sort != Sort::Open;
        let answers_another =
            !self.question.wants.is_empty() || self.question.proposal.is_some() || self.question.sort == Sort::Open;
        for known in std::mem::take(&mut self.question.read_back).into_iter().filter(|known| known.misheard.is_none()) {
            let is_only_no = refuses && !answers_another && found.is_empty() && line.len() <= 6;
            if agrees && self.question.wants.is_empty() && self.question.sort != Sort::Open {
                self.ledger.update(&known.fact, |fact| (fact.status, fact.uncertain) = (Status::Confirmed, false));
            } else if is_only_no {
                self.ledger.update(&known.fact, |fact| fact.uncertain = true);
            }
        }
        let offered = std::mem::take(&mut self.question.offered);
        let is_offer = self.question.sort == Sort::Closed && self.question.wants.is_empty();
        for fact in
            offered.iter().filter(|fact| is_offer && matches!(fact.kind, Kind::Date | Kind::Time | Kind::Amount))
        {
            let is_only_one = offered.iter().filter(|other| other.kind == fact.kind).count() == 1;
            let chosen = found.iter().find(|candidate| candidate.kind == fact.kind);
            if (agrees && is_only_one && chosen.is_none())
                || chosen.is_some_and(|chosen| chosen.value == fact.value && !refuses)
            {
                self.ledger.update(fact, |fact| fact.status = Status::Confirmed);
            } else if fact.kind != Kind::Amount && chosen.is_some_and(|chosen| chosen.value != fact.value) {
                self.ledger.supersede(fact);
            }
        }
        if let Some(proposal) = self.question.proposal.take().filter(|_| agrees || refuses) {
            let label = Some(if agrees { "accepted" } else { "declined" }.to_owned());
            self.record_statement(Fact { label, ..turn.fact(Kind::Decision, proposal) });
        }
    }
}

/// Whether the value is said only to be ruled out: "pas le 14", "instead of Monday".
fn is_rejected(line: &Line<'_>, candidate: &Candidate) -> bool {
    let start = candidate.span.start;
    let before_article =
        [Tag::The, Tag::At].iter().find_map(|&tag| line.hit_before(start, tag)).map_or(start, |hit| hit.start);
    line.follows(start, Tag::Not) || line.follows(before_article, Tag::Not)
}

/// The new value, with what it leaves unsaid taken from the one that it corrects: a year, a house number.
fn completed(old: &Fact, new: &Fact) -> String {
    let number = |value: &'_ str| {
        value.split(' ').next().filter(|word| word.starts_with(|c: char| c.is_ascii_digit())).map(str::to_owned)
    };
    match (new.kind, new.value.strip_prefix('-'), old.value.get(..4)) {
        (Kind::BirthDate, Some(day), Some(year)) if !old.value.starts_with('-') => format!("{year}{day}"),
        (Kind::Address, ..) if number(&new.value).is_none() => {
            number(&old.value).map_or_else(|| new.value.clone(), |number| format!("{number} {}", new.value))
        }
        _ => new.value.clone(),
    }
}

/// Keys pressed with no question to explain them are a reference, unless they are a choice in a menu.
fn keyed(line: &Line<'_>, wants: &[Want]) -> Option<Candidate> {
    let run = Run::all(line, Mode::Digits, &|_| true)
        .into_iter()
        .next()
        .filter(|run| run.text.len() >= 4 && wants.is_empty())?;
    Some(Candidate::new(Kind::Identifier, run.text, run.span))
}

impl Unfinished {
    fn of(line: &Line<'_>, found: &[Candidate], wants: &[Want], ledger: Ledger) -> Option<Self> {
        let is_trailing = |&at: &usize| line.within(at, &[Tag::Filler, Tag::Then, Tag::Hold]);
        let last = (0..line.len()).rev().find(|at| !is_trailing(at))?;
        let holder = found.iter().find(|candidate| candidate.span.contains(&last) && candidate.kind != Kind::Person);
        let is_piece = line.number_over(last).is_some()
            || line.within(last, &[Tag::Symbol, Tag::Oh, Tag::Alphabet, Tag::Spelled])
            || line.follows(last, Tag::AsIn)
            || letter_at(line, last).is_some()
            || line.shape(last) == Shape::Upper;
        let wants_email = wants.iter().any(|want| want.kind == Kind::Email)
            || line.all(Tag::Symbol).any(|s| s.value == "@" && !line.is(s.start, Tag::Stop));
        let is_short = match holder {
            Some(holder) if holder.uncertain && holder.kind != Kind::Time => true,
            Some(holder) if matches!(holder.kind, Kind::Identifier | Kind::Name) && is_piece => false,
            None if is_piece || (wants_email && found.iter().all(|c| c.kind == Kind::Person) && !line.has(Tag::No)) => {
                true
            }
            _ => return None,
        };
        let tail = if line.numbers.is_empty() { None } else { Run::all(line, Mode::Code, &|_| true).pop() };
        let tail = tail.map(|run| run.text).unwrap_or_default();
        (line.text.len() <= UNFINISHED_BYTES_MAX).then(|| Self { text: line.text.to_owned(), ledger, tail, is_short })
    }

    /// Whether this message goes on with the value. `alone` is what it gives by itself.
    fn goes_on_with(&self, line: &Line<'_>, alone: &[Candidate]) -> bool {
        let start = line.skip_all(0, &[Tag::Filler, Tag::Then, Tag::And]);
        let stands_alone = alone.iter().find(|c| c.span.start <= start + 1).is_some_and(|first| match first.kind {
            Kind::Identifier | Kind::Name => false,
            Kind::Address => first.value.starts_with(|c: char| c.is_ascii_digit()),
            Kind::Email => !self.is_short || !Line::new(&self.text, line.language).has(Tag::Symbol),
            _ => !first.uncertain,
        });
        let run = Run::read(line, start, Mode::ExpectedCode);
        let restarts = run.as_ref().is_some_and(|run| {
            let shared = run.text.bytes().zip(self.tail.bytes()).take_while(|(a, b)| a == b).count();
            shared >= 4
                || (shared >= 3 && shared == self.tail.len())
                || (!self.is_short && self.tail.len() >= 6 && run.text.len() == self.tail.len())
        });
        let is_piece = run.is_some() || letter_at(line, start).is_some();
        let is_rest = self.is_short
            && (line.has(Tag::Symbol)
                || line.is_any(start, &[Tag::StreetBefore, Tag::Month, Tag::Provider])
                || line.has(Tag::StreetAfter));
        (is_piece || is_rest) && !stands_alone && !restarts && line.text.len() <= UNFINISHED_BYTES_MAX
    }
}
