//! Retries, deadlines, limits, fallbacks and calibration.

use std::sync::Arc;
use std::time::Duration;

use callmem::llm::settings::ProviderSettings;
use callmem::llm::{Api, Attempt, Deadline, Failure};
use parking_lot::Mutex;

use super::{APIS, Rig, count, hello, streamed};
use crate::support::providers::{Script, StandIn};

#[tokio::test]
async fn only_transient_errors_are_retried() {
    let with_body = |status, body: &str| Script { body: Some(body.to_owned()), ..Script::fail(status) };
    let with_header = |status, header| Script { headers: vec![header], ..Script::fail(status) };
    for (case, (script, retried)) in [
        (Script::fail(529), true),
        (with_header(429, ("retry-after-ms", "10")), true),
        (with_body(200, "data: {\"error\":{\"type\":\"overloaded_error\"}}\n\n"), true),
        (Script::fail(400), false),
        (Script::fail(401), false),
        (with_header(429, ("retry-after", "30")), false),
        (with_header(503, ("retry-after", "Fri, 01 Jan 2100 00:00:00 GMT")), false),
        (with_header(500, ("x-should-retry", "false")), false),
        (with_body(429, r#"{"error":{"code":"insufficient_quota"}}"#), false),
        (with_body(429, r#"{"error":{"details":[{"retryDelay":"40s"}]}}"#), false),
    ]
    .into_iter()
    .enumerate()
    {
        let provider = StandIn::start(Api::Openai).await;
        provider.then(script);
        let answered = Rig::new([provider.settings()]).ask().await.is_ok();
        assert_eq!((answered, provider.seen().len()), (retried, 1 + usize::from(retried)), "case {case}");
    }
}

#[tokio::test]
async fn each_boundary_has_its_deadline() {
    let provider = StandIn::start(Api::Openai).await;
    let (base, short) = (ProviderSettings { retries_max: 0, ..provider.settings() }, count(50));
    for (settings, chunks, expected) in [
        (ProviderSettings { first_token_timeout_ms: short, ..base.clone() }, 1, Deadline::FirstToken),
        (ProviderSettings { chunk_timeout_ms: short, ..base.clone() }, 2, Deadline::Chunk),
        (ProviderSettings { total_timeout_ms: short, ..base }, 2, Deadline::Total),
    ] {
        provider.otherwise(move |_| Script { stall_after: Some(chunks), ..Script::say("one two") });
        assert!(matches!(Rig::new([settings]).ask().await, Err(Failure::Timeout(passed)) if passed == expected));
    }
}

#[tokio::test]
async fn limits_refuse_by_name_and_give_their_room_back() {
    let provider = StandIn::start(Api::Openai).await;
    let base = ProviderSettings { queue_timeout_ms: 20, ..provider.settings() };
    for (settings, name) in [
        (ProviderSettings { concurrency_max: count(1), ..base.clone() }, "concurrency_max"),
        (ProviderSettings { tokens_per_minute: Some(count(1200)), ..base }, "tokens_per_minute"),
    ] {
        let rig = Rig::new([settings]);
        let first = rig.open().await.unwrap();
        assert!(matches!(rig.ask().await, Err(Failure::Limit(reached)) if reached == name));
        first.whole().await.unwrap();
        rig.ask().await.unwrap();
    }
}

#[tokio::test]
async fn a_stream_that_nobody_reads_gives_up_its_slot_at_the_deadline() {
    let provider = StandIn::start(Api::Openai).await;
    let settings = ProviderSettings { concurrency_max: count(1), total_timeout_ms: count(1000), ..provider.settings() };
    let rig = Rig::new([settings]);
    let unread = rig.open().await.unwrap();
    tokio::time::sleep(Duration::from_millis(1500)).await;
    rig.ask().await.unwrap();
    assert!(matches!(unread.whole().await, Err(Failure::Timeout(_))));
}

#[tokio::test]
async fn a_fallback_is_refitted_and_never_sees_the_clients_key() {
    let (first, second) = (StandIn::start(Api::Openai).await, StandIn::start(Api::Anthropic).await);
    first.then(Script { delay: Duration::from_secs(60), ..Script::default() }).then(Script::fail(401));
    let mut fallback: ProviderSettings =
        toml::from_str("api_key_env = 'KEY'\nheaders.auth = { env = 'H', prefix = 'Bearer ' }").unwrap();
    (fallback.api, fallback.base_url) = (Api::Anthropic, Some(second.url.clone()));
    let mut rig = Rig::new([ProviderSettings { first_token_timeout_ms: count(1000), ..first.settings() }, fallback]);
    let attempts = Arc::new(Mutex::new(Vec::new()));
    let log = Arc::clone(&attempts);
    rig.route.observer =
        Some(Arc::new(move |it: &Attempt| log.lock().push((it.model.clone(), <&str>::from(&it.outcome)))));
    rig.route.api_key = Some("clients".into());
    let (rig, refit) = (Arc::new(rig), |window| async move { Some(hello(window)) });
    // The service runs turns in tasks, so the future must be `Send`.
    let task = Arc::clone(&rig);
    let asking =
        tokio::spawn(
            async move { task.gateway.stream(&task.route, &hello(1), &streamed(), refit).await?.whole().await },
        );
    asking.await.unwrap().unwrap();
    assert_eq!(*attempts.lock(), [("m0".to_owned(), "failed"), ("m1".to_owned(), "finished")]);
    assert_eq!(first.seen()[0].headers["authorization"], "Bearer clients");
    let seen = &second.seen()[0];
    assert_eq!([&seen.headers["x-api-key"], &seen.headers["auth"]], ["value-of-KEY", "Bearer value-of-H"]);
    assert_eq!(seen.body["messages"][0]["content"][0]["text"], "Hello 10000");
    assert_eq!(rig.ask().await.unwrap_err().to_openai().0, 401, "a refused key does not buy a fallback");
}

#[tokio::test]
async fn an_overflow_is_resent_smaller_once() {
    for api in APIS {
        let provider = StandIn::start(api).await;
        provider.otherwise(|_| Script { overflow: true, ..Script::default() });
        let rig = Rig::new([provider.settings()]);
        let result = rig
            .gateway
            .stream(&rig.route, &hello(1000), &streamed(), |window| async move { Some(hello(window)) })
            .await;
        assert_eq!(result.unwrap_err().to_openai().1["error"]["code"], "context_length_exceeded");
        assert!(matches!(&provider.seen()[..], [_, resent] if resent.body.to_string().contains("Hello 750")), "{api}");
    }
}

#[tokio::test]
async fn the_margin_falls_slowly_and_rises_at_once() {
    let provider = StandIn::start(Api::Anthropic).await;
    let rig = Rig::new([provider.settings()]);
    for (reported, requests, window) in [(1200, 15, 10_000), (1200, 1, 13_492), (2000, 1, 8_095)] {
        provider.otherwise(move |_| Script { input_tokens: Some(reported), ..Script::say("Hi") });
        for _ in 0..requests {
            rig.ask().await.unwrap();
        }
        assert_eq!(rig.gateway.usable_window(&rig.route.models[0]), window);
    }
}
