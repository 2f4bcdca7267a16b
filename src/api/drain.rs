//! How a replica leaves: it says so first, serves on while the load balancer takes note, and only then closes.

use std::time::Duration;

use axum::extract::State;
use futures_util::{Stream, StreamExt};
use http::StatusCode;
use tokio_util::sync::CancellationToken;
use tonic::Status;

use super::Api;

/// How long requests have to finish once the port is closed.
const GRACE: Duration = Duration::from_secs(10);

/// The stages of a drain. Clones share them.
#[derive(Clone, Default)]
pub struct Drain {
    /// The replica was told to stop, and reports that it is not ready.
    pub leaving: CancellationToken,
    /// It takes no more connections, requests or turns on a stream.
    pub closing: CancellationToken,
}

impl Drain {
    /// Goes from leaving to closing, and returns when the requests still running have had their time.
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

/// A replica without its store is still ready: it answers turns, and all the others have lost the same store.
pub async fn ready(State(api): State<Api>) -> (StatusCode, &'static str) {
    if api.drain.leaving.is_cancelled() {
        (StatusCode::SERVICE_UNAVAILABLE, "stopping\n")
    } else if api.service.store_is_up().await {
        (StatusCode::OK, "ready\n")
    } else {
        (StatusCode::OK, "ready, but the store does not answer\n")
    }
}
