//! Faults on real processes, while turns flow. After each, no durable turn is lost or doubled, every call has one
//! record, and prompts are those of an undisturbed run.
//!
//! `scripts/faults` runs the full form: longer outages, more rounds, and the tests that need to mount a disk.

#[cfg(target_os = "linux")]
mod bounds;
mod limits;
mod postgres;
mod replicas;
mod traffic;

use std::time::Duration;

use callmem::store::Location;
use postgres::{Bouncer, Postgres, SmallDisk};
use replicas::{Replicas, Routing};
use traffic::Traffic;

fn is_full_form() -> bool {
    std::env::var_os("CALLMEM_TEST_FULL_FAULTS").is_some()
}

fn rounds() -> std::ops::Range<usize> {
    0..if is_full_form() { 6 } else { 2 }
}

/// Lets an outage last, and returns once it is known that turns are answered all through it.
async fn outage(traffic: &Traffic) {
    tokio::time::sleep(Duration::from_secs(if is_full_form() { 10 } else { 1 })).await;
    traffic.answered_without_the_store().await;
}

/// Waits for something that is bound to happen, however slow the machine.
async fn eventually(what: &str, mut has_happened: impl AsyncFnMut() -> bool) {
    let wait = async {
        while !has_happened().await {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(90), wait).await.unwrap_or_else(|_| panic!("never saw {what}"));
}

async fn kill_in_turn(location: &Location, count: usize) {
    let replicas = Replicas::start(location, count, Routing::ByCall);
    let traffic = Traffic::start(&replicas).await;
    for round in rounds() {
        traffic.flows().await;
        replicas.kill_and_restart(round % count);
    }
    traffic.finish().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_killed_replica_loses_no_durable_turn() {
    let postgres = Postgres::start();
    kill_in_turn(&postgres.location(), 2).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_killed_server_on_the_embedded_store_loses_no_durable_turn() {
    let directory = tempfile::tempdir().unwrap();
    kill_in_turn(&Location::Sqlite(directory.path().to_owned()), 1).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn turns_are_answered_while_postgres_is_frozen() {
    let postgres = Postgres::start();
    let replicas = Replicas::start(&postgres.location(), 1, Routing::ByCall);
    let traffic = Traffic::start(&replicas).await;
    traffic.flows().await;
    postgres.signal("STOP");
    outage(&traffic).await;
    assert_eq!(replicas.readiness(0).await, (200, "ready, but the store does not answer\n".to_owned()));
    postgres.signal("CONT");
    traffic.finish().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn turns_are_answered_while_postgres_is_stopped_or_has_crashed() {
    let mut postgres = Postgres::start();
    let replicas = Replicas::start(&postgres.location(), 2, Routing::ByCall);
    let traffic = Traffic::start(&replicas).await;
    for mode in ["fast", "immediate"] {
        traffic.flows().await;
        postgres.stop(mode);
        outage(&traffic).await;
        postgres.resume();
    }
    traffic.finish().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn two_replicas_behind_round_robin_keep_one_history_through_an_outage() {
    let postgres = Postgres::start();
    let replicas = Replicas::start(&postgres.location(), 2, Routing::RoundRobin);
    let traffic = Traffic::start(&replicas).await;
    traffic.flows().await;
    postgres.signal("STOP");
    outage(&traffic).await;
    postgres.signal("CONT");
    traffic.flows().await;
    replicas.kill_and_restart(0);
    traffic.finish().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_rolling_restart_fails_no_request() {
    let postgres = Postgres::start();
    let replicas = Replicas::start(&postgres.location(), 2, Routing::ByCall);
    let traffic = Traffic::start(&replicas).await;
    for round in rounds() {
        traffic.flows().await;
        replicas.drain_and_restart(round % 2).await;
    }
    assert_eq!(traffic.finish().await.connections_broken, 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn replicas_work_behind_pgbouncer_and_outlive_its_crash() {
    let postgres = Postgres::start();
    let mut bouncer = Bouncer::start(&postgres);
    let replicas = Replicas::start(&bouncer.location(), 2, Routing::RoundRobin);
    let traffic = Traffic::start(&replicas).await;
    traffic.flows().await;
    bouncer.kill();
    outage(&traffic).await;
    bouncer.resume();
    traffic.finish().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn turns_are_answered_while_postgres_reports_a_full_disk() {
    let postgres = Postgres::start();
    let replicas = Replicas::start(&postgres.location(), 1, Routing::ByCall);
    let traffic = Traffic::start(&replicas).await;
    traffic.flows().await;
    let fill = "CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; END';
                CREATE TRIGGER refuse BEFORE INSERT ON journal FOR EACH ROW EXECUTE FUNCTION refuse()";
    postgres.execute(fill).await;
    outage(&traffic).await;
    postgres.execute("DROP TRIGGER refuse ON journal").await;
    traffic.finish().await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "mounts a disk, which needs root: run scripts/faults"]
async fn turns_are_answered_while_the_disk_of_postgres_is_full() {
    let disk = SmallDisk::mount();
    let mut postgres = Postgres::start_in(disk.path());
    let replicas = Replicas::start(&postgres.location(), 1, Routing::ByCall);
    let traffic = Traffic::start(&replicas).await;
    traffic.flows().await;
    disk.fill();
    outage(&traffic).await;
    disk.free();
    // Postgres gives up when it cannot write its log, and is then started again by its supervisor.
    postgres.stop("immediate");
    postgres.resume();
    traffic.finish().await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "mounts a disk, which needs root: run scripts/faults"]
async fn turns_are_answered_while_the_disk_of_the_embedded_store_is_full() {
    let disk = SmallDisk::mount();
    let replicas = Replicas::start(&Location::Sqlite(disk.path().join("data")), 1, Routing::ByCall);
    let traffic = Traffic::start(&replicas).await;
    traffic.flows().await;
    disk.fill();
    outage(&traffic).await;
    disk.free();
    traffic.finish().await;
}
