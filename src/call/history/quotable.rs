//! The clauses that a summary may quote. Each compaction weighs them again, so a message keeps its own.

use std::sync::Arc;

use super::History;
use crate::call::block::one_line;
use crate::speech::Speaker;
use crate::speech::gist::{Clause, Gist};
use crate::tokens;

#[derive(Debug)]
pub struct Quotable {
    gist: Gist,
    /// What the shortest [`quote`] of each clause costs.
    tokens: Box<[u16]>,
}

/// A clause's text as a summary shows it.
pub fn quote(text: &str) -> String {
    const MARKS: [char; 5] = ['"', '«', '»', '“', '”'];
    let line = one_line(text);
    if line.contains(MARKS) { line.replace(MARKS, "'") } else { line }
}

impl History {
    /// The clauses of a spoken message. Each has the cost of its quote, which for the agent is the terse one.
    pub fn clauses(&self, index: usize, speaker: Speaker) -> impl Iterator<Item = (Clause, u32)> {
        let text = self.messages[index].spoken();
        let Quotable { gist, tokens } = &**self.messages[index].quotable.get_or_init(|| {
            let gist = Gist::new(text, speaker, &self.setting.locale);
            let shortest = |clause: Clause| if speaker == Speaker::Agent { clause.terse } else { clause.text };
            let cost = |clause| tokens::count(&quote(&shortest(clause))).try_into().unwrap_or(u16::MAX);
            Arc::new(Quotable { tokens: gist.clauses(text).map(cost).collect(), gist })
        });
        gist.clauses(text).zip(tokens.iter().copied().map(u32::from))
    }

    /// Frees the clauses of the messages before `end`, except those at the sorted positions `kept`.
    pub fn free_clauses(&mut self, end: usize, kept: &[usize]) {
        for (index, stored) in self.messages[..end].iter_mut().enumerate() {
            if stored.quotable.get().is_some() && kept.binary_search(&index).is_err() {
                stored.quotable.take();
            }
        }
    }
}
