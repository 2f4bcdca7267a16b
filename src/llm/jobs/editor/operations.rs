//! The checks on a model's operations. Each is checked alone, so a bad one costs only itself.

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::request::ADDED_KINDS;
use crate::llm::jobs::grounding::Evidence;
use crate::review::{Operation, Retirement, Review};
use crate::speech::{Fact, Kind, Owner, Source};
use crate::summary::Author;

const PURPOSE_CHARACTERS_MAX: usize = 80;

#[derive(Deserialize)]
struct Retire {
    fact: usize,
    #[serde(rename = "as")]
    cause: Retirement,
    line: u32,
}

#[derive(Deserialize)]
struct Describe {
    fact: usize,
    #[serde(flatten)]
    meaning: Meaning,
}

#[derive(Deserialize)]
struct Add {
    kind: Kind,
    value: String,
    line: u32,
    #[serde(flatten)]
    meaning: Meaning,
}

#[derive(Deserialize)]
struct SetField {
    path: String,
    value: Value,
    line: u32,
}

#[derive(Deserialize)]
struct Meaning {
    #[serde(default)]
    purpose: String,
    owner: Option<Owner>,
}

/// The operations of a reply that pass the checks.
pub fn read(reply: &Value, review: &Review, evidence: &Evidence) -> Vec<Operation> {
    let checker = Checker { review, evidence };
    let described = items(&reply["describe"]).filter_map(|item| checker.describe(item));
    let retired = items(&reply["retire"]).filter_map(|item| checker.retire(item));
    // Servers that enforce no schema sometimes name this list after the request.
    let added = items(&reply["add"]).chain(items(&reply["facts"])).filter_map(|item| checker.add(item));
    let filled = items(&reply["fields"]).filter_map(|item| checker.set_field(item));
    described.chain(retired).chain(added).chain(filled).collect()
}

/// The items of a list that have the expected shape.
pub fn items<T: DeserializeOwned>(list: &Value) -> impl Iterator<Item = T> {
    list.as_array().into_iter().flatten().filter_map(|item| T::deserialize(item).ok())
}

pub fn is_question(text: &str) -> bool {
    text.trim_end_matches(|c: char| !c.is_alphanumeric() && c != '?').ends_with('?')
}

struct Checker<'a> {
    review: &'a Review,
    evidence: &'a Evidence,
}

impl Checker<'_> {
    fn describe(&self, Describe { fact, meaning }: Describe) -> Option<Operation> {
        let known = self.review.facts.get(fact)?;
        let purpose = self.purpose(&meaning).filter(|purpose| known.purpose.as_ref() != Some(purpose));
        let owner = meaning.owner.filter(|owner| *owner != known.owner && *owner != Owner::Unknown);
        (purpose.is_some() || owner.is_some()).then_some(Operation::Describe { fact, purpose, owner })
    }

    fn retire(&self, Retire { fact, cause, line }: Retire) -> Option<Operation> {
        self.review.facts.get(fact)?;
        self.was_shown(line).then_some(Operation::Retire { fact, cause, line })
    }

    /// Whether the model was shown this line, or a fact from it.
    fn was_shown(&self, line: u32) -> bool {
        self.review.line(line).is_some() || self.review.facts.iter().any(|fact| fact.message == Some(line))
    }

    fn add(&self, Add { kind, value, line, meaning }: Add) -> Option<Operation> {
        let source = match (self.review.line(line)?.author, kind) {
            (Author::Caller, _) => Source::Caller,
            (Author::System, _) | (_, Kind::Sentiment) => return None,
            (Author::Agent | Author::HumanAgent, _) => Source::Agent,
            (Author::Tool, _) => Source::Tool,
        };
        let value = value.trim();
        let is_sound = match kind {
            Kind::Sentiment => matches!(value, "positive" | "neutral" | "negative"),
            Kind::Problem | Kind::Decision | Kind::Commitment | Kind::Preference => {
                !is_question(value) && self.evidence.check(value).is_ok()
            }
            _ => ADDED_KINDS.contains(&kind) && self.evidence.holds_value(value, kind.into()),
        };
        // A fact of the kind `name` is always the caller's.
        let kind = if (kind, meaning.owner) == (Kind::Name, Some(Owner::Other)) { Kind::Person } else { kind };
        let fact = Fact {
            message: Some(line),
            purpose: self.purpose(&meaning),
            owner: meaning.owner.unwrap_or_default(),
            ..Fact::new(kind, value, source)
        };
        is_sound.then_some(Operation::Add(fact))
    }

    fn set_field(&self, SetField { path, value, line }: SetField) -> Option<Operation> {
        let field = self.review.fields.iter().find(|field| field.path == path)?;
        self.was_shown(line).then_some(())?;
        let value = match value {
            Value::String(text) if text.trim().is_empty() => Value::Null,
            Value::String(text) if !takes_text(&field.schema, &text) => {
                serde_json::from_str(&text).unwrap_or(Value::String(text))
            }
            value => value,
        };
        (value != field.value && self.holds(&value, &field.schema)).then_some(Operation::SetField { path, value, line })
    }

    /// Whether the call holds every part of a field's value. A choice from the schema's own list is a reading of the
    /// call, and need not be in its words.
    fn holds(&self, value: &Value, schema: &Value) -> bool {
        match value {
            _ if schema["enum"].is_array() => true,
            Value::Null | Value::Bool(_) => true,
            // People count one thing, or none, without a number.
            Value::Number(number) => {
                matches!(number.as_u64(), Some(0 | 1)) || self.evidence.supports(&number.to_string())
            }
            Value::String(text) => match schema["format"].as_str() {
                Some(format) => self.evidence.holds_value(text, format),
                None => self.evidence.check(text).is_ok(),
            },
            Value::Array(values) => values.iter().all(|value| self.holds(value, &schema["items"])),
            Value::Object(members) => {
                members.iter().all(|(name, value)| self.holds(value, &schema["properties"][name]))
            }
        }
    }

    fn purpose(&self, meaning: &Meaning) -> Option<String> {
        let purpose = meaning.purpose.trim();
        (purpose.chars().count() <= PURPOSE_CHARACTERS_MAX && self.evidence.check(purpose).is_ok())
            .then(|| purpose.to_owned())
    }
}

fn takes_text(schema: &Value, text: &str) -> bool {
    schema["type"] == "string" || schema["enum"].as_array().is_some_and(|choices| choices.iter().any(|it| it == text))
}
