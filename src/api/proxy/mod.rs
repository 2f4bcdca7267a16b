//! `POST /v1/chat/completions`: OpenAI's API, with the call's memory in between.

mod encode;
pub(super) mod identify;
mod refusal;

use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Extension, Json, Router};
use http::{HeaderMap, HeaderValue};
use identify::Addressing;
pub use identify::provider_key;
use refusal::Refusal;
use serde_json::{Map, Value, json};

use super::Api;
use super::auth::Grant;
use crate::config::{Agent, Tenant};
use crate::llm::Options;
use crate::service::{Answer, Error, Generation, Question, Relayed};
use crate::{chat, speech};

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
    let addressing = super::platforms::take_addressing(&mut request).under(&head.headers)?;
    let relayed = Relayed { body: (is_plain_json && request.len() == field_count).then_some(bytes), request };
    let agent = api.service.agent_of(&tenant, &addressing.agent)?;
    let options = Options::from_openai(&relayed.request)?;
    let encoder = encode::Encoder::new(&options);
    let observer = Some(api.service.observer_apart(&tenant, agent));
    let generation = Generation { options, api_key: identify::provider_key(&head.headers), observer };

    let mut report = HeaderMap::new();
    let answer = api.answer(&tenant, agent, &addressing, relayed, generation, &mut report).await;
    let mut response = match answer {
        Ok(answer) => encoder.respond(answer).await.into_response(),
        Err(refusal) => refusal.into_response(),
    };
    response.headers_mut().extend(report);
    Ok(response)
}

/// The request's fields, and whether its bytes are JSON as they are.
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

impl Api {
    /// Answers with as much of callmem as works, and says in `report` how much that was.
    async fn answer(
        &self,
        tenant: &Tenant,
        agent: &Agent,
        addressing: &Addressing,
        mut relayed: Relayed,
        generation: Generation,
        report: &mut HeaderMap,
    ) -> Result<Answer, Refusal> {
        if let Some(call_id) = &addressing.call_id {
            match self.question(tenant, agent, addressing, &relayed.request, &generation, report).await {
                Ok(question) => return Ok(question.ask().await?),
                Err(error) => {
                    degraded(report, call_id, &error);
                    relayed.request.get_mut("messages").into_iter().for_each(mask_cards);
                    relayed.body = None;
                }
            }
        }
        tell(report, "x-callmem-mode", "passthrough");
        Ok(self.service.relay(agent, relayed, generation).await?)
    }

    async fn question(
        &self,
        tenant: &Tenant,
        agent: &Agent,
        addressing: &Addressing,
        request: &Map<String, Value>,
        generation: &Generation,
        report: &mut HeaderMap,
    ) -> Result<Question, Error> {
        let turn = chat::turn(request).map_err(|invalid| Error::invalid(invalid.field, invalid.cause))?;
        let call_id = addressing.call_id.as_deref().unwrap_or_default();
        let taken = async {
            self.service.take_chat(tenant, call_id, &addressing.new_call(tenant)?, &turn, generation.clone()).await
        };
        match taken.await {
            Ok((answered, question)) => {
                tell(report, "x-callmem-mode", "managed");
                tell(report, "x-callmem-durable", answered.standing.durable);
                tell(report, "x-callmem-prompt-tokens", answered.outcome.tokens.total());
                let signals: Vec<&str> = answered.outcome.signals.iter().map(|signal| signal.kind.into()).collect();
                if !signals.is_empty() {
                    tell(report, "x-callmem-signals", signals.join(","));
                }
                Ok(question)
            }
            Err(error) => {
                let question = self.service.take_chat_apart(agent, &addressing.locale, turn, generation.clone())?;
                degraded(report, call_id, &error);
                tell(report, "x-callmem-mode", "unstored");
                Ok(question)
            }
        }
    }
}

fn degraded(report: &mut HeaderMap, call_id: &str, error: &Error) {
    let call_id = call_id.get(..call_id.floor_char_boundary(crate::call::NAME_BYTES_MAX));
    tracing::warn!(call_id, %error, "a turn is answered without the call's memory");
    tell(report, "x-callmem-error", error);
}

fn tell(report: &mut HeaderMap, name: &'static str, value: impl ToString) {
    let text = value.to_string().replace(|c: char| !c.is_ascii_graphic(), " ");
    report.extend(HeaderValue::try_from(text).ok().map(|value| (http::HeaderName::from_static(name), value)));
}

/// Masks what can be told for a card number without following the conversation.
fn mask_cards(json: &mut Value) {
    match json {
        Value::Array(items) => items.iter_mut().for_each(mask_cards),
        Value::Object(fields) => {
            let may_hold_text = ["content", "text", "tool_calls", "function", "arguments"];
            let texts = fields.iter_mut().filter(|(name, _)| may_hold_text.contains(&name.as_str()));
            texts.for_each(|(_, value)| mask_cards(value));
        }
        Value::String(text) => speech::mask_cards(text).into_iter().for_each(|masked| *text = masked),
        _ => {}
    }
}

/// `GET /v1/models`: the models that answer for the tenant's agents.
async fn models(State(api): State<Api>, Extension(grant): Extension<Grant>) -> Json<Value> {
    let agents = api.service.config().agents().filter(|agent| grant.tenant.may_use(&agent.name));
    let served = agents.filter_map(|agent| agent.models.first()).filter(|model| model.provider.is_some());
    let names: std::collections::BTreeSet<_> = served.map(|model| &model.name).collect();
    let model = |name| json!({ "id": name, "object": "model", "created": 0, "owned_by": "callmem" });
    Json(json!({ "object": "list", "data": names.into_iter().map(model).collect::<Vec<_>>() }))
}
