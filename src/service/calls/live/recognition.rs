//! Recognises the caller, puts their profile in the prompt, and links the call to their identifiers.

use std::collections::HashSet;
use std::sync::Arc;

use super::LiveCall;
use crate::call::Role;
use crate::profile::{self, Briefing, Disclosure, History, Identity, OpenItem, Recognised};
use crate::service::calls::caller::CallerContext;
use crate::service::calls::history::CallerHistory;
use crate::service::{Error, Result};
use crate::speech::matter::is_a_matter;
use crate::speech::{Fact, Kind, Source};
use crate::store::IDENTIFIERS_MAX;

/// The most phone numbers and addresses said in a call that are linked to it, so that an erasure finds it by them.
const LINKS_MAX: usize = 32;

impl LiveCall {
    /// The identifiers that the call was started with.
    pub fn first_identity(&self) -> &Identity {
        self.linked.first().unwrap_or(&self.caller.identity)
    }

    /// Records who the platform now says the caller is. If that has changed, recognition starts again.
    pub fn identify(&mut self, identity: Identity, verified: Option<bool>) {
        if (&identity, verified) != (&self.caller.identity, self.caller.verified) {
            self.link(identity.clone());
            self.update_caller(|caller| {
                (caller.identity, caller.verified, caller.recognised) = (identity, verified, Recognised::default());
            });
            self.history = None;
            self.refresh_profile_lines();
        }
    }

    /// Refuses identifiers that are new to the call and would take it over its limit.
    pub(super) fn check_room_for(&self, given: &Identity) -> Result<()> {
        fn identifiers(identity: &Identity) -> impl Iterator<Item = (usize, &String)> {
            let Identity { phone, customer_id, email, profile_id } = identity;
            [phone, customer_id, email, profile_id]
                .into_iter()
                .enumerate()
                .filter_map(|(at, it)| Some((at, it.as_ref()?)))
        }
        let known: HashSet<_> = self.linked.iter().flat_map(identifiers).collect();
        match identifiers(given).filter(|identifier| !known.contains(identifier)).count() {
            new if new > 0 && known.len() + new > IDENTIFIERS_MAX => {
                Err(Error::invalid("caller", format!("a call may have {IDENTIFIERS_MAX} identifiers in all")))
            }
            _ => Ok(()),
        }
    }

    /// Whether the caller's history has yet to be looked up.
    pub fn needs_history(&self) -> bool {
        self.history.is_none()
    }

    pub fn set_history(&mut self, history: CallerHistory) {
        for identity in history.previous_call.iter().flat_map(|previous| previous.identities()).take(LINKS_MAX / 2) {
            self.link(identity);
        }
        if history.candidates.objection.is_some() {
            self.set_caller_unjournalled(CallerContext { recognised: Recognised::default(), ..self.caller.clone() });
        }
        self.history = Some(Arc::new(history));
        self.recognise();
        self.refresh_profile_lines();
    }

    /// Matches the caller against the candidate profiles.
    ///
    /// Amending a message does not take back the identifier that proved who the caller is. Only another name does.
    pub(super) fn recognise(&mut self) {
        let caller = &self.caller;
        let Some(history) = &self.history else { return };
        if caller.recognised.disclosure == Disclosure::Full
            && (caller.is_vouched() || !caller.recognised.is_contradicted(&history.candidates, self.caller_name()))
        {
            return;
        }
        let recognised = profile::recognise(
            &self.agent.privacy,
            &caller.identity,
            caller.is_vouched(),
            &history.candidates,
            self.previous_call_facts().chain(self.call.all_facts().map(Arc::as_ref)),
        );
        if recognised != caller.recognised {
            if let Some(profile_id) = &recognised.profile_id {
                self.link(Identity::of_profile(profile_id));
            }
            self.update_caller(|caller| caller.recognised = recognised);
            self.refresh_profile_lines();
        }
    }

