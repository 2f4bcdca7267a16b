//! The guards on the tool loop: reasons not to run a call that the model makes.

use std::sync::Arc;

use serde_json::Value;

use super::history::History;
use super::wording::Wording;
use super::{ActionStatus, Call, Policy, SignalKind, ToolRules};
use crate::prompt::ToolCall;

/// The guards as they stand for one reply. They hold all that they need, so the call may move on meanwhile.
#[derive(Debug, Clone)]
pub struct Guards {
    so_far: Loop,
    policy: Arc<Policy>,
    wording: &'static Wording,
}

/// What has been done since the caller last spoke.
#[derive(Debug, Clone)]
struct Loop {
    /// The latest first.
    runs: Vec<Run>,
    caller_agrees: bool,
}

#[derive(Debug, Clone)]
struct Run {
    call: ToolCall,
    message: usize,
    status: ActionStatus,
    output: Arc<str>,
}

impl Call {
    /// The guards on the reply to the current prompt.
    pub fn guards(&self) -> Guards {
        let so_far = Loop::before(&self.history, self.history.len());
        Guards { so_far, policy: self.policy.clone(), wording: self.wording }
    }
}

impl Guards {
    /// For each call of one reply, why it should not run.
    pub fn objections(&self, calls: &[ToolCall]) -> Vec<Option<SignalKind>> {
        let rules = &self.policy.tools;
        let check = |(position, call): (usize, &ToolCall)| {
            let is_twice = || is_irreversible(call, rules) && calls[..position].iter().any(|it| is_same_call(it, call));
            self.so_far.objection(call, rules).or_else(|| is_twice().then_some(SignalKind::ToolRepeated))
        };
        calls.iter().enumerate().map(check).collect()
    }

    /// What the model is shown as the result of a call that was held back.
    pub fn explanation(&self, objection: SignalKind) -> &'static str {
        match objection {
            SignalKind::NeedsConfirmation => &self.wording.held_unconfirmed,
            SignalKind::ToolRepeated => &self.wording.held_repeated,
            _ => &self.wording.held_steps,
        }
    }

    /// What the caller is told if the model still has nothing to say.
    pub fn last_resort(&self, objection: SignalKind) -> &'static str {
        match objection {
            SignalKind::NeedsConfirmation => &self.wording.say_confirm,
            _ => &self.wording.say_stuck,
        }
    }
}

/// Why `call` should not run, were it made in the message at `index`.
pub fn objection(history: &History, index: usize, call: &ToolCall, rules: &ToolRules) -> Option<SignalKind> {
    Loop::before(history, index).objection(call, rules)
}

impl Loop {
    fn before(history: &History, index: usize) -> Self {
        let caller = history.caller_before(index);
        let earlier = history.actions.iter().rev().skip_while(|action| action.message >= index);
        let actions =
            earlier.take_while(|action| Some(action.message) > caller).filter(|action| history.counts(action));
        let run = |action: &super::Action| Run {
            call: action.call.clone(),
            message: action.message,
            status: action.status,
            output: action.output.clone(),
        };
        Self {
            runs: actions.map(run).collect(),
            caller_agrees: caller.is_some_and(|caller| history.messages[caller].agrees),
        }
    }

    fn objection(&self, call: &ToolCall, rules: &ToolRules) -> Option<SignalKind> {
        if self.runs.chunk_by(|a, b| a.message == b.message).count() >= rules.steps_max as usize {
            return Some(SignalKind::TooManySteps);
        }

        let same: Vec<_> = self.runs.iter().filter(|run| is_same_call(&run.call, call)).collect();
        let fruitless = same.iter().take_while(|run| run.output == same[0].output).count();
        if fruitless >= rules.repeats_max as usize {
            return Some(SignalKind::ToolRepeated);
        }

        // One yes allows one run.
        let confirmed = self.caller_agrees && same.iter().all(|run| run.status == ActionStatus::Failed);
        (!confirmed && is_irreversible(call, rules)).then_some(SignalKind::NeedsConfirmation)
    }
}

fn is_irreversible(call: &ToolCall, rules: &ToolRules) -> bool {
    rules.irreversible.iter().any(|name| *name == *call.name)
}

/// Models vary the spacing and the order of keys from one attempt to the next.
pub fn is_same_call(a: &ToolCall, b: &ToolCall) -> bool {
    let parsed = |call: &ToolCall| serde_json::from_str::<Value>(&call.arguments).ok();
    a.name == b.name && (a.arguments == b.arguments || parsed(a).is_some_and(|a| Some(a) == parsed(b)))
}
