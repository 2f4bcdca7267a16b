//! Applies a request's change to a call and writes it, starting again if another replica wrote first.
//!
//! The change is applied in memory before the store has accepted it. So a turn costs one round trip, and is answered
//! without waiting when the store is slow. This is safe because every write is a compare-and-swap on the head of
//! the journal.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, timeout, timeout_at};

use super::cache::{CallCache, CallLock};
use super::journal_writer::{JournalWriter, SaveState};
use super::key::CallKey;
use super::live::LiveCall;
use super::loader::{IfIdle, Loader};
use super::store_health::StoreHealth;
use crate::config::{Config, Limits};
use crate::service::admission::Admission;
use crate::service::{Error, Result};
use crate::store::{CallRow, CallState};

/// How many times a change is applied before the request fails, if other replicas keep writing first.
const ATTEMPTS_MAX: usize = 8;

/// The pause before a background flush starts a failed write again.
const FAILED_WRITE_PAUSE: Duration = Duration::from_secs(1);

/// How a request uses the store.
#[derive(Debug, Clone, Copy)]
pub struct WritePolicy {
    /// How long the request waits for its write. After that it is answered as not durable, and the write continues.
    pub timeout: Duration,
    pub if_idle: IfIdle,
}

impl WritePolicy {
    /// The policy of a turn, which a caller is waiting for.
    pub fn for_turn(limits: &Limits) -> Self {
        Self { timeout: limits.write_deadline(), if_idle: IfIdle::Reopen }
    }

    /// The policy of a request on the path of a turn that also has to look up the caller's profile.
    pub fn for_profile_lookup(limits: &Limits) -> Self {
        Self { timeout: limits.write_deadline().max(limits.load_deadline()), if_idle: IfIdle::Reopen }
    }
}

/// Whether the store already has a call that this replica has started and not written yet.
enum Existence {
    /// Nobody else has started it.
    New,
    /// It was started before, on this replica or on another.
    Stored(CallRow),
    /// The store has not answered.
    Unknown,
}

/// Commits changes to live calls. Clones share their state.
#[derive(Clone)]
pub struct Committer(Arc<Inner>);

struct Inner {
    config: Arc<Config>,
    cache: Arc<CallCache>,
    loader: Loader,
    writer: JournalWriter,
    admission: Arc<Admission>,
    health: StoreHealth,
}

impl Committer {
    pub fn new(
        config: Arc<Config>,
        cache: Arc<CallCache>,
        loader: Loader,
        writer: JournalWriter,
        admission: Arc<Admission>,
    ) -> Self {
        let health = StoreHealth::new(config.limits.load_deadline());
        Self(Arc::new(Inner { config, cache, loader, writer, admission, health }))
    }

    pub fn limits(&self) -> &Limits {
        &self.0.config.limits
    }

    /// Waits for the lock that [`Self::commit`] needs.
    pub async fn lock<'a>(&'a self, key: &'a CallKey) -> CallLock<'a> {
        self.0.cache.lock(key).await
    }

    /// The same, with the call loaded, for a caller that can wait longer than a turn. The call's requests get the lock meanwhile.
    pub async fn lock_loaded<'a>(&'a self, key: &'a CallKey, if_idle: IfIdle) -> Result<CallLock<'a>> {
        loop {
            let mut lock = self.lock(key).await;
            if let Ok(loaded) =
                timeout(self.limits().load_deadline(), self.0.loader.load_if_absent(&mut lock, if_idle)).await
            {
                return loaded.map(|()| lock);
            }
        }
    }

