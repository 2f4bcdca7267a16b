//! A model's reply in a provider-neutral form.

use serde_json::Value;

use super::Failure;
pub use crate::prompt::Usage;
use crate::prompt::{Reasoning, ToolCall};

/// What one upstream chunk, or one whole upstream body, adds to the reply.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Event {
    /// The decoded content, which may be empty.
    pub deltas: Vec<Delta>,
    /// The JSON as an OpenAI-compatible upstream sent it, to be relayed: a chunk, or the body if no stream was asked
    /// for. The usage chunk has none unless the client asked for it.
    pub raw: Option<String>,
}

impl Event {
    /// An event made by callmem itself.
    pub fn of(deltas: impl IntoIterator<Item = Delta>) -> Self {
        Self { deltas: deltas.into_iter().collect(), raw: None }
    }
}

/// One step of a reply.
#[derive(Debug, Clone, PartialEq)]
pub enum Delta {
    /// More of the text.
    Text(String),
    /// More of a refusal.
    Refusal(String),
    /// The model is thinking.
    Thinking,
    /// A tool call begins.
    ToolCall {
        /// Its position among the reply's calls, from 0.
        index: usize,
        /// Its id, never empty.
        id: String,
        /// The function's name.
        name: String,
    },
    /// More of a call's arguments.
    ToolArguments {
        /// The call's position.
        index: usize,
        /// The next piece of JSON text.
        text: String,
    },
    /// The state to keep with the assistant's message.
    Reasoning(Reasoning),
    /// Why the reply ends.
    Finish(FinishReason),
    /// The usage so far, which replaces any before it.
    Usage(Usage),
}

impl Delta {
    /// The words that it adds for the caller to hear.
    pub fn speech(&self) -> Option<&str> {
        if let Self::Text(text) | Self::Refusal(text) = self { Some(text) } else { None }
    }

    /// The deltas that stream these tool calls.
    pub fn of_calls(calls: &[ToolCall]) -> impl Iterator<Item = Self> {
        calls.iter().enumerate().flat_map(|(index, call)| {
            [
                Self::ToolCall { index, id: call.id.to_string(), name: call.name.to_string() },
                Self::ToolArguments { index, text: call.arguments.to_string() },
            ]
        })
    }
}

/// Why a reply ended. It converts to OpenAI's word for it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum FinishReason {
    /// It is complete.
    Stop,
    /// It reached the token limit or the end of the window.
    Length,
    /// It calls tools.
    ToolCalls,
    /// The provider withheld it, or the model refused.
    ContentFilter,
    /// It broke off for another reason, for which OpenAI has no word.
    #[strum(serialize = "stop")]
    Other,
}

/// The part of a reply that has arrived so far.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Reply {
    /// The text.
    pub text: String,
    /// The refusal, which OpenAI gives instead of a text.
    pub refusal: String,
    /// The state to keep with the message.
    pub reasoning: Option<Reasoning>,
    /// Why it ended, if it has.
    pub finish: Option<FinishReason>,
    /// What it consumed, if the provider said.
    pub usage: Option<Usage>,
    /// The calls, each with its arguments so far.
    calls: Vec<(ToolCall, String)>,
}

impl Reply {
    /// The tools called. A call that came without arguments has `{}`.
    pub fn tool_calls(&self) -> Vec<ToolCall> {
        let whole = |(call, arguments): &(ToolCall, String)| match arguments.as_str() {
            "" => call.clone(),
            arguments => ToolCall { arguments: arguments.into(), ..call.clone() },
        };
        self.calls.iter().map(whole).collect()
    }

    /// Adds the next delta to the reply.
    pub fn add(&mut self, delta: &Delta) {
        match delta {
            Delta::Text(text) => self.text.push_str(text),
            Delta::Refusal(text) => self.refusal.push_str(text),
            Delta::Thinking => {}
            Delta::ToolCall { id, name, .. } => {
                let call = ToolCall { id: id.as_str().into(), name: name.as_str().into(), arguments: "{}".into() };
                self.calls.push((call, String::new()));
            }
            Delta::ToolArguments { index, text } => {
                if let Some((_, arguments)) = self.calls.get_mut(*index) {
                    arguments.push_str(text);
                }
            }
            Delta::Reasoning(reasoning) => self.reasoning = Some(reasoning.clone()),
            Delta::Finish(reason) => self.finish = Some(*reason),
            Delta::Usage(usage) => self.usage = Some(*usage),
        }
    }
}

/// Reads one provider's chunks.
pub(super) trait Decode: Send {
    /// Decodes the next chunk.
    fn decode(&mut self, chunk: &Value) -> Result<Vec<Delta>, Failure>;
}

/// A reported number of tokens: zero when it is absent.
pub(super) fn reported(count: &Value) -> u32 {
    count.as_u64().map_or(0, |count| u32::try_from(count).unwrap_or(u32::MAX))
}

/// A string that is there and not empty.
pub(super) fn text_of(value: &Value) -> Option<String> {
    value.as_str().filter(|text| !text.is_empty()).map(str::to_owned)
}

/// The id that the provider gave a call, or else a new one.
pub(super) fn call_id(given: &Value) -> String {
    text_of(given).unwrap_or_else(|| format!("call_{}", uuid::Uuid::new_v4().simple()))
}
