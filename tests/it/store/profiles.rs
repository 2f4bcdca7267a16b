//! Profiles: the returning caller, the CRM and retention.

use callmem::profile::{ConsentState, Disclosure, Remember, recognise, render};
use callmem::store::{ChangeKind, Error};

use super::*;
use crate::support::database::{TestDatabase, on_both_stores};

on_both_stores!(
    a_returning_caller_is_met_with_their_history,
    withheld_numbers_never_share_a_profile,
    a_vouched_id_absorbs_its_provisional_profile_only,
    a_stranger_cannot_plant_an_identifier,
    the_crm_outranks_calls_and_never_extends_retention,
    a_merged_profile_answers_to_both_ids,
    lists_are_paged_without_gaps,
    the_policy_decides_who_is_remembered,
    expired_data_is_hidden_and_then_swept,
);

async fn a_returning_caller_is_met_with_their_history(database: TestDatabase) {
    let store = database.open().await;
    let call = |id, minute| Call::new(id, who("06 12 34 56 78", "C-42"), minute).says(Kind::Reason, "remboursement");
    call("c1", 0).says(Kind::Name, "Marie Dupont").says(Kind::Commitment, "rappeler").play(&store).await;
    call("c2", DAY).says(Kind::Identifier, "0047112").play(&store).await;

    let caller = who("0033 6 12 34 56 78", "");
    let candidates = store.candidates(TENANT, &caller, at(2 * DAY)).await.unwrap();
    let facts = [Fact::new(Kind::Identifier, "0047112", Source::Caller)];
    let recognised = recognise(&Policy::default(), &caller, false, &candidates, &facts);
    let lines = render(
        &candidates,
        &recognised,
        &callmem::speech::Locale::parse("en").unwrap(),
        &at(2 * DAY).in_tz("Europe/Paris").unwrap(),
    );
    let expected = [
        "Name: Marie Dupont",
        "Customer id: C-42",
        "Earlier calls: 2, of which 2 this month",
        "Call of Wednesday, March 11, 2026 (yesterday): remboursement",
        "Open follow-up (the caller's): rappeler",
        "Phone: +33612345678",
        "Reference: 0047112",
        "Call of Tuesday, March 10, 2026 (2 days ago): remboursement",
    ];
    assert_eq!(lines, expected);

    let id = &candidates.profiles[0].open_follow_ups[0].id;
    assert_eq!(store.update_follow_up("rival", id, true, at(0)).await, Err(Error::NotFound("follow-up")));
    assert_eq!(store.update_follow_up(TENANT, id, true, at(5)).await.unwrap().closed_at, Some(at(5)));
    assert!(store.profile(TENANT, &who("", "c-42"), at(6)).await.unwrap().open_follow_ups.is_empty());
}

async fn withheld_numbers_never_share_a_profile(database: TestDatabase) {
    let store = database.open().await;
    for (n, number) in ["anonymous", "anonymous", "+266696687", "+266696687", "0000000000"].into_iter().enumerate() {
        let call = Call::new(format!("c{n}"), who(number, ""), 0).says(Kind::Name, "Marie Dupont");
        assert_eq!(call.play(&store).await.unwrap().profile_id, None);
        assert_eq!(store.candidates(TENANT, &call.caller, at(2)).await, Ok(Default::default()));
    }
}

async fn a_vouched_id_absorbs_its_provisional_profile_only(database: TestDatabase) {
    let store = database.open().await;
    let call = |id, customer_id, name| Call::new(id, who(PHONE, customer_id), 0).says(Kind::Name, name);
    let marie = call("c1", "", "Marie Dupont").play(&store).await.unwrap().profile_id.unwrap();
    let paul = call("c2", "", "Paul Dupont").play(&store).await.unwrap().profile_id.unwrap();
    assert_eq!(call("c3", "", "Dupont").play(&store).await.unwrap().profile_id, None);
    assert_eq!(profile_of(&store, &who(PHONE, "")).await, Err(Error::Ambiguous(2)));

    call("c4", "C-1", "marie dupond").play(&store).await;
    let history = store.profile(TENANT, &Identity::of_profile(marie), at(2)).await.unwrap();
    assert_eq!((history.profile.customer_id.as_deref(), history.profile.call_count), (Some("C-1"), 2));
    assert_eq!(history.records.len(), 2);
    assert!(profile_of(&store, &Identity::of_profile(paul)).await.unwrap().is_provisional());
}

