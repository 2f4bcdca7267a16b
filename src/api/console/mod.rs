//! Serves `/metrics`, the console and the console's data. The page's files are built into the binary.

mod overview;
mod playground;
mod view;

use axum::extract::{Extension, Query, State};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use axum::{Json, Router, middleware};
use http::{HeaderName, HeaderValue, StatusCode, header};
use serde::Deserialize;
use serde_json::json;
use tonic::Status;

use super::auth::Grant;
use super::{Api, json};

/// The content security policy: only the console's own scripts may run, and no string may be parsed as HTML.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'";

const HEADERS: [(HeaderName, &str); 4] = [
    (header::CONTENT_SECURITY_POLICY, POLICY),
    (header::CACHE_CONTROL, "no-store"),
    (header::REFERRER_POLICY, "no-referrer"),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
];

const SCRIPT: &str = "text/javascript; charset=utf-8";

/// Each file's path under `/console/`, its type and its text.
const FILES: [(&str, &str, &str); 10] = [
    ("", "text/html; charset=utf-8", include_str!("static/index.html")),
    ("console.css", "text/css; charset=utf-8", include_str!("static/console.css")),
    ("icon.svg", "image/svg+xml", include_str!("static/icon.svg")),
    ("main.js", SCRIPT, include_str!("static/main.js")),
    ("ui.js", SCRIPT, include_str!("static/ui.js")),
    ("overview.js", SCRIPT, include_str!("static/overview.js")),
    ("calls.js", SCRIPT, include_str!("static/calls.js")),
    ("inspector.js", SCRIPT, include_str!("static/inspector.js")),
    ("chart.js", SCRIPT, include_str!("static/chart.js")),
    ("playground.js", SCRIPT, include_str!("static/playground.js")),
];

pub fn routes() -> Router<Api> {
    let add = |router: Router<Api>, (path, media_type, text): (&str, &'static str, &'static str)| {
        router.route(&format!("/console/{path}"), get(([(header::CONTENT_TYPE, media_type)], text)))
    };
    let sample = ([(header::CONTENT_TYPE, "application/json")], crate::replay::SAMPLE_CALL);
    FILES
        .into_iter()
        .fold(Router::new(), add)
        .route("/console", get(Redirect::temporary("console/")))
        .route("/console/data/overview", get(overview::serve))
        .route("/console/data/calls", get(calls))
        .route("/console/data/call", get(call))
        .route("/console/data/sample", get(sample))
        .route("/console/data/playground", post(playground::serve))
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

#[derive(Deserialize)]
struct CallsQuery {
    #[serde(default)]
    page: String,
}

async fn calls(
    State(api): State<Api>,
    Extension(grant): Extension<Grant>,
    Query(query): Query<CallsQuery>,
) -> Response {
    let page = match api.service.live_calls(&grant.tenant, &query.page).await {
        Ok(page) => page,
        Err(error) => return json::error(&error.into()),
    };
    let calls = page.items.iter().map(|(row, turn)| {
        let policy = &api.service.config().agent_at(&row.agent, row.started_at).policy;
        json!({
            "id": row.call_id,
            "agent": row.agent,
            "locale": row.locale,
            "age_secs": jiff::Timestamp::now().as_second() - row.started_at.as_second(),
            "thresholds": [policy.compact_at_percent, policy.force_at_percent],
            "turn": turn.as_ref().map(view::turn),
        })
    });
    Json(json!({ "calls": calls.collect::<Vec<_>>(), "next_page": page.next_token })).into_response()
}

#[derive(Deserialize)]
struct CallQuery {
    id: String,
    turn: Option<u32>,
    head: Option<u64>,
}

async fn call(State(api): State<Api>, Extension(grant): Extension<Grant>, Query(query): Query<CallQuery>) -> Response {
    match api.service.inspect_call(&grant.tenant, grant.key_id(), &query.id, query.turn, query.head).await {
        Ok(Some(seen)) => {
            let model = api.service.config().agent_at(&seen.row.agent, seen.row.started_at).models.first();
            let prompt = seen.prompt.as_ref().map(|(prompt, is_exact)| (prompt, *is_exact));
            let mut view = view::call(&seen.call, &seen.notes, model, seen.turn, prompt);
            view["agent"] = seen.row.agent.into();
            view["head"] = seen.row.head.into();
            Json(view).into_response()
        }
        Ok(None) => StatusCode::NO_CONTENT.into_response(),
        Err(error) => json::error(&error.into()),
    }
}
