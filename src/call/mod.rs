//! One call, as a pure state machine: turns and summaries go in; prompts, requests for summaries and journal entries
//! come out. It uses no clock, socket, database or provider.
//!
//! A turn starts in `turn.rs`. `ingest` checks it and stores it in the `history`, masked by `redaction`. `compaction`
//! decides whether to evict old turns, and `prompt` builds the prompt from the history and the `memory`. Every change
//! is recorded in the `journal`.

mod block;
mod compaction;
mod edit;
mod error;
mod fields;
mod guards;
mod history;
mod ingest;
mod inspect;
mod journal;
mod memory;
mod memory_tools;
mod message;
mod outcome;
mod policy;
mod prompt;
mod redaction;
mod review;
mod size;
mod tool_vocabulary;
mod turn;
mod wording;

use std::collections::HashSet;
use std::sync::Arc;

pub use compaction::{Coverage, Verdict};
pub use edit::{Edit, EditAuthor, EditOp, FactName, RetireCause};
pub use error::Error;
pub(crate) use fields::nest_fields;
pub use fields::{FieldSchema, FieldValue, SchemaError};
pub use guards::Guards;
pub use history::{Action, Understanding};
pub use ingest::{Ingested, Messages, Turn, Update};
pub use journal::{Changes, Compacted, Entry};
pub(crate) use memory_tools::{is_memory_tool, memory_tools};
pub use message::{Delivery, Message, Role};
pub use outcome::{
    Compaction, Cut, CutCause, Level, Outcome, Sensitivity, Signal, SignalKind, Step, SummaryJob, Tokens, Warning,
};
pub use policy::{FACT_BYTES_MAX, Limits, MemoryPosition, NAME_BYTES_MAX, Policy, Strategy, ToolRules};
pub use prompt::annotations::Annotation;
pub use prompt::pinned::{Instruction, Pin};
pub(crate) use redaction::PaymentMask;
pub use redaction::without_card_data;

pub use crate::compat::call::*;
pub use crate::profile::ActionStatus;
use crate::speech::Setting;

/// The state of one call. To preview a turn, run it on a clone.
#[derive(Debug, Clone)]
pub struct Call {
    policy: Arc<Policy>,
    setting: Arc<Setting>,
    wording: &'static wording::Wording,
    pinned: prompt::pinned::Pinned,
    history: history::History,
    memory: memory::Memory,
    retrieved: Vec<block::Counted>,
    profile: Vec<block::Counted>,
    payment: bool,
    /// A payment has taken place, or a message that the call has since lost was masked.
    had_payment: bool,
    /// The store may hold more of this call than this copy does. It is not journalled.
    blind: bool,
    /// Where the history that a client resends begins.
    segment: usize,
    /// Earlier messages are lost, so a result may name a call that is not in the action log.
    resumed: bool,
    /// The ids of erased messages: sending them again must not bring them back.
    forgotten_ids: HashSet<Arc<str>>,
    compactions: compaction::Compactions,
    annotations: prompt::annotations::Annotations,
    unsaved: Changes,
}

impl Call {
    /// A call in which nothing has happened.
    pub fn new(policy: Arc<Policy>, setting: Arc<Setting>) -> Self {
        let mut history = history::History::new(setting.clone());
        policy.fields.iter().for_each(|schema| history.set_field_schema(schema.clone()));
        Self {
            policy,
            wording: wording::Wording::of(&setting.locale),
            pinned: prompt::pinned::Pinned::default(),
            history,
            setting,
            memory: memory::Memory::default(),
            retrieved: Vec::new(),
            profile: Vec::new(),
            payment: false,
            had_payment: false,
            blind: false,
            segment: 0,
            resumed: false,
            forgotten_ids: HashSet::new(),
            compactions: compaction::Compactions::default(),
            annotations: Default::default(),
            unsaved: Changes::default(),
        }
    }

    /// Marks a new call as the continuation of one whose messages are gone.
    pub fn resume(&mut self) {
        self.record(Entry::Resumed);
    }

    /// Erases all that was said and learned. The instructions and tools stay, so that the call can go on.
    ///
    /// The ids of the first `known_count` messages are ignored from now on. The other messages may be sent again.
    pub fn forget(&mut self, known_count: usize) {
        let earlier = std::mem::replace(self, Self::new(self.policy.clone(), self.setting.clone()));
        let ids = earlier.messages().take(known_count).filter_map(|message| message.id.clone());
        self.forgotten_ids = ids.chain(earlier.forgotten_ids.iter().cloned()).collect();
        self.had_payment = earlier.has_had_secrets();
        self.replay(earlier.field_schema_entry());
        (self.pinned, self.payment, self.resumed) = (earlier.pinned, earlier.payment, true);
        self.pinned.drop_pins();
        let leading = earlier.history.leading().iter();
        self.replay(leading.enumerate().map(|(index, stored)| Entry::Message(index, stored.message.clone())));
    }

    /// About how many tokens of profile lines a prompt can show. The instructions and tools may leave less.
    pub(crate) fn profile_tokens(&self) -> u32 {
        let window = self.policy.window_tokens;
        let budget = prompt::budget::Budget::new(&self.policy, window, window / 8);
        budget.map_or(0, |budget| budget.profile().saturating_sub(self.wording.frames().profile.tokens()))
    }

    /// Sets what prompts say of earlier calls: plain lines, the most important first. It is not journalled.
    pub fn set_profile(&mut self, lines: &[String]) {
        self.profile = lines.iter().map(|line| block::Counted::line(line)).collect();
    }
}
