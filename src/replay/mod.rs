//! Runs recorded calls through the engine, offline and deterministically.

mod compare;
mod expect;
mod json;
mod recording;
mod view;

pub use compare::{Setup, Variant, write_comparison};
pub use expect::Expect;
pub use json::to_json;
pub use recording::{Recording, Unreadable, read};
pub use view::{clip, gauge, write_call};

use crate::call::{self, Call, Outcome, Role, Turn, Update};
use crate::config::Agent;
use crate::telemetry::notes::{Note, TurnNote};

/// A model-written call of a quarter of an hour, in French, about water damage.
pub const SAMPLE_CALL: &str = include_str!("../../examples/water-damage.fr.json");

/// The model whose prices apply when the agent names none.
pub const MODEL_DEFAULT: &str = "gpt-4o-mini";

/// A call that has been replayed.
#[derive(Debug)]
pub struct Replayed {
    /// Its state at the end.
    pub call: Call,
    /// One for each caller message and each tool result.
    pub turns: Vec<ReplayedTurn>,
}

impl Replayed {
    /// The notes that a live call would have taken.
    pub fn notes(&self) -> Vec<Note> {
        self.turns.iter().map(|turn| Note::Turn(turn.note)).collect()
    }
}

/// The answer to one message of a recording.
#[derive(Debug)]
pub struct ReplayedTurn {
    /// The message's position in the recording.
    pub after: usize,
    /// Its role.
    pub role: Role,
    /// The prompt built after it.
    pub outcome: Outcome,
    /// Its counts.
    pub note: TurnNote,
}

/// A message that the engine refused.
#[derive(Debug, thiserror::Error)]
#[error("{}", .error.to_string().replacen("messages[0]", &format!("messages[{position}]"), 1))]
pub struct Refused {
    position: usize,
    error: call::Error,
}

/// Sends a recording's messages as a platform would. It uses the agent's settings, but always the built-in summariser.
pub fn replay(recording: &Recording, agent: &Agent) -> Result<Replayed, Refused> {
    let locale = recording.locale.clone().unwrap_or_else(|| agent.locale.clone());
    let mut call = agent.new_call(locale, recording.time_zone.clone(), recording.started_at);
    let first = recording.entries.iter().find_map(|entry| entry.message.as_ref());
    let instructions = first.is_none_or(|message| !message.role.is_operator()).then(|| agent.instructions.clone());
    let setup = Update {
        instructions,
        tools: Some(recording.tools.clone()),
        field_schema: recording.fields.clone(),
        ..Update::default()
    };
    call.update(setup).map_err(|error| Refused { position: 0, error })?;

    let mut turns = Vec::<ReplayedTurn>::new();
    let mut retrieved = Vec::new();
    for (position, entry) in recording.entries.iter().enumerate() {
        retrieved.extend(entry.retrieved.iter().cloned());
        let Some(message) = &entry.message else { continue };
        let role = message.role;
        let is_answered = matches!(role, Role::Caller | Role::Tool);
        let retrieved = if is_answered { std::mem::take(&mut retrieved) } else { Vec::new() };
        let ingested = call
            .ingest(Turn { retrieved, ..vec![message.clone()].into() })
            .map_err(|error| Refused { position, error })?;
        if is_answered {
            let mut outcome = call.answer(ingested);
            if let Some(job) = outcome.summary_job.take() {
                call.summarised(job.coverage, None);
            }
            let note = TurnNote::new(&call, &outcome, turns.last().map(|turn| &turn.note));
            turns.push(ReplayedTurn { after: position, role, outcome, note });
        }
        call.take_changes();
    }
    Ok(Replayed { call, turns })
}
