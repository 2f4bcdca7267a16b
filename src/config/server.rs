//! The settings of the process itself: its port, its store, its limits and its tenants.

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;

use super::{Agent, Error, Webhook};
use crate::profile::{Controller, Retention};
use crate::{call, store};

/// The port and the store.
#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Server {
    /// The one address that serves everything.
    pub listen: SocketAddr,
    /// Where the embedded store keeps its files, when there is no `database_url`.
    pub data_dir: PathBuf,
    /// A Postgres URL.
    pub database_url: Option<String>,
    /// The most connections to Postgres.
    pub database_connections: std::num::NonZeroUsize,
    /// A PEM file with the port's certificate chain. With it the port speaks only TLS.
    pub tls_certificate: Option<PathBuf>,
    /// A PEM file with that certificate's key.
    pub tls_key: Option<PathBuf>,
    /// Whether to listen beyond loopback although no API key exists.
    pub allow_keyless: bool,
    /// Additional host names that the server accepts while no API key exists.
    pub keyless_hosts: Vec<String>,
    /// See [`store::Options::hash_key`]. It comes from the environment, never from a file.
    #[serde(skip)]
    pub hash_key: Option<String>,
}

impl Default for Server {
    fn default() -> Self {
        Self {
            listen: (Ipv4Addr::LOCALHOST, 7070).into(),
            data_dir: "callmem-data".into(),
            database_url: None,
            database_connections: 16.try_into().unwrap_or(std::num::NonZeroUsize::MIN),
            tls_certificate: None,
            tls_key: None,
            allow_keyless: false,
            keyless_hosts: Vec::new(),
            hash_key: None,
        }
    }
}

impl std::fmt::Debug for Server {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        // The URL may hold a password.
        formatter.debug_struct("Server").field("listen", &self.listen).finish_non_exhaustive()
    }
}

impl Server {
    /// Where these settings put the store.
    pub fn location(&self) -> store::Location {
        match self.database_url.as_deref().map(str::trim).filter(|url| !url.is_empty()) {
            Some(url) => store::Location::Postgres(url.to_owned()),
            None => store::Location::Sqlite(self.data_dir.clone()),
        }
    }

    /// Opens the store that these settings name.
    pub async fn open_store(&self) -> store::Result<store::Store> {
        let options =
            store::Options { connections_max: self.database_connections.get(), hash_key: self.hash_key.clone() };
        store::Store::open(&self.location(), &options).await
    }
}

/// The sizes and deadlines.
#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    /// The largest request.
    pub request_bytes: usize,
    /// The most memory that the requests in progress may take. It is raised to four times `request_bytes` if need be.
    pub bytes_in_flight: usize,
    /// The most open connections. Further ones wait in the system's queue.
    pub connections: usize,
    /// How long a client has to begin its first request, and to send each body or streamed message.
    pub read_timeout_ms: u64,
    /// How long a connection stays open without a request.
    pub connection_idle_ms: u64,
    /// The most calls that one replica holds. New calls are refused beyond it.
    pub live_calls: usize,
    /// New calls are refused while the worker threads are busier than this. 100 turns that off.
    pub busy_percent: u32,
    /// How long a call stays in memory without a request.
    pub cache_idle_ms: u64,
    /// How long a stopping replica keeps serving while it reports that it is not ready.
    pub drain_delay_ms: u64,
    /// How long a turn waits for its write before it is answered as not durable.
    pub write_deadline_ms: u64,
    /// How long a request waits to load a call, or to look its caller up at the start.
    pub load_deadline_ms: u64,
    /// How long the end of a call waits for the store.
    pub end_deadline_ms: u64,
    /// The time between two sweeps for idle calls and expired data.
    pub sweep_interval_ms: u64,
    /// The most light-model jobs that one replica runs at once. The others wait.
    pub jobs: usize,
    /// How long a summary or an enrichment may take, waiting included.
    pub job_deadline_ms: u64,
    /// How long the end of a call waits for the light model's draft of its record.
    pub record_deadline_ms: u64,
    /// The limits of each call.
    pub call: call::Limits,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            request_bytes: 4 << 20,
            bytes_in_flight: 256 << 20,
            connections: 50_000,
            read_timeout_ms: 20_000,
            // Load balancers give up on an idle connection sooner, so none sends a request on one that is closing.
            connection_idle_ms: 900_000,
            live_calls: 100_000,
            busy_percent: 85,
            cache_idle_ms: 120_000,
            drain_delay_ms: 0,
            write_deadline_ms: 25,
            load_deadline_ms: 500,
            end_deadline_ms: 15_000,
            sweep_interval_ms: 5_000,
            jobs: 64,
            job_deadline_ms: 60_000,
            record_deadline_ms: 5_000,
            call: call::Limits::default(),
        }
    }
}

