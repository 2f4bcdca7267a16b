//! One message of a request, and the conventions that every protocol shares.

use std::collections::VecDeque;
use std::sync::Arc;

use thin_vec::ThinVec;

use crate::call::{Message, PaymentMask, Role};
use crate::prompt::{Attachment, Media};

const CONTEXT_OPENING: &str = "<callmem:context>";
const CONTEXT_CLOSING: &str = "</callmem:context>";

/// How Pipecat marks keypad input.
const KEYPAD_PREFIX: &str = "DTMF:";

/// A message that cannot be read.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{field}: {cause}")]
pub struct Invalid {
    /// The path of the field.
    pub field: String,
    /// What is wrong with it.
    pub cause: &'static str,
}

/// One message of a request.
#[derive(Debug, Clone, PartialEq)]
pub struct Entry {
    /// The message. `None` if it held nothing but retrieved text.
    pub message: Option<Message>,
    /// The text that the client wrapped in `<callmem:context>`, which is not history.
    pub retrieved: Vec<Arc<str>>,
}

impl Entry {
    /// Reads the retrieved text and the keypad input that a message's text may hold.
    pub(crate) fn new(mut message: Message) -> Self {
        let mut retrieved = Vec::new();
        if message.role == Role::Caller || message.role.is_operator() {
            (message.text, retrieved) = split_context(message.text);
        }
        if let Some(typed) = message.text.strip_prefix(KEYPAD_PREFIX).filter(|_| message.role == Role::Caller) {
            (message.text, message.keypad) = (typed.trim().into(), true);
        }
        let is_history = !message.text.is_empty() || !message.attachments.is_empty() || retrieved.is_empty();
        Self { message: is_history.then_some(message), retrieved }
    }

    pub(super) fn has_role(&self, test: impl Fn(Role) -> bool) -> bool {
        self.message.as_ref().is_some_and(|message| test(message.role))
    }

    /// Masks it as in a payment. Audio is replaced by its marker, because the digits in it cannot be masked.
    pub(super) fn mask(&mut self, mask: &mut PaymentMask) {
        for passage in &mut self.retrieved {
            *passage = mask.text(Role::System, passage).into();
        }
        let Some(message) = &mut self.message else { return };
        let is_audio = |attachment: &Attachment| attachment.media() == Media::Audio;
        let (audio, others): (ThinVec<_>, _) = std::mem::take(&mut message.attachments).into_iter().partition(is_audio);
        (message.text, message.attachments) = (mask.text(message.role, &message.text).into(), audio);
        (message.text, message.attachments) = (message.text_with_markers(), others);
        for call in &mut message.tool_calls {
            call.arguments = mask.arguments(&call.arguments).into();
        }
    }
}

/// Gives each tool call without an id one based on its position in its message, which is stable when the history is
/// trimmed. A result without an id answers the first call that is still waiting.
pub(crate) fn supply_ids(entries: &mut [Entry]) {
    let mut waiting = VecDeque::new();
    for message in entries.iter_mut().filter_map(|entry| entry.message.as_mut()) {
        if !message.tool_calls.is_empty() {
            waiting.clear();
        }
        for (place, call) in message.tool_calls.iter_mut().enumerate() {
            if call.id.trim().is_empty() {
                call.id = format!("callmem_{place}").into();
            }
            waiting.push_back(call.id.clone());
        }
        if message.role == Role::Tool {
            match message.tool_call_id.as_ref().filter(|id| !id.trim().is_empty()) {
                Some(id) => drop(waiting.iter().position(|each| each == id).and_then(|at| waiting.remove(at))),
                // A result that answers no call gets an unknown id, so it is ignored later.
                None => message.tool_call_id = Some(waiting.pop_front().unwrap_or_else(|| "callmem_none".into())),
            }
        }
    }
}

/// Separates the retrieved passages from the text around them. A text without any stays byte for byte.
fn split_context(text: Arc<str>) -> (Arc<str>, Vec<Arc<str>>) {
    let (mut outside, mut passages, mut rest) = (String::new(), Vec::new(), &*text);
    while let Some((before, inside)) = rest.split_once(CONTEXT_OPENING)
        && let Some((passage, after)) = inside.split_once(CONTEXT_CLOSING)
    {
        outside.push_str(before);
        passages.push(passage.trim().into());
        rest = after;
    }
    if passages.is_empty() { (text, passages) } else { ((outside + rest).trim().into(), passages) }
}
