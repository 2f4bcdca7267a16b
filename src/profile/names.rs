//! Comparing names and references that went through speech recognition.

use crate::strings::{folded, words};

/// Below this length, two surnames that differ by one letter are more likely different names than a recognition error.
const MISHEARD_SURNAME_CHARS_MIN: usize = 5;

/// Words that are part of a surname and are not names by themselves.
const PARTICLES: [&str; 22] = [
    "al", "ben", "d", "da", "de", "del", "den", "der", "des", "di", "du", "el", "l", "la", "le", "mac", "mc", "o",
    "saint", "st", "van", "von",
];

/// Whether both are the full name of one person. A surname alone is shared by a household, so it names nobody.
pub(super) fn same_person(a: &str, b: &str) -> bool {
    let is_full = |name: &str| {
        let is_name =
            |part: &&str| words(part).iter().any(|word| word.len() > 1 && !PARTICLES.contains(&word.as_str()));
        name.split_whitespace().filter(is_name).count() > 1
    };
    let (short, long) = shorter_first(a, b);
    // Only middle names may be left out.
    let has_both_ends = short.len() == long.len()
        || (long.first().is_some_and(|first| short.contains(first))
            && long.last().is_some_and(|last| short.contains(last)));
    is_full(a) && is_full(b) && has_both_ends && compatible(a, b)
}

fn shorter_first(a: &str, b: &str) -> (Vec<String>, Vec<String>) {
    let (a, b) = (words(a), words(b));
    if a.len() <= b.len() { (a, b) } else { (b, a) }
}

/// Whether two names may be one person's: every word of the shorter is in the longer, in any order.
pub(super) fn compatible(a: &str, b: &str) -> bool {
    let (short, long) = shorter_first(a, b);
    let Some((last, others)) = short.split_last() else { return false };
    // Only the surname may differ by a letter, because similar first names often belong to relatives.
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
