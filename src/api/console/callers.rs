//! The data of the pages about callers.
//!
//! These are the public RPCs, with their scopes and their access log. They are served again under `/console`, because
//! a browser only sends the key that it asked for to paths below the page.

use axum::extract::{Extension, Query, State};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use serde::Deserialize;
use serde_json::json;

use crate::api::auth::Grant;
use crate::api::convert::common;
use crate::api::{Api, json};
use crate::proto;
use crate::proto::privacy_service_server::PrivacyService;
use crate::proto::profile_service_server::ProfileService;
use crate::service::NextCall;

pub fn routes() -> Router<Api> {
    let router = json::rpc_routes! {
        "/console/data/profiles" ProfileService {
            GetProfile => get_profile,
            ListProfiles => list_profiles,
            ListCallRecords => list_call_records,
            SearchCallRecords => search_call_records,
        }
        "/console/data/privacy" PrivacyService {
            EraseCaller => erase_caller,
            ExportCaller => export_caller,
            ListErasureRequests => list_erasure_requests,
            ApproveErasureRequest => approve_erasure_request,
            RejectErasureRequest => reject_erasure_request,
        }
    };
    router.route("/console/data/profiles/next-call", get(next_call))
}

#[derive(Deserialize)]
struct ProfileQuery {
    id: String,
}

async fn next_call(
    State(api): State<Api>,
    Extension(grant): Extension<Grant>,
    Query(query): Query<ProfileQuery>,
) -> Response {
    let found = async {
        let caller =
            common::subject(Some(proto::Caller { profile_id: query.id, ..Default::default() }), &grant.tenant)?;
        api.service.profiles(grant.tenant.clone(), grant.key_id()).next_call(&caller).await
    };
    let NextCall { agent, locale, text, matters } = match found.await {
        Ok(next) => next,
        Err(error) => return json::error(&error.into()),
    };
    let matters: Vec<Vec<proto::CallRecord>> =
        matters.into_iter().map(|records| records.into_iter().map(Into::into).collect()).collect();
    Json(json!({ "agent": agent, "locale": locale.tag(), "text": text, "matters": matters })).into_response()
}
