//! Reports one call's spans and metrics. Spans use the attribute names that Langfuse and LangSmith read.
//!
//! Without an exporter no span is made, and no attribute either.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use opentelemetry::trace::{Span as _, SpanContext, SpanKind, Status, TraceContextExt, Tracer};
use opentelemetry::{Context, KeyValue};
use opentelemetry_sdk::trace::{SdkTracer, Span};
use serde_json::json;

use super::notes::{Basis, Bill, LAYERS, TurnNote};
use super::{ModelCall, Purpose, Series, error_type, provider_name};
use crate::call::{Message, Outcome, Role, Step};
use crate::llm::{self, Attempt};

/// Reports one call to the telemetry. The call is counted in `callmem.calls.held` until this is dropped.
pub struct Reporter {
    /// The metrics of its tenant and agent.
    pub series: Arc<Series>,
    /// Its id, without the caller's number. `None` for a request that belongs to no call.
    call_id: Option<Arc<str>>,
    tracer: Option<SdkTracer>,
}

impl Reporter {
    pub(super) fn new(series: Arc<Series>, call_id: Option<Arc<str>>, tracer: Option<SdkTracer>) -> Self {
        series.count_calls_in_memory(call_id.is_some().into());
        Self { series, call_id, tracer }
    }

    fn identity(&self) -> impl Iterator<Item = KeyValue> {
        let sessions = ["gen_ai.conversation.id", "session.id", "langsmith.metadata.thread_id"];
        let names = ["callmem.tenant", "callmem.agent"].into_iter().zip(&self.series.labels);
        let sessions = sessions.into_iter().filter_map(|key| Some(KeyValue::new(key, self.call_id.clone()?)));
        sessions.chain(names.map(|(key, label)| KeyValue::new(key, label.value.clone())))
    }

    /// Starts a span, unless it would not be exported.
    fn span(&self, name: &str, kind: SpanKind, start: SystemTime, parent: &Context) -> Option<Span> {
        let tracer = self.tracer.as_ref()?;
        let builder = tracer.span_builder(name.to_owned()).with_kind(kind).with_start_time(start);
        let mut span = Some(builder.start_with_context(tracer, parent)).filter(Span::is_recording)?;
        span.set_attributes(self.identity());
        Some(span)
    }

