//! Keeps card data and secrets out of the journal, the facts and the prompts.
//!
//! `speech::mask` finds them in spoken words. This module masks tool data and other text, and `history::redact` applies
//! it to each stored message.

mod payment_mask;
mod recent;
mod text;

use std::sync::Arc;

pub(crate) use payment_mask::PaymentMask;
pub use recent::{RECENT_MESSAGES, RecentSecrets, is_recent};
pub use text::{MASK, is_digits, without_cards, without_secrets, without_words};

use super::{Call, Message, Role};
use crate::speech;

impl Call {
    /// Marks the call as blind: the store has not answered, and may know more than this copy, such as that a payment is
    /// in progress.
    ///
    /// A blind call masks its prompts as if in a payment. It still stores messages normally, in case it turns out to be
    /// a new call.
    pub(crate) fn set_blind(&mut self, blind: bool) {
        self.blind = blind;
    }

    /// See [`Self::set_blind`]. Nothing but the prompts of a blind call may leave the process.
    pub(crate) fn is_blind(&self) -> bool {
        self.blind
    }

    /// Whether the call has had a payment, or has masked anything.
    pub(crate) fn has_had_secrets(&self) -> bool {
        let is_masked = |message: &Message| {
            let arguments = message.tool_calls.iter().map(|call| &call.arguments);
            message.mask_digits || arguments.chain([&message.text]).any(|text| speech::has_mask(text))
        };
        self.had_payment || self.messages().any(is_masked)
    }
}

/// Masks the card numbers in a message's tool calls or result. Spoken text is masked later, when it is analysed.
pub fn mask_tool_cards(message: &mut Message) {
    for call in &mut message.tool_calls {
        mask_field(&mut call.arguments, without_cards, &mut message.reasoning);
    }
    if message.role == Role::Tool {
        message.text = without_cards(&message.text);
    }
}

/// Masks one field of a message. If that changes it, the model's reasoning is dropped, because it may quote the field.
pub fn mask_field<T>(text: &mut Arc<str>, mask: impl FnOnce(&Arc<str>) -> Arc<str>, reasoning: &mut Option<T>) {
    let masked = mask(text);
    reasoning.take_if(|_| masked != *text);
    *text = masked;
}

/// Masks the card data in a value. A label such as `cvv` is enough to mask the whole value.
pub fn without_card_data(label: &str, value: String) -> String {
    let labelled = || speech::mask_cards(&serde_json::json!({ label: value }).to_string());
    speech::mask_cards(&value).or_else(|| labelled().map(|_| MASK.to_owned())).unwrap_or(value)
}

#[cfg(test)]
mod tests {
    use super::super::{Entry, Messages, Policy, Turn, Update};
    use super::*;
    use crate::prompt::ToolCall;
    use crate::speech::{Locale, Setting};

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
        call.ingest(vec![Message::new(Role::System, "Be brief."), Message::new(Role::Caller, "Hello")].into()).unwrap();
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
        told_a_pin.ingest(vec![Message::new(Role::Caller, "My PIN is 4821.")].into()).unwrap();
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
