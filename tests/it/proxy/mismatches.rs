//! Requests that a model would refuse as the client sent them, and replies that would leave the caller in silence.

use std::time::Duration;

use callmem::llm::Api;
use serde_json::{Value, json};

use super::{APIS, Platform, Reply, Rig, eventually, room, served};
use crate::support::database::TestDatabase;
use crate::support::providers::{Script, StandIn};
use crate::support::server::ServerProcess;

async fn named(api: Api, name: &str) -> Rig {
    Rig::with_model(api, &format!("upstream_name = '{name}'"), "").await
}

fn platform_with(rig: &Rig, fields: &Value) -> Platform {
    let mut platform = Platform::new(&rig.server, "c1");
    platform.body.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    platform
}

fn last_body(rig: &Rig) -> Value {
    rig.last_request().parse().unwrap()
}

#[tokio::test]
async fn gpt_5_gets_what_it_accepts_whoever_names_it_and_in_every_mode() {
    for (keys, asked, effort, temperature) in [
        ("upstream_name = 'gpt-5-mini'", "any", json!("low"), Value::Null),
        ("upstream_name = 'gpt-5.4-mini-2026-03-17'", "any", json!("none"), json!(0.2)),
        ("upstream_name = ''", "gpt-5.6-luna", json!("none"), Value::Null),
        ("upstream_name = 'our-gpt-5.6'\nlike = 'gpt-5.6-sol'", "any", json!("none"), Value::Null),
    ] {
        let rig = Rig::with_model(Api::Openai, keys, "").await;
        let fields = json!({"model": asked, "max_tokens": 80, "temperature": 0.2, "reasoning_effort": "low"});
        for mode in ["managed", "passthrough"] {
            platform_with(&rig, &fields).header("x-callmem-mode", mode).say("Hello").await;
            let sent = last_body(&rig);
            let sent = ["max_completion_tokens", "reasoning_effort", "temperature"].map(|field| sent[field].clone());
            assert_eq!(sent, [json!(80), effort.clone(), temperature.clone()], "{keys} {mode}");
        }
    }
}

#[tokio::test]
async fn what_a_model_outside_the_catalogue_refuses_is_learned_once() {
    for (api, name, fields, refusals) in [
        (Api::Openai, "our-gpt-5.6", json!({"max_tokens": 80, "temperature": 0.2}), 3),
        (Api::Anthropic, "our-sonnet-5-5", json!({"tool_choice": "required"}), 1),
    ] {
        let rig = named(api, name).await;
        let mut platform = platform_with(&rig, &fields);
        platform.say("Hello").await;
        platform.say("Are you there?").await;
        platform.header("x-callmem-mode", "passthrough").say("Sum it up.").await;
        let refused: Vec<_> = rig.model.seen().iter().map(|seen| seen.refused.is_some()).collect();
        assert_eq!(refused, [vec![true; refusals], vec![false; 3]].concat(), "{name}");
    }
}

#[tokio::test]
async fn thinking_is_the_nearest_that_a_model_allows_and_by_default_the_least() {
    let level = "/generationConfig/thinkingConfig/thinkingLevel";
    for (api, name, asked, pointer, expected) in [
        (Api::Openai, "gpt-5-mini", None, "/reasoning_effort", json!("minimal")),
        (Api::Openai, "gpt-4o-mini", Some("none"), "/reasoning_effort", Value::Null),
        (Api::Openai, "unlisted", None, "/reasoning_effort", Value::Null),
        (Api::Openai, "unlisted", Some("minimal"), "/reasoning_effort", json!("minimal")),
        (Api::Anthropic, "claude-haiku-5-5", None, "/thinking/type", json!("disabled")),
        (Api::Anthropic, "claude-haiku-5-5", Some("high"), "/output_config/effort", json!("high")),
        (Api::Anthropic, "claude-sonnet-5-5", Some("none"), "/thinking/type", json!("between_tools")),
        (Api::Anthropic, "unlisted", Some("none"), "/thinking/type", json!("disabled")),
        (Api::Mistral, "mistral-small-latest", None, "/reasoning_effort", json!("none")),
        (Api::Mistral, "unlisted", Some("low"), "/reasoning_effort", json!("none")),
        (Api::Gemini, "gemini-3.8-flash", Some("none"), level, json!("LOW")),
        (Api::Gemini, "gemini-3.5-flash-lite", None, level, json!("MINIMAL")),
        (Api::Gemini, "gemini-2.5-flash", None, "/generationConfig/thinkingConfig/thinkingBudget", json!(0)),
    ] {
        let rig = named(api, name).await;
        platform_with(&rig, &json!({"reasoning_effort": asked})).say("Hello").await;
        assert_eq!(last_body(&rig).pointer(pointer).unwrap_or(&Value::Null), &expected, "{name} {asked:?}");
    }
    let thinking = "{ thinking = { type = 'enabled', budget_tokens = 1024 } }";
    let keys = format!("upstream_name = 'claude-haiku-4-5'\nrequest_fields = {thinking}");
    let rig = Rig::with_model(Api::Anthropic, &keys, "").await;
    Platform::new(&rig.server, "c1").say("Hello").await;
    assert_eq!(last_body(&rig)["thinking"], json!({"type": "enabled", "budget_tokens": 1024}));
}

