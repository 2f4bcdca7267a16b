//! The token counts of a call's turns and model calls. They are written with its journal, and read back with it.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::telemetry::notes::{ModelNote, Note, TurnNote, narrow};

/// A client may amend a message any number of times, so the log needs a limit. Later turns are not counted.
const NOTES_MAX: usize = 20_000;

/// Receives the usage that models report. They report it while the call is not locked.
pub type UsageInbox = Arc<Mutex<Vec<ModelNote>>>;

/// A call's notes, oldest first.
#[derive(Default)]
pub struct UsageLog {
    notes: Vec<Note>,
    /// How many of the notes the store has.
    written_count: usize,
    /// How many it will have once the running write succeeds.
    sent_count: usize,
    inbox: UsageInbox,
}

impl UsageLog {
    /// Every note so far, including those that were waiting in the inbox.
    pub fn notes(&mut self) -> &[Note] {
        self.notes.extend(self.inbox.lock().drain(..).map(Note::Model));
        &self.notes
    }

    pub fn inbox(&self) -> UsageInbox {
        self.inbox.clone()
    }

    pub fn last_turn(&self) -> Option<&TurnNote> {
        self.notes.iter().rev().find_map(Note::turn)
    }

    /// The notes that a call keeps when it times out. The metrics only count a call that has had a turn.
    pub fn notes_for_resumption(&self) -> Vec<Note> {
        let is_counted = self.notes.iter().any(|note| matches!(note, Note::Turn(_) | Note::Counted));
        Vec::from_iter(is_counted.then_some(Note::Counted))
    }

    pub fn has_room(&mut self) -> bool {
        self.notes().len() < NOTES_MAX
    }

    pub fn add_turn(&mut self, note: TurnNote) {
        self.notes.push(Note::Turn(note));
    }

    /// Returns the notes for a write that covers the backlog's first `entry_count` entries.
    ///
    /// A snapshot carries all the notes. It holds only the latest state, so every turn before that state loses its
    /// position in the journal.
    pub fn begin_write(&mut self, is_snapshot: bool, entry_count: usize) -> Vec<Note> {
        self.sent_count = self.notes().len();
        let mut notes = self.notes[if is_snapshot { 0 } else { self.written_count }..].to_vec();
        for (position, note) in notes.iter_mut().enumerate().filter(|_| is_snapshot) {
            if let Note::Turn(turn) = note {
                let is_current = position >= self.written_count && turn.entries == Some(narrow(entry_count));
                turn.entries = is_current.then_some(u32::MAX);
            }
        }
        notes
    }

    /// Records that the write succeeded. Its `entry_count` entries have left the backlog, so later turns move up.
    pub fn confirm_write(&mut self, entry_count: usize) {
        self.written_count = self.sent_count;
        for note in &mut self.notes[self.written_count..] {
            if let Note::Turn(turn) = note {
                turn.entries = turn.entries.map(|entries| entries.saturating_sub(narrow(entry_count)));
            }
        }
    }

    /// Adds notes that were read from the journal. They go before those that are still to be written.
    pub fn add_stored<'a>(&mut self, stored: impl Iterator<Item = &'a Note>) {
        let unwritten = self.notes.split_off(self.written_count);
        self.notes.extend(stored);
        self.written_count = self.notes.len();
        self.notes.extend(unwritten);
    }
}
