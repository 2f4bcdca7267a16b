//! Retell: the socket of its custom LLM, and its `call_ended` webhook.

use axum::Extension;
use axum::extract::ws::{Message as Frame, WebSocketUpgrade};
use axum::extract::{Path, Request, State};
use axum::response::Response;
use hmac::{Hmac, KeyInit, Mac};
use http::HeaderMap;
use jiff::Timestamp;
use serde_json::{Value, json};
use sha2::Sha256;
use tonic::Status;

use super::socket::{Protocol, Session};
use super::{Addressing, Api, Grant, Tools, items, parse, required, text};
use crate::api::json::error;
use crate::call::{Message, Role};
use crate::config::{Closing, Tenant};
use crate::profile::Direction;
use crate::service::CallReport;
use crate::service::conversation::{Input, Output, ToolClient, TurnTaking};

/// The age at which Retell's own SDK refuses a signature.
const SIGNATURE_AGE_MS_MAX: u64 = 5 * 60 * 1000;

/// `GET /retell/{key}/{agent}/{call_id}`. Retell adds the last segment itself.
pub async fn connect(
    State(api): State<Api>,
    Extension(tool_client): Extension<ToolClient>,
    Extension(grant): Extension<Grant>,
    Path((_, agent, call_id)): Path<(String, String, String)>,
    upgrade: WebSocketUpgrade,
) -> Response {
    let (tenant, protocol) = (grant.tenant.clone(), CustomLlm { call_id });
    let session = Session { api, tool_client, tenant, grant: Some(grant), agent, protocol };
    session.accept(upgrade).unwrap_or_else(|status| error(&status))
}

/// `POST /retell/{key}/{agent}`.
pub async fn webhook(
    State(api): State<Api>,
    Extension(grant): Extension<Grant>,
    Path((_, agent)): Path<(String, String)>,
    request: Request,
) -> Response {
    super::end_call(&api, &grant, request, Tools::Ours, |tenant, headers, body| report(tenant, agent, headers, body))
        .await
}

fn report(tenant: &Tenant, agent: String, headers: &HeaderMap, body: &[u8]) -> super::Reported {
    if let Some(secret) = tenant.retell_api_key().map_err(|error| Status::internal(error.to_string()))? {
        check_signature(secret.as_bytes(), headers, body)
            .map_err(|cause| Status::unauthenticated(format!("x-retell-signature: {cause}")))?;
    }
    let event = parse(body)?;
    if required(&event["event"], "event")? != "call_ended" {
        return Ok(None);
    }
    let call = &event["call"];
    let report = CallReport {
        call: Addressing { agent, ..addressing(call) }.new_call(tenant)?,
        started_at: call["start_timestamp"].as_i64().and_then(|time| Timestamp::from_millisecond(time).ok()),
        transcript: transcript(call, "transcript_object"),
        voicemail: matches!(text(&call["disconnection_reason"]), "voicemail_reached" | "ivr_reached"),
    };
    Ok(Some((required(&call["call_id"], "call.call_id")?.to_owned(), report)))
}

/// The header is `v=<milliseconds>,d=<HMAC-SHA256 of the body followed by those milliseconds>`.
fn check_signature(secret: &[u8], headers: &HeaderMap, body: &[u8]) -> Result<(), &'static str> {
    let header = headers.get("x-retell-signature").and_then(|value| value.to_str().ok()).ok_or("is required")?;
    let (time, digest) = header.trim().strip_prefix("v=").and_then(|it| it.split_once(",d=")).ok_or("is malformed")?;
    let signed = Hmac::<Sha256>::new_from_slice(secret).map_err(|_| "cannot be checked")?;
    let verified = signed.chain_update(body).chain_update(time).verify_slice(&hex::decode(digest).unwrap_or_default());
    verified.map_err(|_| "does not match the tenant's key")?;
    let age_ms = time.parse().map(|time: i64| time.abs_diff(Timestamp::now().as_millisecond()));
    if age_ms.is_ok_and(|age| age <= SIGNATURE_AGE_MS_MAX) { Ok(()) } else { Err("is more than 5 minutes off") }
}

