//! What the rules understood from each message. It is journalled, so that every replica and every later release sees
//! the same memory, and so that loading a call reads only its latest messages.

use std::ops::{Not, Range};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use thin_vec::ThinVec;

use super::stored::{StoredMessage, prompt_text};
use super::{Context, History};
use crate::call::Signal;
use crate::call::fields::{FieldChange, Fields};
use crate::speech::{Fact, LastingState, Moment};

/// How many spoken messages the rules read, for context, before the first that has no understanding yet. Reading
/// them is most of the cost of a load.
const CONTEXT_MESSAGES: usize = 12;

/// How many of those they must have read before their state is good enough for a checkpoint. Only masking keeps its
/// context for more than ten messages.
const WARM_UP_MESSAGES: usize = 10;

/// How far back they are looked for, among tool calls and results.
const CONTEXT_POSITIONS_MAX: usize = 40;

/// What one message meant, and what it changed in the memory. This is a stored format.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Understanding {
    #[serde(skip_serializing_if = "is_ordinary")]
    moment: Moment,
    #[serde(skip_serializing_if = "Not::not")]
    courtesy: bool,
    #[serde(skip_serializing_if = "Not::not")]
    question: bool,
    #[serde(skip_serializing_if = "Not::not")]
    asks_fact: bool,
    #[serde(skip_serializing_if = "Not::not")]
    agrees: bool,
    #[serde(skip_serializing_if = "Not::not")]
    refers_back: bool,
    /// What must be masked next depends on this message or an earlier one, so reading cannot start after it.
    #[serde(skip_serializing_if = "Not::not")]
    masker_is_alert: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    question_span: Option<Range<u32>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cleaned: Option<Box<str>>,
    #[serde(skip_serializing_if = "ThinVec::is_empty")]
    signals: ThinVec<Signal>,
    /// The positions, in the list before this message, of the facts that it dropped or changed.
    #[serde(skip_serializing_if = "ThinVec::is_empty")]
    removed: ThinVec<usize>,
    /// The new and changed facts, each with its position in the list after this message.
    #[serde(skip_serializing_if = "ThinVec::is_empty")]
    added: ThinVec<(usize, Arc<Fact>)>,
    #[serde(skip_serializing_if = "ThinVec::is_empty")]
    fields: ThinVec<FieldChange>,
    #[serde(skip_serializing_if = "Option::is_none")]
    lasting: Option<Box<LastingState>>,
}

fn is_ordinary(moment: &Moment) -> bool {
    *moment == Moment::Ordinary
}

/// The memory between two messages.
pub(super) struct MemoryState {
    pub facts: Vec<Arc<Fact>>,
    fields: Option<Fields>,
    lasting: LastingState,
}

impl Understanding {
    fn new(stored: &StoredMessage, before: &MemoryState, history: &History) -> Self {
        let (mut removed, mut added, mut next) = (ThinVec::new(), ThinVec::new(), 0);
        for (position, fact) in history.dialogue.facts().iter().enumerate() {
            match before.facts[next..].iter().position(|old| old == fact) {
                Some(skipped) => {
                    removed.extend(next..next + skipped);
                    next += skipped + 1;
                }
                None => added.push((position, fact.clone())),
            }
        }
        removed.extend(next..before.facts.len());
        let fields = history.fields.iter().zip(&before.fields);
        Self {
            moment: stored.moment,
            courtesy: stored.courtesy,
            question: stored.question,
            asks_fact: stored.asks_fact,
            agrees: stored.agrees,
            refers_back: stored.refers_back,
            masker_is_alert: history.dialogue.masker_is_alert(),
            question_span: stored.question_span.clone(),
            cleaned: stored.cleaned.clone(),
            signals: stored.signals.clone(),
            removed,
            added,
            fields: fields.flat_map(|(after, before)| after.changes_since(before)).collect(),
            lasting: Some(history.dialogue.lasting_state()).filter(|now| *now != before.lasting).map(Box::new),
        }
    }

    fn apply(&self, stored: &mut StoredMessage, memory: &mut MemoryState) {
        (stored.moment, stored.courtesy, stored.question) = (self.moment, self.courtesy, self.question);
        (stored.asks_fact, stored.agrees, stored.refers_back) = (self.asks_fact, self.agrees, self.refers_back);
        (stored.question_span, stored.signals) = (self.question_span.clone(), self.signals.clone());
        if stored.cleaned != self.cleaned {
            stored.set_cleaned(self.cleaned.clone());
        }
        for position in self.removed.iter().rev() {
            if *position < memory.facts.len() {
                memory.facts.remove(*position);
            }
        }
        for (position, fact) in &self.added {
            memory.facts.insert(memory.facts.len().min(*position), fact.clone());
        }
        if let Some(fields) = &mut memory.fields {
            self.fields.iter().for_each(|change| fields.apply(change));
        }
        if let Some(lasting) = &self.lasting {
            memory.lasting.clone_from(lasting);
        }
    }
}

