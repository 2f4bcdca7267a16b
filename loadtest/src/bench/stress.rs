//! What callers get from a replica in trouble: just restarted, overloaded, or sent the largest requests.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use callmem::proto;
use futures_util::{StreamExt, TryStreamExt};
use tokio::sync::Mutex;
use tonic::Code;

use super::count;
use crate::client::{Line, Target, Transport};
use crate::generator::{Calls, SETUP_CONCURRENCY, Tally, on_schedule};
use crate::rig::Rig;
use crate::stats::Samples;
use crate::workload::{SCRIPTS, Script, TURNS_PER_CALL};

const RETRY_DELAY: Duration = Duration::from_secs(1);
const SLICE: Duration = Duration::from_secs(2);

/// Fifteen results of this size fill a request.
const RESULT_BYTES: usize = 250_000;
const RESULTS: usize = 15;

/// Copies the calls `$2` under the ids `$1`. Playing every call would take far longer than the benchmark.
const COPY_CALLS: &str = "
WITH copies AS (SELECT * FROM unnest($1::text[], $2::text[]) AS ids (id, call_id)), copied AS (
    INSERT INTO calls SELECT (jsonb_populate_record(calls, jsonb_build_object('call_id', id))).*
    FROM calls JOIN copies USING (call_id)
)
INSERT INTO journal SELECT tenant, id, seq, entry FROM journal JOIN copies USING (call_id) ORDER BY seq";

/// How soon live calls are served again after `kill -9`
#[derive(clap::Args)]
pub struct Restart {
    /// Live calls
    #[arg(long, default_value = "10000", value_parser = count)]
    calls: usize,
    /// The turns that each has had, of two messages each
    #[arg(long, default_value_t = 30, value_parser = clap::value_parser!(u8).range(1..=50))]
    turns: u8,
    /// Turns a second, besides the retries
    #[arg(long, default_value_t = 1000, value_parser = clap::value_parser!(u32).range(1..=100_000))]
    rate: u32,
    /// For how long turns are sent after the restart
    #[arg(long, default_value = "20", value_parser = count)]
    seconds: usize,
}

/// Throughput when turns come twice as fast as they can be served
#[derive(clap::Args)]
pub struct Overload {
    /// Live calls
    #[arg(long, default_value = "10000", value_parser = count)]
    calls: usize,
    /// How long the overload lasts
    #[arg(long, default_value = "20", value_parser = count)]
    seconds: usize,
}

/// The latency of ordinary turns, with and without the largest requests beside them
#[derive(clap::Args)]
pub struct Heavy {
    /// Ordinary turns a second
    #[arg(long, default_value_t = 500, value_parser = clap::value_parser!(u32).range(1..=100_000))]
    rate: u32,
    /// How many of the largest requests are in progress at all times
    #[arg(long, default_value = "2", value_parser = count)]
    at_once: usize,
    /// For how long each case is measured
    #[arg(long, default_value = "20", value_parser = count)]
    seconds: usize,
}

type Lines = Vec<Mutex<Line>>;

/// One turn that fell due.
#[derive(Default)]
struct Attempt {
    line: usize,
    refusals: usize,
    /// When it was answered, counted from the start, and whether it was durable.
    answer: Option<(Duration, bool)>,
    waited: Duration,
}

impl Restart {
    pub async fn run(self, rig: &Rig) -> Result<()> {
        let (database, scripts) = (rig.new_database().await?, scripts(rig)?);
        let killed = rig.callmem(&database, None).await?;
        let target = Target::new(killed.address, scripts.clone(), 0, None)?;
        let mut lines = open(&target, SCRIPTS.min(self.calls), self.turns.into(), true).await?;
        drop(killed);
        let mut ids: [Vec<String>; 2] = Default::default();
        for number in lines.len()..self.calls {
            let mut line = Line::new(number);
            line.next_turn = self.turns.into();
            ids[0].push(line.call_id());
            ids[1].push(lines[number % SCRIPTS].get_mut().call_id());
            lines.push(Mutex::new(line));
        }
        database.client.execute(COPY_CALLS, &[&ids[0], &ids[1]]).await?;
        database.client.batch_execute("VACUUM ANALYZE").await?;
        database.client.batch_execute("CHECKPOINT").await?;

        let server = rig.callmem(&database, None).await?;
        let (target, cpu_before) = (Target::unqueued(server.address, scripts, self.calls)?, server.cpu_time()?);
        let attempts = offer(&target, lines, self.rate, self.seconds).await?;
        let cpu_time = server.cpu_time()? - cpu_before;
        report(&attempts, self.calls, self.seconds);
        println!(
            "The server took {:.1} s of CPU, and {:.0} MB.",
            cpu_time.as_secs_f64(),
            server.resident_bytes()? / 1e6
        );
        Ok(())
    }
}

