//! Authenticates requests. Every request passes the [`Gate`] before it is routed or its body is read.
//!
//! A path that [`ROUTES`] does not list is never served. A handler learns who it acts for from its [`Grant`]:
//! `self.tenant(request)` in an RPC, and an `Extension<Grant>` argument in a plain HTTP handler.

use std::sync::Arc;

use axum::Router;
use axum::extract::Request;
use axum::response::{IntoResponse, Response};
use base64::prelude::{BASE64_STANDARD, Engine};
use http::request::Parts;
use http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use tonic::{Code, Status};
use tower::ServiceExt;

use super::error::ServerError;
use super::{Api, browser, compat, json};
use crate::config::{self, Tenant};
use crate::service::{Keyring, PrivacyService, ProfileService, Service, Traffic};
use crate::store::{ApiKey, Scope};

/// What a request must have, once the server has keys.
#[derive(Clone, Copy, PartialEq)]
enum Needs {
    Nothing,
    AnyKey,
    Scope(Scope),
}

/// What each path prefix requires. The first match applies.
const ROUTES: &[(&str, Needs)] = &[
    ("/callmem.v1.CallService", Needs::Scope(Scope::Calls)),
    ("/callmem.v1.ProfileService", Needs::Scope(Scope::Profiles)),
    ("/callmem.v1.PrivacyService", Needs::Scope(Scope::Privacy)),
    ("/v1", Needs::Scope(Scope::Calls)),
    ("/openai", Needs::Scope(Scope::Calls)),
    ("/hooks", Needs::Scope(Scope::Calls)),
    (RETELL_PREFIX, Needs::Scope(Scope::Calls)),
    // Its handlers check Twilio's signature, which stands for a key.
    ("/twilio", Needs::Nothing),
    ("/metrics", Needs::Scope(Scope::Operations)),
    ("/console/data/profiles", Needs::Scope(Scope::Profiles)),
    ("/console/data/privacy", Needs::Scope(Scope::Privacy)),
    ("/console/data", Needs::Scope(Scope::Operations)),
    // The console's files hold no data. They tell the visitor what their key allows, and let them change it.
    ("/console", Needs::AnyKey),
    ("/healthz", Needs::Nothing),
    ("/readyz", Needs::Nothing),
    ("/grpc.health.v1.Health", Needs::Nothing),
    ("/grpc.reflection.v1.ServerReflection", Needs::Nothing),
    ("/grpc.reflection.v1alpha.ServerReflection", Needs::Nothing),
];

/// Retell can set no header, so its key is the next segment of the path.
const RETELL_PREFIX: &str = "/retell";

/// Where clients that cannot set `Authorization` put a key.
const KEY_HEADERS: [&str; 2] = ["x-api-key", "api-key"];

/// The actor that the access log names while the server has no keys.
const KEYLESS: &str = "keyless";

/// The tenant and the key of a request that the gate accepted.
#[derive(Clone)]
pub struct Grant {
    /// The tenant that the request acts for.
    pub tenant: Arc<Tenant>,
    key: Option<Arc<ApiKey>>,
    gate: Gate,
}

impl Grant {
    /// The id of the key, which is no secret.
    pub fn key_id(&self) -> &str {
        self.key.as_ref().map_or(KEYLESS, |key| &key.id)
    }

    /// The key, unless the server has none.
    pub fn key(&self) -> Option<&ApiKey> {
        self.key.as_deref()
    }

    /// Checks that a long-lived stream is still authorised, and returns its tenant, which a reload may have changed.
    /// This does not use the store.
    pub fn renew(&self) -> Result<Arc<Tenant>, Status> {
        match &self.key {
            Some(key) if !self.gate.keys.honours(key) => Err(Status::unauthenticated("the API key was revoked")),
            None if self.gate.keys.is_required() => Err(key_needed()),
            _ => self.gate.tenant(&self.tenant.name),
        }
    }
}

impl Api {
    /// The tenant that an RPC acts for, and its message.
    pub(super) fn tenant<T>(&self, request: tonic::Request<T>) -> Result<(Arc<Tenant>, T), Status> {
        self.grant(request).map(|(grant, message)| (grant.tenant, message))
    }

    /// The profile service, acting for the RPC's tenant and key, and the RPC's message.
    pub(super) fn profiles<T>(&self, request: tonic::Request<T>) -> Result<(ProfileService, T), Status> {
        let (grant, message) = self.grant(request)?;
        Ok((self.service.profiles(grant.tenant.clone(), grant.key_id()), message))
    }

    /// The privacy service, acting for the RPC's tenant and key, and the RPC's message.
    pub(super) fn privacy<T>(&self, request: tonic::Request<T>) -> Result<(PrivacyService, T), Status> {
        let (grant, message) = self.grant(request)?;
        Ok((self.service.privacy(grant.tenant.clone(), grant.key_id()), message))
    }

    /// An RPC's grant, and its message.
    pub(super) fn grant<T>(&self, mut request: tonic::Request<T>) -> Result<(Grant, T), Status> {
        let grant = request.extensions_mut().remove().ok_or_else(|| Status::internal("the route has no scope"))?;
        Ok((grant, request.into_inner()))
    }
}

/// Authenticates and rate-limits every request before it is routed.
#[derive(Clone)]
pub struct Gate {
    service: Service,
    keys: Arc<Keyring>,
}

