//! Converts between a live call and its journal: rebuilds it from batches, and turns its changes into batches.

use std::collections::BTreeMap;

use super::LiveCall;
use crate::call::{Changes, Entry, Update};
use crate::config::Config;
use crate::heavy;
use crate::profile::{CallRecord, ConsentState, Identity};
use crate::service::Result;
use crate::service::calls::backlog::{Backlog, PendingWrite, WriteExtent};
use crate::service::calls::caller::{AnsweredBy, CallerContext};
use crate::service::calls::journal_format::Batch;
use crate::service::calls::status::HistoryLoss;
use crate::speech::{Fact, Locale, Source};
use crate::store::{CallRow, CallState, Journal};

// Reading.
impl LiveCall {
    /// Makes an empty call with the agent, the locale and the start time of a stored one.
    pub fn empty(config: &Config, row: &CallRow, caller: CallerContext) -> Self {
        let agent = config.agent_at(&row.agent, row.started_at).clone();
        let locale = Locale::parse(&row.locale).unwrap_or_else(|_| agent.locale.clone());
        Self::new(agent, locale, caller, row.started_at)
    }

    /// Rebuilds a call from its whole journal. If it was just reopened, `record` is what it left when it timed out.
    pub fn from_journal(config: &Config, journal: Journal, record: Option<&CallRecord>) -> Result<Self> {
        heavy::parse(journal.bytes(), || Self::rebuild(config, journal, record))
    }

    fn rebuild(config: &Config, journal: Journal, record: Option<&CallRecord>) -> Result<Self> {
        let batches = Batch::decode_all(&journal.entries)?;
        let caller = Batch::latest_caller(&batches).or_else(|| record.map(caller_of)).unwrap_or_default();
        let mut live = Self::empty(config, &journal.row, caller);
        let (timed_out, kept_protections) = (batches.last().is_none_or(|batch| batch.timed_out), !batches.is_empty());
        live.replay(batches);
        if timed_out {
            live.resume(record, kept_protections);
        }
        if journal.row.state == CallState::Erased {
            live.erase(0);
        }
        live.row = Some(journal.row);
        Ok(live)
    }

    /// Applies the batches that follow this copy's head.
    ///
    /// If they change the caller's identity, nothing is applied: the next write is then refused, and the call reloaded.
    pub fn catch_up(&mut self, journal: Journal) -> Result<()> {
        let batches = Batch::decode_all(&journal.entries)?;
        let caller = Batch::latest_caller(&batches);
        if caller.as_ref().is_some_and(|caller| caller.identity != self.caller.identity) {
            return Ok(());
        }
        heavy::parse(journal.bytes(), || self.replay(batches));
        self.row = Some(journal.row);
        if let Some(caller) = caller {
            self.set_caller_unjournalled(caller);
        }
        self.refresh_profile_lines();
        Ok(())
    }

    /// Erases this copy, because the store's row shows that the caller was erased.
    pub fn erase_to_match(&mut self, row: CallRow, known_count: usize) {
        self.erase(known_count);
        self.row = Some(row);
    }

    /// Replaces this stale copy with one that was just loaded.
    ///
    /// If both are the same call, the changes that only this copy had are carried over. Messages after the first
    /// `known_count` are not: they belong to the current request, which is about to be applied again.
    pub fn replace_with(&mut self, mut fresh: Self, is_same_call: bool, known_count: usize) {
        fresh.is_shared = fresh.loss.is_none();
        if is_same_call && !fresh.is_erased() {
            fresh.adopt_unsaved(self, known_count);
        }
        fresh.backlog.set_flushing(self.backlog.is_flushing());
        *self = fresh;
    }

    fn adopt_unsaved(&mut self, stale: &Self, known_count: usize) {
        // A stale copy that was never written came from a retried start, whose settings may be out of date. The start
        // of a payment is carried over all the same, so that masking never stops by accident.
        let is_carried =
            |entry: &&Entry| stale.row.is_some() || matches!(entry, Entry::Message(..) | Entry::Payment(true));
        self.call.adopt(&stale.call, stale.backlog.entries().iter().filter(is_carried).cloned().collect(), known_count);
        if stale.backlog.caller_changed() && stale.row.is_some() {
            let unsaved = &stale.caller;
            self.identify(unsaved.identity.clone(), unsaved.verified);
            self.update_caller(|caller| {
                caller.metadata.extend(unsaved.metadata.clone());
                if caller.consent.state != ConsentState::Refused
                    && unsaved.consent.updated_at >= caller.consent.updated_at
                {
                    (caller.consent, caller.answered_by) = (unsaved.consent.clone(), unsaved.answered_by);
                }
            });
            self.refresh_profile_lines();
        }
    }

    fn replay(&mut self, batches: Vec<Batch<'_>>) {
        // The links of a batch are written before it.
        for caller in batches.iter().filter_map(|batch| batch.caller.as_deref()) {
            if !self.linked.contains(&caller.identity) {
                self.linked.push(caller.identity.clone());
            }
        }
        self.usage.add_stored(batches.iter().flat_map(|batch| &batch.notes));
        self.call.replay(batches.into_iter().flat_map(|batch| batch.entries.into_owned()));
    }

