//! Collects the usage that a provider sends well after the end of its reply, without holding the reply up.

use tokio::task::JoinHandle;

use super::reply_slot::ReplySlot;
use crate::llm::{ReplyStream, Usage};

/// The usage that the requests behind one reply have not reported yet.
#[derive(Default)]
pub struct LateUsage(Vec<JoinHandle<Option<Usage>>>);

impl LateUsage {
    /// Reads the rest of a finished stream in the background, until the provider's own time-outs.
    pub fn watch(&mut self, stream: &mut ReplyStream) {
        let is_missing = stream.reply().usage.is_none();
        let Some(rest) = stream.take_rest() else { return };
        let reading = tokio::spawn(async { rest.whole().await.ok()?.usage });
        self.0.extend(is_missing.then_some(reading));
    }

    /// If any usage is awaited, starts a task that adds it to `known`, gives the total to the reply that was recorded
    /// in `slot`, and returns that total.
    pub fn total(self, known: Option<Usage>, slot: Option<ReplySlot>) -> Option<JoinHandle<Option<Usage>>> {
        let is_awaited = !self.0.is_empty();
        let add_up = async move {
            let reports = futures_util::future::join_all(self.0).await.into_iter().flatten().flatten();
            let total = reports.reduce(Usage::plus)?.plus(known.unwrap_or_default());
            if let Some(slot) = slot {
                slot.set_usage(total).await;
            }
            Some(total)
        };
        is_awaited.then(|| tokio::spawn(add_up))
    }
}
