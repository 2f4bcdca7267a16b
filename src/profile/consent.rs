//! What a person has said about being remembered.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// What a person was told about being remembered, and what they answered.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Consent {
    /// Their answer.
    pub state: ConsentState,
    /// The version of the notice that they were given.
    pub notice_version: Option<String>,
    /// Whether the notice was played to its end.
    pub notice_heard: bool,
    /// When they answered.
    pub updated_at: Option<Timestamp>,
}

/// A person's answer to being remembered.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ConsentState {
    /// They have not said.
    #[default]
    Unknown,
    /// They agreed.
    Granted,
    /// They objected, or withdrew their consent.
    Refused,
}

/// A lasting request that keeps a caller from being recognised or remembered.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Objection {
    /// They refused to be remembered.
    Refused,
    /// Their data is kept, but neither used nor changed.
    Restricted,
}

impl Consent {
    /// A consent that was recorded outside a call. Naming a notice implies that the person was given all of it.
    pub(crate) fn granted(notice_version: Option<String>, now: Timestamp) -> Self {
        let notice_heard = notice_version.is_some();
        Self { state: ConsentState::Granted, notice_version, notice_heard, updated_at: Some(now) }
    }
}
