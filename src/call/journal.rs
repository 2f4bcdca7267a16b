//! The journal from which a call is rebuilt. Entries record results, not requests, so replaying them calls no model and
//! makes no decision.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::block::Counted;
use super::edit::{Edit, EditAuthor};
use super::history::{Context, Understanding};
use super::{Annotation, Call, FieldSchema, Instruction, Message, Pin, Update};
use crate::prompt::{Tool, Usage};
use crate::speech::Fact;
use crate::summary::Summary;

/// One change to a call. This is a stored format: fields and variants may be added, never changed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Entry {
    /// The instructions were replaced.
    Instructions(Vec<Instruction>),
    /// The tools were replaced.
    Tools(Arc<[Tool]>),
    /// A pin was set or removed.
    Pin(Pin),
    /// The message at this position was appended or amended.
    Message(usize, Message),
    /// The retrieved text of the current turn was set.
    Retrieved(Vec<Arc<str>>),
    /// A fact came from outside the dialogue.
    Fact(Arc<Fact>),
    /// A payment began or ended.
    Payment(bool),
    /// The client's history now starts at this position.
    Segment(usize),
    /// A compaction is ready.
    Prepared(Compacted),
    /// The prepared compaction came into force.
    Swapped,
    /// The call has lost its earlier messages.
    Resumed,
    /// Lines were added to the prompt, which repeats them until the next compaction.
    Annotation(Annotation),
    /// The schema of the fields was set.
    FieldSchema(Arc<FieldSchema>),
    /// The usage of the reply at this position arrived after the reply.
    Usage(usize, Usage),
    /// The memory was corrected.
    Edit(Arc<Edit>),
    /// What the rules understood from the messages from this position on.
    Understood(usize, Vec<Arc<Understanding>>),
}

/// The outcome of a compaction, as the journal keeps it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Compacted {
    /// Messages before this position have left the prompt.
    pub evicted: usize,
    /// Results before this position are stubs.
    pub stubbed: usize,
    /// The summary of the evicted messages.
    pub summary: Option<Arc<Summary>>,
}

/// The changes that have not been written to the journal yet.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Changes {
    /// Entries to add.
    pub entries: Vec<Entry>,
    /// Earlier entries may hold digits that turned out to be card data: replace the journal by [`Call::snapshot`].
    pub rewrite: bool,
}

impl Call {
    /// Brings the call up to date with entries that another copy of it wrote.
    pub fn replay(&mut self, entries: impl IntoIterator<Item = Entry>) {
        // Only the latest retrieved text can still be shown, so the others are not counted.
        let mut retrieved = None;
        for entry in entries {
            match entry {
                Entry::Retrieved(_) => retrieved = Some(entry),
                Entry::Message(index, ref message) if self.opens_turn(index, message) => {
                    retrieved = None;
                    self.apply(entry);
                }
                _ => self.apply(entry),
            }
        }
        retrieved.into_iter().for_each(|entry| self.apply(entry));
        self.analyse_pending();
    }

    /// Takes the changes made since the last time.
    pub fn take_changes(&mut self) -> Changes {
        std::mem::take(&mut self.unsaved)
    }

    /// Takes over the unsaved changes of an outdated copy of this call: its settings, and any of its first
    /// `known_count` messages whose ids this copy lacks.
    pub fn adopt(&mut self, behind: &Self, unsaved: Vec<Entry>, known_count: usize) {
        let mut update = Update::default();
        let (mut missed, mut edits) = (Vec::new(), Vec::new());
        for entry in unsaved {
            match entry {
                Entry::Instructions(instructions) => update.instructions = Some(instructions),
                Entry::Tools(tools) => update.tools = Some(tools),
                Entry::FieldSchema(schema) => update.field_schema = Some(schema),
                Entry::Pin(pin) => update.pins.push(pin),
                Entry::Fact(fact) if fact.message.is_none() => update.facts.push(Fact::clone(&fact)),
                // A model's edit cites a position, at which this copy may have another message.
                Entry::Edit(edit) if edit.author == EditAuthor::Platform => {
                    update.facts.retain(|fact| edit.op.target().is_none_or(|name| !name.names(fact)));
                    edits.push(Edit::clone(&edit));
                }
                Entry::Payment(payment) => update.payment = Some(payment),
                // The message is read from the copy, because it may have been masked since the entry was made.
                Entry::Message(index, _) if index < known_count => missed.extend(behind.message(index)),
                _ => {}
            }
        }
        // A blind copy did not know whether a payment was in progress, so its messages are masked as if one was.
        let payment = self.payment;
        self.payment |= behind.blind && self.has_had_secrets();
        // Errors are ignored: these changes were never reported as durable, so the client will send them again.
        for message in missed {
            if message.id.as_deref().is_some_and(|id| self.history.position(id).is_none()) {
                self.ingest(vec![message.clone()].into()).ok();
            }
        }
        self.payment = payment;
        self.edit(edits);
        self.update(update).ok();
    }

