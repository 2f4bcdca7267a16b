//! `PrivacyService`.

use tonic::{Request, Response, Status};

use super::Api;
use super::convert::{common, count, timestamp};
use crate::profile::Profile;
use crate::proto;
use crate::proto::privacy_service_server::PrivacyService;
use crate::store::{Counts, Matches};

const UNREACHED_COPIES: [&str; 3] = [
    "database backups and replicas' archives, until they expire; replay the erasure ledger after a restore",
    "the logs and caches of the model providers that were sent this caller's prompts",
    "recordings, transcripts and profiles held by the telephony platform or a CRM",
];

#[tonic::async_trait]
impl PrivacyService for Api {
    async fn erase_caller(
        &self,
        request: Request<proto::EraseCallerRequest>,
    ) -> Result<Response<proto::EraseCallerResponse>, Status> {
        let (tenant, request) = self.admit(request)?;
        let caller = common::subject(request.caller, &tenant)?;
        let mut response = proto::EraseCallerResponse {
            unreached_copies: UNREACHED_COPIES.map(str::to_owned).into(),
            ..Default::default()
        };
        if request.validate_only {
            let preview = self.service.preview_erasure(&tenant, &caller).await?;
            response.counts = Some(preview.counts.into());
            response.matches = preview.profiles.into_iter().map(Into::into).collect();
        } else {
            let matches = if request.all_matches { Matches::All } else { Matches::One };
            let erasure = self.service.erase_caller(&tenant, &caller, matches).await?;
            (response.erasure_id, response.erase_time) = (erasure.id, Some(timestamp(erasure.erased_at)));
            response.counts = Some(erasure.counts.into());
        }
        Ok(Response::new(response))
    }

    async fn export_caller(
        &self,
        _: Request<proto::ExportCallerRequest>,
    ) -> Result<Response<proto::ExportCallerResponse>, Status> {
        Err(Status::unimplemented("ExportCaller is not served yet"))
    }

    async fn update_consent(
        &self,
        _: Request<proto::UpdateConsentRequest>,
    ) -> Result<Response<proto::UpdateConsentResponse>, Status> {
        Err(Status::unimplemented("UpdateConsent is not served yet"))
    }

    async fn list_erasures(
        &self,
        _: Request<proto::ListErasuresRequest>,
    ) -> Result<Response<proto::ListErasuresResponse>, Status> {
        Err(Status::unimplemented("ListErasures is not served yet"))
    }

    async fn replay_erasures(
        &self,
        _: Request<proto::ReplayErasuresRequest>,
    ) -> Result<Response<proto::ReplayErasuresResponse>, Status> {
        Err(Status::unimplemented("ReplayErasures is not served yet"))
    }

    async fn list_accesses(
        &self,
        _: Request<proto::ListAccessesRequest>,
    ) -> Result<Response<proto::ListAccessesResponse>, Status> {
        Err(Status::unimplemented("ListAccesses is not served yet"))
    }

    async fn get_notice(
        &self,
        _: Request<proto::GetNoticeRequest>,
    ) -> Result<Response<proto::GetNoticeResponse>, Status> {
        Err(Status::unimplemented("GetNotice is not served yet"))
    }
}

impl From<Counts> for proto::ErasureCounts {
    fn from(counts: Counts) -> Self {
        Self {
            profiles: count(counts.profiles),
            call_records: count(counts.records),
            live_calls: count(counts.live_calls),
        }
    }
}

impl From<Profile> for proto::ProfileMatch {
    fn from(profile: Profile) -> Self {
        Self {
            profile_id: profile.id,
            customer_id: profile.customer_id.unwrap_or_default(),
            name: profile.name.unwrap_or_default(),
            call_count: profile.call_count,
        }
    }
}
