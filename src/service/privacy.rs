//! What a compliance team does.

use jiff::Timestamp;

use super::cache::Key;
use super::past::Glimpse;
use super::{Desk, Error, Result};
use crate::profile::{self, ErasureRequest, ErasureRequestState, Identity, Notice, Profile};
use crate::speech::Locale;
use crate::store::{
    Access, ConsentAction, ConsentOutcome, Counts, Erasure, Export, Matches, Page, PageRequest, Preview,
};

/// What every receipt admits that it did not reach.
pub const UNREACHED_COPIES: [&str; 3] = [
    "database backups and replicas' archives, until they expire; replay the erasure ledger after a restore",
    "the logs and caches of the model providers that were sent this caller's prompts",
    "recordings, transcripts and profiles held by the telephony platform or a CRM",
];

impl Desk {
    /// Erases a person. Their live calls lose their memory: at once here, and elsewhere before they answer again.
    pub async fn erase_caller(&self, caller: &Identity, matches: Matches) -> Result<Erasure> {
        let (desk, caller) = (self.clone(), caller.clone());
        to_its_end(async move {
            let (erasure, deleted) = desk.store.erase(&desk.tenant().name, &caller, matches, Timestamp::now()).await?;
            desk.clear_calls(&deleted.call_ids).await;
            Ok(erasure)
        })
        .await
    }

    /// The profiles in which the number or address was only overheard. No request reaches them but by an id.
    pub async fn possible_matches(&self, caller: &Identity) -> Result<Vec<Profile>> {
        let profiles = self.store.possible_matches(&self.tenant().name, caller, Timestamp::now()).await?;
        self.log_shown("PossibleMatches", profiles.iter().map(|profile| Some(profile.id.clone())).collect()).await?;
        Ok(profiles)
    }

    /// The erasure requests in one state, oldest first.
    pub async fn list_erasure_requests(
        &self,
        state: ErasureRequestState,
        page: PageRequest<'_>,
    ) -> Result<Page<ErasureRequest>> {
        let page = self.store.list_erasure_requests(&self.tenant().name, state, page).await?;
        let pending = page.items.iter().filter(|request| request.state == ErasureRequestState::Pending);
        self.log_shown("ListErasureRequests", pending.map(|request| request.caller.profile_id.clone()).collect())
            .await?;
        Ok(page)
    }

    /// Erases the caller of a request, or the person named instead, as an objection. A repeat gives no new receipt.
    pub async fn approve_erasure_request(
        &self,
        id: &str,
        caller: Option<Identity>,
        matches: Matches,
    ) -> Result<(ErasureRequest, Option<Erasure>)> {
        let (desk, id) = (self.clone(), id.to_owned());
        to_its_end(async move {
            let (tenant, now) = (&desk.tenant().name, Timestamp::now());
            let (request, erased) =
                desk.store.approve_erasure_request(tenant, &id, caller.as_ref(), matches, now).await?;
            let Some((erasure, deleted)) = erased else { return Ok((request, None)) };
            desk.clear_calls(&deleted.call_ids).await;
            Ok((request, Some(erasure)))
        })
        .await
    }

    /// Closes an erasure request, and erases nobody.
    pub async fn reject_erasure_request(&self, id: &str) -> Result<ErasureRequest> {
        Ok(self.store.reject_erasure_request(&self.tenant().name, id, Timestamp::now()).await?)
    }

    /// What an erasure would delete.
    pub async fn preview_erasure(&self, caller: &Identity, matches: Matches) -> Result<Preview> {
        let preview = self.store.preview_erasure(&self.tenant().name, caller, matches, Timestamp::now()).await?;
        self.log("PreviewErasure", preview.profiles.iter().map(|profile| profile.id.clone()).collect()).await?;
        Ok(preview)
    }

