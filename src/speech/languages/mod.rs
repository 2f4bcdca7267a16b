//! The languages. Adding one takes a folder of data files and a row here; `words::Lexicon` gives their format.

use std::sync::OnceLock;

use rust_stemmers::Algorithm;

use super::words::Lexicon;

macro_rules! files {
    ($code:literal) => {
        files!($code: "numbers" "spelling" "time" "fields" "names" "dialogue" "privacy" "statements" "cards" "health" "common")
    };
    ($code:literal: $($name:literal)*) => {
        &[include_str!("neutral.txt"), $(include_str!(concat!($code, "/", $name, ".txt"))),*]
    };
}

static LANGUAGES: [Language; 2] = [
    Language {
        code: "fr",
        region: "FR",
        stemmer: Some(Algorithm::French),
        twelve_hour_clock: false,
        hundreds_max: 19,
        past_endings: &["é", "ée", "és", "ées", "ait"],
        answers: [" ? Oui", " ? Non"],
        files: files!("fr"),
        lexicon: OnceLock::new(),
    },
    Language {
        code: "en",
        region: "US",
        stemmer: Some(Algorithm::English),
        twelve_hour_clock: true,
        hundreds_max: 99,
        past_endings: &["ed"],
        answers: ["? Yes", "? No"],
        files: files!("en"),
        lexicon: OnceLock::new(),
    },
];

/// What serves a language without rules: digits and symbols.
static NEUTRAL: Language = Language {
    code: "",
    region: "",
    stemmer: None,
    twelve_hour_clock: false,
    hundreds_max: 9,
    past_endings: &[],
    answers: ["? Yes", "? No"],
    files: &[include_str!("neutral.txt")],
    lexicon: OnceLock::new(),
};

/// All that is known of one language.
pub(super) struct Language {
    pub code: &'static str,
    /// The region assumed when a locale names none.
    pub region: &'static str,
    pub stemmer: Option<Algorithm>,
    /// An hour up to twelve may be in either half of the day.
    pub twelve_hour_clock: bool,
    /// The largest number that multiplies "hundred": "nineteen hundred".
    pub hundreds_max: u64,
    /// How the regular verbs that the lexicon does not list end in the past.
    pub past_endings: &'static [&'static str],
    /// Yes and no, as they are written after a question.
    pub answers: [&'static str; 2],
    pub files: &'static [&'static str],
    lexicon: OnceLock<Lexicon>,
}

impl Language {
    pub fn lexicon(&self) -> &Lexicon {
        self.lexicon.get_or_init(|| Lexicon::build(self.files))
    }
}

pub(super) fn of(code: &str) -> &'static Language {
    LANGUAGES.iter().find(|language| language.code == code).unwrap_or(&NEUTRAL)
}

pub(super) fn all() -> &'static [Language] {
    &LANGUAGES
}

pub(super) fn warm_up() {
    for language in LANGUAGES.iter().chain([&NEUTRAL]) {
        language.lexicon();
    }
}
