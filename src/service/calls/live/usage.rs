//! Counts each prompt in the usage log, and keeps what the telemetry needs between requests.

use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use opentelemetry::trace::SpanContext;

use super::LiveCall;
use crate::call::{Ingested, Outcome};
use crate::heavy;
use crate::service::calls::usage_log::UsageLog;
use crate::telemetry::notes::{Note, TurnNote, narrow};
use crate::telemetry::{self, Reporter, Telemetry};

#[derive(Default)]
pub(super) struct TraceState {
    reporter: Option<Arc<Reporter>>,
    /// The span of the latest turn, which is the parent of the model calls and writes that follow it.
    turn_span: Option<SpanContext>,
    /// How long the latest prompt took to build. It is `None` once reported, and for a retried turn.
    build_time: Option<Duration>,
}

impl LiveCall {
    /// Builds the prompt for a turn that was ingested. The usage log counts it, unless the turn is a retry.
    pub fn build_prompt(&mut self, ingested: Ingested) -> Outcome {
        let (started, entry_count) = (Instant::now(), self.backlog.entries().len());
        let outcome = heavy::analyse(self.call.bytes_to_answer(), || self.call.answer(ingested));
        let build_time = started.elapsed();
        self.collect_changes();
        let has_room = self.usage.has_room();
        let previous = self.usage.last_turn();
        let is_new = self.backlog.entries().len() > entry_count || previous.is_none();
        if is_new && has_room {
            let note = TurnNote {
                at_secs: narrow((Timestamp::now().as_second() - self.started_at.as_second()).max(0)),
                entries: Some(narrow(self.backlog.entries().len())),
                ..TurnNote::new(&self.call, &outcome, previous)
            };
            self.usage.add_turn(note);
            self.trace.build_time = Some(build_time);
        }
        outcome
    }

    pub fn usage(&self) -> &UsageLog {
        &self.usage
    }

    /// Every note of the usage log so far.
    pub fn usage_notes(&mut self) -> &[Note] {
        self.usage.notes()
    }

    /// The call's reporter, which is made on first use.
    pub fn reporter(&mut self, telemetry: &Telemetry, tenant: &str, call_id: &Arc<str>) -> Arc<Reporter> {
        let make = || {
            let call_id = telemetry::public_id(call_id, self.caller.identity.phone.as_deref(), self.started_at);
            Arc::new(telemetry.reporter(tenant, &self.agent.name, Some(call_id)))
        };
        self.trace.reporter.get_or_insert_with(make).clone()
    }

    pub fn turn_span(&self) -> Option<&SpanContext> {
        self.trace.turn_span.as_ref()
    }

    pub fn set_turn_span(&mut self, span: Option<SpanContext>) {
        self.trace.turn_span = span;
    }

    /// How long the latest prompt took to build, if it has not been reported yet.
    pub fn take_build_time(&mut self) -> Option<Duration> {
        self.trace.build_time.take()
    }
}
