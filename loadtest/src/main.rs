//! callmem's benchmarks. Each starts its own servers on loopback, and stops by itself. Run them with `scripts/bench`.

mod bench;
mod client;
mod floor;
mod generator;
mod plot;
mod rig;
mod stats;
mod workload;

use anyhow::Result;
use clap::{Parser, Subcommand};

/// The same as callmem's, for the engine and for the floor.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Benchmarks of callmem. Progress goes to stderr, and the figures to stdout.
#[derive(Parser)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    rig: rig::Rig,
}

#[derive(Subcommand)]
enum Command {
    Engine(bench::engine::Engine),
    Turns(bench::turns::Turns),
    Restart(bench::stress::Restart),
    Overload(bench::stress::Overload),
    Heavy(bench::stress::Heavy),
    Memory(bench::memory::Memory),
    Soak(bench::memory::Soak),
    Profiles(bench::profiles::Profiles),
    Search(bench::crm::Search),
    Import(bench::crm::Import),
    #[command(hide = true)]
    Floor,
}

fn main() -> Result<()> {
    let Cli { command, rig } = Cli::parse();
    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    // The generator shares the machine with what it measures. The floor has as many threads as callmem.
    if !matches!(command, Command::Floor) {
        runtime.worker_threads(std::thread::available_parallelism()?.get().div_ceil(4));
    }
    runtime.enable_all().build()?.block_on(async {
        match command {
            Command::Engine(engine) => engine.run(rig.workload),
            Command::Turns(turns) => turns.run(&rig).await,
            Command::Restart(restart) => restart.run(&rig).await,
            Command::Overload(overload) => overload.run(&rig).await,
            Command::Heavy(heavy) => heavy.run(&rig).await,
            Command::Memory(memory) => memory.run(&rig).await,
            Command::Soak(soak) => soak.run(&rig).await,
            Command::Profiles(profiles) => profiles.run(&rig).await,
            Command::Search(search) => search.run(&rig).await,
            Command::Import(import) => import.run(&rig).await,
            Command::Floor => floor::serve(&rig).await,
        }
    })
}
