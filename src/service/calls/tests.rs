//! Tests of the write path. The clock is paused, and a script delays or fails the writes to a real SQLite store.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::time::{Instant, sleep};

use super::journal_format::Batch;
use super::journal_writer::WriteLimits;
use super::journal_writer::sink::{JournalSink, JournalWrite};
use super::*;
use crate::call::{Message, Role};
use crate::config::{self, Config, Settings};
use crate::llm::Gateway;
use crate::service::admission::Admission;
use crate::service::{Error, Result};
use crate::store::{self, Started, Store, Written};
use crate::telemetry::{Exporters, Telemetry};

const NO_LIMITS: WriteLimits = WriteLimits { backlog_entries: usize::MAX, writes_per_snapshot: u64::MAX };
const SLOW: Duration = Duration::from_secs(10);

/// What happens to one write.
#[derive(Clone, Copy)]
enum Fault {
    /// It reaches the store after `SLOW`.
    Delay,
    /// It fails without reaching the store.
    LoseRequest,
    /// It commits, and then reports a failure.
    LoseResponse,
}

/// Applies the scripted faults to the next writes, in order. Later writes go straight to the store.
struct ScriptedStore {
    store: Store,
    script: Mutex<VecDeque<Fault>>,
}

impl ScriptedStore {
    async fn run<T>(&self, write: BoxFuture<'_, store::Result<T>>) -> store::Result<T> {
        let lost = Err(store::Error::Unavailable("the connection was lost".into()));
        let fault = self.script.lock().pop_front();
        match fault {
            None => write.await,
            Some(Fault::Delay) => sleep(SLOW).then(|()| write).await,
            Some(Fault::LoseRequest) => lost,
            Some(Fault::LoseResponse) => write.await.and(lost),
        }
    }
}

impl JournalSink for ScriptedStore {
    fn create<'a>(
        &'a self,
        tenant: &'a str,
        call: store::NewCall<'a>,
        now: Timestamp,
    ) -> BoxFuture<'a, store::Result<Started>> {
        self.run(self.store.create(tenant, call, now)).boxed()
    }

    fn write<'a>(&'a self, write: JournalWrite<'a>) -> BoxFuture<'a, store::Result<Written>> {
        self.run(self.store.write(write)).boxed()
    }
}

/// One replica's write path, serving one call.
struct Replica {
    config: Arc<Config>,
    scripted: Arc<ScriptedStore>,
    writer: JournalWriter,
    committer: Committer,
    key: CallKey,
    directory: Arc<tempfile::TempDir>,
}

impl Replica {
    async fn new(limits: WriteLimits) -> Self {
        let directory = Arc::new(tempfile::tempdir().unwrap());
        Self::on(Store::sqlite(directory.path()).await.unwrap(), directory, limits)
    }

    fn on(store: Store, directory: Arc<tempfile::TempDir>, limits: WriteLimits) -> Self {
        let config = Arc::new(Settings::default().check().unwrap());
        let gateway = Arc::new(Gateway::new(&config.providers, |_| None).unwrap());
        let telemetry = CallTelemetry::new(Arc::new(Telemetry::new(Exporters::default(), gateway)), false);
        let scripted = Arc::new(ScriptedStore { store: store.clone(), script: Mutex::default() });
        let writer = JournalWriter::with_sink(scripted.clone(), limits, store.clone(), telemetry);
        let (loader, admission) = (Loader::new(config.clone(), store), Arc::new(Admission::new(config.clone())));
        let committer = Committer::new(config.clone(), Arc::default(), loader, writer.clone(), admission);
        Self { config, scripted, writer, committer, key: CallKey::new(config::DEFAULT, "call"), directory }
    }

    /// Another replica on the same store.
    fn peer(&self) -> Self {
        Self::on(self.scripted.store.clone(), self.directory.clone(), NO_LIMITS)
    }

    fn script(&self, faults: &[Fault]) {
        self.scripted.script.lock().extend(faults);
    }

    async fn start(&self) -> bool {
        let agent = self.config.agent_or_default(config::DEFAULT).clone();
        let live = LiveCall::start(agent, &NewCall::default(), Timestamp::now()).unwrap();
        self.committer.lock(&self.key).await.insert(Box::new(live));
        self.commit(|_| Ok(())).await.unwrap()
    }

    /// Commits a change as a turn does, and returns whether it is durable.
    async fn commit(&self, change: impl FnMut(&mut LiveCall) -> Result<()>) -> Result<bool> {
        let mut lock = self.committer.lock(&self.key).await;
        let ((), durable) =
            self.committer.commit(&mut lock, WritePolicy::for_turn(&self.config.limits), change).await?;
        Ok(durable)
    }

    async fn say(&self, text: &str) -> Result<bool> {
        self.commit(|live| live.ingest(vec![Message::new(Role::Caller, text).with_id(text)].into()).map(drop)).await
    }

    async fn wait_for_writes(&self) {
        self.writer.drain(10 * SLOW).await;
    }

