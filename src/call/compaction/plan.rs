//! Decides where a compaction cuts. It takes the least harmful steps first, and stops as soon as it has freed enough.

use crate::call::history::History;
use crate::call::prompt::exchange::{Exchange, total};
use crate::call::wording::Wording;

/// How far the history is to be compacted.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Plan {
    /// Messages before this position leave the prompt.
    pub evicted: usize,
    /// Results before this position shrink to stubs.
    pub stubbed: usize,
    /// What the conversation will cost.
    pub tokens: u32,
    /// What the evicted exchanges cost.
    pub evicted_tokens: u32,
}

/// The sizes to bring the conversation down to.
pub struct Targets {
    /// Older turns are evicted to reach this size.
    pub ideal: u32,
    /// The previous turn is evicted too to reach this size.
    pub recent_max: u32,
    /// The previous turn's tool results are stubbed to reach this size.
    pub below_trigger: u32,
    /// Earlier steps of the current tool loop may be evicted to reach this size. It is only set for a forced
    /// compaction.
    pub within_window: Option<u32>,
}

enum Operation {
    Stub,
    Evict,
}

/// Plans a compaction. `start` says what is already evicted and stubbed.
pub fn plan(
    mut exchanges: Vec<Exchange>,
    start: Plan,
    targets: &Targets,
    history: &History,
    wording: &Wording,
) -> Plan {
    let latest_caller = history.latest_caller();
    let newest = exchanges.last().map_or(0, |exchange| exchange.index);
    // A caller's message stays together with the agent's message that it answers.
    let with_question = |caller: usize| {
        let before = exchanges.iter().rfind(|exchange| exchange.index < caller);
        before
            .filter(|each| each.parts.len() == 1 && !history[each.index].is_caller())
            .map_or(caller, |each| each.index)
    };
    let this_turn = latest_caller.map_or(newest, with_question);
    let last_turn =
        latest_caller.and_then(|latest_caller| history.caller_before(latest_caller)).map_or(this_turn, with_question);

    let stages = [
        (Operation::Stub, last_turn, Some(0)),
        (Operation::Evict, last_turn, Some(targets.ideal)),
        (Operation::Stub, this_turn, Some(targets.below_trigger)),
        (Operation::Evict, this_turn, Some(targets.recent_max)),
        (Operation::Stub, newest, targets.within_window),
        (Operation::Evict, newest, targets.within_window),
    ];
    let mut plan = Plan { tokens: total(&exchanges), ..start };
    for (operation, end, target) in stages {
        let Some(target) = target else { break };
        let mut ends_on_question = false;
        for position in 0..exchanges.len() {
            let next = exchanges.get(position + 1).map_or(history.len(), |next| next.index);
            let exchange = &mut exchanges[position];
            if exchange.index >= end || (plan.tokens <= target && !ends_on_question) {
                break;
            }
            if exchange.index < plan.evicted || Some(exchange.index) == latest_caller {
                continue;
            }
            let before = exchange.tokens();
            match operation {
                Operation::Stub if exchange.stub(history, wording) > 0 => {
                    plan.tokens -= before - exchange.tokens();
                    plan.stubbed = plan.stubbed.max(next);
                }
                Operation::Stub => {}
                Operation::Evict => {
                    plan.tokens -= before;
                    plan.evicted_tokens += before;
                    plan.evicted = next;
                    ends_on_question = history.messages().get(next).is_some_and(|stored| stored.is_caller());
                }
            }
        }
    }
    plan
}
