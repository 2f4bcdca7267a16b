//! Bringing data that was stored under an earlier policy under the present one.

use std::collections::BTreeMap;

use super::{CallRecord, Candidates, Policy, Profile};
use crate::speech::{Fact, Kind, Source};

/// The storage policies of one tenant's agents.
#[derive(Debug, Clone, Default)]
pub(crate) struct Retention {
    by_agent: BTreeMap<String, Policy>,
    /// Allows whatever any agent allows. It applies to profiles, which agents share, and to a removed agent's records.
    loosest: Policy,
}

impl Retention {
    pub fn new(by_agent: BTreeMap<String, Policy>) -> Self {
        let widen = |mut loosest: Policy, other: Policy| {
            loosest.retention_days = loosest.retention_days.max(other.retention_days);
            loosest.store_health |= other.store_health;
            loosest.stored_kinds.extend(other.stored_kinds);
            loosest
        };
        Self { loosest: by_agent.values().cloned().reduce(widen).unwrap_or_default(), by_agent }
    }

    /// Removes what the record's agent may no longer store, and brings its expiry forward. It never extends it,
    /// because the caller was told how long the record would be kept.
    pub fn apply_to_record(&self, record: &mut CallRecord) {
        let promised = record.expires_at;
        self.by_agent.get(&record.agent).unwrap_or(&self.loosest).admit(record);
        record.expires_at = record.expires_at.min(promised);
    }

    /// The same for a profile. Of the CRM's facts only the kind is checked, as it is when the CRM writes them.
    pub fn apply_to_profile(&self, profile: &mut Profile) {
        let policy = &self.loosest;
        let (facts, fields) = (profile.facts.clone(), std::mem::take(&mut profile.fields));
        let mut admitted =
            CallRecord { facts, fields, locale: profile.locale.clone().unwrap_or_default(), ..CallRecord::default() };
        policy.admit(&mut admitted);
        let is_admitted =
            |fact: &Fact| admitted.facts.iter().any(|kept| (kept.kind, &kept.value) == (fact.kind, &fact.value));
        profile.facts.retain(|fact| match fact.source {
            Source::Host => policy.stored_kinds.contains(&fact.kind),
            _ => is_admitted(fact),
        });
        profile.fields = admitted.fields;
        profile.proposed_changes.retain(|change| policy.stored_kinds.contains(&change.fact.kind));
        if !profile.name_from_host && !policy.stored_kinds.contains(&Kind::Name) {
            profile.name = None;
        }
        profile.expires_at = profile.expires_at.min(policy.expiry(profile.last_call_at.unwrap_or(profile.created_at)));
    }

    /// Removes from what a call may be shown everything that could not be stored today.
    pub fn hide_barred(&self, candidates: &mut Candidates) {
        for history in &mut candidates.profiles {
            self.apply_to_profile(&mut history.profile);
            for record in &mut history.records {
                let before = record.follow_ups.clone();
                self.apply_to_record(record);
                history.open_follow_ups.retain(|open| !before.contains(open) || record.follow_ups.contains(open));
            }
            if !self.loosest.stored_kinds.contains(&Kind::Commitment) {
                history.open_follow_ups.clear();
            }
        }
        candidates.unfiled.iter_mut().for_each(|record| self.apply_to_record(record));
    }
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;

    use super::*;

    #[test]
    fn a_record_follows_its_agent_and_a_profile_the_loosest_agent() {
        let policy = |retention_days, kind| Policy { retention_days, stored_kinds: [kind].into(), ..Policy::default() };
        let (short, long) = (policy(10, Kind::Postcode), policy(100, Kind::Address));
        let retention = Retention::new([("short".into(), short.clone()), ("long".into(), long.clone())].into());
        let facts = [Kind::Postcode, Kind::Address, Kind::BirthDate].map(|kind| Fact::new(kind, "x", Source::Caller));
        let (start, promised) = (Timestamp::UNIX_EPOCH, policy(50, Kind::Name).expiry(Timestamp::UNIX_EPOCH));

        for (agent, kept, expires_at) in [("short", &facts[..1], short.expiry(start)), ("long", &facts[1..2], promised)]
        {
            let mut record = CallRecord {
                agent: agent.into(),
                facts: facts.to_vec(),
                expires_at: promised,
                ..CallRecord::default()
            };
            retention.apply_to_record(&mut record);
            assert_eq!((&record.facts[..], record.expires_at), (kept, expires_at), "{agent}");
        }
        let mut profile = Profile { facts: facts.to_vec(), expires_at: Timestamp::MAX, ..Profile::default() };
        retention.apply_to_profile(&mut profile);
        assert_eq!((&profile.facts[..], profile.expires_at), (&facts[..2], long.expiry(start)));
    }
}
