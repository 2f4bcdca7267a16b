//! One provider: admission, attempts and retries.

use std::collections::VecDeque;
use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep, timeout_at};

use super::attempt::{Observer, Running};
use super::breaker::Breaker;
use super::calibration::Calibration;
use super::limits::Limits;
use super::stream::ReplyStream;
use crate::llm::client::{Client, Incoming, Outgoing};
use crate::llm::settings::ProviderSettings;
use crate::llm::{Api, Class, Deadline, Delta, Event, Failure, Model};

/// The first pause before a retry, which then doubles. A caller is waiting.
const BACKOFF: Duration = Duration::from_millis(100);

pub struct Provider {
    pub name: String,
    pub settings: ProviderSettings,
    pub breaker: Arc<Breaker>,
    pub limits: Limits,
    pub calibration: Calibration,
    client: Client,
}

/// A request for one model.
pub struct Order<'a> {
    pub model: &'a Model,
    pub outgoing: Outgoing,
    pub api_key: Option<&'a str>,
    pub observer: Option<&'a Observer>,
    /// Our own count of the prompt, where we made it.
    pub prompt_tokens: Option<u32>,
    /// What to set aside under the token rate until the usage is known.
    pub tokens_expected: u32,
    pub has_fallback: bool,
}

pub fn milliseconds(count: NonZeroU32) -> Duration {
    Duration::from_millis(count.get().into())
}

impl Provider {
    pub fn new(
        name: &str,
        settings: &ProviderSettings,
        environment: &dyn Fn(&str) -> Option<String>,
    ) -> Result<Self, String> {
        Ok(Self {
            name: name.to_owned(),
            settings: settings.clone(),
            breaker: Arc::new(Breaker::new(settings)),
            limits: Limits::new(settings),
            calibration: Calibration::default(),
            client: Client::new(settings, environment)?,
        })
    }

    pub fn margin(&self, model: &Model) -> f64 {
        let first_guess = model.token_margin.unwrap_or(match self.settings.api {
            Api::Openai => 0.0,
            Api::Mistral | Api::Gemini => 0.35,
            Api::Anthropic => 0.7,
        });
        self.calibration.margin(&model.upstream_name, first_guess)
    }

    pub async fn serve(self: &Arc<Self>, order: &Order<'_>) -> Result<ReplyStream, Failure> {
        let deadline = Instant::now() + milliseconds(self.settings.total_timeout_ms);
        let mut result = self.attempt(order, deadline).await;
        for retry in 0..self.settings.retries_max {
            let pause = result.as_ref().err().and_then(|failure| self.pause(failure, retry, order));
            let Some(pause) = pause.filter(|pause| Instant::now() + *pause < deadline) else { break };
            sleep(pause).await;
            match self.attempt(order, deadline).await {
                // What the provider last said tells more than our own refusal to ask again.
                Err(Failure::BreakerOpen | Failure::Limit(_)) => break,
                retried => result = retried,
            }
        }
        result
    }

    /// How long to wait before trying again, if that is worth doing.
    fn pause(&self, failure: &Failure, retry: u32, order: &Order<'_>) -> Option<Duration> {
        // After a time-out the caller has waited long enough, if there is anyone else to ask.
        let waited = order.has_fallback && matches!(failure, Failure::Timeout(_));
        if failure.class() != Class::Transient || waited || self.breaker.is_tripped() {
            return None;
        }
        let longest = Duration::from_millis(self.settings.retry_delay_ms_max.into());
        let backoff = BACKOFF.saturating_mul(2_u32.saturating_pow(retry)).min(longest);
        let asked = failure.as_upstream().and_then(|upstream| upstream.retry_after).unwrap_or(backoff / 2);
        (asked <= longest).then(|| (asked + backoff.mul_f64(rand::random::<f64>() / 2.0)).min(longest))
    }

    async fn attempt(self: &Arc<Self>, order: &Order<'_>, deadline: Instant) -> Result<ReplyStream, Failure> {
        let mut running = Running::new(self, order);
        match self.begin(order, deadline, &mut running).await {
            Ok((incoming, events)) => {
                let silence_max = milliseconds(self.settings.chunk_timeout_ms);
                Ok(ReplyStream::new(running, incoming, events, deadline, order.outgoing.stream.then_some(silence_max)))
            }
            Err(failure) => Err(running.fail(failure)),
        }
    }

    /// Events before the first token are held back, so that a failure until then can be retried unseen.
    async fn begin(
        &self,
        order: &Order<'_>,
        deadline: Instant,
        running: &mut Running,
    ) -> Result<(Incoming, VecDeque<Event>), Failure> {
        let ticket = self.breaker.admit().ok_or(Failure::BreakerOpen)?;
        let room = self.limits.enter(order.tokens_expected, deadline).await?;
        if !ticket.still_holds() {
            return Err(Failure::BreakerOpen);
        }
        running.start(ticket, room);
        let first_token = order.outgoing.stream.then(|| milliseconds(self.settings.first_token_timeout_ms));
        within(deadline, first_token, Deadline::FirstToken, async {
            let mut incoming = self.client.send(&order.outgoing, order.api_key).await?;
            let mut events = VecDeque::new();
            while let Some(event) = incoming.next().await? {
                running.see(&event);
                let begun = event.deltas.iter().any(|delta| !matches!(delta, Delta::Usage(_)));
                events.push_back(event);
                if begun {
                    break;
                }
            }
            running.first_token();
            Ok((incoming, events))
        })
        .await
    }
}

/// Runs `work` until the total deadline, or for the wait allowed at this `boundary` if that ends sooner.
pub async fn within<T>(
    total: Instant,
    wait_max: Option<Duration>,
    boundary: Deadline,
    work: impl Future<Output = Result<T, Failure>>,
) -> Result<T, Failure> {
    let sooner = wait_max.map(|wait| Instant::now() + wait).filter(|until| *until < total);
    let (until, boundary) = sooner.map_or((total, Deadline::Total), |until| (until, boundary));
    timeout_at(until, work).await.unwrap_or(Err(Failure::Timeout(boundary)))
}
