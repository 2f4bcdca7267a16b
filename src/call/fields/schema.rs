//! Reads a JSON Schema, as people and libraries such as Pydantic and Zod write it, into a list of fields.

use std::ops::RangeInclusive;
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Map, Value};

use crate::speech::Kind;
use crate::speech::slots::Wording;
use crate::strings::plain;

const BYTES_MAX: usize = 64 << 10;
const FIELDS_MAX: usize = 128;
const DEPTH_MAX: usize = 16;
/// References can make a small schema huge, so what they expand to is limited too.
const NODES_MAX: usize = 2048;
/// The most cues, enum values and synonyms in one schema.
const PHRASES_MAX: usize = 4096;
const PHRASE_BYTES_MAX: usize = 256;

type Node = Map<String, Value>;

/// The fields that a business wants filled during a call.
#[derive(Debug, Clone)]
pub struct FieldSchema {
    json: Arc<str>,
    pub(super) fields: Vec<Field>,
    pub(super) groups: Vec<Wording>,
    /// The fields as rules see them, in the language of the first call that used the schema.
    pub(super) slots: OnceLock<Arc<super::Slots>>,
}

impl PartialEq for FieldSchema {
    fn eq(&self, other: &Self) -> bool {
        self.json == other.json
    }
}

/// A schema that cannot be used.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{path}: {cause}")]
pub struct SchemaError {
    path: String,
    cause: String,
}

/// A leaf of the schema. An array is one leaf, whatever it holds.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Field {
    /// The names that lead to it, joined by dots.
    pub path: String,
    /// It is marked `"x-keep": "profile"`.
    pub is_kept: bool,
    pub(super) shape: Shape,
    pub(super) wording: Wording,
    /// The object that holds it, unless that is the root.
    pub(super) group: Option<usize>,
}

/// The values that a field takes.
#[derive(Debug, Clone, PartialEq)]
pub(super) enum Shape {
    Text,
    /// A string in the canonical form of this kind of fact.
    Fact(Kind),
    DateTime,
    Number {
        is_whole: bool,
        is_amount: bool,
        range: RangeInclusive<f64>,
    },
    Boolean,
    /// Each value, with its synonyms.
    Enum(Vec<(Value, Vec<String>)>),
    Array(Box<Shape>),
    Object(Vec<Property>),
    Union(Vec<Shape>),
    /// Anything that rules cannot fill: free JSON, or a string in a format such as `uri`.
    Any,
}

#[derive(Debug, Clone, PartialEq)]
pub(super) struct Property {
    pub wording: Wording,
    pub shape: Shape,
    is_kept: bool,
}

impl FieldSchema {
    /// Reads a JSON Schema whose root is an object.
    pub fn parse(json: &str) -> Result<Self, SchemaError> {
        if json.len() > BYTES_MAX {
            return Err(error("#", format!("{} bytes is over the limit of {BYTES_MAX}", json.len())));
        }
        let root: Value = serde_json::from_str(json).map_err(|cause| error("#", format!("is not JSON: {cause}")))?;
        let mut reader = Reader { root: &root, open: vec!["#"], nodes: 0, phrases: 0 };
        let Property { shape: Shape::Object(properties), is_kept, .. } = reader.read(&root, "#", 0)? else {
            return Err(error("#", "must be an object with `properties`"));
        };
        let mut schema =
            Self { json: root.to_string().into(), fields: Vec::new(), groups: Vec::new(), slots: OnceLock::new() };
        schema.flatten(properties, "", None, is_kept);
        match schema.fields.get(FIELDS_MAX) {
            Some(field) => Err(error(&field.path, format!("is over the limit of {FIELDS_MAX} fields"))),
            None => Ok(schema),
        }
    }

    /// The schema as compact JSON.
    pub fn json(&self) -> &str {
        &self.json
    }

    pub(crate) fn field(&self, path: &str) -> Option<&Field> {
        self.fields.iter().find(|field| field.path == path)
    }

