//! Reading, writing and removing call records.

use jiff::Timestamp;

use super::changes::ChangeKind;
use super::ids;
use crate::profile::{CallRecord, Closure, History, Identity, Profile, record_id_of};
use crate::store::page::bad_token;
use crate::store::sql::{Value, args, sql};
use crate::store::transaction::Transaction;
use crate::store::{Page, PageRequest, Result, Store, document};

/// How many of a profile's latest records, and of its records with open follow-ups, a history draws on.
pub(super) const RECENT_MAX: usize = 10;

/// The condition that every read except an export puts on a record. `$1` is the current time.
const USABLE: &str = "expires_at > $1 AND restricted = 0";
const NEWEST_FIRST: &str = "ORDER BY started_at DESC, record_id DESC";

/// Which records to list.
#[derive(Debug, Clone, Copy)]
pub enum RecordFilter<'a> {
    /// All of the tenant's.
    All,
    /// The records of the profiles that an identifier matches. A number or address also matches unfiled records.
    Caller(&'a Identity),
    /// Those of one call id.
    Call(&'a str),
}

impl Store {
    /// The latest record of a call, such as the one that a transfer or redial names.
    ///
    /// Anyone can supply a call id, so show the record only to a caller that it belongs to.
    pub async fn call_record(&self, tenant: &str, call_id: &str, now: Timestamp) -> Result<Option<CallRecord>> {
        let page = PageRequest { size: 1, token: "" };
        Ok(self.list_records(tenant, RecordFilter::Call(call_id), page, now).await?.items.pop())
    }

    /// Lists records, newest first.
    pub async fn list_records(
        &self,
        tenant: &str,
        filter: RecordFilter<'_>,
        page: PageRequest<'_>,
        now: Timestamp,
    ) -> Result<Page<CallRecord>> {
        let (before, before_id) = position(page)?;
        let mut tx = self.connect(tenant, now).await?;
        let (condition, values) = match filter {
            RecordFilter::All => ("tenant = $5".to_owned(), args![tenant]),
            RecordFilter::Call(call_id) => {
                // Without the subquery, the planner may scan all of the tenant's records to get them in order.
                let condition = "record_id IN (SELECT record_id FROM records WHERE tenant = $5 AND call_id = $6)";
                (condition.to_owned(), args![tenant, call_id])
            }
            RecordFilter::Caller(caller) => {
                let profile_ids = ids(&tx.look_up(caller).await?);
                let contacts = if caller.has_id() { Vec::new() } else { tx.subjects(caller) };
                let condition = sql!(
                    tx.dialect,
                    "record_id IN (SELECT record_id FROM record_subjects WHERE subject {IN_LIST_5}
                                   UNION SELECT record_id FROM records WHERE profile_id {IN_LIST_6})"
                );
                (condition, args![contacts, profile_ids])
            }
        };
        let clauses =
            format!("{USABLE} AND {condition} AND (started_at, record_id) < ($2, $3) {NEWEST_FIRST} LIMIT $4");
        let records = tx.records(&clauses, [args![now, before, before_id, page.limit()], values].concat()).await?;
        Ok(page_of(records, page))
    }
}

