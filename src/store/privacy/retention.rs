//! Rewriting a tenant's stored data under its present storage policies, a batch at a time.

use jiff::Timestamp;

use crate::profile::Retention;
use crate::store::profiles::{ChangeKind, PROFILE_NOT_ON_HOLD, RECORD_NOT_ON_HOLD};
use crate::store::sql::{args, sql};
use crate::store::transaction::{Transaction, transact};
use crate::store::{Result, Store};

/// Each profile of a batch takes several slots in Postgres's table of locks.
const BATCH: usize = 50;

/// What applying the present policies changed, or would change. Data under a legal hold is left alone.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct RetentionReport {
    /// How many records and profiles were checked.
    pub checked: usize,
    /// Records that lost a value or now expire sooner.
    pub records_changed: usize,
    /// Records that were past their new expiry.
    pub records_deleted: usize,
    /// Profiles that lost a value or now expire sooner.
    pub profiles_changed: usize,
    /// Profiles that were past their new expiry.
    pub profiles_deleted: usize,
}

impl Store {
    /// Brings every record and profile under the policies. It can be interrupted and repeated.
    pub(crate) async fn apply_retention(
        &self,
        tenant: &str,
        retention: &Retention,
        dry_run: bool,
        progress: impl Fn(&RetentionReport),
    ) -> Result<RetentionReport> {
        let mut report = RetentionReport::default();
        let mut after = Some((i64::MIN, String::new()));
        while let Some(position) = &after {
            (report, after) = transact!(self, tenant, Timestamp::now(), [], |tx| {
                tx.apply_to_records(retention, position, dry_run, report)
            })?;
            progress(&report);
        }
        let mut after = Some(String::new());
        while let Some(id) = &after {
            (report, after) = transact!(self, tenant, Timestamp::now(), [], |tx| {
                tx.apply_to_profiles(retention, id, dry_run, report)
            })?;
            progress(&report);
        }
        Ok(report)
    }
}

impl Transaction<'_> {
    /// Handles the records after a start time and an id. Returns the report so far and the position of the last one.
    async fn apply_to_records(
        &mut self,
        retention: &Retention,
        (started_at, id): &(i64, String),
        dry_run: bool,
        mut report: RetentionReport,
    ) -> Result<(RetentionReport, Option<(i64, String)>)> {
        let clauses = sql!(
            self.dialect,
            "tenant = $1 AND (started_at, record_id) > ($2, $3) AND {RECORD_NOT_ON_HOLD}
             ORDER BY started_at, record_id LIMIT $4 {FOR_UPDATE}"
        );
        let records = self.records(&clauses, args![self.tenant, *started_at, id, BATCH]).await?;
        let mut expired = Vec::new();
        for before in &records {
            let mut record = before.clone();
            retention.apply_to_record(&mut record);
            if record.expires_at <= self.now {
                expired.push(record.id);
            } else if record != *before {
                report.records_changed += 1;
                if !dry_run {
                    self.save_record(&record).await?;
                    self.scrub = true;
                }
            }
        }
        if !dry_run {
            self.remove_records(&expired, ChangeKind::RecordExpired).await?;
        }
        report.records_deleted += expired.len();
        report.checked += records.len();
        Ok((report, records.last().map(|last| (last.started_at.as_microsecond(), last.id.clone()))))
    }

    /// Handles the profiles after an id. Returns the report so far and the id of the last one.
    async fn apply_to_profiles(
        &mut self,
        retention: &Retention,
        after: &str,
        dry_run: bool,
        mut report: RetentionReport,
    ) -> Result<(RetentionReport, Option<String>)> {
        let sql = format!(
            "SELECT profile_id FROM profiles WHERE tenant = $1 AND profile_id > $2 AND {PROFILE_NOT_ON_HOLD}
             ORDER BY profile_id LIMIT $3"
        );
        let mut ids = self.query_strings(&sql, args![self.tenant, after, BATCH]).await?;
        let subjects: Vec<_> = ids.iter().map(|id| self.hasher.profile_id(self.tenant, id)).collect();
        let mut expired = Vec::new();
        for before in self.locked_profiles(&subjects).await? {
            let mut profile = before.clone();
            retention.apply_to_profile(&mut profile);
            if profile.expires_at <= self.now {
                expired.push(profile.id);
            } else if profile != before {
                report.profiles_changed += 1;
                if !dry_run {
                    self.save_profile(&mut profile).await?;
                    self.scrub = true;
                }
            }
        }
        if !dry_run {
            self.remove_profiles(&expired, ChangeKind::ProfileExpired).await?;
        }
        report.profiles_deleted += expired.len();
        report.checked += ids.len();
        Ok((report, ids.pop()))
    }
}
