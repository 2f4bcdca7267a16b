//! Read-only access to a call, for the platform, the call record and the light model's jobs.

use std::sync::Arc;

use super::{Action, Call, Edit, EditAuthor, EditOp, FieldValue, Message, Pin, Policy};
use crate::speech::{Fact, PrivacyRequest, Setting};
use crate::summary::{Line, Summary};

/// The size of the brief that a person reads before taking a call over.
const BRIEF_TOKENS: u32 = 400;

impl Call {
    /// Its settings.
    pub fn policy(&self) -> &Policy {
        &self.policy
    }

    /// Its locale and clock.
    pub fn setting(&self) -> &Setting {
        &self.setting
    }

    /// Every fact, superseded ones included: first those from outside the dialogue, then the others, oldest first.
    pub fn all_facts(&self) -> impl Iterator<Item = &Arc<Fact>> {
        self.memory.added_facts().iter().chain(self.history.facts())
    }

    /// The current facts.
    pub fn facts(&self) -> impl Iterator<Item = &Fact> {
        self.all_facts().map(Arc::as_ref).filter(|fact| fact.stands())
    }

    /// The corrections in force that concern a fact, oldest first.
    pub(crate) fn edits_of<'a>(&'a self, fact: &'a Fact) -> impl Iterator<Item = &'a Edit> {
        self.history.edits().iter().map(Arc::as_ref).filter(move |edit| match &edit.op {
            EditOp::Add(added) => (added.kind, &added.value) == (fact.kind, &fact.value),
            op => op.target().is_some_and(|name| name.names(fact)),
        })
    }

    /// Who set a field's value, unless rules or a tool call filled it.
    pub(crate) fn field_editor(&self, field: &FieldValue) -> Option<EditAuthor> {
        self.history.field_edit(&field.path, Some(field)).map(|edit| edit.author)
    }

    /// How many facts count towards `limits.added_facts`.
    pub fn added_fact_count(&self) -> usize {
        self.memory.added_facts().len()
    }

    /// The action log: the tool calls that have run or may be running.
    pub fn actions(&self) -> impl Iterator<Item = &Action> {
        self.history.actions().iter().filter(|action| self.history.is_in_effect(action))
    }

    /// The messages, masked, by position.
    pub fn messages(&self) -> impl ExactSizeIterator<Item = &Message> + DoubleEndedIterator {
        self.history.messages().iter().map(|stored| &stored.message)
    }

    /// The message at a position.
    pub fn message(&self, index: usize) -> Option<&Message> {
        self.history.messages().get(index).map(|stored| &stored.message)
    }

    pub(crate) fn instructions(&self) -> impl Iterator<Item = &super::Instruction> {
        self.pinned.instructions()
    }

    /// The tools that its prompts offer.
    pub(crate) fn tools(&self) -> &Arc<[crate::prompt::Tool]> {
        self.pinned.tools()
    }

    /// The pins.
    pub fn pins(&self) -> impl Iterator<Item = &Pin> {
        self.pinned.pins()
    }

    /// Whether a payment is in progress.
    pub fn in_payment(&self) -> bool {
        self.payment
    }

    /// What the caller has asked about their data. It follows the transcript, so a revision can undo it.
    pub(crate) fn privacy_request(&self) -> Option<PrivacyRequest> {
        self.history.privacy_request()
    }

    /// How many compactions have come into force.
    pub fn compaction_count(&self) -> u32 {
        self.compactions.count()
    }

    /// What was said and done from this position on.
    pub fn transcript(&self, from: usize) -> Vec<Line> {
        self.history.transcript(from..self.history.len(), self.wording)
    }

    /// What the two parties heard each other say, with the position of each message.
    pub(crate) fn spoken(&self) -> impl DoubleEndedIterator<Item = (usize, crate::speech::Speaker, &str)> {
        let heard = self.history.messages().iter().enumerate().filter(|(_, stored)| stored.was_heard());
        heard.filter_map(|(index, stored)| Some((index, stored.message.role.speaker()?, stored.spoken())))
    }

    /// The whole call so far in a few lines, for whoever takes it over.
    pub fn brief(&self) -> Summary {
        self.summarise_for_person(BRIEF_TOKENS)
    }
}
