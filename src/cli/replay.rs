//! `callmem replay`.

use std::io::{BufWriter, IsTerminal, Read, Write};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use callmem::call::Strategy;
use callmem::config::{self, Settings};
use callmem::llm::Model;
use callmem::replay::{self, Recording, Setup, Unreadable, Variant};
use strum::IntoEnumIterator;

use super::flags::{ConfigFlag, EmbeddingFlag};

/// The time between two reports of progress.
const PROGRESS_INTERVAL: Duration = Duration::from_secs(1);

/// The outer error is a failure to write the output. The inner one is a call that cannot be replayed.
type ReplayResult = std::io::Result<Result<(), Unreadable>>;

/// Run recorded calls through the engine, offline, and show each turn
///
/// A call is a JSON object with OpenAI chat `messages`, and optionally an `id`, a `locale`, `started_at` and `tools`.
/// The file has one call a line, or an array of calls, or just one call's messages. No LLM or store is used, and the
/// same file always gives the same result.
#[derive(clap::Args)]
#[command(after_help = "Example: callmem replay examples/water-damage.fr.json --window 2000")]
pub struct Replay {
    /// The recorded calls, or - for standard input
    file: PathBuf,
    /// Write one line of JSON for each call: its facts, and each turn's prompt. With --compare, one for each row
    #[arg(long)]
    json: bool,
    /// Compare tokens, cost and facts kept across strategies, or versions of the instructions, and fail unless the calls'
    /// `expect` is met
    #[arg(long)]
    compare: bool,
    /// A text file that replaces the calls' instructions. With --compare, give it once for each version
    #[arg(long, value_name = "FILE")]
    instructions: Vec<PathBuf>,
    /// The model whose prices a comparison uses [default: the agent's, or gpt-4o-mini]
    #[arg(long, value_name = "NAME", requires = "compare")]
    model: Option<String>,
    /// The window in tokens, the reply included [default: the agent's]
    #[arg(long, value_name = "N")]
    window: Option<u32>,
    /// sliding_window, summary, selective or hybrid [default: the agent's]
    #[arg(long, value_name = "NAME", value_parser = strategy)]
    strategy: Option<Strategy>,
    #[command(flatten)]
    embeddings: EmbeddingFlag,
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
        ensure!(self.compare || self.instructions.len() < 2, "--instructions: several versions need --compare");
        let agent = settings.agent_mut(&self.agent);
        agent.window_tokens = self.window.or(agent.window_tokens);
        agent.strategy = self.strategy.unwrap_or(agent.strategy);
        self.embeddings.apply(&mut settings);
        let mut setups = self.setups(&settings)?;
        // A replay waits for the model, so that its result never depends on how long that takes.
        if let Err(error) = super::block_on(settings.embeddings.load()) {
            eprintln!("callmem: warning: recall matches words only: {error:#}");
        }

        let mut out = BufWriter::new(std::io::stdout().lock());
        let outcome = match setups.pop_if(|_| !self.compare) {
            Some(setup) => self.for_each_call(|recording| self.show(recording, &setup, &mut out)),
            None => self.compare(setups, &settings, &mut out),
        };
        out.flush()?;
        outcome
    }

    /// The ways to run the calls. The last is the one that the flags describe.
    fn setups(&self, settings: &Settings) -> anyhow::Result<Vec<Setup>> {
        let setup = |name: String, strategy: Option<Strategy>, text: Option<String>, checked: bool| {
            let mut settings = settings.clone();
            let (agent, instructs) = (settings.agent_mut(&self.agent), text.is_some());
            agent.strategy = strategy.unwrap_or(agent.strategy);
            text.into_iter().for_each(|text| agent.instructions = text);
            anyhow::Ok(Setup {
                name,
                agent: settings.check()?.agent_or_default(&self.agent).clone(),
                instructs,
                checked,
            })
        };
        let recorded = setup("as recorded".into(), None, None, false)?;
        if self.instructions.is_empty() {
            let own = recorded.agent.policy.strategy;
            let all = Strategy::iter().filter(|other| *other != own).chain([own]);
            return all.map(|strategy| setup(strategy.to_string(), Some(strategy), None, strategy == own)).collect();
        }
        let version = |path: &PathBuf| {
            let bytes = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
            let text = callmem::text::decode(&bytes).replace("\r\n", "\n").trim().to_owned();
            setup(path.display().to_string(), None, Some(text), true).with_context(|| path.display().to_string())
        };
        std::iter::once(Ok(recorded)).chain(self.instructions.iter().map(version)).collect()
    }

    fn compare(&self, setups: Vec<Setup>, settings: &Settings, out: &mut impl Write) -> anyhow::Result<()> {
        let own = settings.agents.get(&self.agent).and_then(|agent| agent.model.as_deref());
        let name = self.model.as_deref().or(own).unwrap_or(replay::MODEL_DEFAULT);
        let model = Model::resolve(name, &settings.models.get(name).cloned().unwrap_or_default())?;
        let mut variants: Vec<_> = setups.into_iter().map(Variant::from).collect();
        let read = self.for_each_call(|recording| Ok(Variant::add_to_all(&mut variants, recording, &model)));
        match self.json {
            true => variants.iter().try_for_each(|variant| writeln!(out, "{}", serde_json::json!(variant))),
            false => replay::write_comparison(out, &variants, &model),
        }?;
        read?;
        let unmet: usize = variants.iter().map(|variant| variant.failures().len()).sum();
        ensure!(unmet == 0, "expectations not met: {unmet}");
        Ok(())
    }

    fn show(&self, recording: &Recording, setup: &Setup, out: &mut impl Write) -> ReplayResult {
        match setup.replay(recording) {
            Ok(replayed) if self.json => writeln!(out, "{}", replay::to_json(recording, &replayed)).map(Ok),
            Ok(replayed) => replay::write_call(out, recording, &replayed).map(Ok),
            Err(unreadable) => Ok(Err(unreadable)),
        }
    }

    /// Runs `replay_call` on each call. A call that fails is reported and does not stop the others.
    fn for_each_call(&self, mut replay_call: impl FnMut(&Recording) -> ReplayResult) -> anyhow::Result<()> {
        let calls = replay::read(&callmem::text::decode(&self.read()?));
        ensure!(!calls.is_empty(), "{} holds no call", self.name());
        let is_shown = self.compare || !std::io::stdout().is_terminal();
        let mut progress = Progress { total: calls.len(), reported_at: Instant::now(), is_shown };
        let mut failures = 0;
        for (done, call) in calls.into_iter().enumerate() {
            if let Err(unreadable) = call.map_or_else(|unreadable| Ok(Err(unreadable)), |call| replay_call(&call))? {
                eprintln!("callmem: {}, {unreadable}", self.name());
                failures += 1;
            }
            progress.report(done + 1);
        }
        ensure!(failures == 0, "{failures} of {} calls could not be replayed", progress.total);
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
    /// Progress is hidden when the calls themselves are being printed to a terminal.
    is_shown: bool,
}

impl Progress {
    fn report(&mut self, done: usize) {
        if self.reported_at.elapsed() >= PROGRESS_INTERVAL && self.is_shown {
            eprintln!("callmem: replayed {done} of {} calls", self.total);
            self.reported_at = Instant::now();
        }
    }
}
