//! The requests that start a call and change its settings.

use std::collections::BTreeMap;

use super::caller::CallerContext;
use crate::call::Update;
use crate::profile::{Consent, Identity};

/// A call to start.
#[derive(Debug, Clone, Default)]
pub struct NewCall {
    /// The agent's name. If it is empty, the default agent takes the call.
    pub agent: String,
    /// The locale's tag. If it is empty, the agent's locale applies.
    pub locale: String,
    /// What is known about the caller.
    pub party: CallerContext,
    /// The instructions, tools and pins. Without instructions, the agent's apply.
    pub setup: Update,
}

/// Changes to a call that are not messages.
#[derive(Debug, Clone, Default)]
pub struct CallChange {
    /// Changes to the instructions, tools, pins, facts and payment mode.
    pub update: Update,
    /// Identifiers for the caller. Each replaces the one of its kind, and the others stay.
    pub identity: Identity,
    /// Whether the platform has verified the caller's identity.
    pub verified: Option<bool>,
    /// The privacy notice that the caller was given, and their answer.
    pub consent: Option<Consent>,
    /// Metadata to set. An empty value removes its key.
    pub metadata: BTreeMap<String, String>,
}
