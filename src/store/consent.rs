//! Consent, objection, restriction and export.

use jiff::Timestamp;
use serde::Serialize;

use super::person::Person;
use super::profiles::ids;
use super::session::{Session, transact};
use super::sql::args;
use super::subject::{is_id, those};
use super::{Erasure, Matches, Result, Store};
use crate::profile::{CallRecord, Consent, ConsentState, ErasureRequest, Identity, Objection, Profile};

const EXPORT_VERSION: u32 = 1;

/// What a person may ask for.
#[derive(Debug, Clone, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum ConsentAction {
    /// To be remembered. It lifts a refusal, and lets a CRM write them again after an erasure.
    Grant {
        /// The notice that they agreed to.
        notice_version: Option<String>,
    },
    /// To be erased, and not remembered again.
    Refuse,
    /// That their data be kept, but neither used nor changed.
    Restrict,
    /// That the restriction end.
    Unrestrict,
}

/// What a consent action did.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ConsentOutcome {
    /// The profiles that it applied to.
    pub profile_ids: Vec<String>,
    /// For a refusal, the erasure.
    pub erasure: Option<Erasure>,
    /// The calls that the erasure reached.
    pub erased_call_ids: Vec<String>,
}

/// Everything kept about a person. Serialise it to give it to them.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Export {
    /// The version of this format.
    pub version: u32,
    /// When it was made.
    pub exported_at: Timestamp,
    /// Their profiles.
    pub profiles: Vec<Profile>,
    /// Their records, oldest first. One under a number alone is left out if it may be somebody else's.
    pub call_records: Vec<CallRecord>,
    /// A lasting refusal or restriction.
    pub objection: Option<Objection>,
    /// What their calls in progress have noted so far. The store cannot read journals, so it leaves this empty.
    pub live_calls: Vec<CallRecord>,
    /// Their erasure requests that await review.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub erasure_requests: Vec<ErasureRequest>,
}

/// What is remembered of a subject even without a profile.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub(super) enum Mark {
    Refused,
    Restricted,
    /// A CRM may not create a profile with it.
    Erased,
}

impl Store {
    /// Records what a person asked for.
    pub async fn update_consent(
        &self,
        tenant: &str,
        caller: &Identity,
        action: &ConsentAction,
        matches: Matches,
        now: Timestamp,
    ) -> Result<ConsentOutcome> {
        let locks = self.hasher.identity(tenant, caller);
        transact!(self, tenant, now, locks, |session| session.update_consent(caller, action, matches))
    }

    /// Gathers everything kept about a person, restricted or not, and the ids of the live calls that name them.
    pub async fn export(
        &self,
        tenant: &str,
        caller: &Identity,
        matches: Matches,
        now: Timestamp,
    ) -> Result<(Export, Vec<String>)> {
        let locks = self.hasher.identity(tenant, caller);
        transact!(self, tenant, now, locks, |session| session.export(caller, matches))
    }
}

