//! What each provider refuses. Where its models or its documents differ, the strictest reading applies.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use axum::http::{HeaderMap, Uri};
use callmem::llm::Api;
use serde_json::Value;

pub const GEMINI_SIGNATURE: &str = "c2lnbmVk";

pub type Verdict = Result<(), String>;

/// The first rule of `api` that the request's body breaks.
pub fn validate(api: Api, body: &Value) -> Verdict {
    match api {
        Api::Openai => openai(body),
        Api::Anthropic => anthropic(body),
        Api::Mistral => mistral(body),
        Api::Gemini => gemini(body),
    }
}

pub fn endpoint(api: Api, uri: &Uri, headers: &HeaderMap) -> Verdict {
    let uri = uri.to_string();
    let known = match api {
        Api::Openai if uri.starts_with("/openai/deployments/") => {
            let token = headers.get("authorization").is_some_and(|it| it.as_bytes().starts_with(b"Bearer eyJ"));
            uri.split('/').count() == 6
                && uri.contains("/chat/completions?api-version=")
                && (token || headers.contains_key("api-key"))
        }
        Api::Openai | Api::Mistral => uri == "/v1/chat/completions",
        Api::Anthropic => uri == "/v1/messages" && headers.contains_key("anthropic-version"),
        Api::Gemini => uri.starts_with("/v1/models/") && uri.ends_with(":streamGenerateContent?alt=sse"),
    };
    need(known, "unknown endpoint or version")
}

