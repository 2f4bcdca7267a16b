//! Works out the caller's consent and privacy requests, from what they said and from what the platform stated.

use std::sync::Arc;

use super::LiveCall;
use crate::call::{Delivery, Message, Role};
use crate::profile::{
    self, AskedErasure, CallRecord, ConsentState, ErasureCause, ErasureRequest, Identity, Remember, Spoken,
};
use crate::service::calls::caller::{AnsweredBy, CallerContext};
use crate::speech::{Dialogue, PrivacyRequest, PrivacyWish, Speaker, Utterance};

impl LiveCall {
    /// Whether the caller refuses to be remembered. The call then shows no history and leaves no record.
    pub fn refuses_memory(&self) -> bool {
        self.caller.consent.state == ConsentState::Refused || self.spoken_request().is_some()
    }

    /// Whether it is already known that the call will leave no record.
    pub fn leaves_no_record(&self) -> bool {
        self.is_erased()
            || self.agent.privacy.remember == Remember::Never
            || self.refuses_memory()
            || self.history.as_ref().is_some_and(|history| history.candidates.objection.is_some())
    }

    /// The erasure that the call would request if it ended now with this record.
    pub fn asked_erasure(&self, record: &CallRecord, is_discarded: bool) -> Option<AskedErasure> {
        let spoken = self.spoken_request();
        let is_refused = self.caller.consent.state == ConsentState::Refused;
        let cause = match (self.caller.answered_by, spoken.map(|request| request.wish)) {
            (Some(AnsweredBy::Platform(_)), _) if is_refused => ErasureCause::PlatformRefusal,
            (_, Some(PrivacyWish::Erasure)) => ErasureCause::SpokenOrder,
            (_, Some(PrivacyWish::LikelyErasure)) => ErasureCause::LikelyRequest,
            // Journals written by the first release do not say where a refusal came from.
            (None, None) if is_refused => ErasureCause::LikelyRequest,
            _ => return None,
        };
        let words = spoken.and_then(|request| self.call.message(request.message as usize));
        let recognised = Identity { profile_id: self.caller.recognised.profile_id.clone(), ..Identity::default() };
        let caller = self.caller.identity.clone().or(recognised);
        let request = ErasureRequest::of_call(caller, words.map(|said| &*said.text), record, &self.agent.privacy);
        let is_recognised = self.caller.is_fully_recognised()
            && (cause == ErasureCause::PlatformRefusal || self.is_recognised_person_speaking());
        Some(AskedErasure { cause, is_recognised, is_discarded, request })
    }

    /// The caller's context, with what the conversation shows about the privacy notice and the caller's answer.
    ///
    /// This is only computed when a call is read or ended. So it adds nothing to the cost of a turn, and it takes
    /// account of an interruption that is reported late.
    pub fn caller_with_spoken_consent(&self) -> CallerContext {
        let mut caller = self.caller.clone();
        if self.refuses_memory() && caller.consent.state != ConsentState::Refused {
            (caller.consent.state, caller.answered_by) = (ConsentState::Refused, Some(AnsweredBy::Caller));
        }
        let Some(notice) = profile::notice(&self.agent.privacy, &self.call.setting().locale) else { return caller };
        let consent = &mut caller.consent;
        let took_place = |message: &&Message| message.delivery != Delivery::Withdrawn && !message.text.is_empty();
        let is_speech = |message: &&Message| matches!(message.role, Role::Caller | Role::Agent | Role::HumanAgent);
        let speech: Vec<_> = self.call.messages().filter(took_place).filter(is_speech).collect();
        for (position, message) in speech.iter().enumerate().filter(|(_, message)| message.role != Role::Caller) {
            let spoken = notice.spoken_in(&message.text);
            if spoken == Spoken::No {
                continue;
            }
            consent.notice_version.get_or_insert_with(|| notice.version.clone());
            if spoken == Spoken::Begun || message.delivery == Delivery::Interrupted {
                continue;
            }
            consent.notice_heard = true;
            // The notice must end the message. If another question follows it, a yes answers that question.
            let asks = self.agent.privacy.remember == Remember::WithConsent && spoken == Spoken::Last;
            let answer = speech.get(position + 1).filter(|next| asks && next.role == Role::Caller);
            if consent.state == ConsentState::Unknown && answer.is_some_and(|answer| self.agrees(message, answer)) {
                consent.state = ConsentState::Granted;
            }
        }
        caller
    }

    fn agrees(&self, question: &Message, answer: &Message) -> bool {
        let mut dialogue = Dialogue::new(Arc::new(self.call.setting().clone()));
        dialogue.hear(&Utterance::new(0, Speaker::Agent, &question.text));
        dialogue.hear(&Utterance::new(1, Speaker::Caller, &answer.text)).agrees
    }

    /// The caller's privacy request, unless the platform has stated since then that they agree to be remembered.
    fn spoken_request(&self) -> Option<PrivacyRequest> {
        let overruled_count = match (self.caller.consent.state, self.caller.answered_by) {
            (ConsentState::Granted, Some(AnsweredBy::Platform(message_count))) => message_count,
            _ => 0,
        };
        self.call.privacy_request().filter(|request| request.message as usize >= overruled_count)
    }
}
