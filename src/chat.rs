//! Reads OpenAI chat messages and tools, as recorded calls and the clients of the proxy have them.

pub(crate) mod request;

use std::collections::VecDeque;
use std::sync::Arc;

use serde_json::{Map, Value};

use crate::call::{Delivery, Instruction, Message, Messages, PaymentMask, Role, Turn, Update};
use crate::prompt::{self, Attachment, Layer, Media, Prompt, Tool, ToolCall};

const CONTEXT_OPENING: &str = "<callmem:context>";
const CONTEXT_CLOSING: &str = "</callmem:context>";

/// How Pipecat marks keypad input.
const KEYPAD_PREFIX: &str = "DTMF:";

/// A chat message that cannot be read.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{field}: {cause}")]
pub struct Invalid {
    /// The path of the field.
    pub field: String,
    /// What is wrong with it.
    pub cause: &'static str,
}

/// One chat message.
#[derive(Debug, Clone, PartialEq)]
pub struct Entry {
    /// The message. `None` if it held nothing but retrieved text.
    pub message: Option<Message>,
    /// The text that the client wrapped in `<callmem:context>`, which is not history.
    pub retrieved: Vec<Arc<str>>,
}

/// Reads a chat request as a turn: its instructions, its tools, its history, and the text retrieved for it.
pub fn turn(request: &Map<String, Value>) -> Result<Turn, Invalid> {
    let entries = messages(list(request, "messages"))?;
    let has_role = |entry: &Entry, test: fn(Role) -> bool| entry.message.as_ref().is_some_and(|it| test(it.role));
    let leading = entries.iter().take_while(|entry| !has_role(entry, |role| !role.is_operator())).count();
    let caller = entries.iter().rposition(|entry| has_role(entry, |role| role == Role::Caller)).unwrap_or(0);
    let agent = entries[..caller].iter().rposition(|entry| has_role(entry, |role| role == Role::Agent)).unwrap_or(0);

    let (mut instructions, mut history, mut retrieved) = (Vec::new(), Vec::new(), Vec::new());
    for (position, entry) in entries.into_iter().enumerate() {
        // Text retrieved for earlier turns is dropped, unless it is among the instructions.
        if position < leading || position >= agent {
            retrieved.extend(entry.retrieved);
        }
        match entry.message {
            Some(message) if position >= leading => history.push(message),
            Some(Message { role, text, .. }) if !text.is_empty() => {
                instructions.push(Instruction { role: role.in_prompt(), text });
            }
            _ => {}
        }
    }
    let instructions = Some(instructions).filter(|given| !given.is_empty());
    let update = Update { instructions, tools: Some(functions(request)?), ..Update::default() };
    Ok(Turn { messages: Messages::Resent(history), update, retrieved, ..Turn::default() })
}

/// Reads a chat request as a prompt, unchanged except that each tool result is moved next to its call.
pub fn prompt(request: &Map<String, Value>) -> Result<Prompt, Invalid> {
    let entries = messages(list(request, "messages"))?;
    let mut prompt = Vec::<prompt::Message>::new();
    for Entry { message, retrieved } in entries {
        prompt.extend(
            retrieved.into_iter().map(|text| prompt::Message::text(prompt::Role::User, Layer::Retrieved, text)),
        );
        let Some(message) = message else { continue };
        let text = message.text_with_markers();
        let Message { role, tool_calls, tool_call_id, attachments, .. } = message;
        if role == Role::Tool {
            let place = prompt.iter_mut().rfind(|result| tool_call_id.is_some() && result.tool_call_id == tool_call_id);
            place.into_iter().for_each(|result| result.text = text.clone());
        } else if !text.is_empty() || !tool_calls.is_empty() {
            let place = |call: &ToolCall| prompt::Message {
                tool_call_id: Some(call.id.clone()),
                ..prompt::Message::text(prompt::Role::Tool, Layer::History, "")
            };
            let places: Vec<_> = tool_calls.iter().map(place).collect();
            prompt.push(prompt::Message {
                tool_calls: tool_calls.into(),
                attachments: attachments.into(),
                ..prompt::Message::text(role.in_prompt(), Layer::History, text)
            });
            prompt.extend(places);
        }
    }
    let is_operator =
        |message: &&mut prompt::Message| matches!(message.role, prompt::Role::System | prompt::Role::Developer);
    prompt.iter_mut().take_while(is_operator).for_each(|message| message.layer = Layer::Instructions);
    Ok(Prompt { tools: functions(request)?, messages: prompt.into_iter().map(Arc::new).collect(), stable_len: 0 })
}

fn list<'a>(request: &'a Map<String, Value>, field: &str) -> &'a [Value] {
    request.get(field).and_then(Value::as_array).map_or(&[], Vec::as_slice)
}

/// The request's tools, without those that the provider runs itself.
fn functions(request: &Map<String, Value>) -> Result<Arc<[Tool]>, Invalid> {
    read_tools(list(request, "tools"), |tool| tool["type"].as_str().is_none_or(|kind| kind == "function"))
}

