//! Checks incoming messages against the protocol and the limits.

use super::batch::Batch;
use crate::call::policy::NAME_BYTES_MAX;
use crate::call::{Call, Delivery, Error, Limits, Message, Role};

const ATTACHMENTS_MAX: usize = 256;

impl Call {
    /// Refuses a batch that would take the call over its limits.
    pub(super) fn check_growth(&self, batch: &Batch) -> Result<(), Error> {
        let limits = &self.policy.limits;
        let full = |limit, max| Err(Error::Full { field: "messages", limit, max });
        if batch.end(&self.history) > limits.messages_per_call {
            return full("limits.call.messages_per_call", limits.messages_per_call);
        }
        if self.history.bytes() + batch.edits.iter().map(|(_, message)| message.bytes()).sum::<usize>()
            > limits.bytes_per_call
        {
            return full("limits.call.bytes_per_call", limits.bytes_per_call);
        }
        Ok(())
    }
}

/// Checks one message by itself.
pub fn check_message(message: &Message, field: &dyn Fn(&str) -> String, limits: &Limits) -> Result<(), Error> {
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
