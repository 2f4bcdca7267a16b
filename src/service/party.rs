//! What a call knows of its caller and of itself, beside the conversation.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Error, Result};
use crate::profile::{Consent, Direction, Identity, Recognised};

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
}

impl Party {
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
