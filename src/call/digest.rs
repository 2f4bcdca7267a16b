//! The values worth keeping from a tool's arguments or result, by their shape alone: ids first, then dates, then the
//! other short values near the top.

use std::collections::HashSet;

use serde_json::{Map, Value};

/// Longer strings are prose, which recall finds again when it matters.
const VALUE_BYTES_MAX: usize = 80;

/// How far into a large result values are looked for.
const VALUES_MAX: usize = 2000;

/// The values of one JSON document or text, the most useful first.
#[derive(Debug, Clone, Default)]
pub struct Digest(Vec<Entry>);

#[derive(Debug, Clone)]
struct Entry {
    worth: Worth,
    depth: usize,
    key: String,
    value: Value,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Worth {
    Id,
    Date,
    Other,
}

impl Digest {
    pub fn of(text: &str) -> Self {
        let mut digest = Self::default();
        digest.collect("values", &serde_json::from_str(text).unwrap_or_else(|_| Value::from(text)), 0);
        let mut seen = HashSet::new();
        // The same id under two keys is one id, but two prices may well be equal.
        digest.0.sort_by_key(|entry| (entry.worth, entry.depth));
        digest.0.retain(|entry| {
            seen.insert((entry.value.to_string(), (entry.worth == Worth::Other).then(|| entry.key.clone())))
        });
        digest
    }

    /// A JSON object of about `bytes_max` at most, with the values grouped under their keys.
    pub fn to_json(&self, bytes_max: usize) -> Value {
        Self::object(self.0.iter(), bytes_max)
    }

    /// The same, with nothing but ids.
    pub fn ids_json(&self, bytes_max: usize) -> Value {
        Self::object(self.0.iter().filter(|entry| entry.worth == Worth::Id), bytes_max)
    }

    fn object<'a>(entries: impl Iterator<Item = &'a Entry>, bytes_max: usize) -> Value {
        let mut object = Map::new();
        let mut bytes = 0;
        for Entry { key, value, .. } in entries {
            bytes += value.to_string().len() + 1 + if object.contains_key(key) { 0 } else { key.len() + 4 };
            if bytes > bytes_max {
                break;
            }
            match object.get_mut(key) {
                Some(Value::Array(values)) => values.push(value.clone()),
                Some(first) => *first = Value::Array(vec![first.take(), value.clone()]),
                None => drop(object.insert(key.clone(), value.clone())),
            }
        }
        Value::Object(object)
    }

    /// The parser bounds the depth of the recursion.
    fn collect(&mut self, key: &str, value: &Value, depth: usize) {
        match value {
            Value::Object(fields) => {
                for (name, field) in fields {
                    let keyed_by_id =
                        worth_of(name) == Worth::Id && name.bytes().filter(u8::is_ascii_digit).count() > 2;
                    if keyed_by_id {
                        self.push(Worth::Id, depth + 1, key, Value::from(name.as_str()));
                    }
                    self.collect(name, field, depth + 1);
                }
            }
            Value::Array(items) => items.iter().for_each(|item| self.collect(key, item, depth)),
            Value::String(text) if text.len() > VALUE_BYTES_MAX || depth == 0 => {
                let words = text.split(|c: char| c.is_whitespace() || ",;()[]{}<>\"'=|".contains(c));
                for word in words.map(|word| word.trim_matches(|c: char| !c.is_alphanumeric() && c != '+')) {
                    if word.len() <= VALUE_BYTES_MAX && (worth_of(word) != Worth::Other || word.parse::<f64>().is_ok())
                    {
                        self.push(worth_of(word), depth + 1, key, Value::from(word));
                    }
                }
            }
            Value::String(text) if text.is_empty() => {}
            Value::String(text) => self.push_scalar(key, value, worth_of(text), depth),
            Value::Number(number) => self.push_scalar(key, value, worth_of(&number.to_string()), depth),
            Value::Bool(_) => self.push_scalar(key, value, Worth::Other, depth),
            Value::Null => {}
        }
    }

    fn push_scalar(&mut self, key: &str, value: &Value, worth: Worth, depth: usize) {
        let named_id = key.eq_ignore_ascii_case("id") || key.ends_with("_id") || key.ends_with("Id");
        self.push(if named_id { Worth::Id } else { worth }, depth, key, value.clone());
    }

    fn push(&mut self, worth: Worth, depth: usize, key: &str, value: Value) {
        if self.0.len() < VALUES_MAX {
            self.0.push(Entry { worth, depth, key: key[..key.floor_char_boundary(VALUE_BYTES_MAX)].to_owned(), value });
        }
    }
}

fn worth_of(text: &str) -> Worth {
    let digits = text.bytes().filter(u8::is_ascii_digit).count();
    if text.get(..10).is_some_and(|start| start.parse::<jiff::civil::Date>().is_ok() && start.contains('-')) {
        return Worth::Date;
    }
    let is_time_or_prose = text.contains([' ', ':']);
    let is_code = text.len() >= 5 && text.bytes().all(|byte| byte.is_ascii_uppercase());
    let is_number = digits >= 5 && !text.contains(['.', ',']);
    let is_mixed = text.len() >= 4 && digits > 0 && text.chars().any(char::is_alphabetic);
    if !is_time_or_prose && (is_code || is_number || is_mixed || text.contains('@')) { Worth::Id } else { Worth::Other }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn ids_come_before_dates_and_other_values() {
        let result = json!({"status": "booked", "legs": [{"train": "TG8841", "on": "2026-03-12"}, {"train": "TG8902"}],
            "booking": "QXWZRT", "note": null});
        let digest = Digest::of(&result.to_string());
        let ids = json!({"booking": "QXWZRT", "train": ["TG8841", "TG8902"]});
        assert_eq!(digest.ids_json(500), ids);
        assert_eq!(digest.to_json(48), ids);
        assert_eq!(digest.to_json(500)["status"], "booked");
        assert_eq!(digest.to_json(500)["on"], "2026-03-12");
    }

    #[test]
    fn ids_are_found_in_prose_and_in_keys() {
        assert_eq!(Digest::of("Ticket INC-20931 opened.").ids_json(99), json!({"values": "INC-20931"}));
        assert_eq!(Digest::of(r#"{"cards": {"gift_4471": {}}}"#).ids_json(99), json!({"cards": "gift_4471"}));
    }
}
