//! Overload, time-outs and the drain, each on its own.

use callmem::proto::call_service_client::CallServiceClient;
use callmem::proto::{AddTurnRequest, ConverseRequest};
use callmem::store::{Location, Store};
use futures_util::StreamExt;
use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use super::eventually;
use super::postgres::{Bouncer, Postgres, signal};
use crate::support::database::{TestDatabase, on_both_stores};
use crate::support::server::{Client, ServerProcess, TestServer, prompt_text};

on_both_stores!(
    a_full_replica_refuses_new_calls_and_takes_those_that_have_begun,
    a_call_that_two_replicas_time_out_continues_its_one_record,
);

async fn refusal(server: &Client, method: &str, body: serde_json::Value) -> String {
    let (status, body) = server.post(method, body).await;
    assert_eq!(status, 429, "{body}");
    body["message"].to_string()
}

async fn a_full_replica_refuses_new_calls_and_takes_those_that_have_begun(database: TestDatabase) {
    let other = TestServer::start(&database, "").await;
    for (table, key) in [("limits", "limits.live_calls"), ("tenants.default", "tenants.default.live_calls")] {
        let server = TestServer::start(&database, &format!("[{table}]\nlive_calls = 1")).await;
        let [first, second, moved] =
            ["first", "second", "moved"].map(|name| json!({"callId": format!("{table}-{name}")}));
        server.rpc("StartCall", first.clone()).await;
        assert!(refusal(&server, "StartCall", second.clone()).await.contains(key));
        other.rpc("StartCall", moved.clone()).await;
        server.rpc("StartCall", moved.clone()).await;
        for call in [first, moved] {
            assert_eq!(server.rpc("AddTurn", call.clone()).await["durable"], true);
            server.rpc("EndCall", call).await;
        }
        server.rpc("StartCall", second).await;
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn a_busy_replica_refuses_new_calls_and_serves_live_ones() {
    let database = TestDatabase::sqlite();
    let server = TestServer::start(&database, "[limits]\nbusy_percent = 0").await;
    let mut number = 0;
    eventually("a refusal", async || {
        number += 1;
        let (status, body) = server.post("StartCall", json!({"callId": format!("c{number}")})).await;
        status == 429 && body["message"].to_string().contains("limits.busy_percent")
    })
    .await;
    assert_eq!(server.exchange("c1", 1, "Hello.", "Hello.").await["durable"], true);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_flood_of_look_ups_leaves_the_calls_their_own_rate() {
    let database = TestDatabase::sqlite();
    let server = TestServer::start(&database, "[tenants.default]\nrequests_per_second = 1").await;
    let look_up = || server.post("ProfileService/GetProfile", json!({"caller": {"customerId": "C-1"}}));
    let answers = futures_util::future::join_all((0..50).map(|_| look_up())).await;
    assert!(answers.iter().any(|(status, _)| *status == 404));
    let (_, refused) = answers.iter().find(|(status, _)| *status == 429).unwrap();
    assert!(refused["message"].to_string().contains("tenants.default.requests_per_second"));
    server.rpc("StartCall", json!({"callId": "c1"})).await;
}

async fn a_call_that_two_replicas_time_out_continues_its_one_record(database: TestDatabase) {
    let (one, two) = (TestServer::start(&database, "").await, TestServer::start(&database, "").await);
    let caller = json!({"customerId": "C-1"});
    one.rpc("StartCall", json!({"callId": "c1", "locale": "en-GB", "caller": caller})).await;
    one.exchange("c1", 1, "What is your contract number?", "It is four eight three nine two zero.").await;
    two.exchange("c1", 2, "Thank you.", "Hold on.").await;

    let later = Timestamp::now() + SignedDuration::from_hours(1);
    let (first, second) = tokio::join!(one.service.sweep(later), two.service.sweep(later));
    first.and(second).unwrap();
    assert_eq!(one.rpc("GetCall", json!({"callId": "c1"})).await["call"]["state"], "CALL_STATE_IDLE");

    let turn = two.exchange("c1", 3, "What is your e-mail address?", "It is ada at example dot com.").await;
    assert_eq!((&turn["durable"], &turn["warnings"][0]["kind"]), (&json!(true), &json!("WARNING_KIND_RESUMED")));
    assert!(prompt_text(&turn).contains("483920"));
    let facts = one.rpc("EndCall", json!({"callId": "c1"})).await["record"]["facts"].to_string();
    assert!(facts.contains("483920") && facts.contains("ada@example.com"), "{facts}");
    assert_eq!(one.rpc("ProfileService/GetProfile", json!({"caller": caller})).await["profile"]["callCount"], 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_drain_ends_streams_between_turns_and_writes_what_was_not_durable() {
    let postgres = Postgres::start();
    let mut server = ServerProcess::start(&postgres.location(), &[]);
    server.rpc("StartCall", json!({"callId": "c1"})).await;
    let turn = ConverseRequest { turn: Some(AddTurnRequest { call_id: "c1".into(), ..AddTurnRequest::default() }) };
    let requests = futures_util::stream::iter([turn]).chain(futures_util::stream::pending());
    let mut stream = CallServiceClient::new(server.channel().await).converse(requests).await.unwrap().into_inner();
    stream.message().await.unwrap().unwrap();

    postgres.signal("STOP");
    for (n, words) in [(1, "My parcel is late."), (2, "It is a lamp.")] {
        assert_eq!(server.exchange("c1", n, "Go on.", words).await["durable"], false);
    }
    signal("TERM", &server.child.id().to_string());
    assert_eq!(stream.message().await.unwrap_err().code(), tonic::Code::Unavailable);
    postgres.signal("CONT");
    assert!(server.child.wait().unwrap().success());

    let server = ServerProcess::start(&postgres.location(), &[]);
    assert_eq!(server.rpc("GetCall", json!({"callId": "c1"})).await["call"]["messageCount"], 4);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_call_whose_row_is_locked_holds_up_no_other_and_is_written_afterwards() {
    let database = TestDatabase::postgres().await;
    let (store, server) = (database.open().await, TestServer::start(&database, "").await);
    let Location::Postgres(url) = database.location() else { unreachable!() };
    let (holder, connection) = tokio_postgres::connect(&url, tokio_postgres::NoTls).await.unwrap();
    tokio::spawn(connection);
    let ids: Vec<_> = (0..40).map(|n| format!("c{n}")).collect();
    for id in &ids {
        server.rpc("StartCall", json!({"callId": id})).await;
    }
    holder.batch_execute("BEGIN; SELECT 1 FROM calls WHERE call_id = 'c0' FOR UPDATE").await.unwrap();
    let append = async |id: &String| store.append("default", id, 1, id, Timestamp::MAX).await.unwrap();
    let (locked, mut written) = tokio::join!(append(&ids[0]), async {
        let written = futures_util::future::join_all(ids[1..].iter().map(append)).await;
        holder.batch_execute("COMMIT").await.unwrap();
        written
    });
    written.push(locked);
    assert_eq!(written, vec![callmem::store::Written::At(2); ids.len()]);
    let commits = holder.query_one("SELECT count(DISTINCT xmin::text) FROM journal WHERE seq = 2", &[]).await.unwrap();
    assert!(commits.get::<_, i64>(0) < 20, "the entries that waited were not written together");
    for id in &ids {
        assert_eq!(store.journal("default", id, 1).await.unwrap().unwrap().entries, [id.as_str()]);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn statements_are_prepared_on_a_direct_connection_unless_the_url_says_not_to() {
    let postgres = Postgres::start();
    let bouncer = Bouncer::start(&postgres);
    let url = |location| if let Location::Postgres(url) = location { url } else { unreachable!() };
    drop(Store::postgres(&url(postgres.location())).await.unwrap());
    // A view in place of the table shows what the store's own session has prepared.
    let spy = "ALTER TABLE calls RENAME TO hidden;
               CREATE VIEW calls AS SELECT 't' AS tenant, 'c' AS call_id, count(*)::text AS agent, '' AS locale,
                   'live' AS state, 1::bigint AS first_seq, 1::bigint AS head, 0::bigint AS started_at, 0::bigint AS idle_at,
                   NULL AS record_id, '' AS caller_hash, 0::bigint AS store_started_at FROM pg_prepared_statements";
    postgres.execute(spy).await;
    for (url, prepares) in [
        (url(postgres.location()), true),
        (url(postgres.location()) + "?prepared_statements=false", false),
        (url(bouncer.location()), false),
    ] {
        let row = Store::postgres(&url).await.unwrap().call("t", "c").await.unwrap().unwrap();
        assert_eq!(row.agent != "0", prepares, "{url}");
    }
}
