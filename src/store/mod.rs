//! Everything durable, on Postgres or SQLite: live calls and their journals, profiles, records and erasures.
//!
//! The store reads and writes. The rules about consent, filing and merging are pure functions of [`crate::profile`].
//! Every operation is given its tenant and the current time. It is safe to drop a future, because its transaction
//! either commits as a whole or rolls back.
//!
//! From the bottom up, the folders are `sql`, `profiles`, `calls` and `privacy`. `ending` uses them all to end a
//! call, and `admin` holds what a deployment needs.
//!
//! A write about a person locks the keyed hashes of their identifiers (see `transaction`). These locks order an
//! erasure against the end of a call, an identification or a CRM's write on another replica.

mod admin;
mod calls;
mod document;
mod ending;
mod error;
mod page;
mod privacy;
mod profiles;
mod sql;
mod subject;
mod transaction;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use admin::{ApiKey, Breaker, Scope, Swept};
pub(crate) use calls::IDENTIFIERS_MAX;
pub use calls::{CallRow, CallState, Identified, IdleCall, Journal, NewCall, Reopened, Started, Written};
pub(crate) use ending::EndingExtras;
pub use ending::{EndOutcome, Ending};
pub use error::{Error, Result};
pub(crate) use page::PagePlace;
pub use page::{Page, PageRequest};
pub use privacy::{
    Access, ConsentAction, ConsentOutcome, Counts, Deleted, Erasure, Export, Matches, Preview, RetentionReport,
};
pub use profiles::{BatchUpserted, Change, ChangeKind, Changes, DueFollowUp, Found, RecordFilter, Upsert, Upserted};
use sql::{Database, Dialect};
use subject::Hasher;

/// A handle on the store. Clones share their connections.
#[derive(Clone)]
pub struct Store {
    database: Arc<Database>,
    hasher: Hasher,
    /// The actor that the access log shows for erasures made through this handle.
    actor: Arc<str>,
    /// The reference that the ledger shows for them.
    reference: Option<Arc<str>>,
}

/// Where the data lives.
#[derive(Clone)]
pub enum Location {
    /// A Postgres URL, with `sslmode` and `sslrootcert` as in libpq.
    Postgres(String),
    /// A directory for SQLite's files. It is created if need be.
    Sqlite(PathBuf),
}

impl Location {
    /// Whether a store was ever opened there. This check creates nothing.
    pub async fn is_set_up(&self) -> Result<bool> {
        match self {
            Self::Sqlite(directory) => Ok(directory.join(sql::SQLITE_FILE_NAME).is_file()),
            Self::Postgres(url) => {
                let sql = "SELECT 'found'::text WHERE to_regclass('erased_subjects') IS NOT NULL";
                Ok(!Database::postgres(url, 1)?.query(sql, Vec::new()).await?.is_empty())
            }
        }
    }
}

/// How to open a store.
#[derive(Clone)]
pub struct Options {
    /// The secret that identifiers are hashed with, of 32 characters or more.
    ///
    /// Without it the store makes one and keeps it in the database, where every backup includes it. With it, the
    /// database keeps only a fingerprint, so that a stolen dump does not show who was erased. To move a key out,
    /// pass the value of `hash_key` in the table `settings`: it is then deleted there.
    pub hash_key: Option<String>,
    /// The most connections to Postgres.
    pub connections_max: usize,
}

impl Default for Options {
    fn default() -> Self {
        Self { hash_key: None, connections_max: 16 }
    }
}

impl Store {
    /// Opens a Postgres database with the default options.
    pub async fn postgres(url: &str) -> Result<Self> {
        Self::open(&Location::Postgres(url.to_owned()), &Options::default()).await
    }

    /// Opens the embedded store in a directory with the default options.
    pub async fn sqlite(directory: impl AsRef<Path>) -> Result<Self> {
        Self::open(&Location::Sqlite(directory.as_ref().to_owned()), &Options::default()).await
    }

    /// Connects, brings the schema up to date, and checks the hash key.
    pub async fn open(location: &Location, options: &Options) -> Result<Self> {
        let database = match location {
            Location::Postgres(url) => Database::postgres(url, options.connections_max)?,
            Location::Sqlite(directory) => Database::sqlite(directory).await?,
        };
        let hasher = admin::prepare(&database, options.hash_key.as_deref()).await?;
        Ok(Self { database: Arc::new(database), hasher, actor: "library".into(), reference: None })
    }

    /// A handle whose erasures are logged under this actor.
    pub(crate) fn acting_for(&self, actor: &str) -> Self {
        Self { actor: actor.into(), ..self.clone() }
    }

    /// A handle whose ledger entries carry this reference.
    pub(crate) fn with_reference(self, reference: Option<&str>) -> Self {
        Self { reference: reference.map(Into::into), ..self }
    }

    /// `postgres` or `sqlite`.
    pub fn backend(&self) -> &'static str {
        match self.database.dialect() {
            Dialect::Postgres => "postgres",
            Dialect::Sqlite => "sqlite",
        }
    }

    /// Checks that the database answers.
    pub async fn ping(&self) -> Result<()> {
        self.database.query("SELECT version FROM migrations LIMIT 1", Vec::new()).await.map(drop)
    }
}

impl std::fmt::Debug for Store {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_tuple("Store").field(&self.backend()).finish()
    }
}

/// A random id, never reused.
fn new_id() -> String {
    uuid::Uuid::new_v4().to_string()
}

/// Adds a number of days, which may be negative.
fn days_from(time: jiff::Timestamp, days: i64) -> jiff::Timestamp {
    time.checked_add(jiff::SignedDuration::from_hours(days * 24)).unwrap_or(time)
}
