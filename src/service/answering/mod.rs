//! Turns that callmem has a model answer: take the turn in, ask, relay the reply as it comes, and record it.

mod answer;
mod completion;
mod relay;
mod resent;
mod respond;
mod seat;

use std::sync::Arc;

pub use answer::{Answer, Conclusion};
pub(crate) use completion::{Completion, Mode};
use jiff::Timestamp;
pub use relay::Relayed;
pub use respond::{Replying, Response};
use seat::Seat;

use super::calls::key;
use super::{Answered, Error, NewCall, Result, Service};
use crate::call::{Call, Guards, Outcome, Turn};
use crate::config::{Agent, Tenant};
use crate::llm::{Fitted, Observer, Options, Route};
use crate::speech::Locale;
use crate::telemetry::Purpose;

/// How a reply is to be generated.
#[derive(Clone, Default)]
pub struct Generation {
    /// The client's options.
    pub options: Options,
    /// The client's own key for the provider, which is used if the operator has configured none.
    pub api_key: Option<String>,
    /// Told of each attempt. A turn of a call that is kept gets its own.
    pub observer: Option<Observer>,
}

/// A turn that has been taken in, and is ready for the model.
pub struct Question {
    service: Service,
    seat: Seat,
    route: Route,
    options: Options,
    fitted: Fitted,
    window_tokens: u32,
    reply_tokens: u32,
    guards: Guards,
}

fn call_apart(agent: &Agent, locale: &str) -> Call {
    agent.new_call(Locale::parse(locale).unwrap_or_else(|_| agent.locale.clone()), None, Timestamp::now())
}

impl Service {
    /// Takes in a turn whose client resends its whole history, and starts the call if this is its first.
    pub async fn take_chat(
        &self,
        tenant: &Tenant,
        call_id: &str,
        new: &NewCall,
        turn: &Turn,
        generation: Generation,
    ) -> Result<(Answered, Question)> {
        let key = key(tenant, call_id)?;
        let mut held = self.calls.hold(&key).await;
        let mut terms = self.turn_terms();
        if held.live.is_none() && !new.party.identity.is_empty() {
            // The greeting is worth the wait for the caller's profile.
            terms.patience = terms.patience.max(self.config.limits.load_deadline());
        }
        self.seed(tenant, &mut held, new)?;
        let prepare = |live: &mut super::live::Live| {
            self.check_caller(&key, live, new)?;
            let window_tokens = self.window_beside(&live.agent, &generation.options);
            Ok(Turn { window_tokens, ..resent::since_erasure(turn, live) })
        };
        let answered = self.take_turn(&key, &mut held, terms, false, prepare).await?;
        let live = held.live.as_mut().ok_or(Error::Internal("a call was lost from memory"))?;
        let (guards, seat) = (live.call.guards(), Seat::take(&key, live, None));
        let generation = Generation { observer: Some(self.observer(&key, live, Purpose::Answer)), ..generation };
        let question = self.question(&live.agent, &answered.outcome, guards, seat, generation);
        Ok((answered, question))
    }

    /// Plays a resent history on a call of its own, which is kept nowhere: for when the real one cannot be had.
    /// That one may be in a payment, so the prompt is masked as in one.
    pub fn take_chat_apart(&self, agent: &Agent, locale: &str, turn: Turn, generation: Generation) -> Result<Question> {
        let mut call = call_apart(agent, locale);
        call.set_blind(true);
        let mut turn = Turn { window_tokens: self.window_beside(agent, &generation.options), ..turn };
        turn.update.instructions.get_or_insert_with(|| agent.instructions.clone());
        let outcome = call.turn(turn)?;
        Ok(self.question_apart(agent, &outcome, call, generation))
    }

    /// The tenant's agent of this name. An empty name is the default agent's.
    pub fn agent_of(&self, tenant: &Tenant, name: &str) -> Result<&Arc<Agent>> {
        super::desk::usable_agent(&self.config, tenant, name)
    }

    /// How much of the answering model's window is safe to fill, given how it counts tokens.
    pub(super) fn usable_window(&self, agent: &Agent) -> Option<u32> {
        agent.models.first().map(|model| self.gateway.usable_window(model))
    }

    /// The same, less what the client allows the reply beyond the agent's reserve.
    fn window_beside(&self, agent: &Agent, options: &Options) -> Option<u32> {
        let window = self.usable_window(agent)?;
        // The true window of a model that the client names is not known.
        let is_known = agent.models.first().is_some_and(|model| !model.upstream_name.is_empty());
        let reply = options.max_tokens.filter(|_| is_known).unwrap_or(0).min(window / 2);
        Some(window - reply.saturating_sub(agent.policy.reply_tokens))
    }

    fn question_apart(&self, agent: &Agent, outcome: &Outcome, call: Call, generation: Generation) -> Question {
        self.question(agent, outcome, call.guards(), Seat::apart(call), generation)
    }

    fn question(&self, agent: &Agent, outcome: &Outcome, guards: Guards, seat: Seat, how: Generation) -> Question {
        Question {
            service: self.clone(),
            seat,
            route: self.answering_route(agent, &how),
            options: how.options,
            fitted: Fitted { prompt: outcome.prompt.clone(), tokens: outcome.tokens.total() },
            window_tokens: outcome.tokens.window,
            reply_tokens: outcome.tokens.reply,
            guards,
        }
    }

    fn answering_route(&self, agent: &Agent, generation: &Generation) -> Route {
        let mut route = self.route(agent.models.clone(), generation.observer.clone());
        if let Some(first) = route.models.first_mut() {
            let provider = first.provider.as_ref().and_then(|name| self.config.providers.get(name));
            route.api_key = generation.api_key.clone().filter(|_| provider.is_some_and(|it| !it.has_key()));
            first.price_as(&generation.options.model);
        }
        route
    }

    /// Every request to a model goes by a route made here.
    pub(super) fn route(&self, models: Vec<crate::llm::Model>, observer: Option<Observer>) -> Route {
        Route { models, observer, ..Route::default() }
    }
}