fn addressing(call: &Value) -> Addressing {
    // A browser may have set the details of a web call, so they name nobody.
    if call["call_type"] != "phone_call" {
        return Addressing::default();
    }
    let is_outbound = call["direction"] == "outbound";
    Addressing {
        phone: text(&call[if is_outbound { "to_number" } else { "from_number" }]).to_owned(),
        customer_id: super::trimmed_json_text(&call["metadata"]["customer_id"]),
        direction: if is_outbound { Direction::Outbound } else { Direction::Inbound },
        ..Addressing::default()
    }
}

/// What was said and typed. Only the longer form of the transcript has the keys, so `plain` is the second choice.
fn transcript(holder: &Value, plain: &str) -> Vec<Message> {
    let entries = Some(items(&holder["transcript_with_tool_calls"])).filter(|entries| !entries.is_empty());
    // The agent's "mm-hm" while the caller speaks is no turn.
    let entries = entries.unwrap_or(items(&holder[plain])).iter().filter(|it| it["metadata"]["is_backchannel"] != true);
    let entries: Vec<_> = entries.collect();
    let message = |run: &[&Value]| {
        let said = |role| Message::new(role, text(&run[0]["content"]));
        match text(&run[0]["role"]) {
            "user" => Some(said(Role::Caller)),
            "agent" => Some(said(Role::Agent)),
            "transfer_target" => Some(said(Role::HumanAgent)),
            "dtmf" => {
                let keys: String = run.iter().map(|entry| text(&entry["digit"])).collect();
                Some(Message { keypad: true, ..Message::new(Role::Caller, keys) })
            }
            _ => None,
        }
    };
    let runs = entries.chunk_by(|a, b| a["role"] == "dtmf" && b["role"] == "dtmf");
    runs.filter_map(message).filter(|message| !message.text.is_empty()).collect()
}

struct CustomLlm {
    call_id: String,
}

impl Protocol for CustomLlm {
    const TURN_TAKING: TurnTaking = TurnTaking::Platform;

    fn opening(&self) -> Option<Value> {
        let config = json!({"auto_reconnect": true, "call_details": true, "transcript_with_tool_calls": true});
        Some(json!({"response_type": "config", "config": config}))
    }

    fn heartbeat(&self) -> Frame {
        Frame::text(json!({"response_type": "ping_pong", "timestamp": Timestamp::now().as_millisecond()}).to_string())
    }

    fn default_addressing(&self) -> Addressing {
        Addressing { call_id: Some(self.call_id.clone()), ..Addressing::default() }
    }

    fn addressing(&self, frame: &Value) -> Option<Addressing> {
        (frame["interaction_type"] == "call_details")
            .then(|| Addressing { call_id: Some(self.call_id.clone()), ..addressing(&frame["call"]) })
    }

    fn input(&self, frame: &Value) -> Option<Input> {
        if !matches!(text(&frame["interaction_type"]), "response_required" | "reminder_required") {
            return None;
        }
        let mut messages = transcript(frame, "transcript");
        // The model is shown an empty message as a silence.
        if messages.last().is_none_or(|last| last.role != Role::Caller) {
            messages.push(Message::new(Role::Caller, ""));
        }
        Some(Input::Transcript(frame["response_id"].as_u64()?, messages))
    }

    fn frame(&mut self, reply_number: u64, output: Output) -> Option<Value> {
        let (content, is_complete) = match &output {
            Output::Text(text) => (text.as_str(), false),
            Output::Pause => (" ", false),
            Output::Done | Output::Close(_) => ("", true),
        };
        let mut frame = json!({
            "response_type": "response",
            "response_id": reply_number,
            "content": content,
            "content_complete": is_complete,
        });
        match output {
            Output::Close(Closing::HangUp) => frame["end_call"] = true.into(),
            Output::Close(Closing::Transfer(number)) => frame["transfer_number"] = number.into(),
            _ => {}
        }
        Some(frame)
    }
}