impl Overload {
    pub async fn run(self, rig: &Rig) -> Result<()> {
        let server = rig.callmem(&rig.new_database().await?, None).await?;
        let target = Target::unqueued(server.address, scripts(rig)?, self.calls)?;
        let warm = Calls::open(target.clone(), 1000, Transport::Unary).await?;
        let lines = open(&target, self.calls, 1, false).await?;
        let peak = warm.flat_out(32, 2 * SLICE).await?.durable_per_second();
        println!("The peak is {peak:.0} durable turns a second, and {:.0} are offered.\n", 2.0 * peak);
        report(&offer(&target, lines, (2.0 * peak) as u32, self.seconds).await?, self.calls, self.seconds);
        let mut after = warm.at_rate(Transport::Unary, (peak / 4.0) as u32 + 1, SLICE).await?;
        let (late, median) = (after.not_durable, after.latencies.percentile_ms(50.0));
        println!("Straight afterwards, at a quarter of the peak: {median:.2} ms at the median, {late} not durable.");
        Ok(())
    }
}

impl Heavy {
    pub async fn run(self, rig: &Rig) -> Result<()> {
        let server = rig.callmem(&rig.new_database().await?, None).await?;
        let calls = Calls::open(Target::new(server.address, scripts(rig)?, 0, None)?, 2000, Transport::Unary).await?;
        // Another client has its own connections.
        let other = Target::new(server.address, scripts(rig)?, 0, None)?;
        let (mut totals, mut heavy_times) = (<[Tally; 2]>::default(), Samples::default());
        for _ in 0..self.seconds.div_ceil(2 * SLICE.as_secs() as usize) {
            totals[0].absorb(calls.at_rate(Transport::Unary, self.rate, 2 * SLICE).await?);
            let is_over = AtomicBool::new(false);
            let ordinary = async {
                let tally = calls.at_rate(Transport::Unary, self.rate, 2 * SLICE).await;
                is_over.store(true, Ordering::Relaxed);
                tally
            };
            let heavy =
                futures_util::future::try_join_all((0..self.at_once).map(|it| send_largest(&other, it, &is_over)));
            let (tally, times) = tokio::try_join!(ordinary, heavy)?;
            totals[1].absorb(tally);
            times.into_iter().for_each(|times| heavy_times.absorb(times));
        }
        println!("| Ordinary turns | p50 ms | p99 ms | Not durable |\n|---|---|---|---|");
        let mut rows = Vec::new();
        for (name, mut tally) in ["alone", "beside the largest"].into_iter().zip(totals) {
            let [p50, p99] = [50.0, 99.0].map(|percent| tally.latencies.percentile_ms(percent));
            println!("| {name} | {p50:.2} | {p99:.2} | {} of {} |", tally.not_durable, tally.latencies.len());
            rows.push([p50, p99]);
        }
        println!("| ratio | {:.2} × | {:.2} × | |", rows[1][0] / rows[0][0], rows[1][1] / rows[0][1]);
        println!("\n{} of the largest requests took {:.0} ms on average.", heavy_times.len(), heavy_times.mean_ms());
        Ok(())
    }
}

