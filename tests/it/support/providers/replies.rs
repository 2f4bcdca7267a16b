//! What each provider sends back.

use callmem::llm::Api;
use serde_json::{Value, json};

use super::Script;
use super::rules::{GEMINI_SIGNATURE, thinking_signature};

pub fn error(api: Api, status: u16, overflow: bool, refusal: Option<&str>) -> Value {
    let message = match api {
        _ if !overflow => refusal.unwrap_or("The request failed."),
        Api::Openai => "Your input is too long.",
        Api::Anthropic => "prompt is too long: 200001 tokens > 200000 maximum",
        Api::Mistral => "Prompt contains 40000 tokens, too large for model with 32768 maximum context length",
        Api::Gemini => "The input token count (1048577) exceeds the maximum number of tokens allowed (1048576).",
    };
    let (kind, name) =
        if status < 500 { ("invalid_request_error", "INVALID_ARGUMENT") } else { ("api_error", "UNAVAILABLE") };
    let code = overflow.then_some("context_length_exceeded");
    match api {
        Api::Openai => json!({ "error": { "message": message, "type": kind, "param": null, "code": code } }),
        Api::Anthropic => json!({ "type": "error", "error": { "type": kind, "message": message } }),
        Api::Mistral => json!({ "object": "error", "message": message, "type": kind, "param": null, "code": null }),
        Api::Gemini => json!({ "error": { "code": status, "message": message, "status": name } }),
    }
}

/// A whole reply in OpenAI's shape.
pub fn completion(api: Api, script: &Script, request: &Value, serial: usize) -> Value {
    assert!(matches!(api, Api::Openai | Api::Mistral), "the {api} stand-in only streams");
    let mut message = json!({ "role": "assistant", "content": Some(&script.text).filter(|text| !text.is_empty()) });
    if !script.calls.is_empty() {
        message["tool_calls"] = chat_calls(script, serial).into();
    }
    let choice =
        json!({ "index": 0, "message": message, "finish_reason": finish(script, ["length", "tool_calls", "stop"]) });
    envelope("chat.completion", request, json!([choice]), chat_usage(script))
}

