//! Reads the items of a request's `input` as messages.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::api::compat::refusal::Refusal;
use crate::call::{Message, Role};
use crate::chat::message::{self, Content, Part};
use crate::llm::Options;
use crate::prompt::ToolCall;
use crate::request::{Entry, TextOr, supply_ids};

/// The fields of every kind of item.
#[derive(Deserialize)]
pub struct Item {
    #[serde(rename = "type")]
    kind: Option<Box<str>>,
    role: Option<Box<str>>,
    content: Option<TextOr<Vec<ContentPart>>>,
    call_id: Option<Arc<str>>,
    name: Option<Arc<str>>,
    #[serde(default)]
    arguments: TextOr<Value>,
    output: Option<TextOr<Vec<ContentPart>>>,
}

#[derive(Deserialize)]
struct ContentPart {
    #[serde(rename = "type")]
    kind: Option<Box<str>>,
    #[serde(alias = "refusal")]
    text: Option<Arc<str>>,
    #[serde(flatten)]
    fields: Map<String, Value>,
}

/// The name of an item's field, and what is wrong with it.
type Fault = (&'static str, &'static str);

pub fn entries(input: Option<TextOr<Vec<Item>>>, options: &mut Options) -> Result<Vec<Entry>, Refusal> {
    let items = match input.unwrap_or_default() {
        TextOr::Text(text) => return Ok(vec![Entry::new(Message::new(Role::Caller, text))]),
        TextOr::Other(items) => items,
    };
    let mut entries = Vec::with_capacity(items.len());
    for (position, item) in items.into_iter().enumerate() {
        let invalid = |(field, cause): Fault| Refusal::invalid(format!("input[{position}].{field}"), cause);
        item.add_to(&mut entries, options).map_err(invalid)?;
    }
    supply_ids(&mut entries);
    Ok(entries)
}

impl Item {
    fn add_to(self, entries: &mut Vec<Entry>, options: &mut Options) -> Result<(), Fault> {
        let message = match self.kind.as_deref().unwrap_or("message") {
            "message" => {
                let role = self.role.as_deref().and_then(message::role).filter(|role| *role != Role::Tool);
                let role = role.ok_or(("role", "must be system, developer, user or assistant"))?;
                let (text, attachments) = content(self.content, role, options).ok_or(("content", UNKNOWN_PART))?;
                Message { attachments, ..Message::new(role, text) }
            }
            "function_call" => {
                let (id, name) = (self.call_id.unwrap_or_default(), self.name.ok_or(("name", "is required"))?);
                let call = ToolCall { id, name, arguments: self.arguments.into_text() };
                // A reply's words and each of its calls are items of their own.
                let last = entries.last_mut().and_then(|entry| entry.message.as_mut());
                if let Some(reply) = last.filter(|last| last.role == Role::Agent) {
                    reply.tool_calls.push(call);
                    return Ok(());
                }
                Message { tool_calls: [call].into(), ..Message::new(Role::Agent, "") }
            }
            "function_call_output" => {
                let (text, _) = content(self.output, Role::Tool, options).ok_or(("output", UNKNOWN_PART))?;
                Message::tool_result(self.call_id.unwrap_or_default(), text)
            }
            // The call keeps the reasoning that its own model needs.
            "reasoning" => return Ok(()),
            _ => return Err(("type", "must be message, function_call, function_call_output or reasoning")),
        };
        entries.push(Entry::new(message));
        Ok(())
    }
}

const UNKNOWN_PART: &str = "must be text, or a list of text, audio, file and image URL parts";

fn content(content: Option<TextOr<Vec<ContentPart>>>, role: Role, options: &mut Options) -> Option<Content> {
    let parts = match content.unwrap_or_default() {
        TextOr::Text(text) => return Some((text, Default::default())),
        TextOr::Other(parts) => parts.into_iter().map(ContentPart::into_part).collect::<Option<Vec<_>>>()?,
    };
    Some(message::join(parts, role, options))
}

impl ContentPart {
    fn into_part(mut self) -> Option<Part> {
        if let Some(text) = self.text {
            return Some(Part::Text(text));
        }
        self.fields.retain(|_, value| !value.is_null());
        let mut take = |name: &str| self.fields.shift_remove(name);
        Some(Part::Media(match &*self.kind? {
            "input_image" => {
                let image = json!({ "url": take("image_url")?, "detail": take("detail").unwrap_or("auto".into()) });
                json!({ "type": "image_url", "image_url": image })
            }
            "input_audio" => json!({ "type": "input_audio", "input_audio": take("input_audio")? }),
            "input_file" => json!({ "type": "file", "file": self.fields }),
            _ => return None,
        }))
    }
}
