//! Many of a CRM's writes at once, in a few statements for each batch instead of a transaction for each customer.

use std::collections::{HashMap, HashSet};

use jiff::Timestamp;

use super::crm::{Upsert, Upserted};
use super::marks::Mark;
use crate::profile::Profile;
use crate::store::sql::{Value, args, sql};
use crate::store::subject::is_customer_id;
use crate::store::transaction::{Transaction, transact};
use crate::store::{Error, Result, Store, document};

/// Each customer of a transaction takes about four slots in Postgres's table of locks.
const CUSTOMERS_PER_TRANSACTION: usize = 200;

/// The outcome of one write of a batch.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct BatchUpserted {
    /// The profile as stored, and whether it is new.
    pub upserted: Upserted,
    /// Whether anything was written.
    pub changed: bool,
}

impl Store {
    /// Writes profiles by their customer ids, and logs the access. A write that is refused does not stop the others.
    pub(crate) async fn upsert_profiles(
        &self,
        tenant: &str,
        upserts: &[Upsert<'_>],
        dry_run: bool,
        now: Timestamp,
    ) -> Result<Vec<Result<BatchUpserted>>> {
        let mut results = Vec::new();
        for upserts in upserts.chunks(CUSTOMERS_PER_TRANSACTION) {
            let id_of = |upsert: &Upsert<'_>| upsert.target.customer_id.clone().unwrap_or_default();
            let targets: Vec<_> =
                upserts.iter().map(|upsert| self.hasher.customer_id(tenant, &id_of(upsert))).collect();
            results.extend(transact!(self, tenant, now, targets, |tx| tx.upsert_profiles(upserts, &targets, dry_run))?);
        }
        Ok(results)
    }
}

impl Transaction<'_> {
    async fn upsert_profiles(
        &mut self,
        upserts: &[Upsert<'_>],
        targets: &[String],
        dry_run: bool,
    ) -> Result<Vec<Result<BatchUpserted>>> {
        let stored =
            if dry_run { self.current_profiles(targets).await? } else { self.writable_profiles(targets).await? };
        let by_customer: HashMap<_, _> =
            stored.iter().flat_map(|profile| profile.customer_ids().map(move |id| (id, profile))).collect();
        let mut seen = HashSet::new();
        let apply = |upsert: &Upsert<'_>| {
            let id = upsert.target.customer_id.as_ref().filter(|_| upsert.target.profile_id.is_none());
            let id = id.ok_or(Error::invalid("profile", "needs a customer id, and no profile id, in a batch"))?;
            let stored = by_customer.get(id).copied();
            // Two former ids may lead to one profile.
            if !seen.insert(stored.map_or(id, |stored| &stored.id).clone()) {
                return Err(Error::invalid("profile", "is already written earlier in the batch"));
            }
            let profile = upsert.apply(stored, self.now)?;
            if !profile.customer_ids().any(|own| own == id)
                || stored.is_some_and(|stored| stored.customer_id != profile.customer_id)
            {
                return Err(Error::invalid("customer_id", "cannot be changed in a batch"));
            }
            let changed = stored != Some(&profile);
            Ok(BatchUpserted { upserted: Upserted { profile, created: stored.is_none() }, changed })
        };
        let mut results: Vec<_> = upserts.iter().map(apply).collect();

        let subjects_of = |result: &Result<BatchUpserted>| match result {
            Ok(one) if one.changed => self.hasher.profile(self.tenant, &one.upserted.profile),
            _ => Vec::new(),
        };
        let subjects: Vec<_> = results.iter().map(subjects_of).collect();
        let all = subjects.concat();
        self.lock(&all).await?;
        let marks = self.marks_by_subject(&all).await?;
        for (result, subjects) in results.iter_mut().zip(&subjects) {
            let has = |mark, applies: fn(&str) -> bool| {
                marks.iter().any(|(subject, found)| *found == mark && applies(subject) && subjects.contains(subject))
            };
            if result.as_ref().is_ok_and(|one| one.upserted.created) {
                if has(Mark::Erased, |_| true) {
                    *result = Err(Error::Erased);
                } else if has(Mark::Restricted, is_customer_id) {
                    *result = Err(Error::Restricted);
                }
            }
        }

        if !dry_run {
            let changed = results.iter_mut().flatten().filter(|one| one.changed);
            self.save_profiles(changed.map(|one| &mut one.upserted.profile).collect()).await?;
            let ids: Vec<_> = results.iter().flatten().map(|one| one.upserted.profile.id.clone()).collect();
            self.log_access(self.actor, "BatchUpdateProfiles", &ids).await?;
        }
        Ok(results)
    }

    /// Does what `save_profile` does, for many profiles whose subjects are already locked.
    async fn save_profiles(&mut self, profiles: Vec<&mut Profile>) -> Result<()> {
        if profiles.is_empty() {
            return Ok(());
        }
        let (mut rows, mut index, mut ids, mut updated_ids) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for profile in profiles {
            updated_ids.extend((profile.revision > 0).then(|| profile.id.clone()));
            profile.revision += 1;
            profile.updated_at = self.now;
            rows.push((profile.id.clone(), profile.expires_at.as_microsecond(), document::encode(profile)?));
            let subjects = self.hasher.profile_index(self.tenant, profile);
            index.extend(subjects.into_iter().map(|subject| (profile.id.clone(), subject)));
            ids.push(profile.id.clone());
        }
        let sql = sql!(
            self.dialect,
            "INSERT INTO profiles (profile_id, tenant, expires_at, document)
             SELECT value->>0, $2, CAST(value->>1 AS BIGINT), value->>2 FROM {JSON_ROWS_1} WHERE true
             ON CONFLICT (profile_id) DO UPDATE SET expires_at = excluded.expires_at, document = excluded.document"
        );
        self.execute(&sql, args![Value::rows(&rows)?, self.tenant]).await?;
        if !updated_ids.is_empty() {
            let sql = sql!(self.dialect, "DELETE FROM profile_subjects WHERE profile_id {IN_LIST_1}");
            self.execute(&sql, args![updated_ids]).await?;
            self.scrub = true;
        }
        let sql = sql!(
            self.dialect,
            "INSERT INTO profile_subjects (profile_id, subject)
             SELECT value->>0, value->>1 FROM {JSON_ROWS_1} WHERE true ON CONFLICT DO NOTHING"
        );
        self.execute(&sql, args![Value::rows(&index)?]).await?;
        let sql = sql!(
            self.dialect,
            "INSERT INTO changes (tenant, kind, changed_at, profile_id)
             SELECT $1, 'profile_updated', $2, value FROM {LIST_ROWS}($3) AS value"
        );
        self.execute(&sql, args![self.tenant, self.now, ids]).await
    }
}
