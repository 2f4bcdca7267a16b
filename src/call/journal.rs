//! What a call writes down. Entries are outcomes, not requests: reading them back calls no model and takes no decision.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::block::Counted;
use super::compaction::Compacted;
use super::history::Context;
use super::{Call, Instruction, Message, Pin, Update};
use crate::prompt::Tool;
use crate::speech::{Fact, Source};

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
    /// It came into force.
    Swapped,
    /// The call has lost its earlier messages.
    Resumed,
}

/// What a call has not handed to its journal yet.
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
        entries.into_iter().for_each(|entry| self.apply(entry));
        self.settle();
    }

    /// Takes the changes made since the last time.
    pub fn take_changes(&mut self) -> Changes {
        std::mem::take(&mut self.unsaved)
    }

    /// Takes over what a copy that fell behind could not write: its settings, and those of its first `known_count`
    /// messages whose ids this one lacks.
    pub fn adopt(&mut self, behind: &Self, unsaved: Vec<Entry>, known_count: usize) {
        let mut update = Update::default();
        let mut missed = Vec::new();
        for entry in unsaved {
            match entry {
                Entry::Instructions(instructions) => update.instructions = Some(instructions),
                Entry::Tools(tools) => update.tools = Some(tools),
                Entry::Pin(pin) => update.pins.push(pin),
                Entry::Fact(fact) if fact.message.is_none() => update.facts.push(Fact::clone(&fact)),
                Entry::Payment(payment) => update.payment = Some(payment),
                // The entry itself may predate a mask.
                Entry::Message(index, _) if index < known_count => missed.extend(behind.message(index)),
                _ => {}
            }
        }
        // A blind copy did not know when a payment was on.
        let payment = self.payment;
        self.payment |= behind.blind && self.has_had_secrets();
        // What no longer fits was never reported durable, so the client still has it to send.
        for message in missed {
            if message.id.as_deref().is_some_and(|id| self.history.position(id).is_none()) {
                self.hear(vec![message.clone()].into()).ok();
            }
        }
        self.payment = payment;
        self.update(update).ok();
    }

    /// The fewest entries that make this call again.
    pub fn snapshot(&self) -> Vec<Entry> {
        let mut entries = Vec::from_iter(self.resumed.then_some(Entry::Resumed));
        entries.push(Entry::Instructions(self.pinned.instructions().cloned().collect()));
        entries.push(Entry::Tools(self.pinned.tools().clone()));
        entries.extend(self.pinned.pins().cloned().map(Entry::Pin));
        entries.extend(
            self.history.messages.iter().enumerate().map(|(index, kept)| Entry::Message(index, kept.message.clone())),
        );
        entries.extend(self.added_facts.iter().cloned().map(Entry::Fact));
        entries.push(Entry::Retrieved(self.retrieved.iter().map(|passage| passage.text.clone()).collect()));
        entries.extend(self.had_payment.then_some(Entry::Payment(true)));
        entries.extend([Entry::Payment(self.payment), Entry::Segment(self.segment)]);
        entries
            .extend(self.compactions.applied.iter().flat_map(|each| [Entry::Prepared(each.clone()), Entry::Swapped]));
        entries.extend(self.compactions.prepared.clone().map(Entry::Prepared));
        entries
    }

    /// The entries that outlive an idle time-out: what protects the caller, and nothing that was said.
    pub(crate) fn protections(&self) -> Vec<Entry> {
        let mut entries = vec![Entry::Resumed];
        entries.push(Entry::Instructions(self.pinned.instructions().cloned().collect()));
        entries.push(Entry::Tools(self.pinned.tools().clone()));
        entries.extend(self.pinned.pins().cloned().map(Entry::Pin));
        let leading = self.messages().take(self.history.leading).cloned().enumerate();
        entries.extend(leading.map(|(index, message)| Entry::Message(index, message)));
        // A payment that began and ended is how a call remembers that a resent history may hold secrets.
        entries.extend(self.has_had_secrets().then_some(Entry::Payment(true)));
        entries.push(Entry::Payment(self.payment));
        entries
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
                } else if message.role == super::Role::Caller {
                    self.retrieved.clear();
                }
                let context =
                    Context { rules: &self.policy.tools, wording: self.wording, added_facts: &self.added_facts };
                self.history.place(index, message, context);
            }
            Entry::Retrieved(passages) => {
                self.retrieved = passages.iter().map(|text| Counted::paragraph(text)).collect()
            }
            Entry::Fact(fact) => {
                self.added_facts.retain(|held| !replaces(&fact, held));
                self.added_facts.extend((!fact.value.is_empty()).then_some(fact));
            }
            Entry::Payment(payment) => (self.payment, self.had_payment) = (payment, self.had_payment || payment),
            Entry::Segment(start) => self.segment = start.min(self.history.len()),
            Entry::Prepared(compacted) if compacted.evicted.max(compacted.stubbed) <= self.history.len() => {
                self.compactions.prepared = Some(compacted);
            }
            Entry::Prepared(_) => {}
            Entry::Swapped => self.compactions.swap(),
            Entry::Resumed => self.resumed = true,
        }
    }

    /// Derives all that follows from the messages placed. Tells whether any had to be masked.
    pub(super) fn settle(&mut self) -> bool {
        let context = Context { rules: &self.policy.tools, wording: self.wording, added_facts: &self.added_facts };
        self.history.settle(context).inspect(|first| self.invalidate(*first)).is_some()
    }

    /// Discards what was made from the message at `index`, which has changed.
    fn invalidate(&mut self, index: usize) {
        self.compactions.invalidate(index);
        self.added_facts.retain(|fact| fact.message != Some(index as u32));
        if index < self.index.end() {
            self.index = Arc::default();
        }
    }
}

/// The platform's facts are set by kind and label. Those of a model or of an earlier record only add up, but for
/// the caller's mood.
pub fn replaces(new: &Fact, held: &Fact) -> bool {
    let same_slot = (new.source, new.kind, &new.label) == (held.source, held.kind, &held.label);
    same_slot && (new.source == Source::Host || new.kind == crate::speech::Kind::Sentiment || new.value == held.value)
}