    /// All that is kept about a person, with what their calls in progress have noted so far.
    pub async fn export_caller(&self, caller: &Identity, matches: Matches) -> Result<Export> {
        let tenant = &self.tenant().name;
        let (mut export, call_ids) = self.store.export(tenant, caller, matches, Timestamp::now()).await?;
        for call_id in call_ids {
            let key = Key { tenant: tenant.as_str().into(), call_id: call_id.into() };
            let Some(Glimpse { record, identity }) = Glimpse::of_live(&self.config, &self.store, &key).await? else {
                continue;
            };
            // The store also finds the calls of others who use the person's line, or gave their number.
            let is_theirs = |profile: &Profile| {
                let is_on_their_line =
                    identity.is_empty() || profile.has_id_of(&identity) || profile.has_contact_of(&identity);
                record.profile_id.as_ref() == Some(&profile.id)
                    || (is_on_their_line && !profile.is_not_the_caller_of(&record))
            };
            let has_only_a_line = export.profiles.is_empty() && (identity.is_empty() || identity.overlaps(caller));
            if has_only_a_line || export.profiles.iter().any(is_theirs) {
                export.live_calls.push(record);
            }
        }
        self.log("ExportCaller", export.profiles.iter().map(|profile| profile.id.clone()).collect()).await?;
        Ok(export)
    }

    /// Records consent, an objection or a restriction. The last two reach the person's live calls.
    pub async fn update_consent(
        &self,
        caller: &Identity,
        action: ConsentAction,
        matches: Matches,
    ) -> Result<ConsentOutcome> {
        let (desk, caller) = (self.clone(), caller.clone());
        to_its_end(async move {
            let tenant = &desk.tenant().name;
            let outcome = desk.store.update_consent(tenant, &caller, &action, matches, Timestamp::now()).await?;
            desk.clear_calls(&outcome.erased_call_ids).await;
            // The store logs an erasure itself. The change is committed, so a failure here does not withhold the answer.
            if outcome.erasure.is_none()
                && let Err(error) = desk.log(&format!("UpdateConsent/{action}"), outcome.profile_ids.clone()).await
            {
                tracing::error!(%action, %error, "an entry is missing from the access log");
            }
            Ok(outcome)
        })
        .await
    }

    /// The ledger, or one person's entries, oldest first.
    pub async fn list_erasures(&self, caller: Option<&Identity>, page: PageRequest<'_>) -> Result<Page<Erasure>> {
        Ok(self.store.list_erasures(&self.tenant().name, caller, page).await?)
    }

    /// Applies ledger entries again, and counts what had come back. One bad entry refuses them all.
    pub async fn replay_erasures(&self, erasures: &[Erasure]) -> Result<Counts> {
        let tenant = &self.tenant().name;
        for (position, erasure) in erasures.iter().enumerate() {
            let refused = |cause| Error::invalid(format!("erasures[{position}]"), cause);
            self.store.check_erasure(tenant, erasure).map_err(refused)?;
        }
        let mut total = Counts::default();
        for erasure in erasures {
            let deleted = self.store.replay_erasure(tenant, erasure, Timestamp::now()).await?;
            total += deleted.counts;
            self.clear_calls(&deleted.call_ids).await;
        }
        Ok(total)
    }

    /// The access log, or one profile's entries, newest first.
    pub async fn list_accesses(&self, profile_id: Option<&str>, page: PageRequest<'_>) -> Result<Page<Access>> {
        Ok(self.store.list_accesses(&self.tenant().name, profile_id, page).await?)
    }

    /// An agent's notice, in its own locale if none is named.
    pub fn notice(&self, agent: &str, locale: &str) -> Result<Option<Notice>> {
        let agent = self.agent(agent)?;
        let named = Some(locale.trim()).filter(|tag| !tag.is_empty()).map(Locale::parse).transpose();
        let named = named.map_err(|cause| Error::invalid("locale", cause))?;
        Ok(profile::notice(&agent.privacy, named.as_ref().unwrap_or(&agent.locale)))
    }

    /// Clears erased calls from this replica's memory.
    async fn clear_calls(&self, call_ids: &[String]) {
        for call_id in call_ids {
            let key = Key { tenant: self.tenant().name.as_str().into(), call_id: call_id.as_str().into() };
            let mut held = self.calls.hold(&key).await;
            if let Some(live) = held.live.as_mut().filter(|live| !live.is_erased()) {
                live.erase(usize::MAX);
            }
        }
    }
}

/// Runs work that a client who hangs up must not cut short.
async fn to_its_end<T: Send + 'static>(work: impl Future<Output = Result<T>> + Send + 'static) -> Result<T> {
    tokio::spawn(work).await.map_err(|_| Error::Internal("the request was abandoned"))?
}
