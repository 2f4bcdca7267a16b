//! The generation options, in a provider-neutral form.

use std::collections::HashMap;
use std::sync::Arc;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::MessageFields;
use crate::prompt::Attachment;

/// Everything in a request but the prompt.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Options {
    /// The provider's name for the model.
    pub model: String,
    /// Whether the reply is wanted as it comes.
    pub stream: bool,
    /// The longest reply.
    pub max_tokens: Option<u32>,
    /// The sampling temperature, on OpenAI's scale.
    pub temperature: Option<f64>,
    /// The nucleus to sample from.
    pub top_p: Option<f64>,
    /// The sampling seed.
    pub seed: Option<i64>,
    /// Texts that end the reply.
    pub stop: Vec<String>,
    /// Whether the model may or must call a tool.
    pub tool_choice: Option<ToolChoice>,
    /// Whether it may call several at once.
    pub parallel_tool_calls: Option<bool>,
    /// The reply's form, when it is not free text.
    pub response_format: Option<ResponseFormat>,
    /// How much the model may think before it answers.
    pub effort: Option<Effort>,
    /// The names of the tools whose arguments must follow their schema exactly.
    pub strict_tools: Vec<String>,
    /// Whether a reply with no words and no tool call is accepted. Otherwise it is a failure.
    pub allows_empty: bool,
    /// Whether an OpenAI-compatible server needs one system message, and then roles that alternate.
    pub strict_template: bool,
    /// The reasoning state that it requires with every tool call. Where there is none, it gets a placeholder.
    pub required_reasoning: Option<ReasoningField>,
    /// The key that groups requests with a common prefix, for OpenAI and Mistral. It must hold no personal data.
    pub cache_key: Option<String>,
    /// Whether to mark the end of the stable prefix for OpenAI. It always is for Anthropic.
    pub cache_breakpoints: bool,
    /// The fields of an OpenAI request that have no place above. Only OpenAI-compatible upstreams get them.
    pub openai_fields: Map<String, Value>,
    /// The `tools` of an OpenAI request, as the client declared them. Only OpenAI-compatible upstreams get them.
    pub openai_tools: Arc<[Value]>,
    /// The unknown fields of an OpenAI request's messages. Only the first model gets them, if it is OpenAI-compatible.
    pub message_fields: MessageFields,
    /// The model's own `request_fields`.
    pub model_fields: Map<String, Value>,
    /// The content parts that a prompt's attachments name. Only OpenAI-compatible upstreams get them.
    pub attachments: HashMap<Attachment, Arc<Value>>,
}

/// How much a model thinks, from least to most. It converts to OpenAI's word for it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Effort {
    /// Not at all.
    None,
    /// As little as a model that must think can. For Anthropic, only between tool calls.
    Minimal,
    /// A little.
    Low,
    /// Some.
    Medium,
    /// Much.
    High,
    /// More still.
    Xhigh,
    /// Without a limit.
    Max,
}

impl Effort {
    pub(super) fn word(self) -> &'static str {
        self.into()
    }
}

/// Where an OpenAI-compatible server puts its model's reasoning state.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ReasoningField {
    /// In the message, as DeepSeek and Kimi do.
    ReasoningContent,
    /// In the first call's `extra_content`, as Gemini does.
    ThoughtSignature,
}

/// Whether the model may or must call a tool.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ToolChoice {
    /// It decides.
    Auto,
    /// It must not.
    None,
    /// It must call one.
    Required,
    /// It must call this one.
    Named(String),
}

/// A reply that is not free text.
#[derive(Debug, Clone, PartialEq)]
pub enum ResponseFormat {
    /// Any JSON object. Anthropic has no such mode.
    JsonObject,
    /// OpenAI's `json_schema` object: `name`, `schema`, and optionally `strict` and `description`.
    JsonSchema(Value),
}

/// A field of an OpenAI request has the wrong type.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{field}` must be {expected}")]
pub struct InvalidOption {
    /// The field, for the error's `param`.
    pub field: &'static str,
    expected: &'static str,
}

impl Options {
    /// Reads an OpenAI chat request. Its `messages` are ignored.
    pub fn from_openai(request: &Map<String, Value>) -> Result<Self, InvalidOption> {
        let given = request.iter().filter(|(name, _)| *name != "messages");
        let options = Self::from_fields(given.map(|(name, value)| (name.clone(), value.clone())).collect())?;
        let messages = request.get("messages").and_then(Value::as_array).into_iter().flatten();
        let parts = messages.filter_map(|message| message["content"].as_array()).flatten();
        let attachments = parts.filter_map(|part| Some((Attachment::of(part)?, Arc::new(part.clone())))).collect();
        Ok(Self { attachments, ..options })
    }