    fn flatten(&mut self, properties: Vec<Property>, prefix: &str, group: Option<usize>, all_kept: bool) {
        for Property { wording, shape, is_kept } in properties {
            let (path, is_kept) = (format!("{prefix}{}", wording.name), is_kept || all_kept);
            if let Shape::Object(inner) = shape {
                self.groups.push(wording);
                self.flatten(inner, &format!("{path}."), Some(self.groups.len() - 1), is_kept);
            } else {
                self.fields.push(Field { path, is_kept, shape, wording, group });
            }
        }
    }
}

impl Shape {
    /// Adds the names of the properties within it, and the kinds of fact that its formats declare.
    pub(super) fn describe(&self, names: &mut String, kinds: &mut Vec<Kind>) {
        match self {
            Self::Fact(kind) => kinds.push(*kind),
            Self::DateTime => kinds.extend([Kind::Date, Kind::Time]),
            Self::Number { is_amount: true, .. } => kinds.push(Kind::Amount),
            Self::Array(items) => items.describe(names, kinds),
            Self::Union(shapes) => shapes.iter().for_each(|shape| shape.describe(names, kinds)),
            Self::Object(properties) => {
                for Property { wording, shape, .. } in properties {
                    *names += &format!(". {}", heck::AsSnakeCase(&wording.name));
                    shape.describe(names, kinds);
                }
            }
            _ => {}
        }
    }
}

impl Serialize for FieldSchema {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.json)
    }
}

impl<'de> Deserialize<'de> for FieldSchema {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::parse(&String::deserialize(deserializer)?).map_err(serde::de::Error::custom)
    }
}

fn error(path: &str, cause: impl Into<String>) -> SchemaError {
    SchemaError { path: path.to_owned(), cause: cause.into() }
}

struct Reader<'a> {
    root: &'a Value,
    /// The references being followed.
    open: Vec<&'a str>,
    nodes: usize,
    phrases: usize,
}

impl<'a> Reader<'a> {
    /// Reads the schema at `path`, a JSON pointer.
    fn read(&mut self, value: &'a Value, path: &str, depth: usize) -> Result<Property, SchemaError> {
        self.nodes += 1;
        if self.nodes > NODES_MAX {
            return Err(error(path, format!("is over the limit of {NODES_MAX} schemas, with references expanded")));
        }
        if depth > DEPTH_MAX {
            return Err(error(path, format!("is over the limit of {DEPTH_MAX} levels")));
        }
        let bare = |shape| Property { wording: Wording::default(), shape, is_kept: false };
        let node = match value {
            Value::Object(node) => node,
            Value::Bool(true) => return Ok(bare(Shape::Any)),
            _ => return Err(error(path, "must be an object")),
        };
        let mut property = match self.wrapped(node, path, depth)? {
            Some(inner) => inner,
            None => bare(self.shape(node, path, depth)?),
        };
        // Libraries put a field's own keywords beside the reference or the union that gives its type.
        if let Some(description) = text(node, "description", path)? {
            description.clone_into(&mut property.wording.description);
        } else if let Some(title) = text(node, "title", path)?.filter(|_| property.wording.description.is_empty()) {
            title.clone_into(&mut property.wording.description);
        }
        if let Some(cues) = node.get("x-cues") {
            property.wording.cues.extend(self.phrases(cues, &format!("{path}/x-cues"))?);
        }
        property.is_kept |= match text(node, "x-keep", path)? {
            None | Some("call") => false,
            Some("profile") => true,
            Some(_) => return Err(error(&format!("{path}/x-keep"), "must be \"call\" or \"profile\"")),
        };
        apply_format(&mut property.shape, text(node, "format", path)?);
        self.add_synonyms(&mut property.shape, node, &format!("{path}/x-synonyms"))?;
        Ok(property)
    }

