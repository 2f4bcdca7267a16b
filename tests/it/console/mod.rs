//! The console's data: prompts rebuilt from the journal. The page itself is tested in a browser, from Python.

use callmem::store::PageRequest;
use serde_json::{Value, json};

use crate::support::database::TestDatabase;
use crate::support::server::{Client, TestServer};

const SMALL: &str = "agents.default.window_tokens = 700";

async fn read(client: &Client, path: &str) -> (u16, Value) {
    let response = client.http.get(client.url(&format!("/console/data/{path}"))).send().await.unwrap();
    (response.status().as_u16(), response.json().await.unwrap_or_default())
}

fn texts(prompt: &Value) -> Vec<&Value> {
    let messages = prompt["messages"].as_array().unwrap().iter();
    let parts = messages.flat_map(|message| {
        message["parts"]
            .as_array()
            .filter(|parts| !parts.is_empty())
            .map_or(std::slice::from_ref(message), Vec::as_slice)
    });
    parts.map(|part| &part["text"]).collect()
}

#[tokio::test]
async fn any_replica_rebuilds_every_prompt_and_bills_the_whole_call() {
    let database = TestDatabase::postgres().await;
    let replicas = [TestServer::start(&database, SMALL).await, TestServer::start(&database, SMALL).await];
    let start =
        |id| json!({"callId": id, "locale": "en-GB", "instructions": "Be brief.", "caller": {"customerId": "C-1"}});
    replicas[0].rpc("StartCall", start("earlier")).await;
    replicas[0].exchange("earlier", 0, "Who is calling?", "My name is Alex Morgan").await;
    replicas[0].rpc("EndCall", json!({"callId": "earlier"})).await;

    replicas[0].rpc("StartCall", start("c1")).await;
    let mut answers = Vec::new();
    for n in 0..24 {
        let room = ["kitchen", "hall", "attic", "cellar", "study", "garage", "porch"][n % 7];
        let said =
            format!("The boiler in the {room} has been rattling all night, and the radiator beside it stays cold");
        // Every fifth turn amends the one before, and each is sent twice.
        let id = if n % 5 == 4 { n - 1 } else { n };
        answers.push(replicas[n % 2].exchange("c1", id, "What else is wrong?", &said).await);
        replicas[0].exchange("c1", id, "What else is wrong?", &said).await;
    }
    let preview = json!({"callId": "c1", "preview": true, "messages": [{"role": "ROLE_CALLER", "text": "Maybe"}]});
    replicas[0].rpc("AddTurn", preview).await;

    let (_, call) = read(&replicas[1], "call?id=c1").await;
    assert!(call["bill"]["compactions"].as_u64() > Some(0), "{}", call["bill"]);
    assert!(call["turns"][0]["layers"]["profile"].as_u64() > Some(0));
    assert_eq!(call["turns"].as_array().unwrap().len(), answers.len());
    for (position, answer) in answers.iter().enumerate() {
        let (_, call) = read(&replicas[1], &format!("call?id=c1&turn={}", position + 1)).await;
        assert_eq!(texts(&call["prompt"]), texts(&answer["prompt"]), "turn {}", position + 1);
        assert_eq!((&call["prompt"]["exact"], &call["turns"][position]["fill"]), (&json!(true), &answer["fill"]));
    }

    replicas[1].rpc("EndCall", json!({"callId": "c1"})).await;
    let billed = &read(&replicas[1], "overview").await.1["metrics"]["callmem_call_input_tokens"][0]["sum"];
    let sent: f64 = answers.iter().map(|answer| answer["tokens"]["total"].as_f64().unwrap()).sum();
    assert_eq!(billed.as_f64(), Some(sent));
    assert_eq!(read(&replicas[0], "call?id=c1").await.1["code"], "failed_precondition");
}

#[tokio::test]
async fn a_prompt_that_held_a_secret_or_card_digits_is_not_passed_off_as_exact() {
    let database = TestDatabase::sqlite();
    let server = TestServer::start(&database, "").await;
    server.rpc("StartCall", json!({"callId": "c1", "locale": "en-GB"})).await;
    let pin = json!({"role": "ROLE_CALLER", "text": "my PIN is 739154", "secret": true});
    server.rpc("AddTurn", json!({"callId": "c1", "messages": [pin]})).await;
    let (_, call) = read(&server, "call?id=c1").await;
    assert_eq!((&call["prompt"]["exact"], &call["prompt"]["mismatch"]), (&json!(false), &json!("secret")));
    assert!(!call.to_string().contains("739154"));

    server.rpc("StartCall", json!({"callId": "c2", "locale": "en-GB"})).await;
    server.exchange("c2", 0, "Go ahead.", "4111 1111").await;
    let last = server.exchange("c2", 1, "Yes?", "1111 1111").await;
    let (_, first) = read(&server, "call?id=c2&turn=1").await;
    assert_eq!((&first["prompt"], first["turns"].as_array().unwrap().len()), (&Value::Null, 2));
    assert!(!first.to_string().contains("4111 1111"));
    assert_eq!(texts(&read(&server, "call?id=c2").await.1["prompt"]), texts(&last["prompt"]));
}

#[tokio::test]
async fn a_profile_that_has_changed_is_left_out_of_earlier_prompts() {
    for position in ["inline", "end"] {
        let database = TestDatabase::sqlite();
        let server = TestServer::start(&database, &format!("agents.default.memory_position = '{position}'")).await;
        let rename = |name: &str| json!({"profile": {"customerId": "C-1", "name": name}, "allowMissing": true});
        server.rpc("ProfileService/UpdateProfile", rename("Alex Morgan")).await;
        server.rpc("StartCall", json!({"callId": "c1", "locale": "en-GB", "caller": {"customerId": "C-1"}})).await;
        let sent = server.exchange("c1", 0, "How can I help?", "It is about a leak").await;
        let (_, call) = read(&server, "call?id=c1").await;
        assert_eq!((texts(&call["prompt"]), &call["prompt"]["exact"]), (texts(&sent["prompt"]), &json!(true)));

        server.rpc("ProfileService/UpdateProfile", rename("Alexandra Morgan-Whitworth")).await;
        let (_, call) = read(&server, "call?id=c1").await;
        assert_eq!(call["prompt"]["mismatch"], "profile_changed", "{position}");
        assert!(!call.to_string().contains("Whitworth"), "{position}: {call}");
    }
}

#[tokio::test]
async fn a_view_is_logged_unless_it_shows_nothing_new() {
    let database = TestDatabase::sqlite();
    let server = TestServer::start(&database, "").await;
    server.rpc("StartCall", json!({"callId": "c1"})).await;
    let head = read(&server, "call?id=c1").await.1["head"].clone();
    assert_eq!(read(&server, &format!("call?id=c1&head={head}")).await.0, 204);
    assert_eq!(read(&server, "call?id=c1&turn=9").await.1["message"], "turn: there is no such turn");
    server.exchange("c1", 0, "Bonjour", "Bonjour").await;
    assert_eq!(read(&server, &format!("call?id=c1&head={head}")).await.0, 200);

    let log = database.open().await.list_accesses("default", None, PageRequest::default()).await.unwrap();
    assert_eq!(log.items.iter().map(|access| access.action.as_str()).collect::<Vec<_>>(), ["ViewCall c1"; 2]);
}
