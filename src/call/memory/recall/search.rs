//! Searches what has left the prompt, for the answering model's search tool.

use rustc_hash::FxHashMap;

use super::quote::Quoter;
use crate::call::Call;

const LINES_MAX: usize = 4;

/// How many of the best passages are tried, since some hold only what the prompt shows or what no longer stands.
const CANDIDATES_MAX: usize = 16;

impl Call {
    /// Quotes the passages that best match these keywords, in the order in which they were said.
    pub(in crate::call) fn search_evicted(&mut self, keywords: &[u32]) -> Vec<String> {
        let Some(latest) = self.history.latest_caller() else { return Vec::new() };
        self.update_index();
        let index = &self.memory.index;
        let mut scores = FxHashMap::<u32, f32>::default();
        for found in keywords.iter().map(|keyword| index.having(*keyword)) {
            let rarity = 1.0 / found.len() as f32;
            found.for_each(|position| *scores.entry(position).or_default() += 1.0 + rarity);
        }
        let mut ranked: Vec<_> = scores.into_iter().collect();
        ranked.sort_unstable_by(|a, b| b.1.total_cmp(&a.1).then(b.0.cmp(&a.0)));
        let quoter = Quoter::new(self, &[], Vec::new(), latest);
        let quote = |(position, _): (u32, f32)| Some((position, quoter.quote(&index.passages()[position as usize])?));
        let mut lines: Vec<_> = ranked.into_iter().take(CANDIDATES_MAX).filter_map(quote).take(LINES_MAX).collect();
        lines.sort_unstable();
        lines.into_iter().map(|(_, line)| line).collect()
    }
}
