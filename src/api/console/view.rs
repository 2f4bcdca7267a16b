//! Encodes a live call, or the playground's, as the JSON that the console draws.

use serde_json::{Value, json};

use crate::call::{Call, Message};
use crate::llm::{Model, openai};
use crate::prompt::{self, Prompt};
use crate::service::Mismatch;
use crate::telemetry::notes::{Bill, LAYERS, Note, TurnNote};

/// Encodes a call's state and notes. `prompt` is that of the turn `shown`, with why it differs from what was sent.
pub fn call(
    call: &Call,
    notes: &[Note],
    model: Option<&Model>,
    shown: Option<u32>,
    prompt: Option<(&Prompt, Option<Mismatch>)>,
) -> Value {
    let memory = super::memory::encode(call, prompt.map(|(prompt, _)| prompt));
    let said =
        |message: &Message| json!({ "role": message.role, "text": message.text, "tool_calls": message.tool_calls });
    // A message that joins several layers is shown as one entry for each.
    let sent = |message: &prompt::Message| -> Vec<Value> {
        let section = |(layer, text)| json!({ "role": message.role, "layer": layer, "text": text, "tool_calls": message.tool_calls });
        message.sections().into_iter().map(section).collect()
    };
    let prompt = prompt.map(|(prompt, mismatch)| {
        json!({
            "exact": mismatch.is_none(),
            "mismatch": mismatch,
            "tools": prompt.tools,
            "messages": prompt.messages.iter().flat_map(|message| sent(message)).collect::<Vec<_>>(),
            "openai": openai::messages(prompt),
            "openai_tools": openai::tools(prompt),
        })
    });
    let policy = call.policy();
    json!({
        "locale": call.setting().locale.tag(),
        "strategy": policy.strategy.to_string(),
        "thresholds": [policy.compact_at_percent, policy.force_at_percent],
        "model": model.map(|model| &model.name),
        "bill": Bill::of(notes, model),
        "turns": notes.iter().filter_map(Note::turn).map(turn).collect::<Vec<_>>(),
        "shown": shown,
        "messages": call.messages().map(said).collect::<Vec<_>>(),
        "fields": memory.fields,
        "facts": memory.facts,
        "actions": memory.actions,
        "prompt": prompt,
    })
}

pub fn turn(note: &TurnNote) -> Value {
    json!({
        "number": note.number,
        "at_secs": note.at_secs,
        "messages": note.messages,
        "layers": LAYERS.into_iter().zip(note.layers).collect::<Value>(),
        "total": note.total(),
        "reply": note.reply,
        "window": note.window,
        "unmanaged": note.unmanaged,
        "fill": note.fill(),
        "compaction": note.compaction,
        "cut": note.cut,
        "asked_again": note.asked_again,
    })
}
