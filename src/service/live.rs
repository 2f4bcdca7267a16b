//! A call in memory: the engine's state, who is on the line, and what the store has yet to be told.

use std::sync::Arc;

use jiff::Timestamp;
use tokio::time::Instant;

use super::account::Account;
use super::jobs::Jobs;
use super::past::Past;
use super::writer::Backlog;
use super::{Party, Result};
use crate::call::{Call, Heard, Turn, Update};
use crate::config::{self, Agent};
use crate::profile::{self, CallRecord, Disclosure, Identity, Recognised};
use crate::speech::{Locale, Source};
use crate::store::CallRow;

/// How many numbers and addresses said in a call an erasure can find it by.
const LINKS_MAX: usize = 32;

/// Why a call has lost its history.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Loss {
    /// It had ended by idle time-out.
    TimedOut,
    /// Its caller was erased, and nothing more of it is stored.
    Erased,
}

pub struct Live {
    pub agent: Arc<Agent>,
    pub call: Call,
    pub party: Party,
    pub started_at: Timestamp,
    /// The store's row, at the head that this copy has reached. `None` until the call is first written.
    pub row: Option<CallRow>,
    pub backlog: Backlog,
    pub account: Account,
    /// What earlier calls left. `None` while that is still to be looked up.
    pub past: Option<Arc<Past>>,
    /// What prompts say of them.
    pub profile_lines: Vec<String>,
    pub loss: Option<Loss>,
    /// Another replica serves this call too, so it is worth catching up before each request.
    pub shared: bool,
    pub used_at: Instant,
    /// The latest request here that had a model answer. Replies to earlier ones are overtaken.
    pub reply_ticket: Option<u64>,
    pub jobs: Jobs,
    /// The identifiers by which an erasure finds this call, or will once the backlog is written.
    linked: Vec<Identity>,
}

impl Live {
    pub fn new(agent: Arc<Agent>, locale: Locale, party: Party, started_at: Timestamp) -> Self {
        let time_zone = party.time_zone.as_deref().and_then(|name| config::parse_time_zone(name).ok());
        Self {
            call: agent.new_call(locale, time_zone, party.reference_time.unwrap_or(started_at)),
            agent,
            linked: vec![party.identity.clone()],
            party,
            started_at,
            row: None,
            backlog: Backlog::default(),
            account: Account::default(),
            past: None,
            profile_lines: Vec::new(),
            loss: None,
            shared: false,
            used_at: Instant::now(),
            reply_ticket: None,
            jobs: Jobs::default(),
        }
    }

    /// The identifiers that the call was started with.
    pub fn first_identity(&self) -> &Identity {
        self.linked.first().unwrap_or(&self.party.identity)
    }

    pub fn is_erased(&self) -> bool {
        self.loss == Some(Loss::Erased)
    }

    /// Takes a turn in, and acts on what the caller has shown or refused.
    pub fn hear(&mut self, turn: Turn) -> Result<Heard> {
        let known = self.outcomes();
        let refused = self.refuses_memory();
        let heard = self.call.hear(turn)?;
        self.act_on_outcomes(&known);
        if self.refuses_memory() != refused {
            self.show_profile();
        }
        self.recognise();
        let said = self.call.facts().filter(|fact| fact.source == Source::Caller).filter_map(Identity::of_fact);
        for identity in said.filter(|identity| !self.linked.contains(identity)).take(LINKS_MAX).collect::<Vec<_>>() {
            if self.linked.len() < LINKS_MAX {
                self.link(identity);
            }
        }
        Ok(heard)
    }

    /// A copy to try a turn on.
    pub fn rehearsal(&self) -> Self {
        Self {
            agent: self.agent.clone(),
            call: self.call.clone(),
            party: self.party.clone(),
            row: None,
            backlog: Backlog::default(),
            account: Account::default(),
            past: self.past.clone(),
            profile_lines: self.profile_lines.clone(),
            linked: self.linked.clone(),
            jobs: Jobs::default(),
            ..*self
        }
    }

