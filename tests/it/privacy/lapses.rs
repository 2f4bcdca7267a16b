//! Protections hold through a time-out, a restore and a clock that runs ahead.

use callmem::profile::Identity;
use callmem::store::{ConsentAction, Matches, Options, Store};
use jiff::{SignedDuration, Timestamp};

use super::*;
use crate::support::database::on_both_stores;
use crate::support::server::{TestServer, prompt_text};

on_both_stores!(
    an_objector_s_call_that_resumes_leaves_no_record,
    a_call_that_resumes_keeps_its_settings_and_its_caller,
    a_replayed_ledger_keeps_a_later_consent,
    an_erasure_by_a_clock_that_runs_ahead_spares_the_next_call,
);

fn in_hours(hours: i64) -> Timestamp {
    Timestamp::now() + SignedDuration::from_hours(hours)
}

fn asks(customer_id: &str, action: &str) -> Value {
    with(by_id(customer_id), json!({"action": format!("CONSENT_ACTION_{action}")}))
}

async fn an_objector_s_call_that_resumes_leaves_no_record(database: TestDatabase) {
    let server = TestServer::start(&database, "").await;
    server.dpo("UpdateConsent", asks("C-1", "REFUSE")).await;
    server.dpo("UpdateConsent", asks("C-2", "RESTRICT")).await;
    server.talk("C-1", by_id("C-1"), &[REASON]).await;
    server.talk("C-2", by_id("C-2"), &[REASON]).await;
    server.talk("C-3", by_id("C-3"), &[(REASON.0, "N'enregistrez pas cet appel.")]).await;
    server.service.sweep(in_hours(1)).await.unwrap();
    for call_id in ["C-1", "C-2", "C-3"] {
        assert!(has(&server.exchange(call_id, 1, NAME.0, NAME.1).await["warnings"], "RESUMED"));
        assert!(server.hang_up(call_id).await.is_null(), "{call_id}");
    }
    server.service.sweep(in_hours(1)).await.unwrap();
    assert!(!database.holds("Guillemot").await && server.pending_requests().await.is_empty());
}

async fn a_call_that_resumes_keeps_its_settings_and_its_caller(database: TestDatabase) {
    let (a, b) = (TestServer::start(&database, "").await, TestServer::start(&database, "").await);
    a.whole_call("first", customer("C-1", PHONE), &[NAME, CONTRACT]).await;
    let settings =
        json!({"instructions": "Vouvoyez toujours.", "pins": [{"name": "hold", "text": "Ne rien débiter."}]});
    let doubted = with(customer("C-1", PHONE), json!({"callerVerified": false}));
    for call_id in ["resumed", "erased", "forgotten"] {
        a.talk(call_id, with(doubted.clone(), settings.clone()), &[("Bonjour.", "Oui bonjour, il pleut.")]).await;
        a.rpc("UpdateCall", json!({"callId": call_id, "payment": true})).await;
    }
    for round in 1..=2 {
        a.service.sweep(in_hours(round)).await.unwrap();
        // A repeat of the start that no longer says `callerVerified` must not vouch for the caller.
        b.talk("resumed", customer("C-1", PHONE), &[]).await;
        let answer = b.exchange("resumed", round as usize, "Et ensuite ?", "c'est le 7391").await;
        let prompt = prompt_text(&answer);
        assert!(
            prompt.contains("Vouvoyez") && prompt.contains("Ne rien débiter") && !prompt.contains("7391"),
            "{prompt}"
        );
        assert_eq!(answer["disclosure"], "DISCLOSURE_NUMBER");
        assert!(!database.holds("il pleut").await);
    }
    b.hang_up("resumed").await;

    // What a call keeps for resuming goes with an erasure, or else with its row.
    assert!(database.holds("Ne rien débiter").await);
    a.dpo("EraseCaller", by_id("C-1")).await;
    assert!(!database.holds("Ne rien débiter").await);
    a.talk("abandoned", settings, &[REASON]).await;
    for hours in [3, 8 * 24] {
        a.service.sweep(in_hours(hours)).await.unwrap();
    }
    assert!(!database.holds("Ne rien débiter").await);
}

async fn a_replayed_ledger_keeps_a_later_consent(backup: TestDatabase) {
    let options = Options { hash_key: Some("k".repeat(32)), ..Options::default() };
    let original = TestDatabase::sqlite();
    let store = Store::open(&original.location(), &options).await.unwrap();
    let restored = Store::open(&backup.location(), &options).await.unwrap();
    let who = |id: &str| Identity { customer_id: Some(id.into()), ..Identity::default() };
    let (refuse, grant) = (ConsentAction::Refuse, ConsentAction::Grant { notice_version: None });
    let actions = [("C-1", &refuse), ("C-1", &grant), ("C-2", &refuse), ("C-2", &grant), ("C-2", &refuse)];
    // The clocks run backwards, so only the ledger's own order can be right.
    for (hours, (id, action)) in (0..).zip(actions) {
        store.update_consent("default", &who(id), action, Matches::One, in_hours(-hours)).await.unwrap();
    }
    let entries = store.list_erasures("default", None, Default::default()).await.unwrap().items;
    for entry in entries.iter().chain(&entries) {
        let copy = callmem::proto::Erasure { consent: false, ..entry.clone().into() };
        restored.replay_erasure("default", &copy.try_into().unwrap(), in_hours(0)).await.unwrap();
    }
    for (id, is_barred) in [("C-1", false), ("C-2", true)] {
        assert_eq!(restored.candidates("default", &who(id), in_hours(0)).await.unwrap().objection.is_some(), is_barred);
    }
}

async fn an_erasure_by_a_clock_that_runs_ahead_spares_the_next_call(database: TestDatabase) {
    let server = TestServer::start(&database, "").await;
    server.whole_call("c1", customer("C-1", PHONE), &[NAME]).await;
    let (caller, ahead) =
        (Identity { customer_id: Some("C-1".into()), ..Identity::default() }, SignedDuration::from_secs(30));
    database.open().await.erase("default", &caller, Matches::One, Timestamp::now() + ahead).await.unwrap();
    let record = server.whole_call("c2", customer("C-1", PHONE), &[REASON]).await;
    assert!(record.is_object());
    server.dpo("ReplayErasures", server.dpo("ListErasures", json!({})).await).await;
    assert_eq!(server.crm("ListCallRecords", json!({})).await["records"], json!([record]));
}
