//! A reply's place in its call. The call is not locked while the model speaks, so the place may be lost.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use parking_lot::Mutex;

use crate::call::{Call, Message};
use crate::llm::Fitted;
use crate::service::Service;
use crate::service::cache::Key;
use crate::service::live::Live;
use crate::service::loading::IfIdle;
use crate::service::session::Terms;

#[derive(Clone)]
pub enum Seat {
    /// In a call that the service keeps.
    Kept(Arc<Place>),
    /// In a call that is thrown away with the reply.
    Apart(Arc<Mutex<Call>>),
}

pub struct Place {
    key: Key,
    /// Tells apart two requests to this replica that leave the call the same.
    ticket: u64,
    /// How the call stood. This shows any turn since, even one that another replica took.
    message_count: usize,
    last_message: Option<Message>,
    reply_id: Option<Arc<str>>,
}

impl Place {
    fn is_open(&self, live: &Live) -> bool {
        live.reply_ticket.is_none_or(|latest| latest == self.ticket)
            && live.call.messages().len() == self.message_count
            && live.call.messages().next_back() == self.last_message.as_ref()
    }
}

impl Seat {
    /// Takes the place after the call's last message, from any earlier reply that had it.
    pub fn take(key: &Key, live: &mut Live, reply_id: Option<Arc<str>>) -> Self {
        static TICKETS: AtomicU64 = AtomicU64::new(0);
        let ticket = *live.reply_ticket.insert(TICKETS.fetch_add(1, Ordering::Relaxed));
        let (message_count, last_message) = (live.call.messages().len(), live.call.messages().next_back().cloned());
        Self::Kept(Arc::new(Place { key: key.clone(), ticket, message_count, last_message, reply_id }))
    }

    pub fn apart(call: Call) -> Self {
        Self::Apart(Arc::new(Mutex::new(call)))
    }

    /// The turn's prompt for another window, unless the call has moved on.
    pub async fn refit(&self, service: &Service, window_tokens: u32) -> Option<Fitted> {
        let refit = |call: &mut Call| call.refit(window_tokens.min(call.policy().window_tokens)).ok();
        let (prompt, tokens) = match self {
            Self::Apart(call) => refit(&mut call.lock())?,
            Self::Kept(place) => {
                let mut held = service.calls.hold(&place.key).await;
                refit(&mut held.live.as_mut().filter(|live| place.is_open(live))?.call)?
            }
        };
        Some(Fitted { prompt, tokens: tokens.total() })
    }

    /// Records the reply if it still has its place, and then tells whether that is durable.
    pub async fn record(&self, service: &Service, reply: Message) -> Option<bool> {
        let Self::Kept(place) = self else { return None };
        // A reply without an id is for a client that will resend it, and so need not wait for the store.
        let patience = if place.reply_id.is_some() { service.turn_terms().patience } else { Duration::ZERO };
        let reply = Message { id: place.reply_id.clone(), ..reply };
        let record = |live: &mut Live| match place.is_open(live) {
            true => live.hear(vec![reply.clone()].into()).map(|_| true),
            false => Ok(false),
        };
        let mut held = service.calls.hold(&place.key).await;
        match service.play(&place.key, &mut held, Terms { patience, if_idle: IfIdle::Refuse }, record).await {
            Ok((recorded, durable)) => recorded.then_some(durable),
            Err(error) => {
                tracing::debug!(call_id = &*place.key.call_id, %error, "a reply was not recorded");
                None
            }
        }
    }
}
