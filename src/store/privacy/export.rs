//! The export of everything that is stored about a person.

use jiff::Timestamp;
use serde::Serialize;

use super::Matches;
use crate::profile::{
    CallRecord, Controller, ErasureRequest, Identity, Objection, Profile, ReadableExport, belongs_in_export,
};
use crate::speech::Locale;
use crate::store::profiles::ids;
use crate::store::sql::{args, sql};
use crate::store::subject::{filter_subjects, is_id};
use crate::store::transaction::{Transaction, transact};
use crate::store::{Result, Store};

const EXPORT_VERSION: u32 = 1;

/// Everything kept about a person. Serialise it to give it to them.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Export {
    /// The version of this format.
    pub version: u32,
    /// When it was made.
    pub exported_at: Timestamp,
    /// Their profiles.
    pub profiles: Vec<Profile>,
    /// Their records, oldest first. A record without a profile is left out if it may be somebody else's.
    pub call_records: Vec<CallRecord>,
    /// A lasting refusal or restriction.
    pub objection: Option<Objection>,
    /// What their calls in progress have noted so far. The store cannot read journals, so it leaves this empty.
    pub live_calls: Vec<CallRecord>,
    /// Their erasure requests that await review.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub erasure_requests: Vec<ErasureRequest>,
}

impl Export {
    /// The export as a text for the person, with its purposes, retention and recipients.
    pub fn to_text(&self, locale: &Locale, controller: &Controller) -> String {
        let mut text = ReadableExport::new(locale, controller, self.exported_at);
        self.profiles.iter().for_each(|profile| text.profile(profile));
        self.call_records.iter().for_each(|record| text.call(record, false));
        self.live_calls.iter().for_each(|record| text.call(record, true));
        self.erasure_requests.iter().for_each(|request| text.erasure_request(request));
        text.finish(self.objection, controller)
    }
}

impl Store {
    /// Gathers everything kept about a person, restricted or not, and the ids of the live calls that name them.
    pub async fn export(
        &self,
        tenant: &str,
        caller: &Identity,
        matches: Matches,
        now: Timestamp,
    ) -> Result<(Export, Vec<String>)> {
        let locks = self.hasher.identity(tenant, caller);
        transact!(self, tenant, now, locks, |tx| tx.export(caller, matches))
    }
}

impl Transaction<'_> {
    async fn export(&mut self, caller: &Identity, matches: Matches) -> Result<(Export, Vec<String>)> {
        let person = self.find_person(caller, matches).await?;
        let own = person.own_subjects();
        // Data under a legal hold is still stored after its expiry, so the person may still see it.
        let unexpired_at = if self.is_on_hold(&own).await? { Timestamp::MIN } else { self.now };
        let (hasher, tenant, now) = (self.hasher, self.tenant, self.now);
        let is_own =
            |identity: Identity| hasher.identity(tenant, &identity).iter().any(|subject| own.contains(subject));
        let is_theirs = |record: &CallRecord| belongs_in_export(record, &person.profiles, is_own);
        let unfiled = self.find_unfiled(&person.profiles, &own, Timestamp::MAX, is_theirs).await?;
        let clauses = sql!(
            self.dialect,
            "expires_at > $1 AND (profile_id {IN_LIST_2} OR record_id {IN_LIST_3}) ORDER BY started_at, record_id"
        );
        let call_records =
            self.records(&clauses, args![unexpired_at, ids(&person.profiles), unfiled.record_ids()]).await?;
        // A request that has only a phone number may come from anybody who uses that number.
        let asked_by = if person.profiles.is_empty() { own.clone() } else { filter_subjects(&own, is_id) };
        let export = Export {
            version: EXPORT_VERSION,
            exported_at: now,
            call_records,
            objection: self.objection(&own, false).await?,
            live_calls: Vec::new(),
            erasure_requests: self.pending_requests(&asked_by).await?,
            profiles: person.profiles.into_iter().filter(|profile| profile.expires_at > unexpired_at).collect(),
        };
        Ok((export, unfiled.live_call_ids()))
    }
}
