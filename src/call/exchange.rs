//! The conversation as prompts show it, in exchanges that stay or go whole.
//!
//! A tool call is shown where its result arrived, or where it was made while it has none. So every exchange holds both
//! halves of its calls, and a cut between any two exchanges leaves a prompt that providers accept.

use std::sync::Arc;

use super::actions::Action;
use super::block::Counted;
use super::history::History;
use super::kept::Kept;
use super::wording::Wording;
use super::{ActionStatus, Role};
use crate::prompt::{self, Layer, Media};
use crate::tokens;

/// One message, or an agent's tool calls with their results.
#[derive(Debug, Clone)]
pub struct Exchange {
    /// The position of its first message.
    pub index: usize,
    pub parts: Vec<Part>,
}

/// One prompt message, and what it costs.
#[derive(Debug, Clone)]
pub struct Part {
    pub message: prompt::Message,
    pub text_tokens: u32,
    /// The cost of its tool calls.
    pub call_tokens: u32,
    /// The ledger's entry whose final result this is.
    pub result_of: Option<usize>,
}

impl Part {
    pub fn new(role: prompt::Role, text: &Counted) -> Self {
        let message = prompt::Message::text(role, Layer::History, text.text.clone());
        Self { message, text_tokens: text.tokens, call_tokens: 0, result_of: None }
    }

    pub fn tokens(&self) -> u32 {
        let attachments = self.message.attachments.iter().map(|attachment| attachment.media().tokens());
        tokens::PER_MESSAGE + self.text_tokens + self.call_tokens + attachments.sum::<u32>()
    }

    pub fn set_text(&mut self, text: Counted) {
        (self.message.text, self.text_tokens) = (text.text, text.tokens);
    }
}

impl Exchange {
    pub fn tokens(&self) -> u32 {
        self.parts.iter().map(Part::tokens).sum()
    }

    /// Shrinks its results to stubs where that saves anything, and returns how many it shrank.
    pub fn stub(&mut self, history: &History, wording: &Wording) -> usize {
        let mut stubbed = 0;
        for part in &mut self.parts {
            let stub = part.result_of.map(|action| history.actions[action].stub(wording));
            if let Some(stub) = stub.filter(|stub| stub.tokens < part.text_tokens) {
                part.set_text(stub.clone());
                stubbed += 1;
            }
        }
        stubbed
    }
}

pub fn total(exchanges: &[Exchange]) -> u32 {
    exchanges.iter().map(Exchange::tokens).sum()
}

/// Which of a history's messages are shown, and how.
pub struct View<'a> {
    pub history: &'a History,
    pub wording: &'static Wording,
    /// Messages before this position have left the prompt.
    pub evicted: usize,
    /// Results before this position are stubs.
    pub stubbed: usize,
    /// The latest caller message, which is shown even after it was evicted.
    pub anchor: Option<usize>,
    pub drops_courtesy: bool,
}

impl View<'_> {
    /// The exchanges, and the tokens saved by dropping courtesy.
    pub fn exchanges(&self) -> (Vec<Exchange>, u32) {
        let first = self.evicted.max(self.history.leading);
        let evicted_anchor = self.anchor.filter(|anchor| *anchor < first);
        let mut exchanges = Vec::with_capacity(self.history.len().saturating_sub(first) + 1);
        exchanges.extend(evicted_anchor.map(|anchor| self.exchange(anchor, &[])));
        let mut courtesy_tokens = 0;
        let mut shown_until = first;
        for (index, kept) in self.history.messages.iter().enumerate().skip(first) {
            if index < shown_until {
                continue;
            }
            let actions = if kept.message.role == Role::Tool {
                self.late(index, kept)
            } else {
                shown_until = if kept.actions.is_empty() { index } else { self.end_of_results(index) };
                self.on_time(kept, shown_until)
            };
            if actions.is_empty() && self.is_stale_courtesy(index, kept) {
                courtesy_tokens += tokens::PER_MESSAGE + kept.shown.tokens;
            } else if !actions.is_empty() || (kept.message.role != Role::Tool && kept.shown.tokens > 0) {
                exchanges.push(self.exchange(index, &actions));
            }
        }
        (exchanges, courtesy_tokens)
    }

    /// The position after the results that directly follow the message that called for them.
    fn end_of_results(&self, index: usize) -> usize {
        let answers_it = |kept: &&Kept| {
            kept.message.role == Role::Tool
                && kept.actions.iter().all(|each| self.history.actions[*each].message == index)
        };
        index + 1 + self.history.messages[index + 1..].iter().take_while(answers_it).count()
    }

    fn on_time(&self, kept: &Kept, end: usize) -> Vec<usize> {
        let in_place = |action: &Action| self.history.counts(action) && action.result.is_none_or(|result| result < end);
        kept.actions.iter().copied().filter(|action| in_place(&self.history.actions[*action])).collect()
    }

    fn late(&self, index: usize, kept: &Kept) -> Vec<usize> {
        kept.actions.iter().copied().filter(|action| self.history.actions[*action].result == Some(index)).collect()
    }

    /// The caller's latest words, and the agent's just before them, stay whatever they are.
    fn is_stale_courtesy(&self, index: usize, kept: &Kept) -> bool {
        let says_nothing = kept.courtesy || (kept.is_caller() && kept.message.is_blank());
        self.drops_courtesy
            && says_nothing
            && kept.message.attachments.is_empty()
            && self.anchor.is_some_and(|anchor| index + 1 < anchor)
    }

    fn exchange(&self, index: usize, actions: &[usize]) -> Exchange {
        let kept = &self.history.messages[index];
        let mut first = match kept.message.role {
            Role::Tool => Part::new(prompt::Role::Assistant, &Counted::default()),
            role => Part::new(role.in_prompt(), self.history.text_for_answer(index)),
        };
        // Digits that are spoken cannot be masked.
        let attachments = kept.message.attachments.iter();
        let safe = attachments.filter(|each| !(kept.message.mask_digits && each.media() == Media::Audio));
        first.message.attachments.extend(safe.cloned());
        if actions.len() == kept.actions.len() {
            first.message.reasoning = kept.message.reasoning.clone();
        }
        for action in actions.iter().map(|action| &self.history.actions[*action]) {
            first.message.tool_calls.push(action.call.clone());
            first.call_tokens += action.call_tokens;
        }
        let parts = std::iter::once(first).chain(actions.iter().map(|action| self.result(*action))).collect();
        let mut exchange = Exchange { index, parts };
        if index < self.stubbed {
            exchange.stub(self.history, self.wording);
        }
        exchange
    }

    fn result(&self, position: usize) -> Part {
        let action = &self.history.actions[position];
        let mut part = match action.result {
            Some(result) => Part::new(prompt::Role::Tool, self.history.text_for_answer(result)),
            None => Part::new(prompt::Role::Tool, &Counted::new(self.wording.pending.as_str())),
        };
        part.message.tool_call_id = Some(Arc::clone(&action.call.id));
        part.message.failed = action.status == ActionStatus::Failed;
        part.result_of = (action.status != ActionStatus::Pending).then_some(position);
        part
    }
}
