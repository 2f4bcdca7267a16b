//! Carries a conversation over a platform's WebSocket.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::ws::{Message, WebSocket, WebSocketUpgrade, close_code};
use axum::response::Response;
use serde_json::Value;
use tokio::sync::mpsc::{self, Sender, UnboundedReceiver, error::TrySendError};
use tokio::time::{Instant, MissedTickBehavior, interval, timeout_at};
use tonic::{Code, Status};

use super::{Addressing, Api, Grant};
use crate::api::bounds::check_json;
use crate::api::websocket;
use crate::config::Tenant;
use crate::service::conversation::{Conversation, Input, Line, Output, ToolClient, TurnTaking};

/// How long the platform has to say which call this is.
const START_WAIT: Duration = Duration::from_secs(3);

const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(2);

/// A platform that sends nothing, not even a pong, for this long is taken to have gone.
const SILENCE_MAX: Duration = Duration::from_secs(30);

/// The most inputs that may wait, as they do while a tool runs.
const INPUTS_MAX: usize = 128;

/// A platform's frames, all of which are JSON.
pub trait Protocol: Send + Sync + 'static {
    const TURN_TAKING: TurnTaking;

    /// The frame to send before any other.
    fn opening(&self) -> Option<Value>;

    fn heartbeat(&self) -> Message;

    /// What is known of the call if no frame describes it.
    fn default_addressing(&self) -> Addressing;

    /// Reads the frame that describes the call. `None` for any other.
    fn addressing(&self, frame: &Value) -> Option<Addressing>;

    /// `None` for a frame that needs no action.
    fn input(&self, frame: &Value) -> Option<Input>;

    fn frame(&mut self, reply_number: u64, output: Output) -> Option<Value>;
}

/// An authenticated request for a socket.
pub struct Session<P> {
    pub api: Api,
    pub tool_client: ToolClient,
    pub tenant: Arc<Tenant>,
    /// The key that opened the socket, if one did. Revoking it closes the socket.
    pub grant: Option<Grant>,
    pub agent: String,
    pub protocol: P,
}

/// The code and the reason with which to close the socket. `None` if the connection is already over.
type Close = Option<(u16, String)>;

impl<P: Protocol> Session<P> {
    pub fn accept(self, upgrade: WebSocketUpgrade) -> Result<Response, Status> {
        Conversation::check_agent(self.api.service.agent_of(&self.tenant, &self.agent)?)?;
        Ok(websocket::accept(&self.api.clone(), upgrade, |socket| self.serve(socket)))
    }

    async fn serve(mut self, mut socket: WebSocket) {
        let ((input_sender, inputs), (outputs, output_receiver)) =
            (mpsc::channel(INPUTS_MAX), mpsc::unbounded_channel());
        let line = Line { inputs, outputs, turn_taking: P::TURN_TAKING };
        let conversation = match self.open(&mut socket, &input_sender, line).await {
            Ok(conversation) => conversation,
            Err(frame) => return close(socket, frame).await,
        };
        let leaving = self.api.drain.closing.clone();
        let relay = async {
            let Err(frame) = self.relay(&mut socket, input_sender, output_receiver).await;
            close(socket, frame).await;
        };
        // The conversation outlives the socket until it has recorded what it was doing.
        tokio::join!(conversation.run(leaving), relay);
    }

    /// Starts or joins the call that the first frames describe.
    async fn open(&self, socket: &mut WebSocket, inputs: &Sender<Input>, line: Line) -> Result<Conversation, Close> {
        if let Some(opening) = self.protocol.opening() {
            send(socket, Message::text(opening.to_string())).await?;
        }
        let (addressing, first_input) = self.wait_for_call(socket).await?;
        let call_id = addressing.call_id.clone();
        let call_id = call_id.ok_or_else(|| refusal(Status::invalid_argument("no frame has named the call")))?;
        let new_call =
            Addressing { agent: self.agent.clone(), ..addressing }.new_call(&self.tenant).map_err(refusal)?;
        inputs.try_send(first_input).ok();
        let (service, tools, tenant) = (self.api.service.clone(), self.tool_client.clone(), self.tenant.clone());
        Conversation::open(service, tools, tenant, (call_id, new_call), line).await.map_err(refusal)
    }

