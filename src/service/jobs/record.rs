//! Has the light model draft a call's record. This happens before the call is ended, and without holding its lock.

use std::sync::Arc;

use tokio::time::timeout;

use super::{Job, Jobs, fact_values};
use crate::call::Turn;
use crate::llm::jobs::{self, JobError, Material, RecordDraft};
use crate::service::calls::{CallKey, DraftSlot, IfIdle};
use crate::speech::Locale;
use crate::summary::Summary;

struct DraftJob {
    job: Job,
    slot: Arc<DraftSlot>,
    locale: Locale,
    /// The summary that the rules make of the call.
    brief: Summary,
}

impl Jobs {
    /// Drafts the record of a call that is about to end with the messages in `last`, if its agent has a light model.
    ///
    /// The draft is kept with the live call, which adds it to its record.
    pub async fn draft_record(&self, key: &CallKey, last: &Turn) {
        let config = &self.0.config;
        if config.agents().all(|agent| agent.light_model.is_none()) {
            return;
        }
        if let Ok(Some(draft)) = timeout(config.limits.load_deadline(), self.prepare_draft(key, last)).await {
            let run = || draft.job.run("record", config.limits.record_deadline(), draft.ask_model());
            draft.slot.draft.get_or_init(run).await;
        }
    }

    async fn prepare_draft(&self, key: &CallKey, last: &Turn) -> Option<DraftJob> {
        let mut lock = self.0.cache.lock(key).await;
        if lock.is_empty() {
            lock.insert(self.0.loader.load(key, IfIdle::Refuse).await.ok()?);
        }
        let live = lock.get_mut().filter(|live| live.agent().light_model.is_some())?;
        if live.backlog().is_empty() {
            self.0.loader.catch_up(key, live).await.ok();
        }
        let mut ended = live.preview();
        ended.ingest(last.clone()).ok()?;
        let transcript = ended.call().transcript(0);
        if transcript.is_empty() || ended.leaves_no_record() {
            return None;
        }
        let job = self.new_job(key, live)?;
        let slot = live.jobs_mut().draft_slot_for(transcript, job.cancelled.clone());
        let job = Job { known_values: fact_values(ended.call()), cancelled: slot.cancelled.clone(), ..job };
        Some(DraftJob { job, slot, locale: ended.call().setting().locale.clone(), brief: ended.call().brief() })
    }
}

impl DraftJob {
    /// While the transcript is too long for the model, its first half is dropped and the brief is sent in its place.
    async fn ask_model(&self) -> Result<RecordDraft, JobError> {
        let Job { shared, route, known_values: known, .. } = &self.job;
        let mut material = Material { locale: &self.locale, summary: None, transcript: &self.slot.transcript, known };
        loop {
            match jobs::draft_record(&shared.gateway, route, material).await {
                Err(JobError::InputTooLarge) if material.transcript.len() > 1 => {
                    material.transcript = material.transcript.split_at(material.transcript.len() / 2).1;
                    material.summary = Some(&self.brief);
                }
                result => return result,
            }
        }
    }
}
