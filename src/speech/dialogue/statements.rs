//! Facts that are a clause rather than a value: the reason, problems, decisions, commitments and preferences.

use std::ops::Range;

use super::fact_list::truncated;
use super::national_id::is_national_id;
use super::purpose::is_content;
use super::question::DialogueAct;
use super::{Input, State};
use crate::speech::find::{self, Candidate};
use crate::speech::search::{clauses, keywords_in};
use crate::speech::words::{Line, Qualifier, Tag};
use crate::speech::{Fact, Kind, Speaker, keywords};

const TAGS: [Tag; 6] = [Tag::Reason, Tag::Problem, Tag::Decision, Tag::Done, Tag::Commitment, Tag::Preference];
/// A call has one reason, or a few if the caller goes on to other matters.
const REASONS_MAX: usize = 4;
const PROBLEMS_MAX: usize = 6;
/// During this many first turns, a wish or a problem is taken as the reason for the call.
const EARLY_TURNS: u32 = 4;
/// The most statements taken from one message.
const STATEMENTS_MAX: usize = 6;
/// How many words may come before the cue in a statement's value.
const LEAD_TOKENS_MAX: usize = 12;
const PLACE_TOKENS_MAX: usize = 7;

impl State {
    pub(super) fn record_statements(&mut self, input: Input<'_>, found: &[Candidate]) {
        let line = input.line;
        // A greeting invites the reason for the call even if it asks nothing.
        let is_greeted = self.caller_turns < 2 && self.question.greets;
        let explains = input.speaker == Speaker::Caller && (self.question.act == DialogueAct::Open || is_greeted);
        let may_promise = input.speaker == Speaker::Agent && (line.has(Tag::Offset) || !found.is_empty());
        if !explains && !may_promise && !TAGS.iter().any(|&tag| line.has(tag)) {
            return;
        }
        let clauses = clauses(line);
        let mut count = 0;
        for (nth, clause) in clauses.iter().enumerate() {
            let statement = match input.speaker {
                Speaker::Caller => self.of_caller(input, clause),
                Speaker::Agent => of_agent(line, clause).or_else(|| dated_promise(input, clause, found)),
            };
            let Some((kind, cue)) = statement.filter(|_| count < STATEMENTS_MAX) else { continue };
            // "Je vous appelle" says nothing without the "parce que" after it.
            let is_bare = kind == Kind::Reason && line.skip(cue, Tag::Reason) + 1 >= clause.end;
            let end = clauses.get(nth + 1).filter(|_| is_bare).unwrap_or(clause).end;
            if kind == Kind::Reason && is_preamble(line, clause.start..end, found) {
                continue;
            }
            let mut fact = input.fact(kind, statement_text(line, clause.start..end, cue, found));
            match kind {
                Kind::Commitment => fact.due = due(input, clause, found),
                Kind::Preference => fact.label = preference_topic(line, clause).map(str::to_owned),
                _ => {}
            }
            self.supersede_changed(input, &fact, clause);
            self.record_statement(fact);
            count += 1;
        }
        // The first thing of substance said to "how can I help?" is the reason, whatever its words.
        if explains && self.count(Kind::Reason) == 0 && !line.has(Tag::Hold) && !line.has(Tag::Correction) {
            let has_substance = |clause: &&Range<usize>| {
                let is_talk = |at| {
                    line.within(
                        at,
                        &[Tag::Courtesy, Tag::Lead, Tag::Intro, Tag::Field, Tag::Title, Tag::Hold, Tag::Correction],
                    ) || found.iter().any(|c| c.span.contains(&at))
                };
                (clause.start..clause.end)
                    .filter(|&at| !is_talk(at) && !line.is(at, Tag::Stop) && line.word(at).len() > 2)
                    .count()
                    >= 2
                    && !is_preamble(line, (*clause).clone(), found)
            };
            if let Some(clause) = clauses.iter().find(has_substance) {
                self.record_statement(
                    input.fact(Kind::Reason, statement_text(line, clause.clone(), clause.start, found)),
                );
            }
        }
    }

    /// Records a statement, unless it is already known.
    pub(super) fn record_statement(&mut self, fact: Fact) {
        let is_known = |old: &Fact| old.value == fact.value && (old.kind == fact.kind || old.kind == Kind::Reason);
        match self.facts.latest(is_known) {
            Some(old) if old.kind == fact.kind && old.label != fact.label => {
                self.facts.update(&old, |old| old.label = fact.label)
            }
            None if !fact.value.is_empty() => self.facts.add(fact),
            _ => {}
        }
    }

