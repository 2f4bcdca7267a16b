//! Writes a call's backlog to its journal.
//!
//! A call has at most one write running. Each write runs in its own task, so it continues when the request that
//! started it stops waiting.

pub(super) mod sink;
mod write;

use std::sync::Arc;

use futures_util::FutureExt;
use sink::{JournalSink, Kind};
use tokio::time::{Instant, timeout_at};
use tokio_util::task::TaskTracker;
use write::{Target, Write};

use super::backlog::{PendingWrite, WriteResult};
use super::key::CallKey;
use super::live::LiveCall;
use super::telemetry::CallTelemetry;
use crate::store::{self, CallRow, CallState, Store};

/// The bounds on a call's backlog and journal.
#[derive(Debug, Clone, Copy)]
pub struct WriteLimits {
    /// The most entries that a call may have waiting for a slow store.
    pub backlog_entries: usize,
    /// After this many writes a snapshot replaces the journal, so that endless amendments cannot make it grow.
    pub writes_per_snapshot: u64,
}

/// The backlog holds about 1,300 turns.
const LIMITS: WriteLimits = WriteLimits { backlog_entries: 4096, writes_per_snapshot: 4096 };

/// How a copy of a call compares with the store.
pub enum SaveState {
    /// The store has every change.
    Durable,
    /// The store has not confirmed some changes yet.
    Pending,
    /// The store has changes that this copy lacks. This is the call's current row.
    Stale(CallRow),
}

/// Starts the writes of all calls, and tracks them for a shutdown.
#[derive(Clone)]
pub struct JournalWriter {
    store: Store,
    sink: Arc<dyn JournalSink>,
    limits: WriteLimits,
    telemetry: CallTelemetry,
    tasks: TaskTracker,
}

impl JournalWriter {
    pub fn new(store: Store, telemetry: CallTelemetry) -> Self {
        Self::with_sink(Arc::new(store.clone()), LIMITS, store, telemetry)
    }

    pub(super) fn with_sink(
        sink: Arc<dyn JournalSink>,
        limits: WriteLimits,
        store: Store,
        telemetry: CallTelemetry,
    ) -> Self {
        Self { store, sink, limits, telemetry, tasks: TaskTracker::new() }
    }

    /// Writes the backlog, and waits for that until the deadline.
    pub async fn save(&self, key: &CallKey, live: &mut LiveCall, deadline: Instant) -> SaveState {
        while !live.backlog().is_empty() {
            let write = live.backlog().pending_write().unwrap_or_else(|| self.start_write(key, live));
            let Ok(result) = timeout_at(deadline, write).await else { return SaveState::Pending };
            match result {
                Ok(WriteResult::Created(row)) if row.state == CallState::Live => live.write_created(row),
                Ok(WriteResult::Written(head)) => live.write_succeeded(head),
                Ok(WriteResult::Refused(row)) if live.was_timed_out_while_talking(&row) => {
                    live.write_failed();
                    live.undo_time_out(row);
                }
                Ok(WriteResult::Created(row) | WriteResult::Refused(row)) => {
                    live.write_failed();
                    return SaveState::Stale(row);
                }
                Err(_) => {
                    live.write_failed();
                    return SaveState::Pending;
                }
            }
        }
        SaveState::Durable
    }

    /// Whether a call has so many changes waiting for the store that it must take no more.
    pub fn is_backlog_full(&self, live: &LiveCall) -> bool {
        live.backlog().is_flushing() && live.backlog().entries().len() >= self.limits.backlog_entries
    }

    /// Spawns a task that a shutdown waits for.
    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.tasks.spawn(task);
    }

    /// Waits for the running writes, and logs how many are left if that takes longer than `timeout`.
    pub async fn drain(&self, timeout: std::time::Duration) {
        self.tasks.close();
        if tokio::time::timeout(timeout, self.tasks.wait()).await.is_err() {
            tracing::warn!(writes = self.tasks.len(), "stopping with turns that were never reported durable");
        }
    }

    fn start_write(&self, key: &CallKey, live: &mut LiveCall) -> PendingWrite {
        let is_snapshot_due = live.head().is_some_and(|head| head.is_multiple_of(self.limits.writes_per_snapshot));
        let (batch, extent) = live.encode_backlog(is_snapshot_due);
        let write = Write {
            store: self.store.clone(),
            sink: self.sink.clone(),
            key: key.clone(),
            batch,
            links: live.backlog().links().to_vec(),
            idle_timeout: live.agent().idle_timeout,
            target: match live.row() {
                Some(row) if row.state == CallState::Idle => Target::Journal { head: row.head, kind: Kind::Restore },
                Some(row) if extent.is_snapshot => Target::Journal { head: row.head, kind: Kind::Replace },
                Some(row) => Target::Journal { head: row.head, kind: Kind::Append },
                None => Target::NewCall {
                    agent: live.agent().name.clone(),
                    locale: live.call().setting().locale.tag().to_owned(),
                    caller: live.first_identity().clone(),
                    started_at: live.started_at(),
                    previous_call_id: live.caller().previous_call_id.clone(),
                },
            },
        };
        let reporter = self.telemetry.reporter(key, live);
        let task = self.tasks.spawn(reporter.store_write(self.store.backend(), live.turn_span(), write.run()));
        let abandoned = |_| Err(store::Error::Internal("a write was abandoned".into()));
        let pending = task.map(move |joined| joined.unwrap_or_else(abandoned)).boxed().shared();
        live.write_started(pending.clone(), extent);
        pending
    }
}
