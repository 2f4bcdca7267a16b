//! What a CRM reads and writes.

use jiff::Timestamp;

use super::{Desk, Result};
use crate::profile::{CallRecord, FollowUp, History, Identity, Profile, ProfileUpdate};
use crate::store::{Changes, Page, PageRequest, RecordFilter, Upsert, Upserted};

/// A CRM's write to a profile.
#[derive(Debug, Clone)]
pub struct ProfileWrite {
    /// The profile, by its profile id, or else by its customer id.
    pub target: Identity,
    /// The fields to replace.
    pub update: ProfileUpdate,
    /// The etag that the profile must still have.
    pub etag: Option<String>,
    /// Whether to create the profile if the customer id has none.
    pub allow_missing: bool,
    /// The agent whose policy applies. Empty for the default one.
    pub agent: String,
}

impl Desk {
    /// The one profile that the identifiers lead to, with its recent past.
    pub async fn get_profile(&self, caller: &Identity) -> Result<History> {
        let history = self.store.profile(&self.tenant().name, caller, Timestamp::now()).await?;
        self.log("GetProfile", vec![history.profile.id.clone()]).await?;
        Ok(history)
    }

    /// All profiles, or those that an identifier leads to.
    pub async fn list_profiles(&self, caller: Option<&Identity>, page: PageRequest<'_>) -> Result<Page<Profile>> {
        let page = self.store.list_profiles(&self.tenant().name, caller, page, Timestamp::now()).await?;
        self.log_shown("ListProfiles", page.items.iter().map(|profile| Some(profile.id.clone())).collect()).await?;
        Ok(page)
    }

    /// Call records, newest first.
    pub async fn list_records(&self, filter: RecordFilter<'_>, page: PageRequest<'_>) -> Result<Page<CallRecord>> {
        let page = self.store.list_records(&self.tenant().name, filter, page, Timestamp::now()).await?;
        self.log_shown("ListCallRecords", page.items.iter().map(|record| record.profile_id.clone()).collect()).await?;
        Ok(page)
    }

    /// The changes after the cursor in `page.token`.
    pub async fn list_changes(&self, page: PageRequest<'_>) -> Result<Changes> {
        let feed = self.store.list_changes(&self.tenant().name, page, Timestamp::now()).await?;
        let shown = feed.changes.iter().filter(|change| change.profile.is_some() || change.record.is_some());
        self.log_shown("ListChanges", shown.map(|change| change.profile_id.clone()).collect()).await?;
        Ok(feed)
    }

    /// Updates a profile, or creates it.
    pub async fn update_profile(&self, write: &ProfileWrite) -> Result<Upserted> {
        let upsert = Upsert {
            target: &write.target,
            update: &write.update,
            etag: write.etag.as_deref(),
            allow_missing: write.allow_missing,
            policy: &self.agent(&write.agent)?.privacy,
            region: &self.tenant().region,
        };
        let upserted = self.store.upsert_profile(&self.tenant().name, upsert, Timestamp::now()).await?;
        self.log("UpdateProfile", vec![upserted.profile.id.clone()]).await?;
        Ok(upserted)
    }

    /// Closes a follow-up, or opens it again.
    pub async fn update_follow_up(&self, id: &str, closed: bool) -> Result<FollowUp> {
        let follow_up = self.store.update_follow_up(&self.tenant().name, id, closed, Timestamp::now()).await?;
        self.log("UpdateFollowUp", Vec::new()).await?;
        Ok(follow_up)
    }

    /// Moves one profile into another.
    pub async fn merge_profiles(&self, source_id: &str, target_id: &str) -> Result<Profile> {
        let merged = self.store.merge_profiles(&self.tenant().name, source_id, target_id, Timestamp::now()).await?;
        self.log("MergeProfiles", vec![source_id.to_owned(), merged.id.clone()]).await?;
        Ok(merged)
    }

    /// Logs a list by the profile of each item. An empty one showed nothing, and polling must not fill the log.
    pub(super) async fn log_shown(&self, action: &str, owners: Vec<Option<String>>) -> Result<()> {
        if owners.is_empty() {
            return Ok(());
        }
        self.log(action, owners.into_iter().map(Option::unwrap_or_default).collect()).await
    }
}
