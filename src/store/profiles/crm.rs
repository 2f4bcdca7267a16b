//! What a CRM writes: profiles, merges and follow-ups.

use jiff::Timestamp;

use super::marks::Mark;
use crate::profile::{FollowUp, Identity, Policy, Profile, ProfileUpdate, record_id_of};
use crate::store::subject::{filter_subjects, is_customer_id};
use crate::store::transaction::{Transaction, transact};
use crate::store::{Error, Result, Store, new_id};

/// A write to a profile.
#[derive(Debug, Clone, Copy)]
pub struct Upsert<'a> {
    /// The profile, by its profile id, or else by its customer id.
    pub target: &'a Identity,
    /// The fields to replace.
    pub update: &'a ProfileUpdate,
    /// The etag that the profile must still have.
    pub etag: Option<&'a str>,
    /// Whether to create the profile if the customer id has none.
    pub allow_missing: bool,
    /// The policy that limits the kinds of fact and sets the retention of a new profile.
    pub policy: &'a Policy,
    /// The region in which national numbers are read.
    pub region: &'a str,
}

/// The outcome of a write to a profile.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Upserted {
    /// The profile as stored.
    pub profile: Profile,
    /// Whether it is new.
    pub created: bool,
}

impl Upsert<'_> {
    /// The profile as this write would leave it.
    pub(super) fn apply(&self, stored: Option<&Profile>, now: Timestamp) -> Result<Profile> {
        let mut profile = match stored {
            Some(stored) if stored.restricted => return Err(Error::Restricted),
            Some(stored) => stored.clone(),
            None if self.allow_missing && self.target.profile_id.is_none() => Profile {
                id: new_id(),
                customer_id: self.target.customer_id.clone(),
                created_at: now,
                expires_at: self.policy.expiry(now),
                ..Profile::default()
            },
            None => return Err(Error::NotFound("profile")),
        };
        if self.etag.is_some_and(|etag| stored.is_none_or(|stored| stored.etag() != etag)) {
            return Err(Error::StaleEtag);
        }
        self.update.apply(&mut profile, self.region)?;
        self.policy.check_new_facts(stored, &profile)?;
        Ok(profile)
    }
}

impl Store {
    /// Updates or creates a profile. Its expiry is never extended, and nothing is written if nothing changes.
    pub async fn upsert_profile(&self, tenant: &str, upsert: Upsert<'_>, now: Timestamp) -> Result<Upserted> {
        if !upsert.target.has_id() {
            return Err(Error::invalid("profile", "needs a profile id or a customer id"));
        }
        let mut subjects = self.hasher.identity(tenant, upsert.target);
        subjects.truncate(1);
        transact!(self, tenant, now, subjects, |tx| tx.upsert_profile(upsert, &subjects))
    }

    /// Merges one profile into another. The source's ids then resolve to the target, so repeating the merge succeeds.
    pub async fn merge_profiles(
        &self,
        tenant: &str,
        source_id: &str,
        target_id: &str,
        now: Timestamp,
    ) -> Result<Profile> {
        if source_id == target_id {
            return Err(Error::invalid("source_profile_id", "is the same as the target"));
        }
        let subjects = [source_id, target_id].map(|id| self.hasher.profile_id(tenant, id));
        transact!(self, tenant, now, subjects, |tx| async {
            let profiles = tx.writable_profiles(&subjects).await?;
            let find = |id, what| {
                let found = profiles.iter().find(|profile| profile.has_id_of(&Identity::of_profile(id)));
                found.cloned().ok_or(Error::NotFound(what))
            };
            let (source, mut target) = (find(source_id, "source profile")?, find(target_id, "target profile")?);
            if source.restricted || target.restricted {
                return Err(Error::Restricted);
            }
            if source.id != target.id {
                tx.remove_absorbed(&source.id, &target.id).await?;
                target.absorb(source);
                tx.save_profile(&mut target).await?;
            }
            Ok(target)
        })
    }

    /// Closes a follow-up, or opens it again.
    pub async fn update_follow_up(&self, tenant: &str, id: &str, closed: bool, now: Timestamp) -> Result<FollowUp> {
        let missing = || Error::NotFound("follow-up");
        transact!(self, tenant, now, [], |tx| async {
            let mut record = tx.record(Some(record_id_of(id))).await?.ok_or_else(missing)?;
            let follow_up = record.item_mut(id).ok_or_else(missing)?;
            if follow_up.closed_at.is_some() == closed {
                return Ok(follow_up.clone());
            }
            (follow_up.closed_at, follow_up.outcome) = (closed.then_some(now), None);
            let follow_up = follow_up.clone();
            tx.save_record(&record).await?;
            Ok(follow_up)
        })
    }
}

impl Transaction<'_> {
    async fn upsert_profile(&mut self, upsert: Upsert<'_>, target: &[String]) -> Result<Upserted> {
        let stored = self.writable_profiles(target).await?.pop();
        let mut profile = upsert.apply(stored.as_ref(), self.now)?;
        if stored.as_ref() == Some(&profile) {
            return Ok(Upserted { profile, created: false });
        }

        let subjects = self.hasher.profile(self.tenant, &profile);
        self.lock(&subjects).await?;
        if stored.as_ref().is_none_or(|stored| stored.customer_id != profile.customer_id) {
            let customer_ids = filter_subjects(&subjects, is_customer_id);
            if self.writable_profiles(&customer_ids).await?.iter().any(|other| other.id != profile.id) {
                return Err(Error::CustomerIdTaken);
            }
            let marks = self.marks(if stored.is_some() { &customer_ids } else { &subjects }).await?;
            if marks.contains(&Mark::Erased) {
                return Err(Error::Erased);
            }
            if self.marks(&customer_ids).await?.contains(&Mark::Restricted) {
                return Err(Error::Restricted);
            }
        }
        // A corrected value must not stay in SQLite's log.
        self.scrub = stored.is_some();
        self.save_profile(&mut profile).await?;
        Ok(Upserted { profile, created: stored.is_none() })
    }
}
