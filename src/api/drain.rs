//! Graceful shutdown. The replica reports that it is not ready, serves until the load balancer notices, then closes.

use std::time::Duration;

use futures_util::{Stream, StreamExt};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tonic::Status;

/// How long requests have to finish once the port is closed.
const GRACE: Duration = Duration::from_secs(10);

/// The stages of a drain. Clones share them.
#[derive(Clone, Default)]
pub struct Drain {
    /// The replica was told to stop, and reports that it is not ready.
    pub leaving: CancellationToken,
    /// It takes no more connections, requests or turns on a stream.
    pub closing: CancellationToken,
    /// The WebSockets and other tasks that outlive their requests, which the HTTP server does not wait for.
    pub sockets: TaskTracker,
}

impl Drain {
    /// Waits for `leaving`, starts `closing` after the delay, and returns once the grace period is over.
    pub async fn run(&self, delay: Duration) {
        self.leaving.cancelled().await;
        tokio::time::sleep(delay).await;
        self.closing.cancel();
        tokio::time::sleep(GRACE).await;
    }

    /// Ends a client's stream between two of its requests, with a status that tells it to reconnect.
    pub fn between<T, S>(&self, requests: S) -> impl Stream<Item = Result<T, Status>> + use<T, S>
    where
        S: Stream<Item = Result<T, Status>>,
    {
        let closing = self.closing.clone();
        let farewell = futures_util::stream::once(async move {
            closing.is_cancelled().then(|| Err(Status::unavailable("this replica is stopping: open a new stream")))
        });
        requests.take_until(self.closing.clone().cancelled_owned()).chain(farewell.filter_map(std::future::ready))
    }
}
