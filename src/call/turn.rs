//! A turn: check everything, take the messages in, compact if it is time, build the prompt.

use std::sync::Arc;

use super::block::Counted;
use super::budget::Budget;
use super::intake::Intake;
use super::journal::Entry;
use super::{
    ActionStatus, Call, Error, Level, Message, Outcome, Role, Sensitivity, Signal, SignalKind, Step, Update, Warning,
    secrets,
};
use crate::prompt::Prompt;
use crate::speech::Moment;
use crate::tokens;

/// What has happened since the last turn.
#[derive(Debug, Clone, Default)]
pub struct Turn {
    /// The messages.
    pub messages: Messages,
    /// Changes that apply before them.
    pub update: Update,
    /// Text that the platform retrieved for this turn, the most relevant first. It lasts until the caller speaks again.
    pub retrieved: Vec<Arc<str>>,
    /// How delicate the moment is, if the platform knows better.
    pub sensitivity: Option<Level>,
    /// A window smaller than the policy's, for a model whose own tokenizer counts more.
    pub window_tokens: Option<u32>,
}

/// The two ways in which clients send messages.
#[derive(Debug, Clone)]
pub enum Messages {
    /// The new and the changed ones. Ids tell retries and amendments.
    Latest(Vec<Message>),
    /// The client's whole history after its instructions, which is aligned with the call's.
    Resent(Vec<Message>),
}

impl Messages {
    /// The messages, whichever way they were sent.
    pub fn as_slice(&self) -> &[Message] {
        let (Self::Latest(messages) | Self::Resent(messages)) = self;
        messages
    }
}

impl Default for Messages {
    fn default() -> Self {
        Self::Latest(Vec::new())
    }
}

impl From<Vec<Message>> for Turn {
    fn from(messages: Vec<Message>) -> Self {
        Self { messages: Messages::Latest(messages), ..Self::default() }
    }
}

/// A turn that has been taken in, and whose prompt is still to be built.
#[derive(Debug)]
pub struct Heard {
    /// What its messages give the platform to act on.
    pub signals: Vec<Signal>,
    /// The caller has just refused to be remembered. A retry gives the signal again, but is no new refusal.
    pub refuses_memory: bool,
    budget: Budget,
    level: Option<Level>,
}

impl Call {
    /// Takes a turn in and returns its prompt. After an error the call is as it was.
    pub fn turn(&mut self, turn: Turn) -> Result<Outcome, Error> {
        let heard = self.hear(turn)?;
        Ok(self.answer(heard))
    }

    /// The second half of [`Self::turn`]. Between the halves, what was heard may change the profile.
    pub fn answer(&mut self, Heard { signals, budget, level, .. }: Heard) -> Outcome {
        let mut outcome = self.outcome(signals, budget, level);
        if self.blind {
            let masked = self.masked_copy().outcome(Vec::new(), budget, level);
            (outcome.prompt, outcome.tokens, outcome.cuts) = (masked.prompt, masked.tokens, masked.cuts);
            outcome.warnings.push(Warning::Blind);
        }
        outcome
    }

    fn outcome(&mut self, signals: Vec<Signal>, budget: Budget, level: Option<Level>) -> Outcome {
        let sensitivity = level.map_or_else(|| self.sensitivity(), |level| Sensitivity { level, cause: "platform" });
        let (layout, compaction, summary_job) = self.compact(budget, sensitivity.level);

        let near_trigger = layout.irreducible() + budget.percent_of_window(10)
            > budget.percent_of_window(self.policy.compact_at_percent);
        let warnings = [
            (!self.setting.locale.is_supported()).then_some(Warning::UnsupportedLocale),
            (near_trigger && (compaction.step == Step::Futile || budget.room < budget.window / 2))
                .then_some(Warning::WindowTooSmall),
        ];
        let (prompt, tokens, cuts) = self.assemble(layout);
        Outcome {
            prompt,
            fill: f64::from(tokens.total() - tokens.recalled + tokens.reply) / f64::from(tokens.window),
            tokens,
            cuts,
            compaction,
            sensitivity,
            courtesy: self.anchor().is_some_and(|anchor| self.history.messages[anchor].courtesy),
            signals,
            warnings: warnings.into_iter().flatten().collect(),
            summary_job,
        }
    }

    /// The current prompt and its cost, cut to fit another window. Nothing is compacted.
    pub fn refit(&mut self, window_tokens: u32) -> Result<(Prompt, super::Tokens), Error> {
        let budget = Budget::new(&self.policy, window_tokens, self.pinned.tokens() + self.leading_tokens())?;
        if self.blind {
            let masked = self.masked_copy().outcome(Vec::new(), budget, None);
            return Ok((masked.prompt, masked.tokens));
        }
        let layout = self.layout(budget);
        let (prompt, tokens, _) = self.assemble(layout);
        Ok((prompt, tokens))
    }

