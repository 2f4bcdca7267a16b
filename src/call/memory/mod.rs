//! What a call remembers once its turns have left the prompt: facts, actions, the summary's lines and a search index.
//!
//! Facts found in speech belong to the history, because an amendment can change them. Other facts are held here.

mod detail;
mod recall;
mod render;
pub mod summary;

use std::borrow::Cow;
use std::sync::Arc;

pub use detail::details;
use recall::Index;
use render::{EvictedAction, FactLines};

use super::ToolRules;
use super::block::{Counted, Frame};
use super::history::{Action, History};
use crate::speech::{Fact, Kind, Locale, Source};

/// The facts added from outside the dialogue, and the caches from which the memory and recall blocks are built.
#[derive(Debug, Clone, Default)]
pub struct Memory {
    added_facts: Vec<Arc<Fact>>,
    lines: FactLines,
    index: Arc<Index>,
}

impl Memory {
    /// The facts from the platform, from a model, or from the record that the call continues.
    pub fn added_facts(&self) -> &[Arc<Fact>] {
        &self.added_facts
    }

    /// Adds a fact in place of any that it replaces. A fact with an empty value only removes.
    pub fn add_fact(&mut self, fact: Arc<Fact>) {
        self.added_facts.retain(|existing| !replaces(&fact, existing));
        self.added_facts.extend((!fact.value.is_empty()).then_some(fact));
    }

    pub fn remove_fact(&mut self, name: &super::FactName) {
        self.added_facts.retain(|fact| !name.names(fact));
    }

    /// Whether adding this fact would increase the number of added facts.
    pub fn would_grow(&self, fact: &Fact) -> bool {
        !fact.value.is_empty() && !self.added_facts.iter().any(|existing| replaces(fact, existing))
    }

    /// A copy with only the added facts that cite no message.
    pub fn without_facts_from_messages(&self) -> Self {
        let added_facts = self.added_facts.iter().filter(|fact| fact.message.is_none()).cloned().collect();
        Self { added_facts, ..Self::default() }
    }

    /// Discards what was derived from the message at `index`, which has changed.
    pub fn invalidate(&mut self, index: usize) {
        self.added_facts.retain(|fact| fact.message != Some(index as u32));
        if index < self.index.end() {
            self.index = Arc::default();
        }
    }

    /// Returns the memory block and the number of tokens that did not fit in it. Messages before `evicted` have left
    /// the prompt.
    pub fn render(
        &mut self,
        history: &History,
        rules: &ToolRules,
        evicted: usize,
        frame: &Frame,
        tokens_max: u32,
    ) -> (Option<Counted>, u32) {
        // Facts that arrive during a tool loop are left out, so that the block stays the same until the loop ends.
        let frozen_at = history.tool_loop_start().map_or(usize::MAX, |start| start.max(evicted));
        let facts = self.added_facts.iter().chain(history.facts());
        let facts: Vec<_> = facts.filter(|fact| fact.stands() && precedes(fact, frozen_at)).collect();

        let has_left =
            |action: &Action| action.result.unwrap_or(action.message) < evicted && history.is_in_effect(action);
        let all = history.actions();
        let describe = |(position, action)| EvictedAction {
            action,
            earlier: &all[..position],
            irreversible: rules.is_irreversible(&action.call.name),
        };
        let actions: Vec<_> = all.iter().enumerate().filter(|(_, action)| has_left(action)).map(describe).collect();
        self.lines.render(&facts, &actions, evicted, frame, tokens_max)
    }

    /// The keywords of the words in which a fact was said.
    pub fn keywords(&self, fact: &Arc<Fact>, locale: &Locale) -> Cow<'_, [u32]> {
        self.lines.keywords(fact, locale)
    }
}

/// Whether a fact comes from a message before `end`, or from no message.
pub fn precedes(fact: &Fact, end: usize) -> bool {
    fact.message.is_none_or(|index| (index as usize) < end)
}

/// A platform fact replaces the one with the same kind and label, and so does a sentiment. Any other fact replaces only
/// its duplicate.
fn replaces(new: &Fact, existing: &Fact) -> bool {
    let same_slot = (new.source, new.kind, &new.label) == (existing.source, existing.kind, &existing.label);
    same_slot && (new.source == Source::Host || new.kind == Kind::Sentiment || new.value == existing.value)
}
