//! The tools with which the answering model remembers, forgets and searches, and the platform's own corrections.

use callmem::llm::Api;
use serde_json::{Value, json};

use super::{APIS, Platform, Rig};
use crate::support::providers::Script;

const ON: &str = "memory_tools = true";
const NOTE: &str = r#"{"kind": "preference", "value": "Ring twice, the bell is faint"}"#;

fn values(call: &Value) -> Vec<&str> {
    call["facts"].as_array().into_iter().flatten().filter_map(|fact| fact["value"].as_str()).collect()
}

#[tokio::test]
async fn callmem_runs_the_tools_and_the_client_never_sees_them() {
    for (api, stream) in APIS.into_iter().flat_map(|api| [(api, true), (api, false)]) {
        let rig = Rig::start(api, ON).await;
        let mut platform = Platform::new(&rig.server, "c1");
        platform.body["stream"] = stream.into();
        rig.model.then(Script::call("callmem_remember", NOTE)).then(Script::say("Very well."));
        let reply = platform.say("My order number is 456789. The bell is faint, so ring twice.").await;
        assert_eq!((reply.text.as_str(), reply.calls.len()), ("Very well.", 0), "{api}");
        assert_eq!(reply.finish, ["stop"]);
        assert!(rig.last_request().contains("Done."));

        let forget = ("callmem_forget".to_owned(), r#"{"value": "456 789"}"#.to_owned());
        rig.model.then(Script { calls: vec![forget, ("find".into(), "{}".into())], ..Script::default() });
        let reply = platform.say("Never mind that one, look at my account.").await;
        assert_eq!(reply.calls.iter().map(|call| &call["function"]["name"]).collect::<Vec<_>>(), ["find"]);
        rig.model.then(Script::say("I have it."));
        platform.run(&reply, r#"{"found": true}"#).await;
        rig.last_request();

        let call = rig.call("c1").await;
        assert!(
            values(&call).contains(&"Ring twice, the bell is faint") && !values(&call).contains(&"456789"),
            "{call}"
        );
        assert_eq!((&call["messageCount"], call["actions"].as_array().unwrap().len()), (&json!(6), 1), "{call}");
    }
}

#[tokio::test]
async fn a_model_that_only_searches_is_stopped_and_the_caller_still_hears_something() {
    let rig = Rig::start(Api::Openai, ON).await;
    rig.model.otherwise(|_| Script::call("callmem_search", r#"{"query": "bell"}"#));
    let reply = Platform::new(&rig.server, "c1").say("What did I say about the bell?").await;
    assert!(!reply.text.is_empty() && reply.calls.is_empty(), "{reply:?}");
    let seen = rig.model.seen();
    assert_eq!((seen.len(), &seen[3].body["tool_choice"]), (4, &json!("none")));
}

#[tokio::test]
async fn without_the_setting_no_tool_is_offered_or_run() {
    let rig = Rig::start(Api::Openai, "").await;
    Platform::new(&rig.server, "c1").say("Hello there.").await;
    assert!(!rig.last_request().contains("callmem_"));
    let run = json!({"callId": "c1", "name": "callmem_remember", "argumentsJson": NOTE});
    let (status, refusal) = rig.server.post("RunMemoryTool", run).await;
    assert!(status == 400 && refusal["message"].as_str().unwrap().contains("memory_tools"), "{refusal}");
}

#[tokio::test]
async fn another_client_gets_the_schemas_and_runs_the_tools_by_rpc() {
    let rig = Rig::start(Api::Openai, &format!("{ON}\nwindow_tokens = 700")).await;
    let started = rig.server.rpc("StartCall", json!({"callId": "c1"})).await;
    assert_eq!(started["memoryTools"].as_array().unwrap().len(), 3);
    let turn = async |role: &str, text: &str| {
        let messages = [json!({"role": role, "text": text})];
        rig.server.rpc("AddTurn", json!({"callId": "c1", "messages": messages})).await
    };
    let run = async |name: &str, arguments: Value| {
        let request = json!({"callId": "c1", "name": name, "argumentsJson": arguments.to_string()});
        let result = rig.server.rpc("RunMemoryTool", request).await;
        (result["failed"] == true, result["result"].as_str().unwrap().to_owned())
    };
    turn("ROLE_CALLER", "The spare key hangs behind the green shutter, and the padlock is a Zorblat.").await;
    for _ in 0..30 {
        turn("ROLE_AGENT", "The line through the valley gets crowded around the holidays.").await;
        turn("ROLE_CALLER", "Well the weather was lovely and we watched the birds from the carriage.").await;
    }
    assert!(run("callmem_search", json!({"query": "spare key"})).await.1.contains("green shutter"));
    assert!(!run("callmem_remember", json!({"kind": "place", "value": "Zorblat", "purpose": "padlock"})).await.0);
    assert!(run("callmem_search", json!({"query": "padlock"})).await.1.contains("padlock: Zorblat"));
    for invented in [
        json!({"kind": "identifier", "value": "ZX4821"}),
        json!({"kind": "decision", "value": "Refund 4821 pounds"}),
        json!({"kind": "place", "value": "Zorblat", "replaces": "nowhere"}),
        json!({"kind": "sentiment", "value": "negative"}),
        json!([]),
    ] {
        assert!(run("callmem_remember", invented.clone()).await.0, "{invented}");
    }
}
