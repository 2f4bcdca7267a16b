//! One request's hold on a call: load it, change it, write the change, and start again if another replica was first.
//!
//! A change is made before the store has agreed to it, so that a turn costs one round trip, and none when the store is
//! slow. The compare-and-swap on the call's head is what makes that safe.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use tokio::time::{Instant, timeout, timeout_at};

use super::cache::{Held, Key};
use super::live::Live;
use super::loading::IfIdle;
use super::writer::Saved;
use super::{Error, Result, Service};
use crate::store::{CallRow, CallState};

/// How many times a request is played before it gives way to the replicas that keep getting in first.
const ATTEMPTS_MAX: usize = 8;

/// The pause before a write that failed outright is begun again.
const FAILED_WRITE_PAUSE: Duration = Duration::from_secs(1);

/// How a request treats the store.
#[derive(Debug, Clone, Copy)]
pub struct Terms {
    /// How long it waits for its write.
    pub patience: Duration,
    pub if_idle: IfIdle,
}

/// What the store says of a call that this replica has started and not yet written.
enum Presence {
    /// Nobody else has started it.
    New,
    /// It was started before, here or on another replica.
    Stored(CallRow),
    /// The store has not answered.
    Unknown,
}

impl Service {
    /// Plays `change` on the call until it has been played on the latest state. Tells whether the result is durable.
    ///
    /// `change` must leave the call as it was when it fails. On success the call is in `held`.
    pub(super) async fn play<T>(
        &self,
        key: &Key,
        held: &mut Held<'_>,
        mut terms: Terms,
        mut change: impl FnMut(&mut Live) -> Result<T>,
    ) -> Result<(T, bool)> {
        // A call that was only just given its place is dropped if it is refused, or if its request is.
        if let Some(new) = held.live.take_if(|live| live.row.is_none() && !live.backlog.is_begun()) {
            self.admit_call(key).await?;
            *held.live = Some(new);
        }
        let limits = &self.config.limits;
        let load_deadline = limits.load_deadline().max(terms.patience);
        // The end of a call always waits. Any other request would only keep the call's turns waiting behind it.
        if terms.patience <= limits.load_deadline() && self.store_has_stalled() {
            terms.patience = terms.patience.min(limits.write_deadline());
        }
        let mut deadline = Instant::now() + terms.patience;
        for _ in 0..ATTEMPTS_MAX {
            let live = match &mut *held.live {
                Some(live) => live,
                empty => {
                    let loaded = timeout(load_deadline, self.load(key, terms.if_idle)).await;
                    deadline = Instant::now() + terms.patience;
                    empty.insert(loaded.map_err(|_| Error::store_too_slow())??)
                }
            };
            // A request that waits for nothing also asks nothing, and leaves the call as blind as it was.
            if live.row.is_none() && !terms.patience.is_zero() {
                let has_waited =
                    live.backlog.is_begun() && self.store_has_stalled() && terms.patience <= limits.load_deadline();
                let wait = if has_waited { terms.patience } else { load_deadline };
                match self.find_out(key, live, Instant::now() + wait).await {
                    Presence::New => {
                        live.call.set_blind(false);
                        deadline = Instant::now() + terms.patience;
                    }
                    Presence::Unknown => live.call.set_blind(true),
                    Presence::Stored(row) => {
                        self.replace(key, held, row, usize::MAX, terms.if_idle, load_deadline).await?;
                        deadline = Instant::now() + terms.patience;
                        continue;
                    }
                }
            }
            if live.shared && live.backlog.is_empty() {
                // A failure shows again, and is dealt with, when the change is written.
                timeout_at(deadline, self.catch_up(key, live)).await.ok();
            }
            if live.backlog.is_full() {
                self.attend(key, live);
                return Err(Error::store_too_slow());
            }
            live.used_at = Instant::now();
            let known_count = live.call.messages().len();
            let began = Instant::now();
            let Ok(result) = catch_unwind(AssertUnwindSafe(|| change(live))) else {
                *held.live = None;
                return Err(Error::Internal("the request could not be processed"));
            };
            if result.is_err() && live.row.is_none() && !live.backlog.attended {
                *held.live = None;
                return result.map(|value| (value, false));
            }
            live.collect_changes();
            // The deadline is for the store, and a long turn must not use it up before the store has been asked.
            deadline += began.elapsed();

            // Even a refusal may only be due to this copy being behind.
            let row = match self.confirm(key, live, deadline).await {
                Saved::Stale(row) => row,
                Saved::Later => {
                    if !terms.patience.is_zero() {
                        self.note_store(false);
                    }
                    self.attend(key, live);
                    return match result {
                        // What it lacks, such as the call that a tool's result answers, may be on another replica.
                        Err(Error::Call(_)) if live.shared => Err(Error::store_too_slow()),
                        result => result.map(|value| (value, false)),
                    };
                }
                Saved::Durable => {
                    self.note_store(true);
                    if live.past.is_none()
                        && let Ok(Ok(past)) = timeout_at(deadline, self.look_up(key, &live.party)).await
                    {
                        live.set_past(past);
                    }
                    return result.map(|value| (value, !live.is_erased()));
                }
            };
            self.replace(key, held, row, known_count, terms.if_idle, load_deadline).await?;
            deadline = Instant::now() + terms.patience;
        }
        *held.live = None;
        Err(Error::Contended)
    }

