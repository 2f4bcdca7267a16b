//! The token counts of each turn and each model call, and the bill that they add up to. They hold no text.
//!
//! A live call keeps them in its journal. Their stored form is defined in `service/calls/journal_format.rs`.

use std::collections::HashSet;

use serde::Serialize;

use crate::call::{Call, CutCause, MemoryPosition, Outcome, Role, SignalKind, Step, Tokens};
use crate::llm::{Model, Usage};
use crate::prompt::{Layer, Prompt};
use crate::tokens::PER_REQUEST;

/// The names of a prompt's layers, in the order in which they are sent. [`TurnNote::layers`] has the same order.
pub const LAYERS: [&str; 9] =
    ["tools", "instructions", "profile", "summary", "history", "memory", "recalled", "retrieved", "turn"];

/// How many of the layers come before the part that changes on every turn.
const STABLE_LAYERS: usize = 5;

/// A token that a provider reads from its cache costs about this many times less.
const CACHE_DISCOUNT: u64 = 10;

/// Speech has about this many bytes to a token.
const BYTES_PER_TOKEN: usize = 4;

/// One entry in a call's usage log.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Note {
    /// A prompt was built.
    Turn(TurnNote),
    /// A model reported what it had consumed.
    Model(ModelNote),
    /// The call timed out, and the metrics counted it then. The earlier notes are gone.
    Counted,
}

impl Note {
    /// The note, if it is a turn's.
    pub fn turn(&self) -> Option<&TurnNote> {
        if let Self::Turn(turn) = self { Some(turn) } else { None }
    }

    /// The note, if it is a model's.
    pub fn model(&self) -> Option<&ModelNote> {
        if let Self::Model(reported) = self { Some(reported) } else { None }
    }
}

/// The size and shape of one prompt.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct TurnNote {
    /// The turn's number in the call, from 1.
    pub number: u32,
    /// The time of the turn, in seconds from the start of the call.
    pub at_secs: u32,
    /// How many entries of its journal batch come before the turn. `None` once a snapshot has replaced them.
    pub entries: Option<u32>,
    /// How many messages the call had.
    pub messages: u32,
    /// The tokens of each of [`LAYERS`].
    pub layers: [u32; LAYERS.len()],
    /// The tokens reserved for the reply.
    pub reply: u32,
    /// The size of the window, in tokens.
    pub window: u32,
    /// The tokens of the same prompt with the whole history.
    pub unmanaged: u32,
    /// About how many tokens the agent has said since the turn before.
    pub spoken: u32,
    /// See [`shape`].
    pub shape: u32,
    /// The shape of what precedes the retrieved text, if there is any. The next prompt can repeat no more than that.
    pub shape_before_retrieved: Option<u32>,
    /// The tokens of the previous prompt with which this one begins, if it repeats all that it can.
    pub repeated: Option<u32>,
    /// Whether recalled turns stay in later prompts, and so count towards the fill.
    pub keeps_recalled: bool,
    /// What happened to the history, if anything.
    pub compaction: Option<Compaction>,
    /// The tokens that were left out because the window was full.
    pub cut: u32,
    /// How many facts the agent asked for although the memory held them.
    pub asked_again: u32,
}

/// The steps of a compaction that the metrics and the console show.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Compaction {
    /// It waits for a quiet moment.
    Deferred,
    /// It was applied at a quiet moment.
    Applied,
    /// It was applied without waiting, because the window was nearly full.
    Forced,
}

/// The usage that a model reported for one request.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct ModelNote {
    /// The number of the turn that it answered. `None` if it wrote a summary or a record.
    pub answers: Option<u32>,
    /// The input tokens, including cached ones.
    pub input: u32,
    /// The part of it that was read from the cache.
    pub cached: u32,
    /// The output tokens.
    pub output: u32,
    /// What that costs, if the prices are known.
    pub cost: Option<f64>,
}

/// Converts a count to `u32`, saturating at the maximum.
pub fn narrow(count: impl TryInto<u32>) -> u32 {
    count.try_into().unwrap_or(u32::MAX)
}

