//! Shows the memory to the light model, and applies the operations that come back.

use std::collections::HashSet;

use super::{Call, Edit, EditAuthor, EditOp, FactName, RetireCause};
use crate::review::{Operation, Retirement, Review};
use crate::speech::{self, Source};
use crate::summary::{Line, Summary, SummaryRequest};

/// The most facts that a model is shown. The latest are chosen, since it has seen the others before.
const FACTS_MAX: usize = 120;

impl Call {
    /// The memory, with what was said and done from this position on.
    pub fn review(&self, from: usize) -> Review {
        let summary = self.compactions.current().summary.filter(|_| from > self.history.leading().len());
        self.review_of(summary.as_deref().cloned(), self.transcript(from), Vec::new())
    }

    /// The memory, with the lines that a summary is to replace and those that stay in the prompt.
    pub fn review_for(&self, request: &SummaryRequest) -> Review {
        let end = request.transcript.last().map_or(self.compactions.current().evicted, |line| line.index as usize + 1);
        self.review_of(request.previous.clone(), request.transcript.clone(), self.transcript(end))
    }

    /// Applies a model's operations, however late they come, and returns how many were accepted.
    ///
    /// One is dropped if the message that it cites was amended since the model read it.
    pub fn apply_review(&mut self, review: &Review, operations: Vec<Operation>) -> usize {
        let is_unchanged = |index: u32| {
            let now =
                self.history.transcript(index as usize..(index as usize + 1).min(self.history.len()), self.wording);
            review.line(index).is_none_or(|read| now.first() == Some(read))
        };
        let edits = operations.into_iter().filter_map(|operation| self.edit_for(review, operation));
        let edits: Vec<_> = edits.filter(|edit| edit.cites.is_some_and(is_unchanged)).collect();
        edits.len() - self.edit(edits).len()
    }

    fn edit_for(&self, review: &Review, operation: Operation) -> Option<Edit> {
        let name = |fact: usize| review.facts.get(fact).map(FactName::of);
        let (cites, op) = match operation {
            Operation::Describe { fact, purpose, owner } => {
                (review.facts.get(fact)?.message, EditOp::Describe { fact: name(fact)?, purpose, owner })
            }
            Operation::Retire { fact, cause, line } => {
                let cause = match cause {
                    Retirement::Replaced => RetireCause::Replaced,
                    Retirement::Withdrawn => RetireCause::Withdrawn,
                    Retirement::Noise => RetireCause::Noise,
                    Retirement::Done => RetireCause::Done,
                };
                (Some(line), EditOp::Retire { fact: name(fact)?, cause })
            }
            Operation::SetField { path, value, line } => (Some(line), EditOp::SetField { path, value }),
            Operation::Add(mut fact) => {
                if !fact.kind.is_statement() {
                    fact.value = speech::slots::canonical(fact.kind, &fact.value, &self.setting)?;
                }
                (fact.message, EditOp::Add(fact))
            }
        };
        Some(Edit { author: EditAuthor::LightModel, cites, seen: review.message_count, op })
    }

    /// Whether a message from this position on gave a fact.
    pub(crate) fn has_facts_since(&self, start: usize) -> bool {
        self.all_facts().any(|fact| fact.message.is_some_and(|index| index as usize >= start))
    }

    pub(crate) fn is_courtesy(&self, index: usize) -> bool {
        self.history.messages().get(index).is_some_and(|stored| stored.courtesy)
    }

    fn review_of(&self, summary: Option<Summary>, transcript: Vec<Line>, later: Vec<Line>) -> Review {
        let editable = self.facts().filter(|fact| !matches!(fact.source, Source::Host | Source::Profile));
        let mut facts: Vec<_> = editable.cloned().collect();
        facts.sort_by_key(|fact| fact.message);
        // An edit names a fact by its kind and value, so the model must judge each of those once.
        let mut seen = HashSet::new();
        facts.retain(|fact| seen.insert((fact.kind, fact.value.clone())));
        facts.drain(..facts.len().saturating_sub(FACTS_MAX));

        let mut values: Vec<_> = self.all_facts().map(|fact| (fact.message, fact.value.clone())).collect();
        values.extend(self.all_facts().filter_map(|fact| Some((fact.message, fact.due?.to_string()))));
        values.extend(self.fields().into_iter().filter_map(|it| Some((it.message, it.value.as_str()?.to_owned()))));
        let (locale, date) = (self.setting.locale.clone(), self.setting.started_at.date());
        let (fields, message_count) = (self.fields_to_review(), self.history.len() as u32);
        Review { locale, date, message_count, facts, fields, summary, transcript, later, values }
    }
}