    async fn journal(&self) -> store::Journal {
        self.scripted.store.journal(&self.key.tenant, &self.key.call_id, 0).await.unwrap().unwrap()
    }

    /// The call as another replica would load it.
    async fn stored(&self) -> LiveCall {
        LiveCall::from_journal(&self.config, self.journal().await, None).unwrap()
    }

    async fn stored_texts(&self) -> Vec<String> {
        self.stored().await.call().messages().map(|message| message.text.to_string()).collect()
    }
}

async fn started(limits: WriteLimits) -> Replica {
    let replica = Replica::new(limits).await;
    assert!(replica.start().await);
    replica
}

#[tokio::test(start_paused = true)]
async fn a_slow_write_answers_at_the_deadline_and_is_finished_later() {
    let replica = started(NO_LIMITS).await;
    replica.script(&[Fault::Delay]);
    let began = Instant::now();
    assert!(!replica.say("apples").await.unwrap());
    assert_eq!(began.elapsed(), replica.config.limits.write_deadline());
    assert!(!replica.say("pears").await.unwrap());
    assert!(!replica.say("plums").await.unwrap());
    assert!(replica.stored_texts().await.is_empty());

    replica.wait_for_writes().await;
    assert_eq!(replica.stored_texts().await, ["apples", "pears", "plums"]);
    // The start, the slow write, and one write for the two turns that queued behind it.
    assert_eq!(replica.journal().await.entries.len(), 3);
    assert!(replica.say("figs").await.unwrap());
}

#[tokio::test(start_paused = true)]
async fn a_change_that_loses_a_race_is_applied_again_after_the_winners() {
    let loser = started(NO_LIMITS).await;
    assert!(loser.peer().say("apples").await.unwrap());
    let mut message_counts = Vec::new();
    let say = |live: &mut LiveCall| {
        message_counts.push(live.call().messages().len());
        live.ingest(vec![Message::new(Role::Caller, "pears")].into()).map(drop)
    };
    assert!(loser.commit(say).await.unwrap());
    assert_eq!(message_counts, [0, 1]);
    assert_eq!(loser.stored_texts().await, ["apples", "pears"]);
}

#[tokio::test(start_paused = true)]
async fn a_slow_write_that_loses_a_race_keeps_its_turn_and_its_callers_context() {
    let loser = started(NO_LIMITS).await;
    loser.script(&[Fault::Delay]);
    assert!(!loser.say("pears").await.unwrap());
    let change = CallChange { metadata: [("queue".into(), "sales".into())].into(), ..CallChange::default() };
    assert!(!loser.commit(|live| live.apply_change(&change)).await.unwrap());
    assert!(loser.peer().say("apples").await.unwrap());

    loser.wait_for_writes().await;
    assert_eq!(loser.stored_texts().await, ["apples", "pears"]);
    assert_eq!(loser.stored().await.caller().metadata, change.metadata);
}

#[tokio::test(start_paused = true)]
async fn a_write_that_reported_a_failure_is_stored_exactly_once() {
    for fault in [Fault::LoseRequest, Fault::LoseResponse] {
        let replica = Replica::new(NO_LIMITS).await;
        replica.script(&[fault]);
        // The first retry comes before a turn's deadline.
        assert!(replica.start().await);
        replica.script(&[fault]);
        assert!(replica.say("apples").await.unwrap());
        assert_eq!(replica.stored_texts().await, ["apples"]);
        assert_eq!(replica.journal().await.entries.len(), 2);
        // The retry has recognised its own batch, and has not taken it for another replica's.
        assert!(!replica.committer.lock(&replica.key).await.loaded().unwrap().is_shared());
    }
}

#[tokio::test(start_paused = true)]
async fn a_full_backlog_refuses_turns_until_the_store_catches_up() {
    // Each of these turns journals its message, and what was understood of it.
    let replica = started(WriteLimits { backlog_entries: 6, ..NO_LIMITS }).await;
    replica.script(&[Fault::Delay]);
    for text in ["apples", "pears", "plums"] {
        assert!(!replica.say(text).await.unwrap());
    }
    assert!(matches!(replica.say("figs").await, Err(Error::Store(store::Error::Unavailable(_)))));

    replica.wait_for_writes().await;
    assert!(replica.say("limes").await.unwrap());
    assert_eq!(replica.stored_texts().await, ["apples", "pears", "plums", "limes"]);
}

#[tokio::test(start_paused = true)]
async fn a_periodic_snapshot_replaces_the_journal_and_loses_nothing() {
    let replica = started(WriteLimits { writes_per_snapshot: 3, ..NO_LIMITS }).await;
    let texts = ["apples", "pears", "plums", "figs", "limes", "dates"];
    let mut journal_lengths = Vec::new();
    for text in texts {
        assert!(replica.say(text).await.unwrap());
        journal_lengths.push(replica.journal().await.entries.len());
    }
    assert_eq!(journal_lengths, [2, 3, 1, 2, 3, 1]);
    assert_eq!(replica.stored_texts().await, texts);
    assert!(Batch::decode(&replica.journal().await.entries[0]).unwrap().caller.is_some());
}
