//! Deleting a part of a person's data, legal holds, a changed policy, and the readable export.

use jiff::{SignedDuration, Timestamp};

use super::erasure::{back_up, backup_holds, restore};
use super::*;
use crate::support::database::on_both_stores;
use crate::support::server::TestServer;

on_both_stores!(
    a_deleted_record_takes_what_only_it_taught,
    a_deleted_fact_goes_with_the_sentences_that_quote_it,
    partial_deletions_survive_a_restore,
    nothing_under_a_legal_hold_is_deleted,
    a_stricter_policy_reaches_prompts_at_once_and_the_store_when_applied,
);

const NUMBER: &str = "HB00472916";
const TRIP: Exchange = (REASON.0, "Je vous appelle pour mon voyage à Zanzibar.");
const CANCELLATION: Exchange = (REASON.0, "Je vous appelle pour résilier le contrat HB00472916.");

fn in_days(days: i64) -> Timestamp {
    Timestamp::now() + SignedDuration::from_hours(24 * days)
}

async fn a_deleted_record_takes_what_only_it_taught(database: TestDatabase) {
    let server = TestServer::start(&database, "").await;
    server.preload("C-1", "Martine Guillemot", PHONE).await;
    server.whole_call("kept", by_id("C-1"), &[REASON]).await;
    let record = server.whole_call("gone", customer("C-1", OTHER_PHONE), &[TRIP, CONTRACT]).await;
    assert!(has(&server.talk("live", by_id("C-1"), &[NAME]).await, NUMBER));

    let request = json!({"recordId": record["recordId"], "reference": "DSR-17"});
    let receipt = server.dpo("DeleteCallRecord", request.clone()).await["receipt"].take();
    assert_eq!((&receipt["counts"], &receipt["reference"]), (&json!({"callRecords": 1}), &json!("DSR-17")));
    assert!(!has(&server.exchange("live", 1, "Autre chose ?", "Non.").await, NUMBER));
    server.hang_up("live").await;
    for trace in [NUMBER, "Zanzibar", "639985678"] {
        assert!(!backup_holds(&database, trace).await, "{trace} is still stored");
    }
    let left = server.crm("GetProfile", by_id("C-1")).await;
    assert_eq!((&left["profile"]["phones"], &left["profile"]["callCount"]), (&json!([PHONE]), &json!(2)));
    assert!(has(&left, "remboursement"));
    assert_eq!(server.post("PrivacyService/DeleteCallRecord", request).await.0, 404);

    let only = server.whole_call("only", by_phone(OTHER_PHONE), &[(NAME.0, "Je m'appelle Paul Verdier.")]).await;
    let printed = output(&mut on(&database, &["delete", "record", only["recordId"].as_str().unwrap()]));
    assert!(printed.contains("1 profile, 1 call record") && !backup_holds(&database, "Verdier").await, "{printed}");
}

async fn a_deleted_fact_goes_with_the_sentences_that_quote_it(database: TestDatabase) {
    let server = TestServer::start(&database, "").await;
    server.whole_call("c1", customer("C-1", PHONE), &[NAME, REASON, CONTRACT]).await;
    server.whole_call("c2", customer("C-1", PHONE), &[CANCELLATION]).await;
    let delete = |value: &str| server.post("PrivacyService/DeleteFact", with(by_id("C-1"), json!({"value": value})));
    assert_eq!((delete("HB99").await.0, delete(" - ").await.0), (404, 400));

    assert_eq!(delete("hb00472916").await.1["receipt"]["counts"], json!({"profiles": 1, "callRecords": 2}));
    assert!(!backup_holds(&database, NUMBER).await);
    let left = server.crm("GetProfile", by_id("C-1")).await;
    assert!(has(&left, "Guillemot") && has(&left, "remboursement") && items(&left["recentRecords"]).len() == 2);
    // Unlike an erasure, it does not keep the CRM from writing the person.
    server.preload("C-1", "Martine Guillemot", OTHER_PHONE).await;
}

async fn partial_deletions_survive_a_restore(database: TestDatabase) {
    let files = tempfile::tempdir().unwrap();
    let (backup, ledger) = (files.path().join("backup"), files.path().join("ledger.jsonl"));
    let server = TestServer::start(&database, "").await;
    server.whole_call("c1", customer("C-1", PHONE), &[NAME, CONTRACT]).await;
    let ended = server.whole_call("c2", customer("C-1", PHONE), &[TRIP]).await;
    server.talk("c3", by_phone(OTHER_PHONE), &[TRIP]).await;
    back_up(&database, &backup);
    for record in [ended, server.hang_up("c3").await] {
        server.dpo("DeleteCallRecord", json!({"recordId": record["recordId"]})).await;
    }
    output(&mut on(&database, &["delete", "fact", NUMBER, "--phone", PHONE, "--reference", "DSR-18"]));
    let entries = output(&mut on(&database, &["erasures", "export"]));
    assert!(entries.contains("DSR-18") && !entries.to_uppercase().contains(NUMBER));
    std::fs::write(&ledger, entries).unwrap();

    let database = restore(&database, &backup).await;
    assert!(backup_holds(&database, NUMBER).await && backup_holds(&database, "Zanzibar").await);
    output(&mut on(&database, &["erasures", "replay", ledger.to_str().unwrap()]));
    assert!(!backup_holds(&database, NUMBER).await && !backup_holds(&database, "Zanzibar").await);
    let left = TestServer::start(&database, "").await.crm("GetProfile", by_id("C-1")).await;
    assert_eq!((&left["profile"]["name"], items(&left["recentRecords"]).len()), (&json!("Martine Guillemot"), 1));
}

