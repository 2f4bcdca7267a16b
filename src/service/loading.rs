//! Brings a call into memory from the store, and a copy that fell behind up to date.

use jiff::Timestamp;

use super::cache::Key;
use super::live::Live;
use super::writer::Batch;
use super::{Error, Party, Result, Service};
use crate::call::Entry;
use crate::config::Config;
use crate::profile::{CallRecord, ConsentState, Identity};
use crate::speech::Locale;
use crate::store::{CallRow, CallState, Journal};

/// What to do with a call that has ended by idle time-out.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum IfIdle {
    Reopen,
    Refuse,
}

impl Service {
    /// Reads a call from its journal.
    pub(super) async fn load(&self, key: &Key, if_idle: IfIdle) -> Result<Box<Live>> {
        let mut journal = self.store.journal(&key.tenant, &key.call_id, 0).await?.ok_or(Error::UnknownCall)?;
        let mut record = None;
        if journal.row.state == CallState::Idle && if_idle == IfIdle::Reopen {
            let now = Timestamp::now();
            let idle_at = now.checked_add(self.config.agent_or_default(&journal.row.agent).idle_timeout).unwrap_or(now);
            record = self.store.reopen_call(&key.tenant, &key.call_id, idle_at, now).await?.record;
            journal = self.store.journal(&key.tenant, &key.call_id, 0).await?.ok_or(Error::UnknownCall)?;
        }
        if matches!(journal.row.state, CallState::Ended | CallState::Idle) {
            return Err(Error::CallEnded);
        }
        let mut live = Self::rebuild(&self.config, journal, record.as_ref())?;
        if !live.is_erased() {
            live.set_past(self.look_up(key, &live.party).await?);
        }
        Ok(live)
    }

    pub(super) fn rebuild(
        config: &Config,
        Journal { row, entries }: Journal,
        record: Option<&CallRecord>,
    ) -> Result<Box<Live>> {
        let batches = entries.iter().map(|entry| Batch::decode(entry)).collect::<Result<Vec<_>>>()?;
        let party = batches.iter().rev().find_map(|batch| batch.party.as_deref()).cloned();
        let agent = config.agent_or_default(&row.agent).clone();
        let locale = Locale::parse(&row.locale).unwrap_or_else(|_| agent.locale.clone());
        let mut live =
            Live::new(agent, locale, party.or_else(|| record.map(party_of)).unwrap_or_default(), row.started_at);
        let (resumes, kept_protections) = (batches.last().is_none_or(|batch| batch.timed_out), !batches.is_empty());
        live.account.read(&batches);
        live.call.replay(batches.into_iter().flat_map(|batch| batch.entries.into_owned()));
        if resumes {
            live.restart(record, kept_protections);
        }
        if row.state == CallState::Erased {
            live.erase(0);
        }
        live.row = Some(row);
        Ok(Box::new(live))
    }

    /// Applies the entries that other replicas have added. If more than that has happened, the next write finds out.
    pub(super) async fn catch_up(&self, key: &Key, live: &mut Live) -> Result<()> {
        let Some(head) = live.row.as_ref().map(|row| row.head) else { return Ok(()) };
        let journal = self.store.journal(&key.tenant, &key.call_id, head).await?.ok_or(Error::UnknownCall)?;
        if journal.row.state != CallState::Live || !journal.continues(head) {
            return Ok(());
        }
        let batches = journal.entries.iter().map(|entry| Batch::decode(entry)).collect::<Result<Vec<_>>>()?;
        let party = batches.iter().rev().find_map(|batch| batch.party.as_deref()).cloned();
        if party.as_ref().is_some_and(|party| party.identity != live.party.identity) {
            return Ok(());
        }
        live.account.read(&batches);
        live.call.replay(batches.into_iter().flat_map(|batch| batch.entries.into_owned()));
        live.row = Some(journal.row);
        if let Some(party) = party {
            live.party = party;
        }
        live.show_profile();
        Ok(())
    }

    /// Replaces a copy that the store has moved on from, and carries over what only that copy had.
    ///
    /// Its first `known_count` messages came before the request in hand, which will be played again.
    pub(super) async fn recover(
        &self,
        key: &Key,
        stale: &mut Box<Live>,
        row: CallRow,
        known_count: usize,
        if_idle: IfIdle,
    ) -> Result<()> {
        let is_same_call = stale.row.is_some() || self.store.started_by(&key.tenant, &row, stale.first_identity());
        if row.state == CallState::Erased && is_same_call {
            stale.erase(known_count);
            stale.row = Some(row);
            return Ok(());
        }
        let mut fresh = self.load(key, if_idle).await?;
        fresh.shared = fresh.loss.is_none();
        if is_same_call && !fresh.is_erased() {
            let mut unsaved = std::mem::take(&mut stale.backlog.entries);
            // A start that was only a retry must not put the first settings back. A payment is never lost that way.
            unsaved.retain(|entry| stale.row.is_some() || matches!(entry, Entry::Message(..) | Entry::Payment(true)));
            fresh.call.adopt(&stale.call, unsaved, known_count);
            if stale.backlog.party_changed && stale.row.is_some() {
                fresh.identify(stale.party.identity.clone(), stale.party.verified);
                fresh.party.metadata.append(&mut stale.party.metadata);
                if fresh.party.consent.state != ConsentState::Refused
                    && stale.party.consent.updated_at >= fresh.party.consent.updated_at
                {
                    fresh.party.consent = stale.party.consent.clone();
                    fresh.party.answered_by = stale.party.answered_by;
                }
                fresh.backlog.party_changed = true;
                fresh.show_profile();
            }
        }
        fresh.backlog.attended = stale.backlog.attended;
        *stale = fresh;
        Ok(())
    }
}

/// What its record tells of the caller, for a call that version 1 timed out without keeping its protections.
fn party_of(record: &CallRecord) -> Party {
    Party {
        identity: Identity { phone: record.phone.clone(), ..Identity::default() },
        previous_call_id: record.previous_call_id.clone(),
        consent: record.consent.clone(),
        ..Party::default()
    }
}
