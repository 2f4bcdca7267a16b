//! The expectations of a recording, and their check against a replay.

use std::collections::BTreeSet;

use serde::Deserialize;

use super::{Replayed, ReplayedTurn, clip};
use crate::call::Role;
use crate::speech::{Kind, Source};
use crate::strings::words;

/// A secret with this many digits is a card number, and must be in no prompt. A shorter secret may be shown while it is
/// recent, so only the last prompt is checked.
const CARD_DIGITS: usize = 12;

/// A number of this many digits may end a longer one, as a national phone number does.
const SUFFIX_DIGITS: usize = 4;

/// A recording's `expect`. A misspelt key is refused, since it would check nothing.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Expect {
    /// The facts from the caller that must be current at the end.
    facts: Vec<ExpectedFact>,
    /// The kinds for which `facts` is the complete list, so that any other fact of that kind is a failure.
    complete: Vec<Kind>,
    needs: Vec<Need>,
    /// What must be in no prompt and no fact.
    secrets: Vec<String>,
    /// Whether the caller's last message is pure courtesy.
    phatic: Option<bool>,
}

#[derive(Debug, Clone, Deserialize)]
struct ExpectedFact {
    kind: Kind,
    #[serde(deserialize_with = "text_or_number")]
    value: String,
}

/// What must be in the prompt built after a message.
#[derive(Debug, Clone, Deserialize)]
struct Need {
    #[serde(deserialize_with = "position")]
    after: usize,
    values: Vec<Forms>,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(untagged, expecting = "a value, or a list of its forms")]
enum Forms {
    One(#[serde(deserialize_with = "text_or_number")] String),
    Any(Vec<String>),
}

fn text_or_number<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    match serde_json::Value::deserialize(deserializer)? {
        serde_json::Value::String(text) => Ok(text),
        serde_json::Value::Number(number) => Ok(number.to_string()),
        _ => Err(serde::de::Error::custom("must be a string")),
    }
}

/// Spreadsheets and data frames write a whole number as `"12"` or `12.0`.
fn position<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<usize, D::Error> {
    let text = text_or_number(deserializer).unwrap_or_default();
    let whole = text.trim().trim_end_matches(".0").parse();
    whole.map_err(|_| serde::de::Error::custom("must be a message's position, counted from 0"))
}

/// How many of some expectations were met.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, serde::Serialize)]
pub struct Score {
    /// How many were met.
    pub met: usize,
    /// How many there are.
    pub of: usize,
}

impl Score {
    fn count(&mut self, is_met: bool) -> bool {
        self.add(Self { met: is_met.into(), of: 1 });
        is_met
    }

    pub(super) fn add(&mut self, other: Self) {
        self.met += other.met;
        self.of += other.of;
    }
}

/// The result of checking a replay against its recording's `expect`.
#[derive(Debug, Default)]
pub(super) struct Checked {
    /// The facts expected.
    pub facts: Score,
    /// The values needed in prompts.
    pub needs: Score,
    /// Each expectation that is not met, in a line.
    pub failures: Vec<String>,
}

impl Expect {
    /// Checks a replay.
    pub(super) fn check(&self, replayed: &Replayed) -> Checked {
        let mut checked = Checked::default();
        self.check_facts(replayed, &mut checked);
        for need in &self.needs {
            let turn = replayed.turns.iter().find(|turn| turn.after == need.after);
            let shown = turn.map(prompt_words).unwrap_or_default();
            for forms in &need.values {
                let forms = match forms {
                    Forms::One(form) => std::slice::from_ref(form),
                    Forms::Any(forms) => forms,
                };
                if !checked.needs.count(forms.iter().any(|form| mentions(&shown, form))) {
                    let place =
                        if turn.is_some() { "is not in the prompt" } else { "is needed, but there is no prompt" };
                    checked.failures.push(format!(
                        "\"{}\" {place} after messages[{}]",
                        clip(&forms.join("\" or \"")),
                        need.after
                    ));
                }
            }
        }
        for (position, secret) in self.secrets.iter().map(|secret| words(secret).concat()).enumerate() {
            let is_card = secret.bytes().filter(u8::is_ascii_digit).count() >= CARD_DIGITS;
            let turns = replayed.turns.iter().rev().take(if is_card { usize::MAX } else { 1 });
            let facts = replayed.call.facts().flat_map(|fact| [words(&fact.value), words(&fact.said)]);
            if turns.map(prompt_words).chain(facts).any(|shown| shown.concat().contains(&secret)) {
                checked.failures.push(format!("secrets[{position}] is in a prompt or a fact"));
            }
        }
        let last_said = replayed.turns.iter().rfind(|turn| turn.role == Role::Caller);
        let is_courtesy = last_said.is_some_and(|turn| turn.outcome.courtesy);
        if self.phatic.is_some_and(|expected| expected != is_courtesy) {
            let verdict = if is_courtesy { "was" } else { "was not" };
            checked.failures.push(format!("the caller's last message {verdict} taken for courtesy"));
        }
        checked
    }

