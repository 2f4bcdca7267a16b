//! The proxy when a provider, the store or the request is at fault.

use std::time::Duration;

use callmem::llm::Api;
use callmem::store::Scope;
use futures_util::future::join_all;
use serde_json::json;

use super::{APIS, Platform, Reply, Rig, eventually, room, served};
use crate::support::database::TestDatabase;
use crate::support::providers::{Script, StandIn};
use crate::support::server::{TestServer, callmem};

const CARD: &str = "4111 1111 1111 1111";

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_provider_that_is_down_sees_only_probes_from_200_calls_on_two_replicas() {
    const OPEN: Duration = Duration::from_secs(1);
    let (down, backup) = (StandIn::start(Api::Openai).await, StandIn::start(Api::Anthropic).await);
    down.otherwise(|_| Script::fail(503));
    let toml = [served("down", Api::Openai, &down, 8000), served("backup", Api::Anthropic, &backup, 8000)].concat()
        + "[providers.down.breaker]\nopen_ms = 1000\n[agents.default]\nmodel = 'down'\nfallback_models = ['backup']";
    let database = TestDatabase::postgres().await;
    let replicas = [TestServer::start(&database, &toml).await, TestServer::start(&database, &toml).await];
    let mut calls: Vec<_> = (0..200).map(|n| Platform::new(&replicas[n % 2], &format!("c{n}"))).collect();

    // Only the first replica sees the failures.
    for call in calls.iter_mut().step_by(2).take(5) {
        call.say("Bonjour").await;
    }
    let (store, opened) = (database.open().await, std::time::Instant::now());
    eventually(async || store.breaker("down").await.unwrap().is_some()).await;
    tokio::time::sleep(Duration::from_millis(800)).await;
    for turn in ["J'ai une fuite.", "Dans la cuisine.", "Depuis hier."] {
        for reply in join_all(calls.iter_mut().map(|call| call.say(turn))).await {
            assert_eq!((reply.text.as_str(), reply.header("x-callmem-model")), ("Hello there.", "backup"));
        }
    }
    let (probes, periods) = (down.seen().len() - 5, opened.elapsed().div_duration_f64(OPEN).ceil() as usize);
    assert!(probes <= periods, "{probes} probes in {periods} periods");

    down.otherwise(|_| Script::say("Back."));
    for call in &mut calls[..2] {
        eventually(async || call.clone().say("Allô ?").await.text == "Back.").await;
    }
}

#[tokio::test]
async fn a_fallback_gets_a_prompt_that_fits_its_own_window_and_not_the_clients_key() {
    let small = StandIn::start(Api::Mistral).await;
    let rig = Rig::start(
        Api::Openai,
        &format!(
            "window_tokens = 8000\nreply_tokens = 100\nfallback_models = ['small']\n{}",
            served("small", Api::Mistral, &small, 1000)
        ),
    )
    .await;
    let mut platform = Platform::new(&rig.server, "c1").header("authorization", "Bearer sk-client");
    platform.push("user", "My contract number is 4471 9920 35.");
    for n in 0..60 {
        platform
            .push("assistant", "Tell me more about it.")
            .push("user", &format!("The wall of room {} is soaked through.", room(n)));
    }
    rig.model.then(Script::fail(500));
    assert_eq!(platform.send().await.header("x-callmem-model"), "small");
    let seen = small.seen().remove(0);
    let (whole, refitted) = (rig.last_request(), seen.body.to_string());
    assert!(
        whole.contains("room dx") && !refitted.contains("room dx") && refitted.contains("4471992035"),
        "{refitted}"
    );
    assert_eq!(seen.headers.get("authorization"), None);

    rig.model.then(Script { overflow: true, ..Script::default() });
    assert_eq!(platform.say("Hello?").await.header("x-callmem-model"), "main");
    let sizes: Vec<_> = rig.model.seen().iter().map(|seen| seen.bytes.len()).collect();
    assert!(sizes.len() == 3 && sizes[2] < sizes[1], "{sizes:?}");

    rig.model.then(Script::fail(500));
    assert_eq!(platform.header("x-callmem-mode", "passthrough").say("Hi").await.status, 200);
}

#[tokio::test]
async fn errors_have_openais_shape() {
    for api in APIS {
        let rig = Rig::start(api, "").await;
        let mut platform = Platform::new(&rig.server, "c1");
        platform.push("user", "Hello");
        rig.model.then(Script { headers: vec![("retry-after", "7")], ..Script::fail(429) });
        let reply = Reply::read(platform.open().await).await;
        assert_eq!((reply.status, reply.header("retry-after")), (429, "7"));
        assert_eq!(reply.error()["message"], "The request failed.");

        rig.model.then(Script { cut_after: Some(4), ..Script::say("One two three four five six") });
        let reply = Reply::read(platform.open().await).await;
        assert!(reply.text.starts_with("One") && reply.error()["type"] == "server_error", "{reply:?}");
    }
    let rig = Rig::start(Api::Openai, "").await;
    let with = |field: &str, value| {
        let mut platform = Platform::new(&rig.server, "c1");
        platform.body[field] = value;
        platform
    };
    for (platform, status, named) in [
        (with("messages", json!("Hello")), 400, "messages"),
        (with("temperature", json!("warm")), 400, "temperature"),
        (with("n", json!(1)).header("x-callmem-mode", "off"), 400, "x-callmem-mode"),
        (with("n", json!(1)).header("x-agent", "nobody"), 404, "agent"),
    ] {
        let reply = Reply::read(platform.open().await).await;
        assert!(reply.status == status && reply.error()["message"].as_str().unwrap().contains(named), "{reply:?}");
    }
}

