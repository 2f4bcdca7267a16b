//! The background task that adds call records to the search index.

use std::time::Duration;

use jiff::Timestamp;

use crate::store::Store;

/// Indexes batch after batch while records are queued, and otherwise checks again after `interval`.
pub(super) async fn run(store: Store, interval: Duration) {
    loop {
        tokio::time::sleep(interval).await;
        loop {
            match store.index_some_records(Timestamp::now()).await {
                Ok(0) => break,
                Ok(_) => {}
                Err(error) => break tracing::warn!(%error, "indexing records failed, and will be tried again"),
            }
        }
    }
}
