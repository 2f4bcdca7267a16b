//! The rules of the tool loop: too many steps, a repeated call, an irreversible call without a yes.

use std::hash::{BuildHasher, RandomState};
use std::sync::{Arc, LazyLock};

use serde_json::Value;

use super::{Action, History};
use crate::call::{ActionStatus, SignalKind, ToolRules};
use crate::prompt::ToolCall;

/// A hash of a tool call's name and arguments. The arguments count as JSON, because models vary their spacing and key
/// order. The key is random, so nobody can choose two calls that collide.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Fingerprint(u64);

impl Fingerprint {
    pub fn of(call: &ToolCall) -> Self {
        static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::new);
        let arguments = serde_json::from_str::<Value>(&call.arguments).map_err(|_| &call.arguments);
        Self(HASHER.hash_one((&call.name, arguments)))
    }
}

/// The tool calls made since the caller last spoke.
#[derive(Debug, Clone)]
pub struct ToolLoop {
    /// The latest call comes first. It is empty if the loop has had too many steps.
    runs: Vec<Run>,
    has_too_many_steps: bool,
    caller_agrees: bool,
}

#[derive(Debug, Clone)]
struct Run {
    fingerprint: Fingerprint,
    status: ActionStatus,
    output: Arc<str>,
}

impl ToolLoop {
    /// The loop as it stood before the message at `index`.
    pub fn before(history: &History, index: usize, rules: &ToolRules) -> Self {
        let caller = history.caller_before(index);
        let earlier = history.actions.iter().rev().skip_while(|action| action.message >= index);
        let actions =
            earlier.take_while(|action| Some(action.message) > caller).filter(|action| history.is_in_effect(action));
        let mut step = None;
        let steps = actions.clone().filter(|action| step.replace(action.message) != Some(action.message));
        let has_too_many_steps = steps.take(rules.steps_max as usize).count() == rules.steps_max as usize;
        let run = |action: &Action| Run {
            fingerprint: action.fingerprint(),
            status: action.status,
            output: action.output.clone(),
        };
        Self {
            runs: if has_too_many_steps { Vec::new() } else { actions.map(run).collect() },
            has_too_many_steps,
            caller_agrees: caller.is_some_and(|caller| history.messages[caller].agrees),
        }
    }

    /// The rule that a call to the tool `name` would break if it were made next.
    pub fn violation(&self, name: &str, call: Fingerprint, rules: &ToolRules) -> Option<SignalKind> {
        if self.has_too_many_steps {
            return Some(SignalKind::TooManySteps);
        }

        let same: Vec<_> = self.runs.iter().filter(|run| run.fingerprint == call).collect();
        let latest = same.get(..rules.repeats_max as usize);
        if latest.is_some_and(|latest| latest.iter().all(|run| run.output == latest[0].output)) {
            return Some(SignalKind::ToolRepeated);
        }

        // One yes allows one run.
        let confirmed = self.caller_agrees && same.iter().all(|run| run.status == ActionStatus::Failed);
        (!confirmed && rules.is_irreversible(name)).then_some(SignalKind::NeedsConfirmation)
    }
}
