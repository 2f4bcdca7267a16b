//! Which profile a caller is, and how much of it the model may see.

use serde::{Deserialize, Serialize};

use super::person::is_provable;
use super::{CallRecord, FollowUp, Identity, Objection, Policy, Profile, Recognition, names};
use crate::speech::{Fact, Kind, Source};

/// The shortest reference that counts as proof of identity. A shorter one could be guessed.
const PROOF_CHARS_MIN: usize = 4;

/// A caller who tries more birth dates than this is guessing.
const BIRTH_DATE_TRIES_MAX: usize = 3;

/// The profiles and records that match a caller's identifiers.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Candidates {
    /// The profiles with one of the identifiers, except restricted ones.
    pub profiles: Vec<History>,
    /// The latest records filed under the number alone, newest first.
    pub unfiled: Vec<CallRecord>,
    /// A lasting refusal or restriction. The lists are then empty.
    pub objection: Option<Objection>,
}

/// A profile with its recent calls.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct History {
    /// The profile.
    pub profile: Profile,
    /// Its latest records, newest first.
    pub records: Vec<CallRecord>,
    /// What is still open, from those records and older ones.
    pub open_follow_ups: Vec<FollowUp>,
}

/// Who placed the call.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Direction {
    /// The caller did.
    #[default]
    Inbound,
    /// The agent did, and anyone may have answered.
    Outbound,
}

impl Direction {
    /// Whether the caller is vouched for: what the platform `stated`, or else whether an inbound call has an id.
    pub fn vouches(self, identity: &Identity, stated: Option<bool>) -> bool {
        stated.unwrap_or(self == Self::Inbound && identity.has_id())
    }
}

/// How much the model sees, from least to most.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Disclosure {
    /// Nothing.
    #[default]
    Nothing,
    /// Only that the number is known.
    Number,
    /// The name, the number of calls and the last reason.
    Greeting,
    /// The whole profile.
    Full,
}

/// The outcome of recognition.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Recognised {
    /// The caller's profile, from `Greeting` up.
    pub profile_id: Option<String>,
    /// How much the model sees.
    pub disclosure: Disclosure,
}

/// Decides who the caller is from all the call's facts so far. `vouched` comes from [`Direction::vouches`].
pub fn recognise<'a>(
    policy: &Policy,
    identity: &Identity,
    vouched: bool,
    candidates: &Candidates,
    facts: impl IntoIterator<Item = &'a Fact>,
) -> Recognised {
    let nothing_known = candidates.profiles.is_empty() && candidates.unfiled.is_empty();
    if nothing_known || candidates.objection.is_some() || (policy.recognition == Recognition::Host && !vouched) {
        return Recognised::default();
    }
    let mut name = None;
    let (mut stated, mut birth_dates) = (Vec::new(), Vec::new());
    for fact in facts.into_iter().filter(|fact| is_provable(fact)) {
        match (fact.kind, fact.source) {
            (Kind::BirthDate, Source::Caller) => birth_dates.push(fact),
            _ if !fact.stands() => {}
            (Kind::Name, Source::Caller | Source::Host) => name = Some(fact.value.as_str()),
            (Kind::Identifier, Source::Caller) => stated.push(names::squash(&fact.value)),
            _ => {}
        }
    }
    birth_dates.truncate(BIRTH_DATE_TRIES_MAX);
    let mut profiles: Vec<&Profile> = candidates.profiles.iter().map(|history| &history.profile).collect();
    let found = |profile: &Profile, disclosure| Recognised { profile_id: Some(profile.id.clone()), disclosure };

    if vouched && identity.has_id() {
        let provisional = || named(profiles.iter().copied().filter(|profile| profile.is_provisional()), name?);
        let own = profiles.iter().copied().find(|profile| profile.has_id_of(identity)).or_else(provisional);
        return own.map(|profile| found(profile, Disclosure::Full)).unwrap_or_default();
    }

    let on_number = only(profiles.iter().copied().filter(|profile| profile.has_contact_of(identity)));
    profiles.retain(|profile| profile.name.is_none() || name.is_none_or(|name| profile.answers_to(name)));
    let by_name = name.and_then(|name| named(profiles.iter().copied(), name));
    let by_number = on_number.filter(|one| profiles.iter().any(|profile| profile.id == one.id));
    let holders = || profiles.iter().copied().filter(|profile| holds_any(profile, identity, &stated));
    let by_identifier = only(holders()).or_else(|| named(holders(), name?));

    let trusted = match policy.recognition {
        _ if vouched => by_number.or(by_name),
        Recognition::CallerId => by_number,
        Recognition::Confirm | Recognition::Host => None,
    };
    let by_birth_date = by_name.filter(|profile| birth_dates.iter().any(|fact| was_born_on(profile, fact)));
    match (trusted.or(by_identifier).or(by_birth_date), by_name) {
        (Some(profile), _) => found(profile, Disclosure::Full),
        (None, Some(profile)) => found(profile, Disclosure::Greeting),
        (None, None) => Recognised { profile_id: None, disclosure: Disclosure::Number },
    }
}

