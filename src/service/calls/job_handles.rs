//! The handles by which a live call owns its background jobs. Dropping a handle cancels its job.

use std::sync::Arc;

use tokio::sync::OnceCell;
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::llm::jobs::RecordDraft;
use crate::summary::Line;

/// The jobs of one in-memory copy of a call.
#[derive(Default)]
pub struct JobHandles {
    summary: Option<DropGuard>,
    enrichment: Option<DropGuard>,
    /// The messages before this position have been sent to the light model for enrichment.
    enriched_count: usize,
    draft: Option<(Arc<DraftSlot>, DropGuard)>,
}

/// Holds the light model's draft of a call's record, so that concurrent requests to end the call share one draft.
pub struct DraftSlot {
    /// The transcript that the draft is made from.
    pub transcript: Vec<Line>,
    pub cancelled: CancellationToken,
    /// It holds `None` if the model failed.
    pub draft: OnceCell<Option<RecordDraft>>,
}

impl JobHandles {
    /// Registers a summary job, and cancels the previous one.
    pub fn begin_summary(&mut self, cancelled: CancellationToken) {
        self.summary = Some(cancelled.drop_guard());
    }

    pub fn cancel_summary(&mut self) {
        self.summary = None;
    }

    /// The position at which the next enrichment would start. `None` while one is running.
    pub fn next_enrichment_start(&self) -> Option<usize> {
        self.enrichment.is_none().then_some(self.enriched_count)
    }

    /// Registers an enrichment job that reads up to the position `message_count`.
    pub fn begin_enrichment(&mut self, cancelled: CancellationToken, message_count: usize) {
        (self.enrichment, self.enriched_count) = (Some(cancelled.drop_guard()), message_count);
    }

    pub fn end_enrichment(&mut self) {
        self.enrichment = None;
    }

    pub fn draft_slot(&self) -> Option<&Arc<DraftSlot>> {
        self.draft.as_ref().map(|(slot, _)| slot)
    }

    /// Returns the slot for a draft of this transcript. A draft of any other transcript is cancelled.
    pub fn draft_slot_for(&mut self, transcript: Vec<Line>, cancelled: CancellationToken) -> Arc<DraftSlot> {
        if let Some(slot) = self.draft_slot().filter(|slot| slot.transcript == transcript) {
            return slot.clone();
        }
        let slot = Arc::new(DraftSlot { transcript, cancelled: cancelled.clone(), draft: OnceCell::new() });
        self.draft = Some((slot.clone(), cancelled.drop_guard()));
        slot
    }
}
