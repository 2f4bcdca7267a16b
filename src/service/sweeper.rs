//! The background sweep. Any number of replicas run it at once: the store hands each idle call to one of them.

use std::time::Duration;

use futures_util::StreamExt;
use jiff::Timestamp;

use super::cache::Key;
use super::live::Live;
use super::{Error, Result, Service};

const BATCH: usize = 200;

/// How many idle calls are ended at once, which leaves most connections to the live ones.
const ENDS_CONCURRENT: usize = 4;

/// How long a replica has to end the idle calls that it claimed, before another may.
const LEASE: Duration = Duration::from_secs(60);

/// A call that the store has whole leaves memory after this long without a request: it may have ended elsewhere.
const CACHE_IDLE: Duration = Duration::from_secs(120);

impl Service {
    pub(super) async fn sweep_forever(self) {
        loop {
            tokio::time::sleep(Duration::from_millis(self.config.limits.sweep_interval_ms)).await;
            self.calls.evict(is_unused);
            if let Err(error) = self.sweep(Timestamp::now()).await {
                tracing::warn!(%error, "a sweep failed, and will be tried again");
            }
        }
    }

    /// Ends the calls that are idle at `now`, and deletes what has expired by then.
    pub async fn sweep(&self, now: Timestamp) -> Result<()> {
        loop {
            let idle = self.store.claim_idle_calls(BATCH, now.checked_add(LEASE).unwrap_or(now), now).await?;
            let is_last = idle.len() < BATCH;
            let end = |call: crate::store::IdleCall| async move {
                let key = Key { tenant: call.tenant.into(), call_id: call.row.call_id.as_str().into() };
                match self.end_idle_call(&key, &call.row).await {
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
        Ok(())
    }
}

fn is_unused(live: &Live) -> bool {
    let only_here = live.is_erased() || live.backlog.attended;
    live.used_at.elapsed() > if only_here { live.agent.idle_timeout } else { CACHE_IDLE }
}
