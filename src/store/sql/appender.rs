//! Group commit for journals on Postgres. If a connection is free, an entry is written at once, by its own task.
//! Otherwise it is batched with those that arrive meanwhile. So a busy replica needs few commits, and a quiet one adds
//! no delay.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio_postgres::types::{ToSql, Type};

use super::postgres::Pool;
use crate::store::{Error, Result};

const BATCH_ENTRIES_MAX: usize = 256;
const BATCH_BYTES_MAX: usize = 1 << 20;

/// The statements below are planned once, and must look each call up by itself whatever the size of the table then.
const SETTINGS: &str = "SET plan_cache_mode = force_generic_plan;
                        SET enable_hashjoin = off; SET enable_mergejoin = off; SET enable_material = off";

/// What the function `append_entries` does, at about half its cost. Behind a pooler only a function keeps its plans.
const APPEND_MANY: &str = "
    WITH advanced AS (
        UPDATE calls SET head = head + 1, idle_at = deadline, check_at = LEAST(check_at, deadline)
        FROM unnest($1, $2, $3, $4, $5) WITH ORDINALITY AS batch (owner, id, expected, deadline, body, number),
        LATERAL (SELECT ctid AS place FROM calls WHERE tenant = owner AND call_id = id AND head = expected AND state = 'live'
                 FOR NO KEY UPDATE SKIP LOCKED) AS locked
        WHERE calls.ctid = place
        RETURNING tenant, call_id, head, body, number
    ), inserted AS (
        INSERT INTO journal (tenant, call_id, seq, entry) SELECT tenant, call_id, head, body FROM advanced
    )
    SELECT number FROM advanced";

/// The same for one entry, which is cheaper again.
const APPEND_ONE: &str = "
    WITH advanced AS (
        UPDATE calls SET head = head + 1, idle_at = $4, check_at = LEAST(check_at, $4)
        WHERE ctid = (SELECT ctid FROM calls WHERE tenant = $1 AND call_id = $2 AND head = $3 AND state = 'live'
                      FOR NO KEY UPDATE SKIP LOCKED)
        RETURNING head
    )
    INSERT INTO journal (tenant, call_id, seq, entry) SELECT $1, $2, head, $5 FROM advanced RETURNING seq";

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

/// A task's turn as a worker. However it ends, the entries that have arrived meanwhile get a worker.
struct Worker<'a>(&'a Arc<Appender>);

impl Drop for Worker<'_> {
    fn drop(&mut self) {
        if let (Some(batch), Ok(runtime)) = (self.0.next_batch(), tokio::runtime::Handle::try_current()) {
            runtime.spawn(self.0.clone().run_worker(batch));
        }
    }
}

impl Appender {
    pub fn new(url: &str, workers: usize) -> Result<Arc<Self>> {
        let queue = Mutex::new(Queue { waiting: VecDeque::new(), idle_workers: workers });
        Ok(Arc::new(Self { pool: Pool::new(url, workers, SETTINGS)?, queue }))
    }

    /// Returns whether the entry was written. It is skipped if the call has another head or its row is locked.
    pub async fn append(self: &Arc<Self>, append: Append) -> Result<bool> {
        let worker = {
            let mut queue = self.queue.lock();
            if queue.idle_workers > 0 {
                queue.idle_workers -= 1;
                Ok((Worker(self), append))
            } else {
                let (sender, outcome) = oneshot::channel();
                queue.waiting.push_back((append, sender));
                Err(outcome)
            }
        };
        match worker {
            Ok((_worker, append)) => Ok(self.write(&[&append]).await?.first() == Some(&true)),
            Err(outcome) => {
                outcome.await.unwrap_or_else(|_| Err(Error::Unavailable("the write was abandoned".to_owned())))
            }
        }
    }

    async fn run_worker(self: Arc<Self>, first: Vec<Waiting>) {
        let mut next = Some(first);
        while let Some(batch) = next {
            let appends: Vec<_> = batch.iter().map(|(append, _)| append).collect();
            let written = match self.write(&appends).await {
                // One bad entry must not fail the whole batch, so all are reported as skipped and retried singly.
                Err(error) if !error.is_unavailable() => Ok(Vec::new()),
                written => written,
            };
            for (position, (_, sender)) in batch.into_iter().enumerate() {
                let outcome = written.as_ref().map(|written| written.get(position) == Some(&true));
                sender.send(outcome.map_err(Error::clone)).ok();
            }
            next = self.next_batch();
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

    async fn write(&self, batch: &[&Append]) -> Result<Vec<bool>> {
        fn column<'a, T>(batch: &[&'a Append], field: impl Fn(&'a Append) -> T) -> Vec<T> {
            batch.iter().copied().map(field).collect()
        }
        let mut connection = self.pool.connect().await?;
        if let ([Append { tenant, call_id, head, idle_at, entry }], true) = (batch, connection.is_direct()) {
            let args: [(&(dyn ToSql + Sync), Type); 5] = [
                (tenant, Type::TEXT),
                (call_id, Type::TEXT),
                (head, Type::INT8),
                (idle_at, Type::INT8),
                (entry, Type::BYTEA),
            ];
            return Ok(vec![!connection.run(APPEND_ONE, &args).await?.is_empty()]);
        }
        let args: [(&(dyn ToSql + Sync), Type); 5] = [
            (&column(batch, |append| &append.tenant), Type::TEXT_ARRAY),
            (&column(batch, |append| &append.call_id), Type::TEXT_ARRAY),
            (&column(batch, |append| append.head), Type::INT8_ARRAY),
            (&column(batch, |append| append.idle_at), Type::INT8_ARRAY),
            (&column(batch, |append| &append.entry), Type::BYTEA_ARRAY),
        ];
        if connection.is_direct() {
            let rows = connection.run(APPEND_MANY, &args).await?;
            let numbers: Vec<i64> = rows.iter().filter_map(|row| row.try_get(0).ok()).collect();
            return Ok((1..).take(batch.len()).map(|number| numbers.contains(&number)).collect());
        }
        let rows = connection.run("SELECT append_entries($1, $2, $3, $4, $5)", &args).await?;
        let written = rows.first().and_then(|row| row.try_get(0).ok());
        written.ok_or_else(|| Error::Unavailable("Postgres gave no outcome".to_owned()))
    }
}
