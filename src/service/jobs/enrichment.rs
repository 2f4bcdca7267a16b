//! Facts that the rules miss, which the model reads from a batch of messages.

use crate::call::{Call, Update};
use crate::llm::jobs::{self, Material};
use crate::service::Service;
use crate::service::cache::Key;
use crate::service::live::Live;
use crate::speech::Fact;
use crate::summary::Line;

impl Service {
    pub(super) fn start_enrichment(&self, key: &Key, live: &mut Live) {
        let (batch, count) = (live.agent.enrich_every_messages, live.call.messages().len());
        if batch == 0 || live.jobs.enrichment.is_some() || count.saturating_sub(live.jobs.enriched) < batch {
            return;
        }
        let Some((job, guard)) = self.job(key, live) else { return };
        // A call that was loaded from its journal is not read again from its start.
        let from = live.jobs.enriched.max(count.saturating_sub(batch.saturating_mul(3)));
        let (transcript, locale) = (live.call.transcript(from), live.call.setting().locale.clone());
        (live.jobs.enrichment, live.jobs.enriched) = (Some(guard), count);
        tokio::spawn(async move {
            let material = Material { locale: &locale, summary: None, transcript: &transcript, known: &job.known };
            let work = jobs::enrich(&job.service.gateway, &job.route, material);
            let found = job.run("enrichment", job.service.config.limits.job_deadline(), work).await;
            job.hand_back(|live| {
                live.jobs.enrichment = None;
                add(&mut live.call, found.unwrap_or_default().facts, &transcript, from);
            })
            .await;
        });
    }
}

/// Adds the facts whose lines still read as they did, and of which the rules have not made the same kind of fact.
fn add(call: &mut Call, mut facts: Vec<Fact>, read: &[Line], from: usize) {
    let now = call.transcript(from);
    facts.retain(|fact| {
        let line = read.iter().find(|line| Some(line.index) == fact.message);
        line.is_some_and(|line| now.contains(line))
            && !call.all_facts().any(|held| (held.kind, held.message) == (fact.kind, fact.message))
    });
    // The other half of the limit is left to the platform's own facts.
    let room = (call.policy().limits.added_facts / 2).saturating_sub(call.added_fact_count());
    facts.truncate(room);
    if let Err(error) = call.update(Update { facts, ..Update::default() }) {
        tracing::debug!(%error, "a model's facts were not added");
    }
}
