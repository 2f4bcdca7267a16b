//! `ProfileService`.

use tonic::{Request, Response, Status};

use super::convert::{common, count, people, present};
use super::{Api, status};
use crate::proto;
use crate::proto::profile_service_server::ProfileService;
use crate::service::{Error, SearchResults};
use crate::store::{BatchUpserted, RecordFilter, Upserted};

const BATCH_REQUESTS_MAX: usize = 1000;

#[tonic::async_trait]
impl ProfileService for Api {
    async fn get_profile(
        &self,
        request: Request<proto::GetProfileRequest>,
    ) -> Result<Response<proto::GetProfileResponse>, Status> {
        let (service, request) = self.profiles(request)?;
        let history = service.get_profile(&common::subject(request.caller, service.tenant())?).await?;
        Ok(Response::new(proto::GetProfileResponse {
            profile: Some(history.profile.into()),
            recent_records: history.records.into_iter().map(Into::into).collect(),
            open_follow_ups: history.open_follow_ups.into_iter().map(Into::into).collect(),
        }))
    }

    async fn list_profiles(
        &self,
        request: Request<proto::ListProfilesRequest>,
    ) -> Result<Response<proto::ListProfilesResponse>, Status> {
        let (service, request) = self.profiles(request)?;
        let caller = people::filter(request.caller, service.tenant())?;
        let page =
            service.list_profiles(caller.as_ref(), people::page(request.page_size, &request.page_token)?).await?;
        let (profiles, next_page_token) = people::listed(page);
        Ok(Response::new(proto::ListProfilesResponse { profiles, next_page_token }))
    }

    async fn list_call_records(
        &self,
        request: Request<proto::ListCallRecordsRequest>,
    ) -> Result<Response<proto::ListCallRecordsResponse>, Status> {
        let (service, request) = self.profiles(request)?;
        let (caller, call_id) = (people::filter(request.caller, service.tenant())?, present(request.call_id));
        let filter = match (&caller, &call_id) {
            (Some(_), Some(_)) => return Err(Error::invalid("call_id", "cannot be given together with caller").into()),
            (Some(caller), None) => RecordFilter::Caller(caller),
            (None, Some(call_id)) => RecordFilter::Call(people::key("call_id", call_id)?),
            (None, None) => RecordFilter::All,
        };
        let page = service.list_records(filter, people::page(request.page_size, &request.page_token)?).await?;
        let (records, next_page_token) = people::listed(page);
        Ok(Response::new(proto::ListCallRecordsResponse { records, next_page_token }))
    }

    async fn search_call_records(
        &self,
        request: Request<proto::SearchCallRecordsRequest>,
    ) -> Result<Response<proto::SearchCallRecordsResponse>, Status> {
        let (service, request) = self.profiles(request)?;
        let page = people::page(request.page_size, &request.page_token)?;
        let SearchResults { found, related } = service.search_records(&people::record_search(&request)?, page).await?;
        let ((mut records, next_page_token), incomplete) = (people::listed(found.page), found.is_incomplete);
        let related_count = count(related.len());
        records.extend(related.into_iter().map(proto::CallRecord::from));
        Ok(Response::new(proto::SearchCallRecordsResponse { records, next_page_token, incomplete, related_count }))
    }

    async fn list_follow_ups(
        &self,
        request: Request<proto::ListFollowUpsRequest>,
    ) -> Result<Response<proto::ListFollowUpsResponse>, Status> {
        let (service, request) = self.profiles(request)?;
        let page = people::page(request.page_size, &request.page_token)?;
        let found = service.list_follow_ups(people::due_range(&request)?, page).await?;
        let ((follow_ups, next_page_token), incomplete) = (people::listed(found.page), found.is_incomplete);
        Ok(Response::new(proto::ListFollowUpsResponse { follow_ups, next_page_token, incomplete }))
    }

    async fn list_changes(
        &self,
        request: Request<proto::ListChangesRequest>,
    ) -> Result<Response<proto::ListChangesResponse>, Status> {
        let (service, request) = self.profiles(request)?;
        let feed = service.list_changes(people::page(request.page_size, &request.cursor)?).await?;
        Ok(Response::new(proto::ListChangesResponse {
            changes: feed.changes.into_iter().map(Into::into).collect(),
            next_cursor: feed.next_cursor,
            more: feed.more,
        }))
    }

    async fn update_profile(
        &self,
        request: Request<proto::UpdateProfileRequest>,
    ) -> Result<Response<proto::UpdateProfileResponse>, Status> {
        let (service, request) = self.profiles(request)?;
        let upserted = service.update_profile(&people::profile_write(request, service.tenant())?).await?;
        let (profile, created) = (Some(upserted.profile.into()), upserted.created);
        Ok(Response::new(proto::UpdateProfileResponse { profile, created }))
    }

    async fn batch_update_profiles(
        &self,
        request: Request<proto::BatchUpdateProfilesRequest>,
    ) -> Result<Response<proto::BatchUpdateProfilesResponse>, Status> {
        let (service, proto::BatchUpdateProfilesRequest { requests, validate_only }) = self.profiles(request)?;
        if requests.len() > BATCH_REQUESTS_MAX {
            return Err(Error::invalid("requests", format!("is over the limit of {BATCH_REQUESTS_MAX} entries")).into());
        }
        let writes: Vec<_> =
            requests.into_iter().map(|request| people::profile_write(request, service.tenant())).collect();
        let describe = |result: Result<BatchUpserted, Error>| match result.map_err(Status::from) {
            Ok(BatchUpserted { upserted: Upserted { profile, created }, changed }) => {
                let profile_id = if created && validate_only { String::new() } else { profile.id };
                proto::BatchUpdateResult { profile_id, created, changed, ..Default::default() }
            }
            Err(refusal) => proto::BatchUpdateResult {
                error_code: status::in_http(refusal.code()).0.to_owned(),
                error_message: refusal.message().to_owned(),
                ..Default::default()
            },
        };
        let results = service.update_profiles(&writes, validate_only).await?.into_iter().map(describe).collect();
        Ok(Response::new(proto::BatchUpdateProfilesResponse { results }))
    }

    async fn update_follow_up(
        &self,
        request: Request<proto::UpdateFollowUpRequest>,
    ) -> Result<Response<proto::UpdateFollowUpResponse>, Status> {
        let (service, request) = self.profiles(request)?;
        let id = people::own_id("follow_up_id", &request.follow_up_id)?;
        let follow_up = service.update_follow_up(&id, request.closed).await?;
        Ok(Response::new(proto::UpdateFollowUpResponse { follow_up: Some(follow_up.into()) }))
    }

    async fn merge_profiles(
        &self,
        request: Request<proto::MergeProfilesRequest>,
    ) -> Result<Response<proto::MergeProfilesResponse>, Status> {
        let (service, request) = self.profiles(request)?;
        let source = people::own_id("source_profile_id", &request.source_profile_id)?;
        let target = people::own_id("target_profile_id", &request.target_profile_id)?;
        let profile = service.merge_profiles(&source, &target).await?;
        Ok(Response::new(proto::MergeProfilesResponse { profile: Some(profile.into()) }))
    }
}
