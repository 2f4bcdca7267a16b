//! The summary of the turns that are to leave the prompt.

use crate::call::{Outcome, Step, SummaryJob};
use crate::llm::jobs;
use crate::service::Service;
use crate::service::cache::Key;
use crate::service::live::Live;

impl Service {
    pub(super) fn start_summary(&self, key: &Key, live: &mut Live, outcome: &mut Outcome) {
        if outcome.compaction.step == Step::Forced {
            live.jobs.summary = None;
        }
        let Some(SummaryJob { coverage, request }) = outcome.summary_job.take() else { return };
        let Some((job, guard)) = self.job(key, live) else { return };
        live.jobs.summary = Some(guard);
        tokio::spawn(async move {
            let work = jobs::summarise(&job.service.gateway, &job.route, &request, &job.known);
            let summary = job.run("summary", job.service.config.limits.job_deadline(), work).await;
            job.hand_back(|live| {
                let verdict: &str = live.call.summarised(coverage, summary).into();
                tracing::debug!(verdict, "a summary came back");
            })
            .await;
        });
    }
}
