//! Erasure, objection, restriction and export.

use callmem::profile::{ConsentState, Objection};
use callmem::speech::Owner;
use callmem::store::{ConsentAction, Counts, Error, Identified, Matches, Options, Written};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::*;
use crate::support::database::{TestDatabase, on_both_stores};

on_both_stores!(
    one_request_erases_a_thousand_records_and_nobody_else,
    a_live_call_carries_on_unstored,
    a_shared_number_needs_a_choice,
    a_refusal_outlives_the_erasure,
    restricted_data_is_kept_but_not_used,
    replaying_the_ledger_undoes_a_restore,
);

async fn erase(store: &Store, caller: &Identity, minute: i64) -> Result<Counts> {
    Ok(store.erase(TENANT, caller, Matches::One, at(minute)).await?.0.counts)
}

async fn one_request_erases_a_thousand_records_and_nobody_else(database: TestDatabase) {
    let store = database.open().await;
    for n in 0..1000 {
        let customer_id = if n % 10 == 0 { "C-1" } else { "" };
        Call::new(format!("c{n}"), who(PHONE, customer_id), 0).says(Kind::Reason, "zanzibar").play(&store).await;
    }
    let other = Call::new("other", who("0698765432", "C-2"), 0).play(&store).await.unwrap();
    assert!(matches!(erase(&store, &Identity::default(), 5).await, Err(Error::Invalid(_))));

    let counts = Counts { profiles: 1, records: 1000, live_calls: 0 };
    assert_eq!(store.preview_erasure(TENANT, &who("", "C-1"), Matches::One, at(5)).await.unwrap().counts, counts);
    assert_eq!(erase(&store, &who("", "C-1"), 5).await, Ok(counts));
    assert_eq!(all_records(&store).await, [other]);
    for trace in ["zanzibar", "612345678", "C-1\""] {
        assert!(!database.holds(trace).await, "{trace}");
    }
    assert_eq!(sync(&store, "C-1", &named("Marie", PHONE), None, 6).await, Err(Error::Erased));
    assert_eq!(store.list_erasures(TENANT, Some(&who(PHONE, "")), ALL).await.unwrap().items[0].counts, counts);
}

async fn a_live_call_carries_on_unstored(database: TestDatabase) {
    let store = database.open().await;
    let caller = who(PHONE, "");
    let call = |id, caller| Call::new(id, caller, 0).says(Kind::Reason, "zanzibar");
    let [known, said, late] = [call("known", caller.clone()), call("said", who("", "")), call("late", who("", ""))];
    let mut silent = call("silent", who("", ""));
    silent.facts.push(Fact { owner: Owner::Caller, ..Fact::new(Kind::Phone, PHONE, Source::Caller) });
    for call in [&known, &said, &late, &silent] {
        call.start(&store).await;
    }
    let idle = Call { idle: true, ..call("idle", caller.clone()) };
    idle.play(&store).await.unwrap();
    let identify = async |id| store.identify_call(TENANT, id, std::slice::from_ref(&caller), at(1)).await.unwrap();
    assert_eq!(identify("said").await, Identified::Linked);

    assert_eq!(erase(&store, &caller, 1).await, Ok(Counts { profiles: 0, records: 1, live_calls: 2 }));
    assert_eq!(identify("late").await, Identified::Erased);
    let delayed = call("delayed", caller.clone());
    assert!(matches!(delayed.start(&store).await, Started::Created(row) if row.state == CallState::Erased));
    assert_eq!(store.reopen_call(TENANT, "idle", at(20), at(2)).await.unwrap().row.state, CallState::Erased);
    for head in [1, 2] {
        let write = store.append(TENANT, "known", head, "zanzibar", at(20)).await;
        assert!(matches!(write, Ok(Written::Refused(row)) if row.state == CallState::Erased));
    }
    for call in [&known, &said, &late, &silent, &delayed, &idle] {
        assert_eq!(call.end(&store).await, None, "{}", call.id);
    }
    assert!(!database.holds("zanzibar").await);
    assert!(Call::new("next", caller, 5).play(&store).await.is_some());
}

async fn a_shared_number_needs_a_choice(database: TestDatabase) {
    let store = database.open().await;
    let number = who(PHONE, "");
    let hers = Call::new("c1", who(PHONE, "C-1"), 0).play(&store).await.unwrap();
    let his = Call::new("c2", who(PHONE, "C-2"), 0).play(&store).await.unwrap();
    Call::new("c3", number.clone(), 0).play(&store).await;
    let live = Call::new("c4", who(PHONE, "C-2"), 2);
    live.start(&store).await;

    assert_eq!(erase(&store, &number, 3).await, Err(Error::Ambiguous(2)));
    assert_eq!(store.export(TENANT, &number, Matches::One, at(3)).await, Err(Error::Ambiguous(2)));
    assert_eq!(store.preview_erasure(TENANT, &number, Matches::One, at(3)).await.unwrap().profiles.len(), 2);
    assert_eq!(store.export(TENANT, &number, Matches::All, at(3)).await.unwrap().0.call_records.len(), 3);
    assert_eq!(store.export(TENANT, &who("", "C-1"), Matches::One, at(3)).await.unwrap().0.call_records, [hers]);

    assert_eq!(erase(&store, &who(PHONE, "C-1"), 3).await, Ok(Counts { profiles: 1, records: 2, live_calls: 0 }));
    assert_eq!(erase(&store, &who(PHONE, "C-1"), 3).await, Ok(Counts::default()));
    let next = live.end(&store).await.unwrap();
    assert_eq!(all_records(&store).await, [next, his]);
}

