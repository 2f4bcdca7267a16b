//! One reply to the caller: the model speaks and calls tools until it has finished, or is cut off.

use std::sync::Arc;

use futures_util::future::join_all;
use serde_json::json;
use tokio::sync::mpsc::UnboundedSender;
use tokio::time::sleep_until;

use super::playback::Playback;
use super::{Conversation, Input, Output, TurnTaking, new_id, tools};
use crate::call::{ActionStatus, Delivery, Message, Messages, Role, Turn, Update};
use crate::config::{Closing, Effect};
use crate::llm::{Delta, Failure, Options, Reply, ToolChoice};
use crate::prompt::ToolCall;
use crate::service::{CallView, Error, Generation, Question, ReplyRequest, ReplySource, Result, Traffic};

/// Why a reply stopped early.
enum Stop {
    /// This input came. `None` if the line closed.
    Cut(Option<Input>),
    /// The service or the model failed.
    Failed,
}

impl Conversation {
    /// Answers the outbox, or the platform's transcript. If an input cuts the reply short, it is returned.
    pub(super) async fn reply(&mut self, transcript: Option<Vec<Message>>) -> Option<Input> {
        self.playback = Playback::default();
        match self.take_steps(transcript).await {
            Ok(Some(closing)) => return self.close(closing).await,
            Ok(None) => {}
            Err(Stop::Failed) => {
                self.send(Output::Pause);
                self.send(Output::Text(self.apology.to_owned()));
                let apology = Message::new(Role::Agent, self.apology).with_id(new_id());
                self.playback.add(&apology);
                self.outbox.push(apology);
                self.flush().await;
            }
            Err(Stop::Cut(input)) => {
                self.send(Output::Done);
                self.cancel_closing().await;
                return input;
            }
        }
        self.send(Output::Done);
        None
    }

    /// Asks the model, and runs its tools, until it calls none. The guards bound the number of rounds.
    async fn take_steps(&mut self, mut transcript: Option<Vec<Message>>) -> Result<Option<Closing>, Stop> {
        let mut closing = None;
        loop {
            let said = match self.ask(transcript.take(), closing.is_none()).await {
                // A transfer goes ahead without its last words.
                Err(Stop::Failed) if closing.is_some() => Message::default(),
                said => said?,
            };
            if said.tool_calls.is_empty() {
                self.flush().await;
                return if said.text.is_empty() && closing.is_none() { Err(Stop::Failed) } else { Ok(closing) };
            }
            if !said.text.is_empty() {
                self.send(Output::Pause);
            }
            // Input waits meanwhile: a tool that has begun may take effect, so its result belongs in the call.
            let results = self.run_tools(&said.tool_calls).await;
            self.outbox.extend(results);
            for call in &said.tool_calls {
                if let (None, Some(Effect::Close(how))) = (&closing, self.agent.conversation.effect_of(&call.name)) {
                    (closing, self.closing_call) = (Some(how.clone()), Some(call.clone()));
                }
            }
            // The model is asked for last words, unless it has said them and has no other result to tell.
            if closing.is_some() && said.tool_calls.len() == 1 && !said.text.is_empty() {
                self.flush().await;
                return Ok(closing);
            }
        }
    }

    /// Has the model answer once, and streams its words to the line.
    async fn ask(&mut self, transcript: Option<Vec<Message>>, may_call_tools: bool) -> Result<Message, Stop> {
        // The model is not asked if the caller has already moved on. A newer transcript replaces this one.
        if !self.line.inputs.is_empty() || self.line.inputs.is_closed() {
            self.flush().await;
            return Err(Stop::Cut(self.line.inputs.recv().await));
        }
        let (id, is_recorded_by_id) = (Arc::<str>::from(new_id()), transcript.is_none());
        let question = self.prepare(transcript, &id, may_call_tools).await.map_err(|_| Stop::Failed)?;
        let mut text = String::new();
        let streamed = tokio::select! {
            biased;
            input = self.line.inputs.recv() => Err(Stop::Cut(input)),
            streamed = stream(question, &mut text, &self.line.outputs, self.reply_number) => streamed.map_err(|failure| {
                tracing::warn!(call_id = self.call_id, %failure, "the model gave no reply");
                Stop::Failed
            }),
        };
        let mut said = Message::new(Role::Agent, text).with_id(id.clone());
        self.playback.add(&said);
        match streamed {
            Ok((calls, is_recorded)) => {
                said.tool_calls = calls.into();
                let has_content = !said.text.is_empty() || !said.tool_calls.is_empty();
                if has_content && !is_recorded {
                    self.outbox.push(said.clone());
                }
                Ok(said)
            }
            // Otherwise the platform's next transcript says what became of the reply.
            Err(stop) if !is_recorded_by_id => Err(stop),
            Err(stop) => {
                self.outbox
                    .extend((!said.text.is_empty()).then_some(Message { delivery: Delivery::Interrupted, ..said }));
                self.fail_unrun_calls(&id).await;
                self.flush().await;
                Err(stop)
            }
        }
    }

