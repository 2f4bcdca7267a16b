//! Opening a store, API keys, the access log and circuit breakers.

use callmem::store::{Error, Options, Scope};
use futures_util::future::join_all;

use super::*;
use crate::support::database::{TestDatabase, on_both_stores};

on_both_stores!(
    a_newer_schema_is_refused,
    a_hash_key_kept_outside_must_be_given_again,
    keys_are_stored_as_hashes,
    accesses_are_logged_for_a_year,
    one_replica_gets_the_probe,
);

#[tokio::test]
async fn replicas_may_start_together() {
    let database = TestDatabase::postgres().await;
    let stores = join_all((0..4).map(|_| database.open())).await;
    Call::new("c", who(PHONE, "C-1"), 0).play(&stores[0]).await;
    for store in &stores {
        assert_eq!(profile_of(store, &who(PHONE, "")).await.unwrap().call_count, 1);
    }
}

#[tokio::test]
async fn a_server_that_hangs_up_is_unavailable() {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("postgres://user:hunter2@{}/db", listener.local_addr().unwrap());
    let (opened, ()) = tokio::join!(Store::postgres(&url), async { drop(listener.accept().await) });
    let error = opened.unwrap_err();
    assert!(error.is_unavailable() && !error.to_string().contains("hunter2"), "{error}");
}

async fn a_newer_schema_is_refused(database: TestDatabase) {
    database.open().await.ping().await.unwrap();
    database.execute("INSERT INTO migrations (version) VALUES (999)").await;
    let opened = Store::open(&database.location(), &Options::default()).await;
    assert!(matches!(opened, Err(Error::Setup(message)) if message.contains("999")));
}

async fn a_hash_key_kept_outside_must_be_given_again(database: TestDatabase) {
    let open = async |key: Option<String>| {
        Store::open(&database.location(), &Options { hash_key: key, ..Options::default() }).await.map(drop)
    };
    assert_eq!(open(Some("k".repeat(32))).await, Ok(()));
    assert!(!database.holds(&"k".repeat(32)).await);
    for wrong in [None, Some("short".to_owned()), Some("x".repeat(32))] {
        assert!(matches!(open(wrong).await, Err(Error::Setup(_))));
    }
    assert_eq!(open(Some("k".repeat(32) + "\n")).await, Ok(()));
}

async fn keys_are_stored_as_hashes(database: TestDatabase) {
    let store = database.open().await;
    let (key, secret) = store.create_key(TENANT, "crm", &[Scope::Profiles, Scope::Privacy], at(0)).await.unwrap();
    assert_eq!(store.list_keys().await, Ok(vec![key.clone()]));
    assert!(!database.holds(&secret).await);
    let revoked = store.revoke_key(&key.id, at(1)).await.unwrap();
    assert_eq!(revoked.revoked_at, Some(at(1)));
    assert_eq!(store.list_keys().await, Ok(vec![revoked]));
}

async fn accesses_are_logged_for_a_year(database: TestDatabase) {
    let store = database.open().await;
    store.log_access(TENANT, "key", "ListProfiles", &["p1".into(), "p2".into()], at(0)).await.unwrap();
    store.log_access(TENANT, "key", "EraseCaller", &[], at(2 * DAY)).await.unwrap();
    assert_eq!(store.list_accesses(TENANT, Some("p2"), ALL).await.unwrap().items.len(), 1);
    assert!(store.list_accesses("rival", None, ALL).await.unwrap().items.is_empty());
    assert_eq!(store.sweep(10, at(366 * DAY)).await.unwrap().log_entries, 2);
    let left = store.list_accesses(TENANT, None, ALL).await.unwrap().items;
    assert_eq!(
        left.iter().map(|access| (&*access.action, &access.profile_id)).collect::<Vec<_>>(),
        [("EraseCaller", &None)]
    );
}

async fn one_replica_gets_the_probe(database: TestDatabase) {
    let stores = [database.open().await, database.open().await];
    stores[0].open_breaker("openai", at(5)).await.unwrap();
    assert_eq!(stores[1].breaker("openai").await.unwrap().unwrap().open_until, at(5));
    for (minute, winners) in [(4, 0), (5, 1), (6, 0), (7, 1)] {
        let claims = join_all((0..6).map(|n| stores[n % 2].claim_probe("openai", at(minute + 2), at(minute)))).await;
        assert_eq!(claims.into_iter().filter(|claim| *claim == Ok(true)).count(), winners, "minute {minute}");
    }
    stores[1].close_breaker("openai").await.unwrap();
    assert_eq!(stores[0].breaker("openai").await, Ok(None));
}
