//! The changes that a call has made in memory, and that the store has not confirmed yet.

use futures_util::future::{BoxFuture, Shared};

use crate::call::{Changes, Entry};
use crate::profile::Identity;
use crate::store::{self, CallRow};

/// A write that is running in its own task. Any number of requests may await it.
pub type PendingWrite = Shared<BoxFuture<'static, store::Result<WriteResult>>>;

/// The store's answer to a write.
#[derive(Debug, Clone)]
pub enum WriteResult {
    /// The call was created with this row. The row is not live if the caller was erased in the meantime.
    Created(CallRow),
    /// The entry was written, and this is the journal's new head.
    Written(u64),
    /// Nothing was written, because the call has ended or another replica wrote first. This is its current row.
    Refused(CallRow),
}

/// The part of a backlog that one write covers.
#[derive(Debug, Clone, Copy)]
pub struct WriteExtent {
    pub entry_count: usize,
    link_count: usize,
    /// The write includes the caller's context.
    pub has_caller: bool,
    /// The write replaces the whole journal with a snapshot.
    pub is_snapshot: bool,
}

/// A call's unconfirmed changes. Entries and links stay here until the write that covers them has succeeded.
#[derive(Default)]
pub struct Backlog {
    entries: Vec<Entry>,
    /// Identifiers by which an erasure must be able to find the call.
    links: Vec<Identity>,
    caller_changed: bool,
    needs_snapshot: bool,
    /// A background task is writing the backlog, because a request stopped waiting for it.
    is_flushing: bool,
    in_flight: Option<(PendingWrite, WriteExtent)>,
}

impl Backlog {
    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    pub fn links(&self) -> &[Identity] {
        &self.links
    }

    pub fn caller_changed(&self) -> bool {
        self.caller_changed
    }

    pub fn is_flushing(&self) -> bool {
        self.is_flushing
    }

    pub fn is_empty(&self) -> bool {
        self.in_flight.is_none() && !self.has_unsent()
    }

    /// Whether a write of the backlog is running, or is left to a background task.
    pub fn is_being_written(&self) -> bool {
        self.is_flushing || self.in_flight.is_some()
    }

    /// Whether there are changes that the running write, if there is one, does not cover.
    pub fn has_unsent(&self) -> bool {
        let sent = self.in_flight.as_ref().map_or((0, 0), |(_, extent)| (extent.entry_count, extent.link_count));
        self.caller_changed || self.needs_snapshot || (self.entries.len(), self.links.len()) != sent
    }

    pub fn pending_write(&self) -> Option<PendingWrite> {
        self.in_flight.as_ref().map(|(write, _)| write.clone())
    }

    pub(super) fn add_changes(&mut self, changes: Changes) {
        self.entries.extend(changes.entries);
        self.needs_snapshot |= changes.rewrite;
    }

    pub(super) fn add_link(&mut self, identity: Identity) {
        self.links.push(identity);
    }

    pub(super) fn mark_caller_changed(&mut self) {
        self.caller_changed = true;
    }

    pub(super) fn set_flushing(&mut self, is_flushing: bool) {
        self.is_flushing = is_flushing;
    }

    /// Drops every change, unless a write is running.
    pub(super) fn discard_unless_in_flight(&mut self) {
        if self.in_flight.is_none() {
            *self = Self::default();
        }
    }

    /// What a write would cover if it began now. The first write and every snapshot include the caller's context.
    pub(super) fn next_extent(&self, is_first: bool, is_snapshot_due: bool) -> WriteExtent {
        let is_snapshot = self.needs_snapshot || is_snapshot_due;
        WriteExtent {
            entry_count: self.entries.len(),
            link_count: self.links.len(),
            has_caller: self.caller_changed || is_snapshot || is_first,
            is_snapshot,
        }
    }

    pub(super) fn begin_write(&mut self, write: PendingWrite, extent: WriteExtent) {
        (self.caller_changed, self.needs_snapshot) = (false, false);
        self.in_flight = Some((write, extent));
    }

    /// Removes what the finished write covered, and returns the number of entries that it held.
    pub(super) fn confirm_write(&mut self) -> usize {
        let Some((_, extent)) = self.in_flight.take() else { return 0 };
        self.entries = self.entries.split_off(extent.entry_count);
        self.links.drain(..extent.link_count);
        extent.entry_count
    }

    /// Makes what a failed write covered part of the next write.
    pub(super) fn requeue_write(&mut self) {
        if let Some((_, extent)) = self.in_flight.take() {
            self.caller_changed |= extent.has_caller;
            self.needs_snapshot |= extent.is_snapshot;
        }
    }
}
