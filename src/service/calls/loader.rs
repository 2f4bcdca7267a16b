//! Reads calls, and their callers' histories, from the store.

use std::sync::Arc;

use jiff::Timestamp;
use tokio::sync::Semaphore;
use tokio::task::spawn_blocking;
use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;

use super::cache::CallLock;
use super::caller::CallerContext;
use super::history::{CallerHistory, PreviousCall};
use super::key::CallKey;
use super::live::LiveCall;
use crate::config::Config;
use crate::profile::Identity;
use crate::service::{Error, Result};
use crate::store::{CallRow, CallState, Store};

/// What to do with a call that has ended by idle time-out.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum IfIdle {
    Reopen,
    Refuse,
}

/// Loads calls into memory, and brings a copy that has fallen behind up to date.
#[derive(Clone)]
pub struct Loader {
    config: Arc<Config>,
    store: Store,
    /// The loads that may run at once. After a restart every call needs one, and together they would take every
    /// connection and finish none in time.
    permits: Arc<Semaphore>,
}

impl Loader {
    pub fn new(config: Arc<Config>, store: Store) -> Self {
        let permits = Arc::new(Semaphore::new(config.server.database_connections.get().div_ceil(2)));
        Self { config, store, permits }
    }

    /// Reads a call's row, without its journal.
    pub async fn row(&self, key: &CallKey) -> Result<Option<CallRow>> {
        Ok(self.store.call(&key.tenant, &key.call_id).await?)
    }

    /// Loads the call, unless it is in memory. See [`Self::load`] for what cancelling this does.
    pub async fn load_if_absent(&self, lock: &mut CallLock<'_>, if_idle: IfIdle) -> Result<()> {
        if lock.is_empty() {
            let live = self.load(lock, if_idle, 0).await?;
            lock.insert(live);
        }
        Ok(())
    }

    /// Loads a copy that has reached `head_min`.
    ///
    /// The load goes on if this is cancelled, and the call's next request takes it over. So no work is lost when a
    /// replica is too busy, or a call too large, to load within a request's deadline.
    async fn load(&self, lock: &mut CallLock<'_>, if_idle: IfIdle, head_min: u64) -> Result<Box<LiveCall>> {
        // An earlier request's failure says nothing about the present.
        if let Some(Ok(live)) = lock.finish_load().await
            && live.head() >= Some(head_min)
        {
            return Ok(live);
        }
        let (loader, key) = (self.clone(), lock.key().clone());
        lock.begin_load(AbortOnDropHandle::new(tokio::spawn(async move {
            let permit = timeout(loader.config.limits.end_deadline(), loader.permits.acquire()).await;
            let _permit = permit.map_err(|_| Error::store_too_slow())?;
            loader.rebuild(&key, if_idle).await
        })));
        lock.finish_load().await.unwrap_or(Err(Error::Internal("a load was lost")))
    }

    /// Rebuilds a call from its journal, and looks up its caller's history.
    async fn rebuild(&self, key: &CallKey, if_idle: IfIdle) -> Result<Box<LiveCall>> {
        let mut journal = self.store.journal(&key.tenant, &key.call_id, 0).await?.ok_or(Error::UnknownCall)?;
        let mut record = None;
        if journal.row.state == CallState::Idle && if_idle == IfIdle::Reopen {
            let now = Timestamp::now();
            let agent = self.config.agent_at(&journal.row.agent, journal.row.started_at);
            let idle_at = now.checked_add(agent.idle_timeout).unwrap_or(now);
            record = self.store.reopen_call(&key.tenant, &key.call_id, idle_at, now).await?.record;
            journal = self.store.journal(&key.tenant, &key.call_id, 0).await?.ok_or(Error::UnknownCall)?;
        }
        if matches!(journal.row.state, CallState::Ended | CallState::Idle) {
            return Err(Error::CallEnded);
        }
        // After a restart, loads would keep the async workers from the calls that are already back.
        let config = self.config.clone();
        let rebuilt = spawn_blocking(move || LiveCall::from_journal(&config, journal, record.as_ref()).map(Box::new));
        let mut live = rebuilt.await.map_err(|_| Error::Internal("the call could not be loaded"))??;
        if !live.is_erased() {
            live.set_history(self.caller_history(key, live.caller()).await?);
        }
        Ok(live)
    }