/// The understandings of a call's first messages, by position.
#[derive(Debug, Clone, Default)]
pub(super) struct Understandings {
    all: Vec<Arc<Understanding>>,
    /// How many of them the journal has.
    journalled: usize,
    /// The rules have skipped messages, and lack their context until they reach this position.
    pub cold_until: usize,
}

impl Understandings {
    /// Discards those of the message at `index`, which has changed, and of the later ones.
    pub fn discard_from(&mut self, index: usize) {
        self.all.truncate(index);
        self.journalled = self.journalled.min(index);
    }
}

impl History {
    pub fn understandings(&self) -> &[Arc<Understanding>] {
        &self.understandings.all
    }

    /// The understandings that the journal lacks, and the position of the first.
    pub fn take_new_understandings(&mut self) -> Option<(usize, Vec<Arc<Understanding>>)> {
        let Understandings { all, journalled, .. } = &mut self.understandings;
        let from = std::mem::replace(journalled, all.len());
        (from < all.len()).then(|| (from, all[from..].to_vec()))
    }

    /// Takes understandings from the journal. After a gap they are ignored, and those messages are read again.
    pub fn set_understandings(&mut self, from: usize, stored: Vec<Arc<Understanding>>) {
        if from <= self.understandings.all.len() && from + stored.len() <= self.len() {
            self.understandings.discard_from(from);
            self.understandings.all.extend(stored);
            self.understandings.journalled = self.understandings.all.len();
            self.rewind(from);
        }
    }

    pub(super) fn memory_state(&self) -> MemoryState {
        let (facts, lasting) = (self.dialogue.facts().to_vec(), self.dialogue.lasting_state());
        MemoryState { facts, fields: self.fields.clone(), lasting }
    }

    /// Applies the understandings of the pending messages without reading them, except for the latest few.
    pub(super) fn skip_understood(&mut self, context: Context<'_>) {
        let known = self.understandings.all.len();
        let earliest = known.saturating_sub(CONTEXT_POSITIONS_MAX).max(self.analysed);
        let is_spoken = |index: &usize| self[*index].message.role.speaker().is_some() && self[*index].was_heard();
        let start_of_last = |count: usize| (earliest..known).rev().filter(is_spoken).nth(count - 1).unwrap_or(earliest);
        let (end, warm) = (start_of_last(CONTEXT_MESSAGES), start_of_last(CONTEXT_MESSAGES - WARM_UP_MESSAGES));
        // A caller may be asked for a PIN and give it after any number of "one moment"s.
        let is_safe_start = |index: &usize| !self.understandings.all[index - 1].masker_is_alert;
        let Some(end) = (self.analysed + 1..=end).rfind(is_safe_start) else { return };
        self.dialogue.reset_masker();
        let mut memory = self.memory_state();
        for index in self.analysed..end {
            let stored = &mut self.messages[index];
            self.understandings.all[index].apply(stored, &mut memory);
            if std::mem::take(&mut stored.stale) {
                let text = prompt_text(&stored.message, context.wording);
                self.set_shown(index, text);
            }
        }
        self.restore(memory);
        (self.analysed, self.understandings.cold_until) = (end, warm.max(end + WARM_UP_MESSAGES));
    }

    /// Keeps what the rules have just understood from the message at `index`.
    ///
    /// If the message was understood before, perhaps by other rules, that understanding takes precedence.
    pub(super) fn keep_understanding(&mut self, index: usize, mut before: MemoryState) {
        match self.understandings.all.get(index) {
            Some(earlier) => {
                earlier.apply(&mut self.messages[index], &mut before);
                self.restore(before);
            }
            None => {
                let understanding = Understanding::new(&self.messages[index], &before, self);
                self.understandings.all.push(Arc::new(understanding));
            }
        }
    }

    fn restore(&mut self, memory: MemoryState) {
        self.dialogue.restore(memory.facts, memory.lasting);
        if let Some((fields, wanted)) = self.fields.as_mut().zip(memory.fields) {
            let changes: Vec<_> = wanted.changes_since(fields).collect();
            changes.iter().for_each(|change| fields.apply(change));
        }
    }
}
