//! Reads a request to create a response.

use std::sync::Arc;

use bytes::Bytes;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::encode::Encoder;
use super::input::{self, Item};
use crate::api::addressing::{Addressing, Labels};
use crate::api::compat::exchange::Decoded;
use crate::api::compat::refusal::Refusal;
use crate::api::compat::{parse, tools};
use crate::llm::{Effort, Options, ResponseFormat, ToolChoice};
use crate::request::{PreviousReply, Request, TextOr};

/// The fields that chat completions take with the same name and meaning.
const SHARED_FIELDS: [&str; 11] = [
    "model",
    "stream",
    "temperature",
    "top_p",
    "parallel_tool_calls",
    "prompt_cache_key",
    "prompt_cache_options",
    "prompt_cache_retention",
    "safety_identifier",
    "service_tier",
    "user",
];

/// The fields that need state at OpenAI, each with the value that asks for none.
const UNSUPPORTED: [(&str, Option<bool>); 4] =
    [("conversation", None), ("prompt", None), ("background", Some(false)), ("generate", Some(true))];

/// Ends the id of a response whose call has had `instructions`. Any replica can then tell which instruction a later
/// request's `instructions` replace, and which came from `input` and stay.
const HAD_INSTRUCTIONS: &str = "i";

#[derive(Deserialize)]
struct Body {
    instructions: Option<Arc<str>>,
    input: Option<TextOr<Vec<Item>>>,
    previous_response_id: Option<Arc<str>>,
    tools: Option<Vec<tools::Declaration>>,
    tool_choice: Option<Value>,
    max_output_tokens: Option<u32>,
    reasoning: Option<Reasoning>,
    text: Option<Text>,
    #[serde(flatten)]
    fields: Map<String, Value>,
}

#[derive(Deserialize)]
struct Reasoning {
    effort: Option<Effort>,
}

#[derive(Default, Deserialize)]
struct Text {
    format: Option<Map<String, Value>>,
    verbosity: Option<String>,
}

pub fn decode(bytes: Bytes, labels: &Labels) -> Result<(Decoded, Encoder), Refusal> {
    let mut body: Body = parse(&bytes)?;
    for (name, usual) in UNSUPPORTED {
        if body.fields.get(name).is_some_and(|value| !value.is_null() && *value != Value::from(usual)) {
            return Err(Refusal::invalid(name, "is not supported"));
        }
    }
    if body.input.is_none() && body.instructions.is_none() && body.previous_response_id.is_none() {
        return Err(Refusal::invalid("input", "is required"));
    }
    let metadata = body.fields.get("metadata").cloned().unwrap_or_default();
    let addressing = Addressing::default().with(&labels.clone().or_metadata(&mut body.fields))?;

    let Text { format, verbosity } = body.text.unwrap_or_default();
    body.fields.retain(|name, _| SHARED_FIELDS.contains(&name.as_str()));
    body.fields.insert("verbosity".to_owned(), verbosity.into());
    let mut options = Options {
        max_tokens: body.max_output_tokens,
        effort: body.reasoning.and_then(|reasoning| reasoning.effort),
        tool_choice: body.tool_choice.as_ref().map(tool_choice).transpose()?,
        response_format: format.and_then(response_format),
        ..Options::from_fields(body.fields)?
    };
    let previous = body.previous_response_id.clone().filter(|id| !id.is_empty());
    let mut request = Request {
        entries: input::entries(body.input, &mut options)?,
        tools: tools::read(body.tools, "function", &mut options)?,
        previous: previous.map(|id| PreviousReply { had_instructions: id.ends_with(HAD_INSTRUCTIONS), id }),
        ..Request::default()
    };
    request.set_instructions(body.instructions.unwrap_or_default());
    let has_instructions =
        request.instructions.is_some() || request.previous.as_ref().is_some_and(|it| it.had_instructions);
    let id = format!("resp_{}{}", uuid::Uuid::new_v4().simple(), if has_instructions { HAD_INSTRUCTIONS } else { "" });
    request.reply_id = Some(id.as_str().into());

    let echoed = serde_json::json!({
        "model": options.model,
        "previous_response_id": body.previous_response_id,
        "metadata": metadata,
        "tool_choice": body.tool_choice.unwrap_or("auto".into()),
        "parallel_tool_calls": options.parallel_tool_calls.unwrap_or(true),
    });
    Ok((Decoded { request: Ok(request), original: None, options, addressing }, Encoder::new(id, echoed)))
}

fn tool_choice(choice: &Value) -> Result<ToolChoice, Refusal> {
    match (choice.as_str().or(choice["type"].as_str()), choice["name"].as_str()) {
        (Some("auto"), _) => Ok(ToolChoice::Auto),
        (Some("none"), _) => Ok(ToolChoice::None),
        (Some("required"), _) => Ok(ToolChoice::Required),
        (Some("function"), Some(name)) => Ok(ToolChoice::Named(name.to_owned())),
        _ => Err(Refusal::invalid("tool_choice", "must be auto, none, required or a function")),
    }
}

fn response_format(mut format: Map<String, Value>) -> Option<ResponseFormat> {
    match format.shift_remove("type")?.as_str()? {
        "json_object" => Some(ResponseFormat::JsonObject),
        "json_schema" => Some(ResponseFormat::JsonSchema(format.into())),
        _ => None,
    }
}
