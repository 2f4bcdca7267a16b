//! SQLite: one connection, used off the async threads.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use rusqlite::ErrorCode;
use rusqlite::types::Value as Stored;
use tokio::sync::{Mutex, OwnedMutexGuard};

use super::{Row, Value};
use crate::store::{Error, Result};

pub const FILE_NAME: &str = "callmem.db";

/// How long to wait for a command-line tool that has the same file open.
const BUSY_TIMEOUT: Duration = Duration::from_secs(5);

const PRAGMAS: &str = "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA secure_delete = ON;
                       PRAGMA foreign_keys = ON; PRAGMA temp_store = MEMORY;";

pub struct File(Arc<Mutex<rusqlite::Connection>>);

/// Exclusive use of the connection. A running statement shares the lease, so cancelling its caller does not free it.
pub struct Connection(Arc<parking_lot::Mutex<Lease>>);

struct Lease(OwnedMutexGuard<rusqlite::Connection>);

impl File {
    pub async fn open(directory: PathBuf) -> Result<Self> {
        let connection = run_blocking(move || {
            open(&directory).map_err(|error| {
                Error::Setup(format!("the store in {} cannot be opened: {error}", directory.display()))
            })
        });
        Ok(Self(Arc::new(Mutex::new(connection.await?))))
    }

    pub async fn connect(&self) -> Result<Connection> {
        let lease = tokio::time::timeout(Duration::from_secs(30), Arc::clone(&self.0).lock_owned()).await;
        let lease = lease.map_err(|_| Error::Unavailable("SQLite did not come free in time".to_owned()))?;
        Ok(Connection(Arc::new(parking_lot::Mutex::new(Lease(lease)))))
    }
}

impl Connection {
    pub async fn query(&mut self, sql: &str, args: Vec<Value>) -> Result<Vec<Row>> {
        let sql = sql.to_owned();
        self.run(move |connection| {
            let mut statement = connection.prepare_cached(&sql)?;
            // To SQLite `$1` is a name and not a position, so each argument is bound by name.
            for (number, value) in (1_usize..).zip(args) {
                statement.raw_bind_parameter(format!("${number}").as_str(), to_sqlite(value))?;
            }
            let width = statement.column_count();
            let rows = statement.raw_query().mapped(|row| {
                (0..width).map(|index| row.get(index).map(from_sqlite)).collect::<Result<_, _>>().map(Row::new)
            });
            rows.collect()
        })
        .await
    }

    pub async fn script(&mut self, sql: &str) -> Result<()> {
        let sql = sql.to_owned();
        self.run(move |connection| connection.execute_batch(&sql)).await
    }

    pub async fn commit(&mut self, scrub: bool) -> Result<()> {
        self.run(move |connection| {
            connection.execute_batch("COMMIT")?;
            if scrub { truncate_wal(connection) } else { Ok(()) }
        })
        .await
    }

    async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(&rusqlite::Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T> {
        let lease = Arc::clone(&self.0);
        run_blocking(move || work(&lease.lock().0).map_err(classify)).await
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if !self.0.is_autocommit()
            && let Err(error) = self.0.execute_batch("ROLLBACK")
        {
            tracing::warn!(error = %classify(error), "an abandoned transaction was not rolled back");
        }
    }
}

fn open(directory: &Path) -> Result<rusqlite::Connection, Box<dyn std::error::Error>> {
    let path = directory.join(FILE_NAME);
    std::fs::create_dir_all(directory)?;
    // SQLite gives its log the same mode as this file. An existing file is not opened here, because closing it
    // would release this process's locks on it.
    let mut private = std::fs::OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut private, 0o600);
    match private.write(true).create_new(true).open(&path) {
        Err(error) if error.kind() != std::io::ErrorKind::AlreadyExists => return Err(error.into()),
        file => drop(file),
    }
    let connection = rusqlite::Connection::open(path)?;
    connection.busy_timeout(BUSY_TIMEOUT)?;
    connection.set_prepared_statement_cache_capacity(128);
    connection.execute_batch(PRAGMAS)?;
    // A crash may have come between an erasure and its scrub.
    truncate_wal(&connection)?;
    Ok(connection)
}

/// Checkpoints and truncates the write-ahead log, which still holds old copies of deleted data.
fn truncate_wal(connection: &rusqlite::Connection) -> rusqlite::Result<()> {
    if connection.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0))? {
        tracing::warn!("another process is reading the store, so deleted data stays in its log until the next sweep");
    }
    Ok(())
}

async fn run_blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(|_| Error::Unavailable("SQLite's thread stopped".to_owned()))?
}

fn to_sqlite(value: Value) -> Stored {
    match value {
        Value::Integer(number) => number.into(),
        Value::Text(text) => text.into(),
        Value::Bytes(bytes) => bytes.into(),
        Value::Texts(texts) => serde_json::Value::from(texts).to_string().into(),
    }
}

fn from_sqlite(value: Stored) -> Value {
    match value {
        Stored::Integer(number) => Value::Integer(Some(number)),
        Stored::Text(text) => Value::Text(Some(text)),
        Stored::Blob(bytes) => Value::Bytes(Some(bytes)),
        Stored::Null | Stored::Real(_) => Value::Text(None),
    }
}

/// SQLite's messages name tables and columns, never the arguments.
fn classify(error: rusqlite::Error) -> Error {
    use ErrorCode::{CannotOpen, DatabaseBusy, DatabaseLocked, DiskFull, OutOfMemory, ReadOnly, SystemIoFailure};
    match error.sqlite_error_code() {
        Some(CannotOpen | DatabaseBusy | DatabaseLocked | DiskFull | OutOfMemory | ReadOnly | SystemIoFailure) => {
            Error::Unavailable(error.to_string())
        }
        _ => Error::Internal(error.to_string()),
    }
}