    /// Applies the batches that other replicas have appended.
    ///
    /// If the journal was replaced or the call has ended, this does nothing, and the next write is refused.
    pub async fn catch_up(&self, key: &CallKey, live: &mut LiveCall) -> Result<()> {
        let Some(head) = live.head() else { return Ok(()) };
        let journal = self.store.journal(&key.tenant, &key.call_id, head).await?.ok_or(Error::UnknownCall)?;
        if journal.row.state == CallState::Live && journal.continues(head) { live.catch_up(journal) } else { Ok(()) }
    }

    /// Reloads a call after the store refused a write and returned `row`. See [`LiveCall::replace_with`].
    pub async fn reload(
        &self,
        lock: &mut CallLock<'_>,
        row: CallRow,
        known_count: usize,
        if_idle: IfIdle,
    ) -> Result<()> {
        let (key, stale) = (lock.key(), lock.loaded()?);
        let is_same_call = stale.row().is_some() || self.store.started_by(&key.tenant, &row, stale.first_identity());
        if row.state == CallState::Erased && is_same_call {
            stale.erase_to_match(row, known_count);
            lock.cancel_load();
        } else {
            let fresh = self.load(lock, if_idle, row.head).await?;
            lock.loaded()?.replace_with(*fresh, is_same_call, known_count);
        }
        Ok(())
    }

    /// Whether a call was started with these identifiers.
    pub fn was_started_by(&self, key: &CallKey, live: &LiveCall, caller: &Identity) -> bool {
        let by_row = live.row().map(|row| self.store.started_by(&key.tenant, row, caller));
        by_row.unwrap_or_else(|| live.first_identity() == caller)
    }

    /// Reads what earlier calls left under a caller's identifiers.
    pub async fn caller_history(&self, key: &CallKey, caller: &CallerContext) -> Result<CallerHistory> {
        let mut candidates = self.store.candidates(&key.tenant, &caller.identity, Timestamp::now()).await?;
        if let Some(tenant) = self.config.tenant(&key.tenant) {
            tenant.retention.hide_barred(&mut candidates);
        }
        let previous_id = caller.previous_call_id.as_deref().filter(|id| *id != &*key.call_id);
        let previous_call = match previous_id.filter(|_| candidates.objection.is_none()) {
            Some(call_id) => self.previous_call(&CallKey::new(&key.tenant, call_id)).await?,
            None => None,
        };
        let previous_call = previous_call.filter(|previous| previous.may_be_shown_to(caller, &candidates));
        Ok(CallerHistory { candidates, previous_call })
    }

    /// Builds the record that a call would leave if it ended now, whichever replica serves it. `None` unless it is live.
    pub async fn call_in_progress(&self, key: &CallKey) -> Result<Option<PreviousCall>> {
        let journal = self.store.journal(&key.tenant, &key.call_id, 0).await?;
        let Some(journal) = journal.filter(|journal| journal.row.state == CallState::Live) else { return Ok(None) };
        let live = LiveCall::from_journal(&self.config, journal, None)?;
        let mut record = live.record(&key.call_id, Timestamp::now());
        record.expires_at = live.agent().privacy.expiry(record.ended_at);
        let CallerContext { identity, recognised, consent, .. } = live.caller_with_spoken_consent();
        (record.phone, record.profile_id, record.consent) = (identity.phone.clone(), recognised.profile_id, consent);
        Ok(Some(PreviousCall { record, identity }))
    }

    async fn previous_call(&self, key: &CallKey) -> Result<Option<PreviousCall>> {
        // In a transfer, the first leg is often still live when the second begins.
        if let Some(live) = self.call_in_progress(key).await? {
            return Ok(Some(live));
        }
        let Some(mut record) = self.store.call_record(&key.tenant, &key.call_id, Timestamp::now()).await? else {
            return Ok(None);
        };
        if let Some(tenant) = self.config.tenant(&key.tenant) {
            tenant.retention.apply_to_record(&mut record);
        }
        let (phone, profile_id) = (record.phone.clone(), record.profile_id.clone());
        Ok(Some(PreviousCall { record, identity: Identity { phone, profile_id, ..Identity::default() } }))
    }
}
