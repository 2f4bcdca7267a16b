//! `POST /v1/chat/completions`: OpenAI's API, with callmem building the prompt from the call's memory.

mod encode;
mod refusal;

use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Extension, Json, Router};
use http::{HeaderMap, HeaderValue};
use refusal::Refusal;
use serde_json::{Map, Value, json};

use super::Api;
use super::addressing::provider_key;
use super::auth::Grant;
use crate::call::Warning;
use crate::llm::Options;
use crate::service::{Completion, Error, Generation, Mode, Relayed};

pub fn routes() -> Router<Api> {
    Router::new().route("/v1/chat/completions", post(complete)).route("/v1/models", get(models))
}

async fn complete(
    State(api): State<Api>,
    Extension(grant): Extension<Grant>,
    request: Request,
) -> Result<Response, Refusal> {
    let (head, body) = request.into_parts();
    let tenant = grant.tenant;
    let bytes = super::json::read_body(&api, body).await?;
    let (mut request, is_plain_json) = read(&bytes)?;
    let field_count = request.len();
    let addressing = super::platforms::take_addressing(&mut request).with_headers(&head.headers)?;
    let relayed = Relayed { body: (is_plain_json && request.len() == field_count).then_some(bytes), request };
    let agent = api.service.agent_of(&tenant, &addressing.agent)?;
    let options = Options::from_openai(&relayed.request)?;
    let encoder = encode::Encoder::new(&options);
    let observer = Some(api.service.observer_apart(&tenant, agent));
    let generation = Generation { options, api_key: provider_key(&head.headers), observer };

    let mut headers = HeaderMap::new();
    let answer = match &addressing.call_id {
        Some(call_id) => {
            let (locale, new_call) = (&addressing.locale, addressing.new_call(&tenant));
            let completion = Completion { tenant: &tenant, agent, call_id, locale, new_call, relayed, generation };
            let (mode, answer) = api.service.complete(completion).await;
            describe(&mode, &mut headers);
            answer
        }
        None => {
            set_header(&mut headers, "x-callmem-mode", "passthrough");
            api.service.relay(agent, relayed, generation).await
        }
    };
    let mut response = match answer {
        Ok(answer) => encoder.respond(answer).await.into_response(),
        Err(failure) => Refusal::from(failure).into_response(),
    };
    response.headers_mut().extend(headers);
    Ok(response)
}

/// Parses the request. Also returns whether its bytes were valid JSON without being decoded from another encoding.
fn read(bytes: &[u8]) -> Result<(Map<String, Value>, bool), Refusal> {
    let (request, is_plain): (Map<_, _>, _) = match serde_json::from_slice(bytes) {
        Ok(request) => (request, true),
        Err(_) => {
            let decoded = serde_json::from_str(&crate::text::decode(bytes));
            let place = |error: serde_json::Error| format!("line {}, column {}", error.line(), error.column());
            let not_json = |error| Error::invalid("request", format!("is not a JSON object ({})", place(error)));
            (decoded.map_err(not_json)?, false)
        }
    };
    match request.get("messages") {
        Some(Value::Array(_)) => Ok((request, is_plain)),
        _ => Err(Error::invalid("messages", "must be a list").into()),
    }
}

/// Adds the headers that tell the client what was sent to the model.
fn describe(mode: &Mode, headers: &mut HeaderMap) {
    let (name, answered, error) = match mode {
        Mode::Managed(answered) => ("managed", Some(answered), None),
        Mode::Blind(answered) => ("blind", Some(answered), Some(Warning::Blind.to_string())),
        Mode::Unstored(error) => ("unstored", None, Some(error.to_string())),
        Mode::Passthrough(error) => ("passthrough", None, Some(error.to_string())),
    };
    set_header(headers, "x-callmem-mode", name);
    if let Some(error) = error {
        set_header(headers, "x-callmem-error", error);
    }
    let Some(answered) = answered else { return };
    set_header(headers, "x-callmem-durable", answered.standing.durable);
    set_header(headers, "x-callmem-prompt-tokens", answered.outcome.tokens.total());
    let signals: Vec<&str> = answered.outcome.signals.iter().map(|signal| signal.kind.into()).collect();
    if !signals.is_empty() {
        set_header(headers, "x-callmem-signals", signals.join(","));
    }
}

fn set_header(headers: &mut HeaderMap, name: &'static str, value: impl ToString) {
    let text = value.to_string().replace(|c: char| !c.is_ascii_graphic(), " ");
    headers.extend(HeaderValue::try_from(text).ok().map(|value| (http::HeaderName::from_static(name), value)));
}

/// `GET /v1/models`: the models that answer for the tenant's agents.
async fn models(State(api): State<Api>, Extension(grant): Extension<Grant>) -> Json<Value> {
    let agents = api.service.config().agents().filter(|agent| grant.tenant.may_use(&agent.name));
    let served = agents.filter_map(|agent| agent.models.first()).filter(|model| model.provider.is_some());
    let names: std::collections::BTreeSet<_> = served.map(|model| &model.name).collect();
    let model = |name| json!({ "id": name, "object": "model", "created": 0, "owned_by": "callmem" });
    Json(json!({ "object": "list", "data": names.into_iter().map(model).collect::<Vec<_>>() }))
}
