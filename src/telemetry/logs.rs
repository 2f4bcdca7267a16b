//! The log, on standard error.

use std::io::IsTerminal;
use std::num::NonZeroU32;
use std::sync::LazyLock;

use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use serde::Deserialize;
use tracing_subscriber::EnvFilter;

/// How log lines are written.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LogFormat {
    /// For a person, with fields as `key=value`.
    #[default]
    Text,
    /// One JSON object a line.
    Json,
}

impl LogFormat {
    /// Makes this the process's log, filtered by `RUST_LOG`.
    pub fn install(self) {
        let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| EnvFilter::new("warn,callmem=info"));
        let log = tracing_subscriber::fmt().with_env_filter(filter).with_writer(std::io::stderr);
        match self {
            Self::Text => log.with_ansi(std::io::stderr().is_terminal()).init(),
            Self::Json => log.json().flatten_event(true).init(),
        }
    }
}

/// Whether a failed turn may be logged, which about ten may be each second. The metrics count them all.
///
/// Turns fail by the thousand after a restart, and a write to a log that cannot keep up blocks its worker.
pub(crate) fn may_log_failure() -> bool {
    const QUOTA: Quota = Quota::per_second(NonZeroU32::MIN.saturating_add(9));
    static LIMITER: LazyLock<DefaultDirectRateLimiter> = LazyLock::new(|| RateLimiter::direct(QUOTA));
    LIMITER.check().is_ok()
}
