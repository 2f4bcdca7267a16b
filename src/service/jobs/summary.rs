//! Has the light model write notes on the turns that are about to leave the prompt, and edit the memory.

use super::Jobs;
use crate::call::{Outcome, Step, SummaryJob};
use crate::service::calls::{CallKey, LiveCall};

impl Jobs {
    pub(super) fn start_summary(&self, key: &CallKey, live: &mut LiveCall, outcome: &mut Outcome) {
        if outcome.compaction.step == Step::Forced {
            live.jobs_mut().cancel_summary();
        }
        let Some(SummaryJob { coverage, request }) = outcome.summary_job.take() else { return };
        let Some(job) = self.new_job(key, live) else { return };
        let review = live.call().review_for(&request);
        let count = live.call().messages().len();
        live.jobs_mut().begin_summary(job.cancelled.clone(), count);
        tokio::spawn(async move {
            let editor = job.editor(&review);
            let work = editor.summarise(request.tokens_max);
            let (summary, operations) = job.run("summary", job.shared.config.limits.job_deadline(), work).await.unzip();
            job.apply_result(|live| {
                // The edits come first, so that the memory that is swapped in with the notes has them.
                live.apply_review(&review, operations.unwrap_or_default());
                let verdict: &str = live.call_mut().summarised(coverage, summary).into();
                tracing::debug!(verdict, "a summary came back");
            })
            .await;
        });
    }
}
