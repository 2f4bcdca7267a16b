//! Acts on the tool results that the configuration says prove an identity or carry a consent.

use super::live::Live;
use crate::config::Meaning;
use crate::profile::{ActionStatus, ConsentState, Identity, RawIdentity};

/// What one result shows.
#[derive(Debug, PartialEq, Eq)]
pub struct Shown {
    /// The tool call's place in the ledger.
    action: usize,
    meaning: Meaning,
    customer_id: Option<String>,
}

impl Live {
    /// What the call's results show so far.
    pub fn outcomes(&self) -> Vec<Shown> {
        let mut shown = Vec::new();
        if self.agent.tool_outcomes.is_empty() {
            return shown;
        }
        for (place, action) in self.call.actions().enumerate().filter(|(_, each)| each.status == ActionStatus::Done) {
            for rule in self.agent.tool_outcomes.iter().filter(|rule| *rule.tool == *action.call.name) {
                let Some(found) = rule.read(action.output()) else { continue };
                shown.push(Shown { action: place, meaning: rule.means, customer_id: found.customer_id });
            }
        }
        shown
    }

    /// Acts on each result once, so that one that is sent again does not undo what the platform has said since.
    pub fn act_on_outcomes(&mut self, known: &[Shown]) {
        for shown in self.outcomes().into_iter().filter(|shown| !known.contains(shown)) {
            match shown.meaning {
                Meaning::IdentityVerified if self.is_erased() => {}
                Meaning::IdentityVerified => self.vouch(shown.customer_id.as_deref()),
                Meaning::ConsentGiven => self.take_answer(ConsentState::Granted),
                Meaning::ConsentRefused => self.take_answer(ConsentState::Refused),
            }
        }
    }

    fn vouch(&mut self, customer_id: Option<&str>) {
        let raw = RawIdentity { customer_id: customer_id.unwrap_or_default(), ..RawIdentity::default() };
        let Ok(Identity { customer_id, .. }) = Identity::of_call(raw, "") else { return };
        if customer_id.is_some() && customer_id != self.party.identity.customer_id {
            // A profile id that the platform gave was its guess at somebody else.
            let identity = Identity { customer_id, profile_id: None, ..self.party.identity.clone() };
            return self.identify(identity, Some(true));
        }
        // The profiles at hand are still the right ones, so the reply to this very result can use them.
        self.party.verified = Some(true);
        self.backlog.party_changed = true;
        self.recognise();
    }

    /// Only the platform can take a refusal back.
    fn take_answer(&mut self, state: ConsentState) {
        if state == ConsentState::Refused || !self.refuses_memory() {
            self.party.set_answer(state, self.call.messages().len());
            self.backlog.party_changed = true;
            self.show_profile();
        }
    }
}
