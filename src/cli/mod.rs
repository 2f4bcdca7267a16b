//! The command line. Each command has its own file.

mod compliance;
mod demo;
mod erase;
mod erasures;
mod flags;
mod import;
mod input;
mod keys;
mod output;
mod profile;
mod replay;
mod requests;
mod serve;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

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
    Delete(compliance::Delete),
    Hold(compliance::Hold),
    Retention(compliance::Retention),
    Erasures(erasures::Erasures),
    Requests(requests::Requests),
    Keys(keys::Keys),
}

pub fn main() -> ExitCode {
    let outcome = match Cli::parse().command {
        Command::Serve(serve) => block_on(serve.run()),
        Command::Replay(replay) => replay.run(),
        Command::Demo(demo) => block_on(demo.run()),
        Command::Profile(profile) => block_on(profile.run()),
        Command::Export(export) => block_on(export.run()),
        Command::Erase(erase) => block_on(erase.run()),
        Command::Delete(delete) => block_on(delete.run()),
        Command::Hold(hold) => block_on(hold.run()),
        Command::Retention(retention) => block_on(retention.run()),
        Command::Erasures(erasures) => block_on(erasures.run()),
        Command::Requests(requests) => block_on(requests.run()),
        Command::Keys(keys) => block_on(keys.run()),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        // The program that reads the output, such as `head`, closed the pipe. That is not a failure.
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
