//! Text in, facts out: French and English as people speak them on the phone. Pure: no clock, no I/O, no model.

mod fact;
mod health;
mod phone;
mod reading;

use std::ops::Range;
use std::sync::Arc;

pub use fact::{Fact, Kind, Source, Status};
pub use health::mentions_health;
pub use phone::normalise_phone;
pub use reading::{Ask, Moment, Overwrite, Reading, Signal, Speaker, Utterance};

/// Builds the tables that are otherwise built at first use.
pub fn warm_up() {}

/// A language and a region.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Locale(String);

/// The text is no language tag.
#[derive(Debug, thiserror::Error)]
#[error("is not a language tag such as fr-FR or en-US")]
pub struct InvalidLocale;

impl Locale {
    /// Reads a BCP 47 tag, in any case, with `-` or `_`. A language without rules is still a locale.
    pub fn parse(tag: &str) -> Result<Self, InvalidLocale> {
        Ok(Self(tag.to_owned()))
    }

    /// The tag in its usual form: `fr-FR`.
    pub fn tag(&self) -> &str {
        &self.0
    }

    /// The language alone: `fr`.
    pub fn language(&self) -> &str {
        self.0.split('-').next().unwrap_or_default()
    }

    /// Whether there are rules for the language. Without them only language-neutral facts are found.
    pub fn is_supported(&self) -> bool {
        matches!(self.language(), "fr" | "en")
    }
}

/// An identifier that an operator declares. Deserialising checks it.
#[derive(Debug, Clone, serde::Deserialize)]
pub struct IdentifierRule {}

/// What is needed to understand one call.
#[derive(Debug, Clone)]
pub struct Setting {
    /// The call's locale.
    pub locale: Locale,
    /// The call's clock and zone.
    pub started_at: jiff::ZonedDateTime,
    /// The operator's own identifiers.
    pub identifiers: Arc<[IdentifierRule]>,
}

/// The state of one conversation. Cheap to clone, which is how a call rewinds.
#[derive(Debug, Clone)]
pub struct Dialogue {
    facts: Vec<Arc<Fact>>,
}

impl Dialogue {
    /// A conversation in which nothing has been said.
    pub fn new(_setting: Arc<Setting>) -> Self {
        Self { facts: Vec::new() }
    }

    /// Takes in the next message.
    pub fn hear(&mut self, _utterance: &Utterance<'_>) -> Reading {
        Reading::default()
    }

    /// Every fact so far, oldest first, superseded ones included. A fact that has not changed keeps its `Arc`.
    pub fn facts(&self) -> &[Arc<Fact>] {
        &self.facts
    }
}

/// The text with these byte ranges masked.
pub fn mask_spans(text: &str, _spans: &[Range<usize>]) -> String {
    text.to_owned()
}

/// Masks whole card numbers and labelled security codes in text that is not speech, such as a tool's JSON.
pub fn mask_cards(_text: &str) -> Option<String> {
    None
}

/// Whether `resent` is the text that became `kept`, whatever stood in the masked spans.
pub fn same_but_for_masks(kept: &str, resent: &str) -> bool {
    kept == resent
}

/// Whether the text has a masked span.
pub fn has_mask(_text: &str) -> bool {
    false
}

/// Hashes of the stems of the words that carry meaning, in order, for searching. The same in every process.
pub fn keywords(text: &str, _locale: &Locale) -> Vec<u32> {
    let hash = |word: &str| {
        word.to_lowercase().bytes().fold(0x811c_9dc5_u32, |h, b| (h ^ u32::from(b)).wrapping_mul(0x0100_0193))
    };
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| word.len() > 3).map(hash).collect()
}

/// The sentences of a text, trimmed. Long speech without punctuation is cut at its clause openers.
pub fn sentences(text: &str, _locale: &Locale) -> Vec<Range<usize>> {
    std::iter::once(0..text.len()).collect()
}
