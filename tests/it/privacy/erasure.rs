//! Erased means gone: from answers, files, dumps and logs, and again after a restore.

use std::path::Path;
use std::time::Duration;

use callmem::llm::Api;
use callmem::profile::{CallRecord, Identity};
use callmem::store::{Ending, NewCall};
use futures_util::StreamExt;
use jiff::Timestamp;

use super::*;
use crate::support::database::on_both_stores;
use crate::support::providers::{Script, StandIn};
use crate::support::server::{ServerProcess, TestServer};

on_both_stores!(
    one_request_erases_a_thousand_records,
    a_marker_is_nowhere_after_an_erasure_during_a_call,
    a_replayed_ledger_undoes_a_restore,
);

async fn one_request_erases_a_thousand_records(database: TestDatabase) {
    let server = TestServer::start(&database, "").await;
    server.whole_call("other", customer("C-2", OTHER_PHONE), &[NAME]).await;
    let other = server.crm("GetProfile", by_id("C-2")).await;
    let (store, now) = (&database.open().await, Timestamp::now());
    let number = &Identity { phone: Some(PHONE.into()), ..Identity::default() };
    let known = &Identity { customer_id: Some("C-1".into()), ..number.clone() };
    let leave_record = |n: usize| async move {
        let (call_id, caller) = (&format!("c{n}"), if n.is_multiple_of(2) { known } else { number });
        let call =
            NewCall { call_id, agent: "default", locale: "fr-FR", caller, started_at: now, idle_at: now, entry: "" };
        store.start_call("default", call, now).await.unwrap();
        let (recognised, policy, consent) = &Default::default();
        let record = Some(&CallRecord { started_at: now, ended_at: now, ..CallRecord::default() });
        let ending = Ending {
            call_id,
            expected_head: None,
            idle: false,
            record,
            caller,
            vouched: true,
            recognised,
            policy,
            consent,
        };
        store.end_call("default", ending, now).await.unwrap();
    };
    futures_util::stream::iter(0..1000).for_each_concurrent(2, leave_record).await;

    for nobody in [json!({}), json!({"caller": {}}), by_id(" "), by_phone("")] {
        assert_eq!(server.post("PrivacyService/EraseCaller", with(nobody, json!({"allMatches": true}))).await.0, 400);
    }
    let receipt = server.dpo("EraseCaller", by_id("C-1")).await;
    assert_eq!(receipt["counts"], json!({"profiles": 1, "callRecords": 1000}));
    assert!(has(&receipt["unreachedCopies"], "backups") && has(&receipt["unreachedCopies"], "providers"));
    assert_eq!(server.crm("ListCallRecords", json!({})).await["records"], other["recentRecords"]);
    assert_eq!(server.crm("GetProfile", by_id("C-2")).await, other);
}

/// Whether a backup made now would hold the text: a dump on Postgres, and every byte of the directory on SQLite.
pub async fn backup_holds(database: &TestDatabase, text: &str) -> bool {
    match database.location() {
        Location::Postgres(url) => {
            let dump = output(Command::new("pg_dump").arg(url));
            dump.contains(text) || dump.contains(&hex::encode(text))
        }
        Location::Sqlite(_) => database.holds(text).await,
    }
}

/// An agent whose summaries a model writes, and deadlines that a busy machine meets.
const SUMMARISING: &str = "
    providers.light = { api = 'openai', base_url = 'URL', retries_max = 0 }
    models.light = { provider = 'light', window_tokens = 50000 }
    agents.long = { light_model = 'light', window_tokens = 1500 }
    limits = { write_deadline_ms = 30000, load_deadline_ms = 30000 }
";

