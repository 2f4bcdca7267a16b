//! Each webhook's position in the change feed. A replica claims it for a short time, so that any replica can deliver
//! and another takes over from one that dies.

use jiff::Timestamp;

use super::changes::{Change, lock_name, read_change};
use crate::store::sql::args;
use crate::store::transaction::transact;
use crate::store::{Result, Store};

/// The right to deliver to one webhook until a time.
#[derive(Debug)]
pub(crate) struct WebhookClaim<'a> {
    tenant: &'a str,
    target: &'a str,
    /// When the claim ends. A replica that took over has changed it, so it also identifies the claim.
    until: Timestamp,
    /// When the webhook was first configured.
    pub created_at: Timestamp,
    /// The number of the last change that was delivered or skipped.
    pub seq: u64,
    /// How many attempts at the next change have failed.
    pub failures: u64,
}

impl Store {
    /// Adds a webhook, unless it is already known.
    pub(crate) async fn register_webhook(&self, tenant: &str, target: &str, now: Timestamp) -> Result<()> {
        let sql = "INSERT INTO webhook_cursors (tenant, target, created_at, seq, failures, next_at)
                   VALUES ($1, $2, $3, 0, 0, 0) ON CONFLICT DO NOTHING";
        self.database.query(sql, args![tenant, target, now]).await.map(drop)
    }

    /// Claims a webhook that has changes to deliver, unless another replica has it or it is backing off.
    pub(crate) async fn claim_webhook<'a>(
        &self,
        tenant: &'a str,
        target: &'a str,
        until: Timestamp,
        now: Timestamp,
    ) -> Result<Option<WebhookClaim<'a>>> {
        let sql = "UPDATE webhook_cursors SET next_at = $3
                   WHERE tenant = $1 AND target = $2 AND next_at <= $4
                     AND (seq < (SELECT last_seq FROM feeds WHERE tenant = $1)
                          OR EXISTS (SELECT 1 FROM changes WHERE tenant = $1 AND changes.seq IS NULL))
                   RETURNING created_at, seq, failures";
        let Some(mut row) = self.database.query(sql, args![tenant, target, until, now]).await?.pop() else {
            return Ok(None);
        };
        Ok(Some(WebhookClaim {
            tenant,
            target,
            until,
            created_at: row.take()?,
            seq: row.take()?,
            failures: row.take()?,
        }))
    }

    /// The next changes after the claim's position, with their numbers and without any profile or record.
    ///
    /// If the feed has been pruned past that position, the position moves to the oldest change kept.
    pub(crate) async fn undelivered_changes(
        &self,
        claim: &mut WebhookClaim<'_>,
        count: usize,
        now: Timestamp,
    ) -> Result<Vec<(u64, Change)>> {
        let (tenant, after) = (claim.tenant, claim.seq);
        let (pruned, rows) = transact!(self, tenant, now, [lock_name(tenant)], |tx| async {
            let (pruned, _) = tx.number_changes(count).await?;
            let sql =
                "SELECT seq, kind, profile_id, record_id, merged_into, erasure_request_id, changed_at FROM changes
                       WHERE tenant = $1 AND seq > $2 ORDER BY seq LIMIT $3";
            Ok((pruned, tx.query(sql, args![tenant, after, count]).await?))
        })?;
        claim.seq = after.max(pruned);
        rows.into_iter().map(|mut row| Ok((row.take()?, read_change(&mut row)?))).collect()
    }

    /// Saves the claim's position, and keeps every other replica away until `until`. Returns `false`, and saves
    /// nothing, if another replica has taken over.
    pub(crate) async fn save_webhook(&self, claim: &mut WebhookClaim<'_>, until: Timestamp) -> Result<bool> {
        let sql = "UPDATE webhook_cursors SET seq = $4, failures = $5, next_at = $6
                   WHERE tenant = $1 AND target = $2 AND next_at = $3 RETURNING seq";
        let args = args![claim.tenant, claim.target, claim.until, claim.seq, claim.failures, until];
        claim.until = until;
        Ok(!self.database.query(sql, args).await?.is_empty())
    }
}
