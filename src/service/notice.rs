//! Whether the notice was heard, and agreed to, as the conversation itself shows.
//!
//! This is worked out when a call is read or ended, so that it costs a turn nothing and follows a late barge-in.

use std::sync::Arc;

use super::live::Live;
use super::{AnsweredBy, Party};
use crate::call::{Delivery, Message, Role};
use crate::profile::{self, ConsentState, Remember, Spoken};
use crate::speech::{Dialogue, Speaker, Utterance};

impl Live {
    /// Who is on the line, with what the messages add to the consent that the platform stated.
    pub fn party_now(&self) -> Party {
        let mut party = self.party.clone();
        if self.refuses_memory() && party.consent.state != ConsentState::Refused {
            (party.consent.state, party.answered_by) = (ConsentState::Refused, Some(AnsweredBy::Caller));
        }
        let Some(notice) = profile::notice(&self.agent.privacy, &self.call.setting().locale) else { return party };
        let consent = &mut party.consent;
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
            // After any other question, a yes answers that one.
            let asks = self.agent.privacy.remember == Remember::WithConsent && spoken == Spoken::Last;
            let answer = speech.get(position + 1).filter(|next| asks && next.role == Role::Caller);
            if consent.state == ConsentState::Unknown && answer.is_some_and(|answer| self.agrees(message, answer)) {
                consent.state = ConsentState::Granted;
            }
        }
        party
    }

    fn agrees(&self, question: &Message, answer: &Message) -> bool {
        let mut dialogue = Dialogue::new(Arc::new(self.call.setting().clone()));
        dialogue.hear(&Utterance::new(0, Speaker::Agent, &question.text));
        dialogue.hear(&Utterance::new(1, Speaker::Caller, &answer.text)).agrees
    }
}
