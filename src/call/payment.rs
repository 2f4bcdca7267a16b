//! Masking as in a payment, for messages of which it is not known whether a payment was on when they were said.

use std::sync::Arc;

use super::intake::Intake;
use super::{Call, Message, Role, secrets};
use crate::speech::{self, Dialogue, Setting, Speaker, Utterance};

/// The most of a text that [`PaymentMask`] reads as one utterance.
const PIECE_BYTES_MAX: usize = 2048;

impl Call {
    /// Says whether the store may hold more of this call, such as a payment that is on.
    ///
    /// While it may, prompts are masked as in a payment. The call keeps what it hears, in case it proves to be new.
    pub(crate) fn set_blind(&mut self, blind: bool) {
        self.blind = blind;
    }

    /// See [`Self::set_blind`]. Nothing but the prompts of a blind call may leave the process.
    pub(crate) fn is_blind(&self) -> bool {
        self.blind
    }

    /// Whether the call has had a payment, or has masked anything.
    pub(super) fn has_had_secrets(&self) -> bool {
        let is_masked = |message: &Message| {
            let arguments = message.tool_calls.iter().map(|call| &call.arguments);
            message.mask_digits || arguments.chain([&message.text]).any(|text| speech::has_mask(text))
        };
        self.had_payment || self.messages().any(is_masked)
    }

    /// The position before which the new messages of a resent history are masked as in a payment.
    ///
    /// The client has them in clear. If the call has lost them or never saw them, it cannot tell which it would mask.
    pub(super) fn unseen_until(&self, intake: &Intake) -> usize {
        let new = || intake.edits.iter().filter(|(index, _)| *index >= self.history.len());
        let mut since_caller = new().skip_while(|(_, message)| message.role != Role::Caller);
        let was_answered_elsewhere = since_caller.any(|(_, message)| message.role == Role::Agent);
        let is_lost = intake.reset || (self.resumed && self.anchor().is_none());
        if !(is_lost || was_answered_elsewhere) || !self.has_had_secrets() {
            return 0;
        }
        match new().rfind(|(_, message)| !message.role.is_operator()) {
            Some((index, last)) if last.role == Role::Caller => *index,
            _ => usize::MAX,
        }
    }

    /// The call as it would be had a payment been on from its start, before any compaction.
    pub(super) fn masked_copy(&self) -> Self {
        let mut copy = Self::new(self.policy.clone(), self.setting.clone());
        copy.pinned = self.pinned.clone();
        copy.profile.clone_from(&self.profile);
        copy.added_facts = self.added_facts.iter().filter(|fact| fact.message.is_none()).cloned().collect();
        let edits = self.messages().cloned().enumerate().collect();
        copy.place(Intake { edits, masked_until: usize::MAX, ..Intake::default() });
        copy.retrieved.clone_from(&self.retrieved);
        copy
    }
}

/// Masks the texts of a conversation that no call can take in, in their order. They may have any size.
pub(crate) struct PaymentMask {
    dialogue: Dialogue,
    heard: u32,
    /// What has been masked in tool calls, which results may echo.
    words: Vec<String>,
}

impl PaymentMask {
    pub fn new(setting: &Setting) -> Self {
        Self { dialogue: Dialogue::new(Arc::new(setting.clone())), heard: 0, words: Vec::new() }
    }

    /// The text of a message from this role.
    pub fn text(&mut self, role: Role, text: &str) -> String {
        match role.speaker() {
            Some(speaker) => self.speech(speaker, text),
            None if role == Role::Tool => self.tool_data(text, |_| false),
            None => secrets::without_cards(&text.into()).to_string(),
        }
    }

    /// The arguments of a tool call.
    pub fn arguments(&mut self, text: &str) -> String {
        self.tool_data(text, secrets::is_digits)
    }

    fn tool_data(&mut self, text: &str, is_secret: fn(&str) -> bool) -> String {
        let masked = secrets::without_secrets(&secrets::without_cards(&text.into()), is_secret, &mut self.words);
        // Each word costs a pass over every later text.
        self.words.drain(..self.words.len().saturating_sub(32));
        masked.to_string()
    }

