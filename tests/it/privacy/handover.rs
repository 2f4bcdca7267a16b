//! What one call hands over to the next, over a month of calls.

use callmem::llm::Api;

use super::erasure::backup_holds;
use super::*;
use crate::support::database::on_both_stores;
use crate::support::providers::{Script, StandIn};
use crate::support::server::{TestServer, prompt_text};

on_both_stores!(
    a_profile_stays_true_over_six_calls,
    a_change_against_the_crm_waits_for_its_decision,
    what_a_call_derived_goes_with_it,
    an_older_call_is_recalled_for_a_recognised_caller_only,
);

const HELP: &str = "How can I help?";
const BOOKING: [Exchange; 3] = [
    (HELP, "I'm calling because my boiler is leaking."),
    ("The engineer can come on Thursday 12 March at 9 am. Does that suit you?", "Yes."),
    ("I'll send you the certificate tomorrow.", "Thank you."),
];
const MOVE: [Exchange; 3] = [
    (HELP, "I have moved house."),
    ("What is your new address?", "My new address is 8 Willow Close."),
    ("That's 8 Willow Close, is that right?", "Yes, that's right."),
];

/// The customer's call on a day of March 2026.
fn on_day(day: u8) -> Value {
    let time = format!("2026-03-{day:02}T10:00:00Z");
    with(customer("C-1", PHONE), json!({"locale": "en-GB", "referenceTime": time}))
}

