//! What a call makes of a client that repeats everything, its caller and its history, in each request.

use crate::call::{Delivery, Message, Messages, Role, Turn};
use crate::profile::Identity;
use crate::service::cache::Key;
use crate::service::live::Live;
use crate::service::{NewCall, Result, Service};
use crate::speech;

impl Service {
    /// A request may name no caller, or more of the call's own caller, but never another.
    pub(super) fn check_caller(&self, key: &Key, live: &mut Live, new: &NewCall) -> Result<()> {
        let (given, known) = (&new.party.identity, &live.party.identity);
        if given.is_empty() || given == known {
            return Ok(());
        }
        let merged = Identity {
            phone: known.phone.clone().or(given.phone.clone()),
            customer_id: known.customer_id.clone().or(given.customer_id.clone()),
            ..known.clone()
        };
        let agrees = |given: &Option<String>, merged| given.is_none() || given == merged;
        // A call that has lost its history no longer knows its caller, but its row does.
        if live.loss.is_some()
            || !agrees(&given.phone, &merged.phone)
            || !agrees(&given.customer_id, &merged.customer_id)
        {
            return self.rejoin(key, live, new);
        }
        live.identify(merged, new.party.verified.or(live.party.verified));
        Ok(())
    }
}

/// The turn without what was said before the caller was erased, which the client still has and must not bring back.
pub fn since_erasure(turn: &Turn, live: &Live) -> Turn {
    let mut turn = turn.clone();
    if let (true, Messages::Resent(resent)) = (live.is_erased(), &mut turn.messages) {
        let is_caller = |message: &Message| message.role == Role::Caller && message.delivery != Delivery::Withdrawn;
        let kept: Vec<_> = live.call.messages().filter(|message| is_caller(message)).collect();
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
