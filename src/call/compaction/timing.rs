//! When to compact, and every reason to delay a compaction.
//!
//! A compaction is due at `compact_at_percent` and forced at `force_at_percent`. Between the two, it is delayed:
//!
//! - while the moment is too sensitive ([`Call::sensitivity`] and [`should_defer`]);
//! - while it would free too little ([`frees_enough`]);
//! - while an earlier one is still under way, which the parent module checks.
//!
//! To add a reason that depends on the call's state, return `Level::High` with a new cause from [`Call::sensitivity`].
//! To add one that depends on what is said, add a [`Moment`], return it from `moment` in `speech/dialogue/tone.rs`, and
//! give it a level below. Moments are journalled. Causes appear in responses and spans, and `call.proto` and
//! `docs/calls.md` list them. A compaction that is forced at a high level also keeps more of the recent turns.

use crate::call::history::{Action, StoredMessage};
use crate::call::prompt::layout::Layout;
use crate::call::{ActionStatus, Call, Level, Policy, Sensitivity};
use crate::speech::Moment;

/// A compaction must free this share of the window, because it also invalidates the provider's cache.
const GAIN_PERCENT_MIN: u32 = 10;

/// What a long exchange adds to a prompt, with the turns that it recalls.
const LONG_TURN_TOKENS: u32 = 300;

const SET_BY_PLATFORM: &str = "platform";

/// This close to being forced, a compaction no longer waits to be worth its cost.
const NEARLY_FORCED_PERCENT: u32 = 2;

impl Call {
    /// How sensitive the present moment is. The first reason that applies decides.
    pub(in crate::call) fn sensitivity(&self, from_platform: Option<Level>) -> Sensitivity {
        if let Some(level) = from_platform {
            Sensitivity { level, cause: SET_BY_PLATFORM }
        } else if self.payment {
            Moment::Payment.into()
        } else if self.is_waiting_for_tool() {
            // The caller is only waiting, whatever was said before the tool call.
            Sensitivity { level: Level::Low, cause: "tool_pending" }
        } else {
            self.last_spoken().map_or(Moment::Ordinary, |stored| stored.moment).into()
        }
    }

    fn is_waiting_for_tool(&self) -> bool {
        let history = &self.history;
        let is_awaited = |action: &Action| {
            action.status == ActionStatus::Pending
                && Some(action.message) > history.latest_caller()
                && history.is_in_effect(action)
        };
        history.actions().iter().rev().take(self.policy.limits.tool_calls_per_message).any(is_awaited)
    }

    fn last_spoken(&self) -> Option<&StoredMessage> {
        let mut spoken = self.history.messages().iter().filter(|stored| stored.message.role.speaker().is_some());
        spoken.rfind(|stored| stored.is_caller() || stored.was_heard())
    }
}

impl From<Moment> for Sensitivity {
    fn from(moment: Moment) -> Self {
        let level = match moment {
            Moment::OpenQuestion | Moment::Hold | Moment::Courtesy => Level::Low,
            Moment::Ordinary => Level::Normal,
            Moment::Dictation | Moment::Confirmation | Moment::IdentityCheck | Moment::Payment | Moment::Upset => {
                Level::High
            }
        };
        Self { level, cause: moment.into() }
    }
}

/// Whether the prompt is full enough to be compacted at the next quiet moment.
pub fn is_due(layout: &Layout, policy: &Policy) -> bool {
    reaches(layout, policy, policy.compact_at_percent)
}

/// Whether the prompt is so full that it must be compacted now.
pub fn is_forced(layout: &Layout, policy: &Policy) -> bool {
    reaches(layout, policy, policy.force_at_percent)
}

/// Whether a compaction that is due should wait for a quieter moment.
pub fn should_defer(layout: &Layout, policy: &Policy, moment: Sensitivity) -> bool {
    // Asking a model for its notes disturbs nobody, and they must arrive before the compaction is forced.
    let headroom = layout.budget.percent_of_window(policy.force_at_percent).saturating_sub(layout.used_tokens());
    if policy.model_summaries && headroom < LONG_TURN_TOKENS && moment.cause != SET_BY_PLATFORM {
        return false;
    }
    match moment.level {
        Level::Low => false,
        // Waiting all the way to the forcing threshold risks reaching it in the middle of a dictation.
        Level::Normal => !reaches(layout, policy, policy.compact_at_percent.midpoint(policy.force_at_percent)),
        Level::High => true,
    }
}

/// Whether freeing `gain` tokens justifies a compaction.
pub fn frees_enough(layout: &Layout, policy: &Policy, gain: u32, in_tool_loop: bool) -> bool {
    let budget = layout.budget;
    // Truncating an overflowing tool loop instead would lose results that the memory does not show yet.
    let overflows = in_tool_loop && layout.used_tokens() > budget.window && gain > 0;
    // Until it is nearly forced, a compaction must also free twice what it makes the provider read again. A model's
    // summary is not held back like this, because it needs time to arrive.
    let nearly_forced = policy.force_at_percent.saturating_sub(NEARLY_FORCED_PERCENT);
    let pays = policy.model_summaries || reaches(layout, policy, nearly_forced) || gain >= 2 * layout.shared_tokens();
    overflows || (pays && gain >= budget.percent_of_window(GAIN_PERCENT_MIN).min(budget.room / 2))
}

/// What callmem adds never causes the first compaction of a call whose plain history would be under the trigger, unless
/// it overflows the window.
fn reaches(layout: &Layout, policy: &Policy, percent: u32) -> bool {
    let (used, budget) = (layout.used_tokens(), layout.budget);
    let is_short = layout.plain_tokens < budget.percent_of_window(policy.compact_at_percent) && used <= budget.window;
    !is_short && used >= budget.percent_of_window(percent)
}
