//! The profile's own words, in the call's language.

use std::fmt::Display;
use std::sync::LazyLock;

use serde::Deserialize;

use crate::speech::Locale;

/// The first language serves those that have no file.
const FILES: [(&str, &str); 2] = [("en", include_str!("en.toml")), ("fr", include_str!("fr.toml"))];

/// One language's phrases: see `en.toml`.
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

impl Wording {
    pub fn of(locale: &Locale) -> &'static Self {
        static ALL: LazyLock<[Wording; FILES.len()]> =
            LazyLock::new(|| FILES.map(|(_, file)| toml::from_str(file).unwrap_or_default()));
        &ALL[FILES.iter().position(|(language, _)| *language == locale.language()).unwrap_or(0)]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_language_has_every_phrase_with_the_same_values() {
        let places = |file: &str| {
            toml::from_str::<Wording>(file).unwrap();
            let table: toml::Table = toml::from_str(file).unwrap();
            table.into_iter().map(|(key, text)| (key, text.to_string().matches("{}").count())).collect::<Vec<_>>()
        };
        FILES.iter().for_each(|(language, file)| assert_eq!(places(file), places(FILES[0].1), "{language}"));
    }
}
