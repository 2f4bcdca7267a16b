//! Finds the call, the caller and the provider's key in a request for a reply or a webhook.

use http::{HeaderMap, header};
use serde_json::{Map, Value};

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

/// The headers that say what a request's call is, each with its name in a query or in `metadata`.
const NAMES: [(&str, &str); 7] = [
    (CALL_ID, "call_id"),
    ("x-agent", "agent"),
    ("x-locale", "locale"),
    (PHONE, "caller_phone"),
    ("x-customer-id", "customer_id"),
    ("x-direction", "direction"),
    ("x-callmem-mode", "callmem_mode"),
];
const CALL_ID: &str = "x-call-id";
const PHONE: &str = "x-caller-phone";

/// The values that a request gives to [`NAMES`], under the names of the headers. The first one counts.
#[derive(Clone)]
pub struct Labels(Vec<(&'static str, String)>);

impl Labels {
    pub fn of_headers(headers: &HeaderMap) -> Self {
        Self(Vec::new()).or(|header, _| Some(text(headers, header)))
    }

    /// Adds what the URL says: the call's id in its path, and its decoded query.
    pub fn or_url(self, call_id: Option<&String>, query: &[(String, String)]) -> Self {
        self.or(|header, _| call_id.filter(|_| header == CALL_ID).cloned()).or(|header, name| {
            let (_, value) = query.iter().find(|(given, _)| given == name)?;
            // A `+` that was not escaped has been decoded as a space.
            Some(value.strip_prefix(' ').filter(|_| header == PHONE).map_or(value.clone(), |rest| format!("+{rest}")))
        })
    }

    /// Adds what the body's `metadata` says, and takes that out of the body. Clients have metadata of their own under
    /// such names, so it counts only if nothing else names the call, and it does.
    pub fn or_metadata(self, body: &mut Map<String, Value>) -> Self {
        let metadata = body.get_mut("metadata").and_then(Value::as_object_mut);
        let names_call = |metadata: &&mut Map<_, _>| metadata.get("call_id").is_some_and(Value::is_string);
        let Some(metadata) = metadata.filter(names_call).filter(|_| self.get(CALL_ID).is_none()) else { return self };
        let labels = self.or(|_, name| match metadata.shift_remove(name)? {
            Value::String(text) => Some(text),
            value => value.as_number().map(ToString::to_string),
        });
        if metadata.is_empty() {
            body.shift_remove("metadata");
        }
        labels
    }

    fn or(mut self, mut find: impl FnMut(&str, &str) -> Option<String>) -> Self {
        let found = NAMES.iter().filter_map(|(header, name)| Some((*header, find(header, name)?.trim().to_owned())));
        self.0.extend(found.filter(|(_, value)| !value.is_empty()));
        self
    }

    fn get(&self, header: &str) -> Option<String> {
        self.0.iter().find(|(name, _)| *name == header).map(|(_, value)| value.clone())
    }
}

impl Addressing {
    /// Applies the request's headers, which take precedence over its body.
    pub fn with_headers(self, headers: &HeaderMap) -> Result<Self> {
        self.with(&Labels::of_headers(headers))
    }

    /// Applies the request's labels, which take precedence over a platform's own fields.
    pub fn with(self, labels: &Labels) -> Result<Self> {
        let given = |name| labels.get(name);
        let passes_through = match given("x-callmem-mode").unwrap_or_default().to_ascii_lowercase().as_str() {
            "" | "managed" => false,
            "passthrough" => true,
            _ => return Err(Error::invalid("x-callmem-mode", "must be managed or passthrough")),
        };
        let direction = match given("x-direction").unwrap_or_default().to_ascii_lowercase().as_str() {
            "" => self.direction,
            "inbound" => Direction::Inbound,
            "outbound" => Direction::Outbound,
            _ => return Err(Error::invalid("x-direction", "must be inbound or outbound")),
        };
        Ok(Self {
            call_id: given(CALL_ID).or(self.call_id).filter(|_| !passes_through),
            agent: given("x-agent").unwrap_or(self.agent),
            locale: given("x-locale").unwrap_or(self.locale),
            phone: given(PHONE).unwrap_or(self.phone),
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
    let bearer = authorization.split_once(' ').filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
    // Azure's clients put the key in a header of their own.
    bearer.and_then(|(_, key)| foreign(key)).or_else(|| provider_key_in(headers, "api-key"))
}

/// The same, from one header that holds nothing but a key.
pub fn provider_key_in(headers: &HeaderMap, name: &str) -> Option<String> {
    foreign(&text(headers, name))
}

fn foreign(key: &str) -> Option<String> {
    Some(key.trim()).filter(|key| !key.is_empty() && !ApiKey::is_secret(key)).map(str::to_owned)
}

fn text(headers: &HeaderMap, name: &str) -> String {
    headers.get(name).map(|value| crate::text::decode(value.as_bytes()).trim().to_owned()).unwrap_or_default()
}