    fn speech(&mut self, speaker: Speaker, mut rest: &str) -> String {
        let mut masked = String::with_capacity(rest.len());
        while !rest.is_empty() {
            let head = &rest[..rest.floor_char_boundary(PIECE_BYTES_MAX)];
            let between_words = head.rfind(' ').filter(|_| head.len() < rest.len());
            let (piece, after) = rest.split_at(between_words.map_or(head.len(), |space| space + 1));
            let reading =
                self.dialogue.hear(&Utterance { mask_digits: true, ..Utterance::new(self.heard, speaker, piece) });
            masked.push_str(reading.masked.as_deref().unwrap_or(piece));
            (rest, self.heard) = (after, self.heard.saturating_add(1));
        }
        masked
    }
}

#[cfg(test)]
mod tests {
    use super::super::{Entry, Messages, Policy, Turn, Update};
    use super::*;
    use crate::prompt::ToolCall;
    use crate::speech::Locale;

    fn new_call() -> Call {
        let started_at = "2026-03-10T10:00:00+01:00[Europe/Paris]".parse().unwrap();
        let setting = Setting { locale: Locale::parse("en-GB").unwrap(), started_at, identifiers: Arc::new([]) };
        Call::new(Arc::new(Policy::new(8000)), Arc::new(setting))
    }

    fn replayed(entries: Vec<Entry>) -> Call {
        let mut call = new_call();
        call.replay(entries);
        call
    }

    fn paid() -> Call {
        let mut call = new_call();
        call.hear(vec![Message::new(Role::System, "Be brief."), Message::new(Role::Caller, "Hello")].into()).unwrap();
        for payment in [true, false] {
            call.update(Update { payment: Some(payment), ..Update::default() }).unwrap();
        }
        call
    }

    /// Resends a payment followed by `last`. Returns the prompt, the journal and the facts.
    fn resend(mut call: Call, last: Role) -> String {
        let pay = ToolCall { id: "t1".into(), name: "pay".into(), arguments: r#"{"code":"73914"}"#.into() };
        let history = vec![
            Message::new(Role::Caller, "It is 73914."),
            Message { tool_calls: [pay].into(), ..Message::new(Role::Agent, "I have 73914.") },
            Message::tool_result("t1", "73914 accepted"),
            Message::new(last, "The contract number is 483920."),
        ];
        let outcome = call.turn(Turn { messages: Messages::Resent(history), ..Turn::default() }).unwrap();
        format!("{:?}", (outcome.prompt, call.take_changes(), call.facts().collect::<Vec<_>>()))
    }

    #[test]
    fn history_that_a_call_has_lost_is_masked_if_it_has_had_secrets() {
        let mut told_a_pin = new_call();
        told_a_pin.hear(vec![Message::new(Role::Caller, "My PIN is 4821.")].into()).unwrap();
        let resumed = replayed(paid().protections());
        for (case, call) in [
            ("reset", paid()),
            ("reloaded", replayed(paid().snapshot())),
            ("resumed and reloaded", replayed(resumed.snapshot())),
            ("resumed twice", replayed(resumed.protections())),
            ("resumed", resumed),
            ("resumed after a PIN", replayed(told_a_pin.protections())),
        ] {
            let (turn, report) = (resend(call.clone(), Role::Caller), resend(call.clone(), Role::Agent));
            assert!(!call.in_payment() && !turn.contains("73914") && turn.contains("483920"), "{case}: {turn}");
            assert!(!report.contains("73914") && !report.contains("483920"), "{case}: {report}");
        }
    }

    #[test]
    fn a_call_without_secrets_reads_resent_history_as_it_is() {
        assert!(resend(replayed(new_call().protections()), Role::Caller).contains("It is 73914."));
    }

    #[test]
    fn protections_keep_the_leading_messages_and_nothing_that_was_said() {
        let resumed = replayed(paid().protections());
        assert_eq!(resumed.messages().map(|message| &*message.text).collect::<Vec<_>>(), ["Be brief."]);
    }
}
