//! The databases and processes of a run.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

use crate::workload::Workload;

/// Nothing is shed or evicted, so that what is measured is the load that was asked for.
const CONFIG: &str = "
[limits]
busy_percent = 100
live_calls = 1000000
cache_idle_ms = 3600000
[tenants.default]
requests_per_second = 1000000
[agents.default]
idle_timeout_secs = 3600
";

/// The kernel counts CPU time in hundredths of a second.
const TICK: Duration = Duration::from_millis(10);

#[derive(clap::Args)]
pub struct Rig {
    /// A throwaway Postgres, in which each run makes its own databases
    #[arg(long, global = true, env = "POSTGRES_URL", hide_env_values = true)]
    postgres_url: Option<String>,
    /// Where plots go
    #[arg(long, global = true, default_value = "target/bench")]
    pub out: PathBuf,
    #[command(flatten)]
    pub workload: Workload,
}

pub struct Database {
    url: String,
    pub client: tokio_postgres::Client,
}

/// A server, which is killed when this is dropped.
pub struct Process {
    pub address: SocketAddr,
    child: Child,
}

impl Rig {
    pub fn postgres_url(&self) -> Result<&str> {
        self.postgres_url.as_deref().context("--postgres-url is needed: scripts/bench starts a Postgres and sets it")
    }

    pub async fn new_database(&self) -> Result<Database> {
        let name = format!("callmem_bench_{}", rand::random::<u32>());
        connect(self.postgres_url()?).await?.batch_execute(&format!("CREATE DATABASE {name}")).await?;
        let mut url = reqwest::Url::parse(self.postgres_url()?)?;
        url.set_path(&name);
        Ok(Database { client: connect(url.as_str()).await?, url: url.into() })
    }

    /// Starts the `callmem` that was built beside this program.
    pub async fn callmem(&self, database: &Database, upstream: Option<&Process>) -> Result<Process> {
        let config = tempfile::NamedTempFile::new()?;
        std::fs::write(&config, CONFIG)?;
        let mut command = Command::new(std::env::current_exe()?.with_file_name("callmem"));
        command.args(["serve", "--listen", "127.0.0.1:0", "--window", &self.workload.window.to_string()]);
        command.arg("--config").arg(config.path()).env("DATABASE_URL", &database.url).env_remove("RUST_LOG");
        if let Some(upstream) = upstream {
            command.args(["--upstream-url", &format!("http://{}/v1", upstream.address)]);
        }
        Process::start(command).await.context("cannot start callmem")
    }

    pub async fn floor(&self, database: &Database) -> Result<Process> {
        let mut command = Command::new(std::env::current_exe()?);
        command.args(["floor", "--turn-tokens", &self.workload.turn_tokens.to_string()]);
        command.env("POSTGRES_URL", &database.url);
        Process::start(command).await.context("cannot start the floor")
    }
}

async fn connect(url: &str) -> Result<tokio_postgres::Client> {
    let (client, connection) = tokio_postgres::connect(url, tokio_postgres::NoTls).await?;
    tokio::spawn(connection);
    Ok(client)
}

impl Process {
    async fn start(mut command: Command) -> Result<Self> {
        let mut child = command.stderr(Stdio::piped()).kill_on_drop(true).spawn()?;
        let mut log = BufReader::new(child.stderr.take().context("it has no log")?).lines();
        while let Some(line) = log.next_line().await? {
            let mut words = line.split(|c: char| !c.is_ascii_digit() && c != '.' && c != ':');
            if let Some(address) = words.find_map(|word| word.parse().ok()).filter(|_| line.contains("listening")) {
                tokio::spawn(async move {
                    while let Ok(Some(line)) = log.next_line().await {
                        if line.contains("WARN") || line.contains("ERROR") {
                            eprintln!("{line}");
                        }
                    }
                });
                return Ok(Self { address, child });
            }
            eprintln!("{line}");
        }
        bail!("it ended before it listened")
    }

    pub fn resident_bytes(&self) -> Result<f64> {
        let status = self.read("status")?;
        let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:")).context("no VmRSS")?;
        Ok(1024.0 * line.trim_end_matches("kB").trim().parse::<f64>()?)
    }

    /// In user code and in the kernel.
    pub fn cpu_time(&self) -> Result<Duration> {
        let stat = self.read("stat")?;
        let ticks = stat.split(' ').skip(13).take(2).map(str::parse::<u32>).sum::<Result<u32, _>>()?;
        Ok(TICK * ticks)
    }

    fn read(&self, file: &str) -> Result<String> {
        let id = self.child.id().context("the server has ended")?;
        std::fs::read_to_string(format!("/proc/{id}/{file}")).context("the benchmarks need Linux")
    }
}
