//! Fields: the business's own memory of a call, declared as a JSON Schema and filled as the call goes on.

mod changes;
mod check;
mod outline;
mod patch;
mod schema;
mod tools;

use std::sync::Arc;

pub(super) use changes::FieldChange;
use heck::ToSnakeCase;
pub use schema::{FieldSchema, SchemaError};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
pub(super) use tools::derive_schema;

use self::check::VALUE_BYTES_MAX;
use self::schema::{Field, Shape};
use super::{Call, Edit, EditAuthor, EditOp, Entry, Error};
use crate::profile::StoredField;
use crate::speech::slots::{self, Filling, Form, Sort};
use crate::speech::{self, Fact, Kind, Locale, Setting, Source, Utterance};
use crate::strings::plain;

/// The current value of one field.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FieldValue {
    /// The names that lead to the field, joined by dots.
    pub path: String,
    /// Its value, in canonical form.
    pub value: Value,
    /// Who gave it.
    pub source: Source,
    /// The position of the message that gave it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<u32>,
}

/// Values by path as one object, nested as their schema is.
pub(crate) fn nest_fields<'a>(fields: impl IntoIterator<Item = (&'a str, &'a Value)>) -> Value {
    fn insert(object: &mut Map<String, Value>, path: &str, value: &Value) {
        match path.split_once('.') {
            None => drop(object.insert(path.to_owned(), value.clone())),
            Some((name, rest)) => {
                if let Value::Object(inner) = object.entry(name).or_insert_with(|| Map::new().into()) {
                    insert(inner, rest, value);
                }
            }
        }
    }
    let mut root = Map::new();
    fields.into_iter().for_each(|(path, value)| insert(&mut root, path, value));
    root.into()
}

impl Call {
    /// The fields that this call fills.
    pub fn field_schema(&self) -> Option<&FieldSchema> {
        self.history.fields().map(|fields| &*fields.schema)
    }

    /// The journal entry that gives this call its schema, unless that is the agent's.
    pub(super) fn field_schema_entry(&self) -> Option<Entry> {
        let schema = self.history.fields().map(|fields| &fields.schema);
        schema.filter(|schema| Some(*schema) != self.policy.fields.as_ref()).cloned().map(Entry::FieldSchema)
    }

    /// The fields that have a value, in the schema's order.
    pub fn fields(&self) -> Vec<FieldValue> {
        self.history.field_values()
    }

    /// The current values as one object, nested as the schema is.
    pub fn fields_json(&self) -> Value {
        nest_fields(self.fields().iter().map(|field| (field.path.as_str(), &field.value)))
    }

    /// Whether only the rules stand behind a field's value.
    pub(in crate::call) fn is_guess(&self, field: &FieldValue) -> bool {
        !matches!(field.source, Source::Tool | Source::Host)
            && self.history.field_edit(&field.path, Some(field)).is_none()
    }

    /// The fields as the call's record would keep them. A value with a mask in it is of no use later.
    pub(crate) fn fields_to_record(&self) -> Vec<StoredField> {
        let stored = |field: FieldValue| {
            let is_guess = self.is_guess(&field);
            let FieldValue { path, value, source, .. } = field;
            let field = self.field_schema()?.field(&path).filter(|_| !value.as_str().is_some_and(speech::has_mask))?;
            let (mut names, mut kinds) = (path.to_snake_case(), Vec::new());
            field.shape.describe(&mut names, &mut kinds);
            kinds.extend(slots::kinds_held(&names, &plain(&value), &self.setting));
            kinds.sort_unstable();
            kinds.dedup();
            let words = format!("{names}. {}. {}", field.wording.description, plain(&value));
            let is_health = speech::mentions_health(&words, &self.setting.locale);
            Some(StoredField { path, value, source, kinds, is_health, is_lasting: field.is_kept, is_guess })
        };
        self.fields().into_iter().filter_map(stored).collect()
    }

    /// Gives a call that timed out the fields of its record, until the conversation gives others.
    pub(crate) fn resume_fields(&mut self, stored: &[StoredField]) {
        for StoredField { path, value, .. } in stored {
            // The agent's schema may have changed since.
            if let Ok(value) = self.check_field(path, value) {
                let op = EditOp::SetField { path: path.clone(), value };
                self.record(Entry::Edit(Arc::new(Edit { author: EditAuthor::Record, cites: None, seen: 0, op })));
            }
        }
    }

    /// The canonical form of a value for the field at this path, without card data.
    pub fn check_field(&self, path: &str, value: &Value) -> Result<Value, Error> {
        let field = self.field_schema().and_then(|schema| schema.field(path));
        let unknown = || Error::invalid(clipped(path), "is not a field of the call's schema");
        field.ok_or_else(unknown)?.check(value, &self.setting)
    }
}

fn clipped(path: &str) -> &str {
    &path[..path.floor_char_boundary(super::NAME_BYTES_MAX)]
}

impl Field {
    fn check(&self, value: &Value, setting: &Setting) -> Result<Value, Error> {
        Error::check_size(|| self.path.clone(), value.to_string().len(), "bytes in a field", VALUE_BYTES_MAX)?;
        let checked = self.shape.check(&self.wording.name, value, setting);
        checked.map_err(|(inner, cause)| Error::invalid(format!("{}{inner}", self.path), cause))
    }

