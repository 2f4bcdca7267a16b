//! The change feed.
//!
//! Writers insert changes without a number, so they never wait for each other. A reader numbers the committed
//! ones under a lock. A change that commits late therefore gets a late number, and no cursor has passed it.

use jiff::Timestamp;

use crate::profile::{CallRecord, ErasureRequest, Profile};
use crate::store::sql::{Row, args, sql};
use crate::store::transaction::{Transaction, transact};
use crate::store::{Error, PageRequest, Result, Store, document};

/// The kinds of change. A profile's merge, erasure or expiry applies to its records too.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::EnumString, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum ChangeKind {
    /// A profile was created or changed.
    ProfileUpdated,
    /// A profile was merged into another.
    ProfileMerged,
    /// A profile was erased.
    ProfileErased,
    /// A profile expired.
    ProfileExpired,
    /// A record was created or changed.
    RecordUpdated,
    /// A record was erased on its own.
    RecordErased,
    /// A record expired.
    RecordExpired,
    /// An erasure request awaits review.
    ErasureRequested,
    /// An erasure request was approved or rejected.
    ErasureRequestDecided,
}

/// One change. Only ids are stored, so the feed holds nothing to erase.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Change {
    /// What happened.
    pub kind: ChangeKind,
    /// The profile concerned.
    pub profile_id: Option<String>,
    /// The record concerned.
    pub record_id: Option<String>,
    /// For a merge, the profile that remains.
    pub merged_into: Option<String>,
    /// The erasure request concerned.
    pub erasure_request_id: Option<String>,
    /// When it happened.
    pub changed_at: Timestamp,
    /// For an update, the profile as it is now, unless it has gone.
    pub profile: Option<Profile>,
    /// For an update, the record as it is now, unless it has gone.
    pub record: Option<CallRecord>,
}

/// One page of the feed.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Changes {
    /// The changes, oldest first.
    pub changes: Vec<Change>,
    /// The cursor from which to read the next changes, now or later.
    pub next_cursor: String,
    /// Whether more are ready.
    pub more: bool,
}

impl Store {
    /// Lists the changes after the cursor in `page.token`. An empty one starts at the oldest change kept.
    pub async fn list_changes(&self, tenant: &str, page: PageRequest<'_>, now: Timestamp) -> Result<Changes> {
        transact!(self, tenant, now, [lock_name(tenant)], |tx| tx.list_changes(page))
    }

    /// Deletes up to `count` of a tenant's changes from before `cutoff`, and returns how many.
    pub(in crate::store) async fn prune_changes(&self, tenant: &str, cutoff: Timestamp, count: usize) -> Result<usize> {
        transact!(self, tenant, cutoff, [lock_name(tenant)], |tx| async {
            let (pruned, _) = tx.number_changes(count).await?;
            let sql = "SELECT seq FROM changes WHERE tenant = $1 AND seq > $2 AND seq <= $3 AND changed_at < $4";
            let old = tx.query(sql, args![tenant, pruned, pruned.saturating_add(count as u64), cutoff]).await?;
            let Some(last) = Row::first_column::<u64>(old)?.into_iter().max() else { return Ok(0) };
            tx.execute("UPDATE feeds SET pruned_seq = $2 WHERE tenant = $1", args![tenant, last]).await?;
            let sql = "DELETE FROM changes WHERE tenant = $1 AND seq <= $2 RETURNING id";
            Ok(tx.query(sql, args![tenant, last]).await?.len())
        })
    }
}

