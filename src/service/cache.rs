//! The calls that this replica holds, each behind its own lock.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::OwnedMutexGuard;

use super::live::Live;

/// What names a call.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Key {
    pub tenant: Arc<str>,
    pub call_id: Arc<str>,
}

/// A call's place. It is empty until the call is loaded.
type Slot = Arc<tokio::sync::Mutex<Option<Box<Live>>>>;

#[derive(Default)]
pub struct Cache(Mutex<HashMap<Key, Slot>>);

/// The lock on a call's place. A place that is left empty is given up.
pub struct Held<'a> {
    cache: &'a Cache,
    key: &'a Key,
    pub live: OwnedMutexGuard<Option<Box<Live>>>,
}

impl Cache {
    pub fn len(&self) -> usize {
        self.0.lock().len()
    }

    pub async fn hold<'a>(&'a self, key: &'a Key) -> Held<'a> {
        let slot = self.0.lock().entry(key.clone()).or_default().clone();
        Held { cache: self, key, live: slot.lock_owned().await }
    }

    /// Drops the calls that `is_done` picks. Those in use are left alone.
    pub fn evict(&self, is_done: impl Fn(&Live) -> bool) {
        let unwanted = |slot: &Slot| slot.try_lock().is_ok_and(|live| live.as_deref().is_none_or(&is_done));
        let evicted: Vec<_> =
            self.0.lock().extract_if(|_, slot| Arc::strong_count(slot) == 1 && unwanted(slot)).collect();
        // Freeing them takes a while, and must not hold up every other call.
        drop(evicted);
    }
}

impl Drop for Held<'_> {
    fn drop(&mut self) {
        if self.live.is_none() {
            let mut slots = self.cache.0.lock();
            // The map has one reference and this lock the other, unless another request is waiting for it.
            if Arc::strong_count(OwnedMutexGuard::mutex(&self.live)) == 2 {
                slots.remove(self.key);
            }
        }
    }
}
