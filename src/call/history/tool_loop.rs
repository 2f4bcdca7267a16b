//! The rules of the tool loop: too many steps, a repeated call, an irreversible call without a yes.

use std::sync::Arc;

use serde_json::Value;

use super::{Action, History};
use crate::call::{ActionStatus, SignalKind, ToolRules};
use crate::prompt::ToolCall;

/// The tool calls made since the caller last spoke.
#[derive(Debug, Clone)]
pub struct ToolLoop {
    /// The latest call comes first.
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

impl ToolLoop {
    /// The loop as it stood before the message at `index`.
    pub fn before(history: &History, index: usize) -> Self {
        let caller = history.caller_before(index);
        let earlier = history.actions.iter().rev().skip_while(|action| action.message >= index);
        let actions =
            earlier.take_while(|action| Some(action.message) > caller).filter(|action| history.is_in_effect(action));
        let run = |action: &Action| Run {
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

    /// The rule that `call` would break if it were made next.
    pub fn violation(&self, call: &ToolCall, rules: &ToolRules) -> Option<SignalKind> {
        if self.runs.chunk_by(|a, b| a.message == b.message).count() >= rules.steps_max as usize {
            return Some(SignalKind::TooManySteps);
        }

        let same: Vec<_> = self.runs.iter().filter(|run| is_same_call(&run.call, call)).collect();
        let repeats = same.iter().take_while(|run| run.output == same[0].output).count();
        if repeats >= rules.repeats_max as usize {
            return Some(SignalKind::ToolRepeated);
        }

        // One yes allows one run.
        let confirmed = self.caller_agrees && same.iter().all(|run| run.status == ActionStatus::Failed);
        (!confirmed && rules.is_irreversible(&call.name)).then_some(SignalKind::NeedsConfirmation)
    }
}

/// Whether two calls have the same name and arguments. The arguments are compared as JSON, because models vary their
/// spacing and key order.
pub fn is_same_call(a: &ToolCall, b: &ToolCall) -> bool {
    let parsed = |call: &ToolCall| serde_json::from_str::<Value>(&call.arguments).ok();
    a.name == b.name && (a.arguments == b.arguments || parsed(a).is_some_and(|a| Some(a) == parsed(b)))
}
