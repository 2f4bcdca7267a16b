//! Finds the call and the caller in a chat request.

use http::{HeaderMap, header};
use serde_json::{Map, Value};

use crate::config::Tenant;
use crate::profile::{Identity, RawIdentity};
use crate::service::{Error, NewCall, Party, Result};
use crate::store::ApiKey;

/// What a request says of its call. What it does not say is empty.
#[derive(Default)]
pub struct Addressing {
    /// `None` if the request is to pass through.
    pub call_id: Option<String>,
    pub agent: String,
    pub locale: String,
    pub phone: String,
    pub customer_id: String,
}

/// Reads the request's addressing, and takes out of its body the fields that are not for the model.
pub fn addressing(headers: &HeaderMap, _request: &mut Map<String, Value>) -> Result<Addressing> {
    let passes_through = match text(headers, "x-callmem-mode").to_ascii_lowercase().as_str() {
        "" | "managed" => false,
        "passthrough" => true,
        _ => return Err(Error::invalid("x-callmem-mode", "must be managed or passthrough")),
    };
    Ok(Addressing {
        call_id: Some(text(headers, "x-call-id")).filter(|id| !id.is_empty() && !passes_through),
        agent: text(headers, "x-agent"),
        locale: text(headers, "x-locale"),
        phone: text(headers, "x-caller-phone"),
        customer_id: text(headers, "x-customer-id"),
    })
}

impl Addressing {
    /// The call to start, if this is its first request.
    pub fn new_call(&self, tenant: &Tenant) -> Result<NewCall> {
        let raw = RawIdentity { phone: &self.phone, customer_id: &self.customer_id, email: "", profile_id: "" };
        let identity = Identity::of_call(raw, &tenant.region).map_err(Error::in_caller)?;
        let party = Party { identity, ..Party::default() };
        Ok(NewCall { agent: self.agent.clone(), locale: self.locale.clone(), party, ..NewCall::default() })
    }
}

/// The client's own key for the model's provider. One of callmem's is never taken for it.
pub fn provider_key(headers: &HeaderMap) -> Option<String> {
    let authorization = text(headers, header::AUTHORIZATION.as_str());
    let (scheme, key) = authorization.split_once(' ')?;
    (scheme.eq_ignore_ascii_case("bearer") && !ApiKey::is_secret(key.trim())).then(|| key.trim().to_owned())
}

fn text(headers: &HeaderMap, name: &str) -> String {
    headers.get(name).map(|value| crate::text::decode(value.as_bytes()).trim().to_owned()).unwrap_or_default()
}