    /// Whether the person speaking is the one who was recognised.
    pub(super) fn is_recognised_person_speaking(&self) -> bool {
        let (caller, name) = (&self.caller, self.caller_name());
        let Some(history) = &self.history else { return false };
        caller.recognised.is_speaking(&history.candidates, name, caller.is_vouched())
    }

    /// The name that the caller gave last, in this call or the one that it continues.
    fn caller_name(&self) -> Option<&str> {
        let names = self.previous_call_facts().chain(self.call.facts()).filter(|fact| fact.kind == Kind::Name);
        names.last().map(|fact| fact.value.as_str())
    }

    /// Renders the caller's history for the prompt, as far as recognition and consent allow.
    pub(super) fn refresh_profile_lines(&mut self) {
        let crate::speech::Setting { locale, started_at: now, .. } = self.call.setting();
        self.briefing = Arc::default();
        if let Some(history) = self.history.as_ref().filter(|_| !self.refuses_memory()) {
            let room = self.call.profile_tokens();
            let mut briefing = Briefing::new(&history.candidates, &self.caller.recognised, locale, now, room);
            let previous = history.previous_call.iter().map(|previous| &previous.record);
            let continued: Vec<_> = previous.flat_map(|it| profile::render_previous_call(it, locale, now)).collect();
            briefing.handover.retain(|line| !continued.contains(line));
            briefing.handover.splice(..0, continued);
            self.briefing = Arc::new(briefing);
        }
        self.recall_earlier_calls(0);
        self.show_briefing();
    }

    /// Recalls the earlier calls that the caller refers to from this message on. Returns whether there were any.
    pub(super) fn recall_earlier_calls(&mut self, start: usize) -> bool {
        if self.briefing.recall.is_exhausted() {
            return false;
        }
        let (mut recall, mut has_recalled) = (self.briefing.recall.clone(), false);
        for (index, message) in self.call.messages().enumerate().skip(start).filter(|(_, it)| it.role == Role::Caller) {
            let own =
                self.call.facts().filter(|fact| fact.kind == Kind::Identifier && fact.message == Some(index as u32));
            // A contract or customer number says who is calling, and not about what.
            let own = own.filter(|fact| fact.label.as_deref().is_none_or(is_a_matter));
            let references: Vec<_> = own.map(|fact| fact.value.as_str()).collect();
            has_recalled |= recall.read(&message.text, &references, &self.call.setting().locale);
        }
        if has_recalled {
            Arc::make_mut(&mut self.briefing).recall = recall;
        }
        has_recalled
    }

    /// What was recalled comes before the hand-over, so that a tight budget does not cut it.
    pub(super) fn show_briefing(&mut self) {
        let Briefing { identity, handover, recall } = &*self.briefing;
        self.profile_lines = [identity, recall.lines(), handover].concat();
        self.call.set_profile(&self.profile_lines);
    }

    /// The open follow-ups and appointments of earlier calls. Only a call that was shown them can close them.
    pub fn open_items(&self) -> Vec<OpenItem> {
        let recognised = &self.caller.recognised;
        let history =
            self.history.as_ref().filter(|_| recognised.disclosure == Disclosure::Full && !self.refuses_memory());
        history.and_then(|history| recognised.history(&history.candidates)).map(History::open_items).unwrap_or_default()
    }

    /// The facts of the call that this one continues. The caller does not have to repeat them.
    pub(super) fn previous_call_facts(&self) -> impl Iterator<Item = &Fact> {
        self.history.iter().flat_map(|history| &history.previous_call).flat_map(|previous| &previous.record.facts)
    }

    pub(super) fn link_spoken_identifiers(&mut self) {
        let said = self.call.facts().filter(|fact| fact.source == Source::Caller).filter_map(Identity::of_fact);
        for identity in said.filter(|identity| !self.linked.contains(identity)).take(LINKS_MAX).collect::<Vec<_>>() {
            if self.linked.len() < LINKS_MAX {
                self.link(identity);
            }
        }
    }

    fn link(&mut self, identity: Identity) {
        if !self.linked.contains(&identity) {
            self.linked.push(identity.clone());
            self.backlog.add_link(identity);
        }
    }
}
