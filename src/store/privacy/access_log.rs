//! The access log: who read, exported or erased which profile. It names people by profile id alone.

use jiff::Timestamp;

use crate::store::sql::{args, sql};
use crate::store::transaction::Transaction;
use crate::store::{Page, PageRequest, Result, Store};

/// One entry of the access log.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Access {
    /// When it happened.
    pub accessed_at: Timestamp,
    /// The id of the API key, or a name such as `cli` when no key was used.
    pub actor: String,
    /// What was done.
    pub action: String,
    /// The profile concerned.
    pub profile_id: Option<String>,
}

impl Store {
    /// Logs one entry for each profile, or a single entry if the request matched no profile.
    pub async fn log_access(
        &self,
        tenant: &str,
        actor: &str,
        action: &str,
        profile_ids: &[String],
        now: Timestamp,
    ) -> Result<()> {
        self.connect(tenant, now).await?.log_access(actor, action, profile_ids).await
    }

    /// Lists the log, or one profile's entries, newest first.
    pub async fn list_accesses(
        &self,
        tenant: &str,
        profile_id: Option<&str>,
        page: PageRequest<'_>,
    ) -> Result<Page<Access>> {
        let mut args = args![tenant, page.key()?.unwrap_or(u64::MAX), page.limit()];
        args.extend(profile_id.map(Into::into));
        let of_profile = if profile_id.is_some() { "AND profile_id = $4" } else { "" };
        let sql = format!(
            "SELECT id, accessed_at, actor, action, nullif(profile_id, '') FROM accesses
             WHERE tenant = $1 AND id < $2 {of_profile} ORDER BY id DESC LIMIT $3"
        );
        let entries = self.database.query(&sql, args).await?.into_iter().map(|mut row| {
            let id: u64 = row.take()?;
            Ok((
                id,
                Access { accessed_at: row.take()?, actor: row.take()?, action: row.take()?, profile_id: row.take()? },
            ))
        });
        Ok(page.build_page(entries.collect::<Result<_>>()?))
    }
}

impl Transaction<'_> {
    /// Logs within the transaction, so that an erasure and its entry commit together.
    pub async fn log_access(&mut self, actor: &str, action: &str, profile_ids: &[String]) -> Result<()> {
        let profile_ids = if profile_ids.is_empty() { vec![String::new()] } else { profile_ids.to_vec() };
        let sql = sql!(
            self.dialect,
            "INSERT INTO accesses (tenant, accessed_at, actor, action, profile_id)
             SELECT $1, $2, $3, $4, value FROM {LIST_ROWS}($5) AS value"
        );
        self.execute(&sql, args![self.tenant, self.now, actor, action, profile_ids]).await
    }
}
