//! Turns from a client that repeats its caller and its whole history in every request, as OpenAI's clients do.

use std::sync::Arc;

use super::question::Question;
use super::reply_slot::ReplySlot;
use super::{Completions, Generation, temporary_call, with_memory_tools};
use crate::call::{Call, Delivery, Message, Messages, Role, Turn};
use crate::config::{Agent, Tenant};
use crate::heavy;
use crate::profile::Identity;
use crate::service::Result;
use crate::service::calls::{CallKey, LiveCall, NewCall, WritePolicy};
use crate::service::lifecycle::AnsweredTurn;
use crate::speech;
use crate::telemetry::Purpose;

impl Completions {
    /// Adds a resent turn to its call, starting the call if this is its first turn.
    ///
    /// `turn` runs again if the call is reloaded. The reply is recorded under `reply_id`, if there is one.
    pub async fn prepare_chat(
        &self,
        tenant: &Tenant,
        call_id: &str,
        new: &NewCall,
        turn: impl Fn(&Call) -> Turn,
        reply_id: Option<Arc<str>>,
        mut generation: Generation,
    ) -> Result<(AnsweredTurn, Question)> {
        let key = CallKey::parse(tenant, call_id)?;
        let mut lock = self.committer.lock(&key).await;
        // The first turn waits longer, so that the greeting can use the caller's profile.
        let policy = match lock.is_empty() && !new.party.identity.is_empty() {
            true => WritePolicy::for_profile_lookup(&self.config.limits),
            false => WritePolicy::for_turn(&self.config.limits),
        };
        self.calls.start_if_absent(tenant, &mut lock, new)?;
        let make_turn = |live: &mut LiveCall| {
            self.merge_caller(&key, live, new)?;
            live.jobs_mut().set_client_key(generation.api_key.clone());
            let window_tokens = self.window_for(live.agent(), &generation.options);
            Ok(Turn { window_tokens, ..with_memory_tools(without_lost_messages(turn(live.call()), live), live) })
        };
        let answered = self.calls.commit_turn(&mut lock, policy, false, make_turn).await?;
        let live = lock.loaded()?;
        let (guards, slot) = (live.call().guards(), ReplySlot::reserve(&self.committer, &key, live, reply_id));
        let is_whole = !live.has_lost_history() && !live.call().is_blind();
        generation.options.message_fields.show_text_if(|| is_whole && !live.call().has_had_secrets());
        let observer = Some(self.telemetry.observer(&key, live, Purpose::Answer));
        let question =
            self.question(live.agent(), &answered.outcome, guards, slot, Generation { observer, ..generation });
        Ok((answered, question))
    }

    /// Builds a prompt from a resent history alone. The real call may be in a payment, so it is masked as if it were.
    pub fn prepare_unstored_chat(&self, agent: &Agent, locale: &str, turn: Turn, how: Generation) -> Result<Question> {
        let mut call = temporary_call(agent, locale);
        call.set_blind(true);
        let mut turn = Turn { window_tokens: self.window_for(agent, &how.options), ..turn };
        turn.update.instructions.get_or_insert_with(|| agent.instructions.clone());
        let outcome = heavy::analyse(call.bytes_to_ingest(&turn), || call.turn(turn))?;
        Ok(self.unstored_question(agent, &outcome, call, how))
    }

    /// A request may omit the caller or add identifiers for the same caller. It is refused if it names another caller.
    fn merge_caller(&self, key: &CallKey, live: &mut LiveCall, new: &NewCall) -> Result<()> {
        let (given, known) = (&new.party.identity, &live.caller().identity);
        if given.is_empty() || given == known {
            return Ok(());
        }
        let merged = Identity {
            phone: known.phone.clone().or(given.phone.clone()),
            customer_id: known.customer_id.clone().or(given.customer_id.clone()),
            ..known.clone()
        };
        let agrees = |given: &Option<String>, merged| given.is_none() || given == merged;
        // A call that has lost its history may not know its caller any more, so its row in the store decides.
        if live.has_lost_history()
            || !agrees(&given.phone, &merged.phone)
            || !agrees(&given.customer_id, &merged.customer_id)
        {
            return self.calls.rejoin(key, live, new);
        }
        live.identify(merged, new.party.verified.or(live.caller().verified));
        Ok(())
    }
}

/// Removes what was said before the caller was erased. The client still has it, and must not bring it back.
fn without_lost_messages(mut turn: Turn, live: &LiveCall) -> Turn {
    // A client that sends only its new messages may be unable to send the rest, so those are answered alone.
    turn.continues_from.take_if(|id| live.has_lost_history() && live.call().reply_position(id).is_none());
    if turn.continues_from.is_some() {
        return turn;
    }
    if let (true, Messages::Resent(resent)) = (live.is_erased(), &mut turn.messages) {
        let is_caller = |message: &Message| message.role == Role::Caller && message.delivery != Delivery::Withdrawn;
        let kept: Vec<_> = live.call().messages().filter(|message| is_caller(message)).collect();
        let latest = || resent.iter().enumerate().rev().filter(|(_, message)| is_caller(message));
        let is_first_kept = |(_, message): &(usize, &Message)| {
            kept.first().is_some_and(|first| speech::same_but_for_masks(&first.text, &message.text))
        };
        let start = latest().take(kept.len() + 1).filter(is_first_kept).last().or_else(|| latest().next());
        let start = start.map_or(resent.len(), |(position, _)| position);
        resent.drain(..start);
    }
    turn
}
