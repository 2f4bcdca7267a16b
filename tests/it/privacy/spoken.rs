//! What a caller's words can delete, and the requests that are left to review.

use super::*;
use crate::support::database::on_both_stores;
use crate::support::server::TestServer;

on_both_stores!(
    ordinary_words_and_an_order_taken_back_erase_nobody,
    an_order_short_of_full_recognition_waits_for_review,
    a_refusal_to_be_recorded_touches_nothing_older,
    a_request_is_listed_and_decided_by_rpc,
    a_request_is_listed_and_decided_by_command,
    every_erasure_is_logged_with_its_cause_and_actor,
);

const ORDER: Exchange = ("Je vous écoute.", "Effacez mes données.");

fn martine() -> Value {
    customer("C-42", PHONE)
}

async fn server_that_knows_martine(database: &TestDatabase, toml: &str) -> TestServer {
    let server = TestServer::start(database, toml).await;
    server.whole_call("first", martine(), &[REASON, NAME, CONTRACT]).await;
    server
}

impl Client {
    /// Checks that Martine is on file, and that her CRM may still write her.
    async fn assert_still_knows_martine(&self, context: &str) {
        assert!(has(&self.exported(by_id("C-42")).await["profiles"], "HB00472916"), "{context}");
        assert_eq!(self.dpo("ListErasures", json!({})).await, json!({}), "{context}");
    }
}

async fn ordinary_words_and_an_order_taken_back_erase_nobody(database: TestDatabase) {
    let server = server_that_knows_martine(&database, "").await;
    let calls: [(&str, &[Exchange]); 5] = [
        ("fr-FR", &[("Acceptez-vous la proposition d'indemnisation de 300 euros ?", "Non, je refuse.")]),
        ("fr-FR", &[(ORDER.0, "Ne gardez pas mes coordonnées bancaires.")]),
        ("fr-FR", &[(ORDER.0, "L'application a planté et supprimé mes données.")]),
        ("en-GB", &[("How can I help?", "Don't record this as a claim, I'm only asking.")]),
        ("fr-FR", &[ORDER, ("C'est noté.", "Non non, surtout pas, gardez tout !")]),
    ];
    for (n, (locale, exchanges)) in calls.into_iter().enumerate() {
        let record = server.whole_call(&format!("c{n}"), with(martine(), json!({"locale": locale})), exchanges).await;
        assert!(record.is_object(), "{exchanges:?}");
        server.assert_still_knows_martine(exchanges[0].1).await;
    }

    assert!(!has(&server.talk("revised", martine(), &[ORDER]).await["prompt"], "Guillemot"));
    assert!(has(&server.exchange("revised", 0, ORDER.0, "N'effacez pas mes données.").await["prompt"], "Guillemot"));
    assert!(server.hang_up("revised").await.is_object());
    server.assert_still_knows_martine("revised").await;

    server.talk("overruled", martine(), &[ORDER]).await;
    server.rpc("UpdateCall", json!({"callId": "overruled", "consent": {"state": "CONSENT_STATE_GRANTED"}})).await;
    assert!(server.hang_up("overruled").await.is_object());
    server.assert_still_knows_martine("overruled").await;
    assert_eq!(server.pending_requests().await, [] as [Value; 0]);
}

