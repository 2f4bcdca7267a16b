//! Has the agent's model answer a turn: adds the turn to its call, asks the model, streams the reply, and records it.

mod answer;
mod chat;
mod degraded;
mod late_usage;
mod question;
mod relay;
mod reply_slot;
mod respond;

use std::sync::Arc;

pub use answer::{Answer, Conclusion};
pub(crate) use degraded::{Completion, Mode};
use jiff::Timestamp;
pub use question::Question;
pub(crate) use relay::{Original, PassThrough};
use reply_slot::ReplySlot;
pub use respond::{ReplyRequest, ReplySource};

use super::calls::{CallTelemetry, Committer, LiveCall};
use super::lifecycle::CallService;
use crate::call::{self, Call, Guards, Outcome, Turn};
use crate::config::{Agent, Config};
use crate::llm::{Gateway, Observer, Options, Route};
use crate::speech::Locale;

/// How a reply is to be generated.
#[derive(Clone, Default)]
pub struct Generation {
    /// The client's options.
    pub options: Options,
    /// The client's own key for the provider. It is used only if the operator has configured none.
    pub api_key: Option<String>,
    /// Is told of each attempt at a model. For a turn of a stored call, the call's own observer replaces it.
    pub observer: Option<Observer>,
}

/// Prepares and sends requests to the agents' models. Each submodule adds one way to ask.
pub struct Completions {
    config: Arc<Config>,
    gateway: Arc<Gateway>,
    committer: Committer,
    calls: Arc<CallService>,
    telemetry: CallTelemetry,
}

impl Completions {
    pub fn new(
        config: Arc<Config>,
        gateway: Arc<Gateway>,
        committer: Committer,
        calls: Arc<CallService>,
        telemetry: CallTelemetry,
    ) -> Self {
        Self { config, gateway, committer, calls, telemetry }
    }

    /// The usable window. If the client allows a longer reply than the agent reserves, the difference is taken off.
    fn window_for(&self, agent: &Agent, options: &Options) -> Option<u32> {
        let window = self.calls.usable_window(agent)?;
        // If the client chooses the model, its real window is not known.
        let is_known = agent.models.first().is_some_and(|model| !model.upstream_name.is_empty());
        let reply = options.max_tokens.filter(|_| is_known).unwrap_or(0).min(window / 2);
        Some(window - reply.saturating_sub(agent.policy.reply_tokens))
    }

    fn question(&self, agent: &Agent, outcome: &Outcome, guards: Guards, slot: ReplySlot, how: Generation) -> Question {
        let route = self.route(agent, &how);
        Question::new(self.gateway.clone(), route, how.options, outcome, guards, slot, agent.memory_tools)
    }

    /// A question whose reply is not recorded, because its call is a temporary one.
    fn unstored_question(&self, agent: &Agent, outcome: &Outcome, call: Call, generation: Generation) -> Question {
        self.question(agent, outcome, call.guards(), ReplySlot::unstored(call), generation)
    }

    fn route(&self, agent: &Agent, generation: &Generation) -> Route {
        let mut route =
            Route { models: agent.models.clone(), observer: generation.observer.clone(), ..Route::default() };
        if let Some(first) = route.models.first_mut() {
            route.api_key = generation.api_key.clone().filter(|_| self.gateway.takes_clients_key(first));
            first.price_as(&generation.options.model);
        }
        route
    }
}

/// Adds the memory tools to the turn's tools, or to those that the call already has, if its agent uses them.
fn with_memory_tools(mut turn: Turn, live: &LiveCall) -> Turn {
    if live.agent().memory_tools {
        let (current, own) = (live.call().tools(), call::memory_tools(&live.call().setting().locale));
        let given = turn.update.tools.as_ref().unwrap_or(current).iter();
        let all = given.filter(|tool| !call::is_memory_tool(&tool.name)).chain(&own);
        turn.update.tools = (!all.clone().eq(current.iter())).then(|| all.cloned().collect());
    }
    turn
}

/// Makes a call that serves one request, and is never stored.
fn temporary_call(agent: &Agent, locale: &str) -> Call {
    agent.new_call(Locale::parse(locale).unwrap_or_else(|_| agent.locale.clone()), None, Timestamp::now())
}