impl Session<'_> {
    pub async fn marks(&mut self, subjects: &[String]) -> Result<Vec<Mark>> {
        let marks = self.texts("SELECT mark FROM marks WHERE subject = ANY($1)", args![subjects]).await?;
        Ok(marks.iter().filter_map(|mark| mark.parse().ok()).collect())
    }

    /// The objection that binds a caller. One whose id has a profile is not bound by others on their number.
    pub async fn objection(&mut self, subjects: &[String], known_by_id: bool) -> Result<Option<Objection>> {
        let marks = self.marks(&those(subjects, |subject| !known_by_id || is_id(subject))).await?;
        let objections = [(Mark::Restricted, Objection::Restricted), (Mark::Refused, Objection::Refused)];
        Ok(objections.into_iter().find(|(mark, _)| marks.contains(mark)).map(|(_, objection)| objection))
    }

    pub async fn mark(&mut self, subjects: &[String], mark: Mark) -> Result<()> {
        let sql = "INSERT INTO marks (mark, subject)
                   SELECT $1, value FROM unnest($2) AS value WHERE true ON CONFLICT DO NOTHING";
        self.execute(sql, args![<&str>::from(mark), subjects]).await
    }

    /// Returns the subjects that had one of the marks.
    pub async fn unmark(&mut self, subjects: &[String], marks: &[Mark]) -> Result<Vec<String>> {
        let marks: Vec<String> = marks.iter().map(|mark| <&str>::from(mark).to_owned()).collect();
        let sql = "DELETE FROM marks WHERE subject = ANY($1) AND mark = ANY($2) RETURNING subject";
        let unmarked = self.texts(sql, args![subjects, marks]).await?;
        Ok(those(subjects, |subject| unmarked.iter().any(|each| each == subject)))
    }

    async fn update_consent(
        &mut self,
        caller: &Identity,
        action: &ConsentAction,
        matches: Matches,
    ) -> Result<ConsentOutcome> {
        let mut person = self.person(caller, matches).await?;
        let mut outcome =
            ConsentOutcome { profile_ids: ids(&person.profiles), erasure: None, erased_call_ids: Vec::new() };
        match action {
            ConsentAction::Refuse => {
                let (erasure, deleted) = self.erase(person, true, self.actor, "UpdateConsent/refuse").await?;
                (outcome.erasure, outcome.erased_call_ids) = (Some(erasure), deleted.call_ids);
            }
            ConsentAction::Restrict => self.restrict(person, true).await?,
            ConsentAction::Unrestrict => self.restrict(person, false).await?,
            ConsentAction::Grant { notice_version } => {
                self.enter_consent(&person.subjects).await?;
                for profile in &mut person.profiles {
                    profile.consent = Consent {
                        state: ConsentState::Granted,
                        notice_version: notice_version.clone(),
                        notice_heard: notice_version.is_some(),
                        updated_at: Some(self.now),
                    };
                    self.save_profile(profile).await?;
                }
            }
        }
        Ok(outcome)
    }

    async fn restrict(&mut self, mut person: Person, restricted: bool) -> Result<()> {
        if restricted {
            self.mark(&person.own_subjects(), Mark::Restricted).await?;
        } else {
            self.unmark(&person.subjects, &[Mark::Restricted]).await?;
        }
        let unfiled = self.unfiled(&person.profiles, &person.subjects, Timestamp::MAX, |_| true).await?.record_ids();
        let sql = "UPDATE records SET restricted = $1 WHERE profile_id = ANY($2) OR record_id = ANY($3)";
        self.execute(sql, args![i64::from(restricted), ids(&person.profiles), unfiled]).await?;
        for profile in person.profiles.iter_mut().filter(|profile| profile.restricted != restricted) {
            profile.restricted = restricted;
            self.save_profile(profile).await?;
        }
        // Replicas hold the profile beside each live call. A head that moved without an entry makes them read it again.
        let sql = "UPDATE calls SET head = head + 1 WHERE tenant = $1 AND state = 'live'
                   AND call_id IN (SELECT call_id FROM call_subjects WHERE subject = ANY($2))";
        self.execute(sql, args![self.tenant, person.subjects]).await
    }

    async fn export(&mut self, caller: &Identity, matches: Matches) -> Result<(Export, Vec<String>)> {
        let person = self.person(caller, matches).await?;
        let own = person.own_subjects();
        let (hasher, tenant, now) = (self.hasher, self.tenant, self.now);
        let is_own =
            |identity: Identity| hasher.identity(tenant, &identity).iter().any(|subject| own.contains(subject));
        let is_theirs = |record: &CallRecord| {
            let is_another = |profile: &Profile| profile.is_not_the_caller_of(record);
            !only_mentions(record, is_own) && (person.profiles.is_empty() || !person.profiles.iter().all(is_another))
        };
        let unfiled = self.unfiled(&person.profiles, &own, Timestamp::MAX, is_theirs).await?;
        let clauses =
            "expires_at > $1 AND (profile_id = ANY($2) OR record_id = ANY($3)) ORDER BY started_at, record_id";
        let call_records = self.records(clauses, args![now, ids(&person.profiles), unfiled.record_ids()]).await?;
        // A request from a line alone may be that of anybody who uses it.
        let asked_by = if person.profiles.is_empty() { own.clone() } else { those(&own, is_id) };
        let export = Export {
            version: EXPORT_VERSION,
            exported_at: now,
            call_records,
            objection: self.objection(&own, false).await?,
            live_calls: Vec::new(),
            erasure_requests: self.pending_requests(&asked_by).await?,
            profiles: person.profiles.into_iter().filter(|profile| profile.expires_at > now).collect(),
        };
        Ok((export, unfiled.live_call_ids()))
    }
}

/// Whether a record is that of somebody else, who gave the person's number or address.
fn only_mentions(record: &CallRecord, is_own: impl Fn(Identity) -> bool) -> bool {
    let mut mentions = record.facts.iter().filter(|fact| Identity::mentioned_in(fact).is_some_and(&is_own)).peekable();
    !is_own(Identity { phone: record.phone.clone(), ..Identity::default() })
        && mentions.peek().is_some()
        && (record.phone.is_some() || mentions.all(|fact| Identity::of_fact(fact).is_none()))
}
