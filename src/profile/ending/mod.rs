//! The decisions made at hang-up: whether the call is remembered, which profile gets its record, which profiles are
//! merged, and whether an erasure is carried out. The store reads what these functions need and writes their results.

#[cfg(test)]
mod tests;

use jiff::Timestamp;

use super::{
    AskedErasure, CallRecord, Consent, ConsentState, Disclosure, ErasureCause, ErasureRequest, Filing, Identity,
    Objection, Policy, Profile, Recognised, ReviewReason, file,
};

/// What is known about the caller when a call ends.
#[derive(Debug, Clone, Copy)]
pub(crate) struct CallEnd<'a> {
    /// The identifiers that the platform gave.
    pub caller: &'a Identity,
    /// Whether the platform vouched for the caller.
    pub vouched: bool,
    pub recognised: &'a Recognised,
    pub policy: &'a Policy,
    /// The notice and the caller's answer in this call.
    pub consent: &'a Consent,
}

/// What the store has about a caller who asks to be erased.
#[derive(Debug, Clone, Copy)]
pub(crate) struct StoredData {
    /// Their data is under a restriction, so it may have to be kept.
    pub is_restricted: bool,
    /// Their data is under a legal hold.
    pub is_on_hold: bool,
    /// No profile or record has any of the call's identifiers.
    pub is_empty: bool,
}

/// What to do about an erasure that was asked for during a call.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum ErasureDecision {
    /// Erase the caller now.
    Erase,
    /// File a request for a person to review.
    Review(ReviewReason),
}

/// The changes to profiles that filing one record causes.
#[derive(Debug)]
pub(crate) struct Merge {
    /// The profile that receives the record, as it must be saved.
    pub target: Profile,
    /// What happens to other profiles, in order.
    pub steps: Vec<MergeStep>,
}

/// A change to a profile other than the one that receives the record.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum MergeStep {
    /// The target has absorbed the profile with this id, which must be deleted once its records are moved.
    Absorb(String),
    /// This profile counted the call when it timed out. It must be saved with the corrected count.
    Recount(Box<Profile>),
}

impl CallEnd<'_> {
    /// Whether the caller refused to be remembered. The call then leaves no record.
    pub fn is_refused(&self) -> bool {
        self.consent.state == ConsentState::Refused
    }

    /// The erasure that a refusal asks for, when it is the platform that reports the refusal.
    pub fn platform_refusal(&self) -> Option<AskedErasure> {
        self.is_refused().then(|| AskedErasure {
            cause: ErasureCause::PlatformRefusal,
            is_recognised: self.recognised.disclosure == Disclosure::Full || (self.vouched && self.caller.has_id()),
            is_discarded: false,
            request: ErasureRequest { caller: self.caller.clone(), ..ErasureRequest::default() },
        })
    }

    /// Decides between erasing the caller now and leaving the request for review.
    pub fn decide_erasure(&self, asked: &AskedErasure, stored: StoredData) -> ErasureDecision {
        // If nothing is stored under the number, erasing deletes nothing and only records the objection.
        let is_harmless = asked.cause == ErasureCause::PlatformRefusal && !self.caller.has_id() && stored.is_empty;
        match asked.review_reason(self.policy, stored.is_restricted) {
            _ if stored.is_on_hold => ErasureDecision::Review(ReviewReason::LegalHold),
            Some(reason) if stored.is_restricted || !is_harmless => ErasureDecision::Review(reason),
            _ => ErasureDecision::Erase,
        }
    }

    /// Whether a call that was already erased still records an objection. It does if the request needs no review.
    pub fn objects_after_erasure(&self, asked: Option<&AskedErasure>) -> bool {
        asked.is_some_and(|asked| asked.review_reason(self.policy, false).is_none())
    }

    /// Chooses where the record goes. If nothing points to a profile, a resumed call stays with the profile that it
    /// was filed under when it timed out.
    pub fn filing<'p>(
        &self,
        name: Option<&str>,
        profiles: &'p [Profile],
        earlier_profile_id: Option<&str>,
    ) -> Filing<'p> {
        let earlier = profiles.iter().find(|profile| Some(profile.id.as_str()) == earlier_profile_id);
        match (file(self.caller, self.vouched, self.recognised, name, profiles), earlier) {
            (Filing::Unfiled, Some(profile)) => Filing::Into { profile, trusted: false },
            (filing, _) => filing,
        }
    }

    /// Whether the caller's consent lifts an earlier refusal or erasure. Only a caller who is vouched for can do that.
    pub fn lifts_objection(&self, target: Option<&Profile>) -> bool {
        self.consent.state == ConsentState::Granted && self.vouched && self.keeps_record(target, None)
    }

    /// Whether the call leaves a record, given the profile that would receive it and any objection on file.
    pub fn keeps_record(&self, target: Option<&Profile>, objection: Option<Objection>) -> bool {
        self.policy.keeps_record(self.consent.state, target, objection)
    }

    /// Turns the call's draft into the record to store. `earlier` is the record that a time-out of the call left.
    pub fn record(&self, draft: CallRecord, earlier: Option<CallRecord>, now: Timestamp) -> CallRecord {
        let mut record = CallRecord { phone: self.caller.phone.clone(), consent: self.consent.clone(), ..draft };
        if record.consent.state == ConsentState::Granted {
            record.consent.updated_at.get_or_insert(now);
        }
        self.policy.admit(&mut record);
        if let Some(earlier) = earlier {
            record.continue_from(earlier);
        }
        record.number_follow_ups();
        record
    }

    /// Works out how the `profiles` change when the record is filed, or returns `None` if it stays unfiled.
    ///
    /// `blank` is used if the record needs a new profile. However often a call times out, it is counted once.
    pub fn merge(
        &self,
        record: &CallRecord,
        filing: &Filing<'_>,
        profiles: &[Profile],
        earlier_profile_id: Option<&str>,
        blank: Profile,
    ) -> Option<Merge> {
        let mut target = filing.merged(self.caller, record, blank)?;
        let mut is_counted = earlier_profile_id == Some(&target.id);
        let mut steps = Vec::new();
        for other in profiles.iter().filter(|other| !other.restricted) {
            let had_record = earlier_profile_id == Some(&other.id);
            if self.vouched && other.is_provisional_for(&target) {
                target.absorb(other.clone());
                steps.push(MergeStep::Absorb(other.id.clone()));
                is_counted |= had_record;
            } else if had_record && other.id != target.id {
                let recounted = Profile { call_count: other.call_count.saturating_sub(1), ..other.clone() };
                steps.push(MergeStep::Recount(Box::new(recounted)));
            }
        }
        target.count_call(record, !is_counted);
        Some(Merge { target, steps })
    }
}