/// Binds a thinking block to the system prompt, the tools and the first `count` messages.
pub fn thinking_signature(body: &Value, count: usize) -> String {
    let prefix =
        [&body["model"], &body["system"], &body["tools"]].into_iter().chain(list(&body["messages"]).iter().take(count));
    let mut hasher = DefaultHasher::new();
    prefix.for_each(|part| part.to_string().replace(r#","cache_control":{"type":"ephemeral"}"#, "").hash(&mut hasher));
    hasher.finish().to_string()
}

pub fn need(holds: bool, rule: &str) -> Verdict {
    if holds { Ok(()) } else { Err(rule.to_owned()) }
}

pub fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn is_name(value: &Value) -> bool {
    (1..=64).contains(&text(value).len()) && text(value).chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
}

fn only(object: &Value, fields: &str) -> Verdict {
    let mut given = object.as_object().into_iter().flat_map(|object| object.keys());
    need(given.all(|name| fields.split_whitespace().any(|field| field == name)), "unknown field")
}

fn strict_schema(schema: &Value) -> Verdict {
    if let Some(properties) = schema["properties"].as_object() {
        let required = properties.keys().all(|name| list(&schema["required"]).iter().any(|given| given == name));
        need(required && schema["additionalProperties"] == false, "schema is not strict")?;
        properties.values().try_for_each(strict_schema)?;
    }
    schema.get("items").map_or(Ok(()), strict_schema)
}

/// The rules that OpenAI and Mistral share.
fn chat(body: &Value, is_id: fn(&str) -> bool) -> Verdict {
    need(!text(&body["model"]).is_empty() && !list(&body["messages"]).is_empty(), "no model or no message")?;
    need(body.get("tools").is_none_or(|tools| !list(tools).is_empty()), "empty tools")?;
    need(
        body["tools"].is_array() || (body["tool_choice"].is_null() && body["parallel_tool_calls"].is_null()),
        "choice without tools",
    )?;
    need(list(&body["tools"]).iter().all(|tool| is_name(&tool["function"]["name"])), "bad name")?;
    if body["response_format"]["json_schema"]["strict"] == true {
        strict_schema(&body["response_format"]["json_schema"]["schema"])?;
    }
    let mut open = HashSet::new();
    for message in list(&body["messages"]) {
        let calls = list(&message["tool_calls"]);
        need(["system", "developer", "user", "assistant", "tool"].contains(&text(&message["role"])), "unknown role")?;
        need(!message["content"].is_null() || !calls.is_empty(), "empty content")?;
        if message["role"] == "tool" {
            need(open.remove(text(&message["tool_call_id"])), "orphan result")?;
            continue;
        }
        need(open.is_empty(), "unanswered call")?;
        for call in calls {
            need(is_id(text(&call["id"])) && open.insert(text(&call["id"])), "bad id")?;
            need(is_name(&call["function"]["name"]), "bad name")?;
            need(call["function"]["arguments"].is_string(), "bad arguments")?;
        }
    }
    need(open.is_empty(), "unanswered call")
}

/// Unknown fields pass, as they do on compatible servers.
fn openai(body: &Value) -> Verdict {
    need(body["stream_options"].is_null() || body["stream"] == true, "stream options without a stream")?;
    chat(body, |id| (1..=40).contains(&id.len()))
}

fn mistral(body: &Value) -> Verdict {
    only(
        body,
        "model messages temperature top_p max_tokens stream stop random_seed metadata response_format tools \
                tool_choice presence_penalty frequency_penalty n parallel_tool_calls reasoning_effort prompt_cache_key",
    )?;
    chat(body, |id| id.len() == 9 && id.chars().all(|c| c.is_ascii_alphanumeric()))?;
    let mut previous = "";
    for message in list(&body["messages"]) {
        let role = text(&message["role"]);
        need(role != "developer", "unknown role")?;
        need(!matches!((previous, role), ("assistant" | "tool", "system") | ("tool", "user")), "bad order")?;
        let has_one = text(&message["content"]).is_empty() != list(&message["tool_calls"]).is_empty();
        need(role != "assistant" || has_one, "text or calls")?;
        previous = role;
    }
    need(
        matches!(previous, "user" | "tool") || (previous == "system" && list(&body["messages"]).len() == 1),
        "bad last role",
    )
}

fn anthropic(body: &Value) -> Verdict {
    only(
        body,
        "model max_tokens messages system tools tool_choice stream stop_sequences temperature top_p thinking output_config metadata",
    )?;
    need(body["max_tokens"].is_u64() && !text(&body["model"]).is_empty(), "no model or no limit")?;
    need(body["temperature"].as_f64().is_none_or(|value| value <= 1.0 && body["top_p"].is_null()), "bad sampling")?;
    need(body["tools"].is_array() || body["tool_choice"].is_null(), "choice without tools")?;
    need(
        list(&body["tools"]).iter().all(|tool| is_name(&tool["name"]) && tool["input_schema"]["type"] == "object"),
        "bad tool",
    )?;
    need(list(&body["system"]).iter().all(|block| !text(&block["text"]).trim().is_empty()), "empty content")?;
    need(body.to_string().matches(r#""cache_control":{"#).count() <= 4, "too many breakpoints")?;
    strict_schema(&body["output_config"]["format"]["schema"])?;
    let (mut used, mut open) = (HashSet::new(), HashSet::new());
    for (index, message) in list(&body["messages"]).iter().enumerate() {
        need(message["role"] == ["user", "assistant"][index % 2], "bad order")?;
        let blocks = list(&message["content"]);
        need(!blocks.is_empty() || !text(&message["content"]).trim().is_empty(), "empty content")?;
        let (results, rest) = blocks.split_at(blocks.iter().take_while(|block| block["type"] == "tool_result").count());
        for result in results {
            need(open.remove(text(&result["tool_use_id"])), "orphan result")?;
            need(result["is_error"] != true || !text(&result["content"]).is_empty(), "empty content")?;
        }
        need(open.is_empty(), "unanswered call")?;
        for block in rest {
            match text(&block["type"]) {
                "text" => need(!text(&block["text"]).trim().is_empty(), "empty content")?,
                "thinking" => need(block["signature"] == thinking_signature(body, index), "bad signature")?,
                "tool_use" => {
                    need(is_name(&block["id"]) && used.insert(text(&block["id"])), "bad id")?;
                    need(is_name(&block["name"]) && block["input"].is_object(), "bad arguments")?;
                    open.insert(text(&block["id"]));
                }
                _ => return Err("orphan result".to_owned()),
            }
        }
    }
    need(list(&body["messages"]).len() % 2 == 1, "bad last role")
}

fn gemini(body: &Value) -> Verdict {
    only(body, "contents systemInstruction tools toolConfig generationConfig safetySettings")?;
    need(body["tools"].is_array() || body["toolConfig"].is_null(), "choice without tools")?;
    let config = &body["generationConfig"];
    need(
        config["responseJsonSchema"].is_null() || config["responseMimeType"] == "application/json",
        "schema without type",
    )?;
    let (mut previous, mut open) = ("", Vec::new());
    for content in list(&body["contents"]) {
        let (role, parts) = (text(&content["role"]), list(&content["parts"]));
        need(matches!(role, "user" | "model"), "unknown role")?;
        need(!parts.is_empty() && parts.iter().all(|part| part["text"] != ""), "empty content")?;
        let all = |field: &'static str| parts.iter().filter_map(move |part| part.get(field));
        let answered: Vec<_> = all("functionResponse").map(|result| (&result["id"], &result["name"])).collect();
        need(answered == open, if answered.len() > open.len() { "orphan result" } else { "unanswered call" })?;
        need(answered.is_empty() || parts.last().is_some_and(|part| part["text"].is_null()), "text after results")?;
        need(all("functionResponse").all(|result| result["response"].is_object()), "bad result")?;
        need(all("functionCall").all(|call| call["args"].is_object() && is_name(&call["name"])), "bad arguments")?;
        if let Some(first) = parts.iter().find(|part| part["functionCall"].is_object()) {
            need(role == "model" && previous == "user", "bad order")?;
            let signatures = [GEMINI_SIGNATURE, "skip_thought_signature_validator"];
            need(signatures.contains(&text(&first["thoughtSignature"])), "bad signature")?;
        }
        open = all("functionCall").map(|call| (&call["id"], &call["name"])).collect();
        previous = role;
    }
    need(previous == "user", "bad last role")
}
