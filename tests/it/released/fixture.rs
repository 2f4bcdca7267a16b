//! Loads what the release stored, as if it had stored it a moment ago.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use serde_json::Value;

use crate::support::database::TestDatabase;
use crate::support::server::{Client, TestServer};

pub const POSTGRES_DUMP: &str = include_str!("../../fixtures/released/postgres.sql");
pub const SQLITE_DUMP: &str = include_str!("../../fixtures/released/sqlite.sql");
const POSTGRES_ANSWERS: &str = include_str!("../../fixtures/released/postgres.jsonl");
const SQLITE_ANSWERS: &str = include_str!("../../fixtures/released/sqlite.jsonl");
const CONFIG: &str = include_str!("../../fixtures/released/callmem.toml");

/// The time that the calls' spoken dates are read against. It stays, so that those dates do.
const REFERENCE_TIME: &str = "2026-03-02T09:00:00";

/// What the release said of the store that was loaded.
#[derive(Deserialize)]
pub struct Released {
    made_at: Timestamp,
    /// The secrets of the keys `all`, `crm`, `acme` and `revoked`.
    keys: BTreeMap<String, String>,
    /// In the order in which they were given.
    #[serde(skip)]
    pub answers: Vec<Answer>,
}

/// One request, and the release's response.
#[derive(Deserialize)]
pub struct Answer {
    pub method: String,
    pub key: String,
    pub request: Value,
    pub status: u16,
    pub response: Value,
}

/// Fills an empty database with the release's schema and rows. Opening it then runs today's migrations.
pub async fn load(database: &TestDatabase) -> Released {
    let (dump, answers) = match database {
        TestDatabase::Postgres { .. } => (POSTGRES_DUMP, POSTGRES_ANSWERS),
        TestDatabase::Sqlite(_) => (SQLITE_DUMP, SQLITE_ANSWERS),
    };
    let (header, answers) = answers.split_once('\n').unwrap();
    let released: Released = serde_json::from_str(header).unwrap();
    let age = SignedDuration::from_secs(Timestamp::now().as_second() - released.made_at.as_second() - 1);
    database.execute(&shift_times(dump, age)).await;
    let answers = shift_times(answers, age).lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    Released { answers, ..released }
}

impl Released {
    /// Today's server under the release's configuration. Its client has a key of every scope.
    pub async fn serve(&self, database: &TestDatabase) -> TestServer {
        let mut server = TestServer::start(database, CONFIG).await;
        server.client = self.client(&server, "all");
        server
    }

    /// A client that sends one of the release's keys.
    pub fn client(&self, server: &Client, key: &str) -> Client {
        let header = (http::header::AUTHORIZATION, format!("Bearer {}", self.keys[key]).parse().unwrap());
        let builder = reqwest::Client::builder().no_proxy().tls_certs_only([]);
        Client { http: builder.default_headers([header].into_iter().collect()).build().unwrap(), ..server.clone() }
    }
}

/// Moves every time in SQL or JSON by whole seconds, so that nothing has expired or timed out since.
fn shift_times(text: &str, by: SignedDuration) -> String {
    const SEPARATORS: [char; 4] = ['"', ',', '(', ')'];
    let shift = |piece: &str| {
        let value = piece.trim_end_matches(SEPARATORS).trim();
        shift_time(value, by).map_or_else(|| piece.to_owned(), |shifted| piece.replace(value, &shifted))
    };
    text.split_inclusive(SEPARATORS).map(shift).collect()
}

/// A time is a column's microseconds, an RFC 3339 text, or the microseconds in hexadecimal that begin an etag.
fn shift_time(value: &str, by: SignedDuration) -> Option<String> {
    let micros = by.as_secs() * 1_000_000;
    if let Ok(time) = value.parse::<i64>() {
        return (value.len() == 16).then(|| (time + micros).to_string());
    }
    if let Ok(time) = value.parse::<Timestamp>() {
        let (seconds, rest) = value.split_at(REFERENCE_TIME.len());
        return (seconds != REFERENCE_TIME).then(|| format!("{}{rest}", &(time + by).to_string()[..seconds.len()]));
    }
    let (time, revision) = value.split_once('-').filter(|(time, _)| time.len() == 13)?;
    Some(format!("{:x}-{revision}", i64::from_str_radix(time, 16).ok()? + micros))
}