#[tokio::test]
async fn the_caller_is_answered_when_the_calls_memory_cannot_be_had() {
    let rig = Rig::start(Api::Openai, "window_tokens = 1000").await;
    let platform = |call_id| Platform::new(&rig.server, call_id);
    platform("taken").header("x-customer-id", "C-1").say("My name is Alice Morgan.").await;
    platform("ended").say("Goodbye").await;
    rig.server.rpc("EndCall", json!({"callId": "ended"})).await;
    let mut wordy = platform("wordy");
    wordy.push("system", &"Be very brief. ".repeat(400));

    for (mut platform, mode, cause) in [
        (platform("ended"), "unstored", "has ended"),
        (platform("taken").header("x-customer-id", "C-2"), "unstored", "another caller"),
        (wordy, "passthrough", "pinned part"),
    ] {
        let reply = platform.say(&format!("My card number is {CARD}.")).await;
        assert_eq!((reply.text.as_str(), reply.header("x-callmem-mode")), ("Hello there.", mode));
        assert!(reply.header("x-callmem-error").contains(cause), "{reply:?}");
        assert!(!rig.last_request().contains(CARD) && !rig.last_request().contains("Alice"));
    }
    assert_eq!(rig.call("taken").await["messageCount"], 2);
}

#[tokio::test]
async fn a_history_that_is_resent_after_an_erasure_does_not_bring_the_caller_back() {
    let rig = Rig::start(Api::Openai, "").await;
    let mut platform = Platform::new(&rig.server, "c1").header("x-caller-phone", "06 39 98 12 34");
    platform.say("My name is Alice Morgan.").await;
    platform.say("Yes.").await;
    rig.server.rpc("PrivacyService/EraseCaller", json!({"caller": {"phone": "+33639981234"}})).await;
    for said in ["Are you still there?", "The roof leaks.", "Yes."] {
        assert_eq!(platform.say(said).await.header("x-callmem-durable"), "false");
        assert!(!rig.last_request().contains("Morgan") && rig.last_request().contains("still there"));
    }
    assert!(!rig.call("c1").await.to_string().contains("Morgan") && !rig.database.holds("Morgan").await);
}

#[tokio::test]
async fn neither_a_callmem_key_nor_a_key_that_the_operator_replaces_goes_upstream() {
    let (model, database) = (StandIn::start(Api::Openai).await, TestDatabase::sqlite());
    let store = database.open().await;
    let (_, key) = store.create_key("default", "test", &[Scope::Calls], jiff::Timestamp::now()).await.unwrap();
    drop(store);
    let toml = [served("open", Api::Openai, &model, 8000), served("keyed", Api::Openai, &model, 8000)].concat()
        + "[providers.keyed.headers]\nAuthorization = 'Bearer sk-operator'\n\
           [agents.default]\nmodel = 'open'\n[agents.keyed]\nmodel = 'keyed'";
    let server = TestServer::start(&database, &toml).await;
    let platform =
        |call_id, bearer: &str| Platform::new(&server, call_id).header("authorization", &format!("Bearer {bearer}"));
    assert_eq!(platform("c0", "sk-client").open().await.status(), 401);
    platform("c1", &key).say("Bonjour").await;
    platform("c2", "sk-client").header("x-api-key", &key).say("Bonjour").await;
    platform("c3", "sk-client").header("x-api-key", &key).header("x-agent", "keyed").say("Bonjour").await;
    let seen = model.seen();
    let sent: Vec<_> =
        seen.iter().map(|seen| seen.headers.get("authorization").map(|it| it.to_str().unwrap())).collect();
    assert_eq!(sent, [None, Some("Bearer sk-client"), Some("Bearer sk-operator")]);
    assert!(!format!("{seen:?}").contains(&key));
}

#[test]
fn a_key_that_is_missing_stops_the_server_at_start() {
    let directory = tempfile::TempDir::new().unwrap();
    std::fs::write(directory.path().join("c.toml"), "[providers.hosted]\napi_key_env = 'CALLMEM_TEST_UNSET'").unwrap();
    let flags = ["serve", "--listen", "127.0.0.1:0", "--config", "c.toml"];
    let output = callmem().current_dir(directory.path()).args(flags).output().unwrap();
    assert!(!output.status.success() && String::from_utf8_lossy(&output.stderr).contains("provider `hosted`"));
}
