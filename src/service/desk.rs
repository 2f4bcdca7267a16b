//! Access to what is stored about people. Whatever shows or deletes any of it is written to the access log.

use std::sync::Arc;

use jiff::Timestamp;

use super::cache::Cache;
use super::{Error, Result, Service};
use crate::config::{self, Agent, Config, Tenant};
use crate::store::Store;

/// One actor's access to one tenant's profiles and records.
#[derive(Clone)]
pub struct Desk {
    pub(super) config: Arc<Config>,
    pub(super) store: Store,
    pub(super) calls: Arc<Cache>,
    tenant: Arc<Tenant>,
    actor: String,
}

impl Service {
    /// A desk for a request. The access log names its `actor`.
    pub fn desk(&self, tenant: Arc<Tenant>, actor: &str) -> Desk {
        let (config, store, calls) = (self.config.clone(), self.store.acting_for(actor), self.calls.clone());
        Desk { config, store, calls, tenant, actor: actor.to_owned() }
    }
}

impl Desk {
    /// A desk in a process that serves no call.
    pub fn standalone(config: Config, store: Store, tenant: Arc<Tenant>, actor: &str) -> Self {
        let store = store.acting_for(actor);
        Self { config: Arc::new(config), store, calls: Arc::default(), tenant, actor: actor.to_owned() }
    }

    /// The tenant that it acts for.
    pub fn tenant(&self) -> &Tenant {
        &self.tenant
    }

    pub(super) fn agent(&self, name: &str) -> Result<&Agent> {
        usable_agent(&self.config, &self.tenant, name).map(Arc::as_ref)
    }

    /// What cannot be logged must not be shown, so a reader awaits this before it answers.
    pub(super) async fn log(&self, action: &str, mut profile_ids: Vec<String>) -> Result<()> {
        profile_ids.sort();
        profile_ids.dedup();
        Ok(self.store.log_access(&self.tenant.name, &self.actor, action, &profile_ids, Timestamp::now()).await?)
    }
}

/// The agent of this name, or the default one for an empty name, if the tenant may use it.
pub(super) fn usable_agent<'a>(config: &'a Config, tenant: &Tenant, name: &str) -> Result<&'a Arc<Agent>> {
    let name = Some(name.trim()).filter(|name| !name.is_empty()).unwrap_or(config::DEFAULT);
    config.agent(name).filter(|_| tenant.may_use(name)).ok_or_else(|| {
        let names = config.agents().map(|agent| agent.name.as_str()).filter(|name| tenant.may_use(name));
        Error::UnknownAgent { known: names.collect::<Vec<_>>().join(", ") }
    })
}
