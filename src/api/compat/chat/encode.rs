//! Encodes a reply for an OpenAI client. JSON that already has that form is relayed, and the rest is built from deltas.

use serde_json::{Value, json};

use crate::api::compat::exchange::Report;
use crate::api::compat::output::{Encode, Frame};
use crate::api::compat::refusal::Refusal;
use crate::llm::{Delta, Event, FinishReason, Options, Reply, Usage};

pub struct Encoder {
    sends_usage: bool,
    model: String,
    /// The first chunk that was relayed. Chunks that are built here must have the same id.
    first_relayed: Option<String>,
    /// The fields that are the same in every chunk that is built here.
    envelope: Option<Value>,
    /// The usage that the client has not been sent.
    usage: Option<Usage>,
}

impl Encoder {
    pub fn new(options: &Options) -> Self {
        Self {
            sends_usage: options.wants_usage_chunk(),
            model: options.model.clone(),
            first_relayed: None,
            envelope: None,
            usage: None,
        }
    }

    fn completion(&mut self, reply: &Reply) -> Value {
        let calls: Vec<_> =
            reply.tool_calls().iter().map(|call| tool_call(&call.id, &call.name, &call.arguments)).collect();
        let mut message = json!({
            "role": "assistant",
            "content": Some(&reply.text).filter(|text| !text.is_empty() || calls.is_empty()),
            "refusal": Some(&reply.refusal).filter(|refusal| !refusal.is_empty()),
        });
        if !calls.is_empty() {
            message["tool_calls"] = calls.into();
        }
        let finish: &str = reply.finish.unwrap_or(FinishReason::Stop).into();
        let mut completion = self.envelope();
        completion["object"] = "chat.completion".into();
        completion["choices"] = json!([{ "index": 0, "message": message, "logprobs": null, "finish_reason": finish }]);
        completion["usage"] = reply.usage.map(usage).into();
        completion
    }

    fn write(&mut self, event: Event, frames: &mut Vec<Frame>) {
        for delta in event.deltas {
            let (mut delta, finish) = match delta {
                Delta::Text(content) => (json!({ "content": content }), None),
                Delta::Refusal(refusal) => (json!({ "refusal": refusal }), None),
                Delta::ToolCall { index, id, name } => {
                    let mut call = tool_call(&id, &name, "");
                    call["index"] = index.into();
                    (json!({ "tool_calls": [call] }), None)
                }
                Delta::ToolArguments { index, text } => {
                    (json!({ "tool_calls": [{ "index": index, "function": { "arguments": text } }] }), None)
                }
                Delta::Finish(reason) => (json!({}), Some(<&str>::from(reason))),
                Delta::Usage(usage) => {
                    self.usage = Some(usage);
                    continue;
                }
                Delta::Thinking | Delta::Reasoning(_) => continue,
            };
            if self.envelope.is_none() && self.first_relayed.is_none() {
                delta["role"] = "assistant".into();
            }
            let mut chunk = self.envelope();
            chunk["choices"] = json!([{ "index": 0, "delta": delta, "logprobs": null, "finish_reason": finish }]);
            frames.push(Frame::unnamed(chunk.to_string()));
        }
    }

    fn envelope(&mut self) -> Value {
        let make = || {
            let mut envelope = json!({
                "id": format!("chatcmpl-{}", uuid::Uuid::new_v4().simple()),
                "object": "chat.completion.chunk",
                "created": jiff::Timestamp::now().as_second(),
                "model": self.model,
            });
            let relayed: Value = self.first_relayed.as_deref().and_then(|raw| raw.parse().ok()).unwrap_or_default();
            for field in ["id", "created", "model"].into_iter().filter(|field| !relayed[field].is_null()) {
                envelope[field] = relayed[field].clone();
            }
            envelope
        };
        self.envelope.get_or_insert_with(make).clone()
    }
}

impl Encode for Encoder {
    fn prepare(&mut self, model: &str, _: &Report) {
        if self.model.is_empty() {
            model.clone_into(&mut self.model);
        }
    }

    fn whole(mut self, reply: &Reply, raw: Option<String>) -> String {
        raw.unwrap_or_else(|| self.completion(reply).to_string())
    }

    fn event(&mut self, event: Event, frames: &mut Vec<Frame>) {
        let Some(raw) = event.raw else { return self.write(event, frames) };
        self.first_relayed.get_or_insert_with(|| raw.clone());
        frames.push(Frame::unnamed(raw));
    }

    fn end(mut self, _: &Reply, frames: &mut Vec<Frame>) {
        if let Some(unsent) = self.usage.filter(|_| self.sends_usage) {
            let mut chunk = self.envelope();
            (chunk["choices"], chunk["usage"]) = (json!([]), usage(unsent));
            frames.push(Frame::unnamed(chunk.to_string()));
        }
        frames.push(Frame::unnamed("[DONE]".to_owned()));
    }

    fn fail(self, refusal: Refusal, frames: &mut Vec<Frame>) {
        frames.push(Frame::unnamed(refusal.body.to_string()));
    }
}

fn tool_call(id: &str, name: &str, arguments: &str) -> Value {
    json!({ "id": id, "type": "function", "function": { "name": name, "arguments": arguments } })
}

fn usage(usage: Usage) -> Value {
    json!({
        "prompt_tokens": usage.input_tokens,
        "completion_tokens": usage.output_tokens,
        "total_tokens": usage.input_tokens.saturating_add(usage.output_tokens),
        "prompt_tokens_details": { "cached_tokens": usage.cached_tokens },
        "completion_tokens_details": { "reasoning_tokens": usage.reasoning_tokens },
    })
}
