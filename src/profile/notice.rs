//! The words that tell a caller that they will be remembered.

use serde::Deserialize;

use super::{Policy, Remember, names};
use crate::speech::{Locale, Translated};

/// Goes up whenever a wording changes, so that a stored version always names the words that were spoken.
const REVISION: u32 = 1;

/// Enough to reach into the second sentence, since the first may be any bot's greeting.
const OPENING_LETTERS: usize = 40;

/// The longest retention, spelt out.
const DAYS_LETTERS_MAX: usize = 48;

/// The notice in one language. `{days}` stands for the retention.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Wording {
    unless_refused: String,
    with_consent: String,
}

static WORDINGS: Translated<Wording> = Translated::new(|files| files.notice);

/// A notice to speak.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Notice {
    /// The words.
    pub text: String,
    /// What names exactly these words: `1/fr/unless_refused/180`.
    pub version: String,
    /// The letters before the days, and those after.
    letters: [String; 2],
}

/// How much of a notice a text holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Spoken {
    /// Too little to tell it from a greeting.
    No,
    /// Its opening.
    Begun,
    /// All of it, and then something else.
    Whole,
    /// All of it, with nothing after.
    Last,
}

impl Notice {
    /// Looks for it in an agent's words, whatever their case and punctuation, and however the days are written.
    pub fn spoken_in(&self, text: &str) -> Spoken {
        let (text, [before, after]) = (names::squash(text), &self.letters);
        let rest = text.split_once(before).and_then(|(_, rest)| rest.split_once(after));
        match rest.filter(|(days, _)| days.len() <= DAYS_LETTERS_MAX) {
            Some((_, "")) => Spoken::Last,
            Some(_) => Spoken::Whole,
            None if text.contains(before.get(..OPENING_LETTERS).unwrap_or(before)) => Spoken::Begun,
            None => Spoken::No,
        }
    }
}

/// The notice for a policy, in English where the language has none. An agent that never remembers needs none.
pub fn notice(policy: &Policy, locale: &Locale) -> Option<Notice> {
    let wording = WORDINGS.of(locale);
    let (basis, text) = match policy.remember {
        Remember::UnlessRefused => ("unless_refused", &wording.unless_refused),
        Remember::WithConsent => ("with_consent", &wording.with_consent),
        Remember::Never => return None,
    };
    let days = policy.retention_days.to_string();
    Some(Notice {
        text: text.replace("{days}", &days),
        version: format!("{REVISION}/{}/{basis}/{days}", locale.wording_language()),
        letters: <[_; 2]>::from(text.split_once("{days}")?).map(names::squash),
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_language_has_both_notices() {
        super::WORDINGS.assert_valid();
    }
}