async fn nothing_under_a_legal_hold_is_deleted(database: TestDatabase) {
    let server = TestServer::start(&database, "").await;
    let record = server.whole_call("c1", customer("C-1", PHONE), &[NAME, CONTRACT]).await;
    server.whole_call("unfiled", by_phone(PHONE), &[TRIP]).await;
    server.whole_call("other", customer("C-2", OTHER_PHONE), &[(NAME.0, "Je m'appelle Paul Verdier.")]).await;
    output(&mut on(&database, &["hold", "--customer-id", "C-1"]));

    for (method, request) in [
        ("EraseCaller", by_phone(PHONE)),
        ("UpdateConsent", with(by_id("C-1"), json!({"action": "CONSENT_ACTION_REFUSE"}))),
        ("DeleteCallRecord", json!({"recordId": record["recordId"]})),
        ("DeleteFact", with(by_id("C-1"), json!({"value": NUMBER}))),
    ] {
        let refusal = server.post(&format!("PrivacyService/{method}"), request).await.1;
        assert!(refusal["code"] == "failed_precondition" && has(&refusal, "legal hold"), "{method}: {refusal}");
    }
    assert!(run(&mut on(&database, &["erase", "--phone", PHONE, "--dry-run"])).err.contains("legal hold"));
    server.whole_call("c2", by_id("C-1"), &[(REASON.0, "Supprimez toutes mes données.")]).await;
    assert_eq!(server.pending_requests().await[0]["reason"], "REVIEW_REASON_LEGAL_HOLD");

    server.service.sweep(in_days(200)).await.unwrap();
    assert!(!database.holds("Verdier").await);
    assert_eq!(items(&server.exported(by_id("C-1")).await["call_records"]).len(), 2);
    server.dpo("SetLegalHold", with(by_id("C-1"), json!({"lift": true}))).await;
    server.service.sweep(in_days(200)).await.unwrap();
    assert!(!database.holds(NUMBER).await && !database.holds("Zanzibar").await);
}

async fn a_stricter_policy_reaches_prompts_at_once_and_the_store_when_applied(database: TestDatabase) {
    let before = TestServer::start(&database, "").await;
    before.whole_call("c1", customer("C-1", PHONE), &[NAME, CANCELLATION, CONTRACT]).await;
    before.whole_call("held", customer("C-2", OTHER_PHONE), &[(CONTRACT.0, "C'est le ZZ11223344.")]).await;
    before.dpo("SetLegalHold", by_id("C-2")).await;

    let policy = "agents.default.privacy = { retention_days = 30, stored_kinds = ['name', 'reason'] }";
    let server = TestServer::start(&database, policy).await;
    let prompt = server.talk("c2", by_id("C-1"), &[REASON]).await;
    assert!(has(&prompt, "Guillemot") && !has(&prompt, NUMBER), "{prompt}");

    let config = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&config, policy).unwrap();
    let apply = |flags: &[&str]| {
        output(on(&database, &["retention", "apply", "--config", config.path().to_str().unwrap()]).args(flags))
    };
    let changes = "Call records: 1 changed, 0 deleted\nProfiles: 1 changed, 0 deleted";
    assert!(!run(&mut on(&database, &["retention", "apply"])).ok);
    assert!(apply(&["--dry-run"]).contains(changes) && backup_holds(&database, NUMBER).await);
    assert!(apply(&[]).contains(changes) && !backup_holds(&database, NUMBER).await);
    assert!(!apply(&[]).contains("1 changed") && backup_holds(&database, "ZZ11223344").await);
    let expiry = server.crm("GetProfile", by_id("C-1")).await["profile"]["expireTime"].take();
    assert!((in_days(29)..in_days(30)).contains(&expiry.as_str().unwrap().parse::<Timestamp>().unwrap()));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_person_can_read_their_export_in_either_language() {
    let database = TestDatabase::sqlite();
    let server = TestServer::start(
        &database,
        "tenants.default.controller = { name = 'Acme', recipients = ['Europ Assistance'] }",
    )
    .await;
    server.whole_call("c1", with(customer("C-1", PHONE), json!({"locale": "fr-FR"})), &[NAME, REASON, CONTRACT]).await;

    let french = server.dpo("ExportCaller", by_id("C-1")).await["text"].take();
    let kept_until = in_days(180).strftime("conservé jusqu'au %d/%m/%Y").to_string();
    for expected in [
        "- Nom : Martine Guillemot",
        "- Référence : HB00472916",
        "traitement : Acme",
        "- Europ Assistance",
        &kept_until,
    ] {
        assert!(has(&french, expected), "{expected}: {french}");
    }
    let english = output(&mut on(&database, &["export", "--phone", PHONE, "--text", "--locale", "en"]));
    for expected in ["- Name: Martine Guillemot", "Why we keep this data", "Who receives it", "Your rights"] {
        assert!(english.contains(expected), "{expected}: {english}");
    }
}
