//! Finding all of the person whom a request is about: their profiles, their identifiers and their other calls.

use jiff::Timestamp;

use super::profiles::ids;
use super::session::Session;
use super::sql::{Row, args};
use super::subject::is_id;
use super::{Error, Matches, Result};
use crate::profile::{CallRecord, Identity, Profile};

/// Everything that identifies the person whom a request is about.
pub(super) struct Person {
    pub profiles: Vec<Profile>,
    pub subjects: Vec<String>,
    /// The numbers and addresses that somebody else has too.
    pub shared: Vec<String>,
}

/// What is stored of a person outside their profiles.
pub(super) struct Unfiled {
    pub records: Vec<CallRecord>,
    /// The calls that may still write, and whether each is live.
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

impl Session<'_> {
    /// Finds and locks the person whom a request is about.
    pub async fn person(&mut self, caller: &Identity, matches: Matches) -> Result<Person> {
        let caller = self.with_stored_case(caller).await?;
        let subjects = self.subjects(&caller);
        let mut profiles = self.locked_profiles(&subjects).await?;
        if is_conflicting(&caller, &profiles) && !self.one_call_has_all(&subjects).await? {
            return Err(Error::Conflict);
        }
        // An id makes the choice on a shared number. A repeat of the request must not move on to the neighbour.
        if caller.has_id() && matches == Matches::One {
            let settled = caller.profile_id.is_some()
                || profiles.iter().any(|profile| profile.has_id_of(&caller))
                || self.customer_was_erased(&caller).await?;
            profiles.retain(|profile| profile.has_id_of(&caller) || (!settled && profile.is_provisional()));
        }
        let people = profiles.iter().filter(|one| !profiles.iter().any(|other| one.is_provisional_for(other))).count();
        if people > 1 && matches == Matches::One {
            return Err(Error::Ambiguous(people));
        }
        self.expand(subjects, profiles).await
    }

    /// Whether the identifiers came together on a call, which its end has yet to add to the profile.
    async fn one_call_has_all(&mut self, subjects: &[String]) -> Result<bool> {
        let sql = "SELECT call_id FROM call_subjects WHERE subject = ANY($1) GROUP BY call_id HAVING count(*) = $2";
        Ok(!self.texts(sql, args![subjects, subjects.len()]).await?.is_empty())
    }

    /// Adds the other identifiers of locked profiles, and their provisional doubles, and locks them all.
    pub async fn expand(&mut self, mut subjects: Vec<String>, mut profiles: Vec<Profile>) -> Result<Person> {
        loop {
            subjects.extend(profiles.iter().flat_map(|profile| self.hasher.profile(self.tenant, profile)));
            subjects.sort();
            subjects.dedup();
            let mut others = self.locked_profiles(&subjects).await?;
            others.retain(|other| !profiles.iter().any(|own| own.id == other.id));
            let (doubles, others): (Vec<_>, Vec<_>) =
                others.into_iter().partition(|other| profiles.iter().any(|own| other.is_provisional_for(own)));
            if doubles.is_empty() {
                let theirs: Vec<_> = others.iter().flat_map(|other| self.hasher.profile(self.tenant, other)).collect();
                // An id that somebody else holds is not this person's, even if a call claimed it.
                subjects.retain(|subject| !(is_id(subject) && theirs.contains(subject)));
                let shared = subjects.iter().filter(|subject| theirs.contains(subject)).cloned().collect();
                return Ok(Person { profiles, subjects, shared });
            }
            profiles.extend(doubles);
        }
    }

    /// The records without a profile and the calls that have any of the subjects and began by `until`, with the
    /// anonymous calls that came before them. Of the records, only those that `is_theirs` accepts count.
    pub async fn unfiled(
        &mut self,
        profiles: &[Profile],
        subjects: &[String],
        until: Timestamp,
        is_theirs: impl Fn(&CallRecord) -> bool + Send,
    ) -> Result<Unfiled> {
        let mut records = self.unfiled_records(subjects, until).await?;
        records.retain(is_theirs);
        let mut unfiled = Unfiled { records, calls: self.calls_of(subjects, until).await? };
        self.add_anonymous_legs(profiles, &mut unfiled).await?;
        Ok(unfiled)
    }

    /// Follows `previous_call_id` back through the calls that nothing else identifies.
    async fn add_anonymous_legs(&mut self, profiles: &[Profile], unfiled: &mut Unfiled) -> Result<()> {
        let link = |record: &CallRecord| Some((record.previous_call_id.clone()?, record.ended_at));
        let clauses = r#"profile_id = ANY($1) AND document LIKE '%"previous_call_id":"%'"#;
        let filed = self.records(clauses, args![ids(profiles)]).await?;
        let mut links: Vec<_> = filed.iter().chain(&unfiled.records).filter_map(link).collect();
        let sql = "SELECT previous_call_id FROM calls
                   WHERE tenant = $1 AND call_id = ANY($2) AND previous_call_id IS NOT NULL";
        let named = self.texts(sql, args![self.tenant, unfiled.call_ids()]).await?;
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

    /// The state and the previous call of a call that may still write, if it began with no identifier and has no id.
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

/// Whether the request's id is one person's, and its number or address only somebody else's.
fn is_conflicting(caller: &Identity, profiles: &[Profile]) -> bool {
    let (chosen, others): (Vec<_>, Vec<_>) = profiles.iter().partition(|profile| profile.has_id_of(caller));
    let is_another = |other: &&Profile| !chosen.iter().any(|own| other.is_provisional_for(own));
    let is_only_theirs = |contact: &String| {
        !chosen.iter().any(|own| own.has_contact(contact))
            && others.iter().copied().filter(is_another).any(|other| other.has_contact(contact))
    };
    !chosen.is_empty() && caller.contacts().any(is_only_theirs)
}
