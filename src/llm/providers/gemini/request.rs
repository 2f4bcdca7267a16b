//! The request body.

use serde_json::{Value, json};

use crate::llm::options::set;
use crate::llm::providers::layout::{AfterResults, Content, Group, Layout, Side, declaration};
use crate::llm::providers::reasoning::{Fingerprint, UNSIGNED};
use crate::llm::{Effort, Options, ResponseFormat, ToolChoice};
use crate::prompt::Prompt;

const STOP_TEXTS_MAX: usize = 5;

pub fn render(prompt: &Prompt, options: &Options) -> Value {
    let layout = Layout::new(prompt, |id| !id.is_empty(), AfterResults::AgentFirst);
    let mut body = json!({});
    if !layout.system.is_empty() {
        let parts: Vec<_> = layout.system.iter().map(|text| json!({ "text": text })).collect();
        set(&mut body, "systemInstruction", Some(json!({ "parts": parts })));
    }
    let contents: Vec<_> = layout.groups.iter().map(|group| content(group, &options.model)).collect();
    set(&mut body, "contents", Some(contents));
    if !prompt.tools.is_empty() {
        // Unlike `parameters`, this field takes JSON Schema as other providers do.
        let functions: Vec<_> = prompt.tools.iter().map(|tool| declaration(tool, "parametersJsonSchema")).collect();
        set(&mut body, "tools", Some(json!([{ "functionDeclarations": functions }])));
        set(&mut body, "toolConfig", options.tool_choice.as_ref().map(tool_config));
    }
    set(&mut body, "generationConfig", Some(generation_config(options)).filter(|config| *config != json!({})));
    body
}

/// Gemini ties a signature to its call and not to the prompt before it, so edits elsewhere leave it valid.
pub(super) fn fingerprint<'a>(model: &str, call_names: impl Iterator<Item = &'a str>) -> Fingerprint {
    let mut fingerprint = Fingerprint::new(model);
    call_names.for_each(|name| fingerprint.add(&name.into()));
    fingerprint
}

fn content(group: &Group<'_>, model: &str) -> Value {
    let mut signatures = None;
    let parts = group.blocks.iter().map(|block| match &block.content {
        Content::Text(text) => json!({ "text": text }),
        Content::Call { call, message } => {
            let signatures = signatures.get_or_insert_with(|| {
                let signed = fingerprint(model, message.tool_calls.iter().map(|call| &*call.name)).open(message);
                signed.unwrap_or_else(|| vec![UNSIGNED.into()]).into_iter()
            });
            let function = json!({ "id": call.id, "name": call.name, "args": call.arguments_object() });
            let mut part = json!({ "functionCall": function });
            set(&mut part, "thoughtSignature", signatures.next().filter(Value::is_string));
            part
        }
        Content::Result { call, message } => {
            let response = json!({ if message.failed { "error" } else { "output" }: message.text });
            json!({ "functionResponse": { "id": call.id, "name": call.name, "response": response } })
        }
    });
    let parts: Vec<_> = parts.collect();
    json!({ "role": if group.side == Side::Assistant { "model" } else { "user" }, "parts": parts })
}

fn tool_config(choice: &ToolChoice) -> Value {
    let config = match choice {
        ToolChoice::Auto => json!({ "mode": "AUTO" }),
        ToolChoice::None => json!({ "mode": "NONE" }),
        ToolChoice::Required => json!({ "mode": "ANY" }),
        ToolChoice::Named(name) => json!({ "mode": "ANY", "allowedFunctionNames": [name] }),
    };
    json!({ "functionCallingConfig": config })
}

fn generation_config(options: &Options) -> Value {
    let mut config = json!({});
    set(&mut config, "maxOutputTokens", options.max_tokens);
    set(&mut config, "temperature", options.temperature);
    set(&mut config, "topP", options.top_p);
    // Gemini's seed has 32 bits.
    set(&mut config, "seed", options.seed.map(|seed| seed as i32));
    set(&mut config, "stopSequences", options.stop_texts(STOP_TEXTS_MAX));
    let thinking = options.effort.map(|effort| match effort {
        Effort::None => json!({ "thinkingBudget": 0 }),
        level => json!({ "thinkingLevel": level.word().to_ascii_uppercase() }),
    });
    set(&mut config, "thinkingConfig", thinking);
    set(&mut config, "responseMimeType", options.response_format.as_ref().map(|_| "application/json"));
    if let Some(ResponseFormat::JsonSchema(format)) = &options.response_format {
        set(&mut config, "responseJsonSchema", Some(format["schema"].clone()));
    }
    config
}
