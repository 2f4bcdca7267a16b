//! Writes a reply as one of Anthropic's messages, or as the events of one.

use serde_json::{Map, Value, json};

use crate::api::compat::exchange::Report;
use crate::api::compat::output::{Encode, Frame};
use crate::api::compat::refusal::Refusal;
use crate::llm::{Delta, Event, FinishReason, Reply, Usage};
use crate::prompt::ToolCall;

pub struct Encoder {
    model: String,
    has_begun: bool,
    /// Whether the text, which is the first block, has been opened.
    has_text: bool,
}

impl Encoder {
    pub fn new(model: &str) -> Self {
        Self { model: model.to_owned(), has_begun: false, has_text: false }
    }

    fn message(&self, content: &[Value], stop_reason: Option<&str>, consumed: Usage) -> Value {
        json!({
            "id": format!("msg_{}", uuid::Uuid::new_v4().simple()),
            "type": "message",
            "role": "assistant",
            "model": self.model,
            "content": content,
            "stop_reason": stop_reason,
            "stop_sequence": null,
            "usage": usage(consumed),
        })
    }

    /// The usage is not known yet. Clients add up what the first and the last events report, so it is zero here.
    fn begin(&mut self, frames: &mut Vec<Frame>) {
        if !std::mem::replace(&mut self.has_begun, true) {
            frames.push(Frame::typed("message_start", json!({ "message": self.message(&[], None, Usage::default()) })));
        }
    }
}

impl Encode for Encoder {
    const KEY_HEADER: Option<&str> = Some("x-api-key");

    fn refusal(refusal: Refusal) -> Refusal {
        refusal.for_anthropic()
    }

    fn prepare(&mut self, model: &str, _: &Report) {
        if self.model.is_empty() {
            model.clone_into(&mut self.model);
        }
    }

    fn whole(self, reply: &Reply, _: Option<String>) -> String {
        let text = Some([reply.text.as_str(), &reply.refusal].concat()).filter(|text| !text.is_empty());
        let mut content = Vec::from_iter(text.map(|text| json!({ "type": "text", "text": text })));
        content.extend(reply.tool_calls().iter().map(|call| tool_use(call, input(call))));
        self.message(&content, Some(stop_reason(reply)), reply.usage.unwrap_or_default()).to_string()
    }

    fn event(&mut self, event: Event, frames: &mut Vec<Frame>) {
        self.begin(frames);
        for text in event.deltas.iter().filter_map(Delta::speech).filter(|text| !text.is_empty()) {
            if !std::mem::replace(&mut self.has_text, true) {
                frames.push(block_start(0, json!({ "type": "text", "text": "" })));
            }
            frames.push(block_delta(0, json!({ "type": "text_delta", "text": text })));
        }
    }

    /// Tool calls have waited for the guards, so each is sent whole.
    fn end(mut self, reply: &Reply, frames: &mut Vec<Frame>) {
        self.begin(frames);
        let block_stop = |index: usize| Frame::typed("content_block_stop", json!({ "index": index }));
        frames.extend(self.has_text.then(|| block_stop(0)));
        for (index, call) in (usize::from(self.has_text)..).zip(reply.tool_calls()) {
            frames.extend([
                block_start(index, tool_use(&call, json!({}))),
                block_delta(index, json!({ "type": "input_json_delta", "partial_json": input(&call).to_string() })),
                block_stop(index),
            ]);
        }
        let delta = json!({ "stop_reason": stop_reason(reply), "stop_sequence": null });
        let consumed = usage(reply.usage.unwrap_or_default());
        frames.push(Frame::typed("message_delta", json!({ "delta": delta, "usage": consumed })));
        frames.push(Frame::typed("message_stop", json!({})));
    }

    fn fail(self, refusal: Refusal, frames: &mut Vec<Frame>) {
        frames.push(Frame::typed("error", *refusal.body));
    }
}

fn block_start(index: usize, block: Value) -> Frame {
    Frame::typed("content_block_start", json!({ "index": index, "content_block": block }))
}

fn block_delta(index: usize, delta: Value) -> Frame {
    Frame::typed("content_block_delta", json!({ "index": index, "delta": delta }))
}

fn tool_use(call: &ToolCall, input: Value) -> Value {
    json!({ "type": "tool_use", "id": call.id, "name": call.name, "input": input })
}

/// Other providers' models may write arguments that are no JSON object, which Anthropic's clients cannot read.
fn input(call: &ToolCall) -> Value {
    let parsed = serde_json::from_str::<Map<String, Value>>(&call.arguments);
    parsed.map_or_else(|_| json!({ "invalid_arguments": call.arguments }), Value::Object)
}

fn stop_reason(reply: &Reply) -> &'static str {
    match reply.finish {
        Some(FinishReason::Length) => "max_tokens",
        Some(FinishReason::ContentFilter) => "refusal",
        _ if reply.tool_calls().is_empty() => "end_turn",
        _ => "tool_use",
    }
}

/// Anthropic counts the input that was read from the cache, or written to it, apart from the rest.
fn usage(usage: Usage) -> Value {
    json!({
        "input_tokens": usage.input_tokens.saturating_sub(usage.cached_tokens).saturating_sub(usage.cache_write_tokens),
        "cache_read_input_tokens": usage.cached_tokens,
        "cache_creation_input_tokens": usage.cache_write_tokens,
        "output_tokens": usage.output_tokens,
    })
}
