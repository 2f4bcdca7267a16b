//! The action log: the tool calls of a call and their results. It only grows, because an amendment cannot undo a tool
//! that has run.

use std::sync::{Arc, OnceLock};

use serde_json::Value;

use super::digest::{Digest, Priority};
use super::tool_loop::Fingerprint;
use crate::call::block::{Counted, escape};
use crate::call::tool_vocabulary::{
    EMPTY_RESULTS, ERROR_KEYS, ERROR_STATUSES, ERROR_WORDS, SUCCESS_KEYS, lists_availability, only_reads,
};
use crate::call::wording::Wording;
use crate::call::{ActionStatus, Message, ToolRules};
use crate::prompt::ToolCall;
use crate::strings::{plain, split_words};
use crate::{speech, tokens};

/// What a provider adds around each tool call's name and arguments.
pub const TOKENS_PER_CALL: u32 = 6;

/// The most bytes of result values kept in a stub or in a full line of the memory.
const DIGEST_BYTES: usize = 560;

/// The most bytes of ids and dates kept in a brief line.
const BRIEF_BYTES: usize = 340;

/// The most bytes of arguments kept in a line.
const ARGUMENT_BYTES: usize = 160;

/// How many ids a call's record keeps of an action.
const IDS_MAX: usize = 8;

/// One tool call and its result.
#[derive(Debug, Clone)]
pub struct Action {
    /// The call, as the agent made it.
    pub call: ToolCall,
    /// The position of the agent's message.
    pub message: usize,
    /// Whether it is pending, done or failed.
    pub status: ActionStatus,
    /// The position of its latest result.
    pub(in crate::call) result: Option<usize>,
    pub(in crate::call) call_tokens: u32,
    /// The result as the tool gave it.
    pub(super) output: Arc<str>,
    /// Computed lazily, because it takes a parse and many results never leave the prompt.
    stub: OnceLock<Counted>,
    lines: OnceLock<Lines>,
    fingerprint: OnceLock<Fingerprint>,
}

