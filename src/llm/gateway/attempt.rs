//! The account of one attempt, settled however the attempt ends.

use std::sync::Arc;
use std::time::Duration;

use http::StatusCode;
use tokio::time::Instant;

use super::breaker::Ticket;
use super::limits::Room;
use super::provider::{Order, Provider};
use crate::llm::settings::Prices;
use crate::llm::{Api, Class, Delta, Event, Failure, FinishReason, Usage};

/// Told of each attempt as it ends. It must not block.
pub type Observer = Arc<dyn Fn(&Attempt) + Send + Sync>;

/// One try at one model, for telemetry.
#[derive(Debug, Clone)]
pub struct Attempt {
    /// The model's configured name.
    pub model: String,
    /// The provider's configured name.
    pub provider: String,
    /// The provider's API.
    pub api: Api,
    /// How it ended.
    pub outcome: Outcome,
    /// From its start to its end, any queueing included.
    pub latency: Duration,
    /// From its start to the first token, if one came.
    pub time_to_first_token: Option<Duration>,
    /// What it consumed, if the provider said.
    pub usage: Option<Usage>,
    /// What that costs, if the prices are known.
    pub cost: Option<f64>,
}

/// How an attempt ended.
#[derive(Debug, Clone, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Outcome {
    /// The model finished.
    Finished(FinishReason),
    /// We hung up.
    Cancelled,
    /// It failed, or the breaker or a limit kept it from being sent.
    Failed(Failure),
}

/// An attempt under way.
pub struct Running {
    pub attempt: Attempt,
    provider: Arc<Provider>,
    observer: Option<Observer>,
    upstream_name: String,
    prices: Option<Prices>,
    prompt_tokens: Option<u32>,
    has_own_key: bool,
    started: Instant,
    admission: Option<(Ticket, Room)>,
}

impl Running {
    pub fn new(provider: &Arc<Provider>, order: &Order<'_>) -> Self {
        Self {
            attempt: Attempt {
                model: order.model.name.clone(),
                provider: provider.name.clone(),
                api: provider.settings.api,
                outcome: Outcome::Cancelled,
                latency: Duration::ZERO,
                time_to_first_token: None,
                usage: None,
                cost: None,
            },
            provider: Arc::clone(provider),
            observer: order.observer.cloned(),
            upstream_name: order.model.upstream_name.clone(),
            prices: order.model.prices,
            prompt_tokens: order.prompt_tokens,
            has_own_key: order.api_key.is_some(),
            started: Instant::now(),
            admission: None,
        }
    }

    pub fn start(&mut self, ticket: Ticket, mut room: Room) {
        room.spend();
        self.admission = Some((ticket, room));
    }

    pub fn first_token(&mut self) {
        self.attempt.time_to_first_token = Some(self.started.elapsed());
        if let Some((ticket, _)) = &mut self.admission {
            ticket.reply_began();
        }
    }

    pub fn see(&mut self, event: &Event) {
        for delta in &event.deltas {
            match delta {
                Delta::Usage(usage) => self.attempt.usage = Some(*usage),
                Delta::Finish(reason) => self.attempt.outcome = Outcome::Finished(*reason),
                _ => {}
            }
        }
    }

    pub fn fail(mut self, failure: Failure) -> Failure {
        self.attempt.outcome = Outcome::Failed(failure.clone());
        failure
    }

    /// What the attempt shows of the provider's health, if anything.
    fn found_healthy(&self) -> Option<bool> {
        let Outcome::Failed(failure) = &self.attempt.outcome else {
            return self.attempt.time_to_first_token.map(|_| true);
        };
        let status = failure.as_upstream().map(|upstream| upstream.status);
        match failure.class() {
            // One client's rate limit must not shut the others out.
            Class::Transient if self.has_own_key && status == Some(StatusCode::TOO_MANY_REQUESTS) => None,
            Class::Transient => Some(false),
            Class::Overflow | Class::Request => Some(true),
            Class::Unavailable => None,
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let usage = self.attempt.usage;
        if let Some((ticket, room)) = self.admission.take() {
            if let Some(healthy) = self.found_healthy() {
                ticket.report(healthy);
            }
            let refused =
                matches!(self.attempt.outcome, Outcome::Failed(_)) && self.attempt.time_to_first_token.is_none();
            room.leave(
                usage.map(|usage| usage.input_tokens.saturating_add(usage.output_tokens)).or(refused.then_some(0)),
            );
        }
        if let Some((usage, counted)) = usage.zip(self.prompt_tokens) {
            self.provider.calibration.learn(&self.upstream_name, counted, usage.input_tokens);
        }
        self.attempt.latency = self.started.elapsed();
        self.attempt.cost = self.prices.zip(usage).map(|(prices, usage)| prices.cost(&usage));
        if let Some(observer) = &self.observer {
            observer(&self.attempt);
        }
    }
}
