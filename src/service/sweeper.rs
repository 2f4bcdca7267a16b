//! The background sweep. Any number of replicas run it at once: the store hands each idle call to one of them.

use std::panic::AssertUnwindSafe;
use std::time::Duration;

use futures_util::{FutureExt, StreamExt};
use jiff::Timestamp;

use super::cache::Key;
use super::live::Live;
use super::{Error, Result, Service};
use crate::call::Turn;

const BATCH: usize = 200;

/// How many idle calls are ended at once, which leaves most connections to the live ones.
const ENDS_CONCURRENT: usize = 4;

/// How many of their records the light model drafts at once, so that a batch is done within its lease.
const DRAFTS_CONCURRENT: usize = 32;

/// How long a replica has to end the idle calls that it claimed, before another may.
const LEASE: Duration = Duration::from_secs(60);

impl Service {
    pub(super) async fn sweep_forever(self) {
        loop {
            tokio::time::sleep(Duration::from_millis(self.config.limits.sweep_interval_ms)).await;
            if let Err(error) = self.sweep(Timestamp::now()).await {
                tracing::warn!(%error, "a sweep failed, and will be tried again");
            }
        }
    }

    /// Frees memory, on a timer of its own because a sweep waits for the store.
    pub(super) async fn evict_forever(self) {
        let limits = &self.config.limits;
        loop {
            tokio::time::sleep(Duration::from_millis(limits.sweep_interval_ms)).await;
            // Calls that began elsewhere are never refused, so they can take a replica past its limit.
            let mut excess = self.calls.len().saturating_sub(limits.live_calls);
            let is_done = |live: &Live| {
                if live.is_erased() || live.backlog.attended {
                    return live.used_at.elapsed() > live.agent.idle_timeout;
                }
                // The store has all of this one, and it may have ended on another replica.
                let is_done = excess > 0 || live.used_at.elapsed() > Duration::from_millis(limits.cache_idle_ms);
                excess = excess.saturating_sub(1);
                is_done
            };
            self.calls.evict(is_done).await;
        }
    }

    /// Ends the calls that are idle at `now`, and deletes what has expired by then.
    pub async fn sweep(&self, now: Timestamp) -> Result<()> {
        loop {
            let idle = self.store.claim_idle_calls(BATCH, now.checked_add(LEASE).unwrap_or(now), now).await?;
            let is_last = idle.len() < BATCH;
            let draft = |key: Key| async move { self.draft_record(&key, &Turn::default()).await };
            let keys: Vec<_> = idle.iter().map(key).collect();
            futures_util::stream::iter(keys).for_each_concurrent(DRAFTS_CONCURRENT, draft).await;
            let end = |call: crate::store::IdleCall| async move {
                let key = key(&call);
                // One call that panics must not end the sweeps for good.
                let ended = AssertUnwindSafe(self.end_idle_call(&key, &call.row)).catch_unwind().await;
                match ended.unwrap_or(Err(Error::Internal("the call could not be processed"))) {
                    Ok(()) | Err(Error::CallEnded) => {}
                    Err(error) => tracing::warn!(call_id = &*key.call_id, %error, "an idle call could not be ended"),
                }
            };
            futures_util::stream::iter(idle).for_each_concurrent(ENDS_CONCURRENT, end).await;
            if is_last {
                break;
            }
        }
        while !self.store.sweep(BATCH, now).await?.is_empty() {}
        self.telemetry.swept();
        Ok(())
    }
}

fn key(call: &crate::store::IdleCall) -> Key {
    Key { tenant: call.tenant.as_str().into(), call_id: call.row.call_id.as_str().into() }
}
