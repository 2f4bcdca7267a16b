//! The identifiers linked to each call. They let an erasure find the call, and a call detect an earlier erasure.

use std::collections::BTreeMap;
use std::slice;

use jiff::Timestamp;

use super::row::{CallRow, CallState, lock_name};
use crate::profile::Identity;
use crate::store::sql::{args, sql};
use crate::store::subject::{filter_subjects, is_customer_id, is_id, is_profile_id};
use crate::store::transaction::{Transaction, transact};
use crate::store::{Error, Result, Store};

/// The most identifiers on one call. Each costs a lock when the call ends.
pub const IDENTIFIERS_MAX: usize = 256;

/// The outcome of identifying a call.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Identified {
    /// The identifiers are linked, so erasing any of them now erases the call. Its head is unchanged.
    Linked,
    /// The person was erased after the call began. The call is now erased too, and must drop its memory.
    Erased,
    /// The call had been ended.
    Ended,
}

impl Store {
    /// Links identifiers to a call: from the platform, said by the caller, or the id of a recognised profile.
    pub async fn identify_call(
        &self,
        tenant: &str,
        call_id: &str,
        identities: &[Identity],
        now: Timestamp,
    ) -> Result<Identified> {
        self.link_within(IDENTIFIERS_MAX, tenant, call_id, identities, now).await
    }

    /// The same for a caller that keeps to the limit itself. A refusal here would come after the call has changed, and
    /// would block all its later writes.
    pub(crate) async fn link_call(
        &self,
        tenant: &str,
        call_id: &str,
        identities: &[Identity],
        now: Timestamp,
    ) -> Result<Identified> {
        // A call that was just loaded links again all that its caller has said, and one read is enough to show that it
        // has those links. A call that has ended or was erased has none.
        let linked = self.connect(tenant, now).await?.call_subjects(call_id).await?;
        let mut subjects = identities.iter().flat_map(|identity| self.hasher.identity(tenant, identity));
        if !linked.is_empty() && subjects.all(|subject| linked.contains(&subject)) {
            return Ok(Identified::Linked);
        }
        self.link_within(usize::MAX, tenant, call_id, identities, now).await
    }

    async fn link_within(
        &self,
        max: usize,
        tenant: &str,
        call_id: &str,
        identities: &[Identity],
        now: Timestamp,
    ) -> Result<Identified> {
        let subjects: Vec<_> = identities.iter().flat_map(|identity| self.hasher.identity(tenant, identity)).collect();
        check_count(subjects.len(), max)?;
        let locks = [subjects.as_slice(), &[lock_name(tenant, call_id)]].concat();
        transact!(self, tenant, now, locks, |tx| tx.link_subjects(call_id, &subjects, max))
    }
}