async fn until(holds: impl Fn() -> bool) {
    let polling = async {
        while !holds() {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(30), polling).await.unwrap();
}

async fn a_marker_is_nowhere_after_an_erasure_during_a_call(database: TestDatabase) {
    const MARKER: &str = "Zanzibar";
    let traces = [MARKER, "zanzibar", "639981234", "C-4242"];
    let (summariser, config) = (StandIn::start(Api::Openai).await, tempfile::NamedTempFile::new().unwrap());
    // One request reviews the memory, and the other writes the summary.
    for _ in 0..2 {
        summariser.then(Script { stall_after: Some(0), ..Script::say(MARKER) });
    }
    std::fs::write(&config, SUMMARISING.replace("URL", &summariser.url)).unwrap();
    let start = || ServerProcess::start(&database.location(), &["--config", config.path().to_str().unwrap()]);
    let server = start();
    let name = (NAME.0, "Je m'appelle Martine Zanzibar.");
    let email = ("Votre adresse e-mail ?", "C'est zanzibar@example.org");
    server.whole_call("filed", customer("C-4242", PHONE), &[name, email]).await;
    server.whole_call("unfiled", by_phone(PHONE), &[(REASON.0, "Je vous appelle pour mon voyage à Zanzibar.")]).await;
    server
        .talk("live", with(customer("C-4242", PHONE), json!({"agent": "long", "metadata": {"trip": MARKER}})), &[name])
        .await;
    for n in 0.. {
        assert!(n < 200, "no summary was started");
        let text = format!("À Zanzibar, l'eau a traversé le plafond de la chambre {n} et a coulé le long du mur.");
        let message = json!({"id": format!("m{n}"), "role": "ROLE_CALLER", "text": text});
        let turn = json!({"callId": "live", "messages": [message], "sensitivity": "SENSITIVITY_LOW"});
        if server.rpc("AddTurn", turn).await["compaction"]["step"] == "COMPACTION_STEP_STARTED" {
            break;
        }
    }
    until(|| summariser.seen().iter().filter(|request| has(&request.body, MARKER)).count() == 2).await;
    for trace in traces {
        assert!(backup_holds(&database, trace).await, "{trace} was never stored");
    }

    let receipt = server.dpo("EraseCaller", by_phone(PHONE)).await;
    assert_eq!(receipt["counts"], json!({"profiles": 1, "callRecords": 2, "liveCalls": 1}));
    until(|| summariser.seen().iter().all(|request| request.hung_up)).await;
    let mut answers = vec![receipt, server.exchange("live", 0, name.0, name.1).await];
    answers.push(server.exchange("live", 1000, "Autre chose ?", "Non merci.").await);
    answers.push(server.rpc("GetCall", json!({"callId": "live"})).await);
    answers.push(server.hang_up("live").await);
    let log = server.log.clone();
    drop(server);

    let server = start();
    for call_id in ["filed", "unfiled", "live"] {
        answers.extend([server.hang_up(call_id).await, server.rpc("GetCall", json!({"callId": call_id})).await]);
    }
    for list in ["ListProfiles", "ListCallRecords", "ListChanges"] {
        answers.push(server.crm(list, json!({})).await);
    }
    for list in ["ListErasures", "ListAccesses"] {
        answers.push(server.dpo(list, json!({})).await);
    }
    answers.push(server.exported(by_phone(PHONE)).await);
    let (answers, logs) = (json!(answers), json!([*log.lock().unwrap(), *server.log.lock().unwrap()]));
    for trace in traces {
        assert!(!has(&answers, trace), "{trace} is in {answers}");
        assert!(!has(&logs, trace), "{trace} is in {logs}");
        assert!(!backup_holds(&database, trace).await, "{trace} is still stored");
    }
    assert_eq!(summariser.seen().len(), 2);
    let later = server.talk("later", customer("C-4242", PHONE), &[REASON]).await;
    assert!(!has(&later, MARKER) && server.hang_up("later").await.is_object());
}

/// Backs a store up with its own tools, into a file.
pub fn back_up(database: &TestDatabase, file: &Path) {
    match database.location() {
        Location::Postgres(url) => drop(output(Command::new("pg_dump").arg("--file").arg(file).arg(url))),
        Location::Sqlite(directory) => {
            let connection = rusqlite::Connection::open(directory.join("callmem.db")).unwrap();
            connection.execute("VACUUM INTO ?1", [file.to_str().unwrap()]).unwrap();
        }
    }
}

pub async fn restore(like: &TestDatabase, file: &Path) -> TestDatabase {
    let is_sqlite = matches!(like, TestDatabase::Sqlite(_));
    let restored = if is_sqlite { TestDatabase::sqlite() } else { TestDatabase::postgres().await };
    match restored.location() {
        Location::Postgres(url) => {
            drop(output(Command::new("psql").args(["-XvON_ERROR_STOP=1", "-f"]).arg(file).arg(url)))
        }
        Location::Sqlite(directory) => drop(std::fs::copy(file, directory.join("callmem.db")).unwrap()),
    }
    restored
}

async fn a_replayed_ledger_undoes_a_restore(database: TestDatabase) {
    let files = tempfile::tempdir().unwrap();
    let (backup, ledger) = (files.path().join("backup"), files.path().join("ledger.jsonl"));
    let server = TestServer::start(&database, "").await;
    server.whole_call("hers", customer("C-1", PHONE), &[NAME]).await;
    server.talk("live", customer("C-1", PHONE), &[NAME]).await;
    server.whole_call("his", customer("C-2", PHONE), &[(NAME.0, "Je m'appelle Paul Verdier.")]).await;
    back_up(&database, &backup);
    server.dpo("EraseCaller", by_id("C-1")).await;
    let entries = output(&mut on(&database, &["erasures", "export"]));
    assert!(!entries.contains("C-1") && !entries.contains("639981234"));
    std::fs::write(&ledger, entries).unwrap();

    let database = restore(&database, &backup).await;
    let restored = TestServer::start(&database, "").await;
    assert!(has(&restored.crm("GetProfile", by_id("C-1")).await, "Guillemot"));
    let replayed = output(&mut on(&database, &["erasures", "replay", ledger.to_str().unwrap()]));
    assert!(replayed.contains("1 profile, 1 call record, 1 live call"), "{replayed}");
    assert!(!backup_holds(&database, "Guillemot").await);
    assert_eq!(restored.crm("GetProfile", by_phone(PHONE)).await["profile"]["name"], "Paul Verdier");
    let sync = json!({"profile": {"customerId": "C-1"}, "allowMissing": true});
    assert_eq!(restored.post("ProfileService/UpdateProfile", sync).await.1["code"], "failed_precondition");

    let entries = server.dpo("ListErasures", json!({})).await;
    assert_eq!(restored.dpo("ReplayErasures", entries.clone()).await["counts"], json!({}));
    assert_eq!(restored.dpo("ListErasures", json!({})).await, entries);
}
