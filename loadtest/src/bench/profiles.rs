//! Looking a caller up and erasing them, in a store and in one ten times its size.

use std::sync::Arc;
use std::time::Instant;

use anyhow::{Result, ensure};
use callmem::proto;
use futures_util::{StreamExt, TryStreamExt};

use super::count;
use crate::client::{Line, Target, Transport};
use crate::generator::SETUP_CONCURRENCY;
use crate::rig::{Process, Rig};
use crate::stats::Samples;

/// How many callers have really called. They are the ones looked up and erased.
const CALLERS: usize = 500;
const TURNS: usize = 4;

/// Everyone else gets copies of a real profile, record and change, and as many identifiers, under keys that are spread
/// evenly among the real ones. They are written last, and so push the real rows out of Postgres's own cache.
const FILL: &str = "
SET session_replication_role = replica;
CREATE TEMPORARY VIEW others AS
    SELECT lpad(to_hex(n * (4294967295 / COUNT)), 8, '0') || substr(md5(n::text), 9) AS id
    FROM generate_series(1::bigint, COUNT) AS n;
INSERT INTO profiles SELECT id, tenant, expires_at, document FROM others, (SELECT * FROM profiles LIMIT 1) AS one;
INSERT INTO profile_subjects SELECT kind || id, id
    FROM others, unnest(ARRAY['profile:', 'customer:', 'anycase:', 'phone:']) AS kind;
INSERT INTO records SELECT id, tenant, id, id, started_at, expires_at, open_follow_ups, restricted, document
    FROM others, (SELECT * FROM records LIMIT 1) AS one;
INSERT INTO changes (tenant, kind, profile_id, changed_at) SELECT tenant, kind, others.id, changed_at
    FROM others, (SELECT * FROM changes LIMIT 1) AS one;
";

/// Profile look-up and erasure, against a store a tenth of the size
#[derive(clap::Args)]
pub struct Profiles {
    /// Profiles in the larger store. A million take about 3 GB of disk
    #[arg(long, default_value = "1000000", value_parser = count)]
    profiles: usize,
}

struct Store {
    _server: Process,
    target: Arc<Target>,
    callers: Vec<proto::Caller>,
    times: [Samples; 2],
}

impl Profiles {
    pub async fn run(self, rig: &Rig) -> Result<()> {
        let sizes = [self.profiles / 10, self.profiles];
        ensure!(sizes[0] > CALLERS, "--profiles: must be over {}", 10 * CALLERS + 9);
        let mut stores = [fill(rig, sizes[0]).await?, fill(rig, sizes[1]).await?];
        let line = Line::new(0);
        for (operation, number) in (0..2).flat_map(|operation| (0..CALLERS).map(move |number| (operation, number))) {
            for Store { target, callers, times, .. } in &mut stores {
                let caller = Some(proto::Caller { phone: callers[number].phone.clone(), ..Default::default() });
                let began = Instant::now();
                if operation == 0 {
                    let request = proto::GetProfileRequest { caller };
                    target.unary::<_, ()>(&line, "/callmem.v1.ProfileService/GetProfile", request).await?;
                } else {
                    let request = proto::EraseCallerRequest { caller, ..Default::default() };
                    let receipt: proto::EraseCallerResponse =
                        target.unary(&line, "/callmem.v1.PrivacyService/EraseCaller", request).await?;
                    ensure!(receipt.counts.is_some_and(|counts| counts.profiles == 1), "nobody was erased");
                }
                times[operation].add(began.elapsed());
            }
        }
        let rows =
            stores.map(|store| store.times.map(|mut times| [50.0, 99.0].map(|p| times.percentile_ms(p))).concat());
        println!("| Profiles | Look-up p50 ms | p99 ms | Erasure p50 ms | p99 ms |\n|---|---|---|---|---|");
        for (size, row) in sizes.iter().zip(&rows) {
            println!("| {size} | {} |", row.iter().map(|ms| format!("{ms:.2}")).collect::<Vec<_>>().join(" | "));
        }
        let ratios = rows[0].iter().zip(&rows[1]).map(|(small, large)| format!("{:.2} ×", large / small));
        println!("| ratio | {} |", ratios.collect::<Vec<_>>().join(" | "));
        Ok(())
    }
}

async fn fill(rig: &Rig, profiles: usize) -> Result<Store> {
    eprintln!("filling a store with {profiles} profiles");
    let database = rig.new_database().await?;
    let server = rig.callmem(&database, None).await?;
    let target = Target::new(server.address, rig.workload.scripts(TURNS)?.into(), 0, None)?;
    let call = async |number: usize| {
        let mut line = Line::new(number);
        let caller = line.caller();
        target.start(&mut line, Transport::Unary, TURNS).await?;
        target.end(&mut line).await.map(|()| caller)
    };
    let callers = futures_util::stream::iter(0..CALLERS).map(call).buffered(SETUP_CONCURRENCY).try_collect().await?;
    for sql in [&FILL.replace("COUNT", &(profiles - CALLERS).to_string()), "VACUUM ANALYZE", "CHECKPOINT"] {
        database.client.batch_execute(sql).await?;
    }
    Ok(Store { _server: server, target, callers, times: Default::default() })
}