    /// Asks whether a call is as new as it looks. Nothing may be played on it before, or "not loaded" passes for "new".
    async fn find_out(&self, key: &Key, live: &mut Live, deadline: Instant) -> Presence {
        match timeout_at(deadline, self.store.call(&key.tenant, &key.call_id)).await {
            Ok(Ok(None)) => return Presence::New,
            Ok(Ok(Some(row))) if !live.backlog.is_begun() => return Presence::Stored(row),
            // The row may be this copy's own, or the store may come back: its first write tells.
            _ => live.collect_changes(),
        }
        match self.save(key, live, deadline).await {
            _ if live.row.is_some() => Presence::New,
            Saved::Stale(row) => Presence::Stored(row),
            Saved::Durable | Saved::Later => Presence::Unknown,
        }
    }

    /// Replaces the held copy by the store's, or else drops it.
    async fn replace(
        &self,
        key: &Key,
        held: &mut Held<'_>,
        row: CallRow,
        known_count: usize,
        if_idle: IfIdle,
        wait: Duration,
    ) -> Result<()> {
        let Some(live) = held.live.as_mut() else { return Ok(()) };
        let recovered = timeout(wait, self.recover(key, live, row, known_count, if_idle)).await;
        recovered.unwrap_or_else(|_| Err(Error::store_too_slow())).inspect_err(|_| *held.live = None)
    }

    /// Writes the backlog or, if there is none, checks that the store has not moved on.
    async fn confirm(&self, key: &Key, live: &mut Live, deadline: Instant) -> Saved {
        // A write that an earlier request began says nothing of the present.
        let is_current = live.backlog.has_unsent();
        match self.save(key, live, deadline).await {
            Saved::Durable if !is_current => {}
            saved => return saved,
        }
        match timeout_at(deadline, self.store.call(&key.tenant, &key.call_id)).await {
            Ok(Ok(Some(row))) if live.row.as_ref().is_some_and(|known| known.head == row.head) => Saved::Durable,
            Ok(Ok(Some(row))) if row.state == CallState::Erased && live.is_erased() => Saved::Durable,
            Ok(Ok(Some(row))) => Saved::Stale(row),
            _ => Saved::Later,
        }
    }

    /// Has a task see the backlog through, now that its request has been answered.
    fn attend(&self, key: &Key, live: &mut Live) {
        if !live.backlog.is_empty() && !std::mem::replace(&mut live.backlog.attended, true) {
            self.writes.spawn(self.clone().settle(key.clone()));
        }
    }

    async fn settle(self, key: Key) {
        loop {
            let mut held = self.calls.hold(&key).await;
            let Some(live) = held.live.as_mut() else { return };
            live.collect_changes();
            let saved = self.save(&key, live, Instant::now()).await;
            if matches!(saved, Saved::Durable) {
                self.note_store(true);
            }
            if matches!(saved, Saved::Durable) || live.used_at.elapsed() > live.agent.idle_timeout {
                live.backlog.attended = false;
                return;
            }
            if let Saved::Stale(row) = saved {
                let recovery = self.recover(&key, live, row, usize::MAX, IfIdle::Reopen);
                match timeout(self.config.limits.load_deadline(), recovery).await {
                    Ok(Ok(())) => continue,
                    Ok(Err(Error::CallEnded | Error::UnknownCall)) => return *held.live = None,
                    _ => {}
                }
            }
            // Requests go on while the write is waited for.
            let write = live.backlog.in_flight();
            drop(held);
            match write {
                Some(write) => drop(write.await),
                None => tokio::time::sleep(FAILED_WRITE_PAUSE).await,
            }
        }
    }
}
