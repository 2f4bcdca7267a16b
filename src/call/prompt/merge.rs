//! Joins neighbouring messages of one role, because strict chat templates require roles to alternate.

use crate::call::Tokens;
use crate::prompt::{Layer, Message, Role};
use crate::tokens;

const SEPARATOR: &str = "\n";

/// Joins what can be joined, and takes the framing that this saves out of `counts`.
pub fn merge(messages: Vec<Message>, counts: &mut Tokens) -> Vec<Message> {
    let mut merged: Vec<Message> = Vec::with_capacity(messages.len());
    for message in messages {
        match merged.last_mut().filter(|last| can_join(last, &message)) {
            Some(last) => {
                let separator = if last.text.is_empty() || message.text.is_empty() { "" } else { SEPARATOR };
                let count = counts.of_layer(message.layer);
                *count = count.saturating_add_signed(
                    tokens::joining(&last.text, separator, &message.text) - tokens::PER_MESSAGE as i32,
                );
                join(last, separator, message);
            }
            None => merged.push(message),
        }
    }
    merged
}

/// A provider's reasoning is only valid for the message that it came with.
fn can_join(first: &Message, second: &Message) -> bool {
    first.role == second.role
        && first.role != Role::Tool
        && first.tool_calls.is_empty()
        && first.reasoning.is_none()
        && second.reasoning.is_none()
}

fn join(first: &mut Message, separator: &str, second: Message) {
    if first.parts.last().map_or(first.layer, |(layer, _)| *layer) != second.layer {
        if first.parts.is_empty() {
            first.parts.push((first.layer, 0));
        }
        first.parts.push((second.layer, first.text.len() + separator.len()));
    }
    // A message belongs to the conversation if any of it does.
    if matches!(second.layer, Layer::History | Layer::Turn) {
        first.layer = second.layer;
    }
    first.text = [&first.text, separator, &second.text].concat().into();
    first.tool_calls = second.tool_calls;
    first.attachments.extend(second.attachments);
}
