//! Has the light model summarise the turns that are about to leave the prompt.

use super::Jobs;
use crate::call::{Outcome, Step, SummaryJob};
use crate::llm::jobs;
use crate::service::calls::{CallKey, LiveCall};

impl Jobs {
    pub(super) fn start_summary(&self, key: &CallKey, live: &mut LiveCall, outcome: &mut Outcome) {
        if outcome.compaction.step == Step::Forced {
            live.jobs_mut().cancel_summary();
        }
        let Some(SummaryJob { coverage, request }) = outcome.summary_job.take() else { return };
        let Some(job) = self.new_job(key, live) else { return };
        live.jobs_mut().begin_summary(job.cancelled.clone());
        tokio::spawn(async move {
            let work = jobs::summarise(&job.shared.gateway, &job.route, &request, &job.known_values);
            let summary = job.run("summary", job.shared.config.limits.job_deadline(), work).await;
            job.apply_result(|live| {
                let verdict: &str = live.call_mut().summarised(coverage, summary).into();
                tracing::debug!(verdict, "a summary came back");
            })
            .await;
        });
    }
}
