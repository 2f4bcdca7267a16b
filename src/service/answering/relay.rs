//! The plain proxy: a request goes to the agent's model as it is, and nothing is remembered.

use bytes::Bytes;
use serde_json::{Map, Value};

use super::{Answer, Generation};
use crate::config::Agent;
use crate::llm::{Api, Failure, Fitted, Route, is_the_clients_fault};
use crate::service::Service;
use crate::{chat, tokens};

/// An OpenAI chat request to pass on.
pub struct Relayed {
    /// Its fields.
    pub request: Map<String, Value>,
    /// Its bytes, if they still say the same as the fields.
    pub body: Option<Bytes>,
}

impl Service {
    /// Has the agent's model answer a request that belongs to no call.
    pub async fn relay(&self, agent: &Agent, relayed: Relayed, generation: Generation) -> Result<Answer, Failure> {
        let Relayed { mut request, mut body } = relayed;
        let mut route = self.answering_route(agent, &generation);
        let mut first_failure = None;
        if let Some(model) = route.models.first().filter(|model| self.gateway.api(model) == Some(Api::Openai)) {
            if model.impose_on(&mut request) {
                body = None;
            }
            let body = body.unwrap_or_else(|| serde_json::to_vec(&request).unwrap_or_default().into());
            match self.gateway.forward(&route, body).await {
                Ok(stream) => return Ok(Answer::unwatched(stream)),
                Err(failure) if route.models.len() == 1 || is_the_clients_fault(&failure, &route) => {
                    return Err(failure);
                }
                Err(failure) => first_failure = Some(failure),
            }
            route = Route { models: route.models.split_off(1), api_key: None, ..route };
        }

        // Any other API, and any fallback, needs the request in its own form.
        let translated = async {
            let prompt = chat::prompt(&request).map_err(|_| Failure::Unroutable(UNTRANSLATABLE))?;
            let tokens = tokens::count(&serde_json::to_string(&request).unwrap_or_default());
            self.gateway.stream(&route, &Fitted { prompt, tokens }, &generation.options, |_| async { None }).await
        };
        translated.await.map(Answer::unwatched).map_err(|failure| first_failure.unwrap_or(failure))
    }
}

const UNTRANSLATABLE: &str = "only text messages and function tools can be sent to this agent's model";
