//! Vapi: its custom LLM requests, and its `end-of-call-report`.

use http::HeaderMap;
use serde_json::{Map, Value};
use tonic::Status;

use super::{Addressing, items, parse, required, text, trimmed_json_text};
use crate::call::{Message, Role};
use crate::config::Tenant;
use crate::profile::Direction;
use crate::prompt::ToolCall;
use crate::service::CallReport;

/// The only fields that reach the model. Vapi can add an assistant's metadata to the request under any name.
const REQUEST_FIELDS: [&str; 20] = [
    "model",
    "messages",
    "stream",
    "stream_options",
    "tools",
    "tool_choice",
    "parallel_tool_calls",
    "response_format",
    "max_tokens",
    "max_completion_tokens",
    "temperature",
    "top_p",
    "frequency_penalty",
    "presence_penalty",
    "logit_bias",
    "seed",
    "stop",
    "reasoning_effort",
    "verbosity",
    "service_tier",
];

const MESSAGE_FIELDS: [&str; 5] = ["role", "content", "name", "tool_calls", "tool_call_id"];

/// Removes Vapi's own fields, and returns what they say about the call. A request from elsewhere is not changed.
pub fn take_addressing(request: &mut Map<String, Value>) -> Addressing {
    let Some(call) = request.get("call").filter(|call| call.is_object()) else { return Addressing::default() };
    let addressing = addressing(call, request.get("customer"));
    request.retain(|name, _| REQUEST_FIELDS.contains(&name.as_str()));
    let messages = request.get_mut("messages").and_then(Value::as_array_mut).into_iter().flatten();
    for message in messages.filter_map(Value::as_object_mut) {
        message.retain(|name, _| MESSAGE_FIELDS.contains(&name.as_str()));
    }
    addressing
}

pub fn report(tenant: &Tenant, headers: &HeaderMap, body: &[u8]) -> Result<Option<(String, CallReport)>, Status> {
    let event = parse(body)?;
    let message = &event["message"];
    if required(&message["type"], "message.type")? != "end-of-call-report" {
        return Ok(None);
    }
    let call = &message["call"];
    let call_id = required(&call["id"], "message.call.id")?;
    let times = [&message["startedAt"], &call["startedAt"], &call["createdAt"]];
    let report = CallReport {
        call: addressing(call, message.get("customer")).with_headers(headers)?.new_call(tenant)?,
        started_at: times.into_iter().find_map(|time| text(time).parse().ok()),
        transcript: items(&message["artifact"]["messages"]).iter().filter_map(transcribed).collect(),
        voicemail: text(&message["endedReason"]) == "voicemail",
    };
    Ok(Some((call_id.to_owned(), report)))
}

fn addressing(call: &Value, customer: Option<&Value>) -> Addressing {
    let kind = text(&call["type"]);
    // In a web call the browser sets the customer, so it is ignored. Otherwise anybody could claim a customer id.
    let customers = customer.into_iter().chain([&call["customer"]]).filter(|_| kind != "webCall");
    let field = |name| customers.clone().map(|each| text(&each[name])).find(|text| !text.is_empty()).unwrap_or("");
    Addressing {
        call_id: Some(text(&call["id"]).to_owned()).filter(|id| !id.is_empty()),
        phone: field("number").to_owned(),
        customer_id: field("externalId").to_owned(),
        direction: if kind == "outboundPhoneCall" { Direction::Outbound } else { Direction::Inbound },
        ..Addressing::default()
    }
}

fn transcribed(entry: &Value) -> Option<Message> {
    let said =
        |role| Some(text(&entry["message"])).filter(|text| !text.is_empty()).map(|text| Message::new(role, text));
    let tool_call = |call: &Value| ToolCall {
        id: text(&call["id"]).into(),
        name: text(&call["function"]["name"]).into(),
        arguments: trimmed_json_text(&call["function"]["arguments"]).into(),
    };
    match text(&entry["role"]) {
        "user" => said(Role::Caller),
        "bot" | "assistant" => said(Role::Agent),
        "tool_calls" => {
            let tool_calls = items(&entry["toolCalls"]).iter().map(tool_call).collect();
            Some(Message { tool_calls, ..Message::new(Role::Agent, "") })
        }
        "tool_call_result" => {
            Some(Message::tool_result(text(&entry["toolCallId"]), trimmed_json_text(&entry["result"])))
        }
        _ => None,
    }
}
