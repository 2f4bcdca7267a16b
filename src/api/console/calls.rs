//! The data of the list of live calls, and of one call's page.

use axum::Json;
use axum::extract::{Extension, Query, State};
use axum::response::{IntoResponse, Response};
use http::StatusCode;
use serde::Deserialize;
use serde_json::json;
use tonic::Status;

use super::view;
use crate::api::auth::Grant;
use crate::api::{Api, json};
use crate::service::Error;
use crate::store::CallState;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ListQuery {
    search: String,
    page: String,
}

pub async fn list(
    State(api): State<Api>,
    Extension(grant): Extension<Grant>,
    Query(query): Query<ListQuery>,
) -> Response {
    let (page, place) = match api.service.find_live_calls(&grant.tenant, query.search.trim(), &query.page).await {
        Ok(found) => found,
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
    let list = json!({
        "calls": calls.collect::<Vec<_>>(),
        "total": place.total,
        "before": place.before,
        "previous_page": place.previous_token,
        "next_page": page.next_token,
    });
    Json(list).into_response()
}

#[derive(Deserialize)]
pub struct CallQuery {
    id: String,
    turn: Option<u32>,
    head: Option<u64>,
}

pub async fn show(
    State(api): State<Api>,
    Extension(grant): Extension<Grant>,
    Query(query): Query<CallQuery>,
) -> Response {
    match api.service.inspect_call(&grant.tenant, grant.key_id(), &query.id, query.turn, query.head).await {
        Ok(Some(seen)) => {
            let model = api.service.config().agent_at(&seen.row.agent, seen.row.started_at).models.first();
            let prompt = seen.prompt.as_ref().map(|(prompt, _)| (prompt, seen.mismatch));
            let mut view = view::call(&seen.call, &seen.notes, model, seen.turn, prompt);
            view["agent"] = seen.row.agent.into();
            view["head"] = seen.row.head.into();
            Json(view).into_response()
        }
        Ok(None) => StatusCode::NO_CONTENT.into_response(),
        Err(Error::CallEnded) => {
            let state = api.service.call_state(&grant.tenant, &query.id).await;
            json::error(&state.map_or_else(Status::from, |state| Status::failed_precondition(explain(state))))
        }
        Err(error) => json::error(&error.into()),
    }
}

/// Why a call has nothing to show.
fn explain(state: CallState) -> &'static str {
    match state {
        CallState::Ended => "This call has ended, and its conversation is deleted.",
        CallState::Erased => "This call's caller was erased, and nothing of the call is stored.",
        CallState::Idle => {
            "This call has timed out, and its conversation is deleted. It resumes if another turn comes."
        }
        CallState::Live => "This call has just resumed.",
    }
}
