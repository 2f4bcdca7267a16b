//! The ledger of tool calls. It only grows: no rewind undoes a tool that ran.

use std::sync::{Arc, OnceLock};

use serde_json::{Value, json};

use super::block::{Counted, escape};
use super::digest::Digest;
use super::wording::Wording;
use super::{ActionStatus, Message, ToolRules};
use crate::prompt::ToolCall;
use crate::tokens;

/// What a provider adds around each tool call's name and arguments.
pub const TOKENS_PER_CALL: u32 = 6;

/// The size of the values that a stub or a full line of the memory keeps.
const DIGEST_BYTES: usize = 560;

/// The size of the ids that a brief line keeps, for the arguments and for the result each.
const BRIEF_BYTES: usize = 110;

/// One tool call and what came of it.
#[derive(Debug, Clone)]
pub struct Action {
    /// The call, as the agent made it.
    pub call: ToolCall,
    /// The position of the agent's message.
    pub message: usize,
    /// Where it stands.
    pub status: ActionStatus,
    /// The position of its latest result.
    pub(super) result: Option<usize>,
    pub(super) call_tokens: u32,
    /// The result as the tool gave it.
    pub(super) output: Arc<str>,
    /// Digests cost a parse, and most results leave the prompt, if ever, long after they came.
    stub: OnceLock<Counted>,
    lines: OnceLock<Lines>,
}

/// An action's line in the memory, in two sizes.
#[derive(Debug, Clone)]
pub struct Lines {
    pub brief: Counted,
    pub full: Counted,
}

impl Action {
    pub(super) fn pending(call: ToolCall, message: usize) -> Self {
        Self {
            call_tokens: TOKENS_PER_CALL + tokens::count(&call.name) + tokens::count(&call.arguments),
            call,
            message,
            status: ActionStatus::Pending,
            result: None,
            output: Arc::default(),
            stub: OnceLock::new(),
            lines: OnceLock::new(),
        }
    }

    /// Takes in a result, and returns it as the model is to see it.
    pub(super) fn resolve(&mut self, index: usize, result: &Message, rules: &ToolRules, wording: &Wording) -> Arc<str> {
        let exempt = rules.never_failed.iter().any(|name| *name == *self.call.name);
        let (status, shown) = judge(result, exempt, wording);
        if self.result.is_none_or(|latest| latest <= index) {
            (self.status, self.result, self.output) = (status, Some(index), result.text.clone());
            (self.stub, self.lines) = Default::default();
        }
        shown
    }

    /// The main values among its arguments, as a JSON object.
    pub fn took(&self) -> Value {
        Digest::of(&self.call.arguments).to_json(DIGEST_BYTES / 2)
    }

    /// The main values of its result, as a JSON object.
    pub fn returned(&self) -> Value {
        Digest::of(&self.output).to_json(DIGEST_BYTES)
    }

    /// The ids that it returned, or else those that it took.
    pub fn ids(&self) -> Vec<String> {
        let ids_of = |text: &str| {
            let object = Digest::of(text).ids_json(BRIEF_BYTES);
            let values = object.as_object().into_iter().flat_map(|object| object.values());
            let each = values.flat_map(|value| value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice));
            each.map(|id| id.as_str().map_or_else(|| id.to_string(), str::to_owned)).collect::<Vec<_>>()
        };
        Some(ids_of(&self.output)).filter(|ids| !ids.is_empty()).unwrap_or_else(|| ids_of(&self.call.arguments))
    }

    /// What stands for an old result.
    pub(super) fn stub(&self, wording: &Wording) -> &Counted {
        self.stub.get_or_init(|| {
            let marker = if self.status == ActionStatus::Failed { &wording.failed } else { &wording.shortened };
            Counted::new(escape(&format!("{marker} {}", self.returned())))
        })
    }

    pub(super) fn lines(&self) -> &Lines {
        self.lines.get_or_init(|| {
            let (took, returned) = (Digest::of(&self.call.arguments), Digest::of(&self.output));
            let line = |took: Value, returned: Value| {
                let mut line = json!({ "tool": &*self.call.name, "status": self.status });
                for (key, values) in [("took", took), ("returned", returned)] {
                    if values.as_object().is_some_and(|values| !values.is_empty()) {
                        line[key] = values;
                    }
                }
                Counted::line(&line.to_string())
            };
            Lines {
                brief: line(took.ids_json(BRIEF_BYTES / 2), returned.ids_json(BRIEF_BYTES)),
                full: line(took.to_json(BRIEF_BYTES), returned.to_json(DIGEST_BYTES)),
            }
        })
    }
}

/// A model takes an empty or quietly failed result for a success, and tells the caller so: say what it is.
fn judge(result: &Message, exempt: bool, wording: &Wording) -> (ActionStatus, Arc<str>) {
    let text = result.text.trim();
    let is_empty = matches!(text, "" | "null" | "None" | "{}" | "[]" | "\"\"");
    let status = result.tool_status.unwrap_or(match text {
        // Pipecat's placeholder, which it rewrites when the tool ends.
        "IN_PROGRESS" | "\"IN_PROGRESS\"" => ActionStatus::Pending,
        _ if !exempt && (is_empty || reports_error(text)) => ActionStatus::Failed,
        _ => ActionStatus::Done,
    });
    let shown = match status {
        ActionStatus::Pending => wording.pending.as_str().into(),
        ActionStatus::Failed if is_empty => wording.empty.as_str().into(),
        ActionStatus::Failed => format!("{} {text}", wording.failed).into(),
        ActionStatus::Done => result.text.clone(),
    };
    (status, shown)
}

fn reports_error(text: &str) -> bool {
    let is_failure = |word: &str| ["error", "erreur", "failed", "failure"].iter().any(|w| word.eq_ignore_ascii_case(w));
    if !text.starts_with('{') {
        return text.split(|c: char| !c.is_alphanumeric()).find(|word| !word.is_empty()).is_some_and(is_failure);
    }
    let Ok(Value::Object(fields)) = serde_json::from_str(text) else { return false };
    fields.iter().any(|(key, value)| match (key.as_str(), value) {
        ("error" | "errors" | "erreur" | "isError" | "is_error", value) => match value {
            Value::Null | Value::Bool(false) => false,
            Value::String(text) => !text.is_empty(),
            Value::Array(items) => !items.is_empty(),
            Value::Object(fields) => !fields.is_empty(),
            value => value.as_i64() != Some(0),
        },
        ("ok" | "success", Value::Bool(succeeded)) => !succeeded,
        // "failed" may well be the status of the payment that was looked up.
        ("status", Value::String(status)) => status.eq_ignore_ascii_case("error"),
        _ => false,
    })
}
