//! `POST /v1/chat/completions` when all goes well.

use callmem::llm::Api;
use serde_json::json;

use super::{APIS, Platform, Reply, Rig, eventually, room};
use crate::support::database::TestDatabase;
use crate::support::providers::{Script, StandIn};
use crate::support::server::ServerProcess;

#[tokio::test]
async fn every_provider_holds_a_long_call_with_tools_streamed_or_not() {
    for (api, stream) in APIS.into_iter().flat_map(|api| [(api, true), (api, false)]) {
        let rig = Rig::start(api, "window_tokens = 900").await;
        let mut platform = Platform::new(&rig.server, "c1");
        platform.body["stream"] = stream.into();
        rig.model.then(Script { text: "One moment.".into(), thinks: true, ..Script::call("find", r#"{"n":1}"#) });
        let reply = platform.say("Hello, my contract number is 4471 9920 35.").await;
        assert_eq!((reply.text.as_str(), reply.finish.as_slice()), ("One moment.", &["tool_calls".to_owned()][..]));
        assert_eq!(reply.calls[0]["function"], json!({"name": "find", "arguments": r#"{"n":1}"#}), "{api}");
        assert_eq!(platform.run(&reply, r#"{"claim_id":"CL-7731"}"#).await.text, "Hello there.");
        let keeps_reasoning = matches!(api, Api::Anthropic | Api::Gemini);
        assert_eq!(rig.last_request().to_lowercase().contains("signature"), keeps_reasoning, "{api}");

        for n in 0..25 {
            let reply = platform
                .say(&format!("The water came through the ceiling of room {} and ran down the wall.", room(n)))
                .await;
            assert_eq!(reply.header("x-callmem-mode"), "managed");
            assert!(reply.header("x-callmem-prompt-tokens").parse::<u32>().unwrap() <= 810);
        }
        let (request, call) = (rig.last_request(), rig.call("c1").await);
        assert!(request.contains("4471992035") && request.contains("CL-7731"), "{api}: {request}");
        assert!(call["compactionCount"].as_u64() >= Some(1));
        assert_eq!(call["messageCount"], platform.history().len() - 1, "{api}");
    }
}

#[tokio::test]
async fn the_usage_is_sent_only_to_a_client_that_asks() {
    for api in APIS {
        let rig = Rig::start(api, "").await;
        rig.model.otherwise(|_| Script { input_tokens: Some(40), ..Script::say("Yes.") });
        let mut platform = Platform::new(&rig.server, "c1");
        let usages = |reply: Reply| {
            let usages = reply.chunks.iter().filter(|chunk| chunk["usage"].is_object());
            usages.map(|chunk| chunk["usage"]["prompt_tokens"].clone()).collect::<Vec<_>>()
        };
        assert!(usages(platform.say("Hello?").await).is_empty(), "{api}");
        platform.body["stream_options"] = json!({"include_usage": true});
        assert_eq!(usages(platform.say("Are you there?").await), [40], "{api}");
    }
}

#[tokio::test]
async fn one_flag_is_enough_and_the_clients_model_key_and_fields_go_upstream() {
    let (model, database) = (StandIn::start(Api::Openai).await, TestDatabase::sqlite());
    let server = ServerProcess::start(&database.location(), &["--upstream-url", &format!("{}/", model.url)]);
    let mut platform = Platform::new(&server, "c1").header("authorization", "Bearer sk-client");
    platform.body["frequency_penalty"] = 0.5.into();
    assert_eq!(platform.say("Bonjour").await.header("x-callmem-mode"), "managed");
    let seen = model.seen().remove(0);
    assert_eq!((&seen.body["model"], &seen.body["frequency_penalty"]), (&json!("asked"), &json!(0.5)));
    assert_eq!(seen.headers["authorization"], "Bearer sk-client");

    let body = r#"{ "model": "asked",  "messages": [{"role": "user", "content": "Hi"}], "temperature": 1.00 }"#;
    let request = server.http.post(server.url("/v1/chat/completions")).header("content-type", "application/json");
    let reply = Reply::read(request.body(body).send().await.unwrap()).await;
    assert_eq!((reply.text.as_str(), reply.header("x-callmem-mode")), ("Hello there.", "passthrough"));
    assert_eq!(model.seen()[1].bytes, body);
}

#[tokio::test]
async fn a_side_request_passes_through_any_provider_and_leaves_the_call_alone() {
    for api in APIS {
        let rig = Rig::start(api, "").await;
        let mut platform = Platform::new(&rig.server, "c1");
        rig.model.then(Script::call("find", "{}"));
        let reply = platform.say("Where is my claim?").await;
        platform.run(&reply, "With the assessor").await;
        let reply = platform.header("x-callmem-mode", "Passthrough").say("Brief the zebra.").await;
        assert_eq!((reply.text.as_str(), reply.header("x-callmem-mode")), ("Hello there.", "passthrough"));
        assert!(rig.last_request().contains("zebra") && rig.last_request().contains("With the assessor"));
        assert_eq!(rig.call("c1").await["messageCount"], 4);
        assert!(!rig.database.holds("zebra").await);
    }
}

#[tokio::test]
async fn the_first_request_of_a_second_call_shows_the_profile() {
    let rig = Rig::start(Api::Openai, "").await;
    let call = |call_id| Platform::new(&rig.server, call_id).header("x-customer-id", "C-42");
    call("c1").say("My name is Alice Morgan.").await;
    rig.server.rpc("EndCall", json!({"callId": "c1"})).await;
    call("c2").send().await;
    assert!(rig.last_request().contains("Alice Morgan"), "{}", rig.last_request());
}

#[tokio::test]
async fn retrieved_text_lasts_one_turn() {
    let rig = Rig::start(Api::Openai, "").await;
    let mut platform = Platform::new(&rig.server, "c1");
    platform.say("<callmem:context>We open at nine.</callmem:context>When do you open?").await;
    assert!(rig.last_request().contains("We open at nine."));
    platform.say("And where are you?").await;
    assert!(!rig.last_request().contains("We open at nine.") && rig.last_request().contains("When do you open?"));
}

#[tokio::test]
async fn a_hang_up_cancels_the_model_and_promises_nothing() {
    let rig = Rig::start(Api::Openai, "").await;
    rig.model.then(Script { stall_after: Some(8), ..Script::say("I will call you back tomorrow morning, and also") });
    let mut platform = Platform::new(&rig.server, "c1");
    let mut response = platform.push("user", "What happens next?").open().await;
    let mut received = String::new();
    while !received.contains("morning") {
        received += std::str::from_utf8(&response.chunk().await.unwrap().unwrap()).unwrap();
    }
    drop(response);
    eventually(async || rig.model.seen()[0].hung_up && rig.call("c1").await["messageCount"] == 2).await;
    let ended = rig.server.rpc("EndCall", json!({"callId": "c1"})).await;
    assert!(ended["record"].is_object() && !ended.to_string().contains("call you back"), "{ended}");
}

#[tokio::test]
async fn a_reply_that_a_newer_request_overtook_is_not_recorded() {
    let rig = Rig::start(Api::Openai, "").await;
    let mut platform = Platform::new(&rig.server, "c1");
    rig.model.then(Script { delay: std::time::Duration::from_secs(2), ..Script::say("A stale zebra.") });
    let mut early = platform.clone();
    let early = tokio::spawn(async move { early.say("My contract number is 4471").await });
    eventually(async || rig.model.seen().len() == 1).await;
    platform.say("My contract number is 4471 9920 35.").await;
    assert_eq!(early.await.unwrap().text, "A stale zebra.");
    assert_eq!(rig.call("c1").await["messageCount"], 2);
    assert!(!rig.database.holds("zebra").await);
}

#[tokio::test]
async fn the_models_are_listed() {
    let rig = Rig::start(Api::Openai, "").await;
    let list = Reply::read(rig.server.http.get(rig.server.url("/v1/models")).send().await.unwrap()).await;
    assert_eq!(list.chunks[0]["data"][0]["id"], "main");
}