impl Transaction<'_> {
    pub async fn record_change(
        &mut self,
        kind: ChangeKind,
        profile_id: Option<&str>,
        record_id: Option<&str>,
        merged_into: Option<&str>,
    ) -> Result<()> {
        let sql = "INSERT INTO changes (tenant, kind, profile_id, record_id, merged_into, changed_at)
                   VALUES ($1, $2, $3, $4, $5, $6)";
        self.execute(sql, args![self.tenant, <&str>::from(kind), profile_id, record_id, merged_into, self.now]).await
    }

    pub async fn record_request_change(&mut self, kind: ChangeKind, request: &ErasureRequest) -> Result<()> {
        let sql = "INSERT INTO changes (tenant, kind, profile_id, erasure_request_id, changed_at)
                   VALUES ($1, $2, $3, $4, $5)";
        let profile_id = request.caller.profile_id.as_deref();
        self.execute(sql, args![self.tenant, <&str>::from(kind), profile_id, &request.id, self.now]).await
    }

    /// Gives sequence numbers to up to `count` changes. Returns the last number pruned and the last number assigned.
    pub(super) async fn number_changes(&mut self, count: usize) -> Result<(u64, u64)> {
        let mut feed =
            self.query("SELECT pruned_seq, last_seq FROM feeds WHERE tenant = $1", args![self.tenant]).await?;
        let (pruned, last): (u64, u64) = match feed.first_mut() {
            Some(row) => (row.take()?, row.take()?),
            None => (0, 0),
        };
        let sql = "UPDATE changes SET seq = $2 + next.place
                   FROM (SELECT id, row_number() OVER (ORDER BY id) AS place
                         FROM (SELECT id FROM changes WHERE tenant = $1 AND seq IS NULL ORDER BY id LIMIT $3) AS oldest
                   ) AS next WHERE changes.id = next.id RETURNING seq";
        let numbered = self.query(sql, args![self.tenant, last, count]).await?.len() as u64;
        if numbered > 0 {
            let sql = "INSERT INTO feeds (tenant, last_seq, pruned_seq) VALUES ($1, $2, 0)
                       ON CONFLICT (tenant) DO UPDATE SET last_seq = $2";
            self.execute(sql, args![self.tenant, last + numbered]).await?;
        }
        Ok((pruned, last + numbered))
    }

    async fn list_changes(&mut self, page: PageRequest<'_>) -> Result<Changes> {
        let (pruned, last) = self.number_changes(page.limit()).await?;
        let cursor = page.key()?.unwrap_or(pruned);
        if !(pruned..=last).contains(&cursor) {
            return Err(Error::CursorOutOfRange);
        }
        let sql = "SELECT kind, profile_id, record_id, merged_into, erasure_request_id, changed_at FROM changes
                   WHERE tenant = $1 AND seq > $2 ORDER BY seq LIMIT $3";
        let mut rows = self.query(sql, args![self.tenant, cursor, page.size()]).await?;
        let mut changes = rows.iter_mut().map(read_change).collect::<Result<Vec<_>>>()?;
        self.attach_current_state(&mut changes).await?;
        // The numbers have no gaps.
        let next = cursor + changes.len() as u64;
        Ok(Changes { changes, next_cursor: next.to_string(), more: next < last })
    }

    async fn attach_current_state(&mut self, changes: &mut [Change]) -> Result<()> {
        let profile_ids: Vec<_> = changes.iter().filter_map(|change| change.profile_id.clone()).collect();
        let sql = sql!(self.dialect, "SELECT document FROM profiles WHERE profile_id {IN_LIST_1} AND expires_at > $2");
        let profiles: Vec<Profile> =
            document::decode_all(&self.query_strings(&sql, args![profile_ids, self.now]).await?)?;
        let records =
            self.usable_records(changes.iter().filter_map(|change| change.record_id.clone()).collect()).await?;
        for change in changes {
            if change.kind == ChangeKind::ProfileUpdated {
                let profile = profiles.iter().find(|profile| change.profile_id.as_ref() == Some(&profile.id));
                change.profile = profile.cloned().map(Profile::for_crm);
            }
            change.record = records.iter().find(|record| change.record_id.as_ref() == Some(&record.id)).cloned();
        }
        Ok(())
    }
}

pub(super) fn read_change(row: &mut Row) -> Result<Change> {
    Ok(Change {
        kind: row.take::<String>()?.parse().map_err(|_| Error::damaged("change"))?,
        profile_id: row.take()?,
        record_id: row.take()?,
        merged_into: row.take()?,
        erasure_request_id: row.take()?,
        changed_at: row.take()?,
        profile: None,
        record: None,
    })
}

pub(super) fn lock_name(tenant: &str) -> String {
    format!("feed {tenant}")
}