impl Recognised {
    /// Whether the caller has given a name that cannot be that of the recognised profile.
    pub(crate) fn is_contradicted(&self, candidates: &Candidates, name: Option<&str>) -> bool {
        self.profile(candidates)
            .zip(name)
            .is_some_and(|(profile, name)| profile.name.is_some() && !profile.answers_to(name))
    }

    /// Whether the speaker is the recognised person, and not just someone who knows their details. Without the
    /// platform's word, that takes the full name.
    pub(crate) fn is_speaking(&self, candidates: &Candidates, name: Option<&str>, vouched: bool) -> bool {
        let gave_full_name = self.profile(candidates).zip(name).is_some_and(|(profile, name)| profile.is_named(name));
        gave_full_name || (vouched && !self.is_contradicted(candidates, name))
    }

    fn profile<'a>(&self, candidates: &'a Candidates) -> Option<&'a Profile> {
        self.history(candidates).map(|history| &history.profile)
    }

    /// The recognised profile, which may have been merged into another since, with its calls.
    pub(crate) fn history<'a>(&self, candidates: &'a Candidates) -> Option<&'a History> {
        candidates.profiles.iter().find(|history| history.profile.ids().any(|id| Some(id) == self.profile_id.as_ref()))
    }
}

/// The one profile with this full name. An exact match wins over a close one, and a tie returns `None`.
pub(super) fn named<'a>(profiles: impl Iterator<Item = &'a Profile>, name: &str) -> Option<&'a Profile> {
    let matching: Vec<&Profile> = profiles.filter(|profile| profile.is_named(name)).collect();
    let distinct =
        || matching.iter().copied().filter(|one| !matching.iter().any(|other| one.is_provisional_for(other)));
    let exact = |profile: &&Profile| profile.name.as_deref().is_some_and(|own| names::equal(own, name));
    only(distinct()).or_else(|| only(distinct().filter(exact)))
}

fn holds_any(profile: &Profile, identity: &Identity, stated: &[String]) -> bool {
    // Someone who only claimed a customer id proves nothing by repeating it.
    let customer_ids = profile.customer_ids().filter(|_| profile.has_contact_of(identity));
    let mut stored = profile.proofs(Kind::Identifier).chain(customer_ids).map(|id| names::squash(id));
    !stated.is_empty() && stored.any(|id| id.len() >= PROOF_CHARS_MIN && stated.contains(&id))
}

/// A CRM's dates are stored as typed. One that ends with the year matches only if its day and month cannot be confused.
fn was_born_on(profile: &Profile, said: &Fact) -> bool {
    let Ok(date) = said.value.parse::<jiff::civil::Date>() else { return false };
    let is_unambiguous = date.day() > 12 || date.day() == date.month();
    let formats: &[&str] = if is_unambiguous { &["%Y%m%d", "%d%m%Y", "%m%d%Y"] } else { &["%Y%m%d"] };
    let is_stored = |format: &&str| {
        profile.proofs(Kind::BirthDate).any(|stored| names::squash(stored) == date.strftime(*format).to_string())
    };
    said.stands() && formats.iter().any(is_stored)
}

fn only<T>(mut items: impl Iterator<Item = T>) -> Option<T> {
    items.next().filter(|_| items.next().is_none())
}
