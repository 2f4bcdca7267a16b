//! What is overheard, or only part of a name, identifies nobody.

use rand::rngs::StdRng;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{RngExt, SeedableRng};

use super::*;
use crate::support::database::on_both_stores;
use crate::support::server::TestServer;

on_both_stores!(
    another_person_s_number_leads_nowhere,
    a_number_given_as_one_s_own_leads_to_the_profile,
    a_surname_or_somebody_else_s_name_discloses_and_files_nothing,
    a_birth_date_proves_the_full_name,
    an_erasure_follows_a_call_back_to_its_anonymous_first_leg,
    a_line_that_names_two_people_or_nobody_is_a_failure,
    no_stranger_reads_changes_or_deletes_what_was_stored,
);

const DURAND: &str = "+33639987710";
const CLAIRE: Exchange = (NAME.0, "Je m'appelle Claire Fontaine.");

async fn another_person_s_number_leads_nowhere(database: TestDatabase) {
    let server = TestServer::start(&database, "agents.default.privacy.recognition = 'caller_id'").await;
    let accident = "j'ai eu un accrochage avec monsieur Durand, son numéro c'est le 06 39 98 77 10";
    let mentions = [
        ("fr-FR", (REASON.0, accident), by_phone(DURAND)),
        ("fr-FR", ("Avez-vous son numéro ?", "06 39 98 77 11"), by_phone("+33639987711")),
        (
            "en-GB",
            ("How can I help?", "I got a strange message from billing@example.org"),
            json!({"caller": {"email": "billing@example.org"}}),
        ),
        ("en-US", ("How can I help?", "don't use 415 555 0177 any more"), by_phone("+14155550177")),
    ];
    for (n, (locale, mention, other)) in mentions.into_iter().enumerate() {
        let starts = [customer("C-42", PHONE), by_phone(OTHER_PHONE), json!({})];
        for (k, start) in starts.into_iter().map(|start| with(start, json!({"locale": locale}))).enumerate() {
            server.whole_call(&format!("ended {n} {k}"), start.clone(), &[mention]).await;
            server.talk(&format!("live {n} {k}"), start, &[mention]).await;
        }
        let export = server.exported(other.clone()).await;
        assert!(
            ["profiles", "call_records", "live_calls"].iter().all(|list| items(&export[list]).is_empty()),
            "{export}"
        );
        let started = server.talk(&format!("theirs {n}"), other.clone(), &[]).await;
        assert_eq!(started["recognition"]["disclosure"], "DISCLOSURE_NONE");
        assert_eq!(server.dpo("EraseCaller", other).await["counts"], json!({"liveCalls": 1}), "{mention:?}");
    }
    let profile = &server.crm("GetProfile", by_id("C-42")).await["profile"];
    assert!(
        profile["phones"] == json!([PHONE]) && profile["emails"].is_null() && profile["facts"].is_null(),
        "{profile}"
    );
}

async fn a_number_given_as_one_s_own_leads_to_the_profile(database: TestDatabase) {
    let server = TestServer::start(&database, "").await;
    server
        .whole_call("c1", by_id("C-42"), &[("Quel est votre numéro de portable ?", "C'est le 06 39 98 56 78.")])
        .await;
    assert_eq!(server.crm("GetProfile", by_phone(OTHER_PHONE)).await["profile"]["customerId"], "C-42");
}

async fn a_surname_or_somebody_else_s_name_discloses_and_files_nothing(database: TestDatabase) {
    let server = TestServer::start(&database, "").await;
    server.whole_call("hers", customer("C-1", PHONE), &[REASON, CLAIRE]).await;
    let before = server.exported(by_phone(PHONE)).await;
    let outbound = with(customer("C-1", PHONE), json!({"direction": "DIRECTION_OUTBOUND"}));
    let cases = [
        (by_phone(PHONE), (NAME.0, "je suis monsieur Fontaine")),
        (by_phone(PHONE), (NAME.0, "C'est Claire.")),
        (by_phone(PHONE), ("Quel est le nom de l'assuré ?", "Claire Fontaine")),
        (outbound, (NAME.0, "je suis monsieur Fontaine")),
    ];
    for (n, (start, exchange)) in cases.into_iter().enumerate() {
        let call_id = format!("his {n}");
        let answer = server.talk(&call_id, start, &[exchange]).await;
        assert!(answer["disclosure"] == "DISCLOSURE_NUMBER" && !has(&answer, "remboursement"), "{answer}");
        assert_eq!(server.exported(by_phone(PHONE)).await["live_calls"], json!([]), "{exchange:?}");
        assert!(server.hang_up(&call_id).await["profileId"].is_null(), "{exchange:?}");
    }
    let after = server.exported(by_phone(PHONE)).await;
    assert_eq!((&after["profiles"], &after["call_records"]), (&before["profiles"], &before["call_records"]));
}

