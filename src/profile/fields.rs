//! The values of a business's fields, as a record and a profile keep them.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::speech::{Kind, Source};
use crate::strings::plain;

/// The most fields in a profile, which agents with different schemas may share.
const FIELDS_MAX: usize = 256;

/// A field's final value, with what the storage policy needs to know once the schema is gone.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct StoredField {
    /// The names that lead to the field, joined by dots.
    pub path: String,
    /// Its value.
    pub value: Value,
    /// Who gave it.
    pub source: Source,
    /// The kinds of fact that it holds.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub kinds: Vec<Kind>,
    /// Its name, its description or its value mentions health.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_health: bool,
    /// It is marked `"x-keep": "profile"`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_lasting: bool,
    /// Only the rules filled it: no tool, model or platform did.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_guess: bool,
}

impl StoredField {
    /// The value without quotes if it is a string, and as JSON otherwise.
    pub(crate) fn text(&self) -> String {
        plain(&self.value)
    }
}

/// Adds `newer` to `fields`. Each replaces the value at its path, and any that an older schema nested differently.
pub(super) fn merge(fields: &mut Vec<StoredField>, newer: impl IntoIterator<Item = StoredField>) {
    let holds = |outer: &str, inner: &str| {
        inner.strip_prefix(outer).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    };
    for field in newer {
        fields.retain(|old| !holds(&old.path, &field.path) && !holds(&field.path, &old.path));
        fields.push(field);
    }
    fields.drain(..fields.len().saturating_sub(FIELDS_MAX));
}
