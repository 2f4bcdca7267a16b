//! Uses message ids to decide whether each message of a turn is new, a retry or an amendment. It does not change the
//! call.

use std::collections::HashMap;
use std::sync::Arc;

use super::batch::{Batch, Placement};
use super::validate::check_message;
use crate::call::redaction::mask_tool_cards;
use crate::call::{ActionStatus, Call, Delivery, Error, Message, Role};

impl Call {
    /// Turns messages that are identified by their ids into edits.
    pub(super) fn match_by_id(&self, messages: Vec<Message>) -> Result<Batch, Error> {
        let mut batch = Batch::default();
        // Maps each id in the request to the position of its edit.
        let mut edits: HashMap<Arc<str>, usize> = HashMap::new();
        for (position, mut message) in messages.into_iter().enumerate() {
            let field = |name: &str| format!("messages[{position}].{name}");
            check_message(&message, &field, &self.policy.limits)?;
            if message.id.as_ref().is_some_and(|id| self.forgotten_ids.contains(id)) {
                continue;
            }
            mask_tool_cards(&mut message);
            let (id, edit_count) = (message.id.clone(), batch.edits.len());
            if let Some((_, earlier)) = id.as_ref().and_then(|id| edits.get(id)).map(|edit| &mut batch.edits[*edit]) {
                check_same_kind(earlier, &message, &field)?;
                supersede(earlier, message);
            } else if let Some(index) = message.id.as_deref().and_then(|id| self.history.position(id)) {
                check_same_kind(&self.history[index].message, &message, &field)?;
                batch.revise(index, message, &self.history);
            } else if message.role != Role::Tool {
                batch.append(message, &self.history);
            } else if !self.match_result(message, &mut batch) && !self.resumed {
                return Err(Error::invalid(field("tool_call_id"), "names no tool call that is waiting for a result"));
            }
            edits.extend(id.filter(|_| batch.edits.len() > edit_count).map(|id| (id, edit_count)));
        }
        Ok(batch)
    }

    /// A second result for a call amends the first, so a result is shown once however often it is delivered.
    fn match_result(&self, message: Message, batch: &mut Batch) -> bool {
        let call_id = message.tool_call_id.clone().unwrap_or_default();
        let is_same_call = |(_, earlier): &&mut Placement| earlier.tool_call_id == message.tool_call_id;
        if batch.awaits(&call_id) {
            batch.append(message, &self.history);
        } else if let Some((_, earlier)) = batch.edits.iter_mut().rfind(is_same_call) {
            supersede(earlier, message);
        } else if let Some(action) = self.history.action_for(&call_id).map(|action| &self.history.actions()[action]) {
            match action.result.filter(|_| action.status != ActionStatus::Pending) {
                Some(result) => batch.revise(result, message, &self.history),
                None => batch.append(message, &self.history),
            }
        } else {
            return false;
        }
        true
    }
}

/// Merges two revisions of a message in one request, with the same result as if they had come in two requests.
fn supersede(earlier: &mut Message, mut later: Message) {
    if !earlier.is_repeated_by(&later) {
        later.tool_calls.retain(|call| !earlier.has_call(&call.id));
        later.tool_calls.splice(..0, std::mem::take(&mut earlier.tool_calls));
        if later.delivery == Delivery::Interrupted && later.is_blank() {
            later.text = earlier.text.clone();
        }
        *earlier = Message { id: earlier.id.take(), ..later };
    }
}

fn check_same_kind(known: &Message, message: &Message, field: &dyn Fn(&str) -> String) -> Result<(), Error> {
    if known.role != message.role {
        return Err(Error::invalid(field("id"), "already names a message of another role"));
    }
    if known.tool_call_id != message.tool_call_id {
        return Err(Error::invalid(field("id"), "already names the result of another tool call"));
    }
    Ok(())
}
