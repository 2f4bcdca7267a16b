//! Checks a turn's messages, and tells for each whether it is new, a retry or an amendment. Changes nothing.

use std::collections::HashMap;
use std::sync::Arc;

use super::confiding;
use super::history::History;
use super::policy::NAME_BYTES_MAX;
use super::{ActionStatus, Call, Delivery, Error, Limits, Message, Role};

const ATTACHMENTS_MAX: usize = 256;

/// A message, and the position that it takes: past the end of the history if it is new.
pub type Edit = (usize, Message);

/// What a request's messages come to.
#[derive(Debug, Default)]
pub struct Intake {
    pub edits: Vec<Edit>,
    /// The positions of the messages that the call already has.
    pub retries: Vec<usize>,
    /// The client has reset its history, and the edits open a new one.
    pub reset: bool,
    /// New messages before this position are masked as in a payment.
    pub masked_until: usize,
}

impl Intake {
    /// The position that the next new message takes.
    pub fn end(&self, history: &History) -> usize {
        self.edits.iter().rev().map(|(index, _)| index + 1).find(|end| *end > history.len()).unwrap_or(history.len())
    }

    pub fn append(&mut self, message: Message, history: &History) {
        self.edits.push((self.end(history), message));
    }

    /// Amends the kept message at `index`, unless `message` only repeats it.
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

impl Call {
    /// Sorts messages that are identified by their ids.
    pub(super) fn take_in(&self, messages: Vec<Message>) -> Result<Intake, Error> {
        let mut intake = Intake::default();
        // For each id in the request, its edit.
        let mut edits: HashMap<Arc<str>, usize> = HashMap::new();
        for (position, mut message) in messages.into_iter().enumerate() {
            let field = |name: &str| format!("messages[{position}].{name}");
            check(&message, &field, &self.policy.limits)?;
            if message.id.as_ref().is_some_and(|id| self.forgotten_ids.contains(id)) {
                continue;
            }
            confiding::screen(&mut message);
            let (id, edit_count) = (message.id.clone(), intake.edits.len());
            if let Some((_, earlier)) = id.as_ref().and_then(|id| edits.get(id)).map(|edit| &mut intake.edits[*edit]) {
                check_same_kind(earlier, &message, &field)?;
                supersede(earlier, message);
            } else if let Some(index) = message.id.as_deref().and_then(|id| self.history.position(id)) {
                check_same_kind(&self.history.messages[index].message, &message, &field)?;
                intake.revise(index, message, &self.history);
            } else if message.role != Role::Tool {
                intake.append(message, &self.history);
            } else if !self.take_in_result(message, &mut intake) && !self.resumed {
                return Err(Error::invalid(field("tool_call_id"), "names no tool call that is waiting for a result"));
            }
            edits.extend(id.filter(|_| intake.edits.len() > edit_count).map(|id| (id, edit_count)));
        }
        Ok(intake)
    }

    /// A second result for a call amends the first, so a result is shown once however often it is delivered.
    fn take_in_result(&self, message: Message, intake: &mut Intake) -> bool {
        let call_id = message.tool_call_id.clone().unwrap_or_default();
        let is_same_call = |(_, earlier): &&mut Edit| earlier.tool_call_id == message.tool_call_id;
        if intake.awaits(&call_id) {
            intake.append(message, &self.history);
        } else if let Some((_, earlier)) = intake.edits.iter_mut().rfind(is_same_call) {
            supersede(earlier, message);
        } else if let Some(action) = self.history.action_for(&call_id).map(|action| &self.history.actions[action]) {
            match action.result.filter(|_| action.status != ActionStatus::Pending) {
                Some(result) => intake.revise(result, message, &self.history),
                None => intake.append(message, &self.history),
            }
        } else {
            return false;
        }
        true
    }

    pub(super) fn check_growth(&self, intake: &Intake) -> Result<(), Error> {
        let limits = &self.policy.limits;
        let full = |limit, max| Err(Error::Full { field: "messages", limit, max });
        if intake.end(&self.history) > limits.messages_per_call {
            return full("limits.call.messages_per_call", limits.messages_per_call);
        }
        if self.history.bytes + intake.edits.iter().map(|(_, message)| message.bytes()).sum::<usize>()
            > limits.bytes_per_call
        {
            return full("limits.call.bytes_per_call", limits.bytes_per_call);
        }
        Ok(())
    }
}

/// Two revisions of a message in one request come to what they would in two.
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

/// Checks one message by itself.
pub fn check(message: &Message, field: &dyn Fn(&str) -> String, limits: &Limits) -> Result<(), Error> {
    let invalid = |name: &str, cause| Err(Error::invalid(field(name), cause));
    let check_name =
        |name: &str, text: &str| Error::check_size(|| field(name), text.len(), "bytes in a name", NAME_BYTES_MAX);
    let (limit, max) = match message.role.speaker() {
        Some(_) => ("limits.call.speech_bytes", limits.speech_bytes),
        None => ("limits.call.text_bytes", limits.text_bytes),
    };
    Error::check_size(|| field("text"), message.text.len(), limit, max)?;
    Error::check_size(
        || field("alternatives"),
        message.alternatives.iter().map(|each| each.len() + 1).sum(),
        limit,
        max,
    )?;
    check_name("id", message.id.as_deref().unwrap_or_default())?;
    let reasoning_bytes = message.reasoning.as_ref().map_or(0, |reasoning| reasoning.0.len());
    Error::check_size(|| field("reasoning"), reasoning_bytes, "limits.call.text_bytes", limits.text_bytes)?;

    Error::check_size(|| field("attachments"), message.attachments.len(), "attachments in a message", ATTACHMENTS_MAX)?;

    let is_agent = matches!(message.role, Role::Agent | Role::HumanAgent);
    match (message.role, &message.tool_call_id) {
        (Role::Tool, None) => return invalid("tool_call_id", "is required in a tool's result"),
        (Role::Tool, Some(_)) | (_, None) => {}
        (_, Some(_)) => return invalid("tool_call_id", "belongs in a tool's result only"),
    }
    if !is_agent && matches!(message.delivery, Delivery::CutShort | Delivery::Interrupted) {
        return invalid("interrupted", "applies to an agent's message only");
    }
    if !is_agent && !message.tool_calls.is_empty() {
        return invalid("tool_calls", "belong in an agent's message only");
    }
    let calls = message.tool_calls.len();
    Error::check_size(
        || field("tool_calls"),
        calls,
        "limits.call.tool_calls_per_message",
        limits.tool_calls_per_message,
    )?;
    for (position, call) in message.tool_calls.iter().enumerate() {
        for (name, text) in [("id", &call.id), ("name", &call.name)] {
            let name = format!("tool_calls[{position}].{name}");
            check_name(&name, text)?;
            if text.trim().is_empty() {
                return invalid(&name, "is required");
            }
        }
        let arguments = || field(&format!("tool_calls[{position}].arguments_json"));
        Error::check_size(arguments, call.arguments.len(), "limits.call.text_bytes", limits.text_bytes)?;
    }
    Ok(())
}
