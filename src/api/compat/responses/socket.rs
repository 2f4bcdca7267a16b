//! The WebSocket form: each `response.create` message is a request, and its events are sent as messages.
//!
//! Requests on one lane (`stream_id`) are answered in order, and lanes do not wait for each other. The socket holds no
//! state of a call, so a client may reconnect to any replica.

use std::collections::HashMap;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use axum::Extension;
use axum::extract::ws::{Message, WebSocket, WebSocketUpgrade, close_code};
use axum::extract::{FromRequestParts, Request, State};
use axum::response::Response;
use bytes::Bytes;
use futures_util::{FutureExt, StreamExt};
use serde::Deserialize;
use serde_json::json;
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;
use tonic::Status;

use crate::api::auth::Grant;
use crate::api::compat::exchange::Client;
use crate::api::compat::output;
use crate::api::compat::refusal::Refusal;
use crate::api::{Api, websocket};
use crate::call::NAME_BYTES_MAX;
use crate::service::Traffic;

/// The most responses that one socket may have in progress or waiting. Pipecat uses 16 lanes.
const RESPONSES_MAX: usize = 32;

/// How long a socket stays open without a request.
const IDLE_MAX: Duration = Duration::from_secs(60 * 60);

/// The events that may wait for a slow client, before its replies are read more slowly.
const EVENTS_BUFFERED_MAX: usize = 64;

/// The fields of a client's message that the socket itself reads.
#[derive(Deserialize)]
struct Envelope {
    #[serde(rename = "type")]
    kind: String,
    stream_id: Option<String>,
}

pub async fn upgrade(
    State(api): State<Api>,
    Extension(grant): Extension<Grant>,
    request: Request,
) -> Result<Response, Refusal> {
    let (mut head, _) = request.into_parts();
    let upgrade = WebSocketUpgrade::from_request_parts(&mut head, &()).await;
    let upgrade = upgrade.map_err(|_| Refusal::invalid("request", "must be a POST, or open a WebSocket"))?;
    let client = Arc::new(Client::of(grant, &mut head, None).await?);
    let trace = api.service.telemetry().remote_parent(&head.headers);
    let session = Session { api: api.clone(), client, trace, responses: JoinSet::new(), lanes: HashMap::new() };
    Ok(websocket::accept(&api, upgrade, |socket| session.run(socket)))
}

struct Session {
    api: Api,
    client: Arc<Client>,
    trace: Option<opentelemetry::Context>,
    /// Dropping this hangs up on every model.
    responses: JoinSet<()>,
    /// For each busy lane, a token that is cancelled when its last response has ended.
    lanes: HashMap<Option<String>, CancellationToken>,
}

impl Session {
    async fn run(mut self, mut socket: WebSocket) {
        let (sender, mut events) = mpsc::channel(EVENTS_BUFFERED_MAX);
        let (closing, mut idle_at) = (self.api.drain.closing.clone(), Instant::now() + IDLE_MAX);
        let (code, reason) = loop {
            let is_idle = self.responses.is_empty();
            let text = tokio::select! {
                // A response's events come before the news that it has ended, so none is lost on closing.
                biased;
                Some(text) = events.recv() => text,
                Some(_) = self.responses.join_next() => continue,
                () = closing.cancelled(), if is_idle => break (close_code::RESTART, "this replica is stopping"),
                () = sleep_until(idle_at), if is_idle => break (close_code::NORMAL, "no request came for an hour"),
                received = socket.recv() => match received {
                    Some(Ok(message @ (Message::Text(_) | Message::Binary(_)))) => {
                        idle_at = Instant::now() + IDLE_MAX;
                        let Err(error) = self.start(message.into_data(), &sender) else { continue };
                        error
                    }
                    // The library answers a ping, and completes a close.
                    Some(Ok(_)) => continue,
                    Some(Err(_)) => break (close_code::POLICY, "a message is malformed, or over limits.request_bytes"),
                    None => return,
                },
            };
            if websocket::send(&mut socket, Message::text(text)).await.is_none() {
                return;
            }
        };
        websocket::close(&mut socket, code, reason).await;
    }

    /// Starts to answer a message, or returns the error to send.
    fn start(&mut self, bytes: Bytes, events: &mpsc::Sender<String>) -> Result<(), String> {
        crate::api::bounds::check_json(&bytes).map_err(|status| error(status.into(), None))?;
        let Envelope { kind, stream_id: lane } = crate::api::compat::parse(&bytes).map_err(|it| error(it, None))?;
        if lane.as_ref().is_some_and(|lane| lane.len() > NAME_BYTES_MAX) {
            return Err(error(Refusal::invalid("stream_id", format!("is over {NAME_BYTES_MAX} bytes")), None));
        }
        self.admit(&kind).map_err(|refusal| error(refusal, lane.as_deref()))?;
        self.lanes.retain(|_, ended| !ended.is_cancelled());
        let ended = CancellationToken::new();
        let (before, ending) = (self.lanes.insert(lane.clone(), ended.clone()), ended.drop_guard());
        let (api, client, events) = (self.api.clone(), self.client.clone(), events.clone());
        self.responses.spawn(crate::telemetry::within(self.trace.clone(), async move {
            let _ending = ending;
            if let Some(before) = before {
                before.cancelled().await;
            }
            // A client waits for the last event of a response, even after a panic.
            let answered = AssertUnwindSafe(answer(&api, &client, bytes, lane.clone(), &events)).catch_unwind().await;
            if let Err(refusal) = answered.unwrap_or_else(|_| Err(Status::internal("internal error").into())) {
                events.send(error(refusal, lane.as_deref())).await.ok();
            }
        }));
        Ok(())
    }

    /// Makes the checks that the gate makes of an HTTP request.
    fn admit(&self, kind: &str) -> Result<(), Refusal> {
        let tenant = self.client.grant.renew()?;
        self.api.service.throttle(&tenant, Traffic::Calls)?;
        if kind != "response.create" {
            return Err(Refusal::invalid("type", "must be response.create"));
        }
        if self.responses.len() >= RESPONSES_MAX {
            let message = format!("a socket may have {RESPONSES_MAX} responses in progress");
            return Err(Status::resource_exhausted(message).into());
        }
        Ok(())
    }
}

async fn answer(
    api: &Api,
    client: &Client,
    bytes: Bytes,
    lane: Option<String>,
    events: &mpsc::Sender<String>,
) -> Result<(), Refusal> {
    let (mut decoded, mut encoder) = super::decode(bytes, &client.labels)?;
    (decoded.options.stream, encoder.lane) = (true, lane);
    let (report, answer) = client.ask(api, decoded).await?;
    let mut frames = std::pin::pin!(output::frames(encoder, answer?, &report).flat_map(futures_util::stream::iter));
    while let Some(frame) = frames.next().await
        && events.send(frame.data).await.is_ok()
    {}
    Ok(())
}

fn error(refusal: Refusal, lane: Option<&str>) -> String {
    let mut event = json!({ "type": "error", "status": refusal.status.as_u16(), "error": refusal.body["error"] });
    if let Some(lane) = lane {
        event["stream_id"] = lane.into();
    }
    event.to_string()
}
