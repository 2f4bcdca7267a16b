//! The end of a call, asked for or by idle time-out.

use std::collections::BTreeMap;

use jiff::Timestamp;
use tokio::time::timeout;

use super::cache::{Held, Key};
use super::calls::key;
use super::live::Live;
use super::loading::IfIdle;
use super::session::Terms;
use super::writer::Batch;
use super::{Error, Party, Result, Service};
use crate::call::{self, Turn};
use crate::config::Tenant;
use crate::profile::{self, CallRecord, EndedCall};
use crate::store::{CallRow, EndOutcome, Ending, EndingExtras};

/// How many times an end is tried on a call that keeps getting turns from other replicas.
const ATTEMPTS_MAX: usize = 8;

/// How a call is hung up.
#[derive(Debug, Clone, Default)]
pub struct Hangup {
    /// The last words, which no turn has carried.
    pub last: Turn,
    /// Metadata to add to the record.
    pub metadata: BTreeMap<String, String>,
    /// Leave no record.
    pub discard: bool,
}

impl Service {
    /// Ends a call and returns what is kept of it. A repeat, on any replica, returns the same.
    pub async fn end_call(&self, tenant: &Tenant, call_id: &str, hangup: Hangup) -> Result<Option<CallRecord>> {
        let key = key(tenant, call_id)?;
        if !hangup.discard {
            self.draft_record(&key, &hangup.last).await;
        }
        let ending = async {
            let mut held = self.calls.hold(&key).await;
            for _ in 0..ATTEMPTS_MAX {
                if let EndOutcome::Ended { record, .. } = self.try_to_end(&key, &mut held, &hangup).await? {
                    return Ok(record.map(|record| *record));
                }
            }
            Err(Error::Contended)
        };
        timeout(self.config.limits.end_deadline(), ending).await.map_err(|_| Error::store_too_slow())?
    }

    /// Ends a call that is past its deadline, unless a turn has come since `row` was read.
    pub(super) async fn end_idle_call(&self, key: &Key, row: &CallRow) -> Result<()> {
        let mut held = self.calls.hold(key).await;
        let terms = Terms { patience: self.config.limits.load_deadline(), if_idle: IfIdle::Refuse };
        // A turn that this replica has answered and not written yet still counts.
        if held.live.as_ref().is_some_and(|live| live.backlog.attended) {
            return Ok(());
        }
        let last_active =
            row.idle_at.checked_sub(self.config.agent_or_default(&row.agent).idle_timeout).unwrap_or(row.idle_at);
        let read = |live: &mut Live| {
            // Writing would put off the time-out. What is left to write was derived from the journal, or from a look-up.
            live.call.take_changes();
            live.backlog.discard_unsent();
            live.party = live.party_now();
            Ok(record(key, live, last_active))
        };
        let (record, _) = self.play(key, &mut held, terms, read).await?;
        let Some(live) = held.live.as_ref().filter(|live| live.row.as_ref().is_some_and(|own| own.head == row.head))
        else {
            return Ok(());
        };
        let ending = Ending { idle: true, ..ending(key, live, Some(&record)) };
        let extras =
            EndingExtras { erasure: live.asked_erasure(&record, false), resumption: Some(Batch::for_resumption(live)) };
        let outcome = self.store.end_call_with(&key.tenant, ending, &extras, Timestamp::now()).await?;
        if let EndOutcome::Ended { repeated, .. } = outcome {
            self.report_end(key, held.live.take().filter(|_| !repeated));
        }
        Ok(())
    }

    async fn try_to_end(&self, key: &Key, held: &mut Held<'_>, hangup: &Hangup) -> Result<EndOutcome> {
        // What comes with the hang-up belongs in the record even if a time-out has already written one.
        let brings_more = !hangup.metadata.is_empty() || !hangup.last.messages.as_slice().is_empty();
        let if_idle = if brings_more && !hangup.discard { IfIdle::Reopen } else { IfIdle::Refuse };
        let terms = Terms { patience: self.config.limits.end_deadline(), if_idle };
        let last_words = |live: &mut Live| {
            let metadata = live.party.metadata_with(&hangup.metadata)?;
            live.hear(hangup.last.clone())?;
            live.party = Party { metadata, ..live.party_now() };
            Ok(record(key, live, Timestamp::now()))
        };
        let outcome = match (self.play(key, held, terms, last_words).await, held.live.as_deref()) {
            (Ok((record, durable)), Some(live)) if durable || live.is_erased() => {
                let ending = ending(key, live, Some(&record).filter(|_| !hangup.discard));
                let extras = EndingExtras { erasure: live.asked_erasure(&record, hangup.discard), resumption: None };
                self.store.end_call_with(&key.tenant, ending, &extras, Timestamp::now()).await?
            }
            (Ok(_), _) => return Err(Error::store_too_slow()),
            (Err(Error::CallEnded), _) => self.end_again(key).await?,
            (Err(error), _) => return Err(error),
        };
        if let EndOutcome::Ended { repeated, .. } = outcome {
            self.report_end(key, held.live.take().filter(|_| !repeated));
        }
        Ok(outcome)
    }

    /// Finds the record of a call that has already ended, and makes an end by time-out final.
    async fn end_again(&self, key: &Key) -> Result<EndOutcome> {
        let row = self.store.call(&key.tenant, &key.call_id).await?.ok_or(Error::UnknownCall)?;
        let nobody = Party::default();
        let ending = Ending {
            call_id: &key.call_id,
            // No live call has this head, so one that was reopened meanwhile is not ended without its record.
            expected_head: Some(0),
            idle: false,
            record: None,
            caller: &nobody.identity,
            vouched: false,
            recognised: &nobody.recognised,
            policy: &self.config.agent_or_default(&row.agent).privacy,
            consent: &nobody.consent,
        };
        Ok(self.store.end_call(&key.tenant, ending, Timestamp::now()).await?)
    }
}

fn ending<'a>(key: &'a Key, live: &'a Live, record: Option<&'a CallRecord>) -> Ending<'a> {
    Ending {
        call_id: &key.call_id,
        expected_head: live.row.as_ref().map(|row| row.head),
        idle: false,
        record,
        caller: &live.party.identity,
        vouched: live.party.is_vouched(),
        recognised: &live.party.recognised,
        policy: &live.agent.privacy,
        consent: &live.party.consent,
    }
}

pub(super) fn record(key: &Key, live: &Live, ended_at: Timestamp) -> CallRecord {
    let action = |action: &call::Action| profile::Action {
        name: action.call.name.to_string(),
        status: action.status,
        ids: action.ids(),
    };
    let ended = EndedCall {
        call_id: key.call_id.to_string(),
        agent: live.agent.name.clone(),
        locale: live.call.setting().locale.tag().to_owned(),
        previous_call_id: live.party.previous_call_id.clone(),
        started_at: live.started_at,
        ended_at: ended_at.max(live.started_at),
        actions: live.call.actions().map(action).collect(),
        metadata: live.party.metadata.clone(),
    };
    live.with_draft(CallRecord::build(ended, live.facts_to_record()))
}
