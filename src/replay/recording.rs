//! Reads recorded calls from JSON Lines, one JSON array, or a bare list of messages.

use std::sync::Arc;

use jiff::Timestamp;
use jiff::fmt::temporal::{Pieces, PiecesOffset};
use jiff::tz::TimeZone;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::Expect;
use crate::call::FieldSchema;
use crate::prompt::Tool;
use crate::speech::Locale;
use crate::strings::plain;
use crate::{chat, config};

/// The clock of a recording that has none. It is fixed, so that a replay gives the same result on any day.
const STARTED_AT_DEFAULT: Timestamp = Timestamp::constant(1_767_268_800, 0);

/// One recorded call.
#[derive(Debug, Clone)]
pub struct Recording {
    /// Its `id` as it was written, or else its line.
    pub id: Value,
    /// The line on which it starts.
    pub line: usize,
    /// Its locale, if it names one.
    pub locale: Option<Locale>,
    /// When it began: noon UTC on 1 January 2026 if it does not say.
    pub started_at: Timestamp,
    /// Its zone, if it names one or its start has an offset.
    pub time_zone: Option<TimeZone>,
    /// The tools that the model had.
    pub tools: Arc<[Tool]>,
    /// The schema of its fields, if it has its own.
    pub fields: Option<Arc<FieldSchema>>,
    /// Its messages.
    pub entries: Vec<chat::Entry>,
    /// Its expectations, or why they cannot be read. Only a comparison reports that error.
    pub expect: Result<Expect, String>,
}

impl Recording {
    /// Its id as text.
    pub fn name(&self) -> String {
        plain(&self.id)
    }

    /// Empties the opening system and developer messages, so that the agent's instructions apply. The others keep
    /// their positions, which `expect` names.
    pub fn drop_instructions(&mut self) {
        let is_leading = |entry: &&mut chat::Entry| entry.message.as_ref().is_none_or(|first| first.role.is_operator());
        self.entries.iter_mut().take_while(is_leading).for_each(|entry| entry.message = None);
    }
}

/// A part of a file that cannot be read as a call.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {cause}")]
pub struct Unreadable {
    /// The line of the error.
    pub line: usize,
    /// The cause of the error.
    pub cause: String,
}

/// Reads every call of a file. A bad one does not keep the others from being read.
pub fn read(text: &str) -> Vec<Result<Recording, Unreadable>> {
    let mut calls = Vec::new();
    let mut loose: Option<(usize, Vec<Value>)> = None;
    let close = |loose: Option<(usize, Vec<Value>)>| {
        loose.map(|(line, messages)| recording(&json!({ "messages": messages }), line))
    };
    for item in values(text) {
        match item {
            Ok((line, value)) if value.get("role").is_some() => loose.get_or_insert((line, Vec::new())).1.push(value),
            item => {
                calls.extend(close(loose.take()));
                calls.push(item.and_then(|(line, value)| match value {
                    Value::Array(messages) => recording(&json!({ "messages": messages }), line),
                    value => recording(&value, line),
                }));
            }
        }
    }
    calls.extend(close(loose));
    calls
}

/// The top-level values with their line numbers. An array of calls is replaced by its elements.
fn values(text: &str) -> Vec<Result<(usize, Value), Unreadable>> {
    let mut lines = Lines { text, offset: 0, line: 1 };
    let mut items = Vec::new();
    let mut rest = text;
    loop {
        rest = rest.trim_start_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
        let line = lines.at(rest);
        let mut stream = serde_json::Deserializer::from_str(rest).into_iter::<&RawValue>();
        match stream.next() {
            None => return items,
            Some(Ok(raw)) => {
                let elements = serde_json::from_str::<Vec<&RawValue>>(raw.get()).ok();
                let is_call = |element: &RawValue| {
                    serde_json::from_str::<Value>(element.get()).is_ok_and(|value| value.get("role").is_none())
                };
                for each in
                    elements.filter(|all| all.first().is_none_or(|first| is_call(first))).unwrap_or_else(|| vec![raw])
                {
                    let line = lines.at(each.get());
                    items.push(
                        serde_json::from_str(each.get())
                            .map(|value| (line, value))
                            .map_err(|error| syntax(line, &error)),
                    );
                }
                rest = &rest[stream.byte_offset()..];
            }
            Some(Err(error)) => {
                // In JSON Lines the fault is on this line, wherever the parser noticed it.
                let (this, next) = rest.split_once("\n{").unwrap_or((rest, ""));
                let alone = serde_json::from_str::<Value>(this).err().filter(|_| rest.starts_with('{'));
                items.push(Err(syntax(line, alone.as_ref().unwrap_or(&error))));
                if next.is_empty() || !rest.starts_with('{') && rest.starts_with('[') {
                    return items;
                }
                rest = &rest[this.len()..];
            }
        }
    }
}

/// Finds the lines of slices of one text, taken in order.
struct Lines<'a> {
    text: &'a str,
    offset: usize,
    line: usize,
}

impl Lines<'_> {
    fn at(&mut self, slice: &str) -> usize {
        let offset = slice.as_ptr() as usize - self.text.as_ptr() as usize;
        self.line += self.text.get(self.offset..offset).map_or(0, |passed| passed.matches('\n').count());
        self.offset = offset;
        self.line
    }
}