    /// Describes a prompt on its turn's span, and adds a span for its compaction if there was one.
    ///
    /// `said` holds the turn's messages, and is given only if their text may be exported.
    pub fn describe_turn<'a>(
        &self,
        turn: &Context,
        note: &TurnNote,
        outcome: &Outcome,
        build_time: Duration,
        said: Option<impl Iterator<Item = &'a Message>>,
    ) {
        let span = turn.span();
        if !span.is_recording() {
            return;
        }
        let counts = LAYERS.into_iter().zip(note.layers).filter(|(_, tokens)| *tokens > 0);
        let counts = counts.chain([("total", note.total()), ("unmanaged", note.unmanaged), ("cut", note.cut)]);
        span.set_attributes(counts.map(|(name, tokens)| count(format!("callmem.tokens.{name}"), tokens)));
        let step: &str = outcome.compaction.step.into();
        span.set_attributes([
            count("callmem.turn.number", note.number),
            count("callmem.window", note.window),
            count("callmem.facts_asked_again", note.asked_again),
            KeyValue::new("callmem.fill", outcome.fill),
            KeyValue::new("callmem.compaction.step", step),
        ]);
        span.set_attributes(said.into_iter().flat_map(content));

        if matches!(outcome.compaction.step, Step::Started | Step::Applied | Step::Forced)
            && let Some(mut span) = self.span("compaction", SpanKind::Internal, ago(build_time), turn)
        {
            span.set_attributes([
                KeyValue::new("callmem.compaction.step", step),
                KeyValue::new("callmem.compaction.moment", outcome.sensitivity.cause),
                KeyValue::new("callmem.compaction.fill_before", outcome.compaction.fill_before),
                KeyValue::new("callmem.fill", outcome.fill),
                KeyValue::new("callmem.compaction.evicted", outcome.compaction.evicted as i64),
                KeyValue::new("callmem.compaction.stubbed", outcome.compaction.stubbed as i64),
            ]);
        }
    }

    /// Adds the call's id, tenant and agent to a turn's span.
    pub fn claim(&self, turn: &Context) {
        let span = turn.span();
        if span.is_recording() {
            span.set_attributes(self.identity());
        }
    }

    /// Makes a span for a write to the journal, retries included. Outside a request, its parent is the latest `turn`.
    pub fn store_write<T, E, F: Future<Output = Result<T, E>>>(
        &self,
        backend: &'static str,
        turn: Option<&SpanContext>,
        write: F,
    ) -> impl Future<Output = Result<T, E>> + use<T, E, F> {
        let start = |_| {
            let parent = under(turn.filter(|_| !Context::map_current(Context::has_active_span)));
            self.span("store write", SpanKind::Client, SystemTime::now(), &parent)
        };
        let span = self.tracer.as_ref().and_then(start).map(Box::new);
        async move {
            let written = write.await;
            if let Some(mut span) = span {
                span.set_attribute(KeyValue::new("db.system.name", backend.replace("postgres", "postgresql")));
                if written.is_err() {
                    span.set_status(Status::error("the write failed"));
                }
            }
            written
        }
    }

    /// Reports one attempt at a model, when it ends.
    pub fn model_ended(&self, call: &ModelCall, attempt: &Attempt) {
        self.series.model_ended(call, attempt);
        let error = error_type(attempt);
        if error == Some(super::OVERFLOW) {
            self.series.overflowed();
        }
        if let Some(usage) = attempt.usage.filter(|_| call.purpose == Purpose::Answer) {
            self.series.consumed(Basis::Reported, &usage);
        }
        if let Some(error) = error {
            tracing::warn!(
                call_id = self.call_id.as_deref(),
                provider = attempt.provider,
                error,
                "a model call failed"
            );
        }
        let model = Some(&attempt.request_model).filter(|name| !name.is_empty()).unwrap_or(&attempt.model);
        let name = format!("chat {model}");
        let Some(mut span) = self.span(&name, SpanKind::Client, ago(attempt.latency), &call.parent) else { return };
        span.set_attributes([
            KeyValue::new("gen_ai.operation.name", "chat"),
            KeyValue::new("gen_ai.provider.name", provider_name(attempt.api)),
            KeyValue::new("gen_ai.request.model", model.clone()),
            KeyValue::new("callmem.model", attempt.model.clone()),
            KeyValue::new("langfuse.observation.type", "generation"),
            KeyValue::new("langsmith.span.kind", "llm"),
            KeyValue::new("callmem.purpose", <&str>::from(call.purpose)),
            KeyValue::new("callmem.outcome", <&str>::from(&attempt.outcome)),
        ]);
        span.set_attributes(attempt.response_model.clone().map(|name| KeyValue::new("gen_ai.response.model", name)));
        span.set_attributes(attempt.usage.into_iter().flat_map(|usage| {
            [
                count("gen_ai.usage.input_tokens", usage.input_tokens),
                count("gen_ai.usage.output_tokens", usage.output_tokens),
                count("gen_ai.usage.cache_read.input_tokens", usage.cached_tokens),
                count("gen_ai.usage.cache_creation.input_tokens", usage.cache_write_tokens),
                count("gen_ai.usage.reasoning.output_tokens", usage.reasoning_tokens),
            ]
        }));
        span.set_attributes(attempt.cost.map(|cost| KeyValue::new("gen_ai.usage.cost", cost)));
        let wait = attempt.time_to_first_token.map(|wait| wait.as_secs_f64());
        span.set_attributes(wait.map(|wait| KeyValue::new("gen_ai.response.time_to_first_chunk", wait)));
        if let llm::AttemptResult::Finished(reason) = attempt.outcome {
            let reasons = opentelemetry::Array::String(vec![<&str>::from(reason).into()]);
            span.set_attribute(KeyValue::new("gen_ai.response.finish_reasons", opentelemetry::Value::Array(reasons)));
        }
        if let Some(error) = error {
            span.set_attribute(KeyValue::new("error.type", error));
            span.set_status(Status::error(error));
        }
    }

    /// Reports the whole call.
    pub fn call_ended(&self, bill: &Bill) {
        self.series.call_ended(bill);
        let Bill { turns, duration_secs, compactions, input_tokens, cost, .. } = *bill;
        let (call_id, basis) = (self.call_id.as_deref(), <&str>::from(bill.basis));
        tracing::info!(call_id, turns, duration_secs, compactions, input_tokens, cost, basis, "call ended");
        if let Some(mut span) = self.span("call ended", SpanKind::Internal, SystemTime::now(), &Context::current()) {
            span.set_attributes([
                count("callmem.call.turns", turns),
                count("callmem.call.duration_secs", duration_secs),
                count("callmem.call.compactions", compactions),
                count("callmem.call.input_tokens", super::notes::narrow(input_tokens)),
                KeyValue::new("callmem.call.basis", basis),
            ]);
            span.set_attributes(cost.map(|cost| KeyValue::new("callmem.call.cost", cost)));
        }
    }
}

impl Drop for Reporter {
    fn drop(&mut self) {
        self.series.count_calls_in_memory(-i64::from(self.call_id.is_some()));
    }
}

/// A context whose parent is `span`, even if that has ended. Without a span, the current context.
pub fn under(span: Option<&SpanContext>) -> Context {
    span.map_or_else(Context::current, |span| Context::new().with_remote_span_context(span.clone()))
}

fn ago(duration: Duration) -> SystemTime {
    SystemTime::now().checked_sub(duration).unwrap_or(SystemTime::UNIX_EPOCH)
}

fn count(key: impl Into<opentelemetry::Key>, count: u32) -> KeyValue {
    KeyValue::new(key, i64::from(count))
}

/// Encodes the messages in their masked, journalled form. The prompt may hold a PIN, so it is never exported.
fn content<'a>(messages: impl Iterator<Item = &'a Message>) -> [KeyValue; 2] {
    let message = |message: &Message| {
        let role = match message.role {
            Role::Caller => "user",
            Role::Agent | Role::HumanAgent => "assistant",
            Role::Tool => "tool",
            Role::System | Role::Developer => "system",
        };
        let text = Some(json!({"type": "text", "content": message.text})).filter(|_| !message.text.is_empty());
        let calls = message.tool_calls.iter();
        let calls = calls.map(|c| json!({"type": "tool_call", "id": c.id, "name": c.name, "arguments": c.arguments}));
        json!({"role": role, "parts": text.into_iter().chain(calls).collect::<Vec<_>>()})
    };
    let messages: Arc<str> = messages.map(message).collect::<serde_json::Value>().to_string().into();
    ["gen_ai.input.messages", "langfuse.observation.input"].map(|key| KeyValue::new(key, messages.clone()))
}
