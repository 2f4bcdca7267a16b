//! Bringing a database up to date at start.

use super::session::lock_key;
use super::sql::{Connection, Database, Row, args};
use super::subject::Hasher;
use super::{Error, Result, overheard};

const HASH_KEY_CHARS_MIN: usize = 32;

struct Migration {
    shared: &'static str,
    postgres_only: &'static str,
}

/// In order. A migration's version is its place in the list, from 1.
const MIGRATIONS: [Migration; 2] = [
    Migration {
        shared: include_str!("../../migrations/0001_schema.sql"),
        postgres_only: include_str!("../../migrations/0001_schema.postgres.sql"),
    },
    Migration {
        shared: include_str!("../../migrations/0002_erasure_requests.sql"),
        postgres_only: include_str!("../../migrations/0002_erasure_requests.postgres.sql"),
    },
];

/// Migrates and settles the hash key in one transaction, under a lock, so that replicas may start together.
pub(super) async fn prepare(database: &Database, hash_key: Option<&str>) -> Result<Hasher> {
    let mut connection = database.connect().await?;
    connection.begin(std::iter::once(lock_key("migrations"))).await?;
    connection.script("CREATE TABLE IF NOT EXISTS migrations (version BIGINT PRIMARY KEY)").await?;
    let applied = connection.query("SELECT version FROM migrations", Vec::new()).await?;
    let current = Row::firsts::<u64>(applied)?.into_iter().max().unwrap_or(0);
    if current > MIGRATIONS.len() as u64 {
        let known = MIGRATIONS.len();
        return Err(Error::Setup(format!(
            "the database has schema version {current}, and this callmem knows only up to {known}: upgrade callmem"
        )));
    }
    for (version, migration) in (1_u64..).zip(&MIGRATIONS).filter(|(version, _)| *version > current) {
        connection.script(migration.shared).await?;
        if database.is_postgres() {
            connection.script(migration.postgres_only).await?;
        }
        connection.query("INSERT INTO migrations (version) VALUES ($1)", args![version]).await?;
    }
    let hasher = settle_hash_key(&mut connection, hash_key.map(str::trim)).await?;
    if current == 1 {
        overheard::unindex(&mut connection, &hasher).await?;
    }
    connection.commit(true).await?;
    Ok(hasher)
}

async fn settle_hash_key(connection: &mut Connection, given: Option<&str>) -> Result<Hasher> {
    let refuse = |cause: &str| Err(Error::Setup(cause.to_owned()));
    let known_id = setting(connection, "hash_key_id").await?;
    let key = match (given, setting(connection, "hash_key").await?) {
        (Some(key), _) if key.len() < HASH_KEY_CHARS_MIN => {
            return refuse("CALLMEM_HASH_KEY needs 32 characters or more");
        }
        (Some(key), _) => {
            connection.query("DELETE FROM settings WHERE name = 'hash_key'", Vec::new()).await?;
            key.to_owned()
        }
        (None, Some(key)) => key,
        (None, None) if known_id.is_some() => {
            return refuse("this database needs the CALLMEM_HASH_KEY that it was set up with");
        }
        (None, None) => {
            let key = hex::encode(rand::random::<[u8; 32]>());
            connection.query("INSERT INTO settings (name, value) VALUES ('hash_key', $1)", args![&key]).await?;
            key
        }
    };
    let hasher = Hasher::new(&key)?;
    if known_id.is_some_and(|id| id != hasher.key_id()) {
        return refuse("CALLMEM_HASH_KEY is not the one that this database was set up with");
    }
    let sql = "INSERT INTO settings (name, value) VALUES ('hash_key_id', $1) ON CONFLICT DO NOTHING";
    connection.query(sql, args![hasher.key_id()]).await?;
    Ok(hasher)
}

async fn setting(connection: &mut Connection, name: &str) -> Result<Option<String>> {
    Ok(Row::firsts(connection.query("SELECT value FROM settings WHERE name = $1", args![name]).await?)?.pop())
}
