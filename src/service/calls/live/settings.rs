//! Starts a call, and applies the platform's changes to it.

use std::sync::Arc;

use jiff::Timestamp;

use super::LiveCall;
use crate::call::Update;
use crate::config::{self, Agent};
use crate::heavy;
use crate::profile::{ConsentState, Direction, Identity};
use crate::service::calls::caller::CallerContext;
use crate::service::calls::key::check_id;
use crate::service::calls::requests::{CallChange, NewCall};
use crate::service::{Error, Result};
use crate::speech::Locale;

impl LiveCall {
    /// Checks a request to start a call, and makes the call. Nothing is written yet.
    pub fn start(agent: Arc<Agent>, new: &NewCall, started_at: Timestamp) -> Result<Self> {
        let locale = match new.locale.trim() {
            "" => agent.locale.clone(),
            tag => Locale::parse(tag).map_err(|cause| Error::invalid("locale", cause))?,
        };
        if let Some(zone) = &new.party.time_zone {
            config::parse_time_zone(zone).map_err(|cause| Error::invalid("time_zone", cause))?;
        }
        new.party.previous_call_id.iter().try_for_each(|id| check_id("previous_call_id", id))?;
        let metadata = CallerContext::default().metadata_with(&new.party.metadata)?;
        let instructions = new.setup.instructions.clone().unwrap_or_else(|| agent.instructions.clone());
        let mut live = Self::new(agent, locale, new.party.clone(), started_at);
        live.update_caller(|caller| caller.metadata = metadata);
        let setup = Update { instructions: Some(instructions), ..new.setup.clone() };
        heavy::analyse(setup.bytes(), || live.call.update(setup))?;
        Ok(live)
    }

    /// Applies a repeated start. It only changes a call that has lost its history and has had no conversation since.
    pub fn apply_repeated_start(&mut self, new: &NewCall) -> Result<()> {
        if !self.has_lost_history() || !self.call.messages().all(|message| message.role.is_operator()) {
            return Ok(());
        }
        self.call.update(new.setup.clone())?;
        if !self.is_erased() {
            // What the call has learnt about its caller is newer than the start, so it takes precedence.
            let identity = self.caller.identity.clone().or(new.party.identity.clone());
            self.identify(identity, self.caller.verified.or(new.party.verified));
            if new.party.direction == Direction::Outbound && self.caller.direction != Direction::Outbound {
                self.update_caller(|caller| caller.direction = Direction::Outbound);
            }
        }
        Ok(())
    }

    /// Applies all of the changes or, if any is refused, none.
    pub fn apply_change(&mut self, change: &CallChange) -> Result<()> {
        let mut next = CallerContext { metadata: self.caller.metadata_with(&change.metadata)?, ..self.caller.clone() };
        self.check_room_for(&change.identity)?;
        heavy::analyse(change.update.bytes(), || self.call.update(change.update.clone()))?;
        if let Some(given) = &change.consent {
            next.consent.notice_version = given.notice_version.clone().or(next.consent.notice_version.take());
            next.consent.notice_heard |= given.notice_heard;
        }
        let answer = change.consent.as_ref().map(|given| given.state).filter(|state| *state != ConsentState::Unknown);
        if let Some(state) = answer {
            next.set_platform_answer(state, self.call.messages().len());
        }
        if next != self.caller {
            self.update_caller(|caller| *caller = next);
        }
        if answer.is_some() {
            self.refresh_profile_lines();
        }
        if !self.is_erased() {
            self.add_identifiers(&change.identity, change.verified);
        }
        // A fact from the platform may identify the caller.
        self.recognise();
        Ok(())
    }

    fn add_identifiers(&mut self, given: &Identity, verified: Option<bool>) {
        let known = &self.caller.identity;
        let identity = given.clone().or(known.clone());
        // A verification applies to one person. It does not carry over when the platform names somebody else.
        let ids = |identity: &Identity| [identity.customer_id.clone(), identity.profile_id.clone()];
        let is_same_person = ids(known).into_iter().zip(ids(&identity)).all(|(was, is)| was.is_none() || was == is);
        self.identify(identity, verified.or(self.caller.verified.filter(|verified| is_same_person || !verified)));
    }
}
