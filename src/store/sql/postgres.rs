//! Postgres. Statements are prepared on a direct connection. Behind a pooler, no state outlives a transaction.

use std::error::Error as _;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use deadpool_postgres::{ClientWrapper, Hook, HookError, Manager, Object, PoolError, QueueMode, Runtime};
use tokio_postgres::types::{ToSql, Type};

use super::{Row, Value, connection_string};
use crate::store::{Error, Result};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const STATEMENT_TIMEOUT: Duration = Duration::from_secs(30);

/// A host that disappears in a fail-over does not close its connections, so only a time-out detects it.
const SILENCE_TIMEOUT: Duration = Duration::from_secs(10);

/// The time-out frees the locks of a replica that froze in mid-transaction.
const BEGIN: &str = "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = '30s';";

/// Postgres knows whether our application name came with the connection itself. A pooler sets it later, or not at all.
const IS_DIRECT: &str =
    "SELECT FROM pg_settings WHERE name = 'application_name' AND source = 'client' AND setting = $1";

/// A plan that is kept must not scan a table because it was small when the plan was made. A scan that cannot be avoided
/// then looks costly enough to be compiled, which takes far longer than running it.
const SESSION: &str = "SET enable_seqscan = off; SET jit = off";

pub struct Pool {
    pool: deadpool_postgres::Pool,
    /// The option `prepared_statements`.
    prepares: Option<bool>,
    /// No connection has led to a pooler.
    is_direct: Arc<AtomicBool>,
}

pub struct Connection {
    client: Option<Object>,
    /// The connection is in a transaction or has stopped answering, so it must not go back to the pool.
    discard_on_drop: bool,
    prepares: bool,
    is_direct: bool,
}

impl Pool {
    /// `settings` are `SET` statements for each direct connection.
    pub fn new(url: &str, connections_max: usize, settings: &'static str) -> Result<Self> {
        let (mut config, tls) = connection_string::parse(url, |name| std::env::var(name).ok())?;
        let name = config.get_application_name().unwrap_or("callmem").to_owned();
        config.application_name(&name);
        if config.get_tcp_user_timeout().is_none() {
            config.tcp_user_timeout(SILENCE_TIMEOUT);
        }
        let prepares = connection_string::prepared_statements(url)?;
        let is_direct = Arc::new(AtomicBool::new(prepares != Some(false)));
        // An old pooler mixes up its clients' prepared statements, so it must be found before the first one is run.
        let shared = is_direct.clone();
        let set_up = Hook::async_fn(move |client, _| {
            let (name, is_direct) = (name.clone(), shared.clone());
            Box::pin(async move {
                if is_direct.load(Ordering::Relaxed) {
                    let set_up = tokio::time::timeout(CONNECT_TIMEOUT, set_up_if_direct(client, &name, settings)).await;
                    let found = set_up.map_err(|_| HookError::message("no answer"))?.map_err(HookError::Backend)?;
                    is_direct.fetch_and(found, Ordering::Relaxed);
                }
                Ok(())
            })
        });
        let pool = deadpool_postgres::Pool::builder(Manager::new(config, tls.connector()?))
            .post_create(set_up)
            .max_size(connections_max.max(1))
            // The connection used last has the warmest caches.
            .queue_mode(QueueMode::Lifo)
            .runtime(Runtime::Tokio1)
            .create_timeout(Some(CONNECT_TIMEOUT))
            .wait_timeout(Some(CONNECT_TIMEOUT))
            .build();
        pool.map(|pool| Self { pool, prepares, is_direct }).map_err(|error| Error::Setup(error.to_string()))
    }

    pub async fn connect(&self) -> Result<Connection> {
        match self.pool.get().await {
            Ok(client) => {
                let is_direct = self.is_direct.load(Ordering::Relaxed);
                let prepares = self.prepares.unwrap_or(is_direct);
                Ok(Connection { client: Some(client), discard_on_drop: false, prepares, is_direct })
            }
            Err(PoolError::Backend(error) | PoolError::PostCreateHook(HookError::Backend(error))) => {
                Err(Error::Unavailable(describe(&error)))
            }
            Err(_) => Err(Error::Unavailable("no connection to Postgres came in time".to_owned())),
        }
    }
}

async fn set_up_if_direct(
    client: &ClientWrapper,
    application_name: &str,
    settings: &str,
) -> Result<bool, tokio_postgres::Error> {
    let is_direct = !client.query_typed(IS_DIRECT, &[(&application_name, Type::TEXT)]).await?.is_empty();
    if is_direct {
        client.batch_execute(&format!("{SESSION}; {settings}")).await?;
    }
    Ok(is_direct)
}

impl Connection {
    /// Whether the connection has its pool's settings, and prepares its statements.
    pub fn is_direct(&self) -> bool {
        self.is_direct
    }

