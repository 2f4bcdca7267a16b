//! Twilio ConversationRelay: its socket, and the callbacks that end its calls. Twilio's signature authenticates both.

use std::collections::BTreeSet;
use std::sync::Arc;

use axum::Extension;
use axum::extract::ws::{Message, WebSocketUpgrade};
use axum::extract::{Path, Request, State};
use axum::response::{IntoResponse, Response};
use base64::prelude::{BASE64_STANDARD, Engine};
use hmac::{Hmac, KeyInit, Mac};
use http::header::CONTENT_TYPE;
use http::request::Parts;
use http::uri::Authority;
use serde_json::{Value, json};
use sha1::Sha1;
use sha2::Sha256;
use tonic::Status;

use super::socket::{Protocol, Session};
use super::{Addressing, Api, text};
use crate::api::json::error;
use crate::config::{Closing, Tenant};
use crate::profile::Direction;
use crate::service::conversation::{Input, Output, ToolClient, TurnTaking, call_after_tools};
use crate::service::{CallReport, Traffic};

/// The values of `CallStatus` once a call is over.
const FINAL_STATUSES: [&str; 5] = ["completed", "busy", "failed", "no-answer", "canceled"];

/// The largest callback. It is read before its signature can be checked, so it has a limit of its own.
const CALLBACK_BYTES_MAX: usize = 64 << 10;

/// A form's names and values, in the order in which they are signed.
type Form = BTreeSet<(String, String)>;

/// `GET /twilio/{tenant}/{agent}`.
pub async fn connect(
    State(api): State<Api>,
    Extension(tool_client): Extension<ToolClient>,
    Path((tenant, agent)): Path<(String, String)>,
    upgrade: WebSocketUpgrade,
    head: Parts,
) -> Response {
    let accepted = authenticate(&api, &tenant, &head, "wss", &Form::new()).and_then(|tenant| {
        Session { api, tool_client, tenant, grant: None, agent, protocol: Relay::default() }.accept(upgrade)
    });
    accepted.unwrap_or_else(|status| error(&status))
}

/// `POST /twilio/{tenant}/{agent}`: the action of `<Connect>`, or the call's status callback.
pub async fn callback(State(api): State<Api>, Path((tenant, _)): Path<(String, String)>, request: Request) -> Response {
    let (head, body) = request.into_parts();
    let twiml = async {
        let too_large = |_| Status::invalid_argument(format!("request: is over {CALLBACK_BYTES_MAX} bytes"));
        let form = read_form(&axum::body::to_bytes(body, CALLBACK_BYTES_MAX).await.map_err(too_large)?);
        let tenant = authenticate(&api, &tenant, &head, "https", &form)?;
        let field = |name| form.iter().find(|(key, _)| key == name).map_or("", |(_, value)| value.as_str());
        if !field("SessionStatus").is_empty() || FINAL_STATUSES.contains(&field("CallStatus")) {
            let call_id = field("CallSid").to_owned();
            let report = CallReport { voicemail: field("AnsweredBy").starts_with("machine"), ..CallReport::default() };
            // A transfer waits for this response, and must wait neither for the store nor for a model.
            api.drain.sockets.spawn(end_call(api.clone(), tenant, call_id, report));
        }
        let handoff: Value = serde_json::from_str(field("HandoffData")).unwrap_or_default();
        Ok(match Closing::transfer(text(&handoff["transfer_to"])) {
            Some(Closing::Transfer(number)) => format!("<Response><Dial>{number}</Dial></Response>"),
            _ => "<Response/>".to_owned(),
        })
    };
    twiml.await.map_or_else(|status| error(&status), |it| ([(CONTENT_TYPE, "text/xml")], it).into_response())
}

async fn end_call(api: Api, tenant: Arc<Tenant>, call_id: String, report: CallReport) {
    call_after_tools(&api.service, &tenant, &call_id).await.ok();
    if let Err(error) = api.service.end_reported_call(&tenant, &call_id, report).await {
        tracing::warn!(call_id, %error, "a call is left to its idle time-out");
    }
}

fn read_form(text: &[u8]) -> Form {
    form_urlencoded::parse(text).into_owned().collect()
}

/// Finds the tenant, if its secret signed the request. The refusal does not show whether the tenant exists.
fn authenticate(api: &Api, tenant: &str, head: &Parts, scheme: &str, form: &Form) -> Result<Arc<Tenant>, Status> {
    let is_signer = |tenant: &&Arc<Tenant>| {
        tenant.twilio_auth_token().ok().flatten().is_some_and(|secret| is_signed(&secret, head, scheme, form))
    };
    let tenant = api.service.config().tenant(tenant).filter(is_signer).ok_or_else(|| {
        Status::permission_denied("x-twilio-signature: does not match the URL and the tenant's twilio_auth_token_env")
    })?;
    api.service.throttle(tenant, Traffic::Calls)?;
    Ok(tenant.clone())
}

