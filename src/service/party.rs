//! What a call knows of its caller and of itself, beside the conversation.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Error, Result};
use crate::profile::{Consent, ConsentState, Direction, Disclosure, Identity, Recognised};

const METADATA_PAIRS_MAX: usize = 64;
const METADATA_BYTES_MAX: usize = 8 << 10;

/// Who is on a call, and on what terms. This is a stored format: fields may be added, never changed.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Party {
    /// The identifiers that the platform gave.
    pub identity: Identity,
    /// Whether the platform vouches for the caller, if it said.
    pub verified: Option<bool>,
    /// Who placed the call.
    pub direction: Direction,
    /// The zone that the platform named.
    pub time_zone: Option<String>,
    /// The time that spoken dates are read against, if it is not the call's start.
    pub reference_time: Option<jiff::Timestamp>,
    /// The call that this one continues.
    pub previous_call_id: Option<String>,
    /// The client's own keys and values.
    pub metadata: BTreeMap<String, String>,
    /// What the caller was told, and what they answered.
    pub consent: Consent,
    /// Who the caller was recognised as.
    pub recognised: Recognised,
    /// Who last answered for the caller about being remembered.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub answered_by: Option<AnsweredBy>,
}

/// Where the answer in a call's consent comes from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AnsweredBy {
    /// The platform stated it when the call had so many messages. A grant overrules what those messages asked.
    Platform(usize),
    /// It was heard.
    Caller,
}

impl Party {
    /// Takes the platform's word on the caller's answer, after so many messages.
    pub(super) fn set_answer(&mut self, state: ConsentState, message_count: usize) {
        if state != self.consent.state {
            (self.consent.state, self.consent.updated_at) = (state, Some(jiff::Timestamp::now()));
        }
        self.answered_by = Some(AnsweredBy::Platform(message_count));
    }

    /// Whether the caller proved who they are, on a line that the platform does not doubt.
    pub(super) fn is_fully_recognised(&self) -> bool {
        let is_proven = self.recognised.disclosure == Disclosure::Full || (self.is_vouched() && self.identity.has_id());
        is_proven && self.verified.unwrap_or(self.direction == Direction::Inbound)
    }

    pub(super) fn is_vouched(&self) -> bool {
        self.direction.vouches(&self.identity, self.verified)
    }

    /// Its metadata with these changes, in which an empty value removes its key.
    pub(super) fn metadata_with(&self, changes: &BTreeMap<String, String>) -> Result<BTreeMap<String, String>> {
        let mut metadata = self.metadata.clone();
        metadata.extend(
            changes.iter().map(|(key, value)| (key.clone(), crate::call::without_card_data(key, value.clone()))),
        );
        metadata.retain(|_, value| !value.is_empty());
        let bytes: usize = metadata.iter().map(|(key, value)| key.len() + value.len()).sum();
        if metadata.len() > METADATA_PAIRS_MAX || bytes > METADATA_BYTES_MAX {
            let cause = format!("is over the limit of {METADATA_PAIRS_MAX} pairs and {METADATA_BYTES_MAX} bytes");
            return Err(Error::invalid("metadata", cause));
        }
        Ok(metadata)
    }
}