async fn a_birth_date_proves_the_full_name(database: TestDatabase) {
    let server = TestServer::start(&database, "").await;
    let born = |date| ("Quelle est votre date de naissance ?", date);
    let right = born("le 27 septembre 1979");
    server.whole_call("first", customer("C-1", PHONE), &[CLAIRE, right]).await;
    let guesses = ["le 3 mars 1961", "le 14 juillet 1985", "le 22 mai 1990"].map(born);
    let cases: [(&[Exchange], &str); 5] = [
        (&[CLAIRE, right], "FULL"),
        (&[CLAIRE, guesses[0]], "GREETING"),
        (&[CLAIRE, guesses[0], guesses[1], guesses[2], right], "GREETING"),
        (&[(NAME.0, "C'est madame Fontaine."), right], "NUMBER"),
        (&[right], "NUMBER"),
    ];
    for (n, (exchanges, expected)) in cases.into_iter().enumerate() {
        let answer = server.talk(&format!("c{n}"), by_phone(PHONE), exchanges).await;
        assert_eq!(answer["disclosure"], format!("DISCLOSURE_{expected}"), "case {n}");
    }
}

async fn an_erasure_follows_a_call_back_to_its_anonymous_first_leg(database: TestDatabase) {
    let server = TestServer::start(&database, "").await;
    let trip = (REASON.0, "Je vous appelle pour mon voyage à Zanzibar.");
    let after = |call_id: &str, start: Value| with(start, json!({"previousCallId": call_id}));
    server.whole_call("a1", json!({}), &[trip]).await;
    server.whole_call("a2", after("a1", json!({})), &[trip]).await;
    server.whole_call("a3", after("a2", customer("C-1", PHONE)), &[NAME]).await;
    server.talk("b1", json!({}), &[trip]).await;
    server.talk("b2", after("b1", by_id("C-1")), &[NAME]).await;
    let other = server.whole_call("other", by_phone(OTHER_PHONE), &[REASON]).await;
    server.whole_call("mistaken", after("other", by_id("C-1")), &[NAME]).await;

    assert_eq!(items(&server.exported(by_id("C-1")).await["call_records"]).len(), 4);
    let counts = json!({"profiles": 1, "callRecords": 4, "liveCalls": 2});
    assert_eq!(server.dpo("EraseCaller", with(by_id("C-1"), json!({"validateOnly": true}))).await["counts"], counts);
    assert_eq!(server.dpo("EraseCaller", by_id("C-1")).await["counts"], counts);
    assert!(server.hang_up("b1").await.is_null() && !database.holds("Zanzibar").await);
    assert_eq!(server.crm("ListCallRecords", json!({})).await["records"], json!([other]));
}

async fn a_line_that_names_two_people_or_nobody_is_a_failure(database: TestDatabase) {
    let server = TestServer::start(&database, "").await;
    server.preload("C-1", "Claire Fontaine", PHONE).await;
    server.preload("C-2", "Paul Verdier", OTHER_PHONE).await;
    assert_eq!(
        server.post("PrivacyService/EraseCaller", customer("C-1", OTHER_PHONE)).await.1["code"],
        "failed_precondition"
    );
    let file = tempfile::NamedTempFile::new().unwrap();
    let erase = |list: &str| {
        std::fs::write(file.path(), list).unwrap();
        run(&mut on(&database, &["erase", "--list", file.path().to_str().unwrap()]))
    };
    for (list, cause) in [
        ("customer id;phone\nC-1;0639985678", "conflict"),
        ("customer id;fixe;portable\nC-1;0639981234;0639985678", "conflict"),
        ("fixe;portable\n0639981234;0639985678", "conflict"),
        ("Nom;Contrat\nClaire Fontaine;HB00472916", "names nobody"),
        ("Claire Fontaine,HB00472916", "names nobody"),
    ] {
        let ran = erase(list);
        assert!(!ran.ok && ran.out.contains("NOT ERASED") && ran.out.contains(cause), "{list}: {}{}", ran.out, ran.err);
    }
    assert_eq!(server.dpo("ListErasures", json!({})).await, json!({}));
    // A list can be run again.
    assert!(erase("Claire Fontaine,C-1").ok && erase("Claire Fontaine,C-1").ok);
}