    /// What a reference or a combination of schemas stands for.
    fn wrapped(&mut self, node: &'a Node, path: &str, depth: usize) -> Result<Option<Property>, SchemaError> {
        if let Some(reference) = text(node, "$ref", path)? {
            let invalid = |cause| error(&format!("{path}/$ref"), cause);
            if self.open.contains(&reference) {
                return Err(invalid("is recursive"));
            }
            let pointer = percent_encoding::percent_decode_str(reference).decode_utf8_lossy();
            let target = pointer.strip_prefix('#').and_then(|pointer| self.root.pointer(pointer));
            let target = target.ok_or_else(|| invalid("must point to a part of this schema"))?;
            self.open.push(reference);
            let property = self.read(target, reference, depth + 1);
            self.open.pop();
            return property.map(Some);
        }
        let combined = ["anyOf", "oneOf", "allOf"].into_iter().find_map(|key| Some((key, node.get(key)?)));
        let Some((key, list)) = combined.filter(|_| !node.contains_key("properties")) else { return Ok(None) };
        let path = format!("{path}/{key}");
        let list = list.as_array().ok_or_else(|| error(&path, "must be an array"))?;
        let is_null = |variant: &Value| variant["type"] == "null" || variant.get("not").is_some();
        let mut variants = Vec::new();
        for (place, variant) in list.iter().enumerate().filter(|(_, variant)| !is_null(variant)) {
            variants.push(self.read(variant, &format!("{path}/{place}"), depth + 1)?);
        }
        let merged =
            variants.into_iter().reduce(|a, b| Property { shape: merge(a.shape, b.shape, key == "allOf"), ..a });
        merged.map(Some).ok_or_else(|| error(&path, "allows no value"))
    }

    fn shape(&mut self, node: &'a Node, path: &str, depth: usize) -> Result<Shape, SchemaError> {
        if let Some(values) = node.get("enum").or(node.get("const")) {
            let path = format!("{path}/enum");
            let values = match values {
                Value::Array(values) => values.as_slice(),
                value if !node.contains_key("enum") => std::slice::from_ref(value),
                _ => return Err(error(&path, "must be an array")),
            };
            self.count(values, &path)?;
            let options: Vec<_> = values.iter().filter(|v| !v.is_null()).map(|v| (v.clone(), Vec::new())).collect();
            return if options.is_empty() { Err(error(&path, "allows no value")) } else { Ok(Shape::Enum(options)) };
        }
        let implied = [("properties", "object"), ("items", "array"), ("format", "string")];
        let types: Vec<Option<&str>> = match node.get("type") {
            Some(Value::Array(types)) => types.iter().map(Value::as_str).collect(),
            Some(name) => vec![name.as_str()],
            None => vec![Some(implied.iter().find(|(key, _)| node.contains_key(*key)).map_or("", |(_, name)| name))],
        };
        let mut shapes = Vec::new();
        for name in types.into_iter().filter(|name| *name != Some("null")) {
            shapes.push(match name {
                Some("") => Shape::Any,
                Some("string") => Shape::Text,
                Some("boolean") => Shape::Boolean,
                Some(name @ ("integer" | "number")) => number(node, name == "integer"),
                Some("array") => Shape::Array(Box::new(match node.get("items").filter(|items| items.is_object()) {
                    Some(items) => self.read(items, &format!("{path}/items"), depth + 1)?.shape,
                    None => Shape::Any,
                })),
                Some("object") => self.object(node, path, depth)?,
                _ => {
                    let cause = "must be string, integer, number, boolean, object or array";
                    return Err(error(&format!("{path}/type"), cause));
                }
            });
        }
        Ok(shapes.into_iter().reduce(|a, b| merge(a, b, false)).unwrap_or(Shape::Any))
    }

    fn object(&mut self, node: &'a Node, path: &str, depth: usize) -> Result<Shape, SchemaError> {
        let Some(listed) = node.get("properties") else { return Ok(Shape::Any) };
        let listed = listed.as_object().ok_or_else(|| error(&format!("{path}/properties"), "must be an object"))?;
        let mut properties = Vec::new();
        for (name, value) in listed {
            if name.is_empty() || name.len() > PHRASE_BYTES_MAX || name.contains(|c: char| c == '.' || c.is_control()) {
                let cause = format!("a name must have 1 to {PHRASE_BYTES_MAX} bytes, and no dot or control character");
                return Err(error(&format!("{path}/properties"), cause));
            }
            let mut property = self.read(value, &format!("{path}/properties/{name}"), depth + 1)?;
            property.wording.name.clone_from(name);
            properties.push(property);
        }
        Ok(Shape::Object(properties))
    }

