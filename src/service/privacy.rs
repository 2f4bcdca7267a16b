//! What a compliance team does.

use jiff::Timestamp;

use super::{Result, Service};
use crate::config::Tenant;
use crate::profile::Identity;
use crate::store::{Erasure, Matches, Preview};

impl Service {
    /// Erases a person. Their live calls, on any replica, lose their memory before they answer again.
    pub async fn erase_caller(&self, tenant: &Tenant, caller: &Identity, matches: Matches) -> Result<Erasure> {
        Ok(self.store.erase(&tenant.name, caller, matches, Timestamp::now()).await?)
    }

    /// What an erasure would delete.
    pub async fn preview_erasure(&self, tenant: &Tenant, caller: &Identity) -> Result<Preview> {
        Ok(self.store.preview_erasure(&tenant.name, caller, Timestamp::now()).await?)
    }
}