impl TurnNote {
    /// Makes the note of the turn that follows `previous`. It leaves `at_secs` and `entries` unset.
    pub fn new(call: &Call, outcome: &Outcome, previous: Option<&Self>) -> Self {
        let Tokens { tools, instructions, profile, summary, history, memory, recalled, retrieved, turn, .. } =
            outcome.tokens;
        let since = previous.map_or(0, |previous| previous.messages as usize);
        let message_count = call.messages().len();
        let said = (since..message_count).filter_map(|index| call.message(index)).filter(|m| m.role == Role::Agent);
        let said_bytes: usize = said
            .map(|message| message.text.len() + message.tool_calls.iter().map(|c| c.arguments.len()).sum::<usize>())
            .sum();
        // Recalled turns only use spare room, so leaving them out does not count as a cut.
        let cuts = outcome.cuts.iter().filter(|cut| cut.cause == CutCause::Overflow && cut.layer != Layer::Recalled);
        let lasting =
            outcome.prompt.messages.iter().take_while(|each| !matches!(each.layer, Layer::Retrieved | Layer::Turn));
        Self {
            number: previous.map_or(1, |previous| previous.number.saturating_add(1)),
            at_secs: 0,
            entries: None,
            messages: narrow(message_count),
            layers: [tools, instructions, profile, summary, history, memory, recalled, retrieved, turn],
            reply: outcome.tokens.reply,
            window: outcome.tokens.window,
            unmanaged: outcome.tokens.unmanaged,
            spoken: narrow(said_bytes.div_ceil(BYTES_PER_TOKEN)),
            shape: shape(&outcome.prompt),
            shape_before_retrieved: (retrieved > 0).then(|| shapes(&outcome.prompt).nth(lasting.count())).flatten(),
            repeated: previous.and_then(|previous| previous.repeated_by(&outcome.prompt)),
            keeps_recalled: call.policy().memory_position == MemoryPosition::Inline,
            compaction: match outcome.compaction.step {
                Step::Deferred => Some(Compaction::Deferred),
                Step::Applied => Some(Compaction::Applied),
                Step::Forced => Some(Compaction::Forced),
                _ => None,
            },
            cut: cuts.map(|cut| cut.tokens).sum(),
            asked_again: narrow(outcome.signals.iter().filter(|s| s.kind == SignalKind::FactAskedAgain).count()),
        }
    }

    /// The whole prompt's tokens.
    pub fn total(&self) -> u32 {
        self.layers.iter().sum()
    }

    /// As [`Outcome::fill`].
    pub fn fill(&self) -> f64 {
        let [.., recalled, _, _] = self.layers;
        let passing = if self.keeps_recalled { 0 } else { recalled };
        f64::from(self.total() - passing + self.reply) / f64::from(self.window.max(1))
    }

    /// Whether a compaction was applied on this turn.
    pub fn compacted(&self) -> bool {
        matches!(self.compaction, Some(Compaction::Applied | Compaction::Forced))
    }

    /// The usage that the model would report if it read from its cache what repeats the previous prompt.
    pub fn estimate(&self, previous: Option<&Self>, model: Option<&Model>) -> Usage {
        let repeated = self.repeats(previous);
        let is_cached = repeated >= model.map_or(0, |model| model.cache_min_tokens);
        let cached_tokens = if is_cached { repeated } else { 0 };
        Usage { input_tokens: self.total(), cached_tokens, output_tokens: self.spoken, ..Usage::default() }
    }

    /// What the prompt costs with caching, and what it would with the whole history, in tokens at the full price.
    pub(crate) fn billed(&self, previous: Option<&Self>) -> (u64, u64) {
        let unmanaged = billed(self.unmanaged, previous.map_or(0, Self::unmanaged_lasting));
        (billed(self.total(), self.repeats(previous)), unmanaged)
    }

