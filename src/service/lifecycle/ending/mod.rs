//! Ends calls, on request or by idle time-out.

mod reported;

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
pub use reported::CallReport;
use tokio::time::timeout;

use crate::call::Turn;
use crate::config::{Config, Tenant};
use crate::profile::CallRecord;
use crate::service::calls::{
    CallKey, CallLock, CallTelemetry, CallerContext, Committer, IfIdle, LiveCall, WritePolicy,
};
use crate::service::jobs::Jobs;
use crate::service::{Error, Result};
use crate::store::{CallRow, EndOutcome, Ending, EndingExtras, Store};

/// How many times ending is tried on a call that keeps getting turns on other replicas.
const ATTEMPTS_MAX: usize = 8;

/// A request to end a call.
#[derive(Debug, Clone, Default)]
pub struct Hangup {
    /// The last messages, which no turn has carried.
    pub last: Turn,
    /// Metadata to add to the record.
    pub metadata: BTreeMap<String, String>,
    /// Whether to leave no record.
    pub discard: bool,
}

/// Builds a call's record, has the store end the call, and drops it from memory.
pub struct CallEnder {
    config: Arc<Config>,
    store: Store,
    committer: Committer,
    jobs: Jobs,
    telemetry: CallTelemetry,
}

impl CallEnder {
    pub fn new(config: Arc<Config>, store: Store, committer: Committer, jobs: Jobs, telemetry: CallTelemetry) -> Self {
        Self { config, store, committer, jobs, telemetry }
    }

    pub async fn end_call(&self, tenant: &Tenant, call_id: &str, hangup: Hangup) -> Result<Option<CallRecord>> {
        let key = CallKey::parse(tenant, call_id)?;
        if !hangup.discard {
            self.jobs.draft_record(&key, &hangup.last).await;
        }
        let ending = async {
            let mut lock = self.committer.lock(&key).await;
            for _ in 0..ATTEMPTS_MAX {
                if let EndOutcome::Ended { record, .. } = self.try_to_end(&mut lock, &hangup).await? {
                    return Ok(record.map(|record| *record));
                }
            }
            Err(Error::Contended)
        };
        timeout(self.config.limits.end_deadline(), ending).await.map_err(|_| Error::store_too_slow())?
    }

    /// Ends a call that has timed out, unless it has had a turn since `row` was read.
    pub async fn end_idle_call(&self, key: &CallKey, row: &CallRow) -> Result<()> {
        let loaded = timeout(self.config.limits.end_deadline(), self.committer.lock_loaded(key, IfIdle::Refuse)).await;
        let mut lock = loaded.map_err(|_| Error::store_too_slow())??;
        // The call is not idle if this replica has answered a turn that is still to be written.
        if lock.get().is_some_and(|live| live.backlog().is_flushing()) {
            return Ok(());
        }
        let last_active = row
            .idle_at
            .checked_sub(self.config.agent_at(&row.agent, row.started_at).idle_timeout)
            .unwrap_or(row.idle_at);
        let build_record = |live: &mut LiveCall| {
            // A write would postpone the time-out. Nothing is lost, because any change that is left was derived from
            // the journal or from the caller's history.
            live.discard_changes();
            live.finalise_caller(live.caller().metadata.clone());
            Ok(live.record(&key.call_id, last_active))
        };
        let policy = WritePolicy { timeout: self.config.limits.load_deadline(), if_idle: IfIdle::Refuse };
        let (record, _) = self.committer.commit(&mut lock, policy, build_record).await?;
        let Some(live) = lock.get().filter(|live| live.head() == Some(row.head)) else { return Ok(()) };
        let ending = Ending { idle: true, ..ending(key, live, Some(&record)) };
        let extras = EndingExtras {
            erasure: live.asked_erasure(&record, false),
            resumption: Some(live.encode_for_resumption()),
        };
        let result = self.store.end_call_with(&key.tenant, ending, &extras, Timestamp::now()).await?;
        self.remove_if_ended(&mut lock, &result);
        Ok(())
    }

    async fn try_to_end(&self, lock: &mut CallLock<'_>, hangup: &Hangup) -> Result<EndOutcome> {
        let key = lock.key();
        // Last messages and metadata belong in the record, even if a time-out has already written one.
        let brings_more = !hangup.metadata.is_empty() || !hangup.last.messages.as_slice().is_empty();
        let if_idle = if brings_more && !hangup.discard { IfIdle::Reopen } else { IfIdle::Refuse };
        let policy = WritePolicy { timeout: self.config.limits.end_deadline(), if_idle };
        let build_record = |live: &mut LiveCall| {
            let metadata = live.caller().metadata_with(&hangup.metadata)?;
            live.ingest(hangup.last.clone())?;
            live.finalise_caller(metadata);
            Ok(live.record(&key.call_id, Timestamp::now()))
        };
        let result = match (self.committer.commit(lock, policy, build_record).await, lock.get()) {
            (Ok((record, durable)), Some(live)) if durable || live.is_erased() => {
                let ending = ending(key, live, Some(&record).filter(|_| !hangup.discard));
                let extras = EndingExtras { erasure: live.asked_erasure(&record, hangup.discard), resumption: None };
                self.store.end_call_with(&key.tenant, ending, &extras, Timestamp::now()).await?
            }
            (Ok(_), _) => return Err(Error::store_too_slow()),
            (Err(Error::CallEnded), _) => self.end_again(key).await?,
            (Err(error), _) => return Err(error),
        };
        self.remove_if_ended(lock, &result);
        Ok(result)
    }

    /// Returns the record of a call that has already ended. If it ended by time-out, it can no longer be reopened.
    async fn end_again(&self, key: &CallKey) -> Result<EndOutcome> {
        let row = self.store.call(&key.tenant, &key.call_id).await?.ok_or(Error::UnknownCall)?;
        let nobody = CallerContext::default();
        let ending = Ending {
            call_id: &key.call_id,
            // No live call has this head. So if the call was reopened meanwhile, it is not ended without a record.
            expected_head: Some(0),
            idle: false,
            record: None,
            caller: &nobody.identity,
            vouched: false,
            recognised: &nobody.recognised,
            policy: &self.config.agent_at(&row.agent, row.started_at).privacy,
            consent: &nobody.consent,
        };
        Ok(self.store.end_call(&key.tenant, ending, Timestamp::now()).await?)
    }

    /// Drops an ended call from memory. Its totals are reported only by the request that ended it.
    fn remove_if_ended(&self, lock: &mut CallLock<'_>, result: &EndOutcome) {
        if let EndOutcome::Ended { repeated, .. } = result
            && let Some(mut live) = lock.remove().filter(|_| !repeated)
        {
            self.telemetry.end_call(lock.key(), &mut live);
        }
    }
}

fn ending<'a>(key: &'a CallKey, live: &'a LiveCall, record: Option<&'a CallRecord>) -> Ending<'a> {
    let caller = live.caller();
    Ending {
        call_id: &key.call_id,
        expected_head: live.head(),
        idle: false,
        record,
        caller: &caller.identity,
        vouched: caller.is_vouched(),
        recognised: &caller.recognised,
        policy: &live.agent().privacy,
        consent: &caller.consent,
    }
}
