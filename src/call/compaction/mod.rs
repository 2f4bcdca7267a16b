//! Compacts the history: old turns are evicted and summarised, and old tool results shrink to stubs.
//!
//! `timing` decides when to compact and holds the reasons to delay. `plan` decides where to cut, `summariser` writes a
//! summary without a model, and `state` tracks a compaction from its request until it is swapped in.

mod extract;
mod plan;
mod state;
mod summariser;
mod timing;
mod weigh;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;
use std::sync::Arc;

use plan::{Plan, Targets, plan};
pub use state::{Compactions, Coverage};
use summariser::{RECONSIDERED_MAX, Summariser};

use super::journal::{Compacted, Entry};
use super::memory;
use super::prompt::budget::Budget;
use super::prompt::layout::Layout;
use super::{Call, Compaction, Level, Sensitivity, Step, Strategy, SummaryJob};
use crate::summary::{Summary, SummaryRequest};

/// A model's summary is rejected if it exceeds its budget by this factor. Below that, its last lines are cut.
const OVERRUN_FACTOR_MAX: u32 = 2;

/// How large a summary may be.
#[derive(Clone, Copy)]
struct Sizing {
    /// The most of the shared budget that it leaves to the memory, in per cent.
    memory_percent_max: u32,
    /// The most that it takes of the speech that it replaces, in per cent.
    speech_percent_max: u32,
}

const EXTRACTS: Sizing = Sizing { memory_percent_max: 70, speech_percent_max: 33 };

/// A model's notes hold most values themselves.
const NOTES: Sizing = Sizing { memory_percent_max: 20, speech_percent_max: 55 };

/// What a summary may take however little was said.
const SUMMARY_TOKENS_MIN: u32 = 80;

/// The share of the room under the trigger that stays for the latest turns, in per cent. Each compaction costs the
/// provider's cache, so they are deep and seldom.
const RECENT_PERCENT: u32 = 15;

/// The most that a model reads again of turns that have already left the prompt.
const REREAD_TOKENS_MAX: u32 = 4000;

/// What became of a model's summary.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Verdict {
    /// It will be swapped in on the next turn.
    Accepted,
    /// A message that it covers was amended, or the call has compacted since.
    Stale,
    /// The model failed, or the summary was empty or far too long. The built-in summariser is used instead.
    Rejected,
}

impl Call {
    /// Takes the model's answer to a [`SummaryJob`], or `None` if the model failed.
    pub fn summarised(&mut self, coverage: Coverage, summary: Option<Summary>) -> Verdict {
        if !self.compactions.finish_request(coverage) {
            return Verdict::Stale;
        }
        let fits = |summary: &Summary| {
            let tokens: u32 = memory::summary::lines(summary, self.wording).iter().map(|line| line.tokens).sum();
            (1..=coverage.tokens_max * OVERRUN_FACTOR_MAX).contains(&tokens)
        };
        let Some(summary) = summary.filter(fits) else {
            self.compactions.note_model_failure();
            return Verdict::Rejected;
        };
        let Plan { evicted, stubbed, .. } = coverage.plan;
        let summary = Arc::new(summary);
        self.compactions.set_noted(evicted, summary.clone());
        self.record(Entry::Prepared(Compacted { evicted, stubbed, summary: Some(summary) }));
        Verdict::Accepted
    }

