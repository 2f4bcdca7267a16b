//! A prompt that is ready to be sent to the agent's model.

use std::sync::Arc;

use super::reply_slot::ReplySlot;
use crate::call::{Guards, Outcome, is_memory_tool};
use crate::llm::{Failure, Fitted, Gateway, Options, Reply, ReplyStream, Route, ToolChoice};
use crate::prompt::{self, Layer, ToolCall};
use crate::tokens;

/// The tokens that a provider adds around a tool call and its result.
const TOKENS_PER_HIDDEN_CALL: u32 = 16;

/// A turn that has been added to its call, and is ready to be sent to the model.
pub struct Question {
    gateway: Arc<Gateway>,
    route: Route,
    options: Options,
    fitted: Fitted,
    window_tokens: u32,
    reply_tokens: u32,
    guards: Guards,
    slot: ReplySlot,
    has_memory_tools: bool,
    /// The tool calls and results of this reply that only the model sees. They never enter the call's history.
    hidden: Vec<Arc<prompt::Message>>,
}

impl Question {
    pub(super) fn new(
        gateway: Arc<Gateway>,
        route: Route,
        options: Options,
        outcome: &Outcome,
        guards: Guards,
        slot: ReplySlot,
        has_memory_tools: bool,
    ) -> Self {
        let fitted = Fitted { prompt: outcome.prompt.clone(), tokens: outcome.tokens.total() };
        let (window_tokens, reply_tokens) = (outcome.tokens.window, outcome.tokens.reply);
        Self {
            gateway,
            route,
            options,
            fitted,
            window_tokens,
            reply_tokens,
            guards,
            slot,
            has_memory_tools,
            hidden: Vec::new(),
        }
    }

    pub(super) fn guards(&self) -> &Guards {
        &self.guards
    }

    pub(super) fn slot(&self) -> &ReplySlot {
        &self.slot
    }

    pub(super) fn options(&self) -> &Options {
        &self.options
    }

    /// Sends the turn's prompt, followed by the hidden messages.
    pub(super) async fn send(&self) -> Result<ReplyStream, Failure> {
        let calls = self.hidden.iter().flat_map(|message| &message.tool_calls);
        let texts =
            self.hidden.iter().map(|message| &message.text).chain(calls.flat_map(|it| [&it.name, &it.arguments]));
        let cost = texts.map(|text| tokens::count(text).saturating_add(TOKENS_PER_HIDDEN_CALL / 2));
        let extra_tokens = cost.fold(0, u32::saturating_add);
        let extend = |mut fitted: Fitted| {
            fitted.prompt.messages.extend_from_slice(&self.hidden);
            Fitted { tokens: fitted.tokens.saturating_add(extra_tokens), ..fitted }
        };
        let refit = |window: u32| async move { self.slot.refit(window.saturating_sub(extra_tokens)).await.map(extend) };
        let mut fitted = extend(self.fitted.clone());
        if fitted.tokens.saturating_add(self.reply_tokens) > self.window_tokens {
            fitted = refit(self.window_tokens).await.unwrap_or(fitted);
        }
        self.gateway.stream(&self.route, &fitted, &self.options, refit).await
    }

    /// Whether callmem runs this tool call itself.
    pub(super) fn runs_itself(&self, call: &ToolCall) -> bool {
        self.has_memory_tools && is_memory_tool(&call.name)
    }

    /// Gives the model the results of tool calls that the client never sees, and asks it to continue.
    ///
    /// Unless `may_call_tools`, it has to speak to the caller.
    pub(super) async fn send_again(
        &mut self,
        reply: &Reply,
        results: Vec<(ToolCall, Result<String, &'static str>)>,
        may_call_tools: bool,
    ) -> Result<ReplyStream, Failure> {
        self.hidden.push(Arc::new(prompt::Message {
            tool_calls: results.iter().map(|(call, _)| call.clone()).collect(),
            reasoning: reply.reasoning.clone().map(Arc::new),
            ..prompt::Message::text(prompt::Role::Assistant, Layer::Turn, reply.text.as_str())
        }));
        for (call, result) in results {
            self.hidden.push(Arc::new(prompt::Message {
                tool_call_id: Some(call.id),
                failed: result.is_err(),
                ..prompt::Message::text(prompt::Role::Tool, Layer::Turn, result.unwrap_or_else(str::to_owned))
            }));
        }
        // The model may have said all that it had to, and there is a fixed sentence if it has not.
        self.options.allows_empty = true;
        if !may_call_tools {
            self.options.tool_choice = Some(ToolChoice::None);
        }
        self.send().await
    }
}