impl Client {
    async fn call_on(&self, day: u8, exchanges: &[Exchange<'_>]) -> Value {
        self.whole_call(&format!("day-{day}"), on_day(day), exchanges).await
    }

    /// What a call on this day is told. It leaves no record.
    async fn told_on(&self, day: u8) -> String {
        let call_id = uuid::Uuid::new_v4().to_string();
        let started = self.talk(&call_id, on_day(day), &[]).await;
        self.rpc("EndCall", json!({"callId": call_id, "discard": true})).await;
        items(&started["recognition"]["lines"]).iter().filter_map(Value::as_str).collect::<Vec<_>>().join("\n")
    }

    async fn known(&self) -> Value {
        self.crm("GetProfile", by_id("C-1")).await
    }

    async fn sync_address(&self, address: &str) -> Value {
        let profile = json!({"customerId": "C-1", "facts": [{"kind": "FACT_KIND_ADDRESS", "value": address}]});
        self.crm("UpdateProfile", json!({"profile": profile, "allowMissing": true, "merge": true})).await
    }
}

fn assert_tells(told: &str, present: &[&str], absent: &[&str]) {
    present.iter().for_each(|text| assert!(told.contains(text), "{text} is not in:\n{told}"));
    absent.iter().for_each(|text| assert!(!told.contains(text), "{text} is in:\n{told}"));
}

fn values_of(known: &Value, kind: &str) -> Vec<String> {
    let of_kind = items(&known["profile"]["facts"]).iter().filter(|fact| fact["kind"] == kind);
    of_kind.map(|fact| fact["value"].as_str().unwrap().to_owned()).collect()
}

async fn a_profile_stays_true_over_six_calls(database: TestDatabase) {
    let server = TestServer::start(&database, "").await;
    let opening = [
        BOOKING[0],
        ("What is your name?", "My name is Nora Whitby."),
        ("What is your contract number?", "My contract number is HB00472916."),
        ("What is your address?", "I live at 14 Quarry Road."),
    ];
    let first = server.call_on(2, &[&opening[..], &BOOKING[1..]].concat()).await;
    let (visit, promise) = (&first["appointments"][0], &first["followUps"][0]);
    assert_eq!((&visit["dueDate"], &promise["dueDate"]), (&json!("2026-03-12"), &json!("2026-03-03")), "{first}");
    let expected = ["Coming: The engineer can come on Thursday 12 March at 9 am", "certificate Tuesday 3 March"];
    assert_tells(&server.told_on(3).await, &expected, &["tomorrow"]);
    assert_eq!(values_of(&server.known().await, "FACT_KIND_ADDRESS"), ["14 Quarry Road"]);

    // A promise that is still awaited stays open.
    server
        .call_on(5, &[(HELP, "I'm calling about the leaking boiler. I still haven't received the certificate.")])
        .await;
    assert_eq!(server.known().await["openFollowUps"], json!([promise]));
    assert_tells(&server.told_on(6).await, &["was due Tuesday 3 March", "2 calls so far on the same matter"], &[]);

    let rebooking = [
        (HELP, "I need to reschedule the engineer's visit."),
        ("The engineer can come on Tuesday 17 March at 2 pm. Does that suit you?", "Yes, that's fine."),
    ];
    let third = server.call_on(9, &rebooking).await;
    assert_eq!(third["closedFollowUpIds"], json!([visit["followUpId"]]), "{third}");
    let expected = ["Tuesday 17 March at 2 pm", "3 calls so far on the same matter (2 March, 5 March, 9 March)"];
    assert_tells(&server.told_on(10).await, &expected, &["12 March", "9 am"]);

    server.call_on(18, &[(HELP, "I received the certificate, thank you. The engineer came yesterday.")]).await;
    let known = server.known().await;
    assert!(known["openFollowUps"].is_null(), "{known}");
    let records = items(&known["recentRecords"]);
    assert_eq!(records[1]["appointments"][0]["outcome"], "FOLLOW_UP_OUTCOME_DONE");
    assert_eq!(records[3]["followUps"][0]["outcome"], "FOLLOW_UP_OUTCOME_DONE");
    assert_eq!(records[3]["appointments"][0]["outcome"], "FOLLOW_UP_OUTCOME_REPLACED");
    assert_eq!(server.crm("ListFollowUps", json!({})).await, json!({}));
    assert_tells(&server.told_on(19).await, &[], &["Open follow-up", "Coming"]);

    server.call_on(24, &MOVE).await;
    assert_eq!(values_of(&server.known().await, "FACT_KIND_ADDRESS"), ["8 Willow Close"]);
    assert_tells(&server.told_on(25).await, &["Address: 8 Willow Close"], &["Quarry"]);

    let second = [(HELP, "I'm calling about my other contract."), ("Which one?", "My contract number is AU55120978.")];
    server.call_on(30, &second).await;
    let known = server.known().await;
    assert_eq!(values_of(&known, "FACT_KIND_IDENTIFIER"), ["HB00472916", "AU55120978"]);
    assert_eq!((&known["profile"]["name"], &known["profile"]["callCount"]), (&json!("Nora Whitby"), &json!(6)));
    let expected = ["(contract): HB00472916", "(contract): AU55120978", "8 Willow Close", "6, of which 6 this month"];
    assert_tells(&server.told_on(31).await, &expected, &["Quarry", "Open follow-up", "12 March"]);
}

async fn a_change_against_the_crm_waits_for_its_decision(database: TestDatabase) {
    let server = TestServer::start(&database, "").await;
    server.sync_address("14 Quarry Road").await;
    server.call_on(1, &MOVE[..2]).await;
    assert!(server.known().await["profile"]["proposedChanges"].is_null(), "a change that was not confirmed");

    let record = server.call_on(2, &MOVE).await;
    let synced = server.sync_address("14 Quarry Road").await;
    let change = &synced["profile"]["proposedChanges"][0];
    assert_eq!((&change["fact"]["value"], &change["replaces"]), (&json!("8 Willow Close"), &json!("14 Quarry Road")));
    assert_eq!(change["recordId"], record["recordId"]);
    assert_eq!(values_of(&synced, "FACT_KIND_ADDRESS"), ["14 Quarry Road"]);
    assert_tells(&server.told_on(3).await, &["not yet in the CRM, address: 8 Willow Close"], &["Quarry"]);
    assert!(has(&server.dpo("ExportCaller", by_id("C-1")).await["text"], "8 Willow Close (a change that you gave"));

    let rejection = json!({"profile": {"customerId": "C-1"}, "rejectedChanges": ["8 Willow Close"]});
    assert!(server.crm("UpdateProfile", rejection).await["profile"]["proposedChanges"].is_null());
    assert_tells(&server.told_on(3).await, &["Address: 14 Quarry Road"], &["not yet in the CRM"]);

    server.call_on(4, &MOVE).await;
    assert!(server.known().await["profile"]["proposedChanges"].is_array());
    assert!(server.sync_address("8 Willow Close, Leeds").await["profile"]["proposedChanges"].is_null());
}

async fn what_a_call_derived_goes_with_it(database: TestDatabase) {
    let server = TestServer::start(&database, "").await;
    server.sync_address("14 Quarry Road").await;
    let refund = ("The refund for the Zanzibar trip is £14.45.", "Good.");
    let first = server.call_on(2, &[BOOKING[0], refund, BOOKING[1], BOOKING[2]]).await;
    assert!(has(&first["notes"], "Zanzibar"), "{first}");
    let search = async |query: &str| server.crm("SearchCallRecords", json!({"query": query})).await["records"].take();
    assert!(search("zanzibar engineer").await.is_array());

    let second = server.call_on(4, &[&[(HELP, "I received the certificate.")], &MOVE[..]].concat()).await;
    assert!(server.known().await["openFollowUps"].is_null());
    server.dpo("DeleteCallRecord", json!({"recordId": second["recordId"]})).await;
    assert_eq!(server.known().await["openFollowUps"], first["followUps"]);
    assert!(!backup_holds(&database, "Willow").await);

    // Sentences write an amount and a date in their own way.
    for (value, trace) in [("14.45 GBP", "Zanzibar"), ("2026-03-12", "12 March")] {
        assert!(backup_holds(&database, trace).await, "{trace} was never stored");
        server.dpo("DeleteFact", with(by_id("C-1"), json!({"value": value}))).await;
        assert!(!backup_holds(&database, trace).await, "{trace} is still stored");
    }
    assert!(search("zanzibar").await.is_null());

    server.call_on(6, &[&[BOOKING[0], refund, BOOKING[1]], &MOVE[..]].concat()).await;
    server.dpo("DeleteFact", with(by_id("C-1"), json!({"value": "8 Willow Close"}))).await;
    assert!(!backup_holds(&database, "Willow").await);
    server.call_on(7, &MOVE).await;
    assert!(search("zanzibar").await.is_array());
    let traces = ["Zanzibar", "engineer", "certificate", "Willow", "Quarry"];
    for trace in traces {
        assert!(backup_holds(&database, trace).await, "{trace} was never stored");
    }
    server.dpo("EraseCaller", by_id("C-1")).await;
    for trace in traces {
        assert!(!backup_holds(&database, trace).await, "{trace} is still stored");
    }
    for table in ["record_terms", "open_follow_ups", "unindexed_records"] {
        assert_eq!(database.count(table).await, 0, "{table}");
    }
}

async fn an_older_call_is_recalled_for_a_recognised_caller_only(database: TestDatabase) {
    let server = TestServer::start(&database, "").await;
    let name = ("What is your name?", "My name is Nora Whitby.");
    let claim = [(HELP, "I'm calling about my stolen bicycle."), name, ("The excess for the bicycle is £75.", "Fine.")];
    server.call_on(1, &claim).await;
    for (day, reason) in [(2, "my invoice"), (3, "a new router"), (4, "the opening hours")] {
        server.call_on(day, &[(HELP, &format!("I'm calling about {reason}."))]).await;
    }
    let reference = (HELP, "I called a while ago about my bicycle. What was the excess?");
    let before =
        prompt_text(&server.talk("known", on_day(20), &[(HELP, "I have a question about the weather.")]).await);
    assert!(!before.contains("£75"), "{before}");
    let after = prompt_text(&server.exchange("known", 1, reference.0, reference.1).await);
    assert_tells(&after, &["the call of Sunday 1 March 2026", "£75"], &[]);
    assert!(after.starts_with(&before), "{before}\n{after}");
    let elsewhere = TestServer::start(&database, "").await;
    assert!(prompt_text(&elsewhere.exchange("known", 2, "Anything else?", "No.").await).starts_with(&after));

    let by_name = with(by_phone(PHONE), json!({"locale": "en-GB"}));
    let greeted = server.talk("stranger", by_name, &[name, reference]).await;
    assert!(greeted["disclosure"] == "DISCLOSURE_GREETING" && !has(&greeted, "£75"), "{greeted}");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_caller_known_only_by_name_closes_nothing() {
    let database = TestDatabase::sqlite();
    let server = TestServer::start(&database, "").await;
    let name = ("What is your name?", "My name is Nora Whitby.");
    server.call_on(2, &[name, BOOKING[2]]).await;
    let start = with(by_phone(PHONE), json!({"locale": "en-GB"}));
    let record = server.whole_call("stranger", start, &[name, (HELP, "I received the certificate.")]).await;
    assert!(record["profileId"].is_string() && server.known().await["openFollowUps"].is_array());
}

#[tokio::test(flavor = "multi_thread")]
async fn the_light_model_writes_the_handover_and_closes_what_it_can_cite() {
    let (database, light) = (TestDatabase::sqlite(), StandIn::start(Api::Openai).await);
    TestServer::start(&database, "").await.call_on(2, &BOOKING).await;
    let config = format!(
        "providers.light = {{ api = 'openai', base_url = '{}' }}
         models.light = {{ provider = 'light', window_tokens = 50000 }}
         agents.default.light_model = 'light'
         limits.record_deadline_ms = 30000",
        light.url
    );
    let server = TestServer::start(&database, &config).await;
    let closed = |id, outcome, line| json!({"id": id, "as": outcome, "line": line});
    let reply = json!({
        "reason": "a new slot", "decisions": ["the paperwork is in hand"], "follow_ups": [], "satisfaction": "neutral",
        "appointments": [{"text": "repair tomorrow", "due": "2026-03-06"}, {"text": "see the doctor", "due": "2026-03-06"}],
        "closed": [closed(0, "done", 1), closed(1, "replaced", 99), closed(7, "done", 1)],
    });
    light.then(Script::say(&reply.to_string()));
    let record =
        server.call_on(5, &[(HELP, "The paperwork is in hand. Could he do tomorrow? I see the doctor too.")]).await;
    assert!(has(&light.seen()[0].body, "open_before") && has(&light.seen()[0].body, "certificate"));
    assert_eq!(items(&record["closedFollowUpIds"]).len(), 1, "{record}");
    let expected = ["Coming: repair Friday 6 March", "12 March at 9 am", "the paperwork is in hand", "Since done"];
    assert_tells(&server.told_on(5).await, &expected, &["Open follow-up", "doctor", "tomorrow"]);
}