async fn an_order_short_of_full_recognition_waits_for_review(database: TestDatabase) {
    let server = server_that_knows_martine(&database, "agents.careful.privacy.spoken_erasure = 'review'").await;
    let surname = (NAME.0, "C'est madame Guillemot.");
    let paul = (NAME.0, "Je m'appelle Paul Durand.");
    let cases: [(Value, &[Exchange], Value, &str); 13] = [
        (by_phone(PHONE), &[surname, CONTRACT, ORDER], json!({}), "NOT_RECOGNISED"),
        (by_phone(PHONE), &[CONTRACT, ORDER], json!({}), "NOT_RECOGNISED"),
        (by_phone(PHONE), &[NAME, CONTRACT, paul, ORDER], json!({}), "NOT_RECOGNISED"),
        (martine(), &[paul, ORDER], json!({}), "NOT_RECOGNISED"),
        (by_phone(PHONE), &[surname, ORDER], json!({}), "NOT_RECOGNISED"),
        (by_phone(PHONE), &[NAME, ORDER], json!({}), "NOT_RECOGNISED"),
        (with(martine(), json!({"callerVerified": false})), &[NAME, CONTRACT, ORDER], json!({}), "NOT_RECOGNISED"),
        (
            with(martine(), json!({"direction": "DIRECTION_OUTBOUND"})),
            &[NAME, CONTRACT, ORDER],
            json!({}),
            "NOT_RECOGNISED",
        ),
        (martine(), &[(ORDER.0, "Je retire mon consentement.")], json!({}), "UNCLEAR_WORDS"),
        (martine(), &[(ORDER.0, "Je m'oppose au traitement de mes données.")], json!({}), "UNCLEAR_WORDS"),
        (martine(), &[ORDER], json!({"discard": true}), "DISCARDED"),
        (with(martine(), json!({"agent": "careful"})), &[ORDER], json!({}), "POLICY"),
        (martine(), &[ORDER], json!({}), "RESTRICTED"),
    ];
    for (n, (start, exchanges, end, reason)) in cases.into_iter().enumerate() {
        if reason == "RESTRICTED" {
            server.dpo("UpdateConsent", with(by_id("C-42"), json!({"action": "CONSENT_ACTION_RESTRICT"}))).await;
        }
        let call_id = format!("c{n}");
        assert!(has(&server.talk(&call_id, start, exchanges).await["signals"], "REQUESTS_ERASURE"), "case {n}");
        assert_eq!(server.rpc("EndCall", with(end, json!({"callId": call_id}))).await, json!({}), "case {n}");
        server.assert_still_knows_martine(&call_id).await;
        let request = &server.pending_requests().await[n];
        assert_eq!(
            (&request["callId"], &request["reason"]),
            (&json!(call_id), &json!(format!("REVIEW_REASON_{reason}")))
        );
    }
}

async fn a_refusal_to_be_recorded_touches_nothing_older(database: TestDatabase) {
    let server = server_that_knows_martine(&database, "").await;
    let before = server.crm("GetProfile", by_id("C-42")).await;
    let answer = server.talk("c1", martine(), &[(ORDER.0, "N'enregistrez pas cet appel."), REASON]).await;
    assert!(has(&answer, "remboursement") && server.hang_up("c1").await.is_null());
    assert_eq!(server.crm("GetProfile", by_id("C-42")).await, before);
    assert_eq!(server.pending_requests().await, [] as [Value; 0]);
    assert!(server.whole_call("c2", martine(), &[REASON]).await.is_object());

    // Nor does the platform's word, on a caller whom it does not vouch for.
    server.talk("c3", by_phone(PHONE), &[NAME]).await;
    server.rpc("UpdateCall", json!({"callId": "c3", "consent": {"state": "CONSENT_STATE_REFUSED"}})).await;
    assert!(server.hang_up("c3").await.is_null());
    server.assert_still_knows_martine("refused").await;
    assert_eq!(server.pending_requests().await.len(), 1);
}

async fn a_request_is_listed_and_decided_by_rpc(database: TestDatabase) {
    let server = server_that_knows_martine(&database, "").await;
    let paul = (NAME.0, "Je m'appelle Paul Verdier.");
    server.whole_call("his", by_phone(PHONE), &[paul, ORDER]).await;
    server.whole_call("hers", by_phone(PHONE), &[NAME, ORDER]).await;
    server.whole_call("withheld", json!({}), &[ORDER]).await;
    let requests = server.pending_requests().await;
    assert_eq!((&requests[0]["name"], &requests[0]["words"]), (&json!("Paul Verdier"), &json!(ORDER.1)));
    let id = |n: usize| json!({"requestId": requests[n]["requestId"]});

    let rejected = server.dpo("RejectErasureRequest", id(0)).await;
    assert_eq!(rejected["request"]["state"], "ERASURE_REQUEST_STATE_REJECTED");
    assert_eq!(server.dpo("RejectErasureRequest", id(0)).await, rejected);
    assert_eq!(server.post("PrivacyService/ApproveErasureRequest", id(0)).await.1["code"], "failed_precondition");
    assert_eq!(server.post("PrivacyService/ApproveErasureRequest", id(2)).await.1["code"], "invalid_argument");
    assert!(!database.holds("Verdier").await);
    server.assert_still_knows_martine("rejected").await;

    let approved = server.dpo("ApproveErasureRequest", id(1)).await;
    assert_eq!(approved["erasure"]["counts"], json!({"profiles": 1, "callRecords": 1}));
    assert_eq!(server.dpo("ApproveErasureRequest", id(1)).await, json!({"request": approved["request"]}));
    assert!(!database.holds("Guillemot").await && !database.holds("639981234").await);
    assert_eq!(server.exported(by_id("C-42")).await["objection"], "refused");
    assert_eq!(server.pending_requests().await, requests[2..]);

    let feed = server.crm("ListChanges", json!({})).await;
    let of_hers =
        items(&feed["changes"]).iter().filter(|change| change["erasureRequestId"] == requests[1]["requestId"]);
    let kinds: Vec<_> = of_hers.map(|change| &change["kind"]).collect();
    assert_eq!(kinds, ["CHANGE_KIND_ERASURE_REQUESTED", "CHANGE_KIND_ERASURE_REQUEST_DECIDED"]);
}

