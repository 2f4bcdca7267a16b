//! The model's part of a call's record. It is drafted before the call is ended, with no lock held.

use std::sync::Arc;

use tokio::sync::OnceCell;
use tokio::time::timeout;

use super::Job;
use crate::call::Turn;
use crate::llm::jobs::{self, JobError, Material, RecordDraft};
use crate::profile::{CallRecord, FollowUp, Remember, Satisfaction};
use crate::service::Service;
use crate::service::cache::Key;
use crate::service::live::Live;
use crate::service::loading::IfIdle;
use crate::speech::{Kind, Locale, Source};
use crate::summary::{Line, Summary};

/// A draft, made once however many requests end the call.
pub struct Drafting {
    job: Job,
    locale: Locale,
    transcript: Vec<Line>,
    brief: Summary,
    draft: OnceCell<Option<RecordDraft>>,
}

impl Service {
    /// Has the light model, if there is one, draft the record of a call that is about to end on these words.
    pub(in crate::service) async fn draft_record(&self, key: &Key, last: &Turn) {
        if self.config.agents().all(|agent| agent.light_model.is_none()) {
            return;
        }
        if let Ok(Some(drafting)) = timeout(self.config.limits.load_deadline(), self.drafting(key, last)).await {
            let deadline = self.config.limits.record_deadline();
            drafting.draft.get_or_init(|| drafting.job.run("record", deadline, drafting.ask())).await;
        }
    }

    async fn drafting(&self, key: &Key, last: &Turn) -> Option<Arc<Drafting>> {
        let mut held = self.calls.hold(key).await;
        let live = match &mut *held.live {
            Some(live) => live,
            empty => empty.insert(self.load(key, IfIdle::Refuse).await.ok()?),
        };
        live.agent.light_model.as_ref()?;
        if live.backlog.is_empty() {
            self.catch_up(key, live).await.ok();
        }
        let mut ended = live.rehearsal();
        ended.hear(last.clone()).ok()?;
        let transcript = ended.call.transcript(0);
        if transcript.is_empty() || leaves_no_record(&ended) {
            return None;
        }
        if live.jobs.record.as_ref().is_none_or(|(drafting, _)| drafting.transcript != transcript) {
            let (job, guard) = self.job(key, live)?;
            let job = Job { known: super::values(&ended.call), ..job };
            let (locale, brief) = (ended.call.setting().locale.clone(), ended.call.brief());
            live.jobs.record =
                Some((Arc::new(Drafting { job, locale, transcript, brief, draft: OnceCell::new() }), guard));
        }
        live.jobs.record.as_ref().map(|(drafting, _)| drafting.clone())
    }
}

fn leaves_no_record(live: &Live) -> bool {
    live.is_erased()
        || live.agent.privacy.remember == Remember::Never
        || live.refuses_memory()
        || live.past.as_ref().is_some_and(|past| past.candidates.objection.is_some())
}

impl Drafting {
    /// If the call is too long for the model, the built-in brief stands for its start.
    async fn ask(&self) -> Result<RecordDraft, JobError> {
        let Job { service, route, known, .. } = &self.job;
        let mut material = Material { locale: &self.locale, summary: None, transcript: &self.transcript, known };
        loop {
            match jobs::draft_record(&service.gateway, route, material).await {
                Err(JobError::InputTooLarge) if material.transcript.len() > 1 => {
                    material.transcript = material.transcript.split_at(material.transcript.len() / 2).1;
                    material.summary = Some(&self.brief);
                }
                result => return result,
            }
        }
    }
}

impl Live {
    /// Adds the model's draft to the built-in record, unless more was said since. Nothing of the record is lost.
    pub fn with_draft(&self, mut record: CallRecord) -> CallRecord {
        let current = self.jobs.record.as_ref().filter(|(drafting, _)| drafting.transcript == self.call.transcript(0));
        let Some(draft) = current.and_then(|(drafting, _)| drafting.draft.get()?.clone()) else { return record };

        let stated = self.call.facts().find(|fact| fact.kind == Kind::Reason && fact.source != Source::Profile);
        if !draft.reason.trim().is_empty() && stated.is_none_or(|fact| fact.source != Source::Host) {
            record.facts.extend(stated.cloned());
            record.reason = Some(draft.reason);
        }
        record.satisfaction = match draft.satisfaction {
            jobs::Satisfaction::Positive => Some(Satisfaction::Positive),
            jobs::Satisfaction::Neutral => Some(Satisfaction::Neutral),
            jobs::Satisfaction::Negative => Some(Satisfaction::Negative),
            jobs::Satisfaction::Unknown => record.satisfaction,
        };
        for text in draft.decisions {
            if is_new(&text, record.decisions.iter()) {
                record.decisions.push(text);
            }
        }
        for text in draft.follow_ups {
            if is_new(&text, record.follow_ups.iter().map(|follow_up| &follow_up.text)) {
                let follow_up = FollowUp { id: String::new(), text, source: Source::Agent, due: None, closed_at: None };
                record.follow_ups.push(follow_up);
            }
        }
        record
    }
}

/// Whether a note says something that is not already held in other words.
fn is_new<'a>(note: &str, mut held: impl Iterator<Item = &'a String>) -> bool {
    !note.trim().is_empty() && !held.any(|text| crate::similarity::share_most_words(note, text, 4))
}
