//! Reports turns, model calls and the ends of calls to the telemetry.

use std::sync::Arc;
use std::time::Instant;

use opentelemetry::trace::{Status, TraceContextExt};
use opentelemetry::{Context, KeyValue};

use super::cache::CallLock;
use super::key::CallKey;
use super::live::LiveCall;
use crate::call::{self, Outcome};
use crate::config::{Agent, Tenant};
use crate::llm::{Attempt, Observer};
use crate::service::Error;
use crate::telemetry::notes::{Basis, Bill, ModelNote, Note, TurnNote};
use crate::telemetry::{self, ModelCall, Purpose, Reporter, Telemetry, TurnResult};

/// Turns what happens to live calls into metrics and spans.
#[derive(Clone)]
pub struct CallTelemetry {
    telemetry: Arc<Telemetry>,
    /// Whether spans may carry the text of messages.
    exports_content: bool,
}

/// The timer and the span of a turn in progress.
pub struct TurnTimer {
    started: Instant,
    span: Option<Context>,
    /// The call's agent, if the call was in memory. It is copied here because a failed turn may drop the call.
    agent: Option<Arc<Agent>>,
}

impl TurnTimer {
    /// Makes the turn's span the parent of the spans that `work` starts.
    pub fn instrument<F: Future>(&self, work: F) -> impl Future<Output = F::Output> + use<F> {
        telemetry::within(self.span.clone(), work)
    }
}

impl CallTelemetry {
    pub fn new(telemetry: Arc<Telemetry>, exports_content: bool) -> Self {
        Self { telemetry, exports_content }
    }

    pub fn reporter(&self, key: &CallKey, live: &mut LiveCall) -> Arc<Reporter> {
        live.reporter(&self.telemetry, &key.tenant, &key.call_id)
    }

    pub fn start_turn(&self, live: Option<&LiveCall>) -> TurnTimer {
        let agent = live.map(|live| live.agent().clone());
        TurnTimer { started: Instant::now(), span: self.telemetry.start_turn(), agent }
    }

    /// Reports a turn. `result` holds its outcome and whether it is durable, which is `None` for a preview.
    pub fn end_turn(
        &self,
        timer: TurnTimer,
        lock: &mut CallLock<'_>,
        result: Result<(&Outcome, Option<bool>), &Error>,
    ) {
        let (key, mut live) = (lock.key(), lock.get_mut());
        let label = match result {
            Ok((_, Some(true))) => TurnResult::Durable,
            Ok((_, Some(false))) if !live.as_ref().is_some_and(|live| live.is_erased()) => TurnResult::NotDurable,
            Ok(_) => TurnResult::Unstored,
            Err(error) if is_client_error(error) => TurnResult::Refused,
            Err(Error::Overloaded(_) | Error::TooManyCalls(_)) => TurnResult::Shed,
            Err(_) => TurnResult::Failed,
        };
        let reporter = live.as_mut().map(|live| self.reporter(key, live));
        let agent = timer.agent.as_ref().map_or("", |agent| &agent.name);
        let series =
            reporter.as_ref().map_or_else(|| self.telemetry.series(&key.tenant, agent), |it| it.series.clone());
        series.turn_ended(label, timer.started.elapsed());
        match result {
            Err(Error::Call(call::Error::PinnedTooLarge { .. })) => series.overflowed(),
            Err(error) if label == TurnResult::Failed && telemetry::may_log_failure() => {
                tracing::warn!(call_id = &*key.call_id, %error, "a turn failed")
            }
            _ => {}
        }
        if let (Some(live), Some(reporter), Ok((outcome, _))) = (live, &reporter, result) {
            self.report_prompt(reporter, timer.span.as_ref(), live, outcome);
        }
        if let Some(context) = &timer.span {
            reporter.inspect(|reporter| reporter.claim(context));
            context.span().set_attribute(KeyValue::new("callmem.turn.result", <&str>::from(label)));
            if result.is_err() {
                context.span().set_status(Status::error(<&str>::from(label)));
            }
            context.span().end();
        }
    }

