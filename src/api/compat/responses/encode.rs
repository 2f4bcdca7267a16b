//! Writes a reply as a response, or as the events of one.

use serde_json::{Map, Value, json};

use crate::api::compat::exchange::Report;
use crate::api::compat::output::{Encode, Frame};
use crate::api::compat::refusal::Refusal;
use crate::llm::{Delta, Event, FinishReason, Reply, Usage};
use crate::prompt::ToolCall;

pub struct Encoder {
    id: String,
    /// The response as it is before it has any output.
    response: Value,
    /// The lane of a WebSocket, which every event names.
    pub lane: Option<String>,
    event_count: u64,
    /// Whether the message, which is the first item, has been opened.
    has_message: bool,
}

impl Encoder {
    /// `echoed` holds the fields of the request that the response repeats.
    pub fn new(id: String, echoed: Value) -> Self {
        let mut response = json!({
            "id": id,
            "object": "response",
            "created_at": jiff::Timestamp::now().as_second(),
            "status": "in_progress",
            "error": null,
            "incomplete_details": null,
            "output": [],
            "tools": [],
            "usage": null,
        });
        if let (Some(response), Value::Object(echoed)) = (response.as_object_mut(), echoed) {
            response.extend(echoed);
        }
        Self { id, response, lane: None, event_count: 0, has_message: false }
    }

    fn send(&mut self, name: &'static str, mut fields: Value, frames: &mut Vec<Frame>) {
        fields["sequence_number"] = self.event_count.into();
        if let Some(lane) = &self.lane {
            fields["stream_id"] = lane.as_str().into();
        }
        self.event_count += 1;
        frames.push(Frame::typed(name, fields));
    }

    /// Sends an event about the message's one part.
    fn send_about_text(&mut self, name: &'static str, mut fields: Value, frames: &mut Vec<Frame>) {
        (fields["item_id"], fields["output_index"]) = (self.item_id("msg", 0).into(), 0.into());
        fields["content_index"] = 0.into();
        self.send(name, fields, frames);
    }

    fn begin(&mut self, frames: &mut Vec<Frame>) {
        if self.event_count == 0 {
            for name in ["response.created", "response.in_progress"] {
                self.send(name, json!({ "response": self.response }), frames);
            }
        }
    }

    fn item_id(&self, prefix: &str, position: usize) -> String {
        format!("{prefix}_{}{position}", self.id.trim_start_matches("resp_"))
    }

    fn message(&self, status: &str, content: &[Value]) -> Value {
        json!({ "type": "message", "id": self.item_id("msg", 0), "role": "assistant", "status": status, "content": content })
    }

    fn function_call(&self, position: usize, call: &ToolCall) -> Value {
        json!({
            "type": "function_call",
            "id": self.item_id("fc", position),
            "status": "completed",
            "call_id": call.id,
            "name": call.name,
            "arguments": call.arguments,
        })
    }

    /// The finished response.
    fn completed(&self, reply: &Reply) -> Value {
        let incomplete = match reply.finish {
            Some(FinishReason::Length) => Some("max_output_tokens"),
            Some(FinishReason::ContentFilter) => Some("content_filter"),
            _ => None,
        };
        let status = if incomplete.is_some() { "incomplete" } else { "completed" };
        let text = [reply.text.as_str(), &reply.refusal].concat();
        let mut output = Vec::from_iter((!text.is_empty()).then(|| self.message(status, &[text_part(&text)])));
        output.extend(reply.tool_calls().iter().enumerate().map(|(position, call)| self.function_call(position, call)));
        let mut response = self.response.clone();
        (response["status"], response["output"]) = (status.into(), output.into());
        response["incomplete_details"] = incomplete.map(|reason| json!({ "reason": reason })).into();
        response["usage"] = reply.usage.map(usage).into();
        response
    }
}

impl Encode for Encoder {
    fn prepare(&mut self, model: &str, report: &Report) {
        if self.response["model"] == "" {
            self.response["model"] = model.into();
        }
        // A WebSocket has no headers for each response.
        let field = |(name, text): &(&str, String)| {
            (name.trim_start_matches("x-callmem-").replace('-', "_"), text.as_str().into())
        };
        self.response["callmem"] = report.0.iter().map(field).collect::<Map<_, _>>().into();
    }

    fn whole(self, reply: &Reply, _: Option<String>) -> String {
        self.completed(reply).to_string()
    }

    fn event(&mut self, event: Event, frames: &mut Vec<Frame>) {
        self.begin(frames);
        for text in event.deltas.iter().filter_map(Delta::speech).filter(|text| !text.is_empty()) {
            if !std::mem::replace(&mut self.has_message, true) {
                let item = self.message("in_progress", &[]);
                self.send("response.output_item.added", json!({ "output_index": 0, "item": item }), frames);
                self.send_about_text("response.content_part.added", json!({ "part": text_part("") }), frames);
            }
            self.send_about_text("response.output_text.delta", json!({ "delta": text, "logprobs": [] }), frames);
        }
    }

    /// Tool calls have waited for the guards, so each is sent whole.
    fn end(mut self, reply: &Reply, frames: &mut Vec<Frame>) {
        self.begin(frames);
        let response = self.completed(reply);
        for (index, item) in response["output"].as_array().into_iter().flatten().enumerate() {
            if let Some(part) = item["content"].get(0) {
                self.send_about_text(
                    "response.output_text.done",
                    json!({ "text": part["text"], "logprobs": [] }),
                    frames,
                );
                self.send_about_text("response.content_part.done", json!({ "part": part }), frames);
            } else {
                let mut opened = item.clone();
                (opened["status"], opened["arguments"]) = ("in_progress".into(), "".into());
                self.send("response.output_item.added", json!({ "output_index": index, "item": opened }), frames);
                for (name, field) in [
                    ("response.function_call_arguments.delta", "delta"),
                    ("response.function_call_arguments.done", "arguments"),
                ] {
                    let fields = json!({ "item_id": item["id"], "output_index": index, field: item["arguments"] });
                    self.send(name, fields, frames);
                }
            }
            self.send("response.output_item.done", json!({ "output_index": index, "item": item }), frames);
        }
        let name = if response["status"] == "completed" { "response.completed" } else { "response.incomplete" };
        self.send(name, json!({ "response": response }), frames);
    }

    fn fail(mut self, refusal: Refusal, frames: &mut Vec<Frame>) {
        self.begin(frames);
        let code =
            if refusal.status == http::StatusCode::TOO_MANY_REQUESTS { "rate_limit_exceeded" } else { "server_error" };
        self.response["status"] = "failed".into();
        self.response["error"] = json!({ "code": code, "message": refusal.body["error"]["message"] });
        self.send("response.failed", json!({ "response": self.response }), frames);
    }
}

fn text_part(text: &str) -> Value {
    json!({ "type": "output_text", "text": text, "annotations": [], "logprobs": [] })
}

fn usage(usage: Usage) -> Value {
    json!({
        "input_tokens": usage.input_tokens,
        "input_tokens_details": { "cached_tokens": usage.cached_tokens, "cache_write_tokens": usage.cache_write_tokens },
        "output_tokens": usage.output_tokens,
        "output_tokens_details": { "reasoning_tokens": usage.reasoning_tokens },
        "total_tokens": usage.input_tokens.saturating_add(usage.output_tokens),
    })
}
