//! Group commit for journals on Postgres. An entry is written at once if a worker is idle. Otherwise it is batched
//! with the others that arrive meanwhile, so a busy replica needs few commits and a quiet one adds no delay.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio_postgres::types::{ToSql, Type};

use super::postgres::Pool;
use crate::store::{Error, Result};

const BATCH_ENTRIES_MAX: usize = 256;
const BATCH_BYTES_MAX: usize = 1 << 20;

/// An entry to add to a journal that is at `head`.
pub struct Append {
    pub tenant: String,
    pub call_id: String,
    pub head: i64,
    pub idle_at: i64,
    pub entry: Vec<u8>,
}

/// The workers have their own connection pool, so that long transactions cannot delay turns.
pub struct Appender {
    pool: Pool,
    queue: Mutex<Queue>,
}

/// Each call has at most one write in progress, so the limit on live calls bounds the queue.
struct Queue {
    waiting: VecDeque<Waiting>,
    idle_workers: usize,
}

type Waiting = (Append, oneshot::Sender<Result<bool>>);

impl Appender {
    pub fn new(url: &str, workers: usize) -> Result<Arc<Self>> {
        let queue = Mutex::new(Queue { waiting: VecDeque::new(), idle_workers: workers });
        Ok(Arc::new(Self { pool: Pool::new(url, workers)?, queue }))
    }

    /// Returns whether the entry was written. It is skipped if the call has another head or its row is locked.
    pub async fn append(self: &Arc<Self>, append: Append) -> Result<bool> {
        let (sender, outcome) = oneshot::channel();
        {
            let mut queue = self.queue.lock();
            queue.waiting.push_back((append, sender));
            if queue.idle_workers > 0 {
                queue.idle_workers -= 1;
                tokio::spawn(Arc::clone(self).run_worker());
            }
        }
        outcome.await.unwrap_or_else(|_| Err(Error::Unavailable("the write was abandoned".to_owned())))
    }

    async fn run_worker(self: Arc<Self>) {
        while let Some(batch) = self.next_batch() {
            let written = match self.write(&batch).await {
                // One bad entry must not fail the whole batch, so all are reported as skipped and retried singly.
                Err(error) if !error.is_unavailable() => Ok(Vec::new()),
                written => written,
            };
            for (position, (_, sender)) in batch.into_iter().enumerate() {
                let outcome = written.as_ref().map(|written| written.get(position) == Some(&true));
                sender.send(outcome.map_err(Error::clone)).ok();
            }
        }
    }

    /// Takes the next batch. If nothing is waiting, it marks the worker as idle and returns `None`.
    fn next_batch(&self) -> Option<Vec<Waiting>> {
        let mut queue = self.queue.lock();
        let mut bytes = 0;
        let has_room = |(append, _): &&Waiting| {
            let before = bytes;
            bytes += append.entry.len();
            before < BATCH_BYTES_MAX
        };
        let count = queue.waiting.iter().take(BATCH_ENTRIES_MAX).take_while(has_room).count();
        if count == 0 {
            queue.idle_workers += 1;
            return None;
        }
        Some(queue.waiting.drain(..count).collect())
    }

    async fn write(&self, batch: &[Waiting]) -> Result<Vec<bool>> {
        fn column<'a, T>(batch: &'a [Waiting], field: impl Fn(&'a Append) -> T) -> Vec<T> {
            batch.iter().map(|(append, _)| field(append)).collect()
        }
        let args: [(&(dyn ToSql + Sync), Type); 5] = [
            (&column(batch, |append| &append.tenant), Type::TEXT_ARRAY),
            (&column(batch, |append| &append.call_id), Type::TEXT_ARRAY),
            (&column(batch, |append| append.head), Type::INT8_ARRAY),
            (&column(batch, |append| append.idle_at), Type::INT8_ARRAY),
            (&column(batch, |append| &append.entry), Type::BYTEA_ARRAY),
        ];
        let rows = self.pool.connect().await?.run("SELECT append_entries($1, $2, $3, $4, $5)", &args).await?;
        let written = rows.first().and_then(|row| row.try_get(0).ok());
        written.ok_or_else(|| Error::Unavailable("Postgres gave no outcome".to_owned()))
    }
}
