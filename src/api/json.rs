//! The RPCs as `POST /callmem.v1.<Service>/<Method>`, and the JSON bodies and errors that all HTTP routes share.

use std::error::Error as _;

use axum::response::{IntoResponse, Response};
use axum::{Json, Router};
use serde::de::DeserializeOwned;
use tonic::Status;

use super::connect::server_streaming;
use super::{Api, status};
use crate::proto::call_service_server::CallService;
use crate::proto::privacy_service_server::PrivacyService;
use crate::proto::profile_service_server::ProfileService;

/// A router that serves methods of services, each service under its own path.
macro_rules! rpc_routes {
    ($($prefix:literal $service:ident { $($path:ident => $method:ident),* $(,)? })*) => {
        Router::new()$($(.route(
            concat!($prefix, "/", stringify!($path)),
            $crate::api::connect::unary(|api, request| async move { $service::$method(&api, request).await }),
        ))*)*
    };
}
pub(super) use rpc_routes;

pub fn routes() -> Router<Api> {
    let respond = server_streaming(|api, request| async move { CallService::respond(&api, request).await });
    let router = rpc_routes! {
        "/callmem.v1.CallService" CallService {
            StartCall => start_call,
            AddTurn => add_turn,
            UpdateCall => update_call,
            RunMemoryTool => run_memory_tool,
            GetCall => get_call,
            EndCall => end_call,
        }
        "/callmem.v1.ProfileService" ProfileService {
            GetProfile => get_profile,
            ListProfiles => list_profiles,
            ListCallRecords => list_call_records,
            SearchCallRecords => search_call_records,
            ListFollowUps => list_follow_ups,
            ListChanges => list_changes,
            UpdateProfile => update_profile,
            BatchUpdateProfiles => batch_update_profiles,
            UpdateFollowUp => update_follow_up,
            MergeProfiles => merge_profiles,
        }
        "/callmem.v1.PrivacyService" PrivacyService {
            EraseCaller => erase_caller,
            DeleteCallRecord => delete_call_record,
            DeleteFact => delete_fact,
            SetLegalHold => set_legal_hold,
            ExportCaller => export_caller,
            UpdateConsent => update_consent,
            ListErasures => list_erasures,
            ReplayErasures => replay_erasures,
            ListErasureRequests => list_erasure_requests,
            ApproveErasureRequest => approve_erasure_request,
            RejectErasureRequest => reject_erasure_request,
            ListAccesses => list_accesses,
            GetNotice => get_notice,
        }
    };
    router.route("/callmem.v1.CallService/Respond", respond)
}

/// Reads a body of JSON, and checks that its values may be built.
pub async fn read_body(api: &Api, body: axum::body::Body) -> Result<bytes::Bytes, Status> {
    let body = read_bytes(api, body).await?;
    super::bounds::check_json(&body).map(|()| body)
}

pub async fn read_bytes(api: &Api, body: axum::body::Body) -> Result<bytes::Bytes, Status> {
    let max = api.service.config().limits.request_bytes;
    axum::body::to_bytes(body, max).await.map_err(|error| {
        let mut causes = std::iter::successors(error.source(), |cause| (*cause).source());
        causes.find_map(|cause| cause.downcast_ref::<Status>().cloned()).unwrap_or_else(|| {
            Status::invalid_argument(format!(
                "request: is cut short, or over the limit of {max} bytes (limits.request_bytes)"
            ))
        })
    })
}

pub fn decode<In: DeserializeOwned>(body: &[u8]) -> Result<In, Status> {
    let text = crate::text::decode(body);
    let text = Some(text.trim()).filter(|text| !text.is_empty()).unwrap_or("{}");
    // Tracking the path costs time, so it is only done to explain a failure.
    serde_json::from_str(text).map_err(|error| {
        let tracked = serde_path_to_error::deserialize::<_, In>(&mut serde_json::Deserializer::from_str(text));
        let path = tracked.err().map(|error| error.path().to_string()).filter(|path| path != "." && path != "?");
        Status::invalid_argument(format!("{}: {error}", path.as_deref().unwrap_or("request")))
    })
}

/// A status as an HTTP response.
pub fn error(status: &Status) -> Response {
    let (code, http_status) = status::in_http(status.code());
    (http_status, Json(serde_json::json!({ "code": code, "message": status.message() }))).into_response()
}
