//! The profile's own words, in the call's language.

use std::collections::BTreeMap;
use std::fmt::Display;

use jiff::civil::Date;
use serde::Deserialize;

use crate::speech::mentions::writes_month_first;
use crate::speech::{Kind, Locale, Translated};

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
    pub displeased: String,
    pub follow_up: Phrase,
    pub by_business: String,
    pub by_caller: String,
    pub due: Phrase,
    pub overdue: Phrase,
    pub coming: Phrase,
    pub past: Phrase,
    pub done: Phrase,
    pub dropped: Phrase,
    pub matter: Phrase,
    pub change: Phrase,
    pub notes: Phrase,
    pub recalled: Phrase,
    pub action: Phrase,
    pub line: Phrase,
    pub quotation: Phrase,
    /// No, then yes.
    pub answers: [String; 2],
    pub own: String,
    pub someone_elses: String,
    pub uncertain: String,
    pub unconfirmed: String,
    pub remark: Phrase,
    pub week: Phrase,
    pub month: Phrase,
    pub deadline: Phrase,
    /// The part of the day in a single word such as "tonight".
    pub night: String,
    pub first_day: String,
    /// What takes the place of an apostrophe before a date.
    pub elided: String,
    pub weekdays: Vec<String>,
    pub months: Vec<String>,
    pub kinds: BTreeMap<Kind, String>,
    /// The translations of facts' labels, which are stored in English.
    pub labels: BTreeMap<String, String>,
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

/// A fact's label, which is stored in English, in the call's language.
pub(crate) fn translate_label<'a>(label: &'a str, locale: &Locale) -> &'a str {
    Wording::of(locale).labels.get(label).map_or(label, String::as_str)
}

/// Writes dates in words. The year is left out when it is that of `today`.
#[derive(Clone, Copy)]
pub struct Calendar {
    pub words: &'static Wording,
    pub today: Date,
    month_first: bool,
}

impl Calendar {
    pub fn new(locale: &Locale, today: Date) -> Self {
        Self { words: Wording::of(locale), today, month_first: writes_month_first(locale) }
    }

    /// "Friday 24 April".
    pub fn date(&self, date: Date) -> String {
        let weekday = self.words.weekdays.get(date.weekday().to_monday_zero_offset() as usize);
        let comma = if self.month_first { "," } else { "" };
        format!("{}{comma} {}", weekday.map_or("", String::as_str), self.day(date))
    }

    /// "Friday 24 April 2026".
    pub fn date_with_year(&self, date: Date) -> String {
        Self { today: Date::ZERO, ..*self }.date(date)
    }

    /// "24 April".
    pub fn day(&self, date: Date) -> String {
        let day = if date.day() == 1 { self.words.first_day.clone() } else { date.day().to_string() };
        let month = self.month(date);
        match (self.month_first, date.year() == self.today.year()) {
            (true, true) => format!("{month} {day}"),
            (true, false) => format!("{month} {day}, {}", date.year()),
            (false, true) => format!("{day} {month}"),
            (false, false) => format!("{day} {month} {}", date.year()),
        }
    }

    pub fn month(&self, date: Date) -> &'static str {
        self.words.months.get(date.month() as usize - 1).map_or("", String::as_str)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_language_has_every_key() {
        WORDINGS.assert_valid();
        for words in WORDINGS.all() {
            let mut values = <Kind as strum::IntoEnumIterator>::iter().filter(|kind| *kind != Kind::Sentiment);
            assert!(values.all(|kind| words.kinds.contains_key(&kind)));
            assert_eq!((words.weekdays.len(), words.months.len()), (7, 12));
        }
    }
}
