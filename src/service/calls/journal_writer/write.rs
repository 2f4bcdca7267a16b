//! One write to a journal, retried while the store is unavailable.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tokio::time::Instant;

use super::sink::{JournalSink, JournalWrite, Kind};
use crate::profile::Identity;
use crate::service::calls::backlog::WriteResult;
use crate::service::calls::key::CallKey;
use crate::store::{self, CallRow, Identified, Started, Store, Written};

const RETRY_DELAY_MIN: Duration = Duration::from_millis(20);
const RETRY_DELAY_MAX: Duration = Duration::from_secs(1);

/// Everything that a write needs, so that it can run without the call's lock.
pub struct Write {
    pub store: Store,
    pub sink: Arc<dyn JournalSink>,
    pub key: CallKey,
    pub batch: String,
    pub links: Vec<Identity>,
    pub idle_timeout: Duration,
    pub target: Target,
}

pub enum Target {
    NewCall { agent: String, locale: String, caller: Identity, started_at: Timestamp, previous_call_id: Option<String> },
    Journal { head: u64, kind: Kind },
}

impl Write {
    /// Retries with exponential backoff, until the call would have timed out.
    pub async fn run(self) -> store::Result<WriteResult> {
        let give_up_at = Instant::now() + self.idle_timeout;
        let mut delay = None;
        loop {
            match self.attempt(delay.is_some()).await {
                Err(error) if error.is_unavailable() && Instant::now() < give_up_at => {
                    if delay.is_none() {
                        tracing::debug!(call_id = &*self.key.call_id, %error, "a write will be tried again");
                    }
                    let pause =
                        *delay.insert(delay.map_or(RETRY_DELAY_MIN, |last: Duration| RETRY_DELAY_MAX.min(2 * last)));
                    tokio::time::sleep(pause.mul_f64(rand::random_range(0.5..1.0))).await;
                }
                result => {
                    return result
                        .inspect_err(|error| tracing::error!(call_id = &*self.key.call_id, %error, "a write failed"));
                }
            }
        }
    }

    /// An attempt that reported a failure may still have committed, so a retry that is refused looks for its own batch.
    async fn attempt(&self, is_retry: bool) -> store::Result<WriteResult> {
        let CallKey { tenant, call_id } = &self.key;
        let now = Timestamp::now();
        let idle_at = now.checked_add(self.idle_timeout).unwrap_or(now);
        match &self.target {
            Target::NewCall { agent, locale, caller, started_at, previous_call_id } => {
                let (started_at, entry) = (*started_at, self.batch.as_str());
                let call = store::NewCall { call_id, agent, locale, caller, started_at, idle_at, entry };
                let row = match self.sink.create(tenant, call, now).await? {
                    Started::Created(row) => row,
                    Started::Existing { row, .. } if is_retry && self.was_committed(0, &row).await? => row,
                    Started::Existing { row, .. } => return Ok(WriteResult::Refused(row)),
                };
                if let Some(previous_call_id) = previous_call_id {
                    self.store.set_previous_call(tenant, call_id, previous_call_id).await?;
                }
                Ok(WriteResult::Created(self.write_links(now).await?.unwrap_or(row)))
            }
            &Target::Journal { head, kind } => {
                // The links are written first, so that an erasure finds every batch that mentions its person.
                self.write_links(now).await?;
                let write = JournalWrite { key: &self.key, expected_head: head, batch: &self.batch, kind, idle_at };
                Ok(match self.sink.write(write).await? {
                    Written::At(head) => WriteResult::Written(head),
                    Written::Refused(row) if is_retry && self.was_committed(head, &row).await? => {
                        WriteResult::Written(row.head)
                    }
                    Written::Refused(row) => WriteResult::Refused(row),
                })
            }
        }
    }

    /// Links the call to its new identifiers. If that shows that the call is no longer live, returns its row.
    async fn write_links(&self, now: Timestamp) -> store::Result<Option<CallRow>> {
        let CallKey { tenant, call_id } = &self.key;
        if self.links.is_empty() || self.store.link_call(tenant, call_id, &self.links, now).await? == Identified::Linked
        {
            return Ok(None);
        }
        self.store.call(tenant, call_id).await
    }

    /// Whether this write's batch is the only one that follows `head` in the journal.
    async fn was_committed(&self, head: u64, row: &CallRow) -> store::Result<bool> {
        let journal = self.store.journal(&self.key.tenant, &self.key.call_id, head).await?;
        Ok(row.head == head + 1 && journal.is_some_and(|journal| journal.entries.first() == Some(&self.batch)))
    }
}