/// No deadline or interval is longer than an hour.
const DURATION_MS_MAX: u64 = 3_600_000;

/// Token counts are 32 bits wide, and no token is shorter than a byte.
const BYTES_MAX: usize = 256 << 20;

impl Limits {
    /// See `read_timeout_ms`.
    pub fn read_timeout(&self) -> Duration {
        Duration::from_millis(self.read_timeout_ms)
    }

    /// See `write_deadline_ms`.
    pub fn write_deadline(&self) -> Duration {
        Duration::from_millis(self.write_deadline_ms)
    }

    /// See `load_deadline_ms`.
    pub fn load_deadline(&self) -> Duration {
        Duration::from_millis(self.load_deadline_ms)
    }

    /// See `end_deadline_ms`.
    pub fn end_deadline(&self) -> Duration {
        Duration::from_millis(self.end_deadline_ms)
    }

    /// See `job_deadline_ms`.
    pub fn job_deadline(&self) -> Duration {
        Duration::from_millis(self.job_deadline_ms)
    }

    /// See `record_deadline_ms`.
    pub fn record_deadline(&self) -> Duration {
        Duration::from_millis(self.record_deadline_ms)
    }

    pub(super) fn check(&self) -> Result<(), Error> {
        for (key, value, max) in
            [("busy_percent", self.busy_percent.into(), 100), ("drain_delay_ms", self.drain_delay_ms, DURATION_MS_MAX)]
        {
            if value > max {
                return Err(Error::at(format_args!("limits.{key}"), format_args!("must be from 0 to {max}")));
            }
        }
        let durations = [
            ("read_timeout_ms", self.read_timeout_ms),
            ("connection_idle_ms", self.connection_idle_ms),
            ("cache_idle_ms", self.cache_idle_ms),
            ("write_deadline_ms", self.write_deadline_ms),
            ("load_deadline_ms", self.load_deadline_ms),
            ("end_deadline_ms", self.end_deadline_ms),
            ("job_deadline_ms", self.job_deadline_ms),
            ("record_deadline_ms", self.record_deadline_ms),
            ("sweep_interval_ms", self.sweep_interval_ms),
        ];
        let sizes = [
            ("request_bytes", self.request_bytes),
            ("connections", self.connections),
            ("jobs", self.jobs),
            ("live_calls", self.live_calls),
            ("call.speech_bytes", self.call.speech_bytes),
            ("call.text_bytes", self.call.text_bytes),
            ("call.messages_per_call", self.call.messages_per_call),
            ("call.bytes_per_call", self.call.bytes_per_call),
        ];
        let durations = durations.map(|(key, value)| (key, value, DURATION_MS_MAX));
        let mut all = durations.into_iter().chain(sizes.map(|(key, value)| (key, value as u64, BYTES_MAX as u64)));
        match all.find(|(_, value, max)| !(1..=*max).contains(value)) {
            Some((key, _, max)) => {
                Err(Error::at(format_args!("limits.{key}"), format_args!("must be from 1 to {max}")))
            }
            None => Ok(()),
        }
    }
}

