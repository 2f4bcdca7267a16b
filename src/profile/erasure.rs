//! Erasure asked for during a call: when it is carried out at hang-up, and when a person must review it first.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{CallRecord, Identity, Policy, SpokenErasure};

/// How much of the caller's message a request quotes.
const WORDS_BYTES_MAX: usize = 400;

/// An erasure that was asked for during a call, and left to a person to approve or reject.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct ErasureRequest {
    /// Its id.
    pub id: String,
    /// The call in which it was made.
    pub call_id: String,
    /// When that call ended.
    pub requested_at: Timestamp,
    /// Why it was not carried out at hang-up.
    pub reason: ReviewReason,
    /// What was decided.
    pub state: ErasureRequestState,
    /// When it was decided.
    pub decided_at: Option<Timestamp>,
    /// The person that an approval erases by default. The decision clears this, the name and the words.
    pub caller: Identity,
    /// The name that the caller gave.
    pub name: Option<String>,
    /// What the caller said, unless the storage policy bars it.
    pub words: Option<String>,
}

/// Why an erasure waits for review.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
pub enum ReviewReason {
    /// The words were not a plain order, or something said later cast doubt on them.
    #[default]
    #[strum(to_string = "the words were not a plain order")]
    UnclearWords,
    /// The caller was not fully recognised.
    #[strum(to_string = "the caller was not fully recognised")]
    NotRecognised,
    /// The person's data is restricted, so it may have to be kept.
    #[strum(to_string = "the person's data is restricted")]
    Restricted,
    /// The person's data is under a legal hold.
    #[strum(to_string = "the person's data is under a legal hold")]
    LegalHold,
    /// The platform discarded the call.
    #[strum(to_string = "the call was discarded")]
    Discarded,
    /// The agent sends every spoken request to review.
    #[strum(to_string = "the agent sends every spoken request to review")]
    Policy,
}

/// What was decided about an erasure request.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, strum::Display, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum ErasureRequestState {
    /// It awaits a decision.
    #[default]
    Pending,
    /// The person was erased.
    Approved,
    /// Nobody was erased.
    Rejected,
}

/// What asked for an erasure during a call.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum ErasureCause {
    /// The caller gave a plain order, and did not take it back.
    SpokenOrder,
    /// The caller probably asked for it.
    LikelyRequest,
    /// The platform said that the caller refuses to be remembered.
    PlatformRefusal,
}

/// An erasure that a call asks for as it ends.
#[derive(Debug, Clone)]
pub(crate) struct AskedErasure {
    pub cause: ErasureCause,
    /// The caller proved who they are, on a line that the platform does not doubt.
    pub is_recognised: bool,
    pub is_discarded: bool,
    /// The request to file if it is not carried out.
    pub request: ErasureRequest,
}

impl AskedErasure {
    /// Why it must wait for review, or `None` if it is carried out now.
    pub fn review_reason(&self, policy: &Policy, is_restricted: bool) -> Option<ReviewReason> {
        let is_spoken = self.cause != ErasureCause::PlatformRefusal;
        let reasons = [
            (is_restricted, ReviewReason::Restricted),
            (!self.is_recognised, ReviewReason::NotRecognised),
            (self.cause == ErasureCause::LikelyRequest, ReviewReason::UnclearWords),
            (is_spoken && self.is_discarded, ReviewReason::Discarded),
            (is_spoken && policy.spoken_erasure == SpokenErasure::Review, ReviewReason::Policy),
        ];
        reasons.into_iter().find_map(|(applies, reason)| applies.then_some(reason))
    }
}

impl ErasureRequest {
    /// A request with what a reviewer needs from the call, as far as the policy lets it be stored.
    pub(crate) fn of_call(caller: Identity, words: Option<&str>, record: &CallRecord, policy: &Policy) -> Self {
        let words = words.map(|words| words[..words.floor_char_boundary(WORDS_BYTES_MAX)].to_owned());
        let mut admitted = CallRecord { reason: words, ..record.clone() };
        policy.admit(&mut admitted);
        // If the number is withheld, the caller can only be found by a number or address that they gave as their own.
        let given = admitted.facts.iter().rev().filter_map(Identity::of_fact).fold(Identity::default(), Identity::or);
        let caller = if caller.is_empty() { given } else { caller };
        Self { caller, name: admitted.name().map(str::to_owned), words: admitted.reason, ..Self::default() }
    }

    /// The request after a decision, with all personal data removed.
    pub(crate) fn decided(self, state: ErasureRequestState, now: Timestamp) -> Self {
        Self { state, decided_at: Some(now), caller: Identity::default(), name: None, words: None, ..self }
    }
}
