//! Picks the important values out of a tool's arguments or result, judging only by their shape.
//!
//! The top level keeps its keys. Each nested record becomes one short string, so that a flight stays with its date:
//! `{"legs":["AF1204 2026-03-12","AF1301 2026-03-19"]}`.

use serde_json::{Map, Value};

use crate::call::tool_vocabulary::is_id_key;
use crate::strings::plain;

/// A longer string is treated as prose. Recall can find it again when it matters.
const VALUE_BYTES_MAX: usize = 80;

/// The most values collected from one document.
const VALUES_MAX: usize = 2000;

/// The key given to values that have no key of their own.
const UNNAMED: &str = "values";

/// The values of one JSON document or text, in their order.
#[derive(Debug, Clone, Default)]
pub struct Digest {
    entries: Vec<Entry>,
    records: usize,
}

#[derive(Debug, Clone)]
struct Entry {
    priority: Priority,
    /// The top-level key that it is under.
    field: String,
    /// The record that it belongs to, unless it stands directly under `field`.
    record: Option<(usize, String)>,
    value: Value,
}

/// How important a value is. The variants go from most to least important.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Priority {
    Id,
    Date,
    /// Any other short value at the top level.
    TopLevel,
    /// Any other short value in a record.
    Nested,
}

impl Digest {
    pub fn of(text: &str) -> Self {
        let mut digest = Self::default();
        match serde_json::from_str(text).unwrap_or_else(|_| Value::from(text)) {
            Value::Object(fields) => fields.iter().for_each(|(field, value)| digest.collect(clip(field), None, value)),
            Value::String(text) => digest.collect_prose(UNNAMED, None, &text),
            value => digest.collect(UNNAMED, None, &value),
        }
        digest
    }

    /// Removes the top-level values that are already known, such as an echo of the arguments.
    pub fn without(mut self, is_known: impl Fn(&str) -> bool) -> Self {
        self.entries.retain(|entry| entry.record.is_some() || !entry.value.as_str().is_some_and(&is_known));
        self
    }

    pub fn has_only_records(&self) -> bool {
        !self.entries.is_empty() && self.entries.iter().all(|entry| entry.record.is_some())
    }

    /// The ids, each once.
    pub fn ids(&self) -> Vec<String> {
        let mut ids = Vec::new();
        for id in self.entries.iter().filter(|entry| entry.priority == Priority::Id).map(|entry| plain(&entry.value)) {
            if !ids.contains(&id) {
                ids.push(id);
            }
        }
        ids
    }

    /// Returns the values of priority `down_to` or higher that fit in about `bytes_max`. If even the ids and dates do
    /// not fit, the longest lists are cut from the end.
    pub fn to_json(&self, down_to: Priority, bytes_max: usize) -> Map<String, Value> {
        let size = |value: &Value| value.to_string().len() + 1;
        let mut fields = Vec::new();
        let mut bytes = 0;
        for priority in
            [Priority::Nested, Priority::TopLevel, Priority::Date].into_iter().filter(|priority| *priority <= down_to)
        {
            fields = self.fields(priority);
            bytes = fields.iter().map(|(field, items)| field.len() + 4 + items.iter().map(size).sum::<usize>()).sum();
            if bytes <= bytes_max {
                break;
            }
        }
        while bytes > bytes_max
            && let Some(dropped) =
                fields.iter_mut().max_by_key(|(_, items)| items.len()).and_then(|(_, items)| items.pop())
        {
            bytes -= size(&dropped);
        }
        let field = |(field, mut items): (&str, Vec<Value>)| {
            let value = if items.len() > 1 { Value::Array(items) } else { items.pop()? };
            Some((field.to_owned(), value))
        };
        fields.into_iter().filter_map(field).collect()
    }

    fn fields(&self, down_to: Priority) -> Vec<(&str, Vec<Value>)> {
        let kept: Vec<_> = self.entries.iter().filter(|entry| entry.priority <= down_to).collect();
        let record = |entry: &Entry| entry.record.as_ref().map(|(record, _)| *record);
        let mut fields: Vec<(&str, Vec<Value>)> = Vec::new();
        for entries in kept.chunk_by(|a, b| record(a).is_some() && record(a) == record(b)) {
            let item = match entries {
                [Entry { record: None, value, .. }] => value.clone(),
                _ => describe(entries).into(),
            };
            match fields.last_mut().filter(|(field, _)| *field == entries[0].field) {
                Some((_, items)) if items.contains(&item) => {}
                Some((_, items)) => items.push(item),
                None => fields.push((&entries[0].field, vec![item])),
            }
        }
        fields
    }

