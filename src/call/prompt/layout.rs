//! Builds each layer of the prompt within its own budget, before the whole is fitted to the window.

use super::budget::Budget;
use super::exchange::{Exchange, View, quoted_notice, total};
use crate::call::block::Counted;
use crate::call::memory::{Scope, summary};
use crate::call::{Call, Cut, CutCause};
use crate::prompt::{Layer, Role};
use crate::tokens;

/// The layers of a prompt, before any is cut to make room for another.
pub struct Layout {
    pub budget: Budget,
    pub exchanges: Vec<Exchange>,
    /// What the prompt and the reply's reserve would take with the whole history, and nothing added by callmem.
    pub plain_tokens: u32,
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

    /// What the memory and the summary take together.
    pub fn shared_tokens(&self) -> u32 {
        self.summary_tokens() + cost(&self.memory)
    }

    /// The texts of the memory and the summary.
    pub fn blocks(&self) -> Vec<&str> {
        self.summary.iter().chain(&self.memory).map(|block| &*block.text).collect()
    }

    /// The tokens that a compaction neither frees nor rewrites.
    pub fn irreducible(&self) -> u32 {
        let retrieved = self.retrieved_tokens.min(self.budget.retrieved_counted());
        self.budget.fixed() + cost(&self.profile) + self.notice_tokens() + retrieved
    }

    /// The tokens that are compared with the compaction thresholds.
    pub fn used_tokens(&self) -> u32 {
        self.irreducible() + self.shared_tokens() + self.conversation_tokens()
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
        let (selects, is_inline) = (self.policy.strategy.selects(), self.is_inline());
        let mut cuts = Vec::new();

        let wording = self.wording;
        let lines = self.compactions.summary_lines(|summary| summary::lines(summary, wording)).to_vec();
        // However long a model's summary is, the memory keeps a fifth of their budget.
        let memory_min = if selects { budget.shared() / 5 } else { 0 };
        let (summary, fitting) = frames.summary.within(&lines, budget.shared_at_most() - memory_min);
        record_cut(&mut cuts, Layer::Summary, CutCause::Budget, sum(&lines[fitting..]));
        let memory_max =
            budget.shared().saturating_sub(cost(&summary)).max(memory_min).saturating_sub(frames.memory.tokens());

        let (profile_lines, (memory_lines, left_out)) = if is_inline {
            self.refresh_head(budget, &lines[..fitting], memory_max);
            let head = self.annotations.head();
            head.map(|(head, lines)| (self.profile_lines(head), (lines.to_vec(), head.left_out))).unwrap_or_default()
        } else {
            // Facts that arrive during a tool loop are left out, so that the block stays the same until the loop ends.
            let end = self.history.tool_loop_start().map_or(usize::MAX, |start| start.max(compacted.evicted));
            let scope = Scope { evicted: compacted.evicted, end };
            (
                self.profile.clone(),
                if selects { self.memory_lines(scope, &lines[..fitting], memory_max) } else { Default::default() },
            )
        };
        let (memory, fitting) = frames.memory.within(&memory_lines, budget.shared_at_most() - cost(&summary));
        record_cut(&mut cuts, Layer::Memory, CutCause::Budget, left_out + sum(&memory_lines[fitting..]));
        let (profile, fitting) = frames.profile.within(&profile_lines, budget.profile());
        record_cut(&mut cuts, Layer::Profile, CutCause::Budget, sum(&profile_lines[fitting..]));

        let (mut exchanges, courtesy_tokens) = View {
            history: &self.history,
            wording: self.wording,
            evicted: compacted.evicted,
            stubbed: compacted.stubbed,
            latest_caller: self.history.latest_caller(),
            drops_courtesy: selects && !is_inline,
            quotes_notices: is_inline,
        }
        .exchanges();
        record_cut(&mut cuts, Layer::History, CutCause::Courtesy, courtesy_tokens);
        for (message, layer, block) in self.note_blocks().into_iter().filter(|_| is_inline) {
            if let Ok(at) = exchanges.binary_search_by_key(&message, |exchange| exchange.index) {
                exchanges[at].notes.push((layer, block));
            }
        }

        let notices = self.notices(compacted.evicted, budget.notices(), &mut cuts);
        let retrieved_tokens =
            if self.retrieved.is_empty() { 0 } else { frames.retrieved.tokens() + sum(&self.retrieved) };
        let conversation = self.history.tokens().saturating_sub(self.history.leading_tokens());
        let plain_tokens = budget.fixed() + conversation + retrieved_tokens.min(budget.retrieved_counted());
        Layout { budget, exchanges, plain_tokens, profile, summary, notices, memory, retrieved_tokens, cuts }
    }

    /// The latest notices that have left the history, as many as fit.
    fn notices(&self, evicted: usize, tokens_max: u32, cuts: &mut Vec<Cut>) -> Vec<(Role, Counted)> {
        let (mut notices, mut left, mut left_out) = (Vec::<(Role, Counted)>::new(), tokens_max, 0);
        for stored in self.history.notices_before(evicted).rev().take(32) {
            let (role, shown) = match self.is_inline() {
                true => (Role::User, quoted_notice(stored, self.wording)),
                false => (stored.message.role.in_prompt(), stored.shown.clone()),
            };
            if stored.shown.tokens == 0 || notices.iter().any(|(_, later)| *later == shown) {
                continue;
            }
            match left.checked_sub(tokens::PER_MESSAGE + shown.tokens) {
                Some(rest) => {
                    left = rest;
                    notices.insert(0, (role, shown));
                }
                None => left_out += shown.tokens,
            }
        }
        record_cut(cuts, Layer::Summary, CutCause::Budget, left_out);
        notices
    }
}
