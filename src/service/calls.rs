//! The requests on a live call: start, turn, update, read.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use tokio::time::timeout;

use super::cache::{Held, Key};
use super::live::{Live, Loss};
use super::loading::IfIdle;
use super::session::Terms;
use super::{Error, Party, Result, Service};
use crate::call::{Call, NAME_BYTES_MAX, Outcome, Turn, Update};
use crate::config::{self, Agent, Tenant};
use crate::profile::{Consent, ConsentState, Direction, Identity, Recognised};
use crate::speech::Locale;
use crate::store::{CallRow, CallState};

/// A call to start.
#[derive(Debug, Clone, Default)]
pub struct NewCall {
    /// The agent's name. Empty for the default one.
    pub agent: String,
    /// The locale's tag. Empty for the agent's.
    pub locale: String,
    /// Who is on the line.
    pub party: Party,
    /// The instructions, tools and pins. Without instructions, the agent's apply.
    pub setup: Update,
}

/// Changes to a call that are not messages.
#[derive(Debug, Clone, Default)]
pub struct CallChange {
    /// Those of the engine.
    pub update: Update,
    /// Identifiers to add to the caller's, or to replace them with.
    pub identity: Identity,
    /// Whether the platform vouches for the caller.
    pub verified: Option<bool>,
    /// What the caller was told, and what they answered.
    pub consent: Option<Consent>,
    /// Metadata to set. An empty value removes its key.
    pub metadata: BTreeMap<String, String>,
}

/// Where a call stands after a request.
#[derive(Debug, Clone)]
pub struct Standing {
    /// Its agent.
    pub agent: Arc<Agent>,
    /// Its locale.
    pub locale: Locale,
    /// Whether the store has all of it.
    pub durable: bool,
    /// Who the caller was recognised as.
    pub recognised: Recognised,
    /// What prompts say of earlier calls.
    pub profile_lines: Vec<String>,
    /// Why it has lost its history, if it has.
    pub loss: Option<Loss>,
}

/// The answer to a turn.
#[derive(Debug, Clone)]
pub struct Answered {
    /// The prompt, and how it was made.
    pub outcome: Outcome,
    /// For each of the outcome's signals, the id of its message.
    pub signal_ids: Vec<Option<Arc<str>>>,
    /// Where the call stands.
    pub standing: Standing,
}

/// A call, for reading.
#[derive(Debug)]
pub enum CallView {
    /// It is going on.
    Live {
        /// The engine's state.
        call: Box<Call>,
        /// Who is on the line.
        party: Box<Party>,
        /// Where it stands.
        standing: Standing,
        /// When it began.
        started_at: Timestamp,
    },
    /// It has ended, and only its row is left.
    Over(CallRow),
}

impl Service {
    /// Opens a call. A repeat with the same caller finds it open, and changes nothing.
    pub async fn start_call(&self, tenant: &Tenant, call_id: &str, new: NewCall) -> Result<Standing> {
        let key = key(tenant, call_id)?;
        let mut held = self.calls.hold(&key).await;
        self.seed(tenant, &mut held, &new)?;
        let terms = Terms { patience: self.config.limits.load_deadline(), if_idle: IfIdle::Reopen };
        let ((), durable) = self.play(&key, &mut held, terms, |live| self.rejoin(&key, live, &new)).await?;
        standing(&mut held, durable)
    }

    /// Takes a turn in and returns its prompt. A `preview` keeps nothing.
    pub async fn add_turn(&self, tenant: &Tenant, call_id: &str, turn: Turn, preview: bool) -> Result<Answered> {
        let key = key(tenant, call_id)?;
        let mut held = self.calls.hold(&key).await;
        self.take_turn(&key, &mut held, self.turn_terms(), preview, |_| Ok(turn.clone())).await
    }

