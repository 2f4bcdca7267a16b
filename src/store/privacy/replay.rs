//! Replaying the erasure ledger after a restore, to erase again the people whom the backup brought back.

use jiff::Timestamp;

use super::ledger::Erasure;
use super::{Deleted, ledger};
use crate::store::profiles::Mark;
use crate::store::sql::args;
use crate::store::subject::{filter_subjects, is_id, is_profile_id};
use crate::store::transaction::{Transaction, transact};
use crate::store::{Error, Result, Store};

impl Store {
    /// Applies a ledger entry again, and returns what it deleted. Data created after the original erasure is kept.
    pub async fn replay_erasure(&self, tenant: &str, erasure: &Erasure, now: Timestamp) -> Result<Deleted> {
        self.check_erasure(tenant, erasure).map_err(|cause| Error::invalid("the erasure", cause))?;
        let locks = [erasure.subjects.as_slice(), &[ledger::lock_name(tenant)]].concat();
        transact!(self, tenant, now, locks, |tx| tx.replay(erasure))
    }
}

impl Transaction<'_> {
    async fn replay(&mut self, erasure: &Erasure) -> Result<Deleted> {
        // An entry commits together with its deletions, so there is nothing to redo if the store already has it.
        let sql = "SELECT erasure_id FROM erasures WHERE erasure_id = $1 AND tenant = $2";
        if !self.query_strings(sql, args![&erasure.id, self.tenant]).await?.is_empty() {
            return Ok(Deleted::default());
        }
        if erasure.is_consent() {
            self.unmark(&erasure.subjects, &[Mark::Refused, Mark::Erased]).await?;
            return self.append_to_ledger(erasure).await.map(|_| Deleted::default());
        }
        if erasure.is_of_record() || erasure.is_of_fact() {
            let deleted = if erasure.is_of_record() {
                self.replay_record_deletion(erasure).await?
            } else {
                self.replay_fact_deletion(erasure).await?
            };
            self.log_access(self.actor, "ReplayErasures", &deleted.profile_ids).await?;
            return self.append_to_ledger(erasure).await.map(|_| deleted);
        }
        self.fulfil_requests(&erasure.subjects, erasure.erased_at).await?;
        // Profiles are matched by id alone, as others may share the number.
        let mut profiles = self.locked_profiles(&filter_subjects(&erasure.subjects, is_id)).await?;
        profiles.retain(|profile| {
            let own_ids = filter_subjects(&self.hasher.profile(self.tenant, profile), is_profile_id);
            profile.created_at < erasure.erased_at || own_ids.iter().any(|id| erasure.subjects.contains(id))
        });
        let deleted = self.delete_person(&profiles, &erasure.subjects, erasure.erased_at).await?;
        self.log_access(self.actor, "ReplayErasures", &deleted.profile_ids).await?;
        // If the entry's time is in the future, it must not erase the calls that begin after this replay.
        let erased_at = erasure.erased_at.min(self.store_now().await?);
        self.record_erasure(erasure, erased_at).await?;
        Ok(deleted)
    }
}
