//! `POST /v1/responses`. Its WebSocket form is tested in Python, with the clients that use it.

use callmem::llm::Api;
use serde_json::{Value, json};

use super::{APIS, Reply, Rig, post, room, served};
use crate::support::database::TestDatabase;
use crate::support::providers::{Script, StandIn};
use crate::support::server::{Client, TestServer};

const PATH: &str = "/v1/calls/c1/responses?caller_phone=+447700900123";

fn said(role: &str, text: &str) -> Value {
    json!({"role": role, "content": text})
}

fn result(call: &Value, output: &str) -> Value {
    json!({"type": "function_call_output", "call_id": call["call_id"], "output": output})
}

fn request(previous: &Value, input: Value) -> Value {
    let tool = |name| json!({"type": "function", "name": name, "parameters": {"type": "object"}});
    json!({"model": "asked", "previous_response_id": previous["id"], "input": input, "tools": [tool("find"), tool("cancel")]})
}

/// The finished response, whether it was streamed or not.
fn response(mut reply: Reply) -> Value {
    assert_eq!(reply.status, 200, "{:?}", reply.chunks);
    let last = reply.chunks.pop().unwrap();
    last.get("response").unwrap_or(&last).clone()
}

async fn after(client: &Client, previous: &Value, input: Value) -> Value {
    response(post(client, PATH, &request(previous, input)).await)
}

/// The texts of the last request's messages.
fn prompt(model: &StandIn) -> Vec<String> {
    let sent = model.seen().pop().unwrap();
    assert_eq!(sent.refused, None);
    sent.body["messages"].as_array().unwrap().iter().map(|it| it["content"].as_str().unwrap_or("").to_owned()).collect()
}

