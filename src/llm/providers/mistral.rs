//! Mistral's chat completions: OpenAI's shape, with stricter ordering and no unknown field. Replies are read as OpenAI's.

use serde_json::{Value, json};

use super::layout::{AfterResults, Content, Group, Layout, Side};
use super::{Protocol, openai};
use crate::llm::options::set;
use crate::llm::{Effort, Options};
use crate::prompt::Prompt;

const TEMPERATURE_MAX: f64 = 1.5;

pub(super) const PROTOCOL: Protocol = Protocol {
    base_url: "https://api.mistral.ai/v1",
    render,
    token_margin: 0.35,
    samples_while_thinking: true,
    efforts: Some(&[Effort::None, Effort::High]),
    gives_openai_replies: false,
    ..openai::PROTOCOL
};

fn render(prompt: &Prompt, options: &Options) -> Value {
    let accepts_id = |id: &str| id.len() == 9 && id.bytes().all(|byte| byte.is_ascii_alphanumeric());
    let layout = Layout::new(prompt, accepts_id, AfterResults::AgentFirst);
    let system = layout.system.iter().map(|text| json!({ "role": "system", "content": text }));
    let messages = system.chain(layout.groups.iter().flat_map(messages)).collect();
    let mut body = json!({});
    let tools = prompt.tools.iter().map(|tool| openai::function_tool(tool, options)).collect();
    openai::shared_fields(&mut body, messages, tools, options);
    set(&mut body, "max_tokens", options.max_tokens);
    set(&mut body, "temperature", options.temperature.map(|temperature| temperature.min(TEMPERATURE_MAX)));
    set(&mut body, "random_seed", options.seed.map(i64::unsigned_abs));
    for field in ["presence_penalty", "frequency_penalty"] {
        set(&mut body, field, options.openai_fields.get(field).cloned());
    }
    body
}

/// Text and calls go in separate messages, since older tokenizers refuse a message with both.
fn messages(group: &Group<'_>) -> Vec<Value> {
    let (mut texts, mut calls, mut messages) = (Vec::new(), Vec::new(), Vec::new());
    for block in &group.blocks {
        match &block.content {
            Content::Text(text) => texts.push(text.as_ref()),
            Content::Call { call, .. } => calls.push(openai::tool_call(call, &call.arguments_text())),
            Content::Result { call, message } => messages
                .push(json!({ "role": "tool", "tool_call_id": call.id, "name": call.name, "content": message.text })),
        }
    }
    if !texts.is_empty() {
        let role = if group.side == Side::Assistant { "assistant" } else { "user" };
        messages.push(json!({ "role": role, "content": texts.join("\n\n") }));
    }
    if !calls.is_empty() {
        messages.push(json!({ "role": "assistant", "content": "", "tool_calls": calls }));
    }
    messages
}
