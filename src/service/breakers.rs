//! Lets replicas share the providers' circuit breakers through the store.

use jiff::Timestamp;

use crate::llm::{BreakerStore, StoreResult};
use crate::store::Store;

impl BreakerStore for Store {
    async fn read(&self, provider: &str) -> StoreResult<Option<Timestamp>> {
        Ok(self.breaker(provider).await?.and_then(|breaker| Some(breaker.open_until).max(breaker.probe_until)))
    }

    async fn open_until(&self, provider: &str, until: Timestamp) -> StoreResult<()> {
        Ok(self.open_breaker(provider, until).await?)
    }

    async fn claim_probe(&self, provider: &str, until: Timestamp) -> StoreResult<bool> {
        Ok(Store::claim_probe(self, provider, until, Timestamp::now()).await?)
    }

    async fn close(&self, provider: &str) -> StoreResult<()> {
        Ok(self.close_breaker(provider).await?)
    }
}