#[tokio::test]
async fn every_provider_holds_a_long_call_of_which_only_the_new_items_are_sent() {
    for (api, stream) in APIS.into_iter().flat_map(|api| [(api, true), (api, false)]) {
        let rig = Rig::start(api, "window_tokens = 900").await;
        let ask = async |previous: &Value, input| {
            let mut body = request(previous, input);
            body["stream"] = stream.into();
            response(post(&rig.server, PATH, &body).await)
        };
        rig.model.then(Script { text: "One moment.".into(), thinks: true, ..Script::call("find", r#"{"n":1}"#) });
        let mut last = ask(&Value::Null, "Hello, my contract number is 4471 9920 35.".into()).await;
        let (words, call) = (&last["output"][0]["content"][0]["text"], &last["output"][1]);
        assert_eq!((words, &call["arguments"]), (&json!("One moment."), &json!(r#"{"n":1}"#)), "{api}");
        assert!(last["usage"]["input_tokens"].as_u64() > Some(0) && last["callmem"]["mode"] == "managed");
        last = ask(&last, json!([result(call, r#"{"claim_id":"CL-7731","card":"4111111111111111"}"#)])).await;
        assert!(rig.last_request().contains("CL-7731") && !rig.last_request().contains("4111111111111111"));
        for n in 0..25 {
            last = ask(&last, format!("The water came through the ceiling of room {} and ran down.", room(n)).into())
                .await;
        }
        let (sent, call) = (rig.last_request(), rig.call("c1").await);
        assert!(sent.contains("4471992035") && sent.contains("CL-7731") && call["compactionCount"].as_u64() >= Some(1));
        assert_eq!(call["messageCount"], 54, "{api}");
    }
}

#[tokio::test]
async fn a_chain_goes_on_across_replicas_and_an_erasure_leaves_nothing_to_go_back_to() {
    let (model, database) = (StandIn::start(Api::Openai).await, TestDatabase::postgres().await);
    let toml = served("main", Api::Openai, &model, 8000) + "[agents.default]\nmodel = 'main'\nlocale = 'en-GB'";
    let replicas = [TestServer::start(&database, &toml).await, TestServer::start(&database, &toml).await];
    let mut last = after(&replicas[0], &Value::Null, "My name is Alice Morgan.".into()).await;
    for n in 1..5 {
        last = after(&replicas[n % 2], &last, "Yes.".into()).await;
        assert!(prompt(&model).len() == 2 * n + 1 && prompt(&model)[0].contains("Morgan"), "{:?}", prompt(&model));
    }
    replicas[1].rpc("PrivacyService/EraseCaller", json!({"caller": {"phone": "+447700900123"}})).await;
    for replica in &replicas {
        let input = json!([said("assistant", "Thank you, Alice Morgan."), said("user", "Are you still there?")]);
        model.then(Script::call("find", "{}"));
        let next = after(replica, &last, input).await;
        assert_eq!(prompt(&model), ["Are you still there?"]);
        after(replica, &next, json!([result(&next["output"][0], "Nothing on file")])).await;
        assert_eq!(prompt(&model), ["Are you still there?", "", "Nothing on file"]);
    }
    assert!(!database.holds("Morgan").await && !database.holds("still there").await);
}

#[tokio::test]
async fn a_retry_a_fork_and_a_reply_that_was_cut_short_leave_what_was_heard() {
    let rig = Rig::start(Api::Openai, "").await;
    rig.model.then(Script::say("Very well. I will send a cheque."));
    let first = after(&rig.server, &Value::Null, "What now?".into()).await;
    rig.model.then(Script::call("find", r#"{"n":"zebra"}"#));
    let dropped = after(&rig.server, &first, "And the ro".into()).await;
    let input = json!([said("assistant", "Very well."), said("user", "And the roof?")]);
    after(&rig.server, &first, input.clone()).await;
    let second = after(&rig.server, &first, input).await;
    assert_eq!(prompt(&rig.model), ["What now?", "Very well.", "And the roof?"]);
    assert!(!rig.last_request().contains("zebra"));

    after(&rig.server, &second, json!([said("assistant", "Are you there?"), said("user", "Sorry, I am back.")])).await;
    assert_eq!(prompt(&rig.model)[3..], ["Hello there.\nAre you there?", "Sorry, I am back."]);

    for (path, previous) in [
        (PATH, &dropped),
        (PATH, &json!({"id": "resp_1"})),
        ("/v1/calls/c2/responses", &second),
        ("/v1/responses", &second),
    ] {
        let reply = post(&rig.server, path, &request(previous, "Hello".into())).await;
        assert_eq!((reply.status, &reply.error()["code"]), (400, &json!("previous_response_not_found")), "{path}");
    }
}

#[tokio::test]
async fn new_instructions_replace_the_last_ones_and_leave_those_of_the_input() {
    for opening in [Some("Rule one."), None] {
        let rig = Rig::start(Api::Openai, "").await;
        let (mut last, mut input) = (Value::Null, json!([said("system", "Never refund."), said("user", "Hello")]));
        for instructions in [opening, Some("Rule two."), None, Some("Rule three.")] {
            let mut body = request(&last, std::mem::replace(&mut input, "Go on.".into()));
            body["instructions"] = instructions.into();
            last = response(post(&rig.server, PATH, &body).await);
        }
        let sent = prompt(&rig.model).join("\n");
        assert!(sent.starts_with("Rule three.\nNever refund.\nHello") && sent.matches("Rule").count() == 1, "{sent}");
    }
}

#[tokio::test]
async fn masks_and_guards_hold_as_on_the_chat_route() {
    let rig = Rig::start(Api::Openai, "window_tokens = 1000\n[agents.default.tools]\nirreversible = ['cancel']").await;
    rig.model.then(Script::call("cancel", "{}")).then(Script::say("Are you sure?"));
    let first = after(&rig.server, &Value::Null, "Cancel my policy.".into()).await;
    assert!(first["output"].as_array().unwrap().len() == 1 && first["output"][0]["type"] == "message");
    rig.server.rpc("UpdateCall", json!({"callId": "c1", "payment": true})).await;
    after(&rig.server, &first, "It is 73914.".into()).await;
    assert!(!rig.last_request().contains("73914") && !rig.database.holds("73914").await);
    rig.server.rpc("EndCall", json!({"callId": "c1"})).await;

    let call = json!({"type": "function_call", "call_id": "t1", "name": "find", "arguments": r#"{"code":"7391"}"#});
    let sound = json!({"type": "input_audio", "input_audio": {"data": "UxxVTkQx", "format": "wav"}});
    let last = json!({"role": "user", "content": [{"type": "input_text", "text": "Try 8642."}, sound]});
    let mut body = request(
        &Value::Null,
        json!([said("user", "seven three nine one"), call, result(&call, "7391 was refused"), last]),
    );
    for (instructions, mode) in [("Be brief.".to_owned(), "unstored"), ("Be very brief. ".repeat(400), "passthrough")] {
        body["instructions"] = instructions.into();
        assert_eq!(post(&rig.server, PATH, &body).await.header("x-callmem-mode"), mode);
        let sent = rig.last_request();
        assert!(["7391", "seven", "8642", "UxxVTkQx"].iter().all(|secret| !sent.contains(secret)), "{mode}: {sent}");
        assert!(sent.contains("was refused") && sent.contains("[audio]"), "{mode}: {sent}");
    }
}

#[tokio::test]
async fn options_are_translated_and_what_cannot_be_served_is_named() {
    let rig = Rig::start(Api::Openai, "").await;
    let picture = json!({"type": "input_image", "image_url": "data:image/png;base64,UElD", "detail": "low"});
    let body = json!({
        "input": [{"role": "user", "content": [picture]}], "max_output_tokens": 50, "reasoning": {"effort": "low"},
        "text": {"format": {"type": "json_schema", "name": "a", "schema": {"type": "object"}}}, "store": false,
        "tools": [{"type": "function", "name": "find", "strict": true}], "tool_choice": {"type": "function", "name": "find"},
        "metadata": {"call_id": "c9"},
    });
    rig.model.then(Script { truncated: true, ..Script::say("{") });
    let reply = response(post(&rig.server, "/v1/responses", &body).await);
    assert_eq!(
        (&reply["incomplete_details"]["reason"], &reply["callmem"]["mode"]),
        (&json!("max_output_tokens"), &json!("managed"))
    );
    let sent: Value = rig.last_request().parse().unwrap();
    for (pointer, expected) in [
        ("/max_completion_tokens", json!(50)),
        ("/reasoning_effort", json!("low")),
        ("/response_format/json_schema/name", json!("a")),
        ("/tools/0/function/strict", json!(true)),
        ("/tool_choice/function/name", json!("find")),
        ("/messages/0/content/1/image_url/url", picture["image_url"].clone()),
    ] {
        assert_eq!(sent.pointer(pointer), Some(&expected), "{pointer}");
    }

    for (field, value, named) in [
        ("tools", json!([{"type": "web_search"}]), "tools[0].type"),
        ("input", json!([{"type": "item_reference", "id": "x"}]), "input[0].type"),
        ("input", json!([{"role": "user", "content": [{"type": "hologram"}]}]), "input[0].content"),
        ("input", json!([{"role": 4}]), "input[0].role"),
        ("input", Value::Null, "input"),
        ("conversation", json!("conv_1"), "conversation"),
        ("background", json!(true), "background"),
        ("temperature", json!("warm"), "temperature"),
    ] {
        let mut body = json!({"input": "Hello"});
        body[field] = value;
        let reply = post(&rig.server, PATH, &body).await;
        assert!(reply.status == 400 && reply.error()["message"].as_str().unwrap().contains(named), "{reply:?}");
    }
    rig.model.then(Script { cut_after: Some(3), ..Script::say("One two three four") });
    let broken = response(post(&rig.server, PATH, &json!({"input": "Hello", "stream": true})).await);
    assert_eq!((&broken["status"], &broken["error"]["code"]), (&json!("failed"), &json!("server_error")));
}
