//! The end of a call: one transaction writes its record, merges it into a profile and deletes the journal.

use std::slice;

use jiff::Timestamp;

use super::calls::lock_name;
use super::consent::Mark;
use super::session::{Session, transact};
use super::sql::args;
use super::subject::{is_id, is_profile_id, those};
use super::{CallRow, CallState, ChangeKind, Identified, Result, Store, new_id};
use crate::profile::{
    self, AskedErasure, CallRecord, Consent, ConsentState, Disclosure, ErasureCause, ErasureRequest, Filing, Identity,
    Objection, Policy, Profile, Recognised,
};

/// How a call ends.
#[derive(Debug, Clone, Copy)]
pub struct Ending<'a> {
    /// The call.
    pub call_id: &'a str,
    /// The head that the record was made from. `None` ends the call wherever it is.
    pub expected_head: Option<u64>,
    /// Whether it timed out, and so may be reopened.
    pub idle: bool,
    /// What to keep. The store applies the policy to it, and continues the record of an earlier time-out.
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
        /// What is kept of it, with its profile's id. `None` if nothing may be, or if it was erased since.
        record: Option<Box<CallRecord>>,
        /// Whether it had already ended.
        repeated: bool,
    },
    /// Nothing was written, because the call has another head.
    Behind(CallRow),
}

impl Store {
    /// Ends a call. However often and wherever it is repeated, there is one record.
    ///
    /// A refusal is taken as the platform's: it erases a fully recognised caller, and otherwise waits for review.
    pub async fn end_call(&self, tenant: &str, ending: Ending<'_>, now: Timestamp) -> Result<EndOutcome> {
        let erasure = (ending.consent.state == ConsentState::Refused).then(|| AskedErasure {
            cause: ErasureCause::PlatformRefusal,
            is_recognised: ending.recognised.disclosure == Disclosure::Full
                || (ending.vouched && ending.caller.has_id()),
            is_discarded: false,
            request: ErasureRequest { caller: ending.caller.clone(), ..ErasureRequest::default() },
        });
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
        transact!(self, tenant, now, locks, |session| session.end_call(ending, extras, &subjects))
    }
}

