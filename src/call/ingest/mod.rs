//! Takes a turn's input into the call. Everything is checked first, so a refused turn changes nothing.
//!
//! `by_id` and `align` turn the request's messages into a `Batch` of edits, which is then masked and applied.

mod align;
mod batch;
mod by_id;
mod continuation;
mod edits;
mod update;
mod validate;

use std::sync::Arc;

use batch::Batch;
pub use update::Update;

use super::block::Counted;
use super::journal::Entry;
use super::prompt::budget::Budget;
use super::redaction::without_cards;
use super::{Call, Error, Level, Message, Role, Signal, SignalKind};
use crate::tokens;

/// What has happened since the last turn.
#[derive(Debug, Clone, Default)]
pub struct Turn {
    /// The messages.
    pub messages: Messages,
    /// The id of the reply after which resent messages begin, if they are not the whole history.
    pub continues_from: Option<Arc<str>>,
    /// Changes that are applied before the messages.
    pub update: Update,
    /// Text that the platform retrieved for this turn, the most relevant first. It lasts until the caller speaks again.
    pub retrieved: Vec<Arc<str>>,
    /// The platform's own judgement of how sensitive the moment is. It overrides callmem's.
    pub sensitivity: Option<Level>,
    /// A window smaller than the policy's, for a model whose own tokenizer counts more.
    pub window_tokens: Option<u32>,
}

/// The two ways in which clients send messages.
#[derive(Debug, Clone)]
pub enum Messages {
    /// Only the new and changed messages. Their ids identify retries and amendments.
    Latest(Vec<Message>),
    /// The client's whole history after its instructions, which is aligned with the call's.
    Resent(Vec<Message>),
}

impl Messages {
    /// The messages, whichever way they were sent.
    pub fn as_slice(&self) -> &[Message] {
        let (Self::Latest(messages) | Self::Resent(messages)) = self;
        messages
    }
}

impl Default for Messages {
    fn default() -> Self {
        Self::Latest(Vec::new())
    }
}

impl From<Vec<Message>> for Turn {
    fn from(messages: Vec<Message>) -> Self {
        Self { messages: Messages::Latest(messages), ..Self::default() }
    }
}

/// A turn that has been ingested, and whose prompt has not been built yet.
#[derive(Debug)]
pub struct Ingested {
    /// The signals that its messages raised.
    pub signals: Vec<Signal>,
    /// The caller has just refused to be remembered. A retry gives the signal again, but is no new refusal.
    pub refuses_memory: bool,
    pub(super) budget: Budget,
    pub(super) level: Option<Level>,
}

impl Call {
    /// Stores a turn without building a prompt. This is the first half of [`Self::turn`].
    pub fn ingest(&mut self, turn: Turn) -> Result<Ingested, Error> {
        let update = self.check_update(turn.update)?;
        let retrieved = self.check_retrieved(&turn.retrieved)?;
        Error::check_size(
            || "messages".into(),
            turn.messages.as_slice().len(),
            "limits.call.messages_per_call",
            self.policy.limits.messages_per_call,
        )?;
        let mut batch = match turn.messages {
            Messages::Latest(messages) => self.match_by_id(messages)?,
            Messages::Resent(messages) => {
                let aligned = self.align(messages, turn.continues_from.as_deref())?;
                Batch { retries: Vec::new(), masked_until: self.unseen_until(&aligned), ..aligned }
            }
        };
        self.check_growth(&batch)?;
        let pinned_tokens = update.pinned.as_ref().unwrap_or(&self.pinned).tokens() + self.leading_tokens_after(&batch);
        let window =
            turn.window_tokens.map_or(self.policy.window_tokens, |smaller| smaller.min(self.policy.window_tokens));
        let budget = Budget::new(&self.policy, window, pinned_tokens)?;

        self.apply_update(update);
        if batch.reset {
            self.open_segment(&batch, budget);
        }
        let mut touched = std::mem::take(&mut batch.retries);
        let retired = self.history.retired_values();
        let placed = self.apply_batch(batch);
        self.edit(placed.iter().flat_map(|index| self.history.restorations(&retired, *index)).collect());
        let refuses =
            |index: &usize| self.history[*index].signals.iter().any(|signal| signal.kind == SignalKind::RefusesMemory);
        let refuses_memory = placed.iter().any(refuses);
        touched.extend(placed);
        touched.sort_unstable();
        touched.dedup();
        let is_unchanged = || {
            retrieved
                .iter()
                .map(|text| Counted::paragraph_text(text))
                .eq(self.retrieved.iter().map(|current| &*current.text))
        };
        if !retrieved.is_empty() && !is_unchanged() {
            self.record(Entry::Retrieved(retrieved));
        }
        let signals = touched.into_iter().flat_map(|index| self.history[index].signals.clone()).collect();
        Ok(Ingested { signals, refuses_memory, budget, level: turn.sensitivity })
    }