    /// Plays the turn that `prepare` makes for the call as it stands.
    pub(super) async fn take_turn(
        &self,
        key: &Key,
        held: &mut Held<'_>,
        terms: Terms,
        preview: bool,
        mut prepare: impl FnMut(&mut Live) -> Result<Turn>,
    ) -> Result<Answered> {
        let mut answer = |live: &mut Live| {
            let turn = prepare(live)?;
            let heard =
                live.hear(Turn { window_tokens: turn.window_tokens.or(self.usable_window(&live.agent)), ..turn })?;
            let mut outcome = live.answer(heard);
            if !preview {
                self.start_jobs(key, live, &mut outcome);
            }
            let ids = outcome.signals.iter().map(|signal| live.call.message(signal.message)?.id.clone()).collect();
            Ok((outcome, ids, live.party.recognised.clone(), live.profile_lines.clone()))
        };
        let play = |live: &mut Live| if preview { answer(&mut live.rehearsal()) } else { answer(live) };
        let watch = self.watch_turn(held.live.as_deref());
        let played = watch.over(self.play(key, held, terms, play)).await;
        let seen = played.as_ref().map(|((outcome, ..), durable)| (outcome, (!preview).then_some(*durable)));
        self.report_turn(watch, key, held.live.as_deref_mut(), seen);
        let ((mut outcome, signal_ids, mut recognised, profile_shown), durable) = played?;
        // A new call's caller, or one whom a tool has just named, is only looked up once the turn is written.
        if let Some(live) = held.live.as_mut().filter(|live| !preview && live.profile_lines != profile_shown) {
            (outcome.prompt, outcome.tokens) = live.call.refit(outcome.tokens.window)?;
            recognised = live.party.recognised.clone();
        }
        let standing = Standing { recognised, ..standing(held, durable && !preview)? };
        Ok(Answered { outcome, signal_ids, standing })
    }

    /// Makes all of the changes, or none.
    pub async fn update_call(&self, tenant: &Tenant, call_id: &str, change: CallChange) -> Result<Standing> {
        let key = key(tenant, call_id)?;
        let mut held = self.calls.hold(&key).await;
        // A new identity is worth the wait for its profile. A payment's switch is on the path of a turn.
        let mut terms = self.turn_terms();
        if !change.identity.is_empty() || change.verified.is_some() {
            terms.patience = terms.patience.max(self.config.limits.load_deadline());
        }
        let ((), durable) = self.play(&key, &mut held, terms, |live| apply(&change, live)).await?;
        standing(&mut held, durable)
    }

    /// Reads a call. This does not put off its idle time-out.
    pub async fn get_call(&self, tenant: &Tenant, call_id: &str) -> Result<CallView> {
        let key = key(tenant, call_id)?;
        let mut held = self.calls.hold(&key).await;
        let terms = Terms { patience: self.config.limits.load_deadline(), if_idle: IfIdle::Refuse };
        let copy = |live: &mut Live| Ok((Box::new(live.call.clone()), Box::new(live.party_now()), live.started_at));
        match self.play(&key, &mut held, terms, copy).await {
            Ok(((call, party, started_at), durable)) => {
                Ok(CallView::Live { call, party, started_at, standing: standing(&mut held, durable)? })
            }
            Err(Error::CallEnded) => {
                let row = timeout(terms.patience, self.store.call(&key.tenant, &key.call_id)).await;
                let row = row.map_err(|_| Error::store_too_slow())??.ok_or(Error::UnknownCall)?;
                if row.state == CallState::Live { Err(Error::Contended) } else { Ok(CallView::Over(row)) }
            }
            Err(error) => Err(error),
        }
    }

    pub(super) fn turn_terms(&self) -> Terms {
        Terms { patience: self.config.limits.write_deadline(), if_idle: IfIdle::Reopen }
    }

