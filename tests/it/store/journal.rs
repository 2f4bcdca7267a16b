//! Live calls: their rows, journals and ends.

use callmem::store::{Error, Written};
use futures_util::FutureExt;
use futures_util::future::join_all;

use super::*;
use crate::support::database::{TestDatabase, on_both_stores};

on_both_stores!(
    entries_come_back_in_order_after_any_head,
    one_of_several_writers_at_a_head_wins,
    a_replaced_journal_leaves_no_trace,
    a_call_id_is_one_callers_within_one_tenant,
    ten_simultaneous_ends_make_one_record,
    a_turn_after_a_time_out_continues_the_record,
    each_idle_call_is_claimed_once,
    an_abandoned_request_blocks_nobody,
);

async fn entries_come_back_in_order_after_any_head(database: TestDatabase) {
    let store = database.open().await;
    Call::new("c", who(PHONE, ""), 0).start(&store).await;
    for (head, entry) in [(1, "déjà \0 $1 '"), (2, "")] {
        assert_eq!(store.append(TENANT, "c", head, entry, at(20)).await, Ok(Written::At(head + 1)));
    }
    let restarted = database.open().await;
    for (after, entries) in [(0, &["start []", "déjà \0 $1 '", ""][..]), (2, &[""]), (3, &[])] {
        let journal = restarted.journal(TENANT, "c", after).await.unwrap().unwrap();
        assert_eq!(journal.entries, entries);
        assert_eq!((journal.row.head, journal.row.idle_at), (3, at(20)));
    }
    assert_eq!(store.journal(TENANT, "other", 0).await, Ok(None));
    assert_eq!(store.append(TENANT, "other", 1, "x", at(20)).await, Err(Error::NotFound("call")));
    assert!(matches!(store.call(TENANT, "a\0b").await, Err(Error::Invalid(_))));
}

async fn one_of_several_writers_at_a_head_wins(database: TestDatabase) {
    let stores = [database.open().await, database.open().await];
    Call::new("c", who("", ""), 0).start(&stores[0]).await;
    let writes = join_all((0..8).map(|n| stores[n % 2].append(TENANT, "c", 1, "turn", at(20)))).await;
    assert_eq!(writes.iter().filter(|write| **write == Ok(Written::At(2))).count(), 1);
    assert_eq!(writes.iter().filter(|write| matches!(write, Ok(Written::Refused(row)) if row.head == 2)).count(), 7);
}

async fn a_replaced_journal_leaves_no_trace(database: TestDatabase) {
    let store = database.open().await;
    Call::new("c", who("", ""), 0).start(&store).await;
    store.append(TENANT, "c", 1, "4970 1012 3456", at(20)).await.unwrap();
    assert!(matches!(store.replace(TENANT, "c", 1, "masked", at(20)).await, Ok(Written::Refused(_))));
    assert!(database.holds("4970 1012").await);

    assert_eq!(store.replace(TENANT, "c", 2, "masked", at(20)).await, Ok(Written::At(3)));
    let journal = store.journal(TENANT, "c", 2).await.unwrap().unwrap();
    assert_eq!(journal.entries, ["masked"]);
    assert!(!journal.continues(2) && store.journal(TENANT, "c", 3).await.unwrap().unwrap().continues(3));
    assert!(!database.holds("4970 1012").await);
}

async fn a_call_id_is_one_callers_within_one_tenant(database: TestDatabase) {
    let store = database.open().await;
    let ours = Call::new("c", who(PHONE, "C-1"), 0);
    let theirs = Call { tenant: "rival", ..ours.clone() };
    assert!(matches!(ours.start(&store).await, Started::Created(_)));
    assert!(matches!(ours.start(&store).await, Started::Existing { same_caller: true, .. }));
    let intruder = Call::new("c", who("0698765432", ""), 0);
    assert!(matches!(intruder.start(&store).await, Started::Existing { same_caller: false, .. }));
    assert!(matches!(theirs.start(&store).await, Started::Created(_)));

    let profile_id = ours.end(&store).await.unwrap().profile_id.unwrap();
    assert_eq!(store.live_calls("rival", ALL).await.unwrap().items.len(), 1);
    assert!(store.live_calls(TENANT, ALL).await.unwrap().items.is_empty());
    let everything = Identity { profile_id: Some(profile_id), ..who(PHONE, "C-1") };
    assert_eq!(store.candidates("rival", &everything, at(2)).await, Ok(Default::default()));
    assert_eq!(store.call_record("rival", "c", at(2)).await, Ok(None));
    assert_eq!(store.erase("rival", &everything, Default::default(), at(2)).await.unwrap().0.counts.records, 0);
    assert!(store.call_record(TENANT, "c", at(2)).await.unwrap().is_some());
}

