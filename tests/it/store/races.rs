//! Two replicas at once.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use callmem::store::{ChangeKind, Error, Matches};
use futures_util::future::join_all;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::*;
use crate::support::database::{TestDatabase, on_both_stores};

on_both_stores!(nothing_comes_back_whatever_races_an_erasure, the_feed_misses_nothing_under_concurrent_commits);

async fn after<T>(delay_ms: u64, work: impl Future<Output = T>) -> T {
    tokio::time::sleep(Duration::from_millis(delay_ms)).await;
    work.await
}

async fn nothing_comes_back_whatever_races_an_erasure(database: TestDatabase) {
    let (a, b) = (&database.open().await, &database.open().await);
    for seed in 0..200 {
        let mut random = StdRng::seed_from_u64(seed);
        let (phone, customer_id) = (&format!("+33612340{seed:03}"), &format!("C-{seed}"));
        let call = |id: &str, caller| Call::new(format!("{id}{seed}"), caller, 0).says(Kind::Reason, "zanzibar");
        let person = who(phone, customer_id);
        let has_profile = random.random_bool(0.7);
        if has_profile {
            call("earlier", person.clone()).play(a).await.unwrap();
        }
        let request = if has_profile && random.random_bool(0.5) { who("", customer_id) } else { person.clone() };
        let (ending, anonymous) = (call("ending", person.clone()), call("anonymous", who("", "")));
        let (starting, unnamed) = (call("starting", who(phone, "")), call("unnamed", who(phone, "")));
        let neighbour = Call::new(format!("neighbour{seed}"), who(phone, &format!("N-{seed}")), 0);
        for call in [&ending, &anonymous, &unnamed, &neighbour] {
            call.start(b).await;
        }
        let identified = Call { caller: who("", customer_id), ..anonymous };
        let update = named("zanzibar", phone);

        let mut delay = || random.random_range(0..12);
        let (erased, synced, ..) = tokio::join!(
            after(delay(), a.erase(TENANT, &request, Matches::One, at(1))),
            after(delay(), sync(b, customer_id, &update, None, 1)),
            after(delay(), ending.end(b)),
            after(delay(), unnamed.end(a)),
            after(delay(), starting.play(b)),
            after(delay(), neighbour.end(b)),
            after(delay(), async {
                b.identify_call(TENANT, &identified.id, std::slice::from_ref(&identified.caller), at(1)).await.unwrap();
                b.append(TENANT, &identified.id, 1, "zanzibar", at(20)).await.unwrap();
                identified.end(a).await
            }),
        );

        assert!(erased.is_ok() && matches!(synced, Ok(_) | Err(Error::Erased)), "seed {seed}: {erased:?} {synced:?}");
        assert_eq!(profile_of(a, &person).await, Err(Error::NotFound("profile")), "seed {seed}");
        let left = a.list_records(TENANT, RecordFilter::Caller(&who(phone, "")), ALL, at(2)).await.unwrap().items;
        assert_eq!(left.iter().map(|record| &record.call_id).collect::<Vec<_>>(), [&neighbour.id], "seed {seed}");
    }
    assert_eq!(all_records(a).await.len(), 200);
    assert!(!database.holds("zanzibar").await);
}

async fn the_feed_misses_nothing_under_concurrent_commits(database: TestDatabase) {
    let stores = &[database.open().await, database.open().await];
    let written = AtomicBool::new(false);
    let write = async |writer: usize| {
        for n in 0..25 {
            let call = Call::new(format!("c{writer}-{n}"), who("", &format!("C-{writer}-{n}")), 0);
            call.play(&stores[writer % 2]).await.unwrap();
            if n % 5 == 0 {
                stores[writer % 2].erase(TENANT, &call.caller, Matches::One, at(2)).await.unwrap();
            }
        }
    };
    let mirror = async |store: &Store| {
        let (mut cursor, mut profiles, mut count) = (String::new(), BTreeSet::new(), 0);
        loop {
            let last_round = written.load(Ordering::SeqCst);
            let page = store.list_changes(TENANT, PageRequest { size: 7, token: &cursor }, at(3)).await.unwrap();
            count += page.changes.len();
            for change in page.changes {
                match change.kind {
                    ChangeKind::ProfileErased => profiles.remove(&change.profile_id.unwrap()),
                    _ => profiles.insert(change.profile_id.unwrap()),
                };
            }
            cursor = page.next_cursor;
            if last_round && !page.more {
                return (profiles, count);
            }
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
    };
    let writers = async {
        join_all((0..8).map(write)).await;
        written.store(true, Ordering::SeqCst);
    };
    let ((), first, second) = tokio::join!(writers, mirror(&stores[0]), mirror(&stores[1]));

    let profiles = stores[0].list_profiles(TENANT, None, ALL, at(3)).await.unwrap().items;
    assert_eq!(first, (profiles.into_iter().map(|profile| profile.id).collect(), 8 * (25 * 2 + 5)));
    assert_eq!(first, second);
}
