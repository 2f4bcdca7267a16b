//! Reads calls, and their callers' histories, from the store.

use std::sync::Arc;

use jiff::Timestamp;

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
}

impl Loader {
    pub fn new(config: Arc<Config>, store: Store) -> Self {
        Self { config, store }
    }

    /// Reads a call's row, without its journal.
    pub async fn row(&self, key: &CallKey) -> Result<Option<CallRow>> {
        Ok(self.store.call(&key.tenant, &key.call_id).await?)
    }

    /// Rebuilds a call from its journal, and looks up its caller's history.
    pub async fn load(&self, key: &CallKey, if_idle: IfIdle) -> Result<Box<LiveCall>> {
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
        let mut live = Box::new(LiveCall::from_journal(&self.config, journal, record.as_ref())?);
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
        key: &CallKey,
        stale: &mut LiveCall,
        row: CallRow,
        known_count: usize,
        if_idle: IfIdle,
    ) -> Result<()> {
        let is_same_call = stale.row().is_some() || self.store.started_by(&key.tenant, &row, stale.first_identity());
        if row.state == CallState::Erased && is_same_call {
            stale.erase_to_match(row, known_count);
        } else {
            stale.replace_with(*self.load(key, if_idle).await?, is_same_call, known_count);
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