async fn a_stranger_cannot_plant_an_identifier(database: TestDatabase) {
    let store = database.open().await;
    let profile = sync(&store, "C-1", &named("Marie Dupont", PHONE), None, 0).await.unwrap();
    let call = Call::new("c", who(PHONE, ""), 1).says(Kind::Name, "Marie Dupont").says(Kind::Identifier, "999111");
    assert_eq!(call.play(&store).await.unwrap().profile_id, Some(profile.id));
    let candidates = store.candidates(TENANT, &call.caller, at(5)).await.unwrap();
    assert_eq!(recognise(&call.policy, &call.caller, false, &candidates, &call.facts).disclosure, Disclosure::Greeting);
}

async fn the_crm_outranks_calls_and_never_extends_retention(database: TestDatabase) {
    let store = database.open().await;
    let facts = Some(vec![Fact::new(Kind::Postcode, "75011", Source::Host)]);
    let update = ProfileUpdate { facts, ..named("Marie Dupond", "+33 (0)6.12.34.56.78") };
    let first = sync(&store, "C-1", &update, None, 0).await.unwrap();
    assert_eq!(first.phones, [PHONE]);
    assert_eq!(sync(&store, "C-1", &update, Some(&first.etag()), 5).await.as_ref(), Ok(&first));

    Call::new("c", who(PHONE, "C-1"), 9)
        .says(Kind::Name, "Marie Dupont")
        .says(Kind::Postcode, "75012")
        .play(&store)
        .await;
    let moved = ProfileUpdate { phones: Some(vec!["0698765432".into()]), ..ProfileUpdate::default() };
    assert_eq!(sync(&store, "C-1", &moved, Some(&first.etag()), DAY).await, Err(Error::StaleEtag));
    let last = sync(&store, "C-1", &moved, None, DAY).await.unwrap();
    assert_eq!((last.name, last.facts, last.expires_at), (first.name, first.facts, at(10 + 180 * DAY)));
    assert_eq!(profile_of(&store, &who(PHONE, "")).await, Err(Error::NotFound("profile")));

    let taken = ProfileUpdate { customer_id: Some("C-1".into()), ..ProfileUpdate::default() };
    assert_eq!(sync(&store, "C-2", &taken, None, DAY).await, Err(Error::CustomerIdTaken));
    assert!(matches!(sync(&store, "C-2", &named("Paul", "12"), None, DAY).await, Err(Error::Invalid(_))));
}

async fn a_merged_profile_answers_to_both_ids(database: TestDatabase) {
    let store = database.open().await;
    let source = Call::new("c1", who(PHONE, "C-1"), 0).play(&store).await.unwrap().profile_id.unwrap();
    let target = Call::new("c2", who("", "C-2"), 0).play(&store).await.unwrap().profile_id.unwrap();
    let merged = store.merge_profiles(TENANT, &source, &target, at(5)).await.unwrap();
    assert_eq!(store.merge_profiles(TENANT, &source, &target, at(6)).await.as_ref(), Ok(&merged));
    assert_eq!((merged.call_count, merged.customer_id.as_deref()), (2, Some("C-2")));
    assert_eq!(profile_of(&store, &who("", "C-1")).await, Ok(merged));
    assert!(all_records(&store).await.iter().all(|record| record.profile_id.as_ref() == Some(&target)));
    let changes = store.list_changes(TENANT, ALL, at(7)).await.unwrap().changes;
    assert!(changes.iter().any(|change| change.merged_into.as_ref() == Some(&target)));
}

