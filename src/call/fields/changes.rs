//! What one message changed in the fields, as the journal keeps it.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{FieldValue, Fields};
use crate::speech::slots::Filled;

/// The state of one field after a message. This is a stored format.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(in crate::call) struct FieldChange {
    path: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    value: Option<FieldValue>,
    /// The evidence for each part of the value, against which the rules weigh a later one.
    #[serde(default)]
    slots: Vec<Option<Filled>>,
}

impl Fields {
    /// The changes that turn `before`, which has the same schema, into these fields.
    pub fn changes_since(&self, before: &Self) -> impl Iterator<Item = FieldChange> {
        let has_changed = move |at: &usize| {
            self.state.values[*at] != before.state.values[*at] || !self.filled(*at).eq(before.filled(*at))
        };
        (0..self.schema.fields.len()).filter(has_changed).map(|at| FieldChange {
            path: self.schema.fields[at].path.clone(),
            value: self.state.values[at].clone(),
            slots: self.filled(at).map(Option::<&Filled>::cloned).collect(),
        })
    }

    /// Applies a change, unless the schema no longer has its field.
    pub fn apply(&mut self, change: &FieldChange) {
        let Some(at) = self.schema.fields.iter().position(|field| field.path == change.path) else { return };
        let state = Arc::make_mut(&mut self.state);
        state.values[at].clone_from(&change.value);
        for (slot, filled) in self.slots.of_field[at].clone().zip(&change.slots) {
            state.filling.restore(slot, filled.clone());
        }
    }

    fn filled(&self, at: usize) -> impl Iterator<Item = Option<&Filled>> {
        self.slots.of_field[at].clone().map(|slot| self.state.filling.value(slot))
    }
}
