//! Searching call records, and listing follow-ups by their due dates.

use jiff::Timestamp;

use super::*;
use crate::support::database::on_both_stores;
use crate::support::embeddings::{self, Layout};
use crate::support::server::TestServer;

on_both_stores!(
    records_are_found_by_words_and_filters,
    follow_ups_are_listed_by_due_date,
    the_index_goes_with_the_data
);

/// The call ids of every page of a search, one record a page.
async fn found(server: &Client, search: Value) -> Vec<String> {
    let (mut ids, mut token) = (Vec::new(), json!(""));
    while !token.is_null() {
        let mut page =
            server.crm("SearchCallRecords", with(search.clone(), json!({"pageSize": 1, "pageToken": token}))).await;
        ids.extend(items(&page["records"]).iter().map(|record| record["callId"].as_str().unwrap().to_owned()));
        token = page["nextPageToken"].take();
    }
    ids
}

async fn records_are_found_by_words_and_filters(database: TestDatabase) {
    let fields = "agents.sales.fields = { type = 'object', properties.plan.enum = ['basic', 'confort'] }";
    let server = TestServer::start(&database, fields).await;
    server.whole_call("first", customer("C-1", PHONE), &[REASON, CONTRACT]).await;
    let between = Timestamp::now();
    let plan = ("Quelle formule ?", "Je prends la formule confort. Merci, c'est parfait, je suis très contente.");
    server.whole_call("second", with(by_id("C-2"), json!({"agent": "sales"})), &[REASON, plan]).await;
    let english = ("How can I help?", "I'm calling about cancelling my bookings under contract HB00472916.");
    server.whole_call("third", json!({"locale": "en-GB"}), &[english]).await;

    for (search, expected) in [
        (json!({"query": "Rembourser les factures"}), &["second", "first"][..]),
        (json!({"query": "cancelled booking"}), &["third"]),
        (json!({"query": "hb00472916"}), &["third", "first"]),
        (json!({"query": "facture billet"}), &[]),
        (json!({"query": "facture", "agent": "default"}), &["first"]),
        (json!({"query": "facture", "endTime": between}), &["first"]),
        (json!({"startTime": between}), &["third", "second"]),
        (json!({"satisfaction": "SATISFACTION_POSITIVE"}), &["second"]),
        (json!({"fields": {"plan": "Confort"}}), &["second"]),
        (json!({"fields": {"plan": "basic"}}), &[]),
    ] {
        assert_eq!(found(&server, search.clone()).await, expected, "{search}");
    }
    for bad in [json!({"query": "?!"}), json!({"query": "a".repeat(1025)}), json!({"pageToken": "x"})] {
        assert_eq!(server.post("ProfileService/SearchCallRecords", bad).await.0, 400);
    }
    assert_eq!(server.dpo("ListAccesses", json!({})).await["accesses"][0]["action"], "SearchCallRecords");
    server.dpo("UpdateConsent", with(by_id("C-2"), json!({"action": "CONSENT_ACTION_RESTRICT"}))).await;
    assert_eq!(found(&server, json!({"query": "facture"})).await, ["first"]);
}

async fn follow_ups_are_listed_by_due_date(database: TestDatabase) {
    let server = TestServer::start(&database, "").await;
    for (call_id, due) in [("late", "2099-03-20"), ("undated", ""), ("soon", "2099-03-10")] {
        let promise = json!({"kind": "FACT_KIND_COMMITMENT", "value": "rappeler", "dueDate": due});
        server.talk(call_id, by_id(call_id), &[]).await;
        server.rpc("UpdateCall", json!({"callId": call_id, "facts": [promise]})).await;
        server.hang_up(call_id).await;
    }
    let list = async |request: Value| {
        let page = server.crm("ListFollowUps", request).await;
        (items(&page["followUps"]).iter().map(|due| due["record"]["callId"].clone()).collect::<Vec<_>>(), page)
    };
    let (first_two, page) = list(json!({"pageSize": 2})).await;
    assert_eq!(first_two, ["soon", "late"]);
    assert_eq!(list(json!({"pageToken": page["nextPageToken"]})).await.0, ["undated"]);
    assert_eq!(list(json!({"dueUntil": "2099-03-10"})).await.0, ["soon"]);
    assert_eq!(list(json!({"dueFrom": "2099-03-11"})).await.0, ["late"]);
    assert_eq!(server.post("ProfileService/ListFollowUps", json!({"dueFrom": "10/03"})).await.0, 400);

    let id = &page["followUps"][0]["followUp"]["followUpId"];
    server.crm("UpdateFollowUp", json!({"followUpId": id, "closed": true})).await;
    server.dpo("EraseCaller", by_id("late")).await;
    assert_eq!(list(json!({})).await.0, ["undated"]);
}

async fn the_index_goes_with_the_data(database: TestDatabase) {
    let server = TestServer::start(&database, "").await;
    server.whole_call("c1", customer("C-1", PHONE), &[REASON, CONTRACT]).await;
    assert_eq!(found(&server, json!({"query": "HB00472916"})).await, ["c1"]);
    server.dpo("DeleteFact", with(by_id("C-1"), json!({"value": "HB00472916"}))).await;
    assert!(found(&server, json!({"query": "HB00472916"})).await.is_empty());
    assert_eq!(found(&server, json!({"query": "facture"})).await, ["c1"]);

    server.dpo("EraseCaller", by_id("C-1")).await;
    // The constraint fails the statement if a row is left.
    let check = "CREATE TABLE leftovers (n BIGINT CHECK (n = 0));
                 INSERT INTO leftovers SELECT count(*) FROM record_terms UNION SELECT count(*) FROM unindexed_records";
    database.execute(check).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn records_close_in_meaning_follow_those_with_the_words() {
    let (database, folder) = (TestDatabase::sqlite(), tempfile::tempdir().unwrap());
    embeddings::write(folder.path(), &embeddings::weights(Layout::Mapped));
    let server = TestServer::start(&database, &format!("embeddings.model = '{}'", folder.path().display())).await;
    for subject in ["dog", "spaniel", "umbrella"] {
        let reason = format!("I'm calling about my lost {subject}.");
        server.whole_call(subject, json!({"locale": "en-GB"}), &[("How can I help?", &reason)]).await;
    }
    // The model loads in the background.
    for _ in 0..500 {
        if server.crm("SearchCallRecords", json!({"query": "dog"})).await["relatedCount"] == 1 {
            break;
        }
        tokio::time::sleep(std::time::Duration::from_millis(20)).await;
    }
    assert_eq!(found(&server, json!({"query": "dog"})).await, ["dog", "spaniel"]);
    assert_eq!(found(&server, json!({"query": "parapluie"})).await, ["umbrella"]);
    assert!(found(&server, json!({"query": "parapluie", "agent": "other"})).await.is_empty());
}
