//! National ids serve the call, and are not stored.

use super::*;
use crate::support::database::on_both_stores;
use crate::support::server::TestServer;

on_both_stores!(a_national_id_is_kept_in_the_call_and_not_after_it, a_policy_may_store_national_ids);

const ASKED: Exchange = ("Votre numéro de sécurité sociale ?", "1 85 05 75 112 045 23");

async fn a_national_id_is_kept_in_the_call_and_not_after_it(database: TestDatabase) {
    let server = TestServer::start(&database, "").await;
    let in_reason = (REASON.0, "Je vous appelle pour corriger mon numéro de sécu 1 85 05 75 112 045 23.");
    for (id, locale, exchange, value, piece) in [
        ("asked", "fr-FR", ASKED, "185057511204523", "112 045"),
        ("reason", "fr-FR", in_reason, "185057511204523", "112 045"),
        ("ssn", "en-US", ("How can I help?", "I'm calling about 078-05-1120, it was stolen."), "078051120", "078-05"),
        ("nino", "en-GB", ("Your National Insurance number?", "QQ 12 34 56 C"), "QQ123456C", "12 34 56"),
    ] {
        server.talk(id, with(by_id(id), json!({"locale": locale})), &[exchange]).await;
        let (_, call) = server.post("CallService/GetCall", json!({"callId": id})).await;
        assert!(has(&call, "FACT_KIND_NATIONAL_ID") && has(&call, value), "{call}");
        assert!(server.hang_up(id).await.is_object());
        let export = server.exported(by_id(id)).await;
        assert!(!has(&export, value) && !has(&export, piece), "{export}");
    }
}

async fn a_policy_may_store_national_ids(database: TestDatabase) {
    let server = TestServer::start(&database, "[agents.default.privacy]\nstored_kinds = ['national_id']").await;
    assert!(has(&server.whole_call("c1", by_id("C-42"), &[ASKED]).await, "185057511204523"));
}
