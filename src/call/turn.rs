//! Runs a turn: ingest the messages, compact if it is time, and build the prompt.

use super::prompt::budget::Budget;
use super::{Call, Error, Ingested, Level, Outcome, Signal, Step, Turn, Warning};
use crate::prompt::Prompt;

impl Call {
    /// Ingests a turn and returns its prompt. After an error the call is unchanged.
    pub fn turn(&mut self, turn: Turn) -> Result<Outcome, Error> {
        let ingested = self.ingest(turn)?;
        Ok(self.answer(ingested))
    }

    /// Builds the prompt for an ingested turn. This is the second half of [`Self::turn`], and is separate so that the
    /// profile can be set after the caller has been recognised.
    pub fn answer(&mut self, Ingested { signals, budget, level, .. }: Ingested) -> Outcome {
        let mut outcome = self.outcome(signals, budget, level);
        if self.blind {
            let masked = self.masked_copy().outcome(Vec::new(), budget, level);
            (outcome.prompt, outcome.tokens, outcome.cuts) = (masked.prompt, masked.tokens, masked.cuts);
            outcome.warnings.push(Warning::Blind);
        }
        outcome
    }

    fn outcome(&mut self, signals: Vec<Signal>, budget: Budget, level: Option<Level>) -> Outcome {
        let sensitivity = self.sensitivity(level);
        let (mut layout, compaction, summary_job) = self.compact(budget, sensitivity);
        let spare = budget.window.saturating_sub(layout.used_tokens());
        if self.is_inline() && self.annotate(budget, &layout.blocks(), Some(spare)) {
            layout = self.layout(budget);
        }

        let near_trigger = layout.irreducible() + budget.percent_of_window(10)
            > budget.percent_of_window(self.policy.compact_at_percent);
        let warnings = [
            (!self.setting.locale.is_supported()).then_some(Warning::UnsupportedLocale),
            (near_trigger && (compaction.step == Step::Futile || budget.room < budget.window / 2))
                .then_some(Warning::WindowTooSmall),
        ];
        let (prompt, tokens, cuts) = self.assemble(layout);
        let passing = if self.is_inline() { 0 } else { tokens.recalled };
        Outcome {
            prompt,
            fill: f64::from(tokens.total() - passing + tokens.reply) / f64::from(tokens.window),
            tokens,
            cuts,
            compaction,
            sensitivity,
            courtesy: self.history.latest_caller().is_some_and(|latest_caller| self.history[latest_caller].courtesy),
            signals,
            warnings: warnings.into_iter().flatten().collect(),
            summary_job,
        }
    }

    /// The current prompt and its cost, cut to fit another window. Nothing is compacted.
    pub fn refit(&mut self, window_tokens: u32) -> Result<(Prompt, super::Tokens), Error> {
        let budget = Budget::new(&self.policy, window_tokens, self.pinned.tokens() + self.history.leading_tokens())?;
        if self.blind {
            let masked = self.masked_copy().outcome(Vec::new(), budget, None);
            return Ok((masked.prompt, masked.tokens));
        }
        let mut layout = self.layout(budget);
        // A profile may have opened since the turn was answered.
        if self.is_inline() && self.annotate(budget, &[], None) {
            layout = self.layout(budget);
        }
        let (prompt, tokens, _) = self.assemble(layout);
        Ok((prompt, tokens))
    }
}
