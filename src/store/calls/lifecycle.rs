//! Starting, listing and reopening calls, and finding the ones that have timed out.

use jiff::Timestamp;

use super::links::Identified;
use super::row::{COLUMNS, CallRow, lock_name};
use crate::profile::{CallRecord, Identity};
use crate::store::sql::{Row, args, sql};
use crate::store::transaction::{Transaction, transact};
use crate::store::{Error, Page, PagePlace, PageRequest, Result, Store};

/// The live calls of the tenant `$1` whose ids match the pattern `$2`.
const LIVE_LIKE: &str = "calls WHERE tenant = $1 AND check_at IS NOT NULL AND lower(call_id) LIKE lower($2) ESCAPE '!'";

/// A call to start.
#[derive(Debug, Clone, Copy)]
pub struct NewCall<'a> {
    /// The client's id for it.
    pub call_id: &'a str,
    /// The agent that takes it.
    pub agent: &'a str,
    /// Its language tag.
    pub locale: &'a str,
    /// Who is calling, as far as is known.
    pub caller: &'a Identity,
    /// When it began, by the server's clock. An erasure of the caller since then applies to it.
    pub started_at: Timestamp,
    /// When it times out.
    pub idle_at: Timestamp,
    /// The journal's first entry.
    pub entry: &'a str,
}

/// The outcome of starting a call.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Started {
    /// It is new: live, or erased if its caller was erased after `started_at`.
    Created(CallRow),
    /// A call with this id already exists, and nothing was written.
    Existing {
        /// The call that has the id.
        row: CallRow,
        /// Whether it was started with the same identifiers, which suggests a retry.
        same_caller: bool,
    },
}

/// A call after an attempt to reopen it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Reopened {
    /// The row as it is now. It is live unless the call had been ended or erased.
    pub row: CallRow,
    /// The record that was stored when the call timed out. The call's next end updates it.
    pub record: Option<CallRecord>,
}

/// A live call that is past its deadline.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct IdleCall {
    /// Its tenant.
    pub tenant: String,
    /// Its row. Ending the call at this head fails if a turn has arrived since.
    pub row: CallRow,
}

impl Store {
    /// Starts a call. Read its candidates only afterwards, so that a concurrent erasure either removes them first or
    /// finds this call.
    pub async fn start_call(&self, tenant: &str, call: NewCall<'_>, now: Timestamp) -> Result<Started> {
        let subjects = self.hasher.identity(tenant, call.caller);
        let locks = [subjects.as_slice(), &[lock_name(tenant, call.call_id)]].concat();
        transact!(self, tenant, now, locks, |tx| tx.start_call(call, &subjects))
    }

    /// Stores the id of the call that this one continues, so that an erasure of its caller reaches that call too.
    pub(crate) async fn set_previous_call(&self, tenant: &str, call_id: &str, previous_call_id: &str) -> Result<()> {
        let sql = "UPDATE calls SET previous_call_id = $3 WHERE tenant = $1 AND call_id = $2";
        self.database.query(sql, args![tenant, call_id, previous_call_id]).await.map(drop)
    }

    /// Reads a call's row without its journal.
    pub async fn call(&self, tenant: &str, call_id: &str) -> Result<Option<CallRow>> {
        let sql = format!("SELECT {COLUMNS} FROM calls WHERE tenant = $1 AND call_id = $2");
        self.database.query(&sql, args![tenant, call_id]).await?.first_mut().map(CallRow::read).transpose()
    }

    /// Whether the call was started with exactly these identifiers.
    pub fn started_by(&self, tenant: &str, row: &CallRow, caller: &Identity) -> bool {
        row.caller_hash == self.hasher.caller(tenant, caller)
    }

    /// Lists a tenant's live calls, in the order of their ids.
    pub async fn live_calls(&self, tenant: &str, page: PageRequest<'_>) -> Result<Page<CallRow>> {
        self.live_calls_like(tenant, "%", page).await
    }

    /// Lists the live calls whose ids contain a text, in any case, and finds the page's place among them.
    pub(crate) async fn find_live_calls(
        &self,
        tenant: &str,
        text: &str,
        request: PageRequest<'_>,
    ) -> Result<(Page<CallRow>, PagePlace)> {
        let pattern = format!("%{}%", text.replace('!', "!!").replace('%', "!%").replace('_', "!_"));
        let sql = format!(
            "SELECT count(*), count(*) FILTER (WHERE call_id <= $3),
                    (SELECT call_id FROM {LIVE_LIKE} AND call_id <= $3 ORDER BY call_id DESC LIMIT 1 OFFSET $4)
             FROM {LIVE_LIKE}"
        );
        let mut rows = self.database.query(&sql, args![tenant, &pattern, request.token, request.size()]).await?;
        let row = rows.first_mut().ok_or_else(|| Error::damaged("count"))?;
        let (total, before, previous): (u64, u64, Option<String>) = (row.take()?, row.take()?, row.take()?);
        let previous_token = (before > 0).then(|| previous.unwrap_or_default());
        Ok((self.live_calls_like(tenant, &pattern, request).await?, PagePlace { total, before, previous_token }))
    }

