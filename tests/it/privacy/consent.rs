//! The notice, consent, objection, restriction and export.

use super::*;
use crate::support::database::on_both_stores;
use crate::support::server::TestServer;

on_both_stores!(
    the_record_says_whether_the_notice_was_heard,
    with_consent_only_a_yes_to_the_notice_is_remembered,
    a_spoken_objection_erases_and_lasts,
    a_restriction_or_an_objection_reaches_a_call_on_another_replica,
    an_export_has_the_person_s_calls_and_nobody_else_s,
    bank_and_health_details_are_not_kept_by_default,
);

fn asks(action: &str) -> Value {
    with(by_id("C-42"), json!({"action": format!("CONSENT_ACTION_{action}")}))
}

async fn the_record_says_whether_the_notice_was_heard(database: TestDatabase) {
    let server = TestServer::start(&database, "").await;
    for (locale, in_words) in [("fr-FR", "cent quatre-vingts"), ("en-GB", "one hundred and eighty")] {
        let notice = server.dpo("GetNotice", json!({"locale": locale})).await;
        let (text, version) = (notice["text"].as_str().unwrap(), &notice["version"]);
        let opening: String = text.chars().take(70).collect();
        let (heard, missed) =
            (json!({"noticeVersion": version, "noticeHeard": true}), json!({"noticeVersion": version}));
        let cases = [
            (json!({"text": format!("Hello! {text} How can I help?")}), &heard),
            (json!({"text": text.replace("180", in_words).replace([',', '.'], "").to_uppercase()}), &heard),
            (json!({"text": format!("{text} So"), "interrupted": true, "heardText": text}), &heard),
            (json!({"text": text, "interrupted": true, "heardText": opening}), &missed),
            (json!({"text": text, "interrupted": true}), &missed),
            (json!({"text": "Hello!"}), &json!({})),
        ];
        for (n, (message, expected)) in cases.into_iter().enumerate() {
            let call_id = format!("{locale}{n}");
            assert_eq!(server.talk(&call_id, json!({"locale": locale}), &[]).await["notice"], text);
            // The platform learns of a barge-in only after it has sent the whole message.
            server.exchange(&call_id, 0, message["text"].as_str().unwrap(), "Allô").await;
            let amended = with(message, json!({"id": "a0", "role": "ROLE_AGENT"}));
            server.rpc("AddTurn", json!({"callId": call_id, "messages": [amended]})).await;
            assert_eq!(
                &server.rpc("GetCall", json!({"callId": call_id})).await["call"]["consent"],
                expected,
                "{call_id}"
            );
            assert_eq!(&server.hang_up(&call_id).await["consent"], expected, "{call_id}");
        }
    }
}

async fn with_consent_only_a_yes_to_the_notice_is_remembered(database: TestDatabase) {
    let server = TestServer::start(&database, "agents.default.privacy.remember = 'with_consent'").await;
    let notice = server.dpo("GetNotice", json!({})).await["text"].as_str().unwrap().to_owned();
    let and_more = format!("{notice} Êtes-vous bien madame Guillemot ?");
    let others = [(&*notice, "Non merci."), (&notice, "Oui mais non."), (&notice, REASON.1), (&and_more, "Oui.")];
    for (n, exchange) in others.into_iter().enumerate() {
        assert!(server.whole_call(&format!("c{n}"), by_id("C-42"), &[exchange, NAME]).await.is_null(), "{exchange:?}");
    }
    assert_eq!(server.crm("ListCallRecords", json!({})).await, json!({}));
    let record = server.whole_call("yes", by_id("C-42"), &[(&notice, "Oui, d'accord."), NAME]).await;
    assert_eq!(record["consent"]["state"], "CONSENT_STATE_GRANTED");
    assert!(server.whole_call("later", by_id("C-42"), &[REASON]).await.is_object());
}

async fn a_spoken_objection_erases_and_lasts(database: TestDatabase) {
    let server = TestServer::start(&database, "").await;
    server.whole_call("c1", customer("C-42", PHONE), &[NAME, CONTRACT]).await;
    let objection = ("Bonjour.", "Je ne veux pas que vous gardiez mes données.");
    let answer = server.talk("c2", customer("C-42", PHONE), &[objection]).await;
    assert!(has(&answer["signals"], "REFUSES_MEMORY") && !has(&answer["prompt"], "Guillemot"), "{answer}");
    assert!(server.hang_up("c2").await.is_null());
    assert!(!database.holds("Guillemot").await);
    assert!(server.whole_call("c3", by_phone(PHONE), &[NAME]).await.is_null());
    assert_eq!(server.exported(by_id("C-42")).await["objection"], "refused");

    server.dpo("UpdateConsent", asks("GRANT")).await;
    assert!(server.whole_call("c4", by_id("C-42"), &[NAME]).await.is_object());
}

