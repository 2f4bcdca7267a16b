//! A client's request for a reply, in a form that belongs to no protocol. `api/compat` has a decoder for each.

mod entry;
mod text_or;

use std::collections::HashMap;
use std::sync::Arc;

pub(crate) use entry::supply_ids;
pub use entry::{Entry, Invalid};
pub(crate) use text_or::TextOr;

use crate::call::{ActionStatus, Instruction, Message, Messages, PaymentMask, Role, Turn, Update};
use crate::llm::Fitted;
use crate::prompt::{self, Layer, Prompt, Tool, ToolCall};
use crate::tokens;

/// What a request says of the conversation. Its other settings are in [`crate::llm::Options`].
#[derive(Debug, Default)]
pub(crate) struct Request {
    /// Instructions that are given apart from the messages, and come before them.
    pub instructions: Option<Arc<str>>,
    /// The messages. Leading system and developer messages are instructions too, unless there is a `previous` reply.
    pub entries: Vec<Entry>,
    pub tools: Arc<[Tool]>,
    /// The reply that the messages follow, if they are not the whole history.
    pub previous: Option<PreviousReply>,
    /// The id under which a later request may name the reply to this one.
    pub reply_id: Option<Arc<str>>,
}

/// A reply that a request continues from.
#[derive(Debug)]
pub(crate) struct PreviousReply {
    pub id: Arc<str>,
    /// Whether the call's first instruction was given apart from the messages, so that a new one replaces it.
    pub had_instructions: bool,
}

impl Request {
    /// The request as a turn of a call whose instructions are `current`. Texts are shared, not copied.
    pub fn to_turn<'a>(&self, current: impl Iterator<Item = &'a Instruction>) -> Turn {
        let entries = &self.entries;
        let opening = entries.iter().take_while(|entry| !entry.has_role(|role| !role.is_operator()));
        let leading = if self.previous.is_some() { 0 } else { opening.count() };
        let caller = entries.iter().rposition(|entry| entry.has_role(|role| role == Role::Caller)).unwrap_or(0);
        let agent = entries[..caller].iter().rposition(|entry| entry.has_role(|role| role == Role::Agent)).unwrap_or(0);

        let apart = self.instructions.clone().map(|text| Instruction { role: prompt::Role::System, text });
        let mut instructions = Vec::from_iter(apart);
        if let Some(previous) = self.previous.as_ref().filter(|_| !instructions.is_empty()) {
            instructions.extend(current.skip(previous.had_instructions.into()).cloned());
        }
        let (mut history, mut retrieved) = (Vec::with_capacity(entries.len()), Vec::new());
        for (position, entry) in entries.iter().enumerate() {
            // Text retrieved for earlier turns is dropped, unless it is among the instructions.
            if position < leading || position >= agent {
                retrieved.extend_from_slice(&entry.retrieved);
            }
            match &entry.message {
                Some(message) if position >= leading => history.push(message.clone()),
                Some(Message { role, text, .. }) if !text.is_empty() => {
                    instructions.push(Instruction { role: role.in_prompt(), text: text.clone() });
                }
                _ => {}
            }
        }
        let instructions = Some(instructions).filter(|given| !given.is_empty());
        Turn {
            messages: Messages::Resent(history),
            continues_from: self.previous.as_ref().map(|previous| previous.id.clone()),
            update: Update { instructions, tools: Some(self.tools.clone()), ..Update::default() },
            retrieved,
            ..Turn::default()
        }
    }

    /// Sets the instructions that are given apart. Retrieved text in them is taken out, as it is from any message.
    pub fn set_instructions(&mut self, text: Arc<str>) {
        let Entry { message, retrieved } = Entry::new(Message::new(Role::System, text));
        self.instructions = message.map(|message| message.text).filter(|text| !text.trim().is_empty());
        if !retrieved.is_empty() {
            self.entries.push(Entry { message: None, retrieved });
        }
    }

    /// The request as a prompt, unchanged except that each tool result is moved next to its call.
    pub fn to_prompt(&self) -> Prompt {
        let apart =
            self.instructions.clone().map(|text| prompt::Message::text(prompt::Role::System, Layer::History, text));
        let mut prompt = Vec::from_iter(apart);
        // The position of the result of the latest call with each id.
        let mut places = HashMap::<&Arc<str>, usize>::new();
        for Entry { message, retrieved } in &self.entries {
            let passage = |text: &Arc<str>| prompt::Message::text(prompt::Role::User, Layer::Retrieved, text.clone());
            prompt.extend(retrieved.iter().map(passage));
            let Some(message) = message else { continue };
            let text = message.text_with_markers();
            if message.role == Role::Tool {
                let place = message.tool_call_id.as_ref().and_then(|id| places.get(id));
                if let Some(result) = place.and_then(|place| prompt.get_mut(*place)) {
                    (result.text, result.failed) = (text, message.tool_status == Some(ActionStatus::Failed));
                }
            } else if !text.is_empty() || !message.tool_calls.is_empty() {
                prompt.push(prompt::Message {
                    tool_calls: message.tool_calls.to_vec(),
                    attachments: message.attachments.to_vec(),
                    ..prompt::Message::text(message.role.in_prompt(), Layer::History, text)
                });
                places.extend(message.tool_calls.iter().map(|call| &call.id).zip(prompt.len()..));
                prompt.extend(message.tool_calls.iter().map(|call: &ToolCall| prompt::Message {
                    tool_call_id: Some(call.id.clone()),
                    ..prompt::Message::text(prompt::Role::Tool, Layer::History, "")
                }));
            }
        }
        let is_operator =
            |message: &&mut prompt::Message| matches!(message.role, prompt::Role::System | prompt::Role::Developer);
        prompt.iter_mut().take_while(is_operator).for_each(|message| message.layer = Layer::Instructions);
        Prompt { tools: self.tools.clone(), messages: prompt.into_iter().map(Arc::new).collect(), stable_len: 0 }
    }

    /// The same, with an estimate of its size.
    pub fn to_fitted(&self) -> Fitted {
        let prompt = self.to_prompt();
        let calls = prompt.messages.iter().flat_map(|message| &message.tool_calls).map(|call| &*call.arguments);
        let tools = prompt.tools.iter().flat_map(|tool| [&*tool.name, &tool.description, &tool.parameters]);
        let texts = prompt.messages.iter().map(|message| &*message.text).chain(calls).chain(tools);
        let tokens = texts.map(|text| tokens::count(text).saturating_add(tokens::PER_MESSAGE));
        Fitted { tokens: tokens.fold(0, u32::saturating_add), prompt }
    }

    /// Masks the messages as in a payment.
    pub fn mask(&mut self, mask: &mut PaymentMask) {
        self.instructions = self.instructions.take().map(|text| mask.text(Role::System, &text).into());
        self.entries.iter_mut().for_each(|entry| entry.mask(mask));
    }
}
