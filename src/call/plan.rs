//! Where a compaction cuts: the least harmful steps first, and no further than needed.

use super::exchange::{Exchange, total};
use super::history::History;
use super::wording::Wording;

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
pub struct Goals {
    /// Worth the older turns.
    pub comfortable: u32,
    /// Worth all but the current turn.
    pub below_trigger: u32,
    /// Worth the earlier steps of the current tool loop. Absent unless the compaction is forced.
    pub bearable: Option<u32>,
}

enum Measure {
    Stub,
    Evict,
}

/// Plans on from `start`, which describes the exchanges as they are.
pub fn plan(mut exchanges: Vec<Exchange>, start: Plan, goals: &Goals, history: &History, wording: &Wording) -> Plan {
    let anchor = history.caller_before(history.len());
    let newest = exchanges.last().map_or(0, |exchange| exchange.index);
    // A caller's words go with the agent's that they answer.
    let with_question = |caller: usize| {
        let before = exchanges.iter().rfind(|exchange| exchange.index < caller);
        before
            .filter(|each| each.parts.len() == 1 && !history.messages[each.index].is_caller())
            .map_or(caller, |each| each.index)
    };
    let this_turn = anchor.map_or(newest, with_question);
    let last_turn = anchor.and_then(|anchor| history.caller_before(anchor)).map_or(this_turn, with_question);

    let stages = [
        (Measure::Stub, last_turn, Some(0)),
        (Measure::Evict, last_turn, Some(goals.comfortable)),
        (Measure::Stub, this_turn, Some(goals.below_trigger)),
        (Measure::Evict, this_turn, Some(goals.below_trigger)),
        (Measure::Stub, newest, goals.bearable),
        (Measure::Evict, newest, goals.bearable),
    ];
    let mut plan = Plan { tokens: total(&exchanges), ..start };
    for (measure, end, goal) in stages {
        let Some(goal) = goal else { break };
        let mut ends_on_question = false;
        for position in 0..exchanges.len() {
            let next = exchanges.get(position + 1).map_or(history.len(), |next| next.index);
            let exchange = &mut exchanges[position];
            if exchange.index >= end || (plan.tokens <= goal && !ends_on_question) {
                break;
            }
            if exchange.index < plan.evicted || Some(exchange.index) == anchor {
                continue;
            }
            let before = exchange.tokens();
            match measure {
                Measure::Stub if exchange.stub(history, wording) > 0 => {
                    plan.tokens -= before - exchange.tokens();
                    plan.stubbed = plan.stubbed.max(next);
                }
                Measure::Stub => {}
                Measure::Evict => {
                    plan.tokens -= before;
                    plan.evicted_tokens += before;
                    plan.evicted = next;
                    ends_on_question = history.messages.get(next).is_some_and(|kept| kept.is_caller());
                }
            }
        }
    }
    plan
}
