//! One message of an OpenAI chat request, read straight from its JSON text.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Map, Value};
use thin_vec::ThinVec;

use crate::call::{Delivery, Message, Role};
use crate::llm::{Options, Owner};
use crate::prompt::{Attachment, Media, ToolCall};
use crate::request::{Entry, Invalid, TextOr, supply_ids};

type Fields = Map<String, Value>;

/// The path of a field within its message, and what is wrong with it.
type Fault = (&'static str, &'static str);

const NAMELESS_CALL: Fault = (".tool_calls", "each needs a function.name");

/// A message as the client sent it.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ChatMessage {
    role: TextOr<Value>,
    content: TextOr<Value>,
    tool_calls: Option<Vec<ChatCall>>,
    tool_call_id: TextOr<Value>,
    #[serde(flatten)]
    unknown: Fields,
    #[serde(skip)]
    fault: Option<Fault>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ChatCall {
    id: TextOr<Value>,
    function: Function,
    #[serde(rename = "type")]
    _kind: serde::de::IgnoredAny,
    #[serde(rename = "index")]
    _index: serde::de::IgnoredAny,
    #[serde(flatten)]
    unknown: Fields,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Function {
    name: Option<Arc<str>>,
    arguments: TextOr<Value>,
}

/// Reads a request's messages. Their attachments and their unknown fields go to `options`.
pub fn entries(messages: Vec<ChatMessage>, options: &mut Options) -> Result<Vec<Entry>, Invalid> {
    let (mut entries, mut unknown) = (Vec::with_capacity(messages.len()), Vec::new());
    for (position, mut message) in messages.into_iter().enumerate() {
        let invalid = |(field, cause)| Invalid { field: format!("messages[{position}]{field}"), cause };
        entries.push(message.take_entry(options).map_err(invalid)?);
        let of_calls = message.tool_calls.into_iter().flatten().enumerate().map(|(at, call)| (Some(at), call.unknown));
        for (call, mut fields) in of_calls.chain([(None, message.unknown)]) {
            // A client that sends a reply back whole includes its empty fields, which strict servers refuse.
            fields.retain(|_, value| !value.is_null() && value.as_array().is_none_or(|items| !items.is_empty()));
            unknown.extend((!fields.is_empty()).then_some((position, call, fields)));
        }
    }
    supply_ids(&mut entries);
    for (position, call, fields) in unknown {
        let Some(message) = &entries[position].message else { continue };
        let owner = match (message.tool_calls.get(call.unwrap_or(0)), &message.tool_call_id) {
            (Some(own), _) if call.is_some() => Owner::Call(own.id.clone()),
            (Some(first), _) => Owner::Calling(first.id.clone()),
            (None, Some(id)) => Owner::Result(id.clone()),
            (None, None) => Owner::Text(message.role.in_prompt().into(), message.text_with_markers()),
        };
        options.message_fields.add(owner, fields);
    }
    Ok(entries)
}

impl ChatMessage {
    /// Reads any JSON. If it is not a message, [`entries`] says why.
    pub fn of(json: &Value) -> Self {
        let faulty = |fault| Self { fault: Some(fault), ..Self::default() };
        match json.as_object() {
            None => faulty(("", "is not an object")),
            Some(fields) if !json["tool_calls"].is_array() && !json["tool_calls"].is_null() => {
                Self::of(&fields.clone().into_iter().filter(|(name, _)| name != "tool_calls").collect())
            }
            Some(_) => Self::deserialize(json).unwrap_or_else(|_| faulty(NAMELESS_CALL)),
        }
    }

    pub fn drop_unknown_fields(&mut self) {
        self.unknown.clear();
        self.tool_calls.iter_mut().flatten().for_each(|call| call.unknown.clear());
    }

    /// Takes out everything that callmem knows, which leaves the unknown fields.
    fn take_entry(&mut self, options: &mut Options) -> Result<Entry, Fault> {
        self.fault.map_or(Ok(()), Err)?;
        let role = role(&std::mem::take(&mut self.role).into_text());
        let role = role.ok_or((".role", "must be system, developer, user, assistant or tool"))?;
        let (text, attachments) = content(std::mem::take(&mut self.content), role, options)?;
        let mut take = |key: &str| self.unknown.shift_remove(key).unwrap_or_default();
        let is_cut_short = take("interrupted") == true && role == Role::Agent;
        let alternatives = take("alternatives");
        let alternatives = alternatives.as_array().into_iter().flatten().filter_map(Value::as_str);
        Ok(Entry::new(Message {
            alternatives: alternatives.map(str::to_owned).collect(),
            keypad: take("keypad") == true,
            secret: take("secret") == true,
            delivery: if is_cut_short { Delivery::CutShort } else { Delivery::Whole },
            tool_calls: self.tool_calls.iter_mut().flatten().map(ChatCall::take).collect::<Result<_, _>>()?,
            tool_call_id: (role == Role::Tool).then(|| std::mem::take(&mut self.tool_call_id).into_text()),
            attachments,
            ..Message::new(role, text)
        }))
    }
}

impl ChatCall {
    fn take(&mut self) -> Result<ToolCall, Fault> {
        let Function { name, arguments } = std::mem::take(&mut self.function);
        let id = std::mem::take(&mut self.id).into_text();
        Ok(ToolCall { id, name: name.ok_or(NAMELESS_CALL)?, arguments: arguments.into_text() })
    }
}

/// The role that OpenAI's and Anthropic's protocols give this name.
pub fn role(name: &str) -> Option<Role> {
    let roles = [
        ("user", Role::Caller),
        ("assistant", Role::Agent),
        ("tool", Role::Tool),
        ("system", Role::System),
        ("developer", Role::Developer),
    ];
    roles.into_iter().find(|(known, _)| name.trim().eq_ignore_ascii_case(known)).map(|(_, role)| role)
}

fn content(content: TextOr<Value>, role: Role, options: &mut Options) -> Result<Content, Fault> {
    let is_known = |part: &Value| text_of(part).is_some() || Media::of(part).is_some();
    match content {
        TextOr::Other(Value::Array(parts))
            if parts.iter().all(is_known) && (role != Role::Tool || !parts.is_empty()) =>
        {
            let part = |part: Value| text_of(&part).map(Arc::from).map_or(Part::Media(part), Part::Text);
            Ok(join(parts.into_iter().map(part), role, options))
        }
        // Recorders often keep a tool's result as JSON, and not as the text that was sent.
        TextOr::Other(Value::Array(_) | Value::Object(_) | Value::Bool(_)) if role != Role::Tool => {
            Err((".content", "must be text, or a list of text, image, audio and file parts"))
        }
        content => Ok((content.into_text(), ThinVec::new())),
    }
}

fn text_of(part: &Value) -> Option<&str> {
    part.as_str().or(part["text"].as_str()).or(part["refusal"].as_str())
}

/// One piece of a message's content.
pub enum Part {
    Text(Arc<str>),
    /// An image, audio or file, in the form that OpenAI's chat completions take.
    Media(Value),
}

/// A message's text and its attachments.
pub type Content = (Arc<str>, ThinVec<Attachment>);

/// Joins the parts of a message. As with OpenAI, only a caller's message may have attachments, whose bytes go to
/// `options`. In other messages they become markers.
pub fn join(parts: impl IntoIterator<Item = Part>, role: Role, options: &mut Options) -> Content {
    let (mut texts, mut attachments) = (Vec::new(), ThinVec::new());
    for part in parts {
        match part {
            Part::Text(text) => texts.push(text),
            Part::Media(part) if role != Role::Caller => texts.extend(Media::of(&part).map(|it| it.marker().into())),
            Part::Media(part) => {
                let Some(attachment) = Attachment::of(&part) else { continue };
                attachments.push(attachment.clone());
                options.attachments.insert(attachment, Arc::new(part));
            }
        }
    }
    (if let [only] = texts.as_slice() { Arc::clone(only) } else { texts.join("\n").into() }, attachments)
}
