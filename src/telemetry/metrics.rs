//! The metrics. Every label's value comes from the configuration or a fixed list, so the number of series is bounded.

use std::sync::Arc;
use std::time::Duration;

use opentelemetry::KeyValue;
use opentelemetry::metrics::{BoundCounter, BoundHistogram, BoundUpDownCounter, Counter, Histogram, Meter};

use super::notes::{Basis, Bill, Compaction, TurnNote};
use super::{ModelCall, error_type, provider_name};
use crate::llm::{Attempt, Usage};

const TURN_SECONDS: &[f64] = &[0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1.0];
const FILLS: &[f64] = &[0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.75, 0.8, 0.85, 0.9, 1.0];
const CALL_TOKENS: &[f64] = &[1e3, 3e3, 1e4, 3e4, 1e5, 3e5, 1e6, 3e6];
const CALL_COSTS: &[f64] = &[0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0];
const MODEL_SECONDS: &[f64] = &[0.05, 0.1, 0.2, 0.3, 0.4, 0.6, 0.8, 1.0, 1.5, 2.0, 3.0, 5.0, 10.0, 30.0];
const MODEL_TOKENS: &[f64] = &[16.0, 64.0, 256.0, 1024.0, 4096.0, 16384.0, 65536.0, 262144.0];

/// The bands of a call's duration, each with the second at which it ends.
const DURATIONS: [(u32, &str); 4] = [(180, "0-3"), (420, "3-7"), (900, "7-15"), (u32::MAX, "15+")];

/// The bands of a prompt's size, each with the token count at which it ends.
const CONTEXT_SIZES: [(u32, &str); 5] =
    [(2_000, "0-2k"), (4_000, "2-4k"), (8_000, "4-8k"), (16_000, "8-16k"), (u32::MAX, "16k+")];

