//! What a response says about the state of its call.

use std::sync::Arc;

use crate::config::Agent;
use crate::profile::Recognised;
use crate::speech::Locale;

/// The state of a call after a request.
#[derive(Debug, Clone)]
pub struct CallStatus {
    /// The call's agent.
    pub agent: Arc<Agent>,
    /// The call's locale.
    pub locale: Locale,
    /// Whether the store has confirmed every change to the call.
    pub durable: bool,
    /// Who the caller was recognised as.
    pub recognised: Recognised,
    /// The lines of the prompt that describe the caller's earlier calls.
    pub profile_lines: Vec<String>,
    /// Why the call has lost its history, if it has.
    pub loss: Option<HistoryLoss>,
}

/// Why a call has lost its history.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum HistoryLoss {
    /// The call ended by idle time-out, and was then reopened.
    TimedOut,
    /// The caller was erased, and nothing more of the call is stored.
    Erased,
}
