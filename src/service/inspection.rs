//! What the console reads of live calls. It all comes from the journal, so any replica shows any call, no prompt is
//! kept for it, and an erasure leaves nothing to show.

use futures_util::{StreamExt, TryStreamExt};
use jiff::Timestamp;

use super::calls::key;
use super::live::Live;
use super::writer::Batch;
use super::{Error, Result, Service};
use crate::call::Call;
use crate::config::Tenant;
use crate::prompt::Prompt;
use crate::speech::Locale;
use crate::store::{CallRow, CallState, Page, PageRequest};
use crate::telemetry::notes::{self, Note, TurnNote};

/// How many journals a list reads at once, which leaves most connections to the turns.
const READS_CONCURRENT: usize = 2;

/// How many entries from the end the latest turn usually is.
const RECENT_ENTRIES: u64 = 3;

/// A live call, and one of its prompts.
pub struct Inspection {
    /// Its row.
    pub row: CallRow,
    /// The engine's state after the turn asked for, or else at present.
    pub call: Call,
    /// All of its notes.
    pub notes: Vec<Note>,
    /// The number of the turn shown, if it has had any.
    pub turn: Option<u32>,
    /// That turn's prompt, and whether it matches what was sent. `None` if the journal was rewritten since.
    pub prompt: Option<(Prompt, bool)>,
}

impl Service {
    /// A page of the tenant's live calls, each with its latest turn.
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

    /// Rebuilds a call as it stood at a turn, by default the latest, and writes that to the access log.
    ///
    /// A call that is still at `known_head` gives `None`, and is not logged again.
    pub async fn inspect_call(
        &self,
        tenant: &Tenant,
        actor: &str,
        call_id: &str,
        turn: Option<u32>,
        known_head: Option<u64>,
    ) -> Result<Option<Inspection>> {
        let key = key(tenant, call_id)?;
        if known_head.is_some() && self.store.call(&key.tenant, &key.call_id).await?.map(|row| row.head) == known_head {
            return Ok(None);
        }
        let journal = self.store.journal(&key.tenant, &key.call_id, 0).await?.ok_or(Error::UnknownCall)?;
        if journal.row.state != CallState::Live {
            return Err(Error::CallEnded);
        }
        let row = journal.row;
        let batches = journal.entries.iter().map(|entry| Batch::decode(entry)).collect::<Result<Vec<_>>>()?;
        let notes: Vec<_> = batches.iter().flat_map(|batch| batch.notes.iter().copied()).collect();
        let shown = find_turn(&batches, turn)?;
        let latest_party = batches.iter().rev().find_map(|batch| batch.party.as_deref()).cloned().unwrap_or_default();

        let place = shown.and_then(|(position, note)| Some((position, note.entries? as usize)));
        let (last, entry_count) = place.unwrap_or((usize::MAX, 0));
        let mut party = None;
        let mut entries = Vec::new();
        for (position, batch) in batches.into_iter().enumerate().take_while(|(position, _)| *position <= last) {
            party = batch.party.or(party);
            entries.extend(batch.entries.into_owned().into_iter().take(if position == last {
                entry_count
            } else {
                usize::MAX
            }));
        }
        let agent = self.config.agent_or_default(&row.agent).clone();
        let locale = Locale::parse(&row.locale).unwrap_or_else(|_| agent.locale.clone());
        let mut live = Live::new(agent, locale, party.unwrap_or_default().into_owned(), row.started_at);
        let past = self.look_up(&key, &live.party).await?;

        let public_id =
            crate::telemetry::public_id(&key.call_id, latest_party.identity.phone.as_deref(), row.started_at);
        let profiles = latest_party.recognised.profile_id.as_slice();
        self.store.log_access(&key.tenant, actor, &format!("ViewCall {public_id}"), profiles, Timestamp::now()).await?;

        // Reading a whole call again takes far longer than a turn, and must not hold any up.
        let rebuild = move || {
            live.call.replay(entries);
            live.set_past(past);
            let prompt = place.and(shown).and_then(|(_, note)| {
                let (prompt, _) = live.call.refit(note.window).ok()?;
                let is_exact = notes::shape(&prompt) == note.shape;
                Some((prompt, is_exact))
            });
            Inspection { row, call: live.call, notes, turn: shown.map(|(_, note)| note.number), prompt }
        };
        tokio::task::spawn_blocking(rebuild).await.map(Some).map_err(|_| Error::Internal("the call could not be read"))
    }
}

/// The turn of this number, or else the last, with the position of its batch.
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
