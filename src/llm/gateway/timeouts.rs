//! The time-outs of a request.

use std::num::NonZeroU32;
use std::time::Duration;

use tokio::time::{Instant, timeout_at};

use crate::llm::{Deadline, Failure};

pub fn milliseconds(count: NonZeroU32) -> Duration {
    Duration::from_millis(count.get().into())
}

/// Runs `work` until the `total` deadline, or for `wait_max` if that ends sooner. `boundary` names the shorter time-out
/// in the failure.
pub async fn within<T>(
    total: Instant,
    wait_max: Option<Duration>,
    boundary: Deadline,
    work: impl Future<Output = Result<T, Failure>>,
) -> Result<T, Failure> {
    let sooner = wait_max.map(|wait| Instant::now() + wait).filter(|until| *until < total);
    let (until, boundary) = sooner.map_or((total, Deadline::Total), |until| (until, boundary));
    timeout_at(until, work).await.unwrap_or(Err(Failure::Timeout(boundary)))
}
