//! `callmem replay`.

use std::io::{BufWriter, IsTerminal, Read, Write};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, bail, ensure};
use callmem::call::Strategy;
use callmem::config::{self, Agent};
use callmem::replay::{self, Recording, Unreadable};

use super::ConfigFlag;

/// The time between two reports of progress.
const PROGRESS_INTERVAL: Duration = Duration::from_secs(1);

/// Run recorded calls through the engine, offline, and show each turn
///
/// A call is a JSON object with OpenAI chat `messages`, and optionally an `id`, a `locale`, `started_at` and `tools`.
/// The file has one call a line, or an array of calls, or just one call's messages. No model or store is used, and the
/// same file always gives the same result.
#[derive(clap::Args)]
#[command(after_help = "Example: callmem replay examples/water-damage.fr.json --window 2000")]
pub struct Replay {
    /// The recorded calls, or - for standard input
    file: PathBuf,
    /// Write one line of JSON for each call: its facts, and each turn's prompt
    #[arg(long)]
    json: bool,
    /// The window in tokens, the reply included [default: the agent's]
    #[arg(long, value_name = "N")]
    window: Option<u32>,
    /// sliding_window, summary, selective or hybrid [default: the agent's]
    #[arg(long, value_name = "NAME", value_parser = strategy)]
    strategy: Option<Strategy>,
    #[command(flatten)]
    config: ConfigFlag,
    /// The agent of the configuration whose settings apply
    #[arg(long, value_name = "NAME", default_value = config::DEFAULT)]
    agent: String,
}

impl Replay {
    pub fn run(self) -> anyhow::Result<()> {
        let mut settings = self.config.settings()?;
        let is_known = self.agent == config::DEFAULT || settings.agents.contains_key(&self.agent);
        ensure!(is_known, "--agent: the configuration has no agent `{}`", self.agent);
        let agent = settings.agent_mut(&self.agent);
        agent.window_tokens = self.window.or(agent.window_tokens);
        agent.strategy = self.strategy.unwrap_or(agent.strategy);
        let config = settings.check()?;

        let calls = replay::read(&callmem::text::decode(&self.read()?));
        ensure!(!calls.is_empty(), "{} holds no call", self.name());
        let mut out = BufWriter::new(std::io::stdout().lock());
        let mut progress = Progress { total: calls.len(), reported_at: Instant::now() };
        let mut failures = 0;
        for (done, call) in calls.into_iter().enumerate() {
            if let Err(unreadable) = self.play(call, config.agent_or_default(&self.agent), &mut out)? {
                eprintln!("callmem: {}, {unreadable}", self.name());
                failures += 1;
            }
            progress.report(done + 1);
        }
        out.flush()?;
        if failures > 0 {
            bail!("{failures} of {} calls could not be replayed", progress.total);
        }
        Ok(())
    }

    fn name(&self) -> String {
        if self.file.as_os_str() == "-" { "standard input".to_owned() } else { self.file.display().to_string() }
    }

    fn read(&self) -> anyhow::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        let read = match self.file.as_os_str() == "-" {
            true => std::io::stdin().read_to_end(&mut bytes).map(|_| bytes),
            false => std::fs::read(&self.file),
        };
        read.with_context(|| format!("cannot read {}", self.name()))
    }

    fn play(
        &self,
        call: Result<Recording, Unreadable>,
        agent: &Agent,
        out: &mut impl Write,
    ) -> std::io::Result<Result<(), Unreadable>> {
        let played = call.and_then(|recording| match replay::replay(&recording, agent) {
            Ok(replayed) => Ok((recording, replayed)),
            Err(refused) => Err(Unreadable { line: recording.line, cause: refused.to_string() }),
        });
        match played {
            Ok((recording, replayed)) if self.json => {
                writeln!(out, "{}", replay::to_json(&recording, &replayed)).map(Ok)
            }
            Ok((recording, replayed)) => replay::write_call(out, &recording, &replayed).map(Ok),
            Err(unreadable) => Ok(Err(unreadable)),
        }
    }
}

fn strategy(name: &str) -> Result<Strategy, &'static str> {
    name.trim()
        .to_lowercase()
        .replace('-', "_")
        .parse()
        .map_err(|_| "expected sliding_window, summary, selective or hybrid")
}

struct Progress {
    total: usize,
    reported_at: Instant,
}

impl Progress {
    /// A terminal that shows the calls themselves needs no more than that.
    fn report(&mut self, done: usize) {
        if self.reported_at.elapsed() >= PROGRESS_INTERVAL && !std::io::stdout().is_terminal() {
            eprintln!("callmem: replayed {done} of {} calls", self.total);
            self.reported_at = Instant::now();
        }
    }
}
