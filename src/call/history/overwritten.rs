//! Finds the values that a tool call has changed: `get_booking` gave one arrival, and `update_booking` took another.

use serde_json::{Map, Value};

use super::Action;
use crate::call::ActionStatus;
use crate::call::tool_vocabulary::{changes, is_id_key, name_words};
use crate::strings::plain;

/// How many actions back the earlier state of a thing is looked for.
const ACTIONS_BACK: usize = 16;

/// A longer result lists many things.
const BYTES_MAX: usize = 4 << 10;

/// A shorter argument is a count or a flag, which names nothing.
const NAME_BYTES_MIN: usize = 4;

/// What `earlier` actions on the same thing held under the keys to which this one gives other values. `output` is its
/// result, which is the message at `index`.
pub fn values(action: &Action, output: &str, earlier: &[Action], index: usize) -> Vec<String> {
    let name = stems(&action.call.name);
    let Some((_, thing)) = name.split_first().filter(|_| changes(&action.call.name)) else {
        return Vec::new();
    };
    let (arguments, new) = (scalars(&[&action.call.arguments]), scalars(&[&action.call.arguments, output]));
    let is_before = |old: &&Action| old.status == ActionStatus::Done && old.result.is_some_and(|result| result < index);
    let is_same_kind = |old: &&Action| stems(&old.call.name).iter().skip(1).any(|word| thing.contains(word));
    let mut overwritten = Vec::new();
    for old in earlier.iter().rev().take(ACTIONS_BACK).filter(is_before).filter(is_same_kind) {
        let old = scalars(&[&old.call.arguments, old.output()]);
        let is_name = |value: &&Value| value.as_str().is_some_and(|text| text.len() >= NAME_BYTES_MIN);
        let is_other_thing =
            |(key, value): (&String, &Value)| is_id_key(key) && old.get(key).is_some_and(|it| it != value);
        if arguments.values().filter(is_name).any(|name| old.values().any(|it| it == name))
            && !arguments.iter().any(is_other_thing)
        {
            let changed = old.iter().filter(|(key, _)| new.contains_key(*key)).map(|(_, value)| plain(value));
            overwritten.extend(changed.filter(|old| new.values().all(|new| !is_same(old, &plain(new)))));
        }
    }
    overwritten
}

/// A timestamp is left alone if its day stays, and 560 is 560.0.
fn is_same(a: &str, b: &str) -> bool {
    let day = |text: &str| text.get(..10)?.parse::<jiff::civil::Date>().ok();
    a == b || a.parse::<f64>().is_ok_and(|a| b.parse() == Ok(a)) || day(a).is_some_and(|a| day(b) == Some(a))
}

/// The top-level strings and numbers of these JSON objects.
fn scalars(texts: &[&str]) -> Map<String, Value> {
    let objects =
        texts.iter().filter(|text| text.len() <= BYTES_MAX).filter_map(|text| serde_json::from_str(text).ok());
    let members = objects.flat_map(|object: Map<String, Value>| object);
    members.filter(|(_, value)| value.is_string() || value.is_number()).collect()
}

fn stems(tool: &str) -> Vec<String> {
    name_words(tool).iter().map(|word| word.trim_end_matches('s').to_owned()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::prompt::ToolCall;

    fn action(name: &str, arguments: &str, output: &str) -> Action {
        let mut action =
            Action::pending(ToolCall { id: "1".into(), name: name.into(), arguments: arguments.into() }, 0);
        (action.status, action.result, action.output) = (ActionStatus::Done, Some(1), output.into());
        action
    }

    #[test]
    fn only_a_change_to_the_same_thing_overwrites() {
        let booking = r#"{"arrival": "2026-08-08", "departure": "2026-08-12", "total": 560.0, "deposit": 170}"#;
        let earlier = [action("get_booking", r#"{"booking_id": "HS41"}"#, booking)];
        let after = |name, id: &str| {
            let arguments = format!(r#"{{"booking_id": "{id}", "arrival": "2026-08-09", "departure": "2026-08-12"}}"#);
            values(&action(name, &arguments, ""), r#"{"total": 420}"#, &earlier, 3)
        };
        assert_eq!(after("updateBooking", "HS41"), ["2026-08-08", "560.0"]);
        for (name, id) in [("update_booking", "HS42"), ("create_booking", "HS41"), ("update_parking", "HS41")] {
            assert!(after(name, id).is_empty(), "{name} {id}");
        }
    }
}
