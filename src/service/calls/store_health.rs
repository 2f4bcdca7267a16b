//! Detects that the store has stalled, so that requests stop waiting for it.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

/// Tracks whether the store confirms writes in time.
pub struct StoreHealth {
    /// The store has stalled once it has been late for this long.
    stall_after: Duration,
    lateness: Mutex<Option<Lateness>>,
}

/// A period in which the store has confirmed nothing in time.
struct Lateness {
    since: Instant,
    is_stall: bool,
}

impl StoreHealth {
    pub fn new(stall_after: Duration) -> Self {
        Self { stall_after, lateness: Mutex::default() }
    }

    pub fn has_stalled(&self) -> bool {
        self.lateness.lock().as_ref().is_some_and(|lateness| lateness.is_stall)
    }

    /// Records that a request stopped waiting for the store.
    pub fn record_timeout(&self) {
        let mut lateness = self.lateness.lock();
        let lateness = lateness.get_or_insert(Lateness { since: Instant::now(), is_stall: false });
        if lateness.since.elapsed() > self.stall_after && !std::mem::replace(&mut lateness.is_stall, true) {
            tracing::warn!("the store has stalled: turns are answered as not durable, and will be written later");
        }
    }

    /// Records that the store has confirmed a call's changes.
    pub fn record_success(&self) {
        if let Some(Lateness { since, is_stall: true }) = self.lateness.lock().take() {
            tracing::info!(stalled_ms = since.elapsed().as_millis(), "the store answers again");
        }
    }
}
