//! The edits that the messages of one request make to the history.

use crate::call::history::History;
use crate::call::{ActionStatus, Message};

/// A message and its position. The position of a new message is past the end of the history.
pub type Placement = (usize, Message);

/// The changes to make to the history for one request.
#[derive(Debug, Default)]
pub struct Batch {
    pub edits: Vec<Placement>,
    /// The positions of the messages that the call already has.
    pub retries: Vec<usize>,
    /// The client has reset its history, and the edits open a new one.
    pub reset: bool,
    /// New messages before this position are masked as in a payment.
    pub masked_until: usize,
}

impl Batch {
    /// The position that the next new message takes.
    pub fn end(&self, history: &History) -> usize {
        self.edits.iter().rev().map(|(index, _)| index + 1).find(|end| *end > history.len()).unwrap_or(history.len())
    }

    pub fn append(&mut self, message: Message, history: &History) {
        self.edits.push((self.end(history), message));
    }

    /// Amends the stored message at `index`, unless `message` only repeats it.
    pub fn revise(&mut self, index: usize, message: Message, history: &History) {
        if history.is_repeated(index, &message) {
            self.retries.push(index);
        } else {
            self.edits.push((index, message));
        }
    }

    /// Whether a call in these edits still waits for a result with this id.
    pub fn awaits(&self, call_id: &str) -> bool {
        let mut results = 0;
        for (_, message) in self.edits.iter().rev() {
            let calls = message.tool_calls.iter().filter(|call| &*call.id == call_id).count();
            if calls > 0 {
                return calls > results;
            }
            let is_final = message.stated_status() != Some(ActionStatus::Pending);
            results += usize::from(is_final && message.tool_call_id.as_deref() == Some(call_id));
        }
        false
    }
}