    /// Records the names that the agent introduces: "the place is called the blue heron".
    pub(super) fn record_places(&mut self, input: Input<'_>, found: &[Candidate]) {
        let line = input.line;
        for cue in line.all(Tag::Status).filter(|hit| hit.is(Qualifier::Place)).take(STATEMENTS_MAX) {
            let start = line.skip_all(cue.end, &[Tag::Filler]);
            // Without punctuation, the name ends where a new clause seems to begin.
            let is_over = |at: usize| {
                let opens_clause = [Tag::Lead, Tag::Subject, Tag::Request, Tag::Proposal, Tag::Clause, Tag::Filler];
                let is_link = line.is_any(at, &[Tag::The, Tag::Of, Tag::Particle]) || line.gap(at).is_tight();
                line.gap(at).is_break()
                    || line.is_any(at, &opens_clause) && !line.gap(at).is_tight()
                    || (line.is_alone(at, Tag::Stop) && !is_link && !line.is_proper(at))
            };
            let end = (start + 1..start + PLACE_TOKENS_MAX).find(|&at| is_over(at)).unwrap_or(start + PLACE_TOKENS_MAX);
            let end = (start..end).rfind(|&at| !line.is_alone(at, Tag::Stop)).map_or(start, |last| last + 1);
            let is_value = found.iter().any(|value| value.span.contains(&start) && value.kind != Kind::Person);
            let is_person = line.has_in(line.back(cue.start, 3), Tag::Role);
            if !is_value && !is_person && (start..end).any(|at| is_content(line, at)) {
                let name = truncated(line.said(start..end));
                if let Some(person) = self.facts.latest(|fact| {
                    fact.kind == Kind::Person && fact.message == Some(input.index) && name.contains(&fact.said)
                }) {
                    self.facts.supersede(&person);
                }
                self.record_statement(input.fact(Kind::Place, name));
            }
        }
    }

    fn count(&self, kind: Kind) -> usize {
        self.facts.current().filter(|fact| fact.kind == kind).count()
    }

    /// The kind of statement that a caller's clause is, and where its cue is.
    fn of_caller(&self, input: Input<'_>, clause: &Range<usize>) -> Option<(Kind, usize)> {
        let line = input.line;
        let cue = |tag| {
            line.hits(clause.clone(), tag).find(|hit| {
                !is_negated(line, hit.start) && !line.within(hit.start, &[Tag::Courtesy, Tag::Idiom, Tag::Correction])
            })
        };
        // Late in a call, "fuite" or "coupé" is more often a story than a new problem.
        let is_reported = self.question.act == DialogueAct::Open || self.caller_turns < EARLY_TURNS;
        let problem = cue(Tag::Problem)
            .filter(|hit| (is_reported || !hit.is(Qualifier::Weak)) && self.count(Kind::Problem) < PROBLEMS_MAX);
        let reason = cue(Tag::Reason);
        if reason.or(problem).is_some() {
            let reasons = self.count(Kind::Reason);
            let is_new_matter = self.question.act == DialogueAct::Open
                && self.facts.latest(|f| f.kind == Kind::Reason && f.message == Some(input.index)).is_none();
            let is_reason = match reason {
                Some(hit) if hit.is(Qualifier::Sure) => reasons == 0 || is_new_matter,
                Some(_) if is_new_matter => true,
                _ => reasons == 0 && (self.caller_turns < EARLY_TURNS || is_new_matter),
            };
            if is_reason && reasons < REASONS_MAX && !line.has_in(clause.clone(), Tag::Signal) {
                return reason.or(problem).map(|hit| (Kind::Reason, hit.start));
            }
        }
        let is_question = line.is_question(clause);
        let kinds =
            [(Tag::Preference, Kind::Preference), (Tag::Decision, Kind::Decision), (Tag::Commitment, Kind::Commitment)];
        let stated = kinds
            .into_iter()
            .filter(|_| !is_question)
            .find_map(|(tag, kind)| Some((kind, cue(tag).filter(|hit| !hit.is(Qualifier::Agent))?.start)));
        stated.or(problem.map(|hit| (Kind::Problem, hit.start)))
    }

    /// Supersedes the preference that this one changes.
    fn supersede_changed(&mut self, input: Input<'_>, new: &Fact, clause: &Range<usize>) {
        let line = input.line;
        let changes_mind = line.has(Tag::Correction);
        if new.kind != Kind::Preference {
            return;
        }
        let cue_end = line.hits(clause.clone(), Tag::Preference).next().map_or(clause.start, |hit| hit.end);
        let words = keywords_in(line, cue_end..clause.end);
        let is_changed = |old: &Fact| {
            let is_rival = old.kind == new.kind && old.source == new.source && old.value != new.value;
            let shares_words = || keywords(&old.value, &input.setting.locale).iter().any(|word| words.contains(word));
            let is_alike = old.label == new.label;
            match (&old.label, &new.label) {
                (Some(old), Some(new)) => is_rival && old == new,
                _ => is_rival && changes_mind && (is_alike || self.recent.contains(&old.message) || shares_words()),
            }
        };
        if let Some(old) = self.facts.latest(is_changed) {
            self.facts.supersede(&old);
        }
    }
}

fn of_agent(line: &Line<'_>, clause: &Range<usize>) -> Option<(Kind, usize)> {
    // "C'est confirmé" does not say what is.
    let is_void = clause.len() <= 3 || line.is_question(clause) || line.has_in(clause.clone(), Tag::Proposal);
    let cue = |tag| {
        line.hits(clause.clone(), tag)
            .find(|hit| !is_void && !is_negated(line, hit.start) && !line.is(hit.end, Tag::Negation))
    };
    cue(Tag::Commitment)
        .map(|hit| (Kind::Commitment, hit.start))
        .or_else(|| cue(Tag::Done).map(|hit| (Kind::Decision, hit.start)))
}

