//! What earlier calls left in the store for this caller.

use super::caller::CallerContext;
use crate::profile::{CallRecord, Candidates, ConsentState, Identity};

/// What the store holds that may belong to a caller.
#[derive(Debug, Default)]
pub struct CallerHistory {
    /// The profiles that the caller's identifiers lead to.
    pub candidates: Candidates,
    /// The call that this one continues, if it had the same caller.
    pub previous_call: Option<PreviousCall>,
}

/// A call as another call sees it.
#[derive(Debug)]
pub struct PreviousCall {
    /// Its record or, if it is still live, the record that it would leave if it ended now.
    pub record: CallRecord,
    /// Its caller.
    pub identity: Identity,
}

impl PreviousCall {
    /// The identifiers that appear in this call. Erasing any of them must also reach a call that shows this one.
    pub fn identities(&self) -> impl Iterator<Item = Identity> {
        let profile = self.record.profile_id.iter().map(Identity::of_profile);
        let said = self.record.facts.iter().filter_map(Identity::of_fact);
        std::iter::once(self.identity.clone()).chain(profile).chain(said)
    }

    /// Whether this call may be shown to a caller. A platform that names the wrong call must not disclose it.
    pub fn may_be_shown_to(&self, caller: &CallerContext, candidates: &Candidates) -> bool {
        let (then, now) = (&self.identity, &caller.identity);
        let mut profiles = candidates.profiles.iter().map(|history| &history.profile);
        let profile = profiles.find(|profile| profile.ids().any(|id| Some(id) == self.record.profile_id.as_ref()));
        let customer_id = then.customer_id.as_ref().or(profile.and_then(|profile| profile.customer_id.as_ref()));
        let same_person = if now.has_id() && profile.is_some_and(|profile| profile.has_id_of(now)) {
            true
        } else if let (Some(then), Some(now)) = (customer_id, &now.customer_id) {
            then == now
        } else {
            // If the number is withheld there is nothing to compare, so the platform is trusted.
            then.overlaps(now) || then.is_empty() && now.phone.is_none()
        };
        same_person && self.record.consent.state != ConsentState::Refused
    }
}
