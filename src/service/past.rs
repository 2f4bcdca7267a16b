//! What earlier calls left for this one: the profiles that may be the caller's, and the call that it continues.

use jiff::Timestamp;

use super::cache::Key;
use super::live::Live;
use super::{Party, Result, Service, ending};
use crate::config::Config;
use crate::profile::{CallRecord, Candidates, ConsentState, Identity};
use crate::speech::{Fact, Kind};
use crate::store::{CallState, Store};

/// What the store holds that may be this caller's.
#[derive(Debug, Default)]
pub struct Past {
    pub candidates: Candidates,
    /// The call that this one continues, if it was the same caller's.
    pub previous_call: Option<Glimpse>,
}

/// Another call: its record, or the one that it would leave if it ended now.
#[derive(Debug)]
pub struct Glimpse {
    pub record: CallRecord,
    /// Who was on it.
    pub identity: Identity,
}

impl Service {
    /// What earlier calls left under the caller's identifiers.
    pub(super) async fn look_up(&self, key: &Key, party: &Party) -> Result<Past> {
        let candidates = self.store.candidates(&key.tenant, &party.identity, Timestamp::now()).await?;
        let previous_id = party.previous_call_id.as_deref().filter(|id| *id != &*key.call_id);
        let previous_call = match previous_id.filter(|_| candidates.objection.is_none()) {
            Some(call_id) => self.glimpse(&Key { tenant: key.tenant.clone(), call_id: call_id.into() }).await?,
            None => None,
        };
        Ok(Past { previous_call: previous_call.filter(|previous| previous.is_of(party, &candidates)), candidates })
    }

    /// In a transfer the first leg is often still up when the second begins.
    async fn glimpse(&self, key: &Key) -> Result<Option<Glimpse>> {
        if let Some(live) = Glimpse::of_live(&self.config, &self.store, key).await? {
            return Ok(Some(live));
        }
        let Some(record) = self.store.call_record(&key.tenant, &key.call_id, Timestamp::now()).await? else {
            return Ok(None);
        };
        let (phone, profile_id) = (record.phone.clone(), record.profile_id.clone());
        Ok(Some(Glimpse { record, identity: Identity { phone, profile_id, ..Identity::default() } }))
    }
}

impl Glimpse {
    /// Reads a call from its journal, on whichever replica it is going on. `None` unless it is live.
    pub async fn of_live(config: &Config, store: &Store, key: &Key) -> Result<Option<Self>> {
        let journal = store.journal(&key.tenant, &key.call_id, 0).await?;
        let Some(journal) = journal.filter(|journal| journal.row.state == CallState::Live) else { return Ok(None) };
        let live = Service::rebuild(config, journal, None)?;
        let mut record = ending::record(key, &live, Timestamp::now());
        record.expires_at = live.agent.privacy.expiry(record.ended_at);
        let Party { identity, recognised, consent, .. } = live.party_now();
        (record.phone, record.profile_id, record.consent) = (identity.phone.clone(), recognised.profile_id, consent);
        Ok(Some(Self { record, identity }))
    }

    /// The identifiers by which an erasure must find a call that shows this one.
    pub fn identities(&self) -> impl Iterator<Item = Identity> {
        let profile = self.record.profile_id.iter().map(Identity::of_profile);
        let said = self.record.facts.iter().filter_map(Identity::of_fact);
        std::iter::once(self.identity.clone()).chain(profile).chain(said)
    }

    /// A platform's mistake in naming a call must not show it to somebody else.
    fn is_of(&self, party: &Party, candidates: &Candidates) -> bool {
        let (then, now) = (&self.identity, &party.identity);
        let mut profiles = candidates.profiles.iter().map(|history| &history.profile);
        let profile = profiles.find(|profile| profile.ids().any(|id| Some(id) == self.record.profile_id.as_ref()));
        let customer_id = then.customer_id.as_ref().or(profile.and_then(|profile| profile.customer_id.as_ref()));
        let same_person = if now.has_id() && profile.is_some_and(|profile| profile.has_id_of(now)) {
            true
        } else if let (Some(then), Some(now)) = (customer_id, &now.customer_id) {
            then == now
        } else {
            // On a withheld number, the platform's word is all that there is.
            then.overlaps(now) || then.is_empty() && now.phone.is_none()
        };
        same_person && self.record.consent.state != ConsentState::Refused
    }
}

impl Live {
    /// What the caller said in the call that this one continues, which they need not say again.
    pub fn earlier_facts(&self) -> impl Iterator<Item = &Fact> {
        self.past.iter().flat_map(|past| &past.previous_call).flat_map(|previous| &previous.record.facts)
    }

    /// The facts of its record. A name given only before a transfer still says whose record it is.
    pub fn facts_to_record(&self) -> impl Iterator<Item = &Fact> {
        let is_name = |fact: &&Fact| fact.kind == Kind::Name;
        let is_nameless = !self.call.facts().any(|fact| is_name(&fact));
        self.earlier_facts().filter(is_name).last().filter(|_| is_nameless).into_iter().chain(self.call.facts())
    }
}
