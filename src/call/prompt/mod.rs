//! Builds the prompt. `layout` builds each layer within its budget, and this file fits them into the window and orders
//! them.

pub mod annotations;
pub mod budget;
pub mod exchange;
mod inline;
pub mod layout;
mod merge;
pub mod pinned;
mod truncate;

use std::sync::Arc;

use exchange::{Exchange, total};
use layout::{Layout, cost, record_cut, sum};
use truncate::truncate_turn;

use super::block::Counted;
use super::{Call, Cut, CutCause, MemoryPosition, Tokens};
use crate::prompt::{self, Layer, Prompt, Role};
use crate::tokens;

impl Call {
    /// Fits the layers into the window. The current turn gets room first, then the history, the retrieved text and the
    /// recalled turns.
    pub(super) fn assemble(&mut self, mut layout: Layout) -> (Prompt, Tokens, Vec<Cut>) {
        let mut cuts = std::mem::take(&mut layout.cuts);
        let mut history = std::mem::take(&mut layout.exchanges);
        let turn_start = self.history.latest_caller().map_or(history.len().saturating_sub(1), |latest_caller| {
            history.partition_point(|each| each.index < latest_caller)
        });
        let mut turn = history.split_off(turn_start);

        let mut left = layout.budget.room - layout.block_tokens() - layout.summary_tokens();
        if self.is_inline() {
            left = left.saturating_sub(self.opening_tokens());
        }
        let needed = total(&turn);
        if needed > left {
            truncate_turn(&mut turn, left, &self.history, self.wording);
            record_cut(&mut cuts, Layer::Turn, CutCause::Overflow, needed - total(&turn));
        }
        left -= total(&turn);

        let mut take =
            |exchange: &&Exchange| left.checked_sub(exchange.tokens()).inspect(|rest| left = *rest).is_some();
        let dropped = history.len() - history.iter().rev().take_while(&mut take).count();
        record_cut(
            &mut cuts,
            Layer::History,
            CutCause::Overflow,
            history.drain(..dropped).map(|each| each.tokens()).sum(),
        );
        if dropped > 0 {
            left = 0;
        }

        let retrieved = self.fit_retrieved(left);
        record_cut(
            &mut cuts,
            Layer::Retrieved,
            CutCause::Overflow,
            layout.retrieved_tokens.saturating_sub(cost(&retrieved)),
        );
        let recalled = if self.is_inline() { None } else { self.recall(&layout, left - cost(&retrieved), &mut cuts) };
        self.history.free_outlines(self.compactions.current().evicted);

        let mut tokens = Tokens {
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
            unmanaged: tokens::PER_REQUEST + self.pinned.tokens() + self.history.tokens() + layout.retrieved_tokens,
        };
        for (exchanges, owner) in [(&history, Layer::History), (&turn, Layer::Turn)] {
            for (layer, note) in exchanges.iter().flat_map(|exchange| &exchange.notes) {
                *tokens.of_layer(owner) -= note.tokens;
                *tokens.of_layer(*layer) += note.tokens;
            }
        }
        let (mut messages, mut stable_len) =
            self.order(layout, history, [(Layer::Recalled, recalled), (Layer::Retrieved, retrieved)], turn);
        if self.is_inline() {
            messages = self.alternate(messages, &mut tokens);
            // Only retrieved text is gone by the next turn.
            let has_retrieved = |message: &prompt::Message| {
                message.layer == Layer::Retrieved || message.parts.iter().any(|(layer, _)| *layer == Layer::Retrieved)
            };
            stable_len = messages.iter().position(has_retrieved).unwrap_or(messages.len());
        }
        let messages = messages.into_iter().map(Arc::new).collect();
        (Prompt { tools: self.pinned.tools().clone(), messages, stable_len }, tokens, cuts)
    }

    /// What the user message before an agent's greeting costs.
    fn opening_tokens(&self) -> u32 {
        tokens::PER_MESSAGE + tokens::count(&self.wording.connected)
    }

    /// Makes the roles alternate, starting with the user's.
    fn alternate(&self, mut messages: Vec<prompt::Message>, counts: &mut Tokens) -> Vec<prompt::Message> {
        let first = messages.iter().position(|message| !matches!(message.role, Role::System | Role::Developer));
        if let Some(first) = first.filter(|first| messages[*first].role == Role::Assistant) {
            messages.insert(first, prompt::Message::text(Role::User, Layer::History, self.wording.connected.as_str()));
            counts.history += self.opening_tokens();
        }
        merge::merge(messages, counts)
    }

