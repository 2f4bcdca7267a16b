//! The light model's work, off the path of every turn. On any failure the built-in rules serve.
//!
//! A job belongs to one copy of a call and dies with it. It never loads, reopens or ends a call.

mod breakers;
mod enrichment;
mod record;
mod summary;

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::Service;
use super::cache::Key;
use super::live::Live;
use crate::call::{Call, Outcome};
use crate::llm::Route;
use crate::llm::jobs::JobError;
use crate::store::CallState;
use crate::telemetry::Purpose;

/// How often a job asks the store whether its call was ended or erased, on any replica.
const WATCH_PERIOD: Duration = Duration::from_millis(500);

/// A call's jobs. Dropping this cancels them.
#[derive(Default)]
pub struct Jobs {
    summary: Option<DropGuard>,
    enrichment: Option<DropGuard>,
    /// The messages before this position have been given to the model for facts.
    enriched: usize,
    record: Option<(Arc<record::Drafting>, DropGuard)>,
}

/// What a job takes from its call.
struct Job {
    service: Service,
    key: Key,
    route: Route,
    /// The values of the call's facts, which the model may use though they were said in other words.
    known: Vec<String>,
    cancelled: CancellationToken,
}

impl Service {
    /// Starts the jobs that a turn calls for. They wait until the turn has let go of the call.
    pub(super) fn start_jobs(&self, key: &Key, live: &mut Live, outcome: &mut Outcome) {
        self.start_summary(key, live, outcome);
        self.start_enrichment(key, live);
    }

    /// A job, and the guard that cancels it. `None` if the agent has no light model, or the call is blind.
    fn job(&self, key: &Key, live: &mut Live) -> Option<(Job, DropGuard)> {
        let model = live.agent.light_model.clone().filter(|_| !live.call.is_blind())?;
        let route = self.route(vec![model], Some(self.observer(key, live, Purpose::Job)));
        let cancelled = self.stopping.child_token();
        let guard = cancelled.clone().drop_guard();
        Some((Job { service: self.clone(), key: key.clone(), route, known: values(&live.call), cancelled }, guard))
    }
}

fn values(call: &Call) -> Vec<String> {
    call.facts().map(|fact| fact.value.clone()).collect()
}

impl Job {
    /// Does the model's part, unless the deadline or the end of the call comes first.
    async fn run<T>(
        &self,
        name: &'static str,
        deadline: Duration,
        work: impl Future<Output = Result<T, JobError>>,
    ) -> Option<T> {
        let in_turn = async {
            // The request that started the job may yet find that the caller was erased.
            drop(self.service.calls.hold(&self.key).await);
            let _slot = self.service.job_slots.acquire().await.ok()?;
            if self.cancelled.is_cancelled() || self.call_is_over().await {
                return None;
            }
            let call_ends = async {
                sleep(WATCH_PERIOD).await;
                while !self.call_is_over().await {
                    sleep(WATCH_PERIOD).await;
                }
            };
            tokio::select! {
                result = work => Some(result),
                () = call_ends => None,
            }
        };
        let cause = match self.cancelled.run_until_cancelled(timeout(deadline, in_turn)).await? {
            Ok(Some(Err(error))) => error.to_string(),
            Ok(done) => return done?.ok(),
            Err(_) => "the model did not finish in time".to_owned(),
        };
        tracing::warn!(job = name, cause, "the light model failed, and the built-in rules serve");
        None
    }

    /// A store that does not answer is no reason to stop: the call is served all the same.
    async fn call_is_over(&self) -> bool {
        let row = self.service.store.call(&self.key.tenant, &self.key.call_id);
        matches!(timeout(WATCH_PERIOD, row).await, Ok(Ok(Some(row))) if row.state != CallState::Live)
    }

    /// Gives the outcome to the call, and writes it if the call has not moved on in the store.
    async fn hand_back(&self, apply: impl FnOnce(&mut Live)) {
        let (service, key) = (&self.service, &self.key);
        let mut held = service.calls.hold(key).await;
        let Some(live) = held.live.as_mut().filter(|_| !self.cancelled.is_cancelled()) else { return };
        if live.shared && live.backlog.is_empty() {
            timeout(service.config.limits.write_deadline(), service.catch_up(key, live)).await.ok();
        }
        apply(live);
        live.collect_changes();
        // The next request finds out how the write went.
        service.save(key, live, Instant::now()).await;
    }
}
