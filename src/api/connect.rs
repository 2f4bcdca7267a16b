//! The Connect protocol: an RPC over plain HTTP, in JSON or protobuf. A handler sees the same request as on gRPC.

use std::convert::Infallible;
use std::io::Read;
use std::time::Duration;

use axum::body::Body;
use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodRouter, post};
use bytes::Bytes;
use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryFutureExt, TryStreamExt};
use http::{HeaderMap, StatusCode, header};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;
use tokio::time::{Instant, timeout_at};
use tonic::Status;
use tonic::metadata::MetadataMap;

use super::{Api, bounds, json, status};
use crate::heavy;

/// The flags in the first byte of a streamed message.
const COMPRESSED: u8 = 1;
const END_OF_STREAM: u8 = 2;

/// The content types in JSON and in protobuf. A page of another site cannot send any of them without a CORS preflight.
const UNARY_TYPES: [&str; 2] = ["application/json", "application/proto"];
const STREAMING_TYPES: [&str; 2] = ["application/connect+json", "application/connect+proto"];

const TIMEOUT_DIGITS_MAX: usize = 10;

#[derive(Clone, Copy)]
enum Codec {
    Json,
    Protobuf,
}

impl Codec {
    /// Finds the request's content type among the JSON and protobuf `types`.
    fn of(headers: &HeaderMap, types: [&'static str; 2]) -> Option<(Self, &'static str)> {
        let given = headers.get(header::CONTENT_TYPE)?.to_str().ok()?.split(';').next()?.trim();
        [Self::Json, Self::Protobuf].into_iter().zip(types).find(|(_, name)| given.eq_ignore_ascii_case(name))
    }

    fn decode<In: DeserializeOwned + prost::Name + Default>(self, body: Bytes) -> Result<In, Status> {
        match self {
            Self::Json => bounds::check_json(&body).and_then(|()| heavy::parse(body.len(), || json::decode(&body))),
            Self::Protobuf => bounds::decode_protobuf(body),
        }
    }

    fn encode<Out: Serialize + prost::Message>(self, message: &Out) -> Result<Vec<u8>, Status> {
        match self {
            Self::Json => serde_json::to_vec(message).map_err(|_| Status::internal("the response has no JSON form")),
            Self::Protobuf => Ok(message.encode_to_vec()),
        }
    }
}

/// Serves a method that has one response.
pub fn unary<In, Out, Answer>(method: fn(Api, tonic::Request<In>) -> Answer) -> MethodRouter<Api>
where
    In: DeserializeOwned + prost::Name + Default + 'static,
    Out: Serialize + prost::Message + 'static,
    Answer: Future<Output = Result<tonic::Response<Out>, Status>> + Send + 'static,
{
    post(move |State(api): State<Api>, request: Request| async move {
        let (head, body) = request.into_parts();
        let Some((codec, content_type)) = Codec::of(&head.headers, UNARY_TYPES) else {
            return unsupported(UNARY_TYPES);
        };
        let answer = async {
            let deadline = deadline(&head.headers)?;
            let body = json::read_bytes(&api, body).await?;
            let message = codec.decode(decompress(&api, &head.headers, "content-encoding", body)?)?;
            let request = tonic::Request::from_parts(MetadataMap::from_headers(head.headers), head.extensions, message);
            codec.encode(before(deadline, method(api, request)).await?.get_ref())
        };
        match answer.await {
            Ok(body) => ([(header::CONTENT_TYPE, content_type)], body).into_response(),
            Err(status) => json::error(&status),
        }
    })
}

/// Serves a method that has a stream of responses. Its errors come in the stream's last message.
pub fn server_streaming<In, Out, Answer>(method: fn(Api, tonic::Request<In>) -> Answer) -> MethodRouter<Api>
where
    In: DeserializeOwned + prost::Name + Default + 'static,
    Out: Serialize + prost::Message + 'static,
    Answer: Future<Output = Result<tonic::Response<BoxStream<'static, Result<Out, Status>>>, Status>> + Send + 'static,
{
    post(move |State(api): State<Api>, request: Request| async move {
        let (head, body) = request.into_parts();
        let Some((codec, content_type)) = Codec::of(&head.headers, STREAMING_TYPES) else {
            return unsupported(STREAMING_TYPES);
        };
        let opened = async {
            let deadline = deadline(&head.headers)?;
            let message = codec.decode(unframe(&api, &head.headers, json::read_bytes(&api, body).await?)?)?;
            let request = tonic::Request::from_parts(MetadataMap::from_headers(head.headers), head.extensions, message);
            before(deadline, method(api, request)).map_ok(|responses| (responses.into_inner(), deadline)).await
        };
        let frames = stream::unfold(Some(opened.await), move |state| async move {
            let (mut responses, deadline) = match state? {
                Ok(open) => open,
                Err(status) => return Some((last_frame(Some(&status)), None)),
            };
            let next = before(deadline, responses.try_next()).await;
            Some(match next.and_then(|next| next.map(|message| codec.encode(&message)).transpose()) {
                Ok(Some(message)) => (frame(0, &message), Some(Ok((responses, deadline)))),
                end => (last_frame(end.err().as_ref()), None),
            })
        });
        ([(header::CONTENT_TYPE, content_type)], Body::from_stream(frames.map(Ok::<_, Infallible>))).into_response()
    })
}

fn unsupported([json, protobuf]: [&str; 2]) -> Response {
    let status = Status::invalid_argument(format!("content-type: must be {json} or {protobuf}"));
    (StatusCode::UNSUPPORTED_MEDIA_TYPE, json::error(&status)).into_response()
}

fn deadline(headers: &HeaderMap) -> Result<Option<Instant>, Status> {
    let Some(value) = headers.get("connect-timeout-ms") else { return Ok(None) };
    let timeout_ms = value.to_str().ok().filter(|text| text.len() <= TIMEOUT_DIGITS_MAX).and_then(|it| it.parse().ok());
    let invalid = || Status::invalid_argument("connect-timeout-ms: must be a whole number of at most 10 digits");
    Ok(Instant::now().checked_add(Duration::from_millis(timeout_ms.ok_or_else(invalid)?)))
}

async fn before<T>(deadline: Option<Instant>, work: impl Future<Output = Result<T, Status>>) -> Result<T, Status> {
    let Some(deadline) = deadline else { return work.await };
    timeout_at(deadline, work).await.map_err(|_| Status::deadline_exceeded("connect-timeout-ms: it has passed"))?
}

/// Undoes the compression that a header names. The request's size limit applies to the result too.
fn decompress(api: &Api, headers: &HeaderMap, name: &str, body: Bytes) -> Result<Bytes, Status> {
    match headers.get(name).map(|value| value.as_bytes().to_ascii_lowercase()).as_deref() {
        None | Some(b"identity") => return Ok(body),
        Some(b"gzip") if body.is_empty() => return Ok(body),
        Some(b"gzip") => {}
        Some(_) => return Err(Status::unimplemented(format!("{name}: must be gzip or identity"))),
    }
    let (max, mut plain) = (api.service.config().limits.request_bytes, Vec::new());
    match flate2::bufread::MultiGzDecoder::new(&*body).take(max as u64 + 1).read_to_end(&mut plain) {
        Ok(length) if length <= max => Ok(plain.into()),
        Ok(_) => Err(Status::invalid_argument(format!(
            "request: once decompressed, is over the limit of {max} bytes (limits.request_bytes)"
        ))),
        Err(_) => Err(Status::invalid_argument("request: is not valid gzip")),
    }
}

/// Returns the one message in the body of a streaming request.
fn unframe(api: &Api, headers: &HeaderMap, body: Bytes) -> Result<Bytes, Status> {
    match body.split_first_chunk() {
        Some((&[flags @ (0 | COMPRESSED), a, b, c, d], rest))
            if u32::from_be_bytes([a, b, c, d]) as usize == rest.len() =>
        {
            let message = body.slice_ref(rest);
            if flags == 0 { Ok(message) } else { decompress(api, headers, "connect-content-encoding", message) }
        }
        _ => Err(Status::invalid_argument("request: must be one message, after a byte of flags and four of length")),
    }
}

fn frame(flags: u8, message: &[u8]) -> Bytes {
    [&[flags][..], &super::convert::count(message.len()).to_be_bytes(), message].concat().into()
}

fn last_frame(failure: Option<&Status>) -> Bytes {
    let describe = |it: &Status| json!({"error": {"code": status::in_http(it.code()).0, "message": it.message()}});
    frame(END_OF_STREAM, failure.map_or(json!({}), describe).to_string().as_bytes())
}
