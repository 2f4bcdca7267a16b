//! A model's reply on its way to the client. Text goes through at once; tool calls wait for the guards.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use http::HeaderMap;
use tokio::time::{Instant, timeout_at};

use super::Question;
use crate::call::{Delivery, Message, Role, SignalKind};
use crate::llm::{Delta, Event, Failure, FinishReason, Fitted, Reply, ReplyStream, ToolChoice, Usage};
use crate::prompt::{self, Layer, ToolCall};
use crate::tokens;

/// How long the end of a reply waits for the usage that follows it.
const USAGE_WAIT: Duration = Duration::from_millis(100);

/// What a provider adds around a tool call and its result.
const TOKENS_PER_HELD_CALL: u32 = 16;

/// A reply that has begun. Dropping it hangs up on the provider, and records what was sent as interrupted.
pub struct Answer {
    stream: ReplyStream,
    ready: VecDeque<Event>,
    /// `None` once the reply is concluded, or if it belongs to no call.
    watch: Option<Watch>,
    conclusion: Conclusion,
}

/// What came of a reply.
#[derive(Debug, Clone, Default)]
pub struct Conclusion {
    /// The tool calls that the guards held back, by name.
    pub held_back: Vec<(Arc<str>, SignalKind)>,
    /// If the reply is in the call, whether it is durable.
    pub recorded: Option<bool>,
}

struct Watch {
    question: Question,
    /// The events since the first tool call that are not plain text.
    held: Vec<Event>,
    /// The text that has gone to the client.
    said: String,
    /// What the reply that the guards stopped consumed.
    spent: Option<Usage>,
}

impl Question {
    /// Asks the agent's models in turn, and returns at the first token.
    pub async fn ask(self) -> Result<Answer, Failure> {
        let stream = self.stream(&[], 0).await?;
        let watch = Watch { question: self, held: Vec::new(), said: String::new(), spent: None };
        Ok(Answer { watch: Some(watch), ..Answer::unwatched(stream) })
    }

    /// Sends the turn's prompt, followed by messages that cost `extra_tokens`.
    async fn stream(&self, extra: &[Arc<prompt::Message>], extra_tokens: u32) -> Result<ReplyStream, Failure> {
        let extend = |mut fitted: Fitted| {
            fitted.prompt.messages.extend_from_slice(extra);
            Fitted { tokens: fitted.tokens.saturating_add(extra_tokens), ..fitted }
        };
        let refit = |window: u32| async move {
            self.seat.refit(&self.service, window.saturating_sub(extra_tokens)).await.map(extend)
        };
        let mut fitted = extend(self.fitted.clone());
        if fitted.tokens.saturating_add(self.reply_tokens) > self.window_tokens {
            fitted = refit(self.window_tokens).await.unwrap_or(fitted);
        }
        self.service.gateway.stream(&self.route, &fitted, &self.options, refit).await
    }

    /// Tells the model why its calls did not run, and has it speak to the caller instead.
    async fn ask_again(&mut self, reply: &Reply, stopped: &[(ToolCall, SignalKind)]) -> Result<ReplyStream, Failure> {
        let made = prompt::Message {
            tool_calls: stopped.iter().map(|(call, _)| call.clone()).collect(),
            reasoning: reply.reasoning.clone().map(Arc::new),
            ..prompt::Message::text(prompt::Role::Assistant, Layer::Turn, reply.text.as_str())
        };
        let result = |(call, objection): &(ToolCall, SignalKind)| prompt::Message {
            tool_call_id: Some(call.id.clone()),
            failed: true,
            ..prompt::Message::text(prompt::Role::Tool, Layer::Turn, self.guards.explanation(*objection))
        };
        let extra: Vec<_> = std::iter::once(made).chain(stopped.iter().map(result)).map(Arc::new).collect();
        let calls = stopped.iter().flat_map(|(call, _)| [&call.name, &call.arguments]);
        let texts = extra.iter().map(|message| &message.text).chain(calls);
        let cost = texts.map(|text| tokens::count(text).saturating_add(TOKENS_PER_HELD_CALL / 2));
        self.options.tool_choice = Some(ToolChoice::None);
        self.stream(&extra, cost.fold(0, u32::saturating_add)).await
    }
}

impl Answer {
    pub(super) fn unwatched(stream: ReplyStream) -> Self {
        Self { stream, ready: VecDeque::new(), watch: None, conclusion: Conclusion::default() }
    }

