//! Splits, folds and compares text without knowing its language.

use serde_json::Value;
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

/// The runs of letters and digits in a text.
pub fn split_words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty())
}

/// The characters of a text, in lower case and without accents.
pub fn folded(text: &str) -> impl Iterator<Item = char> {
    text.nfkd().filter(|c| c.is_ascii() || !is_combining_mark(*c)).flat_map(char::to_lowercase)
}

/// The words of a text, in lower case and without accents.
pub fn words(text: &str) -> Vec<String> {
    split_words(&folded(text).collect::<String>()).map(str::to_owned).collect()
}

/// Whether at least half the words of the shorter text are in the other. Words under `letters_min` are ignored.
pub fn share_most_words(a: &str, b: &str, letters_min: usize) -> bool {
    let words = |text: &str| {
        let long = split_words(text).filter(|word| word.chars().count() >= letters_min);
        long.take(64).map(str::to_lowercase).collect::<Vec<_>>()
    };
    let (a, b) = (words(a), words(b));
    2 * a.iter().filter(|word| b.contains(word)).count() >= a.len().min(b.len())
}

/// A JSON string without its quotes, or any other value as JSON.
pub fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}
