//! The first step of every request that may start a call.

use jiff::Timestamp;

use crate::config::{Config, Tenant};
use crate::service::Result;
use crate::service::agents::usable_agent;
use crate::service::calls::{CallLock, LiveCall, NewCall};

/// Puts a new call in the slot, unless the slot has one. If the store already has the call, the next commit loads it.
pub fn start_if_absent(
    config: &Config,
    tenant: &Tenant,
    lock: &mut CallLock<'_>,
    new: &NewCall,
    started_at: Timestamp,
) -> Result<()> {
    let agent = usable_agent(config, tenant, &new.agent)?;
    if lock.is_empty() {
        lock.insert(Box::new(LiveCall::start(agent.clone(), new, started_at)?));
    }
    Ok(())
}
