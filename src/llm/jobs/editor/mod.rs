//! The light model as the memory's editor. One request returns operations on the memory, and with them the notes that
//! replace a transcript or the handover for the next call.

mod handover;
mod notes;
mod operations;
mod request;

pub use handover::{Handover, Promise};
use request::Task;

use super::JobError;
use super::grounding::Evidence;
use crate::llm::{Gateway, Route};
use crate::profile::OpenItem;
use crate::review::{Operation, Review};
use crate::summary::Summary;

/// A model, and the memory that it is to edit.
pub struct Editor<'a> {
    pub gateway: &'a Gateway,
    pub route: &'a Route,
    pub review: &'a Review,
}

impl Editor<'_> {
    /// The operations alone. To enrich is to add problems, decisions and commitments too.
    pub async fn edit(&self, enrich: bool) -> Result<Vec<Operation>, JobError> {
        let reply = request::job(self.review, Task::Review { enrich }).run(self.gateway, self.route).await?;
        Ok(operations::read(&reply, self.review, &self.evidence(u32::MAX)))
    }

    /// The notes that replace the earlier summary and the transcript, and the operations.
    pub async fn summarise(&self, tokens_max: u32) -> Result<(Summary, Vec<Operation>), JobError> {
        let review = self.review;
        let job = request::job(review, Task::Notes { tokens_max });
        let reply = job.run(self.gateway, self.route).await?;
        let whole = self.evidence(u32::MAX);
        let covered = self.evidence(review.later.first().map_or(u32::MAX, |line| line.index));
        let mut summary = notes::read(&reply, &whole, &covered)?;
        if let Some(fault) = notes::fault(&summary, review.summary.as_ref(), tokens_max) {
            let again = request::retry(job, &summary, fault, tokens_max).run(self.gateway, self.route).await;
            summary = again.and_then(|reply| notes::read(&reply, &whole, &covered)).unwrap_or(summary);
        }
        Ok((notes::trim(summary, tokens_max)?, operations::read(&reply, review, &whole)))
    }

    /// The handover of a call that is over, and the operations. `open` is what earlier calls left open.
    pub async fn hand_over(
        &self,
        with_health: bool,
        open: &[OpenItem],
    ) -> Result<(Handover, Vec<Operation>), JobError> {
        let reply = request::job(self.review, Task::Record { with_health, open }).run(self.gateway, self.route).await?;
        let evidence = self.evidence(u32::MAX);
        let operations = operations::read(&reply, self.review, &evidence);
        Ok((handover::read(&reply, evidence, self.review, open)?, operations))
    }

    /// What the call holds before the message at `end`.
    fn evidence(&self, end: u32) -> Evidence {
        let Review { locale, date, summary, transcript, later, values, .. } = self.review;
        let lines = transcript.iter().chain(later).filter(|line| line.index < end);
        let values = values.iter().filter(|(message, _)| message.is_none_or(|index| index < end));
        let mut evidence = Evidence::new(locale, summary.as_ref(), lines, values.map(|(_, value)| value));
        evidence.add_today(*date);
        evidence
    }
}
