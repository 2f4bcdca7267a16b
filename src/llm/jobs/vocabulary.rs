//! The words that the checks know. All languages apply at once, since a model may answer in the wrong one.

use std::collections::HashMap;

use serde::Deserialize;

use crate::speech::Translated;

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
}

pub fn languages() -> impl Iterator<Item = &'static Vocabulary> {
    VOCABULARIES.all()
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
