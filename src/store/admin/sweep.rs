//! Deleting what has expired, in batches, on any number of replicas at once.

use std::collections::BTreeMap;

use jiff::Timestamp;

use crate::store::profiles::{ChangeKind, PROFILE_NOT_ON_HOLD, RECORD_NOT_ON_HOLD};
use crate::store::sql::{args, sql};
use crate::store::transaction::transact;
use crate::store::{Result, Store, days_from};

const CHANGE_DAYS: i64 = 30;
const ACCESS_DAYS: i64 = 365;

/// Each profile of a transaction takes a slot in Postgres's table of locks.
const PROFILES_PER_TRANSACTION: usize = 50;

/// What one sweep deleted.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Swept {
    /// Profiles.
    pub profiles: usize,
    /// Call records.
    pub records: usize,
    /// Rows of calls that ended a week ago.
    pub calls: usize,
    /// Entries of the change feed and of the access log.
    pub log_entries: usize,
}

impl Swept {
    /// Whether nothing was left to delete.
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

impl Store {
    /// Deletes up to about `batch` expired rows of each kind, in all tenants. Repeat it until it deletes nothing.
    pub async fn sweep(&self, batch: usize, now: Timestamp) -> Result<Swept> {
        let mut swept = Swept::default();
        for (tenant, ids) in self.expired("records", "record_id", RECORD_NOT_ON_HOLD, batch, now).await? {
            swept.records += self.sweep_records(&tenant, &ids, now).await?;
        }
        for (tenant, ids) in self.expired("profiles", "profile_id", PROFILE_NOT_ON_HOLD, batch, now).await? {
            for ids in ids.chunks(PROFILES_PER_TRANSACTION) {
                let (profiles, records) = self.sweep_profiles(&tenant, ids, now).await?;
                swept.profiles += profiles;
                swept.records += records;
            }
        }
        for (tenant, ids) in self.expired("calls", "call_id", "true", batch, now).await? {
            swept.calls += self.sweep_calls(&tenant, &ids, now).await?;
        }
        swept.log_entries = self.sweep_logs(batch, now).await?;
        Ok(swept)
    }

    /// The ids of a table's oldest expired rows, by tenant. Each must be checked again once it is locked.
    async fn expired(
        &self,
        table: &str,
        id: &str,
        condition: &str,
        batch: usize,
        now: Timestamp,
    ) -> Result<BTreeMap<String, Vec<String>>> {
        let sql = format!(
            "SELECT tenant, {id} FROM {table} WHERE expires_at <= $1 AND {condition} ORDER BY expires_at LIMIT $2"
        );
        let mut ids = BTreeMap::<_, Vec<_>>::new();
        for mut row in self.database.query(&sql, args![now, batch]).await? {
            ids.entry(row.take()?).or_default().push(row.take()?);
        }
        Ok(ids)
    }

    async fn sweep_records(&self, tenant: &str, ids: &[String], now: Timestamp) -> Result<usize> {
        transact!(self, tenant, now, [], |tx| async {
            let sql = sql!(
                tx.dialect,
                "SELECT record_id FROM records WHERE record_id {IN_LIST_1} AND expires_at <= $2
                 AND {RECORD_NOT_ON_HOLD} {FOR_UPDATE_SKIP_LOCKED}"
            );
            let ids = tx.query_strings(&sql, args![ids, now]).await?;
            tx.remove_records(&ids, ChangeKind::RecordExpired).await
        })
    }

    async fn sweep_profiles(&self, tenant: &str, ids: &[String], now: Timestamp) -> Result<(usize, usize)> {
        let locks: Vec<_> = ids.iter().map(|id| self.hasher.profile_id(tenant, id)).collect();
        transact!(self, tenant, now, locks, |tx| async {
            let sql = sql!(
                tx.dialect,
                "SELECT profile_id FROM profiles WHERE profile_id {IN_LIST_1} AND expires_at <= $2
                 AND {PROFILE_NOT_ON_HOLD}"
            );
            let ids = tx.query_strings(&sql, args![ids, now]).await?;
            Ok((ids.len(), tx.remove_profiles(&ids, ChangeKind::ProfileExpired).await?))
        })
    }

    async fn sweep_calls(&self, tenant: &str, ids: &[String], now: Timestamp) -> Result<usize> {
        transact!(self, tenant, now, [], |tx| async {
            let sql = sql!(
                tx.dialect,
                "DELETE FROM calls WHERE tenant = $1 AND call_id {IN_LIST_2} AND expires_at <= $3 RETURNING call_id"
            );
            let ids = tx.query_strings(&sql, args![tenant, ids, now]).await?;
            for table in ["call_subjects", "journal"] {
                let sql = sql!(tx.dialect, "DELETE FROM {table} WHERE tenant = $1 AND call_id {IN_LIST_2}");
                tx.execute(&sql, args![tenant, ids.as_slice()]).await?;
            }
            Ok(ids.len())
        })
    }

    async fn sweep_logs(&self, batch: usize, now: Timestamp) -> Result<usize> {
        let cutoff = days_from(now, -CHANGE_DAYS);
        let (mut count, tenants) = transact!(self, "", now, [], |tx| async {
            // The scrub also clears the journals of ended calls from SQLite's log.
            tx.scrub = true;
            let sql = sql!(
                tx.dialect,
                "DELETE FROM accesses WHERE id IN (
                     SELECT id FROM accesses WHERE accessed_at < $1 ORDER BY accessed_at LIMIT $2
                     {FOR_UPDATE_SKIP_LOCKED}
                 ) RETURNING id"
            );
            let accesses = tx.query(&sql, args![days_from(now, -ACCESS_DAYS), batch]).await?.len();
            let sql = "DELETE FROM erasure_requests WHERE decided_at < $1";
            tx.execute(sql, args![days_from(now, -ACCESS_DAYS)]).await?;
            let sql = "SELECT DISTINCT tenant
                       FROM (SELECT tenant FROM changes WHERE changed_at < $1 ORDER BY changed_at LIMIT $2) AS oldest";
            Ok((accesses, tx.query_strings(sql, args![cutoff, batch]).await?))
        })?;
        for tenant in tenants {
            count += self.prune_changes(&tenant, cutoff, batch).await?;
        }
        Ok(count)
    }
}
