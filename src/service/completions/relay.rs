//! The plain proxy: a request goes to the agent's model as it is, and nothing is remembered.

use super::answer::Answer;
use super::{Completions, Generation};
use crate::chat::request::Relayed;
use crate::config::Agent;
use crate::llm::{Api, Failure, Route, is_the_clients_fault};

const UNTRANSLATABLE: &str = "only text messages and function tools can be sent to this agent's model";

impl Completions {
    pub async fn relay(&self, agent: &Agent, mut relayed: Relayed, generation: Generation) -> Result<Answer, Failure> {
        let mut route = self.route(agent, &generation);
        let mut first_failure = None;
        if let Some(model) = route.models.first().filter(|model| self.gateway.api(model) == Some(Api::Openai)) {
            match self.gateway.forward(&route, relayed.body_for(model)).await {
                Ok(stream) => return Ok(Answer::unguarded(stream)),
                Err(failure) if route.models.len() == 1 || is_the_clients_fault(&failure, &route) => {
                    return Err(failure);
                }
                Err(failure) => first_failure = Some(failure),
            }
            route = Route { models: route.models.split_off(1), api_key: None, ..route };
        }

        // For another API, and for any fallback model, the request is translated.
        let translated = async {
            let fitted = relayed.to_prompt().map_err(|_| Failure::Unroutable(UNTRANSLATABLE))?;
            self.gateway.stream(&route, &fitted, &generation.options, |_| async { None }).await
        };
        translated.await.map(Answer::unguarded).map_err(|failure| first_failure.unwrap_or(failure))
    }
}