/// A streamed reply, one server-sent event to an item.
pub fn events(api: Api, script: &Script, request: &Value, serial: usize) -> Vec<String> {
    match api {
        Api::Openai | Api::Mistral => {
            let chunks =
                chat_chunks(api, script, request, serial).into_iter().map(|chunk| format!("data: {chunk}\n\n"));
            chunks.chain(["data: [DONE]\n\n".to_owned()]).collect()
        }
        Api::Anthropic => {
            let frame = |event: &Value| format!("event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap());
            anthropic(script, request, serial).iter().map(frame).collect()
        }
        Api::Gemini => gemini(script).iter().map(|chunk| format!("data: {chunk}\r\n\r\n")).collect(),
    }
}

fn finish(script: &Script, [truncated, calls, complete]: [&'static str; 3]) -> &'static str {
    script.finish.unwrap_or(match (script.truncated, script.calls.is_empty()) {
        (true, _) => truncated,
        (false, false) => calls,
        (false, true) => complete,
    })
}

/// The input, its cached part, and the output.
fn usage(script: &Script) -> (u32, u32, u32) {
    let input = script.input_tokens.unwrap_or_default();
    (input, input / 2, 10)
}

fn chat_usage(script: &Script) -> Value {
    let (input, cached, output) = usage(script);
    json!({ "prompt_tokens": input, "completion_tokens": output, "total_tokens": input + output,
            "prompt_tokens_details": { "cached_tokens": cached } })
}

fn envelope(object: &str, request: &Value, choices: Value, usage: Value) -> Value {
    json!({ "id": "chatcmpl-1", "object": object, "created": 1, "model": request["model"], "choices": choices, "usage": usage })
}

fn chat_calls(script: &Script, serial: usize) -> Vec<Value> {
    let call = |(index, (name, arguments)): (usize, &(String, String))| json!({ "id": format!("c{serial:06}{index:02}"), "type": "function", "function": { "name": name, "arguments": arguments } });
    script.calls.iter().enumerate().map(call).collect()
}

fn chat_chunks(api: Api, script: &Script, request: &Value, serial: usize) -> Vec<Value> {
    let mut deltas = vec![json!({ "role": "assistant", "content": "" })];
    // Compatible servers each have their own way to give reasoning state.
    let thinks_as = |family| script.thinks && request["model"].as_str().unwrap().contains(family);
    deltas.extend(thinks_as("deepseek").then(|| json!({ "reasoning_content": "Hmm." })));
    let field = if script.refuses { "refusal" } else { "content" };
    deltas.extend(script.text.split_inclusive(' ').map(|word| json!({ field: word })));
    for (index, mut call) in chat_calls(script, serial).into_iter().enumerate() {
        // Mistral sends each call whole, and may leave them all at index 0.
        call["index"] = if api == Api::Mistral { 0 } else { index }.into();
        if api == Api::Mistral {
            deltas.push(json!({ "tool_calls": [call] }));
            continue;
        }
        if index == 0 && thinks_as("gemini") {
            call["extra_content"] = json!({ "google": { "thought_signature": GEMINI_SIGNATURE } });
        }
        call["function"]["arguments"] = "".into();
        deltas.push(json!({ "tool_calls": [call] }));
        let pieces = script.calls[index].1.split_inclusive(':');
        deltas.extend(
            pieces.map(|piece| json!({ "tool_calls": [{ "index": index, "function": { "arguments": piece } }] })),
        );
    }
    let chunk = |choices, usage| envelope("chat.completion.chunk", request, choices, usage);
    let choice = |delta: Value, reason: Option<&str>| json!([{ "index": 0, "delta": delta, "finish_reason": reason }]);
    let mut chunks: Vec<_> = deltas.into_iter().map(|delta| chunk(choice(delta, None), Value::Null)).collect();
    let last = choice(json!({}), Some(finish(script, ["length", "tool_calls", "stop"])));
    chunks.push(chunk(last, if api == Api::Mistral { chat_usage(script) } else { Value::Null }));
    if request["stream_options"]["include_usage"] == true {
        chunks.push(chunk(json!([]), chat_usage(script)));
    }
    chunks
}

fn anthropic(script: &Script, request: &Value, serial: usize) -> Vec<Value> {
    let mut blocks = Vec::new();
    if script.thinks {
        let signature = json!({ "type": "signature_delta", "signature": thinking_signature(request, usize::MAX) });
        let deltas = vec![json!({ "type": "thinking_delta", "thinking": "Hmm." }), signature];
        blocks.push((json!({ "type": "thinking", "thinking": "" }), deltas));
    }
    if !script.text.is_empty() {
        let words = script.text.split_inclusive(' ').map(|word| json!({ "type": "text_delta", "text": word }));
        blocks.push((json!({ "type": "text", "text": "" }), words.collect()));
    }
    for (index, (name, arguments)) in script.calls.iter().enumerate() {
        let arguments = if arguments == "{}" { "" } else { arguments };
        let pieces =
            arguments.split_inclusive(':').map(|piece| json!({ "type": "input_json_delta", "partial_json": piece }));
        let block = json!({ "type": "tool_use", "id": format!("toolu_{serial}_{index}"), "name": name, "input": {} });
        blocks.push((block, pieces.collect()));
    }
    let (input, cached, output) = usage(script);
    let usage = json!({ "input_tokens": input - cached, "cache_read_input_tokens": cached, "output_tokens": 1 });
    let mut events = vec![
        json!({ "type": "message_start", "message": { "role": "assistant", "model": request["model"], "usage": usage } }),
    ];
    for (index, (block, deltas)) in blocks.into_iter().enumerate() {
        events.push(json!({ "type": "content_block_start", "index": index, "content_block": block }));
        events.extend(
            deltas.iter().map(|delta| json!({ "type": "content_block_delta", "index": index, "delta": delta })),
        );
        events.extend([json!({ "type": "content_block_stop", "index": index }), json!({ "type": "ping" })]);
    }
    let delta = json!({ "stop_reason": finish(script, ["max_tokens", "tool_use", "end_turn"]) });
    events.push(
        json!({ "type": "message_delta", "delta": delta, "usage": { "input_tokens": null, "output_tokens": output } }),
    );
    events.push(json!({ "type": "message_stop" }));
    events
}

fn gemini(script: &Script) -> Vec<Value> {
    let mut parts: Vec<_> = script.text.split_inclusive(' ').map(|word| json!({ "text": word })).collect();
    for (index, (name, arguments)) in script.calls.iter().enumerate() {
        let mut part = json!({ "functionCall": { "name": name, "args": arguments.parse::<Value>().unwrap() } });
        if script.thinks && index == 0 {
            part["thoughtSignature"] = GEMINI_SIGNATURE.into();
        }
        parts.push(part);
    }
    let chunk = |part: Value| json!({ "candidates": [{ "content": { "role": "model", "parts": [part] } }] });
    let mut last = chunk(json!({ "text": "" }));
    last["candidates"][0]["finishReason"] = finish(script, ["MAX_TOKENS", "STOP", "STOP"]).into();
    let (input, cached, output) = usage(script);
    last["usageMetadata"] = json!({ "promptTokenCount": input, "cachedContentTokenCount": cached,
                                    "candidatesTokenCount": output - 3, "thoughtsTokenCount": 3 });
    parts.into_iter().map(chunk).chain([last]).collect()
}
