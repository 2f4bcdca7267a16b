//! What a CRM does.

use futures_util::future::join_all;
use jiff::{SignedDuration, Timestamp};

use super::*;
use crate::support::database::on_both_stores;
use crate::support::server::TestServer;

on_both_stores!(
    a_customer_is_found_however_typed,
    a_write_changes_what_its_mask_names_if_its_etag_is_current,
    ten_simultaneous_ends_make_one_record,
    the_feed_tells_of_updates_merges_erasures_and_expiries,
    reads_exports_and_erasures_are_logged,
);

const UPDATE: &str = "ProfileService/UpdateProfile";

async fn a_customer_is_found_however_typed(database: TestDatabase) {
    let server = TestServer::start(&database, "").await;
    let profile = json!({"customerId": "Ab-42", "phones": ["06.39.98.12.34"], "emails": ["Martine@Example.org"]});
    server.rpc(UPDATE, json!({"profile": profile, "allowMissing": true})).await;
    let phones = ["06 39 98 12 34", "0033639981234", "+33 (0)6 39 98 12 34", "tel:+33639981234"].map(by_phone);
    let others = [by_id(" ab-42 "), json!({"caller": {"email": "MARTINE@example.ORG "}})];
    for request in phones.into_iter().chain(others) {
        assert_eq!(server.crm("GetProfile", request).await["profile"]["customerId"], "Ab-42");
    }
    for bad in [by_phone(" "), json!({"pageSize": -1}), json!({"pageToken": "1_\0"}), json!({"pageToken": "x"})] {
        for list in ["ProfileService/ListProfiles", "ProfileService/ListCallRecords", "PrivacyService/ListErasures"] {
            assert_eq!(server.post(list, bad.clone()).await.0, 400, "{list} {bad}");
        }
    }

    for n in 0..4 {
        server.preload(&format!("C-{n}"), "Paul Verdier", OTHER_PHONE).await;
    }
    let first = server.crm("ListProfiles", json!({"pageSize": 3})).await;
    let rest = server.crm("ListProfiles", json!({"pageToken": first["nextPageToken"]})).await;
    assert_eq!((items(&first["profiles"]).len(), items(&rest["profiles"]).len()), (3, 2));
    assert!(rest["nextPageToken"].is_null());
}

async fn a_write_changes_what_its_mask_names_if_its_etag_is_current(database: TestDatabase) {
    let server = TestServer::start(&database, "").await;
    server.whole_call("c1", customer("C-42", PHONE), &[NAME, CONTRACT]).await;
    let read = server.crm("GetProfile", by_id("C-42")).await["profile"].take();
    let edited = with(read.clone(), json!({"name": "Martine Guillemaud", "phones": []}));
    let written =
        server.rpc(UPDATE, json!({"profile": edited, "updateMask": "name,facts,etag"})).await["profile"].take();
    assert_eq!(written["name"], "Martine Guillemaud");
    for unchanged in ["phones", "facts", "expireTime"] {
        assert_eq!(written[unchanged], read[unchanged], "{unchanged}");
    }
    assert_eq!(server.post(UPDATE, json!({"profile": read})).await.1["code"], "aborted");
    assert_eq!(server.post(UPDATE, json!({"profile": written, "updateMask": "nmae"})).await.0, 400);
    assert_eq!(server.post(UPDATE, json!({"profile": {"customerId": "C-43"}})).await.0, 404);

    server.whole_call("c2", by_id("C-42"), &[NAME]).await;
    let cleared = server.rpc(UPDATE, json!({"profile": {"customerId": "C-42"}, "updateMask": "phones"})).await;
    assert!(cleared["profile"]["phones"].is_null());
    assert_eq!(cleared["profile"]["name"], "Martine Guillemaud", "a rectification outranks what is heard later");
}