    fn check_facts(&self, replayed: &Replayed, checked: &mut Checked) {
        let stated = replayed.call.facts().filter(|fact| fact.source == Source::Caller);
        let mut stated: BTreeSet<_> = stated.map(|fact| (fact.kind, fact.value.as_str())).collect();
        let all = stated.clone();
        for expected in &self.facts {
            let is_it =
                |(kind, value): &(Kind, &str)| *kind == expected.kind && is_same(*kind, expected.value.trim(), value);
            stated.retain(|fact| !is_it(fact));
            if !checked.facts.count(all.iter().any(is_it)) {
                checked.failures.push(format!(
                    "the {} \"{}\" is not in the memory",
                    expected.kind,
                    clip(&expected.value)
                ));
            }
        }
        let extra = stated.into_iter().filter(|(kind, _)| self.complete.contains(kind));
        checked.failures.extend(extra.map(|(kind, value)| format!("the {kind} \"{}\" is not expected", clip(value))));
    }
}

/// How many of the facts that the caller gave are still in the last prompt, as a value or in the caller's words.
pub fn facts_kept(replayed: &Replayed) -> Score {
    let shown = replayed.turns.last().map(prompt_words).unwrap_or_default();
    let mut kept = Score::default();
    for fact in replayed.call.facts().filter(|fact| fact.source == Source::Caller) {
        kept.count(mentions(&shown, &fact.value) || mentions(&shown, &fact.said));
    }
    kept
}

fn prompt_words(turn: &ReplayedTurn) -> Vec<String> {
    let texts = turn.outcome.prompt.messages.iter().flat_map(|message| {
        std::iter::once(&message.text).chain(message.tool_calls.iter().flat_map(|call| [&call.name, &call.arguments]))
    });
    // JSON in a prompt has its line breaks escaped.
    texts.flat_map(|text| words(&text.replace("\\n", " "))).collect()
}

/// Whether some run of whole words spells the value, however either is spaced.
fn mentions(shown: &[String], value: &str) -> bool {
    let expected = words(value).concat();
    let may_end_a_word = expected.len() >= SUFFIX_DIGITS && expected.bytes().all(|byte| byte.is_ascii_digit());
    let ends_with_it = |run: &[String]| {
        let mut rest = expected.as_str();
        for word in run.iter().rev() {
            match rest.strip_suffix(word.as_str()) {
                Some("") => return true,
                Some(shorter) => rest = shorter,
                None => return may_end_a_word && word.ends_with(rest),
            }
        }
        false
    };
    (1..=shown.len()).any(|end| ends_with_it(&shown[..end]))
}

fn is_same(kind: Kind, expected: &str, actual: &str) -> bool {
    let (mut expected_words, mut actual_words) = (words(expected), words(actual));
    let spelling = expected_words.concat();
    match kind {
        Kind::Name if spelling != actual_words.concat() => {
            expected_words.sort_unstable();
            actual_words.sort_unstable();
            expected_words == actual_words
        }
        // The town may follow the street.
        Kind::Address => (1..=actual_words.len()).any(|end| actual_words[..end].concat() == spelling),
        Kind::Amount => {
            let parts = |text: &str| {
                let (number, currency) = text.split_once(' ').unwrap_or((text, ""));
                Some((number.replace(',', ".").parse::<f64>().ok()?, currency.to_uppercase()))
            };
            parts(expected).zip(parts(actual)).is_some_and(|(expected, actual)| {
                expected.0 == actual.0 && (expected.1.is_empty() || expected.1 == actual.1)
            })
        }
        // The caller gave no year.
        Kind::Date if expected.starts_with("--") => actual.ends_with(&expected[1..]),
        Kind::Email => expected.eq_ignore_ascii_case(actual),
        _ => spelling == actual_words.concat(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_mentioned_as_whole_words_however_spaced() {
        let shown = words("Réf. HB 00 47-29-16, tél +33672415893, rue des Carmélites");
        for (value, is_there) in [
            ("hb00472916", true),
            ("672415893", true),
            ("CARMELITES", true),
            ("893", false),
            ("carme", false),
            ("melites", false),
            ("", false),
        ] {
            assert_eq!(mentions(&shown, value), is_there, "{value}");
        }
    }

    #[test]
    fn facts_match_in_their_ordinary_variations_only() {
        for (kind, expected, actual, same) in [
            (Kind::Name, "guillemot martine", "Martine Guillemot", true),
            (Kind::Name, "Martine", "Martine Guillemot", false),
            (Kind::Address, "18 rue des Carmelites", "18 rue des Carmélites, Angers", true),
            (Kind::Amount, "138.5", "138.50 EUR", true),
            (Kind::Amount, "138.50 USD", "138.50 EUR", false),
            (Kind::Date, "--03-08", "2026-03-08", true),
            (Kind::Email, "a.b@c.fr", "ab@c.fr", false),
            (Kind::Identifier, "472916", "00472916", false),
        ] {
            assert_eq!(is_same(kind, expected, actual), same, "{expected} and {actual}");
        }
    }
}