    /// Starts, defers or applies a compaction for this turn, and returns the resulting layout.
    pub(super) fn compact(&mut self, budget: Budget, moment: Sensitivity) -> (Layout, Compaction, Option<SummaryJob>) {
        let before = self.compactions.current();
        let mut layout = self.layout(budget);
        let fill_before = f64::from(layout.used_tokens()) / f64::from(budget.window);
        let between_turns = self.history.tool_loop_start().is_none();

        let mut step = Step::NotNeeded;
        if self.compactions.prepared().is_some() && (between_turns || timing::is_forced(&layout, &self.policy)) {
            self.record(Entry::Swapped);
            (layout, step) = (self.layout(budget), Step::Applied);
        }
        let mut job = None;
        if timing::is_due(&layout, &self.policy) {
            let forced = timing::is_forced(&layout, &self.policy);
            let planned = if self.compactions.is_under_way() && !forced {
                Err(Step::Running)
            } else {
                self.plan_compaction(&layout, forced)
            };
            match planned {
                Ok(plan) if forced => {
                    let wants_notes = self.needs_summary(plan) && !self.compactions.has_model_failed();
                    self.prepare(plan, budget);
                    self.record(Entry::Swapped);
                    (layout, step) = (self.layout(budget), Step::Forced);
                    // The extracts only stand in until the model has written its notes on the same turns.
                    job = wants_notes.then(|| self.request_summary(plan, budget)).flatten();
                }
                _ if step == Step::Applied => {}
                Err(unchanged) => step = unchanged,
                Ok(_) if timing::should_defer(&layout, &self.policy, moment) => step = Step::Deferred,
                Ok(plan) => {
                    job = self.needs_summary(plan).then(|| self.request_summary(plan, budget)).flatten();
                    if job.is_none() {
                        self.prepare(plan, budget);
                    }
                    step = if job.is_none() && between_turns { Step::Applied } else { Step::Started };
                }
            }
            if self.compactions.prepared().is_some() && step == Step::Applied {
                self.record(Entry::Swapped);
                layout = self.layout(budget);
            }
        }

        let after = self.compactions.current();
        let newly_stubbed = before.stubbed.max(after.evicted)..after.stubbed;
        let stubbed = self.history.messages().get(newly_stubbed).unwrap_or_default();
        let report = Compaction {
            step,
            fill_before,
            evicted: after.evicted.saturating_sub(before.evicted.max(self.history.leading().len())),
            stubbed: stubbed.iter().filter(|stored| stored.message.role == super::Role::Tool).count(),
        };
        (layout, report, job)
    }

    /// Evicts all that came before a client's reset of its history.
    pub(super) fn evict_before(&mut self, end: usize, budget: Budget) {
        if end > self.compactions.current().evicted {
            self.prepare(Plan { evicted: end, stubbed: end, tokens: 0, evicted_tokens: budget.window }, budget);
            self.record(Entry::Swapped);
        }
    }

    /// Plans a compaction that keeps only the latest turns. Fails if it would free too little.
    fn plan_compaction(&self, layout: &Layout, forced: bool) -> Result<Plan, Step> {
        let budget = layout.budget;
        let blocks_max = if self.policy.strategy == Strategy::SlidingWindow { 0 } else { budget.shared() };
        let above_irreducible = |percent| budget.percent_of_window(percent).saturating_sub(layout.irreducible());
        let to_trigger = above_irreducible(self.policy.compact_at_percent);
        let below_trigger = to_trigger.saturating_sub(blocks_max);
        let targets = Targets {
            ideal: (to_trigger * RECENT_PERCENT / 100).min(below_trigger / 3),
            below_trigger,
            // In the middle of a dictation or a read-back, the previous turn is part of this one.
            recent_max: if self.sensitivity(None).level == Level::High { below_trigger } else { below_trigger / 4 },
            within_window: forced.then(|| above_irreducible(100).saturating_sub(blocks_max)),
        };
        let Compacted { evicted, stubbed, .. } = self.compactions.current();
        let start = Plan { evicted, stubbed, tokens: 0, evicted_tokens: 0 };
        let plan = plan(layout.exchanges.clone(), start, &targets, &self.history, self.wording);

        let growth = (plan.evicted_tokens / 2).min(blocks_max.saturating_sub(layout.shared_tokens()));
        let gain = (layout.conversation_tokens() - plan.tokens).saturating_sub(growth);
        if timing::frees_enough(layout, &self.policy, gain, self.history.tool_loop_start().is_some()) {
            Ok(plan)
        } else {
            Err(Step::Futile)
        }
    }

    /// What a summary's lines may take: the budget that it shares with the memory, less the memory's essential lines.
    /// It is also kept well under the size of what it replaces, so that the compaction frees room.
    fn summary_tokens_max(&self, plan: Plan, budget: Budget, sizing: Sizing) -> u32 {
        let frames = self.wording.frames();
        let essential = if self.policy.strategy.selects() { self.essential_memory_tokens(plan.evicted) } else { 0 };
        let memory = if essential == 0 { 0 } else { essential + frames.memory.tokens() };
        let left = budget.shared() - memory.min(budget.shared() * sizing.memory_percent_max / 100);
        let evicted = &self.history.messages()[..plan.evicted];
        let spoken = evicted.iter().filter(|stored| stored.message.role.speaker().is_some());
        let of_speech = spoken.map(|stored| stored.shown.tokens).sum::<u32>() / 100 * sizing.speech_percent_max
            + SUMMARY_TOKENS_MIN;
        let grown = self.compactions.summary_line_tokens() + plan.evicted_tokens / 3 * 2;
        left.saturating_sub(frames.summary.tokens()).min(grown).min(of_speech)
    }

