//! Builds each layer of the prompt within its own budget, before the whole is fitted to the window.

use super::budget::Budget;
use super::exchange::{Exchange, View, total};
use crate::call::block::Counted;
use crate::call::memory::{precedes, summary};
use crate::call::{Call, Cut, CutCause};
use crate::prompt::{Layer, Role};
use crate::tokens;

/// The layers of a prompt, before any is cut to make room for another.
pub struct Layout {
    pub budget: Budget,
    pub exchanges: Vec<Exchange>,
    pub(super) profile: Option<Counted>,
    pub(super) summary: Option<Counted>,
    /// System notices whose turns have been evicted.
    pub(super) notices: Vec<(Role, Counted)>,
    pub(super) memory: Option<Counted>,
    pub(super) retrieved_tokens: u32,
    pub(super) cuts: Vec<Cut>,
}

impl Layout {
    pub fn conversation_tokens(&self) -> u32 {
        total(&self.exchanges)
    }

    pub fn summary_tokens(&self) -> u32 {
        cost(&self.summary)
    }

    /// The tokens that no compaction can free.
    pub fn irreducible(&self) -> u32 {
        self.budget.fixed() + self.block_tokens() + self.retrieved_tokens.min(self.budget.retrieved_counted())
    }

    /// The tokens that are compared with the compaction thresholds.
    pub fn used_tokens(&self) -> u32 {
        self.irreducible() + self.summary_tokens() + self.conversation_tokens()
    }

    pub(super) fn notice_tokens(&self) -> u32 {
        self.notices.iter().map(|(_, notice)| tokens::PER_MESSAGE + notice.tokens).sum()
    }

    pub(super) fn block_tokens(&self) -> u32 {
        cost(&self.profile) + self.notice_tokens() + cost(&self.memory)
    }
}

pub(super) fn cost(block: &Option<Counted>) -> u32 {
    block.as_ref().map_or(0, |block| block.tokens)
}

pub(super) fn record_cut(cuts: &mut Vec<Cut>, layer: Layer, cause: CutCause, tokens: u32) {
    cuts.extend((tokens > 0).then_some(Cut { layer, cause, tokens }));
}

pub(super) fn sum(lines: &[Counted]) -> u32 {
    lines.iter().map(|line| line.tokens).sum()
}

impl Call {
    pub(in crate::call) fn layout(&mut self, budget: Budget) -> Layout {
        let frames = self.wording.frames();
        let compacted = self.compactions.current();
        let selects = self.policy.strategy.selects();
        let mut cuts = Vec::new();

        let (exchanges, courtesy_tokens) = View {
            history: &self.history,
            wording: self.wording,
            evicted: compacted.evicted,
            stubbed: compacted.stubbed,
            latest_caller: self.history.latest_caller(),
            drops_courtesy: selects,
        }
        .exchanges();
        record_cut(&mut cuts, Layer::History, CutCause::Courtesy, courtesy_tokens);

        let (profile, fitting) = frames.profile.within(&self.profile, budget.profile());
        record_cut(&mut cuts, Layer::Profile, CutCause::Budget, sum(&self.profile[fitting..]));

        let (history, added_facts, wording) = (&self.history, self.memory.added_facts(), self.wording);
        let lines = self.compactions.summary_lines(|summary| {
            let facts = added_facts.iter().chain(history.facts());
            let in_memory: Vec<_> = facts.filter(|fact| selects && precedes(fact, compacted.evicted)).collect();
            summary::lines(summary, &in_memory, wording)
        });
        let (summary, fitting) = frames.summary.within(lines, budget.summary());
        record_cut(&mut cuts, Layer::Summary, CutCause::Budget, sum(&lines[fitting..]));

        let notices = self.notices(compacted.evicted, budget.notices(), &mut cuts);
        let memory = if selects { self.memory_block(compacted.evicted, budget.memory(), &mut cuts) } else { None };
        let retrieved_tokens =
            if self.retrieved.is_empty() { 0 } else { frames.retrieved.tokens() + sum(&self.retrieved) };
        Layout { budget, exchanges, profile, summary, notices, memory, retrieved_tokens, cuts }
    }

    /// The latest notices that have left the history, as many as fit.
    fn notices(&self, evicted: usize, tokens_max: u32, cuts: &mut Vec<Cut>) -> Vec<(Role, Counted)> {
        let (mut notices, mut left, mut left_out) = (Vec::<(Role, Counted)>::new(), tokens_max, 0);
        for stored in self.history.notices_before(evicted).rev().take(32) {
            if stored.shown.tokens == 0 || notices.iter().any(|(_, later)| *later == stored.shown) {
                continue;
            }
            match left.checked_sub(tokens::PER_MESSAGE + stored.shown.tokens) {
                Some(rest) => {
                    left = rest;
                    notices.insert(0, (stored.message.role.in_prompt(), stored.shown.clone()));
                }
                None => left_out += stored.shown.tokens,
            }
        }
        record_cut(cuts, Layer::Summary, CutCause::Budget, left_out);
        notices
    }

    fn memory_block(&mut self, evicted: usize, tokens_max: u32, cuts: &mut Vec<Cut>) -> Option<Counted> {
        let frame = &self.wording.frames().memory;
        let (block, left_out) = self.memory.render(&self.history, &self.policy.tools, evicted, frame, tokens_max);
        record_cut(cuts, Layer::Memory, CutCause::Budget, left_out);
        block
    }
}