async fn ten_simultaneous_ends_make_one_record(database: TestDatabase) {
    let stores = [database.open().await, database.open().await];
    let store = &stores[0];
    let call = Call { head: Some(2), ..Call::new("c", who(PHONE, "C-1"), 0) };
    call.start(store).await;
    assert!(matches!(call.outcome(store).await, EndOutcome::Behind(row) if row.head == 1));
    store.append(TENANT, "c", 1, "the transcript", at(20)).await.unwrap();

    let records = join_all((0..10).map(|n| call.end(&stores[n % 2]))).await;
    assert_eq!(records, vec![all_records(store).await.pop(); 10]);
    assert_eq!(all_records(store).await.len(), 1);
    assert_eq!(profile_of(store, &call.caller).await.unwrap().call_count, 1);
    let late = store.append(TENANT, "c", 3, "late", at(30)).await;
    assert!(matches!(late, Ok(Written::Refused(row)) if row.state == CallState::Ended));
    store.sweep(10, at(2)).await.unwrap();
    assert!(!database.holds("the transcript").await);
}

async fn a_turn_after_a_time_out_continues_the_record(database: TestDatabase) {
    let store = database.open().await;
    let call = Call::new("c", who(PHONE, "C-1"), 0);
    let first =
        Call { idle: true, ..call.clone() }.says(Kind::Reason, "remboursement").says(Kind::Commitment, "rappel");
    let first = first.play(&store).await.unwrap();
    assert_eq!(call.state(&store).await, CallState::Idle);

    let reopened = store.reopen_call(TENANT, "c", at(40), at(30)).await.unwrap();
    assert_eq!((reopened.row.state, reopened.record.as_ref()), (CallState::Live, Some(&first)));
    assert!(store.journal(TENANT, "c", 0).await.unwrap().unwrap().entries.is_empty());
    assert!(matches!(store.append(TENANT, "c", reopened.row.head, "turn", at(40)).await, Ok(Written::At(_))));

    let call = Call { minute: 30, ..call }.says(Kind::Commitment, "rappel").says(Kind::Commitment, "courrier");
    let second = call.end(&store).await.unwrap();
    assert_eq!((&second.id, &second.reason, second.started_at), (&first.id, &first.reason, at(0)));
    let ids: Vec<_> = second.follow_ups.iter().map(|follow_up| follow_up.id.clone()).collect();
    assert_eq!(ids, [1, 2].map(|n| format!("{}.{n}", first.id)));
    assert_eq!(all_records(&store).await, [second]);
    assert_eq!(profile_of(&store, &call.caller).await.unwrap().call_count, 1);
    assert_eq!(store.reopen_call(TENANT, "c", at(60), at(50)).await.unwrap().row.state, CallState::Ended);
}

async fn each_idle_call_is_claimed_once(database: TestDatabase) {
    let stores = [database.open().await, database.open().await];
    for n in 0..20 {
        Call::new(format!("c{n:02}"), who("", ""), 0).start(&stores[0]).await;
    }
    for n in 0..10 {
        stores[0].append(TENANT, &format!("c{n:02}"), 1, "turn", at(30)).await.unwrap();
    }
    let claims = join_all((0..4).map(|n| stores[n % 2].claim_idle_calls(4, at(16), at(15)))).await;
    let mut ids: Vec<_> = claims.into_iter().flat_map(Result::unwrap).map(|call| call.row.call_id).collect();
    ids.sort();
    assert_eq!(ids, (10..20).map(|n| format!("c{n}")).collect::<Vec<_>>());
    assert_eq!(stores[0].claim_idle_calls(50, at(18), at(17)).await.unwrap().len(), 10, "the leases ran out");
    assert_eq!(stores[0].claim_idle_calls(50, at(31), at(30)).await.unwrap().len(), 20);
}

async fn an_abandoned_request_blocks_nobody(database: TestDatabase) {
    let store = database.open().await;
    for polls in 0..30 {
        let call = Call::new(format!("c{polls}"), who(PHONE, "C-1"), 0);
        let mut abandoned = Box::pin(call.play(&store));
        for _ in 0..polls {
            if (&mut abandoned).now_or_never().is_some() {
                break;
            }
            tokio::time::sleep(std::time::Duration::from_millis(1)).await;
        }
        drop(abandoned);
        call.play(&store).await.unwrap();
    }
    assert_eq!(profile_of(&store, &who("", "C-1")).await.unwrap().call_count, 30);
}