    /// Reads the fields of an OpenAI chat request other than `messages`, without copying them.
    pub(crate) fn from_fields(mut fields: Fields) -> Result<Self, InvalidOption> {
        fields.retain(|_, value| !value.is_null());
        // These two stay among the fields, so that the limit goes upstream under the name that the client chose.
        let max_tokens = read(&fields, "max_completion_tokens", "a positive integer")?.or(read(
            &fields,
            "max_tokens",
            "a positive integer",
        )?);
        if let Some(stop) = fields.get_mut("stop").filter(|stop| stop.is_string()) {
            *stop = Value::Array(vec![stop.take()]);
        }
        let tools = match fields.shift_remove("tools") {
            Some(Value::Array(tools)) => tools,
            _ => Vec::new(),
        };
        let strict = tools.iter().map(|tool| &tool["function"]).filter(|function| function["strict"] == true);
        Ok(Self {
            strict_tools: strict.filter_map(|function| Some(function["name"].as_str()?.to_owned())).collect(),
            openai_tools: tools.into(),
            // callmem reads neither audio nor the old form of a tool call, so such a reply would look empty.
            allows_empty: ["audio", "functions"].iter().any(|field| fields.contains_key(*field)),
            effort: take_known(&mut fields, "reasoning_effort", |word| Effort::deserialize(word).ok()),
            model: take(&mut fields, "model", "a string")?.unwrap_or_default(),
            stream: take(&mut fields, "stream", "a boolean")?.unwrap_or(false),
            max_tokens,
            temperature: take(&mut fields, "temperature", "a number")?,
            top_p: take(&mut fields, "top_p", "a number")?,
            seed: take(&mut fields, "seed", "an integer")?,
            stop: take(&mut fields, "stop", "a string or a list of strings")?.unwrap_or_default(),
            tool_choice: take_known(&mut fields, "tool_choice", tool_choice),
            parallel_tool_calls: take(&mut fields, "parallel_tool_calls", "a boolean")?,
            response_format: take_known(&mut fields, "response_format", response_format),
            cache_key: take(&mut fields, "prompt_cache_key", "a string")?,
            openai_fields: fields,
            ..Self::default()
        })
    }

    /// Whether the OpenAI request asked for a last chunk with the usage.
    pub fn wants_usage_chunk(&self) -> bool {
        self.openai_fields.get("stream_options").is_some_and(|options| options["include_usage"] == true)
    }

    /// Whether the OpenAI request asked for several replies.
    pub(crate) fn wants_several_choices(&self) -> bool {
        self.openai_fields.get("n").and_then(Value::as_u64).is_some_and(|count| count > 1)
    }

    /// The stop texts that a provider with this limit accepts.
    pub(super) fn stop_texts(&self, count_max: usize) -> Option<Vec<&str>> {
        let texts = self.stop.iter().map(String::as_str).filter(|text| !text.trim().is_empty());
        Some(texts.take(count_max).collect::<Vec<_>>()).filter(|texts| !texts.is_empty())
    }
}

pub(super) type Fields = Map<String, Value>;

fn read<T: DeserializeOwned>(
    fields: &Fields,
    field: &'static str,
    expected: &'static str,
) -> Result<Option<T>, InvalidOption> {
    fields.get(field).map(T::deserialize).transpose().map_err(|_| InvalidOption { field, expected })
}

fn take<T: DeserializeOwned>(
    fields: &mut Fields,
    field: &'static str,
    expected: &'static str,
) -> Result<Option<T>, InvalidOption> {
    let value = read(fields, field, expected);
    fields.shift_remove(field);
    value
}

/// Takes a field if its form is recognised. Otherwise it stays in `fields`, for an upstream that understands it.
fn take_known<T>(fields: &mut Fields, field: &str, recognise: fn(&Value) -> Option<T>) -> Option<T> {
    let known = recognise(fields.get(field)?)?;
    fields.shift_remove(field);
    Some(known)
}

fn tool_choice(value: &Value) -> Option<ToolChoice> {
    match value.as_str() {
        Some("auto") => Some(ToolChoice::Auto),
        Some("none") => Some(ToolChoice::None),
        Some("required") => Some(ToolChoice::Required),
        _ => Some(ToolChoice::Named(value["function"]["name"].as_str()?.to_owned())),
    }
}

fn response_format(value: &Value) -> Option<ResponseFormat> {
    match (value["type"].as_str()?, value.as_object()?.len()) {
        ("json_object", 1) => Some(ResponseFormat::JsonObject),
        ("json_schema", _) if value["json_schema"]["schema"].is_object() => {
            Some(ResponseFormat::JsonSchema(value["json_schema"].clone()))
        }
        _ => None,
    }
}

/// Sets a field of a JSON object, when there is a value for it.
pub(super) fn set(object: &mut Value, field: &str, value: Option<impl Into<Value>>) {
    if let (Some(object), Some(value)) = (object.as_object_mut(), value) {
        object.insert(field.to_owned(), value.into());
    }
}

/// Adds the fields that `object` lacks, at any depth.
pub(super) fn fill_in(object: &mut Value, fields: &Fields) {
    let Some(object) = object.as_object_mut() else { return };
    for (name, value) in fields {
        match (object.get_mut(name), value) {
            (Some(present), Value::Object(inner)) => fill_in(present, inner),
            (Some(_), _) => {}
            (None, _) => drop(object.insert(name.clone(), value.clone())),
        }
    }
}