    /// How many of its tokens the next prompt begins with, if that is all of them, or all before the retrieved text.
    fn repeated_by(&self, next: &Prompt) -> Option<u32> {
        let [.., retrieved, turn] = self.layers;
        let repeated = |shape: u32| match shape == self.shape {
            true => Some(self.total()),
            false => (Some(shape) == self.shape_before_retrieved).then(|| self.total() - retrieved - turn),
        };
        shapes(next).filter_map(repeated).max().map(|tokens| tokens.saturating_sub(PER_REQUEST))
    }

    /// How many of its first tokens repeat the previous prompt. After a rewrite, the layers' sizes give an estimate.
    fn repeats(&self, previous: Option<&Self>) -> u32 {
        let pairs = previous.iter().flat_map(|previous| previous.layers.iter().zip(self.layers).zip(LAYERS));
        let unchanged = pairs.take(STABLE_LAYERS).take_while(|((before, now), layer)| match *layer {
            "history" => *before <= now && !self.compacted() && self.cut == 0,
            _ => *before == now,
        });
        self.repeated.unwrap_or_else(|| unchanged.map(|((before, _), _)| before).sum())
    }

    /// How many tokens the next prompt would repeat, if each held the whole history.
    fn unmanaged_lasting(&self) -> u32 {
        let [.., retrieved, turn] = self.layers;
        self.unmanaged.saturating_sub(PER_REQUEST + if retrieved > 0 { retrieved + turn } else { 0 })
    }
}

/// What a prompt costs, in tokens at the full price, when its first `repeated` tokens are cached.
fn billed(tokens: u32, repeated: u32) -> u64 {
    let cached = u64::from(repeated.min(tokens));
    u64::from(tokens) - cached + (cached + CACHE_DISCOUNT / 2) / CACHE_DISCOUNT
}

/// A checksum that shows whether a rebuilt prompt matches the one that was sent.
///
/// It covers the length of each message, and the text of the profile, which the journal does not hold. It leaves out
/// the other text, because a PIN could be recovered from its hash by brute force.
pub fn shape(prompt: &Prompt) -> u32 {
    shapes(prompt).last().unwrap_or_default()
}

/// The shape of each start of a prompt, from no message to all of them.
fn shapes(prompt: &Prompt) -> impl Iterator<Item = u32> {
    let mix = |hash: u32, value: u32| (hash ^ value).wrapping_mul(0x0100_0193);
    let empty = narrow(prompt.tools.len());
    std::iter::once(empty).chain(prompt.messages.iter().scan(empty, move |hash, message| {
        let arguments: usize = message.tool_calls.iter().map(|call| call.arguments.len()).sum();
        let profile = message.sections().into_iter().filter(|(layer, _)| *layer == Layer::Profile);
        let sized = mix(*hash, narrow(message.text.len() + arguments));
        *hash = profile.flat_map(|(_, text)| text.bytes()).fold(sized, |hash, byte| mix(hash, u32::from(byte)));
        Some(*hash)
    }))
}

/// Where a figure comes from.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Basis {
    /// callmem counted at least part of it.
    #[default]
    Estimated,
    /// The provider reported all of it.
    Reported,
}

/// What a call has consumed.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize)]
pub struct Bill {
    /// This is `Reported` only if the provider reported the usage of every turn.
    pub basis: Basis,
    /// The call has resumed after a time-out, and this bill only covers the part since.
    pub resumed: bool,
    /// How many prompts were built.
    pub turns: u32,
    /// The time from the start to the last of them.
    pub duration_secs: u32,
    /// How many compactions were applied.
    pub compactions: u32,
    /// The input of every model call.
    pub input_tokens: u64,
    /// The part of it that was read from the cache.
    pub cached_tokens: u64,
    /// The tokens of the prompts, as callmem counts them.
    pub prompt_tokens: u64,
    /// The tokens that the prompts would have had with the whole history.
    pub unmanaged_tokens: u64,
    /// The input bill of the prompts, in tokens at the full price. One that repeats the previous prompt costs a tenth.
    pub billed_tokens: u64,
    /// The same bill with the whole history in each prompt.
    pub unmanaged_billed_tokens: u64,
    /// What it costs, unless no price is known.
    pub cost: Option<f64>,
}