    fn needs_summary(&self, plan: Plan) -> bool {
        self.policy.strategy.summarises() && plan.evicted > self.compactions.current().evicted
    }

    fn prepare(&mut self, plan: Plan, budget: Budget) {
        let summary = if self.needs_summary(plan) {
            let tokens_max = self.summary_tokens_max(plan, budget, EXTRACTS);
            let with_memory = self.policy.strategy.selects();
            let (summary, quoted) = self.with_summariser(plan.evicted, with_memory, |it| it.summarise(tokens_max));
            // After a model's notes, no message before the cut is read again.
            let done = if quoted.is_some() { plan.evicted.saturating_sub(RECONSIDERED_MAX) } else { plan.evicted };
            self.history.free_clauses(done, quoted.as_deref().unwrap_or_default());
            self.compactions.note_quoted(plan.evicted, quoted);
            Some(Arc::new(summary))
        } else {
            self.compactions.current().summary
        };
        self.record(Entry::Prepared(Compacted { evicted: plan.evicted, stubbed: plan.stubbed, summary }));
    }

    fn request_summary(&mut self, plan: Plan, budget: Budget) -> Option<SummaryJob> {
        if !self.policy.model_summaries || self.compactions.has_model_failed() || self.blind {
            return None;
        }
        let tokens_max = self.summary_tokens_max(plan, budget, NOTES);
        let (start, previous) = self.base_for_notes();
        if start >= plan.evicted {
            return None;
        }
        let request = SummaryRequest {
            locale: self.setting.locale.clone(),
            previous: previous.as_deref().cloned(),
            transcript: self.history.transcript(start..plan.evicted, self.wording),
            tokens_max,
        };
        let mut revisions = DefaultHasher::new();
        request.transcript.iter().for_each(|line| (line.index, &line.text).hash(&mut revisions));
        request.previous.iter().for_each(|previous| previous.information.hash(&mut revisions));
        let coverage =
            Coverage { from: self.compactions.current().evicted, plan, revisions: revisions.finish(), tokens_max };
        self.compactions.start_request(coverage);
        Some(SummaryJob { coverage, request })
    }

    /// Where a model starts to read, and the summary of what comes before. If extracts have stood in for its notes, it
    /// reads those turns again, so that one late answer does not lose their details for good.
    fn base_for_notes(&self) -> (usize, Option<Arc<Summary>>) {
        let Compacted { evicted, summary, .. } = self.compactions.current();
        let (start, notes) = match self.compactions.noted() {
            Some((end, notes)) if *end <= evicted => (*end, Some(notes.clone())),
            _ if summary.as_ref().is_some_and(|it| it.status == self.wording.extracts) => (0, None),
            _ => return (evicted, summary),
        };
        let missed: u32 = self.history.messages()[start..evicted].iter().map(|stored| stored.shown.tokens).sum();
        if missed <= REREAD_TOKENS_MAX { (start, notes) } else { (evicted, summary) }
    }

    /// The whole call so far, for a person to read.
    pub(super) fn summarise_for_person(&self, tokens_max: u32) -> Summary {
        self.with_summariser(self.history.len(), false, |summariser| summariser.brief(tokens_max))
    }

    /// Runs the built-in summariser on the messages before `end`. `with_memory` says that the reader also sees the
    /// memory block.
    fn with_summariser<T>(&self, end: usize, with_memory: bool, run: impl FnOnce(&Summariser<'_>) -> T) -> T {
        let current = self.compactions.current();
        let summariser = Summariser {
            history: &self.history,
            range: self.unsummarised_until(end),
            previous: current.summary.as_deref(),
            facts: &self.all_facts().collect::<Vec<_>>(),
            with_memory,
            quoted: self.compactions.quoted(),
            locale: &self.setting.locale,
            wording: self.wording,
        };
        run(&summariser)
    }

    /// The positions before `end` that the summary in force does not cover.
    fn unsummarised_until(&self, end: usize) -> Range<usize> {
        self.compactions.current().evicted.max(self.history.leading().len()).min(end)..end
    }
}
