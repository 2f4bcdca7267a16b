//! Erasure: deleting everything about a person while holding the locks on their identifiers.

use jiff::Timestamp;

use super::ledger::Erasure;
use super::person::Person;
use super::{Counts, Deleted, Matches, ledger};
use crate::profile::{Identity, Profile};
use crate::store::calls::CallState;
use crate::store::profiles::{ChangeKind, ids};
use crate::store::sql::{Row, args, sql};
use crate::store::transaction::{Transaction, transact};
use crate::store::{Error, Result, Store, new_id};

/// What an erasure would delete.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Preview {
    /// The profiles.
    pub profiles: Vec<Profile>,
    /// The counts.
    pub counts: Counts,
    /// How many people match, if the erasure would be refused as ambiguous.
    pub people_to_choose_from: Option<usize>,
    /// Whether the erasure would be refused because of a legal hold.
    pub is_on_hold: bool,
}

impl Store {
    /// Erases a person and returns the ledger entry, which is the receipt. Even if nothing is stored about them yet,
    /// a CRM can no longer write them.
    pub async fn erase(
        &self,
        tenant: &str,
        caller: &Identity,
        matches: Matches,
        now: Timestamp,
    ) -> Result<(Erasure, Deleted)> {
        let locks = [self.hasher.identity(tenant, caller), vec![ledger::lock_name(tenant)]].concat();
        transact!(self, tenant, now, locks, |tx| async {
            let person = tx.find_person(caller, matches).await?;
            tx.erase(person, false, tx.actor, "EraseCaller").await
        })
    }

    /// Shows what would be erased, and changes nothing. If several people match, it shows them all.
    pub async fn preview_erasure(
        &self,
        tenant: &str,
        caller: &Identity,
        matches: Matches,
        now: Timestamp,
    ) -> Result<Preview> {
        let mut tx = self.connect(tenant, now).await?;
        let (Person { profiles, subjects, .. }, people_to_choose_from) = match tx.find_person(caller, matches).await {
            Err(Error::Ambiguous(people)) => (tx.find_person(caller, Matches::All).await?, Some(people)),
            person => (person?, None),
        };
        let sql = sql!(tx.dialect, "SELECT count(*) FROM records WHERE profile_id {IN_LIST_1}");
        let filed = tx.query(&sql, args![ids(&profiles)]).await?;
        let filed = Row::first_column::<u64>(filed)?.pop().unwrap_or(0) as usize;
        let unfiled = tx.find_unfiled(&profiles, &subjects, Timestamp::MAX, |_| true).await?;
        let (records, live_calls) = (filed + unfiled.records.len(), unfiled.live_call_ids().len());
        Ok(Preview {
            is_on_hold: tx.is_on_hold(&subjects).await?,
            counts: Counts { profiles: profiles.len(), records, live_calls },
            profiles,
            people_to_choose_from,
        })
    }
}

impl Transaction<'_> {
    /// Deletes the person, and records the erasure in the ledger and in the access log.
    pub async fn erase(
        &mut self,
        person: Person,
        refused: bool,
        actor: &str,
        action: &str,
    ) -> Result<(Erasure, Deleted)> {
        self.check_no_hold(&person.subjects).await?;
        self.fulfil_requests(&person.own_subjects(), Timestamp::MAX).await?;
        let Person { profiles, subjects, .. } = person;
        let deleted = self.delete_person(&profiles, &subjects, Timestamp::MAX).await?;
        self.log_access(actor, action, &deleted.profile_ids).await?;
        let erasure = Erasure {
            id: self.hasher.signed_id(self.tenant, &new_id(), &subjects),
            erased_at: self.now,
            hash_key_id: self.hasher.key_id(),
            counts: deleted.counts,
            subjects,
            refused,
            reference: self.reference.map(str::to_owned),
        };
        let erased_at = self.store_now().await?;
        self.record_erasure(&erasure, erased_at).await?;
        Ok((erasure, deleted))
    }

    /// Deletes the profiles, and the calls and unfiled records that have any of the subjects and began by `until`.
    pub async fn delete_person(
        &mut self,
        profiles: &[Profile],
        subjects: &[String],
        until: Timestamp,
    ) -> Result<Deleted> {
        let unfiled = self.find_unfiled(profiles, subjects, until, |_| true).await?;
        let (call_ids, live_calls) = (unfiled.call_ids(), unfiled.live_call_ids().len());
        self.close_calls(&call_ids, CallState::Erased, None).await?;
        let records = self.remove_records(&unfiled.record_ids(), ChangeKind::RecordErased).await?
            + self.remove_profiles(&ids(profiles), ChangeKind::ProfileErased).await?;
        // Earlier deletions, such as the journals of the person's ended calls, may still be in SQLite's log.
        self.scrub = true;
        let counts = Counts { profiles: profiles.len(), records, live_calls };
        Ok(Deleted { counts, profile_ids: ids(profiles), call_ids })
    }
}
