//! Card data in text that is not speech: a tool's arguments and results, retrieved documents.

use std::ops::Range;

use super::{CARD_MASK, is_card_number, replace};
use crate::speech::languages;
use crate::speech::words::{Rules, fold};

/// How far back a label is looked for.
const LABEL_BYTES_MAX: usize = 40;
const QUOTED_MASK: &str = "\"••••\"";
/// How the label of a security code ends in any language, folded. Each language lists its own endings too.
const CODE_LABELS: [&str; 4] = ["cvv", "cvv2", "cvc", "cvc2"];
/// Other numbers that have Luhn's check digit, or have it by chance.
const OTHER_LABELS: [&str; 4] = ["siret", "imei", "iban", "iccid"];

/// Masks whole card numbers and labelled security codes in text that is not speech, such as a tool's JSON.
///
/// Valid JSON stays valid: a masked number becomes a string.
pub fn mask_cards(text: &str) -> Option<String> {
    let bytes = text.as_bytes();
    let is_json = text.trim_start().starts_with(['{', '[']) || bytes.iter().all(u8::is_ascii_digit);
    let mut masks = Vec::new();
    let (mut at, mut in_string, mut in_word) = (0, false, false);
    while let Some(&byte) = bytes.get(at) {
        if byte.is_ascii_digit() && !in_word {
            let bare = is_json && !in_string;
            let groups = digit_groups(bytes, at);
            let spans = card_spans(text, &groups, bare);
            masks.extend(spans.into_iter().map(|span| (span, if bare { QUOTED_MASK } else { CARD_MASK })));
            at = groups.last().map_or(at + 1, |last| last.end);
            in_word = true;
            continue;
        }
        in_string ^= byte == b'"';
        let joins = matches!(byte, b'.' | b'-') && in_word;
        in_word = byte.is_ascii_alphanumeric() || byte == b'_' || joins;
        at += match (byte, bytes.get(at + 1)) {
            (b'\\', Some(b'u')) => 6,
            (b'\\', _) => 2,
            _ => 1,
        };
    }
    (!masks.is_empty()).then(|| replace(text, masks))
}

/// The strings of digits from here on that single spaces or hyphens join.
fn digit_groups(bytes: &[u8], mut at: usize) -> Vec<Range<usize>> {
    let mut groups = Vec::new();
    loop {
        let end = at + bytes.iter().skip(at).take_while(|byte| byte.is_ascii_digit()).count();
        groups.push(at..end);
        match bytes.get(end..end + 2) {
            Some([b' ' | b'-', b'0'..=b'9']) => at = end + 1,
            _ => return groups,
        }
    }
}

fn card_spans(text: &str, groups: &[Range<usize>], bare: bool) -> Vec<Range<usize>> {
    let (Some(first), Some(last)) = (groups.first(), groups.last()) else { return Vec::new() };
    let count: usize = groups.iter().map(Range::len).sum();
    let goes_on = match text.as_bytes().get(last.end..).unwrap_or_default() {
        [b'.', b'0'..=b'9', ..] | [b'_', ..] => true,
        [next, ..] => next.is_ascii_alphabetic(),
        [] => false,
    };
    let is_negative = bare && text.get(..first.start).is_some_and(|before| before.ends_with('-'));
    let may_be_code = (3..=4).contains(&first.len());
    if goes_on || is_negative || !(may_be_code || count >= 12) {
        return Vec::new();
    }
    let before = text
        .get(text.floor_char_boundary(first.start.saturating_sub(LABEL_BYTES_MAX))..first.start)
        .unwrap_or_default();
    let label = fold(before);
    // A tool may name its keys in any language, whatever the call's is.
    let is_listed = |keys: fn(&Rules) -> &Vec<String>| {
        languages::all().iter().flat_map(|language| keys(&language.rules)).any(|end| label.ends_with(end))
    };
    let whole = first.start..last.end;
    if count < 12 {
        let is_code = CODE_LABELS.iter().any(|end| label.ends_with(end)) || is_listed(|rules| &rules.card_code_keys);
        return Vec::from_iter(is_code.then(|| first.clone()));
    }
    // A number that is labelled as a card is masked even if it was misheard.
    if count <= 19 && is_listed(|rules| &rules.card_number_keys) {
        return vec![whole];
    }
    let key = before.trim_end_matches(['"', '\\', ':', ' ']);
    let is_id = key.ends_with("_id") || key.ends_with("Id") || key.ends_with("\"id");
    if (is_id && !label.ends_with("cardid")) || OTHER_LABELS.iter().any(|end| label.ends_with(end)) {
        return Vec::new();
    }
    let mut spans: Vec<Range<usize>> = Vec::new();
    for (nth, start) in groups.iter().enumerate() {
        let mut digits = String::new();
        let free = spans.last().is_none_or(|span| span.end < start.start);
        for group in groups.iter().skip(nth).take(19).take_while(|group| free && group.len() <= 19) {
            digits.push_str(text.get(group.clone()).unwrap_or_default());
            if is_card_number(&digits) {
                spans.push(start.start..group.end);
                break;
            }
        }
    }
    spans
}
