//! A thin layer over Postgres and SQLite. Both take `$1`-style parameters, and `dialect` has the SQL that differs.

mod appender;
mod connection_string;
pub(super) mod dialect;
mod postgres;
mod sqlite;
mod tls;
mod value;

use std::path::Path;
use std::sync::Arc;

use jiff::Timestamp;

pub(super) use appender::{Append, Appender};
pub(super) use dialect::{Dialect, sql};
pub(super) use sqlite::FILE_NAME as SQLITE_FILE_NAME;
pub(super) use value::{Row, Value, args};

use super::{Error, Result};

/// One in this many connections to Postgres is reserved for journal writes.
const CONNECTIONS_PER_WORKER: usize = 4;

/// A pool of connections to either database.
pub(super) enum Database {
    Postgres(postgres::Pool, Arc<Appender>),
    Sqlite(sqlite::File),
}

/// One connection. Dropping it in a transaction rolls that back.
pub(super) enum Connection {
    Postgres(Box<postgres::Connection>),
    Sqlite(sqlite::Connection),
}

impl Database {
    pub fn postgres(url: &str, connections_max: usize) -> Result<Self> {
        let workers = (connections_max / CONNECTIONS_PER_WORKER).max(1);
        let pool = postgres::Pool::new(url, connections_max.saturating_sub(workers), "")?;
        Ok(Self::Postgres(pool, Appender::new(url, workers)?))
    }

    pub async fn sqlite(directory: &Path) -> Result<Self> {
        sqlite::File::open(directory.to_owned()).await.map(Self::Sqlite)
    }

    pub async fn connect(&self) -> Result<Connection> {
        Ok(match self {
            Self::Postgres(pool, _) => Connection::Postgres(Box::new(pool.connect().await?)),
            Self::Sqlite(file) => Connection::Sqlite(file.connect().await?),
        })
    }

    /// Runs one statement on its own.
    pub async fn query(&self, sql: &str, args: Vec<Value>) -> Result<Vec<Row>> {
        self.connect().await?.query(sql, args).await
    }

    pub fn dialect(&self) -> Dialect {
        match self {
            Self::Postgres(..) => Dialect::Postgres,
            Self::Sqlite(_) => Dialect::Sqlite,
        }
    }
}

impl Connection {
    pub fn dialect(&self) -> Dialect {
        match self {
            Self::Postgres(_) => Dialect::Postgres,
            Self::Sqlite(_) => Dialect::Sqlite,
        }
    }

    pub async fn query(&mut self, sql: &str, args: Vec<Value>) -> Result<Vec<Row>> {
        // Postgres rejects NUL in text and SQLite accepts it, so it is rejected here for both.
        if args.iter().any(Value::has_nul) {
            return Err(Error::invalid("an id or name", "holds a NUL character"));
        }
        match self {
            Self::Postgres(connection) => connection.query(sql, &args).await,
            Self::Sqlite(connection) => connection.query(sql, args).await,
        }
    }

    /// The database's clock. SQLite runs on this machine, so its clock is ours.
    pub async fn now(&mut self) -> Result<Timestamp> {
        let Self::Postgres(connection) = self else { return Ok(Timestamp::now()) };
        let sql = "SELECT (extract(epoch FROM clock_timestamp()) * 1000000)::bigint";
        Row::first_column(connection.query(sql, &[]).await?)?.pop().ok_or_else(|| Error::damaged("clock"))
    }

    /// Runs statements that take no arguments.
    pub async fn script(&mut self, sql: &str) -> Result<()> {
        match self {
            Self::Postgres(connection) => connection.script(sql).await,
            Self::Sqlite(connection) => connection.script(sql).await,
        }
    }

    /// Begins a transaction and waits for these locks, in order. SQLite has a single writer, so it needs no locks.
    pub async fn begin(&mut self, locks: impl Iterator<Item = i64>) -> Result<()> {
        match self {
            Self::Postgres(connection) => connection.begin(locks).await,
            Self::Sqlite(connection) => connection.script("BEGIN IMMEDIATE").await,
        }
    }

    /// Takes more locks if all are free. Waiting for them out of order could deadlock.
    pub async fn try_lock(&mut self, locks: &[i64]) -> Result<bool> {
        match self {
            Self::Postgres(connection) => connection.try_lock(locks).await,
            Self::Sqlite(_) => Ok(true),
        }
    }

    /// Commits. With `scrub`, SQLite then clears what was deleted from its files.
    pub async fn commit(&mut self, scrub: bool) -> Result<()> {
        match self {
            Self::Postgres(connection) => connection.finish("COMMIT").await,
            Self::Sqlite(connection) => connection.commit(scrub).await,
        }
    }

    pub async fn roll_back(&mut self) -> Result<()> {
        match self {
            Self::Postgres(connection) => connection.finish("ROLLBACK").await,
            Self::Sqlite(connection) => connection.script("ROLLBACK").await,
        }
    }
}