async fn a_refusal_outlives_the_erasure(database: TestDatabase) {
    let store = database.open().await;
    let caller = who(PHONE, "C-1");
    Call::new("c1", caller.clone(), 0).says(Kind::Name, "Quetzal").play(&store).await.unwrap();
    let mut refusing = Call::new("c2", caller.clone(), 5);
    refusing.consent.state = ConsentState::Refused;
    assert_eq!(refusing.play(&store).await, None);
    assert!(!database.holds("Quetzal").await);

    erase(&store, &caller, 10).await.unwrap();
    let objection = store.candidates(TENANT, &who(PHONE, ""), at(15)).await.unwrap().objection;
    assert_eq!(objection, Some(Objection::Refused));
    assert_eq!(Call::new("c3", caller.clone(), 15).play(&store).await, None);

    let grant = ConsentAction::Grant { notice_version: None };
    store.update_consent(TENANT, &caller, &grant, Matches::One, at(20)).await.unwrap();
    sync(&store, "C-1", &named("Quetzal", PHONE), None, 21).await.unwrap();
    assert!(Call::new("c4", caller, 25).play(&store).await.is_some());
}

async fn restricted_data_is_kept_but_not_used(database: TestDatabase) {
    let store = database.open().await;
    let caller = who(PHONE, "C-1");
    let record = Call::new("c1", caller.clone(), 0).says(Kind::Name, "Quetzal").play(&store).await.unwrap();
    store.update_consent(TENANT, &caller, &ConsentAction::Restrict, Matches::One, at(2)).await.unwrap();

    assert!(store.candidates(TENANT, &who(PHONE, ""), at(3)).await.unwrap().profiles.is_empty());
    assert_eq!(profile_of(&store, &caller).await.unwrap().name, None);
    assert_eq!(Call::new("c2", caller.clone(), 3).play(&store).await, None);
    assert_eq!(sync(&store, "C-1", &named("Paul", PHONE), None, 5).await, Err(Error::Restricted));
    assert!(all_records(&store).await.is_empty());
    assert_eq!(store.export(TENANT, &caller, Matches::One, at(5)).await.unwrap().0.call_records.len(), 1);

    store.update_consent(TENANT, &caller, &ConsentAction::Unrestrict, Matches::One, at(6)).await.unwrap();
    assert_eq!(all_records(&store).await, [record]);
    assert!(Call::new("c3", who(PHONE, ""), 7).play(&store).await.is_some());
}

/// Two databases with one key and the same calls stand for a database and its backup.
async fn replaying_the_ledger_undoes_a_restore(backup: TestDatabase) {
    let options = Options { hash_key: Some("k".repeat(32)), ..Options::default() };
    let original = TestDatabase::sqlite();
    let store = Store::open(&original.location(), &options).await.unwrap();
    let restored = Store::open(&backup.location(), &options).await.unwrap();
    for store in [&store, &restored] {
        Call::new("c1", who(PHONE, "C-1"), 0).says(Kind::Name, "Quetzal").play(store).await;
        Call::new("c2", who(PHONE, ""), 0).play(store).await;
        Call::new("c3", who(PHONE, "C-2"), 0).play(store).await;
    }
    store.update_consent(TENANT, &who("", "C-1"), &ConsentAction::Refuse, Matches::One, at(5)).await.unwrap();
    let entry = store.list_erasures(TENANT, None, ALL).await.unwrap().items.remove(0);
    Call::new("since", who(PHONE, ""), 9).play(&restored).await.unwrap();

    assert!(matches!(restored.replay_erasure("rival", &entry, at(20)).await, Err(Error::Invalid(_))));
    assert_eq!(restored.replay_erasure(TENANT, &entry, at(20)).await.unwrap().counts, entry.counts);
    assert_eq!(restored.replay_erasure(TENANT, &entry, at(21)).await.unwrap().counts, Counts::default());
    assert_eq!(restored.list_erasures(TENANT, None, ALL).await.unwrap().items, [entry]);
    assert_eq!(all_records(&restored).await.iter().map(|record| &record.call_id).collect::<Vec<_>>(), ["since", "c3"]);
    assert!(!backup.holds("Quetzal").await);
    assert_eq!(Call::new("again", who("", "C-1"), 30).play(&restored).await, None);
}

/// SQLite moves rows between pages as they fill and empty. Older versions leave copies in the space between them.
#[tokio::test]
async fn no_byte_of_an_erased_caller_survives_in_sqlite() {
    let database = TestDatabase::sqlite();
    let store = database.open().await;
    let mut random = StdRng::seed_from_u64(1);
    let start = async |n: u32| Call::new(format!("c{n}"), who("", &format!("C-{n}")), 0).start(&store).await;
    let mut live: Vec<(u32, u64)> = (0..30).map(|n| (n, 1)).collect();
    for (n, _) in &live {
        start(*n).await;
    }
    for next in 30..150 {
        for _ in 0..30 {
            let (n, head) = &mut live[random.random_range(0..30)];
            let words = format!("<word {n}>").repeat(random.random_range(2..50));
            store.append(TENANT, &format!("c{n}"), *head, &words, at(20)).await.unwrap();
            *head += 1;
        }
        let (n, _) = std::mem::replace(&mut live[random.random_range(0..30)], (next, 1));
        start(next).await;
        erase(&store, &who("", &format!("C-{n}")), 5).await.unwrap();
        assert!(!database.holds(&format!("<word {n}>")).await, "caller {n}");
    }
}
