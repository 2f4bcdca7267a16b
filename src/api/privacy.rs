//! `PrivacyService`.

use tonic::{Request, Response, Status};

use super::Api;
use super::convert::{common, people, present, read_enum};
use crate::proto;
use crate::proto::privacy_service_server::PrivacyService;
use crate::service::Error;
use crate::store::Matches;

/// The most entries in one request, which is the most that a page of `ListErasures` holds.
const REPLAYS_MAX: usize = 500;

#[tonic::async_trait]
impl PrivacyService for Api {
    async fn erase_caller(
        &self,
        request: Request<proto::EraseCallerRequest>,
    ) -> Result<Response<proto::EraseCallerResponse>, Status> {
        let (privacy, request) = self.privacy(request)?;
        let privacy = privacy.with_reference(&request.reference)?;
        let (caller, matches) =
            (common::subject(request.caller, privacy.tenant())?, Matches::all_if(request.all_matches));
        let possible_matches = privacy.possible_matches(&caller).await?.into_iter().map(Into::into).collect();
        let receipt = match request.validate_only {
            true => privacy.preview_erasure(&caller, matches).await?.into(),
            false => {
                let erasure = privacy.erase_caller(&caller, matches).await?;
                self.service.telemetry().erased(&privacy.tenant().name, 1);
                erasure.into()
            }
        };
        Ok(Response::new(proto::EraseCallerResponse { possible_matches, ..receipt }))
    }

    async fn delete_call_record(
        &self,
        request: Request<proto::DeleteCallRecordRequest>,
    ) -> Result<Response<proto::DeleteCallRecordResponse>, Status> {
        let (privacy, request) = self.privacy(request)?;
        let id = people::own_id("record_id", &request.record_id)?;
        let receipt = privacy.with_reference(&request.reference)?.delete_call_record(&id).await?;
        Ok(Response::new(proto::DeleteCallRecordResponse { receipt: Some(receipt.into()) }))
    }

    async fn delete_fact(
        &self,
        request: Request<proto::DeleteFactRequest>,
    ) -> Result<Response<proto::DeleteFactResponse>, Status> {
        let (privacy, request) = self.privacy(request)?;
        let caller = common::subject(request.caller, privacy.tenant())?;
        let receipt = privacy.with_reference(&request.reference)?.delete_fact(&caller, &request.value).await?;
        Ok(Response::new(proto::DeleteFactResponse { receipt: Some(receipt.into()) }))
    }

    async fn set_legal_hold(
        &self,
        request: Request<proto::SetLegalHoldRequest>,
    ) -> Result<Response<proto::SetLegalHoldResponse>, Status> {
        let (privacy, request) = self.privacy(request)?;
        let caller = common::subject(request.caller, privacy.tenant())?;
        let profile_ids = privacy.set_legal_hold(&caller, Matches::all_if(request.all_matches), !request.lift).await?;
        Ok(Response::new(proto::SetLegalHoldResponse { profile_ids }))
    }

    async fn export_caller(
        &self,
        request: Request<proto::ExportCallerRequest>,
    ) -> Result<Response<proto::ExportCallerResponse>, Status> {
        let (privacy, request) = self.privacy(request)?;
        let caller = common::subject(request.caller, privacy.tenant())?;
        let export = privacy.export_caller(&caller, Matches::all_if(request.all_matches)).await?;
        let json = serde_json::to_string_pretty(&export).map_err(|_| Error::Internal("an export cannot be written"))?;
        let possible_profile_ids =
            privacy.possible_matches(&caller).await?.into_iter().map(|profile| profile.id).collect();
        let text = privacy.export_text(&export, &request.locale)?;
        Ok(Response::new(proto::ExportCallerResponse { json, possible_profile_ids, text }))
    }

    async fn update_consent(
        &self,
        request: Request<proto::UpdateConsentRequest>,
    ) -> Result<Response<proto::UpdateConsentResponse>, Status> {
        let (privacy, request) = self.privacy(request)?;
        let privacy = privacy.with_reference(&request.reference)?;
        let action = people::consent_action(&request)?;
        let caller = common::subject(request.caller, privacy.tenant())?;
        let outcome = privacy.update_consent(&caller, action, Matches::all_if(request.all_matches)).await?;
        let (profile_ids, mut erasure) = (outcome.profile_ids, outcome.erasure.map(proto::EraseCallerResponse::from));
        if let Some(receipt) = &mut erasure {
            receipt.possible_matches = privacy.possible_matches(&caller).await?.into_iter().map(Into::into).collect();
        }
        Ok(Response::new(proto::UpdateConsentResponse { profile_ids, erasure }))
    }