/// The signature covers the public URL, and then each name and value of the form.
fn is_signed(secret: &str, head: &Parts, scheme: &str, form: &Form) -> bool {
    let header = |name| head.headers.get(name).and_then(|value| value.to_str().ok());
    let host = header("x-forwarded-host").or(header("host")).or(head.uri.authority().map(Authority::as_str));
    let host = host.and_then(|hosts| hosts.split(',').next()?.trim().parse::<Authority>().ok());
    let signature = header("x-twilio-signature").and_then(|text| BASE64_STANDARD.decode(text.trim()).ok());
    let Some((host, signature)) = host.zip(signature) else { return false };
    let uses_sha256 = header("x-twilio-webhooks-signature-settings")
        .is_some_and(|settings| settings.split(',').any(|it| it.trim().eq_ignore_ascii_case("algorithm=HMAC_SHA256")));

    let query = head.uri.query().unwrap_or_default();
    let (path, whole) = (head.uri.path(), head.uri.path_and_query().map_or("", |it| it.as_str()));
    let query_as_form = read_form(query.as_bytes());
    // Twilio may sign the URL with or without its port, and a handshake's query as if it were a form.
    let ports = [String::new(), format!(":{}", host.port_u16().unwrap_or(443))];
    let targets = [(whole, form)].into_iter().chain((scheme == "wss").then_some((path, &query_as_form)));
    targets.flat_map(|target| ports.iter().map(move |port| (port, target))).any(|(port, (target, form))| {
        let mut signed = format!("{scheme}://{}{port}{target}", host.host());
        signed.extend(form.iter().flat_map(|(name, value)| [name.as_str(), value]));
        let check = if uses_sha256 { is_mac::<Hmac<Sha256>> } else { is_mac::<Hmac<Sha1>> };
        check(secret, &signed, &signature)
    })
}

fn is_mac<M: Mac + KeyInit>(secret: &str, signed: &str, signature: &[u8]) -> bool {
    M::new_from_slice(secret.as_bytes()).is_ok_and(|mac| mac.chain_update(signed).verify_slice(signature).is_ok())
}

#[derive(Default)]
struct Relay {
    /// Text has been sent that no `last` has followed yet.
    is_speaking: bool,
}

impl Protocol for Relay {
    const TURN_TAKING: TurnTaking = TurnTaking::Callmem;

    fn opening(&self) -> Option<Value> {
        None
    }

    fn heartbeat(&self) -> Message {
        Message::Ping(bytes::Bytes::new())
    }

    fn default_addressing(&self) -> Addressing {
        Addressing::default()
    }

    fn addressing(&self, frame: &Value) -> Option<Addressing> {
        let is_outbound = text(&frame["direction"]).starts_with("outbound");
        (frame["type"] == "setup").then(|| Addressing {
            call_id: Some(text(&frame["callSid"]).to_owned()),
            phone: text(&frame[if is_outbound { "to" } else { "from" }]).to_owned(),
            customer_id: text(&frame["customParameters"]["customer_id"]).to_owned(),
            direction: if is_outbound { Direction::Outbound } else { Direction::Inbound },
            ..Addressing::default()
        })
    }

    fn input(&self, frame: &Value) -> Option<Input> {
        match text(&frame["type"]) {
            "prompt" if frame["last"] != false => {
                Some(text(&frame["voicePrompt"])).filter(|it| !it.is_empty()).map(|it| Input::Speech(it.to_owned()))
            }
            "dtmf" => text(&frame["digit"]).chars().next().map(Input::Key),
            "interrupt" => Some(Input::BargeIn(frame["utteranceUntilInterrupt"].as_str().map(str::to_owned))),
            "error" => {
                // Its description quotes the frame at fault, and so what the agent said.
                tracing::warn!("Twilio reports an error: see its debugger");
                None
            }
            _ => None,
        }
    }

    fn frame(&mut self, _: u64, output: Output) -> Option<Value> {
        let was_speaking = std::mem::replace(&mut self.is_speaking, matches!(output, Output::Text(_)));
        match output {
            Output::Text(token) => Some(json!({"type": "text", "token": token, "last": false})),
            Output::Pause | Output::Done => was_speaking.then(|| json!({"type": "text", "token": "", "last": true})),
            Output::Close(Closing::HangUp) => Some(json!({"type": "end"})),
            Output::Close(Closing::Transfer(number)) => {
                Some(json!({"type": "end", "handoffData": json!({ "transfer_to": number }).to_string()}))
            }
        }
    }
}