#[tokio::test]
async fn a_model_that_cannot_be_forced_to_call_a_tool_is_told_to() {
    let rig = named(Api::Anthropic, "claude-sonnet-5-5").await;
    let choice = json!({"tool_choice": {"type": "function", "function": {"name": "find"}}});
    platform_with(&rig, &choice).say("Hello").await;
    assert!(last_body(&rig)["tool_choice"]["type"] == "auto" && rig.last_request().contains("Call the tool find now."));
}

#[tokio::test]
async fn a_strict_tool_stays_strict_unless_its_schema_is_refused() {
    let tools = |schema| json!({"tools": [{"type": "function", "function": {"name": "find", "strict": true, "parameters": schema}}]});
    for api in [Api::Openai, Api::Mistral, Api::Anthropic] {
        let rig = Rig::start(api, "").await;
        let bounded = json!({"type": "object", "properties": {"n": {"type": "integer", "minimum": 1}}});
        platform_with(&rig, &tools(bounded)).say("Hello").await;
        platform_with(&rig, &tools(json!({"type": "object"}))).say("Hello").await;
        let strict: Vec<_> =
            rig.model.seen().iter().map(|seen| seen.body.to_string().contains(r#""strict":true"#)).collect();
        assert_eq!(strict, if api == Api::Anthropic { vec![true, false, true] } else { vec![true, true] });
    }
}

#[tokio::test]
async fn an_empty_reply_is_retried_once_and_then_falls_back() {
    let blank = |finish| Script { finish, ..Script::say(" ") };
    for (api, script, tries) in [
        (Api::Gemini, blank(Some("MALFORMED_FUNCTION_CALL")), 2),
        (Api::Mistral, blank(None), 2),
        (Api::Anthropic, blank(Some("refusal")), 1),
        (Api::Anthropic, Script { thinks: true, truncated: true, ..Script::default() }, 1),
        (Api::Openai, Script { refuses: true, ..Script::say("I cannot help.") }, 1),
    ] {
        let (first, backup) = (StandIn::start(api).await, StandIn::start(Api::Openai).await);
        first.otherwise(move |_| script.clone());
        let toml = served("first", api, &first, 8000).replace("retries_max = 0", "breaker.failures = 1")
            + &served("backup", Api::Openai, &backup, 8000)
            + "[agents.voice]\nmodel = 'first'\nfallback_models = ['backup']";
        let rig = Rig::start(api, &toml).await;
        let mut platform = Platform::new(&rig.server, "c1").header("x-agent", "voice");
        for said in ["Hello", "Are you there?"] {
            assert_eq!(platform.say(said).await.text, "Hello there.", "{api}");
        }
        assert_eq!(first.seen().len(), 2 * tries, "{api}: the breaker stays closed");
    }
}

#[tokio::test]
async fn with_no_fallback_silence_is_an_error_and_a_refusal_is_spoken() {
    for (api, stream) in APIS.into_iter().flat_map(|api| [(api, true), (api, false)]) {
        let rig = Rig::start(api, "").await;
        rig.model.then(Script::default());
        let reply =
            Reply::read(platform_with(&rig, &json!({"stream": stream})).push("user", "Hello").open().await).await;
        assert_eq!((reply.status, &reply.error()["code"]), (502, &json!("empty_reply")), "{api}");
    }
    let rig = Rig::start(Api::Openai, "").await;
    rig.model.then(Script { refuses: true, ..Script::say("I cannot help.") });
    assert_eq!(Platform::new(&rig.server, "c1").say("Hello").await.text, "I cannot help.");
}

#[tokio::test]
async fn a_model_may_have_nothing_to_add_to_a_tools_result() {
    for api in APIS {
        let rig = Rig::start(api, "").await;
        let mut platform = Platform::new(&rig.server, "c1");
        rig.model.then(Script { text: "Goodbye.".into(), ..Script::call("find", "{}") }).then(Script::default());
        let reply = platform.say("That is all.").await;
        let reply = platform.run(&reply, "The line is closed").await;
        assert!(reply.text.is_empty() && reply.finish == ["stop"], "{api}");
    }
}

#[tokio::test]
async fn a_compatible_server_gets_its_reasoning_back_from_a_client_that_drops_it() {
    for name in ["deepseek-chat", "gemini-on-a-gateway"] {
        let rig = named(Api::Openai, name).await;
        let mut platform = Platform::new(&rig.server, "c1");
        rig.model.then(Script { thinks: true, ..Script::call("find", "{}") });
        let reply = platform.say("Where is my claim?").await;
        platform.run(&reply, "With the assessor").await;
        assert!(rig.last_request().contains("assessor") && !rig.database.holds("Hmm.").await);

        // A call that is masked loses its reasoning state.
        rig.server.rpc("UpdateCall", json!({"callId": "c1", "payment": true})).await;
        rig.model.then(Script { thinks: true, ..Script::call("find", r#"{"code":"73914"}"#) });
        let reply = platform.say("Go ahead.").await;
        platform.run(&reply, "Paid").await;
        platform.say("Thank you.").await;
        assert_eq!(rig.model.seen().iter().filter(|seen| seen.refused.is_some()).count(), 1, "{name}");
    }
}

#[tokio::test]
async fn unknown_fields_of_a_message_pass_through_masked_and_are_never_stored() {
    let rig = named(Api::Openai, "deepseek-gemini").await;
    let mut platform = Platform::new(&rig.server, "c1");
    let extra = json!({"google": {"thought_signature": "c2lnbmVk"}});
    for thought in ["A zebra, code 7391.", "Card 4111 1111 1111 1111."] {
        let call = json!({"id": "t1", "type": "function", "function": {"name": "find", "arguments": "{}"}, "extra_content": extra});
        platform.history().extend([
            json!({"role": "user", "content": "Where is it?", "name": "caller", "keypad": false}),
            json!({"role": "assistant", "tool_calls": [call], "reasoning_content": thought, "audio": null, "annotations": []}),
            json!({"role": "tool", "tool_call_id": "t1", "content": "In the post"}),
        ]);
    }
    platform.send().await;
    let (sent, messages) = (rig.last_request(), last_body(&rig)["messages"].take());
    assert_eq!(messages[1], json!({"role": "user", "content": "Where is it?", "name": "caller"}));
    assert_eq!(messages[2]["reasoning_content"], "A zebra, code 7391.");
    assert!(["1111 1111", "annotations", "audio"].iter().all(|text| !sent.contains(text)), "{sent}");
    assert!(!rig.database.holds("zebra").await);

    rig.server.rpc("UpdateCall", json!({"callId": "c1", "payment": true})).await;
    assert_eq!(platform.say("Go on.").await.header("x-callmem-mode"), "managed");
    assert!(!rig.last_request().contains("7391"));
    rig.server.rpc("EndCall", json!({"callId": "c1"})).await;
    assert_eq!(platform.say("Hello?").await.header("x-callmem-mode"), "unstored");
    assert!(!rig.last_request().contains("7391"));
}

#[tokio::test]
async fn a_strict_template_is_served_in_every_layout_and_in_pass_through() {
    for (position, keys, refusals) in
        [("inline", "strict_template = true", 0), ("end", "", 1), ("start", "strict_template = true", 0)]
    {
        let layout = if position == "inline" { String::new() } else { format!("memory_position = '{position}'") };
        let (keys, toml) = (format!("upstream_name = 'gemma-4'\n{keys}"), format!("window_tokens = 900\n{layout}"));
        let rig = Rig::with_model(Api::Openai, &keys, &toml).await;
        let mut platform = Platform::new(&rig.server, "c1");
        platform.push("developer", "Be brief.").push("assistant", "Hello?").push("user", "Hi.");
        rig.model.then(Script { text: "One moment.".into(), ..Script::call("find", "{}") });
        let reply = platform.say("My contract number is 4471 9920 35.").await;
        platform.history().push(json!({"role": "tool", "tool_call_id": reply.calls[0]["id"], "content": "Found"}));
        platform.push("system", "The caller is verified.").say("Well?").await;
        for n in 0..25 {
            platform.say(&format!("The water came through the ceiling of room {} and ran down.", room(n))).await;
        }
        platform.header("x-callmem-mode", "passthrough").say("Sum it up.").await;
        assert_eq!(rig.model.seen().iter().filter(|seen| seen.refused.is_some()).count(), refusals, "{position}");
    }
    let rig = named(Api::Openai, "gemma-4").await;
    let mut side = Platform::new(&rig.server, "c1").header("x-callmem-mode", "passthrough");
    assert_eq!(side.push("user", "Hi.").say("Sum it up.").await.text, "Hello there.");
}

#[tokio::test]
async fn every_wording_of_an_overflow_is_recognised() {
    let rig = Rig::start(Api::Openai, "").await;
    for message in [
        "The input (40000 tokens) is longer than the model's context length (32768 tokens).",
        "input length and `max_tokens` exceed context limit: 198000 + 8192 > 200000",
        "Input tokens exceed the configured limit of 272000 tokens.",
    ] {
        rig.model.then(Script { body: Some(json!({"error": {"message": message}}).to_string()), ..Script::fail(400) });
        let reply = Reply::read(Platform::new(&rig.server, "c1").push("user", "Hello").open().await).await;
        assert_eq!(reply.error()["code"], "context_length_exceeded", "{message}");
    }
}

#[tokio::test]
async fn usage_that_comes_late_reaches_the_call_even_after_a_second_request_or_a_hang_up() {
    let rig = Rig::start(Api::Openai, "[agents.default.tools]\nirreversible = ['cancel']").await;
    let late = |script| Script { usage_delay: Duration::from_millis(300), input_tokens: Some(40), ..script };
    rig.model.then(late(Script::call("cancel", "{}"))).then(late(Script::say("Sure?"))).then(late(Script::say("Bye.")));
    let mut platform = Platform::new(&rig.server, "c1");
    platform.say("Cancel my policy.").await;
    let mut response = platform.push("user", "No, leave it.").open().await;
    while !String::from_utf8_lossy(&response.chunk().await.unwrap().unwrap()).contains(r#""stop""#) {}
    drop(response);
    eventually(async || rig.call("c1").await["usage"]["inputTokens"] == 120).await;
}

#[tokio::test]
async fn azure_gets_its_own_endpoint_and_key_header() {
    let (model, database) = (StandIn::start(Api::Openai).await, TestDatabase::sqlite());
    let path = "/openai/deployments/voice/chat/completions?api-version=2024-10-21";
    let server = ServerProcess::start(&database.location(), &["--upstream-url", &model.url.replace("/v1", path)]);
    for (given, value, sent) in [
        ("api-key", "k1", "api-key"),
        ("authorization", "Bearer k2", "api-key"),
        ("authorization", "Bearer eyJk3", "authorization"),
    ] {
        Platform::new(&server, "c1").header(given, value).say("Bonjour").await;
        let key = model.seen().pop().unwrap().headers[sent].to_str().unwrap().to_owned();
        assert_eq!(key.trim_start_matches("Bearer "), value.trim_start_matches("Bearer "));
    }
}

#[tokio::test]
async fn metadata_names_the_call_only_if_nothing_else_does_and_stays_with_callmem() {
    let rig = Rig::start(Api::Openai, "").await;
    let metadata = json!({"call_id": "c2", "caller_phone": "+447700900123", "team": "claims"});
    let mut platform = platform_with(&rig, &json!({"metadata": metadata}));
    platform.clone().say("Hello").await;
    assert_eq!(
        (&last_body(&rig)["metadata"], rig.server.post("GetCall", json!({"callId": "c2"})).await.0),
        (&metadata, 404)
    );
    platform.headers.clear();
    for mode in ["managed", "passthrough"] {
        assert_eq!(platform.clone().header("x-callmem-mode", mode).say("Hello").await.header("x-callmem-mode"), mode);
        assert_eq!(last_body(&rig)["metadata"], json!({"team": "claims"}));
    }
    assert_eq!(rig.call("c2").await["messageCount"], 2);
}
