//! How much of a profile a call sees, and where its record goes.

use super::*;
use crate::support::database::on_both_stores;
use crate::support::server::{TestServer, prompt_text};

on_both_stores!(
    a_profile_opens_by_number_then_name_then_identifier,
    each_mode_and_direction_asks_for_its_own_proof,
    people_on_one_number_stay_apart,
    withheld_numbers_share_no_profile,
    a_transfer_carries_the_call_so_far,
);

/// Of a start, an update or a turn.
fn disclosure(answer: &Value) -> &str {
    answer.get("recognition").unwrap_or(answer)["disclosure"].as_str().unwrap().trim_start_matches("DISCLOSURE_")
}

async fn a_profile_opens_by_number_then_name_then_identifier(database: TestDatabase) {
    let server = TestServer::start(&database, "").await;
    let promise = ("Je vous rappelle demain avec le montant.", "Merci.");
    let first = server.whole_call("c1", by_phone(PHONE), &[REASON, NAME, CONTRACT, promise]).await;

    let started = server.talk("c2", by_phone("06 39 98 12 34"), &[]).await;
    assert!(disclosure(&started) == "NUMBER" && !has(&started, "Guillemot"));
    let greeted = prompt_text(&server.exchange("c2", 0, NAME.0, NAME.1).await);
    assert!(greeted.contains("Martine Guillemot") && greeted.contains("remboursement"), "{greeted}");
    assert!(!greeted.contains("HB00472916") && !greeted.contains("rappelle"), "{greeted}");
    let opened = prompt_text(&server.exchange("c2", 1, CONTRACT.0, CONTRACT.1).await);
    assert!(opened.contains("Appels précédents : 1") && opened.contains("Suite à donner"), "{opened}");
    assert_eq!(server.hang_up("c2").await["profileId"], first["profileId"]);

    // The CRM's id arrives with a third call, and takes the provisional profile in.
    server.whole_call("c3", customer("C-42", PHONE), &[NAME]).await;
    let profile = &server.crm("GetProfile", json!({"caller": {"profileId": first["profileId"]}})).await["profile"];
    assert_eq!((&profile["customerId"], &profile["callCount"]), (&json!("C-42"), &json!(3)));
    assert!(has(&profile["facts"], "HB00472916") && profile["provisional"].is_null());
}

async fn each_mode_and_direction_asks_for_its_own_proof(database: TestDatabase) {
    let agents = "agents.id.privacy.recognition = 'caller_id'\nagents.host.privacy.recognition = 'host'";
    let server = TestServer::start(&database, agents).await;
    server.whole_call("first", customer("C-42", PHONE), &[NAME, CONTRACT]).await;
    let (number, both) = (by_phone(PHONE), customer("C-42", PHONE));
    let cases: [(&Value, Value, &[Exchange], &str); 9] = [
        (&both, json!({}), &[], "FULL"),
        (&both, json!({"callerVerified": false}), &[], "NUMBER"),
        (&both, json!({"direction": "DIRECTION_OUTBOUND"}), &[], "NUMBER"),
        (&both, json!({"direction": "DIRECTION_OUTBOUND"}), &[NAME], "GREETING"),
        (&both, json!({"direction": "DIRECTION_OUTBOUND", "callerVerified": true}), &[], "FULL"),
        (&number, json!({"agent": "id"}), &[], "FULL"),
        (&number, json!({"agent": "host"}), &[NAME, CONTRACT], "NONE"),
        (&both, json!({"agent": "host"}), &[], "FULL"),
        (&by_phone(OTHER_PHONE), json!({}), &[NAME, CONTRACT], "NONE"),
    ];
    for (n, (caller, terms, exchanges, expected)) in cases.into_iter().enumerate() {
        let answer = server.talk(&format!("c{n}"), with(caller.clone(), terms), exchanges).await;
        assert_eq!(disclosure(&answer), expected, "case {n}");
    }
    let vouched = server.rpc("UpdateCall", with(by_id("C-42"), json!({"callId": "c6"}))).await;
    assert_eq!(disclosure(&vouched), "FULL");
}

