//! Who may use which route. Every request passes the [`Gate`] before it is routed or its body is read.
//!
//! A path that [`ROUTES`] does not list is never served. A handler learns who it acts for from its [`Grant`]:
//! `self.admit(request)` in an RPC, and an `Extension<Grant>` argument in a plain HTTP handler.

use std::sync::Arc;

use axum::extract::Request;
use axum::response::{IntoResponse, Response};
use axum::{Json, Router};
use base64::prelude::{BASE64_STANDARD, Engine};
use http::request::Parts;
use http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use tonic::{Code, Status};
use tower::ServiceExt;

use super::{Api, ServerError, browser, json, status};
use crate::config::{self, Tenant};
use crate::service::{Desk, Keyring, Service, Traffic};
use crate::store::{ApiKey, Scope};

/// The scope that a path, and all below it, needs. The first match counts, and `None` needs no key.
const ROUTES: &[(&str, Option<Scope>)] = &[
    ("/callmem.v1.CallService", Some(Scope::Calls)),
    ("/callmem.v1.ProfileService", Some(Scope::Profiles)),
    ("/callmem.v1.PrivacyService", Some(Scope::Privacy)),
    ("/v1", Some(Scope::Calls)),
    ("/hooks", Some(Scope::Calls)),
    ("/metrics", Some(Scope::Operations)),
    ("/console", Some(Scope::Operations)),
    ("/healthz", None),
    ("/readyz", None),
    ("/grpc.health.v1.Health", None),
    ("/grpc.reflection.v1.ServerReflection", None),
    ("/grpc.reflection.v1alpha.ServerReflection", None),
];

/// Where clients that cannot set `Authorization` put a key.
const KEY_HEADERS: [&str; 2] = ["x-api-key", "api-key"];

/// What stands for a key's id in the access log while there are no keys.
const KEYLESS: &str = "keyless";

/// What the gate learnt of a request that it let through.
#[derive(Clone)]
pub struct Grant {
    /// The tenant that the request acts for.
    pub tenant: Arc<Tenant>,
    key: Option<Arc<ApiKey>>,
    keys: Arc<Keyring>,
}

impl Grant {
    /// The id of the key, which is no secret.
    pub fn key_id(&self) -> &str {
        self.key.as_ref().map_or(KEYLESS, |key| &key.id)
    }

    /// Checks, without a round trip, that a request that lasts would still be let through.
    pub fn renew(&self) -> Result<(), Status> {
        match &self.key {
            Some(key) if !self.keys.honours(key) => Err(Status::unauthenticated("the API key was revoked")),
            None if self.keys.is_required() => Err(key_needed()),
            _ => Ok(()),
        }
    }
}

impl Api {
    /// The tenant that an RPC acts for, and its message.
    pub(super) fn admit<T>(&self, request: tonic::Request<T>) -> Result<(Arc<Tenant>, T), Status> {
        self.grant(request).map(|(grant, message)| (grant.tenant, message))
    }

    /// Access to the tenant's stored people in the key's name, and the RPC's message.
    pub(super) fn desk<T>(&self, request: tonic::Request<T>) -> Result<(Desk, T), Status> {
        self.grant(request).map(|(grant, message)| (self.service.desk(grant.tenant.clone(), grant.key_id()), message))
    }

    /// An RPC's grant, and its message.
    pub(super) fn grant<T>(&self, mut request: tonic::Request<T>) -> Result<(Grant, T), Status> {
        let grant = request.extensions_mut().remove().ok_or_else(|| Status::internal("the route has no scope"))?;
        Ok((grant, request.into_inner()))
    }
}

/// Stands before all routes.
#[derive(Clone)]
pub struct Gate {
    service: Service,
    keys: Arc<Keyring>,
}

impl Gate {
    /// Reads the keys. Without any, the address must be loopback, or the operator must have said so.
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
            Some((_, None)) => {}
            Some((_, Some(scope))) => match self.admit(&head, *scope).await {
                Ok(grant) => drop(head.extensions.insert(grant)),
                Err(status) => return refuse(&head, status),
            },
        }
        router.oneshot(Request::from_parts(head, body)).await.into_response()
    }

    async fn admit(&self, head: &Parts, scope: Scope) -> Result<Grant, Status> {
        let config = self.service.config();
        let key = match secret(&head.headers) {
            Some(secret) => {
                let unknown = || Status::unauthenticated("the API key is unknown, or was revoked");
                Some(self.keys.find(&secret).await?.ok_or_else(unknown)?)
            }
            None if self.keys.is_required() => return Err(key_needed()),
            None => None,
        };
        match &key {
            Some(key) if !key.scopes.contains(&scope) => {
                return Err(Status::permission_denied(format!("the API key lacks the scope `{scope}`")));
            }
            // A browser repeats a password on every request to this server, whichever page makes it.
            Some(_) if authorization(&head.headers, "basic").is_some() => browser::check_origin(head)?,
            Some(_) => {}
            None => browser::check_keyless(head, &config.server)?,
        }
        let tenant = config
            .tenant(key.as_ref().map_or(config::DEFAULT, |key| &key.tenant))
            .ok_or_else(|| Status::permission_denied("the API key's tenant is not in this server's configuration"))?;
        self.service.throttle(tenant, if scope == Scope::Calls { Traffic::Calls } else { Traffic::Records })?;
        Ok(Grant { tenant: tenant.clone(), key, keys: self.keys.clone() })
    }
}

pub fn is_grpc(headers: &HeaderMap) -> bool {
    headers.get(header::CONTENT_TYPE).is_some_and(|value| value.as_bytes().starts_with(b"application/grpc"))
}

/// The first token that is meant as one of our keys. Any other is the client's own business.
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

/// A refusal in the form that the route's clients read.
fn refuse(head: &Parts, status: Status) -> Response {
    if is_grpc(&head.headers) {
        return status.into_http();
    }
    let mut response = if head.uri.path().starts_with("/v1/") {
        let (code, http_status) = status::in_http(status.code());
        let error = serde_json::json!({"message": status.message(), "type": "invalid_request_error", "code": code});
        (http_status, Json(serde_json::json!({ "error": error }))).into_response()
    } else {
        json::error(&status)
    };
    match status.code() {
        // The gate reads no field but the content type.
        Code::InvalidArgument => *response.status_mut() = StatusCode::UNSUPPORTED_MEDIA_TYPE,
        // Basic makes a browser ask for the key.
        Code::Unauthenticated => {
            let challenge = if head.method == Method::GET { "Basic realm=\"callmem\"" } else { "Bearer" };
            response.headers_mut().insert(header::WWW_AUTHENTICATE, HeaderValue::from_static(challenge));
        }
        _ => {}
    }
    response
}
