//! Ends idle calls and deletes expired data in the background.
//!
//! Every replica runs a sweeper. The store leases each idle call to one of them.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures_util::{FutureExt, StreamExt, stream};
use jiff::Timestamp;

use super::ending::CallEnder;
use crate::call::Turn;
use crate::service::calls::CallKey;
use crate::service::jobs::Jobs;
use crate::service::{Error, Result};
use crate::store::{IdleCall, Store};
use crate::telemetry::Telemetry;

const BATCH: usize = 200;

/// How many idle calls are ended at once. It is low so that most connections stay free for live calls.
const ENDS_CONCURRENT: usize = 4;

/// How many records the light model drafts at once. It is high enough for a batch to finish within its lease.
const DRAFTS_CONCURRENT: usize = 32;

/// How long a replica has to end the idle calls that it claimed, before another replica may claim them.
const LEASE: Duration = Duration::from_secs(60);

pub struct Sweeper {
    store: Store,
    ender: Arc<CallEnder>,
    jobs: Jobs,
    telemetry: Arc<Telemetry>,
}

impl Sweeper {
    pub fn new(store: Store, ender: Arc<CallEnder>, jobs: Jobs, telemetry: Arc<Telemetry>) -> Self {
        Self { store, ender, jobs, telemetry }
    }

    /// Sweeps at this interval. It never returns.
    pub async fn run(self: Arc<Self>, interval: Duration) {
        loop {
            tokio::time::sleep(interval).await;
            if let Err(error) = self.sweep(Timestamp::now()).await {
                tracing::warn!(%error, "a sweep failed, and will be tried again");
                // After an outage, the replicas get a whole interval to write the turns that they answered during it.
                while self.store.ping().await.is_err() {
                    tokio::time::sleep(interval).await;
                }
            }
        }
    }

    /// Ends the calls that are idle at `now`, and deletes what has expired by then.
    pub async fn sweep(&self, now: Timestamp) -> Result<()> {
        loop {
            let idle = self.store.claim_idle_calls(BATCH, now.checked_add(LEASE).unwrap_or(now), now).await?;
            let is_last = idle.len() < BATCH;
            let draft = |key: CallKey| async move { self.jobs.draft_record(&key, &Turn::default()).await };
            let keys: Vec<_> = idle.iter().map(key).collect();
            stream::iter(keys).for_each_concurrent(DRAFTS_CONCURRENT, draft).await;
            stream::iter(idle).for_each_concurrent(ENDS_CONCURRENT, |call| self.end(call)).await;
            if is_last {
                break;
            }
        }
        while !self.store.sweep(BATCH, now).await?.is_empty() {}
        self.telemetry.swept();
        Ok(())
    }

    async fn end(&self, call: IdleCall) {
        let key = key(&call);
        // A panic on one call must not stop the sweeper.
        let ended = AssertUnwindSafe(self.ender.end_idle_call(&key, &call.row)).catch_unwind().await;
        match ended.unwrap_or(Err(Error::Internal("the call could not be processed"))) {
            Ok(()) | Err(Error::CallEnded) => {}
            Err(error) => tracing::warn!(call_id = &*key.call_id, %error, "an idle call could not be ended"),
        }
    }
}

fn key(call: &IdleCall) -> CallKey {
    CallKey::new(&call.tenant, &call.row.call_id)
}