    async fn list_erasures(
        &self,
        request: Request<proto::ListErasuresRequest>,
    ) -> Result<Response<proto::ListErasuresResponse>, Status> {
        let (privacy, request) = self.privacy(request)?;
        let caller = people::filter(request.caller, privacy.tenant())?;
        let page =
            privacy.list_erasures(caller.as_ref(), people::page(request.page_size, &request.page_token)?).await?;
        let (erasures, next_page_token) = people::listed(page);
        Ok(Response::new(proto::ListErasuresResponse { erasures, next_page_token }))
    }

    async fn replay_erasures(
        &self,
        request: Request<proto::ReplayErasuresRequest>,
    ) -> Result<Response<proto::ReplayErasuresResponse>, Status> {
        let (privacy, request) = self.privacy(request)?;
        if request.erasures.len() > REPLAYS_MAX {
            return Err(Error::invalid("erasures", format!("is over the limit of {REPLAYS_MAX} entries")).into());
        }
        let erasures = request.erasures.into_iter().map(TryInto::try_into).collect::<Result<Vec<_>, Error>>()?;
        let counts = privacy.replay_erasures(&erasures).await?;
        Ok(Response::new(proto::ReplayErasuresResponse { counts: Some(counts.into()) }))
    }

    async fn list_erasure_requests(
        &self,
        request: Request<proto::ListErasureRequestsRequest>,
    ) -> Result<Response<proto::ListErasureRequestsResponse>, Status> {
        let (privacy, request) = self.privacy(request)?;
        let state = read_enum::<proto::ErasureRequestState, _>(request.state, || "state".into())?.unwrap_or_default();
        let page = privacy.list_erasure_requests(state, people::page(request.page_size, &request.page_token)?).await?;
        let (requests, next_page_token) = people::listed(page);
        Ok(Response::new(proto::ListErasureRequestsResponse { requests, next_page_token }))
    }

    async fn approve_erasure_request(
        &self,
        request: Request<proto::ApproveErasureRequestRequest>,
    ) -> Result<Response<proto::ApproveErasureRequestResponse>, Status> {
        let (privacy, request) = self.privacy(request)?;
        let privacy = privacy.with_reference(&request.reference)?;
        let (id, caller) =
            (people::own_id("request_id", &request.request_id)?, people::filter(request.caller, privacy.tenant())?);
        let (decided, erasure) =
            privacy.approve_erasure_request(&id, caller, Matches::all_if(request.all_matches)).await?;
        if erasure.is_some() {
            self.service.telemetry().erased(&privacy.tenant().name, 1);
        }
        let (request, erasure) = (Some(decided.into()), erasure.map(Into::into));
        Ok(Response::new(proto::ApproveErasureRequestResponse { request, erasure }))
    }

    async fn reject_erasure_request(
        &self,
        request: Request<proto::RejectErasureRequestRequest>,
    ) -> Result<Response<proto::RejectErasureRequestResponse>, Status> {
        let (privacy, request) = self.privacy(request)?;
        let decided = privacy.reject_erasure_request(&people::own_id("request_id", &request.request_id)?).await?;
        Ok(Response::new(proto::RejectErasureRequestResponse { request: Some(decided.into()) }))
    }

    async fn list_accesses(
        &self,
        request: Request<proto::ListAccessesRequest>,
    ) -> Result<Response<proto::ListAccessesResponse>, Status> {
        let (privacy, request) = self.privacy(request)?;
        let profile_id = present(request.profile_id).map(|id| people::own_id("profile_id", &id)).transpose()?;
        let page = people::page(request.page_size, &request.page_token)?;
        let (accesses, next_page_token) = people::listed(privacy.list_accesses(profile_id.as_deref(), page).await?);
        Ok(Response::new(proto::ListAccessesResponse { accesses, next_page_token }))
    }

    async fn get_notice(
        &self,
        request: Request<proto::GetNoticeRequest>,
    ) -> Result<Response<proto::GetNoticeResponse>, Status> {
        let (privacy, request) = self.privacy(request)?;
        let notice = privacy.notice(&request.agent, &request.locale)?;
        let (text, version) = notice.map(|notice| (notice.text, notice.version)).unwrap_or_default();
        Ok(Response::new(proto::GetNoticeResponse { text, version }))
    }
}
