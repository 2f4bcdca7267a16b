//! The circuit breaker, alone and shared.

use std::sync::Arc;
use std::time::Duration;

use callmem::llm::settings::{BreakerSettings, ProviderSettings};
use callmem::llm::{Api, BreakerState, BreakerStore, StoreResult};
use futures_util::future::join_all;
use jiff::Timestamp;
use parking_lot::Mutex;

use super::{Rig, count, eventually};
use crate::support::providers::{Script, StandIn};

/// The first provider's breaker. The others stay closed.
#[derive(Default)]
struct Board {
    until: Mutex<Option<Timestamp>>,
    stalled: bool,
}

impl BreakerStore for Board {
    async fn read(&self, provider: &str) -> StoreResult<Option<Timestamp>> {
        if self.stalled {
            std::future::pending::<()>().await;
        }
        Ok(self.until.lock().filter(|_| provider == "m0"))
    }

    async fn open_until(&self, _: &str, until: Timestamp) -> StoreResult<()> {
        *self.until.lock() = Some(until);
        Ok(())
    }

    async fn claim_probe(&self, _: &str, until: Timestamp) -> StoreResult<bool> {
        let mut time = self.until.lock();
        Ok(time.as_mut().filter(|time| !self.stalled && **time <= Timestamp::now()).map(|time| *time = until).is_some())
    }

    async fn close(&self, _: &str) -> StoreResult<()> {
        *self.until.lock() = None;
        Ok(())
    }
}

async fn outage() -> (StandIn, StandIn, [ProviderSettings; 2]) {
    let (down, fallback) = (StandIn::start(Api::Openai).await, StandIn::start(Api::Mistral).await);
    down.otherwise(|_| Script::fail(503));
    let breaker = BreakerSettings { failures: count(3), open_ms: count(1500) };
    let settings = [ProviderSettings { breaker, ..down.settings() }, fallback.settings()];
    (down, fallback, settings)
}

fn replica(settings: &[ProviderSettings; 2], board: &Arc<Board>) -> Arc<Rig> {
    let rig = Arc::new(Rig::new(settings.clone()));
    let (shared, board) = (Arc::clone(&rig), Arc::clone(board));
    tokio::spawn(async move { shared.gateway.share_breakers(&*board).await });
    rig
}

fn state(rig: &Rig) -> BreakerState {
    rig.gateway.breakers().next().unwrap().1
}

async fn answer_all(rigs: &[&Rig], callers: usize) {
    let replies = join_all(rigs.iter().cycle().take(callers).map(|rig| rig.ask())).await;
    assert!(replies.into_iter().all(|reply| reply.unwrap().text == "Hello there."));
}

#[tokio::test]
async fn with_200_callers_a_provider_that_is_down_sees_only_probes() {
    let (down, _fallback, settings) = outage().await;
    let rig = Rig::new(settings);
    answer_all(&[&rig], 200).await;
    let before = down.seen().len();
    for probes in 1..=2 {
        eventually(|| state(&rig) == BreakerState::HalfOpen).await;
        answer_all(&[&rig], 200).await;
        assert_eq!(down.seen().len(), before + probes);
    }
    down.then(Script::say("Back."));
    eventually(|| state(&rig) == BreakerState::HalfOpen).await;
    assert_eq!((&*rig.ask().await.unwrap().text, state(&rig)), ("Back.", BreakerState::Closed));
}

#[tokio::test]
async fn replicas_open_together_send_one_probe_and_close_together() {
    let ((down, _fallback, settings), board) = (outage().await, Arc::default());
    let (first, second) = (replica(&settings, &board), replica(&settings, &board));
    answer_all(&[&first], 1).await;
    eventually(|| state(&second) == BreakerState::Open).await;
    down.otherwise(|_| Script { delay: Duration::from_secs(1), ..Script::say("Hello there.") });
    eventually(|| [&first, &second].iter().all(|rig| state(rig) == BreakerState::HalfOpen)).await;
    let both = [&*first, &*second];
    answer_all(&both, 2).await;
    assert_eq!(down.seen().len(), 3, "no probe goes before it is claimed");
    answer_all(&both, 20).await;
    assert_eq!(down.seen().len(), 4);
    eventually(|| both.iter().all(|rig| state(rig) == BreakerState::Closed)).await;
}

#[tokio::test]
async fn a_stalled_store_holds_up_neither_turns_nor_recovery() {
    let (down, _fallback, settings) = outage().await;
    let rig = replica(&settings, &Arc::new(Board { stalled: true, ..Board::default() }));
    answer_all(&[&rig], 1).await;
    assert_eq!(state(&rig), BreakerState::Open);
    down.then(Script::say("Back."));
    tokio::time::sleep(Duration::from_millis(3100)).await;
    assert_eq!(rig.ask().await.unwrap().text, "Back.");
}