    /// The shortest journal that rebuilds this call.
    pub fn snapshot(&self) -> Vec<Entry> {
        let mut entries = Vec::from_iter(self.resumed.then_some(Entry::Resumed));
        entries.push(Entry::Instructions(self.pinned.instructions().cloned().collect()));
        entries.push(Entry::Tools(self.pinned.tools().clone()));
        entries.extend(self.field_schema_entry());
        entries.extend(self.pinned.pins().cloned().map(Entry::Pin));
        entries.extend(
            self.history
                .messages()
                .iter()
                .enumerate()
                .map(|(index, stored)| Entry::Message(index, stored.message.clone())),
        );
        entries.push(Entry::Understood(0, self.history.understandings().to_vec()));
        entries.extend(self.history.edits().iter().cloned().map(Entry::Edit));
        entries.extend(self.memory.added_facts().iter().cloned().map(Entry::Fact));
        entries.push(Entry::Retrieved(self.retrieved.iter().map(|passage| passage.text.clone()).collect()));
        entries.extend(self.had_payment.then_some(Entry::Payment(true)));
        entries.extend([Entry::Payment(self.payment), Entry::Segment(self.segment)]);
        entries
            .extend(self.compactions.applied().iter().flat_map(|each| [Entry::Prepared(each.clone()), Entry::Swapped]));
        entries.extend(self.compactions.prepared().cloned().map(Entry::Prepared));
        entries.extend(self.annotations.iter().map(|(annotation, _)| Entry::Annotation(annotation.clone())));
        entries
    }

    /// The entries kept after an idle time-out: instructions, tools, field schema, pins and payment state, but none of the
    /// conversation.
    pub(crate) fn protections(&self) -> Vec<Entry> {
        let mut entries = vec![Entry::Resumed];
        entries.push(Entry::Instructions(self.pinned.instructions().cloned().collect()));
        entries.push(Entry::Tools(self.pinned.tools().clone()));
        entries.extend(self.field_schema_entry());
        entries.extend(self.pinned.pins().cloned().map(Entry::Pin));
        let leading = self.messages().take(self.history.leading().len()).cloned().enumerate();
        entries.extend(leading.map(|(index, message)| Entry::Message(index, message)));
        // A finished payment is recorded so that the call remembers that a resent history may hold secrets.
        entries.extend(self.has_had_secrets().then_some(Entry::Payment(true)));
        entries.push(Entry::Payment(self.payment));
        entries
    }

    /// Sets the usage of the reply at `index`, which changes nothing else.
    pub(crate) fn set_usage(&mut self, index: usize, usage: Usage) {
        self.record(Entry::Usage(index, usage));
    }

    /// Makes a change, and notes it for the journal.
    pub(super) fn record(&mut self, entry: Entry) {
        self.unsaved.entries.push(entry.clone());
        self.apply(entry);
    }

    pub(super) fn apply(&mut self, entry: Entry) {
        match entry {
            Entry::Instructions(instructions) => self.pinned.set_instructions(&instructions),
            Entry::Tools(tools) => self.pinned.set_tools(tools),
            Entry::Pin(pin) => self.pinned.set_pin(&pin, &self.wording.frames().quoted),
            Entry::Message(index, message) => {
                if index < self.history.len() {
                    self.invalidate(index);
                } else if self.opens_turn(index, &message) {
                    self.retrieved.clear();
                }
                let context = Context {
                    rules: &self.policy.tools,
                    wording: self.wording,
                    added_facts: self.memory.added_facts(),
                };
                self.history.put(index, message, context);
            }
            Entry::Retrieved(passages) => {
                self.retrieved = passages.iter().map(|text| Counted::paragraph(text)).collect()
            }
            Entry::Fact(fact) => self.memory.add_fact(fact),
            Entry::Payment(payment) => (self.payment, self.had_payment) = (payment, self.had_payment || payment),
            Entry::Segment(start) => self.segment = start.min(self.history.len()),
            Entry::Prepared(compacted) if compacted.evicted.max(compacted.stubbed) <= self.history.len() => {
                self.compactions.set_prepared(compacted);
            }
            Entry::Prepared(_) => {}
            Entry::Edit(edit) => {
                if let (EditAuthor::Platform, super::EditOp::Retire { fact, .. }) = (edit.author, &edit.op) {
                    self.memory.remove_fact(fact);
                }
                self.history.add_edit(edit);
            }
            Entry::Understood(from, understandings) => self.history.set_understandings(from, understandings),
            Entry::Swapped => {
                self.compactions.swap();
                self.annotations.compact(self.compactions.current().evicted, self.history.latest_caller());
            }
            Entry::Annotation(annotation) => self.annotations.add(annotation),
            Entry::Resumed => self.resumed = true,
            Entry::Usage(index, usage) => self.history.set_usage(index, usage),
            Entry::FieldSchema(schema) => self.history.set_field_schema(schema),
        }
    }

    fn opens_turn(&self, index: usize, message: &Message) -> bool {
        index >= self.history.len() && message.role == super::Role::Caller
    }

    /// Notes for the journal what has been understood since the last time. It must follow the entries of its messages.
    pub(super) fn record_understandings(&mut self) {
        let new = self.history.take_new_understandings();
        self.unsaved.entries.extend(new.map(|(from, understandings)| Entry::Understood(from, understandings)));
    }

    /// Analyses the new and amended messages. Returns whether any had to be masked.
    pub(super) fn analyse_pending(&mut self) -> bool {
        self.analyse_and_mask().is_some()
    }

    /// The same, but returns the position of the first message that had to be masked.
    pub(super) fn analyse_and_mask(&mut self) -> Option<usize> {
        let context =
            Context { rules: &self.policy.tools, wording: self.wording, added_facts: self.memory.added_facts() };
        self.history.analyse_pending(context).inspect(|first| self.invalidate(*first))
    }

    /// Discards what was made from the message at `index`, which has changed.
    fn invalidate(&mut self, index: usize) {
        self.compactions.invalidate(index);
        self.annotations.invalidate(index);
        self.memory.invalidate(index);
    }
}
