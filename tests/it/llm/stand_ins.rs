//! Each stand-in refuses what the real provider refuses.

use callmem::llm::{Api, render};
use callmem::prompt::{Message, Role, ToolCall};
use serde_json::{Value, json};

use super::{prompt, said, streamed};
use crate::support::providers::validate;

/// Each case replaces one part of a valid request: a question, a call, its result, an answer and thanks.
fn check(api: Api, cases: &[(&str, Value, &str)]) {
    let tool_calls = vec![ToolCall { id: "abcdefghi".into(), name: "find".into(), arguments: "{}".into() }];
    let call = Message { tool_calls, ..said(Role::Assistant, "") };
    let rest = [said(Role::Tool, "found"), said(Role::Assistant, "Here."), said(Role::User, "Thanks")];
    let valid = render(api, &prompt([said(Role::User, "Where?"), call].into_iter().chain(rest)), &streamed());
    assert_eq!(validate(api, &valid), Ok(()));
    for (pointer, value, rule) in cases {
        let mut body = valid.clone();
        match body.pointer_mut(pointer) {
            Some(part) => *part = value.clone(),
            None => body[&pointer[1..]] = value.clone(),
        }
        assert_eq!(validate(api, &body), Err((*rule).to_owned()), "{api} {pointer}");
    }
}

#[test]
fn openai_refuses_broken_requests() {
    check(
        Api::Openai,
        &[
            ("/messages/2/tool_call_id", json!("other"), "orphan result"),
            ("/messages/2/role", json!("user"), "unanswered call"),
            ("/messages/3/content", Value::Null, "empty content"),
            ("/messages/1/tool_calls/0/id", json!("x".repeat(41)), "bad id"),
            ("/messages/1/tool_calls/0/function/name", json!("a.b"), "bad name"),
            ("/tool_choice", json!("auto"), "choice without tools"),
            ("/stream", json!(false), "stream options without a stream"),
            (
                "/response_format",
                json!({"json_schema": {"strict": true, "schema": {"properties": {"a": {}}}}}),
                "schema is not strict",
            ),
        ],
    );
}

#[test]
fn anthropic_refuses_broken_requests() {
    check(
        Api::Anthropic,
        &[
            ("/messages/2/content/0/tool_use_id", json!("other"), "orphan result"),
            ("/messages/2/content", json!([{"type": "text", "text": "a"}, {"type": "tool_result"}]), "unanswered call"),
            ("/messages/0/role", json!("assistant"), "bad order"),
            ("/messages/3/content/0/text", json!(" "), "empty content"),
            ("/messages/1/content/0/id", json!("a:b"), "bad id"),
            ("/messages/1/content/0/input", json!("{"), "bad arguments"),
            ("/messages/3/content/0", json!({"type": "thinking", "signature": "1"}), "bad signature"),
            (
                "/messages",
                json!([{"role": "user", "content": "a"}, {"role": "assistant", "content": "b"}]),
                "bad last role",
            ),
            ("/seed", json!(1), "unknown field"),
        ],
    );
}

#[test]
fn mistral_refuses_broken_requests() {
    check(
        Api::Mistral,
        &[
            ("/messages/1/tool_calls/0/id", json!("call_1234"), "bad id"),
            ("/messages/2/role", json!("assistant"), "unanswered call"),
            ("/messages/3/role", json!("user"), "bad order"),
            ("/messages/3/role", json!("system"), "bad order"),
            ("/messages/4/role", json!("assistant"), "bad last role"),
            ("/messages/1/content", json!("Wait."), "text or calls"),
            ("/stream_options", json!({}), "unknown field"),
        ],
    );
}

#[test]
fn gemini_refuses_broken_requests() {
    let result = json!({"functionResponse": {"id": "abcdefghi", "name": "find", "response": {}}});
    check(
        Api::Gemini,
        &[
            ("/contents/0/role", json!("system"), "unknown role"),
            ("/contents/0/role", json!("model"), "bad order"),
            ("/contents/0/parts/0", result.clone(), "orphan result"),
            ("/contents/2/parts/0", json!({"text": "a"}), "unanswered call"),
            ("/contents/2/parts", json!([result, {"text": "a"}]), "text after results"),
            ("/contents/1/parts/0/thoughtSignature", Value::Null, "bad signature"),
            ("/contents/3/parts/0/text", json!(""), "empty content"),
            ("/contents/4/role", json!("model"), "bad last role"),
        ],
    );
}
