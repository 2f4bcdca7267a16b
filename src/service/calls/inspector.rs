//! Reads live calls for the console.
//!
//! Everything is rebuilt from the journal. So any replica can show any call, no prompt has to be stored, and nothing
//! is left to show after an erasure.

use std::sync::Arc;

use futures_util::{StreamExt, TryStreamExt};
use jiff::Timestamp;

use super::journal_format::Batch;
use super::key::{CallKey, check_id};
use super::live::LiveCall;
use super::loader::Loader;
use super::past_turn::{Mismatch, PastTurn};
use crate::call::Call;
use crate::config::{Config, Tenant};
use crate::prompt::Prompt;
use crate::service::{Error, Result};
use crate::store::{CallRow, CallState, Page, PagePlace, PageRequest, Store};
use crate::telemetry::notes::{Note, TurnNote};

/// How many journals a list reads at once. It is low so that most connections stay free for turns.
const READS_CONCURRENT: usize = 2;

/// The latest turn is usually within this many entries of the end of the journal.
const RECENT_ENTRIES: u64 = 3;

/// A live call, and one of its prompts.
pub struct Inspection {
    /// The call's row in the store.
    pub row: CallRow,
    /// The engine's state just after the turn shown. If that cannot be rebuilt, the current state.
    pub call: Call,
    /// The call's whole usage log.
    pub notes: Vec<Note>,
    /// The number of the turn shown. `None` if the call has had no turn.
    pub turn: Option<u32>,
    /// That turn's prompt, and whether it matches what was sent. `None` if the journal was rewritten since.
    pub prompt: Option<(Prompt, bool)>,
    /// Why that prompt does not match what was sent.
    pub mismatch: Option<Mismatch>,
}

/// A page of live calls, each with its latest turn.
pub type LiveCalls = Page<(CallRow, Option<TurnNote>)>;

/// Lists live calls, and rebuilds their prompts.
pub struct Inspector {
    config: Arc<Config>,
    store: Store,
    loader: Loader,
}

impl Inspector {
    pub fn new(config: Arc<Config>, store: Store, loader: Loader) -> Self {
        Self { config, store, loader }
    }

    /// Lists the live calls whose ids contain `text`.
    pub async fn live_calls(&self, tenant: &Tenant, text: &str, page_token: &str) -> Result<(LiveCalls, PagePlace)> {
        for (field, id) in [("search", text), ("page", page_token)].into_iter().filter(|(_, id)| !id.is_empty()) {
            check_id(field, id)?;
        }
        let request = PageRequest { size: 0, token: page_token };
        let (page, place) = self.store.find_live_calls(&tenant.name, text, request).await?;
        let with_turn = |row: CallRow| async move {
            let turn = match self.last_turn(tenant, &row, row.head.saturating_sub(RECENT_ENTRIES)).await? {
                None if row.head > RECENT_ENTRIES => self.last_turn(tenant, &row, 0).await?,
                turn => turn,
            };
            Ok::<_, Error>((row, turn))
        };
        let items =
            futures_util::stream::iter(page.items).map(with_turn).buffered(READS_CONCURRENT).try_collect().await?;
        Ok((Page { items, next_token: page.next_token }, place))
    }

    pub async fn call_state(&self, tenant: &Tenant, call_id: &str) -> Result<CallState> {
        Ok(self.loader.row(&CallKey::parse(tenant, call_id)?).await?.ok_or(Error::UnknownCall)?.state)
    }

    async fn last_turn(&self, tenant: &Tenant, row: &CallRow, after_head: u64) -> Result<Option<TurnNote>> {
        let journal = self.store.journal(&tenant.name, &row.call_id, after_head).await?;
        let batches = journal.iter().flat_map(|journal| &journal.entries).rev().flat_map(|entry| Batch::decode(entry));
        Ok(batches.flat_map(|batch| batch.notes.into_iter().rev()).find_map(|note| note.turn().copied()))
    }

    /// Rebuilds a call as it was at a turn. Returns `None` if the journal is still at `known_head`.
    pub async fn inspect_call(
        &self,
        tenant: &Tenant,
        actor: &str,
        call_id: &str,
        turn: Option<u32>,
        known_head: Option<u64>,
    ) -> Result<Option<Inspection>> {
        let key = CallKey::parse(tenant, call_id)?;
        if known_head.is_some() && self.store.call(&key.tenant, &key.call_id).await?.map(|row| row.head) == known_head {
            return Ok(None);
        }
        let journal = self.store.journal(&key.tenant, &key.call_id, 0).await?.ok_or(Error::UnknownCall)?;
        if journal.row.state != CallState::Live {
            return Err(Error::CallEnded);
        }
        let row = journal.row;
        let batches = Batch::decode_all(&journal.entries)?;
        let notes: Vec<_> = batches.iter().flat_map(|batch| batch.notes.iter().copied()).collect();
        let latest_caller = Batch::latest_caller(&batches).unwrap_or_default();
        let past = PastTurn::find(batches, turn)?;
        let mut live = LiveCall::empty(&self.config, &row, past.caller.clone());
        let history = self.loader.caller_history(&key, live.caller()).await?;

        let public_id =
            crate::telemetry::public_id(&key.call_id, latest_caller.identity.phone.as_deref(), row.started_at);
        let profiles = latest_caller.recognised.profile_id.as_slice();
        self.store.log_access(&key.tenant, actor, &format!("ViewCall {public_id}"), profiles, Timestamp::now()).await?;

        // Replaying a whole call takes far longer than a turn, so it runs off the threads that serve turns.
        let rebuild = move || {
            let turn = past.note.map(|note| note.number);
            let (prompt, mismatch) = past.rebuild(&mut live, history).unzip();
            let mismatch = mismatch.flatten();
            let prompt = prompt.map(|prompt| (prompt, mismatch.is_none()));
            Inspection { row, call: live.into_call(), notes, turn, prompt, mismatch }
        };
        tokio::task::spawn_blocking(rebuild).await.map(Some).map_err(|_| Error::Internal("the call could not be read"))
    }
}
