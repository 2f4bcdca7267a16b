//! Streams a model's reply to the client. Text is sent at once, and tool calls only after the guards have checked them.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use http::HeaderMap;
use tokio::task::JoinHandle;
use tokio::time::{Instant, timeout, timeout_at};

use super::late_usage::LateUsage;
use super::question::Question;
use crate::call::{Delivery, Message, Role, SignalKind};
use crate::llm::{Delta, Event, Failure, FinishReason, Reply, ReplyStream, USAGE_WAIT, Usage};
use crate::prompt::ToolCall;

/// How long the end of a client's stream waits for a usage that is late. The call and the telemetry get it in any case.
const LATE_USAGE_WAIT: Duration = Duration::from_millis(500);

/// How many times the model is asked again, after calls to the memory tools. The last time it must speak.
const RETRIES_MAX: u32 = 3;

/// A reply in progress. Dropping it closes the provider's stream, and records the text sent so far as interrupted.
pub struct Answer {
    stream: ReplyStream,
    ready: VecDeque<Event>,
    /// `None` once the reply has finished, or if it belongs to no call.
    guarded: Option<GuardedReply>,
    conclusion: Conclusion,
    /// The reply's whole usage, if some of it had not come when the reply ended.
    late_total: Option<JoinHandle<Option<Usage>>>,
}

/// What happened to a finished reply.
#[derive(Debug, Clone, Default)]
pub struct Conclusion {
    /// The name of each tool call that the guards blocked, and the reason.
    pub held_back: Vec<(Arc<str>, SignalKind)>,
    /// Whether the reply is durable. `None` if it was not recorded in the call.
    pub recorded: Option<bool>,
}

/// The state of a reply that has to pass the guards and be recorded.
struct GuardedReply {
    question: Question,
    /// The events that wait for the guards: tool calls, and the end of the reply.
    buffered: Vec<Event>,
    /// The text that has been sent to the client.
    sent_text: String,
    /// The usage of the replies before this one. It is set once the model has been asked again.
    earlier_usage: Option<Usage>,
    late_usage: LateUsage,
    retries_left: u32,
}

impl Question {
    /// Tries the agent's models in order, and returns when one sends its first token.
    pub async fn ask(self) -> Result<Answer, Failure> {
        let stream = self.send().await?;
        let guarded = GuardedReply {
            question: self,
            buffered: Vec::new(),
            sent_text: String::new(),
            earlier_usage: None,
            late_usage: LateUsage::default(),
            retries_left: RETRIES_MAX,
        };
        Ok(Answer { guarded: Some(guarded), ..Answer::unguarded(stream) })
    }
}

impl Answer {
    pub(super) fn unguarded(stream: ReplyStream) -> Self {
        Self { stream, ready: VecDeque::new(), guarded: None, conclusion: Conclusion::default(), late_total: None }
    }

    /// Returns the next event. If it has a `raw` form, that can be relayed unchanged. Nothing follows a failure.
    pub async fn next(&mut self) -> Option<Result<Event, Failure>> {
        loop {
            if let Some(event) = self.ready.pop_front() {
                return Some(Ok(event));
            }
            let Some(guarded) = &mut self.guarded else { return self.next_unguarded().await };
            match self.stream.next().await.map(|event| event.map(|event| guarded.spoken(event))) {
                Some(Ok(mut event)) if self.stream.reply().finish.is_none() => {
                    // The raw chunks of a second reply have a different id from the chunks that the client has received.
                    event.raw.take_if(|_| guarded.earlier_usage.is_some());
                    let is_call = |delta: &Delta| matches!(delta, Delta::ToolCall { .. } | Delta::ToolArguments { .. });
                    if !event.deltas.iter().any(is_call) {
                        return Some(Ok(guarded.release(event)));
                    }
                    guarded.buffered.push(event);
                }
                Some(Err(failure)) => {
                    self.guarded = None;
                    return Some(Err(failure));
                }
                last => {
                    guarded.buffered.extend(last.and_then(Result::ok));
                    let deadline = Instant::now() + USAGE_WAIT;
                    while let Ok(Some(Ok(event))) = timeout_at(deadline, self.stream.next()).await {
                        guarded.buffered.push(event);
                    }
                    self.finish().await;
                }
            }
        }
    }

    async fn next_unguarded(&mut self) -> Option<Result<Event, Failure>> {
        if let Some(event) = self.stream.next().await {
            return Some(event);
        }
        let total = timeout(LATE_USAGE_WAIT, self.late_total.as_mut()?).await;
        self.late_total = None;
        Some(Ok(Event::of([Delta::Usage(total.ok()?.ok()??)])))
    }

    /// The configured name of the model that answers, which may be a fallback.
    pub fn model(&self) -> &str {
        self.stream.model()
    }

    /// The headers of the provider's response.
    pub fn headers(&self) -> &HeaderMap {
        self.stream.headers()
    }

    /// What happened to the reply. It is complete once the reply has ended.
    pub fn conclusion(&self) -> &Conclusion {
        &self.conclusion
    }