async fn a_request_is_listed_and_decided_by_command(database: TestDatabase) {
    let server = server_that_knows_martine(&database, "").await;
    for call_id in ["c1", "c2", "c3"] {
        server.whole_call(call_id, if call_id == "c3" { by_phone(PHONE) } else { json!({}) }, &[NAME, ORDER]).await;
    }
    let listed = output(&mut on(&database, &["requests"]));
    assert!(listed.contains("said: Effacez mes données.") && listed.contains("not fully recognised"), "{listed}");
    let ids: Vec<_> = listed.lines().filter(|line| !line.starts_with(' ')).map(|line| &line[..36]).collect();
    output(&mut on(&database, &["requests", "reject", ids[0]]));
    let receipt = output(&mut on(&database, &["requests", "approve", ids[1], "--customer-id", "C-42"]));
    assert!(receipt.starts_with("Erased 1 profile"), "{receipt}");
    // Her erasure has fulfilled the third request, which named her.
    assert_eq!(output(&mut on(&database, &["requests"])), "");
    assert!(!database.holds("Guillemot").await);
}

async fn every_erasure_is_logged_with_its_cause_and_actor(database: TestDatabase) {
    let server = TestServer::start(&database, "").await;
    let mut profile_ids = Vec::new();
    for n in 0..5 {
        let profile = server.preload(&format!("C-{n}"), "Martine Guillemot", &format!("063998000{n}")).await;
        profile_ids.push(profile["profileId"].clone());
    }
    let contract = json!({"kind": "FACT_KIND_IDENTIFIER", "value": "HB00472916"});
    server.crm("UpdateProfile", json!({"profile": {"customerId": "C-0", "facts": [contract]}})).await;
    server
        .whole_call("c0", by_phone("0639980000"), &[NAME, CONTRACT, ORDER, ("C'est noté.", "Merci, au revoir.")])
        .await;
    server.talk("c1", by_id("C-1"), &[]).await;
    server.rpc("UpdateCall", json!({"callId": "c1", "consent": {"state": "CONSENT_STATE_REFUSED"}})).await;
    server.hang_up("c1").await;
    server.dpo("EraseCaller", by_id("C-2")).await;
    output(&mut on(&database, &["erase", "--customer-id", "C-3"]));
    server.whole_call("c4", by_phone("0639980004"), &[ORDER]).await;
    server.dpo("ApproveErasureRequest", json!({"requestId": server.pending_requests().await[0]["requestId"]})).await;

    let expected = [
        ("caller", "EndCall/spoken_order"),
        ("platform", "EndCall/consent_refused"),
        ("keyless", "EraseCaller"),
        ("cli", "EraseCaller"),
        ("keyless", "ApproveErasureRequest"),
    ];
    for (profile_id, (actor, action)) in profile_ids.iter().zip(expected) {
        let latest = &server.dpo("ListAccesses", json!({"profileId": profile_id})).await["accesses"][0];
        assert_eq!((&latest["actor"], &latest["action"]), (&json!(actor), &json!(action)));
    }
    assert_eq!(server.crm("ListProfiles", json!({})).await, json!({}));
}
