//! Large calls, floods and slow clients, on a process whose memory is capped.

use std::time::Duration;

use callmem::proto::call_service_client::CallServiceClient;
use callmem::proto::{self, AddTurnRequest, ConverseRequest};
use futures_util::future::join_all;
use futures_util::{StreamExt, stream};
use rustix::process::{Pid, Resource, Rlimit, prlimit};
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tonic::Code;
use tonic::codec::CompressionEncoding;

use super::eventually;
use crate::support::database::TestDatabase;
use crate::support::server::{Client, ServerProcess};

/// Of address space, most of which the allocator and the threads' stacks only reserve.
const MEMORY_CAP: u64 = 4 << 30;

const PATIENT: &str = "write_deadline_ms = 30000\nload_deadline_ms = 30000\n";

/// `toml` begins inside the table of limits.
fn capped(database: &TestDatabase, toml: &str) -> ServerProcess {
    let config = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&config, format!("[limits]\n{toml}")).unwrap();
    let server = ServerProcess::start(&database.location(), &["--config", config.path().to_str().unwrap()]);
    let cap = Rlimit { current: Some(MEMORY_CAP), maximum: Some(MEMORY_CAP) };
    prlimit(Some(Pid::from_child(&server.child)), Resource::As, cap).unwrap();
    server
}

fn peak_megabytes(server: &ServerProcess) -> u64 {
    let status = std::fs::read_to_string(format!("/proc/{}/status", server.child.id())).unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    line.trim_end_matches("kB").trim().parse::<u64>().unwrap() >> 10
}

