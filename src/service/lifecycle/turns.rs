//! The requests on a live call: start it, add a turn, update it, read it.

use std::sync::Arc;

use jiff::Timestamp;
use tokio::time::timeout;

use super::start::start_if_absent;
use crate::call::{Call, Outcome, Turn};
use crate::config::{Agent, Config, Tenant};
use crate::llm::Gateway;
use crate::service::calls::{
    CallChange, CallKey, CallLock, CallStatus, CallTelemetry, CallerContext, Committer, IfIdle, LiveCall, Loader,
    NewCall, WritePolicy,
};
use crate::service::jobs::Jobs;
use crate::service::{Error, Result};
use crate::store::{CallRow, CallState};

/// The response to a turn.
#[derive(Debug, Clone)]
pub struct AnsweredTurn {
    /// The prompt, and how it was built.
    pub outcome: Outcome,
    /// For each of the outcome's signals, the id of its message.
    pub signal_ids: Vec<Option<Arc<str>>>,
    /// The state of the call after the turn.
    pub standing: CallStatus,
}

/// A copy of a call, for reading.
#[derive(Debug)]
pub enum CallView {
    /// The call is in progress.
    Live {
        /// The engine's state.
        call: Box<Call>,
        /// What is known about the caller.
        party: Box<CallerContext>,
        /// The state of the call.
        standing: CallStatus,
        /// When the call began.
        started_at: Timestamp,
    },
    /// The call has ended, and only its row is left.
    Over(CallRow),
}

/// Serves the requests on live calls, except for ending them.
pub struct CallService {
    config: Arc<Config>,
    gateway: Arc<Gateway>,
    committer: Committer,
    loader: Loader,
    jobs: Jobs,
    telemetry: CallTelemetry,
}

impl CallService {
    pub fn new(
        config: Arc<Config>,
        gateway: Arc<Gateway>,
        committer: Committer,
        loader: Loader,
        jobs: Jobs,
        telemetry: CallTelemetry,
    ) -> Self {
        Self { config, gateway, committer, loader, jobs, telemetry }
    }

    pub async fn start_call(&self, tenant: &Tenant, call_id: &str, new: NewCall) -> Result<CallStatus> {
        let key = CallKey::parse(tenant, call_id)?;
        let mut lock = self.committer.lock(&key).await;
        self.start_if_absent(tenant, &mut lock, &new)?;
        let policy = WritePolicy { timeout: self.config.limits.load_deadline(), if_idle: IfIdle::Reopen };
        let ((), durable) = self.committer.commit(&mut lock, policy, |live| self.rejoin(&key, live, &new)).await?;
        Ok(lock.loaded()?.status(durable))
    }

    pub async fn add_turn(&self, tenant: &Tenant, call_id: &str, turn: Turn, preview: bool) -> Result<AnsweredTurn> {
        let key = CallKey::parse(tenant, call_id)?;
        let mut lock = self.committer.lock(&key).await;
        self.commit_turn(&mut lock, WritePolicy::for_turn(&self.config.limits), preview, |_| Ok(turn.clone())).await
    }

    pub async fn update_call(&self, tenant: &Tenant, call_id: &str, change: CallChange) -> Result<CallStatus> {
        let key = CallKey::parse(tenant, call_id)?;
        let mut lock = self.committer.lock(&key).await;
        // Other changes, such as the start of a payment, come just before a turn and must be as quick as one.
        let policy = match !change.identity.is_empty() || change.verified.is_some() {
            true => WritePolicy::for_profile_lookup(&self.config.limits),
            false => WritePolicy::for_turn(&self.config.limits),
        };
        let ((), durable) = self.committer.commit(&mut lock, policy, |live| live.apply_change(&change)).await?;
        Ok(lock.loaded()?.status(durable))
    }

    pub async fn run_memory_tool(
        &self,
        tenant: &Tenant,
        call_id: &str,
        name: &str,
        arguments: &str,
    ) -> Result<(Result<String, &'static str>, bool)> {
        let key = CallKey::parse(tenant, call_id)?;
        if !crate::call::is_memory_tool(name) {
            return Err(Error::invalid("name", "is not one of the memory tools"));
        }
        let run = |live: &mut LiveCall| match live.agent().memory_tools {
            true => Ok(live.call_mut().run_memory_tool(name, arguments)),
            false => Err(Error::invalid("call_id", "the call's agent does not have memory_tools = true")),
        };
        let mut lock = self.committer.lock(&key).await;
        self.committer.commit(&mut lock, WritePolicy::for_turn(&self.config.limits), run).await
    }

