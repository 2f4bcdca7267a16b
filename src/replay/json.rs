//! A replayed call as one JSON object.

use serde_json::{Value, json};

use super::{Recording, Replayed, ReplayedTurn};
use crate::call::{Action, Role};
use crate::llm::openai;

/// The facts that stand at the end, the actions, and each turn's prompt as OpenAI chat messages.
pub fn to_json(recording: &Recording, replayed: &Replayed) -> Value {
    let action = |action: &Action| json!({ "name": &*action.call.name, "status": action.status, "took": action.took(), "returned": action.returned() });
    let mut call = json!({
        "id": recording.id,
        "facts": replayed.call.facts().collect::<Vec<_>>(),
        "actions": replayed.call.actions().map(action).collect::<Vec<_>>(),
        "turns": replayed.turns.iter().map(turn).collect::<Vec<_>>(),
    });
    if replayed.call.field_schema().is_some() {
        call["fields"] = replayed.call.fields_json();
    }
    call
}

fn turn(ReplayedTurn { after, role, outcome, .. }: &ReplayedTurn) -> Value {
    json!({
        "after": after,
        "phatic": *role == Role::Caller && outcome.courtesy,
        "fill": outcome.fill,
        "tokens": outcome.tokens,
        "compaction": outcome.compaction,
        "moment": outcome.sensitivity.cause,
        "cuts": outcome.cuts,
        "signals": outcome.signals,
        "warnings": outcome.warnings,
        "prompt": openai::messages(&outcome.prompt),
    })
}
