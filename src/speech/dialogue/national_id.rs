//! National ids: a French NIR, an American SSN, a British NINO.
//!
//! They are dictated, read back and corrected like any identifier, so the fact list holds them as such. They get their
//! own
//! kind as the facts leave the dialogue.

use std::sync::Arc;

use crate::speech::words::label;
use crate::speech::{Fact, Kind};

/// A shorter value could be part of a national id by chance.
const PIECE_CHARS_MIN: usize = 6;

/// Whether an identifier is a national id, by its label or by a shape that nothing else has.
pub fn is_national_id(value: &str, label: Option<&str>, said: &str) -> bool {
    label == Some(label::NATIONAL_ID)
        || is_nir(value)
        || (label.is_none() && (is_nino(value) || is_written_as_ssn(said)))
}

/// Gives national ids their own kind, or returns `None` if there are none. A fact already in `shown` keeps its `Arc`.
pub fn reclassify(facts: &[Arc<Fact>], shown: &[Arc<Fact>]) -> Option<Arc<[Arc<Fact>]>> {
    let is_id =
        |fact: &Fact| fact.kind == Kind::Identifier && is_national_id(&fact.value, fact.label.as_deref(), &fact.said);
    let ids: Vec<&str> = facts.iter().filter(|fact| is_id(fact)).map(|fact| fact.value.as_str()).collect();
    // The same characters, or part of them, may have been recorded before a cue identified them.
    let is_piece = |fact: &Fact| {
        let said: String = fact.said.chars().filter(char::is_ascii_digit).collect();
        let is_in_id = |text: &str| text.len() >= PIECE_CHARS_MIN && ids.iter().any(|id| id.contains(text));
        matches!(fact.kind, Kind::Identifier | Kind::Phone) && (is_in_id(&fact.value) || is_in_id(&said))
    };
    let show = |fact: &Arc<Fact>| {
        if !is_id(fact) && !is_piece(fact) {
            return Arc::clone(fact);
        }
        let fact = Fact { kind: Kind::NationalId, ..Fact::clone(fact) };
        shown.iter().find(|old| ***old == fact).cloned().unwrap_or_else(|| Arc::new(fact))
    };
    (!ids.is_empty()).then(|| facts.iter().map(show).collect())
}

/// A NIR is thirteen characters and a two-digit key. Corsica's 2A and 2B count as 19 and 18.
fn is_nir(value: &str) -> bool {
    let Some((number, key)) = value.split_at_checked(13).filter(|_| value.len() == 15) else { return false };
    let number = number.replace("2A", "19").replace("2B", "18");
    let fits = number.parse::<u64>().is_ok_and(|number| key.parse() == Ok(97 - number % 97));
    fits && value.starts_with(['1', '2', '3', '4', '7', '8'])
}

fn is_nino(value: &str) -> bool {
    matches!(value.as_bytes(), [b'A'..=b'Z', b'A'..=b'Z', digits @ .., b'A'..=b'D']
        if digits.len() == 6 && digits.iter().all(u8::is_ascii_digit))
}

fn is_written_as_ssn(said: &str) -> bool {
    let digits = |group: &str| if group.bytes().all(|byte| byte.is_ascii_digit()) { group.len() } else { 0 };
    said.split(['-', ' ']).map(digits).eq([3, 2, 4])
}