    /// Gives a call that timed out the facts and the metadata of its record.
    ///
    /// The first release kept nothing of such a call, not even its instructions, so it gets the agent's.
    fn resume(&mut self, record: Option<&CallRecord>, kept_protections: bool) {
        self.call.resume();
        let facts = record.iter().flat_map(|record| &record.facts).take(self.agent.policy.limits.added_facts / 2);
        let facts = facts.map(|fact| Fact { source: Source::Profile, ..fact.clone() }).collect();
        let instructions = (!kept_protections).then(|| self.agent.instructions.clone());
        // This cannot fail: the instructions were checked at start-up, and the facts when they were first added.
        self.call.update(Update { instructions, facts, ..Update::default() }).ok();
        record.iter().for_each(|record| self.call.resume_fields(&record.fields));
        self.update_caller(|caller| caller.metadata.extend(record.iter().flat_map(|record| record.metadata.clone())));
        self.loss = Some(HistoryLoss::TimedOut);
    }
}

// Writing.
impl LiveCall {
    /// The call's row at the head that this copy has reached. `None` until the first write succeeds.
    pub fn row(&self) -> Option<&CallRow> {
        self.row.as_ref()
    }

    pub fn head(&self) -> Option<u64> {
        self.row.as_ref().map(|row| row.head)
    }

    pub fn backlog(&self) -> &Backlog {
        &self.backlog
    }

    /// Whether another replica has also written to this call.
    pub fn is_shared(&self) -> bool {
        self.is_shared
    }

    /// Whether to read the journal before changing the call. That is cheaper than a refused write and a reload.
    pub fn should_catch_up(&self) -> bool {
        self.is_shared && self.backlog.is_empty()
    }

    /// Moves the engine's latest changes to the backlog. An erased call drops them.
    pub fn collect_changes(&mut self) {
        let changes = self.call.take_changes();
        if self.is_erased() {
            self.backlog = Backlog::default();
        } else {
            self.backlog.add_changes(changes);
        }
    }

    /// Drops the changes that have not been written, unless a write is running.
    pub fn discard_changes(&mut self) {
        self.call.take_changes();
        self.backlog.discard_unless_in_flight();
    }

    /// Records whether a background task is responsible for writing the backlog.
    pub fn set_flushing(&mut self, is_flushing: bool) {
        self.backlog.set_flushing(is_flushing);
    }

    /// Encodes the next batch, and returns it with the part of the backlog that it covers.
    pub fn encode_backlog(&mut self, is_snapshot_due: bool) -> (String, WriteExtent) {
        let extent = self.backlog.next_extent(self.row.is_none(), is_snapshot_due);
        let entries = if extent.is_snapshot { self.call.snapshot().into() } else { self.backlog.entries().into() };
        let notes = self.usage.begin_write(extent.is_snapshot, extent.entry_count);
        let bytes = if extent.is_snapshot { self.call.bytes() } else { self.call.bytes_to_answer() };
        let batch = Batch::new(extent.has_caller.then_some(&self.caller), entries, notes);
        (heavy::parse(bytes, || batch.encode()), extent)
    }

    pub fn write_started(&mut self, write: PendingWrite, extent: WriteExtent) {
        self.backlog.begin_write(write, extent);
    }

    /// Records that the first write created the call. That proves that the call is new, so it is no longer blind.
    pub fn write_created(&mut self, row: CallRow) {
        self.call.set_blind(false);
        let head = self.row.insert(row).head;
        self.write_succeeded(head);
    }

    pub fn write_succeeded(&mut self, head: u64) {
        if let Some(row) = &mut self.row {
            (row.head, row.state) = (head, CallState::Live);
        }
        self.usage.confirm_write(self.backlog.confirm_write());
    }

    pub fn write_failed(&mut self) {
        self.backlog.requeue_write();
    }

    /// Whether the store timed the call out only because this copy's turns could not reach it.
    ///
    /// A time-out adds one to the head. Any more would be another replica's write, which this copy lacks.
    pub fn was_timed_out_while_talking(&self, row: &CallRow) -> bool {
        row.state == CallState::Idle && self.backlog.is_flushing() && self.head() == row.head.checked_sub(1)
    }

    /// Makes the next write reopen the call, and restore its whole journal from this copy.
    pub fn undo_time_out(&mut self, row: CallRow) {
        self.row = Some(row);
        self.backlog.add_changes(Changes { entries: Vec::new(), rewrite: true });
    }

    /// Encodes the batch that the call keeps when it times out, so that its protections still hold if it resumes.
    pub fn encode_for_resumption(&self) -> String {
        // A resumed call counts its messages from zero.
        let answered_by = self.caller.answered_by.map(|by| match by {
            AnsweredBy::Platform(_) => AnsweredBy::Platform(0),
            AnsweredBy::Caller => by,
        });
        // The metadata is left out. If it may be kept, the record has it.
        let caller = CallerContext { metadata: BTreeMap::new(), answered_by, ..self.caller.clone() };
        Batch::after_time_out(&caller, self.call.protections(), self.usage.notes_for_resumption()).encode()
    }
}

/// Recovers the caller's context from the record, for a call that timed out under the first release.
fn caller_of(record: &CallRecord) -> CallerContext {
    CallerContext {
        identity: Identity { phone: record.phone.clone(), ..Identity::default() },
        previous_call_id: record.previous_call_id.clone(),
        consent: record.consent.clone(),
        ..CallerContext::default()
    }
}
