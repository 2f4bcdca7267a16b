//! The engine alone, in this process: masking, extraction, counting, compaction, recall and the prompt.

use std::hint::black_box;
use std::ops::Range;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::Result;
use callmem::call::{Instruction, Turn, Update};
use callmem::config::{self, Agent, Settings};
use callmem::speech::Locale;
use serde_json::json;

use crate::stats::Samples;
use crate::workload::{Script, TURNS_PER_CALL, Workload, chat_message};

/// Each turn is played so many times and its median kept, which leaves out the times that the thread was not running.
const REPEATS: usize = 3;

/// Twenty turns hold as many tool calls and retrievals wherever they begin.
const EARLY: Range<usize> = 10..30;
const LATE: Range<usize> = 1990..2010;
const LONG_CALLS: usize = 8;

/// The engine's time for a turn, and turn 2,000 against turn 20
#[derive(clap::Args)]
pub struct Engine {
    /// Write the calls and the engine's times for them to this file, for the peers to be compared with
    #[arg(long, value_name = "FILE")]
    export: Option<PathBuf>,
}

impl Engine {
    pub fn run(self, workload: Workload) -> Result<()> {
        let mut settings = Settings::default();
        settings.agent_mut(config::DEFAULT).window_tokens = Some(workload.window);
        let config = settings.check()?;
        let agent = config.agent_or_default(config::DEFAULT);
        callmem::speech::warm_up();

        let scripts = workload.scripts(TURNS_PER_CALL)?;
        let [bare, whole] = [false, true].map(|retrieves| time(agent, &scripts, retrieves));
        let (bare, whole) = (bare?, whole?);
        if let Some(path) = self.export {
            let call = |(script, times): (&Script, &Vec<Duration>)| {
                let turns: Vec<_> =
                    script.turns.iter().map(|turn| turn.messages.each_ref().map(chat_message)).collect();
                let seconds: Vec<_> = times.iter().map(Duration::as_secs_f64).collect();
                json!({"instructions": script.instructions, "turns": turns, "engine_seconds": seconds})
            };
            let calls: Vec<_> = scripts.iter().zip(&bare).map(call).collect();
            return Ok(std::fs::write(path, json!({"window": workload.window, "calls": calls}).to_string())?);
        }

        println!("| Turns | Mean µs | p50 µs | p99 µs |\n|---|---|---|---|");
        row("of a ten-minute call, without retrieved text", &bare, 0..TURNS_PER_CALL);
        row("of a ten-minute call", &whole, 0..TURNS_PER_CALL);
        eprintln!("playing calls of {} turns", LATE.end);
        let long = time(agent, &workload.scripts(LATE.end)?[..LONG_CALLS], true)?;
        let (early, late) = (row("around turn 20", &long, EARLY), row("around turn 2,000", &long, LATE));
        let ratios: Vec<_> = late.iter().zip(early).map(|(late, early)| format!("{:.2} ×", late / early)).collect();
        println!("| 2,000 against 20 | {} |", ratios.join(" | "));
        Ok(())
    }
}

fn row(name: &str, calls: &[Vec<Duration>], turns: Range<usize>) -> [f64; 3] {
    let mut samples: Samples = calls.iter().flat_map(|times| &times[turns.clone()]).copied().collect();
    let row = [samples.mean_ms(), samples.percentile_ms(50.0), samples.percentile_ms(99.0)].map(|ms| 1e3 * ms);
    println!("| {name} | {} |", row.map(|us| format!("{us:.0}")).join(" | "));
    row
}

/// For each call, the time of each turn.
fn time(agent: &Agent, scripts: &[Script], retrieves: bool) -> Result<Vec<Vec<Duration>>> {
    let run = |_| scripts.iter().map(|script| play(agent, script, retrieves)).collect::<Result<Vec<_>>>();
    let runs = (0..REPEATS).map(run).collect::<Result<Vec<_>>>()?;
    let median = |call: usize, turn: usize| {
        let mut times: Vec<_> = runs.iter().map(|run| run[call][turn]).collect();
        *times.select_nth_unstable(REPEATS / 2).1
    };
    let call = |(call, script): (usize, &Script)| (0..script.turns.len()).map(|turn| median(call, turn)).collect();
    Ok(scripts.iter().enumerate().map(call).collect())
}

fn play(agent: &Agent, script: &Script, retrieves: bool) -> Result<Vec<Duration>> {
    let mut call = agent.new_call(Locale::parse(&script.locale)?, None, jiff::Timestamp::now());
    let instructions = Some(Instruction::from_text(&script.instructions));
    call.update(Update { instructions, tools: Some(script.tools.clone()), ..Update::default() })?;
    let timed = |turn: &crate::workload::Turn| {
        let retrieved = if retrieves { turn.retrieved.clone() } else { Vec::new() };
        let turn = Turn { retrieved, ..turn.messages.to_vec().into() };
        let began = Instant::now();
        drop(black_box((call.turn(turn)?, call.take_changes())));
        Ok(began.elapsed())
    };
    script.turns.iter().map(timed).collect()
}
