//! Masks a conversation as if a payment were in progress, without a [`Call`](crate::call::Call).

use std::sync::Arc;

use super::text::{is_digits, without_cards, without_secrets};
use crate::call::Role;
use crate::speech::{Dialogue, Setting, Speaker, Utterance};

/// The most bytes that [`PaymentMask`] reads as one utterance.
const PIECE_BYTES_MAX: usize = 2048;

/// Masks a conversation that cannot be ingested, for example because it is too large. Give it the texts in order.
pub(crate) struct PaymentMask {
    dialogue: Dialogue,
    utterance_count: u32,
    /// What has been masked in tool calls, which results may echo.
    words: Vec<String>,
}

impl PaymentMask {
    pub fn new(setting: &Setting) -> Self {
        Self { dialogue: Dialogue::new(Arc::new(setting.clone())), utterance_count: 0, words: Vec::new() }
    }

    /// The text of a message from this role.
    pub fn text(&mut self, role: Role, text: &str) -> String {
        match role.speaker() {
            Some(speaker) => self.speech(speaker, text),
            None if role == Role::Tool => self.tool_data(text, |_| false),
            None => without_cards(&text.into()).to_string(),
        }
    }

    /// The arguments of a tool call.
    pub fn arguments(&mut self, text: &str) -> String {
        self.tool_data(text, is_digits)
    }

    fn tool_data(&mut self, text: &str, is_secret: fn(&str) -> bool) -> String {
        let masked = without_secrets(&without_cards(&text.into()), is_secret, &mut self.words);
        // Only the latest words are kept, because each one costs a pass over every later text.
        self.words.drain(..self.words.len().saturating_sub(32));
        masked.to_string()
    }

    fn speech(&mut self, speaker: Speaker, mut rest: &str) -> String {
        let mut masked = String::with_capacity(rest.len());
        while !rest.is_empty() {
            let head = &rest[..rest.floor_char_boundary(PIECE_BYTES_MAX)];
            let between_words = head.rfind(' ').filter(|_| head.len() < rest.len());
            let (piece, after) = rest.split_at(between_words.map_or(head.len(), |space| space + 1));
            let reading = self
                .dialogue
                .hear(&Utterance { mask_digits: true, ..Utterance::new(self.utterance_count, speaker, piece) });
            masked.push_str(reading.masked.as_deref().unwrap_or(piece));
            (rest, self.utterance_count) = (after, self.utterance_count.saturating_add(1));
        }
        masked
    }
}
