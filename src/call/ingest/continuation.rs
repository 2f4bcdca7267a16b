//! Finds where a history begins that a client resends only from one reply on.

use std::collections::HashSet;
use std::sync::Arc;

use crate::call::redaction::MASK;
use crate::call::{Call, Delivery, Error, Message, Role};

impl Call {
    /// The position of the reply with this id, if a client may continue from it.
    pub(crate) fn reply_position(&self, id: &str) -> Option<usize> {
        let is_reply = |message: &Message| message.role == Role::Agent && message.delivery != Delivery::Withdrawn;
        self.history.position(id).filter(|index| *index >= self.segment && is_reply(&self.history[*index].message))
    }

    /// The position from which `resent` stands for the history. The calls that its results answer are added to it.
    pub(super) fn continue_from(&self, reply_id: &str, resent: &mut Vec<Message>) -> Result<usize, Error> {
        let unknown = || Error::invalid("continues_from", "names no reply of the call");
        let index = self.reply_position(reply_id).ok_or_else(unknown)?;
        let is_restated = resent.first().is_some_and(|first| restates(first, &self.history[index].message));

        let mut listed: HashSet<&Arc<str>> = resent.iter().flat_map(|it| &it.tool_calls).map(|call| &call.id).collect();
        let answered = resent.iter().filter_map(|message| message.tool_call_id.as_ref()).filter(|id| listed.insert(id));
        let actions = answered.filter_map(|id| self.history.action_for(id));
        let tool_calls = actions.map(|action| self.history.actions()[action].call.clone()).collect();
        resent.insert(0, Message { tool_calls, ..Message::new(Role::Agent, "") });
        Ok(if is_restated { index } else { index + 1 })
    }
}

/// Whether a message is the reply again, as far as it was played. LiveKit sends that, while others only add to it.
fn restates(message: &Message, reply: &Message) -> bool {
    let letters = |text: &str| text.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
    // What follows a mask cannot be compared.
    let (played, whole) = (letters(&message.text), letters(&reply.text));
    let before_mask = reply.text.split_once(|c| MASK.contains(c)).map(|(start, _)| letters(start));
    let is_same = whole.starts_with(&played) || before_mask.is_some_and(|start| played.starts_with(&start));
    message.role == Role::Agent
        && (message.tool_calls.iter().any(|call| reply.has_call(&call.id)) || (!message.is_blank() && is_same))
}
