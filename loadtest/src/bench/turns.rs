//! Latency and peak throughput, in slices that alternate with the floor's so that both meet the same noise.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use callmem::proto::AddTurnResponse;
use prost::Message;

use super::count;
use crate::client::{Line, Sizes, Target, Transport};
use crate::generator::{Calls, Tally};
use crate::plot::{Plot, Series};
use crate::rig::{Database, Process, Rig};
use crate::workload::{SCRIPTS, TURNS_PER_CALL};

const SLICE: Duration = Duration::from_secs(2);
const PERCENTILES: [f64; 6] = [10.0, 50.0, 75.0, 90.0, 95.0, 99.0];

/// Each side's peak is the best of these numbers of requests under way.
const CONCURRENCIES: [usize; 2] = [32, 96];

/// Latency and peak throughput against the floor; through the proxy, the time to first token
#[derive(clap::Args)]
pub struct Turns {
    /// The transports, separated by commas. The peak is measured if `unary` is among them
    #[arg(long, value_delimiter = ',', default_value = "unary,stream")]
    over: Vec<Transport>,
    /// Live calls
    #[arg(long, default_value = "10000", value_parser = count)]
    calls: usize,
    /// Turns a second
    #[arg(long, default_value_t = 1000, value_parser = clap::value_parser!(u32).range(1..=100_000))]
    rate: u32,
    /// For how long each side is measured on each transport
    #[arg(long, default_value = "20", value_parser = count)]
    seconds: usize,
}

struct Side {
    name: &'static str,
    process: Process,
    calls: Arc<Calls>,
}

impl Turns {
    pub async fn run(self, rig: &Rig) -> Result<()> {
        let through_proxy = self.over.contains(&Transport::Proxy);
        ensure!(!through_proxy || self.over.len() == 1, "--over: the proxy has calls of its own, so name it alone");
        let database = rig.new_database().await?;
        let floor = rig.floor(&database).await?;
        let callmem = rig.callmem(&database, Some(&floor).filter(|_| through_proxy)).await?;
        let scripts: Arc<[_]> = rig.workload.scripts(TURNS_PER_CALL)?.into();
        let callmem_target = Target::new(callmem.address, scripts.clone(), self.calls, None)?;
        let sizes = measure_sizes(&callmem_target, &database).await?;
        let floor_target = Target::new(floor.address, scripts, self.calls, Some(sizes))?;

        let mut sides = Vec::new();
        for (name, process, target) in [("floor", floor, floor_target), ("callmem", callmem, callmem_target)] {
            eprintln!("{name}");
            if through_proxy {
                (0..SCRIPTS * TURNS_PER_CALL).for_each(|seed| drop(target.chat_body(seed)));
            }
            let transport = if through_proxy { Transport::Proxy } else { Transport::Unary };
            sides.push(Side { name, process, calls: Calls::open(target, self.calls, transport).await? });
        }
        // The calls were opened in a burst, whose backlog of work in Postgres belongs to neither side.
        database.client.batch_execute("VACUUM ANALYZE").await?;
        database.client.batch_execute("CHECKPOINT").await?;

        println!("{} live calls, {} turns a second, {} s a side\n", self.calls, self.rate, self.seconds);
        println!("| Transport | Server | p50 ms | p90 ms | p99 ms | p99.9 ms | Not durable | CPU µs a turn | MB |");
        println!("|---|---|---|---|---|---|---|---|---|");
        let mut series = Vec::new();
        for (colour, transport) in self.over.iter().enumerate() {
            series.extend(self.latency(&sides, *transport, colour).await?);
        }
        if self.over.contains(&Transport::Unary) {
            self.peak(&sides).await?;
        }
        let title = format!("Milliseconds a turn, with {} live calls and {} turns a second", self.calls, self.rate);
        let labels = PERCENTILES.map(|percent| format!("p{percent}")).into();
        Plot { title: &title, labels, series }.save(&rig.out, if through_proxy { "proxy.svg" } else { "turns.svg" })
    }

