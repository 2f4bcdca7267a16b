//! Has the light model edit the memory between compactions, so that those who read the call find it up to date.

use super::Jobs;
use crate::call::{Call, Level};
use crate::llm::jobs;
use crate::service::calls::{CallKey, LiveCall};

/// How many unread messages justify a request at a quiet moment, and at any moment that is not delicate.
const UNREAD_WHEN_QUIET: usize = 16;
const UNREAD_MAX: usize = 32;

/// How many messages the model is shown again, so that it knows what the first new one answers.
const CONTEXT_MESSAGES: usize = 4;

impl Jobs {
    pub(super) fn start_review(&self, key: &CallKey, live: &mut LiveCall, level: Level) {
        let (batch, count) = (live.agent().enrich_every_messages, live.call().messages().len());
        let Some(start) = live.jobs_mut().next_review_start() else { return };
        let (call, unread) = (live.call(), count.saturating_sub(start));
        let is_closing = unread > 0 && is_closing(call);
        let is_due = match level {
            _ if is_closing => true,
            Level::Low => unread >= UNREAD_WHEN_QUIET,
            Level::Normal => unread >= UNREAD_MAX,
            Level::High => false,
        };
        let enriches = batch > 0 && unread >= batch;
        let is_due = is_due && (call.field_schema().is_some() || call.has_facts_since(start));
        if (is_closing && self.start_closing_draft(key, live)) || !(is_due || enriches) {
            return;
        }
        let Some(job) = self.new_job(key, live) else { return };
        // A call that was just loaded is not read again from its start.
        let earliest = count.saturating_sub(batch.max(UNREAD_MAX).saturating_mul(3));
        let review = live.call().review(start.saturating_sub(CONTEXT_MESSAGES).max(earliest));
        live.jobs_mut().begin_review(job.cancelled.clone(), count);
        tokio::spawn(async move {
            let editor = job.editor(&review);
            let operations = job.run("review", job.shared.config.limits.job_deadline(), editor.edit(batch > 0)).await;
            job.apply_result(|live| {
                live.jobs_mut().end_review();
                live.apply_review(&review, operations.unwrap_or_default());
            })
            .await;
        });
    }
}

/// Whether either side has just said goodbye.
fn is_closing(call: &Call) -> bool {
    let spoken =
        call.messages().rev().take(2).filter(|message| !message.role.is_operator() && message.tool_call_id.is_none());
    spoken.into_iter().any(|message| jobs::is_farewell(&message.text, &call.setting().locale))
}
