//! The end of a call: one transaction writes its record, merges it into a profile and deletes the journal.
//!
//! The decisions are made by `profile::CallEnd`. This file reads what they need and writes their results.

use std::slice;

use jiff::Timestamp;

use super::calls::{CallRow, CallState, Identified, lock_name};
use super::profiles::{ChangeKind, Mark};
use super::sql::{args, sql};
use super::subject::{filter_subjects, is_id, is_profile_id};
use super::transaction::{Transaction, transact};
use super::{Result, Store, new_id};
use crate::profile::{
    AskedErasure, CallEnd, CallRecord, Consent, ErasureCause, ErasureDecision, ErasureRequest, Identity, MergeStep,
    Objection, Policy, Profile, Recognised, StoredData,
};

/// How a call ends.
#[derive(Debug, Clone, Copy)]
pub struct Ending<'a> {
    /// The call.
    pub call_id: &'a str,
    /// The head that the record was built from. `None` ends the call whatever its head is.
    pub expected_head: Option<u64>,
    /// Whether it timed out, and so may be reopened.
    pub idle: bool,
    /// The record to keep. The policy is applied to it, and it is merged with the record of an earlier time-out.
    pub record: Option<&'a CallRecord>,
    /// The identifiers that the platform gave.
    pub caller: &'a Identity,
    /// Whether the platform vouched for the caller.
    pub vouched: bool,
    /// Who the caller was recognised as.
    pub recognised: &'a Recognised,
    /// The agent's policy.
    pub policy: &'a Policy,
    /// The notice and the caller's answer. A refusal leaves no record.
    pub consent: &'a Consent,
}

/// What the service adds to an [`Ending`].
#[derive(Debug, Clone, Default)]
pub(crate) struct EndingExtras {
    /// The erasure that the call asks for.
    pub erasure: Option<AskedErasure>,
    /// The journal entry from which a call that timed out resumes.
    pub resumption: Option<String>,
}

/// The outcome of ending a call.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum EndOutcome {
    /// The call has ended.
    Ended {
        /// The stored record, with its profile's id. `None` if no record may be kept, or if it has been erased.
        record: Option<Box<CallRecord>>,
        /// Whether it had already ended.
        repeated: bool,
    },
    /// Nothing was written, because the call has another head.
    Behind(CallRow),
}

impl<'a> Ending<'a> {
    fn call_end(&self) -> CallEnd<'a> {
        let Self { caller, vouched, recognised, policy, consent, .. } = *self;
        CallEnd { caller, vouched, recognised, policy, consent }
    }
}

impl Store {
    /// Ends a call. Repeating this, on any replica, still leaves only one record.
    ///
    /// A refusal counts as the platform's: it erases a fully recognised caller, and otherwise waits for review.
    pub async fn end_call(&self, tenant: &str, ending: Ending<'_>, now: Timestamp) -> Result<EndOutcome> {
        let erasure = ending.call_end().platform_refusal();
        self.end_call_with(tenant, ending, &EndingExtras { erasure, resumption: None }, now).await
    }

    pub(crate) async fn end_call_with(
        &self,
        tenant: &str,
        ending: Ending<'_>,
        extras: &EndingExtras,
        now: Timestamp,
    ) -> Result<EndOutcome> {
        let recognised = ending.recognised.profile_id.as_ref().map(Identity::of_profile).unwrap_or_default();
        let subjects = [ending.caller, &recognised].map(|identity| self.hasher.identity(tenant, identity)).concat();
        let locks = [subjects.as_slice(), &[lock_name(tenant, ending.call_id)]].concat();
        transact!(self, tenant, now, locks, |tx| tx.end_call(ending, extras, &subjects))
    }
}

