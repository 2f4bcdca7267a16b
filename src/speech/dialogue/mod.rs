//! The last stage: what a message means for the call, given what was said before.

mod agent;
mod agent_pieces;
mod attempts;
mod bargaining;
mod caller;
mod completion;
mod correction;
mod decisions;
mod fact_list;
mod input;
mod names;
mod national_id;
mod offers;
mod owner;
mod possession;
mod privacy;
mod purpose;
mod question;
mod read_back;
mod restore;
mod statements;
mod status;
mod third_party;
mod tone;
mod unfinished;
mod values;

use std::sync::Arc;

pub use fact_list::FACTS_MAX;
pub(crate) use restore::LastingState;

use self::agent_pieces::AgentPieces;
use self::attempts::Attempts;
use self::fact_list::FactList;
use self::input::{Input, Parsed};
use self::privacy::PrivacyContext;
use self::question::Question;
use self::status::Negotiation;
use self::unfinished::Unfinished;
use super::clean::{Cleaned, Echoes, clean};
use super::cue::Slot;
use super::find::{Context, Earlier};
use super::mask::{Masker, Masking};
use super::{Fact, Kind, Outline, PrivacyRequest, Reading, Setting, Speaker, Utterance};

/// How many of the recogniser's other hypotheses are weighed.
const ALTERNATIVES_MAX: usize = 5;
const MASKING_PASSES_MAX: usize = 4;
/// After this many turns, a name that the caller says unasked is no longer taken for an introduction.
const OPENING_TURNS: u32 = 2;

/// The state of one conversation. Cheap to clone, which is how a call rewinds.
#[derive(Debug, Clone)]
pub struct Dialogue {
    setting: Arc<Setting>,
    state: Arc<State>,
    /// The facts with national ids reclassified, if there are any. Otherwise the fact list is shown as it is.
    shown: Option<Arc<[Arc<Fact>]>>,
}

/// A field that must hold for the whole call, and not only for a few turns, also belongs in [`LastingState`].
#[derive(Debug, Clone, Default)]
struct State {
    facts: FactList,
    masker: Masker,
    echoes: Echoes,
    /// What the agent said last.
    question: Question,
    privacy_context: PrivacyContext,
    negotiation: Negotiation,
    attempts: Attempts,
    unfinished: Option<Unfinished>,
    agent_pieces: Option<AgentPieces>,
    /// The caller has said that they call for someone else.
    calls_for_another: bool,
    /// The positions of the caller's last two messages, latest first.
    recent: [Option<u32>; 2],
    caller_turns: u32,
    /// `first` or `last`, while only that part of the caller's name is known.
    name_part: Option<String>,
    privacy_request: Option<PrivacyRequest>,
    /// A refusal to be recorded. It stays in force if a later request for erasure is withdrawn.
    no_record: Option<PrivacyRequest>,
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
        let Utterance { index, speaker, keypad, alternatives, .. } = *utterance;
        let raw = Parsed::new(utterance.text, setting);
        let mut cleaned = clean(&raw.line, speaker, &state.echoes);
        let hidden = state.hide(&raw, cleaned.as_ref(), setting, utterance);
        let masked = hidden.masked.as_deref().map(|masked| Parsed::new(masked, setting));
        if let Some(masked) = &masked {
            cleaned = clean(&masked.line, speaker, &state.echoes);
        }
        let stored = masked.as_ref().unwrap_or(&raw);
        let spoken = cleaned.as_ref().map(|cleaned| Parsed::new(&cleaned.text, setting));
        let Parsed { line, cues } = spoken.as_ref().unwrap_or(stored);

        let is_weighed = masked.is_none() && (cleaned.is_none() || line.len() > 0);
        let alternatives = if is_weighed { alternatives.get(..ALTERNATIVES_MAX).unwrap_or(alternatives) } else { &[] };
        let input = Input { setting, index, speaker, line, cues, alternatives, keypad };
        let reading = match speaker {
            Speaker::Caller => state.hear_caller(input),
            Speaker::Agent => state.hear_agent_in_pieces(input),
        };
        state.echoes.observe(line, speaker);
        state.masker.observe([line, &stored.line], utterance, &reading, state.question.moves_on);
        let moment = state.moment(input, &reading, utterance.mask_digits);
        self.shown = national_id::reclassify(state.facts.all(), self.shown.as_deref().unwrap_or_default());
        let outline = Some(Outline::of(line));
        let Reading { masked, with_secret, overwrites, .. } = hidden;
        let cleaned = cleaned.map(|cleaned| cleaned.text);
        Reading { masked, cleaned, with_secret, overwrites, moment, outline, ..reading }
    }

    /// Takes in a tool call that succeeded, which confirms the values among its JSON arguments, and replaces those that
    /// it has `overwritten`.
    pub(crate) fn hear_tool_success(&mut self, tool: &str, arguments: &str, overwritten: &[String]) {
        let state = Arc::make_mut(&mut self.state);
        state.retire_overwritten(overwritten);
        state.confirm_arguments(tool, arguments);
        self.shown = national_id::reclassify(state.facts.all(), self.shown.as_deref().unwrap_or_default());
    }

    /// Every fact so far, oldest first, superseded ones included. A fact that has not changed keeps its `Arc`.
    pub fn facts(&self) -> &[Arc<Fact>] {
        self.shown.as_deref().unwrap_or(self.state.facts.all())
    }

    /// What the caller has asked about their data, and not taken back.
    pub(crate) fn privacy_request(&self) -> Option<PrivacyRequest> {
        self.state.privacy_request()
    }
}

impl State {
    /// What the finders need to know in order to read a caller's message.
    fn context<'a>(&'a self, input: Input<'a>, slots: &'a [Slot]) -> Context<'a> {
        let is_named = || self.facts.current().any(|fact| fact.kind == Kind::Name);
        Context {
            setting: input.setting,
            speaker: Speaker::Caller,
            slots,
            tense: self.question.tense,
            day_part: self.question.day_part,
            opening: self.caller_turns < OPENING_TURNS && !is_named(),
            spelling: self.question.spelling,
            earlier: Earlier { facts: self.facts.all(), index: input.index },
        }
    }

    /// Finds the card data and secrets in a message. Only the masking fields of the result are set.
    fn hide(
        &self,
        raw: &Parsed<'_>,
        cleaned: Option<&Cleaned>,
        setting: &Setting,
        utterance: &Utterance<'_>,
    ) -> Reading {
        let slots = self.question.open_slots();
        // A tag can split a card number and can also hold one, so the text is read both with and without its tags.
        let inspect_both = |raw: &Parsed<'_>, cleaned: Option<&Cleaned>| {
            let inspect = |parsed: &Parsed<'_>| self.masker.inspect(&parsed.line, &parsed.cues, &slots, utterance);
            let Some(cleaned) = cleaned else { return inspect(raw) };
            let mut masking = inspect(&Parsed::new(&cleaned.text, setting));
            masking.hide_repeats(&cleaned.repeats);
            masking.merge(inspect(raw));
            masking
        };
        let inspect = |raw: &Parsed<'_>| inspect_both(raw, clean(&raw.line, utterance.speaker, &self.echoes).as_ref());
        let mut masking = inspect_both(raw, cleaned);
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
        // Masking shortens the text, which can bring other digits within a cue's reach, so the result is checked again.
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
