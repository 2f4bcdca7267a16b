//! The guards on the tool loop: reasons not to run a call that the model makes.

use serde_json::Value;

use super::history::History;
use super::{SignalKind, ToolRules};
use crate::prompt::ToolCall;

/// Why `call` should not run, were it made in the message at `index`.
pub fn objection(history: &History, index: usize, call: &ToolCall, rules: &ToolRules) -> Option<SignalKind> {
    let caller = history.caller_before(index);
    let this_turn = || {
        let earlier = history.actions.iter().rev().skip_while(|action| action.message >= index);
        earlier.take_while(|action| Some(action.message) > caller).filter(|action| history.counts(action))
    };

    let mut steps: Vec<_> = this_turn().map(|action| action.message).collect();
    steps.dedup();
    if steps.len() >= rules.steps_max as usize {
        return Some(SignalKind::TooManySteps);
    }

    let same: Vec<_> = this_turn().filter(|action| is_same_call(&action.call, call)).collect();
    let fruitless = same.iter().take_while(|action| action.output == same[0].output).count();
    if fruitless >= rules.repeats_max as usize {
        return Some(SignalKind::ToolRepeated);
    }

    // One yes allows one run.
    let confirmed = caller.is_some_and(|caller| history.messages[caller].agrees)
        && same.iter().all(|action| action.status == super::ActionStatus::Failed);
    (!confirmed && rules.is_irreversible(&call.name)).then_some(SignalKind::NeedsConfirmation)
}

/// Models vary the spacing and the order of keys from one attempt to the next.
fn is_same_call(a: &ToolCall, b: &ToolCall) -> bool {
    let parsed = |call: &ToolCall| serde_json::from_str::<Value>(&call.arguments).ok();
    a.name == b.name && (a.arguments == b.arguments || parsed(a).is_some_and(|a| Some(a) == parsed(b)))
}
