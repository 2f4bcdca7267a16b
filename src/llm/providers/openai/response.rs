//! Reads chunks and whole completions, Mistral's included.

use serde_json::Value;

use crate::llm::reply::{Decode, call_id, reported, text_of};
use crate::llm::{Delta, Failure, FinishReason, Usage};

#[derive(Default)]
pub struct Decoder {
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
            deltas.extend(reason.map(|reason| self.finish(&reason)).transpose()?.map(Delta::Finish));
        }
        deltas.extend(chunk.get("usage").filter(|usage| usage.is_object()).map(usage).map(Delta::Usage));
        Ok(deltas)
    }
}

impl Decoder {
    fn message(&mut self, message: &Value, deltas: &mut Vec<Delta>) {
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
            deltas.push(Delta::ToolCall { index, id, name: name.unwrap_or_default() });
            index
        });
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