/// Plays calls of one request, which is nearly as large as a request may be.
async fn send_largest(target: &Target, number: usize, is_over: &AtomicBool) -> Result<Samples> {
    let row = |n: usize| format!(r#"{{"id":"D-{n}","item":"ceiling of the kitchen","status":"declared"}},"#);
    let result = format!("[{}{{}}]", (0..RESULT_BYTES / row(1000).len()).map(row).collect::<String>());
    let call =
        |n: usize| proto::ToolCall { id: n.to_string(), name: "list_damage".into(), arguments_json: format!("[{n}]") };
    let tool_calls: Vec<_> = (0..RESULTS).map(call).collect();
    let answer = |call: &proto::ToolCall| proto::Message {
        role: proto::Role::Tool.into(),
        tool_call_id: call.id.clone(),
        text: result.clone(),
        ..Default::default()
    };
    let mut messages: Vec<_> = tool_calls.iter().map(answer).collect();
    messages.insert(0, proto::Message { role: proto::Role::Agent.into(), tool_calls, ..Default::default() });
    let (mut line, mut times) = (Line::new(number), Samples::default());
    while !is_over.load(Ordering::Relaxed) {
        target.start(&mut line, Transport::Unary, 0).await?;
        let request =
            proto::AddTurnRequest { call_id: line.call_id(), messages: messages.clone(), ..Default::default() };
        let began = Instant::now();
        target.unary::<_, ()>(&line, "/callmem.v1.CallService/AddTurn", request).await?;
        times.add(began.elapsed());
        target.end(&mut line).await?;
    }
    Ok(times)
}

fn scripts(rig: &Rig) -> Result<Arc<[Script]>> {
    Ok(rig.workload.scripts(TURNS_PER_CALL)?.into())
}

/// Starts calls and plays their first turns, `singly` if their journals must be those of real calls.
async fn open(target: &Target, calls: usize, turns: usize, singly: bool) -> Result<Lines> {
    let open = async |number: usize| {
        if number.is_multiple_of(calls.div_ceil(4)) {
            eprintln!("  {number} of {calls} calls opened");
        }
        let mut line = Line::new(number);
        target.start(&mut line, Transport::Unary, if singly { 0 } else { turns }).await?;
        while line.next_turn < turns {
            target.turn(&mut line, Transport::Unary).await?;
        }
        anyhow::Ok(Mutex::new(line))
    };
    futures_util::stream::iter(0..calls).map(open).buffered(4 * SETUP_CONCURRENCY).try_collect().await
}

/// Offers the lines turns in rotation, and retries those that are refused. A line that is still waiting skips its turn,
/// as a caller would.
async fn offer(target: &Arc<Target>, lines: Lines, rate: u32, seconds: usize) -> Result<Vec<Attempt>> {
    let (target, lines, duration, began) =
        (target.clone(), Arc::new(lines), Duration::from_secs(seconds as u64), Instant::now());
    let attempts = on_schedule(rate, duration, 0, move |number, due| {
        let (target, lines) = (target.clone(), lines.clone());
        async move {
            let mut attempt = Attempt { line: number % lines.len(), ..Attempt::default() };
            let Some(mut line) = lines[attempt.line].try_lock().ok().filter(|line| line.next_turn < TURNS_PER_CALL)
            else {
                return Ok(attempt);
            };
            while attempt.answer.is_none() && began.elapsed() < duration {
                match target.turn(&mut line, Transport::Unary).await {
                    Ok(answer) => {
                        (attempt.answer, attempt.waited) = (Some((answer.at - began, answer.durable)), answer.at - due)
                    }
                    Err(error) if error.downcast_ref::<tonic::Status>().is_some_and(is_passing) => {
                        attempt.refusals += 1;
                        tokio::time::sleep(RETRY_DELAY).await;
                    }
                    Err(error) => return Err(anyhow!("{error:#}")),
                }
            }
            Ok(attempt)
        }
    });
    attempts.await?.into_iter().collect()
}

fn is_passing(status: &tonic::Status) -> bool {
    matches!(status.code(), Code::Unavailable | Code::ResourceExhausted)
}

fn report(attempts: &[Attempt], calls: usize, seconds: usize) {
    println!(
        "| Seconds | Turns answered a second | Durable | p50 ms | p99 ms | Calls served so far |\n|---|---|---|---|---|---|"
    );
    let mut is_served = vec![false; calls];
    for slice in 1..=seconds.div_ceil(SLICE.as_secs() as usize) as u32 {
        let (mut waits, mut durable) = (Samples::default(), 0);
        for attempt in attempts {
            if let Some((_, is_durable)) =
                attempt.answer.filter(|(at, _)| (SLICE * (slice - 1)..SLICE * slice).contains(at))
            {
                waits.add(attempt.waited);
                durable += usize::from(is_durable);
                is_served[attempt.line] = true;
            }
        }
        let [p50, p99] = [50.0, 99.0].map(|percent| waits.percentile_ms(percent));
        let (rate, durable) = (waits.len() as f64 / SLICE.as_secs_f64(), 100 * durable / waits.len().max(1));
        let served = 100.0 * is_served.iter().filter(|it| **it).count() as f64 / calls as f64;
        println!("| {} | {rate:.0} | {durable} % | {p50:.1} | {p99:.1} | {served:.1} % |", (SLICE * slice).as_secs());
    }
    println!(
        "\n{} requests were refused and sent again.",
        attempts.iter().map(|attempt| attempt.refusals).sum::<usize>()
    );
}
