//! The model APIs that clients already speak, with callmem building the prompt from the call's memory.
//!
//! Each protocol has a decoder, which makes a [`crate::request::Request`], and an encoder for the reply. `exchange`
//! does everything between the two.

mod chat;
mod exchange;
mod messages;
mod output;
mod refusal;
mod responses;
mod tools;

use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodRouter, get, post};
use axum::{Extension, Json, Router};
use bytes::Bytes;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tonic::Status;

use super::Api;
use super::addressing::Labels;
use super::auth::Grant;
use exchange::{Client, Decoded};
use output::Encode;
use refusal::Refusal;

/// Reads a request's body, and prepares to encode the reply to it.
type Decode<E> = fn(Bytes, &Labels) -> Result<(Decoded, E), Refusal>;

pub fn routes() -> Router<Api> {
    let mut router = Router::new();
    // Anthropic's clients add `/v1` to their base URL, and OpenAI's do not.
    for base in ["/v1", "/v1/calls/{call_id}", "/v1/calls/{call_id}/v1"] {
        router = router
            .route(&format!("{base}/chat/completions"), endpoint(chat::decode))
            .route(&format!("{base}/responses"), endpoint(responses::decode).get(responses::upgrade))
            .route(&format!("{base}/messages"), endpoint(messages::decode))
            .route(&format!("{base}/models"), get(models));
    }
    router.route("/openai/deployments/{deployment}/chat/completions", endpoint(chat::decode))
}

/// A refusal in the shape that the clients of this path expect, if the path is one of these routes.
pub fn refuse(path: &str, status: &Status) -> Option<Response> {
    let refusal = (path.starts_with("/v1/") || path.starts_with("/openai/")).then(|| Refusal::from(status.clone()))?;
    Some(if path.ends_with("/messages") { refusal.for_anthropic() } else { refusal }.into_response())
}

fn endpoint<E: Encode>(decode: Decode<E>) -> MethodRouter<Api> {
    post(async move |State(api): State<Api>, Extension(grant): Extension<Grant>, request: Request| -> Response {
        let (mut head, body) = request.into_parts();
        let answered = async {
            let client = Client::of(grant, &mut head, E::KEY_HEADER).await?;
            let body = super::json::read_body(&api, body).await?;
            let (decoded, encoder) = crate::heavy::parse(body.len(), || decode(body, &client.labels))?;
            let streams = decoded.options.stream;
            let (report, answer) = client.ask(&api, decoded).await?;
            let mut response = match answer {
                Ok(answer) if streams => output::event_stream(encoder, answer, &report),
                Ok(answer) => output::whole(encoder, answer, &report).await,
                Err(failure) => E::refusal(failure.into()).into_response(),
            };
            response.headers_mut().extend(report.headers());
            Ok(response)
        };
        answered.await.unwrap_or_else(|refusal| E::refusal(refusal).into_response())
    })
}

/// Parses a body, which may be in another encoding than UTF-8. The error names the field at fault.
fn parse<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Refusal> {
    serde_json::from_slice(bytes).or_else(|_| Ok(super::json::decode(bytes)?))
}

/// `GET /v1/models`: the models that answer for the tenant's agents.
async fn models(State(api): State<Api>, Extension(grant): Extension<Grant>) -> Json<Value> {
    let agents = api.service.config().agents().filter(|agent| grant.tenant.may_use(&agent.name));
    let served = agents.filter_map(|agent| agent.models.first()).filter(|model| model.provider.is_some());
    let names: std::collections::BTreeSet<_> = served.map(|model| &model.name).collect();
    let model = |name| json!({ "id": name, "object": "model", "created": 0, "owned_by": "callmem" });
    Json(json!({ "object": "list", "data": names.into_iter().map(model).collect::<Vec<_>>() }))
}
