//! The row of a call in the `calls` table: its state, and the position of its journal.

use jiff::Timestamp;

use crate::store::sql::{Row, args, sql};
use crate::store::transaction::Transaction;
use crate::store::{Error, Result, days_from};

/// How long the row is kept after the call ends, so that a repeated end succeeds and a late turn is refused.
const ROW_DAYS: i64 = 7;

/// The columns that `CallRow::read` expects, in order.
pub const COLUMNS: &str = "calls.call_id, agent, locale, state, first_seq, head, started_at, idle_at, record_id,
                                  caller_hash, coalesce(store_started_at, started_at)";

/// The state of a call.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::EnumString, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum CallState {
    /// The call is in progress and accepts turns.
    Live,
    /// The call has ended and cannot be reopened.
    Ended,
    /// The call timed out. [`Store::reopen_call`](crate::store::Store::reopen_call) resumes it.
    Idle,
    /// The caller was erased. The call has no journal, accepts no entry, and ends without a record.
    Erased,
}

/// What the store knows of a call, without any of its content.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct CallRow {
    /// The call's id.
    pub call_id: String,
    /// The agent that takes it.
    pub agent: String,
    /// Its language tag.
    pub locale: String,
    /// Its state.
    pub state: CallState,
    /// The number of the journal's first entry. It is past `head` when the journal is empty.
    pub first: u64,
    /// The call's version. It starts at 1, and each entry, change of state or restriction adds one.
    pub head: u64,
    /// When it began.
    pub started_at: Timestamp,
    /// When it times out, unless an entry is appended first.
    pub idle_at: Timestamp,
    /// The id of the record that was stored when it ended or timed out.
    pub record_id: Option<String>,
    pub(super) caller_hash: String,
    /// When it began by the database's clock. The time of an erasure is compared with this.
    pub(super) store_started_at: Timestamp,
}

impl CallRow {
    pub(super) fn read(row: &mut Row) -> Result<Self> {
        Ok(Self {
            call_id: row.take()?,
            agent: row.take()?,
            locale: row.take()?,
            state: row.take::<String>()?.parse().map_err(|_| Error::damaged("call state"))?,
            first: row.take()?,
            head: row.take()?,
            started_at: row.take()?,
            idle_at: row.take()?,
            record_id: row.take()?,
            caller_hash: row.take()?,
            store_started_at: row.take()?,
        })
    }
}

impl Transaction<'_> {
    /// Reads a call's row and locks it until the transaction ends.
    pub async fn lock_call(&mut self, call_id: &str) -> Result<CallRow> {
        let sql = sql!(self.dialect, "SELECT {COLUMNS} FROM calls WHERE tenant = $1 AND call_id = $2 {FOR_UPDATE}");
        let mut rows = self.query(&sql, args![self.tenant, call_id]).await?;
        CallRow::read(rows.first_mut().ok_or(Error::NotFound("call"))?)
    }

    /// Moves calls to `state` and deletes their journals. Calls that have already ended are not changed.
    pub async fn close_calls(&mut self, call_ids: &[String], state: CallState, record_id: Option<&str>) -> Result<()> {
        if call_ids.is_empty() {
            return Ok(());
        }
        let sql = sql!(
            self.dialect,
            "UPDATE calls SET state = $3, record_id = $4, head = head + 1, first_seq = head + 2,
                              check_at = NULL, expires_at = $5
             WHERE tenant = $1 AND call_id {IN_LIST_2} AND state <> 'ended'"
        );
        let name: &str = state.into();
        self.execute(&sql, args![self.tenant, call_ids, name, record_id, days_from(self.now, ROW_DAYS)]).await?;
        // This is a separate statement so that it also sees an entry that committed while the update was waiting.
        let sql = sql!(self.dialect, "DELETE FROM journal WHERE tenant = $1 AND call_id {IN_LIST_2}");
        self.execute(&sql, args![self.tenant, call_ids]).await?;
        if state != CallState::Idle {
            let sql = sql!(self.dialect, "DELETE FROM call_subjects WHERE tenant = $1 AND call_id {IN_LIST_2}");
            self.execute(&sql, args![self.tenant, call_ids]).await?;
        }
        self.scrub |= state == CallState::Erased;
        Ok(())
    }
}

/// The name of the lock that guards a call's list of subjects.
pub fn lock_name(tenant: &str, call_id: &str) -> String {
    format!("call {tenant} {call_id}")
}
