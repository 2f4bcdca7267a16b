//! `CallService`.

use std::sync::Arc;

use futures_util::StreamExt;
use futures_util::stream::BoxStream;
use tokio::sync::Mutex;
use tonic::{Request, Response, Status, Streaming};

use super::Api;
use super::convert::{requests, responses};
use crate::config::Tenant;
use crate::heavy;
use crate::prompt::Prompt;
use crate::proto::call_service_server::CallService;
use crate::proto::converse_response::Result as Conversed;
use crate::proto::{self, AddTurnRequest, AddTurnResponse};
use crate::service::{CallView, Traffic};

impl Api {
    /// `previous` is the prompt of a stream's previous response, if that was asked for as `changes_only`.
    async fn turn(
        &self,
        tenant: &Tenant,
        mut request: AddTurnRequest,
        previous: &mut Option<Prompt>,
    ) -> Result<AddTurnResponse, Status> {
        let format = requests::request_format(request.request_format)?;
        let turn = requests::turn(&mut request)?;
        let answered = self.service.add_turn(tenant, &request.call_id, turn, request.preview).await?;
        let previous = std::mem::replace(previous, request.changes_only.then(|| answered.outcome.prompt.clone()));
        Ok(responses::turn_after(previous.as_ref().filter(|_| request.changes_only), answered, format))
    }
}

#[tonic::async_trait]
impl CallService for Api {
    type RespondStream = super::respond::Responses;
    type ConverseStream = BoxStream<'static, Result<proto::ConverseResponse, Status>>;

    async fn start_call(
        &self,
        request: Request<proto::StartCallRequest>,
    ) -> Result<Response<proto::StartCallResponse>, Status> {
        let (tenant, request) = self.tenant(request)?;
        let call_id = match request.call_id.trim() {
            "" => uuid::Uuid::new_v4().to_string(),
            id => id.to_owned(),
        };
        let unreadable = request.caller.as_ref().and_then(|caller| responses::unreadable_phone(caller, &tenant));
        let status = self.service.start_call(&tenant, &call_id, requests::new_call(request, &tenant)?).await?;
        let mut started = responses::started(call_id, status);
        started.warnings.extend(unreadable);
        Ok(Response::new(started))
    }

    async fn add_turn(&self, request: Request<AddTurnRequest>) -> Result<Response<AddTurnResponse>, Status> {
        let (tenant, request) = self.tenant(request)?;
        self.turn(&tenant, request, &mut None).await.map(Response::new)
    }

    async fn converse(
        &self,
        request: Request<Streaming<proto::ConverseRequest>>,
    ) -> Result<Response<Self::ConverseStream>, Status> {
        let trace = self.service.telemetry().remote_parent(request.metadata().as_ref());
        let (grant, requests) = self.grant(request)?;
        let api = self.clone();
        let (mut call_id, previous) = (String::new(), Arc::new(Mutex::new(None)));
        let responses = self.drain.between(requests).then(move |request| {
            let turn = request.map(|request| request.turn.unwrap_or_default()).map(|mut turn| {
                if turn.call_id.is_empty() {
                    turn.call_id.clone_from(&call_id);
                }
                call_id.clone_from(&turn.call_id);
                turn
            });
            let (api, grant, previous) = (api.clone(), grant.clone(), previous.clone());
            crate::telemetry::within(trace.clone(), async move {
                let tenant = grant.renew()?;
                let refusal = |status: Status| proto::Refusal {
                    code: status.code().into(),
                    message: status.message().to_owned(),
                };
                let turn = turn?;
                let answer = async {
                    api.service.throttle(&tenant, Traffic::Calls)?;
                    api.turn(&tenant, turn, &mut *previous.lock().await).await
                };
                let result = answer.await.map_or_else(|status| Conversed::Refusal(refusal(status)), Conversed::Turn);
                Ok(proto::ConverseResponse { result: Some(result) })
            })
        });
        Ok(Response::new(responses.boxed()))
    }

    async fn respond(&self, request: Request<proto::RespondRequest>) -> Result<Response<Self::RespondStream>, Status> {
        self.reply_to(request).await.map(Response::new)
    }

    async fn update_call(
        &self,
        request: Request<proto::UpdateCallRequest>,
    ) -> Result<Response<proto::UpdateCallResponse>, Status> {
        let (tenant, mut request) = self.tenant(request)?;
        let call_id = std::mem::take(&mut request.call_id);
        let status = self.service.update_call(&tenant, &call_id, requests::change(request, &tenant)?).await?;
        Ok(Response::new(proto::UpdateCallResponse {
            durable: Some(status.durable),
            recognition: Some(responses::recognition(status)),
        }))
    }

    async fn run_memory_tool(
        &self,
        request: Request<proto::RunMemoryToolRequest>,
    ) -> Result<Response<proto::RunMemoryToolResponse>, Status> {
        let (tenant, proto::RunMemoryToolRequest { call_id, name, arguments_json }) = self.tenant(request)?;
        let (result, durable) = self.service.run_memory_tool(&tenant, &call_id, &name, &arguments_json).await?;
        let (failed, result) = (result.is_err(), result.unwrap_or_else(str::to_owned));
        Ok(Response::new(proto::RunMemoryToolResponse { result, failed, durable: Some(durable) }))
    }

    async fn get_call(
        &self,
        request: Request<proto::GetCallRequest>,
    ) -> Result<Response<proto::GetCallResponse>, Status> {
        let (tenant, request) = self.tenant(request)?;
        let view = self.service.get_call(&tenant, &request.call_id).await?;
        let bytes = if let CallView::Live { call, .. } = &view { call.bytes() } else { 0 };
        let call = heavy::parse(bytes, || responses::call(request.call_id.trim(), view, request.show_superseded));
        Ok(Response::new(proto::GetCallResponse { call: Some(call) }))
    }

    async fn end_call(
        &self,
        request: Request<proto::EndCallRequest>,
    ) -> Result<Response<proto::EndCallResponse>, Status> {
        let (tenant, mut request) = self.tenant(request)?;
        let call_id = std::mem::take(&mut request.call_id);
        let record = self.service.end_call(&tenant, &call_id, requests::hangup(request)?).await?;
        Ok(Response::new(proto::EndCallResponse { record: record.map(Into::into) }))
    }
}
