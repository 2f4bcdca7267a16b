//! Text in, facts out: French and English as people speak them on the phone. Pure: no clock, no I/O, no model.
//!
//! A message goes through five stages, each of which knows only those before it:
//!
//! 1. `words` cuts it into tokens, looks them up in the language's lexicon, and reads numbers and spellings.
//! 2. `clean` removes what nobody said: markup, sound tags, repeats and echoes.
//! 3. `mask` hides card data and secrets. The later stages see only the masked text.
//! 4. `find` proposes the values in the message: a phone number, a date, a name.
//! 5. `dialogue` decides what they mean for the call: a new fact, a correction, a read-back, another attempt.
//!
//! No stage holds a word of any language. Those are in the data files of `languages`.

mod clean;
mod cue;
mod dialogue;
mod fact;
mod find;
pub(crate) mod gist;
mod languages;
mod locale;
mod luhn;
mod mask;
pub(crate) mod matter;
pub(crate) mod mentions;
mod phone;
mod reading;
mod rule;
mod search;
pub(crate) mod slots;
#[cfg(test)]
mod tests;
mod translated;
mod words;

use std::sync::Arc;

pub(crate) use dialogue::LastingState;
pub use dialogue::{Dialogue, FACTS_MAX};
pub use fact::{Certainty, Fact, Kind, Owner, Source, Status};
pub use locale::{InvalidLocale, Locale};
pub use mask::{has_mask, mask_cards, mask_spans, same_but_for_masks};
pub use phone::normalise_phone;
pub use reading::{Ask, Moment, Overwrite, Reading, Signal, Speaker, Utterance};
pub(crate) use reading::{PrivacyRequest, PrivacyWish};
pub use rule::IdentifierRule;
pub(crate) use search::content_words;
pub use search::{Outline, keywords, mentions_health};
pub(crate) use translated::Translated;

/// Builds the tables that are otherwise built at first use.
pub fn warm_up() {
    languages::warm_up();
    phone::warm_up();
}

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
