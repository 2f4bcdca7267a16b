//! End-of-call reports that come twice, late, or out of shape.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::support::database::{TestDatabase, on_both_stores};
use crate::support::server::{Client, TestServer};

on_both_stores!(
    reports_delivered_at_once_to_two_replicas_leave_one_record,
    a_late_report_does_not_bring_an_erased_caller_back,
    a_report_too_old_to_be_told_from_a_repeat_is_ignored,
    a_transcript_that_is_refused_still_ends_its_call,
    a_transcript_that_is_cut_up_differently_loses_nothing,
);

const PHONE: &str = "+33612345678";
const CONTRACT: &str = "Mon numéro de contrat est le 4471 0923.";

async fn report(client: &Client, call_id: &str, age_mins: i64, said: &[&str]) {
    let message = json!({
        "type": "end-of-call-report",
        "startedAt": (Timestamp::now() - SignedDuration::from_mins(age_mins)).to_string(),
        "call": {"id": call_id, "customer": {"number": PHONE}},
        "artifact": {"messages": said.iter().map(|text| json!({"role": "user", "message": text})).collect::<Vec<_>>()},
    });
    let response = client.http.post(client.url("/hooks/vapi")).json(&json!({"message": message})).send().await.unwrap();
    assert_eq!(response.status(), 200, "{}", response.text().await.unwrap());
}

async fn profile(client: &Client) -> (u16, Value) {
    client.post("ProfileService/GetProfile", json!({"caller": {"phone": PHONE}})).await
}

async fn start(client: &Client) {
    client.rpc("StartCall", json!({"callId": "c1", "caller": {"phone": PHONE}})).await;
    client.exchange("c1", 1, "Bonjour.", &format!("Je m'appelle Marie Dupont. {CONTRACT}")).await;
}

async fn reports_delivered_at_once_to_two_replicas_leave_one_record(database: TestDatabase) {
    let one = TestServer::start(&database, "").await;
    // The embedded store serves one process.
    let two =
        if let TestDatabase::Postgres { .. } = database { Some(TestServer::start(&database, "").await) } else { None };
    let said = ["Je m'appelle Marie Dupont.", CONTRACT];
    let replicas = [&one, two.as_ref().unwrap_or(&one)];
    futures_util::future::join_all(replicas.repeat(3).into_iter().map(|server| report(server, "c1", 5, &said))).await;
    let (_, known) = profile(&one).await;
    assert_eq!(known["profile"]["callCount"], 1);
    assert!(known["recentRecords"][0].to_string().contains("44710923"));
}

async fn a_late_report_does_not_bring_an_erased_caller_back(database: TestDatabase) {
    let server = TestServer::start(&database, "").await;
    let said = ["Je m'appelle Marie Dupont.", CONTRACT];
    start(&server).await;
    server.rpc("PrivacyService/EraseCaller", json!({"caller": {"phone": PHONE}})).await;
    report(&server, "c1", 5, &said).await;
    report(&server, "never-seen", 5, &said).await;
    assert_eq!(profile(&server).await.0, 404);
    // Four digits alone would be found by chance, in an id or a hash.
    for erased in ["Dupont", "4471 0923", "44710923"] {
        assert!(!database.holds(erased).await, "{erased}");
    }

    report(&server, "later", 0, &said).await;
    assert_eq!(profile(&server).await.1["profile"]["callCount"], 1);
}

async fn a_report_too_old_to_be_told_from_a_repeat_is_ignored(database: TestDatabase) {
    let server = TestServer::start(&database, "").await;
    report(&server, "c1", 8 * 24 * 60, &[CONTRACT]).await;
    assert_eq!(server.post("GetCall", json!({"callId": "c1"})).await.0, 404);
}

async fn a_transcript_that_is_refused_still_ends_its_call(database: TestDatabase) {
    let server = TestServer::start(&database, "").await;
    start(&server).await;
    report(&server, "c1", 5, &[&"mot ".repeat(10_000)]).await;
    assert!(profile(&server).await.1["recentRecords"][0].to_string().contains("44710923"));
}

async fn a_transcript_that_is_cut_up_differently_loses_nothing(database: TestDatabase) {
    let server = TestServer::start(&database, "").await;
    start(&server).await;
    report(&server, "c1", 5, &["Je m'appelle Marie Dupont.", CONTRACT, "Mon code postal est le 69003."]).await;
    let (_, known) = profile(&server).await;
    let facts = known["recentRecords"][0]["facts"].as_array().unwrap();
    for value in ["Marie Dupont", "44710923", "69003"] {
        assert_eq!(facts.iter().filter(|fact| fact["value"] == value).count(), 1, "{value}");
    }
}
