//! A turn whose messages have ids, answered by the agent's model.

use std::sync::Arc;

use super::seat::Seat;
use super::{Generation, Question};
use crate::call::{Delivery, Message, Messages, Role, Turn};
use crate::config::Tenant;
use crate::service::calls::{check_id, key};
use crate::service::live::Live;
use crate::service::{Answered, Error, Result, Service};
use crate::telemetry::Purpose;

/// A turn, and how it is to be answered.
pub struct Response {
    /// The turn.
    pub turn: Turn,
    /// Keep neither the turn nor the reply.
    pub preview: bool,
    /// The id that the reply is recorded under.
    pub reply_id: Arc<str>,
    /// How the reply is to be generated.
    pub generation: Generation,
}

/// Where the reply to a turn is to come from.
pub enum Replying {
    /// The model.
    Ask(Box<Question>),
    /// The call, which has it from the first time that the request was made.
    Repeat(Message),
}

impl Service {
    /// Takes in a turn that the agent's model is to answer.
    pub async fn take_response(&self, tenant: &Tenant, call_id: &str, asked: Response) -> Result<(Answered, Replying)> {
        let Response { turn, preview, reply_id, mut generation } = asked;
        let key = key(tenant, call_id)?;
        check_id("reply_id", &reply_id)?;
        let options = generation.options.clone();
        let prepare = |live: &mut Live| {
            if live.agent.models.first().is_none_or(|model| model.provider.is_none()) {
                return Err(Error::invalid("turn.call_id", "the call's agent has no model with a provider"));
            }
            let turn = Turn { window_tokens: self.window_beside(&live.agent, &options), ..turn.clone() };
            making_room(turn, live, &reply_id)
        };
        let mut held = self.calls.hold(&key).await;
        let answered = self.take_turn(&key, &mut held, self.turn_terms(), preview, prepare).await?;
        let live = held.live.as_mut().ok_or(Error::Internal("a call was lost from memory"))?;

        generation.options.max_tokens.get_or_insert(answered.outcome.tokens.reply);
        generation.observer = Some(match preview {
            true => self.observer_apart(tenant, &live.agent),
            false => self.observer(&key, live, Purpose::Answer),
        });
        let question = if preview {
            let mut rehearsal = live.rehearsal();
            let turn = prepare(&mut rehearsal)?;
            rehearsal.hear(turn)?;
            self.question_apart(&live.agent, &answered.outcome, rehearsal.call, generation)
        } else if let Some(reply) = named(live, &reply_id).filter(|reply| reply.delivery != Delivery::Withdrawn) {
            return Ok((answered, Replying::Repeat(reply.clone())));
        } else {
            let (guards, seat) = (live.call.guards(), Seat::take(&key, live, Some(reply_id.clone())));
            self.question(&live.agent, &answered.outcome, guards, seat, generation)
        };
        Ok((answered, Replying::Ask(Box::new(question))))
    }
}

fn named<'a>(live: &'a Live, id: &str) -> Option<&'a Message> {
    live.call.messages().rfind(|message| message.id.as_deref() == Some(id))
}

/// Checks the reply's id. A reply that broke off under it gives way, so that a repeated request gets a whole one.
fn making_room(mut turn: Turn, live: &Live, reply_id: &Arc<str>) -> Result<Turn> {
    let Messages::Latest(messages) = &mut turn.messages else { return Ok(turn) };
    let earlier = named(live, reply_id);
    if earlier.is_some_and(|message| message.role != Role::Agent)
        || messages.iter().any(|message| message.id.as_ref() == Some(reply_id))
    {
        return Err(Error::invalid("reply_id", "already names another message"));
    }
    let is_last = |message: &Message| live.call.messages().next_back() == Some(message);
    if earlier.is_some_and(|message| message.delivery == Delivery::Interrupted && is_last(message)) {
        messages
            .push(Message { delivery: Delivery::Withdrawn, ..Message::new(Role::Agent, "") }.with_id(reply_id.clone()));
    }
    Ok(turn)
}
