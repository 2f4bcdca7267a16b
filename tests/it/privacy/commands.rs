//! The commands that a person runs beside a server.

use super::*;
use crate::support::database::on_both_stores;
use crate::support::server::TestServer;

on_both_stores!(a_list_is_erased_line_by_line, a_store_that_is_not_there_gives_no_receipt);

async fn a_list_is_erased_line_by_line(database: TestDatabase) {
    let server = TestServer::start(&database, "").await;
    for (id, phone) in [("C-1", PHONE), ("C-2", OTHER_PHONE), ("C-3", OTHER_PHONE), ("00042", "0639980042")] {
        server.preload(id, "Martine Guillemot", phone).await;
    }
    server.talk("live", by_id("C-1"), &[CONTRACT]).await;
    let file = tempfile::NamedTempFile::new().unwrap();
    let erase = |list: &[u8], flags: &[&str]| {
        std::fs::write(file.path(), list).unwrap();
        run(on(&database, &["erase", "--list", file.path().to_str().unwrap()]).args(flags))
    };
    let left = async || items(&server.crm("ListProfiles", json!({})).await["profiles"]).len();

    let rounded = erase(b"0639981234\n3,36399E+10", &[]);
    assert!(!rounded.ok && rounded.err.contains("line 2") && left().await == 4, "{}", rounded.err);
    let list = b"N\xb0 client;T\xe9l\xe9phone\r\n;639981234\r\n;0639985678\r\n42;\r\n";
    let tried = erase(list, &["--dry-run"]);
    assert!(tried.out.contains("Would erase 1 profile") && left().await == 4, "{}{}", tried.out, tried.err);
    let ran = erase(list, &[]);
    for expected in [
        "line 2: the number had lost its leading zero",
        "line 2: 1 profile, 0 call records, 1 live call; receipt",
        "line 3: NOT ERASED: 2 people match",
        "line 4: NOT ERASED: the customer id seems to have lost its leading zeros",
    ] {
        assert!(ran.out.contains(expected), "{expected}: {}", ran.out);
    }
    assert!(!ran.ok && !ran.out.contains("Guillemot") && left().await == 3);
    assert!(!has(&server.exchange("live", 1, "Un instant.", "Oui.").await, "HB00472916"));

    let mistyped = erase(b"customer id,phone\nC-22,0639985678", &[]);
    assert!(!mistyped.ok && mistyped.out.contains("NOT ERASED: no customer has this id"), "{}", mistyped.out);

    // Without a header, a cell is taken for an id only if that customer has the line's number.
    assert!(erase(b"1,C-2,06 39 98 56 78", &[]).ok);
    assert_eq!(server.crm("GetProfile", by_phone(OTHER_PHONE)).await["profile"]["customerId"], "C-3");
    assert_eq!(output(&mut on(&database, &["erasures"])).lines().count(), 2);
    assert_eq!(output(&mut on(&database, &["erasures", "list", "--customer-id", "C-2"])).lines().count(), 1);
}

async fn a_store_that_is_not_there_gives_no_receipt(database: TestDatabase) {
    for command in [&["erase", "--phone", PHONE][..], &["keys", "list"], &["keys", "revoke", "abc"]] {
        let ran = run(&mut on(&database, command));
        assert!(!ran.ok && ran.out.is_empty() && ran.err.contains("no callmem store"), "{}", ran.err);
    }
    assert!(run(&mut on(&database, &["keys", "create", "pbx", "--scope", "calls"])).err.contains("new store"));
}

#[tokio::test(flavor = "multi_thread")]
async fn what_is_printed_stays_text() {
    let (database, note) = (TestDatabase::sqlite(), "a\u{1b}[2J\u{9b}b\u{202e}c\nProfile forged");
    let server = TestServer::start(&database, "").await;
    server.whole_call("c1", customer("C-1", PHONE), &[NAME, REASON]).await;
    server.crm("UpdateProfile", json!({"profile": {"customerId": "C-1", "attributes": {"note": note}}})).await;

    let shown = output(&mut on(&database, &["profile", "show", "--phone", "06 39 98 12 34"]));
    let exported = output(&mut on(&database, &["export", "--customer-id", "c-1"]));
    assert!(shown.contains("name: Martine Guillemot") && shown.contains("remboursement"), "{shown}");
    for printed in [&shown, &exported] {
        assert!(!printed.contains(['\u{1b}', '\u{9b}', '\u{202e}']) && !printed.contains("\nProfile forged"));
    }
    assert_eq!(serde_json::from_str::<Value>(&exported).unwrap()["profiles"][0]["attributes"]["note"], note);
}

#[tokio::test]
async fn a_hash_key_from_the_environment_stays_out_of_the_store() {
    let (database, key) = (TestDatabase::sqlite(), "0123456789abcdef".repeat(2));
    output(on(&database, &["keys", "create", "pbx", "--scope", "calls"]).env("CALLMEM_HASH_KEY", &key));
    assert!(!database.holds(&key).await);
    let ran = run(&mut on(&database, &["keys", "list"]));
    assert!(!ran.ok && ran.err.contains("CALLMEM_HASH_KEY"), "{}", ran.err);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_number_is_read_from_a_sip_uri_and_one_that_cannot_be_read_is_reported() {
    let database = TestDatabase::sqlite();
    let server = TestServer::start(&database, "").await;
    server.whole_call("c1", by_phone(&format!("sip:{PHONE}@pbx.example")), &[NAME]).await;
    assert!(output(&mut on(&database, &["erase", "--phone", PHONE])).contains("1 call record"));
    for (phone, warns) in [("020 7946 0124", true), ("+44 20 7946 0124", false), ("anonymous", false), ("", false)] {
        let started = server.post("StartCall", by_phone(phone)).await.1;
        assert_eq!(has(&started, "WARNING_KIND_UNREADABLE_PHONE"), warns, "{phone}: {started}");
    }
}
