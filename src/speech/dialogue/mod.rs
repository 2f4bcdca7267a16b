//! The last stage: what a message means for the call, given what was said before.

mod agent;
mod attempts;
mod caller;
mod correction;
mod ledger;
mod names;
mod statements;
mod tone;

use std::sync::Arc;

pub use ledger::FACTS_MAX;

use self::agent::Question;
use self::attempts::Attempts;
use self::caller::Unfinished;
use self::ledger::Ledger;
use super::cue::Cues;
use super::mask::{Guard, Masking};
use super::words::Line;
use super::{Fact, Reading, Setting, Speaker, Utterance};

/// How many of the recogniser's other hypotheses are weighed.
const ALTERNATIVES_MAX: usize = 5;

/// The state of one conversation. Cheap to clone, which is how a call rewinds.
#[derive(Debug, Clone)]
pub struct Dialogue {
    setting: Arc<Setting>,
    state: Arc<State>,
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
        Self { setting, state: Arc::default() }
    }

    /// Takes in the next message.
    pub fn hear(&mut self, utterance: &Utterance<'_>) -> Reading {
        let setting = &*self.setting;
        let state = Arc::make_mut(&mut self.state);
        let read = |text| {
            let line = Line::new(text, setting.locale.rules());
            let cues = Cues::of(&line, &setting.identifiers);
            (line, cues)
        };
        let alternatives = utterance.alternatives.get(..ALTERNATIVES_MAX).unwrap_or(utterance.alternatives);

        let (line, cues) = read(utterance.text);
        let mut masking = state.guard.inspect(&line, &cues, &state.question.wants, utterance);
        let mut masked = masking.masked(utterance.text);
        if masked.is_none() {
            let mut others = utterance.alternatives.iter().map(|text| {
                let (line, cues) = read(text);
                let plain = Utterance { secret: false, ..*utterance };
                state.guard.inspect(&line, &cues, &state.question.wants, &plain)
            });
            if let Some(other) = others.find(Masking::hides_something) {
                masking.follow(&line, other);
                masked = masking.masked(utterance.text).or_else(|| Some(utterance.text.to_owned()));
            }
        }

        let kept = masked.as_deref().map(read);
        let (line, cues) = kept.as_ref().map_or((&line, &cues), |(line, cues)| (line, cues));
        let alternatives = if masked.is_some() { &[] } else { alternatives };
        let Utterance { index, speaker, keypad, .. } = *utterance;
        let turn = Turn { setting, index, speaker, line, cues, alternatives, keypad };
        let mut reading = match speaker {
            Speaker::Caller => state.hear_caller(turn),
            Speaker::Agent => state.hear_agent(turn),
        };
        state.guard.note(line, utterance, state.question.moves_on);
        reading.moment = state.moment(turn, &reading, utterance.mask_digits);
        drop(kept);
        Reading { masked, with_secret: masking.with_secret(utterance.text), overwrites: masking.overwrites, ..reading }
    }

    /// Every fact so far, oldest first, superseded ones included. A fact that has not changed keeps its `Arc`.
    pub fn facts(&self) -> &[Arc<Fact>] {
        self.state.ledger.facts()
    }
}
