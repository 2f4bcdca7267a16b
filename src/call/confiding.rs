//! What a caller confides, a PIN or a card's digits, must not be kept by way of the tool that it is passed to.

use std::sync::Arc;

use super::block::Counted;
use super::history::{Context, History};
use super::{Message, Role, secrets};
use crate::speech;

/// A secret stays readable for the answering model, and is watched for in tools, for this many messages.
const RECENT_MESSAGES: usize = 6;

/// The secrets of a call's latest messages. They live nowhere else, so a call that is reloaded has none.
#[derive(Debug, Clone, Default)]
pub struct Confided(Vec<Secret>);

#[derive(Debug, Clone)]
struct Secret {
    message: usize,
    /// The message with its secret, if the model is to read it.
    text: Option<Counted>,
    words: Vec<String>,
}

impl Confided {
    /// Notes the text that the message at `index` had before it became `masked`.
    pub fn add(&mut self, index: usize, text: Counted, masked: &str) {
        let words = secrets::confided_words(&text.text, masked);
        self.0.push(Secret { message: index, text: Some(text), words });
    }

    pub fn text(&self, index: usize) -> Option<&Counted> {
        self.0.iter().filter(|secret| secret.message == index).find_map(|secret| secret.text.as_ref())
    }

    pub fn remove(&mut self, index: usize) {
        self.0.retain(|secret| secret.message != index);
    }

    pub fn expire(&mut self, message_count: usize) {
        self.0.retain(|secret| is_recent(secret.message, message_count));
    }

    fn words(&self) -> Vec<String> {
        self.0.iter().flat_map(|secret| secret.words.iter().cloned()).collect()
    }
}

pub fn is_recent(index: usize, message_count: usize) -> bool {
    index + RECENT_MESSAGES >= message_count
}

/// Masks the card numbers in a message's tool calls or result. Speech is masked as it is heard.
pub fn screen(message: &mut Message) {
    for call in &mut message.tool_calls {
        replace(&mut call.arguments, secrets::without_cards, &mut message.reasoning);
    }
    if message.role == Role::Tool {
        message.text = secrets::without_cards(&message.text);
    }
}

/// A model's reasoning may quote what its arguments held, so it goes when they are masked.
fn replace<T>(text: &mut Arc<str>, mask: impl FnOnce(&Arc<str>) -> Arc<str>, reasoning: &mut Option<T>) {
    let masked = mask(text);
    reasoning.take_if(|_| masked != *text);
    *text = masked;
}

impl History {
    /// A message's text for the answering model, which may still see a recent secret.
    pub fn text_for_answer(&self, index: usize) -> &Counted {
        self.confided.text(index).unwrap_or(&self.messages[index].shown)
    }

    /// Masks the secrets that a message about to take `index` repeats. All before it must have been heard.
    ///
    /// Returns the words masked, which its results may echo in turn.
    pub fn guard(&self, index: usize, message: &mut Message, in_payment: bool) -> Vec<String> {
        let mut words = self.confided.words();
        let known_count = words.len();
        // The model writes in digits what the caller said in words, so near a mask any number that is no fact is suspect.
        let mut recent = self.messages[..index.min(self.len())].iter().rev().take(RECENT_MESSAGES);
        let is_guarded = !message.tool_calls.is_empty()
            && (in_payment || recent.any(|kept| kept.is_caller() && speech::has_mask(&kept.message.text)));
        let is_secret = |value: &str| is_guarded && self.is_unknown_number(value);
        for call in &mut message.tool_calls {
            replace(
                &mut call.arguments,
                |text| secrets::without_secrets(text, is_secret, &mut words),
                &mut message.reasoning,
            );
        }
        match message.role {
            Role::Tool => message.text = secrets::without_secrets(&message.text, |_| false, &mut words),
            Role::Agent | Role::HumanAgent => {
                replace(&mut message.text, |text| secrets::without_words(text, &words), &mut message.reasoning)
            }
            Role::System | Role::Developer if index > self.leading => {
                message.text = secrets::without_cards(&message.text)
            }
            Role::Caller | Role::System | Role::Developer => {}
        }
        words.split_off(known_count)
    }

    /// Remembers for a while what [`Self::guard`] masked in the message that is now at `index`. A tool may return a
    /// code for the agent to read out, so the model still sees a `result` whole.
    pub fn confide(&mut self, index: usize, words: Vec<String>, result: Option<Arc<str>>) {
        if !words.is_empty() {
            self.confided.0.push(Secret { message: index, text: result.map(|text| super::kept::shown(&text)), words });
        }
    }

    /// Masks the numbers in the tool calls made since `first`, whose digits have turned out to be part of a card.
    pub fn mask_tools_since(&mut self, first: usize, context: Context<'_>) {
        let mut words = Vec::new();
        for index in first..self.len() {
            let mut message = self.messages[index].message.clone();
            for call in &mut message.tool_calls {
                let mask =
                    |text: &Arc<str>| secrets::without_secrets(text, |value| self.is_unknown_number(value), &mut words);
                replace(&mut call.arguments, mask, &mut message.reasoning);
            }
            if message.role == Role::Tool {
                message.text = secrets::without_secrets(&message.text, |_| false, &mut words);
            }
            if message != self.messages[index].message {
                self.replace_tool_data(index, message, context);
            }
        }
    }

    fn is_unknown_number(&self, value: &str) -> bool {
        let digits = || value.replace(|c: char| !c.is_ascii_digit(), "");
        let is_held = |digits: String| {
            // A phone number is held with its country code, and an amount with its cents and currency.
            let as_held = |fact: &Arc<speech::Fact>| match fact.kind {
                speech::Kind::Phone => digits.len() > 8 && fact.value.ends_with(digits.trim_start_matches('0')),
                _ => fact.value.split('.').next() == Some(&digits),
            };
            self.facts().any(as_held)
        };
        secrets::is_digits(value) && !is_held(digits())
    }
}
