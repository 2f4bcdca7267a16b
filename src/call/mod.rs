//! One call, as a pure state machine: turns and summaries go in; prompts, requests for summaries and journal entries
//! come out. It knows no clock, socket, database or provider.

mod actions;
mod align;
mod assemble;
mod block;
mod budget;
mod compaction;
mod confiding;
mod digest;
mod error;
mod exchange;
mod guards;
mod history;
mod inspect;
mod intake;
mod journal;
mod kept;
mod memory;
mod message;
mod outcome;
mod payment;
mod pinned;
mod plan;
mod policy;
mod recall;
mod secrets;
mod squeeze;
mod summariser;
mod turn;
mod update;
mod wording;

use std::collections::HashSet;
use std::sync::Arc;

pub use actions::Action;
pub use compaction::{Compacted, Coverage, Verdict};
pub use error::Error;
pub use guards::Guards;
pub use journal::{Changes, Entry};
pub use message::{Delivery, Message, Role};
pub use outcome::{
    Compaction, Cut, CutCause, Level, Outcome, Sensitivity, Signal, SignalKind, Step, SummaryJob, Tokens, Warning,
};
pub(crate) use payment::PaymentMask;
pub use pinned::{Instruction, Pin};
pub use policy::{FACT_BYTES_MAX, Limits, MemoryPosition, NAME_BYTES_MAX, Policy, Strategy, ToolRules};
pub use turn::{Heard, Messages, Turn};
pub use update::{Update, without_card_data};

pub use crate::profile::ActionStatus;
use crate::speech::{Fact, Setting};

/// The state of one call. A preview is a turn played on a clone.
#[derive(Debug, Clone)]
pub struct Call {
    policy: Arc<Policy>,
    setting: Arc<Setting>,
    wording: &'static wording::Wording,
    pinned: pinned::Pinned,
    history: history::History,
    /// Facts from the platform, from a model, or from the record that the call continues.
    added_facts: Vec<Arc<Fact>>,
    retrieved: Vec<block::Counted>,
    profile: Vec<block::Counted>,
    payment: bool,
    /// A payment has been on, or a message that the call has since lost was masked.
    had_payment: bool,
    /// The store may hold more of this call than this copy does. It is not journalled.
    blind: bool,
    /// Where the history that a client resends begins.
    segment: usize,
    /// Earlier messages are lost, so a result may name a call that the ledger lacks.
    resumed: bool,
    /// The ids of erased messages: sending them again must not bring them back.
    forgotten_ids: HashSet<Arc<str>>,
    compactions: compaction::Compactions,
    index: Arc<recall::Index>,
    memory_lines: memory::Lines,
    unsaved: Changes,
}

impl Call {
    /// A call in which nothing has happened.
    pub fn new(policy: Arc<Policy>, setting: Arc<Setting>) -> Self {
        Self {
            policy,
            wording: wording::Wording::of(&setting.locale),
            pinned: pinned::Pinned::default(),
            history: history::History::new(setting.clone()),
            setting,
            added_facts: Vec::new(),
            retrieved: Vec::new(),
            profile: Vec::new(),
            payment: false,
            had_payment: false,
            blind: false,
            segment: 0,
            resumed: false,
            forgotten_ids: HashSet::new(),
            compactions: compaction::Compactions::default(),
            index: Arc::default(),
            memory_lines: memory::Lines::default(),
            unsaved: Changes::default(),
        }
    }

    /// Marks a new call as the continuation of one whose messages are gone.
    pub fn resume(&mut self) {
        self.record(Entry::Resumed);
    }

    /// Loses all that was said and learned. The instructions and tools stay, so that the call can go on.
    ///
    /// The ids of the first `known_count` messages are ignored from now on. The others may be sent again.
    pub fn forget(&mut self, known_count: usize) {
        let earlier = std::mem::replace(self, Self::new(self.policy.clone(), self.setting.clone()));
        let ids = earlier.messages().take(known_count).filter_map(|message| message.id.clone());
        self.forgotten_ids = ids.chain(earlier.forgotten_ids.iter().cloned()).collect();
        self.had_payment = earlier.has_had_secrets();
        (self.pinned, self.payment, self.resumed) = (earlier.pinned, earlier.payment, true);
        self.pinned.drop_pins();
        let leading = earlier.history.messages.into_iter().take(earlier.history.leading);
        self.replay(leading.enumerate().map(|(index, kept)| Entry::Message(index, kept.message)));
    }

    /// Sets what prompts say of earlier calls: plain lines, the most important first. It is not journalled.
    pub fn set_profile(&mut self, lines: &[String]) {
        self.profile = lines.iter().map(|line| block::Counted::line(line)).collect();
    }

    /// The position of the latest caller message.
    fn anchor(&self) -> Option<usize> {
        self.history.caller_before(self.history.len())
    }

    /// The position of the first tool call since the caller last spoke, unless the agent has since had the last word.
    fn tool_loop_start(&self) -> Option<usize> {
        let from = self.anchor().map_or(0, |anchor| anchor + 1);
        let turn = &self.history.messages[from..];
        let is_open = turn.last().is_some_and(|kept| !kept.actions.is_empty());
        turn.iter().position(|kept| !kept.actions.is_empty()).filter(|_| is_open).map(|offset| from + offset)
    }
}
