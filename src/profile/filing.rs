//! Where the record of a call goes.

use super::recognition::named;
use super::{CallRecord, Disclosure, Identity, Profile, Recognised};
use crate::speech::Kind;

/// Where a record goes. An untrusted call is listed in the profile but its facts are not merged, so that a stranger
/// cannot plant an identifier and state it on their next call.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Filing<'a> {
    /// Into a profile.
    Into {
        /// The profile.
        profile: &'a Profile,
        /// Whether the call's facts are merged.
        trusted: bool,
    },
    /// Into a new profile, which is provisional unless the call has a customer id.
    New {
        /// Whether the call's facts are merged.
        trusted: bool,
    },
    /// Under the call's number alone.
    Unfiled,
}

/// Chooses among the `profiles` that the call's identifiers lead to. `name` is the one that the caller gave.
pub fn file<'a>(
    identity: &Identity,
    vouched: bool,
    recognised: &Recognised,
    name: Option<&str>,
    profiles: &'a [Profile],
) -> Filing<'a> {
    let with_id = |identity: &Identity| profiles.iter().find(|profile| profile.has_id_of(identity));
    let known = recognised.profile_id.as_ref().and_then(|id| with_id(&Identity::of_profile(id)));
    let into = |profile: &'a Profile| {
        let proven = recognised.disclosure == Disclosure::Full && known.is_some_and(|known| known.id == profile.id);
        Filing::Into { profile, trusted: vouched || proven }
    };

    if vouched && identity.customer_id.is_some() {
        return with_id(identity).map_or(Filing::New { trusted: true }, into);
    }
    let by_name = || named(profiles.iter().filter(|profile| profile.has_contact_of(identity)), name?);
    let is_another = |profile: &Profile| profile.name.is_some() && name.is_some_and(|name| !profile.is_named(name));
    let claimed = with_id(identity);
    match claimed.filter(|_| vouched).or(known).or(claimed.filter(|profile| !is_another(profile))) {
        Some(profile) => into(profile),
        None if claimed.is_some() => Filing::Unfiled,
        None if identity.customer_id.is_some() => Filing::New { trusted: false },
        None => by_name().map(into).unwrap_or_else(|| {
            let reachable = identity.phone.is_some() || identity.email.is_some();
            let stranger = name.is_some_and(|name| !profiles.iter().any(|profile| profile.answers_to(name)));
            if reachable && stranger { Filing::New { trusted: true } } else { Filing::Unfiled }
        }),
    }
}

impl<'a> Filing<'a> {
    /// The existing profile that receives the record, if there is one.
    pub(crate) fn profile(&self) -> Option<&'a Profile> {
        if let Self::Into { profile, .. } = *self { Some(profile) } else { None }
    }

    /// The target profile after merging the call's facts. `new` is the blank profile to use if the call needs one.
    pub(crate) fn merged(&self, caller: &Identity, record: &CallRecord, new: Profile) -> Option<Profile> {
        let (mut target, trusted) = match *self {
            Self::Unfiled => return None,
            Self::Into { profile, trusted } => (profile.clone(), trusted),
            Self::New { trusted } => {
                let mut profile = Profile { customer_id: caller.customer_id.clone(), ..new };
                profile.add_contacts(caller);
                (profile, trusted)
            }
        };
        let has_proof =
            [Kind::Identifier, Kind::BirthDate].into_iter().any(|kind| target.proofs(kind).next().is_some());
        if trusted {
            target.learn(caller, record);
        } else if target.is_provisional() && !has_proof {
            // Without a first proof, no caller could ever be fully recognised as this profile.
            target.learn_first_proof(record);
        }
        Some(target)
    }
}
