//! The history as a plain transcript, for the light model and the call record.

use std::ops::Range;

use super::History;
use crate::call::block::one_line;
use crate::call::wording::Wording;
use crate::call::{Delivery, Role};
use crate::summary::{Author, Line};

impl History {
    /// What was said and done in a range of the call.
    pub fn transcript(&self, range: Range<usize>, wording: &Wording) -> Vec<Line> {
        let line = |index: usize| {
            let stored = &self.messages[index];
            let message = &stored.message;
            let spoken = stored.cleaned.as_deref().map_or_else(|| message.text.to_string(), one_line);
            let (author, text) = match message.role {
                Role::Tool => {
                    let call = &self.actions[*stored.actions.first()?].call;
                    (Author::Tool, format!("{}({}) -> {}", call.name, call.arguments, stored.shown.text))
                }
                _ if message.delivery == Delivery::Interrupted => (Author::Agent, wording.interrupted.clone()),
                _ if !stored.was_heard() || spoken.is_empty() => return None,
                Role::Caller => (Author::Caller, spoken),
                Role::Agent => (Author::Agent, spoken),
                Role::HumanAgent => (Author::HumanAgent, spoken),
                Role::System | Role::Developer => (Author::System, message.text.to_string()),
            };
            Some(Line { index: index as u32, author, text })
        };
        (range.start.max(self.leading)..range.end).filter_map(line).collect()
    }
}
