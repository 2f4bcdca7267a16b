//! One language, as the rules need it: its grammar and its lexicon.

use std::sync::OnceLock;

use rust_stemmers::Algorithm;
use serde::Deserialize;

use super::{DataFile, Lexicon};

/// A language's grammar and phrases.
pub struct Language {
    /// Its ISO 639 code, which is empty for the neutral language.
    pub code: &'static str,
    pub rules: Rules,
    pub lexicon_files: &'static [DataFile],
    lexicon: OnceLock<Lexicon>,
}

/// The contents of a language's `language.toml`.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rules {
    /// The region assumed when a locale names none.
    pub region: String,
    /// The Snowball stemmer for keywords, if there is one.
    pub stemmer: Option<Algorithm>,
    /// Yes and no, as they are appended to a question in a decision.
    pub answers: [String; 2],
    /// The purpose given to the total of an order or a bill.
    pub total: String,
    /// The future-tense endings of verbs, in a language that does not use an auxiliary.
    pub future_endings: Vec<String>,
    /// A modifier comes before its noun, as in "company name" and "next Friday".
    pub modifier_before_noun: bool,
    /// The token after a person that ties what follows to them, as the "s" of "my wife's".
    pub possessive: String,
    /// The past-tense endings of the regular verbs, which the lexicon does not list.
    pub past_endings: Vec<String>,
    /// The folded words after which such an ending is a past tense, and not an adjective or a passive.
    pub past_leads: Vec<String>,
    /// The folded words that open a clause whose subject follows at once, as "que" does.
    pub subordinators: Vec<String>,
    /// The largest number that can multiply "hundred", as in "nineteen hundred".
    pub hundreds_max: u64,
    /// A recogniser may write 92 as "4 20 12", and 75 as "60 15".
    pub counts_in_twenties: bool,
    /// An hour up to twelve may be in either half of the day.
    pub twelve_hour_clock: bool,
    /// The month may come before the day, as in "March 9th".
    pub month_before_day: bool,
    /// Days of the month are said as ordinals, as in "the 21st".
    pub ordinal_days: bool,
    /// After a negation, "in three days" is a duration and not a date.
    pub negated_offset_is_duration: bool,
    /// Months that are also everyday words, and so never correct a date.
    pub ambiguous_months: Vec<String>,
    /// Within a spelling, a double letter is said with the number two, as in "deux T".
    pub counts_double_letters: bool,
    /// The ending of a letter in the plural, as in "two Ls".
    pub letter_plural: String,
    /// The letters that a hint such as "avec un D" may add at the end of a name.
    pub silent_endings: String,
    /// One-letter words that always take a capital.
    pub capital_words: Vec<String>,
    /// One-letter words that are never part of a spelling.
    pub never_letters: Vec<String>,
    /// How the key of a card number ends in a tool's JSON, in lower case and without separators.
    pub card_number_keys: Vec<String>,
    /// How the key of a card's security code ends, in the same form.
    pub card_code_keys: Vec<String>,
}

impl Rules {
    /// What stands between a question and its answer: "? " or " ? ".
    pub fn question_mark(&self) -> &str {
        self.answers[0].trim_end_matches(char::is_alphabetic)
    }
}

impl Language {
    pub fn new(code: &'static str, rules: DataFile, lexicon_files: &'static [DataFile]) -> Self {
        Self { code, rules: rules.parse(), lexicon_files, lexicon: OnceLock::new() }
    }

    /// The lexicon, which is built at first use.
    pub fn lexicon(&self) -> &Lexicon {
        self.lexicon.get_or_init(|| Lexicon::build(self.lexicon_files))
    }
}
