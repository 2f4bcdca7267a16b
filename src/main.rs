//! The `callmem` command.

mod cli;

/// With the system's allocator, a tenth of a turn's time goes to finding free memory among the live calls.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    cli::main()
}
