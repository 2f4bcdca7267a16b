//! `ProfileService`.

use tonic::{Request, Response, Status};

use super::Api;
use super::convert::common;
use crate::proto;
use crate::proto::profile_service_server::ProfileService;

#[tonic::async_trait]
impl ProfileService for Api {
    async fn get_profile(
        &self,
        request: Request<proto::GetProfileRequest>,
    ) -> Result<Response<proto::GetProfileResponse>, Status> {
        let (grant, request) = self.grant(request)?;
        let caller = common::subject(request.caller, &grant.tenant)?;
        let history = self.service.get_profile(&grant.tenant, grant.key_id(), &caller).await?;
        Ok(Response::new(proto::GetProfileResponse {
            profile: Some(history.profile.into()),
            recent_records: history.records.into_iter().map(Into::into).collect(),
            open_follow_ups: history.open_follow_ups.into_iter().map(Into::into).collect(),
        }))
    }

    async fn list_profiles(
        &self,
        _: Request<proto::ListProfilesRequest>,
    ) -> Result<Response<proto::ListProfilesResponse>, Status> {
        Err(Status::unimplemented("ListProfiles is not served yet"))
    }

    async fn list_call_records(
        &self,
        _: Request<proto::ListCallRecordsRequest>,
    ) -> Result<Response<proto::ListCallRecordsResponse>, Status> {
        Err(Status::unimplemented("ListCallRecords is not served yet"))
    }

    async fn list_changes(
        &self,
        _: Request<proto::ListChangesRequest>,
    ) -> Result<Response<proto::ListChangesResponse>, Status> {
        Err(Status::unimplemented("ListChanges is not served yet"))
    }

    async fn update_profile(
        &self,
        _: Request<proto::UpdateProfileRequest>,
    ) -> Result<Response<proto::UpdateProfileResponse>, Status> {
        Err(Status::unimplemented("UpdateProfile is not served yet"))
    }

    async fn update_follow_up(
        &self,
        _: Request<proto::UpdateFollowUpRequest>,
    ) -> Result<Response<proto::UpdateFollowUpResponse>, Status> {
        Err(Status::unimplemented("UpdateFollowUp is not served yet"))
    }

    async fn merge_profiles(
        &self,
        _: Request<proto::MergeProfilesRequest>,
    ) -> Result<Response<proto::MergeProfilesResponse>, Status> {
        Err(Status::unimplemented("MergeProfiles is not served yet"))
    }
}
