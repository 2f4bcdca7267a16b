//! Turns from a client that sends only new messages, each with an id, as in the `Respond` RPC.

use std::sync::Arc;

use super::question::Question;
use super::reply_slot::ReplySlot;
use super::{Completions, Generation, with_memory_tools};
use crate::call::{Delivery, Message, Messages, Role, Turn};
use crate::config::Tenant;
use crate::service::calls::{CallKey, LiveCall, WritePolicy, check_id};
use crate::service::lifecycle::AnsweredTurn;
use crate::service::{Error, Result};
use crate::telemetry::Purpose;

/// A turn, and how the model is to answer it.
pub struct ReplyRequest {
    /// The turn.
    pub turn: Turn,
    /// Whether to leave both the turn and the reply out of the call.
    pub preview: bool,
    /// The id that the reply is recorded under.
    pub reply_id: Arc<str>,
    /// How the reply is to be generated.
    pub generation: Generation,
}

/// Where the reply to a turn comes from.
pub enum ReplySource {
    /// The model has to be asked.
    Ask(Box<Question>),
    /// The request is a retry, and the call already has this reply to it.
    Repeat(Message),
}

impl Completions {
    pub async fn prepare_reply(
        &self,
        tenant: &Tenant,
        call_id: &str,
        request: ReplyRequest,
    ) -> Result<(AnsweredTurn, ReplySource)> {
        let ReplyRequest { turn, preview, reply_id, mut generation } = request;
        let key = CallKey::parse(tenant, call_id)?;
        check_id("reply_id", &reply_id)?;
        let options = generation.options.clone();
        let make_turn = |live: &mut LiveCall| {
            if live.agent().models.first().is_none_or(|model| model.provider.is_none()) {
                return Err(Error::invalid("turn.call_id", "the call's agent has no model with a provider"));
            }
            let turn = Turn { window_tokens: self.window_for(live.agent(), &options), ..turn.clone() };
            free_reply_id(with_memory_tools(turn, live), live, &reply_id)
        };
        let mut lock = self.committer.lock(&key).await;
        let policy = WritePolicy::for_turn(&self.config.limits);
        let answered = self.calls.commit_turn(&mut lock, policy, preview, make_turn).await?;
        let live = lock.loaded()?;

        generation.options.max_tokens.get_or_insert(answered.outcome.tokens.reply);
        generation.observer = Some(match preview {
            true => self.telemetry.observer_without_call(tenant, live.agent()),
            false => self.telemetry.observer(&key, live, Purpose::Answer),
        });
        let question = if preview {
            let mut copy = live.preview();
            let turn = make_turn(&mut copy)?;
            copy.ingest(turn)?;
            self.unstored_question(live.agent(), &answered.outcome, copy.into_call(), generation)
        } else if let Some(reply) = find_message(live, &reply_id).filter(|reply| reply.delivery != Delivery::Withdrawn)
        {
            return Ok((answered, ReplySource::Repeat(reply.clone())));
        } else {
            let slot = ReplySlot::reserve(&self.committer, &key, live, Some(reply_id.clone()));
            self.question(live.agent(), &answered.outcome, live.call().guards(), slot, generation)
        };
        Ok((answered, ReplySource::Ask(Box::new(question))))
    }
}

fn find_message<'a>(live: &'a LiveCall, id: &str) -> Option<&'a Message> {
    live.call().messages().rfind(|message| message.id.as_deref() == Some(id))
}

/// Checks that no other message has the reply's id.
///
/// If the call ends with an interrupted reply that has this id, the turn withdraws it so that a retry can replace it.
fn free_reply_id(mut turn: Turn, live: &LiveCall, reply_id: &Arc<str>) -> Result<Turn> {
    let Messages::Latest(messages) = &mut turn.messages else { return Ok(turn) };
    let earlier = find_message(live, reply_id);
    if earlier.is_some_and(|message| message.role != Role::Agent)
        || messages.iter().any(|message| message.id.as_ref() == Some(reply_id))
    {
        return Err(Error::invalid("reply_id", "already names another message"));
    }
    let is_last = |message: &Message| live.call().messages().next_back() == Some(message);
    if earlier.is_some_and(|message| message.delivery == Delivery::Interrupted && is_last(message)) {
        messages
            .push(Message { delivery: Delivery::Withdrawn, ..Message::new(Role::Agent, "") }.with_id(reply_id.clone()));
    }
    Ok(turn)
}
