//! The concurrency limit and the token rate limit of a provider.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, sleep, timeout_at};

use crate::llm::Failure;
use crate::llm::settings::ProviderSettings;

pub struct Limits {
    slots: Arc<Semaphore>,
    bucket: Option<Arc<Mutex<Bucket>>>,
    wait_max: Duration,
}

/// A token bucket that holds one minute's tokens. Its level goes below zero while requests wait.
///
/// It is written here because a reservation is corrected once the real usage is known, and `governor` cannot give
/// tokens back.
struct Bucket {
    per_minute: f64,
    level: f64,
    filled_at: Instant,
}

/// A concurrency slot and the tokens reserved for one request. The tokens are refunded if the request is not sent.
pub struct Permit {
    slot: Option<OwnedSemaphorePermit>,
    bucket: Option<Arc<Mutex<Bucket>>>,
    reserved: f64,
    used: f64,
}

impl Limits {
    pub fn new(settings: &ProviderSettings) -> Self {
        let bucket = settings.tokens_per_minute.map(|tokens| f64::from(tokens.get()));
        let bucket = bucket.map(|per_minute| Bucket { per_minute, level: per_minute, filled_at: Instant::now() });
        Self {
            slots: Arc::new(Semaphore::new((settings.concurrency_max.get() as usize).min(Semaphore::MAX_PERMITS))),
            bucket: bucket.map(Mutex::new).map(Arc::new),
            wait_max: Duration::from_millis(settings.queue_timeout_ms.into()),
        }
    }

    /// Waits for a permit. A request whose tokens cannot be available in time is refused at once.
    pub async fn acquire(&self, tokens: u32, deadline: Instant) -> Result<Permit, Failure> {
        let deadline = deadline.min(Instant::now() + self.wait_max);
        let mut permit = Permit { slot: None, bucket: self.bucket.clone(), reserved: 0.0, used: 0.0 };
        if let Some(bucket) = &self.bucket {
            let wait = {
                let mut bucket = bucket.lock();
                // A request larger than a minute's tokens would otherwise never be sent.
                permit.reserved = f64::from(tokens).min(bucket.per_minute);
                bucket.add(-permit.reserved);
                Duration::try_from_secs_f64(-bucket.level * 60.0 / bucket.per_minute).unwrap_or_default()
            };
            if wait > deadline.saturating_duration_since(Instant::now()) {
                return Err(Failure::Limit("tokens_per_minute"));
            }
            if !wait.is_zero() {
                sleep(wait).await;
            }
        }
        let slot = timeout_at(deadline, Arc::clone(&self.slots).acquire_owned()).await;
        permit.slot = Some(slot.ok().and_then(Result::ok).ok_or(Failure::Limit("concurrency_max"))?);
        Ok(permit)
    }
}

impl Bucket {
    fn add(&mut self, tokens: f64) {
        let now = Instant::now();
        let refill = (now - self.filled_at).as_secs_f64() * self.per_minute / 60.0;
        self.level = ((self.level + refill).min(self.per_minute) + tokens).min(self.per_minute);
        self.filled_at = now;
    }
}

impl Permit {
    /// Counts the reserved tokens as used.
    pub fn mark_sent(&mut self) {
        self.used = self.reserved;
    }

    /// Replaces the estimate by the tokens that were used, when they are known.
    pub fn release(mut self, used: Option<u32>) {
        self.used = used.map_or(self.used, f64::from);
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        if let Some(bucket) = &self.bucket {
            bucket.lock().add(self.reserved - self.used);
        }
    }
}
