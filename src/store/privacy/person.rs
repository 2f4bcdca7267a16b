//! Finding everything about the person in a request: their profiles, their identifiers and their other calls.

use jiff::Timestamp;

use super::Matches;
use crate::profile::{CallRecord, Identity, Profile, count_people, identifiers_conflict, narrow_to_id};
use crate::store::profiles::ids;
use crate::store::sql::{Row, args, sql};
use crate::store::subject::is_id;
use crate::store::transaction::Transaction;
use crate::store::{Error, Result};

/// Everything that identifies the person whom a request is about.
pub struct Person {
    pub profiles: Vec<Profile>,
    pub subjects: Vec<String>,
    /// The numbers and addresses that somebody else has too.
    pub shared: Vec<String>,
}

/// What is stored of a person outside their profiles.
pub struct Unfiled {
    pub records: Vec<CallRecord>,
    /// The live and idle calls, each with whether it is live.
    pub calls: Vec<(String, bool)>,
}

impl Person {
    /// The subjects that nobody else has.
    pub fn own_subjects(&self) -> Vec<String> {
        self.subjects.iter().filter(|subject| !self.shared.contains(subject)).cloned().collect()
    }
}

impl Unfiled {
    pub fn record_ids(&self) -> Vec<String> {
        self.records.iter().map(|record| record.id.clone()).collect()
    }

    pub fn call_ids(&self) -> Vec<String> {
        self.calls.iter().map(|(call_id, _)| call_id.clone()).collect()
    }

    pub fn live_call_ids(&self) -> Vec<String> {
        self.calls.iter().filter(|(_, live)| *live).map(|(call_id, _)| call_id.clone()).collect()
    }
}

impl Transaction<'_> {
    /// Finds and locks the person whom a request is about.
    pub async fn find_person(&mut self, caller: &Identity, matches: Matches) -> Result<Person> {
        let caller = self.with_stored_case(caller).await?;
        let subjects = self.subjects(&caller);
        let mut profiles = self.locked_profiles(&subjects).await?;
        if identifiers_conflict(&caller, &profiles) && !self.one_call_has_all(&subjects).await? {
            return Err(Error::Conflict);
        }
        if caller.has_id() && matches == Matches::One {
            narrow_to_id(&mut profiles, &caller, self.customer_was_erased(&caller).await?);
        }
        let people = count_people(&profiles);
        if people > 1 && matches == Matches::One {
            return Err(Error::Ambiguous(people));
        }
        self.expand_person(subjects, profiles).await
    }

    /// Whether one open call has all these identifiers. The profile only learns them when that call ends.
    async fn one_call_has_all(&mut self, subjects: &[String]) -> Result<bool> {
        let sql = sql!(
            self.dialect,
            "SELECT call_id FROM call_subjects WHERE subject {IN_LIST_1} GROUP BY call_id HAVING count(*) = $2"
        );
        Ok(!self.query_strings(&sql, args![subjects, subjects.len()]).await?.is_empty())
    }

    /// Adds the profiles' other identifiers and their provisional duplicates, and locks them all.
    pub async fn expand_person(&mut self, mut subjects: Vec<String>, mut profiles: Vec<Profile>) -> Result<Person> {
        loop {
            subjects.extend(profiles.iter().flat_map(|profile| self.hasher.profile(self.tenant, profile)));
            subjects.sort();
            subjects.dedup();
            let mut others = self.locked_profiles(&subjects).await?;
            others.retain(|other| !profiles.iter().any(|own| own.id == other.id));
            let (duplicates, others): (Vec<_>, Vec<_>) =
                others.into_iter().partition(|other| profiles.iter().any(|own| other.is_provisional_for(own)));
            if duplicates.is_empty() {
                let theirs: Vec<_> = others.iter().flat_map(|other| self.hasher.profile(self.tenant, other)).collect();
                // An id that is in somebody else's profile is not this person's, even if a call claimed it.
                subjects.retain(|subject| !(is_id(subject) && theirs.contains(subject)));
                let shared = subjects.iter().filter(|subject| theirs.contains(subject)).cloned().collect();
                return Ok(Person { profiles, subjects, shared });
            }
            profiles.extend(duplicates);
        }
    }

    /// The records without a profile and the calls that have any of the subjects and began by `until`, with the
    /// anonymous calls that came before them. Of the records, only those that `is_theirs` accepts count.
    pub async fn find_unfiled(
        &mut self,
        profiles: &[Profile],
        subjects: &[String],
        until: Timestamp,
        is_theirs: impl Fn(&CallRecord) -> bool + Send,
    ) -> Result<Unfiled> {
        let mut records = self.unfiled_records(subjects, until).await?;
        records.retain(is_theirs);
        let mut unfiled = Unfiled { records, calls: self.calls_of(subjects, until).await? };
        self.add_anonymous_previous_calls(profiles, &mut unfiled).await?;
        Ok(unfiled)
    }

    /// Follows `previous_call_id` back through the calls that nothing else identifies.
    async fn add_anonymous_previous_calls(&mut self, profiles: &[Profile], unfiled: &mut Unfiled) -> Result<()> {
        let link = |record: &CallRecord| Some((record.previous_call_id.clone()?, record.ended_at));
        let clauses = sql!(self.dialect, r#"profile_id {IN_LIST_1} AND document LIKE '%"previous_call_id":"%'"#);
        let filed = self.records(&clauses, args![ids(profiles)]).await?;
        let mut links: Vec<_> = filed.iter().chain(&unfiled.records).filter_map(link).collect();
        let sql = sql!(
            self.dialect,
            "SELECT previous_call_id FROM calls
             WHERE tenant = $1 AND call_id {IN_LIST_2} AND previous_call_id IS NOT NULL"
        );
        let named = self.query_strings(&sql, args![self.tenant, unfiled.call_ids()]).await?;
        links.extend(named.into_iter().map(|call_id| (call_id, Timestamp::MAX)));

        while let Some((call_id, before)) = links.pop() {
            // Call ids may be used again, so only the latest call of that id before the link is meant.
            let clauses = "tenant = $1 AND call_id = $2 AND started_at <= $3 ORDER BY started_at DESC LIMIT 1";
            let record = self.records(clauses, args![self.tenant, &call_id, before]).await?.pop();
            let is_anonymous = |record: &CallRecord| record.profile_id.is_none() && record.phone.is_none();
            if let Some(record) = record.filter(|record| is_anonymous(record) && !unfiled.records.contains(record)) {
                links.extend(link(&record));
                unfiled.records.push(record);
            }
            if unfiled.calls.iter().all(|(known, _)| *known != call_id)
                && let Some(mut row) = self.anonymous_call(&call_id, before).await?
            {
                unfiled.calls.push((call_id, row.take::<String>()? == "live"));
                links.extend(row.take::<Option<String>>()?.map(|previous| (previous, before)));
            }
        }
        Ok(())
    }

    /// The state and previous call of a live or idle call, if it began anonymously and has had no id linked since.
    async fn anonymous_call(&mut self, call_id: &str, before: Timestamp) -> Result<Option<Row>> {
        if self.call_subjects(call_id).await?.iter().any(|subject| is_id(subject)) {
            return Ok(None);
        }
        let sql = "SELECT state, previous_call_id FROM calls WHERE tenant = $1 AND call_id = $2 AND caller_hash = $3
                   AND started_at <= $4 AND state IN ('live', 'idle')";
        let nobody = self.hasher.caller(self.tenant, &Identity::default());
        Ok(self.query(sql, args![self.tenant, call_id, nobody, before]).await?.pop())
    }
}
