//! The agent's last message, which gives a meaning to the caller's answer.

use std::sync::Arc;

use crate::speech::cue::Slot;
use crate::speech::words::Qualifier;
use crate::speech::{Fact, Kind, Owner};

/// What the agent's last message asked, read back or offered.
#[derive(Debug, Clone, Default)]
pub struct Question {
    pub act: DialogueAct,
    pub slots: Vec<Slot>,
    /// Whose value of each kind is asked for, if the question says so.
    pub owners: Vec<(Kind, Owner)>,
    /// The caller has given a value that was asked for.
    pub answered: bool,
    /// The agent asks again for the same thing.
    pub repeated: bool,
    pub spelling: bool,
    pub tense: i32,
    pub day_part: Option<Qualifier>,
    pub read_back: Vec<ReadBack>,
    /// The values that the agent offered, which a yes accepts.
    pub offered: Vec<Fact>,
    /// What the agent offers to do.
    pub proposal: Option<String>,
    /// The proposal is a choice between alternatives, which a yes does not settle.
    pub has_alternatives: bool,
    /// Its last question, without the values in it.
    pub text: String,
    /// Its last question asks the caller to accept what it has just said.
    pub seeks_approval: bool,
    /// The message holds a greeting or another courtesy, and asks nothing.
    pub greets: bool,
    pub checks_identity: bool,
    /// Its only question is whether to transfer the caller to a human.
    pub offers_human: bool,
    /// The agent asks about something new.
    pub moves_on: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum DialogueAct {
    #[default]
    Statement,
    Hold,
    Open,
    /// A statement that a yes would accept: "there is a slot at ten".
    Offer,
    Closed,
}

/// A caller's value that the agent says again, rightly or not.
#[derive(Debug, Clone)]
pub struct ReadBack {
    pub fact: Arc<Fact>,
    /// What the agent said instead, if it differs.
    pub misheard: Option<String>,
}

impl Question {
    /// The slots that a value without a cue may fill: those the agent asked for, or else those it read back.
    pub fn open_slots(&self) -> Vec<Slot> {
        let is_name = |kind| matches!(kind, Kind::Name | Kind::Person);
        if !self.slots.is_empty() {
            return self.slots.iter().filter(|slot| !(self.answered && is_name(slot.kind))).cloned().collect();
        }
        // "Non, le 21" corrects the day of the date that was read back, and is no date of its own.
        let facts = self
            .read_back
            .iter()
            .map(|known| &known.fact)
            .filter(|fact| !is_name(fact.kind) && fact.kind != Kind::Date);
        facts.map(|fact| Slot { kind: fact.kind, label: fact.label.clone(), vague: false }).collect()
    }
}
