//! The request body.

use serde_json::{Value, json};

use crate::llm::options::set;
use crate::llm::providers::layout::{AfterResults, Content, Layout, Side, is_name_character, strict_declaration};
use crate::llm::providers::reasoning::Fingerprint;
use crate::llm::{Effort, Options, ResponseFormat, ToolChoice};
use crate::prompt::Prompt;

/// Anthropic requires a limit. This one leaves room to think before a spoken reply.
const MAX_TOKENS_DEFAULT: u32 = 4096;
const CACHE_CONTROL: &str = "cache_control";

pub fn render(prompt: &Prompt, options: &Options) -> Value {
    let accepts_id = |id: &str| (1..=64).contains(&id.len()) && id.chars().all(is_name_character);
    let layout = Layout::new(prompt, accepts_id, AfterResults::SameGroup);
    let mut body = json!({ "model": options.model, "max_tokens": options.max_tokens.unwrap_or(MAX_TOKENS_DEFAULT) });
    let mut system: Vec<_> = layout.system.iter().map(|text| json!({ "type": "text", "text": text })).collect();
    // The instructions get their own breakpoint, because other calls share them and compaction does not change them.
    if let Some(last) = system.last_mut().filter(|_| prompt.stable_len > 0) {
        mark_breakpoint(last);
    }
    set(&mut body, "system", Some(system).filter(|system| !system.is_empty()));
    if !prompt.tools.is_empty() {
        let tools: Vec<_> = prompt.tools.iter().map(|tool| strict_declaration(tool, "input_schema", options)).collect();
        set(&mut body, "tools", Some(tools));
        set(&mut body, "tool_choice", tool_choice(options));
    }
    let has_reasoning = prompt.messages.iter().any(|message| message.reasoning.is_some());
    let messages = messages(&layout, has_reasoning.then(|| fingerprint(&body)));
    set(&mut body, "messages", Some(messages));
    set(&mut body, "stream", options.stream.then_some(true));
    set(&mut body, "temperature", options.temperature.map(|temperature| temperature.min(1.0)));
    // Anthropic refuses a request that has both `temperature` and `top_p`.
    set(&mut body, "top_p", options.top_p.filter(|_| options.temperature.is_none()));
    set(&mut body, "stop_sequences", options.stop_texts(usize::MAX));
    let mut output = json!({});
    if let Some(ResponseFormat::JsonSchema(format)) = &options.response_format {
        set(&mut output, "format", Some(json!({ "type": "json_schema", "schema": format["schema"] })));
    }
    if let Some(effort) = options.effort {
        let kind = match effort {
            Effort::None => "disabled",
            Effort::Minimal => "between_tools",
            _ => "adaptive",
        };
        set(&mut body, "thinking", Some(json!({ "type": kind })));
        set(&mut output, "effort", (effort >= Effort::Low).then(|| effort.word()));
    }
    set(&mut body, "output_config", Some(output).filter(|output| *output != json!({})));
    body
}

/// The fingerprint of everything in `body` that a thinking block written after it is bound to.
pub(super) fn fingerprint(body: &Value) -> Fingerprint {
    let mut fingerprint = Fingerprint::new(body["model"].as_str().unwrap_or_default());
    fingerprint.add(&body["tools"]);
    add_blocks(&mut fingerprint, &body["system"]);
    for message in body["messages"].as_array().into_iter().flatten() {
        add_message(&mut fingerprint, message);
    }
    fingerprint
}

fn add_message(fingerprint: &mut Fingerprint, message: &Value) {
    fingerprint.add(&message["role"]);
    add_blocks(fingerprint, &message["content"]);
}

/// Cache breakpoints are left out of the fingerprint, because they move on every turn without changing the content.
fn add_blocks(fingerprint: &mut Fingerprint, blocks: &Value) {
    let fields = blocks.as_array().into_iter().flatten().filter_map(Value::as_object).flatten();
    fields.filter(|(name, _)| *name != CACHE_CONTROL).for_each(|(_, value)| fingerprint.add(value));
}

fn messages(layout: &Layout<'_>, mut prefix: Option<Fingerprint>) -> Vec<Value> {
    let mut stable_left = layout.groups.iter().flat_map(|group| &group.blocks).filter(|block| block.stable).count();
    let mut messages = Vec::with_capacity(layout.groups.len());
    for group in &layout.groups {
        let thinking = prefix.as_ref().zip(group.first).and_then(|(prefix, first)| prefix.open(first));
        let mut content = thinking.unwrap_or_default();
        for block in &group.blocks {
            let mut rendered = content_block(&block.content);
            stable_left -= usize::from(block.stable);
            if block.stable && stable_left == 0 {
                mark_breakpoint(&mut rendered);
            }
            content.push(rendered);
        }
        let mut message = json!({ "role": if group.side == Side::Assistant { "assistant" } else { "user" } });
        set(&mut message, "content", Some(content));
        if let Some(prefix) = &mut prefix {
            add_message(prefix, &message);
        }
        messages.push(message);
    }
    messages
}

fn content_block(content: &Content<'_>) -> Value {
    match content {
        Content::Text(text) => json!({ "type": "text", "text": text }),
        Content::Call { call, .. } => {
            json!({ "type": "tool_use", "id": call.id, "name": call.name, "input": call.arguments_object() })
        }
        Content::Result { call, message } => {
            let mut result = json!({ "type": "tool_result", "tool_use_id": call.id });
            let text = Some(&*message.text).filter(|text| !text.trim().is_empty());
            // A result may have no content, unless it is an error.
            set(&mut result, "content", text.or(message.failed.then_some("failed")));
            set(&mut result, "is_error", message.failed.then_some(true));
            result
        }
    }
}

fn mark_breakpoint(block: &mut Value) {
    set(block, CACHE_CONTROL, Some(json!({ "type": "ephemeral" })));
}

fn tool_choice(options: &Options) -> Option<Value> {
    let one_at_a_time = options.parallel_tool_calls == Some(false);
    let mut choice = match options.tool_choice.as_ref().or(one_at_a_time.then_some(&ToolChoice::Auto))? {
        ToolChoice::None => return Some(json!({ "type": "none" })),
        ToolChoice::Auto => json!({ "type": "auto" }),
        ToolChoice::Required => json!({ "type": "any" }),
        ToolChoice::Named(name) => json!({ "type": "tool", "name": name }),
    };
    set(&mut choice, "disable_parallel_tool_use", one_at_a_time.then_some(true));
    Some(choice)
}
