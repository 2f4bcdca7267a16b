//! Reads chunks and whole completions, Mistral's included.

use serde_json::{Value, json};

use crate::llm::message_fields::WITHHELD;
use crate::llm::providers::reasoning::Fingerprint;
use crate::llm::reply::{Decode, call_id, reported, text_of};
use crate::llm::{Delta, Failure, FinishReason, Usage};

pub struct Decoder {
    model: String,
    /// Whether the model sent `reasoning_content`, which it then needs back with its tool calls.
    has_reasoned: bool,
    /// For each call, the fields that it needs back, such as Gemini's signature. Null if there are none.
    call_fields: Vec<Value>,
    /// The upstream's index and id of each call so far.
    calls: Vec<(Option<u64>, String)>,
}

impl Decode for Decoder {
    fn decode(&mut self, chunk: &Value) -> Result<Vec<Delta>, Failure> {
        let mut deltas = Vec::new();
        let mut choices = chunk["choices"].as_array().into_iter().flatten();
        if let Some(choice) = choices.find(|choice| choice["index"].as_u64().unwrap_or(0) == 0) {
            let whole = !choice["delta"].is_object() && choice["message"].is_object();
            self.message(&choice[if whole { "message" } else { "delta" }], &mut deltas);
            let reason = text_of(&choice["finish_reason"]).or_else(|| whole.then(|| "stop".to_owned()));
            deltas.extend(reason.as_ref().and_then(|_| self.reasoning()));
            deltas.extend(reason.map(|reason| self.finish(&reason)).transpose()?.map(Delta::Finish));
        }
        deltas.extend(chunk.get("usage").filter(|usage| usage.is_object()).map(usage).map(Delta::Usage));
        Ok(deltas)
    }
}

impl Decoder {
    pub fn new(model: &str) -> Self {
        Self { model: model.to_owned(), has_reasoned: false, call_fields: Vec::new(), calls: Vec::new() }
    }

    /// The state to give back with the tool calls. The reasoning itself may quote a secret, so it is not kept.
    fn reasoning(&self) -> Option<Delta> {
        let own = (self.has_reasoned && !self.calls.is_empty()).then(|| json!({ "reasoning_content": WITHHELD }));
        let items = [own.unwrap_or_default()].into_iter().chain(self.call_fields.iter().cloned());
        Fingerprint::new(&self.model).seal(items.collect()).map(Delta::Reasoning)
    }

    fn message(&mut self, message: &Value, deltas: &mut Vec<Delta>) {
        self.has_reasoned |= message["reasoning_content"].is_string();
        let thoughts = text_of(&message["reasoning_content"]).or_else(|| text_of(&message["reasoning"]));
        deltas.extend(thoughts.map(|_| Delta::Thinking));
        deltas.extend(text_of(&message["content"]).map(Delta::Text));
        // Mistral's reasoning models give a list of parts.
        for part in message["content"].as_array().into_iter().flatten() {
            deltas.extend(part.get("thinking").map(|_| Delta::Thinking));
            deltas.extend(text_of(&part["text"]).map(Delta::Text));
        }
        deltas.extend(text_of(&message["refusal"]).map(Delta::Refusal));
        for call in message["tool_calls"].as_array().into_iter().flatten() {
            self.call(call, deltas);
        }
    }

    /// Some servers give every call the same index, and some give no id, so a piece must match on both.
    fn call(&mut self, call: &Value, deltas: &mut Vec<Delta>) {
        let (position, id) = (call["index"].as_u64(), text_of(&call["id"]).filter(|id| id != "null"));
        let name = text_of(&call["function"]["name"]);
        let continues = |(known_position, known_id): &(Option<u64>, String)| {
            *known_position == position && id.as_ref().map_or(name.is_none(), |id| id == known_id)
        };
        let index = self.calls.iter().rposition(continues).unwrap_or_else(|| {
            let (index, id) = (self.calls.len(), call_id(&id.into()));
            self.calls.push((position, id.clone()));
            self.call_fields.push(Value::Null);
            deltas.push(Delta::ToolCall { index, id, name: name.unwrap_or_default() });
            index
        });
        if let Some((fields, extra)) = self.call_fields.get_mut(index).zip(call["extra_content"].as_object()) {
            *fields = json!({ "extra_content": extra });
        }
        let arguments = &call["function"]["arguments"];
        let text = if arguments.is_object() { Some(arguments.to_string()) } else { text_of(arguments) };
        deltas.extend(text.map(|text| Delta::ToolArguments { index, text }));
    }

    fn finish(&self, reason: &str) -> Result<FinishReason, Failure> {
        Ok(match reason {
            "stop" | "tool_calls" if !self.calls.is_empty() => FinishReason::ToolCalls,
            "stop" => FinishReason::Stop,
            "length" | "model_length" => FinishReason::Length,
            "content_filter" => FinishReason::ContentFilter,
            "error" => return Err(Failure::Malformed("ends in an error")),
            _ => FinishReason::Other,
        })
    }
}

fn usage(usage: &Value) -> Usage {
    Usage {
        input_tokens: reported(&usage["prompt_tokens"]),
        cached_tokens: reported(&usage["prompt_tokens_details"]["cached_tokens"]),
        cache_write_tokens: reported(&usage["prompt_tokens_details"]["cache_write_tokens"]),
        output_tokens: reported(&usage["completion_tokens"]),
        reasoning_tokens: reported(&usage["completion_tokens_details"]["reasoning_tokens"]),
    }
}
