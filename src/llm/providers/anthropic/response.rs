//! Reads the events of a streamed message.

use serde_json::{Map, Value};

use super::request::fingerprint;
use crate::llm::providers::reasoning::Fingerprint;
use crate::llm::reply::{Decode, call_id, reported, text_of};
use crate::llm::{Delta, Failure, FinishReason, Usage};

pub struct Decoder {
    prefix: Fingerprint,
    /// The thinking blocks that open the message. A later one could not be put back in its place.
    thinking: Vec<Value>,
    answering: bool,
    calls: usize,
    block: Block,
    usage: Map<String, Value>,
}

/// The kind of block being streamed.
enum Block {
    Thinking,
    Call { index: usize, has_arguments: bool },
    Other,
}

impl Decoder {
    pub fn new(request: &Value) -> Self {
        let prefix = fingerprint(request);
        Self { prefix, thinking: Vec::new(), answering: false, calls: 0, block: Block::Other, usage: Map::new() }
    }

    fn start(&mut self, block: &Value) -> Option<Delta> {
        if matches!(block["type"].as_str(), Some("thinking" | "redacted_thinking")) {
            if !self.answering {
                self.thinking.push(block.clone());
                self.block = Block::Thinking;
            }
            return Some(Delta::Thinking);
        }
        self.answering = true;
        if block["type"] != "tool_use" {
            return text_of(&block["text"]).map(Delta::Text);
        }
        let index = self.calls;
        self.calls += 1;
        self.block = Block::Call { index, has_arguments: false };
        Some(Delta::ToolCall { index, id: call_id(&block["id"]), name: text_of(&block["name"]).unwrap_or_default() })
    }

    fn extend(&mut self, delta: &Value) -> Option<Delta> {
        match &mut self.block {
            Block::Thinking => {
                let field = if delta["type"] == "signature_delta" { "signature" } else { "thinking" };
                let block = self.thinking.last_mut()?.as_object_mut()?;
                if let Value::String(text) = block.entry(field).or_insert_with(|| "".into()) {
                    text.push_str(delta[field].as_str()?);
                }
                None
            }
            Block::Call { index, has_arguments } => {
                let text = text_of(&delta["partial_json"])?;
                *has_arguments = true;
                Some(Delta::ToolArguments { index: *index, text })
            }
            Block::Other => text_of(&delta["text"]).map(Delta::Text),
        }
    }

    fn stop(&mut self) -> Option<Delta> {
        match std::mem::replace(&mut self.block, Block::Other) {
            // OpenAI's clients parse the arguments even of a tool that takes none.
            Block::Call { index, has_arguments: false } => Some(Delta::ToolArguments { index, text: "{}".to_owned() }),
            _ => None,
        }
    }

    fn finish(&mut self, reason: &str) -> impl Iterator<Item = Delta> + use<> {
        let reason = match reason {
            "end_turn" | "stop_sequence" => FinishReason::Stop,
            "max_tokens" | "model_context_window_exceeded" => FinishReason::Length,
            "tool_use" => FinishReason::ToolCalls,
            "refusal" => FinishReason::ContentFilter,
            _ => FinishReason::Other,
        };
        // A block that was cut off has no signature, and would be refused.
        self.thinking.retain(|block| text_of(&block["signature"]).is_some() || block["data"].is_string());
        let state = self.prefix.seal(std::mem::take(&mut self.thinking));
        state.map(Delta::Reasoning).into_iter().chain([Delta::Finish(reason)])
    }

    /// Counts are cumulative, and each report may leave some out.
    fn usage(&mut self, report: &Value) -> Option<Delta> {
        let given = report.as_object()?.iter().filter(|(_, count)| !count.is_null());
        self.usage.extend(given.map(|(name, count)| (name.clone(), count.clone())));
        let count = |name: &str| self.usage.get(name).map_or(0, reported);
        let (cached_tokens, cache_write_tokens) =
            (count("cache_read_input_tokens"), count("cache_creation_input_tokens"));
        Some(Delta::Usage(Usage {
            input_tokens: count("input_tokens").saturating_add(cached_tokens).saturating_add(cache_write_tokens),
            cached_tokens,
            cache_write_tokens,
            output_tokens: count("output_tokens"),
            reasoning_tokens: reported(&report["output_tokens_details"]["thinking_tokens"]),
        }))
    }
}

impl Decode for Decoder {
    fn decode(&mut self, event: &Value) -> Result<Vec<Delta>, Failure> {
        let mut deltas = Vec::new();
        match event["type"].as_str().unwrap_or_default() {
            "message_start" => deltas.extend(self.usage(&event["message"]["usage"])),
            "content_block_start" => deltas.extend(self.start(&event["content_block"])),
            "content_block_delta" => deltas.extend(self.extend(&event["delta"])),
            "content_block_stop" => deltas.extend(self.stop()),
            "message_delta" => {
                if let Some(reason) = event["delta"]["stop_reason"].as_str() {
                    deltas.extend(self.finish(reason));
                }
                deltas.extend(self.usage(&event["usage"]));
            }
            _ => {}
        }
        Ok(deltas)
    }
}
