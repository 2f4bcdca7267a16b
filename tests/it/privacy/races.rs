//! Erasure against everything that writes about the same person, on two replicas.

use std::time::Duration;

use futures_util::StreamExt;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::*;
use crate::support::database::on_both_stores;
use crate::support::server::TestServer;

on_both_stores!(nothing_comes_back_and_nobody_else_loses_anything);

const RACES: u64 = 200;

async fn nothing_comes_back_and_nobody_else_loses_anything(database: TestDatabase) {
    // The races keep the replicas as busy as they can be, which must not make them refuse calls.
    let start = || TestServer::start(&database, "limits.busy_percent = 100");
    let replicas = [start().await, start().await];
    futures_util::stream::iter(0..RACES).for_each_concurrent(4, |seed| race(&replicas, seed)).await;
    assert!(!database.holds("Zanzibar").await);
}

async fn race(replicas: &[TestServer; 2], seed: u64) {
    let mut random = StdRng::seed_from_u64(seed);
    let (phone, her, him) = (&format!("+3363998{seed:04}"), &format!("C-{seed}"), &format!("N-{seed}"));
    let [ending, anonymous, neighbour] = &["ending", "anonymous", "neighbour"].map(|name| format!("{name} {seed}"));
    let name = [(NAME.0, "Je m'appelle Martine Zanzibar.")];
    let first = &replicas[random.random_range(0..2)];
    first.preload(him, "Paul Verdier", phone).await;
    if random.random_bool(0.5) {
        first.preload(her, "Martine Zanzibar", phone).await;
    }
    tokio::join!(
        first.talk(ending, customer(her, phone), &name),
        first.talk(anonymous, json!({}), &name),
        first.talk(neighbour, customer(him, phone), &[REASON]),
    );

    // Each runner gets a replica and a head start from the seed.
    let mut runner = || {
        let (replica, delay_ms) = (&replicas[random.random_range(0..2)], random.random_range(0..25));
        async move {
            tokio::time::sleep(Duration::from_millis(delay_ms)).await;
            replica
        }
    };
    let [eraser, ender, identifier, crm, bystander] = [(); 5].map(|()| runner());
    let profile = json!({"customerId": her, "name": "Martine Zanzibar", "phones": [phone]});
    let (_, _, _, (status, synced), his_record) = tokio::join!(
        async { eraser.await.dpo("EraseCaller", customer(her, phone)).await },
        async { ender.await.hang_up(ending).await },
        async {
            let replica = identifier.await;
            replica.rpc("UpdateCall", with(by_id(her), json!({"callId": anonymous}))).await;
            replica.hang_up(anonymous).await
        },
        async {
            crm.await.post("ProfileService/UpdateProfile", json!({"profile": profile, "allowMissing": true})).await
        },
        async { bystander.await.hang_up(neighbour).await },
    );

    assert!(status == 200 || synced["code"] == "failed_precondition", "seed {seed}: {synced}");
    let left = first.crm("GetProfile", by_phone(phone)).await;
    assert_eq!(left["profile"]["customerId"], **him, "seed {seed}");
    assert!(has(&his_record, "remboursement") && left["recentRecords"] == json!([his_record]), "seed {seed}: {left}");
    assert_eq!(first.post("ProfileService/GetProfile", by_id(her)).await.0, 404, "seed {seed}");
}
