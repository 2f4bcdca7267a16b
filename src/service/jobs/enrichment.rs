//! Has the light model read a batch of messages for facts that the rules missed.

use super::Jobs;
use crate::call::{Call, Update};
use crate::llm::jobs::{self, Material};
use crate::service::calls::{CallKey, LiveCall};
use crate::speech::Fact;
use crate::summary::Line;

impl Jobs {
    pub(super) fn start_enrichment(&self, key: &CallKey, live: &mut LiveCall) {
        let (batch, count) = (live.agent().enrich_every_messages, live.call().messages().len());
        let is_due = |start: &usize| batch > 0 && count.saturating_sub(*start) >= batch;
        let Some(start) = live.jobs_mut().next_enrichment_start().filter(is_due) else { return };
        let Some(job) = self.new_job(key, live) else { return };
        // A job reads three batches at most, so that a call that was just loaded is not read again from its start.
        let from = start.max(count.saturating_sub(batch.saturating_mul(3)));
        let (transcript, locale) = (live.call().transcript(from), live.call().setting().locale.clone());
        live.jobs_mut().begin_enrichment(job.cancelled.clone(), count);
        tokio::spawn(async move {
            let material =
                Material { locale: &locale, summary: None, transcript: &transcript, known: &job.known_values };
            let work = jobs::enrich(&job.shared.gateway, &job.route, material);
            let found = job.run("enrichment", job.shared.config.limits.job_deadline(), work).await;
            job.apply_result(|live| {
                live.jobs_mut().end_enrichment();
                add_facts(live.call_mut(), found.unwrap_or_default().facts, &transcript, from);
            })
            .await;
        });
    }
}

/// Adds the model's facts to the call.
///
/// A fact is dropped if its message has changed since the model read it, or if that message already has a fact of the
/// same kind.
fn add_facts(call: &mut Call, mut facts: Vec<Fact>, read: &[Line], from: usize) {
    let current = call.transcript(from);
    facts.retain(|fact| {
        let line = read.iter().find(|line| Some(line.index) == fact.message);
        line.is_some_and(|line| current.contains(line))
            && !call.all_facts().any(|known| (known.kind, known.message) == (fact.kind, fact.message))
    });
    // Half of the limit is kept for the platform's own facts.
    let room = (call.policy().limits.added_facts / 2).saturating_sub(call.added_fact_count());
    facts.truncate(room);
    if let Err(error) = call.update(Update { facts, ..Update::default() }) {
        tracing::debug!(%error, "a model's facts were not added");
    }
}
