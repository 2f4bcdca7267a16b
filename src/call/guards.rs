//! The guards on the tool loop: reasons not to run a call that the model makes.

use std::sync::Arc;

use super::history::{Fingerprint, ToolLoop};
use super::wording::Wording;
use super::{Call, Policy, SignalKind};
use crate::prompt::ToolCall;

/// A snapshot of the guards for one reply. It does not borrow the call, which may change while the reply streams.
#[derive(Debug, Clone)]
pub struct Guards {
    tool_loop: ToolLoop,
    policy: Arc<Policy>,
    wording: &'static Wording,
}

impl Call {
    /// The guards on the reply to the current prompt.
    pub fn guards(&self) -> Guards {
        let tool_loop = ToolLoop::before(&self.history, self.history.len(), &self.policy.tools);
        Guards { tool_loop, policy: self.policy.clone(), wording: self.wording }
    }
}

impl Guards {
    /// For each tool call of one reply, the rule that it breaks, if any.
    pub fn violations(&self, calls: &[ToolCall]) -> Vec<Option<SignalKind>> {
        let rules = &self.policy.tools;
        let fingerprints: Vec<_> = calls.iter().map(Fingerprint::of).collect();
        let check = |(position, call): (usize, &ToolCall)| {
            let own = fingerprints[position];
            let is_twice = || rules.is_irreversible(&call.name) && fingerprints[..position].contains(&own);
            self.tool_loop.violation(&call.name, own, rules).or_else(|| is_twice().then_some(SignalKind::ToolRepeated))
        };
        calls.iter().enumerate().map(check).collect()
    }

    /// What the model is shown as the result of a call that was held back.
    pub fn explanation(&self, violation: SignalKind) -> &'static str {
        match violation {
            SignalKind::NeedsConfirmation => &self.wording.held_unconfirmed,
            SignalKind::ToolRepeated => &self.wording.held_repeated,
            _ => &self.wording.held_steps,
        }
    }

    /// What the caller is told if the model still has nothing to say.
    pub fn last_resort(&self, violation: SignalKind) -> &'static str {
        match violation {
            SignalKind::NeedsConfirmation => &self.wording.say_confirm,
            _ => &self.wording.say_stuck,
        }
    }
}
