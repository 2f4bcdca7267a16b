//! The calls that this replica holds, each behind its own lock.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::OwnedMutexGuard;

use super::live::Live;

/// Growing or scanning one map of all calls would stop every turn for milliseconds.
const SHARDS: usize = 256;

/// What names a call.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Key {
    pub tenant: Arc<str>,
    pub call_id: Arc<str>,
}

/// A call's place. It is empty until the call is loaded.
type Slot = Arc<tokio::sync::Mutex<Option<Box<Live>>>>;

type Shard = Mutex<HashMap<Key, Slot>>;

pub struct Cache {
    shards: Vec<Shard>,
    hasher: RandomState,
    /// How many places each tenant has. It is only ever locked last.
    counts: Mutex<HashMap<Arc<str>, usize>>,
}

/// The lock on a call's place. A place that is left empty is given up.
pub struct Held<'a> {
    cache: &'a Cache,
    key: &'a Key,
    pub live: OwnedMutexGuard<Option<Box<Live>>>,
}

impl Default for Cache {
    fn default() -> Self {
        let shards = std::iter::repeat_with(Shard::default).take(SHARDS).collect();
        Self { shards, hasher: RandomState::new(), counts: Mutex::default() }
    }
}

impl Cache {
    pub fn len(&self) -> usize {
        self.counts.lock().values().sum()
    }

    pub fn len_of(&self, tenant: &str) -> usize {
        self.counts.lock().get(tenant).copied().unwrap_or(0)
    }

    pub async fn hold<'a>(&'a self, key: &'a Key) -> Held<'a> {
        let open = || {
            *self.counts.lock().entry(key.tenant.clone()).or_default() += 1;
            Slot::default()
        };
        let slot = self.shard(key).lock().entry(key.clone()).or_insert_with(open).clone();
        Held { cache: self, key, live: slot.lock_owned().await }
    }

    /// Drops the calls that `is_done` picks. Those in use are left alone.
    pub async fn evict(&self, mut is_done: impl FnMut(&Live) -> bool) {
        for shard in &self.shards {
            let mut unwanted = |slot: &Slot| slot.try_lock().is_ok_and(|live| live.as_deref().is_none_or(&mut is_done));
            let evicted: Vec<_> =
                shard.lock().extract_if(|_, slot| Arc::strong_count(slot) == 1 && unwanted(slot)).collect();
            // Freeing them takes a while, so it is done outside the shard's lock.
            evicted.into_iter().for_each(|(key, _)| self.count_out(&key));
            tokio::task::yield_now().await;
        }
    }

    fn shard(&self, key: &Key) -> &Shard {
        &self.shards[self.hasher.hash_one(key) as usize % SHARDS]
    }

    fn count_out(&self, key: &Key) {
        if let Some(count) = self.counts.lock().get_mut(&key.tenant) {
            *count = count.saturating_sub(1);
        }
    }
}

impl Drop for Held<'_> {
    fn drop(&mut self) {
        if self.live.is_none() {
            let mut slots = self.cache.shard(self.key).lock();
            // The map has one reference and this lock the other, unless another request is waiting for it.
            if Arc::strong_count(OwnedMutexGuard::mutex(&self.live)) == 2 && slots.remove(self.key).is_some() {
                self.cache.count_out(self.key);
            }
        }
    }
}
