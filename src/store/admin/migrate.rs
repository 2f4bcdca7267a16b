//! Bringing a database up to date at start.

use super::{hash_key, unindex_overheard};
use crate::store::sql::{Database, Dialect, Row, args};
use crate::store::subject::Hasher;
use crate::store::transaction::lock_key;
use crate::store::{Error, Result};

/// One version of the schema, written out for each database.
struct Migration {
    postgres: &'static str,
    sqlite: &'static str,
}

/// A migration's version is its position in this list, counting from 1. A released migration is never edited.
const MIGRATIONS: [Migration; 5] = [
    Migration {
        postgres: concat!(
            include_str!("../../../migrations/0001_schema.sql"),
            include_str!("../../../migrations/0001_schema.postgres.sql")
        ),
        sqlite: include_str!("../../../migrations/0001_schema.sqlite.sql"),
    },
    Migration {
        postgres: include_str!("../../../migrations/0002_erasure_requests.postgres.sql"),
        sqlite: include_str!("../../../migrations/0002_erasure_requests.sqlite.sql"),
    },
    Migration {
        postgres: include_str!("../../../migrations/0003_search.postgres.sql"),
        sqlite: include_str!("../../../migrations/0003_search.sqlite.sql"),
    },
    Migration {
        postgres: include_str!("../../../migrations/0004_webhooks.postgres.sql"),
        sqlite: include_str!("../../../migrations/0004_webhooks.sqlite.sql"),
    },
    Migration { postgres: include_str!("../../../migrations/0005_reporting.postgres.sql"), sqlite: "" },
];

/// Migrates and loads the hash key in one transaction, under a lock, so that replicas may start together.
pub async fn prepare(database: &Database, hash_key: Option<&str>) -> Result<Hasher> {
    let mut connection = database.connect().await?;
    connection.begin(std::iter::once(lock_key("migrations"))).await?;
    connection.script("CREATE TABLE IF NOT EXISTS migrations (version BIGINT PRIMARY KEY)").await?;
    let applied = connection.query("SELECT version FROM migrations", Vec::new()).await?;
    let current = Row::first_column::<u64>(applied)?.into_iter().max().unwrap_or(0);
    if current > MIGRATIONS.len() as u64 {
        let known = MIGRATIONS.len();
        return Err(Error::Setup(format!(
            "the database has schema version {current}, and this callmem knows only up to {known}: upgrade callmem"
        )));
    }
    for (version, migration) in (1_u64..).zip(&MIGRATIONS).filter(|(version, _)| *version > current) {
        let script = match database.dialect() {
            Dialect::Postgres => migration.postgres,
            Dialect::Sqlite => migration.sqlite,
        };
        connection.script(script).await?;
        connection.query("INSERT INTO migrations (version) VALUES ($1)", args![version]).await?;
    }
    let hasher = hash_key::load(&mut connection, hash_key.map(str::trim)).await?;
    if current == 1 {
        unindex_overheard::run(&mut connection, &hasher).await?;
    }
    connection.commit(true).await?;
    Ok(hasher)
}
