//! A live call's notes: taken on each turn, written with its journal, and read back with it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use opentelemetry::trace::SpanContext;
use parking_lot::Mutex;

use super::live::Live;
use super::writer::Batch;
use crate::call::{Heard, Outcome};
use crate::telemetry::Reporter;
use crate::telemetry::notes::{ModelNote, Note, TurnNote, narrow};

/// Amendments are unlimited, so notes need a limit of their own. Later turns go uncounted.
const NOTES_MAX: usize = 20_000;

#[derive(Default)]
pub struct Account {
    notes: Vec<Note>,
    /// How many of them the store has.
    written: usize,
    /// How many it will have once the write under way is done.
    sent: usize,
    /// What models have reported while the call was not locked.
    pub inbox: Arc<Mutex<Vec<ModelNote>>>,
    pub reporter: Option<Arc<Reporter>>,
    /// How long the latest prompt took to build, until it is reported. A retry has no note, and leaves this empty.
    pub unreported: Option<Duration>,
    /// The latest turn's span, under which model calls go.
    pub span: Option<SpanContext>,
}

impl Account {
    /// Every note so far.
    pub fn notes(&mut self) -> &[Note] {
        self.notes.extend(self.inbox.lock().drain(..).map(Note::Model));
        &self.notes
    }

    pub fn last_turn(&self) -> Option<&TurnNote> {
        self.notes.iter().rev().find_map(Note::turn)
    }

    /// The notes to write with the backlog's entries or, if the write `rewrites`, with the snapshot that ends there.
    pub fn send(&mut self, rewrites: bool, entry_count: usize) -> Vec<Note> {
        self.sent = self.notes().len();
        let mut notes = self.notes[if rewrites { 0 } else { self.written }..].to_vec();
        for (position, note) in notes.iter_mut().enumerate().filter(|_| rewrites) {
            if let Note::Turn(turn) = note {
                let is_current = position >= self.written && turn.entries == Some(narrow(entry_count));
                turn.entries = is_current.then_some(u32::MAX);
            }
        }
        notes
    }

    /// The write has gone through, and its entries have left the backlog.
    pub fn confirm(&mut self, entry_count: usize) {
        self.written = self.sent;
        for note in &mut self.notes[self.written..] {
            if let Note::Turn(turn) = note {
                turn.entries = turn.entries.map(|entries| entries.saturating_sub(narrow(entry_count)));
            }
        }
    }

    /// Takes in the notes of batches that the store has.
    pub fn read(&mut self, batches: &[Batch<'_>]) {
        let unwritten = self.notes.split_off(self.written);
        self.notes.extend(batches.iter().flat_map(|batch| &batch.notes));
        self.written = self.notes.len();
        self.notes.extend(unwritten);
    }
}

impl Live {
    /// Builds the prompt of a turn that has been heard, and notes it unless it only repeats the last.
    pub fn answer(&mut self, heard: Heard) -> Outcome {
        let (started, entry_count) = (Instant::now(), self.backlog.entries.len());
        let outcome = self.call.answer(heard);
        let built_in = started.elapsed();
        self.collect_changes();
        let has_room = self.account.notes().len() < NOTES_MAX;
        let previous = self.account.last_turn();
        let is_new = self.backlog.entries.len() > entry_count || previous.is_none();
        if is_new && has_room {
            let note = TurnNote {
                at_secs: narrow((Timestamp::now().as_second() - self.started_at.as_second()).max(0)),
                entries: Some(narrow(self.backlog.entries.len())),
                ..TurnNote::new(&self.call, &outcome, previous)
            };
            self.account.notes.push(Note::Turn(note));
            self.account.unreported = Some(built_in);
        }
        outcome
    }
}
