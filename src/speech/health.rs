//! Whether a text touches on someone's health.

use unicode_normalization::{UnicodeNormalization, char::is_combining_mark};

use super::Locale;

/// Whether the text says something of a person's health. Without rules for the locale, every language is tried.
pub fn mentions_health(text: &str, locale: &Locale) -> bool {
    let lists = [("fr", include_str!("languages/fr/health.txt")), ("en", include_str!("languages/en/health.txt"))];
    let text = spaced(text);
    lists
        .iter()
        .filter(|(language, _)| !locale.is_supported() || *language == locale.language())
        .flat_map(|(_, list)| list.lines().filter(|line| !line.is_empty() && !line.starts_with(['#', '['])))
        .flat_map(|line| line.split(','))
        .any(|phrase| text.contains(&spaced(phrase)))
}

fn spaced(text: &str) -> String {
    let bare: String = text.nfd().filter(|&c| !is_combining_mark(c)).flat_map(char::to_lowercase).collect();
    let words: Vec<&str> = bare.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    format!(" {} ", words.join(" "))
}