    async fn live_calls_like(&self, tenant: &str, pattern: &str, page: PageRequest<'_>) -> Result<Page<CallRow>> {
        let sql = format!("SELECT {COLUMNS} FROM {LIVE_LIKE} AND call_id > $3 ORDER BY call_id LIMIT $4");
        let mut rows = self.database.query(&sql, args![tenant, pattern, page.token, page.limit()]).await?;
        let calls = rows.iter_mut().map(|row| CallRow::read(row).map(|call| (call.call_id.clone(), call)));
        Ok(page.build_page(calls.collect::<Result<_>>()?))
    }

    /// Resumes a call that timed out, from the entry left in its journal. A call in any other state is not changed.
    pub async fn reopen_call(
        &self,
        tenant: &str,
        call_id: &str,
        idle_at: Timestamp,
        now: Timestamp,
    ) -> Result<Reopened> {
        transact!(self, tenant, now, [], |tx| tx.reopen_call(call_id, idle_at))
    }

    /// Claims up to `count` idle calls of any tenant. No other replica gets them before `lease_until`.
    pub async fn claim_idle_calls(
        &self,
        count: usize,
        lease_until: Timestamp,
        now: Timestamp,
    ) -> Result<Vec<IdleCall>> {
        // If a call has had turns since it was last checked, this only moves its next check to its new deadline.
        let sql = sql!(
            self.database.dialect(),
            "WITH due AS MATERIALIZED (
                 SELECT tenant, call_id FROM calls WHERE check_at <= $1 ORDER BY check_at LIMIT $3
                 {FOR_UPDATE_SKIP_LOCKED}
             )
             UPDATE calls SET check_at = CASE WHEN idle_at > $1 THEN idle_at ELSE $2 END
             WHERE (tenant, call_id) IN (SELECT tenant, call_id FROM due) RETURNING tenant, {COLUMNS}"
        );
        let lease_until = lease_until.as_microsecond().max(now.as_microsecond() + 1);
        let mut idle = Vec::new();
        while idle.len() < count {
            let rows = self.database.query(&sql, args![now, lease_until, count - idle.len()]).await?;
            if rows.is_empty() {
                break;
            }
            for mut row in rows {
                let call = IdleCall { tenant: row.take()?, row: CallRow::read(&mut row)? };
                idle.extend((call.row.idle_at <= now).then_some(call));
            }
        }
        Ok(idle)
    }
}

impl Transaction<'_> {
    /// Writes the journal entry from which a call that has just timed out can resume.
    pub async fn insert_resume_entry(&mut self, call_id: &str, entry: &str) -> Result<()> {
        let sql = "UPDATE calls SET first_seq = head WHERE tenant = $1 AND call_id = $2 RETURNING head";
        let head = Row::first_column(self.query(sql, args![self.tenant, call_id]).await?)?.pop();
        self.insert_entry(call_id, head.ok_or(Error::NotFound("call"))?, entry).await
    }

    async fn start_call(&mut self, call: NewCall<'_>, subjects: &[String]) -> Result<Started> {
        let NewCall { call_id, agent, locale, caller, started_at, idle_at, entry } = call;
        let caller_hash = self.hasher.caller(self.tenant, caller);
        let sql = format!(
            "INSERT INTO calls
                 (tenant, call_id, agent, locale, caller_hash, state, first_seq, head, started_at, idle_at, check_at,
                  store_started_at)
             VALUES ($1, $2, $3, $4, $5, 'live', 1, 1, $6, $7, $7, $8) ON CONFLICT DO NOTHING RETURNING {COLUMNS}"
        );
        let store_started_at = self.in_store_time(started_at).await?;
        let args = args![self.tenant, call_id, agent, locale, &caller_hash, started_at, idle_at, store_started_at];
        let Some(row) = self.query(&sql, args).await?.first_mut().map(CallRow::read).transpose()? else {
            let row = self.lock_call(call_id).await?;
            return Ok(Started::Existing { same_caller: row.caller_hash == caller_hash, row });
        };
        if self.link(&row, &[], subjects).await? == Identified::Erased {
            return Ok(Started::Created(self.lock_call(call_id).await?));
        }
        self.insert_entry(call_id, row.head, entry).await?;
        Ok(Started::Created(row))
    }

    async fn reopen_call(&mut self, call_id: &str, idle_at: Timestamp) -> Result<Reopened> {
        let sql = "UPDATE calls SET state = 'live', head = head + 1,
                                    first_seq = CASE WHEN first_seq > head THEN head + 2 ELSE first_seq END,
                                    idle_at = $3, check_at = $3, expires_at = NULL
                   WHERE tenant = $1 AND call_id = $2 AND state = 'idle'";
        self.execute(sql, args![self.tenant, call_id, idle_at]).await?;
        let row = self.lock_call(call_id).await?;
        Ok(Reopened { record: self.record(row.record_id.as_deref()).await?, row })
    }
}