    async fn latency(&self, sides: &[Side], transport: Transport, colour: usize) -> Result<Vec<Series>> {
        let label = format!("{transport:?}").to_lowercase();
        let mut totals: [(Tally, Duration); 2] = Default::default();
        for side in sides {
            side.calls.connect(transport).await?;
            side.calls.at_rate(transport, self.rate, SLICE / 2).await?;
        }
        for _ in 0..self.seconds.div_ceil(SLICE.as_secs() as usize) {
            for (side, (total, cpu_time)) in sides.iter().zip(&mut totals) {
                let before = side.process.cpu_time()?;
                let mut tally = side.calls.at_rate(transport, self.rate, SLICE).await?;
                *cpu_time += side.process.cpu_time()? - before;
                let [p50, p99] = [50.0, 99.0].map(|percent| tally.latencies.percentile_ms(percent));
                eprintln!("  {label}, {}: p50 {p50:.2} ms, p99 {p99:.2} ms", side.name);
                total.absorb(tally);
            }
        }
        let (mut rows, mut series) = (Vec::new(), Vec::new());
        for (Side { name, process, .. }, (mut tally, cpu_time)) in sides.iter().zip(totals) {
            let row = [50.0, 90.0, 99.0, 99.9].map(|percent| tally.latencies.percentile_ms(percent));
            let (times, turns) = (row.map(|ms| format!("{ms:.2}")).join(" | "), tally.latencies.len());
            let (cpu_us, megabytes) = (cpu_time.as_micros() / turns as u128, process.resident_bytes()? / 1e6);
            println!("| {label} | {name} | {times} | {} of {turns} | {cpu_us} | {megabytes:.0} |", tally.not_durable);
            let values = PERCENTILES.map(|percent| tally.latencies.percentile_ms(percent)).into();
            series.push(Series { name: format!("{label}, {name}"), values, colour, dashed: rows.is_empty() });
            rows.push(row);
        }
        let compare = |(floor, callmem): (&f64, &f64)| match transport {
            Transport::Proxy => format!("{:+.2}", callmem - floor),
            _ => format!("{:.2} ×", callmem / floor),
        };
        let compared: Vec<_> = rows[0].iter().zip(&rows[1]).map(compare).collect();
        println!("| {label} | against the floor | {} | | | |", compared.join(" | "));
        Ok(series)
    }

    async fn peak(&self, sides: &[Side]) -> Result<()> {
        for side in sides {
            side.calls.connect(Transport::Unary).await?;
        }
        let mut peaks = [(0.0, 0); 2];
        for concurrency in CONCURRENCIES {
            let mut totals: [(Tally, Duration); 2] = Default::default();
            for _ in 0..self.seconds.div_ceil(SLICE.as_secs() as usize * 2 * CONCURRENCIES.len()) {
                for (side, (total, cpu_time)) in sides.iter().zip(&mut totals) {
                    let before = side.process.cpu_time()?;
                    let tally = side.calls.flat_out(concurrency, SLICE).await?;
                    *cpu_time += side.process.cpu_time()? - before;
                    let (rate, late) = (tally.durable_per_second(), tally.not_durable);
                    eprintln!("  {concurrency} at once, {}: {rate:.0} a second, {late} not durable", side.name);
                    total.absorb(tally);
                }
            }
            for (peak, (total, cpu_time)) in peaks.iter_mut().zip(totals) {
                if total.durable_per_second() > peak.0 {
                    *peak = (total.durable_per_second(), cpu_time.as_micros() / total.latencies.len() as u128);
                }
            }
        }
        println!("\n| Server | Peak, durable turns a second | CPU µs a turn |\n|---|---|---|");
        for (side, (rate, cpu_us)) in sides.iter().zip(peaks) {
            println!("| {} | {rate:.0} | {cpu_us} |", side.name);
        }
        println!("| against the floor | {:.0} % | |", 100.0 * peaks[1].0 / peaks[0].0);
        Ok(())
    }
}

/// Plays each script once, to learn what the floor must send and commit for each request.
async fn measure_sizes(callmem: &Target, database: &Database) -> Result<Vec<Vec<Sizes>>> {
    let mut all = Vec::new();
    for script in 0..SCRIPTS {
        let mut line = Line::new(script);
        callmem.start(&mut line, Transport::Unary, 0).await?;
        let last_entry = async || {
            let sql = "SELECT length(entry) FROM journal WHERE call_id = $1 ORDER BY seq DESC LIMIT 1";
            anyhow::Ok(database.client.query_one(sql, &[&line.call_id()]).await?.get::<_, i32>(0) as usize)
        };
        let mut sizes = vec![Sizes { reply: 0, commit: last_entry().await? }];
        while sizes.len() <= TURNS_PER_CALL {
            // A turn that was not durable is sent again.
            let reply: AddTurnResponse = callmem.add_turns(&line, sizes.len() - 1..sizes.len()).await?;
            if reply.durable == Some(true) {
                sizes.push(Sizes { reply: reply.encoded_len(), commit: last_entry().await? });
            }
        }
        all.push(sizes);
        callmem.end(&mut line).await?;
    }
    let turns = || all.iter().flat_map(|sizes| &sizes[1..]);
    let mean = |size: fn(&Sizes) -> usize| turns().map(size).sum::<usize>() / turns().count();
    println!("A turn is answered with {} bytes and commits {}, on average.", mean(|s| s.reply), mean(|s| s.commit));
    Ok(all)
}
