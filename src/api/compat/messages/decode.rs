//! Reads a request to create a message.

use std::sync::Arc;

use bytes::Bytes;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::encode::Encoder;
use crate::api::addressing::{Addressing, Labels};
use crate::api::compat::exchange::Decoded;
use crate::api::compat::refusal::Refusal;
use crate::api::compat::{parse, tools};
use crate::call::{ActionStatus, Message, Role};
use crate::chat::message::{self, Part};
use crate::llm::{Effort, Options, ResponseFormat, ToolChoice};
use crate::prompt::ToolCall;
use crate::request::{Entry, Request, TextOr, supply_ids};

type Blocks = TextOr<Vec<Block>>;

#[derive(Deserialize)]
struct Body {
    #[serde(default)]
    model: String,
    max_tokens: u32,
    system: Option<Blocks>,
    messages: Vec<Turn>,
    tools: Option<Vec<tools::Declaration>>,
    tool_choice: Option<Choice>,
    stream: Option<bool>,
    temperature: Option<f64>,
    top_p: Option<f64>,
    stop_sequences: Option<Vec<String>>,
    thinking: Option<Thinking>,
    output_config: Option<OutputConfig>,
    metadata: Option<Value>,
    compaction: Option<Value>,
}

#[derive(Deserialize)]
struct Turn {
    role: Box<str>,
    content: Blocks,
}

/// The fields of every kind of content block.
#[derive(Deserialize)]
struct Block {
    #[serde(rename = "type")]
    kind: Box<str>,
    text: Option<Arc<str>>,
    source: Option<Value>,
    #[serde(alias = "tool_use_id")]
    id: Option<Arc<str>>,
    name: Option<Arc<str>>,
    input: Option<Value>,
    content: Option<Blocks>,
    is_error: Option<bool>,
}

