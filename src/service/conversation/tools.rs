//! Runs a tool by posting the model's call to the operator's endpoint.

use std::sync::{Arc, OnceLock};

use http::StatusCode;
use serde_json::{Map, Value, json};

use crate::call::{ActionStatus, Message, Policy};
use crate::config::Endpoint;
use crate::prompt::ToolCall;

/// How much of a refusal's body the model is shown.
const DETAIL_BYTES_MAX: usize = 512;

/// The connections to the endpoints, for HTTPS and for plain HTTP. Clones share them.
#[derive(Clone, Default)]
pub struct ToolClient(Arc<[OnceLock<Option<reqwest::Client>>; 2]>);

/// Why an endpoint gave no result.
enum Fault {
    /// It did not get the request.
    Unreached,
    /// It may have acted on the request.
    Unanswered(&'static str),
}

impl ToolClient {
    /// Returns the tool's result. The request is sent once, since a tool need not be idempotent.
    pub(super) async fn run(&self, endpoint: &Endpoint, call: &ToolCall, about: &Value, policy: &Policy) -> Message {
        let arguments = Some(call.arguments.trim()).filter(|text| !text.is_empty()).unwrap_or("{}");
        let Ok(arguments) = serde_json::from_str::<Map<String, Value>>(arguments) else {
            return failure(call, "arguments_must_be_a_json_object");
        };
        let request = json!({"name": call.name, "arguments": arguments, "tool_call_id": call.id, "call": about});
        let warn = |cause: &str| tracing::warn!(tool = &*call.name, cause, "a tool's endpoint failed");
        match self.post(endpoint, &request, policy.limits.text_bytes).await {
            Ok((status, body)) if status.is_success() && body.trim().is_empty() => {
                result(call, ActionStatus::Done, json!({"status": "ok"}).to_string())
            }
            // The call reads the outcome from the result, as it does for any other tool.
            Ok((status, body)) if status.is_success() => Message::tool_result(call.id.clone(), body),
            // A gateway says this of a server that may still be at work.
            Ok((StatusCode::GATEWAY_TIMEOUT, _)) => {
                warn("504");
                unanswered(call, "timeout", policy)
            }
            Ok((status, body)) => {
                warn(status.as_str());
                // A card number that the cut left in part would no longer be recognised.
                let body = crate::speech::mask_cards(&body).unwrap_or(body);
                let detail = body.get(..body.floor_char_boundary(DETAIL_BYTES_MAX));
                let error = json!({"error": format!("http_{}", status.as_str()), "detail": detail});
                result(call, ActionStatus::Failed, error.to_string())
            }
            Err(Fault::Unreached) => {
                warn("unreachable");
                failure(call, "unreachable")
            }
            Err(Fault::Unanswered(cause)) => {
                warn(cause);
                unanswered(call, cause, policy)
            }
        }
    }

    async fn post(
        &self,
        endpoint: &Endpoint,
        request: &Value,
        bytes_max: usize,
    ) -> Result<(StatusCode, String), Fault> {
        let is_plain = endpoint.url.scheme() == "http";
        let http = self.0[usize::from(is_plain)].get_or_init(|| crate::llm::http_client(is_plain).build().ok());
        let (http, headers) = http.as_ref().zip(endpoint.headers().ok()).ok_or(Fault::Unreached)?;
        let fault = |error: reqwest::Error| match (error.is_connect(), error.is_timeout()) {
            (true, _) => Fault::Unreached,
            (_, true) => Fault::Unanswered("timeout"),
            _ => Fault::Unanswered("connection_lost"),
        };
        let request = http.post(endpoint.url.clone()).json(request).headers(headers).timeout(endpoint.timeout);
        let (mut response, mut body) = (request.send().await.map_err(fault)?, Vec::new());
        while body.len() <= bytes_max
            && let Some(chunk) = response.chunk().await.map_err(fault)?
        {
            body.extend_from_slice(&chunk);
        }
        let text = crate::text::decode(&body);
        if text.len().max(body.len()) > bytes_max && response.status().is_success() {
            return Err(Fault::Unanswered("result_too_large"));
        }
        Ok((response.status(), text.into_owned()))
    }
}

/// An irreversible tool stays pending. If it had failed, the guards would let the same yes run it a second time.
pub fn unanswered(call: &ToolCall, cause: &str, policy: &Policy) -> Message {
    match policy.tools.irreversible.iter().any(|name| **name == *call.name) {
        true => result(call, ActionStatus::Pending, json!({"status": "unknown", "cause": cause}).to_string()),
        false => failure(call, cause),
    }
}

/// The cause is a code and not a sentence, so that it draws the model into no other language than the call's.
pub fn failure(call: &ToolCall, cause: &str) -> Message {
    result(call, ActionStatus::Failed, json!({ "error": cause }).to_string())
}

pub fn result(call: &ToolCall, status: ActionStatus, text: String) -> Message {
    Message { tool_status: Some(status), ..Message::tool_result(call.id.clone(), text) }
}
