//! Holds a call for a platform that only carries speech: takes the caller's input, asks the model, and runs its tools.
//!
//! All that lasts is in the call, so a platform that reconnects, to any replica, carries on where it was.

mod playback;
mod reply;
mod running;
mod tools;

use std::sync::Arc;
use std::time::Duration;

use playback::Playback;
pub use running::call_after_tools;
use tokio::sync::mpsc::{Receiver, UnboundedSender};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
pub use tools::ToolClient;

use super::{CallView, Error, NewCall, Result, Service};
use crate::call::{Message, Role, SignalKind, Turn};
use crate::config::{Agent, Closing, Effect, Tenant};
use crate::prompt::ToolCall;

/// An entry on the keypad ends at this key, or at this length.
const ENTER_KEY: char = '#';
const KEYS_MAX: usize = 64;

/// The most messages that wait for the store to come back.
const OUTBOX_MAX: usize = 64;

/// Something that happened on the line.
pub enum Input {
    /// The platform has connected, for the first time or again.
    Connected,
    /// The caller has finished saying this.
    Speech(String),
    Key(char),
    /// The caller cut the agent off after these words, if the platform knows them.
    BargeIn(Option<String>),
    /// The platform wants a reply, under this number, to its own transcript of the whole call.
    Transcript(u64, Vec<Message>),
}

/// A part of a reply. It is sent with the number of the latest transcript.
pub enum Output {
    Text(String),
    /// The text so far is to be spoken now, and the reply goes on.
    Pause,
    /// The reply is over.
    Done,
    /// The reply is over, and the agent leaves the call.
    Close(Closing),
}

/// Who decides when the agent speaks, and when it has finished speaking.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TurnTaking {
    Callmem,
    Platform,
}

/// The platform's end of a conversation.
pub struct Line {
    pub inputs: Receiver<Input>,
    pub outputs: UnboundedSender<(u64, Output)>,
    pub turn_taking: TurnTaking,
}

/// One connection's part in a call.
pub struct Conversation {
    service: Service,
    tool_client: ToolClient,
    tenant: Arc<Tenant>,
    call_id: String,
    new_call: NewCall,
    agent: Arc<Agent>,
    /// What the caller is told when no reply can be had.
    apology: &'static str,
    line: Line,
    reply_number: u64,
    /// The messages that the call has yet to take.
    outbox: Vec<Message>,
    keys: String,
    playback: Playback,
    /// The call to the tool that hangs up or transfers, while the caller can still stop it by speaking.
    closing_call: Option<ToolCall>,
}

impl Conversation {
    /// Starts the call, or joins it if it has begun.
    pub async fn open(
        service: Service,
        tool_client: ToolClient,
        tenant: Arc<Tenant>,
        (call_id, new_call): (String, NewCall),
        line: Line,
    ) -> Result<Self> {
        let status = match service.start_call(&tenant, &call_id, new_call.clone()).await {
            // A platform that reconnects may not say again who is calling.
            Err(Error::CallIdTaken) if new_call.party.identity.is_empty() => {
                service.update_call(&tenant, &call_id, super::CallChange::default()).await
            }
            started => started,
        }?;
        let guards = status.agent.new_call(status.locale, None, jiff::Timestamp::now()).guards();
        Ok(Self {
            service,
            tool_client,
            tenant,
            call_id,
            new_call,
            agent: status.agent,
            apology: guards.last_resort(SignalKind::ToolFailed),
            line,
            reply_number: 0,
            outbox: Vec::new(),
            keys: String::new(),
            playback: Playback::default(),
            closing_call: None,
        })
    }

    /// Checks that an agent can hold a conversation, in which no client names a model.
    pub fn check_agent(agent: &Agent) -> Result<()> {
        match agent.models.first() {
            Some(model) if model.provider.is_some() && !model.upstream_name.is_empty() => Ok(()),
            _ => Err(Error::invalid("agent", "needs a `model` that has a provider")),
        }
    }

    /// Runs until the line closes, or until `leaving` is cancelled and no reply is in progress. The call stays live.
    pub async fn run(mut self, leaving: CancellationToken) {
        let keypad_pause = Duration::from_millis(self.agent.conversation.keypad_pause_ms);
        let mut next = None;
        loop {
            let input = match next.take() {
                Some(input) => input,
                None => tokio::select! {
                    biased;
                    input = self.line.inputs.recv() => match input {
                        Some(input) => input,
                        None => break,
                    },
                    () = leaving.cancelled() => break,
                    () = sleep(keypad_pause), if !self.keys.is_empty() => {
                        self.end_keypad_entry();
                        next = self.reply(None).await;
                        continue;
                    }
                },
            };
            next = self.take(input).await;
        }
        self.end_keypad_entry();
        self.flush().await;
    }

