//! The keywords of the summary's and the memory's lines. Every turn's recall needs them, and few lines ever change.

use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::quality::RandomState;

use crate::speech::{self, Locale};

/// The keywords of the lines last asked for, by a hash of each line.
#[derive(Debug, Clone, Default)]
pub struct LineKeywords {
    hasher: RandomState,
    known: Arc<[(u64, Arc<[u32]>)]>,
}

impl LineKeywords {
    pub fn of<'a>(&mut self, lines: impl Iterator<Item = &'a str>, locale: &Locale) -> Vec<Arc<[u32]>> {
        let read = |line: &str| {
            let hash = self.hasher.hash_one(line.trim_end());
            let known = self.known.iter().find(|(other, _)| *other == hash).cloned();
            known.unwrap_or_else(|| (hash, speech::keywords(line, locale).into()))
        };
        self.known = lines.map(read).collect();
        self.known.iter().map(|(_, keywords)| keywords.clone()).collect()
    }
}
