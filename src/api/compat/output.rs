//! Sends an answer to the client, streamed or whole, through its protocol's encoder.

use std::convert::Infallible;

use axum::body::Body;
use axum::response::{IntoResponse, Response};
use futures_util::{Stream, StreamExt, stream};
use http::{HeaderMap, header};
use serde_json::Value;

use super::exchange::Report;
use super::refusal::Refusal;
use crate::llm::{Event, Reply};
use crate::service::Answer;

/// Writes a reply in one protocol.
pub trait Encode: Send + 'static {
    /// Where its clients put a provider's key, if not in `Authorization`.
    const KEY_HEADER: Option<&str> = None;

    /// Gives an error the protocol's shape.
    fn refusal(refusal: Refusal) -> Refusal {
        refusal
    }

    /// Learns the configured name of the model that answers, before anything is written.
    fn prepare(&mut self, model: &str, report: &Report);

    /// The body of a reply that is not streamed. `raw` is the body that an OpenAI-compatible provider sent.
    fn whole(self, reply: &Reply, raw: Option<String>) -> String;

    fn event(&mut self, event: Event, frames: &mut Vec<Frame>);

    /// Ends the stream of a reply that is complete.
    fn end(self, reply: &Reply, frames: &mut Vec<Frame>);

    /// Ends the stream of a reply that has broken off.
    fn fail(self, refusal: Refusal, frames: &mut Vec<Frame>);
}

/// One server-sent event, or one message on a WebSocket.
pub struct Frame {
    pub name: Option<&'static str>,
    pub data: String,
}

impl Frame {
    pub fn unnamed(data: String) -> Self {
        Self { name: None, data }
    }

    /// An event whose JSON repeats its name as `type`.
    pub fn typed(name: &'static str, mut fields: Value) -> Self {
        fields["type"] = name.into();
        Self { name: Some(name), data: fields.to_string() }
    }

    /// A line break in JSON is only spacing, and would end the event.
    fn write(&self, text: &mut String) {
        text.extend(self.name.into_iter().flat_map(|name| ["event: ", name, "\n"]));
        text.push_str("data: ");
        text.extend(self.data.split(['\r', '\n']));
        text.push_str("\n\n");
    }
}

pub async fn whole<E: Encode>(mut encoder: E, mut answer: Answer, report: &Report) -> Response {
    encoder.prepare(answer.model(), report);
    let (headers, mut reply, mut raw) = (passed_on(answer.headers()), Reply::default(), None);
    while let Some(event) = answer.next().await {
        let event = match event {
            Ok(event) => event,
            Err(failure) => return E::refusal(failure.into()).into_response(),
        };
        event.deltas.iter().for_each(|delta| reply.add(delta));
        raw = event.raw;
    }
    (headers, [(header::CONTENT_TYPE, "application/json")], encoder.whole(&reply, raw)).into_response()
}

pub fn event_stream(encoder: impl Encode, answer: Answer, report: &Report) -> Response {
    let headers = passed_on(answer.headers());
    let events = frames(encoder, answer, report).map(|frames| {
        let mut text = String::new();
        frames.iter().for_each(|frame| frame.write(&mut text));
        Ok::<_, Infallible>(text)
    });
    // The last header keeps nginx from holding the reply back until it is whole.
    let own = [("content-type", "text/event-stream"), ("cache-control", "no-cache"), ("x-accel-buffering", "no")];
    (headers, own, Body::from_stream(events)).into_response()
}

/// The reply's frames, in the batches in which they become ready. Dropping the stream hangs up on the model.
pub fn frames<E: Encode>(mut encoder: E, answer: Answer, report: &Report) -> impl Stream<Item = Vec<Frame>> + use<E> {
    encoder.prepare(answer.model(), report);
    stream::unfold(Some((encoder, answer, Reply::default())), |state| async {
        let ((mut encoder, mut answer, mut reply), mut frames) = (state?, Vec::new());
        while frames.is_empty() {
            match answer.next().await {
                Some(Ok(event)) => {
                    event.deltas.iter().for_each(|delta| reply.add(delta));
                    encoder.event(event, &mut frames);
                    continue;
                }
                Some(Err(failure)) => encoder.fail(E::refusal(failure.into()), &mut frames),
                None => encoder.end(&reply, &mut frames),
            }
            return Some((frames, None));
        }
        Some((frames, Some((encoder, answer, reply))))
    })
}

/// The provider's headers that help a client to trace a request and to pace itself.
fn passed_on(headers: &HeaderMap) -> HeaderMap {
    let is_useful = |name: &str| matches!(name, "x-request-id" | "request-id") || name.starts_with("x-ratelimit-");
    let useful = headers.iter().filter(|(name, _)| is_useful(name.as_str()));
    useful.map(|(name, value)| (name.clone(), value.clone())).collect()
}
