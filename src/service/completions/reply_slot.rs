//! The position in a call where a model's reply will be recorded.
//!
//! The call is not locked while the model replies. If the call changes in that time, the reply is not recorded.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use parking_lot::Mutex;

use crate::call::{Call, Message};
use crate::llm::Fitted;
use crate::prompt::{ToolCall, Usage};
use crate::service::calls::{CallKey, Committer, IfIdle, LiveCall, WritePolicy};

#[derive(Clone)]
pub enum ReplySlot {
    /// The reply belongs to a stored call.
    Stored(Arc<Reservation>),
    /// The reply belongs to a temporary call, which is dropped with it.
    Unstored(Arc<Mutex<Call>>),
}

/// The state of a call when its reply was requested.
pub struct Reservation {
    committer: Committer,
    key: CallKey,
    /// Distinguishes two requests to this replica that leave the call in the same state.
    ticket: u64,
    /// With `last_message`, this detects any later turn, even one that another replica took.
    message_count: usize,
    last_message: Option<Message>,
    reply_id: Option<Arc<str>>,
}

impl Reservation {
    fn is_valid(&self, live: &LiveCall) -> bool {
        live.accepts_reply(self.ticket)
            && live.call().messages().len() == self.message_count
            && live.call().messages().next_back() == self.last_message.as_ref()
    }
}

impl ReplySlot {
    /// Reserves the position after the call's last message. Any earlier reservation becomes invalid.
    pub fn reserve(committer: &Committer, key: &CallKey, live: &mut LiveCall, reply_id: Option<Arc<str>>) -> Self {
        static TICKETS: AtomicU64 = AtomicU64::new(0);
        let ticket = TICKETS.fetch_add(1, Ordering::Relaxed);
        live.reserve_reply(ticket);
        Self::Stored(Arc::new(Reservation {
            committer: committer.clone(),
            key: key.clone(),
            ticket,
            message_count: live.call().messages().len(),
            last_message: live.call().messages().next_back().cloned(),
            reply_id,
        }))
    }

    pub fn unstored(call: Call) -> Self {
        Self::Unstored(Arc::new(Mutex::new(call)))
    }

    /// Builds the turn's prompt again for another window. Returns `None` if the call has changed since the turn.
    pub async fn refit(&self, window_tokens: u32) -> Option<Fitted> {
        let refit = |call: &mut Call| call.refit(window_tokens.min(call.policy().window_tokens)).ok();
        let (prompt, tokens) = match self {
            Self::Unstored(call) => refit(&mut call.lock())?,
            Self::Stored(reservation) => {
                let mut lock = reservation.committer.lock(&reservation.key).await;
                refit(lock.get_mut().filter(|live| reservation.is_valid(live))?.call_mut())?
            }
        };
        Some(Fitted { prompt, tokens: tokens.total() })
    }

    /// Runs calls to the memory tools, and returns their results. Returns `None` if the call has changed since the turn.
    pub async fn run_memory_tools(&self, calls: &[ToolCall]) -> Option<Vec<Result<String, &'static str>>> {
        let run = |call: &mut Call| calls.iter().map(|it| call.run_memory_tool(&it.name, &it.arguments)).collect();
        match self {
            Self::Unstored(call) => Some(run(&mut call.lock())),
            Self::Stored(reservation) => {
                let change = |live: &mut LiveCall| Ok(reservation.is_valid(live).then(|| run(live.call_mut())));
                // The caller is waiting for the reply, so the edits are written in the background.
                let policy = WritePolicy { timeout: Duration::ZERO, if_idle: IfIdle::Refuse };
                let mut lock = reservation.committer.lock(&reservation.key).await;
                reservation.committer.commit(&mut lock, policy, change).await.ok()?.0
            }
        }
    }

    /// Adds the reply to the call, and returns whether it is durable. Returns `None` if it was not added.
    pub async fn record(&self, reply: Message) -> Option<bool> {
        let Self::Stored(reservation) = self else { return None };
        let Reservation { committer, key, reply_id, .. } = &**reservation;
        // A reply has no id if its client resends the whole history. It then does not need to wait for the store.
        let timeout = if reply_id.is_some() { committer.limits().write_deadline() } else { Duration::ZERO };
        let reply = Message { id: reply_id.clone(), ..reply };
        let record = |live: &mut LiveCall| match reservation.is_valid(live) {
            true => live.ingest(vec![reply.clone()].into()).map(|_| true),
            false => Ok(false),
        };
        let mut lock = committer.lock(key).await;
        match committer.commit(&mut lock, WritePolicy { timeout, if_idle: IfIdle::Refuse }, record).await {
            Ok((recorded, durable)) => recorded.then_some(durable),
            Err(error) => {
                tracing::debug!(call_id = &*key.call_id, %error, "a reply was not recorded");
                None
            }
        }
    }

    /// Sets the usage of the reply that was recorded here.
    pub async fn set_usage(&self, usage: Usage) {
        let Self::Stored(reservation) = self else { return };
        let Reservation { committer, key, message_count, .. } = &**reservation;
        let set = |live: &mut LiveCall| {
            live.call_mut().set_usage(*message_count, usage);
            Ok(())
        };
        let policy = WritePolicy { timeout: Duration::ZERO, if_idle: IfIdle::Refuse };
        // This fails if the call has ended, and nothing then reads the usage of its messages.
        committer.commit(&mut committer.lock(key).await, policy, set).await.ok();
    }

    /// Records the reply from a spawned task, for use in `Drop`. Outside a runtime it does nothing.
    pub fn record_in_background(&self, reply: Message) {
        if let Self::Stored(reservation) = self
            && tokio::runtime::Handle::try_current().is_ok()
        {
            let slot = self.clone();
            reservation.committer.spawn(async move {
                slot.record(reply).await;
            });
        }
    }
}
