//! Recording a person's consent, refusal or restriction, and legal holds.

use jiff::Timestamp;

use super::Matches;
use super::ledger::Erasure;
use super::person::Person;
use crate::profile::{Consent, Identity};
use crate::store::profiles::{Mark, ids};
use crate::store::sql::{args, sql};
use crate::store::transaction::{Transaction, transact};
use crate::store::{Result, Store};

/// What a person may ask for.
#[derive(Debug, Clone, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum ConsentAction {
    /// They agree to be remembered. This lifts a refusal, and lets a CRM write them again after an erasure.
    Grant {
        /// The notice that they agreed to.
        notice_version: Option<String>,
    },
    /// They want to be erased, and not remembered again.
    Refuse,
    /// Their data must be kept, but neither used nor changed.
    Restrict,
    /// The restriction ends.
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
        transact!(self, tenant, now, locks, |tx| tx.update_consent(caller, action, matches))
    }

    /// Places or lifts a legal hold, which keeps a person's data from being deleted. Returns their profiles' ids.
    pub(crate) async fn set_legal_hold(
        &self,
        tenant: &str,
        caller: &Identity,
        matches: Matches,
        is_on: bool,
        now: Timestamp,
    ) -> Result<Vec<String>> {
        let locks = self.hasher.identity(tenant, caller);
        transact!(self, tenant, now, locks, |tx| async {
            let person = tx.find_person(caller, matches).await?;
            let action = if is_on {
                tx.mark(&person.own_subjects(), Mark::LegalHold).await?;
                "SetLegalHold/place"
            } else {
                tx.unmark(&person.subjects, &[Mark::LegalHold]).await?;
                "SetLegalHold/lift"
            };
            tx.log_access(tx.actor, action, &ids(&person.profiles)).await?;
            Ok(ids(&person.profiles))
        })
    }
}

impl Transaction<'_> {
    async fn update_consent(
        &mut self,
        caller: &Identity,
        action: &ConsentAction,
        matches: Matches,
    ) -> Result<ConsentOutcome> {
        let mut person = self.find_person(caller, matches).await?;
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
                self.record_consent(&person.subjects).await?;
                for profile in &mut person.profiles {
                    profile.consent = Consent::granted(notice_version.clone(), self.now);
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
        let unfiled =
            self.find_unfiled(&person.profiles, &person.subjects, Timestamp::MAX, |_| true).await?.record_ids();
        let sql = sql!(
            self.dialect,
            "UPDATE records SET restricted = $1 WHERE profile_id {IN_LIST_2} OR record_id {IN_LIST_3}"
        );
        self.execute(&sql, args![i64::from(restricted), ids(&person.profiles), unfiled]).await?;
        for profile in person.profiles.iter_mut().filter(|profile| profile.restricted != restricted) {
            profile.restricted = restricted;
            self.save_profile(profile).await?;
        }
        self.refresh_live_calls(&person.subjects).await
    }
}
