//! The providers' circuit breakers, shared between replicas through the store.

use jiff::Timestamp;

use crate::llm::{BreakerStore, StoreResult};
use crate::service::Service;
use crate::store::Store;

impl Service {
    pub(in crate::service) async fn share_breakers(self) {
        self.gateway.share_breakers(&self.store).await;
    }
}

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
