//! Finds the call, the caller and the provider's key in a chat request or a webhook.

use http::{HeaderMap, header};

use crate::config::Tenant;
use crate::profile::{Direction, Identity, RawIdentity};
use crate::service::{CallerContext, Error, NewCall, Result};
use crate::store::ApiKey;

/// What a request says about its call. A field that it does not give is empty.
#[derive(Default)]
pub struct Addressing {
    /// `None` if the request is to pass through.
    pub call_id: Option<String>,
    pub agent: String,
    pub locale: String,
    pub phone: String,
    pub customer_id: String,
    pub direction: Direction,
}

impl Addressing {
    /// Applies the request's headers, which take precedence over its body.
    pub fn with_headers(self, headers: &HeaderMap) -> Result<Self> {
        let passes_through = match text(headers, "x-callmem-mode").to_ascii_lowercase().as_str() {
            "" | "managed" => false,
            "passthrough" => true,
            _ => return Err(Error::invalid("x-callmem-mode", "must be managed or passthrough")),
        };
        let direction = match text(headers, "x-direction").to_ascii_lowercase().as_str() {
            "" => self.direction,
            "inbound" => Direction::Inbound,
            "outbound" => Direction::Outbound,
            _ => return Err(Error::invalid("x-direction", "must be inbound or outbound")),
        };
        let given = |name| Some(text(headers, name)).filter(|text| !text.is_empty());
        Ok(Self {
            call_id: given("x-call-id").or(self.call_id).filter(|_| !passes_through),
            agent: given("x-agent").unwrap_or(self.agent),
            locale: given("x-locale").unwrap_or(self.locale),
            phone: given("x-caller-phone").unwrap_or(self.phone),
            customer_id: given("x-customer-id").unwrap_or(self.customer_id),
            direction,
        })
    }

    /// The call to start, if this is its first request.
    pub fn new_call(&self, tenant: &Tenant) -> Result<NewCall> {
        let raw = RawIdentity { phone: &self.phone, customer_id: &self.customer_id, email: "", profile_id: "" };
        let identity = Identity::of_call(raw, &tenant.region).map_err(Error::in_caller)?;
        let party = CallerContext { identity, direction: self.direction, ..CallerContext::default() };
        Ok(NewCall { agent: self.agent.clone(), locale: self.locale.clone(), party, ..NewCall::default() })
    }
}

/// The client's own key for the model's provider. A callmem key is never returned, so it cannot reach a provider.
pub fn provider_key(headers: &HeaderMap) -> Option<String> {
    let authorization = text(headers, header::AUTHORIZATION.as_str());
    let (scheme, key) = authorization.split_once(' ')?;
    (scheme.eq_ignore_ascii_case("bearer") && !ApiKey::is_secret(key.trim())).then(|| key.trim().to_owned())
}

fn text(headers: &HeaderMap, name: &str) -> String {
    headers.get(name).map(|value| crate::text::decode(value.as_bytes()).trim().to_owned()).unwrap_or_default()
}
