//! Erasure: deleting all of a person under their locks.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::consent::Mark;
use super::person::Person;
use super::profiles::ids;
use super::session::{Session, transact};
use super::sql::{Row, args};
use super::subject::{is_customer_id, those};
use super::{CallState, ChangeKind, Erasure, Error, Result, Store, ledger, new_id};
use crate::profile::{Identity, Profile};

/// What to do when a number or address leads to several people.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Matches {
    /// Refuse with [`Error::Ambiguous`].
    #[default]
    One,
    /// Take them all.
    All,
}

impl Matches {
    /// What a request's `all_matches` asks for.
    pub fn all_if(all: bool) -> Self {
        if all { Self::All } else { Self::One }
    }
}

/// How much an erasure deleted.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counts {
    /// Profiles.
    pub profiles: usize,
    /// Call records, with a profile or without.
    pub records: usize,
    /// Live calls.
    pub live_calls: usize,
}

impl std::ops::AddAssign for Counts {
    fn add_assign(&mut self, other: Self) {
        self.profiles += other.profiles;
        self.records += other.records;
        self.live_calls += other.live_calls;
    }
}

/// What an erasure reached. Unlike its counts, the ids stay out of the ledger.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Deleted {
    /// How much.
    pub counts: Counts,
    /// The profiles.
    pub profile_ids: Vec<String>,
    /// The calls, which a replica may hold in memory.
    pub call_ids: Vec<String>,
}

/// What an erasure would delete.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Preview {
    /// The profiles.
    pub profiles: Vec<Profile>,
    /// The counts.
    pub counts: Counts,
    /// How many people match, if the erasure itself would be refused for want of a choice.
    pub people_to_choose_from: Option<usize>,
}

impl Store {
    /// Erases a person and returns the ledger's entry, which is the receipt. It also bars one who is not yet known.
    pub async fn erase(
        &self,
        tenant: &str,
        caller: &Identity,
        matches: Matches,
        now: Timestamp,
    ) -> Result<(Erasure, Deleted)> {
        let locks = [self.hasher.identity(tenant, caller), vec![ledger::lock_name(tenant)]].concat();
        transact!(self, tenant, now, locks, |session| async {
            let person = session.person(caller, matches).await?;
            session.erase(person, false, session.actor, "EraseCaller").await
        })
    }

    /// Shows what would be erased, and changes nothing. Where a choice is needed, it shows everyone to choose from.
    pub async fn preview_erasure(
        &self,
        tenant: &str,
        caller: &Identity,
        matches: Matches,
        now: Timestamp,
    ) -> Result<Preview> {
        let mut session = self.session(tenant, now).await?;
        let (Person { profiles, subjects, .. }, people_to_choose_from) = match session.person(caller, matches).await {
            Err(Error::Ambiguous(people)) => (session.person(caller, Matches::All).await?, Some(people)),
            person => (person?, None),
        };
        let filed =
            session.query("SELECT count(*) FROM records WHERE profile_id = ANY($1)", args![ids(&profiles)]).await?;
        let filed = Row::firsts::<u64>(filed)?.pop().unwrap_or(0) as usize;
        let unfiled = session.unfiled(&profiles, &subjects, Timestamp::MAX, |_| true).await?;
        let (records, live_calls) = (filed + unfiled.records.len(), unfiled.live_call_ids().len());
        Ok(Preview {
            counts: Counts { profiles: profiles.len(), records, live_calls },
            profiles,
            people_to_choose_from,
        })
    }
}

impl Session<'_> {
    /// Deletes the person, and enters that in the ledger and, under this actor and action, in the access log.
    pub async fn erase(
        &mut self,
        person: Person,
        refused: bool,
        actor: &str,
        action: &str,
    ) -> Result<(Erasure, Deleted)> {
        self.fulfil_requests(&person.own_subjects(), Timestamp::MAX).await?;
        let Person { profiles, subjects, .. } = person;
        let deleted = self.delete_person(&profiles, &subjects, Timestamp::MAX).await?;
        self.log_access(actor, action, &deleted.profile_ids).await?;
        let erasure = Erasure {
            id: self.hasher.seal(self.tenant, &new_id(), &subjects),
            erased_at: self.now,
            hash_key_id: self.hasher.key_id(),
            counts: deleted.counts,
            subjects,
            refused,
        };
        let erased_at = self.store_now().await?;
        self.enter_erasure(&erasure, erased_at).await?;
        Ok((erasure, deleted))
    }

    /// Deletes the profiles, and the calls and unfiled records that have any of the subjects and began by `until`.
    pub async fn delete_person(
        &mut self,
        profiles: &[Profile],
        subjects: &[String],
        until: Timestamp,
    ) -> Result<Deleted> {
        let unfiled = self.unfiled(profiles, subjects, until, |_| true).await?;
        let (call_ids, live_calls) = (unfiled.call_ids(), unfiled.live_call_ids().len());
        self.close_calls(&call_ids, CallState::Erased, None).await?;
        let records = self.remove_records(&unfiled.record_ids(), ChangeKind::RecordErased).await?
            + self.remove_profiles(&ids(profiles), ChangeKind::ProfileErased).await?;
        // Earlier deletions, such as the journals of the person's ended calls, may still be in SQLite's log.
        self.scrub = true;
        let counts = Counts { profiles: profiles.len(), records, live_calls };
        Ok(Deleted { counts, profile_ids: ids(profiles), call_ids })
    }

    /// Leaves the marks that outlive an erasure.
    pub async fn mark_erased(&mut self, erasure: &Erasure) -> Result<()> {
        // A customer is barred by their id, so that their number stays free for whoever shares or inherits it.
        let customer_ids = those(&erasure.subjects, is_customer_id);
        self.mark(if customer_ids.is_empty() { &erasure.subjects } else { &customer_ids }, Mark::Erased).await?;
        self.unmark(&erasure.subjects, &[Mark::Restricted]).await?;
        if erasure.refused {
            self.mark(&erasure.subjects, Mark::Refused).await?;
        }
        Ok(())
    }
}
