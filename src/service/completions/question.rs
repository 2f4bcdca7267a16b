//! A prompt that is ready to be sent to the agent's model.

use std::sync::Arc;

use super::reply_slot::ReplySlot;
use crate::call::{Guards, Outcome, SignalKind};
use crate::llm::{Failure, Fitted, Gateway, Options, Reply, ReplyStream, Route, ToolChoice};
use crate::prompt::{self, Layer, ToolCall};
use crate::tokens;

/// The tokens that a provider adds around a tool call and its result.
const TOKENS_PER_BLOCKED_CALL: u32 = 16;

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
}

impl Question {
    pub(super) fn new(
        gateway: Arc<Gateway>,
        route: Route,
        options: Options,
        outcome: &Outcome,
        guards: Guards,
        slot: ReplySlot,
    ) -> Self {
        let fitted = Fitted { prompt: outcome.prompt.clone(), tokens: outcome.tokens.total() };
        let (window_tokens, reply_tokens) = (outcome.tokens.window, outcome.tokens.reply);
        Self { gateway, route, options, fitted, window_tokens, reply_tokens, guards, slot }
    }

    pub(super) fn guards(&self) -> &Guards {
        &self.guards
    }

    pub(super) fn slot(&self) -> &ReplySlot {
        &self.slot
    }

    pub(super) fn is_streamed(&self) -> bool {
        self.options.stream
    }

    /// Sends the turn's prompt, followed by the `extra` messages, which take `extra_tokens`.
    pub(super) async fn send(&self, extra: &[Arc<prompt::Message>], extra_tokens: u32) -> Result<ReplyStream, Failure> {
        let extend = |mut fitted: Fitted| {
            fitted.prompt.messages.extend_from_slice(extra);
            Fitted { tokens: fitted.tokens.saturating_add(extra_tokens), ..fitted }
        };
        let refit = |window: u32| async move { self.slot.refit(window.saturating_sub(extra_tokens)).await.map(extend) };
        let mut fitted = extend(self.fitted.clone());
        if fitted.tokens.saturating_add(self.reply_tokens) > self.window_tokens {
            fitted = refit(self.window_tokens).await.unwrap_or(fitted);
        }
        self.gateway.stream(&self.route, &fitted, &self.options, refit).await
    }

    /// Tells the model why its tool calls were blocked, and asks it to speak to the caller instead.
    pub(super) async fn send_again(
        &mut self,
        reply: &Reply,
        blocked: &[(ToolCall, SignalKind)],
    ) -> Result<ReplyStream, Failure> {
        let made = prompt::Message {
            tool_calls: blocked.iter().map(|(call, _)| call.clone()).collect(),
            reasoning: reply.reasoning.clone().map(Arc::new),
            ..prompt::Message::text(prompt::Role::Assistant, Layer::Turn, reply.text.as_str())
        };
        let result = |(call, violation): &(ToolCall, SignalKind)| prompt::Message {
            tool_call_id: Some(call.id.clone()),
            failed: true,
            ..prompt::Message::text(prompt::Role::Tool, Layer::Turn, self.guards.explanation(*violation))
        };
        let extra: Vec<_> = std::iter::once(made).chain(blocked.iter().map(result)).map(Arc::new).collect();
        let calls = blocked.iter().flat_map(|(call, _)| [&call.name, &call.arguments]);
        let texts = extra.iter().map(|message| &message.text).chain(calls);
        let cost = texts.map(|text| tokens::count(text).saturating_add(TOKENS_PER_BLOCKED_CALL / 2));
        self.options.tool_choice = Some(ToolChoice::None);
        self.send(&extra, cost.fold(0, u32::saturating_add)).await
    }
}
