//! When the history is compacted, and the life of a summary from its request to its swap.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::assemble::Layout;
use super::block::Counted;
use super::budget::Budget;
use super::journal::Entry;
use super::plan::{Goals, Plan, plan};
use super::summariser::{self, Source};
use super::{Call, Compaction, Level, Step, SummaryJob};
use crate::summary::{Summary, SummaryRequest};

/// How many summaries are kept for an amendment to fall back on. Past them it falls back on the messages.
const APPLIED_MAX: usize = 2;

/// A compaction must free this share of the window to be worth the provider's cache that it costs.
const GAIN_PERCENT_MIN: u32 = 10;

/// A model's summary may run over its budget by this factor, and have its last lines cut, before it is refused.
const OVERRUN_FACTOR_MAX: u32 = 2;

/// The outcome of a compaction, as the journal keeps it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Compacted {
    /// Messages before this position have left the prompt.
    pub evicted: usize,
    /// Results before this position are stubs.
    pub stubbed: usize,
    /// What stands for the evicted messages.
    pub summary: Option<Arc<Summary>>,
}

/// The messages that a summary in the making covers, at the revisions that it was given.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Coverage {
    from: usize,
    plan: Plan,
    revisions: u64,
    tokens_max: u32,
}

/// What became of a model's summary.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Verdict {
    /// It will be swapped in on the next turn.
    Accepted,
    /// A message that it covers was amended, or the call has compacted since.
    Stale,
    /// It failed, was empty or was far too long: the built-in summariser serves instead.
    Rejected,
}

/// A call's compactions, past and under way.
#[derive(Debug, Clone, Default)]
pub struct Compactions {
    /// The last is in force.
    pub applied: Vec<Compacted>,
    /// Ready, and waiting for a gap between turns.
    pub prepared: Option<Compacted>,
    pub count: u32,
    /// The lines of the summary in force, made when first shown.
    pub lines: Option<Vec<Counted>>,
    requested: Option<Coverage>,
    model_failed: bool,
}

impl Compactions {
    pub fn current(&self) -> Compacted {
        self.applied.last().cloned().unwrap_or_default()
    }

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
        self.requested.take_if(|coverage| coverage.plan.evicted > index);
    }
}

impl Call {
    /// Hands back the answer to a [`SummaryJob`]: `None` if the model failed.
    pub fn summarised(&mut self, coverage: Coverage, summary: Option<Summary>) -> Verdict {
        if self.compactions.requested.take_if(|requested| *requested == coverage).is_none() {
            return Verdict::Stale;
        }
        let fits = |summary: &Summary| {
            let tokens: u32 = summariser::lines(summary, &[], self.wording).iter().map(|line| line.tokens).sum();
            (1..=coverage.tokens_max * OVERRUN_FACTOR_MAX).contains(&tokens)
        };
        let Some(summary) = summary.filter(fits) else {
            self.compactions.model_failed = true;
            return Verdict::Rejected;
        };
        let Plan { evicted, stubbed, .. } = coverage.plan;
        self.record(Entry::Prepared(Compacted { evicted, stubbed, summary: Some(Arc::new(summary)) }));
        Verdict::Accepted
    }

    /// Takes this turn's step, and returns the layout that results.
    pub(super) fn compact(&mut self, budget: Budget, level: Level) -> (Layout, Compaction, Option<SummaryJob>) {
        let before = self.compactions.current();
        let mut layout = self.layout(budget);
        let fill_before = f64::from(layout.pressure()) / f64::from(budget.window);
        let is_forced =
            |call: &Self, layout: &Layout| layout.pressure() >= budget.percent_of_window(call.policy.force_at_percent);
        let between_turns = self.tool_loop_start().is_none();

        let mut step = Step::NotNeeded;
        if self.compactions.prepared.is_some() && (between_turns || is_forced(self, &layout)) {
            self.record(Entry::Swapped);
            (layout, step) = (self.layout(budget), Step::Applied);
        }
        let mut job = None;
        if layout.pressure() >= budget.percent_of_window(self.policy.compact_at_percent) {
            let forced = is_forced(self, &layout);
            let under_way = self.compactions.prepared.is_some() || self.compactions.requested.is_some();
            let planned = if under_way && !forced { Err(Step::Running) } else { self.worthwhile_plan(&layout, forced) };
            match planned {
                Ok(plan) if forced => {
                    self.prepare(plan, budget);
                    step = Step::Forced;
                }
                _ if step == Step::Applied => {}
                Err(unchanged) => step = unchanged,
                Ok(_) if !self.is_quiet_enough(level, &layout) => step = Step::Deferred,
                Ok(plan) => {
                    job = if self.blind { None } else { self.request(plan, budget) };
                    if job.is_none() {
                        self.prepare(plan, budget);
                    }
                    step = if job.is_none() && between_turns { Step::Applied } else { Step::Started };
                }
            }
            if self.compactions.prepared.is_some() && matches!(step, Step::Forced | Step::Applied) {
                self.record(Entry::Swapped);
                layout = self.layout(budget);
            }
        }

        let after = self.compactions.current();
        let newly_stubbed = before.stubbed.max(after.evicted)..after.stubbed;
        let stubbed = self.history.messages.get(newly_stubbed).unwrap_or_default();
        let report = Compaction {
            step,
            fill_before,
            evicted: after.evicted.saturating_sub(before.evicted.max(self.history.leading)),
            stubbed: stubbed.iter().filter(|kept| kept.message.role == super::Role::Tool).count(),
        };
        (layout, report, job)
    }

