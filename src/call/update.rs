//! Changes to a call that are not messages: instructions, tools, pins, facts, payment mode.

use std::sync::Arc;

use super::budget::Budget;
use super::journal::Entry;
use super::pinned::{self, Pinned};
use super::policy::{FACT_BYTES_MAX, NAME_BYTES_MAX};
use super::{Call, Error, Instruction, Pin, secrets};
use crate::prompt::Tool;
use crate::speech::{self, Fact};
use crate::tokens;

/// Changes to make. What is absent stays as it is.
#[derive(Debug, Clone, Default)]
pub struct Update {
    /// New instructions.
    pub instructions: Option<Vec<Instruction>>,
    /// New tools.
    pub tools: Option<Arc<[Tool]>>,
    /// Pins to set, or to remove if their text is empty.
    pub pins: Vec<Pin>,
    /// Facts to add. One from the platform replaces its last of that kind and label; an empty value removes that.
    pub facts: Vec<Fact>,
    /// Whether a payment is in progress.
    pub payment: Option<bool>,
}

/// An update that has passed its checks.
pub struct Checked {
    pub pinned: Option<Pinned>,
    entries: Vec<Entry>,
}

impl Call {
    /// Makes all of the changes, or none.
    pub fn update(&mut self, update: Update) -> Result<(), Error> {
        let checked = self.check_update(update)?;
        if let Some(pinned) = &checked.pinned {
            Budget::new(&self.policy, self.policy.window_tokens, pinned.tokens() + self.leading_tokens())?;
        }
        self.apply_update(checked);
        Ok(())
    }

    /// The cost of the system and developer messages that open the call.
    pub(super) fn leading_tokens(&self) -> u32 {
        self.history.messages[..self.history.leading].iter().map(|kept| tokens::PER_MESSAGE + kept.shown.tokens).sum()
    }

    pub(super) fn check_update(&self, update: Update) -> Result<Checked, Error> {
        let limits = &self.policy.limits;
        let mut entries = Vec::new();
        // Clients send the same instructions and tools on every turn: only a change is counted or journalled.
        let mut changed: Option<Pinned> = None;
        if let Some(instructions) = update.instructions.filter(|new| !new.iter().eq(self.pinned.instructions())) {
            pinned::check_instructions(&instructions, limits)?;
            changed.get_or_insert_with(|| self.pinned.clone()).set_instructions(&instructions);
            entries.push(Entry::Instructions(instructions));
        }
        if let Some(tools) = update.tools.filter(|new| new != self.pinned.tools()) {
            pinned::check_tools(&tools, limits)?;
            changed.get_or_insert_with(|| self.pinned.clone()).set_tools(tools.clone());
            entries.push(Entry::Tools(tools));
        }
        pinned::check_pins(&update.pins, limits)?;
        for mut pin in update.pins {
            pin.text = secrets::without_cards(&pin.text);
            changed.get_or_insert_with(|| self.pinned.clone()).set_pin(&pin, &self.wording.frames().quoted);
            entries.push(Entry::Pin(pin));
        }
        if changed.as_ref().is_some_and(|pinned| pinned.pins().count() > limits.pins) {
            return Err(Error::Full { field: "pins", limit: "limits.call.pins", max: limits.pins });
        }
        entries.extend(self.check_facts(update.facts)?);
        entries.extend(update.payment.filter(|payment| *payment != self.payment).map(Entry::Payment));
        Ok(Checked { pinned: changed, entries })
    }

    fn check_facts(&self, facts: Vec<Fact>) -> Result<Vec<Entry>, Error> {
        let max = self.policy.limits.added_facts;
        let is_new = |fact: &&Fact| {
            !fact.value.is_empty() && !self.added_facts.iter().any(|held| super::journal::replaces(fact, held))
        };
        if facts.len() > max || self.added_facts.len() + facts.iter().filter(is_new).count() > max {
            return Err(Error::Full { field: "facts", limit: "limits.call.added_facts", max });
        }
        let check = |(position, mut fact): (usize, Fact)| {
            let field = |name: &str| format!("facts[{position}].{name}");
            Error::check_size(|| field("value"), fact.value.len(), "bytes in a fact", FACT_BYTES_MAX)?;
            Error::check_size(
                || field("label"),
                fact.label.as_ref().map_or(0, String::len),
                "bytes in a name",
                NAME_BYTES_MAX,
            )?;
            fact.value = without_card_data(fact.label.as_deref().unwrap_or_default(), fact.value);
            Ok(Entry::Fact(Arc::new(fact)))
        };
        facts.into_iter().enumerate().map(check).collect()
    }

    pub(super) fn apply_update(&mut self, checked: Checked) {
        if let Some(pinned) = checked.pinned {
            self.pinned = pinned;
        }
        for entry in checked.entries {
            match entry {
                // These were counted when they were checked.
                Entry::Instructions(_) | Entry::Tools(_) | Entry::Pin(_) => self.unsaved.entries.push(entry),
                entry => self.record(entry),
            }
        }
    }
}

/// A value without its card data, which its label may be all that shows: `cvv`.
pub fn without_card_data(label: &str, value: String) -> String {
    let labelled = || speech::mask_cards(&serde_json::json!({ label: value }).to_string());
    speech::mask_cards(&value).or_else(|| labelled().map(|_| secrets::MASK.to_owned())).unwrap_or(value)
}