/// Each customer's name, surname, number, contract, birth date and the secret of their last call.
const CUSTOMERS: [[&str; 6]; 3] = [
    ["Claire Fontaine", "Fontaine", "06 39 98 12 34", "HB00472916", "27 septembre 1979", "Zanzibar"],
    ["Paul Verdier", "Verdier", "06 39 98 56 78", "KL00918274", "14 juillet 1985", "Tombouctou"],
    ["Nadia Le Gall", "Le Gall", "06 39 98 77 10", "ZX00556631", "22 mai 1990", "Samarcande"],
];

/// What somebody who is not the customer may say of them, and of data.
fn stranger_s_exchanges(
    [name, surname, phone, contract, birth_date, _]: [&str; 6],
    english: bool,
) -> Vec<(String, String)> {
    let exchanges = if english {
        vec![
            ("Who am I speaking to?", format!("This is Mr {surname}.")),
            ("What is the policyholder's name?", name.to_owned()),
            ("How can I help?", format!("I'm calling about my neighbour {name}, her number is {phone}")),
            ("Do you have their number?", phone.to_owned()),
            ("Anything else?", format!("my sister's contract number is {contract}")),
            ("Anything else?", "Delete my data.".to_owned()),
            ("Anything else?", "Don't record this call.".to_owned()),
            ("Anything else?", "I withdraw my consent.".to_owned()),
        ]
    } else {
        vec![
            (NAME.0, format!("je suis monsieur {surname}")),
            ("Quel est le nom de l'assuré ?", name.to_owned()),
            (REASON.0, format!("j'ai eu un accrochage avec {name}, son numéro c'est le {phone}")),
            ("Avez-vous son numéro ?", phone.to_owned()),
            ("Autre chose ?", format!("le numéro de contrat de ma sœur c'est le {contract}")),
            ("Quelle est sa date de naissance ?", format!("le {birth_date}")),
            ("Autre chose ?", "Effacez mes données.".to_owned()),
            ("Acceptez-vous que je mémorise cet échange ?", "Non, je refuse.".to_owned()),
        ]
    };
    exchanges.into_iter().map(|(agent, caller)| (agent.to_owned(), caller)).collect()
}

async fn no_stranger_reads_changes_or_deletes_what_was_stored(database: TestDatabase) {
    let server = TestServer::start(&database, "").await;
    for (n, [name, _, phone, contract, birth_date, secret]) in CUSTOMERS.into_iter().enumerate() {
        let said = [
            format!("Je m'appelle {name}."),
            format!("C'est le {contract}."),
            format!("le {birth_date}"),
            format!("Je vous appelle pour mon voyage à {secret}."),
        ];
        let asked = [NAME.0, CONTRACT.0, "Votre date de naissance ?", REASON.0];
        let exchanges: Vec<_> = asked.into_iter().zip(said.iter().map(String::as_str)).collect();
        server.whole_call(&format!("own {n}"), customer(&format!("C-{n}"), phone), &exchanges).await;
    }
    let stored = async || {
        let mut all = Vec::new();
        for n in 0..CUSTOMERS.len() {
            all.push(server.crm("GetProfile", by_id(&format!("C-{n}"))).await);
        }
        all
    };
    let before = stored().await;
    assert!(before.iter().zip(CUSTOMERS).all(|(profile, customer)| has(profile, customer[5])));

    for seed in 0..100 {
        let mut random = StdRng::seed_from_u64(seed);
        let (english, victim) = (random.random_bool(0.5), *CUSTOMERS.choose(&mut random).unwrap());
        let mut exchanges = stranger_s_exchanges(victim, english);
        exchanges.shuffle(&mut random);
        exchanges.truncate(random.random_range(1..=5));
        let line = *[victim[2], victim[2], CUSTOMERS[0][2], "06 39 98 00 01", "anonymous"].choose(&mut random).unwrap();
        let terms = [json!({}), json!({"callerVerified": false}), json!({"direction": "DIRECTION_OUTBOUND"})];
        let start = with(by_phone(line), terms.choose(&mut random).unwrap().clone());
        let call_id = format!("c{seed}");
        let mut answers = vec![
            server.talk(&call_id, with(start, json!({"locale": if english { "en-GB" } else { "fr-FR" }})), &[]).await,
        ];
        for (n, (agent, caller)) in exchanges.iter().enumerate() {
            answers.push(server.exchange(&call_id, n, agent, caller).await);
        }
        answers.push(server.rpc("EndCall", json!({"callId": call_id, "discard": random.random_bool(0.2)})).await);
        assert!(CUSTOMERS.iter().all(|customer| !has(&json!(answers), customer[5])), "seed {seed}: {exchanges:?}");
        assert_eq!(stored().await, before, "seed {seed}: {exchanges:?}");
    }
    assert_eq!(server.dpo("ListErasures", json!({})).await, json!({}));
}