    fn check_retrieved(&self, passages: &[Arc<str>]) -> Result<Vec<Arc<str>>, Error> {
        let bytes = passages.iter().map(|passage| passage.len() + 1).sum();
        Error::check_size(|| "context".into(), bytes, "limits.call.text_bytes", self.policy.limits.text_bytes)?;
        Ok(passages.iter().filter(|passage| !passage.trim().is_empty()).map(without_cards).collect())
    }

    /// What the opening system and developer messages will cost once the edits are made.
    fn leading_tokens_after(&self, batch: &Batch) -> u32 {
        let mut costs: Vec<_> = self.history.leading().iter().map(|stored| stored.shown.tokens).collect();
        for (index, message) in batch.edits.iter().filter(|(_, message)| message.role.is_operator()) {
            if *index == costs.len() {
                costs.push(0);
            }
            if let Some(cost) = costs.get_mut(*index) {
                *cost = tokens::count(&message.text);
            }
        }
        costs.iter().map(|cost| tokens::PER_MESSAGE + cost).sum()
    }

    /// Starts a new segment after the client has reset its history, and evicts the old one. A history of one caller
    /// message evicts nothing, because some clients only ever send the latest message and rely on callmem for the rest.
    fn open_segment(&mut self, batch: &Batch, budget: Budget) {
        self.record(Entry::Segment(self.history.len()));
        if !matches!(batch.edits.as_slice(), [(_, only)] if only.role == Role::Caller) {
            self.evict_before(self.history.len(), budget);
        }
    }

    /// Applies the edits, and journals the messages after they are masked. Returns their positions.
    fn apply_batch(&mut self, batch: Batch) -> Vec<usize> {
        let mut positions = Vec::with_capacity(batch.edits.len());
        // A new message is only journalled once it is masked, so masking it leaves nothing to overwrite.
        let journalled_count = self.history.len();
        let is_journalled = |masked: usize| masked < journalled_count;
        for (index, mut message) in batch.edits {
            // Earlier messages are analysed first, so that their secrets can be masked in this one.
            if message.role != Role::Caller && index >= self.history.len() {
                self.unsaved.rewrite |= self.analyse_and_mask().is_some_and(is_journalled);
            }
            let is_current = index >= self.history.len()
                || (message.role == Role::Caller && Some(index) >= self.history.latest_caller());
            let is_unseen = (self.history.len()..batch.masked_until).contains(&index);
            let in_payment = self.payment || is_unseen;
            message.mask_digits |= in_payment && message.role.speaker().is_some() && is_current;
            let result = (message.role == Role::Tool && !is_unseen).then(|| message.text.clone());
            let masked = self.history.redact(index, &mut message, in_payment);
            self.apply(Entry::Message(index, message));
            self.history.remember_secrets(index, masked, result);
            positions.push(index);
        }
        self.unsaved.rewrite |= self.analyse_and_mask().is_some_and(is_journalled);
        let stored = |index: &usize| Entry::Message(*index, self.history[*index].message.clone());
        self.unsaved.entries.extend(positions.iter().map(stored));
        if !positions.is_empty() {
            self.record_understandings();
        }
        positions
    }

    /// The position before which the new messages of a resent history are masked as if in a payment.
    ///
    /// The client resends messages unmasked. If the call has lost them or never saw them, it cannot tell which of them
    /// were said during a payment.
    fn unseen_until(&self, batch: &Batch) -> usize {
        let new = || batch.edits.iter().filter(|(index, _)| *index >= self.history.len());
        let mut since_caller = new().skip_while(|(_, message)| message.role != Role::Caller);
        let was_answered_elsewhere = since_caller.any(|(_, message)| message.role == Role::Agent);
        let is_lost = batch.reset || (self.resumed && self.history.latest_caller().is_none());
        if !(is_lost || was_answered_elsewhere) || !self.has_had_secrets() {
            return 0;
        }
        match new().rfind(|(_, message)| !message.role.is_operator()) {
            Some((index, last)) if last.role == Role::Caller => *index,
            _ => usize::MAX,
        }
    }

    /// A copy of the call, masked as if a payment had been in progress from the start, and not compacted.
    pub(super) fn masked_copy(&self) -> Self {
        let mut copy = Self::new(self.policy.clone(), self.setting.clone());
        copy.pinned = self.pinned.clone();
        copy.profile.clone_from(&self.profile);
        copy.memory = self.memory.without_facts_from_messages();
        let edits = self.messages().cloned().enumerate().collect();
        copy.apply_batch(Batch { edits, masked_until: usize::MAX, ..Batch::default() });
        copy.retrieved.clone_from(&self.retrieved);
        copy
    }
}
