//! Comparing names and references that went through speech recognition.

use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

/// Shorter surnames that differ by a letter are more often two names than one misheard.
const MISHEARD_SURNAME_CHARS_MIN: usize = 5;

/// Whether two names may be one person's: every word of the shorter is in the longer, in any order.
pub(super) fn compatible(a: &str, b: &str) -> bool {
    let (a, b) = (words(a), words(b));
    let (short, long) = if a.len() <= b.len() { (a, b) } else { (b, a) };
    let Some((last, others)) = short.split_last() else { return false };
    // Only the surname may be off by a letter: first names that close tell relatives apart.
    let misheard = |surname: &String| {
        long.len() > 1 && last.chars().count() >= MISHEARD_SURNAME_CHARS_MIN && strsim::levenshtein(last, surname) <= 1
    };
    others.iter().all(|word| long.contains(word)) && (long.contains(last) || long.last().is_some_and(misheard))
}

/// Whether two names have the same words.
pub(super) fn equal(a: &str, b: &str) -> bool {
    let (mut a, mut b) = (words(a), words(b));
    a.sort();
    b.sort();
    a == b
}

/// The letters and digits of a text, in lower case and without accents.
pub(super) fn squash(text: &str) -> String {
    if text.is_ascii() {
        return text.chars().filter(char::is_ascii_alphanumeric).map(|c| c.to_ascii_lowercase()).collect();
    }
    folded(text).filter(|c| c.is_alphanumeric()).collect()
}

fn folded(text: &str) -> impl Iterator<Item = char> {
    text.nfkd().filter(|c| c.is_ascii() || !is_combining_mark(*c)).flat_map(char::to_lowercase)
}

/// The words of a text, in lower case and without accents.
pub(super) fn words(text: &str) -> Vec<String> {
    let folded: String = folded(text).collect();
    folded.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).map(str::to_owned).collect()
}
