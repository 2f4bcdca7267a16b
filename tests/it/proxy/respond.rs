//! The `Respond` RPC.

use callmem::llm::Api;
use callmem::proto::call_service_client::CallServiceClient;
use callmem::proto::respond_response::Event;
use callmem::proto::{self, RespondResponse};
use serde_json::{Value, json};
use tonic::{Code, Status, Streaming};

use super::{APIS, Rig, eventually};
use crate::support::providers::Script;

async fn start(api: Api) -> Rig {
    let rig = Rig::start(api, "tools.irreversible = ['cancel']").await;
    rig.server.rpc("StartCall", json!({"callId": "c1", "tools": [{"name": "find"}, {"name": "cancel"}]})).await;
    rig
}

fn asking(n: usize, text: &str) -> Value {
    let messages = [json!({"id": format!("m{n}"), "role": "ROLE_CALLER", "text": text})];
    json!({"turn": {"callId": "c1", "messages": messages}, "replyId": format!("r{n}")})
}

async fn open(rig: &Rig, request: Value) -> Result<Streaming<RespondResponse>, Status> {
    let request: proto::RespondRequest = serde_json::from_value(request).unwrap();
    Ok(CallServiceClient::new(rig.server.channel().await).respond(request).await?.into_inner())
}

/// The reply, once the stream is seen to be the turn, the reply's words, and the reply.
async fn respond(rig: &Rig, request: Value) -> Result<proto::Reply, Status> {
    let (mut stream, mut spoken) = (open(rig, request).await?, String::new());
    assert!(matches!(stream.message().await?.unwrap().event, Some(Event::Turn(_))));
    loop {
        match stream.message().await?.unwrap().event.unwrap() {
            Event::Text(text) => spoken += &text,
            Event::Reply(reply) => {
                assert_eq!((&reply.text, stream.message().await?), (&spoken, None));
                return Ok(reply);
            }
            Event::Turn(_) => panic!("a second turn"),
        }
    }
}

#[tokio::test]
async fn a_reply_is_streamed_and_recorded_and_a_repeat_does_not_ask_again() {
    for api in APIS {
        let rig = start(api).await;
        rig.model.then(Script { text: "Let me look.".into(), input_tokens: Some(40), ..Script::call("find", "{}") });
        let reply = respond(&rig, asking(1, "Where is my claim?")).await.unwrap();
        assert_eq!((reply.text.as_str(), reply.finish_reason()), ("Let me look.", proto::FinishReason::ToolCalls));
        assert_eq!((reply.recorded, reply.durable, reply.usage.unwrap().input_tokens), (true, Some(true), 40));
        let again = respond(&rig, asking(1, "Where is my claim?")).await.unwrap();
        assert_eq!((proto::Reply { model: "main".into(), ..again }, rig.model.seen().len()), (reply.clone(), 1));

        let result = json!({"role": "ROLE_TOOL", "toolCallId": reply.tool_calls[0].id, "text": "With the assessor"});
        let request = json!({"turn": {"callId": "c1", "messages": [result]}, "optionsJson": r#"{"stop": "zebra"}"#});
        assert_eq!(respond(&rig, request).await.unwrap().text, "Hello there.");
        assert!(["Let me look.", "assessor", "zebra"].iter().all(|text| rig.last_request().contains(text)));
    }
}

#[tokio::test]
async fn a_cancelled_reply_is_amended_by_its_id_or_made_again() {
    let rig = start(Api::Openai).await;
    let barge_in = async |n: usize| {
        rig.model.then(Script { stall_after: Some(4), ..Script::say("One two three four five") });
        let mut stream = open(&rig, asking(n, "Count to five.")).await.unwrap();
        while stream.message().await.unwrap().unwrap().event != Some(Event::Text("three ".into())) {}
        drop(stream);
        eventually(async || rig.model.seen().last().unwrap().hung_up && rig.call("c1").await["messageCount"] == 2 * n)
            .await;
    };
    barge_in(1).await;
    assert_eq!(respond(&rig, asking(1, "Count to five.")).await.unwrap().text, "Hello there.");
    assert!(!rig.last_request().contains("three"));

    barge_in(2).await;
    let mut request = asking(3, "Stop.");
    let heard = json!({"id": "r2", "role": "ROLE_AGENT", "heardText": "One two"});
    request["turn"]["messages"].as_array_mut().unwrap().insert(0, heard);
    respond(&rig, request).await.unwrap();
    assert!(rig.last_request().contains("One two") && !rig.last_request().contains("three"));
    assert_eq!(rig.call("c1").await["messageCount"], 6);
}

#[tokio::test]
async fn a_preview_is_guarded_and_keeps_nothing() {
    let rig = start(Api::Anthropic).await;
    rig.model.then(Script::call("cancel", "{}")).then(Script::say("Are you sure?"));
    let mut request = asking(1, "I might leave.");
    request["turn"]["preview"] = true.into();
    let reply = respond(&rig, request).await.unwrap();
    assert_eq!((reply.text.as_str(), reply.tool_calls.len(), reply.recorded), ("Are you sure?", 0, false));
    assert_eq!(reply.held_calls[0].cause(), proto::SignalKind::NeedsConfirmation);
    assert!(rig.call("c1").await["messageCount"].is_null());
}

#[tokio::test]
async fn a_failure_has_its_status() {
    let rig = start(Api::Openai).await;
    rig.model.then(Script::fail(503));
    assert_eq!(respond(&rig, asking(1, "Hello")).await.unwrap_err().code(), Code::Unavailable);
    for (field, value, named) in [("replyId", "m1", "reply_id"), ("optionsJson", "[]", "options_json")] {
        let mut request = asking(2, "Hello");
        request[field] = value.into();
        let status = respond(&rig, request).await.unwrap_err();
        assert!(status.code() == Code::InvalidArgument && status.message().starts_with(named), "{status}");
    }
    assert_eq!(rig.call("c1").await["messageCount"], 1);
}
