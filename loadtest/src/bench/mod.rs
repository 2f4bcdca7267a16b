//! One module for each benchmark.

pub mod crm;
pub mod engine;
pub mod memory;
pub mod profiles;
pub mod stress;
pub mod turns;

/// Reads a count, which is never zero.
fn count(text: &str) -> Result<usize, std::num::ParseIntError> {
    text.replace([',', '_'], "").parse().map(std::num::NonZeroUsize::get)
}
