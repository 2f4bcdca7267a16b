//! Keeps the API keys in memory, so that checking one needs no round trip and works while the store is down.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::RwLock;
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::error::{Error, Result};
use crate::store::{ApiKey, Store};

/// How often the keys are reloaded, and so how long a revoked key can still work.
const REFRESH: Duration = Duration::from_secs(1);

/// The least time between two reloads, so that a flood of unknown keys cannot overload the store.
const RELOAD_GAP: Duration = Duration::from_millis(50);

/// A copy of all the API keys in the store. Its size is bounded, because only an operator can add keys.
pub struct Keyring {
    store: Store,
    deadline: Duration,
    by_hash: RwLock<HashMap<String, Arc<ApiKey>>>,
    required: AtomicBool,
    /// When the last successful read began. Only the holder of this lock reads the store.
    read_at: Mutex<Instant>,
}

impl Keyring {
    /// Reads the keys. A later reload fails if the store takes longer than `deadline`.
    pub(super) async fn load(store: Store, deadline: Duration) -> Result<Self> {
        let (by_hash, required, read_at) = (RwLock::default(), AtomicBool::new(false), Mutex::new(Instant::now()));
        let keyring = Self { store, deadline, by_hash, required, read_at };
        keyring.read().await?;
        Ok(keyring)
    }

    /// Reloads the keys at an interval. It never returns.
    pub(super) async fn refresh_periodically(self: Arc<Self>) {
        loop {
            sleep(REFRESH).await;
            if let Err(error) = self.reload().await {
                tracing::debug!(%error, "keeping the keys that were last read");
            }
        }
    }

    /// Whether requests need a key. Once a key has been seen this stays true, even if every key is revoked or deleted.
    pub fn is_required(&self) -> bool {
        self.required.load(Ordering::Relaxed)
    }

    /// Whether a key that was found earlier still works.
    pub fn honours(&self, key: &ApiKey) -> bool {
        self.get(&key.secret_hash).is_some_and(|key| key.revoked_at.is_none())
    }

    /// Finds the key with this secret, unless it was revoked. An unknown one causes a reload, so new keys work at once.
    pub async fn find(&self, secret: &str) -> Result<Option<Arc<ApiKey>>> {
        let hash = ApiKey::hash(secret);
        if self.get(&hash).is_none() {
            self.reload().await?;
        }
        Ok(self.get(&hash).filter(|key| key.revoked_at.is_none()))
    }

    fn get(&self, hash: &str) -> Option<Arc<ApiKey>> {
        self.by_hash.read().get(hash).cloned()
    }

    /// Returns after a read of the store that began later than this request. Concurrent requests share one read.
    async fn reload(&self) -> Result<()> {
        let asked_at = Instant::now();
        let shared = async {
            let mut read_at = self.read_at.lock().await;
            if *read_at <= asked_at {
                sleep_until(*read_at + RELOAD_GAP).await;
                let began_at = Instant::now();
                self.read().await?;
                *read_at = began_at;
            }
            Ok(())
        };
        timeout(self.deadline, shared).await.unwrap_or_else(|_| Err(Error::store_too_slow()))
    }

    async fn read(&self) -> Result<()> {
        let stored = self.store.list_keys().await?;
        self.required.fetch_or(!stored.is_empty(), Ordering::Relaxed);
        *self.by_hash.write() = stored.into_iter().map(|key| (key.secret_hash.clone(), Arc::new(key))).collect();
        Ok(())
    }
}
