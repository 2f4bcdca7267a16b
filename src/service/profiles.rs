//! What a CRM reads and writes.

use jiff::Timestamp;

use super::{Result, Service};
use crate::config::Tenant;
use crate::profile::{History, Identity};

impl Service {
    /// The one profile that the identifiers lead to, with its recent past.
    pub async fn get_profile(&self, tenant: &Tenant, caller: &Identity) -> Result<History> {
        Ok(self.store.profile(&tenant.name, caller, Timestamp::now()).await?)
    }
}