/// Reads the `messages` of a request. Unknown keys are ignored.
pub fn messages(messages: &[Value]) -> Result<Vec<Entry>, Invalid> {
    let read = |(position, message)| {
        entry(message).map_err(|(field, cause)| Invalid { field: format!("messages[{position}]{field}"), cause })
    };
    let mut entries = messages.iter().enumerate().map(read).collect::<Result<Vec<_>, _>>()?;
    supply_ids(entries.iter_mut().filter_map(|entry| entry.message.as_mut()));
    Ok(entries)
}

/// Gives each tool call without an id one based on its position in its message, which is stable when the history is
/// trimmed. A result without an id answers the first call that is still waiting.
fn supply_ids<'a>(messages: impl Iterator<Item = &'a mut Message>) {
    let mut waiting = VecDeque::new();
    for message in messages {
        if !message.tool_calls.is_empty() {
            waiting.clear();
        }
        for (place, call) in message.tool_calls.iter_mut().enumerate() {
            if call.id.trim().is_empty() {
                call.id = format!("callmem_{place}").into();
            }
            waiting.push_back(call.id.clone());
        }
        if message.role == Role::Tool {
            match message.tool_call_id.as_ref().filter(|id| !id.trim().is_empty()) {
                Some(id) => drop(waiting.iter().position(|each| each == id).and_then(|at| waiting.remove(at))),
                // A result that answers no call gets an unknown id, so it is ignored later.
                None => message.tool_call_id = Some(waiting.pop_front().unwrap_or_else(|| "callmem_none".into())),
            }
        }
    }
}

/// Reads the `tools` of a request.
pub fn tools(tools: &[Value]) -> Result<Arc<[Tool]>, Invalid> {
    read_tools(tools, |_| true)
}

fn read_tools(tools: &[Value], accepts: fn(&Value) -> bool) -> Result<Arc<[Tool]>, Invalid> {
    let read = |(position, tool): (usize, &Value)| {
        let function = tool.get("function").unwrap_or(tool);
        let name = function["name"].as_str();
        Ok(Tool {
            name: name
                .ok_or_else(|| Invalid { field: format!("tools[{position}].function.name"), cause: "is required" })?
                .to_owned(),
            description: function["description"].as_str().unwrap_or_default().to_owned(),
            parameters: json_text(&function["parameters"]),
        })
    };
    tools.iter().enumerate().filter(|(_, tool)| accepts(tool)).map(read).collect()
}

type Fault = (&'static str, &'static str);

fn entry(json: &Value) -> Result<Entry, Fault> {
    if !json.is_object() {
        return Err(("", "is not an object"));
    }
    let role = role(json).ok_or((".role", "must be system, developer, user, assistant or tool"))?;
    let parts = json["content"].as_array().filter(|_| role == Role::Caller).into_iter().flatten();
    let attachments: thin_vec::ThinVec<_> = parts.filter_map(Attachment::of).collect();
    let text = content(&json["content"], role)?;
    let (text, retrieved) =
        if role == Role::Caller || role.is_operator() { split_context(text) } else { (text, Vec::new()) };
    if text.is_empty() && attachments.is_empty() && !retrieved.is_empty() {
        return Ok(Entry { message: None, retrieved });
    }
    let typed = text.strip_prefix(KEYPAD_PREFIX).filter(|_| role == Role::Caller);
    let list = |key: &str| json[key].as_array().into_iter().flatten();
    let is_set = |key: &str| json[key] == true;
    let message = Message {
        alternatives: list("alternatives").filter_map(Value::as_str).map(str::to_owned).collect(),
        keypad: typed.is_some() || is_set("keypad"),
        secret: is_set("secret"),
        delivery: if role == Role::Agent && is_set("interrupted") { Delivery::CutShort } else { Delivery::Whole },
        tool_calls: list("tool_calls").map(tool_call).collect::<Result<_, _>>()?,
        tool_call_id: (role == Role::Tool).then(|| json_text(&json["tool_call_id"]).into()),
        attachments,
        ..Message::new(role, typed.map_or(text.as_str(), str::trim))
    };
    Ok(Entry { message: Some(message), retrieved })
}

fn role(message: &Value) -> Option<Role> {
    match message["role"].as_str()?.trim().to_ascii_lowercase().as_str() {
        "user" => Some(Role::Caller),
        "assistant" => Some(Role::Agent),
        "tool" => Some(Role::Tool),
        "system" => Some(Role::System),
        "developer" => Some(Role::Developer),
        _ => None,
    }
}

