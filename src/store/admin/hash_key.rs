//! The secret key that identifiers are hashed with.

use crate::store::sql::{Connection, Row, args};
use crate::store::subject::Hasher;
use crate::store::{Error, Result};

const HASH_KEY_CHARS_MIN: usize = 32;

/// Uses the key given, or else the stored one, or else makes one. Fails if the database was set up with another key.
pub async fn load(connection: &mut Connection, given: Option<&str>) -> Result<Hasher> {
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
    Ok(Row::first_column(connection.query("SELECT value FROM settings WHERE name = $1", args![name]).await?)?.pop())
}
