//! What a call knows about its caller, apart from the conversation.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::profile::{Consent, ConsentState, Direction, Disclosure, Identity, Recognised};
use crate::service::{Error, Result};

const METADATA_PAIRS_MAX: usize = 64;
const METADATA_BYTES_MAX: usize = 8 << 10;

/// Who the caller is, what they agreed to, and the circumstances of their call.
///
/// This is stored in the journal: fields may be added, but never renamed or changed.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct CallerContext {
    /// The identifiers that the platform gave.
    pub identity: Identity,
    /// Whether the platform has verified the caller's identity. `None` if it did not say.
    pub verified: Option<bool>,
    /// Who placed the call.
    pub direction: Direction,
    /// The time zone that the platform gave.
    pub time_zone: Option<String>,
    /// The time that spoken dates are relative to, if it is not the start of the call.
    pub reference_time: Option<jiff::Timestamp>,
    /// The call that this one continues.
    pub previous_call_id: Option<String>,
    /// The client's own keys and values.
    pub metadata: BTreeMap<String, String>,
    /// The privacy notice that the caller was given, and their answer.
    pub consent: Consent,
    /// Who the caller was recognised as.
    pub recognised: Recognised,
    /// Where the answer in `consent` comes from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub answered_by: Option<AnsweredBy>,
}

/// Where a caller's consent or refusal comes from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AnsweredBy {
    /// The platform stated it when the call had this many messages. A consent overrules any privacy request that the
    /// caller made in those messages.
    Platform(usize),
    /// The caller said it in the conversation.
    Caller,
}

impl CallerContext {
    /// Records a consent or a refusal that the platform stated when the call had `message_count` messages.
    pub(super) fn set_platform_answer(&mut self, state: ConsentState, message_count: usize) {
        if state != self.consent.state {
            (self.consent.state, self.consent.updated_at) = (state, Some(jiff::Timestamp::now()));
        }
        self.answered_by = Some(AnsweredBy::Platform(message_count));
    }

    /// Whether the caller has proved who they are, and the platform has no reason to doubt it.
    pub(super) fn is_fully_recognised(&self) -> bool {
        let is_proven = self.recognised.disclosure == Disclosure::Full || (self.is_vouched() && self.identity.has_id());
        is_proven && self.verified.unwrap_or(self.direction == Direction::Inbound)
    }

    /// Whether the platform vouches for the caller's identity.
    pub(in crate::service) fn is_vouched(&self) -> bool {
        self.direction.vouches(&self.identity, self.verified)
    }

    /// Returns the metadata with these changes applied. An empty value removes its key.
    pub(in crate::service) fn metadata_with(
        &self,
        changes: &BTreeMap<String, String>,
    ) -> Result<BTreeMap<String, String>> {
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