/// A customer of the service. Tenants share no data.
#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Tenant {
    /// Its name, taken from its table's header in the configuration.
    #[serde(skip)]
    pub name: String,
    /// The country in which national phone numbers are read.
    pub region: String,
    /// The agents that it may use. By default, all.
    pub agents: Option<Vec<String>>,
    /// The most calls that it may have on one replica.
    pub live_calls: Option<usize>,
    /// Its rate limit on one replica. Requests about calls have one allowance, and those about profiles and privacy
    /// another.
    pub requests_per_second: std::num::NonZeroU32,
    /// The environment variable that holds the secret with which ElevenLabs signs its webhooks.
    pub elevenlabs_webhook_secret_env: Option<String>,
    /// The environment variable that holds the secret with which Twilio signs. Without it, Twilio is refused.
    pub twilio_auth_token_env: Option<String>,
    /// The environment variable that holds the API key with which Retell signs its webhooks.
    pub retell_api_key_env: Option<String>,
    /// The receivers of its change feed.
    pub webhooks: Vec<Webhook>,
    /// What a readable export says about who processes the data, why, and who receives it.
    pub controller: Controller,
    /// The storage policies of the agents that it may use.
    #[serde(skip)]
    pub(crate) retention: Retention,
}

impl Default for Tenant {
    fn default() -> Self {
        Self {
            name: String::new(),
            region: "FR".to_owned(),
            agents: None,
            live_calls: None,
            elevenlabs_webhook_secret_env: None,
            twilio_auth_token_env: None,
            retell_api_key_env: None,
            webhooks: Vec::new(),
            controller: Controller::default(),
            retention: Retention::default(),
            requests_per_second: 20_000.try_into().unwrap_or(std::num::NonZeroU32::MAX),
        }
    }
}

impl Tenant {
    /// Whether it may use this agent.
    pub fn may_use(&self, agent: &str) -> bool {
        self.agents.as_ref().is_none_or(|agents| agents.iter().any(|name| name == agent))
    }

    /// See `elevenlabs_webhook_secret_env`.
    pub fn elevenlabs_webhook_secret(&self) -> Result<Option<String>, Error> {
        self.secret("elevenlabs_webhook_secret_env", self.elevenlabs_webhook_secret_env.as_deref())
    }

    pub(crate) fn twilio_auth_token(&self) -> Result<Option<String>, Error> {
        self.secret("twilio_auth_token_env", self.twilio_auth_token_env.as_deref())
    }

    pub(crate) fn retell_api_key(&self) -> Result<Option<String>, Error> {
        self.secret("retell_api_key_env", self.retell_api_key_env.as_deref())
    }

    fn secret(&self, key: &str, variable: Option<&str>) -> Result<Option<String>, Error> {
        let read = |name: &str| {
            let secret = std::env::var(name).ok().map(|it| it.trim().to_owned()).filter(|it| !it.is_empty());
            secret
                .ok_or_else(|| Error::at(format_args!("tenants.{}.{key}", self.name), "names no variable that is set"))
        };
        variable.map(read).transpose()
    }

    pub(super) fn complete(self, name: String, agents: &BTreeMap<String, Arc<Agent>>) -> Result<Self, Error> {
        let region = self.region.trim().to_ascii_uppercase();
        if region.len() != 2 || !region.bytes().all(|byte| byte.is_ascii_uppercase()) {
            return Err(Error::at(format_args!("tenants.{name}.region"), "is not a country code such as FR or US"));
        }
        if let Some(unknown) = self.agents.iter().flatten().find(|agent| !agents.contains_key(*agent)) {
            return Err(Error::at(
                format_args!("tenants.{name}.agents"),
                format_args!("there is no agent `{unknown}`"),
            ));
        }
        let usable = agents.iter().filter(|(name, _)| self.may_use(name));
        let retention = Retention::new(usable.map(|(name, agent)| (name.clone(), agent.privacy.clone())).collect());
        let tenant = Self { name, region, retention, ..self };
        tenant.check_webhooks(Webhook::check)?;
        Ok(tenant)
    }

    pub(super) fn check_webhooks(&self, check: impl Fn(&Webhook) -> Result<(), &'static str>) -> Result<(), Error> {
        self.webhooks.iter().enumerate().try_for_each(|(position, webhook)| {
            check(webhook).map_err(|cause| Error::at(format_args!("tenants.{}.webhooks[{position}]", self.name), cause))
        })
    }
}
