//! An agent's settings for its calls, and the limits on each call.

use std::sync::Arc;

use serde::Deserialize;

use super::FieldSchema;
use crate::embedding::Embeddings;

/// The settings that shape a call's prompts.
#[derive(Debug, Clone, PartialEq)]
pub struct Policy {
    /// The whole window: the prompt and the reply.
    pub window_tokens: u32,
    /// What is left free for the reply.
    pub reply_tokens: u32,
    /// What replaces old turns.
    pub strategy: Strategy,
    /// Where the memory goes.
    pub memory_position: MemoryPosition,
    /// The fill, in per cent, from which the history is compacted at the next quiet moment.
    pub compact_at_percent: u32,
    /// The fill, in per cent, from which it is compacted at once.
    pub force_at_percent: u32,
    /// Summaries are asked of a model, in the background, and the built-in summariser is only the fallback.
    pub model_summaries: bool,
    /// The guards on the tool loop.
    pub tools: ToolRules,
    /// The sizes above which input is refused.
    pub limits: Limits,
    /// The fields of a call that declares none.
    pub fields: Option<Arc<FieldSchema>>,
    /// Without a schema, the tools' parameters are the fields.
    pub fields_from_tools: bool,
    /// The model with which recall matches meanings, once it has loaded.
    pub embeddings: Embeddings,
}

impl Policy {
    /// The defaults for a window of this size.
    pub fn new(window_tokens: u32) -> Self {
        Self {
            window_tokens,
            // Spoken replies are short, whatever the window.
            reply_tokens: (window_tokens / 10).min(1024),
            strategy: Strategy::default(),
            memory_position: MemoryPosition::default(),
            compact_at_percent: 70,
            force_at_percent: 85,
            model_summaries: false,
            tools: ToolRules::default(),
            limits: Limits::default(),
            fields: None,
            fields_from_tools: false,
            embeddings: Embeddings::default(),
        }
    }
}

/// What replaces old turns: a summary, a memory with recall, both or neither.
#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::EnumIter,
    strum::IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Strategy {
    /// Old turns are dropped.
    SlidingWindow,
    /// Old turns are summarised.
    Summary,
    /// Old turns are dropped, but facts stay, turns are recalled, and courtesy leaves early.
    Selective,
    /// Both `summary` and `selective`.
    #[default]
    Hybrid,
}

impl Strategy {
    pub(super) fn summarises(self) -> bool {
        matches!(self, Self::Summary | Self::Hybrid)
    }

    pub(super) fn selects(self) -> bool {
        matches!(self, Self::Selective | Self::Hybrid)
    }
}

/// Where the memory stands in the prompt.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MemoryPosition {
    /// Before the history, as of the last compaction, with notes on later turns. Between compactions a prompt only
    /// grows, and its roles alternate.
    #[default]
    Inline,
    /// Rewritten on every turn, just before the latest caller message.
    End,
    /// Rewritten on every turn, before the summary and the history.
    Start,
}

/// The guards on the tool loop.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ToolRules {
    /// How many rounds of tool calls may follow one caller message.
    pub steps_max: u32,
    /// How many times in a turn the same call may give the same result.
    pub repeats_max: u32,
    /// Tools that may only run when the caller has just said yes.
    pub irreversible: Vec<String>,
    /// Tools whose empty or error-like results do not count as failures.
    pub never_failed: Vec<String>,
}

impl ToolRules {
    pub(super) fn is_irreversible(&self, tool: &str) -> bool {
        self.irreversible.iter().any(|name| name == tool)
    }
}

impl Default for ToolRules {
    fn default() -> Self {
        Self { steps_max: 12, repeats_max: 2, irreversible: Vec::new(), never_failed: Vec::new() }
    }
}

/// The sizes above which a call refuses input.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    /// One spoken message, and its alternatives together.
    pub speech_bytes: usize,
    /// Any other text: instructions, a pin, a tool's schema, arguments or result, a turn's retrieved text.
    pub text_bytes: usize,
    /// Messages in one call.
    pub messages_per_call: usize,
    /// The text of all of a call's messages.
    pub bytes_per_call: usize,
    /// Tool calls in one message.
    pub tool_calls_per_message: usize,
    /// Tools offered to the model.
    pub tools: usize,
    /// Pins in one call.
    pub pins: usize,
    /// Facts that the platform or a model adds to one call.
    pub added_facts: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            speech_bytes: 32 << 10,
            text_bytes: 256 << 10,
            messages_per_call: 10_000,
            bytes_per_call: 16 << 20,
            tool_calls_per_message: 64,
            tools: 256,
            pins: 64,
            added_facts: 256,
        }
    }
}

/// The longest id or name, in bytes.
pub const NAME_BYTES_MAX: usize = 256;

/// The longest value of a fact that the platform adds, in bytes.
pub const FACT_BYTES_MAX: usize = 1024;