    /// Takes in who the platform now says the caller is, and starts recognition again.
    pub fn identify(&mut self, identity: Identity, verified: Option<bool>) {
        if (&identity, verified) != (&self.party.identity, self.party.verified) {
            self.link(identity.clone());
            (self.party.identity, self.party.verified) = (identity, verified);
            (self.party.recognised, self.past) = (Recognised::default(), None);
            self.backlog.party_changed = true;
            self.show_profile();
        }
    }

    pub fn set_past(&mut self, past: Past) {
        for identity in past.previous_call.iter().flat_map(|previous| previous.identities()).take(LINKS_MAX / 2) {
            self.link(identity);
        }
        if past.candidates.objection.is_some() {
            self.party.recognised = Recognised::default();
        }
        self.past = Some(Arc::new(past));
        self.recognise();
        self.show_profile();
    }

    /// Drops all that was said and known. See [`Call::forget`] for `known_count`.
    pub fn erase(&mut self, known_count: usize) {
        self.call.forget(known_count);
        // A refusal outlives an erasure, and the end of the call must know whose it is.
        let Party { identity, verified, direction, consent, answered_by, .. } = std::mem::take(&mut self.party);
        self.party = Party { identity, verified, direction, consent, answered_by, ..Party::default() };
        (self.backlog, self.loss, self.past) = (Backlog::default(), Some(Loss::Erased), Some(Arc::default()));
        self.jobs = Jobs::default();
        self.linked.clear();
        self.profile_lines.clear();
    }

    /// Gives a call that timed out the facts of its record. One that kept no protections gets the agent's instructions.
    pub fn restart(&mut self, record: Option<&CallRecord>, kept_protections: bool) {
        self.call.resume();
        let facts = record.iter().flat_map(|record| &record.facts).take(self.agent.policy.limits.added_facts / 2);
        let facts = facts.map(|fact| crate::speech::Fact { source: Source::Profile, ..fact.clone() }).collect();
        let instructions = (!kept_protections).then(|| self.agent.instructions.clone());
        // The instructions were checked at start-up, and the facts when they were first kept.
        self.call.update(Update { instructions, facts, ..Update::default() }).ok();
        self.party.metadata.extend(record.into_iter().flat_map(|record| record.metadata.clone()));
        self.loss = Some(Loss::TimedOut);
        self.backlog.party_changed = true;
    }

    fn link(&mut self, identity: Identity) {
        if !self.linked.contains(&identity) {
            self.linked.push(identity.clone());
            self.backlog.links.push(identity);
        }
    }

    /// A name may be corrected, but an amendment does not take back an identifier that proved who the caller is.
    pub fn recognise(&mut self) {
        let Some(past) = self.past.as_ref().filter(|_| self.party.recognised.disclosure != Disclosure::Full) else {
            return;
        };
        let party = &self.party;
        let recognised = profile::recognise(
            &self.agent.privacy,
            &party.identity,
            party.is_vouched(),
            &past.candidates,
            self.earlier_facts().chain(self.call.all_facts().map(Arc::as_ref)),
        );
        if recognised != party.recognised {
            if let Some(profile_id) = &recognised.profile_id {
                self.link(Identity::of_profile(profile_id));
            }
            self.party.recognised = recognised;
            self.backlog.party_changed = true;
            self.show_profile();
        }
    }

    pub fn show_profile(&mut self) {
        let crate::speech::Setting { locale, started_at: now, .. } = self.call.setting();
        self.profile_lines.clear();
        if let Some(past) = self.past.as_ref().filter(|_| !self.refuses_memory()) {
            self.profile_lines = profile::render(&past.candidates, &self.party.recognised, locale, now);
            let previous = past.previous_call.iter().map(|previous| &previous.record);
            self.profile_lines.extend(previous.flat_map(|record| profile::render_previous_call(record, locale, now)));
        }
        self.call.set_profile(&self.profile_lines);
    }
}
