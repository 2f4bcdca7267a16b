//! What a compliance team does.

use jiff::Timestamp;

use super::cache::Key;
use super::past::Glimpse;
use super::{Desk, Error, Result};
use crate::profile::{self, Identity, Notice};
use crate::speech::Locale;
use crate::store::{
    Access, ConsentAction, ConsentOutcome, Counts, Deleted, Erasure, Export, Matches, Page, PageRequest, Preview,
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
            desk.follow_through("EraseCaller", deleted).await;
            Ok(erasure)
        })
        .await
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
            // The store also finds the calls of others who only mentioned the person's number.
            let is_theirs = |profile: &profile::Profile| {
                profile.has_id_of(&identity)
                    || profile.has_contact_of(&identity)
                    || record.profile_id.as_ref() == Some(&profile.id)
            };
            if identity.overlaps(caller) || export.profiles.iter().any(is_theirs) {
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
            let (profile_ids, call_ids) = (outcome.profile_ids.clone(), outcome.erased_call_ids.clone());
            let action = format!("UpdateConsent/{action}");
            desk.follow_through(&action, Deleted { profile_ids, call_ids, ..Deleted::default() }).await;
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
            if deleted.counts != Counts::default() {
                self.follow_through("ReplayErasures", deleted).await;
            }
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

    /// Clears this replica's memory, and logs. The deletion is committed, so nothing here withholds its receipt.
    async fn follow_through(&self, action: &str, deleted: Deleted) {
        for call_id in deleted.call_ids {
            let key = Key { tenant: self.tenant().name.as_str().into(), call_id: call_id.into() };
            let mut held = self.calls.hold(&key).await;
            if let Some(live) = held.live.as_mut().filter(|live| !live.is_erased()) {
                live.erase(usize::MAX);
            }
        }
        if let Err(error) = self.log(action, deleted.profile_ids).await {
            tracing::error!(action, %error, "an entry is missing from the access log");
        }
    }
}

/// Runs work that a client who hangs up must not cut short.
async fn to_its_end<T: Send + 'static>(work: impl Future<Output = Result<T>> + Send + 'static) -> Result<T> {
    tokio::spawn(work).await.map_err(|_| Error::Internal("the request was abandoned"))?
}
