//! The request body.

use serde_json::{Value, json};

use crate::llm::message_fields::WITHHELD;
use crate::llm::options::{fill_in, set};
use crate::llm::providers::layout::{AfterResults, Call, Calls, Layout, OPENING, strict_declaration};
use crate::llm::providers::reasoning::{Fingerprint, UNSIGNED};
use crate::llm::{Effort, Options, ReasoningField, ResponseFormat, ToolChoice};
use crate::prompt::{Prompt, Role, Tool};

const ID_BYTES_MAX: usize = 40;

/// One chat message for each message of the prompt, with no text added. Only an id or a made-up name that OpenAI
/// would refuse is changed.
pub fn messages(prompt: &Prompt) -> Vec<Value> {
    chat_messages(prompt, |call| tool_call(call, call.arguments))
}

/// The prompt's tools as OpenAI declares them.
pub fn tools(prompt: &Prompt) -> Vec<Value> {
    let options = Options::default();
    prompt.tools.iter().map(|tool| function_tool(tool, &options)).collect()
}

pub fn function_tool(tool: &Tool, options: &Options) -> Value {
    let mut declared = json!({ "type": "function" });
    set(&mut declared, "function", Some(strict_declaration(tool, "parameters", options)));
    declared
}

pub fn render(prompt: &Prompt, options: &Options) -> Value {
    let alternate = || Layout::new(prompt, accepts_id, AfterResults::AgentFirst).to_prompt(prompt.tools.clone());
    let alternating = options.strict_template.then(alternate);
    let prompt = alternating.as_ref().unwrap_or(prompt);
    // OpenAI takes any text as arguments, but compatible servers parse them for their chat template.
    let mut messages = chat_messages(prompt, |call| tool_call(call, &call.arguments_text()));
    if options.cache_breakpoints {
        mark_breakpoint(&mut messages, prompt.stable_len);
    }
    attach(&mut messages, prompt, options);
    give_reasoning_back(&mut messages, prompt, &options.model);
    options.message_fields.restore(&mut messages, prompt);
    if let Some(field) = options.required_reasoning {
        for message in messages.iter_mut().filter(|message| message["role"] == "assistant") {
            add_placeholder(message, field);
        }
    }
    if messages.is_empty() {
        messages.push(json!({ "role": "user", "content": OPENING }));
    }
    let mut fields = options.openai_fields.clone();
    let tools = tools_as_declared(prompt, options);
    let stream_options = fields.shift_remove("stream_options").filter(Value::is_object);
    let legacy_limit = fields.shift_remove("max_tokens").is_some();
    let current_limit = fields.shift_remove("max_completion_tokens").is_some();
    if tools.is_empty() {
        fields.shift_remove("tool_choice");
    }
    let mut body = Value::Object(fields);
    shared_fields(&mut body, messages, tools, options);
    let limit_field = if legacy_limit && !current_limit { "max_tokens" } else { "max_completion_tokens" };
    set(&mut body, limit_field, options.max_tokens);
    set(&mut body, "temperature", options.temperature);
    set(&mut body, "seed", options.seed);
    if options.stream {
        let mut stream_options = stream_options.unwrap_or_else(|| json!({}));
        set(&mut stream_options, "include_usage", Some(true));
        set(&mut body, "stream_options", Some(stream_options));
    }
    body
}

/// Sets the fields that Mistral spells the same way.
pub fn shared_fields(body: &mut Value, messages: Vec<Value>, tools: Vec<Value>, options: &Options) {
    set(body, "model", Some(options.model.as_str()));
    set(body, "messages", Some(messages));
    if !tools.is_empty() {
        set(body, "tools", Some(tools));
        set(body, "tool_choice", options.tool_choice.as_ref().map(tool_choice));
        set(body, "parallel_tool_calls", options.parallel_tool_calls);
    }
    set(body, "stream", options.stream.then_some(true));
    set(body, "reasoning_effort", options.effort.map(Effort::word));
    set(body, "top_p", options.top_p);
    set(body, "stop", Some(options.stop.clone()).filter(|stop| !stop.is_empty()));
    set(body, "prompt_cache_key", options.cache_key.as_deref());
    let format = options.response_format.as_ref().map(|format| match format {
        ResponseFormat::JsonObject => json!({ "type": "json_object" }),
        ResponseFormat::JsonSchema(schema) => json!({ "type": "json_schema", "json_schema": schema }),
    });
    set(body, "response_format", format);
}

pub fn tool_call(call: &Call<'_>, arguments: &str) -> Value {
    json!({ "id": call.id, "type": "function", "function": { "name": call.name, "arguments": arguments } })
}

