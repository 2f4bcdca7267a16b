//! The key of a call, and the check on ids that clients choose.

use std::sync::Arc;

use crate::call::NAME_BYTES_MAX;
use crate::config::Tenant;
use crate::service::{Error, Result};

/// Identifies a call. Call ids are only unique within a tenant.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct CallKey {
    pub tenant: Arc<str>,
    pub call_id: Arc<str>,
}

impl CallKey {
    /// Makes a key from an id that is already known to be valid, such as one read from the store.
    pub fn new(tenant: &str, call_id: &str) -> Self {
        Self { tenant: tenant.into(), call_id: call_id.into() }
    }

    /// Makes a key from the id in a client's request.
    pub fn parse(tenant: &Tenant, call_id: &str) -> Result<Self> {
        check_id("call_id", call_id)?;
        Ok(Self::new(&tenant.name, call_id.trim()))
    }
}

/// Refuses an id that is blank, is too long or has a control character.
pub fn check_id(field: &str, id: &str) -> Result<()> {
    match id.trim() {
        "" => Err(Error::invalid(field, "is required")),
        id if id.len() > NAME_BYTES_MAX => {
            Err(Error::invalid(field, format!("is over the limit of {NAME_BYTES_MAX} bytes")))
        }
        id if id.contains(char::is_control) => Err(Error::invalid(field, "has a control character")),
        _ => Ok(()),
    }
}
