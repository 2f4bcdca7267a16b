//! The prompt in a provider-neutral form. `call` builds it, and `llm` renders it.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};

/// Everything the answering model is shown on one turn.
///
/// A message with tool calls is followed at once by one result for each call, in the order of the calls. Call ids are
/// the client's own: they may have any shape, and may repeat from one message to another.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Prompt {
    /// The tools the model may call.
    pub tools: Arc<[Tool]>,
    /// The messages, those that change least first.
    pub messages: Vec<Arc<Message>>,
    /// How many leading messages the next turn is expected to repeat: a provider's cache breakpoint goes after them.
    pub stable_len: usize,
}

/// One message of a prompt.
#[derive(Debug, Clone, PartialEq)]
pub struct Message {
    /// Who speaks.
    pub role: Role,
    /// The part of the prompt that it belongs to. If it joins several, the conversation's, or else the first.
    pub layer: Layer,
    /// The text. Empty only beside tool calls, or in a tool's empty result.
    pub text: Arc<str>,
    /// The tools that an assistant message calls.
    pub tool_calls: Vec<ToolCall>,
    /// The call that a tool message answers.
    pub tool_call_id: Option<Arc<str>>,
    /// Whether a tool message reports a failure.
    pub failed: bool,
    /// What a provider asked to be given back with this assistant message.
    pub reasoning: Option<Arc<Reasoning>>,
    /// The images, audio and files of a user message. The text has a marker for each.
    pub attachments: Vec<Attachment>,
    /// If it joins texts of several layers, the layer of each and the byte at which it starts. See [`Self::sections`].
    pub parts: Vec<(Layer, usize)>,
}

impl Message {
    /// A message that is only text.
    pub fn text(role: Role, layer: Layer, text: impl Into<Arc<str>>) -> Self {
        Self {
            role,
            layer,
            text: text.into(),
            tool_calls: Vec::new(),
            tool_call_id: None,
            failed: false,
            reasoning: None,
            attachments: Vec::new(),
            parts: Vec::new(),
        }
    }

    /// Its text, layer by layer.
    pub fn sections(&self) -> Vec<(Layer, &str)> {
        if self.parts.is_empty() {
            return vec![(self.layer, &self.text)];
        }
        // One line break stands between two parts.
        let ends = self.parts.iter().skip(1).map(|(_, start)| start.saturating_sub(1)).chain([self.text.len()]);
        let section = |(&(layer, start), end)| (layer, self.text.get(start..end).unwrap_or_default());
        self.parts.iter().zip(ends).map(section).collect()
    }
}

/// A reference to an image, audio or file part of a message. Its bytes stay in the client's request and are never
/// stored.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Attachment {
    media: Media,
    digest: Arc<str>,
}

impl Attachment {
    /// The reference to a content part, or `None` if the part is not an image, audio or file.
    pub(crate) fn of(part: &Value) -> Option<Self> {
        let media = Media::of(part)?;
        let digest: String = hex::encode(Sha256::digest(part.to_string())).chars().take(32).collect();
        Some(Self { media, digest: digest.into() })
    }

    pub(crate) fn media(&self) -> Media {
        self.media
    }
}

/// What an attachment holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Media {
    Image,
    Audio,
    Document,
}

impl Media {
    /// The kind of a content part, unless it is text or unknown.
    pub fn of(part: &Value) -> Option<Self> {
        let kind = part["type"].as_str()?;
        // A row in a tool's result may have such a type too, but has no payload.
        let payloads = [kind, "image_url", "source", "data", "file_data", "file_id", "file_url"];
        payloads.into_iter().find_map(|key| part.get(key))?;
        match kind {
            "image_url" | "input_image" | "image" => Some(Self::Image),
            "input_audio" | "audio_url" | "audio" => Some(Self::Audio),
            "file" | "input_file" | "document" | "document_url" | "video_url" => Some(Self::Document),
            _ => None,
        }
    }

    /// The marker that replaces it in text. The words are the same in French and in English.
    pub fn marker(self) -> &'static str {
        match self {
            Self::Image => "[image]",
            Self::Audio => "[audio]",
            Self::Document => "[document]",
        }
    }

    /// The tokens budgeted for it. This is an estimate, because only the provider knows the real cost.
    pub fn tokens(self) -> u32 {
        match self {
            Self::Image => 800,
            Self::Audio => 200,
            Self::Document => 1500,
        }
    }
}

/// The author of a prompt message.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Role {
    /// The operator: instructions, pins and notices. Never the caller's words.
    System,
    /// The operator, under the name that some OpenAI models prefer.
    Developer,
    /// The caller, and the blocks that quote the caller.
    User,
    /// The agent.
    Assistant,
    /// A tool's result.
    Tool,
}

/// The parts of a prompt, in their usual order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Layer {
    /// The instructions and the pins.
    Instructions,
    /// The caller's profile from earlier calls.
    Profile,
    /// The summary of the turns that left the prompt.
    Summary,
    /// Earlier turns, word for word.
    History,
    /// The facts and the actions.
    Memory,
    /// Turns that had left the prompt and matter again.
    Recalled,
    /// The text that the platform retrieved for this turn.
    Retrieved,
    /// The latest caller message and its tool loop.
    Turn,
}

/// A function that the model may call.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tool {
    /// The function's name.
    pub name: String,
    /// What it does, for the model.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub description: String,
    /// The JSON Schema of its arguments, as JSON text. Empty when it takes none.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub parameters: String,
}

/// The model's request to run a tool.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ToolCall {
    /// The id that its result will name.
    pub id: Arc<str>,
    /// The function's name.
    pub name: Arc<str>,
    /// The arguments as the model wrote them: usually a JSON object, but not always.
    pub arguments: Arc<str>,
}

/// A provider's thinking blocks or signatures. Only `llm` reads or writes the content.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Reasoning(pub String);

/// What a request consumed, with the same meaning for every provider.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    /// The whole input, cache reads and writes included.
    pub input_tokens: u32,
    /// The part of the input that was read from the cache.
    pub cached_tokens: u32,
    /// The part of the input that was written to the cache.
    pub cache_write_tokens: u32,
    /// The whole output, reasoning included.
    pub output_tokens: u32,
    /// The part of the output that was reasoning.
    pub reasoning_tokens: u32,
}

impl Usage {
    /// What two requests consumed together.
    #[must_use]
    pub fn plus(self, other: Self) -> Self {
        Self {
            input_tokens: self.input_tokens.saturating_add(other.input_tokens),
            cached_tokens: self.cached_tokens.saturating_add(other.cached_tokens),
            cache_write_tokens: self.cache_write_tokens.saturating_add(other.cache_write_tokens),
            output_tokens: self.output_tokens.saturating_add(other.output_tokens),
            reasoning_tokens: self.reasoning_tokens.saturating_add(other.reasoning_tokens),
        }
    }
}