    /// Adds the turn to the call, and prepares the request to the model.
    async fn prepare(
        &mut self,
        transcript: Option<Vec<Message>>,
        id: &Arc<str>,
        may_call_tools: bool,
    ) -> Result<Question> {
        self.service.throttle(&self.tenant, Traffic::Calls)?;
        let update = Update { tools: Some(self.agent.conversation.definitions()), ..Update::default() };
        let options = Options {
            stream: true,
            max_tokens: Some(self.agent.policy.reply_tokens),
            tool_choice: (!may_call_tools).then_some(ToolChoice::None),
            ..Options::default()
        };
        let generation = Generation { options, ..Generation::default() };
        if let Some(transcript) = transcript {
            self.flush().await;
            let turn = Turn { messages: Messages::Resent(transcript), update, ..Turn::default() };
            let taken = self.service.take_chat(&self.tenant, &self.call_id, &self.new_call, &turn, generation).await;
            return Ok(self.settle(taken)?.1);
        }
        let turn = Turn { update, ..Turn::from(self.outbox.clone()) };
        let request = ReplyRequest { turn, preview: false, reply_id: id.clone(), generation };
        let taken = self.service.take_response(&self.tenant, &self.call_id, request).await;
        match self.settle(taken)? {
            (_, ReplySource::Ask(question)) => Ok(*question),
            (_, ReplySource::Repeat(_)) => Err(Error::Internal("a new reply's id is in use")),
        }
    }

    /// A reply may be cut off just as it is recorded. Its tool calls would then seem to be running for ever.
    async fn fail_unrun_calls(&mut self, reply_id: &str) {
        if let Ok(CallView::Live { call, .. }) = self.service.get_call(&self.tenant, &self.call_id).await {
            let reply = call.messages().rfind(|message| message.id.as_deref() == Some(reply_id));
            let calls = reply.iter().flat_map(|reply| &reply.tool_calls);
            self.outbox.extend(calls.map(|call| tools::failure(call, "interrupted_by_caller")));
        }
    }

    async fn run_tools(&self, calls: &[ToolCall]) -> Vec<Message> {
        let Ok(CallView::Live { party, .. }) = self.service.get_call(&self.tenant, &self.call_id).await else {
            return calls.iter().map(|call| tools::failure(call, "unavailable")).collect();
        };
        // An endpoint learns who is calling from here, and need not trust the model's arguments.
        let about = json!({
            "id": self.call_id,
            "tenant": self.tenant.name,
            "agent": self.agent.name,
            "phone": party.identity.phone,
            "customer_id": party.identity.customer_id,
            "verified": party.is_vouched(),
        });
        join_all(calls.iter().map(|call| self.run_tool(call, &about))).await
    }

    async fn run_tool(&self, call: &ToolCall, about: &serde_json::Value) -> Message {
        match self.agent.conversation.effect_of(&call.name) {
            Some(Effect::Post(endpoint)) => self.tool_client.run(endpoint, call, about, &self.agent.policy).await,
            Some(Effect::Close(_)) => tools::result(call, ActionStatus::Done, json!({"status": "ok"}).to_string()),
            None => tools::failure(call, "no_such_tool"),
        }
    }

    /// Leaves the call after the agent's last words, unless the caller speaks first.
    async fn close(&mut self, closing: Closing) -> Option<Input> {
        if self.line.turn_taking == TurnTaking::Callmem {
            self.send(Output::Pause);
            tokio::select! {
                biased;
                input = self.line.inputs.recv() => {
                    self.cancel_closing().await;
                    return input;
                }
                () = sleep_until(self.playback.ends_at()) => {}
            }
            self.closing_call = None;
            // What the caller says from now on is not for this agent.
            self.line.inputs.close();
        }
        self.send(Output::Close(closing));
        None
    }
}

/// Sends the model's words to the line, and adds them to `text`. Returns its tool calls, and whether it was recorded.
async fn stream(
    question: Question,
    text: &mut String,
    outputs: &UnboundedSender<(u64, Output)>,
    reply_number: u64,
) -> Result<(Vec<ToolCall>, bool), Failure> {
    let (mut answer, mut reply) = (question.ask().await?, Reply::default());
    // Only the usage follows the finish, and the caller must not wait for it.
    while reply.finish.is_none()
        && let Some(event) = answer.next().await.transpose()?
    {
        event.deltas.iter().for_each(|delta| reply.add(delta));
        let words: String = event.deltas.iter().filter_map(Delta::speech).collect();
        if !words.is_empty() {
            text.push_str(&words);
            outputs.send((reply_number, Output::Text(words))).ok();
        }
    }
    Ok((reply.tool_calls(), answer.conclusion().recorded.is_some()))
}
