//! A circuit breaker. It decides from local state, which a background task synchronises with the other replicas.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{Instant, timeout};

use super::timeouts::milliseconds;
use crate::llm::settings::ProviderSettings;

const SYNC_PERIOD: Duration = Duration::from_millis(500);
const STORE_TIMEOUT: Duration = Duration::from_secs(1);
/// After this delay a replica may probe without a claim, because the service is idle or the store is down.
const CLAIM_GRACE: Duration = Duration::from_millis(1500);

/// The state of a breaker.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum BreakerState {
    /// Requests are sent.
    Closed,
    /// No request is sent.
    Open,
    /// One request may be sent, as a probe.
    HalfOpen,
}

/// The result of a [`BreakerStore`] operation.
pub type StoreResult<T> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// The storage through which replicas share their breakers. It holds one time for each open breaker, and nothing for a
/// closed one.
pub trait BreakerStore: Sync {
    /// The time before which no replica may probe, even if it has passed. `None` if the breaker is closed.
    fn read(&self, provider: &str) -> impl Future<Output = StoreResult<Option<Timestamp>>> + Send;
    /// Opens the breaker and sets its time, which ends any claim.
    fn open_until(&self, provider: &str, until: Timestamp) -> impl Future<Output = StoreResult<()>> + Send;
    /// Atomically moves the time to `until` if it has passed, and says whether it did.
    fn claim_probe(&self, provider: &str, until: Timestamp) -> impl Future<Output = StoreResult<bool>> + Send;
    /// Closes the breaker.
    fn close(&self, provider: &str) -> impl Future<Output = StoreResult<()>> + Send;
}

pub struct Breaker {
    failures_max: u32,
    open_for: Duration,
    /// How long a claim keeps other replicas from probing.
    claim_for: Duration,
    state: Mutex<State>,
    changed: Notify,
}

#[derive(Default)]
struct State {
    failures: u32,
    open: Option<Open>,
    /// Counts state changes, so that results from before a change are ignored.
    epoch: u64,
    shared: bool,
    unpublished: bool,
}

struct Open {
    until: Instant,
    claimed_until: Option<Instant>,
    /// A request is waiting to be the probe, so a claim would not be wasted.
    probe_waiting: bool,
    probing: bool,
}

/// The breaker's permission to send one request.
pub struct Ticket {
    breaker: Arc<Breaker>,
    epoch: u64,
    probe: bool,
}

impl State {
    fn change(&mut self, open_until: Option<Instant>) {
        self.open = open_until.map(|until| Open { until, claimed_until: None, probe_waiting: false, probing: false });
        self.failures = 0;
        self.epoch += 1;
    }
}

impl Breaker {
    pub fn new(settings: &ProviderSettings) -> Self {
        let open_for = milliseconds(settings.breaker.open_ms);
        Self {
            failures_max: settings.breaker.failures.get(),
            open_for,
            claim_for: open_for + milliseconds(settings.first_token_timeout_ms),
            state: Mutex::default(),
            changed: Notify::new(),
        }
    }

    pub fn state(&self) -> BreakerState {
        match &self.state.lock().open {
            None => BreakerState::Closed,
            Some(open) if open.probing || open.until <= Instant::now() => BreakerState::HalfOpen,
            Some(_) => BreakerState::Open,
        }
    }

    pub fn is_tripped(&self) -> bool {
        self.state() != BreakerState::Closed
    }

    pub fn admit(self: &Arc<Self>) -> Option<Ticket> {
        let (now, state) = (Instant::now(), &mut *self.state.lock());
        if let Some(open) = &mut state.open {
            let claimed = open.claimed_until.is_some_and(|until| now < until);
            if open.probing || (!claimed && now < open.until) {
                return None;
            }
            if state.shared && !claimed {
                self.changed.notify_one();
                open.probe_waiting = true;
                if now < open.until + CLAIM_GRACE {
                    return None;
                }
            }
            open.probing = true;
        }
        Some(Ticket { breaker: Arc::clone(self), epoch: state.epoch, probe: state.open.is_some() })
    }

