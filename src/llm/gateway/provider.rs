//! One provider: admission, attempts and retries.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::attempt::{AttemptTracker, ModelRequest};
use super::breaker::Breaker;
use super::calibration::Calibration;
use super::limits::Limits;
use super::quirks::Quirks;
use super::stream::{ReplyStream, USAGE_WAIT};
use super::timeouts::{milliseconds, within};
use crate::llm::client::{Client, Incoming};
use crate::llm::settings::ProviderSettings;
use crate::llm::{Class, Deadline, Delta, Event, Failure, FinishReason, Model};

/// The first delay before a retry, which then doubles. It is short because a caller is waiting.
const BACKOFF: Duration = Duration::from_millis(100);

pub struct Provider {
    name: String,
    pub settings: ProviderSettings,
    pub breaker: Arc<Breaker>,
    pub quirks: Quirks,
    limits: Limits,
    calibration: Arc<Calibration>,
    client: Client,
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
            quirks: Quirks::default(),
            limits: Limits::new(settings),
            calibration: Arc::default(),
            client: Client::new(settings, environment)?,
        })
    }

    pub fn margin(&self, model: &Model) -> f64 {
        let first_guess = model.token_margin.unwrap_or(self.settings.api.protocol().token_margin);
        self.calibration.margin(&model.upstream_name, first_guess)
    }

    pub async fn serve(&self, request: &ModelRequest<'_>) -> Result<ReplyStream, Failure> {
        let deadline = Instant::now() + milliseconds(self.settings.total_timeout_ms);
        let mut result = self.attempt(request, deadline, self.settings.retries_max == 0).await;
        for retry in 0..self.settings.retries_max {
            let pause = result.as_ref().err().and_then(|failure| self.retry_delay(failure, retry, request));
            let Some(pause) = pause.filter(|pause| Instant::now() + *pause < deadline) else { break };
            sleep(pause).await;
            match self.attempt(request, deadline, true).await {
                // The provider's last error is kept, because it says more than our own refusal to retry.
                Err(Failure::BreakerOpen | Failure::Limit(_)) => break,
                retried => result = retried,
            }
        }
        result
    }

    /// How long to wait before a retry, or `None` if there should be no retry.
    fn retry_delay(&self, failure: &Failure, retry: u32, request: &ModelRequest<'_>) -> Option<Duration> {
        let is_futile = match failure {
            // After a time-out, a fallback is faster for the caller than a retry.
            Failure::Timeout(_) => request.has_fallback,
            // A model that has refused, or has thought until the limit, is likely to do so again.
            Failure::EmptyReply(FinishReason::ContentFilter | FinishReason::Length) if request.has_fallback => true,
            Failure::EmptyReply(_) => retry > 0,
            _ => false,
        };
        if failure.class() != Class::Transient || is_futile || self.breaker.is_tripped() {
            return None;
        }
        let longest = Duration::from_millis(self.settings.retry_delay_ms_max.into());
        let backoff = BACKOFF.saturating_mul(2_u32.saturating_pow(retry)).min(longest);
        let asked = failure.as_upstream().and_then(|upstream| upstream.retry_after).unwrap_or(backoff / 2);
        (asked <= longest).then(|| (asked + backoff.mul_f64(rand::random::<f64>() / 2.0)).min(longest))
    }

    /// `is_last` says that an empty reply would not be retried.
    async fn attempt(
        &self,
        request: &ModelRequest<'_>,
        deadline: Instant,
        is_last: bool,
    ) -> Result<ReplyStream, Failure> {
        let mut tracker = AttemptTracker::new(&self.name, self.settings.api, Arc::clone(&self.calibration), request);
        let begun = async {
            let (mut incoming, mut events) = self.begin(request, deadline, &mut tracker).await?;
            match self.await_content(request, deadline, &mut tracker, &mut incoming, &mut events).await {
                // A model that has said goodbye and called its last tool is right to stay silent.
                Err(Failure::EmptyReply(FinishReason::Stop))
                    if request.follows_result && is_last && !request.has_fallback => {}
                result => result?,
            }
            Ok((incoming, events))
        };
        match begun.await {
            Ok((incoming, events)) => {
                let silence_max = milliseconds(self.settings.chunk_timeout_ms);
                Ok(ReplyStream::new(
                    tracker,
                    incoming,
                    events,
                    deadline,
                    request.outgoing.stream.then_some(silence_max),
                ))
            }
            Err(failure) => Err(tracker.fail(failure)),
        }
    }

    /// Sends the request and buffers its events up to the first token, so that an early failure can be retried without
    /// the client seeing it.
    async fn begin(
        &self,
        request: &ModelRequest<'_>,
        deadline: Instant,
        tracker: &mut AttemptTracker,
    ) -> Result<(Incoming, VecDeque<Event>), Failure> {
        let ticket = self.breaker.admit().ok_or(Failure::BreakerOpen)?;
        let permit = self.limits.acquire(request.tokens_expected, deadline).await?;
        if !ticket.is_still_valid() {
            return Err(Failure::BreakerOpen);
        }
        tracker.start(ticket, permit);
        let first_token = request.outgoing.stream.then(|| milliseconds(self.settings.first_token_timeout_ms));
        within(deadline, first_token, Deadline::FirstToken, async {
            let mut incoming = self.client.send(&request.outgoing, request.api_key).await?;
            let mut events = VecDeque::new();
            while let Some(event) = incoming.next().await? {
                tracker.observe(&event);
                let begun = event.deltas.iter().any(|delta| !matches!(delta, Delta::Usage(_)));
                events.push_back(event);
                if begun {
                    break;
                }
            }
            tracker.first_token(incoming.model.clone());
            Ok((incoming, events))
        })
        .await
    }

    /// Reads on, through any thinking, until the reply has words or a tool call.
    async fn await_content(
        &self,
        request: &ModelRequest<'_>,
        deadline: Instant,
        tracker: &mut AttemptTracker,
        incoming: &mut Incoming,
        events: &mut VecDeque<Event>,
    ) -> Result<(), Failure> {
        let is_content = |delta: &Delta| match delta {
            Delta::Text(text) => !text.trim().is_empty(),
            // If no other model can be asked, a refusal in words is better than silence.
            Delta::Refusal(_) => !request.has_fallback,
            delta => matches!(delta, Delta::ToolCall { .. }),
        };
        let silence_max = request.outgoing.stream.then(|| milliseconds(self.settings.chunk_timeout_ms));
        while !request.allows_empty && !events.back().is_some_and(|event| event.deltas.iter().any(is_content)) {
            let finish = tracker.finish_reason();
            let wait_max = finish.map(|_| USAGE_WAIT).or(silence_max);
            match (within(deadline, wait_max, Deadline::Chunk, incoming.next()).await, finish) {
                (Ok(Some(event)), _) => {
                    tracker.observe(&event);
                    events.push_back(event);
                }
                (Err(failure), None) => return Err(failure),
                (_, finish) => {
                    let mut deltas = events.iter().flat_map(|event| &event.deltas);
                    let refusal =
                        deltas.any(|it| matches!(it, Delta::Refusal(_))).then_some(FinishReason::ContentFilter);
                    return Err(Failure::EmptyReply(refusal.or(finish).unwrap_or(FinishReason::Other)));
                }
            }
        }
        Ok(())
    }
}
