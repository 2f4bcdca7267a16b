//! Writes a call's changes to its journal, one write at a time, each in a task that outlives a request's patience.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, timeout_at};

use super::cache::Key;
use super::live::Live;
use super::{AnsweredBy, Error, Party, Result, Service};
use crate::call::Entry;
use crate::profile::Identity;
use crate::store::{self, CallRow, CallState, Identified, Started, Store, Written};
use crate::telemetry::notes::Note;

const FORMAT_VERSION: u32 = 1;
const RETRY_DELAY_MIN: Duration = Duration::from_millis(20);
const RETRY_DELAY_MAX: Duration = Duration::from_secs(1);

/// How many changes a call may hold unwritten: those of some 1,300 turns.
const BACKLOG_ENTRIES_MAX: usize = 4096;

/// Every so many writes the journal is replaced by a snapshot, so that endless amendments cannot make it grow.
const WRITES_PER_SNAPSHOT: u64 = 4096;

/// One entry of the store's journal.
#[derive(Debug, Serialize, Deserialize)]
pub struct Batch<'a> {
    version: u32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub party: Option<Cow<'a, Party>>,
    pub entries: Cow<'a, [Entry]>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<Note>,
    /// The call timed out, and this is all that it kept.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub timed_out: bool,
}

impl Batch<'_> {
    /// The entry that a call leaves when it times out, so that it resumes with all of its protections.
    pub fn for_resumption(live: &Live) -> String {
        // The record has the metadata if it may be kept, and positions in the history start again.
        let answered_by = live.party.answered_by.map(|by| match by {
            AnsweredBy::Platform(_) => AnsweredBy::Platform(0),
            AnsweredBy::Caller => by,
        });
        let party = Party { metadata: BTreeMap::new(), answered_by, ..live.party.clone() };
        let (party, entries) = (Some(Cow::Owned(party)), live.call.protections().into());
        Batch { version: FORMAT_VERSION, party, entries, notes: Vec::new(), timed_out: true }.encode()
    }

    fn encode(&self) -> String {
        // These types have no map with a key that is not a string, which is all that could fail.
        serde_json::to_string(self).unwrap_or_default()
    }

    pub fn decode(text: &str) -> Result<Self> {
        match serde_json::from_str::<Self>(text) {
            Ok(batch) if batch.version <= FORMAT_VERSION => Ok(batch),
            _ => Err(Error::Internal("the call's journal is damaged, or was written by a newer version")),
        }
    }
}

/// What a call has answered from, and the store has not confirmed.
#[derive(Default)]
pub struct Backlog {
    pub entries: Vec<Entry>,
    pub party_changed: bool,
    pub links: Vec<Identity>,
    /// A task is seeing this backlog through.
    pub attended: bool,
    rewrite: bool,
    in_flight: Option<InFlight>,
}

/// A write under way, and how much of the backlog it holds.
struct InFlight {
    outcome: Pending,
    entry_count: usize,
    link_count: usize,
    had_party: bool,
    rewrites: bool,
}

pub type Pending = Shared<BoxFuture<'static, store::Result<Outcome>>>;

#[derive(Debug, Clone)]
pub enum Outcome {
    Created(CallRow),
    Written(Written),
}

/// Where a call stands with the store.
pub enum Saved {
    /// The store has all of it.
    Durable,
    /// The store has not answered yet.
    Later,
    /// The store has moved on without this copy.
    Stale(CallRow),
}

impl Backlog {
    pub fn is_empty(&self) -> bool {
        self.in_flight.is_none() && !self.has_unsent()
    }

    pub fn is_full(&self) -> bool {
        self.attended && self.entries.len() >= BACKLOG_ENTRIES_MAX
    }

    /// Whether any request has tried to write it.
    pub fn is_begun(&self) -> bool {
        self.attended || self.in_flight.is_some()
    }

    /// Whether it holds anything that no write has been begun for.
    pub fn has_unsent(&self) -> bool {
        let sent = self.in_flight.as_ref().map_or((0, 0), |write| (write.entry_count, write.link_count));
        self.party_changed || self.rewrite || (self.entries.len(), self.links.len()) != sent
    }

    /// Gives up what no write has been begun for.
    pub fn discard_unsent(&mut self) {
        if self.in_flight.is_none() {
            *self = Self::default();
        }
    }

    pub fn in_flight(&self) -> Option<Pending> {
        self.in_flight.as_ref().map(|write| write.outcome.clone())
    }
}

impl Live {
    /// Moves the engine's latest changes to the backlog.
    pub fn collect_changes(&mut self) {
        let changes = self.call.take_changes();
        if self.is_erased() {
            self.backlog = Backlog::default();
        } else {
            self.backlog.entries.extend(changes.entries);
            self.backlog.rewrite |= changes.rewrite;
        }
    }
}

impl Service {
    /// Writes the backlog, and waits for that until the deadline.
    pub(super) async fn save(&self, key: &Key, live: &mut Live, deadline: Instant) -> Saved {
        while !live.backlog.is_empty() {
            let write = match live.backlog.in_flight() {
                Some(write) => write,
                None => self.begin_write(key, live),
            };
            let Ok(outcome) = timeout_at(deadline, write).await else { return Saved::Later };
            let Some(write) = live.backlog.in_flight.take() else { break };
            match (outcome, &mut live.row) {
                (Ok(Outcome::Created(row)), _) if row.state == CallState::Live => {
                    live.row = Some(row);
                    live.call.set_blind(false);
                }
                (Ok(Outcome::Written(Written::At(head))), Some(row)) => row.head = head,
                (outcome, _) => {
                    live.backlog.party_changed |= write.had_party;
                    live.backlog.rewrite |= write.rewrites;
                    return match outcome {
                        Ok(Outcome::Created(row) | Outcome::Written(Written::Refused(row))) => Saved::Stale(row),
                        _ => Saved::Later,
                    };
                }
            }
            live.backlog.entries = live.backlog.entries.split_off(write.entry_count);
            live.backlog.links.drain(..write.link_count);
            live.account.confirm(write.entry_count);
        }
        Saved::Durable
    }

