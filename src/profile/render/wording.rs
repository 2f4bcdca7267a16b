//! The profile's own words, in the call's language.

use std::fmt::Display;

use serde::Deserialize;

use crate::speech::{Locale, Translated};

/// One language's phrases: see `speech/languages/en/profile.toml`.
#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Wording {
    pub number_has_called: String,
    pub number_on_file: String,
    pub name_only: String,
    pub continues: Phrase,
    pub name: Phrase,
    pub customer_id: Phrase,
    pub last_reason: Phrase,
    pub call_count: Phrase,
    pub at_least: Phrase,
    pub call: Phrase,
    pub today: String,
    pub yesterday: String,
    pub days_ago: Phrase,
    pub no_reason: String,
    pub decided: Phrase,
    pub mood: Phrase,
    pub follow_up: Phrase,
    pub due: Phrase,
    pub overdue: Phrase,
    pub action: Phrase,
}

/// A text in which each `{}` stands for a value.
#[derive(Debug, Default, Deserialize)]
pub struct Phrase(String);

impl Phrase {
    pub fn with(&self, values: &[&dyn Display]) -> String {
        let values = values.iter().map(ToString::to_string).chain([String::new()]);
        self.0.split("{}").zip(values).map(|(text, value)| format!("{text}{value}")).collect()
    }
}

static WORDINGS: Translated<Wording> = Translated::new(|files| files.profile);

impl Wording {
    pub fn of(locale: &Locale) -> &'static Self {
        WORDINGS.of(locale)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_language_has_every_key() {
        WORDINGS.assert_valid();
    }
}
