//! Running a deployment: migrations, the hash key, API keys, shared circuit breakers and the expiry sweep.

mod api_keys;
mod breakers;
mod hash_key;
mod migrate;
mod sweep;
mod unindex_overheard;

pub use api_keys::{ApiKey, Scope};
pub use breakers::Breaker;
pub(super) use migrate::prepare;
pub use sweep::Swept;
