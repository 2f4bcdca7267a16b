//! The command line: its commands, and the flags that they share.

mod demo;
mod desk;
mod erase;
mod erasures;
mod keys;
mod profile;
mod replay;
mod requests;
mod serve;

use std::path::PathBuf;
use std::process::ExitCode;

use callmem::config::Settings;
use clap::{Args, Parser, Subcommand};

/// The memory of a voice callbot: a prompt that fits on every turn, a caller profile at hang-up, erasure on request.
#[derive(Parser)]
#[command(version, max_term_width = 110, after_help = "New here? Run `callmem demo`.")]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Serve(serve::Serve),
    Replay(replay::Replay),
    Demo(demo::Demo),
    Profile(profile::Profiles),
    Export(profile::Export),
    Erase(erase::Erase),
    Erasures(erasures::Erasures),
    Requests(requests::Requests),
    Keys(keys::Keys),
}

#[derive(Args)]
struct ConfigFlag {
    /// A TOML file of agents, models and limits. Flags override it.
    #[arg(long, global = true, value_name = "FILE", env = "CALLMEM_CONFIG")]
    config: Option<PathBuf>,
}

impl ConfigFlag {
    fn settings(&self) -> anyhow::Result<Settings> {
        Ok(self.config.as_deref().map(Settings::read).transpose()?.unwrap_or_default())
    }
}

#[derive(Args)]
struct StoreFlags {
    /// Where the embedded store keeps its files, when there is no database URL [default: callmem-data]
    #[arg(long, global = true, value_name = "DIR")]
    data_dir: Option<PathBuf>,
    /// A Postgres URL, as in postgres://user:password@host/callmem
    #[arg(long, global = true, value_name = "URL", env = "DATABASE_URL", hide_env_values = true)]
    database_url: Option<String>,
}

impl StoreFlags {
    fn apply(self, settings: &mut Settings) {
        let server = &mut settings.server;
        server.database_url = self.database_url.or(server.database_url.take());
        server.hash_key = std::env::var("CALLMEM_HASH_KEY").ok().map(|key| key.trim().to_owned());
        server.hash_key.take_if(|key| key.is_empty());
        if let Some(data_dir) = self.data_dir {
            server.data_dir = data_dir;
        }
    }
}

pub fn main() -> ExitCode {
    let outcome = match Cli::parse().command {
        Command::Serve(serve) => block_on(serve.run()),
        Command::Replay(replay) => replay.run(),
        Command::Demo(demo) => block_on(demo.run()),
        Command::Profile(profile) => block_on(profile.run()),
        Command::Export(export) => block_on(export.run()),
        Command::Erase(erase) => block_on(erase.run()),
        Command::Erasures(erasures) => block_on(erasures.run()),
        Command::Requests(requests) => block_on(requests.run()),
        Command::Keys(keys) => block_on(keys.run()),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        // Whoever reads the output, such as `head`, has had enough.
        Err(error)
            if error.downcast_ref::<std::io::Error>().is_some_and(|io| io.kind() == std::io::ErrorKind::BrokenPipe) =>
        {
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("callmem: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn block_on(command: impl Future<Output = anyhow::Result<()>>) -> anyhow::Result<()> {
    tokio::runtime::Runtime::new()?.block_on(command)
}
