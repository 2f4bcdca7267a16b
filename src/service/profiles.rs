//! What a CRM reads and writes.

use jiff::Timestamp;

use super::{Result, Service};
use crate::config::Tenant;
use crate::profile::{History, Identity};

impl Service {
    /// The one profile that the identifiers lead to, with its recent past.
    pub async fn get_profile(&self, tenant: &Tenant, actor: &str, caller: &Identity) -> Result<History> {
        let history = self.store.profile(&tenant.name, caller, Timestamp::now()).await?;
        let read = std::slice::from_ref(&history.profile.id);
        self.store.log_access(&tenant.name, actor, "GetProfile", read, Timestamp::now()).await?;
        Ok(history)
    }
}