impl Transaction<'_> {
    /// The records that meet the clauses after `WHERE`.
    pub async fn records(&mut self, clauses: &str, args: Vec<Value>) -> Result<Vec<CallRecord>> {
        let rows = self.query(&format!("SELECT profile_id, document FROM records WHERE {clauses}"), args).await?;
        // A merge updates the `profile_id` column but not the document, so the column is authoritative.
        rows.into_iter()
            .map(|mut row| Ok(CallRecord { profile_id: row.take()?, ..document::decode(&row.take::<String>()?)? }))
            .collect()
    }

    /// Reads a record that is neither expired nor restricted, and locks it until the transaction ends.
    pub async fn record(&mut self, id: Option<&str>) -> Result<Option<CallRecord>> {
        let Some(id) = id else { return Ok(None) };
        let clauses = sql!(self.dialect, "{USABLE} AND record_id = $2 AND tenant = $3 {FOR_UPDATE}");
        Ok(self.records(&clauses, args![self.now, id, self.tenant]).await?.pop())
    }

    pub async fn usable_records(&mut self, ids: Vec<String>) -> Result<Vec<CallRecord>> {
        let clauses = sql!(self.dialect, "{USABLE} AND record_id {IN_LIST_2}");
        self.records(&clauses, args![self.now, ids]).await
    }

    /// A profile with up to `records_max` of its latest records.
    pub async fn history(&mut self, profile: Profile, records_max: usize) -> Result<History> {
        if profile.call_count == 0 {
            return Ok(History { profile, ..History::default() });
        }
        let args = args![self.now, &profile.id, records_max];
        let latest = |also| format!("{USABLE} AND profile_id = $2 {also} {NEWEST_FIRST} LIMIT $3");
        let records = self.records(&latest(""), args.clone()).await?;
        let open = |records: &[CallRecord]| records.iter().flat_map(CallRecord::open_follow_ups).cloned().collect();
        let open_follow_ups = match records.len() == records_max {
            true => open(&self.records(&latest("AND open_follow_ups > 0"), args).await?),
            false => open(&records),
        };
        Ok(History { profile, records, open_follow_ups })
    }

    /// Closes the items of earlier calls that a record names among its `closures`, and keeps there only those that it
    /// did close. It reaches only the records of its own profile.
    pub async fn close_earlier_items(&mut self, record: &mut CallRecord, applied: &[Closure]) -> Result<()> {
        let mut closures = std::mem::take(&mut record.closures);
        closures.sort_by(|a, b| a.id.cmp(&b.id));
        for closure in closures {
            let is_closed = applied.contains(&closure)
                || record.close(&closure, self.now)
                || self.change_item(record, &closure, |earlier, now| earlier.close(&closure, now)).await?;
            record.closures.extend(is_closed.then_some(closure));
        }
        Ok(())
    }

    /// Opens again what a record that is being deleted had closed.
    pub async fn reopen_earlier_items(&mut self, record: &CallRecord) -> Result<()> {
        for closure in &record.closures {
            self.change_item(record, closure, |earlier, _| earlier.reopen(closure)).await?;
        }
        Ok(())
    }

    async fn change_item(
        &mut self,
        later: &CallRecord,
        closure: &Closure,
        change: impl FnOnce(&mut CallRecord, Timestamp) -> bool,
    ) -> Result<bool> {
        let id = Some(record_id_of(&closure.id)).filter(|id| *id != later.id && later.profile_id.is_some());
        let earlier = self.record(id).await?.filter(|earlier| earlier.profile_id == later.profile_id);
        let Some(mut earlier) = earlier else { return Ok(false) };
        let is_changed = change(&mut earlier, self.now);
        if is_changed {
            self.save_record(&earlier).await?;
        }
        Ok(is_changed)
    }

    /// The latest calls from the caller's number that have no profile.
    pub async fn recent_unfiled_records(&mut self, caller: &Identity) -> Result<Vec<CallRecord>> {
        let number = self.subjects(&Identity { phone: caller.phone.clone(), ..Identity::default() });
        let clauses = sql!(
            self.dialect,
            "{USABLE} AND record_id IN (SELECT record_id FROM record_subjects WHERE subject {IN_LIST_2})
             {NEWEST_FIRST} LIMIT $3"
        );
        let mut records = self.records(&clauses, args![self.now, number, RECENT_MAX]).await?;
        // The other records are calls in which the number was only mentioned.
        records.retain(|record| record.phone == caller.phone);
        Ok(records)
    }

    /// The records without a profile that have any of the subjects, and began by `until`.
    pub async fn unfiled_records(&mut self, subjects: &[String], until: Timestamp) -> Result<Vec<CallRecord>> {
        let clauses = sql!(
            self.dialect,
            "started_at <= $1 AND record_id IN (SELECT record_id FROM record_subjects WHERE subject {IN_LIST_2})"
        );
        self.records(&clauses, args![until, subjects]).await
    }

    pub async fn save_record(&mut self, record: &CallRecord) -> Result<()> {
        let sql = "INSERT INTO records
                       (record_id, tenant, call_id, profile_id, started_at, expires_at, open_follow_ups, document)
                   VALUES ($1, $2, $3, $4, $5, $6, $7, $8) ON CONFLICT (record_id) DO UPDATE
                   SET profile_id = $4, started_at = $5, expires_at = $6, open_follow_ups = $7, document = $8";
        let CallRecord { id, call_id, started_at, expires_at, .. } = record;
        let (profile_id, open) = (record.profile_id.as_deref(), record.open_follow_ups().count());
        let document = document::encode(record)?;
        self.execute(sql, args![id, self.tenant, call_id, profile_id, *started_at, *expires_at, open, document])
            .await?;
        self.queue_for_indexing(id).await?;
        self.record_change(ChangeKind::RecordUpdated, profile_id, Some(id), None).await
    }

    /// Deletes records, for erasure and expiry alike. Returns how many there were.
    pub async fn remove_records(&mut self, ids: &[String], why: ChangeKind) -> Result<usize> {
        if ids.is_empty() {
            return Ok(0);
        }
        let sql = sql!(self.dialect, "DELETE FROM records WHERE record_id {IN_LIST_1} RETURNING record_id");
        let removed = self.query_strings(&sql, args![ids]).await?;
        let sql = sql!(
            self.dialect,
            "INSERT INTO changes (tenant, kind, changed_at, record_id)
             SELECT $1, $2, $3, value FROM {LIST_ROWS}($4) AS value"
        );
        self.execute(&sql, args![self.tenant, <&str>::from(why), self.now, removed.as_slice()]).await?;
        self.scrub = true;
        Ok(removed.len())
    }
}

/// The start time and id of the last record of the page before. Records come newest first.
pub(super) fn position(page: PageRequest<'_>) -> Result<(i64, &str)> {
    match page.token.split_once('_') {
        Some((time, id)) => Ok((time.parse().map_err(|_| bad_token())?, id)),
        None if page.token.is_empty() => Ok((i64::MAX, "")),
        None => Err(bad_token()),
    }
}

pub(super) fn page_of(records: Vec<CallRecord>, page: PageRequest<'_>) -> Page<CallRecord> {
    let key = |record: &CallRecord| format!("{}_{}", record.started_at.as_microsecond(), record.id);
    page.build_page(records.into_iter().map(|record| (key(&record), record)).collect())
}