    /// The first half of [`Self::turn`], and all that is needed when no prompt is wanted.
    pub fn hear(&mut self, turn: Turn) -> Result<Heard, Error> {
        let update = self.check_update(turn.update)?;
        let retrieved = self.check_retrieved(&turn.retrieved)?;
        Error::check_size(
            || "messages".into(),
            turn.messages.as_slice().len(),
            "limits.call.messages_per_call",
            self.policy.limits.messages_per_call,
        )?;
        let mut intake = match turn.messages {
            Messages::Latest(messages) => self.take_in(messages)?,
            Messages::Resent(messages) => {
                let aligned = self.align(messages)?;
                Intake { retries: Vec::new(), masked_until: self.unseen_until(&aligned), ..aligned }
            }
        };
        self.check_growth(&intake)?;
        let pinned_tokens =
            update.pinned.as_ref().unwrap_or(&self.pinned).tokens() + self.leading_tokens_after(&intake);
        let window =
            turn.window_tokens.map_or(self.policy.window_tokens, |smaller| smaller.min(self.policy.window_tokens));
        let budget = Budget::new(&self.policy, window, pinned_tokens)?;

        self.apply_update(update);
        if intake.reset {
            self.open_segment(&intake, budget);
        }
        let mut touched = std::mem::take(&mut intake.retries);
        let placed = self.place(intake);
        let refuses = |index: &usize| {
            self.history.messages[*index].signals.iter().any(|signal| signal.kind == SignalKind::RefusesMemory)
        };
        let refuses_memory = placed.iter().any(refuses);
        touched.extend(placed);
        touched.sort_unstable();
        touched.dedup();
        let is_held = || {
            retrieved.iter().map(|text| Counted::paragraph_text(text)).eq(self.retrieved.iter().map(|held| &*held.text))
        };
        if !retrieved.is_empty() && !is_held() {
            self.record(Entry::Retrieved(retrieved));
        }
        let signals = touched.into_iter().flat_map(|index| self.history.messages[index].signals.clone()).collect();
        Ok(Heard { signals, refuses_memory, budget, level: turn.sensitivity })
    }

    fn check_retrieved(&self, passages: &[Arc<str>]) -> Result<Vec<Arc<str>>, Error> {
        let bytes = passages.iter().map(|passage| passage.len() + 1).sum();
        Error::check_size(|| "context".into(), bytes, "limits.call.text_bytes", self.policy.limits.text_bytes)?;
        Ok(passages.iter().filter(|passage| !passage.trim().is_empty()).map(secrets::without_cards).collect())
    }

    /// What the opening system and developer messages will cost once the edits are made.
    fn leading_tokens_after(&self, intake: &Intake) -> u32 {
        let mut costs: Vec<_> =
            self.history.messages[..self.history.leading].iter().map(|kept| kept.shown.tokens).collect();
        for (index, message) in intake.edits.iter().filter(|(_, message)| message.role.is_operator()) {
            if *index == costs.len() {
                costs.push(0);
            }
            if let Some(cost) = costs.get_mut(*index) {
                *cost = tokens::count(&message.text);
            }
        }
        costs.iter().map(|cost| tokens::PER_MESSAGE + cost).sum()
    }

    /// A client that only ever sends the caller's latest words has reset nothing, and needs the history more than any.
    fn open_segment(&mut self, intake: &Intake, budget: Budget) {
        self.record(Entry::Segment(self.history.len()));
        if !matches!(intake.edits.as_slice(), [(_, only)] if only.role == Role::Caller) {
            self.evict_before(self.history.len(), budget);
        }
    }

    /// Makes the edits, and journals them once they are masked. Returns their positions.
    pub(super) fn place(&mut self, intake: Intake) -> Vec<usize> {
        let mut positions = Vec::with_capacity(intake.edits.len());
        for (index, mut message) in intake.edits {
            // What a tool or the agent may repeat of a secret depends on what was heard just before.
            if message.role != Role::Caller && index >= self.history.len() {
                self.unsaved.rewrite |= self.settle();
            }
            let is_current =
                index >= self.history.len() || (message.role == Role::Caller && Some(index) >= self.anchor());
            let is_unseen = (self.history.len()..intake.masked_until).contains(&index);
            let in_payment = self.payment || is_unseen;
            message.mask_digits |= in_payment && message.role.speaker().is_some() && is_current;
            let result = (message.role == Role::Tool && !is_unseen).then(|| message.text.clone());
            let masked = self.history.guard(index, &mut message, in_payment);
            self.apply(Entry::Message(index, message));
            self.history.confide(index, masked, result);
            positions.push(index);
        }
        self.unsaved.rewrite |= self.settle();
        let kept = |index: &usize| Entry::Message(*index, self.history.messages[*index].message.clone());
        self.unsaved.entries.extend(positions.iter().map(kept));
        positions
    }

    fn sensitivity(&self) -> Sensitivity {
        let mut spoken = self.history.messages.iter().rev().filter(|kept| kept.message.role.speaker().is_some());
        let moment =
            spoken.find(|kept| kept.is_caller() || kept.was_heard()).map_or(Moment::Ordinary, |kept| kept.moment);
        let heard = Sensitivity::from(if self.payment { Moment::Payment } else { moment });
        let mut recent = self.history.actions.iter().rev().take(self.policy.limits.tool_calls_per_message);
        let is_awaited =
            |action: &super::Action| action.status == ActionStatus::Pending && Some(action.message) > self.anchor();
        // While a tool runs the caller is only waiting, whatever was said before it.
        if !self.payment && recent.any(|action| is_awaited(action) && self.history.counts(action)) {
            Sensitivity { level: Level::Low, cause: "tool_pending" }
        } else {
            heard
        }
    }
}