async fn people_on_one_number_stay_apart(database: TestDatabase) {
    let server = TestServer::start(&database, "agents.id.privacy.recognition = 'caller_id'").await;
    let hers = server.whole_call("c1", by_phone(PHONE), &[NAME, CONTRACT, REASON]).await;
    let paul = (NAME.0, "Je m'appelle Paul Verdier.");
    assert!(!has(&server.talk("c2", by_phone(PHONE), &[paul]).await, "Guillemot"));
    let his = server.hang_up("c2").await;
    assert!(his["profileId"].is_string() && his["profileId"] != hers["profileId"]);
    assert_eq!(disclosure(&server.talk("c3", with(by_phone(PHONE), json!({"agent": "id"})), &[]).await), "NUMBER");
    assert!(server.hang_up("c3").await["profileId"].is_null());

    for method in ["ProfileService/GetProfile", "PrivacyService/ExportCaller", "PrivacyService/EraseCaller"] {
        assert_eq!(server.post(method, by_phone(PHONE)).await.1["code"], "failed_precondition", "{method}");
    }
    let preview = server.dpo("EraseCaller", with(by_phone(PHONE), json!({"validateOnly": true}))).await;
    assert!(preview["needsChoice"] == true && items(&preview["matches"]).len() == 2);
    let chosen = json!({"caller": {"phone": PHONE, "profileId": hers["profileId"]}});
    assert!(!has(&server.exported(chosen.clone()).await, "Verdier"));
    let preview = server.dpo("EraseCaller", with(chosen.clone(), json!({"validateOnly": true}))).await;
    assert_eq!(server.dpo("EraseCaller", chosen).await["counts"], preview["counts"]);
    assert_eq!(server.crm("GetProfile", by_phone(PHONE)).await["profile"]["name"], "Paul Verdier");
}

async fn withheld_numbers_share_no_profile(database: TestDatabase) {
    let server = TestServer::start(&database, "agents.default.privacy.recognition = 'caller_id'").await;
    for (n, hidden) in ["", "anonymous", "+266696687", "0000000000", "Restricted"].into_iter().enumerate() {
        assert!(server.whole_call(&format!("a{n}"), by_phone(hidden), &[NAME]).await["profileId"].is_null());
        let next = server.talk(&format!("b{n}"), by_phone(hidden), &[REASON]).await;
        assert!(disclosure(&next) == "NONE" && !has(&next, "Guillemot"), "{hidden}");
        assert_eq!(server.post("PrivacyService/EraseCaller", by_phone(hidden)).await.0, 400);
    }
    assert_eq!(server.crm("ListProfiles", json!({})).await, json!({}));
}

async fn a_transfer_carries_the_call_so_far(database: TestDatabase) {
    let (a, b) = (TestServer::start(&database, "").await, TestServer::start(&database, "").await);
    let after = |call_id: &str, caller: Value| with(caller, json!({"previousCallId": call_id}));
    a.talk("c1", by_phone(PHONE), &[REASON, NAME, CONTRACT]).await;
    let transferred =
        prompt_text(&b.talk("c2", after("c1", by_phone(PHONE)), &[("Ici la facturation.", "Allô ?")]).await);
    assert!(
        ["remboursement", "Guillemot", "HB00472916"].iter().all(|said| transferred.contains(said)),
        "{transferred}"
    );
    assert!(!has(&b.talk("stranger", after("c1", by_phone(OTHER_PHONE)), &[]).await, "Guillemot"));
    assert_eq!(a.hang_up("c1").await["profileId"], b.hang_up("c2").await["profileId"]);
    assert_eq!(disclosure(&b.talk("redial", after("c1", by_phone(PHONE)), &[]).await), "FULL");

    let other = b.talk("handed over", after("c1", by_phone(PHONE)), &[(NAME.0, "Je m'appelle Paul Durand.")]).await;
    assert_eq!(disclosure(&other), "NUMBER");

    // An erasure follows what a transfer carried, even to a leg that has no identifier.
    let email = ("Votre adresse e-mail ?", "C'est martine@example.org");
    a.talk("hidden", json!({}), &[NAME, email]).await;
    assert!(has(&b.talk("hidden 2", after("hidden", json!({})), &[REASON]).await, "Guillemot"));
    a.dpo("EraseCaller", json!({"caller": {"email": "martine@example.org"}})).await;
    assert!(!has(&b.exchange("hidden 2", 1, "Un instant.", "D'accord.").await, "Guillemot"));
}
