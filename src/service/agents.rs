//! Finds the agent that a request names.

use std::sync::Arc;

use super::error::{Error, Result};
use crate::config::{self, Agent, Config, Tenant};

/// Returns the agent with this name, if the tenant may use it. An empty name means the default agent.
pub fn usable_agent<'a>(config: &'a Config, tenant: &Tenant, name: &str) -> Result<&'a Arc<Agent>> {
    let name = Some(name.trim()).filter(|name| !name.is_empty()).unwrap_or(config::DEFAULT);
    config.agent(name).filter(|_| tenant.may_use(name)).ok_or_else(|| {
        let names = config.agents().map(|agent| agent.name.as_str()).filter(|name| tenant.may_use(name));
        Error::UnknownAgent { known: names.collect::<Vec<_>>().join(", ") }
    })
}
