//! The secrets that a call remembers for a few messages, so that it can mask them where they are repeated.

use super::text::removed_words;
use crate::call::block::Counted;

/// For this many messages, the answering model can still read a secret, and it is masked wherever it is repeated.
pub const RECENT_MESSAGES: usize = 6;

/// The secrets of a call's latest messages. They are never journalled, so a reloaded call has none.
#[derive(Debug, Clone, Default)]
pub struct RecentSecrets(Vec<Secret>);

#[derive(Debug, Clone)]
struct Secret {
    message: usize,
    /// The message with its secret, if the model is to read it.
    text: Option<Counted>,
    words: Vec<String>,
}

impl RecentSecrets {
    /// Remembers the text that the message at `index` had before it became `masked`.
    pub fn add(&mut self, index: usize, text: Counted, masked: &str) {
        let words = removed_words(&text.text, masked);
        self.0.push(Secret { message: index, text: Some(text), words });
    }

    /// Remembers words that were masked in the message at `index`, and its unmasked text if the model may read it.
    pub fn add_words(&mut self, index: usize, words: Vec<String>, text: Option<Counted>) {
        self.0.push(Secret { message: index, text, words });
    }

    /// The unmasked text of the message at `index`, while its secret is recent.
    pub fn text(&self, index: usize) -> Option<&Counted> {
        self.0.iter().filter(|secret| secret.message == index).find_map(|secret| secret.text.as_ref())
    }

    pub fn remove(&mut self, index: usize) {
        self.0.retain(|secret| secret.message != index);
    }

    pub fn expire(&mut self, message_count: usize) {
        self.0.retain(|secret| is_recent(secret.message, message_count));
    }

    /// The words to mask wherever they appear.
    pub fn words(&self) -> Vec<String> {
        self.0.iter().flat_map(|secret| secret.words.iter().cloned()).collect()
    }
}

pub fn is_recent(index: usize, message_count: usize) -> bool {
    index + RECENT_MESSAGES >= message_count
}