#[derive(Deserialize)]
struct Choice {
    #[serde(rename = "type")]
    kind: Box<str>,
    name: Option<String>,
    disable_parallel_tool_use: Option<bool>,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Thinking {
    Disabled,
    BetweenTools,
    Adaptive,
    Enabled,
}

#[derive(Default, Deserialize)]
struct OutputConfig {
    effort: Option<Effort>,
    format: Option<Value>,
}

const UNKNOWN_BLOCK: &str =
    "must be text, or a list of text, image, document, tool_use, tool_result and thinking blocks";

pub fn decode(bytes: Bytes, labels: &Labels) -> Result<(Decoded, Encoder), Refusal> {
    let body: Body = parse(&bytes)?;
    if body.compaction.is_some() {
        return Err(Refusal::invalid("compaction", "is not supported: callmem compacts the history itself"));
    }
    let mut metadata = Map::from_iter(body.metadata.map(|metadata| ("metadata".to_owned(), metadata)));
    let addressing = Addressing::default().with(&labels.clone().or_metadata(&mut metadata))?;
    let output = body.output_config.unwrap_or_default();
    let schema = |format: Value| ResponseFormat::JsonSchema(json!({ "name": "reply", "schema": format["schema"] }));
    let mut options = Options {
        model: body.model,
        stream: body.stream == Some(true),
        max_tokens: Some(body.max_tokens),
        temperature: body.temperature,
        top_p: body.top_p,
        stop: body.stop_sequences.unwrap_or_default(),
        parallel_tool_calls: body.tool_choice.as_ref().and_then(|it| it.disable_parallel_tool_use).map(|off| !off),
        tool_choice: body.tool_choice.map(Choice::read).transpose()?,
        response_format: output.format.map(schema),
        effort: match body.thinking {
            Some(Thinking::Disabled) => Some(Effort::None),
            Some(Thinking::BetweenTools) => Some(Effort::Minimal),
            Some(Thinking::Adaptive | Thinking::Enabled) => output.effort.or(Some(Effort::Medium)),
            None => output.effort,
        },
        ..Options::default()
    };

    let mut entries = Vec::with_capacity(body.messages.len() + 1);
    if let Some(system) = body.system {
        add(Role::System, system, &mut entries, &mut options)
            .ok_or_else(|| Refusal::invalid("system", UNKNOWN_BLOCK))?;
    }
    for (position, Turn { role, content }) in body.messages.into_iter().enumerate() {
        let invalid = |field: &str, cause: &str| Refusal::invalid(format!("messages[{position}].{field}"), cause);
        let role = message::role(&role).filter(|role| *role != Role::Tool);
        let role = role.ok_or_else(|| invalid("role", "must be user, assistant or system"))?;
        add(role, content, &mut entries, &mut options).ok_or_else(|| invalid("content", UNKNOWN_BLOCK))?;
    }
    supply_ids(&mut entries);
    let request = Request { entries, tools: tools::read(body.tools, "custom", &mut options)?, ..Request::default() };
    let encoder = Encoder::new(&options.model);
    Ok((Decoded { request: Ok(request), original: None, options, addressing }, encoder))
}

/// Adds the messages of one turn: a user's turn may hold tool results, and then words. `None` if a block is unknown.
fn add(role: Role, content: Blocks, entries: &mut Vec<Entry>, options: &mut Options) -> Option<()> {
    let blocks = match content {
        TextOr::Text(text) => {
            entries.push(Entry::new(Message::new(role, text)));
            return Some(());
        }
        TextOr::Other(blocks) => blocks,
    };
    let (mut parts, mut tool_calls, count) = (Vec::new(), thin_vec::ThinVec::new(), entries.len());
    for block in blocks {
        match &*block.kind {
            "tool_use" if role == Role::Agent => {
                let arguments = block.input.map_or_else(|| "{}".into(), |input| input.to_string().into());
                tool_calls.push(ToolCall { id: block.id.unwrap_or_default(), name: block.name?, arguments });
            }
            "tool_result" => entries.push(Entry::new(block.into_result(options)?)),
            // The call keeps the thinking that its own model needs.
            "thinking" | "redacted_thinking" => {}
            _ => parts.push(block.into_part()?),
        }
    }
    if !parts.is_empty() || entries.len() == count {
        let (text, attachments) = message::join(parts, role, options);
        entries.push(Entry::new(Message { tool_calls, attachments, ..Message::new(role, text) }));
    }
    Some(())
}

impl Block {
    fn into_result(self, options: &mut Options) -> Option<Message> {
        let text = match self.content.unwrap_or_default() {
            TextOr::Text(text) => text,
            TextOr::Other(blocks) => {
                let parts = blocks.into_iter().map(Self::into_part).collect::<Option<Vec<_>>>()?;
                message::join(parts, Role::Tool, options).0
            }
        };
        let tool_status = (self.is_error == Some(true)).then_some(ActionStatus::Failed);
        Some(Message { tool_status, ..Message::tool_result(self.id.unwrap_or_default(), text) })
    }

    fn into_part(self) -> Option<Part> {
        if &*self.kind == "text" {
            return self.text.map(Part::Text);
        }
        let source = self.source?;
        let field = |name: &str| source.get(name)?.as_str();
        let inline = || Some(format!("data:{};base64,{}", field("media_type")?, field("data")?));
        Some(Part::Media(match (&*self.kind, field("type")?) {
            // As text, it can be masked.
            ("document", "text") => return Some(Part::Text(field("data")?.into())),
            ("image", "base64") => json!({ "type": "image_url", "image_url": { "url": inline()? } }),
            ("image", "url") => json!({ "type": "image_url", "image_url": { "url": field("url")? } }),
            ("document", "base64") => {
                json!({ "type": "file", "file": { "filename": "document.pdf", "file_data": inline()? } })
            }
            _ => return None,
        }))
    }
}

impl Choice {
    fn read(self) -> Result<ToolChoice, Refusal> {
        match (&*self.kind, self.name) {
            ("auto", _) => Ok(ToolChoice::Auto),
            ("none", _) => Ok(ToolChoice::None),
            ("any", _) => Ok(ToolChoice::Required),
            ("tool", Some(name)) => Ok(ToolChoice::Named(name)),
            _ => Err(Refusal::invalid("tool_choice", "must be auto, none, any, or a tool with its name")),
        }
    }
}
