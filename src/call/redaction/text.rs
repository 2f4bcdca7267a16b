//! Masks card data and secrets in text that is not speech: tool calls, tool results, notices, retrieved text.
//!
//! Values are replaced where they stand, so that the rest of the text stays byte for byte.

use std::ops::Range;
use std::sync::Arc;

use crate::call::tool_vocabulary::SECRET_KEYS;
use crate::speech;

/// The mask for a secret. It is longer than the mask for card data.
pub const MASK: &str = "••••••";

/// A shorter value would match other text by chance.
const WORD_BYTES_MIN: usize = 3;

/// The text without card numbers.
pub fn without_cards(text: &Arc<str>) -> Arc<str> {
    speech::mask_cards(text).map_or_else(|| text.clone(), Arc::from)
}

/// Masks the JSON values that are under a secret key or that `is_secret` accepts, and adds them to `found`. Then masks
/// every other occurrence of the words in `found`, in prose too.
pub fn without_secrets(text: &Arc<str>, is_secret: impl Fn(&str) -> bool, found: &mut Vec<String>) -> Arc<str> {
    let is_json = text.trim_start().starts_with(['{', '[']);
    let (mut masked, mut copied, mut key) = (String::new(), 0, "");
    for span in literals(if is_json { text } else { "" }) {
        let value = text[span.clone()].trim_matches('"');
        if text[span.end..].trim_start().starts_with(':') {
            key = value;
        } else if !value.is_empty()
            && !speech::has_mask(value)
            && (is_secret_name(key) || is_secret(value) || found.iter().any(|word| word == value))
        {
            found.extend((value.len() >= WORD_BYTES_MIN).then(|| value.to_owned()));
            masked.extend([&text[copied..span.start], "\"", MASK, "\""]);
            copied = span.end;
        }
    }
    without_words(&if copied == 0 { text.clone() } else { (masked + &text[copied..]).into() }, found)
}

/// Masks whole-word occurrences of these words. Short or purely alphabetic words are skipped, because they may be
/// ordinary text.
pub fn without_words(text: &Arc<str>, words: &[String]) -> Arc<str> {
    let codes = words.iter().filter(|word| word.len() > WORD_BYTES_MIN && !word.chars().all(char::is_alphabetic));
    codes.fold(text.clone(), |text, word| {
        // Digits that touch a sign or a point are part of a JSON number, which a mask would break.
        let touches = |edge: Option<char>, signs: &str| edge.is_some_and(|c| c.is_alphanumeric() || signs.contains(c));
        let is_whole = |(at, _): &(usize, &str)| {
            let after = text[at + word.len()..].trim_start_matches('.');
            !touches(text[..*at].chars().next_back(), "-.") && !touches(after.chars().next(), "")
        };
        let spans: Vec<_> =
            text.match_indices(word.as_str()).filter(is_whole).map(|(at, _)| at..at + word.len()).collect();
        if spans.is_empty() { text } else { speech::mask_spans(&text, &spans).into() }
    })
}

/// The words of `with_secret` that masking removed, singly and run together.
pub fn removed_words(with_secret: &str, masked: &str) -> Vec<String> {
    let words = |text| {
        str::split(text, |c: char| c.is_whitespace() || "\",:{}[]".contains(c))
            .map(|word| word.trim_end_matches(['.', '!', '?', '#']))
    };
    let remaining: Vec<_> = words(masked).collect();
    let mut removed: Vec<_> =
        words(with_secret).filter(|word| !remaining.contains(word)).take(32).map(str::to_owned).collect();
    removed.push(removed.concat());
    removed.retain(|word| word.len() >= WORD_BYTES_MIN);
    removed
}

/// Whether a value is only digits and their separators, and enough of them to be a code.
pub fn is_digits(value: &str) -> bool {
    let is_date = value.parse::<jiff::civil::Date>().is_ok() && value.contains('-');
    !is_date
        && value.bytes().filter(u8::is_ascii_digit).count() >= 3
        && value.bytes().all(|byte| byte.is_ascii_digit() || b" /-".contains(&byte))
}

/// The strings, with their quotes, and the numbers of a JSON text.
fn literals(text: &str) -> impl Iterator<Item = Range<usize>> {
    let bytes = text.as_bytes();
    let mut at = 0;
    std::iter::from_fn(move || {
        let start = at + bytes.get(at..)?.iter().position(|byte| matches!(byte, b'"' | b'-' | b'0'..=b'9'))?;
        at = start + 1;
        if bytes[start] == b'"' {
            while *bytes.get(at)? != b'"' {
                at += if bytes[at] == b'\\' { 2 } else { 1 };
            }
            at += 1;
        } else {
            at += bytes[at..].iter().take_while(|byte| byte.is_ascii_digit() || b".eE+-".contains(byte)).count();
        }
        Some(start..at)
    })
}

fn is_secret_name(key: &str) -> bool {
    // Most keys are ruled out without building their snake-case form.
    let ends_like = |name: &&str| {
        let letters =
            |text| str::bytes(text).rev().filter(u8::is_ascii_alphanumeric).map(|byte| byte.to_ascii_lowercase());
        letters(name).eq(letters(key).take(letters(name).count()))
    };
    SECRET_KEYS.iter().copied().filter(ends_like).any(|name| {
        let words = heck::ToSnakeCase::to_snake_case(key);
        words == name || words.ends_with(&format!("_{name}"))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn masked(text: &str, secrets: &[&str]) -> String {
        without_secrets(&text.into(), |_| false, &mut secrets.iter().map(|word| (*word).to_owned()).collect())
            .to_string()
    }

    #[test]
    fn a_secret_is_masked_by_its_name_and_the_rest_stays_byte_for_byte() {
        assert_eq!(
            masked(r#"{ "newPassword":"a\"b", "spin": 123456789012345678901234,  "card_pin": 4821 }"#, &[]),
            r#"{ "newPassword":"••••••", "spin": 123456789012345678901234,  "card_pin": "••••••" }"#
        );
    }

    #[test]
    fn a_secret_word_is_masked_in_prose_but_not_inside_another_value() {
        assert_eq!(masked("PIN 97531 accepted, ref 9753142.", &["97531"]), "PIN •••• accepted, ref 9753142.");
        assert_eq!(
            masked(r#"{"a":97531,"b":97531.5,"c":"open"}"#, &["97531"]),
            r#"{"a":"••••••","b":97531.5,"c":"open"}"#
        );
    }

    #[test]
    fn broken_json_is_left_as_it_is() {
        for text in [r#"{"a": "é\"#, r#"{"a": "\é"#, "[-", "{"] {
            assert_eq!(masked(text, &[]), text);
        }
    }
}