impl Transaction<'_> {
    async fn end_call(&mut self, ending: Ending<'_>, extras: &EndingExtras, subjects: &[String]) -> Result<EndOutcome> {
        let asked = extras.erasure.as_ref();
        let linked = self.call_subjects(ending.call_id).await?;
        self.lock(&linked).await?;
        let call = self.lock_call(ending.call_id).await?;
        let (state, record) = match call.state {
            CallState::Live if ending.expected_head.is_some_and(|head| head != call.head) => {
                return Ok(EndOutcome::Behind(call));
            }
            CallState::Ended => (CallState::Ended, self.record(call.record_id.as_deref()).await?),
            CallState::Erased => self.end_erased(ending, asked, subjects).await?,
            CallState::Idle => {
                self.end_live_or_idle(&call, Ending { record: None, ..ending }, asked, &linked, subjects).await?
            }
            CallState::Live => self.end_live_or_idle(&call, ending, asked, &linked, subjects).await?,
        };
        let state = if ending.idle { state } else { CallState::Ended };
        if state != call.state {
            let record_id = record.as_ref().map(|record| record.id.as_str());
            self.close_calls(slice::from_ref(&call.call_id), state, record_id).await?;
            if let Some(entry) = extras.resumption.as_ref().filter(|_| state == CallState::Idle) {
                self.insert_resume_entry(&call.call_id, entry).await?;
            }
        }
        let repeated = matches!(call.state, CallState::Ended | CallState::Idle);
        Ok(EndOutcome::Ended { record: record.map(Box::new), repeated })
    }

    /// Ends a call whose caller was erased. It stores nothing except, in some cases, the caller's objection.
    async fn end_erased(
        &mut self,
        ending: Ending<'_>,
        asked: Option<&AskedErasure>,
        subjects: &[String],
    ) -> Result<(CallState, Option<CallRecord>)> {
        if ending.call_end().objects_after_erasure(asked) {
            self.mark(subjects, Mark::Refused).await?;
        }
        Ok((CallState::Erased, None))
    }

    /// Stores the record or handles the refusal. Returns the state that the call gets if it timed out, and its record.
    async fn end_live_or_idle(
        &mut self,
        call: &CallRow,
        ending: Ending<'_>,
        asked: Option<&AskedErasure>,
        linked: &[String],
        subjects: &[String],
    ) -> Result<(CallState, Option<CallRecord>)> {
        let facts = ending.record.into_iter().flat_map(|record| &record.facts);
        let said = facts.filter_map(Identity::of_fact).flat_map(|identity| self.subjects(&identity));
        let all: Vec<String> = subjects.iter().cloned().chain(said).collect();
        if self.link(call, linked, &all).await? == Identified::Erased {
            return self.end_erased(ending, asked, subjects).await;
        }

        let earlier = self.record(call.record_id.as_deref()).await?;
        let earlier_profile = earlier.as_ref().and_then(|record| record.profile_id.as_deref());
        let earlier_subject = earlier_profile.map(|id| self.hasher.profile_id(self.tenant, id));
        let profiles = self.writable_profiles(&[subjects, earlier_subject.as_slice()].concat()).await?;
        let name = ending.record.and_then(CallRecord::name);
        let call_end = ending.call_end();
        let filing = call_end.filing(name, &profiles, earlier_profile);
        let target = filing.profile();

        if call_end.is_refused() {
            if !self.is_on_hold(&[linked, &all].concat()).await? {
                if let Some(earlier) = &earlier {
                    self.reopen_earlier_items(earlier).await?;
                }
                self.remove_records(call.record_id.as_slice(), ChangeKind::RecordErased).await?;
            }
            self.scrub = true;
            let is_erased = match asked {
                Some(asked) => self.erase_or_file_request(call, call_end, asked, subjects, target).await?,
                None => false,
            };
            return Ok((if is_erased { CallState::Erased } else { CallState::Idle }, None));
        }
        // A call that timed out under schema version 1 has lost its caller's ids, but its linked subjects remain.
        let known = if earlier.is_none() && ending.caller.is_empty() { linked } else { subjects };
        let record = match ending.record {
            Some(record) if self.apply_consent(call_end, known, target).await? => record,
            _ => return Ok((CallState::Idle, earlier)),
        };

        let draft = CallRecord { id: new_id(), call_id: call.call_id.clone(), ..record.clone() };
        let mut record = call_end.record(draft, earlier.clone(), self.now);
        let blank = Profile { id: new_id(), created_at: self.now, ..Profile::default() };
        record.profile_id = match call_end.merge(&record, &filing, &profiles, earlier_profile, blank) {
            Some(merge) => Some(self.save_merge(merge.target, merge.steps).await?),
            None => None,
        };
        let applied = earlier.as_ref().map_or(&[][..], |earlier| &earlier.closures);
        self.close_earlier_items(&mut record, applied).await?;
        self.save_record(&record).await?;
        self.index_record(&record, earlier.is_some(), &[linked, &all].concat()).await?;
        if let Some(id) = record.profile_id.as_ref().filter(|_| ending.idle) {
            self.link(call, &all, &[self.hasher.profile_id(self.tenant, id)]).await?;
        }
        Ok((CallState::Idle, Some(record)))
    }

    /// Erases the caller, or files a request for review. Returns whether they were erased.
    async fn erase_or_file_request(
        &mut self,
        call: &CallRow,
        call_end: CallEnd<'_>,
        asked: &AskedErasure,
        subjects: &[String],
        target: Option<&Profile>,
    ) -> Result<bool> {
        let person = self.expand_person(subjects.to_vec(), target.cloned().into_iter().collect()).await?;
        let is_restricted = person.profiles.iter().any(|profile| profile.restricted)
            || self.objection(subjects, target.is_some()).await? == Some(Objection::Restricted);
        let is_empty = self.profiles(subjects).await?.is_empty()
            && self.unfiled_records(subjects, Timestamp::MAX).await?.is_empty();
        let is_on_hold = self.is_on_hold(&person.subjects).await?;
        if let ErasureDecision::Review(reason) =
            call_end.decide_erasure(asked, StoredData { is_restricted, is_on_hold, is_empty })
        {
            self.file_request(call, ErasureRequest { reason, ..asked.request.clone() }).await?;
            return Ok(false);
        }
        let (actor, action) = match asked.cause {
            ErasureCause::PlatformRefusal => ("platform", "EndCall/consent_refused"),
            ErasureCause::SpokenOrder | ErasureCause::LikelyRequest => ("caller", "EndCall/spoken_order"),
        };
        // A caller on a withheld number has no identifier under which to store the refusal.
        if !person.subjects.is_empty() {
            self.erase(person, true, actor, action).await?;
        }
        Ok(true)
    }

    /// Lifts the marks that the caller's consent cancels, then tells whether the call leaves a record.
    async fn apply_consent(
        &mut self,
        call_end: CallEnd<'_>,
        subjects: &[String],
        target: Option<&Profile>,
    ) -> Result<bool> {
        if call_end.lifts_objection(target) {
            self.record_consent(&filter_subjects(subjects, is_id)).await?;
        }
        let known_by_id = target.is_some_and(|profile| profile.has_id_of(call_end.caller));
        Ok(call_end.keeps_record(target, self.objection(subjects, known_by_id).await?))
    }

    /// Writes the profiles that a merge changed, and returns the id of the target.
    async fn save_merge(&mut self, mut target: Profile, steps: Vec<MergeStep>) -> Result<String> {
        for step in steps {
            match step {
                MergeStep::Absorb(source_id) => {
                    // Records can only be moved to a profile that is already stored.
                    if target.revision == 0 {
                        self.save_profile(&mut target).await?;
                    }
                    self.remove_absorbed(&source_id, &target.id).await?;
                }
                MergeStep::Recount(mut profile) => self.save_profile(&mut profile).await?,
            }
        }
        self.save_profile(&mut target).await?;
        Ok(target.id)
    }

    /// Makes a record without a profile reachable by every identifier of its call.
    async fn index_record(&mut self, record: &CallRecord, continued: bool, subjects: &[String]) -> Result<()> {
        if record.profile_id.is_none() {
            let sql = sql!(
                self.dialect,
                "INSERT INTO record_subjects (record_id, subject)
                 SELECT $1, value FROM {LIST_ROWS}($2) AS value WHERE true ON CONFLICT DO NOTHING"
            );
            self.execute(&sql, args![&record.id, filter_subjects(subjects, |subject| !is_profile_id(subject))]).await?;
        } else if continued {
            self.execute("DELETE FROM record_subjects WHERE record_id = $1", args![&record.id]).await?;
        }
        Ok(())
    }
}
