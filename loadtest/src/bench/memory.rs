//! The server's resident memory: as calls are added, and over time while they come and go.

use std::time::Duration;

use anyhow::Result;
use futures_util::{StreamExt, TryStreamExt};

use super::count;
use crate::client::{Line, Target, Transport};
use crate::generator::{Calls, SETUP_CONCURRENCY};
use crate::plot::{Plot, Series};
use crate::rig::Rig;
use crate::workload::TURNS_PER_CALL;

const STEPS: usize = 5;
const SOAK_SAMPLES: usize = 20;

/// Memory for each live call, in five steps
#[derive(clap::Args)]
pub struct Memory {
    /// Live calls at the last step
    #[arg(long, default_value = "2000", value_parser = count)]
    calls: usize,
    /// The turns that each has had. Ten minutes are 60
    #[arg(long, default_value = "60", value_parser = count)]
    turns: usize,
    /// How many turns one request carries. More fill a large server sooner
    #[arg(long, default_value = "1", value_parser = count)]
    turns_per_request: usize,
}

/// Memory and latency over time, while calls end and others start
#[derive(clap::Args)]
pub struct Soak {
    /// Live calls
    #[arg(long, default_value = "1000", value_parser = count)]
    calls: usize,
    /// Turns a second
    #[arg(long, default_value_t = 2000, value_parser = clap::value_parser!(u32).range(1..=100_000))]
    rate: u32,
    /// How long it lasts
    #[arg(long, default_value = "300", value_parser = count)]
    seconds: usize,
}

impl Memory {
    pub async fn run(self, rig: &Rig) -> Result<()> {
        let server = rig.callmem(&rig.new_database().await?, None).await?;
        let target = Target::new(server.address, rig.workload.scripts(self.turns)?.into(), 0, None)?;
        let play = async |number: usize| {
            let mut line = Line::new(number);
            target.start(&mut line, Transport::Unary, 0).await?;
            for first in (0..self.turns).step_by(self.turns_per_request) {
                target.add_turns::<()>(&line, first..self.turns.min(first + self.turns_per_request)).await?;
            }
            anyhow::Ok(())
        };
        let step = self.calls.div_ceil(STEPS);
        let mut sizes = vec![server.resident_bytes()? / 1e6];
        println!("| Live calls | MB | KB for each call added |\n|---|---|---|\n| 0 | {:.0} | |", sizes[0]);
        for done in 0..STEPS {
            futures_util::stream::iter(0..step)
                .map(play)
                .buffer_unordered(SETUP_CONCURRENCY)
                .try_collect::<()>()
                .await?;
            let size = server.resident_bytes()? / 1e6;
            println!("| {} | {size:.0} | {:.0} |", (done + 1) * step, 1e3 * (size - sizes[done]) / step as f64);
            sizes.push(size);
        }
        let labels = (0..=STEPS).map(|done| (done * step).to_string()).collect();
        plot("Megabytes resident, by the number of live calls", labels, sizes).save(&rig.out, "memory.svg")
    }
}

impl Soak {
    pub async fn run(self, rig: &Rig) -> Result<()> {
        let server = rig.callmem(&rig.new_database().await?, None).await?;
        let target = Target::new(server.address, rig.workload.scripts(TURNS_PER_CALL)?.into(), 0, None)?;
        let calls = Calls::open(target, self.calls, Transport::Unary).await?;
        let slice = Duration::from_secs(self.seconds.div_ceil(SOAK_SAMPLES) as u64);
        let (mut labels, mut sizes, mut turns) = (Vec::new(), Vec::new(), 0);
        println!("| Seconds | Calls ended | MB | p50 ms | p99 ms | Not durable |\n|---|---|---|---|---|---|");
        for seconds in (1..=SOAK_SAMPLES as u64).map(|sample| sample * slice.as_secs()) {
            let mut tally = calls.at_rate(Transport::Unary, self.rate, slice).await?;
            turns += tally.latencies.len();
            let [p50, p99] = [50.0, 99.0].map(|percent| tally.latencies.percentile_ms(percent));
            let (ended, size) = (turns / TURNS_PER_CALL, server.resident_bytes()? / 1e6);
            println!("| {seconds} | {ended} | {size:.0} | {p50:.2} | {p99:.2} | {} |", tally.not_durable);
            labels.push(format!("{seconds} s"));
            sizes.push(size);
        }
        plot("Megabytes resident, while calls come and go", labels, sizes).save(&rig.out, "soak.svg")
    }
}

fn plot(title: &str, labels: Vec<String>, values: Vec<f64>) -> Plot<'_> {
    Plot { title, labels, series: vec![Series { name: "callmem".to_owned(), values, colour: 0, dashed: false }] }
}