    fn report_prompt(&self, reporter: &Reporter, span: Option<&Context>, live: &mut LiveCall, outcome: &Outcome) {
        live.set_turn_span(span.map(|context| context.span().span_context().clone()));
        let Some(build_time) = live.take_build_time() else { return };
        let agent = live.agent().clone();
        let notes = live.usage_notes();
        let mut turns = notes.iter().rev().filter_map(Note::turn).copied();
        let (Some(turn), previous) = (turns.next(), turns.next()) else { return };
        reporter.series.prompted(&turn, previous.as_ref());
        // A model can no longer report usage for the previous turn, so it is estimated if none has.
        report_estimate(reporter, notes, 1, &agent);
        if let Some(span) = span {
            let may_export =
                self.exports_content && !live.refuses_memory() && !live.is_erased() && !live.call().is_blind();
            let said = live.call().messages().skip(previous.map_or(0, |previous| previous.messages as usize));
            reporter.describe_turn(span, &turn, outcome, build_time, may_export.then_some(said));
        }
    }

    /// An observer that reports model calls as this call's, and adds them to its usage log.
    pub fn observer(&self, key: &CallKey, live: &mut LiveCall, purpose: Purpose) -> Observer {
        let answered_turn = live.usage().last_turn().filter(|_| purpose == Purpose::Answer);
        let (answers, prompt_tokens) = (answered_turn.map(|turn| turn.number), answered_turn.map(TurnNote::total));
        // A job starts inside its parent span. A reply starts after its turn's span has ended, so it names that span.
        let parent = telemetry::under(live.turn_span().filter(|_| purpose == Purpose::Answer));
        let call = ModelCall { purpose, prompt_tokens, parent };
        let (reporter, inbox) = (self.reporter(key, live), live.usage().inbox());
        Arc::new(move |attempt: &Attempt| {
            reporter.model_ended(&call, attempt);
            inbox.lock().extend(attempt.usage.map(|usage| ModelNote {
                answers,
                input: usage.input_tokens,
                cached: usage.cached_tokens,
                output: usage.output_tokens,
                cost: attempt.cost,
            }));
        })
    }

    /// An observer for a request that belongs to no call.
    pub fn observer_without_call(&self, tenant: &Tenant, agent: &Agent) -> Observer {
        let reporter = self.telemetry.reporter(&tenant.name, &agent.name, None);
        let call = ModelCall { purpose: Purpose::Answer, prompt_tokens: None, parent: Context::current() };
        Arc::new(move |attempt: &Attempt| reporter.model_ended(&call, attempt))
    }

    /// Reports the totals of a call that this replica has just ended.
    pub fn end_call(&self, key: &CallKey, live: &mut LiveCall) {
        let (reporter, agent) = (self.reporter(key, live), live.agent().clone());
        let notes = live.usage_notes();
        let bill = Bill::of(notes, agent.models.first());
        if bill.turns > 0 {
            report_estimate(&reporter, notes, 0, &agent);
            reporter.call_ended(&bill);
        }
    }
}

/// Reports the estimated usage of the turn that is `turns_back` before the last, unless a model reported its usage.
fn report_estimate(reporter: &Reporter, notes: &[Note], turns_back: usize, agent: &Agent) {
    let mut turns = notes.iter().rev().filter_map(Note::turn).skip(turns_back);
    let Some(turn) = turns.next() else { return };
    let since = notes.iter().rev().take_while(|note| note.turn().is_none_or(|later| later.number > turn.number));
    if !since.filter_map(Note::model).any(|reported| reported.answers == Some(turn.number)) {
        reporter.series.consumed(Basis::Estimated, &turn.estimate(turns.next(), agent.models.first()));
    }
}

fn is_client_error(error: &Error) -> bool {
    use Error as E;
    matches!(
        error,
        E::Invalid { .. } | E::Call(_) | E::UnknownCall | E::CallEnded | E::CallIdTaken | E::UnknownAgent { .. }
    )
}
