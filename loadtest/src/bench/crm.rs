//! What a CRM does in bulk: searching a large store, and importing its customers.

use std::sync::Arc;
use std::time::Instant;

use anyhow::{Result, ensure};
use callmem::proto;

use super::count;
use crate::client::{Line, Target};
use crate::rig::{Database, Process, Rig};
use crate::stats::Samples;

/// How many records have the rare word, whatever the size of the store.
const RARE_RECORDS: usize = 20;
const SEARCHES: usize = 500;
const BATCH: usize = 1000;

/// Copies the one indexed record, with its terms, under ids that are spread evenly and times a second apart.
const FILL: &str = "
SET session_replication_role = replica;
CREATE TEMPORARY VIEW copies AS SELECT md5(n::text) AS id, n * 1000000 AS age FROM generate_series(1::bigint, COUNT) AS n;
INSERT INTO record_terms SELECT term, started_at - age, id FROM record_terms, copies;
INSERT INTO records SELECT id, tenant, id, NULL, started_at - age, expires_at, 0, 0, document FROM records, copies;
";

/// Searching for a rare word, against a store a tenth of the size
#[derive(clap::Args)]
pub struct Search {
    /// Call records in the larger store. A million take about 3 GB of disk
    #[arg(long, default_value = "1000000", value_parser = count)]
    records: usize,
}

/// Importing customers in batches, against one request for each
#[derive(clap::Args)]
pub struct Import {
    /// Customers to import
    #[arg(long, default_value = "5000", value_parser = count)]
    customers: usize,
}

/// A server on a new database.
struct Crm {
    database: Database,
    _server: Process,
    target: Arc<Target>,
}

impl Search {
    pub async fn run(self, rig: &Rig) -> Result<()> {
        let sizes = [self.records / 10, self.records];
        let stores = [Crm::with_records(rig, sizes[0]).await?, Crm::with_records(rig, sizes[1]).await?];
        println!("| Query | Records | p50 ms | p99 ms |\n|---|---|---|---|");
        for query in ["zanzibar", "facture zanzibar"] {
            let mut times: [Samples; 2] = Default::default();
            for _ in 0..SEARCHES {
                for (store, times) in stores.iter().zip(&mut times) {
                    let began = Instant::now();
                    ensure!(store.search(query).await? == RARE_RECORDS, "the search missed records");
                    times.add(began.elapsed());
                }
            }
            let rows = times.map(|mut times| [50.0, 99.0].map(|p| times.percentile_ms(p)));
            for (size, [median, tail]) in sizes.iter().zip(rows) {
                println!("| {query} | {size} | {median:.2} | {tail:.2} |");
            }
            println!("| {query} | ratio | {:.2} × | {:.2} × |", rows[1][0] / rows[0][0], rows[1][1] / rows[0][1]);
        }
        Ok(())
    }
}

impl Import {
    pub async fn run(self, rig: &Rig) -> Result<()> {
        let requests: Vec<_> = (0..self.customers).map(customer).collect();
        let (crm, began) = (Crm::start(rig).await?, Instant::now());
        for request in &requests {
            crm.rpc::<_, ()>("/callmem.v1.ProfileService/UpdateProfile", request.clone()).await?;
        }
        let singly = began.elapsed().as_secs_f64();

        let (crm, began) = (Crm::start(rig).await?, Instant::now());
        for batch in requests.chunks(BATCH) {
            let request = proto::BatchUpdateProfilesRequest { requests: batch.to_vec(), validate_only: false };
            let response: proto::BatchUpdateProfilesResponse =
                crm.rpc("/callmem.v1.ProfileService/BatchUpdateProfiles", request).await?;
            ensure!(response.results.iter().all(|result| result.created), "a customer was refused");
        }
        let batched = began.elapsed().as_secs_f64();
        println!("| Customers | One at a time, s | In batches, s | Ratio |\n|---|---|---|---|");
        println!("| {} | {singly:.2} | {batched:.2} | {:.1} × |", self.customers, singly / batched);
        Ok(())
    }
}

fn customer(number: usize) -> proto::UpdateProfileRequest {
    let profile = proto::Profile {
        customer_id: format!("C-{number}"),
        name: "Martine Guillemot".into(),
        phones: vec![Line::new(number).caller().phone],
        emails: vec![format!("customer{number}@example.org")],
        ..Default::default()
    };
    proto::UpdateProfileRequest { profile: Some(profile), allow_missing: true, merge: true, ..Default::default() }
}

impl Crm {
    async fn start(rig: &Rig) -> Result<Self> {
        let database = rig.new_database().await?;
        let server = rig.callmem(&database, None).await?;
        let target = Target::new(server.address, rig.workload.scripts(1)?.into(), 0, None)?;
        Ok(Self { database, _server: server, target })
    }

    /// A store in which every record is about an invoice, and a few are also about Zanzibar.
    async fn with_records(rig: &Rig, records: usize) -> Result<Self> {
        eprintln!("filling a store with {records} records");
        let crm = Self::start(rig).await?;
        crm.call("common", "Je vous appelle pour le remboursement de ma facture.").await?;
        ensure!(crm.search("facture").await? == 1, "the call was not indexed");
        crm.database
            .client
            .batch_execute(&FILL.replace("COUNT", &records.saturating_sub(RARE_RECORDS + 1).to_string()))
            .await?;
        for number in 0..RARE_RECORDS {
            crm.call(&format!("rare-{number}"), "Je vous appelle pour la facture de mon voyage à Zanzibar.").await?;
        }
        crm.search("zanzibar").await?;
        for sql in ["VACUUM ANALYZE", "CHECKPOINT"] {
            crm.database.client.batch_execute(sql).await?;
        }
        Ok(crm)
    }

    async fn call(&self, call_id: &str, words: &str) -> Result<()> {
        let start = proto::StartCallRequest { call_id: call_id.into(), locale: "fr-FR".into(), ..Default::default() };
        self.rpc::<_, ()>("/callmem.v1.CallService/StartCall", start).await?;
        let message = proto::Message { role: proto::Role::Caller.into(), text: words.into(), ..Default::default() };
        let turn = proto::AddTurnRequest { call_id: call_id.into(), messages: vec![message], ..Default::default() };
        self.rpc::<_, ()>("/callmem.v1.CallService/AddTurn", turn).await?;
        self.rpc(
            "/callmem.v1.CallService/EndCall",
            proto::EndCallRequest { call_id: call_id.into(), ..Default::default() },
        )
        .await
    }

    /// Returns how many records the first page has.
    async fn search(&self, query: &str) -> Result<usize> {
        let request = proto::SearchCallRecordsRequest { query: query.into(), ..Default::default() };
        let found: proto::SearchCallRecordsResponse =
            self.rpc("/callmem.v1.ProfileService/SearchCallRecords", request).await?;
        Ok(found.records.len())
    }

    async fn rpc<In, Out>(&self, path: &'static str, request: In) -> Result<Out>
    where
        In: prost::Message + 'static,
        Out: prost::Message + Default + 'static,
    {
        self.target.unary(&Line::new(0), path, request).await
    }
}
