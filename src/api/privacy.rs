//! `PrivacyService`.

use tonic::{Request, Response, Status};

use super::Api;
use super::convert::{common, people, present};
use crate::proto;
use crate::proto::privacy_service_server::PrivacyService;
use crate::service::Error;
use crate::store::Matches;

/// As many as a page of ListErasures can hold.
const REPLAYS_MAX: usize = 500;

#[tonic::async_trait]
impl PrivacyService for Api {
    async fn erase_caller(
        &self,
        request: Request<proto::EraseCallerRequest>,
    ) -> Result<Response<proto::EraseCallerResponse>, Status> {
        let (desk, request) = self.desk(request)?;
        let (caller, matches) = (common::subject(request.caller, desk.tenant())?, Matches::all_if(request.all_matches));
        Ok(Response::new(match request.validate_only {
            true => desk.preview_erasure(&caller, matches).await?.into(),
            false => {
                let erasure = desk.erase_caller(&caller, matches).await?;
                self.service.telemetry().erased(&desk.tenant().name, 1);
                erasure.into()
            }
        }))
    }

    async fn export_caller(
        &self,
        request: Request<proto::ExportCallerRequest>,
    ) -> Result<Response<proto::ExportCallerResponse>, Status> {
        let (desk, request) = self.desk(request)?;
        let caller = common::subject(request.caller, desk.tenant())?;
        let export = desk.export_caller(&caller, Matches::all_if(request.all_matches)).await?;
        let json = serde_json::to_string_pretty(&export).map_err(|_| Error::Internal("an export cannot be written"))?;
        Ok(Response::new(proto::ExportCallerResponse { json }))
    }

    async fn update_consent(
        &self,
        request: Request<proto::UpdateConsentRequest>,
    ) -> Result<Response<proto::UpdateConsentResponse>, Status> {
        let (desk, request) = self.desk(request)?;
        let action = people::consent_action(&request)?;
        let caller = common::subject(request.caller, desk.tenant())?;
        let outcome = desk.update_consent(&caller, action, Matches::all_if(request.all_matches)).await?;
        let (profile_ids, erasure) = (outcome.profile_ids, outcome.erasure.map(Into::into));
        Ok(Response::new(proto::UpdateConsentResponse { profile_ids, erasure }))
    }

    async fn list_erasures(
        &self,
        request: Request<proto::ListErasuresRequest>,
    ) -> Result<Response<proto::ListErasuresResponse>, Status> {
        let (desk, request) = self.desk(request)?;
        let caller = people::filter(request.caller, desk.tenant())?;
        let page = desk.list_erasures(caller.as_ref(), people::page(request.page_size, &request.page_token)?).await?;
        let (erasures, next_page_token) = people::listed(page);
        Ok(Response::new(proto::ListErasuresResponse { erasures, next_page_token }))
    }

    async fn replay_erasures(
        &self,
        request: Request<proto::ReplayErasuresRequest>,
    ) -> Result<Response<proto::ReplayErasuresResponse>, Status> {
        let (desk, request) = self.desk(request)?;
        if request.erasures.len() > REPLAYS_MAX {
            return Err(Error::invalid("erasures", format!("is over the limit of {REPLAYS_MAX} entries")).into());
        }
        let erasures = request.erasures.into_iter().map(TryInto::try_into).collect::<Result<Vec<_>, Error>>()?;
        let counts = desk.replay_erasures(&erasures).await?;
        Ok(Response::new(proto::ReplayErasuresResponse { counts: Some(counts.into()) }))
    }

    async fn list_accesses(
        &self,
        request: Request<proto::ListAccessesRequest>,
    ) -> Result<Response<proto::ListAccessesResponse>, Status> {
        let (desk, request) = self.desk(request)?;
        let profile_id = present(request.profile_id).map(|id| people::own_id("profile_id", &id)).transpose()?;
        let page = people::page(request.page_size, &request.page_token)?;
        let (accesses, next_page_token) = people::listed(desk.list_accesses(profile_id.as_deref(), page).await?);
        Ok(Response::new(proto::ListAccessesResponse { accesses, next_page_token }))
    }

    async fn get_notice(
        &self,
        request: Request<proto::GetNoticeRequest>,
    ) -> Result<Response<proto::GetNoticeResponse>, Status> {
        let (desk, request) = self.desk(request)?;
        let notice = desk.notice(&request.agent, &request.locale)?;
        let (text, version) = notice.map(|notice| (notice.text, notice.version)).unwrap_or_default();
        Ok(Response::new(proto::GetNoticeResponse { text, version }))
    }
}