    pub async fn query(&mut self, sql: &str, args: &[Value]) -> Result<Vec<Row>> {
        let args: Vec<_> = args.iter().map(typed).collect();
        self.run(sql, &args).await?.iter().map(row).collect()
    }

    pub async fn run(&mut self, sql: &str, args: &[(&(dyn ToSql + Sync), Type)]) -> Result<Vec<tokio_postgres::Row>> {
        let (client, prepares) = (self.client()?, self.prepares);
        let query = async {
            if !prepares {
                return client.query_typed(sql, args).await;
            }
            let (values, types): (Vec<_>, Vec<_>) = args.iter().cloned().unzip();
            client.query(&client.prepare_typed_cached(sql, &types).await?, &values).await
        };
        let outcome = tokio::time::timeout(STATEMENT_TIMEOUT, query).await;
        self.check_response(outcome.ok())
    }

    /// Runs a script without a time-out, because a migration may take a long time.
    pub async fn script(&mut self, sql: &str) -> Result<()> {
        self.client()?.batch_execute(sql).await.map_err(classify)
    }

    pub async fn begin(&mut self, locks: impl Iterator<Item = i64>) -> Result<()> {
        self.discard_on_drop = true;
        let locks: String = locks.map(|lock| format!("SELECT pg_advisory_xact_lock({lock});")).collect();
        self.command(&format!("{BEGIN}{locks}")).await
    }

    pub async fn try_lock(&mut self, locks: &[i64]) -> Result<bool> {
        let sql = "SELECT lock FROM unnest($1::bigint[]) AS lock WHERE NOT pg_try_advisory_xact_lock(lock)";
        Ok(self.query(sql, &[Value::Texts(locks.iter().map(i64::to_string).collect())]).await?.is_empty())
    }

    pub async fn finish(&mut self, command: &str) -> Result<()> {
        self.command(command).await?;
        self.discard_on_drop = false;
        Ok(())
    }

    async fn command(&mut self, sql: &str) -> Result<()> {
        let outcome = tokio::time::timeout(STATEMENT_TIMEOUT, self.client()?.batch_execute(sql)).await;
        self.check_response(outcome.ok())
    }

    fn client(&self) -> Result<&Object> {
        self.client.as_ref().ok_or_else(|| Error::Unavailable("the connection was closed".to_owned()))
    }

    fn check_response<T>(&mut self, answer: Option<Result<T, tokio_postgres::Error>>) -> Result<T> {
        let silent = || Error::Unavailable("Postgres did not answer in time".to_owned());
        let result = answer.ok_or_else(silent).and_then(|answer| answer.map_err(classify));
        // After a fail-over the connection may lead to a standby, and only a new one finds the primary.
        self.discard_on_drop |= matches!(result, Err(Error::Unavailable(_)));
        result
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        if self.discard_on_drop {
            drop(self.client.take().map(Object::take));
        }
    }
}

fn typed(value: &Value) -> (&(dyn ToSql + Sync), Type) {
    match value {
        Value::Integer(number) => (number, Type::INT8),
        Value::Text(text) => (text, Type::TEXT),
        Value::Bytes(bytes) => (bytes, Type::BYTEA),
        Value::Texts(texts) => (texts, Type::TEXT_ARRAY),
    }
}

fn row(row: &tokio_postgres::Row) -> Result<Row> {
    let columns = row.columns().iter().enumerate().map(|(index, column)| match *column.type_() {
        Type::INT8 => row.try_get(index).map(Value::Integer),
        Type::BYTEA => row.try_get(index).map(Value::Bytes),
        _ => row.try_get(index).map(Value::Text),
    });
    columns.collect::<Result<_, _>>().map(Row::new).map_err(|_| Error::damaged("column"))
}

fn classify(error: tokio_postgres::Error) -> Error {
    let Some(code) = error.code().map(|state| state.code()) else { return Error::Unavailable(describe(&error)) };
    match (code.get(..2), code) {
        (Some("40"), _) => Error::Busy,
        (Some("08" | "53" | "57" | "58"), _) | (_, "25006" | "25P03" | "55P03") => Error::Unavailable(describe(&error)),
        (Some("42"), _) => Error::Internal(describe(&error)),
        // The other classes of message may quote a value.
        _ => Error::Internal(format!("Postgres gave SQLSTATE {code}")),
    }
}

fn describe(error: &tokio_postgres::Error) -> String {
    match (error.as_db_error(), error.source()) {
        (Some(refusal), _) => format!("{} (SQLSTATE {})", refusal.message(), refusal.code().code()),
        (None, Some(cause)) => format!("{error}: {cause}"),
        (None, None) => error.to_string(),
    }
}