impl Transaction<'_> {
    pub async fn call_subjects(&mut self, call_id: &str) -> Result<Vec<String>> {
        self.query_strings(
            "SELECT subject FROM call_subjects WHERE tenant = $1 AND call_id = $2",
            args![self.tenant, call_id],
        )
        .await
    }

    /// Adds `subjects` to a locked call that already has `linked`, or erases the call if its caller was erased.
    ///
    /// Only new subjects are looked up in the ledger, because any erasure of the others has already seen this call.
    pub async fn link(&mut self, call: &CallRow, linked: &[String], subjects: &[String]) -> Result<Identified> {
        let new = filter_subjects(subjects, |subject| !linked.iter().any(|known| known == subject));
        if new.is_empty() {
            return Ok(Identified::Linked);
        }
        self.lock(&new).await?;
        if self.erased_since(call.store_started_at, linked, &new).await? {
            self.close_calls(slice::from_ref(&call.call_id), CallState::Erased, None).await?;
            return Ok(Identified::Erased);
        }
        let sql = sql!(
            self.dialect,
            "INSERT INTO call_subjects (tenant, call_id, subject)
             SELECT $1, $2, value FROM {LIST_ROWS}($3) AS value WHERE true ON CONFLICT DO NOTHING"
        );
        self.execute(&sql, args![self.tenant, &call.call_id, new]).await?;
        Ok(Identified::Linked)
    }

    /// The calls of the person with these subjects that began by `until`, and whether each is live.
    ///
    /// A call that shares only a number or an address is spared if it is known to be somebody else's.
    pub async fn calls_of(&mut self, subjects: &[String], until: Timestamp) -> Result<Vec<(String, bool)>> {
        let sql = sql!(
            self.dialect,
            "SELECT calls.call_id, calls.state, other.subject,
                    (SELECT profile_id FROM profile_subjects WHERE subject = other.subject LIMIT 1)
             FROM call_subjects AS own
             CROSS JOIN calls CROSS JOIN call_subjects AS other
             WHERE own.subject {IN_LIST_1} AND calls.tenant = own.tenant AND calls.call_id = own.call_id
               AND other.tenant = own.tenant AND other.call_id = own.call_id AND calls.started_at <= $2"
        );
        let is_customer = subjects.iter().any(|subject| is_customer_id(subject));
        let mut calls = BTreeMap::<String, Evidence>::new();
        for mut row in self.query(&sql, args![subjects, until]).await? {
            let evidence = calls.entry(row.take()?).or_default();
            evidence.live = row.take::<String>()?.parse() == Ok(CallState::Live);
            let (subject, profile): (String, Option<String>) = (row.take()?, row.take()?);
            if is_id(&subject) && subjects.contains(&subject) {
                evidence.own_id = true;
            } else if is_id(&subject) {
                evidence.other_id |= profile.is_some() || (is_customer && is_customer_id(&subject));
            }
        }
        let theirs = calls.into_iter().filter(|(_, evidence)| evidence.own_id || !evidence.other_id);
        Ok(theirs.map(|(call_id, evidence)| (call_id, evidence.live)).collect())
    }

    /// Makes replicas reload the profile that they cache with each live call of these subjects, by moving the call's
    /// head without an entry.
    pub async fn refresh_live_calls(&mut self, subjects: &[String]) -> Result<()> {
        let sql = sql!(
            self.dialect,
            "UPDATE calls SET head = head + 1 WHERE tenant = $1 AND state = 'live'
             AND call_id IN (SELECT call_id FROM call_subjects WHERE subject {IN_LIST_2})"
        );
        self.execute(&sql, args![self.tenant, subjects]).await
    }

    async fn link_subjects(&mut self, call_id: &str, subjects: &[String], max: usize) -> Result<Identified> {
        let call = self.lock_call(call_id).await?;
        match call.state {
            CallState::Ended => Ok(Identified::Ended),
            CallState::Erased => Ok(Identified::Erased),
            CallState::Live | CallState::Idle => {
                let linked = self.call_subjects(call_id).await?;
                check_count(linked.len() + subjects.iter().filter(|subject| !linked.contains(subject)).count(), max)?;
                self.link(&call, &linked, subjects).await
            }
        }
    }

    async fn erased_since(&mut self, started_at: Timestamp, linked: &[String], new: &[String]) -> Result<bool> {
        let sql = sql!(self.dialect, "SELECT subject, erased_at FROM erased_subjects WHERE subject {IN_LIST_1}");
        let mut contact_erased_at = None;
        for mut row in self.query(&sql, args![new]).await? {
            let (subject, erased_at): (String, Timestamp) = (row.take()?, row.take()?);
            // A profile id that appears in mid-call was read before its erasure, so the times need no comparing.
            if (is_profile_id(&subject) && !linked.is_empty()) || (is_id(&subject) && erased_at >= started_at) {
                return Ok(true);
            }
            if erased_at >= started_at {
                contact_erased_at = Some(erased_at.min(contact_erased_at.unwrap_or(erased_at)));
            }
        }
        let Some(erased_at) = contact_erased_at else { return Ok(false) };
        // A profile that survived the erasure belongs to somebody else, who shares the number.
        let profiles = self.profiles(&filter_subjects(&[linked, new].concat(), is_id)).await?;
        Ok(!profiles.iter().any(|profile| profile.created_at <= erased_at))
    }
}

/// What a call's subjects show about who the caller is.
#[derive(Default)]
struct Evidence {
    live: bool,
    own_id: bool,
    other_id: bool,
}

fn check_count(count: usize, max: usize) -> Result<()> {
    if count > max { Err(Error::invalid("the call", "has more than 256 identifiers")) } else { Ok(()) }
}
