//! What tools say of fields: their parameters can be the schema, and their arguments are values.

use serde_json::{Map, Value, json};

use super::FieldValue;
use super::schema::{FieldSchema, Shape};
use crate::call::Action;
use crate::call::tool_vocabulary::{TYPE_WORDS, name_words, only_reads};
use crate::prompt::Tool;
use crate::speech::{Kind, Setting};

/// Marks a schema as made from tools, so that later tools may add to it.
const DERIVED: &str = "x-from-tools";
/// The most arguments of one call that are compared with the fields.
const ARGUMENTS_MAX: usize = 256;

/// The schema with a field for each new parameter of these tools, unless it was declared or gains nothing. Fields stay
/// when their tool goes. A tool whose parameters are no valid schema, or would pass its limits, is left out.
pub(in crate::call) fn derive_schema(current: Option<&FieldSchema>, tools: &[Tool]) -> Option<FieldSchema> {
    let mut root = match current {
        Some(schema) => serde_json::from_str::<Value>(schema.json()).ok().filter(|root| root[DERIVED] == true)?,
        None => json!({ DERIVED: true, "type": "object", "properties": {} }),
    };
    let mut derived = None;
    let business_tools = tools.iter().filter(|tool| !crate::call::is_memory_tool(&tool.name));
    for parameters in business_tools.filter_map(|tool| serde_json::from_str::<Value>(&tool.parameters).ok()) {
        let mut wider = root.clone();
        for section in ["properties", "$defs", "definitions"] {
            for (name, part) in parameters[section].as_object().into_iter().flatten() {
                if wider[section].get(name).is_none() {
                    wider[section][name] = part.clone();
                }
            }
        }
        if let Some(schema) = (wider != root).then(|| FieldSchema::parse(&wider.to_string()).ok()).flatten() {
            (root, derived) = (wider, Some(schema));
        }
    }
    derived
}

/// The arguments that name a field and fit it, each with the field's position. `current` holds the fields' values.
pub(super) fn matching_arguments(
    schema: &FieldSchema,
    action: &Action,
    current: &[Option<FieldValue>],
    setting: &Setting,
) -> Vec<(usize, Value)> {
    let Ok(Value::Object(given)) = serde_json::from_str(&action.call.arguments) else { return Vec::new() };
    let tool = words(&action.call.name);
    let only_reads = only_reads(&action.call.name);
    let names: Vec<Vec<String>> = schema.fields.iter().map(|field| words(&field.path)).collect();
    let mut arguments = Vec::new();
    flatten(&given, &[], &mut arguments);

    let mut matched = Vec::new();
    for (argument, value) in arguments.iter().filter(|(_, value)| !value.is_null()) {
        let fit = |at: usize| {
            let (name, field) = (&names[at], &schema.fields[at]);
            let is_named_in_part = argument.iter().all(|word| name.contains(word));
            // `issue_refund(amount)` gives `refund_amount`, and `book_table(time)` gives `table.time`.
            let is_named_with_tool =
                is_named_in_part && name.iter().all(|word| argument.contains(word) || tool.contains(word));
            // Part of a name is enough for a value that only this field would take.
            let is_recognised = || {
                let is_held = |value| current[at].as_ref().is_some_and(|held| held.value == value);
                field.check(value, setting).is_ok_and(|value| matches!(field.shape, Shape::Enum(_)) || is_held(value))
            };
            // `arrival` gives `arrival_date`.
            let is_named_without_type = is_named_in_part
                && name.iter().all(|word| argument.contains(word) || TYPE_WORDS.contains(&word.as_str()))
                && field.check(value, setting).is_ok();
            let ranks = [
                is_named_in_part && is_recognised(),
                argument.ends_with(name),
                is_named_without_type,
                is_named_with_tool,
                name == argument,
            ];
            ranks.iter().rposition(|fits| *fits).map_or(0, |rank| rank + 1)
        };
        let best = (0..names.len()).map(fit).max().filter(|best| *best > 0);
        let mut fitting = (0..names.len()).filter(|at| Some(fit(*at)) == best);
        let (Some(at), None) = (fitting.next(), fitting.next()) else { continue };
        let field = &schema.fields[at];
        // A search tries a day or an option, and settles none. It does show who or what the call is about.
        let identifies = matches!(field.shape, Shape::Fact(Kind::Identifier | Kind::Name | Kind::Phone | Kind::Email));
        if !only_reads || (identifies && current[at].is_none()) {
            matched.extend(field.check(value, setting).ok().map(|value| (at, value)));
        }
    }
    matched
}

/// Every argument at any depth, objects included, with the words of its path.
fn flatten<'a>(object: &'a Map<String, Value>, prefix: &[String], all: &mut Vec<(Vec<String>, &'a Value)>) {
    for (name, value) in object {
        if all.len() >= ARGUMENTS_MAX {
            return;
        }
        let path = [prefix, &words(name)].concat();
        all.push((path.clone(), value));
        if let Value::Object(inner) = value {
            flatten(inner, &path, all);
        }
    }
}

fn words(name: &str) -> Vec<String> {
    name_words(super::clipped(name))
}