async fn ten_simultaneous_ends_make_one_record(database: TestDatabase) {
    let servers = [TestServer::start(&database, "").await, TestServer::start(&database, "").await];
    servers[0].talk("c1", customer("C-42", PHONE), &[NAME]).await;
    let records = join_all((0..10).map(|n| servers[n % 2].hang_up("c1"))).await;
    assert!(records[0].is_object() && records.iter().all(|record| *record == records[0]), "{records:?}");
    assert_eq!(servers[1].crm("ListCallRecords", json!({})).await["records"], json!([records[0]]));
    assert_eq!(servers[1].crm("GetProfile", by_id("C-42")).await["profile"]["callCount"], 1);
}

async fn the_feed_tells_of_updates_merges_erasures_and_expiries(database: TestDatabase) {
    let server = TestServer::start(&database, "").await;
    let mut cursor = json!("");
    let mut news = async || {
        let mut feed = server.crm("ListChanges", json!({"cursor": cursor})).await;
        cursor = feed["nextCursor"].take();
        let kinds =
            items(&feed["changes"]).iter().map(|change| &change["kind"].as_str().unwrap()["CHANGE_KIND_".len()..]);
        kinds.collect::<Vec<_>>().join(" ")
    };
    let record = server.whole_call("c1", by_phone(PHONE), &[NAME, ("Je vous rappelle demain.", "Merci.")]).await;
    assert_eq!(news().await, "PROFILE_UPDATED RECORD_UPDATED");
    server.crm("UpdateFollowUp", json!({"followUpId": record["followUps"][0]["followUpId"], "closed": true})).await;
    assert!(server.crm("GetProfile", by_phone(PHONE)).await["openFollowUps"].is_null());
    let target = server.preload("C-42", "Martine Roux", OTHER_PHONE).await;
    let merge = json!({"sourceProfileId": record["profileId"], "targetProfileId": target["profileId"]});
    assert_eq!(server.crm("MergeProfiles", merge).await["profile"]["phones"], json!([OTHER_PHONE, PHONE]));
    assert_eq!(news().await, "RECORD_UPDATED PROFILE_UPDATED PROFILE_MERGED PROFILE_UPDATED");

    server.dpo("EraseCaller", by_phone(PHONE)).await;
    let again = json!({"profile": {"customerId": "C-42", "name": "Martine Roux"}, "allowMissing": true});
    assert_eq!(server.post(UPDATE, again).await.1["code"], "failed_precondition");
    server.preload("C-43", "Paul Verdier", "0639980000").await;
    assert_eq!(news().await, "PROFILE_ERASED PROFILE_UPDATED");
    server.service.sweep(Timestamp::now() + SignedDuration::from_hours(181 * 24)).await.unwrap();
    assert_eq!(news().await, "PROFILE_EXPIRED");
}

async fn reads_exports_and_erasures_are_logged(database: TestDatabase) {
    let (key, secret) =
        database.open().await.create_key("default", "all", &ALL_SCOPES, Timestamp::now()).await.unwrap();
    let server = TestServer::start(&database, "").await;
    let client = server.with_key(&secret);
    let record = client.whole_call("c1", customer("C-42", PHONE), &[NAME]).await;
    for method in ["GetProfile", "ListProfiles", "ListCallRecords"] {
        client.crm(method, by_id("C-42")).await;
    }
    client.crm("ListChanges", json!({})).await;
    output(&mut on(&database, &["export", "--customer-id", "C-42"]));
    client.dpo("EraseCaller", by_phone(PHONE)).await;

    let log = client.dpo("ListAccesses", json!({"profileId": record["profileId"]})).await;
    let entries = items(&log["accesses"]).iter().rev().map(|entry| json!([entry["action"], entry["actor"]]));
    let actions = ["GetProfile", "ListProfiles", "ListCallRecords", "ListChanges", "ExportCaller", "EraseCaller"];
    let expected = actions.map(|action| json!([action, if action == "ExportCaller" { "cli" } else { &key.id }]));
    assert_eq!(entries.collect::<Vec<_>>(), expected);
}
