//! A second replica whose way to Postgres is slow or blocked, asked about a call that the first one holds.

use std::time::Duration;

use callmem::llm::Api;
use callmem::store::Location;
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;

use super::{Platform, eventually, served};
use crate::support::database::TestDatabase;
use crate::support::providers::StandIn;
use crate::support::server::{ServerProcess, TestServer, prompt_text};

/// Longer than the second replica's write deadline, so that no write is ever in time.
const DELAY: Duration = Duration::from_millis(10);
const PIN: &str = "Never promise a refund.";
const DIGITS: &str = "It is 73914.";

struct Replicas {
    second: ServerProcess,
    first: TestServer,
    model: StandIn,
    /// Whether the relay lets anything through.
    is_open: watch::Sender<bool>,
    database: TestDatabase,
}

impl Replicas {
    /// The first replica holds `paying`, which has a pin and is in a payment.
    async fn start(load_deadline_ms: u32) -> Self {
        let (model, database) = (StandIn::start(Api::Openai).await, TestDatabase::postgres().await);
        let toml = served("main", Api::Openai, &model, 8000) + "[agents.default]\nmodel = 'main'\nlocale = 'en-GB'\n";
        let first = TestServer::start(&database, &toml).await;
        first.rpc("StartCall", json!({"callId": "paying", "pins": [{"name": "rule", "text": PIN}]})).await;
        first.rpc("UpdateCall", json!({"callId": "paying", "payment": true})).await;

        let (is_open, config) = (watch::Sender::new(true), tempfile::NamedTempFile::new().unwrap());
        std::fs::write(
            &config,
            format!("{toml}[limits]\nwrite_deadline_ms = 5\nload_deadline_ms = {load_deadline_ms}"),
        )
        .unwrap();
        let location = relay(&database, is_open.subscribe()).await;
        let second = ServerProcess::start(&location, &["--config", config.path().to_str().unwrap()]);
        Self { second, first, model, is_open, database }
    }

    fn last_request(&self) -> String {
        self.model.seen().last().unwrap().body.to_string()
    }
}

async fn relay(database: &TestDatabase, is_open: watch::Receiver<bool>) -> Location {
    let Location::Postgres(url) = database.location() else { unreachable!() };
    let mut url = reqwest::Url::parse(&url).unwrap();
    let postgres = format!("{}:{}", url.host_str().unwrap(), url.port().unwrap_or(5432));
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    url.set_host(Some("127.0.0.1")).unwrap();
    url.set_port(Some(listener.local_addr().unwrap().port())).unwrap();
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            let (client, server) = (client.into_split(), TcpStream::connect(&postgres).await.unwrap().into_split());
            tokio::spawn(copy(client.0, server.1, is_open.clone()));
            tokio::spawn(copy(server.0, client.1, is_open.clone()));
        }
    });
    Location::Postgres(url.into())
}

async fn copy(mut from: OwnedReadHalf, mut to: OwnedWriteHalf, mut is_open: watch::Receiver<bool>) {
    let mut buffer = vec![0; 1 << 16];
    while let Ok(length @ 1..) = from.read(&mut buffer).await {
        tokio::time::sleep(DELAY).await;
        if is_open.wait_for(|is_open| *is_open).await.is_err() || to.write_all(&buffer[..length]).await.is_err() {
            return;
        }
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_slow_store_is_waited_for_before_a_call_is_taken_for_new() {
    let replicas = Replicas::start(30_000).await;
    assert_eq!(Platform::new(&replicas.second, "paying").say(DIGITS).await.header("x-callmem-mode"), "managed");
    let sent = replicas.last_request();
    assert!(sent.contains(PIN) && !sent.contains("73914"), "{sent}");

    assert_eq!(Platform::new(&replicas.second, "new").say(DIGITS).await.header("x-callmem-mode"), "managed");
    assert!(replicas.last_request().contains("73914"));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn without_its_store_a_replica_masks_every_turn_and_says_so() {
    let replicas = Replicas::start(1000).await;
    replicas.is_open.send_replace(false);
    let [mut paying, mut new] = ["paying", "new"].map(|call_id| Platform::new(&replicas.second, call_id));
    for (platform, number) in [(&mut paying, "73914"), (&mut new, "483920")] {
        for said in [&format!("My contract number is {number}."), "Are you there?"] {
            let reply = platform.say(said).await;
            assert_eq!(reply.header("x-callmem-mode"), "blind");
            assert!(reply.header("x-callmem-error").contains("store"));
            assert!(!replicas.last_request().contains(number), "{}", replicas.last_request());
        }
    }

    // The payment ends before the call has seen its digits.
    replicas.first.rpc("UpdateCall", json!({"callId": "paying", "payment": false})).await;
    replicas.is_open.send_replace(true);
    eventually(async || paying.clone().say("Hello?").await.header("x-callmem-mode") == "managed").await;
    assert!(replicas.last_request().contains(PIN));
    assert!(replicas.model.seen().iter().all(|seen| !seen.body.to_string().contains("73914")));
    assert!(!replicas.database.holds("73914").await);

    eventually(async || replicas.database.holds("483920").await).await;
    eventually(async || new.clone().say("Hello?").await.header("x-callmem-mode") == "managed").await;
    assert!(replicas.last_request().contains("483920"));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_start_that_is_retried_without_the_store_leaves_the_call_blind() {
    let replicas = Replicas::start(1000).await;
    replicas.is_open.send_replace(false);
    replicas.second.rpc("StartCall", json!({"callId": "paying"})).await;
    let answer = replicas.second.exchange("paying", 0, "Go ahead.", DIGITS).await;
    assert!(
        !prompt_text(&answer).contains("73914") && answer["warnings"][0]["kind"] == "WARNING_KIND_BLIND",
        "{answer}"
    );

    replicas.first.rpc("UpdateCall", json!({"callId": "paying", "payment": false})).await;
    replicas.is_open.send_replace(true);
    eventually(async || replicas.database.holds("Go ahead.").await).await;
    assert!(!replicas.database.holds("73914").await);
}
