//! The plain proxy: a request goes to the agent's model as it is, and nothing is remembered.

use super::answer::Answer;
use super::{Completions, Generation};
use crate::call::PaymentMask;
use crate::chat::relayed::Relayed;
use crate::config::Agent;
use crate::llm::{Failure, Fitted, Gateway, Route, is_the_clients_fault};
use crate::request::{Invalid, Request};

const UNTRANSLATABLE: &str = "only text messages and function tools can be sent to this agent's model";

/// No call's limits apply to a request that passes through, and translating its tools is not linear in their number.
const TOOLS_MAX: usize = 1024;

/// Reads an OpenAI chat request again, this time whole. Only a request that passes through needs that.
pub(crate) type Original = Box<dyn FnOnce() -> Relayed + Send + Sync>;

/// A request to pass on to a model.
pub(crate) enum PassThrough {
    /// An OpenAI-compatible provider can take it unchanged, even if callmem cannot read it.
    Chat(Relayed),
    Other(Request),
}

impl PassThrough {
    pub fn new(request: Result<Request, Invalid>, original: Option<Original>) -> Self {
        original.map_or_else(|| Self::Other(request.unwrap_or_default()), |read| Self::Chat(read()))
    }

    pub(super) fn masked(mut self, mask: &mut PaymentMask) -> Self {
        match &mut self {
            Self::Chat(relayed) => relayed.mask(mask),
            Self::Other(request) => request.mask(mask),
        }
        self
    }

    fn to_fitted(&self) -> Result<Fitted, Failure> {
        let fitted = match self {
            Self::Chat(relayed) => relayed.to_fitted().map_err(|_| Failure::Unroutable(UNTRANSLATABLE))?,
            Self::Other(request) => request.to_fitted(),
        };
        let has_too_many = fitted.prompt.tools.len() > TOOLS_MAX;
        if has_too_many { Err(Failure::Unroutable("a request may have 1,024 tools")) } else { Ok(fitted) }
    }
}

impl Completions {
    pub(crate) async fn relay(
        &self,
        agent: &Agent,
        mut request: PassThrough,
        generation: Generation,
    ) -> Result<Answer, Failure> {
        let mut route = self.route(agent, &generation);
        let first = route.models.first().filter(|model| self.gateway.can_relay_to(model));
        let first = first.map(|model| self.gateway.as_found(model, &generation.options.model));
        let body = match (&mut request, first) {
            (PassThrough::Chat(relayed), Some(model)) if model.strict_template != Some(true) => {
                Some(relayed.body_for(&model))
            }
            _ => None,
        };
        let (mut options, mut first_failure) = (generation.options, None);
        if let Some(body) = body {
            let failure = match self.gateway.forward(&route, body).await {
                Ok(stream) => return Ok(Answer::unguarded(stream)),
                Err(failure) => failure,
            };
            if !Gateway::can_adapt_to(&failure) {
                if route.models.len() == 1 || is_the_clients_fault(&failure, &route) {
                    return Err(failure);
                }
                route = Route { models: route.models.split_off(1), api_key: None, ..route };
                options.message_fields = Default::default();
            }
            first_failure = Some(failure);
        }

        // For another protocol, another API or a fallback model, the request is translated.
        let translated =
            async { self.gateway.stream(&route, &request.to_fitted()?, &options, |_| async { None }).await };
        translated.await.map(Answer::unguarded).map_err(|failure| first_failure.unwrap_or(failure))
    }
}