    pub async fn share(&self, provider: &str, store: &impl BreakerStore) {
        self.state.lock().shared = true;
        loop {
            if !matches!(timeout(STORE_TIMEOUT, self.sync(provider, store)).await, Ok(Ok(()))) {
                tracing::debug!(provider, "the breaker could not be shared");
                tokio::time::sleep(SYNC_PERIOD).await;
                continue;
            }
            // Synchronise again after a local change or at the end of the period, whichever comes first.
            let _ = timeout(SYNC_PERIOD, self.changed.notified()).await;
        }
    }

    async fn sync(&self, provider: &str, store: &impl BreakerStore) -> StoreResult<()> {
        let (epoch, unpublished, until, probe_waiting) = {
            let state = self.state.lock();
            let open = state.open.as_ref();
            (state.epoch, state.unpublished, open.map(|open| open.until), open.is_some_and(|open| open.probe_waiting))
        };
        if unpublished {
            match until {
                Some(until) => store.open_until(provider, wall_clock(until)?).await?,
                None => store.close(provider).await?,
            }
            self.unless_changed(epoch, |state| state.unpublished = false);
            return Ok(());
        }
        let claim_end = Instant::now() + self.claim_for;
        let claimed = probe_waiting && store.claim_probe(provider, wall_clock(claim_end)?).await?;
        let shared_until =
            if claimed { Some(claim_end) } else { store.read(provider).await?.map(|it| self.local_clock(it)) };
        self.unless_changed(epoch, |state| match (&mut state.open, shared_until) {
            (Some(open), Some(until)) => {
                open.until = until;
                open.probe_waiting &= !probe_waiting;
                open.claimed_until = claimed.then_some(claim_end).or(open.claimed_until);
            }
            (Some(_), None) => state.change(None),
            (None, Some(until)) if until > Instant::now() => state.change(Some(until)),
            (None, _) => {}
        });
        Ok(())
    }

    fn unless_changed(&self, epoch: u64, apply: impl FnOnce(&mut State)) {
        let mut state = self.state.lock();
        if state.epoch == epoch {
            apply(&mut state);
        }
    }

    /// Another replica's clock may be wrong, so its time is bounded both ways.
    fn local_clock(&self, time: Timestamp) -> Instant {
        let (now, ahead) = (Instant::now(), time.duration_since(Timestamp::now()));
        if ahead.is_negative() {
            now.checked_sub(ahead.unsigned_abs().min(CLAIM_GRACE)).unwrap_or(now)
        } else {
            now + ahead.unsigned_abs().min(self.claim_for)
        }
    }
}

fn wall_clock(time: Instant) -> Result<Timestamp, jiff::Error> {
    Timestamp::now().checked_add(time.saturating_duration_since(Instant::now()))
}

impl Ticket {
    /// Returns false if the breaker opened while the request was queued.
    pub fn is_still_valid(&self) -> bool {
        let state = self.breaker.state.lock();
        state.epoch == self.epoch || state.open.is_none()
    }

    /// A probe succeeds as soon as its first token arrives.
    pub fn reply_began(&mut self) {
        if self.probe {
            self.report(true);
            self.probe = false;
        }
    }

    pub fn report(&self, healthy: bool) {
        let breaker = &self.breaker;
        breaker.unless_changed(self.epoch, |state| {
            state.failures = if healthy { 0 } else { state.failures.saturating_add(1) };
            if self.probe || state.failures >= breaker.failures_max {
                state.change((!healthy).then(|| Instant::now() + breaker.open_for));
                state.unpublished = true;
                breaker.changed.notify_one();
            }
        });
    }
}

impl Drop for Ticket {
    /// If a probe ends without a result, the next request becomes the probe.
    fn drop(&mut self) {
        if self.probe {
            self.breaker
                .unless_changed(self.epoch, |state| state.open.iter_mut().for_each(|open| open.probing = false));
        }
    }
}
