//! Serves `/metrics`, the console and the console's data. The page's files are built into the binary.

mod callers;
mod calls;
mod memory;
mod overview;
mod playground;
mod view;

use axum::extract::{Extension, State};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use axum::{Json, Router, middleware};
use http::{HeaderName, HeaderValue, header};
use serde_json::{Value, json};
use strum::IntoEnumIterator;
use tonic::Status;

use super::auth::Grant;
use super::{Api, json};
use crate::store::Scope;

/// The content security policy: only the console's own scripts may run, and no string may be parsed as HTML.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'";

const HEADERS: [(HeaderName, &str); 4] = [
    (header::CONTENT_SECURITY_POLICY, POLICY),
    (header::CACHE_CONTROL, "no-store"),
    (header::REFERRER_POLICY, "no-referrer"),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
];

macro_rules! files {
    ($($name:literal),+) => {
        [$(($name, include_str!(concat!("static/", $name)))),+]
    };
}

/// Each script's name under `/console/`, and its text.
const SCRIPTS: &[(&str, &str)] = &files!(
    "call.js",
    "caller.js",
    "callers.js",
    "calls.js",
    "chart.js",
    "erasure.js",
    "inspector.js",
    "key.js",
    "main.js",
    "memory.js",
    "overview.js",
    "playground.js",
    "prompt.js",
    "records.js",
    "requests.js",
    "server.js",
    "ui.js"
);

pub fn routes() -> Router<Api> {
    let file = |media_type: &'static str, text: &'static str| get(([(header::CONTENT_TYPE, media_type)], text));
    let add_script = |router: Router<Api>, &(name, text): &(&str, &'static str)| {
        router.route(&format!("/console/{name}"), file("text/javascript; charset=utf-8", text))
    };
    SCRIPTS
        .iter()
        .fold(Router::new(), add_script)
        .route("/console", get(Redirect::temporary("console/")))
        .route("/console/", file("text/html; charset=utf-8", include_str!("static/index.html")))
        .route("/console/console.css", file("text/css; charset=utf-8", include_str!("static/console.css")))
        .route("/console/icon.svg", file("image/svg+xml", include_str!("static/icon.svg")))
        .route("/console/session", get(session))
        .route("/console/data/overview", get(overview::serve))
        .route("/console/data/calls", get(calls::list))
        .route("/console/data/call", get(calls::show))
        .route("/console/data/sample", get(playground::sample))
        .route("/console/data/playground", post(playground::serve))
        .merge(callers::routes())
        .layer(middleware::map_response(async |mut response: Response| {
            response.headers_mut().extend(HEADERS.map(|(name, value)| (name, HeaderValue::from_static(value))));
            response
        }))
        .route("/metrics", get(metrics))
}

async fn metrics(State(api): State<Api>, Extension(grant): Extension<Grant>) -> Response {
    let encode = move || prometheus::TextEncoder.encode_to_string(&api.service.telemetry().gather(&grant.tenant.name));
    match tokio::task::spawn_blocking(encode).await {
        Ok(Ok(text)) => ([(header::CONTENT_TYPE, prometheus::TEXT_FORMAT)], text).into_response(),
        _ => json::error(&Status::internal("the metrics could not be written")),
    }
}

/// Who the visitor is, so that the page can name their tenant and offer only what their key allows.
async fn session(Extension(grant): Extension<Grant>) -> Json<Value> {
    let scopes = Scope::iter().filter(|scope| grant.key().is_none_or(|key| key.scopes.contains(scope)));
    Json(json!({
        "tenant": grant.tenant.name,
        "key": grant.key().map(|key| &key.name),
        "scopes": scopes.map(|scope| scope.to_string()).collect::<Vec<_>>(),
    }))
}
