//! The requests that every release must take as they are written.

use serde_json::json;

use crate::support::database::{TestDatabase, on_both_stores};
use crate::support::server::{ServerProcess, TestServer, prompt_text};

on_both_stores!(a_call_runs_from_start_to_erasure, a_durable_turn_survives_a_kill);

async fn a_call_runs_from_start_to_erasure(database: TestDatabase) {
    let server = TestServer::start(&database, "").await;
    let caller = json!({"phone": "+33612345678", "customerId": "C-42"});
    server
        .rpc("StartCall", json!({"callId": "c1", "locale": "fr-FR", "instructions": "Sois bref.", "caller": caller}))
        .await;
    let turn = server.exchange("c1", 1, "Bonjour.", "Ma box est en panne.").await;
    assert_eq!(turn["durable"], true);
    assert!(prompt_text(&turn).starts_with("Sois bref.") && prompt_text(&turn).ends_with("Ma box est en panne."));
    assert_eq!(server.rpc("GetCall", json!({"callId": "c1"})).await["call"]["messageCount"], 2);

    server.rpc("EndCall", json!({"callId": "c1"})).await;
    let by_id = json!({"caller": {"customerId": "C-42"}});
    assert_eq!(server.rpc("ProfileService/GetProfile", by_id.clone()).await["profile"]["callCount"], 1);
    let receipt = server.rpc("PrivacyService/EraseCaller", json!({"caller": {"phone": "06 12 34 56 78"}})).await;
    assert_eq!(receipt["counts"], json!({"profiles": 1, "callRecords": 1}));
    assert_eq!(server.post("ProfileService/GetProfile", by_id).await.0, 404);
}

async fn a_durable_turn_survives_a_kill(database: TestDatabase) {
    let server = ServerProcess::start(&database.location(), &[]);
    server.rpc("StartCall", json!({"callId": "c1", "instructions": "Be brief."})).await;
    let before = loop {
        let turn = server.exchange("c1", 1, "Hello.", "My parcel is late.").await;
        if turn["durable"] == true {
            break turn;
        }
    };
    assert!(!server.log.lock().unwrap().contains("parcel"));
    drop(server);

    let server = ServerProcess::start(&database.location(), &[]);
    assert_eq!(server.rpc("AddTurn", json!({"callId": "c1"})).await["prompt"], before["prompt"]);
}