    fn add_synonyms(&mut self, shape: &mut Shape, node: &Node, path: &str) -> Result<(), SchemaError> {
        let Some(synonyms) = node.get("x-synonyms") else { return Ok(()) };
        let synonyms = synonyms.as_object().ok_or_else(|| error(path, "must be an object"))?;
        let shape = if let Shape::Array(items) = shape { &mut **items } else { shape };
        let Shape::Enum(options) = shape else { return Err(error(path, "needs an `enum`")) };
        for (name, phrases) in synonyms {
            let path = format!("{path}/{name}");
            let option = options.iter_mut().find(|(value, _)| plain(value) == *name);
            let (_, known) = option.ok_or_else(|| error(&path, "is not a value of the enum"))?;
            known.extend(self.phrases(phrases, &path)?);
        }
        Ok(())
    }

    fn phrases(&mut self, list: &Value, path: &str) -> Result<Vec<String>, SchemaError> {
        let invalid = || error(path, "must be an array of strings");
        let list = list.as_array().ok_or_else(invalid)?;
        self.count(list, path)?;
        list.iter().map(|phrase| phrase.as_str().map(str::to_owned).ok_or_else(invalid)).collect()
    }

    fn count(&mut self, phrases: &[Value], path: &str) -> Result<(), SchemaError> {
        self.phrases += phrases.len();
        if self.phrases > PHRASES_MAX {
            return Err(error(path, format!("is over the limit of {PHRASES_MAX} cues, enum values and synonyms")));
        }
        match phrases.iter().position(|phrase| plain(phrase).len() > PHRASE_BYTES_MAX) {
            Some(at) => Err(error(&format!("{path}/{at}"), format!("is over the limit of {PHRASE_BYTES_MAX} bytes"))),
            None => Ok(()),
        }
    }
}

fn text<'a>(node: &'a Node, key: &str, path: &str) -> Result<Option<&'a str>, SchemaError> {
    let read = |value: &'a Value| value.as_str().ok_or_else(|| error(&format!("{path}/{key}"), "must be a string"));
    node.get(key).filter(|value| !value.is_null()).map(read).transpose()
}

fn number(node: &Node, is_whole: bool) -> Shape {
    let bound = |key| node.get(key).and_then(Value::as_f64);
    let min = bound("minimum").or(bound("exclusiveMinimum").map(f64::next_up)).unwrap_or(f64::MIN);
    let max = bound("maximum").or(bound("exclusiveMaximum").map(f64::next_down)).unwrap_or(f64::MAX);
    Shape::Number { is_whole, is_amount: false, range: min..=max }
}

fn apply_format(shape: &mut Shape, format: Option<&str>) {
    use Kind::{Address, Amount, Date, Email, Iban, Identifier, Name, Phone, Postcode, Time};
    match (&mut *shape, format) {
        (Shape::Number { is_amount, .. }, Some("amount")) => *is_amount = true,
        (Shape::Text, Some("date-time")) => *shape = Shape::DateTime,
        (Shape::Text, Some("e164")) => *shape = Shape::Fact(Phone),
        (Shape::Text, Some(format)) => {
            let kinds = [Date, Time, Amount, Phone, Email, Name, Address, Identifier, Postcode, Iban];
            *shape = kinds.into_iter().find(|kind| <&str>::from(kind) == format).map_or(Shape::Any, Shape::Fact);
        }
        _ => {}
    }
}

/// The shape that allows either of two, or for `allOf`, both.
fn merge(a: Shape, b: Shape, is_both: bool) -> Shape {
    match (a, b) {
        (Shape::Object(mut a), Shape::Object(b)) if is_both => {
            a.retain(|old| b.iter().all(|new| new.wording.name != old.wording.name));
            Shape::Object([a, b].concat())
        }
        (Shape::Any, shape) | (shape, _) if is_both => shape,
        (Shape::Enum(a), Shape::Enum(b)) => Shape::Enum([a, b].concat()),
        // Pydantic writes a decimal as a number or a string.
        (number @ Shape::Number { is_whole: false, .. }, Shape::Text) => number,
        (Shape::Union(a), b) => Shape::Union([a, vec![b]].concat()),
        (a, b) => Shape::Union(vec![a, b]),
    }
}