fn band(bands: &[(u32, &'static str)], value: u32) -> &'static str {
    bands.iter().find(|(end, _)| value < *end).or(bands.last()).map_or("", |(_, name)| name)
}

/// How a turn ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum TurnResult {
    /// It was answered, and the store has it.
    Durable,
    /// It was answered before the store had it.
    NotDurable,
    /// It was answered, and is not meant to be stored: a preview, or a turn of an erased call.
    Unstored,
    /// The request was at fault.
    Refused,
    /// The service was at fault.
    Failed,
    /// The replica, or the tenant, was over a limit.
    Shed,
}

#[derive(Debug, Clone, Copy, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "snake_case")]
enum ContextError {
    Overflow,
    Cut,
    FactAskedAgain,
}

/// One counter for each value of a label, in the order of their enum.
struct Counters(Vec<BoundCounter<u64>>);

impl Counters {
    /// Each starts at zero, or Prometheus would not see its first increase.
    fn new(
        counter: &Counter<u64>,
        labels: &[KeyValue],
        key: &'static str,
        values: &[impl Copy + Into<&'static str>],
    ) -> Self {
        let bind = |value: &'static str| counter.bind(&[labels, &[KeyValue::new(key, value)]].concat());
        Self(values.iter().map(|value| bind((*value).into())).inspect(|counter| counter.add(0)).collect())
    }

    fn add(&self, position: usize, count: impl Into<u64>) {
        if let Some(counter) = self.0.get(position) {
            counter.add(count.into());
        }
    }
}

/// The metrics of one tenant's calls with one agent. The per-turn metrics have their labels bound in advance.
pub struct Series {
    pub(super) labels: [KeyValue; 2],
    calls_held: BoundUpDownCounter<i64>,
    turn_duration: BoundHistogram<f64>,
    turn_fill: BoundHistogram<f64>,
    turns: Counters,
    context_errors: Counters,
    compactions: Counters,
    prompt_tokens: Counters,
    billed_tokens: Counters,
    input_tokens: Counters,
    cached_tokens: Counters,
    calls: Counter<u64>,
    call_input_tokens: Histogram<f64>,
    call_cost: Histogram<f64>,
    model_duration: Histogram<f64>,
    model_first_chunk: Histogram<f64>,
    model_tokens: Histogram<f64>,
}

impl Series {
    pub(super) fn new(meter: &Meter, tenant: &str, agent: &str) -> Self {
        use strum::VariantArray;
        let labels =
            [KeyValue::new("tenant", Arc::<str>::from(tenant)), KeyValue::new("agent", Arc::<str>::from(agent))];
        let counter = |name: &'static str, help: &'static str| meter.u64_counter(name).with_description(help).build();
        let histogram = |name: &'static str, unit: &'static str, bounds: &[f64], help: &'static str| {
            meter.f64_histogram(name).with_unit(unit).with_boundaries(bounds.to_vec()).with_description(help).build()
        };
        let by_basis =
            |name, help| Counters::new(&counter(name, help), &labels, "basis", &[Basis::Estimated, Basis::Reported]);
        let turns = counter("callmem.turns", "Turns, by how they ended");
        let context_errors =
            counter("callmem.context.errors", "Overflows, prompts cut to fit, and known facts asked again");
        let compactions = counter("callmem.compactions", "Compactions that had to wait, were applied, or were forced");
        let steps = [Compaction::Deferred, Compaction::Applied, Compaction::Forced];
        let prompt_tokens = counter("callmem.prompt.tokens", "Prompt tokens as sent, and with the whole history");
        let billed_tokens = counter("callmem.billed.tokens", "The same, with a cached token counted as a tenth");
        let held = meter.i64_up_down_counter("callmem.calls.held").with_description("Calls in this replica's memory");
        let series = Self {
            calls_held: held.build().bind(&labels),
            turn_duration: histogram("callmem.turn.duration", "s", TURN_SECONDS, "From a turn to its prompt")
                .bind(&labels),
            turn_fill: histogram("callmem.turn.fill", "1", FILLS, "The share of the window in use").bind(&labels),
            turns: Counters::new(&turns, &labels, "result", TurnResult::VARIANTS),
            context_errors: Counters::new(&context_errors, &labels, "kind", ContextError::VARIANTS),
            compactions: Counters::new(&compactions, &labels, "step", &steps),
            prompt_tokens: Counters::new(&prompt_tokens, &labels, "history", &["managed", "full"]),
            billed_tokens: Counters::new(&billed_tokens, &labels, "history", &["managed", "full"]),
            input_tokens: by_basis("callmem.input.tokens", "The answering model's input"),
            cached_tokens: by_basis("callmem.cached.tokens", "The part of that input read from the provider's cache"),
            calls: counter("callmem.calls", "Calls that have ended"),
            call_input_tokens: histogram("callmem.call.input_tokens", "{token}", CALL_TOKENS, "A whole call's input"),
            call_cost: histogram("callmem.call.cost", "", CALL_COSTS, "A whole call's cost, in the prices' currency"),
            model_duration: histogram("gen_ai.client.operation.duration", "s", MODEL_SECONDS, "A try at a model"),
            model_first_chunk: histogram(
                "gen_ai.client.operation.time_to_first_chunk",
                "s",
                MODEL_SECONDS,
                "Its wait for a first token",
            ),
            model_tokens: histogram(
                "gen_ai.client.token.usage",
                "{token}",
                MODEL_TOKENS,
                "The tokens that it reported",
            ),
            labels,
        };
        for ((_, duration), compacted) in DURATIONS.into_iter().flat_map(|band| [(band, false), (band, true)]) {
            series.count_calls(0, duration, compacted);
        }
        series
    }

    fn with<const N: usize>(&self, more: [KeyValue; N]) -> Vec<KeyValue> {
        self.labels.iter().cloned().chain(more).collect()
    }

    /// Counts a request for a turn.
    pub fn turn_ended(&self, result: TurnResult, duration: Duration) {
        self.turns.add(result as usize, 1_u32);
        self.turn_duration.record(duration.as_secs_f64());
    }

    /// Counts a prompt that did not fit, by our count or the provider's.
    pub fn overflowed(&self) {
        self.context_errors.add(ContextError::Overflow as usize, 1_u32);
    }

    /// Counts a prompt. A retried turn is not counted again.
    pub fn prompted(&self, turn: &TurnNote, previous: Option<&TurnNote>) {
        self.turn_fill.record(turn.fill());
        self.prompt_tokens.add(0, turn.total());
        self.prompt_tokens.add(1, turn.unmanaged);
        let (billed, unmanaged_billed) = turn.billed(previous);
        self.billed_tokens.add(0, billed);
        self.billed_tokens.add(1, unmanaged_billed);
        self.context_errors.add(ContextError::Cut as usize, turn.cut > 0);
        self.context_errors.add(ContextError::FactAskedAgain as usize, turn.asked_again);
        // One compaction may wait for several turns.
        let waited = previous.is_some_and(|previous| previous.compaction == Some(Compaction::Deferred));
        if let Some(step) = turn.compaction.filter(|step| !waited || *step != Compaction::Deferred) {
            self.compactions.add(step as usize, 1_u32);
        }
    }

    /// Counts the answering model's input.
    pub fn consumed(&self, basis: Basis, usage: &Usage) {
        self.input_tokens.add(basis as usize, usage.input_tokens);
        self.cached_tokens.add(basis as usize, usage.cached_tokens);
    }

    pub(super) fn count_calls_in_memory(&self, change: i64) {
        self.calls_held.add(change);
    }

    /// Counts a call, unless it was counted when it timed out.
    pub(super) fn call_ended(&self, bill: &Bill) {
        if bill.resumed {
            return;
        }
        let duration = band(&DURATIONS, bill.duration_secs);
        self.count_calls(1, duration, bill.compactions > 0);
        let labels = self.with([KeyValue::new("duration", duration), KeyValue::new("basis", <&str>::from(bill.basis))]);
        self.call_input_tokens.record(bill.input_tokens as f64, &labels);
        if let Some(cost) = bill.cost {
            self.call_cost.record(cost, &labels);
        }
    }

    fn count_calls(&self, count: u64, duration: &'static str, compacted: bool) {
        self.calls.add(count, &self.with([KeyValue::new("duration", duration), KeyValue::new("compacted", compacted)]));
    }

    pub(super) fn model_ended(&self, call: &ModelCall, attempt: &Attempt) {
        let mut labels = self.with([
            KeyValue::new("gen_ai.operation.name", "chat"),
            KeyValue::new("gen_ai.provider.name", provider_name(attempt.api)),
            KeyValue::new("gen_ai.request.model", attempt.model.clone()),
            KeyValue::new("purpose", <&str>::from(call.purpose)),
        ]);
        for (kind, count) in
            attempt.usage.iter().flat_map(|used| [("input", used.input_tokens), ("output", used.output_tokens)])
        {
            self.model_tokens
                .record(count.into(), &[&labels[..], &[KeyValue::new("gen_ai.token.type", kind)]].concat());
        }
        let tokens = attempt.usage.map(|usage| usage.input_tokens).or(call.prompt_tokens);
        labels.push(KeyValue::new("context_size", tokens.map_or("unknown", |tokens| band(&CONTEXT_SIZES, tokens))));
        if let Some(wait) = attempt.time_to_first_token {
            self.model_first_chunk.record(wait.as_secs_f64(), &labels);
        }
        labels.extend(error_type(attempt).map(|name| KeyValue::new("error.type", name)));
        self.model_duration.record(attempt.latency.as_secs_f64(), &labels);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_band_holds_its_start_and_not_its_end() {
        let bands = [0, 179, 180, 419, 420, 899, 900, u32::MAX].map(|secs| band(&DURATIONS, secs));
        assert_eq!(bands, ["0-3", "0-3", "3-7", "3-7", "7-15", "7-15", "15+", "15+"]);
    }
}