    /// Puts a new call in a place that is empty. If the store has it already, its first write finds that out.
    pub(super) fn seed(&self, tenant: &Tenant, held: &mut Held<'_>, new: &NewCall) -> Result<()> {
        let agent = self.agent_of(tenant, &new.agent)?;
        if held.live.is_some() {
            return Ok(());
        }
        let locale = match new.locale.trim() {
            "" => agent.locale.clone(),
            tag => Locale::parse(tag).map_err(|cause| Error::invalid("locale", cause))?,
        };
        if let Some(zone) = &new.party.time_zone {
            config::parse_time_zone(zone).map_err(|cause| Error::invalid("time_zone", cause))?;
        }
        new.party.previous_call_id.iter().try_for_each(|id| check_id("previous_call_id", id))?;
        let party = Party { metadata: Party::default().metadata_with(&new.party.metadata)?, ..new.party.clone() };
        let mut live = Live::new(agent.clone(), locale, party, Timestamp::now());
        let instructions = new.setup.instructions.clone().unwrap_or_else(|| agent.instructions.clone());
        live.call.update(Update { instructions: Some(instructions), ..new.setup.clone() })?;
        live.backlog.party_changed = true;
        *held.live = Some(Box::new(live));
        Ok(())
    }

    /// Checks that a start names the call's own caller, and gives a call that timed out its settings back.
    pub(super) fn rejoin(&self, key: &Key, live: &mut Live, new: &NewCall) -> Result<()> {
        let caller = &new.party.identity;
        let started_by = live.row.as_ref().map(|row| self.store.started_by(&key.tenant, row, caller));
        if !started_by.unwrap_or_else(|| live.first_identity() == caller) {
            return Err(Error::CallIdTaken);
        }
        if live.loss.is_some() && live.call.messages().all(|message| message.role.is_operator()) {
            live.call.update(new.setup.clone())?;
            if !live.is_erased() {
                // What the call has learnt of its caller since its start is newer than a repeat of that start.
                let identity = live.party.identity.clone().or(caller.clone());
                live.identify(identity, live.party.verified.or(new.party.verified));
                if new.party.direction == Direction::Outbound {
                    live.party.direction = Direction::Outbound;
                }
            }
        }
        Ok(())
    }
}

fn apply(change: &CallChange, live: &mut Live) -> Result<()> {
    let metadata = live.party.metadata_with(&change.metadata)?;
    live.call.update(change.update.clone())?;
    let before = live.party.clone();
    live.party.metadata = metadata;
    if let Some(consent) = &change.consent {
        let held = &mut live.party.consent;
        held.notice_version = consent.notice_version.clone().or(held.notice_version.take());
        held.notice_heard |= consent.notice_heard;
        if consent.state != ConsentState::Unknown {
            live.party.set_answer(consent.state, live.call.messages().len());
            live.show_profile();
        }
    }
    if !live.is_erased() {
        let identity = change.identity.clone().or(before.identity.clone());
        // The platform vouched for one person, and not for whoever it names next.
        let ids = |identity: &Identity| [identity.customer_id.clone(), identity.profile_id.clone()];
        let is_same_person =
            ids(&before.identity).into_iter().zip(ids(&identity)).all(|(was, is)| was.is_none() || was == is);
        live.identify(identity, change.verified.or(before.verified.filter(|verified| is_same_person || !verified)));
    }
    live.backlog.party_changed |= live.party != before;
    // A fact from the platform may name the caller.
    live.recognise();
    Ok(())
}

pub(super) fn standing(held: &mut Held<'_>, durable: bool) -> Result<Standing> {
    let live = held.live.as_mut().ok_or(Error::Internal("a call was lost from memory"))?;
    Ok(Standing {
        agent: live.agent.clone(),
        locale: live.call.setting().locale.clone(),
        durable,
        recognised: live.party.recognised.clone(),
        profile_lines: live.profile_lines.clone(),
        loss: live.loss,
    })
}

pub(super) fn key(tenant: &Tenant, call_id: &str) -> Result<Key> {
    check_id("call_id", call_id)?;
    Ok(Key { tenant: tenant.name.as_str().into(), call_id: call_id.trim().into() })
}

pub(super) fn check_id(field: &str, id: &str) -> Result<()> {
    match id.trim() {
        "" => Err(Error::invalid(field, "is required")),
        id if id.len() > NAME_BYTES_MAX => {
            Err(Error::invalid(field, format!("is over the limit of {NAME_BYTES_MAX} bytes")))
        }
        id if id.contains(char::is_control) => Err(Error::invalid(field, "has a control character")),
        _ => Ok(()),
    }
}
