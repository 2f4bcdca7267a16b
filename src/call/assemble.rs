//! Builds the prompt: every layer within its budget, then cuts until the whole fits.

use std::sync::Arc;

use super::block::Counted;
use super::budget::Budget;
use super::exchange::{Exchange, View, total};
use super::memory::Past;
use super::recall::Query;
use super::squeeze::squeeze;
use super::{Call, Cut, CutCause, MemoryPosition, Tokens, summariser};
use crate::prompt::{self, Layer, Prompt, Role};
use crate::tokens;

/// The layers of a prompt, before any is cut for the sake of another.
pub struct Layout {
    pub budget: Budget,
    pub exchanges: Vec<Exchange>,
    profile: Option<Counted>,
    summary: Option<Counted>,
    /// Notices that have outlived their turns.
    notices: Vec<(Role, Counted)>,
    memory: Option<Counted>,
    retrieved_tokens: u32,
    cuts: Vec<Cut>,
}

impl Layout {
    pub fn conversation_tokens(&self) -> u32 {
        total(&self.exchanges)
    }

    pub fn summary_tokens(&self) -> u32 {
        cost(&self.summary)
    }

    /// What no compaction can free.
    pub fn irreducible(&self) -> u32 {
        self.budget.fixed() + self.standing_tokens() + self.retrieved_tokens.min(self.budget.retrieved_counted())
    }

    /// What the thresholds are compared with.
    pub fn pressure(&self) -> u32 {
        self.irreducible() + self.summary_tokens() + self.conversation_tokens()
    }

    fn notice_tokens(&self) -> u32 {
        self.notices.iter().map(|(_, notice)| tokens::PER_MESSAGE + notice.tokens).sum()
    }

    fn standing_tokens(&self) -> u32 {
        cost(&self.profile) + self.notice_tokens() + cost(&self.memory)
    }
}

fn cost(block: &Option<Counted>) -> u32 {
    block.as_ref().map_or(0, |block| block.tokens)
}

fn note(cuts: &mut Vec<Cut>, layer: Layer, cause: CutCause, tokens: u32) {
    cuts.extend((tokens > 0).then_some(Cut { layer, cause, tokens }));
}

fn sum(lines: &[Counted]) -> u32 {
    lines.iter().map(|line| line.tokens).sum()
}

impl Call {
    pub(super) fn layout(&mut self, budget: Budget) -> Layout {
        let frames = self.wording.frames();
        let compacted = self.compactions.current();
        let selects = self.policy.strategy.selects();
        let mut cuts = Vec::new();

        let (exchanges, courtesy_tokens) = View {
            history: &self.history,
            wording: self.wording,
            evicted: compacted.evicted,
            stubbed: compacted.stubbed,
            anchor: self.anchor(),
            drops_courtesy: selects,
        }
        .exchanges();
        note(&mut cuts, Layer::History, CutCause::Courtesy, courtesy_tokens);

        let (profile, kept) = frames.profile.within(&self.profile, budget.profile());
        note(&mut cuts, Layer::Profile, CutCause::Budget, sum(&self.profile[kept..]));

        if let (None, Some(summary)) = (&self.compactions.lines, &compacted.summary) {
            let is_covered = |fact: &&Arc<_>| selects && self.precedes(fact, compacted.evicted);
            let shown: Vec<_> = self.all_facts().filter(is_covered).collect();
            self.compactions.lines = Some(summariser::lines(summary, &shown, self.wording));
        }
        let lines = self.compactions.lines.as_deref().unwrap_or_default();
        let (summary, kept) = frames.summary.within(lines, budget.summary());
        note(&mut cuts, Layer::Summary, CutCause::Budget, sum(&lines[kept..]));

        let notices = self.notices(compacted.evicted, budget.notices(), &mut cuts);
        let memory = if selects { self.memory(compacted.evicted, budget.memory(), &mut cuts) } else { None };
        let retrieved_tokens =
            if self.retrieved.is_empty() { 0 } else { frames.retrieved.tokens() + sum(&self.retrieved) };
        Layout { budget, exchanges, profile, summary, notices, memory, retrieved_tokens, cuts }
    }

    fn precedes(&self, fact: &crate::speech::Fact, end: usize) -> bool {
        fact.message.is_none_or(|index| (index as usize) < end)
    }