    /// Acts on an input. If another one cuts the reply short, it is returned.
    async fn take(&mut self, input: Input) -> Option<Input> {
        self.cancel_closing().await;
        match input {
            Input::Connected => return self.resume().await,
            Input::BargeIn(heard) => {
                self.outbox.extend(self.playback.cut_after(heard.as_deref()));
                self.flush().await;
                return None;
            }
            Input::Transcript(number, messages) => {
                self.reply_number = number;
                return self.reply(Some(messages)).await;
            }
            Input::Speech(text) => {
                self.end_keypad_entry();
                self.outbox.push(Message::new(Role::Caller, text).with_id(new_id()));
            }
            Input::Key(key) => {
                self.keys.push(key);
                if key != ENTER_KEY && self.keys.len() < KEYS_MAX {
                    return None;
                }
                self.end_keypad_entry();
            }
        }
        self.reply(None).await
    }

    /// Greets the caller of a new call. After a reconnection, answers them if they are still waiting.
    async fn resume(&mut self) -> Option<Input> {
        let view = call_after_tools(&self.service, &self.tenant, &self.call_id).await;
        let Ok(CallView::Live { call, standing, .. }) = view else { return None };
        let last_role = call.messages().next_back().map(|message| message.role);
        if last_role.is_none() && standing.loss.is_none() {
            let greeting = Message::new(Role::Agent, self.agent.conversation.greeting.trim()).with_id(new_id());
            if !greeting.text.is_empty() {
                self.send(Output::Text(greeting.text.to_string()));
                self.playback.add(&greeting);
                self.outbox.push(greeting);
                self.flush().await;
            }
            self.send(Output::Done);
        } else if self.line.turn_taking == TurnTaking::Callmem {
            // The replica that ran these has gone.
            let lost = call.messages().next_back().into_iter().flat_map(|last| &last.tool_calls);
            self.outbox.extend(lost.map(|tool| tools::unanswered(tool, "connection_lost", &self.agent.policy)));
            if matches!(last_role, Some(Role::Caller | Role::Tool)) || !self.outbox.is_empty() {
                return self.reply(None).await;
            }
            let latest: Vec<_> = call.messages().rev().take_while(|message| message.role != Role::Caller).collect();
            latest.into_iter().rev().filter(|it| it.role == Role::Agent).for_each(|it| self.playback.add(it));
        }
        None
    }

    fn end_keypad_entry(&mut self) {
        if !self.keys.is_empty() {
            let keys = std::mem::take(&mut self.keys);
            self.outbox.push(Message { keypad: true, ..Message::new(Role::Caller, keys) }.with_id(new_id()));
        }
    }

    /// Records that the hang-up or the transfer did not take place after all.
    async fn cancel_closing(&mut self) {
        let Some(call) = self.closing_call.take() else { return };
        let is_hang_up = matches!(self.agent.conversation.effect_of(&call.name), Some(Effect::Close(Closing::HangUp)));
        // A caller who hangs up during the goodbye has not stopped anything.
        if !(is_hang_up && self.line.inputs.is_closed()) {
            self.outbox.push(tools::failure(&call, "interrupted_by_caller"));
            self.flush().await;
        }
    }

    /// Gives the outbox to the call, without asking the model.
    async fn flush(&mut self) {
        if !self.outbox.is_empty() {
            let turn = Turn::from(self.outbox.clone());
            let added = self.service.add_turn(&self.tenant, &self.call_id, turn, false).await;
            self.settle(added).ok();
        }
    }

    /// Empties the outbox after a request that carried it, unless a later request may succeed where this one failed.
    fn settle<T>(&mut self, result: Result<T>) -> Result<T> {
        if let Err(error) = &result {
            tracing::warn!(call_id = self.call_id, %error, "a turn of a conversation was refused");
        }
        if !matches!(result, Err(Error::Store(_) | Error::Contended)) || self.outbox.len() > OUTBOX_MAX {
            self.outbox.clear();
        }
        result
    }

    fn send(&self, output: Output) {
        // If the line has closed, the next wait for input notices.
        self.line.outputs.send((self.reply_number, output)).ok();
    }
}

fn new_id() -> String {
    uuid::Uuid::new_v4().to_string()
}
