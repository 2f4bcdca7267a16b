//! The journal of a live call. Entries are opaque text, and each write is a compare-and-swap on the call's head.

use jiff::Timestamp;

use super::row::{COLUMNS, CallRow, CallState};
use crate::store::sql::{Append, Database, Row, args};
use crate::store::transaction::{Transaction, transact};
use crate::store::{Error, Result, Store};

/// A larger entry is written alone, so that other turns do not wait for it.
const BATCHED_BYTES_MAX: usize = 128 << 10;

/// Advances the head. The indexed `check_at` changes only if the deadline moved earlier, which keeps the update cheap.
macro_rules! advance {
    () => {
        "UPDATE calls SET head = head + 1, idle_at = $4, check_at = CASE WHEN $4 < check_at THEN $4 ELSE check_at END
         WHERE tenant = $1 AND call_id = $2 AND head = $3 AND state = 'live' RETURNING head"
    };
}

/// Postgres does both writes in one round trip.
const ADVANCE_AND_INSERT: &str = concat!(
    "WITH advanced AS (",
    advance!(),
    ") INSERT INTO journal (tenant, call_id, seq, entry) SELECT $1, $2, head, $5 FROM advanced RETURNING seq"
);

/// The outcome of a write to a journal.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Written {
    /// It is durable, and this is the new head.
    At(u64),
    /// Nothing was written, because the call is not live or has another head.
    Refused(CallRow),
}

/// A call's row and entries, as they were at one instant.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Journal {
    /// The row.
    pub row: CallRow,
    /// The entries asked for, oldest first.
    pub entries: Vec<String>,
}

impl Journal {
    /// The size of its entries.
    pub(crate) fn bytes(&self) -> usize {
        self.entries.iter().map(String::len).sum()
    }

    /// Whether the entries directly follow `head`. If not, the journal was replaced, emptied or marked stale since.
    pub fn continues(&self, head: u64) -> bool {
        let is_whole = self.row.head.checked_sub(head) == Some(self.entries.len() as u64);
        is_whole && (head >= self.row.first || head == self.row.head)
    }
}

impl Store {
    /// Appends an entry if the call is live at `expected_head`, and moves its time-out to `idle_at`.
    pub async fn append(
        &self,
        tenant: &str,
        call_id: &str,
        expected_head: u64,
        entry: &str,
        idle_at: Timestamp,
    ) -> Result<Written> {
        let head = if let Database::Postgres(_, appender) = &*self.database {
            if entry.len() <= BATCHED_BYTES_MAX {
                let append = Append {
                    tenant: tenant.to_owned(),
                    call_id: call_id.to_owned(),
                    head: i64::try_from(expected_head).unwrap_or(i64::MAX),
                    idle_at: idle_at.as_microsecond(),
                    entry: entry.into(),
                };
                if appender.append(append).await? {
                    return Ok(Written::At(expected_head + 1));
                }
                match self.write_result(tenant, call_id, None).await? {
                    // The batch skipped the row because it was locked. The write is retried alone, where it can wait.
                    Written::Refused(row) if (row.state, row.head) == (CallState::Live, expected_head) => {}
                    refused => return Ok(refused),
                }
            }
            let args = args![tenant, call_id, expected_head, idle_at, entry.as_bytes()];
            Row::first_column(self.database.query(ADVANCE_AND_INSERT, args).await?)?.pop()
        } else {
            transact!(self, tenant, idle_at, [], |tx| tx.append(call_id, expected_head, entry, idle_at))?
        };
        self.write_result(tenant, call_id, head).await
    }

    /// Replaces the whole journal with one entry, under the same conditions as [`Store::append`].
    pub async fn replace(
        &self,
        tenant: &str,
        call_id: &str,
        expected_head: u64,
        entry: &str,
        idle_at: Timestamp,
    ) -> Result<Written> {
        let head = transact!(self, tenant, idle_at, [], |tx| tx.replace(call_id, expected_head, entry, idle_at))?;
        self.write_result(tenant, call_id, head).await
    }

    /// Makes a call that has timed out at `expected_head` live again, with one entry as its whole journal.
    pub(crate) async fn restore(
        &self,
        tenant: &str,
        call_id: &str,
        expected_head: u64,
        entry: &str,
        idle_at: Timestamp,
    ) -> Result<Written> {
        let sql = "UPDATE calls SET state = 'live', check_at = $4, expires_at = NULL
                   WHERE tenant = $1 AND call_id = $2 AND head = $3 AND state = 'idle'";
        let head = transact!(self, tenant, idle_at, [], |tx| async {
            tx.execute(sql, args![tenant, call_id, expected_head, idle_at]).await?;
            tx.replace(call_id, expected_head, entry, idle_at).await
        })?;
        self.write_result(tenant, call_id, head).await
    }

    /// Reads a call's row and the entries after `after_head`. Pass 0 for the whole journal.
    pub async fn journal(&self, tenant: &str, call_id: &str, after_head: u64) -> Result<Option<Journal>> {
        let sql = format!(
            "SELECT entry, {COLUMNS} FROM calls
             LEFT JOIN journal ON journal.tenant = $1 AND journal.call_id = $2 AND seq > $3
             WHERE calls.tenant = $1 AND calls.call_id = $2 ORDER BY seq"
        );
        let mut rows = self.database.query(&sql, args![tenant, call_id, after_head]).await?;
        let entries = rows.iter_mut().filter_map(|row| row.take().transpose()).collect::<Result<_>>()?;
        rows.first_mut().map(|row| Ok(Journal { row: CallRow::read(row)?, entries })).transpose()
    }

    async fn write_result(&self, tenant: &str, call_id: &str, head: Option<u64>) -> Result<Written> {
        match head {
            Some(head) => Ok(Written::At(head)),
            None => self.call(tenant, call_id).await?.map(Written::Refused).ok_or(Error::NotFound("call")),
        }
    }
}

impl Transaction<'_> {
    pub async fn insert_entry(&mut self, call_id: &str, seq: u64, entry: &str) -> Result<()> {
        let sql = "INSERT INTO journal (tenant, call_id, seq, entry) VALUES ($1, $2, $3, $4)";
        self.execute(sql, args![self.tenant, call_id, seq, entry.as_bytes()]).await
    }

    async fn append(&mut self, call_id: &str, expected: u64, entry: &str, idle_at: Timestamp) -> Result<Option<u64>> {
        let head =
            Row::first_column(self.query(advance!(), args![self.tenant, call_id, expected, idle_at]).await?)?.pop();
        if let Some(head) = head {
            self.insert_entry(call_id, head, entry).await?;
        }
        Ok(head)
    }

    async fn replace(&mut self, call_id: &str, expected: u64, entry: &str, idle_at: Timestamp) -> Result<Option<u64>> {
        let Some(head) = self.append(call_id, expected, entry, idle_at).await? else { return Ok(None) };
        let args = args![self.tenant, call_id, head];
        self.execute("UPDATE calls SET first_seq = $3 WHERE tenant = $1 AND call_id = $2", args.clone()).await?;
        self.execute("DELETE FROM journal WHERE tenant = $1 AND call_id = $2 AND seq < $3", args).await?;
        self.scrub = true;
        Ok(Some(head))
    }
}
