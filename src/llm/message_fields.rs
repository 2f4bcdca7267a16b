//! The fields of a client's messages that callmem does not know, such as `reasoning_content` or `extra_content`.
//!
//! They are never stored. They go from the request to the same messages in its prompt.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::Value;

use super::options::Fields;
use crate::prompt::{Message, Prompt, Role};
use crate::speech;

/// What stands for a text that is withheld. Servers that require such a field take any text.
pub(super) const WITHHELD: &str = "…";

/// The unknown fields of a request's messages. Their texts are withheld, unless they are known to need no mask.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct MessageFields {
    /// The fields of each message or tool call, oldest first. Clients may reuse an id.
    by_owner: Arc<HashMap<Owner, Vec<Fields>>>,
    shows_text: bool,
}

/// What identifies a message or a tool call, in both the request and the prompt.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) enum Owner {
    /// A message that is only text, under the name of its role.
    Text(&'static str, Arc<str>),
    /// The message whose first tool call has this id.
    Calling(Arc<str>),
    Call(Arc<str>),
    Result(Arc<str>),
}

impl MessageFields {
    pub(crate) fn add(&mut self, owner: Owner, fields: Fields) {
        Arc::make_mut(&mut self.by_owner).entry(owner).or_default().push(fields);
    }

    /// Lets texts through, with only their card numbers masked, if `is_safe` says that the call has no other secret.
    pub(crate) fn show_text_if(&mut self, is_safe: impl FnOnce() -> bool) {
        self.shows_text = !self.by_owner.is_empty() && is_safe();
    }

    /// Adds the fields to `messages`, which are the prompt's in OpenAI's form.
    pub(super) fn restore(&self, messages: &mut [Value], prompt: &Prompt) {
        if self.by_owner.is_empty() {
            return;
        }
        // The prompt holds the end of the history, so both are read backwards.
        let mut unused: HashMap<_, _> = self.by_owner.iter().map(|(owner, all)| (owner, all.iter().rev())).collect();
        let mut restore = |owner: Owner, target: Option<&mut Value>| {
            let fields = unused.get_mut(&owner).and_then(Iterator::next);
            if let Some((fields, target)) = fields.zip(target.and_then(Value::as_object_mut)) {
                target.extend(fields.iter().map(|(name, value)| (name.clone(), self.masked(name, value))));
            }
        };
        for (chat, message) in messages.iter_mut().zip(&prompt.messages).rev() {
            for owner in owners(message) {
                restore(owner, Some(&mut *chat));
            }
            for (position, call) in message.tool_calls.iter().enumerate().rev() {
                let rendered = chat.get_mut("tool_calls").and_then(|calls| calls.get_mut(position));
                restore(Owner::Call(call.id.clone()), rendered);
            }
        }
    }

    fn masked(&self, name: &str, value: &Value) -> Value {
        let is_shown = self.shows_text || matches!(name, "type" | "format" | "name" | "id" | "index");
        match value {
            Value::Array(items) => items.iter().map(|item| self.masked(name, item)).collect(),
            Value::Object(fields) => fields.iter().map(|(name, value)| (name, self.masked(name, value))).collect(),
            // A provider checks its signature byte for byte.
            Value::String(_) if name.ends_with("signature") => value.clone(),
            Value::String(text) if is_shown => speech::mask_cards(text).map_or_else(|| value.clone(), Value::from),
            Value::String(_) => WITHHELD.into(),
            Value::Number(number) if !is_shown || speech::mask_cards(&number.to_string()).is_some() => Value::Null,
            _ => value.clone(),
        }
    }
}

fn owners(message: &Message) -> Vec<Owner> {
    match (message.tool_calls.first(), &message.tool_call_id) {
        (Some(call), _) => vec![Owner::Calling(call.id.clone())],
        (_, Some(id)) if message.role == Role::Tool => vec![Owner::Result(id.clone())],
        _ => message.sections().into_iter().map(|(_, text)| Owner::Text(message.role.into(), text.into())).collect(),
    }
}