    /// The next event. One that has its `raw` form may be relayed as it is. A failure is the last item.
    pub async fn next(&mut self) -> Option<Result<Event, Failure>> {
        loop {
            if let Some(event) = self.ready.pop_front() {
                return Some(Ok(event));
            }
            let Some(watch) = &mut self.watch else { return self.stream.next().await };
            match self.stream.next().await {
                Some(Ok(mut event)) if self.stream.reply().finish.is_none() => {
                    // A second reply's chunks have another id than those that the client has had.
                    event.raw.take_if(|_| watch.spent.is_some());
                    let is_call = |delta: &Delta| matches!(delta, Delta::ToolCall { .. } | Delta::ToolArguments { .. });
                    if !event.deltas.iter().any(is_call) {
                        return Some(Ok(watch.release(event)));
                    }
                    watch.held.push(event);
                }
                Some(Err(failure)) => {
                    self.watch = None;
                    return Some(Err(failure));
                }
                last => {
                    watch.held.extend(last.and_then(Result::ok));
                    let deadline = Instant::now() + USAGE_WAIT;
                    while let Ok(Some(Ok(event))) = timeout_at(deadline, self.stream.next()).await {
                        watch.held.push(event);
                    }
                    self.conclude().await;
                }
            }
        }
    }

    /// The configured name of the model that answers, which may be a fallback.
    pub fn model(&self) -> &str {
        self.stream.model()
    }

    /// The headers of the provider's response.
    pub fn headers(&self) -> &HeaderMap {
        self.stream.headers()
    }

    /// What came of the reply, once it has ended.
    pub fn conclusion(&self) -> &Conclusion {
        &self.conclusion
    }

    /// Puts the finished reply to the guards, and then records it or asks for another.
    async fn conclude(&mut self) {
        let Some(watch) = &mut self.watch else { return };
        let reply = self.stream.reply().clone();
        let calls = reply.tool_calls();
        let objections = watch.question.guards.objections(&calls);
        let (mut allowed, mut stopped) = (Vec::new(), Vec::new());
        for (call, objection) in calls.into_iter().zip(objections) {
            match objection {
                Some(objection) => stopped.push((call, objection)),
                None => allowed.push(call),
            }
        }
        self.conclusion.held_back.extend(stopped.iter().map(|(call, objection)| (call.name.clone(), *objection)));

        let is_untouched = self.conclusion.held_back.is_empty();
        for mut event in std::mem::take(&mut watch.held) {
            if !is_untouched {
                event.raw = None;
                event.deltas.retain(|delta| delta.speech().is_some());
            }
            self.ready.push_back(watch.release(event));
        }
        if allowed.is_empty() && !stopped.is_empty() && watch.spent.is_none() {
            watch.spent = Some(reply.usage.unwrap_or_default());
            if let Ok(stream) = watch.question.ask_again(&reply, &stopped).await {
                if watch.said.ends_with(|last: char| !last.is_whitespace()) {
                    self.ready.push_back(watch.release(Event::of([Delta::Text(" ".into())])));
                }
                self.stream = stream;
                return;
            }
            watch.spent = None;
        }
        if let Some((_, objection)) = self.conclusion.held_back.first() {
            let ending = watch.ending(&reply, &allowed, *objection);
            self.ready.push_back(watch.release(ending));
        }

        let message = Message {
            tool_calls: allowed.into(),
            usage: watch.usage(&reply).map(Box::new),
            reasoning: reply.reasoning.filter(|_| is_untouched).map(Arc::new),
            ..Message::new(Role::Agent, watch.said.as_str())
        };
        if !message.text.is_empty() || !message.tool_calls.is_empty() {
            self.conclusion.recorded = watch.question.seat.record(&watch.question.service, message).await;
        }
        watch.said.clear();
        self.watch = None;
    }
}

impl Watch {
    /// Notes the text of an event that goes to the client.
    fn release(&mut self, event: Event) -> Event {
        self.said.extend(event.deltas.iter().filter_map(Delta::speech));
        event
    }

    fn usage(&self, reply: &Reply) -> Option<Usage> {
        reply.usage.map(|usage| usage.plus(self.spent.unwrap_or_default()))
    }

    /// The end of a reply that the guards have changed. It never leaves the caller in silence.
    fn ending(&self, reply: &Reply, allowed: &[ToolCall], objection: SignalKind) -> Event {
        let is_silent = allowed.is_empty() && self.said.trim().is_empty();
        let words = is_silent.then(|| Delta::Text(self.question.guards.last_resort(objection).to_owned()));
        let finish = if allowed.is_empty() { FinishReason::Stop } else { FinishReason::ToolCalls };
        let usage = self.usage(reply).map(Delta::Usage);
        Event::of(words.into_iter().chain(Delta::of_calls(allowed)).chain([Delta::Finish(finish)]).chain(usage))
    }
}

impl Drop for Watch {
    /// The client has had part of the text, and nobody knows how much of it was played.
    fn drop(&mut self) {
        let Question { service, seat, options, .. } = &self.question;
        if options.stream
            && !self.said.trim().is_empty()
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            let reply = Message { delivery: Delivery::Interrupted, ..Message::new(Role::Agent, self.said.as_str()) };
            let (owner, seat) = (service.clone(), seat.clone());
            service.writes.spawn_on(async move { seat.record(&owner, reply).await }, &runtime);
        }
    }
}
