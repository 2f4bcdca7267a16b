//! The words that the checks know. All languages apply at once, since a model may answer in the wrong one.

use std::collections::HashMap;

use serde::Deserialize;

use crate::speech::{Locale, Translated};

static VOCABULARIES: Translated<Vocabulary> = Translated::new(|files| files.grounding);

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Vocabulary {
    /// Words and phrases of someone who talks, apologises or reports an error, instead of taking notes.
    pub conversation: Vec<String>,
    /// Words that take a capital without being names.
    pub capitalised: Vec<String>,
    /// Endings of ordinary words.
    pub endings: Vec<String>,
    pub weekdays: Vec<String>,
    pub months: Vec<String>,
    /// Numbers and months that are also ordinary words.
    pub ambiguous: Vec<String>,
    pub numbers: HashMap<String, u32>,
    /// Words that repeat the next digit, and how many times it is then written.
    pub repeats: HashMap<String, usize>,
    /// Words that join the parts of one number.
    pub joiners: Vec<String>,
    /// The tens that other tens are built on, as in "quatre-vingt-dix".
    pub bases: Vec<String>,
    /// Words that make a number beside them a time: on the hour, half past, a quarter past, and counted backwards.
    pub hours: Vec<String>,
    pub halves: Vec<String>,
    pub quarters: Vec<String>,
    pub before_the_hour: Vec<String>,
    /// Words of an error report.
    pub errors: Vec<String>,
    /// Phrases with which a call is about to end.
    pub farewells: Vec<String>,
}

pub fn languages() -> impl Iterator<Item = &'static Vocabulary> {
    VOCABULARIES.all()
}

/// The vocabulary of the call's language.
pub fn of(locale: &Locale) -> &'static Vocabulary {
    VOCABULARIES.of(locale)
}

/// Whether some language has `word` in this list.
pub fn listed(word: &str, list: fn(&Vocabulary) -> &Vec<String>) -> bool {
    languages().flat_map(list).any(|listed| listed == word)
}

/// The number that a word stands for.
pub fn number(word: &str) -> Option<u32> {
    languages().find_map(|language| language.numbers.get(word).copied())
}

/// The number of the month that a word names.
pub fn month(word: &str) -> Option<usize> {
    languages().find_map(|language| language.months.iter().position(|month| month == word)).map(|index| index + 1)
}

/// Whether a word that opens a sentence is no name. The tokenizer serves as a dictionary: it has shorter or earlier
/// codes for the spelling that is more common.
pub fn is_ordinary(word: &str, folded: &str) -> bool {
    let encode = |word: &str| tiktoken_rs::o200k_base_singleton().encode_ordinary(&format!(" {word}"));
    let (lower, capitalised) = (encode(&word.to_lowercase()), encode(word));
    lower.len() < capitalised.len()
        || (lower.len() == 1 && lower < capitalised)
        || languages().flat_map(|language| &language.endings).any(|end| folded.len() > 5 && folded.ends_with(end))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_language_has_every_list() {
        VOCABULARIES.assert_valid();
        assert!(languages().all(|language| language.weekdays.len() == 7 && language.months.len() == 12));
    }
}
