//! Marks: the refusals, restrictions and erasures that are remembered by subject, even when no profile exists.

use crate::profile::{Identity, Objection};
use crate::store::sql::{args, sql};
use crate::store::subject::{filter_subjects, is_customer_id, is_id};
use crate::store::transaction::Transaction;
use crate::store::{Error, Result};

/// A lasting flag on a subject.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum Mark {
    Refused,
    Restricted,
    /// The person was erased, so a CRM may not create a profile with this subject.
    Erased,
    /// Nothing stored under this subject may be deleted, not even when it expires.
    LegalHold,
}

/// A condition on a row of `profiles`: none of its subjects is under a legal hold.
pub const PROFILE_NOT_ON_HOLD: &str = "NOT EXISTS (
    SELECT 1 FROM profile_subjects JOIN marks USING (subject)
    WHERE profile_subjects.profile_id = profiles.profile_id AND mark = 'legal_hold')";

/// A condition on a row of `records`: neither its profile's subjects nor its own are under a legal hold.
pub const RECORD_NOT_ON_HOLD: &str = "NOT EXISTS (
    SELECT 1 FROM profile_subjects JOIN marks USING (subject)
    WHERE profile_subjects.profile_id = records.profile_id AND mark = 'legal_hold'
) AND NOT EXISTS (
    SELECT 1 FROM record_subjects JOIN marks USING (subject)
    WHERE record_subjects.record_id = records.record_id AND mark = 'legal_hold')";

impl Transaction<'_> {
    pub async fn is_on_hold(&mut self, subjects: &[String]) -> Result<bool> {
        Ok(self.marks(subjects).await?.contains(&Mark::LegalHold))
    }

    /// Fails if any of the subjects is under a legal hold.
    pub async fn check_no_hold(&mut self, subjects: &[String]) -> Result<()> {
        if self.is_on_hold(subjects).await? { Err(Error::LegalHold) } else { Ok(()) }
    }

    pub async fn marks(&mut self, subjects: &[String]) -> Result<Vec<Mark>> {
        Ok(self.marks_by_subject(subjects).await?.into_iter().map(|(_, mark)| mark).collect())
    }

    pub async fn marks_by_subject(&mut self, subjects: &[String]) -> Result<Vec<(String, Mark)>> {
        let sql = sql!(self.dialect, "SELECT subject, mark FROM marks WHERE subject {IN_LIST_1}");
        let mut marks = Vec::new();
        for mut row in self.query(&sql, args![subjects]).await? {
            let (subject, mark): (String, String) = (row.take()?, row.take()?);
            marks.extend(mark.parse().ok().map(|mark| (subject, mark)));
        }
        Ok(marks)
    }

    /// The objection that applies to a caller. If their id has a profile, marks on their number or address are
    /// ignored, since those may come from somebody who shares it.
    pub async fn objection(&mut self, subjects: &[String], known_by_id: bool) -> Result<Option<Objection>> {
        let marks = self.marks(&filter_subjects(subjects, |subject| !known_by_id || is_id(subject))).await?;
        let objections = [(Mark::Restricted, Objection::Restricted), (Mark::Refused, Objection::Refused)];
        Ok(objections.into_iter().find(|(mark, _)| marks.contains(mark)).map(|(_, objection)| objection))
    }

    pub async fn mark(&mut self, subjects: &[String], mark: Mark) -> Result<()> {
        let sql = sql!(
            self.dialect,
            "INSERT INTO marks (mark, subject)
             SELECT $1, value FROM {LIST_ROWS}($2) AS value WHERE true ON CONFLICT DO NOTHING"
        );
        self.execute(&sql, args![<&str>::from(mark), subjects]).await
    }

    /// Removes marks, and returns the subjects that had one of them.
    pub async fn unmark(&mut self, subjects: &[String], marks: &[Mark]) -> Result<Vec<String>> {
        let marks: Vec<String> = marks.iter().map(|mark| <&str>::from(mark).to_owned()).collect();
        let sql =
            sql!(self.dialect, "DELETE FROM marks WHERE subject {IN_LIST_1} AND mark {IN_LIST_2} RETURNING subject");
        let unmarked = self.query_strings(&sql, args![subjects, marks]).await?;
        Ok(filter_subjects(subjects, |subject| unmarked.iter().any(|each| each == subject)))
    }

    /// Whether the caller's customer id was ever erased. A later consent does not change the answer.
    pub async fn customer_was_erased(&mut self, caller: &Identity) -> Result<bool> {
        let subjects = filter_subjects(&self.subjects(caller), is_customer_id);
        let sql = sql!(self.dialect, "SELECT subject FROM erased_subjects WHERE subject {IN_LIST_1}");
        Ok(!self.query_strings(&sql, args![subjects]).await?.is_empty())
    }
}
