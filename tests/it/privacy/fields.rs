//! Fields in the call, the record, the profile and the next call, and what the storage policy leaves of them.

use serde_json::{Value, json};

use super::{Exchange, PHONE, by_id, by_phone, has, items, with};
use crate::support::database::TestDatabase;
use crate::support::server::TestServer;

const CONFIG: &str = r#"
[agents.default]
locale = "en-GB"
[agents.default.fields.properties]
plan = { enum = ["basic", "zenith"], x-keep = "profile" }
seats = { type = "integer" }
allergy = { type = "string", x-keep = "profile" }
iban = { type = "string", x-keep = "profile" }
"#;

const EXCHANGES: [Exchange; 3] = [
    ("Which plan would you like?", "The zenith, with 3 seats."),
    ("Do you have an allergy?", "Yes, sesame."),
    ("What is your IBAN?", "GB82 WEST 1234 5698 7654 32"),
];

fn fields(holder: &Value) -> Value {
    holder["fieldsJson"].as_str().map_or(Value::Null, |json| serde_json::from_str(json).unwrap())
}

async fn fields_reach_the_next_call_and_go_with_an_erasure(database: TestDatabase) {
    let server = TestServer::start(&database, CONFIG).await;
    server.talk("first", by_id("C-1"), &EXCHANGES).await;
    let call = server.rpc("GetCall", json!({"callId": "first"})).await["call"].take();
    assert_eq!(
        fields(&call),
        json!({"plan": "zenith", "seats": 3, "allergy": "sesame", "iban": "GB82WEST12345698765432"})
    );
    assert!(
        items(&call["fieldSources"])
            .contains(&json!({"path": "plan", "source": "FACT_SOURCE_CALLER", "messageIndex": 1}))
    );

    let record = server.hang_up("first").await;
    assert_eq!(fields(&record), json!({"plan": "zenith", "seats": 3}));
    assert_eq!(items(&record["fieldSources"]).len(), 2);
    assert_eq!(fields(&server.crm("GetProfile", by_id("C-1")).await["profile"]), json!({"plan": "zenith"}));
    let next = server.talk("next", by_id("C-1"), &[]).await;
    assert!(has(&next["recognition"], "plan (a guess, to check): zenith"), "{next}");
    server.hang_up("next").await;
    let export = server.exported(by_id("C-1")).await;
    assert!(has(&export, "zenith") && has(&export, "seats") && !has(&export, "GB82"), "{export}");

    server.dpo("EraseCaller", by_id("C-1")).await;
    assert!(!has(&server.talk("last", by_id("C-1"), &[]).await, "zenith"));
}

#[tokio::test]
async fn on_postgres_fields_reach_the_next_call_and_go_with_an_erasure() {
    fields_reach_the_next_call_and_go_with_an_erasure(TestDatabase::postgres().await).await;
}

#[tokio::test]
async fn on_sqlite_fields_reach_the_next_call_and_go_with_an_erasure() {
    fields_reach_the_next_call_and_go_with_an_erasure(TestDatabase::sqlite()).await;
}

#[tokio::test]
async fn an_untrusted_call_leaves_the_profiles_fields_alone() {
    let database = TestDatabase::sqlite();
    let server = TestServer::start(&database, CONFIG).await;
    server.preload("C-1", "Ada Whitlock", PHONE).await;
    let record = server.whole_call("c", by_phone(PHONE), &[("Your name?", "Ada Whitlock."), EXCHANGES[0]]).await;
    assert_eq!(fields(&record)["plan"], "zenith");
    assert_eq!(fields(&server.crm("GetProfile", by_id("C-1")).await["profile"]), Value::Null);
}

#[tokio::test]
async fn a_calls_own_schema_outlasts_another_replica_and_an_idle_time_out() {
    let database = TestDatabase::sqlite();
    let config = "limits.sweep_interval_ms = 50\n[agents.default]\nlocale = \"en-GB\"\nidle_timeout_secs = 1";
    let (server, replica) = (TestServer::start(&database, config).await, TestServer::start(&database, config).await);
    let start = |schema: &str| with(by_id("C-1"), json!({"callId": "c", "fieldsSchemaJson": schema}));
    let (status, refusal) = server.post("StartCall", start(r#"{"properties": {"a": {"type": 1}}}"#)).await;
    assert!(status == 400 && has(&refusal, "fields_schema_json: #/properties/a/type"), "{refusal}");

    server
        .talk(
            "c",
            start(r#"{"properties": {"seats": {"type": "integer"}, "plan": {"enum": ["zenith"]}}}"#),
            &[("Hello.", "3 seats")],
        )
        .await;
    while replica.rpc("GetCall", json!({"callId": "c"})).await["call"]["state"] == "CALL_STATE_LIVE" {
        tokio::time::sleep(std::time::Duration::from_millis(50)).await;
    }
    replica.exchange("c", 1, "Which plan?", "The zenith.").await;
    let resumed = server.rpc("GetCall", json!({"callId": "c"})).await["call"].take();
    assert_eq!(fields(&resumed), json!({"seats": 3, "plan": "zenith"}));
    assert_eq!(fields(&replica.hang_up("c").await), json!({"seats": 3, "plan": "zenith"}));
}

#[test]
fn a_schema_file_is_read_beside_the_configuration() {
    let folder = tempfile::tempdir().unwrap();
    let check = |schema: &[u8]| {
        std::fs::write(folder.path().join("callmem.toml"), "agents.default.fields_file = \"fields.json\"").unwrap();
        std::fs::write(folder.path().join("fields.json"), schema).unwrap();
        callmem::config::Settings::read(&folder.path().join("callmem.toml"))
            .unwrap()
            .check()
            .map_err(|error| error.to_string())
    };
    assert!(check(b"\xef\xbb\xbf{\r\n\"properties\": {\"day\": {\"format\": \"date\"}}}\r\n").is_ok());
    assert!(
        check(b"{\"properties\": []}").unwrap_err().starts_with("agents.default.fields_file: #/properties: must be")
    );
}