    /// Spawns a task that commits a change after its request has gone. A shutdown waits for it.
    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.0.writer.spawn(task);
    }

    /// Applies `change` to the latest state of the call. Returns its result, and whether the call is durable.
    ///
    /// The call is loaded if it is not in memory, and is in `lock` on success. `change` may run several times, and must
    /// leave the call as it was when it fails.
    pub async fn commit<T>(
        &self,
        lock: &mut CallLock<'_>,
        mut policy: WritePolicy,
        mut change: impl FnMut(&mut LiveCall) -> Result<T>,
    ) -> Result<(T, bool)> {
        let Inner { loader, writer, health, .. } = &*self.0;
        let (key, limits) = (lock.key(), self.limits());
        self.admit_if_new(lock).await?;
        let load_timeout = limits.load_deadline().max(policy.timeout);
        // Waiting for a stalled store would hold up the call's turns. Only the end of a call, whose timeout is longer
        // than a load's, always waits.
        if policy.timeout <= limits.load_deadline() && health.has_stalled() {
            policy.timeout = policy.timeout.min(limits.write_deadline());
        }
        for _ in 0..ATTEMPTS_MAX {
            if lock.is_empty() {
                let loaded = timeout(load_timeout, loader.load_if_absent(lock, policy.if_idle)).await;
                loaded.map_err(|_| Error::store_too_slow())??;
            }
            let live = lock.loaded()?;
            let mut deadline = Instant::now() + policy.timeout;
            // A request with no time to wait cannot ask the store, so a blind call stays blind.
            if live.row().is_none() && !policy.timeout.is_zero() {
                let has_waited_before = live.backlog().is_being_written()
                    && health.has_stalled()
                    && policy.timeout <= limits.load_deadline();
                let wait = if has_waited_before { policy.timeout } else { load_timeout };
                match self.check_existence(key, live, Instant::now() + wait).await {
                    Existence::New => {
                        live.call_mut().set_blind(false);
                        deadline = Instant::now() + policy.timeout;
                    }
                    Existence::Unknown => live.call_mut().set_blind(true),
                    Existence::Stored(row) => {
                        self.reload(lock, row, usize::MAX, policy.if_idle, load_timeout).await?;
                        continue;
                    }
                }
            }
            if live.should_catch_up() {
                // If this fails, the write is refused and the call is reloaded.
                timeout_at(deadline, loader.catch_up(key, live)).await.ok();
            }
            if writer.is_backlog_full(live) {
                return Err(Error::store_too_slow());
            }

            live.mark_used();
            let (known_count, began) = (live.call().messages().len(), Instant::now());
            let Ok(result) = catch_unwind(AssertUnwindSafe(|| change(live))) else {
                lock.remove();
                return Err(Error::Internal("the request could not be processed"));
            };
            // A call whose first request is refused does not begin.
            if result.is_err() && live.row().is_none() && !live.backlog().is_flushing() {
                lock.remove();
                return result.map(|value| (value, false));
            }
            live.collect_changes();
            // The timeout is for the store, so the time that the change took does not count.
            deadline += began.elapsed();

            // The store is asked even if the change failed, since it may only have failed because this copy is stale.
            match self.save_and_verify(key, live, deadline).await {
                SaveState::Stale(row) => self.reload(lock, row, known_count, policy.if_idle, load_timeout).await?,
                SaveState::Pending => {
                    if !policy.timeout.is_zero() {
                        health.record_timeout();
                    }
                    self.flush_in_background(key, live);
                    return match result {
                        // Another replica may have what this copy lacks, such as the tool call that a result answers.
                        Err(Error::Call(_)) if live.is_shared() => Err(Error::store_too_slow()),
                        result => result.map(|value| (value, false)),
                    };
                }
                SaveState::Durable => {
                    health.record_success();
                    if live.needs_history()
                        && let Ok(Ok(history)) = timeout_at(deadline, loader.caller_history(key, live.caller())).await
                    {
                        live.set_history(history);
                    }
                    return result.map(|value| (value, !live.is_erased()));
                }
            }
        }
        lock.remove();
        Err(Error::Contended)
    }

    /// Asks admission about a call that was just started. A call that began on another replica is always accepted.
    async fn admit_if_new(&self, lock: &mut CallLock<'_>) -> Result<()> {
        // The call stays out of its slot until it is accepted, so that a cancelled request leaves nothing behind.
        let is_new = |live: &LiveCall| live.row().is_none() && !live.backlog().is_being_written();
        let Some(new) = lock.remove_if(is_new) else { return Ok(()) };
        let key = lock.key();
        if let Err(refusal) = self.0.admission.check_new_call(&key.tenant, self.0.cache.counts(&key.tenant)) {
            // A replica that has just restarted is both busy and slow, and most calls that look new to it are not.
            let limits = self.limits();
            let wait = if self.0.health.has_stalled() { limits.write_deadline() } else { limits.load_deadline() };
            let stored = timeout(wait, self.0.loader.row(key)).await;
            if !matches!(stored, Ok(Ok(Some(_)))) {
                return Err(refusal);
            }
        }
        lock.insert(new);
        Ok(())
    }

    /// Asks the store whether a call that looks new really is.
    ///
    /// This must come before any change. Otherwise a call that is in a payment on another replica would be answered
    /// as a new call, without its masks.
    async fn check_existence(&self, key: &CallKey, live: &mut LiveCall, deadline: Instant) -> Existence {
        match timeout_at(deadline, self.0.loader.row(key)).await {
            Ok(Ok(None)) => return Existence::New,
            Ok(Ok(Some(row))) if !live.backlog().is_being_written() => return Existence::Stored(row),
            // Either the row may be this copy's own, or the store did not answer. The first write decides.
            _ => live.collect_changes(),
        }
        match self.0.writer.save(key, live, deadline).await {
            _ if live.row().is_some() => Existence::New,
            SaveState::Stale(row) => Existence::Stored(row),
            SaveState::Durable | SaveState::Pending => Existence::Unknown,
        }
    }

    /// Replaces a stale copy with the store's. If that fails, the copy is dropped.
    async fn reload(
        &self,
        lock: &mut CallLock<'_>,
        row: CallRow,
        known_count: usize,
        if_idle: IfIdle,
        wait: Duration,
    ) -> Result<()> {
        let reloaded = timeout(wait, self.0.loader.reload(lock, row, known_count, if_idle)).await;
        reloaded.unwrap_or_else(|_| Err(Error::store_too_slow())).inspect_err(|_| drop(lock.remove()))
    }

    /// Writes the backlog. If there is nothing new to write, checks instead that this copy is still the latest.
    async fn save_and_verify(&self, key: &CallKey, live: &mut LiveCall, deadline: Instant) -> SaveState {
        // A write that an earlier request started does not show that this copy is the latest now.
        let starts_a_write = live.backlog().has_unsent();
        match self.0.writer.save(key, live, deadline).await {
            SaveState::Durable if !starts_a_write => {}
            state => return state,
        }
        match timeout_at(deadline, self.0.loader.row(key)).await {
            Ok(Ok(Some(row))) if live.head() == Some(row.head) => SaveState::Durable,
            Ok(Ok(Some(row))) if row.state == CallState::Erased && live.is_erased() => SaveState::Durable,
            Ok(Ok(Some(row))) => SaveState::Stale(row),
            _ => SaveState::Pending,
        }
    }

    /// Spawns a task that flushes the backlog, unless one is already running.
    fn flush_in_background(&self, key: &CallKey, live: &mut LiveCall) {
        if !live.backlog().is_empty() && !live.backlog().is_flushing() {
            live.set_flushing(true);
            self.spawn(self.clone().flush(key.clone()));
        }
    }

    /// Writes a call's backlog until it is empty, or until the call has ended or timed out.
    async fn flush(self, key: CallKey) {
        loop {
            let mut lock = self.lock(&key).await;
            let Some(live) = lock.get_mut() else { return };
            live.collect_changes();
            let state = self.0.writer.save(&key, live, Instant::now()).await;
            let is_durable = matches!(state, SaveState::Durable);
            if is_durable {
                self.0.health.record_success();
            }
            if is_durable || live.is_past_idle_timeout() {
                return live.set_flushing(false);
            }
            if let SaveState::Stale(row) = state {
                let reload = self.0.loader.reload(&mut lock, row, usize::MAX, IfIdle::Reopen);
                match timeout(self.limits().load_deadline(), reload).await {
                    Ok(Ok(())) => continue,
                    Ok(Err(Error::CallEnded | Error::UnknownCall)) => return drop(lock.remove()),
                    _ => {}
                }
            }
            // The lock is released first, so that the call's requests are served during the write.
            let write = lock.get().and_then(|live| live.backlog().pending_write());
            drop(lock);
            match write {
                Some(write) => drop(write.await),
                None => tokio::time::sleep(FAILED_WRITE_PAUSE).await,
            }
        }
    }
}
