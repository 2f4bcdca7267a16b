//! `POST /v1/messages`.

use callmem::llm::Api;
use callmem::store::Scope;
use serde_json::{Value, json};

use super::{APIS, Rig, post, served};
use crate::support::database::TestDatabase;
use crate::support::providers::{Script, StandIn};
use crate::support::server::TestServer;

const PATH: &str = "/v1/messages?beta=true&call_id=c1";

fn request(messages: &[Value]) -> Value {
    let tool = |name| json!({"name": name, "input_schema": {"type": "object"}});
    let system =
        json!([{"type": "text", "text": "You answer for an insurer.", "cache_control": {"type": "ephemeral"}}]);
    json!({"model": "asked", "max_tokens": 200, "system": system, "messages": messages, "tools": [tool("find"), tool("cancel")]})
}

fn user(content: impl Into<Value>) -> Value {
    json!({"role": "user", "content": content.into()})
}

#[tokio::test]
async fn every_provider_serves_a_tool_loop_with_masks_and_guards() {
    for api in APIS {
        let rig = Rig::start(api, "[agents.default.tools]\nirreversible = ['cancel']").await;
        let mut history = vec![user("My CVV is 737. Where is my claim?")];
        let script = Script { text: "One moment.".into(), thinks: true, ..Script::call("find", r#"{"n":1}"#) };
        rig.model.then(Script { input_tokens: Some(40), ..script });
        let reply = post(&rig.server, PATH, &request(&history)).await.chunks.remove(0);
        assert_eq!(
            (&reply["stop_reason"], &reply["content"][1]["input"]),
            (&json!("tool_use"), &json!({"n": 1})),
            "{api}"
        );
        assert_eq!(
            (&reply["usage"]["input_tokens"], &reply["usage"]["cache_read_input_tokens"]),
            (&json!(20), &json!(20))
        );

        let blocks = [json!({"type": "text", "text": "No card 4111 1111 1111 1111"})];
        let result = json!({"type": "tool_result", "tool_use_id": reply["content"][1]["id"], "content": blocks, "is_error": true});
        history.push(json!({"role": "assistant", "content": reply["content"]}));
        history.push(user(json!([result, {"type": "text", "text": "Then cancel it."}])));
        rig.model.then(Script::call("cancel", "{}")).then(Script::say("Are you sure?"));
        let mut body = request(&history);
        body["stream"] = true.into();
        let events = post(&rig.server, PATH, &body).await.chunks;
        let text: String = events.iter().filter_map(|event| event["delta"]["text"].as_str()).collect();
        assert_eq!((&*text, &events[events.len() - 2]["delta"]["stop_reason"]), ("Are you sure?", &json!("end_turn")));

        let (sent, call) = (rig.last_request(), rig.call("c1").await);
        assert!(sent.contains("insurer") && !sent.contains("is 737") && !sent.contains("1111 1111"), "{api}: {sent}");
        assert_eq!((&call["messageCount"], &call["actions"][0]["status"]), (&json!(5), &json!("ACTION_STATUS_FAILED")));
    }
}

#[tokio::test]
async fn a_request_that_its_call_cannot_take_in_is_masked_and_a_side_request_is_not() {
    let rig = Rig::start(Api::Anthropic, "window_tokens = 1000").await;
    let mut body = request(&[user("It is 8642.")]);
    body["system"] = "Be very brief. ".repeat(400).into();
    for (path, is_masked) in [(PATH, true), ("/v1/messages", false)] {
        assert_eq!(post(&rig.server, path, &body).await.header("x-callmem-mode"), "passthrough");
        assert_eq!(rig.last_request().contains("8642"), !is_masked);
    }
}

#[tokio::test]
async fn errors_have_anthropics_shape() {
    let rig = Rig::start(Api::Openai, "").await;
    rig.model.then(Script::fail(429));
    for (field, value, kind, named) in [
        ("stream", json!(true), "rate_limit_error", "failed"),
        ("max_tokens", Value::Null, "invalid_request_error", "max_tokens"),
        ("messages", json!([user(json!([{"type": "hologram"}]))]), "invalid_request_error", "messages[0].content"),
        (
            "tools",
            json!([{"type": "web_search_20250305", "name": "web_search"}]),
            "invalid_request_error",
            "tools[0].type",
        ),
        ("metadata", json!({"call_id": "c1", "agent": "nobody"}), "not_found_error", "agent"),
    ] {
        let mut body = request(&[user("Hello")]);
        body[field] = value;
        let reply = post(&rig.server, "/v1/messages", &body).await;
        assert!(reply.chunks[0]["type"] == "error" && reply.error()["type"] == kind, "{reply:?}");
        assert!(reply.error()["message"].as_str().unwrap().contains(named), "{reply:?}");
    }
    rig.model.then(Script { cut_after: Some(3), ..Script::say("One two three four") });
    let mut body = request(&[user("Hello")]);
    body["stream"] = true.into();
    assert_eq!(post(&rig.server, PATH, &body).await.error()["type"], "api_error");
}

#[tokio::test]
async fn the_clients_own_key_goes_upstream_and_a_callmem_key_does_not() {
    let (model, database) = (StandIn::start(Api::Anthropic).await, TestDatabase::sqlite());
    let (_, key) =
        database.open().await.create_key("default", "test", &[Scope::Calls], jiff::Timestamp::now()).await.unwrap();
    let toml = served("main", Api::Anthropic, &model, 8000) + "[agents.default]\nmodel = 'main'";
    let (server, body) = (TestServer::start(&database, &toml).await, request(&[user("Hello")]));
    assert_eq!(post(&server, PATH, &body).await.error()["type"], "authentication_error");
    for (given, sent) in [("sk-ant-client", Some("sk-ant-client")), (&key, None)] {
        let request = server.http.post(server.url(PATH)).json(&body).bearer_auth(&key).header("x-api-key", given);
        assert_eq!(request.send().await.unwrap().status(), 200);
        assert_eq!(model.seen().pop().unwrap().headers.get("x-api-key").map(|it| it.to_str().unwrap()), sent);
    }
}
