//! The last stage: what a message means for the call, given what was said before.

mod agent;
mod attempts;
mod caller;
mod completion;
mod correction;
mod ledger;
mod names;
mod national_id;
mod owner;
mod possession;
mod privacy;
mod read_back;
mod statements;
mod tone;
mod unfinished;
mod values;

use std::sync::Arc;

pub use ledger::FACTS_MAX;

use self::agent::Question;
use self::attempts::Attempts;
use self::ledger::Ledger;
use self::unfinished::Unfinished;
use super::cue::Cues;
use super::mask::{Guard, Masking};
use super::words::Line;
use super::{Fact, Outline, PrivacyRequest, Reading, Setting, Speaker, Utterance};

/// How many of the recogniser's other hypotheses are weighed.
const ALTERNATIVES_MAX: usize = 5;
const MASKING_PASSES_MAX: usize = 4;

/// The state of one conversation. Cheap to clone, which is how a call rewinds.
#[derive(Debug, Clone)]
pub struct Dialogue {
    setting: Arc<Setting>,
    state: Arc<State>,
    /// The facts as they are shown, where that differs from the ledger.
    shown: Option<Arc<[Arc<Fact>]>>,
}

#[derive(Debug, Clone, Default)]
struct State {
    ledger: Ledger,
    guard: Guard,
    /// What the agent said last.
    question: Question,
    attempts: Attempts,
    unfinished: Option<Unfinished>,
    /// The positions of the caller's last two messages, latest first.
    recent: [Option<u32>; 2],
    caller_turns: u32,
    /// `first` or `last`, while only that part of the caller's name is known.
    name_part: Option<String>,
    privacy_request: Option<PrivacyRequest>,
    /// A refusal to be recorded, which outlasts an erasure that is taken back.
    no_record: Option<PrivacyRequest>,
}

/// One message, without its card data.
#[derive(Clone, Copy)]
struct Turn<'a> {
    setting: &'a Setting,
    index: u32,
    speaker: Speaker,
    line: &'a Line<'a>,
    cues: &'a Cues,
    alternatives: &'a [String],
    keypad: bool,
}

impl Dialogue {
    /// A conversation in which nothing has been said.
    pub fn new(setting: Arc<Setting>) -> Self {
        Self { setting, state: Arc::default(), shown: None }
    }

    /// Takes in the next message.
    pub fn hear(&mut self, utterance: &Utterance<'_>) -> Reading {
        let setting = &*self.setting;
        let state = Arc::make_mut(&mut self.state);
        let raw = Parsed::new(utterance.text, setting);
        let hidden = state.hide(&raw, setting, utterance);
        let kept = hidden.masked.as_deref().map(|masked| Parsed::new(masked, setting));
        let Parsed { line, cues } = kept.as_ref().unwrap_or(&raw);

        let Utterance { index, speaker, keypad, alternatives, .. } = *utterance;
        let alternatives =
            if kept.is_some() { &[] } else { alternatives.get(..ALTERNATIVES_MAX).unwrap_or(alternatives) };
        let turn = Turn { setting, index, speaker, line, cues, alternatives, keypad };
        let reading = match speaker {
            Speaker::Caller => state.hear_caller(turn),
            Speaker::Agent => state.hear_agent(turn),
        };
        state.guard.note(line, utterance, &reading, state.question.moves_on);
        let moment = state.moment(turn, &reading, utterance.mask_digits);
        self.shown = national_id::set_apart(state.ledger.facts(), self.shown.as_deref().unwrap_or_default());
        let outline = Some(Outline::of(line));
        let Reading { masked, with_secret, overwrites, .. } = hidden;
        Reading { masked, with_secret, overwrites, moment, outline, ..reading }
    }

    /// Every fact so far, oldest first, superseded ones included. A fact that has not changed keeps its `Arc`.
    pub fn facts(&self) -> &[Arc<Fact>] {
        self.shown.as_deref().unwrap_or(self.state.ledger.facts())
    }

    /// What the caller has asked about their data, and not taken back.
    pub(crate) fn privacy_request(&self) -> Option<PrivacyRequest> {
        self.state.privacy_request
    }
}

impl State {
    /// The part of a message's reading that says what to hide.
    fn hide(&self, raw: &Parsed<'_>, setting: &Setting, utterance: &Utterance<'_>) -> Reading {
        let wants = self.open_wants();
        let inspect = |parsed: &Parsed<'_>| self.guard.inspect(&parsed.line, &parsed.cues, &wants, utterance);
        let mut masking = inspect(raw);
        let mut masked = masking.masked(utterance.text);
        if masked.is_none() {
            let mut others = utterance.alternatives.iter().map(|text| inspect(&Parsed::new(text, setting)));
            if let Some(other) = others.find(Masking::hides_something) {
                masking.follow(&raw.line, other);
                masked = masking.masked(utterance.text).or_else(|| Some(utterance.text.to_owned()));
            }
        }
        let with_secret = masking.with_secret(utterance.text);
        let mut overwrites = masking.overwrites;
        // A mask can bring other digits within a cue's reach. What is kept must have nothing left to hide.
        for _ in 0..MASKING_PASSES_MAX {
            let Some(text) = &masked else { break };
            let again = inspect(&Parsed::new(text, setting));
            let Some(text) = again.masked(text) else { break };
            masked = Some(text);
            if overwrites.is_empty() {
                overwrites = again.overwrites;
            }
        }
        Reading { masked, with_secret, overwrites, ..Reading::default() }
    }
}

/// A text after the first stage.
struct Parsed<'a> {
    line: Line<'a>,
    cues: Cues,
}

impl<'a> Parsed<'a> {
    fn new(text: &'a str, setting: &Setting) -> Self {
        let line = Line::new(text, setting.locale.speech_language());
        Self { cues: Cues::of(&line, &setting.identifiers), line }
    }
}
