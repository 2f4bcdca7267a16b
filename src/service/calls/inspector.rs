//! Reads live calls for the console.
//!
//! Everything is rebuilt from the journal. So any replica can show any call, no prompt has to be stored, and nothing
//! is left to show after an erasure.

use std::sync::Arc;

use futures_util::{StreamExt, TryStreamExt};
use jiff::Timestamp;

use super::journal_format::Batch;
use super::key::CallKey;
use super::live::LiveCall;
use super::loader::Loader;
use crate::call::Call;
use crate::config::{Config, Tenant};
use crate::prompt::Prompt;
use crate::service::{Error, Result};
use crate::store::{CallRow, CallState, Page, PageRequest, Store};
use crate::telemetry::notes::{self, Note, TurnNote};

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
}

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

    pub async fn live_calls(&self, tenant: &Tenant, page_token: &str) -> Result<Page<(CallRow, Option<TurnNote>)>> {
        let page = self.store.live_calls(&tenant.name, PageRequest { size: 0, token: page_token }).await?;
        let with_turn = |row: CallRow| async move {
            let turn = match self.last_turn(tenant, &row, row.head.saturating_sub(RECENT_ENTRIES)).await? {
                None if row.head > RECENT_ENTRIES => self.last_turn(tenant, &row, 0).await?,
                turn => turn,
            };
            Ok::<_, Error>((row, turn))
        };
        let items =
            futures_util::stream::iter(page.items).map(with_turn).buffered(READS_CONCURRENT).try_collect().await?;
        Ok(Page { items, next_token: page.next_token })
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
        let shown = find_turn(&batches, turn)?;
        let latest_caller = Batch::latest_caller(&batches).unwrap_or_default();

        let place = shown.and_then(|(position, note)| Some((position, note.entries? as usize)));
        let (last, entry_count) = place.unwrap_or((usize::MAX, 0));
        let mut caller = None;
        let mut entries = Vec::new();
        for (position, batch) in batches.into_iter().enumerate().take_while(|(position, _)| *position <= last) {
            caller = batch.caller.or(caller);
            entries.extend(batch.entries.into_owned().into_iter().take(if position == last {
                entry_count
            } else {
                usize::MAX
            }));
        }
        let mut live = LiveCall::empty(&self.config, &row, caller.unwrap_or_default().into_owned());
        let history = self.loader.caller_history(&key, live.caller()).await?;

        let public_id =
            crate::telemetry::public_id(&key.call_id, latest_caller.identity.phone.as_deref(), row.started_at);
        let profiles = latest_caller.recognised.profile_id.as_slice();
        self.store.log_access(&key.tenant, actor, &format!("ViewCall {public_id}"), profiles, Timestamp::now()).await?;

        // Replaying a whole call takes far longer than a turn, so it runs off the threads that serve turns.
        let rebuild = move || {
            live.call_mut().replay(entries);
            live.set_history(history);
            let prompt = place.and(shown).and_then(|(_, note)| {
                let (prompt, _) = live.call_mut().refit(note.window).ok()?;
                let is_exact = notes::shape(&prompt) == note.shape;
                Some((prompt, is_exact))
            });
            Inspection { row, call: live.into_call(), notes, turn: shown.map(|(_, note)| note.number), prompt }
        };
        tokio::task::spawn_blocking(rebuild).await.map(Some).map_err(|_| Error::Internal("the call could not be read"))
    }
}

/// Finds the turn with this number, or the last turn if there is no number, and the position of its batch.
fn find_turn(batches: &[Batch<'_>], number: Option<u32>) -> Result<Option<(usize, TurnNote)>> {
    let mut turns = batches
        .iter()
        .enumerate()
        .flat_map(|(position, batch)| batch.notes.iter().filter_map(Note::turn).map(move |note| (position, *note)));
    match turns.rfind(|(_, note)| number.is_none_or(|number| note.number == number)) {
        None if number.is_some() => Err(Error::invalid("turn", "there is no such turn")),
        found => Ok(found),
    }
}
