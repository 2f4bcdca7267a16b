//! The handles by which a live call owns its background jobs. Dropping a handle cancels its job.

use std::sync::Arc;

use tokio::sync::OnceCell;
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::call::Call;
use crate::llm::jobs::{self, Handover};
use crate::review::{Operation, Review};
use crate::summary::Line;

/// How many goodbyes in one call start a draft, which reads the whole transcript.
const CLOSING_DRAFTS_MAX: u8 = 2;

/// The jobs of one in-memory copy of a call.
#[derive(Default)]
pub struct JobHandles {
    summary: Option<DropGuard>,
    review: Option<DropGuard>,
    /// The light model has been shown the messages before this position.
    reviewed_count: usize,
    draft: Option<(Arc<DraftSlot>, DropGuard)>,
    closing_drafts: u8,
    /// The provider's key that came with the call's latest request. It is never stored.
    client_key: Option<String>,
}

/// Holds the light model's draft of a call's record, so that concurrent requests to end the call share one draft.
pub struct DraftSlot {
    /// What the draft is made from.
    pub review: Review,
    pub cancelled: CancellationToken,
    /// It holds `None` if the model failed.
    pub draft: OnceCell<Option<Draft>>,
}

/// The light model's last word on a call.
pub struct Draft {
    pub handover: Handover,
    pub operations: Vec<Operation>,
}

impl JobHandles {
    pub fn set_client_key(&mut self, key: Option<String>) {
        self.client_key = key;
    }

    pub fn client_key(&self) -> Option<String> {
        self.client_key.clone()
    }

    /// Registers a summary job that reads up to the position `message_count`, and cancels the previous one.
    pub fn begin_summary(&mut self, cancelled: CancellationToken, message_count: usize) {
        (self.summary, self.reviewed_count) = (Some(cancelled.drop_guard()), message_count);
    }

    pub fn cancel_summary(&mut self) {
        self.summary = None;
    }

    /// The position at which the next review would start. `None` while one is running.
    pub fn next_review_start(&self) -> Option<usize> {
        self.review.is_none().then_some(self.reviewed_count)
    }

    /// Registers a review that reads up to the position `message_count`.
    pub fn begin_review(&mut self, cancelled: CancellationToken, message_count: usize) {
        (self.review, self.reviewed_count) = (Some(cancelled.drop_guard()), message_count);
    }

    pub fn end_review(&mut self) {
        self.review = None;
    }

    pub fn mark_reviewed(&mut self, message_count: usize) {
        self.reviewed_count = message_count;
    }

    /// Counts a draft that a goodbye starts. Returns false if the call has had its share.
    pub fn take_closing_draft(&mut self) -> bool {
        let is_allowed = self.closing_drafts < CLOSING_DRAFTS_MAX;
        self.closing_drafts += u8::from(is_allowed);
        is_allowed
    }

    /// The draft, unless `call` has had an amendment since, or anything more than goodbyes.
    pub fn draft_for(&self, call: &Call) -> Option<&Arc<DraftSlot>> {
        let (slot, _) = self.draft.as_ref()?;
        let adds_nothing = |line: &Line| {
            let index = line.index as usize;
            call.is_courtesy(index)
                || (jobs::is_farewell(&line.text, &slot.review.locale) && !call.has_facts_since(index))
        };
        call.transcript(0).strip_prefix(&slot.review.transcript[..])?.iter().all(adds_nothing).then_some(slot)
    }

    /// Registers a draft, and cancels the previous one.
    pub fn begin_draft(&mut self, review: Review, cancelled: CancellationToken) -> Arc<DraftSlot> {
        let slot = Arc::new(DraftSlot { review, cancelled: cancelled.clone(), draft: OnceCell::new() });
        self.draft = Some((slot.clone(), cancelled.drop_guard()));
        slot
    }

    pub fn cancel_draft(&mut self) {
        self.draft = None;
    }
}
