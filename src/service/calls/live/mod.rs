//! A call in memory: the engine's state, the caller's context, and the changes that the store has not confirmed.
//!
//! Nothing here does any I/O. Each submodule adds the methods for one concern.

mod consent;
mod journal;
mod recognition;
mod record;
mod settings;
mod tool_results;
mod usage;

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tokio::time::Instant;

use super::backlog::Backlog;
use super::caller::CallerContext;
use super::history::CallerHistory;
use super::job_handles::JobHandles;
use super::status::{CallStatus, HistoryLoss};
use super::usage_log::UsageLog;
use crate::call::{Call, Ingested, Turn};
use crate::config::{self, Agent};
use crate::heavy;
use crate::profile::{Briefing, Identity};
use crate::service::Result;
use crate::speech::Locale;
use crate::store::CallRow;

/// One replica's copy of a live call.
pub struct LiveCall {
    agent: Arc<Agent>,
    call: Call,
    /// Only [`Self::update_caller`] and [`Self::set_caller_unjournalled`] may change this.
    caller: CallerContext,
    started_at: Timestamp,
    /// The call's row in the store, at the head that this copy has reached. `None` until the first write succeeds.
    row: Option<CallRow>,
    backlog: Backlog,
    usage: UsageLog,
    trace: usage::TraceState,
    /// `None` until the history of the caller's current identifiers has been looked up.
    history: Option<Arc<CallerHistory>>,
    briefing: Arc<Briefing>,
    /// The lines of the prompt that describe the caller's history.
    profile_lines: Vec<String>,
    loss: Option<HistoryLoss>,
    /// Another replica has also written to this call.
    is_shared: bool,
    last_used_at: Instant,
    /// The ticket of the latest request on this replica that asked a model for a reply.
    reply_ticket: Option<u64>,
    jobs: JobHandles,
    /// The identifiers by which an erasure finds this call, or will once the backlog is written.
    linked: Vec<Identity>,
}

impl LiveCall {
    fn new(agent: Arc<Agent>, locale: Locale, caller: CallerContext, started_at: Timestamp) -> Self {
        let time_zone = caller.time_zone.as_deref().and_then(|name| config::parse_time_zone(name).ok());
        Self {
            call: agent.new_call(locale, time_zone, caller.reference_time.unwrap_or(started_at)),
            agent,
            linked: vec![caller.identity.clone()],
            caller,
            started_at,
            row: None,
            backlog: Backlog::default(),
            usage: UsageLog::default(),
            trace: usage::TraceState::default(),
            history: None,
            briefing: Arc::default(),
            profile_lines: Vec::new(),
            loss: None,
            is_shared: false,
            last_used_at: Instant::now(),
            reply_ticket: None,
            jobs: JobHandles::default(),
        }
    }

    /// Makes a copy on which a turn can be tried. It has no row, backlog or jobs, and is never written.
    pub fn preview(&self) -> Self {
        Self {
            agent: self.agent.clone(),
            call: self.call.clone(),
            caller: self.caller.clone(),
            row: None,
            backlog: Backlog::default(),
            usage: UsageLog::default(),
            trace: usage::TraceState::default(),
            history: self.history.clone(),
            briefing: self.briefing.clone(),
            profile_lines: self.profile_lines.clone(),
            linked: self.linked.clone(),
            jobs: JobHandles::default(),
            ..*self
        }
    }

    pub fn agent(&self) -> &Arc<Agent> {
        &self.agent
    }

    pub fn call(&self) -> &Call {
        &self.call
    }

    /// The engine keeps its own list of changes, so whatever is done through this reaches the journal.
    pub fn call_mut(&mut self) -> &mut Call {
        &mut self.call
    }

    pub fn into_call(self) -> Call {
        self.call
    }

    pub fn caller(&self) -> &CallerContext {
        &self.caller
    }

    pub fn started_at(&self) -> Timestamp {
        self.started_at
    }

    pub fn profile_lines(&self) -> &[String] {
        &self.profile_lines
    }

    pub fn has_lost_history(&self) -> bool {
        self.loss.is_some()
    }

    pub fn is_erased(&self) -> bool {
        self.loss == Some(HistoryLoss::Erased)
    }

    pub fn jobs_mut(&mut self) -> &mut JobHandles {
        &mut self.jobs
    }

    pub fn status(&self, durable: bool) -> CallStatus {
        CallStatus {
            agent: self.agent.clone(),
            locale: self.call.setting().locale.clone(),
            durable,
            recognised: self.caller.recognised.clone(),
            profile_lines: self.profile_lines.clone(),
            loss: self.loss,
        }
    }

    pub fn mark_used(&mut self) {
        self.last_used_at = Instant::now();
    }

    /// The time since the last request for this call on this replica.
    pub fn unused_for(&self) -> Duration {
        self.last_used_at.elapsed()
    }

    /// Whether this replica has had no request for the call within the agent's idle time-out.
    pub fn is_past_idle_timeout(&self) -> bool {
        self.unused_for() > self.agent.idle_timeout
    }

    /// Lets only the holder of this ticket record the next reply.
    pub fn reserve_reply(&mut self, ticket: u64) {
        self.reply_ticket = Some(ticket);
    }

    /// Whether no later request has reserved the reply. A copy that was reloaded has no reservation.
    pub fn accepts_reply(&self, ticket: u64) -> bool {
        self.reply_ticket.is_none_or(|latest| latest == ticket)
    }

    /// Gives a turn to the engine, and applies what it shows about the caller's identity and consent.
    pub fn ingest(&mut self, turn: Turn) -> Result<Ingested> {
        let known_evidence = self.tool_evidence();
        let refused_before = self.refuses_memory();
        // The last message may be revised by this turn.
        let first_unread = self.call.messages().len().saturating_sub(1);
        let ingested = heavy::analyse(self.call.bytes_to_ingest(&turn), || self.call.ingest(turn))?;
        self.apply_new_tool_evidence(&known_evidence);
        if self.refuses_memory() != refused_before {
            self.refresh_profile_lines();
        }
        self.recognise();
        if self.recall_earlier_calls(first_unread) {
            self.show_briefing();
        }
        self.link_spoken_identifiers();
        Ok(ingested)
    }

    /// Drops everything that was said or known. See [`Call::forget`] for `known_count`.
    pub fn erase(&mut self, known_count: usize) {
        self.call.forget(known_count);
        // A refusal survives an erasure, and the end of the call needs to know whose refusal it is.
        let CallerContext { identity, verified, direction, consent, answered_by, .. } = self.caller.clone();
        let remains = CallerContext { identity, verified, direction, consent, answered_by, ..CallerContext::default() };
        self.set_caller_unjournalled(remains);
        self.backlog = Backlog::default();
        self.loss = Some(HistoryLoss::Erased);
        self.history = Some(Arc::default());
        self.jobs = JobHandles::default();
        self.linked.clear();
        self.briefing = Arc::default();
        self.profile_lines.clear();
    }

    /// Changes the caller's context, and marks it to be included in the next write.
    fn update_caller(&mut self, change: impl FnOnce(&mut CallerContext)) {
        change(&mut self.caller);
        self.backlog.mark_caller_changed();
    }

    /// Replaces the caller's context with one that needs no write. Either it came from the journal, or every load
    /// derives it again, or the journal is about to be deleted.
    fn set_caller_unjournalled(&mut self, caller: CallerContext) {
        self.caller = caller;
    }
}
