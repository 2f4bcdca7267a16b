//! The only layer that orchestrates: it keeps live calls in memory, journals them, ends them, and serves profiles and
//! erasure. It knows no wire format.

mod account;
mod admission;
mod answering;
mod asked;
mod cache;
mod calls;
mod desk;
mod ending;
mod error;
mod inspection;
mod jobs;
mod keys;
mod live;
mod loading;
mod notice;
mod observing;
mod outcomes;
mod party;
mod past;
mod privacy;
mod profiles;
mod reported;
mod session;
mod sweeper;
mod writer;

use std::sync::Arc;

pub use admission::Traffic;
pub use answering::{Answer, Conclusion, Generation, Question, Relayed, Replying, Response};
pub(crate) use answering::{Completion, Mode};
pub use calls::{Answered, CallChange, CallView, NewCall, Standing};
pub use desk::Desk;
pub use ending::Hangup;
pub use error::{Error, Result};
pub use inspection::Inspection;
pub use keys::Keyring;
pub use live::Loss;
pub use party::{AnsweredBy, Party};
pub use privacy::UNREACHED_COPIES;
pub use profiles::ProfileWrite;
pub use reported::Report;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::config::Config;
use crate::llm::Gateway;
use crate::llm::settings::SettingsError;
use crate::store::Store;
use crate::telemetry::{Exporters, Telemetry};

/// A handle on the service. Clones share everything.
#[derive(Clone)]
pub struct Service {
    config: Arc<Config>,
    store: Store,
    gateway: Arc<Gateway>,
    telemetry: Arc<Telemetry>,
    /// Bounds the light model's jobs.
    job_slots: Arc<tokio::sync::Semaphore>,
    calls: Arc<cache::Cache>,
    pressure: Arc<admission::Pressure>,
    /// Writes that outlived their requests, which a shutdown waits for.
    writes: TaskTracker,
    stopping: CancellationToken,
}

impl Service {
    /// Starts the service and its sweeper. The tokenizer and the languages are loaded when this returns.
    pub async fn start(config: Config, store: Store) -> Result<Self, SettingsError> {
        Self::start_exporting(config, store, Exporters::default()).await
    }

    /// The same, with its traces and metrics pushed to a collector.
    pub async fn start_exporting(config: Config, store: Store, exporters: Exporters) -> Result<Self, SettingsError> {
        let gateway = Arc::new(Gateway::new(&config.providers, |name| std::env::var(name).ok())?);
        let warm_ups = [crate::tokens::warm_up, crate::speech::warm_up].map(tokio::task::spawn_blocking);
        futures_util::future::join_all(warm_ups).await;
        config.embeddings.load_in_background();
        let service = Self {
            job_slots: Arc::new(tokio::sync::Semaphore::new(config.limits.jobs)),
            config: Arc::new(config),
            store,
            telemetry: Arc::new(Telemetry::new(exporters, gateway.clone())),
            gateway,
            calls: Arc::default(),
            pressure: Arc::default(),
            writes: TaskTracker::new(),
            stopping: CancellationToken::new(),
        };
        tokio::spawn(service.stopping.clone().run_until_cancelled_owned(service.clone().sweep_forever()));
        tokio::spawn(service.stopping.clone().run_until_cancelled_owned(service.clone().evict_forever()));
        tokio::spawn(service.stopping.clone().run_until_cancelled_owned(service.clone().watch_load_forever()));
        tokio::spawn(service.stopping.clone().run_until_cancelled_owned(service.clone().share_breakers()));
        Ok(service)
    }

    /// Its configuration.
    pub fn config(&self) -> &Config {
        &self.config
    }

    /// Whether the store answers within the deadline for loading a call.
    pub async fn store_is_up(&self) -> bool {
        matches!(tokio::time::timeout(self.config.limits.load_deadline(), self.store.ping()).await, Ok(Ok(())))
    }

    /// Stops the background work, and waits until every turn that was answered is written, or the store is given up on.
    pub async fn stop(&self) {
        self.stopping.cancel();
        self.writes.close();
        if tokio::time::timeout(self.config.limits.end_deadline(), self.writes.wait()).await.is_err() {
            tracing::warn!(writes = self.writes.len(), "stopping with turns that were never reported durable");
        }
        self.telemetry.flush().await;
    }
}