    /// Waits for the frame that describes the call. Also returns the input to start with.
    async fn wait_for_call(&self, socket: &mut WebSocket) -> Result<(Addressing, Input), Close> {
        let (deadline, mut first_input) = (Instant::now() + START_WAIT, Input::Connected);
        while let Ok(frame) = timeout_at(deadline, receive(socket)).await {
            let frame = frame?;
            if let Some(addressing) = self.protocol.addressing(&frame) {
                return Ok((addressing, first_input));
            }
            first_input = self.protocol.input(&frame).unwrap_or(first_input);
        }
        Ok((self.protocol.default_addressing(), first_input))
    }

    /// Passes frames both ways until either side stops.
    async fn relay(
        &mut self,
        socket: &mut WebSocket,
        inputs: Sender<Input>,
        mut outputs: UnboundedReceiver<(u64, Output)>,
    ) -> Result<std::convert::Infallible, Close> {
        let (mut heartbeats, mut heard_at) = (interval(HEARTBEAT_INTERVAL), Instant::now());
        heartbeats.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            tokio::select! {
                frame = receive(socket) => {
                    heard_at = Instant::now();
                    if let Some(Err(TrySendError::Full(_))) = self.protocol.input(&frame?).map(|it| inputs.try_send(it)) {
                        return Err(refusal(Status::invalid_argument("too many frames are waiting")));
                    }
                }
                output = outputs.recv() => {
                    let Some((reply_number, output)) = output else {
                        return Err(match self.api.drain.closing.is_cancelled() {
                            true => close_frame(close_code::RESTART, "this replica is stopping: connect again"),
                            false => close_frame(close_code::NORMAL, ""),
                        });
                    };
                    if let Some(frame) = self.protocol.frame(reply_number, output) {
                        send(socket, Message::text(frame.to_string())).await?;
                    }
                }
                _ = heartbeats.tick() => {
                    self.grant.as_ref().map(Grant::renew).transpose().map_err(refusal)?;
                    if heard_at.elapsed() > SILENCE_MAX {
                        return Err(close_frame(close_code::AWAY, "nothing has come for 30 seconds"));
                    }
                    send(socket, self.protocol.heartbeat()).await?;
                }
            }
        }
    }
}

/// Reads the next frame. One that is not JSON reads as null, because it must not cost the call.
async fn receive(socket: &mut WebSocket) -> Result<Value, Close> {
    match socket.recv().await {
        Some(Ok(Message::Text(text))) => {
            Ok(check_json(text.as_bytes()).and_then(|()| super::parse(text.as_bytes())).unwrap_or_else(|status| {
                tracing::warn!(cause = status.message(), "a platform's frame is ignored");
                Value::Null
            }))
        }
        // After a close frame, the next read sends the answer to it.
        Some(Ok(_)) => Ok(Value::Null),
        Some(Err(_)) => Err(close_frame(close_code::PROTOCOL, "a frame is invalid, or over limits.request_bytes")),
        None => Err(None),
    }
}

async fn send(socket: &mut WebSocket, message: Message) -> Result<(), Close> {
    websocket::send(socket, message).await.ok_or(None)
}

async fn close(mut socket: WebSocket, frame: Close) {
    if let Some((code, reason)) = frame {
        websocket::close(&mut socket, code, &reason).await;
    }
}

fn refusal(status: impl Into<Status>) -> Close {
    let status = status.into();
    tracing::warn!(cause = status.message(), "a platform's socket is closed");
    let code = match status.code() {
        Code::Unavailable | Code::Aborted | Code::ResourceExhausted => close_code::AGAIN,
        Code::Internal => close_code::ERROR,
        _ => close_code::POLICY,
    };
    close_frame(code, status.message())
}

fn close_frame(code: u16, reason: &str) -> Close {
    Some((code, reason.to_owned()))
}
