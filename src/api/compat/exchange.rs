//! Takes a decoded request to the service, whatever its protocol.

use std::collections::HashMap;

use axum::RequestPartsExt;
use axum::extract::{Path, Query};
use http::request::Parts;
use http::{HeaderMap, HeaderName, HeaderValue};

use super::refusal::Refusal;
use crate::api::Api;
use crate::api::addressing::{Addressing, Labels, provider_key, provider_key_in};
use crate::api::auth::Grant;
use crate::call::Warning;
use crate::llm::{Failure, Options};
use crate::request::{Invalid, Request};
use crate::service::{Answer, Completion, Generation, Mode, Original, PassThrough};

/// What a decoder makes of a body.
pub struct Decoded {
    /// Only a request that has an `original` may be unreadable.
    pub request: Result<Request, Invalid>,
    pub original: Option<Original>,
    pub options: Options,
    pub addressing: Addressing,
}

/// What the head of an HTTP request says. On a WebSocket it holds for every request.
pub struct Client {
    pub grant: Grant,
    pub labels: Labels,
    provider_key: Option<String>,
}

impl Client {
    /// `key_header` is where the protocol's clients put a provider's key, if not in `Authorization`.
    pub async fn of(grant: Grant, head: &mut Parts, key_header: Option<&str>) -> Result<Self, Refusal> {
        let path = head.extract::<Path<HashMap<String, String>>>().await;
        let Path(path) = path.map_err(|_| Refusal::invalid("call_id", "is not UTF-8"))?;
        let Query(query) =
            Query::<Vec<_>>::try_from_uri(&head.uri).map_err(|error| Refusal::invalid("query", error))?;
        let own_key = key_header.and_then(|name| provider_key_in(&head.headers, name));
        Ok(Self {
            grant,
            labels: Labels::of_headers(&head.headers).or_url(path.get("call_id"), &query),
            provider_key: own_key.or_else(|| provider_key(&head.headers)),
        })
    }

    /// Has the agent's model answer, and returns at its first words.
    pub async fn ask(&self, api: &Api, decoded: Decoded) -> Result<(Report, Result<Answer, Failure>), Refusal> {
        let Decoded { request, original, options, addressing } = decoded;
        let tenant = &self.grant.renew()?;
        let agent = &api.service.agent_of(tenant, &addressing.agent)?;
        let observer = Some(api.service.observer_apart(tenant, agent));
        let mut generation = Generation { options, api_key: self.provider_key.clone(), observer };
        let (mut report, answer) = match &addressing.call_id {
            Some(call_id) => {
                let (locale, new_call) = (&addressing.locale, addressing.new_call(tenant));
                let completion = Completion { tenant, agent, call_id, locale, new_call, request, original, generation };
                let (mode, answer) =
                    api.service.complete(completion).await.map_err(Refusal::previous_response_not_found)?;
                (Report::of(&mode), answer)
            }
            None if request.as_ref().is_ok_and(|request| request.previous.is_some()) => {
                return Err(Refusal::previous_response_not_found("the request belongs to no call"));
            }
            None => {
                generation.options.message_fields.show_text_if(|| true);
                let answer = api.service.pass_through(agent, PassThrough::new(request, original), generation).await;
                (Report(vec![("x-callmem-mode", "passthrough".to_owned())]), answer)
            }
        };
        report.0.extend(answer.as_ref().ok().map(|answer| ("x-callmem-model", answer.model().to_owned())));
        Ok((report, answer))
    }
}

/// What the client is told of the prompt that was sent, under the names of the headers.
pub struct Report(pub Vec<(&'static str, String)>);

impl Report {
    fn of(mode: &Mode) -> Self {
        let (name, answered, error) = match mode {
            Mode::Managed(answered) => ("managed", Some(answered), None),
            Mode::Blind(answered) => ("blind", Some(answered), Some(Warning::Blind.to_string())),
            Mode::Unstored(error) => ("unstored", None, Some(error.to_string())),
            Mode::Passthrough(error) => ("passthrough", None, Some(error.to_string())),
        };
        let mut lines = vec![("x-callmem-mode", name.to_owned())];
        lines.extend(error.map(|error| ("x-callmem-error", error)));
        if let Some(answered) = answered {
            lines.push(("x-callmem-durable", answered.standing.durable.to_string()));
            lines.push(("x-callmem-prompt-tokens", answered.outcome.tokens.total().to_string()));
            let signals: Vec<&str> = answered.outcome.signals.iter().map(|signal| signal.kind.into()).collect();
            lines.extend((!signals.is_empty()).then(|| ("x-callmem-signals", signals.join(","))));
        }
        Self(lines)
    }

    pub fn headers(&self) -> HeaderMap {
        let header = |(name, text): &(&'static str, String)| {
            let value = HeaderValue::try_from(text.replace(|c: char| !c.is_ascii_graphic(), " ")).ok()?;
            Some((HeaderName::from_static(name), value))
        };
        self.0.iter().filter_map(header).collect()
    }
}