    /// Has the guards check the finished reply, and then records it or asks the model for another.
    async fn finish(&mut self) {
        let Some(guarded) = &mut self.guarded else { return };
        let reply = self.stream.reply().clone();
        // The other choices are still to be relayed.
        if !guarded.question.options().wants_several_choices() {
            guarded.late_usage.watch(&mut self.stream);
        }
        let (own, calls): (Vec<_>, Vec<_>) =
            reply.tool_calls().into_iter().partition(|call| guarded.question.runs_itself(call));
        let violations = guarded.question.guards().violations(&calls);
        let (mut allowed, mut blocked) = (Vec::new(), Vec::new());
        for (call, violation) in calls.into_iter().zip(violations) {
            match violation {
                Some(violation) => blocked.push((call, violation)),
                None => allowed.push(call),
            }
        }
        self.conclusion.held_back.extend(blocked.iter().map(|(call, violation)| (call.name.clone(), *violation)));

        let is_intact = own.is_empty() && self.conclusion.held_back.is_empty();
        let is_untouched = is_intact && guarded.earlier_usage.is_none();
        for mut event in std::mem::take(&mut guarded.buffered) {
            if !is_untouched {
                event.raw = None;
                event.deltas.retain(|delta| delta.speech().is_some());
            }
            self.ready.push_back(guarded.release(event));
        }
        if let Some(stream) = guarded.handle_hidden_calls(&reply, own, blocked, allowed.is_empty()).await {
            if guarded.sent_text.ends_with(|last: char| !last.is_whitespace()) {
                self.ready.push_back(guarded.release(Event::of([Delta::Text(" ".into())])));
            }
            self.stream = stream;
            return;
        }
        if !is_untouched {
            let violation = self.conclusion.held_back.first().map_or(SignalKind::TooManySteps, |(_, cause)| *cause);
            let ending = guarded.ending(&reply, &allowed, violation);
            self.ready.push_back(guarded.release(ending));
        }

        let usage = guarded.usage(&reply);
        let message = Message {
            tool_calls: allowed.into(),
            usage: usage.map(Box::new),
            reasoning: reply.reasoning.filter(|_| is_intact).map(Arc::new),
            ..Message::new(Role::Agent, guarded.sent_text.as_str())
        };
        if !message.text.is_empty() || !message.tool_calls.is_empty() {
            self.conclusion.recorded = guarded.question.slot().record(message).await;
        }
        let slot = self.conclusion.recorded.map(|_| guarded.question.slot().clone());
        self.late_total = std::mem::take(&mut guarded.late_usage).total(usage, slot);
        guarded.sent_text.clear();
        self.guarded = None;
    }
}

impl GuardedReply {
    /// Runs the calls to the memory tools. If the client has no call to run, asks the model to continue, and returns
    /// its new reply.
    async fn handle_hidden_calls(
        &mut self,
        reply: &Reply,
        own: Vec<ToolCall>,
        blocked: Vec<(ToolCall, SignalKind)>,
        is_client_idle: bool,
    ) -> Option<ReplyStream> {
        let outputs = if own.is_empty() { Vec::new() } else { self.question.slot().run_memory_tools(&own).await? };
        // After a question it is the caller's turn to speak, and another request would only delay them.
        let must_continue = !blocked.is_empty() || (!own.is_empty() && !reply.text.trim_end().ends_with('?'));
        if !is_client_idle || !must_continue || self.retries_left == 0 {
            return None;
        }
        self.retries_left = if blocked.is_empty() { self.retries_left - 1 } else { 0 };
        let explain = |(call, violation)| (call, Err(self.question.guards().explanation(violation)));
        let results = own.into_iter().zip(outputs).chain(blocked.into_iter().map(explain)).collect();
        let stream = self.question.send_again(reply, results, self.retries_left > 0).await.ok()?;
        self.earlier_usage = Some(reply.usage.unwrap_or_default().plus(self.earlier_usage.unwrap_or_default()));
        Some(stream)
    }

    /// Turns a refusal into text, because voice platforms speak only text. A client that wants JSON gets it as it is.
    fn spoken(&self, mut event: Event) -> Event {
        for delta in event.deltas.iter_mut().filter(|_| self.question.options().response_format.is_none()) {
            if let Delta::Refusal(text) = delta {
                (*delta, event.raw) = (Delta::Text(std::mem::take(text)), None);
            }
        }
        event
    }

    /// Adds an event's text to what has been sent to the client.
    fn release(&mut self, event: Event) -> Event {
        self.sent_text.extend(event.deltas.iter().filter_map(Delta::speech));
        event
    }

    fn usage(&self, reply: &Reply) -> Option<Usage> {
        let earlier = self.earlier_usage.filter(|usage| *usage != Usage::default());
        reply.usage.into_iter().chain(earlier).reduce(Usage::plus)
    }

    /// The last event of a reply that callmem has changed. If nothing was said, it adds a sentence for the caller.
    fn ending(&self, reply: &Reply, allowed: &[ToolCall], violation: SignalKind) -> Event {
        let is_silent = allowed.is_empty() && self.sent_text.trim().is_empty();
        let words = is_silent.then(|| Delta::Text(self.question.guards().last_resort(violation).to_owned()));
        let finish = if allowed.is_empty() { FinishReason::Stop } else { FinishReason::ToolCalls };
        let usage = self.usage(reply).map(Delta::Usage);
        Event::of(words.into_iter().chain(Delta::of_calls(allowed)).chain([Delta::Finish(finish)]).chain(usage))
    }
}

impl Drop for GuardedReply {
    /// Records a reply that was cut off as interrupted, since it is not known how much of it the caller heard.
    fn drop(&mut self) {
        if self.question.options().stream && !self.sent_text.trim().is_empty() {
            let reply =
                Message { delivery: Delivery::Interrupted, ..Message::new(Role::Agent, self.sent_text.as_str()) };
            self.question.slot().record_in_background(reply);
        }
    }
}
