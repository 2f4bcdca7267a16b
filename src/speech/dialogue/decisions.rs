//! Decisions: a proposal with the caller's answer, and the withdrawal of a decision that the caller takes back.

use std::sync::Arc;

use super::fact_list::{truncated_before, truncated_to};
use super::statements::statement_text;
use super::{Input, State};
use crate::speech::find::Candidate;
use crate::speech::search::keywords_in;
use crate::speech::words::{Hit, Line, Qualifier, Tag};
use crate::speech::{Fact, Kind, Source, Status, keywords};

/// The most bytes of an answer that are quoted after its question.
const ANSWER_BYTES_MAX: usize = 76;

impl State {
    /// Records a proposal and its answer as one value, so that the question is never shown without the answer.
    ///
    /// Only a bare yes or no is filed as such. Any other answer is quoted, since "d'accord, je le garde" may be a no.
    pub(super) fn record_answer(&mut self, input: Input<'_>, reply: Option<bool>, found: &[Candidate]) {
        let line = input.line;
        let is_choice = self.question.has_alternatives;
        let is_answer = reply.is_some() || (is_choice && !line.text.contains('?') && !line.has(Tag::Hold));
        let Some(proposal) = self.question.proposal.take().filter(|_| is_answer) else { return };
        let [yes, no] = &line.language.rules.answers;
        let (label, ending) = match reply.filter(|_| !is_choice && is_bare(line)) {
            Some(true) => (Some("accepted"), yes.clone()),
            Some(false) => (Some("declined"), no.clone()),
            None => {
                // A decision is stored, so it stops short of any reference, which may be a national id.
                let mut codes = found.iter().filter(|value| matches!(value.kind, Kind::Identifier | Kind::Iban));
                let aside = line.sentences().skip(1).find(|sentence| line.is_question(sentence)).map(|next| next.start);
                let end = codes.next().map(|code| code.span.start).into_iter().chain(aside).min().unwrap_or(line.len());
                let answer = truncated_to(line.said(line.skip_all(0, &[Tag::Filler])..end), ANSWER_BYTES_MAX);
                (None, format!("{}“{answer}”", line.language.rules.question_mark()))
            }
        };
        let asked = format!("{proposal}{}", line.language.rules.question_mark());
        let value = truncated_before(&proposal, &ending);
        let is_earlier_answer = |old: &Fact| old.kind == Kind::Decision && old.value.starts_with(&asked);
        if let Some(old) = self.facts.latest(|old| is_earlier_answer(old) && old.value != value) {
            self.withdraw(input, &old, Status::Superseded);
        }
        self.record_statement(Fact { label: label.map(str::to_owned), ..input.fact(Kind::Decision, value) });
    }

    /// If the caller changes their mind, withdraws the decision that they take back and records what they want now.
    pub(super) fn apply_change_of_mind(&mut self, input: Input<'_>, found: &[Candidate]) {
        let line = input.line;
        let is_here = |fact: &Fact| fact.message == Some(input.index);
        let new = self.facts.latest(|fact| fact.kind == Kind::Decision && is_here(fact));
        let is_retraction = |marker: &Hit| !marker.is(Qualifier::None) || new.is_some();
        let Some(marker) = line.all(Tag::Correction).find(is_retraction) else { return };
        let corrects_value =
            !found.is_empty() || self.facts.latest(|fact| is_here(fact) && !fact.kind.is_statement()).is_some();
        let words = keywords_in(line, marker.end..line.len());
        let is_taken_back = |old: &Fact| {
            let shares_words = || keywords(&old.value, &input.setting.locale).iter().any(|word| words.contains(word));
            let is_last = old.message == self.recent[0] && self.question.slots.is_empty() && !corrects_value;
            (old.kind, old.source) == (Kind::Decision, Source::Caller)
                && !is_here(old)
                && (is_last || (new.is_some() && (self.recent.contains(&old.message) || shares_words())))
        };
        let Some(old) = self.facts.latest(is_taken_back) else { return };
        self.withdraw(input, &old, Status::Withdrawn);
        if new.is_none() {
            let start = line.back(marker.start, 12).start;
            let clause = start..line.ahead(marker.end, 24).end.min(line.len());
            self.record_statement(input.fact(Kind::Decision, statement_text(line, clause, start, found)));
        }
    }

    /// Retires a decision, with what the agent promised or did in reply to it.
    fn withdraw(&mut self, input: Input<'_>, decision: &Fact, status: Status) {
        self.facts.update(decision, |fact| fact.status = status);
        let words = keywords(&decision.value, &input.setting.locale);
        let next_turn = self.recent.into_iter().flatten().filter(|&turn| Some(turn) > decision.message).min();
        let follows = |fact: &&Arc<Fact>| {
            let is_reply =
                fact.message < Some(next_turn.unwrap_or(input.index)) && self.recent.contains(&decision.message);
            let shares_words = || keywords(&fact.value, &input.setting.locale).iter().any(|word| words.contains(word));
            // What the agent has already done stays done until it says otherwise.
            (fact.kind, fact.source) == (Kind::Commitment, Source::Agent)
                && fact.message > decision.message
                && (is_reply || shares_words())
        };
        for promise in self.facts.current().filter(follows).cloned().collect::<Vec<_>>() {
            self.facts.update(&promise, |fact| fact.status = Status::Withdrawn);
        }
    }
}

/// Whether a message is only a yes or a no, with courtesy.
fn is_bare(line: &Line<'_>) -> bool {
    (0..line.len()).all(|at| line.within(at, &[Tag::Yes, Tag::No, Tag::Courtesy, Tag::Filler, Tag::Title, Tag::Lead]))
}
