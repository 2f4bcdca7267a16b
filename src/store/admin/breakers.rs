//! Circuit breakers that replicas share, by provider name. A closed breaker has no row.

use jiff::Timestamp;

use crate::store::sql::args;
use crate::store::{Result, Store};

/// A breaker that is open.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Breaker {
    /// When a probe may be tried.
    pub open_until: Timestamp,
    /// When the current probe's claim ends, if a replica has claimed it.
    pub probe_until: Option<Timestamp>,
}

impl Store {
    /// A provider's breaker, or `None` if it is closed.
    pub async fn breaker(&self, provider: &str) -> Result<Option<Breaker>> {
        let sql = "SELECT open_until, nullif(probe_until, 0) FROM breakers WHERE provider = $1";
        let row = self.database.query(sql, args![provider]).await?.pop();
        row.map(|mut row| Ok(Breaker { open_until: row.take()?, probe_until: row.take()? })).transpose()
    }

    /// Opens a breaker, or keeps it open for longer, and ends any probe.
    pub async fn open_breaker(&self, provider: &str, until: Timestamp) -> Result<()> {
        let sql = "INSERT INTO breakers (provider, open_until, probe_until) VALUES ($1, $2, 0)
                   ON CONFLICT (provider) DO UPDATE SET open_until = $2, probe_until = 0 WHERE breakers.open_until < $2";
        self.database.query(sql, args![provider, until]).await.map(drop)
    }

    /// Claims the right to send the one trial request once `open_until` has passed. The claim lasts until `until`.
    pub async fn claim_probe(&self, provider: &str, until: Timestamp, now: Timestamp) -> Result<bool> {
        let sql = "UPDATE breakers SET probe_until = $2
                   WHERE provider = $1 AND open_until <= $3 AND probe_until <= $3 RETURNING provider";
        Ok(!self.database.query(sql, args![provider, until, now]).await?.is_empty())
    }

    /// Closes a breaker.
    pub async fn close_breaker(&self, provider: &str) -> Result<()> {
        self.database.query("DELETE FROM breakers WHERE provider = $1", args![provider]).await.map(drop)
    }
}