/// An agent's message with so many tool calls, and their results.
fn tool_round(round: usize, calls: usize, padding: &str, result: &str) -> Vec<Value> {
    let id = |n: usize| format!("t{round}-{n}");
    let call =
        |n| json!({"id": id(n), "name": "find", "argumentsJson": format!(r#"{{"key":"{}","in":[{padding}]}}"#, id(n))});
    let calling =
        json!({"id": format!("a{round}"), "role": "ROLE_AGENT", "toolCalls": Vec::from_iter((0..calls).map(call))});
    let results = (0..calls).map(|n| json!({"id": id(n), "role": "ROLE_TOOL", "toolCallId": id(n), "text": result}));
    std::iter::once(calling).chain(results).collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn a_call_that_takes_longer_to_load_than_a_request_waits_is_served_and_timed_out() {
    let database = TestDatabase::postgres().await;
    let first = capped(&database, &format!("{PATIENT}sweep_interval_ms = 3600000"));
    let large = "the parcel is on its way ".repeat(10_000);
    let (rounds, results) = if super::is_full_form() { (12, 10) } else { (3, 1) };
    for call_id in ["retried", "abandoned"] {
        first.rpc("StartCall", json!({"callId": call_id})).await;
        for round in 0..rounds {
            let messages = tool_round(round, 64, &["[]"; 200].join(","), "done");
            first.rpc("AddTurn", json!({"callId": call_id, "messages": messages})).await;
        }
        for round in rounds..rounds + 4 {
            first.rpc("AddTurn", json!({"callId": call_id, "messages": tool_round(round, results, "", &large)})).await;
        }
    }
    drop(first);

    let second = capped(&database, "load_deadline_ms = 20\nsweep_interval_ms = 100");
    let turn = || second.post("AddTurn", json!({"callId": "retried"}));
    assert_eq!(turn().await.0, 503);
    eventually("a turn served", async || turn().await.0 == 200).await;
    database.execute("UPDATE calls SET idle_at = 0, check_at = 0 WHERE call_id = 'abandoned'").await;
    eventually("the record of the abandoned call", async || database.count("records").await == 1).await;
    second.rpc("EndCall", json!({"callId": "retried"})).await;
    assert!(!database.holds("the parcel is on its way the parcel").await);
}

#[tokio::test(flavor = "multi_thread")]
async fn small_turns_are_answered_while_heavy_ones_outnumber_the_workers() {
    let database = TestDatabase::postgres().await;
    let server = capped(&database, PATIENT);
    let heavy_count = std::thread::available_parallelism().unwrap().get();
    let ids: Vec<_> = (0..=heavy_count).map(|n| format!("c{n}")).collect();
    join_all(ids.iter().map(|id| server.rpc("StartCall", json!({"callId": id})))).await;
    let messages = tool_round(0, 2, "", &"the parcel is on its way ".repeat(10_000));
    let heavy = join_all(ids[1..].iter().map(|id| server.rpc("AddTurn", json!({"callId": id, "messages": messages}))));
    // A thread at a lower priority is a heavy turn in progress.
    let niced_threads = || {
        let threads = std::fs::read_dir(format!("/proc/{}/task", server.child.id())).unwrap().flatten();
        let stats = threads.filter_map(|thread| std::fs::read_to_string(thread.path().join("stat")).ok());
        let own = rustix::process::getpriority_process(None).unwrap();
        let nice = |stat: String| stat.rsplit_once(") ").unwrap().1.split(' ').nth(16).unwrap().parse::<i32>().unwrap();
        stats.map(nice).filter(|nice| *nice > own).count()
    };
    let small = async {
        eventually("every heavy turn in progress", async || niced_threads() == heavy_count).await;
        server.exchange("c0", 1, "Hello.", "Hello.").await;
    };
    tokio::select! {
        _ = heavy => panic!("the small turn waited for the heavy ones"),
        () = small => {}
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_flood_of_empty_messages_is_refused_before_they_are_built() {
    let database = TestDatabase::sqlite();
    let server = capped(&database, &format!("{PATIENT}bytes_in_flight = 50_000_000"));
    server.rpc("StartCall", json!({"callId": "c1"})).await;
    let before = peak_megabytes(&server);
    // Field 2, `messages`, with a length of zero.
    let empty_messages = bytes::Bytes::from([0x12, 0].repeat(2_000_000));
    let framed = bytes::Bytes::from([&[0][..], &4_000_000_u32.to_be_bytes(), &empty_messages].concat());
    let json = bytes::Bytes::from(format!(r#"{{"messages":[{}{{}}]}}"#, "{},".repeat(1_000_000)));
    let http2 = reqwest::Client::builder().no_proxy().tls_certs_only([]).http2_prior_knowledge().build().unwrap();
    for (count, path, content_type, body) in [
        (40, "/callmem.v1.CallService/AddTurn", "application/grpc", &framed),
        (4, "/callmem.v1.CallService/AddTurn", "application/proto", &empty_messages),
        (4, "/callmem.v1.CallService/AddTurn", "application/json", &json),
        (4, "/v1/chat/completions", "application/json", &json),
    ] {
        let send = async |_| {
            let request = http2.post(server.url(path)).header("content-type", content_type).body(body.clone());
            let response = request.send().await.unwrap();
            let cause = response.headers().get("grpc-message").map(|text| text.to_str().unwrap().replace("%20", " "));
            match cause {
                Some(cause) => cause,
                None => response.text().await.unwrap(),
            }
        };
        let causes = join_all((0..count).map(send)).await;
        let counted = causes.iter().filter(|cause| cause.contains("request: has more than")).count();
        let without_room = causes.iter().filter(|cause| cause.contains("limits.bytes_in_flight")).count();
        assert!(counted > 0 && counted + without_room == count, "{content_type}: {causes:?}");
    }

    let mut compressed = CallServiceClient::new(server.channel().await).send_compressed(CompressionEncoding::Gzip);
    let request = AddTurnRequest { messages: vec![Default::default(); 60_000], ..Default::default() };
    assert!(compressed.add_turn(request).await.unwrap_err().message().contains("50000 items"));
    // Building only one of the large requests would take over 280.
    assert!(peak_megabytes(&server) < before + 200, "{} MB, from {before}", peak_megabytes(&server));
    assert_eq!(server.exchange("c1", 1, "Hello.", "Hello.").await["durable"], true);
}

async fn connect_and_send(server: &Client, bytes: &[u8]) -> TcpStream {
    let mut socket = TcpStream::connect(server.address).await.unwrap();
    socket.write_all(bytes).await.unwrap();
    socket
}

async fn read_until_closed(mut socket: TcpStream) -> String {
    let mut received = Vec::new();
    // A reset closes it too.
    drop(tokio::time::timeout(Duration::from_secs(60), socket.read_to_end(&mut received)).await.unwrap());
    String::from_utf8_lossy(&received).into_owned()
}

fn post_head(length: usize) -> String {
    let path = "/callmem.v1.CallService/AddTurn";
    format!(
        "POST {path} HTTP/1.1\r\nhost: localhost\r\ncontent-type: application/json\r\ncontent-length: {length}\r\n\r\n"
    )
}

const HEALTH: &str = "GET /healthz HTTP/1.1\r\nhost: localhost\r\n\r\n";

#[tokio::test(flavor = "multi_thread")]
async fn half_sent_requests_and_idle_connections_are_closed_and_a_silent_stream_is_not() {
    let database = TestDatabase::sqlite();
    let server = capped(&database, &format!("{PATIENT}read_timeout_ms = 1000\nconnection_idle_ms = 1500"));
    server.rpc("StartCall", json!({"callId": "c1"})).await;
    let (turns, requests) = tokio::sync::mpsc::unbounded_channel();
    let turn = ConverseRequest { turn: Some(AddTurnRequest { call_id: "c1".into(), ..Default::default() }) };
    let requests = tokio_stream::wrappers::UnboundedReceiverStream::new(requests);
    let mut responses = CallServiceClient::new(server.channel().await).converse(requests).await.unwrap().into_inner();
    turns.send(turn.clone()).unwrap();
    responses.message().await.unwrap().unwrap();

    let half_a_message = async {
        let http2 = reqwest::Client::builder().no_proxy().tls_certs_only([]).http2_prior_knowledge().build().unwrap();
        let body = stream::iter([Ok::<_, std::io::Error>(vec![0, 0, 0, 0, 9, 1])]).chain(stream::pending());
        let request =
            http2.post(server.url("/callmem.v1.CallService/Converse")).header("content-type", "application/grpc");
        let response = request.body(reqwest::Body::wrap_stream(body)).send().await.unwrap();
        drop(tokio::time::timeout(Duration::from_secs(60), response.bytes()).await.unwrap());
    };
    let closed = async |(sent, expected): (String, &str)| {
        let received = read_until_closed(connect_and_send(&server, sent.as_bytes()).await).await;
        assert!(received.contains(expected), "{sent:?}: {received}");
    };
    let cases = [
        (String::new(), ""),
        ("GET /heal".to_owned(), ""),
        ("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n".to_owned(), ""),
        (post_head(100) + "{", "limits.read_timeout_ms"),
        (HEALTH.to_owned(), "200 OK"),
        (format!("{HEALTH}GET /heal"), "200 OK"),
    ];
    tokio::join!(join_all(cases.map(closed)), half_a_message);

    turns.send(turn).unwrap();
    let answer = responses.message().await.unwrap().unwrap().result;
    assert!(matches!(answer, Some(proto::converse_response::Result::Turn(_))));
}

#[tokio::test(flavor = "multi_thread")]
async fn at_the_limit_of_connections_a_new_one_waits_for_an_idle_one_to_close() {
    let database = TestDatabase::sqlite();
    let server = capped(&database, "connections = 1\nread_timeout_ms = 1000");
    let mut idle = connect_and_send(&server, HEALTH.as_bytes()).await;
    assert!(idle.read(&mut [0; 4096]).await.unwrap() > 0);
    assert!(read_until_closed(connect_and_send(&server, HEALTH.as_bytes()).await).await.contains("200 OK"));
    assert_eq!(idle.try_read(&mut [0]).unwrap(), 0, "the first was closed to make room");
}

#[tokio::test(flavor = "multi_thread")]
async fn unfinished_uploads_fill_the_budget_of_large_requests_only() {
    let database = TestDatabase::sqlite();
    let server = capped(&database, &format!("{PATIENT}bytes_in_flight = 1\nread_timeout_ms = 600000"));
    server.rpc("StartCall", json!({"callId": "c1"})).await;
    let unfinished = post_head(4_000_000) + &" ".repeat(3_900_000);
    let client = CallServiceClient::new(server.channel().await);
    let large = async || {
        let request =
            AddTurnRequest { call_id: "none".into(), context: vec![" ".repeat(2_000_000)], ..Default::default() };
        client.clone().add_turn(request).await.unwrap_err().code()
    };
    // A request that overtakes an upload has that upload refused in its place, so each try sends them all again.
    let uploads = std::cell::RefCell::new(Vec::new());
    eventually("a refusal", async || {
        uploads.take();
        eventually("an empty budget", async || large().await == Code::NotFound).await;
        uploads.replace(join_all((0..3).map(|_| connect_and_send(&server, unfinished.as_bytes()))).await);
        tokio::time::sleep(std::time::Duration::from_millis(200)).await;
        large().await == Code::ResourceExhausted
    })
    .await;
    assert_eq!(server.exchange("c1", 1, "Hello.", "Hello.").await["durable"], true);
    drop(uploads);
    eventually("the budget freed", async || large().await == Code::NotFound).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_call_that_is_timed_out_while_its_turns_cannot_be_written_keeps_its_history() {
    let database = TestDatabase::postgres().await;
    let server = capped(&database, "write_deadline_ms = 300\nload_deadline_ms = 30000\nsweep_interval_ms = 3600000");
    server.rpc("StartCall", json!({"callId": "c1", "locale": "en-GB", "caller": {"customerId": "C-1"}})).await;
    let durable_turn = async || server.rpc("AddTurn", json!({"callId": "c1"})).await["durable"] == true;
    server.exchange("c1", 1, "Hello.", "My parcel is late.").await;
    eventually("a durable turn", durable_turn).await;

    // Only this replica is cut off, so another one times the call out.
    let cut_off = "CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; END';
                   CREATE TRIGGER refuse BEFORE INSERT ON journal FOR EACH ROW
                   WHEN (position('lamp'::bytea IN NEW.entry) > 0) EXECUTE FUNCTION refuse();
                   UPDATE calls SET idle_at = 0, check_at = 0";
    database.execute(cut_off).await;
    assert_eq!(server.exchange("c1", 2, "What is in it?", "It is a lamp.").await["durable"], false);
    let other = capped(&database, &format!("{PATIENT}sweep_interval_ms = 50"));
    eventually("the time-out", async || database.count("records").await == 1).await;
    database.execute("DROP TRIGGER refuse ON journal").await;

    eventually("a durable turn", durable_turn).await;
    let turn = other.exchange("c1", 3, "I see.", "Where is it?").await;
    let prompt = crate::support::server::prompt_text(&turn);
    assert!(prompt.contains("My parcel is late.") && prompt.contains("It is a lamp."), "{prompt}");
    assert!(turn["warnings"].is_null(), "{turn}");
    other.rpc("EndCall", json!({"callId": "c1"})).await;
    let profile = other.rpc("ProfileService/GetProfile", json!({"caller": {"customerId": "C-1"}})).await;
    assert_eq!((database.count("records").await, &profile["profile"]["callCount"]), (1, &json!(1)));
}

#[tokio::test(flavor = "multi_thread")]
async fn the_257th_identifier_is_refused_on_any_replica_and_the_call_goes_on() {
    let database = TestDatabase::sqlite();
    let identify = |n: usize| {
        let (phone, email) = (format!("+33612345{n:03}"), format!("{n}@example.org"));
        json!({"callId": "c1", "caller": {"phone": phone, "email": email}})
    };
    for replica in 0..2 {
        let server = capped(&database, PATIENT);
        if replica == 0 {
            server.rpc("StartCall", json!({"callId": "c1", "locale": "en-GB"})).await;
            for n in 0..128 {
                server.rpc("UpdateCall", identify(n)).await;
            }
        }
        let (status, refusal) = server.post("UpdateCall", identify(128)).await;
        assert!(status == 400 && refusal.to_string().contains("256 identifiers"), "{refusal}");
        assert_eq!(server.rpc("UpdateCall", identify(replica)).await["durable"], true);
        let turn = server.exchange("c1", replica, "Your e-mail address?", "It is ada at example dot com.").await;
        assert_eq!(turn["durable"], true);
        if replica == 1 {
            assert!(server.rpc("EndCall", json!({"callId": "c1"})).await["record"].is_object());
        }
    }
}