    /// The retrieved block: as many whole passages as fit, then the start of the next one.
    fn fit_retrieved(&self, tokens_max: u32) -> Option<Counted> {
        let frame = &self.wording.frames().retrieved;
        let (whole, fitting) = frame.within(&self.retrieved, tokens_max);
        let left = tokens_max.saturating_sub(frame.tokens() + sum(&self.retrieved[..fitting]));
        let Some(next) = self.retrieved.get(fitting).filter(|_| left >= 32) else { return whole };
        let start = Counted::paragraph(&format!("{} {}", tokens::truncate(&next.text, left - 16), self.wording.cut));
        if start.tokens > left { whole } else { frame.around(self.retrieved[..fitting].iter().chain([&start])) }
    }

    fn recall(&mut self, layout: &Layout, spare: u32, cuts: &mut Vec<Cut>) -> Option<Counted> {
        let frame = &self.wording.frames().recalled;
        let tokens_max = layout.budget.recalled(self.history[self.history.latest_caller()?].refers_back);
        let mut lines = self.recall_lines(&layout.blocks(), tokens_max.saturating_sub(frame.tokens()));

        let needed: u32 = lines.iter().map(|(_, line)| line.tokens).sum();
        let mut left = spare.saturating_sub(frame.tokens());
        lines.retain(|(_, line)| left.checked_sub(line.tokens).inspect(|rest| left = *rest).is_some());
        record_cut(
            cuts,
            Layer::Recalled,
            CutCause::Overflow,
            needed - lines.iter().map(|(_, line)| line.tokens).sum::<u32>(),
        );
        lines.sort_unstable_by_key(|(place, _)| *place);
        frame.around(lines.iter().map(|(_, line)| line))
    }

    /// Orders the layers. What changes least comes first, so that the provider's cache covers as much as possible.
    /// Also returns how many messages come before the first that changes on every turn.
    fn order(
        &self,
        layout: Layout,
        history: Vec<Exchange>,
        volatile: [(Layer, Option<Counted>); 2],
        turn: Vec<Exchange>,
    ) -> (Vec<prompt::Message>, usize) {
        // Blocks quote the caller, so none of them has the system role.
        let block = |(layer, block): (Layer, Option<Counted>)| {
            block.map(|block| prompt::Message::text(Role::User, layer, block.text))
        };
        // What was recalled for a message comes before it, and the other notes after.
        let in_layer = |exchanges: Vec<Exchange>, layer| {
            exchanges.into_iter().flat_map(move |Exchange { parts, notes, .. }| {
                let note = |(layer, note): (Layer, Counted)| prompt::Message::text(Role::User, layer, note.text);
                let (before, after): (Vec<_>, Vec<_>) =
                    notes.into_iter().map(note).partition(|note| note.layer == Layer::Recalled);
                let parts = parts.into_iter().map(move |part| prompt::Message { layer, ..part.message });
                before.into_iter().chain(parts).chain(after)
            })
        };
        let leading = self.history.leading().iter().filter(|stored| stored.shown.tokens > 0);
        let mut memory = block((Layer::Memory, layout.memory));

        let mut messages = Vec::with_capacity(history.len() + turn.len() + 8);
        messages.extend(self.pinned.instruction_messages());
        messages.extend(leading.map(|stored| {
            prompt::Message::text(stored.message.role.in_prompt(), Layer::Instructions, stored.shown.text.clone())
        }));
        messages.extend(self.pinned.pin_messages());
        messages.extend(block((Layer::Profile, layout.profile)));
        messages.extend(memory.take_if(|_| self.policy.memory_position != MemoryPosition::End));
        messages.extend(block((Layer::Summary, layout.summary)));
        messages.extend(
            layout.notices.into_iter().map(|(role, notice)| prompt::Message::text(role, Layer::Summary, notice.text)),
        );
        messages.extend(in_layer(history, Layer::History));
        let stable_len = messages.len();
        messages.extend(memory);
        messages.extend(volatile.into_iter().filter_map(block));
        messages.extend(in_layer(turn, Layer::Turn));
        (messages, stable_len)
    }
}
