//! Reads a chat request.

use bytes::Bytes;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::encode::Encoder;
use crate::api::addressing::{Addressing, Labels};
use crate::api::compat::exchange::Decoded;
use crate::api::compat::refusal::Refusal;
use crate::api::platforms;
use crate::chat::message::{self, ChatMessage};
use crate::llm::Options;
use crate::request::Request;
use crate::service::{Relayed, Result};

type Fields = Map<String, Value>;

#[derive(Deserialize)]
struct Body {
    messages: Vec<ChatMessage>,
    /// It has a field of its own because flattened fields are buffered first, and schemas can be large.
    #[serde(default)]
    tools: Value,
    #[serde(flatten)]
    fields: Fields,
}

pub fn decode(bytes: Bytes, labels: &Labels) -> Result<(Decoded, Encoder), Refusal> {
    let Body { mut messages, tools, mut fields } = serde_json::from_slice(&bytes).or_else(|_| odd_body(&bytes))?;
    if platforms::marks_messages(&fields) {
        messages.iter_mut().for_each(ChatMessage::drop_unknown_fields);
    }
    let addressing = take_addressing(&mut fields, labels)?;
    fields.insert("tools".to_owned(), tools);
    let mut options = Options::from_fields(fields)?;
    let request = message::entries(messages, &mut options).and_then(|entries| {
        Ok(Request { entries, tools: crate::chat::functions(&options.openai_tools)?, ..Request::default() })
    });
    let (labels, encoder) = (labels.clone(), Encoder::new(&options));
    let original = Box::new(move || original(bytes, &labels));
    Ok((Decoded { request, original: Some(original), options, addressing }, encoder))
}

fn take_addressing(fields: &mut Fields, labels: &Labels) -> Result<Addressing> {
    // A platform's fields go first, with any metadata that a browser may have put among them.
    let of_platform = platforms::take_addressing(fields);
    of_platform.with(&labels.clone().or_metadata(fields))
}

/// Reads a body that is in another encoding, or has a message of an unexpected shape.
fn odd_body(bytes: &[u8]) -> Result<Body, Refusal> {
    let (mut fields, _) = read(bytes)?;
    let Some(Value::Array(messages)) = fields.shift_remove("messages") else {
        return Err(Refusal::invalid("messages", "must be a list"));
    };
    let tools = fields.shift_remove("tools").unwrap_or_default();
    Ok(Body { messages: messages.iter().map(ChatMessage::of).collect(), tools, fields })
}

/// The request as the client sent it, but for the fields that are meant for callmem. It has been decoded once already.
fn original(bytes: Bytes, labels: &Labels) -> Relayed {
    let (mut request, is_plain) = read(&bytes).unwrap_or_default();
    let size = |request: &Fields| (request.len(), request.get("metadata").and_then(Value::as_object).map(Map::len));
    let before = size(&request);
    take_addressing(&mut request, labels).ok();
    Relayed { body: (is_plain && size(&request) == before).then_some(bytes), request }
}

/// Parses the whole request. Also returns whether its bytes were JSON without being decoded from another encoding.
fn read(bytes: &[u8]) -> Result<(Fields, bool), Refusal> {
    if let Ok(request) = serde_json::from_slice(bytes) {
        return Ok((request, true));
    }
    let not_json = |error: serde_json::Error| {
        Refusal::invalid("request", format!("is not a JSON object (line {}, column {})", error.line(), error.column()))
    };
    Ok((serde_json::from_str(&crate::text::decode(bytes)).map_err(not_json)?, false))
}
