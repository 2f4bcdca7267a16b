//! The words that tell a caller that they will be remembered.

use super::{Policy, Remember};
use crate::speech::Locale;

/// Goes up whenever a wording changes, so that a stored version always names the words that were spoken.
const REVISION: u32 = 1;

/// The notice in one language. `{days}` stands for the retention.
struct Wording {
    language: &'static str,
    unless_refused: &'static str,
    with_consent: &'static str,
}

const ENGLISH: Wording = Wording {
    language: "en",
    unless_refused: "I am an automated assistant. To help you next time, a summary of this call is kept for {days} \
                     days. You can refuse, or ask to see or delete it, at any time.",
    with_consent: "I am an automated assistant. To help you next time, may I keep a summary of this call for {days} \
                   days? You can change your mind, or ask to see or delete it, at any time.",
};

const FRENCH: Wording = Wording {
    language: "fr",
    unless_refused: "Je suis un assistant automatique. Pour mieux vous aider la prochaine fois, un résumé de cet appel \
                     est conservé {days} jours. Vous pouvez à tout moment refuser, ou demander à le consulter ou à \
                     l'effacer.",
    with_consent: "Je suis un assistant automatique. Pour mieux vous aider la prochaine fois, acceptez-vous qu'un \
                   résumé de cet appel soit conservé {days} jours ? Vous pourrez à tout moment changer d'avis, ou \
                   demander à le consulter ou à l'effacer.",
};

const WORDINGS: [&Wording; 2] = [&ENGLISH, &FRENCH];

/// A notice to speak.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Notice {
    /// The words.
    pub text: String,
    /// What names exactly these words: `1/fr/unless_refused/180`.
    pub version: String,
}

/// The notice for a policy, in English where the language has none. An agent that never remembers needs none.
pub fn notice(policy: &Policy, locale: &Locale) -> Option<Notice> {
    let wording = WORDINGS.into_iter().find(|wording| wording.language == locale.language()).unwrap_or(&ENGLISH);
    let (basis, text) = match policy.remember {
        Remember::UnlessRefused => ("unless_refused", wording.unless_refused),
        Remember::WithConsent => ("with_consent", wording.with_consent),
        Remember::Never => return None,
    };
    let days = policy.retention_days.to_string();
    Some(Notice {
        text: text.replace("{days}", &days),
        version: format!("{REVISION}/{}/{basis}/{days}", wording.language),
    })
}