impl Gate {
    /// Reads the keys. If there are none, the server must listen on loopback or be configured with `allow_keyless`.
    pub async fn new(service: &Service) -> Result<Self, ServerError> {
        let (keys, server) = (service.keyring().await?, &service.config().server);
        if !keys.is_required() && !server.listen.ip().to_canonical().is_loopback() {
            if !server.allow_keyless {
                return Err(ServerError::Keyless(server.listen));
            }
            tracing::warn!("there are no API keys: whoever reaches the port can read and erase everything");
        }
        Ok(Self { service: service.clone(), keys })
    }

    /// Hands a request to the router with its grant, or refuses it.
    pub async fn serve(self, request: Request, router: Router) -> Response {
        let (mut head, body) = request.into_parts();
        let covers = |prefix: &str| {
            head.uri.path().strip_prefix(prefix).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
        };
        match ROUTES.iter().find(|(prefix, _)| covers(prefix)) {
            None if is_grpc(&head.headers) => return refuse(&head, Status::unimplemented("there is no such service")),
            None => return refuse(&head, Status::not_found("there is no such route")),
            Some((_, Needs::Nothing)) => {}
            Some((_, needs)) => match self.authorise(&head, *needs).await {
                Ok(grant) => drop(head.extensions.insert(grant)),
                Err(status) => return refuse(&head, status),
            },
        }
        router.oneshot(Request::from_parts(head, body)).await.into_response()
    }

    async fn authorise(&self, head: &Parts, needs: Needs) -> Result<Grant, Status> {
        let in_path = head.uri.path().strip_prefix(RETELL_PREFIX).and_then(|rest| rest.split('/').nth(1));
        let in_path = in_path.filter(|token| ApiKey::is_secret(token)).map(str::to_owned);
        let key = match in_path.or_else(|| secret(&head.headers)) {
            Some(secret) => {
                let unknown = || Status::unauthenticated("the API key is unknown, or was revoked");
                Some(self.keys.find(&secret).await?.ok_or_else(unknown)?)
            }
            None if self.keys.is_required() => return Err(key_needed()),
            None => None,
        };
        if let (Some(key), Needs::Scope(scope)) = (&key, needs)
            && !key.scopes.contains(&scope)
        {
            return Err(Status::permission_denied(format!("the API key lacks the scope `{scope}`")));
        }
        match &key {
            // A browser sends a Basic password with every request to this server, even one that another site makes.
            Some(_) if authorization(&head.headers, "basic").is_some() => browser::check_origin(head)?,
            Some(_) => {}
            None => browser::check_keyless(head, &self.service.config().server)?,
        }
        let tenant = self.tenant(key.as_ref().map_or(config::DEFAULT, |key| &key.tenant))?;
        let traffic = if needs == Needs::Scope(Scope::Calls) { Traffic::Calls } else { Traffic::Records };
        self.service.throttle(&tenant, traffic)?;
        Ok(Grant { tenant, key, gate: self.clone() })
    }

    fn tenant(&self, name: &str) -> Result<Arc<Tenant>, Status> {
        let unknown = || Status::permission_denied("the API key's tenant is not in this server's configuration");
        self.service.config().tenant(name).cloned().ok_or_else(unknown)
    }
}

pub fn is_grpc(headers: &HeaderMap) -> bool {
    headers.get(header::CONTENT_TYPE).is_some_and(|value| value.as_bytes().starts_with(b"application/grpc"))
}

/// Finds the first token that has the form of a callmem key. Others, such as a provider's key, are ignored.
fn secret(headers: &HeaderMap) -> Option<String> {
    let basic = authorization(headers, "basic").and_then(|pair| BASE64_STANDARD.decode(pair).ok()).unwrap_or_default();
    let basic = String::from_utf8_lossy(&basic);
    let plain = KEY_HEADERS.iter().filter_map(|name| headers.get(*name)?.to_str().ok());
    let mut tokens = authorization(headers, "bearer").into_iter().chain(plain).chain(basic.split(':')).map(str::trim);
    tokens.find(|token| ApiKey::is_secret(token)).map(str::to_owned)
}

fn authorization<'a>(headers: &'a HeaderMap, scheme: &str) -> Option<&'a str> {
    let (given, credentials) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.trim().split_once(' ')?;
    given.eq_ignore_ascii_case(scheme).then(|| credentials.trim())
}

fn key_needed() -> Status {
    Status::unauthenticated("an API key is needed: send `Authorization: Bearer cm_...`")
}

/// Encodes a refusal in the form that the route's clients expect.
fn refuse(head: &Parts, status: Status) -> Response {
    if is_grpc(&head.headers) {
        return status.into_http();
    }
    let mut response = compat::refuse(head.uri.path(), &status).unwrap_or_else(|| json::error(&status));
    match status.code() {
        // The content type is the only argument that the gate can find invalid.
        Code::InvalidArgument => *response.status_mut() = StatusCode::UNSUPPORTED_MEDIA_TYPE,
        // Basic makes a browser ask for the key, which it must not do when the console has sent one of its own.
        Code::Unauthenticated => {
            let may_ask = head.method == Method::GET && authorization(&head.headers, "bearer").is_none();
            let challenge = if may_ask { "Basic realm=\"callmem\"" } else { "Bearer" };
            response.headers_mut().insert(header::WWW_AUTHENTICATE, HeaderValue::from_static(challenge));
        }
        _ => {}
    }
    response
}