    /// The latest notices that have left the history, as many as fit.
    fn notices(&self, evicted: usize, tokens_max: u32, cuts: &mut Vec<Cut>) -> Vec<(Role, Counted)> {
        let out = &self.history.notices[..self.history.notices.partition_point(|index| *index < evicted)];
        let (mut notices, mut left, mut left_out) = (Vec::<(Role, Counted)>::new(), tokens_max, 0);
        for kept in out.iter().rev().take(32).map(|index| &self.history.messages[*index]) {
            if kept.shown.tokens == 0 || notices.iter().any(|(_, later)| *later == kept.shown) {
                continue;
            }
            match left.checked_sub(tokens::PER_MESSAGE + kept.shown.tokens) {
                Some(rest) => {
                    left = rest;
                    notices.insert(0, (kept.message.role.in_prompt(), kept.shown.clone()));
                }
                None => left_out += kept.shown.tokens,
            }
        }
        note(cuts, Layer::Summary, CutCause::Budget, left_out);
        notices
    }

    fn memory(&mut self, evicted: usize, tokens_max: u32, cuts: &mut Vec<Cut>) -> Option<Counted> {
        // Leaving out what the tool loop itself brought keeps the block the same from one of its steps to the next.
        let frozen_at = self.tool_loop_start().map_or(usize::MAX, |start| start.max(evicted));
        let mut lines = std::mem::take(&mut self.memory_lines);
        let facts: Vec<_> = self.all_facts().filter(|fact| fact.stands() && self.precedes(fact, frozen_at)).collect();
        let has_left =
            |action: &&super::Action| action.result.unwrap_or(action.message) < evicted && self.history.counts(action);
        let all = &self.history.actions;
        let past = |(position, action)| Past {
            action,
            earlier: &all[..position],
            irreversible: self.policy.tools.is_irreversible(&action.call.name),
        };
        let actions: Vec<_> = all.iter().enumerate().filter(|(_, action)| has_left(action)).map(past).collect();
        let (block, left_out) = lines.render(&facts, &actions, evicted, &self.wording.frames().memory, tokens_max);
        self.memory_lines = lines;
        note(cuts, Layer::Memory, CutCause::Budget, left_out);
        block
    }

    /// Gives the room to the turn first, then to the history, the retrieved text and the recalled turns.
    pub(super) fn assemble(&mut self, mut layout: Layout) -> (Prompt, Tokens, Vec<Cut>) {
        let mut cuts = std::mem::take(&mut layout.cuts);
        let mut history = std::mem::take(&mut layout.exchanges);
        let turn_start = self
            .anchor()
            .map_or(history.len().saturating_sub(1), |anchor| history.partition_point(|each| each.index < anchor));
        let mut turn = history.split_off(turn_start);

        let mut left = layout.budget.room - layout.standing_tokens() - layout.summary_tokens();
        let wanted = total(&turn);
        if wanted > left {
            squeeze(&mut turn, left, &self.history, self.wording);
            note(&mut cuts, Layer::Turn, CutCause::Overflow, wanted - total(&turn));
        }
        left -= total(&turn);

        let mut take =
            |exchange: &&Exchange| left.checked_sub(exchange.tokens()).inspect(|rest| left = *rest).is_some();
        let dropped = history.len() - history.iter().rev().take_while(&mut take).count();
        note(&mut cuts, Layer::History, CutCause::Overflow, history.drain(..dropped).map(|each| each.tokens()).sum());
        if dropped > 0 {
            left = 0;
        }

        let retrieved = self.fit_retrieved(left);
        note(&mut cuts, Layer::Retrieved, CutCause::Overflow, layout.retrieved_tokens.saturating_sub(cost(&retrieved)));
        let recalled = self.recall(layout.budget, left - cost(&retrieved), &mut cuts);
        self.history.free_outlines(self.compactions.current().evicted);

        let tokens = Tokens {
            tools: self.pinned.tool_tokens(),
            instructions: layout.budget.fixed() - layout.budget.reply - self.pinned.tool_tokens(),
            profile: cost(&layout.profile),
            summary: layout.summary_tokens() + layout.notice_tokens(),
            history: total(&history),
            memory: cost(&layout.memory),
            recalled: cost(&recalled),
            retrieved: cost(&retrieved),
            turn: total(&turn),
            reply: layout.budget.reply,
            window: layout.budget.window,
            unmanaged: tokens::PER_REQUEST + self.pinned.tokens() + self.history.tokens + layout.retrieved_tokens,
        };
        (self.order(layout, history, [(Layer::Recalled, recalled), (Layer::Retrieved, retrieved)], turn), tokens, cuts)
    }

