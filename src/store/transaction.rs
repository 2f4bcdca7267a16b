//! Transactions, and the locks that order writes about a person.
//!
//! A transaction waits, in a fixed order, for the locks that it knows of at its start. A lock that it discovers later
//! is only tried. If that lock is taken, the transaction rolls back and restarts with it on its list, so transactions
//! cannot deadlock. Changing a profile needs the lock of its id. Adding an identifier to a profile, a record or a call
//! needs the lock of that identifier.

use std::collections::BTreeSet;
use std::time::Instant;

use jiff::{SignedDuration, Timestamp};
use sha2::{Digest, Sha256};

use super::sql::{Connection, Dialect, Row, Value};
use super::subject::Hasher;
use super::{Error, Result, Store};
use crate::profile::Identity;

const ATTEMPTS_MAX: u32 = 16;

/// If `now` is further than this from the database's clock, it is treated as simulated time and is not corrected.
const SKEW_MAX: SignedDuration = SignedDuration::from_hours(24);

/// One connection, used for one tenant. Until `begin` is called, each statement commits by itself and `lock` does
/// nothing, which is enough for reads. Writes go through `transact!`.
pub(super) struct Transaction<'a> {
    pub tenant: &'a str,
    pub now: Timestamp,
    pub hasher: &'a Hasher,
    pub dialect: Dialect,
    /// The actor that the access log shows for an erasure.
    pub actor: &'a str,
    /// The reference that the ledger shows for an erasure.
    pub reference: Option<&'a str>,
    /// The moment at which `now` was read, to measure the time that has passed since.
    opened: Instant,
    /// Whether the commit must clear what was deleted from SQLite's files.
    pub scrub: bool,
    connection: Connection,
    /// The locks taken so far, or `None` before `begin`.
    locks: Option<BTreeSet<i64>>,
}

/// Runs `$work`, a future that uses `$tx`, in a transaction that starts with the locks named.
///
/// It is a macro because a future that awaits a borrowed async closure cannot be shown to be `Send`.
macro_rules! transact {
    ($store:expr, $tenant:expr, $now:expr, $locks:expr, |$tx:ident| $work:expr) => {
        async {
            let mut $tx = $store.connect($tenant, $now).await?;
            let mut attempt = 0;
            let locks: &[String] = &$locks;
            $tx.begin(locks).await?;
            loop {
                attempt += 1;
                let outcome: $crate::store::Result<_> = $work.await;
                if let Some(done) = $tx.commit_or_restart(outcome, attempt).await? {
                    return Ok::<_, $crate::store::Error>(done);
                }
            }
        }
        .await
    };
}
pub(super) use transact;

impl Store {
    pub(super) async fn connect<'a>(&'a self, tenant: &'a str, now: Timestamp) -> Result<Transaction<'a>> {
        let opened = Instant::now();
        let connection = self.database.connect().await?;
        Ok(Transaction {
            tenant,
            now,
            hasher: &self.hasher,
            dialect: connection.dialect(),
            actor: &self.actor,
            reference: self.reference.as_deref(),
            opened,
            scrub: false,
            connection,
            locks: None,
        })
    }
}

impl Transaction<'_> {
    pub async fn query(&mut self, sql: &str, args: Vec<Value>) -> Result<Vec<Row>> {
        self.connection.query(sql, args).await
    }

    pub async fn execute(&mut self, sql: &str, args: Vec<Value>) -> Result<()> {
        self.query(sql, args).await.map(drop)
    }

    /// The first column of each row.
    pub async fn query_strings(&mut self, sql: &str, args: Vec<Value>) -> Result<Vec<String>> {
        Row::first_column(self.query(sql, args).await?)
    }

    /// Converts a time from this replica's clock to the database's clock, which all replicas share.
    pub async fn in_store_time(&mut self, time: Timestamp) -> Result<Timestamp> {
        let replica_now = self.replica_now();
        let skew = self.connection.now().await?.duration_since(replica_now);
        Ok(if skew.abs() < SKEW_MAX { time.checked_add(skew).unwrap_or(time) } else { time })
    }

    /// The current time by the database's clock.
    pub async fn store_now(&mut self) -> Result<Timestamp> {
        self.in_store_time(self.replica_now()).await
    }

    fn replica_now(&self) -> Timestamp {
        self.now.checked_add(self.opened.elapsed()).unwrap_or(self.now)
    }

    pub fn subjects(&self, identity: &Identity) -> Vec<String> {
        self.hasher.identity(self.tenant, identity)
    }

    /// Takes more locks, and returns whether any is new. If so, what was read before may be stale.
    pub async fn lock(&mut self, names: &[String]) -> Result<bool> {
        let Some(locks) = &mut self.locks else { return Ok(false) };
        let new: Vec<i64> = names.iter().map(|name| lock_key(name)).filter(|key| locks.insert(*key)).collect();
        if new.is_empty() {
            return Ok(false);
        }
        if self.connection.try_lock(&new).await? { Ok(true) } else { Err(Error::Busy) }
    }

    pub async fn begin(&mut self, names: &[String]) -> Result<()> {
        let locks = self.locks.get_or_insert_default();
        locks.extend(names.iter().map(|name| lock_key(name)));
        self.connection.begin(locks.iter().copied()).await
    }

    /// Commits on success and rolls back on failure. `None` means that a lock was busy and the work must run again.
    pub async fn commit_or_restart<T>(&mut self, outcome: Result<T>, attempt: u32) -> Result<Option<T>> {
        match outcome {
            Ok(done) => self.connection.commit(self.scrub).await.map(|()| Some(done)),
            Err(error @ Error::Unavailable(_)) => Err(error),
            Err(error) => {
                self.connection.roll_back().await?;
                if error != Error::Busy || attempt >= ATTEMPTS_MAX {
                    return Err(error);
                }
                self.begin(&[]).await.map(|()| None)
            }
        }
    }
}

/// The advisory lock key for a name. A collision is harmless: it only makes two transactions wait for each other.
pub(super) fn lock_key(name: &str) -> i64 {
    Sha256::digest(name).iter().take(7).fold(0, |key, byte| key << 8 | i64::from(*byte))
}