    /// The slots by which rules fill it. A moment takes two, since its day and its time may come apart.
    fn sorts(&self) -> Vec<Sort> {
        match &self.shape {
            Shape::Text => vec![Sort::Text],
            Shape::Fact(kind) => vec![Sort::Fact(*kind)],
            Shape::DateTime => vec![Sort::Fact(Kind::Date), Sort::Fact(Kind::Time)],
            Shape::Number { is_whole, is_amount, range } => {
                vec![Sort::Number { is_whole: *is_whole, is_amount: *is_amount, range: range.clone() }]
            }
            Shape::Boolean => vec![Sort::Boolean],
            Shape::Enum(options) => {
                let phrases =
                    |(value, synonyms): &(Value, Vec<String>)| [vec![plain(value)], synonyms.clone()].concat();
                vec![Sort::Choice(options.iter().map(phrases).collect())]
            }
            Shape::Array(_) | Shape::Object(_) | Shape::Union(_) | Shape::Any => Vec::new(),
        }
    }
}

/// A schema's fields as slots, in one language.
#[derive(Debug)]
struct Slots {
    form: Form,
    /// For each field, its slots in the form.
    of_field: Vec<std::ops::Range<usize>>,
    locale: Locale,
}

impl Slots {
    fn new(schema: &FieldSchema, locale: &Locale) -> Arc<Self> {
        let (mut slots, mut of_field) = (Vec::new(), Vec::new());
        for field in &schema.fields {
            let start = slots.len();
            slots.extend(field.sorts().into_iter().map(|sort| (sort, &field.wording, field.group)));
            of_field.push(start..slots.len());
        }
        Arc::new(Self { form: Form::new(slots, &schema.groups, locale), of_field, locale: locale.clone() })
    }
}

/// The fields as of some message. It is cheap to clone, which is how a call rewinds.
#[derive(Debug, Clone)]
pub(super) struct Fields {
    pub schema: Arc<FieldSchema>,
    slots: Arc<Slots>,
    state: Arc<State>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct State {
    filling: Filling,
    /// For each field, its value.
    values: Vec<Option<FieldValue>>,
}

impl State {
    fn empty(schema: &FieldSchema) -> Arc<Self> {
        Arc::new(Self { filling: Filling::default(), values: vec![None; schema.fields.len()] })
    }
}

impl Fields {
    /// Fields that are all empty.
    pub fn new(schema: Arc<FieldSchema>, locale: &Locale) -> Self {
        // An agent's calls share its schema, and most of them its language.
        let usual = schema.slots.get_or_init(|| Slots::new(&schema, locale));
        let slots =
            if usual.locale.language() == locale.language() { usual.clone() } else { Slots::new(&schema, locale) };
        Self { state: State::empty(&schema), schema, slots }
    }

    /// The same fields, empty.
    pub fn emptied(&self) -> Self {
        Self { state: State::empty(&self.schema), ..self.clone() }
    }

    /// Every field's path, with its value if it has one.
    pub fn by_path(&self) -> impl Iterator<Item = (&str, Option<&FieldValue>)> {
        self.schema.fields.iter().zip(&self.state.values).map(|(field, value)| (field.path.as_str(), value.as_ref()))
    }

    pub fn values(&self) -> impl Iterator<Item = &FieldValue> {
        self.state.values.iter().flatten()
    }

    /// Takes in a spoken message, masked. `facts` are the dialogue's before it and after it.
    pub fn read(&mut self, utterance: &Utterance<'_>, facts: [&[Arc<Fact>]; 2], setting: &Setting) {
        let State { filling, values } = Arc::make_mut(&mut self.state);
        let changed = filling.hear(&self.slots.form, setting, utterance, facts);
        for ((field, slots), current) in self.schema.fields.iter().zip(&self.slots.of_field).zip(values) {
            if changed.iter().any(|slot| slots.contains(slot)) {
                let parts: Option<Vec<_>> = slots.clone().map(|slot| filling.value(slot)).collect();
                *current = parts.and_then(|parts| {
                    let text = parts.iter().map(|part| part.value.as_str()).collect::<Vec<_>>().join("T");
                    let latest = parts.iter().max_by_key(|part| part.message)?;
                    let value = field.check(&text.into(), setting).ok()?;
                    Some(FieldValue {
                        path: field.path.clone(),
                        value,
                        source: latest.source,
                        message: Some(latest.message),
                    })
                });
            }
        }
    }

    /// Takes in a tool call that succeeded, whose result is the message at `index`.
    pub fn read_tool(&mut self, action: &super::Action, index: u32, setting: &Setting) {
        for (at, value) in tools::matching_arguments(&self.schema, action, &self.state.values, setting) {
            let State { filling, values } = Arc::make_mut(&mut self.state);
            let (field, text) = (&self.schema.fields[at], plain(&value));
            let parts = match field.shape {
                Shape::DateTime => vec![text.get(..10), text.get(11..16)],
                _ => vec![Some(text.as_str())],
            };
            for (slot, part) in self.slots.of_field[at].clone().zip(parts.into_iter().flatten()) {
                filling.confirm(slot, part.to_owned(), index);
            }
            values[at] =
                Some(FieldValue { path: field.path.clone(), value, source: Source::Tool, message: Some(index) });
        }
    }
}
