//! The editor's instructions, input and schema. They depend on the call alone, so the same call gives the same bytes.

use std::sync::LazyLock;

use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::llm::jobs::job::{Job, list, object, one_of, text};
use crate::profile::OpenItem;
use crate::review::{Field, Review};
use crate::speech::{Fact, Kind, Owner};
use crate::summary::Summary;

/// How many words a model is allowed for 100 tokens. Notes are dense with numbers and names, which cost up to 1.8
/// tokens a word in French.
const WORDS_PER_100_TOKENS: u32 = 54;

const RECORD_TOKENS: u32 = 1000;
const OPERATIONS_TOKENS_BASE: u32 = 300;
const OPERATION_TOKENS: u32 = 24;

/// The kinds of fact that a model may add.
pub const ADDED_KINDS: [Kind; 15] = [
    Kind::Name,
    Kind::Phone,
    Kind::Email,
    Kind::Address,
    Kind::Postcode,
    Kind::Identifier,
    Kind::BirthDate,
    Kind::Date,
    Kind::Time,
    Kind::Amount,
    Kind::Preference,
    Kind::Problem,
    Kind::Decision,
    Kind::Commitment,
    Kind::Sentiment,
];

/// What the editor is asked for besides its operations.
#[derive(Debug, Clone, Copy)]
pub enum Task<'a> {
    /// The notes that replace the transcript.
    Notes { tokens_max: u32 },
    /// The record of a call that is over.
    Record { with_health: bool, open: &'a [OpenItem] },
    /// Nothing more. To enrich is to add problems, decisions and commitments too.
    Review { enrich: bool },
}

/// Why notes are asked for again.
#[derive(Debug, Clone, Copy)]
pub enum Fault {
    TooLong,
    Forgetful,
}

#[derive(Default, Deserialize)]
struct Instructions {
    role: String,
    notes: String,
    record: String,
    earlier: String,
    no_health: String,
    review: String,
    edits: String,
    enrich: String,
    fields: String,
    formats: String,
    too_long: String,
    forgetful: String,
}

static INSTRUCTIONS: LazyLock<Instructions> =
    LazyLock::new(|| toml::from_str(include_str!("instructions.toml")).unwrap_or_default());

pub fn job(review: &Review, task: Task<'_>) -> Job {
    let words = &*INSTRUCTIONS;
    let (name, asked, mut properties, tokens) = match task {
        Task::Notes { tokens_max } => ("summary", with_words(&words.notes, tokens_max), notes_schema(), tokens_max),
        Task::Record { with_health, open } => {
            let earlier = (!open.is_empty()).then_some(words.earlier.as_str());
            let no_health = (!with_health).then_some(words.no_health.as_str());
            let asked: Vec<_> = [words.record.as_str()].into_iter().chain(earlier).chain(no_health).collect();
            ("call_record", asked.join("\n"), record_schema(!open.is_empty()), RECORD_TOKENS)
        }
        Task::Review { .. } => ("facts", words.review.clone(), json!({}), 0),
    };
    let role = words.role.replace("{language}", review.locale.tag());
    let mut parts = vec![role.as_str(), "", &asked, "", &words.edits];
    parts.extend(matches!(task, Task::Review { enrich: true }).then_some(words.enrich.as_str()));
    parts.extend((!review.fields.is_empty()).then_some(words.fields.as_str()));
    parts.push(&words.formats);

    let (number, owner) = (json!({ "type": "integer" }), one_of(["caller", "former", "other", "unknown"]));
    let cause = one_of(["replaced", "withdrawn", "noise", "done"]);
    let kind = one_of(ADDED_KINDS.map(<&str>::from));
    properties["retire"] = list(object(json!({ "fact": number, "as": cause, "line": number })));
    properties["describe"] = list(object(json!({ "fact": number, "purpose": text(), "owner": owner })));
    properties["add"] =
        list(object(json!({ "kind": kind, "value": text(), "purpose": text(), "owner": owner, "line": number })));
    if !review.fields.is_empty() {
        properties["fields"] = list(object(json!({ "path": text(), "value": text(), "line": number })));
    }
    let operations = OPERATIONS_TOKENS_BASE + OPERATION_TOKENS * (review.facts.len() + review.fields.len()) as u32;
    let mut input = input(review);
    if let Task::Record { open: open @ [_, ..], .. } = task {
        input["open_before"] = open.iter().enumerate().map(|(id, open)| open_item(id, open)).collect();
    }
    Job::new(name, parts.join("\n"), &input, object(properties), tokens.saturating_add(operations))
}

