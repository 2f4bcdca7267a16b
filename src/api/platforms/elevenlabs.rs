//! ElevenLabs Agents: its custom LLM requests, and its `post_call_transcription` webhook.

use hmac::{Hmac, KeyInit, Mac};
use http::HeaderMap;
use jiff::Timestamp;
use serde_json::{Map, Value};
use sha2::Sha256;
use tonic::Status;

use super::{Addressing, items, parse, required, text, trimmed_json_text};
use crate::call::{Delivery, Message, Role};
use crate::config::Tenant;
use crate::profile::{ActionStatus, Direction};
use crate::prompt::ToolCall;
use crate::service::CallReport;

/// The age at which ElevenLabs' own SDK refuses a signature.
const SIGNATURE_AGE_SECS_MAX: u64 = 30 * 60;

/// Removes ElevenLabs' own fields. A browser can set them, so only the request's headers may identify the caller.
pub fn strip(request: &mut Map<String, Value>) {
    request.shift_remove("elevenlabs_extra_body");
    request.shift_remove("user_id");
}

pub fn report(tenant: &Tenant, headers: &HeaderMap, body: &[u8]) -> Result<Option<(String, CallReport)>, Status> {
    if let Some(secret) = tenant.elevenlabs_webhook_secret().map_err(|error| Status::internal(error.to_string()))? {
        check_signature(secret.as_bytes(), headers, body)
            .map_err(|cause| Status::unauthenticated(format!("elevenlabs-signature: {cause}")))?;
    }
    let event = parse(body)?;
    if required(&event["type"], "type")? != "post_call_transcription" {
        return Ok(None);
    }
    let data = &event["data"];
    let call_id = required(&data["conversation_id"], "data.conversation_id")?;
    let (metadata, transcript) = (&data["metadata"], items(&data["transcript"]));
    let line = &metadata["phone_call"];
    let addressing = Addressing {
        phone: text(&line["external_number"]).to_owned(),
        direction: if line["direction"] == "outbound" { Direction::Outbound } else { Direction::Inbound },
        ..Addressing::default()
    };
    // Three signs of voicemail are checked, because each is missing from some form of the payload.
    let mut results = transcript.iter().flat_map(|turn| items(&turn["tool_results"]));
    let voicemail = line["call_result"] == "voicemail"
        || metadata["features_usage"]["voicemail_detection"]["used"] == true
        || results.any(|result| result["tool_name"] == "voicemail_detection" && result["is_error"] != true);
    let report = CallReport {
        call: addressing.with_headers(headers)?.new_call(tenant)?,
        started_at: metadata["start_time_unix_secs"].as_i64().and_then(|time| Timestamp::from_second(time).ok()),
        transcript: transcript.iter().flat_map(transcribed).collect(),
        voicemail,
    };
    Ok(Some((call_id.to_owned(), report)))
}

/// The header is `t=<seconds>,v0=<HMAC-SHA256 of "<seconds>.<body>">`.
fn check_signature(secret: &[u8], headers: &HeaderMap, body: &[u8]) -> Result<(), &'static str> {
    let header = headers.get("elevenlabs-signature").and_then(|value| value.to_str().ok()).ok_or("is required")?;
    let parts = |prefix| header.split(',').filter_map(move |part| part.trim().strip_prefix(prefix));
    let time = parts("t=").next().ok_or("has no time")?;
    let signed = Hmac::<Sha256>::new_from_slice(secret).map_err(|_| "cannot be checked")?;
    let signed = signed.chain_update(time).chain_update(".").chain_update(body);
    if !parts("v0=").filter_map(|text| hex::decode(text).ok()).any(|given| signed.clone().verify_slice(&given).is_ok())
    {
        return Err("does not match the tenant's secret");
    }
    let age_secs = time.parse().map(|time: i64| time.abs_diff(Timestamp::now().as_second()));
    if age_secs.is_ok_and(|age| age <= SIGNATURE_AGE_SECS_MAX) { Ok(()) } else { Err("is more than 30 minutes off") }
}

fn transcribed(turn: &Value) -> Vec<Message> {
    let tool_call = |call: &Value| ToolCall {
        id: text(&call["request_id"]).into(),
        name: text(&call["tool_name"]).into(),
        arguments: trimmed_json_text(&call["params_as_json"]).into(),
    };
    let result = |result: &Value| Message {
        tool_status: (result["is_error"] == true).then_some(ActionStatus::Failed),
        ..Message::tool_result(text(&result["request_id"]), trimmed_json_text(&result["result_value"]))
    };
    let said = match text(&turn["role"]) {
        "user" => Message::new(Role::Caller, text(&turn["message"])),
        // The message of an interrupted turn is the part that was played.
        _ => Message {
            delivery: if turn["interrupted"] == true { Delivery::CutShort } else { Delivery::Whole },
            tool_calls: items(&turn["tool_calls"]).iter().map(tool_call).collect(),
            ..Message::new(Role::Agent, text(&turn["message"]))
        },
    };
    let said = Some(said).filter(|said| !said.text.is_empty() || !said.tool_calls.is_empty());
    said.into_iter().chain(items(&turn["tool_results"]).iter().map(result)).collect()
}
