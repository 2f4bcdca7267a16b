//! The conversation as prompts show it, grouped in exchanges that are kept or evicted whole.
//!
//! A tool call is shown where its result arrived, or where it was made if it has no result yet. Each exchange therefore
//! holds both its calls and their results, and cutting between two exchanges leaves a prompt that providers accept.

use std::sync::Arc;

use crate::call::block::Counted;
use crate::call::history::{Action, History, StoredMessage};
use crate::call::wording::Wording;
use crate::call::{ActionStatus, Role};
use crate::prompt::{self, Layer, Media};
use crate::tokens;

/// One message, or an agent's tool calls with their results.
#[derive(Debug, Clone)]
pub struct Exchange {
    /// The position of its first message.
    pub index: usize,
    pub parts: Vec<Part>,
    /// The blocks that callmem added to a caller's message.
    pub notes: Vec<(Layer, Counted)>,
}

/// One prompt message, and what it costs.
#[derive(Debug, Clone)]
pub struct Part {
    pub message: prompt::Message,
    pub text_tokens: u32,
    /// The cost of its tool calls.
    pub call_tokens: u32,
    /// If this is a final tool result, the position of its action in the action log.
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
        self.parts.iter().map(Part::tokens).chain(self.notes.iter().map(|(_, note)| note.tokens)).sum()
    }

    /// Shrinks its results to stubs where that saves anything, and returns how many it shrank.
    pub fn stub(&mut self, history: &History, wording: &Wording) -> usize {
        let mut stubbed = 0;
        for part in &mut self.parts {
            let stub = part.result_of.map(|action| history.actions()[action].stub(wording));
            if let Some(stub) = stub.filter(|stub| stub.tokens < part.text_tokens) {
                part.set_text(stub.clone());
                stubbed += 1;
            }
        }
        stubbed
    }
}

/// A system notice as text for a user message. No caller can write its tags, since they are escaped in speech.
pub fn quoted_notice(notice: &StoredMessage, wording: &Wording) -> Counted {
    let block = wording.frames().notice.around([&Counted::paragraph(&notice.shown.text)]).unwrap_or_default();
    Counted { tokens: block.tokens.saturating_sub(tokens::PER_MESSAGE), ..block }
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
    pub latest_caller: Option<usize>,
    pub drops_courtesy: bool,
    /// System notices take the user's role, because strict chat templates refuse a late system message.
    pub quotes_notices: bool,
}

impl View<'_> {
    /// The exchanges, and the tokens saved by dropping courtesy.
    pub fn exchanges(&self) -> (Vec<Exchange>, u32) {
        let first = self.evicted.max(self.history.leading().len());
        let evicted_caller = self.latest_caller.filter(|latest_caller| *latest_caller < first);
        let mut exchanges = Vec::with_capacity(self.history.len().saturating_sub(first) + 1);
        exchanges.extend(evicted_caller.map(|latest_caller| self.exchange(latest_caller, &[])));
        let mut courtesy_tokens = 0;
        let mut shown_until = first;
        for (index, stored) in self.history.messages().iter().enumerate().skip(first) {
            if index < shown_until {
                continue;
            }
            let actions = if stored.message.role == Role::Tool {
                self.actions_shown_at_result(index, stored)
            } else {
                shown_until = if stored.actions.is_empty() { index } else { self.end_of_results(index) };
                self.actions_shown_at_call(stored, shown_until)
            };
            if actions.is_empty() && self.is_stale_courtesy(index, stored) {
                courtesy_tokens += tokens::PER_MESSAGE + stored.shown.tokens;
            } else if !actions.is_empty() || (stored.message.role != Role::Tool && stored.shown.tokens > 0) {
                exchanges.push(self.exchange(index, &actions));
            }
        }
        (exchanges, courtesy_tokens)
    }

    /// The position after the results that directly follow the message that called for them.
    fn end_of_results(&self, index: usize) -> usize {
        let answers_it = |stored: &&StoredMessage| {
            stored.message.role == Role::Tool
                && stored.actions.iter().all(|each| self.history.actions()[*each].message == index)
        };
        index + 1 + self.history.messages()[index + 1..].iter().take_while(answers_it).count()
    }

    fn actions_shown_at_call(&self, stored: &StoredMessage, end: usize) -> Vec<usize> {
        let in_place =
            |action: &Action| self.history.is_in_effect(action) && action.result.is_none_or(|result| result < end);
        stored.actions.iter().copied().filter(|action| in_place(&self.history.actions()[*action])).collect()
    }

    fn actions_shown_at_result(&self, index: usize, stored: &StoredMessage) -> Vec<usize> {
        stored.actions.iter().copied().filter(|action| self.history.actions()[*action].result == Some(index)).collect()
    }

    /// Whether the message is courtesy that can be dropped. The latest caller message and the one before it always
    /// stay.
    fn is_stale_courtesy(&self, index: usize, stored: &StoredMessage) -> bool {
        let says_nothing = stored.courtesy || (stored.is_caller() && stored.message.is_blank());
        self.drops_courtesy
            && says_nothing
            && stored.message.attachments.is_empty()
            && self.latest_caller.is_some_and(|latest_caller| index + 1 < latest_caller)
    }

    fn exchange(&self, index: usize, actions: &[usize]) -> Exchange {
        let stored = &self.history[index];
        let mut first = match stored.message.role {
            Role::Tool => Part::new(prompt::Role::Assistant, &Counted::default()),
            role if role.is_operator() && self.quotes_notices => {
                Part::new(prompt::Role::User, &quoted_notice(stored, self.wording))
            }
            role => Part::new(role.in_prompt(), self.history.text_for_answer(index)),
        };
        // Audio is dropped during a payment, because the digits in it cannot be masked.
        let attachments = stored.message.attachments.iter();
        let safe = attachments.filter(|each| !(stored.message.mask_digits && each.media() == Media::Audio));
        first.message.attachments.extend(safe.cloned());
        if actions.len() == stored.actions.len() {
            first.message.reasoning = stored.message.reasoning.clone();
        }
        for action in actions.iter().map(|action| &self.history.actions()[*action]) {
            first.message.tool_calls.push(action.call.clone());
            first.call_tokens += action.call_tokens;
        }
        let parts = std::iter::once(first).chain(actions.iter().map(|action| self.result(*action))).collect();
        let mut exchange = Exchange { index, parts, notes: Vec::new() };
        if index < self.stubbed {
            exchange.stub(self.history, self.wording);
        }
        exchange
    }

    fn result(&self, position: usize) -> Part {
        let action = &self.history.actions()[position];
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