fn chat_messages(prompt: &Prompt, render_call: fn(&Call<'_>) -> Value) -> Vec<Value> {
    let mut calls = Calls::new(&prompt.tools, accepts_id);
    let rendered = prompt.messages.iter().map(|message| {
        let mut chat = json!({ "role": message.role, "content": message.text });
        if message.role == Role::Tool {
            let id = calls.answer().map(|call| call.id);
            set(&mut chat, "tool_call_id", id.as_deref().or(message.tool_call_id.as_deref()));
        } else if !message.tool_calls.is_empty() {
            calls.allow_reuse();
            let made: Vec<_> = calls.open(&message.tool_calls).iter().map(render_call).collect();
            set(&mut chat, "content", message.text.is_empty().then_some(Value::Null));
            set(&mut chat, "tool_calls", Some(made));
        }
        chat
    });
    rendered.collect()
}

fn accepts_id(id: &str) -> bool {
    (1..=ID_BYTES_MAX).contains(&id.len())
}

/// The client's own declarations carry more than a prompt's tools do: unknown fields, and tools that are not functions.
fn tools_as_declared(prompt: &Prompt, options: &Options) -> Vec<Value> {
    let as_declared = |tool: &Tool| {
        let declared = options.openai_tools.iter().find(|own| own["function"]["name"] == *tool.name);
        let is_accepted = |own: &&Value| own["function"]["strict"] != true || !options.strict_tools.is_empty();
        declared.filter(is_accepted).cloned().unwrap_or_else(|| function_tool(tool, options))
    };
    let others = options.openai_tools.iter().filter(|tool| tool["type"].as_str().is_some_and(|it| it != "function"));
    prompt.tools.iter().map(as_declared).chain(others.cloned()).collect()
}

/// Gives a message with tool calls the fields that the model sent with it: the message's own, then each call's.
fn give_reasoning_back(messages: &mut [Value], prompt: &Prompt, model: &str) {
    for (chat, message) in messages.iter_mut().zip(&prompt.messages).filter(|(_, it)| it.reasoning.is_some()) {
        for (position, fields) in Fingerprint::new(model).open(message).into_iter().flatten().enumerate() {
            let owner = match position.checked_sub(1) {
                Some(call) => chat.get_mut("tool_calls").and_then(|calls| calls.get_mut(call)),
                None => Some(&mut *chat),
            };
            if let Some((owner, fields)) = owner.zip(fields.as_object()) {
                fill_in(owner, fields);
            }
        }
    }
}

/// An agent's message has no reasoning state if it was masked, or if another model wrote it.
fn add_placeholder(message: &mut Value, field: ReasoningField) -> Option<()> {
    let (owner, placeholder) = match field {
        ReasoningField::ReasoningContent => (message, json!({ "reasoning_content": WITHHELD })),
        ReasoningField::ThoughtSignature => {
            let extra = json!({ "extra_content": { "google": { "thought_signature": UNSIGNED } } });
            (message.get_mut("tool_calls")?.get_mut(0)?, extra)
        }
    };
    fill_in(owner, placeholder.as_object()?);
    Some(())
}

/// Puts the client's image, audio and file parts back after the text of their messages.
fn attach(messages: &mut [Value], prompt: &Prompt, options: &Options) {
    for (chat, message) in messages.iter_mut().zip(&prompt.messages) {
        let parts = message.attachments.iter().filter_map(|attachment| options.attachments.get(attachment));
        let parts: Vec<_> = parts.map(|part| Value::clone(part)).collect();
        if !parts.is_empty() {
            let text = match chat["content"].take() {
                Value::Array(marked) => marked,
                text => vec![json!({ "type": "text", "text": text })],
            };
            chat["content"] = text.into_iter().chain(parts).collect();
        }
    }
}

fn mark_breakpoint(messages: &mut [Value], stable_len: usize) {
    let has_text = |message: &&mut Value| message["content"].as_str().is_some_and(|text| !text.is_empty());
    if let Some(message) = messages.iter_mut().take(stable_len).rev().find(has_text) {
        let part =
            json!({ "type": "text", "text": message["content"], "prompt_cache_breakpoint": { "mode": "explicit" } });
        set(message, "content", Some(vec![part]));
    }
}

fn tool_choice(choice: &ToolChoice) -> Value {
    match choice {
        ToolChoice::Auto => "auto".into(),
        ToolChoice::None => "none".into(),
        ToolChoice::Required => "required".into(),
        ToolChoice::Named(name) => json!({ "type": "function", "function": { "name": name } }),
    }
}
