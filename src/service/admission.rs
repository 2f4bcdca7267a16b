//! Decides what work a replica accepts. Under load it refuses new calls, and keeps serving those that have begun.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use parking_lot::Mutex;
use tokio::time::Instant;

use super::error::{Error, Result};
use crate::config::{Config, Tenant};

const SAMPLE_INTERVAL: Duration = Duration::from_millis(250);

/// With fewer calls than this, a busy replica is only in a short burst, which refusing calls would not shorten.
const BUSY_CALLS_MIN: usize = 100;

/// The kinds of request. Each has its own rate limit, so that a CRM's export cannot use up the limit for calls.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Traffic {
    /// Requests on live calls.
    Calls,
    /// Requests on profiles and privacy.
    Records,
}

/// How many calls a replica has in memory, including the one that asks to be admitted.
#[derive(Debug, Clone, Copy)]
pub struct CallCounts {
    pub total: usize,
    pub of_tenant: usize,
}

/// The rate limits of the tenants, and the load of this replica.
pub struct Admission {
    config: Arc<Config>,
    /// The share of about the last second that the worker threads spent working.
    busy_percent: AtomicU32,
    /// The rate is part of the key, because a reload may change it.
    rate_limiters: Mutex<HashMap<(String, Traffic, std::num::NonZeroU32), DefaultDirectRateLimiter>>,
}

impl Admission {
    pub fn new(config: Arc<Config>) -> Self {
        Self { config, busy_percent: AtomicU32::new(0), rate_limiters: Mutex::default() }
    }

    /// Counts a request against its tenant's rate limit. A tenant may send one second's requests in a burst.
    pub fn check_rate(&self, tenant: &Tenant, traffic: Traffic) -> Result<()> {
        let rate = tenant.requests_per_second;
        let mut limiters = self.rate_limiters.lock();
        let limiter = limiters
            .entry((tenant.name.clone(), traffic, rate))
            .or_insert_with(|| RateLimiter::direct(Quota::per_second(rate)));
        limiter.check().map_err(|_| {
            let key = format!("tenants.{}.requests_per_second", tenant.name);
            Error::Overloaded(format!("the tenant is over its limit of {rate} requests a second ({key})"))
        })
    }

    /// Refuses a new call if the replica or the tenant has too many, or if the replica is too busy.
    pub fn check_new_call(&self, tenant: &str, counts: CallCounts) -> Result<()> {
        let limits = &self.config.limits;
        if counts.total > limits.live_calls {
            return Err(Error::TooManyCalls(limits.live_calls));
        }
        let tenant_limit = self.config.tenant(tenant).and_then(|tenant| tenant.live_calls);
        if let Some(limit) = tenant_limit.filter(|limit| counts.of_tenant > *limit) {
            let key = format!("tenants.{tenant}.live_calls");
            return Err(Error::Overloaded(format!("the tenant has reached its limit of {limit} live calls ({key})")));
        }
        if counts.total > BUSY_CALLS_MIN && self.busy_percent.load(Ordering::Relaxed) > limits.busy_percent {
            return Err(Error::Overloaded("this replica is too busy for a new call (limits.busy_percent)".to_owned()));
        }
        Ok(())
    }

    /// Keeps a moving average of how busy the runtime's worker threads are. It never returns.
    pub async fn monitor_load(self: Arc<Self>) {
        let metrics = tokio::runtime::Handle::current().metrics();
        let workers = metrics.num_workers();
        let busy = || (0..workers).map(|worker| metrics.worker_total_busy_duration(worker)).sum::<Duration>();
        let mut share = 0.0;
        loop {
            let (since, before) = (Instant::now(), busy());
            tokio::time::sleep(SAMPLE_INTERVAL).await;
            let latest = busy().saturating_sub(before).div_duration_f64(since.elapsed()) / workers as f64;
            share = 0.75 * share + 0.25 * latest.min(1.0);
            self.busy_percent.store((100.0 * share) as u32, Ordering::Relaxed);
        }
    }
}