/// A clause in the future tense that has a due date, whatever its verb: "the loss adjuster will visit on Monday".
fn dated_promise(input: Input<'_>, clause: &Range<usize>, found: &[Candidate]) -> Option<(Kind, usize)> {
    let line = input.line;
    let is_future = |&at: &usize| {
        let has_ending = line.language.rules.future_endings.iter().any(|ending| line.word(at).ends_with(ending));
        // "It will be £20 on Monday" describes, and promises nothing.
        match line.hit(at, Tag::Status).filter(|hit| hit.is(Qualifier::Future)) {
            Some(auxiliary) => {
                !line.within(at, &[Tag::Is, Tag::Lead, Tag::Request]) && !line.is(auxiliary.end, Tag::Negation)
            }
            None => has_ending && line.word(at).len() > 4 && !line.is_proper(at) && !line.is(at + 1, Tag::Negation),
        }
    };
    let is_open = line.is_question(clause) || line.has_in(clause.clone(), Tag::Proposal);
    let verb = clause.clone().find(is_future).filter(|_| !is_open)?;
    due(input, clause, found).map(|_| (Kind::Commitment, verb))
}

/// Whether a clause only announces a request: "j'aurais voulu vous poser une question".
fn is_preamble(line: &Line<'_>, mut clause: Range<usize>, found: &[Candidate]) -> bool {
    let says_more = |at| {
        is_content(line, at)
            && !line.within(at, &[Tag::Reason, Tag::Status, Tag::Intro])
            && found.iter().all(|value| value.kind != Kind::Name || !value.span.contains(&at))
    };
    line.has_status(clause.clone(), Qualifier::Preamble) && !clause.any(says_more)
}

pub fn is_negated(line: &Line<'_>, at: usize) -> bool {
    let before = line.back(at, 2);
    before
        .clone()
        .any(|word| line.follows(word + 1, Tag::Negation) && !line.gap(word + 1).is_break() && !line.gap(at).is_break())
}

/// The words of a statement, without the greeting and the name that may open it.
pub fn statement_text(line: &Line<'_>, mut clause: Range<usize>, cue: usize, found: &[Candidate]) -> String {
    // A statement is stored, so it stops short of a national id, in whatever words that was said.
    for id in found.iter().filter(|id| id.kind == Kind::Identifier) {
        let is_inside = id.span.start < clause.end && clause.start < id.span.end;
        if is_inside && is_national_id(&id.value, id.label.as_deref(), line.said(id.span.clone())) {
            clause = if id.span.start > cue { clause.start..id.span.start } else { id.span.end..clause.end };
        }
    }
    let after_name =
        found.iter().rfind(|name| name.kind == Kind::Name && name.span.end <= cue).map_or(0, |name| name.span.end);
    let mut start = after_name.max(clause.start);
    if cue > start + LEAD_TOKENS_MAX {
        let near = cue - LEAD_TOKENS_MAX..=cue;
        let after_pause = near.clone().find(|&at| line.gap(at).is_break());
        start = after_pause.or_else(|| near.into_iter().find(|&at| !line.gap(at).is_tight())).unwrap_or(cue);
    }
    let limit = if cue > start { cue } else { clause.end - 1 };
    loop {
        let lead = line.hit(start, Tag::Lead).filter(|lead| lead.is(Qualifier::Empty)).map_or(start, |lead| lead.end);
        let greeted = if line.follows(start, Tag::Courtesy) { line.skip(lead, Tag::Title) } else { lead };
        let next = line.skip_all(greeted, &[Tag::Filler, Tag::Courtesy, Tag::Yes, Tag::And, Tag::But]);
        if next <= start || next > limit {
            return truncated(line.said(start..clause.end));
        }
        start = next;
    }
}

fn due(input: Input<'_>, clause: &Range<usize>, found: &[Candidate]) -> Option<jiff::civil::Date> {
    let today = input.setting.started_at.date();
    let dates = found.iter().filter(|c| c.kind == Kind::Date && clause.contains(&c.span.start));
    let named = dates.filter_map(|date| date.value.parse().ok()).filter(|&date| date >= today).max();
    let later_today = || input.line.hits(clause.clone(), Tag::VagueDay).any(|day| day.number == 0).then_some(today);
    named.or_else(|| find::due_date(input.line, clause.clone(), today)).or_else(later_today)
}

/// The topic of a preference. A later preference on the same topic replaces it.
fn preference_topic(line: &Line<'_>, clause: &Range<usize>) -> Option<&'static str> {
    let has = |tag| line.has_in(clause.clone(), tag);
    let topics: [(&[Tag], _); 3] = [
        (&[Tag::Channel], "contact"),
        (&[Tag::DayPart, Tag::Hour, Tag::Noon], "time of day"),
        (&[Tag::Weekday, Tag::Day], "day"),
    ];
    topics.into_iter().find(|(tags, _)| tags.iter().copied().any(has)).map(|(_, topic)| topic)
}
