//! Lets a call continue from what an earlier reading understood, without reading its old messages again.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Dialogue;
use super::fact_list::FactList;
use super::national_id::is_national_id;
use crate::speech::mask::Masker;
use crate::speech::{Fact, Kind, PrivacyRequest};

/// What a dialogue remembers for the whole call, besides its facts. This is a stored format.
///
/// Any other state must depend only on the latest messages, since a reloaded call reads only those again.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct LastingState {
    #[serde(skip_serializing_if = "Option::is_none")]
    privacy_request: Option<PrivacyRequest>,
    #[serde(skip_serializing_if = "Option::is_none")]
    no_record: Option<PrivacyRequest>,
    #[serde(skip_serializing_if = "Option::is_none")]
    name_part: Option<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    calls_for_another: bool,
}

impl Dialogue {
    pub(crate) fn lasting_state(&self) -> LastingState {
        let state = &self.state;
        LastingState {
            privacy_request: state.privacy_request,
            no_record: state.no_record,
            name_part: state.name_part.clone(),
            calls_for_another: state.calls_for_another,
        }
    }

    /// Whether the messages so far bear on what will be masked in the next.
    pub(crate) fn masker_is_alert(&self) -> bool {
        self.state.masker.is_alert()
    }

    /// Skips to a message before which the masker was not alert.
    pub(crate) fn reset_masker(&mut self) {
        Arc::make_mut(&mut self.state).masker = Masker::default();
    }

    /// Replaces the facts and the lasting state, and keeps the context of the latest messages.
    pub(crate) fn restore(&mut self, facts: Vec<Arc<Fact>>, lasting: LastingState) {
        if self.facts() == facts && self.lasting_state() == lasting {
            return;
        }
        let state = Arc::make_mut(&mut self.state);
        let LastingState { privacy_request, no_record, name_part, calls_for_another } = lasting;
        state.calls_for_another = calls_for_another;
        (state.privacy_request, state.no_record, state.name_part) = (privacy_request, no_record, name_part);
        // Inside the dialogue a national id is an identifier, so that it can be corrected like one.
        let inner = |fact: &Arc<Fact>| {
            let is_id = fact.kind == Kind::NationalId && is_national_id(&fact.value, fact.label.as_deref(), &fact.said);
            if is_id { Arc::new(Fact { kind: Kind::Identifier, ..Fact::clone(fact) }) } else { fact.clone() }
        };
        state.facts = FactList::of(facts.iter().map(inner).collect());
        self.shown = facts.iter().any(|fact| fact.kind == Kind::NationalId).then(|| facts.into());
    }
}