async fn lists_are_paged_without_gaps(database: TestDatabase) {
    let store = database.open().await;
    for n in 0..5 {
        Call::new(format!("c{n}"), who(PHONE, &format!("C-{n}")), n / 2).play(&store).await;
    }
    let number = who(PHONE, "");
    for caller in [None, Some(&number)] {
        let (mut profiles, mut records) = (Vec::new(), Vec::new());
        let mut tokens = Some((String::new(), String::new()));
        while let Some((of_profiles, of_records)) = &tokens {
            let filter = caller.map_or(RecordFilter::All, RecordFilter::Caller);
            let a =
                store.list_profiles(TENANT, caller, PageRequest { size: 2, token: of_profiles }, at(9)).await.unwrap();
            let b =
                store.list_records(TENANT, filter, PageRequest { size: 2, token: of_records }, at(9)).await.unwrap();
            profiles.extend(a.items);
            records.extend(b.items);
            tokens = a.next_token.zip(b.next_token);
        }
        assert_eq!((profiles.len(), records.len()), (5, 5));
        assert_eq!(profiles, store.list_profiles(TENANT, None, ALL, at(9)).await.unwrap().items);
        assert_eq!(records, all_records(&store).await);
    }
    let forged = PageRequest { size: 0, token: "what" };
    assert!(matches!(store.list_profiles(TENANT, None, forged, at(9)).await, Err(Error::Invalid(_))));
}

async fn the_policy_decides_who_is_remembered(database: TestDatabase) {
    let store = database.open().await;
    for (id, remember, state, kept) in [
        ("never", Remember::Never, ConsentState::Granted, false),
        ("not asked", Remember::WithConsent, ConsentState::Unknown, false),
        ("agrees", Remember::WithConsent, ConsentState::Granted, true),
        ("agreed before", Remember::WithConsent, ConsentState::Unknown, true),
    ] {
        let mut call = Call::new(id, who(PHONE, "C-1"), 0);
        (call.policy.remember, call.consent.state) = (remember, state);
        assert_eq!(call.play(&store).await.is_some(), kept, "{id}");
    }
}

async fn expired_data_is_hidden_and_then_swept(database: TestDatabase) {
    let store = database.open().await;
    let caller = who(PHONE, "C-1");
    Call::new("c1", caller.clone(), 0).says(Kind::Reason, "zanzibar").play(&store).await;
    Call::new("c2", who("0698765432", ""), 0).says(Kind::Reason, "zanzibar").play(&store).await;
    Call::new("c3", caller.clone(), 100 * DAY).says(Kind::Name, "Quetzal").play(&store).await;
    let sweep = async |day| while !store.sweep(1, at(day * DAY)).await.unwrap().is_empty() {};
    let kinds = async || -> Vec<_> {
        store.list_changes(TENANT, ALL, at(0)).await.unwrap().changes.iter().map(|change| change.kind).collect()
    };

    assert_eq!(store.profile(TENANT, &caller, at(181 * DAY)).await.unwrap().records.len(), 1);
    sweep(181).await;
    assert!(!database.holds("zanzibar").await && database.holds("Quetzal").await);
    assert_eq!(store.call(TENANT, "c3").await, Ok(None));
    assert_eq!(kinds().await, [ChangeKind::RecordExpired; 2]);
    let stale = PageRequest { size: 0, token: "1" };
    assert_eq!(store.list_changes(TENANT, stale, at(0)).await, Err(Error::CursorOutOfRange));

    assert_eq!(store.candidates(TENANT, &caller, at(281 * DAY)).await, Ok(Default::default()));
    sweep(281).await;
    assert!(!database.holds("Quetzal").await);
    assert_eq!(kinds().await, [ChangeKind::RecordExpired, ChangeKind::ProfileExpired]);
}
