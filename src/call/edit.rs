//! Corrections to a call's memory. These are stored formats: fields and variants may be added, never changed.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::speech::{Fact, Kind, Owner};

/// One correction to the memory, which is applied on top of what the rules understood.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Edit {
    /// Who makes it.
    pub author: EditAuthor,
    /// The position of the message that justifies it. A model must cite one. Amending that message cancels the edit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cites: Option<u32>,
    /// How many messages its author had read. What the caller says after those takes precedence over the edit.
    pub seen: u32,
    /// What it does.
    pub op: EditOp,
}

/// Who corrects the memory.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EditAuthor {
    /// The platform, which outranks everybody.
    Platform,
    /// The light model. The job that asks it checks that its values are in the call.
    LightModel,
    /// The model that answers the caller, through the memory tools.
    AnsweringModel,
    /// The caller, who has given a value again.
    Caller,
    /// The record that was stored when the call timed out.
    Record,
}

/// What an edit does. To replace a fact, retire it and add another.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EditOp {
    /// Says what a fact is for, or whose it is.
    Describe {
        /// The fact.
        fact: FactName,
        /// Its new purpose.
        purpose: Option<String>,
        /// Its new owner.
        owner: Option<Owner>,
    },
    /// Says that a fact no longer stands.
    Retire {
        /// The fact.
        fact: FactName,
        /// Why.
        cause: RetireCause,
    },
    /// Undoes the earlier edits that retired a fact.
    Restore(FactName),
    /// Adds a value or a note that the rules missed.
    Add(Fact),
    /// Sets a field.
    SetField {
        /// The names that lead to the field, joined by dots.
        path: String,
        /// Its value, or null to clear it.
        value: Value,
    },
}

/// Names a fact by its kind and value, which stay the same when the call is read again.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct FactName {
    /// The fact's kind.
    pub kind: Kind,
    /// Its canonical value.
    pub value: String,
}

impl FactName {
    /// The name of a fact.
    pub fn of(fact: &Fact) -> Self {
        Self { kind: fact.kind, value: fact.value.clone() }
    }

    pub(super) fn names(&self, fact: &Fact) -> bool {
        self.kind == fact.kind && self.value == fact.value
    }
}

/// Why a fact no longer stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RetireCause {
    /// Another value took its place. It becomes superseded.
    Replaced,
    /// It was declined, cancelled or taken back. It becomes withdrawn.
    Withdrawn,
    /// It was misread, or never was a fact. It leaves the memory.
    Noise,
    /// It was a promise, and has been kept. It leaves the memory, and so makes no follow-up.
    Done,
}

impl EditOp {
    /// The existing fact that the operation changes, if any.
    pub(super) fn target(&self) -> Option<&FactName> {
        match self {
            Self::Describe { fact, .. } | Self::Retire { fact, .. } | Self::Restore(fact) => Some(fact),
            Self::Add(_) | Self::SetField { .. } => None,
        }
    }
}