impl Bill {
    /// Adds up a call's notes. Turns for which no usage was reported are estimated at the prices of `model`.
    pub fn of(notes: &[Note], model: Option<&Model>) -> Self {
        let mut bill = Self { basis: Basis::Reported, resumed: notes.contains(&Note::Counted), ..Self::default() };
        let mut answered = HashSet::new();
        for reported in notes.iter().filter_map(Note::model) {
            answered.extend(reported.answers);
            bill.add(reported.input, reported.cached, reported.cost);
        }
        let mut previous = None;
        for turn in notes.iter().filter_map(Note::turn) {
            if !answered.contains(&turn.number) {
                let usage = turn.estimate(previous, model);
                bill.basis = Basis::Estimated;
                bill.add(usage.input_tokens, usage.cached_tokens, model.and_then(|model| model.cost(&usage)));
            }
            let (billed, unmanaged_billed) = turn.billed(previous);
            bill.billed_tokens += billed;
            bill.unmanaged_billed_tokens += unmanaged_billed;
            previous = Some(turn);
            bill.turns += 1;
            bill.duration_secs = turn.at_secs;
            bill.compactions += u32::from(turn.compacted());
            bill.prompt_tokens += u64::from(turn.total());
            bill.unmanaged_tokens += u64::from(turn.unmanaged);
        }
        bill
    }

    fn add(&mut self, input: u32, cached: u32, cost: Option<f64>) {
        self.input_tokens += u64::from(input);
        self.cached_tokens += u64::from(cached);
        self.cost = cost.map(|cost| cost + self.cost.unwrap_or(0.0)).or(self.cost);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::llm::settings::{ModelSettings, Prices};

    fn model(cache_min_tokens: u32) -> Model {
        let prices = Prices { input: 1e6, cached_input: Some(1e5), cache_write: None, output: 2e6 };
        let model = Model::resolve("gpt-4o", &ModelSettings::default()).unwrap();
        Model { prices: Some(prices), cache_min_tokens, ..model }
    }

    fn turn(history: u32) -> TurnNote {
        TurnNote { layers: [0, 100, 0, 0, history, 0, 0, 0, 10], spoken: 5, ..TurnNote::default() }
    }

    #[test]
    fn the_repeated_start_is_cached_unless_it_is_short_or_was_compacted() {
        let cached = |now: TurnNote, least| now.estimate(Some(&turn(50)), Some(&model(least))).cached_tokens;
        assert_eq!(cached(turn(80), 0), 150);
        assert_eq!(cached(turn(80), 151), 0);
        assert_eq!(cached(TurnNote { compaction: Some(Compaction::Applied), ..turn(80) }, 0), 100);
    }

    #[test]
    fn reported_usage_replaces_its_turns_estimate_and_a_summary_adds_to_it() {
        let reported = |answers| Note::Model(ModelNote { answers, input: 7, cost: Some(3.0), ..ModelNote::default() });
        let bill = |notes: &[Note]| {
            let bill = Bill::of(notes, Some(&model(0)));
            (bill.basis, bill.input_tokens, bill.cost)
        };
        let (first, second) = (Note::Turn(TurnNote { number: 1, ..turn(0) }), Note::Turn(turn(20)));
        assert_eq!(bill(&[first, second]), (Basis::Estimated, 240, Some(120.0 + 50.0)));
        assert_eq!(bill(&[first, reported(Some(1))]), (Basis::Reported, 7, Some(3.0)));
        assert_eq!(bill(&[first, reported(None)]), (Basis::Estimated, 117, Some(123.0)));
        assert_eq!(bill(&[first, reported(Some(1)), second]), (Basis::Estimated, 137, Some(53.0)));
        assert_eq!(Bill::of(&[first], None).cost, None);
    }
}
