//! Deleting one record or one fact. Each deletion is entered in the ledger, so that it survives a restore.

use std::slice;

use jiff::Timestamp;

use super::ledger::{self, Erasure, FACT_PREFIX, RECORD_PREFIX};
use super::{Counts, Deleted, Matches};
use crate::profile::{CallRecord, DeletedValue, Identity, Profile};
use crate::store::calls::CallState;
use crate::store::profiles::{ChangeKind, ids};
use crate::store::sql::{args, sql};
use crate::store::subject::{filter_subjects, is_id};
use crate::store::transaction::{Transaction, transact};
use crate::store::{Error, Result, Store};

/// The ledger names a deleted record by this prefix and its id, which is random and so needs no hashing.
const RECORD_SUBJECT: &str = "record:";

impl Store {
    /// Deletes a record, and what its profile learnt from that call alone.
    pub(crate) async fn delete_record(&self, tenant: &str, id: &str, now: Timestamp) -> Result<(Erasure, Deleted)> {
        transact!(self, tenant, now, [ledger::lock_name(tenant)], |tx| async {
            let (record, subjects) = tx.lock_record_owner(id).await?.ok_or(Error::NotFound("call record"))?;
            tx.check_no_hold(&subjects).await?;
            let deleted = tx.delete_record(&record, &subjects).await?;
            tx.log_access(tx.actor, "DeleteCallRecord", &deleted.profile_ids).await?;
            let named = vec![format!("{RECORD_SUBJECT}{id}"), tx.hasher.call(tenant, &record.call_id)];
            Ok((tx.append_new_entry(RECORD_PREFIX, named, deleted.counts).await?, deleted))
        })
    }

    /// Deletes a value from a person's profile and records, with every statement that quotes it.
    pub(crate) async fn delete_fact(
        &self,
        tenant: &str,
        caller: &Identity,
        value: &str,
        now: Timestamp,
    ) -> Result<Erasure> {
        let value = DeletedValue::new(value).ok_or(Error::invalid("value", "needs a letter or a digit"))?;
        let locks = [self.hasher.identity(tenant, caller), vec![ledger::lock_name(tenant)]].concat();
        transact!(self, tenant, now, locks, |tx| async {
            let person = tx.find_person(caller, Matches::One).await?;
            tx.check_no_hold(&person.subjects).await?;
            let profile_ids = ids(&person.profiles);
            let named = [person.subjects, vec![tx.hasher.value(tenant, &value)]].concat();
            let counts = tx.delete_value(person.profiles, &named, Timestamp::MAX).await?;
            if counts == Counts::default() {
                return Err(Error::NotFound("value"));
            }
            tx.log_access(tx.actor, "DeleteFact", &profile_ids).await?;
            tx.append_new_entry(FACT_PREFIX, named, counts).await
        })
    }
}

