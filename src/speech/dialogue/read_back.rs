//! Detects the agent reading the caller's values back. Right or wrong, a read-back never becomes a new fact.

use std::sync::Arc;

use strsim::normalized_levenshtein;

use super::correction::characters;
use super::question::ReadBack;
use super::values::is_same_value;
use super::{Input, State};
use crate::speech::find::Candidate;
use crate::speech::words::{Mode, Run, Spelling, Tag, fold};
use crate::speech::{Fact, Kind, Source};

/// At this similarity or above, the agent's value is a wrong read-back of the caller's and not a new value.
const VALUE_LIKENESS: f64 = 0.6;
const NAME_LIKENESS: f64 = 0.7;
/// A message this short that holds the caller's value does nothing but repeat it.
const REPETITION_TOKENS_MAX: usize = 8;
/// How many strings of digits in one message are compared with the facts.
const RUNS_MAX: usize = 8;

impl ReadBack {
    fn new(fact: &Arc<Fact>, heard: &str, is_right: bool) -> Self {
        Self { fact: Arc::clone(fact), misheard: (!is_right).then(|| heard.to_owned()) }
    }
}

impl State {
    /// Finds the caller's values that this message reads back, and removes them from `found`.
    pub(super) fn read_backs(&self, input: Input<'_>, found: &mut Vec<Candidate>) -> Vec<ReadBack> {
        let mut all = Vec::new();
        let runs = if input.line.numbers.is_empty() { Vec::new() } else { Run::all(input.line, Mode::Code, &|_| true) };
        for run in runs.iter().filter(|run| run.text.len() >= 4).take(RUNS_MAX) {
            let overlaps = |value: &Candidate| value.span.start < run.span.end && run.span.start < value.span.end;
            if let Some(read_back) = self.code_read_back(input, run, found.iter().find(|value| overlaps(value))) {
                all.push(read_back);
                found.retain(|value| !overlaps(value));
            }
        }
        found.retain(|value| self.value_read_back(input, value).map(|read_back| all.push(read_back)).is_none());
        all.extend(self.name_read_back(input, found));
        all.dedup_by(|a, b| a.fact == b.fact);
        all
    }

    fn caller_facts(&self) -> impl Iterator<Item = &Arc<Fact>> {
        self.facts.current().filter(|fact| fact.source == Source::Caller)
    }

    /// Codes are compared by their characters, since the agent repeats them without a cue. `value` is the run's
    /// candidate.
    fn code_read_back(&self, input: Input<'_>, run: &Run, value: Option<&Candidate>) -> Option<ReadBack> {
        let is_other = |fact: &Fact| {
            value.is_some_and(|value| {
                let has_other_label = value.label.is_some() && fact.label.is_some() && value.label != fact.label;
                has_other_label || matches!(value.kind, Kind::Amount | Kind::Date | Kind::Time)
            })
        };
        let likeness = |fact: &Fact| {
            if fact.kind.is_dictated() && fold(&fact.value) == fold(&run.text) {
                return Some(1.0);
            }
            let may_be_misheard = self.recent.contains(&fact.message) && !is_other(fact);
            may_be_misheard.then(|| Some(normalized_levenshtein(&characters(fact, input.setting)?, &run.text)))?
        };
        let alike = self
            .caller_facts()
            .filter_map(|fact| Some((likeness(fact).filter(|&likeness| likeness >= VALUE_LIKENESS)?, fact)));
        alike.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(likeness, fact)| ReadBack::new(fact, &run.text, likeness >= 1.0))
    }

    fn value_read_back(&self, input: Input<'_>, value: &Candidate) -> Option<ReadBack> {
        let of_kind = || {
            self.caller_facts()
                .filter(|fact| fact.kind == value.kind || (fact.kind, value.kind) == (Kind::BirthDate, Kind::Date))
        };
        if let Some(fact) = of_kind().find(|fact| is_same_value(fact.kind, &fact.value, &value.value)) {
            return Some(ReadBack::new(fact, &value.value, true));
        }
        let head = |value: &str| fold(value.split(',').next().unwrap_or_default());
        let line = input.line;
        let is_check =
            (line.has(Tag::ReadBack) || line.text.contains('?')) && !line.has(Tag::Proposal) && !line.has(Tag::Status);
        let is_misheard = |fact: &&Arc<Fact>| {
            // The agent's own date or price is often near the caller's.
            let may_be_own = matches!(fact.kind, Kind::Date | Kind::Time | Kind::Amount | Kind::Person);
            let has_other_label = value.label.is_some() && fact.label != value.label && fact.kind != Kind::BirthDate;
            self.recent.contains(&fact.message)
                && !has_other_label
                && normalized_levenshtein(&head(&fact.value), &head(&value.value)) >= VALUE_LIKENESS
                && (!may_be_own || (only_repeats(input) && is_check && !self.negotiation.caller_objected))
        };
        of_kind().find(is_misheard).map(|fact| ReadBack::new(fact, &value.value, false))
    }

    fn name_read_back(&self, input: Input<'_>, found: &mut Vec<Candidate>) -> Option<ReadBack> {
        let line = input.line;
        let name = self.caller_facts().find(|fact| fact.kind == Kind::Name)?;
        let words: Vec<String> = name.value.split([' ', '-']).map(fold).collect();
        let is_alike = |said: &str| words.iter().any(|word| normalized_levenshtein(word, &fold(said)) >= NAME_LIKENESS);
        found.retain(|value| {
            value.kind != Kind::Person || value.label.is_some() || !value.value.split([' ', '-']).all(is_alike)
        });
        let checks = only_repeats(input) && (line.has(Tag::ReadBack) || line.text.contains('?'));
        if !checks || !self.recent.contains(&name.message) {
            return None;
        }
        let spelled =
            (0..line.len()).find_map(|at| Spelling::read(line, at, false)).map(|spelling| fold(&spelling.text));
        let said = (0..line.len()).filter(|&at| line.word(at).len() > 2 && !line.is(at, Tag::Stop));
        let heard: Vec<String> =
            spelled.into_iter().chain(said.map(|at| line.word(at).to_owned())).filter(|word| is_alike(word)).collect();
        (!heard.is_empty())
            .then(|| ReadBack::new(name, &heard.join(" "), heard.iter().all(|word| words.contains(word))))
    }
}

fn only_repeats(input: Input<'_>) -> bool {
    input.line.has(Tag::ReadBack) || input.line.len() <= REPETITION_TOKENS_MAX
}
