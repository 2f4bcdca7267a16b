//! One actor's access to one tenant's stored people, and the access log that records it.

use std::sync::Arc;

use jiff::Timestamp;

use super::agents::usable_agent;
use super::error::Result;
use crate::config::{Agent, Config, Tenant};
use crate::store::Store;

/// What the profile service and the privacy service share: the store, the tenant, and who is acting.
#[derive(Clone)]
pub struct AccessScope {
    config: Arc<Config>,
    store: Store,
    tenant: Arc<Tenant>,
    actor: String,
}

impl AccessScope {
    pub fn new(config: Arc<Config>, store: &Store, tenant: Arc<Tenant>, actor: &str) -> Self {
        Self { config, store: store.acting_for(actor), tenant, actor: actor.to_owned() }
    }

    /// The same scope, whose ledger entries carry this reference.
    pub fn with_reference(self, reference: Option<&str>) -> Self {
        Self { store: self.store.with_reference(reference), ..self }
    }

    pub fn config(&self) -> &Arc<Config> {
        &self.config
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    pub fn tenant(&self) -> &Tenant {
        &self.tenant
    }

    pub fn agent(&self, name: &str) -> Result<&Agent> {
        usable_agent(&self.config, &self.tenant, name).map(Arc::as_ref)
    }

    /// Writes to the access log. A read awaits this before it answers, so that no data is shown without being logged.
    pub async fn log(&self, action: &str, mut profile_ids: Vec<String>) -> Result<()> {
        profile_ids.sort();
        profile_ids.dedup();
        Ok(self.store.log_access(&self.tenant.name, &self.actor, action, &profile_ids, Timestamp::now()).await?)
    }

    /// Logs a list, given the profile id of each item. An empty list is not logged, so that polling cannot fill the log.
    pub async fn log_list(&self, action: &str, profile_ids: Vec<Option<String>>) -> Result<()> {
        if profile_ids.is_empty() {
            return Ok(());
        }
        self.log(action, profile_ids.into_iter().map(Option::unwrap_or_default).collect()).await
    }
}
