//! Sends turns on many lines: on a schedule, to measure latency, or as fast as they are answered, to find the peak.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use anyhow::Result;
use futures_util::{StreamExt, TryStreamExt};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use tokio::sync::Mutex;
use tokio::task::JoinSet;

use crate::client::{Line, Target, Transport};
use crate::stats::Samples;
use crate::workload::TURNS_PER_CALL;

/// How many requests are under way while calls are set up.
pub const SETUP_CONCURRENCY: usize = 8;

/// The live calls on one target.
pub struct Calls {
    target: Arc<Target>,
    lines: Vec<Mutex<Line>>,
    next: AtomicUsize,
}

#[derive(Default)]
pub struct Tally {
    pub latencies: Samples,
    pub not_durable: usize,
    pub elapsed: Duration,
}

impl Tally {
    pub fn absorb(&mut self, other: Self) {
        self.latencies.absorb(other.latencies);
        self.not_durable += other.not_durable;
        self.elapsed += other.elapsed;
    }

    pub fn durable_per_second(&self) -> f64 {
        (self.latencies.len() - self.not_durable) as f64 / self.elapsed.as_secs_f64()
    }

    fn count(&mut self, (latency, durable): (Duration, bool)) {
        self.latencies.add(latency);
        self.not_durable += usize::from(!durable);
    }
}

impl Calls {
    /// Opens calls of all ages, as a replica holds at any moment.
    pub async fn open(target: Arc<Target>, count: usize, transport: Transport) -> Result<Arc<Self>> {
        let lines = (0..count).map(|number| Mutex::new(Line::new(number))).collect();
        let calls = Self { target, lines, next: AtomicUsize::new(0) };
        let start = async |(number, line): (usize, &Mutex<Line>)| {
            if (number + 1).is_multiple_of(count.div_ceil(4)) {
                eprintln!("  {} of {count} calls opened", number + 1);
            }
            let age = StdRng::seed_from_u64(number as u64).random_range(0..TURNS_PER_CALL);
            calls.target.start(&mut *line.lock().await, transport, age).await
        };
        let starts = futures_util::stream::iter(calls.lines.iter().enumerate()).map(start);
        starts.buffer_unordered(SETUP_CONCURRENCY).try_collect::<()>().await?;
        Ok(Arc::new(calls))
    }

    pub async fn connect(&self, transport: Transport) -> Result<()> {
        let connect = async |line: &Mutex<Line>| self.target.connect(&mut *line.lock().await, transport).await;
        futures_util::stream::iter(&self.lines).map(connect).buffer_unordered(SETUP_CONCURRENCY).try_collect().await
    }

    /// An open loop: turns arrive at random, whether or not earlier ones were answered, and each is timed from when it
    /// was due. A stall therefore counts against every turn that it held up.
    pub async fn at_rate(self: &Arc<Self>, transport: Transport, rate: u32, duration: Duration) -> Result<Tally> {
        let (calls, seed) = (Arc::clone(self), self.next.load(Ordering::Relaxed) as u64);
        let turns = on_schedule(rate, duration, seed, move |_, due| {
            let calls = Arc::clone(&calls);
            async move { calls.play(transport, due).await }
        });
        let mut tally = Tally { elapsed: duration, ..Tally::default() };
        for turn in turns.await? {
            tally.count(turn?);
        }
        Ok(tally)
    }

    /// A closed loop, whose latencies say nothing.
    pub async fn flat_out(self: &Arc<Self>, concurrency: usize, duration: Duration) -> Result<Tally> {
        let began = Instant::now();
        let sender = |calls: Arc<Self>| async move {
            let mut tally = Tally::default();
            while began.elapsed() < duration {
                tally.count(calls.play(Transport::Unary, Instant::now()).await?);
            }
            anyhow::Ok(tally)
        };
        let mut total = Tally::default();
        for tally in (0..concurrency).map(|_| sender(Arc::clone(self))).collect::<JoinSet<_>>().join_all().await {
            total.absorb(tally?);
        }
        Ok(Tally { elapsed: began.elapsed(), ..total })
    }

    /// Plays the next line's turn. After a call's last turn it ends the call and starts another.
    async fn play(&self, transport: Transport, due: Instant) -> Result<(Duration, bool)> {
        let mut line = self.lines[self.next.fetch_add(1, Ordering::Relaxed) % self.lines.len()].lock().await;
        let answer = self.target.turn(&mut line, transport).await?;
        if line.next_turn == TURNS_PER_CALL {
            self.target.end(&mut line).await?;
            self.target.start(&mut line, transport, 0).await?;
        }
        Ok((answer.at.saturating_duration_since(due), answer.durable))
    }
}

/// Spawns tasks at random intervals, and returns their results. Each is given its number and the time when it was due.
pub async fn on_schedule<F>(
    rate: u32,
    duration: Duration,
    seed: u64,
    task: impl Fn(usize, Instant) -> F + Send + 'static,
) -> Result<Vec<F::Output>>
where
    F: Future<Output: Send> + Send + 'static,
{
    // The runtime's timers tick in milliseconds, which is more than what is being measured.
    let tasks = tokio::task::spawn_blocking(move || {
        let (mut tasks, mut random, began) = (JoinSet::new(), StdRng::seed_from_u64(seed), Instant::now());
        let mut due = began;
        while due < began + duration {
            std::thread::sleep(due.saturating_duration_since(Instant::now()));
            tasks.spawn(task(tasks.len(), due));
            due += Duration::from_secs_f64(-(1.0 - random.random::<f64>()).ln() / f64::from(rate));
        }
        tasks
    });
    Ok(tasks.await?.join_all().await)
}
