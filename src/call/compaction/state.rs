//! The state of a call's compactions. One goes from requested (if a model writes its summary) to prepared to applied.

use std::sync::Arc;

use super::plan::Plan;
use crate::call::block::Counted;
use crate::call::journal::Compacted;
use crate::summary::Summary;

/// How many applied compactions are kept. An amendment falls back on the latest one that it does not affect, or else on
/// the original messages.
const APPLIED_MAX: usize = 2;

/// Identifies a requested summary by the messages that it covers and their revisions.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Coverage {
    pub(super) from: usize,
    pub(super) plan: Plan,
    pub(super) revisions: u64,
    pub(super) tokens_max: u32,
}

/// A call's compactions, past and under way.
#[derive(Debug, Clone, Default)]
pub struct Compactions {
    /// The last one is in force.
    applied: Vec<Compacted>,
    /// A compaction that is ready, and waits to be swapped in between two turns.
    prepared: Option<Compacted>,
    count: u32,
    /// The lines of the summary in force, made when first shown.
    lines: Option<Vec<Counted>>,
    requested: Option<Coverage>,
    model_failed: bool,
    /// The end of the latest built-in summary, and the positions of the messages that it quotes. A reload loses them.
    quoted: Option<(usize, Vec<usize>)>,
    /// The end of the model's latest notes, and those notes. A reload loses them.
    noted: Option<(usize, Arc<Summary>)>,
}

impl Compactions {
    /// The compaction in force. Before the first, it evicts nothing.
    pub fn current(&self) -> Compacted {
        self.applied.last().cloned().unwrap_or_default()
    }

    /// The latest applied compactions, oldest first.
    pub fn applied(&self) -> &[Compacted] {
        &self.applied
    }

    /// The compaction that waits to be swapped in.
    pub fn prepared(&self) -> Option<&Compacted> {
        self.prepared.as_ref()
    }

    /// How many compactions have been applied.
    pub fn count(&self) -> u32 {
        self.count
    }

    /// Whether a compaction is requested or prepared.
    pub fn is_under_way(&self) -> bool {
        self.prepared.is_some() || self.requested.is_some()
    }

    /// Whether the model has failed to write a summary since the last compaction.
    pub fn has_model_failed(&self) -> bool {
        self.model_failed
    }

    /// The lines of the summary in force. `render` runs once for each summary.
    pub fn summary_lines(&mut self, render: impl FnOnce(&Summary) -> Vec<Counted>) -> &[Counted] {
        if self.lines.is_none() {
            self.lines = self.applied.last().and_then(|current| current.summary.as_deref()).map(render);
        }
        self.lines.as_deref().unwrap_or_default()
    }

    /// What those lines cost, or zero if they have not been rendered.
    pub fn summary_line_tokens(&self) -> u32 {
        self.lines.iter().flatten().map(|line| line.tokens).sum()
    }

    /// The positions of the messages that the summary in force quotes, if they are known.
    pub fn quoted(&self) -> Option<&[usize]> {
        let (evicted, quoted) = self.quoted.as_ref()?;
        (*evicted == self.applied.last()?.evicted).then_some(quoted)
    }

    /// Notes which messages a summary of those before `evicted` quotes.
    pub fn note_quoted(&mut self, evicted: usize, quoted: Option<Vec<usize>>) {
        self.quoted = quoted.map(|quoted| (evicted, quoted));
    }

    /// The model's latest notes, and the position before which they cover the call.
    pub fn noted(&self) -> Option<&(usize, Arc<Summary>)> {
        self.noted.as_ref()
    }

    pub fn set_noted(&mut self, evicted: usize, notes: Arc<Summary>) {
        self.noted = Some((evicted, notes));
    }

    /// Notes that a model has been asked for a summary.
    pub fn start_request(&mut self, coverage: Coverage) {
        self.requested = Some(coverage);
    }

    /// Ends the request for `coverage`. Returns false if that request is no longer the open one.
    pub fn finish_request(&mut self, coverage: Coverage) -> bool {
        self.requested.take_if(|requested| *requested == coverage).is_some()
    }

    /// Makes the next compaction use the built-in summariser.
    pub fn note_model_failure(&mut self) {
        self.model_failed = true;
    }

    pub fn set_prepared(&mut self, compacted: Compacted) {
        self.prepared = Some(compacted);
    }

    /// Brings the prepared compaction into force.
    pub fn swap(&mut self) {
        if let Some(prepared) = self.prepared.take() {
            if self.applied.len() == APPLIED_MAX {
                self.applied.remove(0);
            }
            self.applied.push(prepared);
            (self.lines, self.requested, self.model_failed) = (None, None, false);
            self.count += 1;
        }
    }

    /// Discards whatever covers the message at `index`, which has changed.
    pub fn invalidate(&mut self, index: usize) {
        let before = self.applied.len();
        self.applied.retain(|compacted| compacted.evicted <= index);
        if self.applied.len() < before {
            self.lines = None;
        }
        self.prepared.take_if(|prepared| prepared.evicted > index);
        self.noted.take_if(|(evicted, _)| *evicted > index);
        self.requested.take_if(|coverage| coverage.plan.evicted > index);
    }
}
