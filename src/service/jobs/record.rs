//! Has the light model draft a call's record. This happens before the call is ended, and without holding its lock.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::timeout;

use super::{Job, Jobs};
use crate::call::{Call, Turn};
use crate::llm::jobs::JobError;
use crate::profile::OpenItem;
use crate::service::calls::{CallKey, Draft, DraftSlot, IfIdle, LiveCall};
use crate::summary::Summary;

struct DraftJob {
    job: Job,
    slot: Arc<DraftSlot>,
    /// Another request, or the caller's goodbye, has already started this draft.
    is_shared: bool,
    with_health: bool,
    open_items: Vec<OpenItem>,
    /// The summary that the rules make of the call.
    brief: Summary,
}

impl Jobs {
    /// Drafts the record of a call that is about to end with the messages in `last`, if its agent has a light model.
    ///
    /// The draft is kept with the live call, which builds its record from it.
    pub async fn draft_record(&self, key: &CallKey, last: &Turn) {
        let config = &self.0.config;
        if config.agents().all(|agent| agent.light_model.is_none()) {
            return;
        }
        let deadline = config.limits.record_deadline();
        match timeout(config.limits.load_deadline(), self.prepare_draft(key, last)).await {
            Ok(Some(draft)) if draft.is_shared => drop(timeout(deadline, draft.run(deadline)).await),
            Ok(Some(draft)) => drop(draft.run(deadline).await),
            _ => {}
        }
    }

    /// Starts the draft when someone says goodbye, so that the memory is final by the hang-up and ending the call need
    /// not wait. Returns whether a draft now covers the call.
    pub(super) fn start_closing_draft(&self, key: &CallKey, live: &mut LiveCall) -> bool {
        if live.current_draft().is_some() {
            return true;
        }
        if live.leaves_no_record() || !live.jobs_mut().take_closing_draft() {
            return false;
        }
        let call = live.call().clone();
        let Some(draft) = self.new_draft(key, live, &call) else { return false };
        live.jobs_mut().mark_reviewed(call.messages().len());
        tokio::spawn(async move {
            let drafted = draft.run(draft.job.shared.config.limits.job_deadline()).await;
            let apply = |live: &mut LiveCall| match drafted {
                Some(drafted) => live.apply_review(&draft.slot.review, drafted.operations.clone()),
                // The end of the call then asks again.
                None => live.jobs_mut().cancel_draft(),
            };
            draft.job.apply_result(apply).await;
        });
        true
    }

    async fn prepare_draft(&self, key: &CallKey, last: &Turn) -> Option<DraftJob> {
        let mut lock = self.0.cache.lock(key).await;
        self.0.loader.load_if_absent(&mut lock, IfIdle::Refuse).await.ok()?;
        let live = lock.get_mut().filter(|live| live.agent().light_model.is_some())?;
        if live.backlog().is_empty() {
            self.0.loader.catch_up(key, live).await.ok();
        }
        let mut ended = live.preview();
        ended.ingest(last.clone()).ok()?;
        if ended.call().transcript(0).is_empty() || ended.leaves_no_record() {
            return None;
        }
        self.new_draft(key, live, ended.call())
    }

    /// Joins the draft that covers `ended`, or starts one in place of any other.
    fn new_draft(&self, key: &CallKey, live: &mut LiveCall, ended: &Call) -> Option<DraftJob> {
        let job = self.new_job(key, live)?;
        let shared = live.jobs_mut().draft_for(ended).cloned();
        let is_shared = shared.is_some();
        let slot = shared.unwrap_or_else(|| live.jobs_mut().begin_draft(ended.review(0), job.cancelled.clone()));
        let job = Job { cancelled: slot.cancelled.clone(), ..job };
        let (with_health, open_items) = (live.agent().privacy.store_health, live.open_items());
        Some(DraftJob { job, slot, is_shared, with_health, open_items, brief: ended.brief() })
    }
}

impl DraftJob {
    async fn run(&self, deadline: Duration) -> Option<&Draft> {
        self.slot.draft.get_or_init(|| self.job.run("record", deadline, self.ask_model())).await.as_ref()
    }

    /// While the transcript is too long for the model, its first half is dropped and the brief is sent in its place.
    async fn ask_model(&self) -> Result<Draft, JobError> {
        let mut review = self.slot.review.clone();
        loop {
            match self.job.editor(&review).hand_over(self.with_health, &self.open_items).await {
                Err(JobError::InputTooLarge) if review.transcript.len() > 1 => {
                    review.transcript.drain(..review.transcript.len() / 2);
                    review.summary = Some(self.brief.clone());
                }
                result => return result.map(|(handover, operations)| Draft { handover, operations }),
            }
        }
    }
}
