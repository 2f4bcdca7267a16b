//! Applies the tool results that the agent's configuration treats as proof of identity or as an answer on consent.

use super::LiveCall;
use crate::config::Meaning;
use crate::profile::{ActionStatus, ConsentState, Identity, RawIdentity};

/// What one tool result proves.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct ToolEvidence {
    /// The position of the tool call in the action log.
    action: usize,
    meaning: Meaning,
    customer_id: Option<String>,
}

impl LiveCall {
    /// What the call's tool results prove so far.
    pub(super) fn tool_evidence(&self) -> Vec<ToolEvidence> {
        let mut evidence = Vec::new();
        if self.agent.tool_outcomes.is_empty() {
            return evidence;
        }
        for (index, action) in self.call.actions().enumerate().filter(|(_, each)| each.status == ActionStatus::Done) {
            for rule in self.agent.tool_outcomes.iter().filter(|rule| *rule.tool == *action.call.name) {
                let Some(found) = rule.read(action.output()) else { continue };
                evidence.push(ToolEvidence { action: index, meaning: rule.means, customer_id: found.customer_id });
            }
        }
        evidence
    }

    /// Applies each result only once, so that a resent result does not undo what the platform has stated since.
    pub(super) fn apply_new_tool_evidence(&mut self, known: &[ToolEvidence]) {
        for evidence in self.tool_evidence().into_iter().filter(|evidence| !known.contains(evidence)) {
            match evidence.meaning {
                Meaning::IdentityVerified if self.is_erased() => {}
                Meaning::IdentityVerified => self.mark_verified(evidence.customer_id.as_deref()),
                Meaning::ConsentGiven => self.record_consent(ConsentState::Granted),
                Meaning::ConsentRefused => self.record_consent(ConsentState::Refused),
            }
        }
    }

    fn mark_verified(&mut self, customer_id: Option<&str>) {
        let raw = RawIdentity { customer_id: customer_id.unwrap_or_default(), ..RawIdentity::default() };
        let Ok(Identity { customer_id, .. }) = Identity::of_call(raw, "") else { return };
        if customer_id.is_some() && customer_id != self.caller.identity.customer_id {
            // The tool has verified another customer, so a profile id from the platform is probably somebody else's.
            let identity = Identity { customer_id, profile_id: None, ..self.caller.identity.clone() };
            return match self.check_room_for(&identity) {
                Ok(()) => self.identify(identity, Some(true)),
                // The result cannot be refused, and the earlier customer's profile must not stay open.
                Err(_) => self.identify(Identity::default(), None),
            };
        }
        // The candidate profiles are still the right ones. Keeping them lets the reply to this result use them.
        self.update_caller(|caller| caller.verified = Some(true));
        self.recognise();
    }

    /// A tool's result cannot undo a refusal. Only an explicit update from the platform can.
    fn record_consent(&mut self, state: ConsentState) {
        if state == ConsentState::Refused || !self.refuses_memory() {
            let message_count = self.call.messages().len();
            self.update_caller(|caller| caller.set_platform_answer(state, message_count));
            self.refresh_profile_lines();
        }
    }
}