    /// The parser bounds the depth of the recursion.
    fn collect(&mut self, field: &str, record: Option<(usize, &str)>, value: &Value) {
        match value {
            Value::Object(members) => {
                let own = self.new_record();
                for (name, member) in members {
                    // An object keyed by ids is a list of records.
                    if priority_of(name) == Some(Priority::Id) && name.bytes().filter(u8::is_ascii_digit).count() > 2 {
                        let keyed = self.new_record();
                        self.push(field, Some((keyed, "id")), Some(Priority::Id), name.as_str().into());
                        match member.as_object() {
                            Some(inner) => {
                                inner.iter().for_each(|(name, each)| self.collect(field, Some((keyed, name)), each))
                            }
                            None => self.collect(field, Some((keyed, "value")), member),
                        }
                    } else {
                        self.collect(field, Some((record.map_or(own, |(outer, _)| outer), name)), member);
                    }
                }
            }
            Value::Array(items) => {
                items.iter().for_each(|item| self.collect(field, record.filter(|_| !item.is_object()), item));
            }
            Value::String(text) if text.len() > VALUE_BYTES_MAX => self.collect_prose(field, record, text),
            Value::Null => {}
            _ if value == "" => {}
            _ => {
                let key = record.map_or(field, |(_, key)| key);
                self.push(
                    field,
                    record,
                    if is_id_key(key) { Some(Priority::Id) } else { priority_of(&plain(value)) },
                    value.clone(),
                );
            }
        }
    }

    fn collect_prose(&mut self, field: &str, record: Option<(usize, &str)>, text: &str) {
        let words = text.split(|c: char| c.is_whitespace() || ",;()[]{}<>\"'=|".contains(c));
        for word in words.map(|word| word.trim_matches(|c: char| !c.is_alphanumeric() && c != '+')) {
            let is_number = word.starts_with(|c: char| c.is_ascii_digit()) && word.parse::<f64>().is_ok();
            if word.len() <= VALUE_BYTES_MAX && (is_number || priority_of(word).is_some()) {
                self.push(field, record, priority_of(word), word.into());
            }
        }
    }

    fn new_record(&mut self) -> usize {
        self.records += 1;
        self.records
    }

    fn push(&mut self, field: &str, record: Option<(usize, &str)>, priority: Option<Priority>, value: Value) {
        if self.entries.len() < VALUES_MAX {
            self.entries.push(Entry {
                priority: priority.unwrap_or(if record.is_some() { Priority::Nested } else { Priority::TopLevel }),
                field: field.to_owned(),
                record: record.map(|(record, key)| (record, clip(key).to_owned())),
                value,
            });
        }
    }
}

/// Writes a record as one string. Ids and dates are written bare, and other values as `key=value`.
fn describe(entries: &[&Entry]) -> String {
    let mut words: Vec<String> = Vec::new();
    for entry in entries {
        let word = match &entry.record {
            Some((_, key)) if entry.priority == Priority::Nested => format!("{key}={}", plain(&entry.value)),
            _ => plain(&entry.value),
        };
        if !words.contains(&word) {
            words.push(word);
        }
    }
    words.join(" ")
}

fn clip(key: &str) -> &str {
    &key[..key.floor_char_boundary(VALUE_BYTES_MAX)]
}

fn priority_of(text: &str) -> Option<Priority> {
    if text.get(..10).is_some_and(|start| start.contains('-') && start.parse::<jiff::civil::Date>().is_ok()) {
        return Some(Priority::Date);
    }
    let digits = text.bytes().filter(u8::is_ascii_digit).count();
    let is_time_or_prose = text.contains([' ', ':']);
    let is_code = text.len() >= 5 && text.bytes().all(|byte| byte.is_ascii_uppercase());
    let is_number = digits >= 5 && !text.contains(['.', ',']);
    let is_mixed = text.len() >= 4 && digits > 0 && text.chars().any(char::is_alphabetic);
    (!is_time_or_prose && (is_code || is_number || is_mixed || text.contains('@'))).then_some(Priority::Id)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn digest(value: &Value, down_to: Priority, bytes_max: usize) -> Value {
        Digest::of(&plain(value)).to_json(down_to, bytes_max).into()
    }

    #[test]
    fn a_record_keeps_its_values_together_and_sheds_the_least_useful_first() {
        let legs =
            json!([{"train": "TG8841", "on": "2026-03-12", "seat": 14}, {"train": "TG8902", "on": "2026-03-19"}]);
        let result = json!({"status": "booked", "legs": legs, "booking": "QXWZRT", "note": null});
        let at = |bytes_max| digest(&result, Priority::Nested, bytes_max);
        assert_eq!(
            at(500),
            json!({"status": "booked", "legs": ["TG8841 2026-03-12 seat=14", "TG8902 2026-03-19"], "booking": "QXWZRT"})
        );
        assert_eq!(at(70), json!({"legs": ["TG8841 2026-03-12", "TG8902 2026-03-19"], "booking": "QXWZRT"}));
        assert_eq!(at(50), json!({"legs": "TG8841 2026-03-12", "booking": "QXWZRT"}));
        assert_eq!(at(0), json!({}));
    }

    #[test]
    fn ids_are_found_in_prose_and_in_keys() {
        assert_eq!(Digest::of("Ticket INC-20931 opened.").ids(), ["INC-20931"]);
        let cards = json!({"cards": {"gift_4471": {"id": "gift_4471", "left": 6}, "gift_9001": {}}});
        assert_eq!(digest(&cards, Priority::Nested, 99), json!({"cards": ["gift_4471 left=6", "gift_9001"]}));
    }
}
