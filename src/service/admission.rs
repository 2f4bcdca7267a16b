//! What a replica takes on. Under pressure it refuses new calls, and goes on serving those that have begun.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::{Instant, timeout};

use super::cache::Key;
use super::{Error, Result, Service};
use crate::config::Tenant;

const SAMPLE_INTERVAL: Duration = Duration::from_millis(250);

/// With fewer calls than this, what keeps a replica busy is a passing burst, which refusing calls would not shorten.
const BUSY_CALLS_MIN: usize = 100;

/// A tenant may send a second's worth of requests at once.
const BURST: Duration = Duration::from_secs(1);

/// Each has its own allowance, so that a CRM's export cannot use up that of the calls.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Traffic {
    /// Requests on live calls.
    Calls,
    /// Profiles and privacy.
    Records,
}

/// How the replica and its store are bearing up.
#[derive(Default)]
pub struct Pressure {
    /// The share of the last second or so that the worker threads spent working.
    busy_percent: AtomicU32,
    /// For each tenant and traffic, the time until which its allowance is spent.
    spent_until: Mutex<HashMap<(String, Traffic), Instant>>,
    /// Since when the store has confirmed nothing in time, and whether that was logged.
    late: Mutex<Option<(Instant, bool)>>,
}

impl Service {
    /// Counts a request against its tenant's rate.
    pub fn throttle(&self, tenant: &Tenant, traffic: Traffic) -> Result<()> {
        let (now, rate) = (Instant::now(), tenant.requests_per_second.get());
        let mut spent_until = self.pressure.spent_until.lock();
        let until = spent_until.entry((tenant.name.clone(), traffic)).or_insert(now);
        let next = now.max(*until) + Duration::from_secs(1) / rate;
        if next > now + BURST {
            let key = format!("tenants.{}.requests_per_second", tenant.name);
            return Err(Error::Overloaded(format!("the tenant is over its limit of {rate} requests a second ({key})")));
        }
        *until = next;
        Ok(())
    }

    /// Decides on a call that has just been given a place. One that began on another replica is always taken.
    pub(super) async fn admit_call(&self, key: &Key) -> Result<()> {
        let Some(refusal) = self.reason_to_refuse(key) else { return Ok(()) };
        match timeout(self.config.limits.write_deadline(), self.store.call(&key.tenant, &key.call_id)).await {
            Ok(Ok(Some(_))) => Ok(()),
            _ => Err(refusal),
        }
    }

    fn reason_to_refuse(&self, key: &Key) -> Option<Error> {
        let limits = &self.config.limits;
        let held = self.calls.len();
        if held > limits.live_calls {
            return Some(Error::TooManyCalls(limits.live_calls));
        }
        let tenant_limit = self.config.tenant(&key.tenant).and_then(|tenant| tenant.live_calls);
        if let Some(limit) = tenant_limit.filter(|limit| self.calls.len_of(&key.tenant) > *limit) {
            let key = format!("tenants.{}.live_calls", key.tenant);
            return Some(Error::Overloaded(format!("the tenant has reached its limit of {limit} live calls ({key})")));
        }
        let is_busy = held > BUSY_CALLS_MIN && self.pressure.busy_percent.load(Ordering::Relaxed) > limits.busy_percent;
        is_busy.then(|| Error::Overloaded("this replica is too busy for a new call (limits.busy_percent)".to_owned()))
    }

    /// Notes whether the store confirmed a call in time.
    pub(super) fn note_store(&self, in_time: bool) {
        let mut late = self.pressure.late.lock();
        if !in_time {
            let (since, logged) = late.get_or_insert((Instant::now(), false));
            if since.elapsed() > self.config.limits.load_deadline() && !std::mem::replace(logged, true) {
                tracing::warn!("the store has stalled: turns are answered as not durable, and will be written later");
            }
        } else if let Some((since, true)) = late.take() {
            tracing::info!(stalled_ms = since.elapsed().as_millis(), "the store answers again");
        }
    }

    /// Whether the store has been late for so long that waiting for it would only hold callers up.
    pub(super) fn store_has_stalled(&self) -> bool {
        self.pressure.late.lock().is_some_and(|(_, logged)| logged)
    }

    pub(super) async fn watch_load_forever(self) {
        let metrics = tokio::runtime::Handle::current().metrics();
        let workers = metrics.num_workers();
        let busy = || (0..workers).map(|worker| metrics.worker_total_busy_duration(worker)).sum::<Duration>();
        let mut share = 0.0;
        loop {
            let (since, before) = (Instant::now(), busy());
            tokio::time::sleep(SAMPLE_INTERVAL).await;
            let latest = busy().saturating_sub(before).div_duration_f64(since.elapsed()) / workers as f64;
            share = 0.75 * share + 0.25 * latest.min(1.0);
            self.pressure.busy_percent.store((100.0 * share) as u32, Ordering::Relaxed);
        }
    }
}