    /// Whole passages while they fit, then the start of the next.
    fn fit_retrieved(&self, tokens_max: u32) -> Option<Counted> {
        let frame = &self.wording.frames().retrieved;
        let (whole, kept) = frame.within(&self.retrieved, tokens_max);
        let left = tokens_max.saturating_sub(frame.tokens() + sum(&self.retrieved[..kept]));
        let Some(next) = self.retrieved.get(kept).filter(|_| left >= 32) else { return whole };
        let start = Counted::paragraph(&format!("{} {}", tokens::truncate(&next.text, left - 16), self.wording.cut));
        if start.tokens > left { whole } else { frame.around(self.retrieved[..kept].iter().chain([&start])) }
    }

    fn recall(&mut self, budget: Budget, spare: u32, cuts: &mut Vec<Cut>) -> Option<Counted> {
        let anchor = self.anchor().filter(|_| self.policy.strategy.selects())?;
        let compacted = self.compactions.current();
        let end = compacted.evicted.max(compacted.stubbed);
        if self.index.end() != end {
            if self.index.end() > end {
                self.index = Arc::default();
            }
            Arc::make_mut(&mut self.index).extend(&self.history, end, &self.setting.locale);
        }
        let frame = &self.wording.frames().recalled;
        let query = Query { history: &self.history, wording: self.wording, anchor, evicted: compacted.evicted };
        let tokens_max = budget.recalled(self.history.messages[anchor].refers_back);
        let mut lines = self.index.search(&query, tokens_max.saturating_sub(frame.tokens()));

        let wanted: u32 = lines.iter().map(|(_, line)| line.tokens).sum();
        let mut left = spare.saturating_sub(frame.tokens());
        lines.retain(|(_, line)| left.checked_sub(line.tokens).inspect(|rest| left = *rest).is_some());
        note(
            cuts,
            Layer::Recalled,
            CutCause::Overflow,
            wanted - lines.iter().map(|(_, line)| line.tokens).sum::<u32>(),
        );
        lines.sort_unstable_by_key(|(place, _)| *place);
        frame.around(lines.iter().map(|(_, line)| line))
    }

    /// What changes least comes first, so that a provider's cache covers as much as it can.
    fn order(
        &self,
        layout: Layout,
        history: Vec<Exchange>,
        volatile: [(Layer, Option<Counted>); 2],
        turn: Vec<Exchange>,
    ) -> Prompt {
        // Blocks quote the caller, so none of them has the system role.
        let block = |(layer, block): (Layer, Option<Counted>)| {
            block.map(|block| prompt::Message::text(Role::User, layer, block.text))
        };
        let in_layer = |exchanges: Vec<Exchange>, layer| {
            exchanges
                .into_iter()
                .flat_map(|exchange| exchange.parts)
                .map(move |part| prompt::Message { layer, ..part.message })
        };
        let leading = self.history.messages[..self.history.leading].iter().filter(|kept| kept.shown.tokens > 0);
        let mut memory = block((Layer::Memory, layout.memory));

        let mut messages = Vec::with_capacity(history.len() + turn.len() + 8);
        messages.extend(self.pinned.instruction_messages());
        messages.extend(leading.map(|kept| {
            prompt::Message::text(kept.message.role.in_prompt(), Layer::Instructions, kept.shown.text.clone())
        }));
        messages.extend(self.pinned.pin_messages());
        messages.extend(block((Layer::Profile, layout.profile)));
        messages.extend(memory.take_if(|_| self.policy.memory_position == MemoryPosition::Start));
        messages.extend(block((Layer::Summary, layout.summary)));
        messages.extend(
            layout.notices.into_iter().map(|(role, notice)| prompt::Message::text(role, Layer::Summary, notice.text)),
        );
        messages.extend(in_layer(history, Layer::History));
        let stable_len = messages.len();
        messages.extend(memory);
        messages.extend(volatile.into_iter().filter_map(block));
        messages.extend(in_layer(turn, Layer::Turn));
        Prompt {
            tools: self.pinned.tools().clone(),
            messages: messages.into_iter().map(Arc::new).collect(),
            stable_len,
        }
    }
}
