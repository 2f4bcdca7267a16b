//! Tracks one attempt at a request, and reports it however it ends.

use std::sync::Arc;
use std::time::Duration;

use http::StatusCode;
use tokio::time::Instant;

use super::breaker::Ticket;
use super::calibration::Calibration;
use super::limits::Permit;
use crate::llm::client::{Outgoing, short_name};
use crate::llm::settings::Prices;
use crate::llm::{Api, Class, Delta, Event, Failure, FinishReason, Model, Usage};

/// A callback that receives each attempt when it ends. It must not block.
pub type Observer = Arc<dyn Fn(&Attempt) + Send + Sync>;

/// One try at one model, for telemetry.
#[derive(Debug, Clone)]
pub struct Attempt {
    /// The model's configured name.
    pub model: String,
    /// The name that was sent to the provider.
    pub request_model: String,
    /// The name that the provider gave in its reply, if any.
    pub response_model: Option<String>,
    /// The provider's configured name.
    pub provider: String,
    /// The provider's API.
    pub api: Api,
    /// How it ended.
    pub outcome: AttemptResult,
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
pub enum AttemptResult {
    /// The model finished.
    Finished(FinishReason),
    /// callmem closed the connection before the end.
    Cancelled,
    /// It failed, or the breaker or a limit kept it from being sent.
    Failed(Failure),
}

/// A request for one model.
pub struct ModelRequest<'a> {
    pub model: &'a Model,
    pub outgoing: Outgoing,
    pub api_key: Option<&'a str>,
    pub observer: Option<&'a Observer>,
    /// callmem's own token count, if it built the prompt.
    pub prompt_tokens: Option<u32>,
    /// The tokens to reserve under the rate limit until the real usage is known.
    pub tokens_expected: u32,
    pub has_fallback: bool,
    /// Whether a reply with nothing for the caller is accepted.
    pub allows_empty: bool,
    /// Whether the prompt ends on a tool's result, after which a model may have nothing to add.
    pub follows_result: bool,
}

/// An attempt in progress. Dropping it updates the breaker, the limits and the calibration, and calls the observer.
pub struct AttemptTracker {
    attempt: Attempt,
    calibration: Arc<Calibration>,
    observer: Option<Observer>,
    upstream_name: String,
    prices: Option<Prices>,
    prompt_tokens: Option<u32>,
    has_own_key: bool,
    started: Instant,
    admission: Option<(Ticket, Permit)>,
}

impl AttemptTracker {
    pub fn new(provider: &str, api: Api, calibration: Arc<Calibration>, request: &ModelRequest<'_>) -> Self {
        Self {
            attempt: Attempt {
                model: request.model.name.clone(),
                request_model: short_name(&request.outgoing.model),
                response_model: None,
                provider: provider.to_owned(),
                api,
                outcome: AttemptResult::Cancelled,
                latency: Duration::ZERO,
                time_to_first_token: None,
                usage: None,
                cost: None,
            },
            calibration,
            observer: request.observer.cloned(),
            upstream_name: request.model.upstream_name.clone(),
            prices: request.model.prices,
            prompt_tokens: request.prompt_tokens,
            has_own_key: request.api_key.is_some(),
            started: Instant::now(),
            admission: None,
        }
    }

    /// The configured name of the model.
    pub fn model(&self) -> &str {
        &self.attempt.model
    }

    pub fn start(&mut self, ticket: Ticket, mut permit: Permit) {
        permit.mark_sent();
        self.admission = Some((ticket, permit));
    }

    pub fn first_token(&mut self, response_model: Option<String>) {
        self.attempt.response_model = response_model;
        self.attempt.time_to_first_token = Some(self.started.elapsed());
        if let Some((ticket, _)) = &mut self.admission {
            ticket.reply_began();
        }
    }

    pub fn observe(&mut self, event: &Event) {
        for delta in &event.deltas {
            match delta {
                Delta::Usage(usage) => self.attempt.usage = Some(*usage),
                Delta::Finish(reason) => self.attempt.outcome = AttemptResult::Finished(*reason),
                _ => {}
            }
        }
    }

    /// Why the reply ended, if it has.
    pub fn finish_reason(&self) -> Option<FinishReason> {
        if let AttemptResult::Finished(reason) = self.attempt.outcome { Some(reason) } else { None }
    }

    pub fn fail(mut self, failure: Failure) -> Failure {
        self.attempt.outcome = AttemptResult::Failed(failure.clone());
        failure
    }

    /// What the attempt shows of the provider's health, if anything.
    fn provider_health(&self) -> Option<bool> {
        let AttemptResult::Failed(failure) = &self.attempt.outcome else {
            return self.attempt.time_to_first_token.map(|_| true);
        };
        let status = failure.as_upstream().map(|upstream| upstream.status);
        match failure.class() {
            // One caller's words can cause an empty reply, so it must not open the breaker for the others.
            _ if matches!(failure, Failure::EmptyReply(_)) => Some(true),
            // A rate limit on one client's own key must not open the breaker for the others.
            Class::Transient if self.has_own_key && status == Some(StatusCode::TOO_MANY_REQUESTS) => None,
            Class::Transient => Some(false),
            Class::Overflow | Class::Request => Some(true),
            Class::Unavailable => None,
        }
    }
}

impl Drop for AttemptTracker {
    fn drop(&mut self) {
        let usage = self.attempt.usage;
        if let Some((ticket, permit)) = self.admission.take() {
            if let Some(healthy) = self.provider_health() {
                ticket.report(healthy);
            }
            let refused =
                matches!(self.attempt.outcome, AttemptResult::Failed(_)) && self.attempt.time_to_first_token.is_none();
            permit.release(
                usage.map(|usage| usage.input_tokens.saturating_add(usage.output_tokens)).or(refused.then_some(0)),
            );
        }
        if let Some((usage, counted)) = usage.zip(self.prompt_tokens) {
            self.calibration.learn(&self.upstream_name, counted, usage.input_tokens);
        }
        self.attempt.latency = self.started.elapsed();
        self.attempt.cost = self.prices.zip(usage).map(|(prices, usage)| prices.cost(&usage));
        if let Some(observer) = &self.observer {
            observer(&self.attempt);
        }
    }
}
