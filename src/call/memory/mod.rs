//! What a call remembers once its turns have left the prompt: facts, actions, the summary's lines and a search index.
//!
//! Facts found in speech belong to the history, because an amendment can change them. Other facts are held here.

mod detail;
pub mod line;
mod line_keywords;
mod recall;
mod render;
pub mod summary;

use std::sync::Arc;

use line_keywords::LineKeywords;
use recall::Index;
pub use render::Scope;

use crate::speech::{Fact, Kind, Source};

/// The facts added from outside the dialogue, and the index that recall searches.
#[derive(Debug, Clone, Default)]
pub struct Memory {
    added_facts: Vec<Arc<Fact>>,
    index: Arc<Index>,
    line_keywords: LineKeywords,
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

/// Whether prompts show a fact. The model judges the caller's mood better than rules do.
pub fn is_told(fact: &Fact) -> bool {
    fact.kind != Kind::Sentiment || fact.source == Source::Host
}