/// The same exchange, continued by a request for better notes.
pub fn retry(first: Job, notes: &Summary, fault: Fault, tokens_max: u32) -> Job {
    let request = match fault {
        // The first count was too generous for this model's style.
        Fault::TooLong => with_words(&INSTRUCTIONS.too_long, tokens_max - tokens_max / 8),
        Fault::Forgetful => with_words(&INSTRUCTIONS.forgetful, tokens_max),
    };
    let reply = json!({ "reason": notes.reason, "notes": notes.information });
    first.continued(&reply, request, object(notes_schema()), tokens_max)
}

fn with_words(template: &str, tokens_max: u32) -> String {
    template.replace("{words}", &(tokens_max.saturating_mul(WORDS_PER_100_TOKENS) / 100).to_string())
}

fn notes_schema() -> Value {
    json!({ "reason": text(), "notes": list(text()) })
}

fn record_schema(has_open_items: bool) -> Value {
    let follow_up = object(json!({ "text": text(), "by": one_of(["agent", "caller"]), "due": text() }));
    let mut properties = json!({
        "reason": text(), "decisions": list(text()), "follow_ups": list(follow_up),
        "appointments": list(object(json!({ "text": text(), "due": text() }))),
        "satisfaction": one_of(["positive", "neutral", "negative", "unknown"]),
    });
    if has_open_items {
        let (number, outcome) = (json!({ "type": "integer" }), one_of(["done", "replaced", "dropped"]));
        properties["closed"] = list(object(json!({ "id": number, "as": outcome, "line": number })));
    }
    properties
}

fn open_item(id: usize, OpenItem { item, reason, .. }: &OpenItem) -> Value {
    without_blanks(json!({ "id": id, "text": item.text, "by": item.source, "due": item.due, "call_reason": reason }))
}

fn input(review: &Review) -> Value {
    without_blanks(json!({
        "today": format!("{:?} {}", review.date.weekday(), review.date),
        "earlier_summary": without_blanks(json!(review.summary)),
        "transcript": review.transcript,
        "later": review.later,
        "memory": Vec::from_iter(review.facts.iter().enumerate().map(|(id, fact)| entry(id, fact, review))),
        "fields": Vec::from_iter(review.fields.iter().map(field)),
    }))
}

fn entry(id: usize, fact: &Fact, review: &Review) -> Value {
    let is_bare = fact.purpose.is_none() && fact.message.is_none_or(|index| review.line(index).is_none());
    without_blanks(json!({
        "id": id,
        "line": fact.message,
        "kind": fact.kind,
        "value": fact.value,
        "purpose": fact.purpose.as_ref().or(fact.label.as_ref()),
        "owner": Some(fact.owner).filter(|owner| *owner != Owner::Unknown),
        "context": Some(&fact.context).filter(|_| is_bare),
        "due": fact.due,
    }))
}

fn field(field: &Field) -> Value {
    let mut shown = Map::from_iter([("path".to_owned(), field.path.as_str().into())]);
    shown.extend(field.schema.as_object().into_iter().flatten().map(|(key, value)| (key.clone(), value.clone())));
    shown.insert("value".to_owned(), field.value.clone());
    shown.into()
}

fn without_blanks(mut value: Value) -> Value {
    if let Value::Object(members) = &mut value {
        members
            .retain(|_, member| !(member.is_null() || *member == "" || member.as_array().is_some_and(Vec::is_empty)));
    }
    value
}
