//! `Respond`: a turn, and then the model's reply as it comes.

use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryStreamExt};
use tonic::{Code, Request, Status};

use super::Api;
use super::convert::{number, present, requests, responses};
use crate::call::Message;
use crate::llm::{Class, Delta, Failure, FinishReason, Options, Reply};
use crate::proto::respond_response::Event;
use crate::proto::{self, RespondRequest, RespondResponse};
use crate::service::{Answer, Error, Generation, Question, ReplyRequest, ReplySource};

pub type Responses = BoxStream<'static, Result<RespondResponse, Status>>;
type Events = BoxStream<'static, Result<Event, Status>>;

impl Api {
    pub(super) async fn reply_to(&self, request: Request<RespondRequest>) -> Result<Responses, Status> {
        let api_key = super::addressing::provider_key(request.metadata().as_ref());
        let (tenant, request) = self.tenant(request)?;
        let mut turn = request.turn.ok_or_else(|| Error::invalid("turn", "is required"))?;
        let format = requests::request_format(turn.request_format)?;
        let reply_id = present(request.reply_id).unwrap_or_else(|| uuid::Uuid::new_v4().to_string());
        let request = ReplyRequest {
            turn: requests::turn(&mut turn)?,
            preview: turn.preview,
            reply_id: reply_id.as_str().into(),
            generation: Generation { options: options(&request.options_json)?, api_key, observer: None },
        };
        let (answered, source) = self.service.take_response(&tenant, &turn.call_id, request).await?;
        let rest = match source {
            ReplySource::Ask(question) => ask(*question, reply_id),
            ReplySource::Repeat(message) => repeat(&message, reply_id, answered.standing.durable),
        };
        let events = stream::iter([Ok(Event::Turn(responses::turn(answered, format)))]).chain(rest);
        Ok(events.map_ok(|event| RespondResponse { event: Some(event) }).boxed())
    }
}

fn options(json: &str) -> Result<Options, Error> {
    let json = Some(json.trim()).filter(|json| !json.is_empty()).unwrap_or("{}");
    let fields = serde_json::from_str(json).map_err(|_| Error::invalid("options_json", "is not a JSON object"))?;
    let options = Options::from_openai(&fields).map_err(|cause| Error::invalid("options_json", cause))?;
    Ok(Options { stream: true, ..options })
}

fn ask(question: Question, reply_id: String) -> Events {
    let relay = move |answer: Answer| {
        stream::try_unfold(Some((answer, Reply::default(), reply_id.clone())), |state| async {
            let Some((mut answer, mut reply, reply_id)) = state else { return Ok(None) };
            while let Some(event) = answer.next().await.transpose()? {
                event.deltas.iter().for_each(|delta| reply.add(delta));
                let text: String = event.deltas.iter().filter_map(Delta::speech).collect();
                if !text.is_empty() {
                    return Ok(Some((Event::Text(text), Some((answer, reply, reply_id)))));
                }
            }
            Ok(Some((Event::Reply(whole(&answer, &reply, reply_id)), None)))
        })
    };
    stream::once(question.ask()).map_ok(relay).try_flatten().map_err(|failure| status(&failure)).boxed()
}

fn whole(answer: &Answer, reply: &Reply, message_id: String) -> proto::Reply {
    let conclusion = answer.conclusion();
    let held_back = conclusion.held_back.iter().map(|(name, violation)| proto::HeldCall {
        name: name.to_string(),
        cause: number::<proto::SignalKind>(*violation),
    });
    let finish_reason = match reply.finish {
        Some(FinishReason::Stop) => proto::FinishReason::Stop,
        Some(FinishReason::Length) => proto::FinishReason::Length,
        Some(FinishReason::ToolCalls) => proto::FinishReason::ToolCalls,
        Some(FinishReason::ContentFilter) => proto::FinishReason::ContentFilter,
        Some(FinishReason::Other) | None => proto::FinishReason::Unspecified,
    };
    proto::Reply {
        message_id,
        text: [reply.text.as_str(), &reply.refusal].concat(),
        tool_calls: reply.tool_calls().iter().map(Into::into).collect(),
        held_calls: held_back.collect(),
        finish_reason: finish_reason.into(),
        model: answer.model().to_owned(),
        usage: reply.usage.map(Into::into),
        recorded: conclusion.recorded.is_some(),
        durable: Some(conclusion.recorded == Some(true)),
    }
}

fn repeat(message: &Message, message_id: String, durable: bool) -> Events {
    let finish_reason =
        if message.tool_calls.is_empty() { proto::FinishReason::Stop } else { proto::FinishReason::ToolCalls };
    let reply = proto::Reply {
        message_id,
        text: message.text.to_string(),
        tool_calls: message.tool_calls.iter().map(Into::into).collect(),
        finish_reason: finish_reason.into(),
        usage: message.usage.as_deref().copied().map(Into::into),
        recorded: true,
        durable: Some(durable),
        ..proto::Reply::default()
    };
    let text = (!reply.text.is_empty()).then(|| Event::Text(reply.text.clone()));
    stream::iter(text.into_iter().chain([Event::Reply(reply)]).map(Ok)).boxed()
}

fn status(failure: &Failure) -> Status {
    let code = match failure {
        Failure::Upstream(upstream) if upstream.status == http::StatusCode::TOO_MANY_REQUESTS => {
            Code::ResourceExhausted
        }
        Failure::Upstream(upstream) => match upstream.class {
            Class::Transient => Code::Unavailable,
            Class::Overflow | Class::Request => Code::InvalidArgument,
            Class::Unavailable => Code::FailedPrecondition,
        },
        Failure::Timeout(_) => Code::DeadlineExceeded,
        Failure::Connection(_) | Failure::Malformed(_) | Failure::EmptyReply(_) | Failure::BreakerOpen => {
            Code::Unavailable
        }
        Failure::Limit(_) => Code::ResourceExhausted,
        Failure::Unroutable(_) => Code::FailedPrecondition,
    };
    Status::new(code, failure.to_string())
}

impl From<crate::prompt::Usage> for proto::Usage {
    fn from(usage: crate::prompt::Usage) -> Self {
        let crate::prompt::Usage { input_tokens, cached_tokens, cache_write_tokens, output_tokens, reasoning_tokens } =
            usage;
        Self { input_tokens, cached_tokens, cache_write_tokens, output_tokens, reasoning_tokens }
    }
}