    pub async fn get_call(&self, tenant: &Tenant, call_id: &str) -> Result<CallView> {
        let key = CallKey::parse(tenant, call_id)?;
        let mut lock = self.committer.lock(&key).await;
        let policy = WritePolicy { timeout: self.config.limits.load_deadline(), if_idle: IfIdle::Refuse };
        let copy = |live: &mut LiveCall| {
            Ok((Box::new(live.call().clone()), Box::new(live.caller_with_spoken_consent()), live.started_at()))
        };
        match self.committer.commit(&mut lock, policy, copy).await {
            Ok(((call, caller, started_at), durable)) => {
                Ok(CallView::Live { call, party: caller, started_at, standing: lock.loaded()?.status(durable) })
            }
            Err(Error::CallEnded) => {
                let row = timeout(policy.timeout, self.loader.row(&key)).await;
                let row = row.map_err(|_| Error::store_too_slow())??.ok_or(Error::UnknownCall)?;
                if row.state == CallState::Live { Err(Error::Contended) } else { Ok(CallView::Over(row)) }
            }
            Err(error) => Err(error),
        }
    }

    /// Adds the turn that `make_turn` returns, and builds its prompt. `make_turn` runs again if the call is reloaded.
    pub async fn commit_turn(
        &self,
        lock: &mut CallLock<'_>,
        policy: WritePolicy,
        preview: bool,
        mut make_turn: impl FnMut(&mut LiveCall) -> Result<Turn>,
    ) -> Result<AnsweredTurn> {
        let key = lock.key();
        let mut answer = |live: &mut LiveCall| {
            let turn = make_turn(live)?;
            let window_tokens = turn.window_tokens.or(self.usable_window(live.agent()));
            let ingested = live.ingest(Turn { window_tokens, ..turn })?;
            let mut outcome = live.build_prompt(ingested);
            if !preview {
                self.jobs.start_after_turn(key, live, &mut outcome);
            }
            let ids = outcome.signals.iter().map(|signal| live.call().message(signal.message)?.id.clone()).collect();
            Ok((outcome, ids, live.caller().recognised.clone(), live.profile_lines().to_vec()))
        };
        let change = |live: &mut LiveCall| if preview { answer(&mut live.preview()) } else { answer(live) };
        let timer = self.telemetry.start_turn(lock.get());
        let committed = timer.instrument(self.committer.commit(lock, policy, change)).await;
        let result = committed.as_ref().map(|((outcome, ..), durable)| (outcome, (!preview).then_some(*durable)));
        self.telemetry.end_turn(timer, lock, result);

        let ((mut outcome, signal_ids, mut recognised, prompted_profile), durable) = committed?;
        let live = lock.loaded()?;
        // The caller of a new call, or one whom a tool has just identified, is looked up after the turn is written.
        // If that found a profile, the prompt is built again to include it.
        if !preview && live.profile_lines() != prompted_profile {
            (outcome.prompt, outcome.tokens) = live.call_mut().refit(outcome.tokens.window)?;
            recognised = live.caller().recognised.clone();
        }
        Ok(AnsweredTurn {
            outcome,
            signal_ids,
            standing: CallStatus { recognised, ..live.status(durable && !preview) },
        })
    }

    /// Puts a new call in the slot, unless the slot has one.
    pub fn start_if_absent(&self, tenant: &Tenant, lock: &mut CallLock<'_>, new: &NewCall) -> Result<()> {
        start_if_absent(&self.config, tenant, lock, new, Timestamp::now())
    }

    /// Handles a start for a call that may already exist. It is refused unless it names the call's own caller.
    pub fn rejoin(&self, key: &CallKey, live: &mut LiveCall, new: &NewCall) -> Result<()> {
        if !self.loader.was_started_by(key, live, &new.party.identity) {
            return Err(Error::CallIdTaken);
        }
        live.apply_repeated_start(new)
    }

    /// How much of the answering model's window is safe to fill, given how that model counts tokens.
    pub fn usable_window(&self, agent: &Agent) -> Option<u32> {
        agent.models.first().map(|model| self.gateway.usable_window(model))
    }
}