    /// Waiting for a quiet moment all the way to the forcing threshold risks reaching it in mid-dictation, so from
    /// halfway there any moment that is not delicate will do.
    fn is_quiet_enough(&self, level: Level, layout: &Layout) -> bool {
        let halfway = self.policy.compact_at_percent.midpoint(self.policy.force_at_percent);
        level == Level::Low || (level == Level::Normal && layout.pressure() >= layout.budget.percent_of_window(halfway))
    }

    /// Evicts all that came before a client's reset of its history.
    pub(super) fn evict_before(&mut self, end: usize, budget: Budget) {
        if end > self.compactions.current().evicted {
            self.prepare(Plan { evicted: end, stubbed: end, tokens: 0, evicted_tokens: budget.window }, budget);
            self.record(Entry::Swapped);
        }
    }

    /// Aims halfway between what cannot be compacted and the trigger.
    fn worthwhile_plan(&self, layout: &Layout, forced: bool) -> Result<Plan, Step> {
        let budget = layout.budget;
        let summary_max = if self.policy.strategy.summarises() { budget.summary() } else { 0 };
        let above_irreducible = |percent| budget.percent_of_window(percent).saturating_sub(layout.irreducible());
        let to_trigger = above_irreducible(self.policy.compact_at_percent);
        let goals = Goals {
            comfortable: (to_trigger / 2).saturating_sub(summary_max),
            below_trigger: to_trigger.saturating_sub(summary_max),
            bearable: forced.then(|| above_irreducible(100).saturating_sub(summary_max)),
        };
        let Compacted { evicted, stubbed, .. } = self.compactions.current();
        let start = Plan { evicted, stubbed, tokens: 0, evicted_tokens: 0 };
        let plan = plan(layout.exchanges.clone(), start, &goals, &self.history, self.wording);

        let summary_growth =
            self.summary_tokens_max(plan, budget).min(summary_max).saturating_sub(layout.summary_tokens());
        let gain = (layout.conversation_tokens() - plan.tokens).saturating_sub(summary_growth);
        // Cutting an overflowing tool loop instead would lose results that the memory does not show yet.
        let overflows = self.tool_loop_start().is_some() && layout.pressure() > budget.window && gain > 0;
        if overflows || gain >= budget.percent_of_window(GAIN_PERCENT_MIN).min(budget.room / 2) {
            Ok(plan)
        } else {
            Err(Step::Futile)
        }
    }

    /// A summary grows by a third of what it takes in at most, or it would free nothing.
    fn summary_tokens_max(&self, plan: Plan, budget: Budget) -> u32 {
        let lines: u32 = self.compactions.lines.iter().flatten().map(|line| line.tokens).sum();
        budget.summary().min(self.wording.frames().summary.tokens() + lines + plan.evicted_tokens / 3)
    }

    fn needs_summary(&self, plan: Plan) -> bool {
        self.policy.strategy.summarises() && plan.evicted > self.compactions.current().evicted
    }

    fn prepare(&mut self, plan: Plan, budget: Budget) {
        let summary = if self.needs_summary(plan) {
            let tokens_max =
                self.summary_tokens_max(plan, budget).saturating_sub(self.wording.frames().summary.tokens());
            Some(Arc::new(self.with_source(plan, |source| source.summarise(tokens_max))))
        } else {
            self.compactions.current().summary
        };
        self.record(Entry::Prepared(Compacted { evicted: plan.evicted, stubbed: plan.stubbed, summary }));
    }

    fn request(&mut self, plan: Plan, budget: Budget) -> Option<SummaryJob> {
        if !self.policy.model_summaries || self.compactions.model_failed || !self.needs_summary(plan) {
            return None;
        }
        let tokens_max = self.summary_tokens_max(plan, budget).saturating_sub(self.wording.frames().summary.tokens());
        let request = self.with_source(plan, |source| SummaryRequest {
            locale: source.locale.clone(),
            previous: source.previous.cloned(),
            transcript: source.transcript(),
            tokens_max,
        });
        let mut revisions = DefaultHasher::new();
        request.transcript.iter().for_each(|line| (line.index, &line.text).hash(&mut revisions));
        request.previous.iter().for_each(|previous| previous.information.hash(&mut revisions));
        let coverage =
            Coverage { from: self.compactions.current().evicted, plan, revisions: revisions.finish(), tokens_max };
        self.compactions.requested = Some(coverage);
        Some(SummaryJob { coverage, request })
    }

    fn with_source<T>(&self, plan: Plan, read: impl FnOnce(&Source<'_>) -> T) -> T {
        let current = self.compactions.current();
        read(&Source {
            history: &self.history,
            range: current.evicted.max(self.history.leading).min(plan.evicted)..plan.evicted,
            previous: current.summary.as_deref(),
            facts: &self.all_facts().collect::<Vec<_>>(),
            beside_memory: self.policy.strategy.selects(),
            memory: &self.memory_lines,
            locale: &self.setting.locale,
            wording: self.wording,
        })
    }
}
