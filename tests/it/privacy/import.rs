//! A CRM that merges its rows in: one at a time, in a batch, or from a file.

use super::erasure::backup_holds;
use super::*;
use crate::support::database::on_both_stores;
use crate::support::server::TestServer;

on_both_stores!(a_merged_row_keeps_what_calls_taught, a_batch_refuses_only_its_bad_requests, a_file_is_imported);

async fn a_merged_row_keeps_what_calls_taught(database: TestDatabase) {
    let server = TestServer::start(&database, "").await;
    let sync = async |phone: &str, address: &str, attributes: Value| {
        let facts = json!([{"kind": "FACT_KIND_ADDRESS", "value": address}]);
        let profile = json!({"customerId": "C-1", "phones": [phone], "facts": facts, "attributes": attributes});
        server.crm("UpdateProfile", json!({"profile": profile, "allowMissing": true, "merge": true})).await["profile"]
            .take()
    };
    sync("0145678901", "1 rue Haute", json!({"plan": "Basic", "offer": "spring"})).await;
    server.whole_call("c1", customer("C-1", PHONE), &[NAME, CONTRACT]).await;

    let merged = sync(OTHER_PHONE, "2 rue Basse", json!({"offer": ""})).await;
    assert_eq!((&merged["phones"], &merged["attributes"]), (&json!([OTHER_PHONE, PHONE]), &json!({"plan": "Basic"})));
    assert!(has(&merged, "HB00472916") && has(&merged, "rue Basse") && !has(&merged, "rue Haute"), "{merged}");
    assert_eq!(sync(OTHER_PHONE, "2 rue Basse", json!({})).await["etag"], merged["etag"]);
}

async fn a_batch_refuses_only_its_bad_requests(database: TestDatabase) {
    let server = TestServer::start(&database, "").await;
    for id in ["same", "moved", "erased", "restricted"] {
        server.preload(id, "Martine Guillemot", if id == "moved" { PHONE } else { "0145678901" }).await;
    }
    server.dpo("EraseCaller", by_id("erased")).await;
    server.dpo("UpdateConsent", with(by_id("restricted"), json!({"action": "CONSENT_ACTION_RESTRICT"}))).await;
    let row = |id: &str, phone: &str| json!({"profile": {"customerId": id, "phones": [phone]}, "allowMissing": true});
    let rows = [
        ("same", "0145678901"),
        ("moved", OTHER_PHONE),
        ("new", PHONE),
        ("erased", PHONE),
        ("restricted", PHONE),
        ("bad", "06"),
        ("new", PHONE),
        ("", PHONE),
    ];
    let send = async |validate_only: bool| {
        let requests = rows.map(|(id, phone)| row(id, phone));
        let answer =
            server.crm("BatchUpdateProfiles", json!({"requests": requests, "validateOnly": validate_only})).await;
        let outcome = |result: &Value| match result["errorCode"].as_str() {
            Some(code) => code.to_owned(),
            None => ["created", "changed"].into_iter().find(|flag| result[flag] == true).unwrap_or("same").to_owned(),
        };
        items(&answer["results"]).iter().map(outcome).collect::<Vec<_>>()
    };
    let (refused, invalid) = ("failed_precondition", "invalid_argument");
    for (validate_only, owner) in [(true, "moved"), (false, "new")] {
        assert_eq!(
            send(validate_only).await,
            ["same", "changed", "created", refused, refused, invalid, invalid, invalid]
        );
        assert_eq!(server.crm("GetProfile", by_phone(PHONE)).await["profile"]["customerId"], owner);
    }
    let changes = server.crm("ListChanges", json!({})).await;
    assert_eq!(items(&changes["changes"]).last().unwrap()["profile"]["customerId"], "new");
    assert!(has(&server.dpo("ListAccesses", json!({})).await, "BatchUpdateProfiles"));
    let too_many = json!({"requests": vec![json!({}); 1001]});
    assert_eq!(server.post("ProfileService/BatchUpdateProfiles", too_many).await.0, 400);
}

async fn a_file_is_imported(database: TestDatabase) {
    let server = TestServer::start(&database, "").await;
    let mut text =
        b"N\xb0 client;Nom;Pr\xe9nom;T\xe9l\xe9phone;Formule;Notes\r\nC-0;Zanzibar;L\xe9a;06 12;Confort;diab\xe8te\r\n"
            .to_vec();
    (1..450).for_each(|n| text.extend(format!("C-{n};Roux;Luc;63998{n:04};;\r\n").bytes()));
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    let import = |flags: &[&str]| {
        run(on(&database, &["profile", "import", file.path().to_str().unwrap(), "--column", "formule=attribute"])
            .args(flags))
    };

    assert!(import(&["--dry-run"]).out.contains("450 created") && !backup_holds(&database, "Roux").await);
    let ran = import(&[]);
    for expected in ["column Notes: ignored", "line 2: the cell under `Téléphone` is not a phone", "450 created"] {
        assert!(!ran.ok && ran.out.contains(expected), "{expected}: {}{}", ran.out, ran.err);
    }
    let first = server.crm("GetProfile", by_id("C-0")).await["profile"].take();
    assert_eq!((&first["name"], &first["attributes"]), (&json!("Léa Zanzibar"), &json!({"Formule": "Confort"})));
    assert_eq!(server.crm("GetProfile", by_phone("0639980449")).await["profile"]["customerId"], "C-449");

    server.dpo("EraseCaller", by_id("C-0")).await;
    let again = import(&[]).out;
    assert!(
        again.contains("line 2: not imported: this person was erased") && again.contains("449 unchanged"),
        "{again}"
    );
    assert!(!backup_holds(&database, "Zanzibar").await);
}
