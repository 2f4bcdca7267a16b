//! The result of a turn: the prompt, and a report on how it was built.

use serde::{Deserialize, Serialize};

use super::Coverage;
use crate::prompt::{Layer, Prompt};
use crate::speech;
use crate::summary::SummaryRequest;

/// The answer to a turn.
#[derive(Debug, Clone, PartialEq)]
pub struct Outcome {
    /// What to send to the model.
    pub prompt: Prompt,
    /// What it costs.
    pub tokens: Tokens,
    /// The share of the window that the prompt and the reply's reserve take. Recalled turns count only in the inline
    /// layout, where they stay.
    pub fill: f64,
    /// What was left out to make it fit.
    pub cuts: Vec<Cut>,
    /// What happened to the history.
    pub compaction: Compaction,
    /// How sensitive the moment is.
    pub sensitivity: Sensitivity,
    /// The latest caller message is pure courtesy.
    pub courtesy: bool,
    /// The signals that the turn's messages raised.
    pub signals: Vec<Signal>,
    /// What the operator should change.
    pub warnings: Vec<Warning>,
    /// A summary to ask of a model. Hand the answer, or its failure, to [`Call::summarised`](super::Call::summarised).
    pub summary_job: Option<SummaryJob>,
}

/// A prompt's tokens, by layer.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
pub struct Tokens {
    /// The tools' names, descriptions and schemas.
    pub tools: u32,
    /// The instructions, the pins, and the request's own framing.
    pub instructions: u32,
    /// The caller's profile from earlier calls.
    pub profile: u32,
    /// The summary, and the system notices whose turns were evicted.
    pub summary: u32,
    /// Earlier turns, word for word.
    pub history: u32,
    /// The facts and actions.
    pub memory: u32,
    /// Recalled turns.
    pub recalled: u32,
    /// This turn's retrieved text.
    pub retrieved: u32,
    /// The latest caller message and its tool loop.
    pub turn: u32,
    /// The tokens reserved for the reply. They are not part of the prompt.
    pub reply: u32,
    /// The whole window.
    pub window: u32,
    /// What the prompt would cost with every message of the call in it, and none of callmem's own blocks.
    pub unmanaged: u32,
}

impl Tokens {
    pub(super) fn of_layer(&mut self, layer: Layer) -> &mut u32 {
        match layer {
            Layer::Instructions => &mut self.instructions,
            Layer::Profile => &mut self.profile,
            Layer::Summary => &mut self.summary,
            Layer::History => &mut self.history,
            Layer::Memory => &mut self.memory,
            Layer::Recalled => &mut self.recalled,
            Layer::Retrieved => &mut self.retrieved,
            Layer::Turn => &mut self.turn,
        }
    }

    /// The whole prompt.
    pub fn total(&self) -> u32 {
        let blocks = self.profile + self.summary + self.memory + self.recalled + self.retrieved;
        self.tools + self.instructions + blocks + self.history + self.turn
    }
}

/// Something left out of one prompt.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub struct Cut {
    /// The layer that was cut.
    pub layer: Layer,
    /// The reason for the cut.
    pub cause: CutCause,
    /// The number of tokens cut.
    pub tokens: u32,
}

/// Why something was left out.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum CutCause {
    /// The window is full.
    Overflow,
    /// The layer has used its share of the window.
    Budget,
    /// It was pure courtesy.
    Courtesy,
}

/// What happened to the history on a turn.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize)]
pub struct Compaction {
    /// The step taken.
    pub step: Step,
    /// The fill before that step, and before any cut: it may be above 1.
    pub fill_before: f64,
    /// How many messages left the prompt on this turn.
    pub evicted: usize,
    /// How many tool results shrank to stubs on this turn.
    pub stubbed: usize,
}

/// The steps of a compaction.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Step {
    /// The fill is under the trigger.
    #[default]
    NotNeeded,
    /// It is due, and waits for a quiet moment.
    Deferred,
    /// It began on this turn, and will be swapped in between turns.
    Started,
    /// It began earlier and is not swapped in yet.
    Running,
    /// It was swapped in.
    Applied,
    /// It was done at once, whatever the moment.
    Forced,
    /// It is due, but would free too little.
    Futile,
}

/// Whether a moment suits a compaction, and why.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Sensitivity {
    /// How sensitive it is.
    pub level: Level,
    /// The cause, in snake case: `dictation`, `open_question`, `tool_pending`, `platform`...
    pub cause: &'static str,
}

/// How sensitive a moment is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Level {
    /// A good moment to compact: the caller will not notice.
    Low,
    /// An ordinary moment. A compaction waits until the fill is halfway between the two thresholds.
    Normal,
    /// Every word matters, so only a forced compaction runs.
    High,
}

/// Something in a message that the platform may want to act on.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Signal {
    /// The message's position in the call.
    pub message: usize,
    /// What it is.
    pub kind: SignalKind,
    /// The tool's name, or the fact's label or kind. Empty for the others.
    pub subject: String,
}

impl Signal {
    pub(super) fn new(message: usize, kind: SignalKind, subject: &str) -> Self {
        Self { message, kind, subject: subject.to_owned() }
    }
}

/// The kinds of signal.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum SignalKind {
    /// The caller asks for a human.
    WantsHuman,
    /// The caller is frustrated.
    Frustrated,
    /// The caller refuses to be remembered.
    RefusesMemory,
    /// The agent asks for a fact that the memory holds.
    FactAskedAgain,
    /// The agent repeats a tool call that keeps giving the same result.
    ToolRepeated,
    /// The agent has made too many rounds of tool calls without a word from the caller.
    TooManySteps,
    /// The agent calls an irreversible tool, and the caller has not just said yes.
    NeedsConfirmation,
    /// A tool failed, or returned nothing.
    ToolFailed,
    /// The caller asks, or seems to ask, to be erased.
    RequestsErasure,
}

impl From<speech::Signal> for SignalKind {
    fn from(signal: speech::Signal) -> Self {
        match signal {
            speech::Signal::WantsHuman => Self::WantsHuman,
            speech::Signal::Frustrated => Self::Frustrated,
            speech::Signal::RefusesMemory => Self::RefusesMemory,
            speech::Signal::RequestsErasure => Self::RequestsErasure,
        }
    }
}

/// Something that the operator should change.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
pub enum Warning {
    /// There are no rules for the call's language.
    #[strum(to_string = "this language has no rules: only facts that look the same in any language are kept")]
    UnsupportedLocale,
    /// The part that cannot be compacted nearly reaches the trigger by itself.
    #[strum(to_string = "the instructions, tools and memory nearly reach the compaction trigger: raise the window")]
    WindowTooSmall,
    /// The store has not said whether it knows the call, so the prompt is masked as in a payment.
    #[strum(to_string = "the store has not said whether it knows this call: every number in the prompt is masked")]
    Blind,
}

/// A summary for a model to write.
#[derive(Debug, Clone, PartialEq)]
pub struct SummaryJob {
    /// The messages, and their revisions, that it covers.
    pub coverage: Coverage,
    /// What to give the model.
    pub request: SummaryRequest,
}
