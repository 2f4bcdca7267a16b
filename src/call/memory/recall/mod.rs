//! Brings back what has left the prompt, when the caller asks for something that needs it.
//!
//! Recalled turns are paid for until the next compaction. So small talk recalls nothing, and neither does a match that
//! the prompt already shows.

mod index;
mod quote;
mod rank;
mod search;

use std::sync::Arc;

pub use index::Index;
use quote::Quoter;

use crate::call::Call;
use crate::call::block::Counted;

/// The lowest score that makes a strong match, where a word found in one passage only scores 1.
const SCORE_MIN: f32 = 1.0;

/// A strong match also has this share of the best score.
const SHARE_OF_BEST_MIN: f32 = 0.4;

/// How many strong matches are considered for a request, and for a caller who refers back.
const REQUEST_MATCHES_MAX: usize = 3;
const REFERENCE_MATCHES_MAX: usize = 8;

impl Call {
    /// The lines to recall for the caller's latest message, best first, each with its order in the call. They fit in
    /// `tokens_max`.
    ///
    /// `blocks` are the texts that the prompt shows beside the conversation, earlier recalled lines included.
    pub(in crate::call) fn recall_lines(&mut self, blocks: &[&str], tokens_max: u32) -> Vec<(u32, Counted)> {
        let Some(latest) = self.history.latest_caller().filter(|_| self.policy.strategy.selects()) else {
            return Vec::new();
        };
        self.update_index();
        let (index, said) = (&*self.memory.index, &self.history[latest]);
        let wants_something = || said.refers_back || said.question || self.history.outline(latest).makes_request();
        if index.passages().is_empty() || said.courtesy || !wants_something() {
            return Vec::new();
        }

        let best = |embedder| {
            let ranked = rank::rank(index, &self.history, latest, embedder, &self.setting.locale);
            candidates(&ranked, said.refers_back.then(|| index.richest()))
        };
        // Meanings only add to what the words found. Ranked together, they crowd out exact matches.
        let mut candidates = best(None);
        if let Some(embedder) = self.policy.embeddings.get() {
            let nearest = best(Some(embedder)).into_iter().find(|position| !candidates.contains(position));
            candidates.extend(nearest);
        }
        if candidates.is_empty() {
            return Vec::new();
        }
        let shown = self.memory.line_keywords.of(blocks.iter().flat_map(|block| block.lines()), &self.setting.locale);
        let mut quoter = Quoter::new(self, blocks, shown, latest);
        let (mut lines, mut left) = (Vec::new(), tokens_max);
        for position in candidates {
            let line = quoter.quote(&index.passages()[position as usize]).map(|text| Counted::line(&text));
            if let Some(line) = line.filter(|line| line.tokens <= left) {
                left -= line.tokens;
                quoter.add_shown(&line.text);
                lines.push((position, line));
            }
        }
        lines
    }

    fn update_index(&mut self) {
        let (compacted, index) = (self.compactions.current(), &mut self.memory.index);
        let end = compacted.evicted.max(compacted.stubbed);
        if index.end() > end {
            *index = Arc::default();
        }
        if index.end() < end {
            Arc::make_mut(index).extend(&self.history, end, &self.setting.locale);
        }
        if let Some(embedder) = self.policy.embeddings.get().filter(|_| !index.unembedded().is_empty()) {
            Arc::make_mut(index).embed(&self.history, embedder, &self.setting.locale);
        }
    }
}

/// The passages to try, best first. `richest` is given if the caller refers back.
fn candidates(ranked: &[(u32, f32)], richest: Option<&[u32]>) -> Vec<u32> {
    let least = ranked.first().map_or(0.0, |(_, best)| best * SHARE_OF_BEST_MIN).max(SCORE_MIN);
    let count_max = if richest.is_some() { REFERENCE_MATCHES_MAX } else { REQUEST_MATCHES_MAX };
    let (strong, weak) = ranked.split_at(ranked.partition_point(|(_, score)| *score >= least).min(count_max));
    let mut candidates: Vec<_> = strong.iter().map(|(passage, _)| *passage).collect();
    // A caller who refers back may use other words, so weak matches alternate with the most detailed passages.
    let weak = weak.iter().map(|(passage, _)| Some(*passage)).chain(std::iter::repeat(None));
    let guesses_max = if strong.is_empty() { usize::MAX } else { 1 };
    candidates.extend(
        richest
            .into_iter()
            .flatten()
            .take(guesses_max)
            .zip(weak)
            .flat_map(|(rich, weak)| [weak, Some(*rich)])
            .flatten(),
    );
    candidates
}
