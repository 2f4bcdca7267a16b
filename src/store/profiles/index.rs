//! Keeping the search index and the list of open follow-ups in step with the records.
//!
//! Saving a record only queues it. A background task indexes the queue, and a search first indexes a little of it, so
//! that it finds a call that has just ended. Deleting a record deletes its entries by cascade.

use jiff::Timestamp;
use jiff::civil::Date;

use crate::store::sql::{Row, Value, args, sql};
use crate::store::transaction::{Transaction, transact};
use crate::store::{Result, Store};

/// A batch is small because it holds SQLite's only connection, which turns are waiting for.
const BATCH: usize = 50;

/// How many batches a search indexes before it answers from an incomplete index.
const BATCHES_BEFORE_SEARCH: usize = 10;

impl Store {
    /// Indexes a batch of queued records of any tenant, and returns how many.
    pub(crate) async fn index_some_records(&self, now: Timestamp) -> Result<usize> {
        let sql = "SELECT DISTINCT tenant FROM (SELECT tenant FROM unindexed_records LIMIT $1) AS queued";
        let mut count = 0;
        for tenant in Row::first_column::<String>(self.database.query(sql, args![BATCH]).await?)? {
            count += transact!(self, &tenant, now, [lock_name(&tenant)], |tx| tx.index_batch())?;
        }
        Ok(count)
    }

    /// Indexes a tenant's queue if it is short. Returns whether the index is then complete.
    pub(super) async fn catch_up_index(&self, tenant: &str, now: Timestamp) -> Result<bool> {
        let sql = "SELECT record_id FROM unindexed_records WHERE tenant = $1 LIMIT $2";
        let queued = self.database.query(sql, args![tenant, BATCH * BATCHES_BEFORE_SEARCH + 1]).await?.len();
        let batches = queued.div_ceil(BATCH);
        if batches > BATCHES_BEFORE_SEARCH {
            return Ok(false);
        }
        for _ in 0..batches {
            transact!(self, tenant, now, [lock_name(tenant)], |tx| tx.index_batch())?;
        }
        Ok(true)
    }
}

impl Transaction<'_> {
    /// Removes a record's entries at once, since they may stand for a value that was just deleted, and queues it.
    pub async fn queue_for_indexing(&mut self, record_id: &str) -> Result<()> {
        self.delete_index_entries(&[record_id.to_owned()]).await?;
        let sql = "INSERT INTO unindexed_records (record_id, tenant) VALUES ($1, $2) ON CONFLICT DO NOTHING";
        self.execute(sql, args![record_id, self.tenant]).await
    }

    async fn delete_index_entries(&mut self, record_ids: &[String]) -> Result<()> {
        for table in ["record_terms", "open_follow_ups"] {
            let sql = sql!(self.dialect, "DELETE FROM {table} WHERE record_id {IN_LIST_1}");
            self.execute(&sql, args![record_ids]).await?;
        }
        Ok(())
    }

    async fn index_batch(&mut self) -> Result<usize> {
        let sql = "SELECT record_id FROM unindexed_records WHERE tenant = $1 LIMIT $2";
        let ids = self.query_strings(sql, args![self.tenant, BATCH]).await?;
        // The row locks keep a record from being saved between this read and its removal from the queue.
        let clauses = sql!(self.dialect, "record_id {IN_LIST_1} ORDER BY record_id {FOR_UPDATE}");
        let (mut terms, mut follow_ups) = (Vec::new(), Vec::new());
        let records = self.records(&clauses, args![ids.as_slice()]).await?;
        for record in &records {
            let started_at = record.started_at.as_microsecond();
            terms.extend(
                record.terms().iter().map(|term| (self.hasher.term(self.tenant, term), started_at, &record.id)),
            );
            follow_ups
                .extend(record.open_follow_ups().map(|open| (open.due.unwrap_or(Date::MAX), &open.id, &record.id)));
        }
        let sql = sql!(
            self.dialect,
            "INSERT INTO record_terms (term, started_at, record_id)
             SELECT CAST(value->>0 AS BIGINT), CAST(value->>1 AS BIGINT), value->>2 FROM {JSON_ROWS_1}
             WHERE true ON CONFLICT DO NOTHING"
        );
        self.execute(&sql, args![Value::rows(&terms)?]).await?;
        let sql = sql!(
            self.dialect,
            "INSERT INTO open_follow_ups (tenant, due, follow_up_id, record_id)
             SELECT $2, value->>0, value->>1, value->>2 FROM {JSON_ROWS_1} WHERE true ON CONFLICT DO NOTHING"
        );
        self.execute(&sql, args![Value::rows(&follow_ups)?, self.tenant]).await?;
        let sql = sql!(self.dialect, "DELETE FROM unindexed_records WHERE record_id {IN_LIST_1}");
        self.execute(&sql, args![ids.as_slice()]).await?;
        Ok(ids.len())
    }
}

/// The name of the lock that keeps two replicas from indexing the same records.
fn lock_name(tenant: &str) -> String {
    format!("index {tenant}")
}