async fn a_restriction_or_an_objection_reaches_a_call_on_another_replica(database: TestDatabase) {
    let (a, b) = (TestServer::start(&database, "").await, TestServer::start(&database, "").await);
    a.whole_call("c1", customer("C-42", PHONE), &[NAME, CONTRACT]).await;
    assert!(has(&a.talk("c2", customer("C-42", PHONE), &[REASON]).await, "HB00472916"));
    // Both replicas hold the call, and have seen that the other does.
    for (n, server) in [(1, &b), (2, &a), (3, &b)] {
        server.exchange("c2", n, "Un instant.", "Oui.").await;
    }

    b.dpo("UpdateConsent", asks("RESTRICT")).await;
    for (n, server) in [(4, &a), (5, &b)] {
        let answer = server.exchange("c2", n, "Un instant.", "Oui.").await;
        assert!(!has(&answer, "HB00472916") && has(&answer, "remboursement") && answer["durable"] == true, "{answer}");
    }
    assert!(!has(&a.crm("GetProfile", by_id("C-42")).await, "Guillemot"));
    assert!(has(&a.exported(by_id("C-42")).await, "Guillemot"));
    assert!(a.whole_call("c3", customer("C-42", PHONE), &[REASON]).await.is_null());

    b.dpo("UpdateConsent", asks("UNRESTRICT")).await;
    assert!(has(&a.exchange("c2", 6, "Un instant.", "Oui.").await, "HB00472916"));
    let receipt = &b.dpo("UpdateConsent", asks("REFUSE")).await["erasure"];
    assert_eq!(receipt["counts"], json!({"profiles": 1, "callRecords": 1, "liveCalls": 1}));
    let answer = a.exchange("c2", 7, "Un instant.", "Oui.").await;
    assert!(!has(&answer, "HB00472916") && !has(&answer, "remboursement"), "{answer}");
    assert!(a.hang_up("c2").await.is_null());
}

async fn an_export_has_the_person_s_calls_and_nobody_else_s(database: TestDatabase) {
    let server = TestServer::start(&database, "").await;
    server.whole_call("filed", by_phone(PHONE), &[NAME]).await;
    server.whole_call("unfiled", by_phone(PHONE), &[REASON]).await;
    server.talk("live", by_phone(PHONE), &[CONTRACT]).await;
    let mention = ("Sur quel numéro vous rappeler ?", "Au 06 39 98 12 34.");
    assert!(has(&server.whole_call("neighbour", by_phone(OTHER_PHONE), &[mention]).await, PHONE));
    server.talk("neighbour again", by_phone(OTHER_PHONE), &[mention]).await;

    let export = server.exported(by_phone(PHONE)).await;
    let ids = |list: &str| items(&export[list]).iter().map(|call| call["call_id"].clone()).collect::<Vec<_>>();
    assert_eq!((ids("call_records"), ids("live_calls")), (vec![json!("filed"), json!("unfiled")], vec![json!("live")]));
    assert!(has(&export["live_calls"], "HB00472916") && !has(&export, OTHER_PHONE));
}

async fn bank_and_health_details_are_not_kept_by_default(database: TestDatabase) {
    const IBAN: &str = "FR7630006000011234567890189";
    let server = TestServer::start(&database, "").await;
    let reason = (REASON.0, "Je vous appelle pour le remboursement de ma chimiothérapie.");
    let iban = ("Votre IBAN ?", "FR76 3000 6000 0112 3456 7890 189");
    assert!(has(&server.talk("c1", by_id("C-42"), &[reason, iban, NAME]).await, IBAN));
    server.hang_up("c1").await;
    let export = server.exported(by_id("C-42")).await;
    assert!(has(&export, "Guillemot") && !has(&export, IBAN) && !has(&export, "chimio"), "{export}");
    let write = json!({"profile": {"customerId": "C-42", "facts": [{"kind": "FACT_KIND_IBAN", "value": IBAN}]}});
    assert!(has(&server.post("ProfileService/UpdateProfile", write).await.1, "stored_kinds"));
}
