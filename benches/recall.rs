//! What embeddings add to a turn: `cargo bench --bench recall -- MODEL`, with a folder or a name on the hub.

use std::time::{Duration, Instant};

use anyhow::Context;
use callmem::call::{Role, Turn};
use callmem::config::{self, Agent, Settings};
use callmem::embedding::Embeddings;
use callmem::replay::{self, Recording};

const WINDOW_TOKENS: u32 = 2_000;
const ROUNDS: usize = 31;

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let Some(model) = std::env::args().skip(1).find(|argument| !argument.starts_with('-')) else {
        println!("Name an embedding model: cargo bench --bench recall -- MODEL");
        return Ok(());
    };
    let (embeddings, start) = (Embeddings::new(&model), Instant::now());
    embeddings.load().await?;
    println!("loaded in {:.1?}", start.elapsed());

    let recording = replay::read(replay::SAMPLE_CALL).pop().context("there is no sample call")??;
    let agents = [agent(Embeddings::default())?, agent(embeddings)?];
    // The two take turns, so that a busy machine slows both alike.
    let mut rounds = [Vec::new(), Vec::new()];
    for _ in 0..ROUNDS {
        for (agent, rounds) in agents.iter().zip(&mut rounds) {
            rounds.push(play(&recording, agent)?);
        }
    }
    let [words, both] = rounds.map(|rounds| mean_and_slowest(&rounds));
    println!("{:<14}{:>10}{:>14}{:>8}", "", "words", "and meanings", "ratio");
    for ((name, words), both) in ["mean turn", "slowest turn"].into_iter().zip(words).zip(both) {
        println!("{name:<14}{words:>10.1?}{both:>14.1?}{:>8.2}", both.div_duration_f64(words));
    }
    Ok(())
}

fn agent(embeddings: Embeddings) -> anyhow::Result<std::sync::Arc<Agent>> {
    let mut settings = Settings { embeddings, ..Settings::default() };
    settings.agent_mut(config::DEFAULT).window_tokens = Some(WINDOW_TOKENS);
    Ok(settings.check()?.agent_or_default(config::DEFAULT).clone())
}

/// The time of each turn.
fn play(recording: &Recording, agent: &Agent) -> anyhow::Result<Vec<Duration>> {
    let mut call = agent.new_call(agent.locale.clone(), None, recording.started_at);
    let messages: Vec<_> = recording.entries.iter().filter_map(|entry| entry.message.clone()).collect();
    let time = |turn: &[_]| {
        let (turn, start) = (Turn::from(turn.to_vec()), Instant::now());
        call.turn(turn)?;
        Ok(start.elapsed())
    };
    messages.split_inclusive(|message| message.role == Role::Caller).map(time).collect()
}

/// Each turn counts for its median over the rounds.
fn mean_and_slowest(rounds: &[Vec<Duration>]) -> [Duration; 2] {
    let median = |turn: usize| {
        let mut times: Vec<_> = rounds.iter().map(|round| round[turn]).collect();
        *times.select_nth_unstable(rounds.len() / 2).1
    };
    let medians: Vec<_> = (0..rounds[0].len()).map(median).collect();
    [medians.iter().sum::<Duration>() / medians.len() as u32, medians.iter().copied().max().unwrap_or_default()]
}
