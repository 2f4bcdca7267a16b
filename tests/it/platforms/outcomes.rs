//! Tool results that prove an identity or carry a consent, through the RPCs.

use serde_json::{Value, json};

use crate::support::database::TestDatabase;
use crate::support::server::{Client, TestServer, prompt_text};

const CONFIG: &str = include_str!("../../../examples/platforms/tool-outcomes.toml");
const VERIFIED: &str = r#"{"verified": true, "customer": {"id": "C-42"}}"#;

async fn use_tool(client: &Client, call_id: &str, id: &str, name: &str, result: &str) -> Value {
    let messages = json!([
        {"id": id, "role": "ROLE_AGENT", "toolCalls": [{"id": id, "name": name, "argumentsJson": "{}"}]},
        {"id": format!("{id}-result"), "role": "ROLE_TOOL", "toolCallId": id, "text": result},
    ]);
    client.rpc("AddTurn", json!({"callId": call_id, "messages": messages})).await
}

async fn view(client: &Client, call_id: &str) -> Value {
    client.rpc("GetCall", json!({"callId": call_id})).await["call"].take()
}

/// A server that knows the customer C-42.
async fn server(database: &TestDatabase) -> TestServer {
    let server = TestServer::start(database, CONFIG).await;
    server.rpc("StartCall", json!({"callId": "first"})).await;
    server.exchange("first", 1, "Bonjour.", "Je m'appelle Marie Dupont.").await;
    use_tool(&server, "first", "t1", "verify_identity", VERIFIED).await;
    use_tool(&server, "first", "t2", "record_consent", "Yes").await;
    server.rpc("EndCall", json!({"callId": "first"})).await;
    server
}

#[tokio::test]
async fn the_reply_to_a_verification_has_the_profile() {
    let database = TestDatabase::sqlite();
    let server = server(&database).await;
    let unverified = json!({"callId": "same-id", "caller": {"customerId": "C-42"}, "callerVerified": false});
    for (call_id, start) in [("same-id", unverified), ("no-id", json!({"callId": "no-id"}))] {
        server.rpc("StartCall", start).await;
        server.exchange(call_id, 1, "Bonjour.", "Où en est mon dossier ?").await;
        let failed = r#"{"verified": true, "customer": {"id": "C-42"}, "error": "timeout"}"#;
        for (id, name, result) in [
            ("t1", "verify_identity", r#"{"verified": false, "customer": {"id": "C-42"}}"#),
            ("t2", "verify_identity", failed),
            ("t3", "look_up", VERIFIED),
        ] {
            assert!(!prompt_text(&use_tool(&server, call_id, id, name, result).await).contains("Dupont"), "{id}");
        }
        let turn = use_tool(&server, call_id, "t4", "verify_identity", VERIFIED).await;
        assert!(prompt_text(&turn).contains("Dupont"), "{call_id}");
    }
}

#[tokio::test]
async fn a_result_that_is_sent_again_does_not_undo_the_platforms_later_word() {
    let database = TestDatabase::sqlite();
    let server = server(&database).await;
    server.rpc("StartCall", json!({"callId": "c1"})).await;
    use_tool(&server, "c1", "t1", "verify_identity", VERIFIED).await;
    server.rpc("UpdateCall", json!({"callId": "c1", "callerVerified": false})).await;
    use_tool(&server, "c1", "t1", "verify_identity", VERIFIED).await;
    assert_eq!(view(&server, "c1").await["recognition"]["disclosure"], "DISCLOSURE_NONE");
}

#[tokio::test]
async fn a_tool_does_not_take_a_refusal_back() {
    let database = TestDatabase::sqlite();
    let server = TestServer::start(&database, CONFIG).await;
    server.rpc("StartCall", json!({"callId": "c1"})).await;
    server.rpc("UpdateCall", json!({"callId": "c1", "consent": {"state": "CONSENT_STATE_REFUSED"}})).await;
    use_tool(&server, "c1", "t1", "record_consent", "yes").await;
    assert_eq!(view(&server, "c1").await["consent"]["state"], "CONSENT_STATE_REFUSED");
}
