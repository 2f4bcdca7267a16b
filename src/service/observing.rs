//! Tells the telemetry of turns, model calls and the ends of calls.

use std::sync::Arc;
use std::time::Instant;

use opentelemetry::trace::{Status, TraceContextExt};
use opentelemetry::{Context, KeyValue};

use super::cache::Key;
use super::live::Live;
use super::{Error, Service};
use crate::call::{self, Outcome};
use crate::config::{Agent, Tenant};
use crate::llm::{Attempt, Observer};
use crate::telemetry::notes::{Basis, Bill, ModelNote, Note, TurnNote};
use crate::telemetry::{self, ModelCall, Purpose, Reporter, Telemetry, TurnResult};

/// A turn under way.
pub struct TurnWatch {
    started: Instant,
    span: Option<Context>,
    /// The call's agent, if it was in memory: a turn that fails may lose the call.
    agent: Option<Arc<Agent>>,
}

impl TurnWatch {
    /// Makes the turn's span the parent of those that `work` starts.
    pub fn over<F: Future>(&self, work: F) -> impl Future<Output = F::Output> + use<F> {
        telemetry::within(self.span.clone(), work)
    }
}

impl Service {
    /// Its metrics and traces.
    pub fn telemetry(&self) -> &Telemetry {
        &self.telemetry
    }

    pub(super) fn reporter(&self, key: &Key, live: &mut Live) -> Arc<Reporter> {
        let make = || {
            let call_id = telemetry::public_id(&key.call_id, live.party.identity.phone.as_deref(), live.started_at);
            Arc::new(self.telemetry.reporter(&key.tenant, &live.agent.name, Some(call_id)))
        };
        live.account.reporter.get_or_insert_with(make).clone()
    }

    pub(super) fn watch_turn(&self, live: Option<&Live>) -> TurnWatch {
        TurnWatch {
            started: Instant::now(),
            span: self.telemetry.start_turn(),
            agent: live.map(|live| live.agent.clone()),
        }
    }

    /// Reports a turn, given its outcome and whether it is durable. That of a preview is `None`.
    pub(super) fn report_turn(
        &self,
        watch: TurnWatch,
        key: &Key,
        mut live: Option<&mut Live>,
        played: Result<(&Outcome, Option<bool>), &Error>,
    ) {
        let result = match played {
            Ok((_, Some(true))) => TurnResult::Durable,
            Ok((_, Some(false))) if !live.as_ref().is_some_and(|live| live.is_erased()) => TurnResult::NotDurable,
            Ok(_) => TurnResult::Unstored,
            Err(error) if is_the_clients(error) => TurnResult::Refused,
            Err(Error::Overloaded(_) | Error::TooManyCalls(_)) => TurnResult::Shed,
            Err(_) => TurnResult::Failed,
        };
        let reporter = live.as_mut().map(|live| self.reporter(key, live));
        let agent = watch.agent.as_ref().map_or("", |agent| &agent.name);
        let series =
            reporter.as_ref().map_or_else(|| self.telemetry.series(&key.tenant, agent), |it| it.series.clone());
        series.turn_ended(result, watch.started.elapsed());
        match played {
            Err(Error::Call(call::Error::PinnedTooLarge { .. })) => series.overflowed(),
            Err(error) if result == TurnResult::Failed => {
                tracing::warn!(call_id = &*key.call_id, %error, "a turn failed")
            }
            _ => {}
        }
        if let (Some(live), Some(reporter), Ok((outcome, _))) = (live, &reporter, played) {
            self.report_prompt(reporter, watch.span.as_ref(), live, outcome);
        }
        if let Some(context) = &watch.span {
            reporter.inspect(|reporter| reporter.claim(context));
            context.span().set_attribute(KeyValue::new("callmem.turn.result", <&str>::from(result)));
            if played.is_err() {
                context.span().set_status(Status::error(<&str>::from(result)));
            }
            context.span().end();
        }
    }

    fn report_prompt(&self, reporter: &Reporter, span: Option<&Context>, live: &mut Live, outcome: &Outcome) {
        live.account.span = span.map(|context| context.span().span_context().clone());
        let Some(built_in) = live.account.unreported.take() else { return };
        let is_shown = self.config.telemetry.export_content
            && !live.refuses_memory()
            && !live.is_erased()
            && !live.call.is_blind();
        let notes = live.account.notes();
        let mut turns = notes.iter().rev().filter_map(Note::turn);
        let (Some(turn), previous) = (turns.next(), turns.next()) else { return };
        reporter.series.prompted(turn, previous);
        // Only now is it known that no model will report on the turn before.
        report_estimate(reporter, notes, 1, &live.agent);
        if let Some(span) = span {
            let said = live.call.messages().skip(previous.map_or(0, |previous| previous.messages as usize));
            reporter.describe_turn(span, turn, outcome, built_in, is_shown.then_some(said));
        }
    }

    /// What a route needs to report its attempts as this call's, and to add them to its bill.
    pub(super) fn observer(&self, key: &Key, live: &mut Live, purpose: Purpose) -> Observer {
        let turn = live.account.last_turn();
        let answers = turn.map(|turn| turn.number).filter(|_| purpose == Purpose::Answer);
        let prompt_tokens = turn.filter(|_| purpose == Purpose::Answer).map(TurnNote::total);
        // A job begins within its turn, or within the request that ends the call. A reply begins after its turn.
        let parent = telemetry::under(live.account.span.as_ref().filter(|_| purpose == Purpose::Answer));
        let call = ModelCall { purpose, prompt_tokens, parent };
        let (reporter, inbox) = (self.reporter(key, live), live.account.inbox.clone());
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

    /// The same for a request that belongs to no call.
    pub fn observer_apart(&self, tenant: &Tenant, agent: &Agent) -> Observer {
        let reporter = self.telemetry.reporter(&tenant.name, &agent.name, None);
        let call = ModelCall { purpose: Purpose::Answer, prompt_tokens: None, parent: Context::current() };
        Arc::new(move |attempt: &Attempt| reporter.model_ended(&call, attempt))
    }

    /// Reports a call that this replica has just ended.
    pub(super) fn report_end(&self, key: &Key, live: Option<Box<Live>>) {
        let Some(mut live) = live else { return };
        let reporter = self.reporter(key, &mut live);
        let notes = live.account.notes();
        let bill = Bill::of(notes, live.agent.models.first());
        if bill.turns > 0 {
            report_estimate(&reporter, notes, 0, &live.agent);
            reporter.call_ended(&bill);
        }
    }
}

/// Counts the turn that came `back` turns before the last, unless a model has reported on it.
fn report_estimate(reporter: &Reporter, notes: &[Note], back: usize, agent: &Agent) {
    let mut turns = notes.iter().rev().filter_map(Note::turn).skip(back);
    let Some(turn) = turns.next() else { return };
    let since = notes.iter().rev().take_while(|note| note.turn().is_none_or(|later| later.number > turn.number));
    if !since.filter_map(Note::model).any(|reported| reported.answers == Some(turn.number)) {
        reporter.series.consumed(Basis::Estimated, &turn.estimate(turns.next(), agent.models.first()));
    }
}

fn is_the_clients(error: &Error) -> bool {
    use Error as E;
    matches!(
        error,
        E::Invalid { .. } | E::Call(_) | E::UnknownCall | E::CallEnded | E::CallIdTaken | E::UnknownAgent { .. }
    )
}
