//! The API keys, copied into memory: a request costs no round trip, and is admitted while the store is down.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::RwLock;
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::{Error, Result, Service};
use crate::store::{ApiKey, Store};

/// How long a revoked key can still work.
const REFRESH: Duration = Duration::from_secs(1);

/// However many unknown keys arrive, the store is asked no more often than this.
const RELOAD_GAP: Duration = Duration::from_millis(50);

/// Every key of the store. Only an operator can make it grow.
pub struct Keyring {
    store: Store,
    deadline: Duration,
    by_hash: RwLock<HashMap<String, Arc<ApiKey>>>,
    required: AtomicBool,
    /// When the last reading that succeeded began. Holding it is the right to read.
    read_at: Mutex<Instant>,
}

impl Service {
    /// Reads the keys, and keeps them fresh until the service stops.
    pub async fn keyring(&self) -> Result<Arc<Keyring>> {
        let keyring = Arc::new(Keyring {
            store: self.store.clone(),
            deadline: self.config.limits.end_deadline(),
            by_hash: RwLock::default(),
            required: AtomicBool::new(false),
            read_at: Mutex::new(Instant::now()),
        });
        keyring.read().await?;
        let refreshed = keyring.clone();
        tokio::spawn(self.stopping.clone().run_until_cancelled_owned(async move {
            loop {
                sleep(REFRESH).await;
                if let Err(error) = refreshed.reload().await {
                    tracing::debug!(%error, "keeping the keys that were last read");
                }
            }
        }));
        Ok(keyring)
    }
}

impl Keyring {
    /// Whether a key was ever seen. Neither revoking the last key nor emptying the table opens the server.
    pub fn is_required(&self) -> bool {
        self.required.load(Ordering::Relaxed)
    }

    /// Whether a key that was found earlier still works.
    pub fn honours(&self, key: &ApiKey) -> bool {
        self.get(&key.secret_hash).is_some_and(|key| key.revoked_at.is_none())
    }

    /// The key that has this secret, unless it was revoked. A key that was just made is found at once.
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

    /// Returns once the copy is at least as new as this call. Concurrent callers share one reading.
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
