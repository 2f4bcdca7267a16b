//! The calls in this replica's memory, each behind its own lock.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::OwnedMutexGuard;
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;

use super::key::CallKey;
use super::live::LiveCall;
use crate::service::admission::CallCounts;
use crate::service::{Error, Result};

/// The map is sharded because growing or scanning a single one would stop every turn for milliseconds.
const SHARDS: usize = 256;

type Slot = Arc<tokio::sync::Mutex<Contents>>;

#[derive(Default)]
struct Contents {
    /// `None` until the call is started or loaded.
    live: Option<Box<LiveCall>>,
    /// A load whose result no request has taken yet, and when it began.
    load: Option<(Load, Instant)>,
}

/// A load that runs in its own task.
pub type Load = AbortOnDropHandle<Result<Box<LiveCall>>>;

type Shard = Mutex<HashMap<CallKey, Slot>>;

/// The calls in memory, by key.
pub struct CallCache {
    shards: Vec<Shard>,
    hasher: RandomState,
    /// The number of slots of each tenant. To avoid deadlocks, no other lock is taken while this one is held.
    counts: Mutex<HashMap<Arc<str>, usize>>,
}

/// Exclusive access to one call's slot. A slot that is left with no call and no load is removed from the cache.
pub struct CallLock<'a> {
    cache: &'a CallCache,
    key: &'a CallKey,
    slot: OwnedMutexGuard<Contents>,
}

impl Default for CallCache {
    fn default() -> Self {
        let shards = std::iter::repeat_with(Shard::default).take(SHARDS).collect();
        Self { shards, hasher: RandomState::new(), counts: Mutex::default() }
    }
}

impl CallCache {
    /// Waits for a call's lock. If the call is not in memory, its slot is created empty.
    pub async fn lock<'a>(&'a self, key: &'a CallKey) -> CallLock<'a> {
        let new_slot = || {
            *self.counts.lock().entry(key.tenant.clone()).or_default() += 1;
            Slot::default()
        };
        let slot = self.shard(key).lock().entry(key.clone()).or_insert_with(new_slot).clone();
        CallLock { cache: self, key, slot: slot.lock_owned().await }
    }

    pub fn counts(&self, tenant: &str) -> CallCounts {
        let of_tenant = self.counts.lock().get(tenant).copied().unwrap_or(0);
        CallCounts { total: self.len(), of_tenant }
    }

    /// Drops the calls that have been unused for `unused_max`, and as many others as are over `capacity`.
    ///
    /// The cache can be over capacity because a call that began on another replica is never refused.
    pub async fn evict(&self, capacity: usize, unused_max: Duration) {
        let mut excess = self.len().saturating_sub(capacity);
        let mut should_evict = |live: &LiveCall| {
            // Such a call could not be loaded again as it is, so it stays for as long as it could still be live.
            if live.is_erased() || live.backlog().is_flushing() {
                return live.is_past_idle_timeout();
            }
            let should_evict = excess > 0 || live.unused_for() > unused_max;
            excess = excess.saturating_sub(1);
            should_evict
        };
        for shard in &self.shards {
            let mut is_evictable = |slot: &Slot| {
                let Some(mut slot) = slot.try_lock().ok().filter(|_| Arc::strong_count(slot) == 1) else {
                    return false;
                };
                slot.load.take_if(|(_, began)| began.elapsed() > unused_max);
                slot.live.as_deref().map_or(slot.load.is_none(), &mut should_evict)
            };
            let evicted: Vec<_> = shard.lock().extract_if(|_, slot| is_evictable(slot)).collect();
            // Freeing calls takes a while, so it is done outside the shard's lock.
            evicted.into_iter().for_each(|(key, _)| self.decrement_count(&key));
            tokio::task::yield_now().await;
        }
    }

    fn len(&self) -> usize {
        self.counts.lock().values().sum()
    }

    fn shard(&self, key: &CallKey) -> &Shard {
        &self.shards[self.hasher.hash_one(key) as usize % SHARDS]
    }

    fn decrement_count(&self, key: &CallKey) {
        if let Some(count) = self.counts.lock().get_mut(&key.tenant) {
            *count = count.saturating_sub(1);
        }
    }
}

impl<'a> CallLock<'a> {
    pub fn key(&self) -> &'a CallKey {
        self.key
    }

    pub fn is_empty(&self) -> bool {
        self.slot.live.is_none()
    }

    pub fn get(&self) -> Option<&LiveCall> {
        self.slot.live.as_deref()
    }

    pub fn get_mut(&mut self) -> Option<&mut LiveCall> {
        self.slot.live.as_deref_mut()
    }

    /// The call, for code that has just loaded it or committed a change to it.
    pub fn loaded(&mut self) -> Result<&mut LiveCall> {
        self.get_mut().ok_or(Error::Internal("a call was lost from memory"))
    }

    pub fn insert(&mut self, live: Box<LiveCall>) {
        self.slot.live = Some(live);
    }

    /// Waits for the slot's load, if it has one. If the wait is cancelled, the load goes on for the next request.
    pub async fn finish_load(&mut self) -> Option<Result<Box<LiveCall>>> {
        let loaded = (&mut self.slot.load.as_mut()?.0).await;
        self.slot.load = None;
        Some(loaded.unwrap_or(Err(Error::Internal("the call could not be loaded"))))
    }

    pub fn begin_load(&mut self, load: Load) {
        self.slot.load = Some((load, Instant::now()));
    }

    pub fn cancel_load(&mut self) {
        self.slot.load = None;
    }

    /// Removes the call from memory. The next request for it loads it from the store.
    pub fn remove(&mut self) -> Option<Box<LiveCall>> {
        self.slot.live.take()
    }

    pub fn remove_if(&mut self, condition: impl FnOnce(&LiveCall) -> bool) -> Option<Box<LiveCall>> {
        self.slot.live.take_if(|live| condition(live))
    }
}

impl Drop for CallLock<'_> {
    fn drop(&mut self) {
        if self.is_empty() && self.slot.load.is_none() {
            let mut slots = self.cache.shard(self.key).lock();
            // The map holds one reference and this lock another. A third belongs to a request that is waiting.
            if Arc::strong_count(OwnedMutexGuard::mutex(&self.slot)) == 2 && slots.remove(self.key).is_some() {
                self.cache.decrement_count(self.key);
            }
        }
    }
}
