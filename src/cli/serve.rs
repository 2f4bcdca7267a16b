//! `callmem serve`.

use std::net::{SocketAddr, ToSocketAddrs};

use anyhow::Context;
use callmem::api::Server;
use callmem::config::{self, Settings};
use callmem::service::Service;
use callmem::telemetry::Exporters;
#[cfg(unix)]
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio_util::sync::CancellationToken;

use super::flags::{ConfigFlag, EmbeddingFlag, StoreFlags};

/// Serve gRPC, the same RPCs as JSON, and health checks, all on one port
///
/// With no flags it serves the agent `default` on loopback, and keeps its data in ./callmem-data. SIGHUP reloads
/// the configuration.
#[derive(clap::Args)]
pub struct Serve {
    #[command(flatten)]
    config: ConfigFlag,
    /// The address to listen on [default: 127.0.0.1:7070]
    #[arg(long, value_name = "ADDRESS", value_parser = address)]
    listen: Option<SocketAddr>,
    /// Listen beyond loopback although no API key exists: whoever reaches the port can read and erase everything
    #[arg(long)]
    allow_keyless: bool,
    #[command(flatten)]
    store: StoreFlags,
    /// The default agent's window in tokens, the reply included [default: its model's, or 8000]
    #[arg(long, value_name = "N")]
    window: Option<u32>,
    /// The OpenAI-compatible server that answers for the default agent, as in http://127.0.0.1:8080/v1
    #[arg(long, value_name = "URL")]
    upstream_url: Option<String>,
    #[command(flatten)]
    embeddings: EmbeddingFlag,
    /// The model that edits the default agent's memory and writes its summaries: one on that server, or in [models]
    #[arg(long, value_name = "NAME", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    light_model: Option<String>,
    /// The environment variable that holds that server's key for the light model [default: the key of the call's own requests]
    #[arg(long, value_name = "VARIABLE", requires_all = ["light_model", "upstream_url"])]
    light_key_env: Option<String>,
}

impl Serve {
    /// The configuration file, with the flags applied.
    fn settings(&self) -> anyhow::Result<Settings> {
        let mut settings = self.config.settings()?;
        self.store.apply(&mut settings);
        self.embeddings.apply(&mut settings);
        settings.server.listen = self.listen.unwrap_or(settings.server.listen);
        settings.server.allow_keyless |= self.allow_keyless;
        let agent = settings.agent_mut(config::DEFAULT);
        agent.window_tokens = self.window.or(agent.window_tokens);
        self.upstream_url.iter().for_each(|url| settings.answer_from(url));
        self.light_model.iter().for_each(|name| settings.use_light_model(name, self.light_key_env.as_deref()));
        Ok(settings)
    }

    pub async fn run(self) -> anyhow::Result<()> {
        let config = self.settings()?.check()?;
        config.check_secrets()?;

        config.telemetry.log_format.install();
        callmem::api::log_panics();
        let stop = stop_on_signal().context("cannot listen for signals")?;
        #[cfg(unix)]
        let hangups = signal(SignalKind::hangup()).context("cannot listen for signals")?;
        #[cfg(unix)]
        raise_descriptor_limit();
        let exporters = Exporters::from_environment()?;
        let store = config.server.open_store().await.context("cannot open the store")?;
        let backend = store.backend();
        let server = Server::bind(Service::start_exporting(config, store, exporters).await?).await?;
        tracing::info!(address = %server.address(), store = backend, "listening");
        #[cfg(unix)]
        tokio::spawn(self.reload_on(hangups, server.reloader()));
        Ok(server.run(stop).await?)
    }

    #[cfg(unix)]
    async fn reload_on(self, mut signal: Signal, reloader: callmem::api::Reloader) {
        while signal.recv().await.is_some() {
            match tokio::task::block_in_place(|| reloader.reload(self.settings()?)) {
                Ok(()) => tracing::info!("reloaded the agents, models, providers, tenants and TLS certificate"),
                Err(error) => tracing::error!(cause = format!("{error:#}"), "the reload is refused: nothing changed"),
            }
        }
    }
}

/// The usual soft limit of 1,024 open files is there for programs that use `select`, and allows too few connections.
#[cfg(unix)]
fn raise_descriptor_limit() {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    let limit = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit }).ok();
}

fn address(text: &str) -> Result<SocketAddr, String> {
    let addresses = text.trim().to_socket_addrs().ok().and_then(|addresses| addresses.min_by_key(SocketAddr::is_ipv6));
    addresses.ok_or_else(|| "expected a host and a port, as in 127.0.0.1:7070".to_owned())
}

fn stop_on_signal() -> std::io::Result<CancellationToken> {
    #[cfg(unix)]
    let mut terminate = signal(SignalKind::terminate())?;
    #[cfg(windows)]
    let mut terminate = tokio::signal::windows::ctrl_close()?;
    let stop = CancellationToken::new();
    let stopper = stop.clone();
    tokio::spawn(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = tokio::signal::ctrl_c() => {}
        }
        tracing::info!("stopping");
        stopper.cancel();
    });
    Ok(stop)
}