/// The text of a message. As with OpenAI, only a caller's message may have attachments. In other messages they become
/// markers.
fn content(content: &Value, role: Role) -> Result<String, Fault> {
    let part_text = |part: &Value| {
        let text = part.as_str().or(part["text"].as_str()).or(part["refusal"].as_str());
        text.or(Media::of(part).map(Media::marker)).map(str::to_owned)
    };
    let is_text = |part: &&Value| role != Role::Caller || Media::of(part).is_none();
    let parts =
        content.as_array().and_then(|parts| parts.iter().filter(is_text).map(part_text).collect::<Option<Vec<_>>>());
    match content {
        Value::Null | Value::String(_) | Value::Number(_) => Ok(json_text(content)),
        _ if let Some(parts) = parts.filter(|parts| role != Role::Tool || !parts.is_empty()) => Ok(parts.join("\n")),
        // Recorders often keep a tool's result as JSON, and not as the text that was sent.
        _ if role == Role::Tool => Ok(content.to_string()),
        _ => Err((".content", "must be text, or a list of text, image, audio and file parts")),
    }
}

fn tool_call(call: &Value) -> Result<ToolCall, Fault> {
    Ok(ToolCall {
        id: json_text(&call["id"]).into(),
        name: call["function"]["name"].as_str().ok_or((".tool_calls", "each needs a function.name"))?.into(),
        arguments: json_text(&call["function"]["arguments"]).into(),
    })
}

fn json_text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        value => value.to_string(),
    }
}

/// Separates the retrieved passages from the text around them. A text without any stays byte for byte.
fn split_context(text: String) -> (String, Vec<Arc<str>>) {
    let (mut outside, mut passages, mut rest) = (String::new(), Vec::new(), text.as_str());
    while let Some((before, inside)) = rest.split_once(CONTEXT_OPENING)
        && let Some((passage, after)) = inside.split_once(CONTEXT_CLOSING)
    {
        outside.push_str(before);
        passages.push(passage.trim().into());
        rest = after;
    }
    if passages.is_empty() { (text, passages) } else { ((outside + rest).trim().to_owned(), passages) }
}

/// Masks the messages of a request that cannot be read as a turn. Whatever is not understood is taken for speech.
pub(crate) fn mask(request: &mut Map<String, Value>, mask: &mut PaymentMask) {
    for message in request.get_mut("messages").and_then(Value::as_array_mut).into_iter().flatten() {
        mask_value(message, role(message).unwrap_or(Role::Caller), mask);
    }
}

fn mask_value(json: &mut Value, role: Role, mask: &mut PaymentMask) {
    match (Media::of(json), json) {
        // Audio is replaced by its marker, because the digits in it cannot be masked.
        (Some(Media::Audio), part) => *part = serde_json::json!({ "type": "text", "text": Media::Audio.marker() }),
        (Some(_), _) => {}
        (None, Value::Array(items)) => items.iter_mut().for_each(|item| mask_value(item, role, mask)),
        (None, Value::Object(fields)) => {
            for (name, value) in fields {
                match name.as_str() {
                    "role" | "type" | "id" | "tool_call_id" | "name" | "index" | "extra_content" => {}
                    "arguments" => *value = mask.arguments(&json_text(value)).into(),
                    "content" if role == Role::Tool && value.is_object() => {
                        *value = mask.text(role, &value.to_string()).into();
                    }
                    _ => mask_value(value, role, mask),
                }
            }
        }
        (None, text @ (Value::String(_) | Value::Number(_))) => *text = mask.text(role, &json_text(text)).into(),
        (None, Value::Null | Value::Bool(_)) => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(message: Value) -> Result<Entry, String> {
        messages(&[message]).map(|mut entries| entries.remove(0)).map_err(|error| error.to_string())
    }

    #[test]
    fn content_given_as_parts_reads_like_a_string() {
        let parts = json!([{"type": "text", "text": "Be brief."}, {"type": "text", "text": "Be kind."}]);
        assert_eq!(
            read(json!({"role": "developer", "content": parts})),
            read(json!({"role": "Developer ", "content": "Be brief.\nBe kind."}))
        );
    }

    #[test]
    fn wrapped_text_is_retrieved_and_not_history() {
        let entry =
            read(json!({"role": "user", "content": "<callmem:context>Open 9-5</callmem:context> When?"})).unwrap();
        assert_eq!((&*entry.message.unwrap().text, &*entry.retrieved[0]), ("When?", "Open 9-5"));
        assert_eq!(
            read(json!({"role": "system", "content": "<callmem:context>x</callmem:context>"})).unwrap().message,
            None
        );
    }

    #[test]
    fn keypad_input_is_recognised() {
        let message = read(json!({"role": "user", "content": "DTMF: 1234#"})).unwrap().message.unwrap();
        assert_eq!((&*message.text, message.keypad), ("1234#", true));
    }

    #[test]
    fn what_cannot_be_read_is_named() {
        assert!(read(json!({"role": "robot"})).unwrap_err().starts_with("messages[0].role: "));
        let unknown = json!({"role": "user", "content": [{"type": "hologram"}]});
        assert!(read(unknown).unwrap_err().starts_with("messages[0].content: "));
    }
}