/// An action's line in the memory, in two sizes.
#[derive(Debug, Clone)]
pub struct Lines {
    pub brief: Counted,
    pub full: Counted,
    /// The call only listed what was free, or it changed nothing that has an id or a date, and returned none.
    pub is_minor: bool,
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
            fingerprint: OnceLock::new(),
        }
    }

    pub(in crate::call) fn fingerprint(&self) -> Fingerprint {
        *self.fingerprint.get_or_init(|| Fingerprint::of(&self.call))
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

    /// Records a result, and returns the text that the model will see.
    pub(super) fn set_result(
        &mut self,
        index: usize,
        result: &Message,
        rules: &ToolRules,
        wording: &Wording,
    ) -> Arc<str> {
        let exempt = rules.never_failed.iter().any(|name| *name == *self.call.name);
        let (status, shown) = classify(result, exempt, wording);
        if self.result.is_none_or(|latest| latest <= index) {
            (self.status, self.result, self.output) = (status, Some(index), result.text.clone());
            (self.stub, self.lines) = Default::default();
        }
        shown
    }

    /// Whether the result at `index` is a success, even if a later result has replaced it.
    pub(super) fn succeeded_at(&self, index: usize, result: &Message, rules: &ToolRules, wording: &Wording) -> bool {
        let exempt = rules.never_failed.iter().any(|name| *name == *self.call.name);
        let status = if self.result == Some(index) { self.status } else { classify(result, exempt, wording).0 };
        status == ActionStatus::Done
    }

    /// Its latest result, as the tool gave it.
    pub fn output(&self) -> &str {
        &self.output
    }

    /// The main values among its arguments, as a JSON object.
    pub fn took(&self) -> Value {
        Digest::of(&self.call.arguments).to_json(Priority::Nested, DIGEST_BYTES).into()
    }

    /// The main values of its result, as a JSON object.
    pub fn returned(&self) -> Value {
        Digest::of(&self.output).to_json(Priority::Nested, DIGEST_BYTES).into()
    }

    /// The ids that it returned, or else those that it took.
    pub fn ids(&self) -> Vec<String> {
        let mut ids = Digest::of(&self.output).ids();
        if ids.is_empty() {
            ids = Digest::of(&self.call.arguments).ids();
        }
        // Masking skips values under an id key, so card data is filtered again before it can reach a record.
        ids.retain(|id| !speech::has_mask(id) && speech::mask_cards(id).is_none());
        ids.truncate(IDS_MAX);
        ids
    }

    /// The short text that replaces an old result in the prompt.
    pub(in crate::call) fn stub(&self, wording: &Wording) -> &Counted {
        self.stub.get_or_init(|| {
            let marker = if self.status == ActionStatus::Failed { &wording.failed } else { &wording.shortened };
            Counted::new(escape(&format!("{marker} {}", self.returned())))
        })
    }

    /// Its lines in the memory. Values that were arguments of this action or of the `earlier` ones are left out of the
    /// result, so that they do not look like something the tool found.
    pub(in crate::call) fn lines(&self, earlier: &[Self]) -> &Lines {
        self.lines.get_or_init(|| {
            let given = || earlier.iter().take(IDS_MAX).chain([self]).map(|action| &action.call.arguments);
            let was_given = |value: &str| given().any(|arguments| arguments.contains(&format!("\"{value}\"")));
            let returned = Digest::of(&self.output).without(was_given);
            let arguments = Digest::of(&self.call.arguments);
            // A call that takes only a list, such as the lines of an order, says nothing without it.
            let took = if arguments.has_only_records() {
                arguments.to_json(Priority::Nested, BRIEF_BYTES)
            } else {
                arguments.to_json(Priority::TopLevel, ARGUMENT_BYTES)
            };
            // An id or a word explains itself, but a number does not.
            let argument = |(key, value): (&String, &Value)| match value {
                Value::Number(_) | Value::Bool(_) => format!("{key}={value}"),
                value => unquoted(value),
            };
            let call = format!("{}({})", self.call.name, took.iter().map(argument).collect::<Vec<_>>().join(", "));
            let line = |down_to, bytes_max| {
                let values = returned.to_json(down_to, bytes_max);
                let values: Vec<_> = values.iter().map(|(key, value)| format!("{key}={}", unquoted(value))).collect();
                Counted::line(format!("{call} {}: {}", self.status, values.join(", ")).trim_end_matches([':', ' ']))
            };
            let says_little = took.len() <= 3 && returned.to_json(Priority::Date, BRIEF_BYTES).is_empty();
            let sets_something = !only_reads(&self.call.name)
                && (arguments.has_only_records() || !arguments.to_json(Priority::Date, BRIEF_BYTES).is_empty());
            let is_minor = (says_little && !sets_something) || lists_availability(&self.call.name);
            Lines { is_minor, brief: line(Priority::Date, BRIEF_BYTES), full: line(Priority::Nested, DIGEST_BYTES) }
        })
    }
}

fn unquoted(value: &Value) -> String {
    plain(value).replace('"', "")
}

/// Returns a result's status and the text to show. Empty and failed results are labelled, because a model would
/// otherwise take them for a success and tell the caller so.
fn classify(result: &Message, exempt: bool, wording: &Wording) -> (ActionStatus, Arc<str>) {
    let text = result.text.trim();
    let is_empty = EMPTY_RESULTS.contains(&text);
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
    let is_failure = |word: &str| ERROR_WORDS.iter().any(|w| word.eq_ignore_ascii_case(w));
    if !text.starts_with('{') {
        return split_words(text).next().is_some_and(is_failure);
    }
    let Ok(Value::Object(fields)) = serde_json::from_str(text) else { return false };
    fields.iter().any(|(key, value)| match (key.as_str(), value) {
        (key, value) if ERROR_KEYS.contains(&key) => match value {
            Value::Null | Value::Bool(false) => false,
            Value::String(text) => !text.is_empty(),
            Value::Array(items) => !items.is_empty(),
            Value::Object(fields) => !fields.is_empty(),
            value => value.as_i64() != Some(0),
        },
        (key, Value::Bool(succeeded)) if SUCCESS_KEYS.contains(&key) => !succeeded,
        (key, Value::String(status)) => {
            ERROR_STATUSES.iter().any(|(name, error)| key == *name && status.eq_ignore_ascii_case(error))
        }
        _ => false,
    })
}
