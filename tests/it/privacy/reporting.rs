//! The SQL views for reporting.

use super::*;
use crate::support::server::TestServer;

#[tokio::test(flavor = "multi_thread")]
async fn the_views_are_read_only_and_hide_expired_and_restricted_data() {
    let database = TestDatabase::postgres().await;
    let Location::Postgres(url) = database.location() else { unreachable!() };
    let sql = |statement: &str| run(Command::new("psql").args([&url, "-XAtc", statement]));
    let server = TestServer::start(&database, "").await;
    for id in ["shown", "restricted", "expired"] {
        let promise = json!({"kind": "FACT_KIND_COMMITMENT", "value": "rappeler", "dueDate": "2099-03-10"});
        server.talk(id, by_id(id), &[REASON, CONTRACT]).await;
        server.rpc("UpdateCall", json!({"callId": id, "facts": [promise]})).await;
        server.hang_up(id).await;
    }
    server.crm("UpdateProfile", json!({"profile": {"customerId": "shown", "attributes": {"note": "a\0b"}}})).await;
    server.dpo("UpdateConsent", with(by_id("restricted"), json!({"action": "CONSENT_ACTION_RESTRICT"}))).await;
    database.execute("UPDATE records SET expires_at = 1 WHERE call_id = 'expired'").await;
    database.execute("UPDATE profiles SET expires_at = 1 WHERE document LIKE '%\"expired\"%'").await;

    for (view, columns, expected) in [
        ("report_profiles", "customer_id, call_count, expires_at > now()", "shown|1|t"),
        ("report_calls", "call_id, reason LIKE '%facture%', ended_at > started_at, fields", "shown|t|t|{}"),
        ("report_facts", "kind, value", "identifier|HB00472916"),
        ("report_follow_ups", "text, due, closed_at IS NULL", "rappeler|2099-03-10|t"),
    ] {
        let ran = sql(&format!("SELECT {columns} FROM {view}"));
        assert_eq!(ran.out.trim(), expected, "{view}: {}", ran.err);
        assert!(sql(&format!("SELECT * FROM {view}")).ok);
        assert!(sql(&format!("DELETE FROM {view}")).err.contains("cannot delete from view"));
    }
}
