//! Truncates the current turn when it does not fit in the window by itself. This is the last resort.

use std::collections::BTreeMap;

use super::exchange::{Exchange, Part, total};
use crate::call::ActionStatus;
use crate::call::block::{Counted, escape};
use crate::call::history::{History, TOKENS_PER_CALL};
use crate::call::wording::Wording;
use crate::prompt::{Layer, Role};
use crate::tokens;

/// A text truncated below this size is useless.
const TEXT_TOKENS_MIN: u32 = 16;

/// Shrinks `turn` to `room` tokens. Its first exchange is the caller's message, if the caller has spoken.
pub fn truncate_turn(turn: &mut Vec<Exchange>, room: u32, history: &History, wording: &Wording) {
    turn.iter_mut().for_each(|exchange| exchange.notes.retain(|(layer, _)| *layer != Layer::Recalled));
    if total(turn) > room
        && turn.iter().flat_map(|exchange| &exchange.notes).map(|(_, note)| note.tokens).sum::<u32>() > room / 4
    {
        turn.iter_mut().for_each(|exchange| exchange.notes.clear());
    }
    let older = turn.len().saturating_sub(1);
    let mut tokens = total(turn);
    for exchange in &mut turn[..older] {
        if tokens > room {
            tokens -= exchange.tokens();
            exchange.stub(history, wording);
            tokens += exchange.tokens();
        }
    }
    // The newest result is what the model must answer from: earlier steps may take half the room at most.
    let newest = turn.last().map_or(0, Exchange::tokens);
    while turn.len() > 2 && tokens > room && tokens - newest > room / 2 {
        tokens -= turn.remove(1).tokens();
    }
    // An attachment cannot be shortened, so it is dropped. Its marker stays in the text.
    while text_limit(turn, room).is_none() && parts(turn).any(|part| part.message.attachments.pop().is_some()) {}
    if text_limit(turn, room).is_none() {
        parts(turn).for_each(empty_arguments);
    }
    if let (None, Some(newest)) = (text_limit(turn, room), turn.last_mut().filter(|newest| newest.parts.len() > 1)) {
        newest.parts = vec![count_calls(newest, history, wording)];
    }
    while text_limit(turn, room).is_none() && !turn.is_empty() {
        turn.remove(usize::from(turn.len() > 1));
    }
    if let Some(limit) = text_limit(turn, room) {
        parts(turn).filter(|part| part.text_tokens > limit).for_each(|part| cut(part, limit, history, wording));
    }
}

fn parts(turn: &mut [Exchange]) -> impl Iterator<Item = &mut Part> {
    turn.iter_mut().flat_map(|exchange| &mut exchange.parts)
}

/// The largest size for each text that makes the turn fit: short texts stay whole, and long ones share the rest.
/// Returns `None` if no useful size fits.
fn text_limit(turn: &[Exchange], room: u32) -> Option<u32> {
    let mut sizes: Vec<_> = turn.iter().flat_map(|exchange| &exchange.parts).map(|part| part.text_tokens).collect();
    sizes.sort_unstable();
    let mut left = room.checked_sub(total(turn) - sizes.iter().sum::<u32>())?;
    for (position, size) in sizes.iter().enumerate() {
        let share = left / (sizes.len() - position) as u32;
        if *size > share {
            return (share >= TEXT_TOKENS_MIN).then_some(share);
        }
        left -= size;
    }
    Some(u32::MAX)
}

/// Replaces tool calls that do not fit by one line that counts them, so that the model does not make them again.
fn count_calls(exchange: &Exchange, history: &History, wording: &Wording) -> Part {
    let mut counts = BTreeMap::<_, usize>::new();
    for (call, result) in exchange.parts[0].message.tool_calls.iter().zip(&exchange.parts[1..]) {
        let status = result.result_of.map_or(ActionStatus::Pending, |action| history.actions()[action].status);
        *counts.entry(format!("{} {status}", call.name)).or_default() += 1;
    }
    let line = counts.iter().fold(wording.cut.clone(), |line, (what, count)| format!("{line} {what} ×{count}"));
    Part::new(Role::User, &Counted::new(escape(&line)))
}

/// Replaces the arguments by `{}`, because truncating them would make invalid JSON.
fn empty_arguments(part: &mut Part) {
    part.call_tokens = 0;
    for call in &mut part.message.tool_calls {
        call.arguments = "{}".into();
        part.call_tokens += TOKENS_PER_CALL + tokens::count(&call.name) + tokens::count(&call.arguments);
    }
}

fn cut(part: &mut Part, tokens_max: u32, history: &History, wording: &Wording) {
    let text = &part.message.text;
    let shorter = match part.result_of.map(|action| &history.actions()[action]) {
        None => format!("{} {text}", wording.cut),
        Some(action) => {
            // Without its white space a result may fit whole.
            let compact = serde_json::from_str::<serde_json::Value>(text).map(|json| json.to_string());
            let compact = compact.map_or_else(|_| text.to_string(), |json| escape(&json).into_owned());
            if tokens::count(&compact) <= tokens_max {
                compact
            } else {
                format!("{}\n{} {compact}", action.stub(wording).text, wording.cut)
            }
        }
    };
    part.set_text(Counted::new(tokens::truncate(&shorter, tokens_max)));
}
