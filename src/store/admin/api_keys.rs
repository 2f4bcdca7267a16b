//! API keys. Only a hash of each secret is stored. A fast hash is enough, because a secret has 256 random bits.

use jiff::Timestamp;
use sha2::{Digest, Sha256};

use crate::store::sql::{Row, args};
use crate::store::{Error, Result, Store};

const PREFIX: &str = "cm_";
const COLUMNS: &str = "key_id, tenant, name, scopes, created_at, revoked_at, secret_hash";

/// What a key may be used for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, strum::EnumString, strum::EnumIter, strum::Display)]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum Scope {
    /// Live calls.
    Calls,
    /// Profiles and records.
    Profiles,
    /// Erasure, export and consent.
    Privacy,
    /// Metrics and the console.
    Operations,
}

/// An API key, without its secret.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ApiKey {
    /// Its id, which is not secret.
    pub id: String,
    /// The tenant that it acts for.
    pub tenant: String,
    /// The name that the operator gave it.
    pub name: String,
    /// What it may be used for.
    pub scopes: Vec<Scope>,
    /// When it was made.
    pub created_at: Timestamp,
    /// When it was revoked.
    pub revoked_at: Option<Timestamp>,
    /// The hash of its secret.
    pub secret_hash: String,
}

impl ApiKey {
    /// Whether a token has the form of a callmem key, as opposed to a provider's key or a placeholder.
    pub fn is_secret(token: &str) -> bool {
        token.starts_with(PREFIX)
    }

    /// Hashes a secret for storage or look-up.
    pub fn hash(secret: &str) -> String {
        hex::encode(Sha256::digest(secret))
    }
}

impl Store {
    /// Makes a key, and returns it with its secret, which cannot be read again.
    pub async fn create_key(
        &self,
        tenant: &str,
        name: &str,
        scopes: &[Scope],
        now: Timestamp,
    ) -> Result<(ApiKey, String)> {
        if scopes.is_empty() {
            return Err(Error::invalid("scopes", "is empty"));
        }
        let id = hex::encode(rand::random::<[u8; 6]>());
        let secret = format!("{PREFIX}{id}_{}", hex::encode(rand::random::<[u8; 32]>()));
        let names = scopes.iter().map(Scope::to_string).collect::<Vec<_>>().join(" ");
        let sql = "INSERT INTO api_keys (key_id, secret_hash, tenant, name, scopes, created_at)
                   VALUES ($1, $2, $3, $4, $5, $6)";
        let secret_hash = ApiKey::hash(&secret);
        self.database.query(sql, args![&id, &secret_hash, tenant, name, names, now]).await?;
        let (tenant, name, scopes) = (tenant.to_owned(), name.to_owned(), scopes.to_vec());
        Ok((ApiKey { id, tenant, name, scopes, created_at: now, revoked_at: None, secret_hash }, secret))
    }

    /// The keys of all tenants, revoked ones included, oldest first.
    pub async fn list_keys(&self) -> Result<Vec<ApiKey>> {
        let sql = format!("SELECT {COLUMNS} FROM api_keys ORDER BY created_at, key_id");
        self.database.query(&sql, Vec::new()).await?.iter_mut().map(read_key).collect()
    }

    /// Revokes a key. It stays listed, since the access log names it.
    pub async fn revoke_key(&self, id: &str, now: Timestamp) -> Result<ApiKey> {
        let sql =
            format!("UPDATE api_keys SET revoked_at = coalesce(revoked_at, $2) WHERE key_id = $1 RETURNING {COLUMNS}");
        read_key(self.database.query(&sql, args![id, now]).await?.first_mut().ok_or(Error::NotFound("key"))?)
    }
}

fn read_key(row: &mut Row) -> Result<ApiKey> {
    Ok(ApiKey {
        id: row.take()?,
        tenant: row.take()?,
        name: row.take()?,
        scopes: row.take::<String>()?.split(' ').filter_map(|scope| scope.parse().ok()).collect(),
        created_at: row.take()?,
        revoked_at: row.take()?,
        secret_hash: row.take()?,
    })
}
