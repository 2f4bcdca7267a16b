//! The data migration from schema version 1, which indexed callers by every number or address mentioned in a call.

use crate::profile::{CallRecord, Identity, Profile};
use crate::store::sql::{Connection, Row, args, sql};
use crate::store::subject::Hasher;
use crate::store::{Result, document};

const BATCH: usize = 500;

/// Takes overheard contacts out of the indexes. The documents keep them.
pub async fn run(connection: &mut Connection, hasher: &Hasher) -> Result<()> {
    let mut after = String::new();
    let sql = "SELECT profile_id, tenant, document FROM profiles WHERE profile_id > $1 ORDER BY profile_id LIMIT $2";
    while let Some(batch) = next_batch::<Profile>(connection, sql, &mut after).await? {
        for (tenant, profile) in batch.into_iter().filter(|(_, profile)| profile.call_count > 0) {
            unindex_profile(connection, hasher, &tenant, profile).await?;
        }
    }
    after.clear();
    let sql = "SELECT record_id, tenant, document FROM records WHERE record_id > $1 AND profile_id IS NULL
               ORDER BY record_id LIMIT $2";
    while let Some(batch) = next_batch::<CallRecord>(connection, sql, &mut after).await? {
        // Calls from withheld numbers are skipped, because an erasure has no other way to find them.
        for (tenant, record) in batch.into_iter().filter(|(_, record)| record.phone.is_some()) {
            let overheard = (record.facts.iter().filter(|fact| Identity::of_fact(fact).is_none()))
                .filter_map(Identity::mentioned_in)
                .filter(|contact| contact.phone != record.phone);
            let subjects: Vec<_> = overheard.flat_map(|contact| hasher.identity(&tenant, &contact)).collect();
            if !subjects.is_empty() {
                let sql = sql!(
                    connection.dialect(),
                    "DELETE FROM record_subjects WHERE record_id = $1 AND subject {IN_LIST_2}"
                );
                connection.query(&sql, args![&record.id, subjects]).await?;
            }
        }
    }
    Ok(())
}

async fn unindex_profile(
    connection: &mut Connection,
    hasher: &Hasher,
    tenant: &str,
    mut profile: Profile,
) -> Result<()> {
    let sql = "SELECT document FROM records WHERE profile_id = $1 ORDER BY started_at";
    let documents = Row::first_column::<String>(connection.query(sql, args![&profile.id]).await?)?;
    let records = documents.iter().map(|text| document::decode(text)).collect::<Result<Vec<_>>>()?;
    profile.mark_overheard_contacts(&records);
    if profile.unconfirmed_contacts.is_empty() {
        return Ok(());
    }
    let sql = "UPDATE profiles SET document = $2 WHERE profile_id = $1";
    connection.query(sql, args![&profile.id, document::encode(&profile)?]).await?;
    connection.query("DELETE FROM profile_subjects WHERE profile_id = $1", args![&profile.id]).await?;
    let sql = sql!(
        connection.dialect(),
        "INSERT INTO profile_subjects (profile_id, subject)
         SELECT $1, value FROM {LIST_ROWS}($2) AS value WHERE true ON CONFLICT DO NOTHING"
    );
    connection.query(&sql, args![&profile.id, hasher.profile_index(tenant, &profile)]).await.map(drop)
}

/// Reads the next documents after the id `after`, each with its tenant, and advances `after`.
async fn next_batch<T: serde::de::DeserializeOwned>(
    connection: &mut Connection,
    sql: &str,
    after: &mut String,
) -> Result<Option<Vec<(String, T)>>> {
    let mut batch = Vec::new();
    for mut row in connection.query(sql, args![&*after, BATCH]).await? {
        *after = row.take()?;
        batch.push((row.take()?, document::decode(&row.take::<String>()?)?));
    }
    Ok(Some(batch).filter(|batch| !batch.is_empty()))
}
