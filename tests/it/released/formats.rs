//! Every stored key is still read and written. Most have a default, so a renamed one would otherwise be lost in silence.

use std::collections::BTreeSet;

use callmem::call::Entry;
use callmem::profile::{CallRecord, Profile};
use callmem::service::CallerContext;
use callmem::store::Erasure;
use callmem::telemetry::notes::Note;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::fixture::{POSTGRES_DUMP, SQLITE_DUMP};
use super::{Lists, assert_holds};

/// The JSON in each row of a table, in both dumps.
fn documents(table: &str) -> Vec<Value> {
    let starts = [format!("INSERT INTO public.{table} "), format!("INSERT INTO \"{table}\" ")];
    let rows = |(dump, start): (&'static str, String)| {
        let rows: Vec<_> = dump.lines().filter(|line| line.starts_with(&start)).collect();
        assert!(!rows.is_empty(), "no {start}");
        rows
    };
    let document = |row: &str| {
        let json = &row[row.find("'{").unwrap() + 1..=row.rfind("}'").unwrap()];
        serde_json::from_str(&json.replace("''", "'")).unwrap()
    };
    [POSTGRES_DUMP, SQLITE_DUMP].into_iter().zip(starts).flat_map(rows).map(document).collect()
}

fn assert_round_trip<T: DeserializeOwned + Serialize>(stored: &Value) {
    let name = std::any::type_name::<T>();
    let read: T = serde_json::from_value(stored.clone()).unwrap_or_else(|error| panic!("{name}: {error} in {stored}"));
    assert_holds(name, &serde_json::to_value(read).unwrap(), stored, Lists::Same);
}

#[test]
fn documents_keep_every_key() {
    documents("profiles").iter().for_each(|document| assert_round_trip::<Profile>(&document["data"]));
    documents("records").iter().for_each(|document| assert_round_trip::<CallRecord>(&document["data"]));
    documents("erasures").iter().for_each(|document| assert_round_trip::<Erasure>(&document["data"]));
}

#[test]
fn journals_keep_every_key_of_every_kind_of_entry() {
    let mut kinds = BTreeSet::new();
    for batch in documents("journal") {
        batch.get("party").into_iter().for_each(assert_round_trip::<CallerContext>);
        batch.get("notes").into_iter().for_each(assert_round_trip::<Vec<Note>>);
        for entry in batch["entries"].as_array().unwrap() {
            assert_round_trip::<Entry>(entry);
            let tag = entry.as_object().and_then(|entry| entry.keys().next()).map(String::as_str);
            kinds.insert(tag.or(entry.as_str()).unwrap().to_owned());
        }
    }
    let all = "fact instructions message payment pin prepared resumed retrieved segment swapped tools";
    assert_eq!(Vec::from_iter(kinds).join(" "), all);
}
