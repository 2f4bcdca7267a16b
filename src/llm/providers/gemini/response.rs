//! Reads the chunks of `streamGenerateContent`.

use serde_json::Value;

use super::request::fingerprint;
use crate::llm::reply::{Decode, call_id, reported, text_of};
use crate::llm::{Delta, Failure, FinishReason, Usage};

pub struct Decoder {
    model: String,
    call_names: Vec<String>,
    /// One for each call: null where it was not signed.
    signatures: Vec<Value>,
}

impl Decoder {
    pub fn new(model: &str) -> Self {
        Self { model: model.to_owned(), call_names: Vec::new(), signatures: Vec::new() }
    }

    fn part(&mut self, part: &Value, deltas: &mut Vec<Delta>) {
        if let Some(call) = part.get("functionCall") {
            let (index, name) = (self.call_names.len(), text_of(&call["name"]).unwrap_or_default());
            self.call_names.push(name.clone());
            self.signatures.push(part["thoughtSignature"].clone());
            let text = call.get("args").filter(|args| args.is_object()).map_or("{}".to_owned(), Value::to_string);
            deltas.extend([
                Delta::ToolCall { index, id: call_id(&call["id"]), name },
                Delta::ToolArguments { index, text },
            ]);
        } else if part["thought"] == true {
            deltas.push(Delta::Thinking);
        } else {
            deltas.extend(text_of(&part["text"]).map(Delta::Text));
        }
    }

    fn finish(&self, reason: &str) -> FinishReason {
        match reason {
            "STOP" if self.call_names.is_empty() => FinishReason::Stop,
            "STOP" => FinishReason::ToolCalls,
            "MAX_TOKENS" => FinishReason::Length,
            "SAFETY" | "RECITATION" | "BLOCKLIST" | "PROHIBITED_CONTENT" | "SPII" => FinishReason::ContentFilter,
            _ => FinishReason::Other,
        }
    }
}

impl Decode for Decoder {
    fn decode(&mut self, chunk: &Value) -> Result<Vec<Delta>, Failure> {
        let (candidate, mut deltas) = (&chunk["candidates"][0], Vec::new());
        for part in candidate["content"]["parts"].as_array().into_iter().flatten() {
            self.part(part, &mut deltas);
        }
        if let Some(reason) = candidate["finishReason"].as_str() {
            let fingerprint = fingerprint(&self.model, self.call_names.iter().map(String::as_str));
            deltas.extend(fingerprint.seal(self.signatures.clone()).map(Delta::Reasoning));
            deltas.push(Delta::Finish(self.finish(reason)));
        } else if chunk["promptFeedback"]["blockReason"].is_string() {
            deltas.push(Delta::Finish(FinishReason::ContentFilter));
        }
        if let Some(usage) = chunk.get("usageMetadata").filter(|usage| usage["promptTokenCount"].is_u64()) {
            let reasoning_tokens = reported(&usage["thoughtsTokenCount"]);
            deltas.push(Delta::Usage(Usage {
                input_tokens: reported(&usage["promptTokenCount"]),
                cached_tokens: reported(&usage["cachedContentTokenCount"]),
                cache_write_tokens: 0,
                output_tokens: reported(&usage["candidatesTokenCount"]).saturating_add(reasoning_tokens),
                reasoning_tokens,
            }));
        }
        Ok(deltas)
    }
}
