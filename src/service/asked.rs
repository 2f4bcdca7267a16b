//! What a call asks about its caller's data, by the caller's words or the platform's.

use super::live::Live;
use super::party::AnsweredBy;
use crate::profile::{AskedErasure, CallRecord, ConsentState, ErasureCause, ErasureRequest, Identity};
use crate::speech::{PrivacyRequest, PrivacyWish};

impl Live {
    /// Whether the call is to leave no record, and to be shown none.
    pub fn refuses_memory(&self) -> bool {
        self.party.consent.state == ConsentState::Refused || self.spoken_request().is_some()
    }

    /// The erasure that the call asks for, if it ends now with this record.
    pub fn asked_erasure(&self, record: &CallRecord, is_discarded: bool) -> Option<AskedErasure> {
        let spoken = self.spoken_request();
        let is_refused = self.party.consent.state == ConsentState::Refused;
        let cause = match (self.party.answered_by, spoken.map(|request| request.wish)) {
            (Some(AnsweredBy::Platform(_)), _) if is_refused => ErasureCause::PlatformRefusal,
            (_, Some(PrivacyWish::Erasure)) => ErasureCause::SpokenOrder,
            (_, Some(PrivacyWish::LikelyErasure)) => ErasureCause::LikelyRequest,
            // Journals of version 1 do not say where a refusal came from.
            (None, None) if is_refused => ErasureCause::LikelyRequest,
            _ => return None,
        };
        let words = spoken.and_then(|request| self.call.message(request.message as usize));
        let recognised = Identity { profile_id: self.party.recognised.profile_id.clone(), ..Identity::default() };
        let caller = self.party.identity.clone().or(recognised);
        let request = ErasureRequest::of_call(caller, words.map(|said| &*said.text), record, &self.agent.privacy);
        Some(AskedErasure { cause, is_recognised: self.party.is_fully_recognised(), is_discarded, request })
    }

    /// What the caller asked for, unless the platform has said since that they agree to be remembered.
    fn spoken_request(&self) -> Option<PrivacyRequest> {
        let overruled = match (self.party.consent.state, self.party.answered_by) {
            (ConsentState::Granted, Some(AnsweredBy::Platform(message_count))) => message_count,
            _ => 0,
        };
        self.call.privacy_request().filter(|request| request.message as usize >= overruled)
    }
}
