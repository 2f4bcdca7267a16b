//! Where a tenant's changes are sent.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;

const TIMEOUT_MS_DEFAULT: u64 = 15_000;
const TIMEOUT_MS_MAX: u64 = 60_000;

/// The lengths of key that the Standard Webhooks specification allows.
const KEY_BYTES: std::ops::RangeInclusive<usize> = 24..=64;

/// A receiver of the change feed.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Webhook {
    /// Where to post. A receiver is known by its URL, so a new URL starts from the present.
    pub url: String,
    /// The environment variable with the signing secret, `whsec_…`. During a rotation it holds several, with spaces.
    pub secret_env: String,
    /// How long the receiver has to answer.
    #[serde(default = "timeout_ms_default")]
    pub timeout_ms: u64,
}

impl std::fmt::Debug for Webhook {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        // The URL may hold a token.
        formatter.debug_struct("Webhook").field("secret_env", &self.secret_env).finish_non_exhaustive()
    }
}

impl Webhook {
    /// The error starts with the name of the key at fault.
    pub(super) fn check(&self) -> Result<(), &'static str> {
        if !reqwest::Url::parse(&self.url).is_ok_and(|url| matches!(url.scheme(), "http" | "https")) {
            return Err("url is not an http or https URL");
        }
        if !(1..=TIMEOUT_MS_MAX).contains(&self.timeout_ms) {
            return Err("timeout_ms must be from 1 to 60000");
        }
        Ok(())
    }

    /// Reads the signing keys from the environment.
    pub(crate) fn keys(&self) -> Result<Vec<Vec<u8>>, &'static str> {
        let secrets = std::env::var(&self.secret_env).unwrap_or_default();
        let decode = |secret: &str| {
            let key = BASE64_STANDARD.decode(secret.trim_start_matches("whsec_")).ok();
            key.filter(|key| KEY_BYTES.contains(&key.len()))
        };
        match secrets.split_whitespace().map(decode).collect::<Option<Vec<_>>>() {
            Some(keys) if keys.is_empty() => Err("secret_env names no variable that is set"),
            keys => keys.ok_or("secret_env must hold `whsec_` and the base64 of 24 to 64 random bytes"),
        }
    }
}

fn timeout_ms_default() -> u64 {
    TIMEOUT_MS_DEFAULT
}
