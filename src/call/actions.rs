//! The ledger of tool calls. It only grows: no rewind undoes a tool that ran.

use std::sync::{Arc, OnceLock};

use serde_json::{Value, json};

use super::block::{Counted, escape};
use super::digest::{Digest, Worth, plain};
use super::wording::Wording;
use super::{ActionStatus, Message, ToolRules};
use crate::prompt::ToolCall;
use crate::{speech, tokens};

/// What a provider adds around each tool call's name and arguments.
pub const TOKENS_PER_CALL: u32 = 6;

/// The size of the values that a stub or a full line of the memory keeps.
const DIGEST_BYTES: usize = 560;

/// The size of the ids and dates that a brief line keeps.
const BRIEF_BYTES: usize = 340;

/// The size of the arguments that a line keeps.
const ARGUMENT_BYTES: usize = 160;

/// How many ids a call's record keeps of an action.
const IDS_MAX: usize = 8;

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

    /// Replaces the call by its masked form.
    pub(super) fn set_call(&mut self, call: ToolCall) {
        *self = Self {
            status: self.status,
            result: self.result,
            output: self.output.clone(),
            ..Self::pending(call, self.message)
        };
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

    /// Its latest result, as the tool gave it.
    pub fn output(&self) -> &str {
        &self.output
    }

    /// The main values among its arguments, as a JSON object.
    pub fn took(&self) -> Value {
        Digest::of(&self.call.arguments).to_json(Worth::Detail, DIGEST_BYTES).into()
    }

    /// The main values of its result, as a JSON object.
    pub fn returned(&self) -> Value {
        Digest::of(&self.output).to_json(Worth::Detail, DIGEST_BYTES).into()
    }

    /// The ids that it returned, or else those that it took.
    pub fn ids(&self) -> Vec<String> {
        let mut ids = Digest::of(&self.output).ids();
        if ids.is_empty() {
            ids = Digest::of(&self.call.arguments).ids();
        }
        // Masking spares what is named as an id, but a record must not rest on that.
        ids.retain(|id| !speech::has_mask(id) && speech::mask_cards(id).is_none());
        ids.truncate(IDS_MAX);
        ids
    }

    /// What stands for an old result.
    pub(super) fn stub(&self, wording: &Wording) -> &Counted {
        self.stub.get_or_init(|| {
            let marker = if self.status == ActionStatus::Failed { &wording.failed } else { &wording.shortened };
            Counted::new(escape(&format!("{marker} {}", self.returned())))
        })
    }

    /// `earlier` are the actions before it. What they were given is not repeated as if this one had found it.
    pub(super) fn lines(&self, earlier: &[Self]) -> &Lines {
        self.lines.get_or_init(|| {
            let given = || earlier.iter().take(IDS_MAX).chain([self]).map(|action| &action.call.arguments);
            let was_given = |value: &str| given().any(|arguments| arguments.contains(&format!("\"{value}\"")));
            let returned = Digest::of(&self.output).without(was_given);
            let took = Digest::of(&self.call.arguments).to_json(Worth::Headline, ARGUMENT_BYTES);
            let call = format!(
                "{}({})",
                self.call.name,
                took.values().map(plain).collect::<Vec<_>>().join(", ").replace('"', "")
            );
            let line = |down_to, bytes_max| {
                let mut line = json!({ <&str>::from(self.status): call });
                let values = returned.to_json(down_to, bytes_max);
                if !values.is_empty() {
                    line["returned"] = values.into();
                }
                Counted::line(&line.to_string())
            };
            Lines { brief: line(Worth::Date, BRIEF_BYTES), full: line(Worth::Detail, DIGEST_BYTES) }
        })
    }
}

/// A model takes an empty or quietly failed result for a success, and tells the caller so: say what it is.
fn judge(result: &Message, exempt: bool, wording: &Wording) -> (ActionStatus, Arc<str>) {
    let text = result.text.trim();
    let is_empty = matches!(text, "" | "null" | "None" | "{}" | "[]" | "\"\"");
    let status = result.stated_status().unwrap_or_else(|| {
        if !exempt && (is_empty || reports_error(text)) { ActionStatus::Failed } else { ActionStatus::Done }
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
