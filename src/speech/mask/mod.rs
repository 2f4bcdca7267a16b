//! The third stage: card data and secrets leave the text before anything else reads it.

mod json;
mod masker;
mod secret;

use std::ops::Range;

pub use json::mask_cards;
pub(super) use masker::{Masker, Masking};

use super::luhn::passes_luhn;
use super::words::MASK;

/// What replaces card data. Its length says nothing of what it hides.
const CARD_MASK: &str = "••••";
/// What replaces a PIN or a password. It differs from the card mask, so that stored text shows which was masked.
const SECRET_MASK: &str = "••••••";

/// The text with these byte ranges masked.
pub fn mask_spans(text: &str, spans: &[Range<usize>]) -> String {
    replace(text, spans.iter().map(|span| (span.clone(), CARD_MASK)).collect())
}

fn replace(text: &str, mut masks: Vec<(Range<usize>, &str)>) -> String {
    masks.sort_by_key(|(span, _)| span.start);
    let mut masked = String::with_capacity(text.len());
    let mut copied = 0;
    for (span, mask) in masks {
        let (start, end) = (text.floor_char_boundary(span.start), text.ceil_char_boundary(span.end));
        if start < end {
            if let Some(kept) = text.get(copied..start) {
                masked.push_str(kept);
                masked.push_str(mask);
            }
            copied = copied.max(end);
        }
    }
    masked.push_str(text.get(copied..).unwrap_or_default());
    masked
}

/// Whether `resent` equals `kept` outside the masked spans.
pub fn same_but_for_masks(kept: &str, resent: &str) -> bool {
    if !has_mask(kept) {
        return kept == resent;
    }
    // A masked JSON number gained quotes that the resent text lacks.
    let (kept, resent) = (kept.replace('"', ""), resent.replace('"', ""));
    let mut parts = kept.split(MASK);
    let (head, tail) = (parts.next().unwrap_or_default(), parts.next_back().unwrap_or_default());
    let hidden = resent.strip_prefix(head).and_then(|rest| rest.strip_suffix(tail)).filter(|rest| !rest.is_empty());
    hidden.and_then(|rest| parts.try_fold(rest, |rest, part| Some(rest.split_once(part)?.1))).is_some()
}

/// Whether the text has a masked span.
pub fn has_mask(text: &str) -> bool {
    text.contains("••")
}

/// Whether a card number can begin with these digits.
fn has_issuer_prefix(digits: &str) -> bool {
    !card_lengths(digits).is_empty()
}

/// Whether these digits have a card's prefix, length and check digit.
fn is_card_number(digits: &str) -> bool {
    card_lengths(digits).contains(&digits.len()) && passes_luhn(digits)
}

fn card_lengths(digits: &str) -> &'static [usize] {
    match digits.get(..4).and_then(|prefix| prefix.parse::<u16>().ok()).unwrap_or(0) {
        4000..=4999 | 5000..=5099 | 5600..=5899 | 6000..=6999 => &[16, 19],
        2200..=2720 | 3500..=3599 | 5100..=5599 => &[16],
        3400..=3499 | 3700..=3799 => &[15],
        3000..=3059 | 3600..=3699 | 3800..=3999 => &[14, 16],
        _ => &[],
    }
}
