//! A message of a call, as a client sends it and as the journal keeps it.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use thin_vec::ThinVec;

use super::tool_vocabulary::PENDING_RESULT;
use crate::profile::ActionStatus;
use crate::prompt::{Attachment, Reasoning, ToolCall, Usage};
use crate::speech::{self, Speaker};

/// One thing said or done in a call. A call holds hundreds of them, so rare fields are boxed or use `ThinVec`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Message {
    /// The client's name for it. Sending a known id again is a retry, or an amendment if the content differs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<Arc<str>>,
    /// Who it comes from.
    pub role: Role,
    /// What was said, or what the tool returned.
    pub text: Arc<str>,
    /// The recogniser's other hypotheses for a caller's words.
    #[serde(skip_serializing_if = "ThinVec::is_empty")]
    pub alternatives: ThinVec<String>,
    /// The caller typed it.
    #[serde(skip_serializing_if = "is_default")]
    pub keypad: bool,
    /// It is a PIN or a password.
    #[serde(skip_serializing_if = "is_default")]
    pub secret: bool,
    /// Its digits are card data. The call sets this during a payment.
    #[serde(skip_serializing_if = "is_default")]
    pub mask_digits: bool,
    /// How much of an agent's message reached the caller.
    #[serde(skip_serializing_if = "is_default")]
    pub delivery: Delivery,
    /// The tools that an agent's message calls.
    #[serde(skip_serializing_if = "ThinVec::is_empty")]
    pub tool_calls: ThinVec<ToolCall>,
    /// The call that a tool's message answers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool_call_id: Option<Arc<str>>,
    /// How the tool ended, if the client says. Otherwise it is read from the result.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool_status: Option<ActionStatus>,
    /// The reasoning state that the provider needs back with an agent's message.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reasoning: Option<Arc<Reasoning>>,
    /// The token usage of an agent's message, if callmem generated it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub usage: Option<Box<Usage>>,
    /// The images, audio and files that came with a caller's message.
    #[serde(skip_serializing_if = "ThinVec::is_empty")]
    pub attachments: ThinVec<Attachment>,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl Message {
    /// A message that is only text.
    pub fn new(role: Role, text: impl Into<Arc<str>>) -> Self {
        Self { role, text: text.into(), ..Self::default() }
    }

    /// The result of a tool call.
    pub fn tool_result(call_id: impl Into<Arc<str>>, text: impl Into<Arc<str>>) -> Self {
        Self { tool_call_id: Some(call_id.into()), ..Self::new(Role::Tool, text) }
    }

    /// The same message under an id.
    #[must_use]
    pub fn with_id(self, id: impl Into<Arc<str>>) -> Self {
        Self { id: Some(id.into()), ..self }
    }

    /// Whether `resent` is a retry that adds nothing to this stored message.
    pub(super) fn is_repeated_by(&self, resent: &Self) -> bool {
        // A copy made before the interruption was known must not undo it.
        let predates_interruption = match (self.delivery, resent.delivery) {
            (Delivery::CutShort, Delivery::Interrupted) => true,
            (Delivery::Interrupted, Delivery::Interrupted) => resent.is_blank(),
            (Delivery::CutShort | Delivery::Interrupted, Delivery::Whole) => resent.text.starts_with(&*self.text),
            _ => false,
        };
        let is_pending = |message: &Self| message.stated_status() == Some(ActionStatus::Pending);
        if is_pending(resent) && !is_pending(self) {
            return true;
        }
        let same_speech = self.delivery == resent.delivery
            && speech::same_but_for_masks(&self.text, &resent.text)
            && (self.alternatives == resent.alternatives || speech::has_mask(&self.text) || self.mask_digits)
            && (self.secret || !resent.secret);
        (same_speech || predates_interruption)
            && self.tool_status == resent.tool_status
            && resent.tool_calls.iter().all(|call| self.has_call(&call.id))
    }

    /// How a tool's message says that the tool ended, if it does.
    pub(super) fn stated_status(&self) -> Option<ActionStatus> {
        let is_placeholder = self.role == Role::Tool && self.text.trim().trim_matches('"') == PENDING_RESULT;
        self.tool_status.or(is_placeholder.then_some(ActionStatus::Pending))
    }

    pub(super) fn bytes(&self) -> usize {
        let lists =
            self.alternatives.iter().map(String::len).chain(self.tool_calls.iter().map(|call| call.arguments.len()));
        self.text.len() + lists.sum::<usize>() + self.reasoning.as_ref().map_or(0, |reasoning| reasoning.0.len())
    }

    /// The text, and a marker for each attachment.
    pub(crate) fn text_with_markers(&self) -> Arc<str> {
        let markers = self.attachments.iter().map(|attachment| attachment.media().marker());
        std::iter::once(&*self.text).filter(|text| !text.is_empty()).chain(markers).collect::<Vec<_>>().join(" ").into()
    }

    pub(super) fn has_call(&self, id: &str) -> bool {
        self.tool_calls.iter().any(|call| &*call.id == id)
    }

    pub(super) fn is_blank(&self) -> bool {
        self.text.trim().is_empty()
    }
}

/// Who a message comes from.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Role {
    /// The person being served.
    #[default]
    Caller,
    /// The bot.
    Agent,
    /// A person who took over from the bot.
    HumanAgent,
    /// A tool's result.
    Tool,
    /// The operator: instructions at the start of a call, a notice after that.
    System,
    /// The same, under the name that some OpenAI models prefer.
    Developer,
}

impl Role {
    pub(super) fn speaker(self) -> Option<Speaker> {
        match self {
            Self::Caller => Some(Speaker::Caller),
            Self::Agent | Self::HumanAgent => Some(Speaker::Agent),
            Self::Tool | Self::System | Self::Developer => None,
        }
    }

    /// Whether the message is the operator's own.
    pub fn is_operator(self) -> bool {
        matches!(self, Self::System | Self::Developer)
    }

    /// The role that its messages have in a prompt.
    pub fn in_prompt(self) -> crate::prompt::Role {
        match self {
            Self::Caller => crate::prompt::Role::User,
            Self::Agent | Self::HumanAgent => crate::prompt::Role::Assistant,
            Self::Tool => crate::prompt::Role::Tool,
            Self::System => crate::prompt::Role::System,
            Self::Developer => crate::prompt::Role::Developer,
        }
    }
}

/// How much of a message took place.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Delivery {
    /// All of it.
    #[default]
    Whole,
    /// It was cut off, and the text is the part that was heard, which may be none.
    CutShort,
    /// It was cut off at a point that is not known, so nothing in it counts as promised.
    Interrupted,
    /// It never took place. Its tool calls only count if they have a result.
    Withdrawn,
}
