//! The hosted platforms: what they add to a chat request, their sockets, and the webhooks that end their calls.

mod elevenlabs;
mod retell;
mod socket;
mod twilio;
mod vapi;

use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodRouter, get, post};
use axum::{Extension, Json, Router};
use http::HeaderMap;
use serde_json::{Map, Value, json};
use tonic::Status;

use super::addressing::Addressing;
use super::auth::Grant;
use super::{Api, json};
use crate::config::Tenant;
use crate::service::CallReport;
use crate::service::conversation::{ToolClient, call_after_tools};

/// A call's id and its report, or `None` for an event that does not end a call.
type Reported = Result<Option<(String, CallReport)>, Status>;

/// Who runs a call's tools. One of ours may still be running when the caller hangs up, and belongs in the record.
#[derive(PartialEq)]
enum Tools {
    Ours,
    Theirs,
}

pub fn routes() -> Router<Api> {
    Router::new()
        .route("/twilio/{tenant}/{agent}", get(twilio::connect).post(twilio::callback))
        .route("/retell/{key}/{agent}/{call_id}", get(retell::connect))
        .route("/retell/{key}/{agent}", post(retell::webhook))
        .layer(Extension(ToolClient::default()))
        .route("/hooks/vapi", hook(vapi::report))
        .route("/hooks/elevenlabs", hook(elevenlabs::report))
}

/// Whether the messages of a chat request hold a platform's own fields, which must not reach the model.
pub fn marks_messages(request: &Map<String, Value>) -> bool {
    request.get("call").is_some_and(Value::is_object)
}

/// Takes a platform's own fields out of a chat request, and returns what they say of the call.
pub fn take_addressing(request: &mut Map<String, Value>) -> Addressing {
    elevenlabs::strip(request);
    vapi::take_addressing(request)
}

fn hook(read: fn(&Tenant, &HeaderMap, &[u8]) -> Reported) -> MethodRouter<Api> {
    post(async move |State(api): State<Api>, Extension(grant): Extension<Grant>, request: Request| -> Response {
        end_call(&api, &grant, request, Tools::Theirs, read).await
    })
}

/// Serves a webhook, whose headers and body `read` turns into a report.
async fn end_call(
    api: &Api,
    grant: &Grant,
    request: Request,
    tools: Tools,
    read: impl FnOnce(&Tenant, &HeaderMap, &[u8]) -> Reported,
) -> Response {
    let (head, body) = request.into_parts();
    let ended = async {
        let body = json::read_body(api, body).await?;
        if let Some((call_id, report)) = read(&grant.tenant, &head.headers, &body)? {
            if tools == Tools::Ours {
                call_after_tools(&api.service, &grant.tenant, &call_id).await.ok();
            }
            api.service.end_reported_call(&grant.tenant, &call_id, report).await?;
        }
        Ok::<_, Status>(Json(json!({})).into_response())
    };
    ended.await.unwrap_or_else(|status| json::error(&status))
}

fn parse(body: &[u8]) -> Result<Value, Status> {
    serde_json::from_str(&crate::text::decode(body)).map_err(|error| {
        Status::invalid_argument(format!("request: is not JSON (line {}, column {})", error.line(), error.column()))
    })
}

/// The value as a string, or else an empty one. Platforms omit, or set to null, whatever they do not know.
fn text(json: &Value) -> &str {
    json.as_str().unwrap_or_default().trim()
}

/// A tool's arguments or result, which a platform may send as JSON or as a string of JSON.
fn trimmed_json_text(json: &Value) -> String {
    match json {
        Value::Null | Value::String(_) => text(json).to_owned(),
        json => json.to_string(),
    }
}

fn items(json: &Value) -> &[Value] {
    json.as_array().map_or(&[], Vec::as_slice)
}

fn required<'a>(json: &'a Value, field: &str) -> Result<&'a str, Status> {
    Some(text(json))
        .filter(|text| !text.is_empty())
        .ok_or_else(|| Status::invalid_argument(format!("{field}: is required")))
}
