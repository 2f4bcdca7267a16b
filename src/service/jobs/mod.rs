//! Runs the light model in the background, so that no turn waits for it. If a job fails, the built-in rules apply.
//!
//! A job belongs to one in-memory copy of a call, and is cancelled when that copy is dropped. It never reopens or ends
//! a call.

mod record;
mod review;
mod summary;

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::calls::{CallCache, CallKey, CallTelemetry, JournalWriter, LiveCall, Loader};
use crate::call::Outcome;
use crate::config::Config;
use crate::llm::jobs::{Editor, JobError};
use crate::llm::{Gateway, Route};
use crate::review::Review;
use crate::store::CallState;
use crate::telemetry::Purpose;

/// How often a running job asks the store whether its call was ended or erased, which any replica may have done.
const POLL_INTERVAL: Duration = Duration::from_millis(500);

/// Starts jobs, and limits how many run at once. Clones share their state.
#[derive(Clone)]
pub struct Jobs(Arc<Shared>);

struct Shared {
    config: Arc<Config>,
    gateway: Arc<Gateway>,
    cache: Arc<CallCache>,
    loader: Loader,
    writer: JournalWriter,
    telemetry: CallTelemetry,
    permits: Semaphore,
    stopping: CancellationToken,
}

/// One job, with what it needs from its call in order to run without the call's lock.
struct Job {
    shared: Arc<Shared>,
    key: CallKey,
    route: Route,
    cancelled: CancellationToken,
}

impl Jobs {
    pub fn new(
        config: Arc<Config>,
        gateway: Arc<Gateway>,
        cache: Arc<CallCache>,
        loader: Loader,
        writer: JournalWriter,
        telemetry: CallTelemetry,
        stopping: CancellationToken,
    ) -> Self {
        let permits = Semaphore::new(config.limits.jobs);
        Self(Arc::new(Shared { config, gateway, cache, loader, writer, telemetry, permits, stopping }))
    }

    /// Starts the jobs that a turn makes necessary. They wait until the turn has released the call's lock.
    pub fn start_after_turn(&self, key: &CallKey, live: &mut LiveCall, outcome: &mut Outcome) {
        if live.agent().light_model.is_some() {
            self.start_summary(key, live, outcome);
            self.start_review(key, live, outcome.sensitivity.level);
        }
    }

    /// Prepares a job. Returns `None` if the agent has no light model, or if the call is blind.
    fn new_job(&self, key: &CallKey, live: &mut LiveCall) -> Option<Job> {
        let model = live.agent().light_model.clone().filter(|_| !live.call().is_blind())?;
        // A client's key goes only to the provider that it was meant for, and never replaces the operator's.
        let is_same_provider = live.agent().models.first().is_some_and(|first| first.provider == model.provider);
        let takes_clients_key = is_same_provider && self.0.gateway.takes_clients_key(&model);
        let api_key = live.jobs_mut().client_key().filter(|_| takes_clients_key);
        let observer = Some(self.0.telemetry.observer(key, live, Purpose::Job));
        Some(Job {
            shared: self.0.clone(),
            key: key.clone(),
            route: Route { models: vec![model], observer, api_key },
            cancelled: self.0.stopping.child_token(),
        })
    }
}

impl Job {
    fn editor<'a>(&'a self, review: &'a Review) -> Editor<'a> {
        Editor { gateway: &self.shared.gateway, route: &self.route, review }
    }

    /// Awaits `work`. Returns `None` if it fails or times out, or if the job is cancelled or its call ends first.
    async fn run<T>(
        &self,
        name: &'static str,
        deadline: Duration,
        work: impl Future<Output = Result<T, JobError>>,
    ) -> Option<T> {
        let guarded = async {
            // The request that started the job must finish first, because it may find that the caller was erased.
            drop(self.shared.cache.lock(&self.key).await);
            let _permit = self.shared.permits.acquire().await.ok()?;
            if self.cancelled.is_cancelled() || self.call_has_ended().await {
                return None;
            }
            let call_ends = async {
                sleep(POLL_INTERVAL).await;
                while !self.call_has_ended().await {
                    sleep(POLL_INTERVAL).await;
                }
            };
            tokio::select! {
                result = work => Some(result),
                () = call_ends => None,
            }
        };
        let cause = match self.cancelled.run_until_cancelled(timeout(deadline, guarded)).await? {
            Ok(Some(Err(error))) => error.to_string(),
            Ok(done) => return done?.ok(),
            Err(_) => "the model did not finish in time".to_owned(),
        };
        tracing::warn!(job = name, cause, "the light model failed, and the built-in rules serve");
        None
    }

    /// If the store does not answer, the call is assumed to be live, since its turns are still being served.
    async fn call_has_ended(&self) -> bool {
        let row = timeout(POLL_INTERVAL, self.shared.loader.row(&self.key)).await;
        matches!(row, Ok(Ok(Some(row))) if row.state != CallState::Live)
    }

    /// Applies the job's result to the call, unless the job was cancelled, and starts writing it.
    async fn apply_result(&self, apply: impl FnOnce(&mut LiveCall)) {
        let (shared, key) = (&self.shared, &self.key);
        let mut lock = shared.cache.lock(key).await;
        let Some(live) = lock.get_mut().filter(|_| !self.cancelled.is_cancelled()) else { return };
        if live.should_catch_up() {
            timeout(shared.config.limits.write_deadline(), shared.loader.catch_up(key, live)).await.ok();
        }
        apply(live);
        live.collect_changes();
        // The job does not wait for the write. The call's next request handles its result.
        shared.writer.save(key, live, Instant::now()).await;
    }
}