impl Session<'_> {
    async fn end_call(&mut self, ending: Ending<'_>, extras: &EndingExtras, subjects: &[String]) -> Result<EndOutcome> {
        let asked = extras.erasure.as_ref();
        let linked = self.call_subjects(ending.call_id).await?;
        self.lock(&linked).await?;
        let call = self.held_call(ending.call_id).await?;
        let (state, record) = match call.state {
            CallState::Live if ending.expected_head.is_some_and(|head| head != call.head) => {
                return Ok(EndOutcome::Behind(call));
            }
            CallState::Ended => (CallState::Ended, self.record(call.record_id.as_deref()).await?),
            CallState::Erased => self.end_erased(ending, asked, subjects).await?,
            CallState::Idle => {
                self.end_open(&call, Ending { record: None, ..ending }, asked, &linked, subjects).await?
            }
            CallState::Live => self.end_open(&call, ending, asked, &linked, subjects).await?,
        };
        let state = if ending.idle { state } else { CallState::Ended };
        if state != call.state {
            let record_id = record.as_ref().map(|record| record.id.as_str());
            self.close_calls(slice::from_ref(&call.call_id), state, record_id).await?;
            if let Some(entry) = extras.resumption.as_ref().filter(|_| state == CallState::Idle) {
                self.leave_for_resumption(&call.call_id, entry).await?;
            }
        }
        let repeated = matches!(call.state, CallState::Ended | CallState::Idle);
        Ok(EndOutcome::Ended { record: record.map(Box::new), repeated })
    }

    /// An erased call leaves nothing, except an objection that needs no review.
    async fn end_erased(
        &mut self,
        ending: Ending<'_>,
        asked: Option<&AskedErasure>,
        subjects: &[String],
    ) -> Result<(CallState, Option<CallRecord>)> {
        if asked.is_some_and(|asked| asked.review_reason(ending.policy, false).is_none()) {
            self.mark(subjects, Mark::Refused).await?;
        }
        Ok((CallState::Erased, None))
    }

    /// Returns the state that a time-out leaves the call in, and its record.
    async fn end_open(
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
        let filing = match profile::file(ending.caller, ending.vouched, ending.recognised, name, &profiles) {
            Filing::Unfiled => (profiles.iter().find(|profile| Some(profile.id.as_str()) == earlier_profile))
                .map_or(Filing::Unfiled, |profile| Filing::Into { profile, trusted: false }),
            filing => filing,
        };
        let target = if let Filing::Into { profile, .. } = filing { Some(profile) } else { None };

        if ending.consent.state == ConsentState::Refused {
            self.remove_records(call.record_id.as_slice(), ChangeKind::RecordErased).await?;
            self.scrub = true;
            let is_erased = match asked {
                Some(asked) => self.erase_or_refer(call, ending, asked, subjects, target).await?,
                None => false,
            };
            return Ok((if is_erased { CallState::Erased } else { CallState::Idle }, None));
        }
        // A call that version 1 timed out has forgotten its caller's ids, but is still linked to them.
        let known = if earlier.is_none() && ending.caller.is_empty() { linked } else { subjects };
        let record = match ending.record {
            Some(record) if self.may_remember(ending, known, target).await? => record,
            _ => return Ok((CallState::Idle, earlier)),
        };

        let mut record = CallRecord {
            id: new_id(),
            call_id: call.call_id.clone(),
            phone: ending.caller.phone.clone(),
            consent: ending.consent.clone(),
            ..record.clone()
        };
        if record.consent.state == ConsentState::Granted {
            record.consent.updated_at.get_or_insert(self.now);
        }
        ending.policy.admit(&mut record);
        if let Some(earlier) = &earlier {
            record.continue_from(earlier.clone());
        }
        record.number_follow_ups();
        record.profile_id = self.merge(ending, &record, filing, &profiles, earlier_profile).await?;
        self.save_record(&record).await?;
        self.index_record(&record, earlier.is_some(), &[linked, &all].concat()).await?;
        if let Some(id) = record.profile_id.as_ref().filter(|_| ending.idle) {
            self.link(call, &all, &[self.hasher.profile_id(self.tenant, id)]).await?;
        }
        Ok((CallState::Idle, Some(record)))
    }

    /// Erases the caller, or files a request for review. Tells whether they were erased.
    async fn erase_or_refer(
        &mut self,
        call: &CallRow,
        ending: Ending<'_>,
        asked: &AskedErasure,
        subjects: &[String],
        target: Option<&Profile>,
    ) -> Result<bool> {
        let person = self.expand(subjects.to_vec(), target.cloned().into_iter().collect()).await?;
        let is_restricted = person.profiles.iter().any(|profile| profile.restricted)
            || self.objection(subjects, target.is_some()).await? == Some(Objection::Restricted);
        // On a line of which nothing is stored, the platform's word deletes nothing and only keeps the objection.
        let is_harmless = asked.cause == ErasureCause::PlatformRefusal
            && !ending.caller.has_id()
            && self.profiles(subjects).await?.is_empty()
            && self.unfiled_records(subjects, Timestamp::MAX).await?.is_empty();
        if let Some(reason) =
            asked.review_reason(ending.policy, is_restricted).filter(|_| is_restricted || !is_harmless)
        {
            self.file_request(call, ErasureRequest { reason, ..asked.request.clone() }).await?;
            return Ok(false);
        }
        let (actor, action) = match asked.cause {
            ErasureCause::PlatformRefusal => ("platform", "EndCall/consent_refused"),
            ErasureCause::SpokenOrder | ErasureCause::LikelyRequest => ("caller", "EndCall/spoken_order"),
        };
        // A caller on a withheld number leaves nothing to remember the refusal by.
        if !person.subjects.is_empty() {
            self.erase(person, true, actor, action).await?;
        }
        Ok(true)
    }

    async fn may_remember(
        &mut self,
        ending: Ending<'_>,
        subjects: &[String],
        target: Option<&Profile>,
    ) -> Result<bool> {
        let answer = ending.consent.state;
        if answer == ConsentState::Granted && ending.vouched && ending.policy.keeps_record(answer, target, None) {
            self.enter_consent(&those(subjects, is_id)).await?;
        }
        let known_by_id = target.is_some_and(|profile| profile.has_id_of(ending.caller));
        Ok(ending.policy.keeps_record(answer, target, self.objection(subjects, known_by_id).await?))
    }

    /// Merges a record into its profile, and returns the profile's id.
    async fn merge(
        &mut self,
        ending: Ending<'_>,
        record: &CallRecord,
        filing: Filing<'_>,
        profiles: &[Profile],
        earlier_profile: Option<&str>,
    ) -> Result<Option<String>> {
        let new = Profile { id: new_id(), created_at: self.now, ..Profile::default() };
        let Some(mut target) = filing.merged(ending.caller, record, new) else { return Ok(None) };
        let mut counted = earlier_profile == Some(&target.id);
        for other in profiles.iter().filter(|other| !other.restricted) {
            let had_record = earlier_profile == Some(&other.id);
            if ending.vouched && other.is_provisional_for(&target) {
                if target.revision == 0 {
                    self.save_profile(&mut target).await?;
                }
                self.absorb(&mut target, other.clone()).await?;
                counted |= had_record;
            } else if had_record && other.id != target.id {
                let mut other = Profile { call_count: other.call_count.saturating_sub(1), ..other.clone() };
                self.save_profile(&mut other).await?;
            }
        }
        target.count_call(record, !counted);
        self.save_profile(&mut target).await?;
        Ok(Some(target.id))
    }

    /// Makes a record without a profile reachable by every identifier of its call.
    async fn index_record(&mut self, record: &CallRecord, continued: bool, subjects: &[String]) -> Result<()> {
        if record.profile_id.is_none() {
            let sql = "INSERT INTO record_subjects (record_id, subject)
                       SELECT $1, value FROM unnest($2) AS value WHERE true ON CONFLICT DO NOTHING";
            self.execute(sql, args![&record.id, those(subjects, |subject| !is_profile_id(subject))]).await?;
        } else if continued {
            self.execute("DELETE FROM record_subjects WHERE record_id = $1", args![&record.id]).await?;
        }
        Ok(())
    }
}
