//! Encodes a call's memory, and looks each item up in a prompt to tell whether the model was given it.

use serde_json::{Value, json};

use crate::call::{Action, Call, Edit, EditOp};
use crate::prompt::{Layer, Prompt};
use crate::speech::{Fact, Kind};
use crate::strings::{plain, split_words};

/// A value shorter than this may be in the conversation by chance, so it only counts together with its message.
const DISTINCTIVE_BYTES_MIN: usize = 5;

/// Each item has `in_prompt`, which is null if there is no prompt to look in.
pub struct Memory {
    pub fields: Vec<Value>,
    pub facts: Vec<Value>,
    pub actions: Vec<Value>,
}

pub fn encode(call: &Call, prompt: Option<&Prompt>) -> Memory {
    let prompt = prompt.map(PromptWords::new);
    let has = |forms: &[&str], message: Option<u32>| {
        let message = message.and_then(|index| call.message(index as usize)).map_or("", |message| &message.text);
        prompt.as_ref().map(|prompt| forms.iter().any(|form| prompt.has_value(form)) || prompt.has_message(message))
    };
    let filled = call.fields();
    let field = |path: &str| {
        let Some(field) = filled.iter().find(|field| field.path == path) else { return json!({ "path": path }) };
        let text = plain(&field.value);
        // The prompt may have the words that the value was read from: "next Friday" for a date.
        let said = call.facts().filter(|fact| fact.value == text).map(|fact| fact.said.as_str());
        let mut view = json!(field);
        view["set_by"] = json!(call.field_editor(field));
        view["in_prompt"] = has(&said.chain([text.as_str()]).collect::<Vec<_>>(), field.message).into();
        view
    };
    let fact = |fact: &Fact| {
        let mut view = json!(fact);
        view["stands"] = fact.stands().into();
        view["certainty"] = json!(fact.certainty());
        view["edits"] = call.edits_of(fact).map(edit).collect();
        // A mood's value is callmem's word for it, which the prompt may have in another sense.
        let value = if fact.kind == Kind::Sentiment && fact.message.is_some() { "" } else { fact.value.as_str() };
        view["in_prompt"] = has(&[value, &fact.said], fact.message).into();
        view
    };
    let action = |action: &Action| {
        let in_prompt = prompt.as_ref().map(|prompt| prompt.has_words(&action.call.name));
        json!({ "name": action.call.name, "status": action.status, "ids": action.ids(), "in_prompt": in_prompt })
    };
    Memory {
        fields: call.field_paths().map(field).collect(),
        facts: call.all_facts().map(|each| fact(each)).collect(),
        actions: call.actions().map(action).collect(),
    }
}

fn edit(edit: &Edit) -> Value {
    let change = match &edit.op {
        EditOp::Describe { .. } => json!("described"),
        EditOp::Retire { cause, .. } => json!(cause),
        EditOp::Restore(_) => json!("restored"),
        EditOp::Add(_) | EditOp::SetField { .. } => json!("added"),
    };
    json!({ "author": edit.author, "change": change })
}

/// A prompt's text without its instructions, in the form that [`words`] gives.
#[derive(Default)]
struct PromptWords {
    /// The profile, the memory, the summary and the recalled turns.
    blocks: String,
    /// Each message of the conversation, and each tool call.
    conversation: Vec<String>,
}

impl PromptWords {
    fn new(prompt: &Prompt) -> Self {
        let mut all = Self::default();
        for message in &prompt.messages {
            for (layer, text) in message.sections() {
                match layer {
                    Layer::Instructions => {}
                    Layer::History | Layer::Turn | Layer::Retrieved => all.conversation.push(words(text)),
                    Layer::Profile | Layer::Summary | Layer::Memory | Layer::Recalled => all.blocks += &words(text),
                }
            }
            let calls = message.tool_calls.iter().map(|call| words(&format!("{} {}", call.name, call.arguments)));
            all.conversation.extend(calls);
        }
        all
    }

    fn has_words(&self, text: &str) -> bool {
        let text = words(text);
        self.blocks.contains(&text) || self.conversation.iter().any(|message| message.contains(&text))
    }

    fn has_value(&self, value: &str) -> bool {
        match words(value).trim().len() {
            0 => false,
            1..DISTINCTIVE_BYTES_MIN => self.blocks.contains(&words(value)),
            _ => self.has_words(value),
        }
    }

    /// Whether it has a whole message. One that callmem has joined to its neighbour is still found if it is distinctive.
    fn has_message(&self, text: &str) -> bool {
        !text.is_empty() && (self.conversation.contains(&words(text)) || self.has_value(text))
    }
}

/// The words of a text in lower case, each between two spaces, so that a search only matches whole words.
fn words(text: &str) -> String {
    split_words(text).fold(" ".to_owned(), |all, word| all + &word.to_lowercase() + " ")
}
