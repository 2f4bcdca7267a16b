//! Rebuilds the prompt of a past turn from a call's journal, and finds out whether it is the one that was sent.

use serde::Serialize;

use super::caller::CallerContext;
use super::history::CallerHistory;
use super::journal_format::Batch;
use super::live::LiveCall;
use crate::call::{Entry, MemoryPosition};
use crate::prompt::Prompt;
use crate::service::{Error, Result};
use crate::speech;
use crate::telemetry::notes::{self, Note, TurnNote};

/// Why a rebuilt prompt is not the one that was sent.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Mismatch {
    /// Lines of the profile have changed since. The journal does not hold them, so they are left out.
    ProfileChanged,
    /// The caller was looked up after the turn was counted, so there is nothing to check the profile against.
    ProfileLate,
    /// The model could read a PIN or a password, which the journal only holds masked.
    Secret,
    /// The agent's settings, or callmem's version, have changed since.
    Settings,
}

/// A journal up to one of its turns.
pub struct PastTurn {
    /// The turn's note. `None` if the call has had no turn.
    pub note: Option<TurnNote>,
    /// The caller as they were known at that turn.
    pub caller: CallerContext,
    /// The entries up to the turn. If a snapshot has replaced those, the whole journal.
    entries: Vec<Entry>,
    /// If this turn named a new caller, what was added to its prompt once they had been looked up.
    after_lookup: Option<Vec<Entry>>,
}

impl PastTurn {
    /// Finds the turn with this number, or the last turn if there is no number.
    pub fn find(batches: Vec<Batch<'_>>, number: Option<u32>) -> Result<Self> {
        let mut turns = batches
            .iter()
            .enumerate()
            .flat_map(|(position, batch)| batch.notes.iter().filter_map(Note::turn).map(move |note| (position, *note)));
        let found = turns.rfind(|(_, note)| number.is_none_or(|number| note.number == number));
        if found.is_none() && number.is_some() {
            return Err(Error::invalid("turn", "there is no such turn"));
        }
        let place = found.and_then(|(position, note)| Some((position, note.entries? as usize)));
        let (earlier, count) = match place {
            Some((position, count)) => (&batches[..position], count.min(batches[position].entries.len())),
            None => (&batches[..], 0),
        };
        let earlier_caller = Batch::latest_caller(earlier);
        let own_caller = place.and_then(|(position, _)| batches[position].caller.as_deref().cloned());
        let names_new_caller = match (&earlier_caller, &own_caller) {
            (Some(earlier), Some(own)) => (&earlier.identity, earlier.verified) != (&own.identity, own.verified),
            _ => earlier.is_empty() && found.is_some_and(|(_, note)| note.number == 1),
        };

        let count = count + earlier.iter().map(|batch| batch.entries.len()).sum::<usize>();
        let mut journal = batches.into_iter().flat_map(|batch| batch.entries.into_owned());
        let entries = journal.by_ref().take(count).collect();
        let annotations = journal.take_while(|entry| matches!(entry, Entry::Annotation(_)));
        Ok(Self {
            note: found.map(|(_, note)| note),
            caller: own_caller.or(earlier_caller).unwrap_or_default(),
            entries,
            after_lookup: names_new_caller.then(|| annotations.collect()),
        })
    }

    /// Brings an empty call to this turn and returns its prompt, unless a snapshot has replaced the turn's entries.
    ///
    /// The profile is read from the store as it is now, so only the lines that the turn is known to have had are kept.
    pub fn rebuild(self, live: &mut LiveCall, history: CallerHistory) -> Option<(Prompt, Option<Mismatch>)> {
        let names_new_caller = self.after_lookup.is_some();
        let late_entries = self.after_lookup.unwrap_or_default();
        let has_late_entries = !late_entries.is_empty();
        live.call_mut().replay(self.entries.into_iter().chain(late_entries));
        live.set_history(history);

        let note = self.note.filter(|note| note.entries.is_some())?;
        let [_, _, profile_tokens, ..] = note.layers;
        let call = live.call_mut();
        // Only the inline layout journals which lines were shown. In the others, the profile's size has to tell.
        let is_known = call.policy().memory_position != MemoryPosition::Inline
            && call.refit(note.window).ok()?.1.profile == profile_tokens;
        let has_dropped_lines = !is_known && call.drop_untold_profile();
        let (prompt, tokens) = call.refit(note.window).ok()?;

        let mismatch = if has_late_entries || (names_new_caller && has_dropped_lines) {
            Some(Mismatch::ProfileLate)
        } else if notes::shape(&prompt) == note.shape {
            None
        } else if tokens.profile < profile_tokens {
            Some(Mismatch::ProfileChanged)
        } else if prompt.messages.iter().any(|message| speech::has_mask(&message.text)) {
            Some(Mismatch::Secret)
        } else {
            Some(Mismatch::Settings)
        };
        Some((prompt, mismatch))
    }
}
