//! Changes to a call that are not messages: instructions, tools, pins, facts, payment mode.

use std::sync::Arc;

use crate::call::fields::derive_schema;
use crate::call::journal::Entry;
use crate::call::policy::{FACT_BYTES_MAX, NAME_BYTES_MAX};
use crate::call::prompt::budget::Budget;
use crate::call::prompt::pinned::{self, Pinned};
use crate::call::redaction::{without_card_data, without_cards};
use crate::call::{Call, Error, FactName, FieldSchema, Instruction, Pin};
use crate::prompt::Tool;
use crate::speech::Fact;

/// Changes to make. An absent field is left unchanged.
#[derive(Debug, Clone, Default)]
pub struct Update {
    /// New instructions.
    pub instructions: Option<Vec<Instruction>>,
    /// New tools.
    pub tools: Option<Arc<[Tool]>>,
    /// Pins to set, or to remove if their text is empty.
    pub pins: Vec<Pin>,
    /// Facts to add. A platform fact replaces the earlier one of the same kind and label, and an empty value removes
    /// those of its kind and label, whoever gave them.
    pub facts: Vec<Fact>,
    /// Facts to remove, whoever gave them. They are removed before `facts` are added.
    pub remove_facts: Vec<FactName>,
    /// A JSON merge patch of the fields' values.
    pub field_patch: Option<serde_json::Value>,
    /// Whether a payment is in progress.
    pub payment: Option<bool>,
    /// A new schema for the fields, which are then filled again from the start of the call.
    pub field_schema: Option<Arc<FieldSchema>>,
}

/// An update that has passed its checks.
pub struct CheckedUpdate {
    pub pinned: Option<Pinned>,
    entries: Vec<Entry>,
}

impl Call {
    /// Makes all of the changes, or none.
    pub fn update(&mut self, update: Update) -> Result<(), Error> {
        let checked = self.check_update(update)?;
        if let Some(pinned) = &checked.pinned {
            Budget::new(&self.policy, self.policy.window_tokens, pinned.tokens() + self.history.leading_tokens())?;
        }
        self.apply_update(checked);
        Ok(())
    }

    pub(super) fn check_update(&self, update: Update) -> Result<CheckedUpdate, Error> {
        let limits = &self.policy.limits;
        let mut entries = Vec::new();
        // Clients send the same instructions and tools on every turn: only a change is counted or journalled.
        let mut changed: Option<Pinned> = None;
        if let Some(instructions) = update.instructions.filter(|new| !new.iter().eq(self.pinned.instructions())) {
            pinned::check_instructions(&instructions, limits)?;
            changed.get_or_insert_with(|| self.pinned.clone()).set_instructions(&instructions);
            entries.push(Entry::Instructions(instructions));
        }
        let mut field_schema = update.field_schema;
        if let Some(tools) = update.tools.filter(|new| new != self.pinned.tools()) {
            pinned::check_tools(&tools, limits)?;
            changed.get_or_insert_with(|| self.pinned.clone()).set_tools(tools.clone());
            if self.policy.fields_from_tools && field_schema.is_none() {
                field_schema = derive_schema(self.field_schema(), &tools).map(Arc::new);
            }
            entries.push(Entry::Tools(tools));
        }
        entries.extend(field_schema.filter(|new| Some(&**new) != self.field_schema()).map(Entry::FieldSchema));
        pinned::check_pins(&update.pins, limits)?;
        for mut pin in update.pins {
            pin.text = without_cards(&pin.text);
            changed.get_or_insert_with(|| self.pinned.clone()).set_pin(&pin, &self.wording.frames().quoted);
            entries.push(Entry::Pin(pin));
        }
        if changed.as_ref().is_some_and(|pinned| pinned.pins().count() > limits.pins) {
            return Err(Error::Full { field: "pins", limit: "limits.call.pins", max: limits.pins });
        }
        entries.extend(self.check_removals(update.remove_facts, &update.facts)?);
        if let Some(patch) = &update.field_patch {
            entries.extend(self.check_field_patch(patch)?);
        }
        entries.extend(self.check_facts(update.facts)?);
        entries.extend(update.payment.filter(|payment| *payment != self.payment).map(Entry::Payment));
        Ok(CheckedUpdate { pinned: changed, entries })
    }

    fn check_facts(&self, facts: Vec<Fact>) -> Result<Vec<Entry>, Error> {
        let max = self.policy.limits.added_facts;
        let new_count = facts.iter().filter(|fact| self.memory.would_grow(fact)).count();
        if facts.len() > max || self.memory.added_facts().len() + new_count > max {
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
            let purpose_bytes = fact.purpose.as_ref().map_or(0, String::len);
            Error::check_size(|| field("purpose"), purpose_bytes, "bytes in a name", NAME_BYTES_MAX)?;
            fact.purpose = fact.purpose.map(|purpose| without_card_data("", purpose));
            fact.value = without_card_data(fact.label.as_deref().unwrap_or_default(), fact.value);
            Ok(Entry::Fact(Arc::new(fact)))
        };
        facts.into_iter().enumerate().map(check).collect()
    }

    pub(super) fn apply_update(&mut self, checked: CheckedUpdate) {
        if let Some(pinned) = checked.pinned {
            self.pinned = pinned;
        }
        for entry in checked.entries {
            match entry {
                // These are already in `checked.pinned`, so they only need to be journalled.
                Entry::Instructions(_) | Entry::Tools(_) | Entry::Pin(_) => self.unsaved.entries.push(entry),
                Entry::FieldSchema(_) | Entry::Edit(_) => {
                    self.record(entry);
                    self.unsaved.rewrite |= self.analyse_pending();
                    self.record_understandings();
                }
                entry => self.record(entry),
            }
        }
    }
}