impl Transaction<'_> {
    /// Deletes the record again, and the call itself if the backup was made before it ended.
    pub async fn replay_record_deletion(&mut self, entry: &Erasure) -> Result<Deleted> {
        let id = entry.subjects.iter().find_map(|subject| subject.strip_prefix(RECORD_SUBJECT)).unwrap_or_default();
        let mut deleted = match self.lock_record_owner(id).await? {
            Some((record, subjects)) => self.delete_record(&record, &subjects).await?,
            None => Deleted::default(),
        };
        let sql = "SELECT call_id FROM calls WHERE tenant = $1 AND check_at IS NOT NULL AND started_at <= $2";
        let mut call_ids = self.query_strings(sql, args![self.tenant, entry.erased_at]).await?;
        call_ids.retain(|call_id| entry.subjects.contains(&self.hasher.call(self.tenant, call_id)));
        self.erase_calls(call_ids, &mut deleted).await?;
        Ok(deleted)
    }

    /// Deletes the value again. The person's calls that the backup caught in progress are erased, since their journals
    /// may hold it.
    pub async fn replay_fact_deletion(&mut self, entry: &Erasure) -> Result<Deleted> {
        let profiles = self.locked_profiles(&filter_subjects(&entry.subjects, is_id)).await?;
        let mut deleted = Deleted { profile_ids: ids(&profiles), ..Deleted::default() };
        deleted.counts = self.delete_value(profiles, &entry.subjects, entry.erased_at).await?;
        let calls = self.calls_of(&entry.subjects, entry.erased_at).await?;
        self.erase_calls(calls.into_iter().filter_map(|(id, is_live)| is_live.then_some(id)).collect(), &mut deleted)
            .await?;
        Ok(deleted)
    }

    async fn erase_calls(&mut self, call_ids: Vec<String>, deleted: &mut Deleted) -> Result<()> {
        self.close_calls(&call_ids, CallState::Erased, None).await?;
        deleted.counts.live_calls += call_ids.len();
        deleted.call_ids.extend(call_ids);
        Ok(())
    }

    /// Reads a record, even an expired or restricted one, and locks and returns the subjects that it is filed under.
    async fn lock_record_owner(&mut self, id: &str) -> Result<Option<(CallRecord, Vec<String>)>> {
        let sql = "SELECT subject FROM record_subjects WHERE record_id = $1
                   UNION SELECT subject FROM profile_subjects JOIN records USING (profile_id) WHERE record_id = $1";
        loop {
            let subjects = self.query_strings(sql, args![id]).await?;
            if !self.lock(&subjects).await? {
                let record = self.records("record_id = $1 AND tenant = $2", args![id, self.tenant]).await?.pop();
                return Ok(record.map(|record| (record, subjects)));
            }
        }
    }

    async fn delete_record(&mut self, record: &CallRecord, subjects: &[String]) -> Result<Deleted> {
        let mut deleted = Deleted { profile_ids: Vec::from_iter(record.profile_id.clone()), ..Deleted::default() };
        deleted.counts.records = self.remove_records(slice::from_ref(&record.id), ChangeKind::RecordErased).await?;
        // A call that timed out could resume and write the record again.
        let sql =
            "SELECT call_id FROM calls WHERE tenant = $1 AND call_id = $2 AND record_id = $3 AND state <> 'ended'";
        deleted.call_ids = self.query_strings(sql, args![self.tenant, &record.call_id, &record.id]).await?;
        self.close_calls(&deleted.call_ids, CallState::Erased, None).await?;

        let owner = record.profile_id.iter().map(|id| self.hasher.profile_id(self.tenant, id)).collect::<Vec<_>>();
        if let Some(mut profile) = self.profiles(&owner).await?.pop() {
            let remaining = self.records("profile_id = $1", args![&profile.id]).await?;
            profile.forget_call(record, &remaining);
            if profile.is_orphan() && remaining.is_empty() {
                self.remove_profiles(&deleted.profile_ids, ChangeKind::ProfileErased).await?;
                deleted.counts.profiles = 1;
            } else {
                self.save_profile(&mut profile).await?;
            }
        }
        self.reopen_earlier_items(record).await?;
        self.refresh_live_calls(subjects).await?;
        let sql = "UPDATE calls SET head = head + 1
                   WHERE tenant = $1 AND previous_call_id = $2 AND check_at IS NOT NULL";
        self.execute(sql, args![self.tenant, &record.call_id]).await?;
        Ok(deleted)
    }

    /// Deletes the value whose hash is among the `subjects`, from the profiles and from the records that began by
    /// `until`. Returns how many of each it changed. A profile keeps a value that a later call gave again.
    async fn delete_value(&mut self, profiles: Vec<Profile>, subjects: &[String], until: Timestamp) -> Result<Counts> {
        let clauses = sql!(self.dialect, "profile_id {IN_LIST_1} {FOR_UPDATE}");
        let mut records = self.records(&clauses, args![ids(&profiles)]).await?;
        records.extend(self.find_unfiled(&profiles, subjects, until, |_| true).await?.records);
        let (hasher, tenant) = (self.hasher, self.tenant);
        let named =
            |text: String| DeletedValue::new(&text).filter(|value| subjects.contains(&hasher.value(tenant, value)));
        let stored = profiles.iter().flat_map(Profile::values).chain(records.iter().flat_map(CallRecord::values));
        let Some(value) = stored.into_iter().find_map(named) else { return Ok(Counts::default()) };

        let (mut counts, mut was_given_again) = (Counts::default(), false);
        for before in records {
            let mut record = before.clone();
            record.delete_value(&value);
            if record.started_at > until {
                was_given_again |= record != before;
            } else if record != before {
                self.save_record(&record).await?;
                counts.records += 1;
            }
        }
        for before in profiles.into_iter().filter(|_| !was_given_again) {
            let mut profile = before.clone();
            profile.delete_value(&value);
            if profile != before {
                self.save_profile(&mut profile).await?;
                counts.profiles += 1;
            }
        }
        self.scrub = true;
        self.refresh_live_calls(subjects).await?;
        Ok(counts)
    }
}
