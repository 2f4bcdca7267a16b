//! Waits for the tools that a closed connection left running, on this replica or another.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use crate::config::{Effect, Tenant};
use crate::service::{CallView, Result, Service};

const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// The time for a result to be stored, once its endpoint's deadline has passed.
const WRITE_MARGIN: Duration = Duration::from_secs(1);

/// Reads a call once its last reply's tools have their results, or are past their deadlines.
pub async fn call_after_tools(service: &Service, tenant: &Tenant, call_id: &str) -> Result<CallView> {
    let started = Instant::now();
    loop {
        let view = service.get_call(tenant, call_id).await?;
        if longest_timeout(&view).is_none_or(|timeout| started.elapsed() > timeout + WRITE_MARGIN) {
            return Ok(view);
        }
        sleep(POLL_INTERVAL).await;
    }
}

/// `None` if no endpoint is awaited. A reply's results are added together, so none has come while it is the last message.
fn longest_timeout(view: &CallView) -> Option<Duration> {
    let CallView::Live { call, standing, .. } = view else { return None };
    let awaited = call.messages().next_back()?.tool_calls.iter();
    let timeouts = awaited.filter_map(|tool| match standing.agent.conversation.effect_of(&tool.name)? {
        Effect::Post(endpoint) => Some(endpoint.timeout),
        Effect::Close(_) => None,
    });
    timeouts.max()
}