fn syntax(first_line: usize, error: &serde_json::Error) -> Unreadable {
    let text = error.to_string();
    let cause = text.split(" at line ").next().unwrap_or_default();
    Unreadable {
        line: first_line + error.line().saturating_sub(1),
        cause: format!("not JSON: {cause} at column {}", error.column()),
    }
}

fn recording(call: &Value, line: usize) -> Result<Recording, Unreadable> {
    let unreadable = |cause: String| Unreadable { line, cause };
    let field = |key: &str| call[key].as_str().map(str::trim).filter(|text| !text.is_empty());
    let messages =
        call["messages"].as_array().ok_or_else(|| unreadable("messages: a call needs a list of them".into()))?;
    let named_zone = field("time_zone").map(config::parse_time_zone).transpose();
    let named_zone = named_zone.map_err(|cause| unreadable(format!("time_zone: {cause}")))?;
    let (started_at, zone) = match &call["started_at"] {
        Value::Null => Some((STARTED_AT_DEFAULT, None)),
        _ => field("started_at").and_then(|text| start(text, named_zone.as_ref())),
    }
    .ok_or_else(|| unreadable("started_at: is not a time such as 2026-03-10T10:00:00+01:00".into()))?;
    Ok(Recording {
        id: if call["id"].is_null() { format!("line-{line}").into() } else { call["id"].clone() },
        line,
        locale: field("locale")
            .map(Locale::parse)
            .transpose()
            .map_err(|cause| unreadable(format!("locale: {cause}")))?,
        started_at,
        time_zone: named_zone.or(zone),
        tools: chat::tools(call["tools"].as_array().map_or(&[], Vec::as_slice))
            .map_err(|error| unreadable(error.to_string()))?,
        fields: (call["fields"].is_object().then(|| FieldSchema::parse(&call["fields"].to_string()).map(Arc::new)))
            .transpose()
            .map_err(|error| unreadable(format!("fields: {error}")))?,
        entries: chat::messages(messages).map_err(|error| unreadable(error.to_string()))?,
        expect: serde_path_to_error::deserialize::<_, Option<Expect>>(&call["expect"])
            .map(Option::unwrap_or_default)
            .map_err(|error| format!("expect.{}: {}", error.path(), error.inner())),
    })
}

/// Parses a start time. A time without an offset is read in the call's own zone.
fn start(text: &str, named_zone: Option<&TimeZone>) -> Option<(Timestamp, Option<TimeZone>)> {
    let pieces = Pieces::parse(text).ok()?;
    let offset = pieces.offset().as_ref().map(PiecesOffset::to_numeric_offset).map(TimeZone::fixed);
    let annotated = pieces.to_time_zone().ok()?;
    let read_in = offset.clone().or_else(|| annotated.clone()).or_else(|| named_zone.cloned()).unwrap_or(TimeZone::UTC);
    let instant = read_in.to_timestamp(pieces.date().to_datetime(pieces.time().unwrap_or_default())).ok()?;
    Some((instant, Some(annotated.unwrap_or(read_in))))
}

#[cfg(test)]
mod tests {
    use super::*;

    const HELLO: &str = r#"{"role": "user", "content": "hello"}"#;

    fn shapes(text: &str) -> Vec<Result<(usize, usize), String>> {
        let shape = |call: Recording| (call.line, call.entries.len());
        read(text).into_iter().map(|call| call.map(shape).map_err(|error| error.to_string())).collect()
    }

    #[test]
    fn calls_are_read_in_any_usual_layout() {
        let call = format!(r#"{{"messages": [{HELLO}, {HELLO}]}}"#);
        assert_eq!(shapes(&format!("{call}\r\n\r\n{call}\r\n")), [Ok((1, 2)), Ok((3, 2))]);
        assert_eq!(shapes(&format!("[\n  {call},\n  {call}\n]")), [Ok((2, 2)), Ok((3, 2))]);
        assert_eq!(shapes(&format!("[{HELLO}, {HELLO}]\n[{HELLO}]")), [Ok((1, 2)), Ok((2, 1))]);
        assert_eq!(shapes(&format!("{HELLO}\n{HELLO}\n")), [Ok((1, 2))]);
    }

    #[test]
    fn a_bad_line_is_named_and_the_others_are_read() {
        let read = shapes(&format!("{{\"messages\": [\n{{\"messages\": [{HELLO}]}}\n{{\"id\": 3}}"));
        assert!(read[0].as_ref().unwrap_err().starts_with("line 1: not JSON"), "{read:?}");
        assert_eq!(read[1..], [Ok((2, 1)), Err("line 3: messages: a call needs a list of them".to_owned())]);
    }

    #[test]
    fn a_start_keeps_the_date_that_the_caller_saw() {
        for text in ["2026-03-10T23:30:00-05:00", "2026-03-10 23:30", "2026-03-10T23:30:00+01:00[Europe/Paris]"] {
            let (instant, zone) = start(text, None).unwrap();
            assert_eq!(instant.to_zoned_datetime(zone.unwrap()).datetime().to_string(), "2026-03-10T23:30:00");
        }
    }
}