    fn begin_write(&self, key: &Key, live: &mut Live) -> Pending {
        let backlog = &mut live.backlog;
        let is_long = live.row.as_ref().is_some_and(|row| row.head.is_multiple_of(WRITES_PER_SNAPSHOT));
        let rewrites = std::mem::take(&mut backlog.rewrite) || is_long;
        let had_party = std::mem::take(&mut backlog.party_changed) || rewrites || live.row.is_none();
        let batch = Batch {
            version: FORMAT_VERSION,
            party: had_party.then_some(Cow::Borrowed(&live.party)),
            entries: if rewrites { live.call.snapshot().into() } else { backlog.entries.as_slice().into() },
            notes: live.account.send(rewrites, backlog.entries.len()),
            timed_out: false,
        };
        let write = Write {
            store: self.store.clone(),
            key: key.clone(),
            entry: batch.encode(),
            links: backlog.links.clone(),
            idle_timeout: live.agent.idle_timeout,
            target: match &live.row {
                Some(row) => Target::Journal { head: row.head, rewrites },
                None => Target::NewCall {
                    agent: live.agent.name.clone(),
                    locale: live.call.setting().locale.tag().to_owned(),
                    caller: live.first_identity().clone(),
                    started_at: live.started_at,
                    previous_call_id: live.party.previous_call_id.clone(),
                },
            },
        };
        let reporter = self.reporter(key, live);
        let task =
            self.writes.spawn(reporter.store_write(self.store.backend(), live.account.span.as_ref(), write.insist()));
        let outcome =
            task.map(|ended| ended.unwrap_or_else(|_| Err(store::Error::Internal("a write was abandoned".into()))));
        let outcome = outcome.boxed().shared();
        let (entry_count, link_count) = (live.backlog.entries.len(), live.backlog.links.len());
        live.backlog.in_flight =
            Some(InFlight { outcome: outcome.clone(), entry_count, link_count, had_party, rewrites });
        outcome
    }
}

struct Write {
    store: Store,
    key: Key,
    entry: String,
    links: Vec<Identity>,
    idle_timeout: Duration,
    target: Target,
}

enum Target {
    NewCall { agent: String, locale: String, caller: Identity, started_at: Timestamp, previous_call_id: Option<String> },
    Journal { head: u64, rewrites: bool },
}

impl Write {
    /// Tries for as long as the call could still be live.
    async fn insist(self) -> store::Result<Outcome> {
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
                outcome => {
                    return outcome
                        .inspect_err(|error| tracing::error!(call_id = &*self.key.call_id, %error, "a write failed"));
                }
            }
        }
    }

    /// An attempt that failed may have committed all the same, so a `repeated` one looks for its own entry.
    async fn attempt(&self, repeated: bool) -> store::Result<Outcome> {
        let Key { tenant, call_id } = &self.key;
        let now = Timestamp::now();
        let idle_at = now.checked_add(self.idle_timeout).unwrap_or(now);
        match &self.target {
            Target::NewCall { agent, locale, caller, started_at, previous_call_id } => {
                let call = store::NewCall {
                    call_id,
                    agent,
                    locale,
                    caller,
                    started_at: *started_at,
                    idle_at,
                    entry: &self.entry,
                };
                let row = match self.store.start_call(tenant, call, now).await? {
                    Started::Created(row) => row,
                    Started::Existing { row, .. } if repeated && self.is_next_after(0, &row).await? => row,
                    Started::Existing { row, .. } => return Ok(Outcome::Written(Written::Refused(row))),
                };
                if let Some(previous_call_id) = previous_call_id {
                    self.store.set_previous_call(tenant, call_id, previous_call_id).await?;
                }
                Ok(Outcome::Created(self.link(now).await?.unwrap_or(row)))
            }
            Target::Journal { head, rewrites } => {
                // Links go first, so that an erasure can find every entry that names its person.
                self.link(now).await?;
                let written = match rewrites {
                    true => self.store.replace(tenant, call_id, *head, &self.entry, idle_at).await?,
                    false => self.store.append(tenant, call_id, *head, &self.entry, idle_at).await?,
                };
                Ok(Outcome::Written(match written {
                    Written::Refused(row) if repeated && self.is_next_after(*head, &row).await? => {
                        Written::At(row.head)
                    }
                    written => written,
                }))
            }
        }
    }

    /// Returns the call's row if linking showed that it is no longer live.
    async fn link(&self, now: Timestamp) -> store::Result<Option<CallRow>> {
        let Key { tenant, call_id } = &self.key;
        if self.links.is_empty()
            || self.store.identify_call(tenant, call_id, &self.links, now).await? == Identified::Linked
        {
            return Ok(None);
        }
        self.store.call(tenant, call_id).await
    }

    async fn is_next_after(&self, head: u64, row: &CallRow) -> store::Result<bool> {
        let journal = self.store.journal(&self.key.tenant, &self.key.call_id, head).await?;
        Ok(row.head == head + 1 && journal.is_some_and(|journal| journal.entries.first() == Some(&self.entry)))
    }
}
