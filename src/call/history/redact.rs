//! Stops a caller's PIN or card digits from being stored through the tool calls, results and replies that repeat them.

use std::sync::Arc;

use super::stored::escaped;
use super::{Context, History};
use crate::call::block::Counted;
use crate::call::redaction::{self, RECENT_MESSAGES, mask_field};
use crate::call::{Message, Role};
use crate::speech;

impl History {
    /// A message's text for the answering model, which may still see a recent secret.
    pub fn text_for_answer(&self, index: usize) -> &Counted {
        self.secrets.text(index).unwrap_or(&self.messages[index].shown)
    }

    /// Masks the secrets in a message that is about to be stored at `index`. Earlier messages must have been analysed.
    ///
    /// Returns the newly masked words, because the tool's result may echo them.
    pub fn redact(&self, index: usize, message: &mut Message, in_payment: bool) -> Vec<String> {
        let mut words = self.secrets.words();
        let known_count = words.len();
        // The model writes in digits what the caller said in words, so the two cannot be compared. Shortly after a
        // mask, any number that is not a known fact is treated as a secret.
        let mut recent = self.messages[..index.min(self.len())].iter().rev().take(RECENT_MESSAGES);
        let is_near_secret = !message.tool_calls.is_empty()
            && (in_payment || recent.any(|stored| stored.is_caller() && speech::has_mask(&stored.message.text)));
        let is_secret = |value: &str| is_near_secret && self.is_unknown_number(value);
        for call in &mut message.tool_calls {
            mask_field(
                &mut call.arguments,
                |text| redaction::without_secrets(text, is_secret, &mut words),
                &mut message.reasoning,
            );
        }
        match message.role {
            Role::Tool => message.text = redaction::without_secrets(&message.text, |_| false, &mut words),
            Role::Agent | Role::HumanAgent => {
                mask_field(&mut message.text, |text| redaction::without_words(text, &words), &mut message.reasoning)
            }
            Role::System | Role::Developer if index > self.leading => {
                message.text = redaction::without_cards(&message.text)
            }
            Role::Caller | Role::System | Role::Developer => {}
        }
        words.split_off(known_count)
    }

    /// Remembers the words that [`Self::redact`] masked in the message at `index`. A tool may return a code for the
    /// agent to read out, so the model still sees `result` unmasked while it is recent.
    pub fn remember_secrets(&mut self, index: usize, words: Vec<String>, result: Option<Arc<str>>) {
        if !words.is_empty() {
            self.secrets.add_words(index, words, result.map(|text| escaped(&text)));
        }
    }

    /// Masks the numbers in the tool calls made since `first`, whose digits have turned out to be part of a card.
    pub(super) fn mask_tools_since(&mut self, first: usize, context: Context<'_>) {
        let mut words = Vec::new();
        for index in first..self.len() {
            let mut message = self.messages[index].message.clone();
            for call in &mut message.tool_calls {
                let mask = |text: &Arc<str>| {
                    redaction::without_secrets(text, |value| self.is_unknown_number(value), &mut words)
                };
                mask_field(&mut call.arguments, mask, &mut message.reasoning);
            }
            if message.role == Role::Tool {
                message.text = redaction::without_secrets(&message.text, |_| false, &mut words);
            }
            if message != self.messages[index].message {
                self.replace_tool_data(index, message, context);
            }
        }
    }

    fn is_unknown_number(&self, value: &str) -> bool {
        let digits = || value.replace(|c: char| !c.is_ascii_digit(), "");
        let is_known = |digits: String| {
            // A fact stores a phone number with its country code, and an amount with its cents and currency.
            let matches_fact = |fact: &Arc<speech::Fact>| match fact.kind {
                speech::Kind::Phone => digits.len() > 8 && fact.value.ends_with(digits.trim_start_matches('0')),
                _ => fact.value.split('.').next() == Some(&digits),
            };
            self.heard_facts().any(matches_fact)
        };
        redaction::is_digits(value) && !is_known(digits())
    }
}
