//! Serves people's rights over their data: erasure, export, consent, and the logs that prove them.

use std::sync::Arc;

use jiff::Timestamp;

use super::access::AccessScope;
use super::calls::{CallCache, CallKey, Loader, PreviousCall};
use super::error::{Error, Result};
use crate::call::NAME_BYTES_MAX;
use crate::config::{self, Config, Tenant};
use crate::profile::{self, ErasureRequest, ErasureRequestState, Identity, Notice, Profile};
use crate::speech::Locale;
use crate::store::{
    Access, ConsentAction, ConsentOutcome, Counts, Erasure, Export, Matches, Page, PageRequest, Preview,
    RetentionReport, Store,
};

/// The copies of a person's data that an erasure cannot reach. Every receipt lists them.
pub const UNREACHED_COPIES: [&str; 3] = [
    "database backups and replicas' archives, until they expire; replay the erasure ledger after a restore",
    "the logs and caches of the model providers that were sent this caller's prompts",
    "recordings, transcripts and profiles held by the telephony platform or a CRM",
];

/// One actor's access to one tenant's privacy operations. Whatever shows or deletes data is written to the access log.
#[derive(Clone)]
pub struct PrivacyService {
    scope: AccessScope,
    loader: Loader,
    /// This replica's live calls, which an erasure clears at once.
    cache: Arc<CallCache>,
}

impl PrivacyService {
    pub(super) fn new(scope: AccessScope, cache: Arc<CallCache>) -> Self {
        Self { loader: Loader::new(scope.config().clone(), scope.store().clone()), scope, cache }
    }

    /// Makes the service in a process that serves no calls. In one that does, use [`super::Service::privacy`].
    pub fn standalone(config: Config, store: Store, tenant: Arc<Tenant>, actor: &str) -> Self {
        Self::new(AccessScope::new(Arc::new(config), &store, tenant, actor), Arc::default())
    }

    /// The tenant that the service acts for.
    pub fn tenant(&self) -> &Tenant {
        self.scope.tenant()
    }

    /// Erases a person. Their live calls lose their memory: at once on this replica, and on others at their next request.
    pub async fn erase_caller(&self, caller: &Identity, matches: Matches) -> Result<Erasure> {
        let (this, caller) = (self.clone(), caller.clone());
        run_to_completion(async move {
            let (erasure, deleted) =
                this.scope.store().erase(&this.tenant().name, &caller, matches, Timestamp::now()).await?;
            this.clear_calls(&deleted.call_ids).await;
            Ok(erasure)
        })
        .await
    }

    /// Puts the tenant's own reference for the request on its receipts. An empty one is no reference.
    pub fn with_reference(mut self, reference: &str) -> Result<Self> {
        let reference = reference.trim();
        if reference.len() > NAME_BYTES_MAX || reference.contains(char::is_control) {
            return Err(Error::invalid("reference", format!("must be one line of at most {NAME_BYTES_MAX} bytes")));
        }
        self.scope = self.scope.with_reference(Some(reference).filter(|reference| !reference.is_empty()));
        Ok(self)
    }

    /// Deletes a call's record, and what the profile learnt from that call alone. Returns the receipt.
    pub async fn delete_call_record(&self, id: &str) -> Result<Erasure> {
        let (erasure, deleted) = self.scope.store().delete_record(&self.tenant().name, id, Timestamp::now()).await?;
        self.clear_calls(&deleted.call_ids).await;
        Ok(erasure)
    }

    /// Deletes one value from all that is stored about a person. Returns the receipt.
    pub async fn delete_fact(&self, caller: &Identity, value: &str) -> Result<Erasure> {
        Ok(self.scope.store().delete_fact(&self.tenant().name, caller, value, Timestamp::now()).await?)
    }

    /// Places or lifts a legal hold, and returns the ids of the person's profiles.
    pub async fn set_legal_hold(&self, caller: &Identity, matches: Matches, is_on: bool) -> Result<Vec<String>> {
        Ok(self.scope.store().set_legal_hold(&self.tenant().name, caller, matches, is_on, Timestamp::now()).await?)
    }

    /// Brings the tenant's stored data under its agents' present policies.
    pub async fn apply_retention(&self, dry_run: bool, progress: impl Fn(&RetentionReport)) -> Result<RetentionReport> {
        let tenant = self.tenant();
        if !dry_run {
            self.scope.log("ApplyRetention", Vec::new()).await?;
        }
        Ok(self.scope.store().apply_retention(&tenant.name, &tenant.retention, dry_run, progress).await?)
    }

    /// An export as a text for the person. With an empty `locale` it is in their language, or the default agent's.
    pub fn export_text(&self, export: &Export, locale: &str) -> Result<String> {
        let locale = match locale.trim() {
            "" => {
                let of_profiles = export.profiles.iter().filter_map(|profile| profile.locale.as_deref());
                let mut tags = of_profiles.chain(export.call_records.iter().rev().map(|record| record.locale.as_str()));
                let own = tags.find_map(|tag| Locale::parse(tag).ok());
                own.unwrap_or_else(|| self.scope.config().agent_or_default(config::DEFAULT).locale.clone())
            }
            tag => Locale::parse(tag).map_err(|cause| Error::invalid("locale", cause))?,
        };
        Ok(export.to_text(&locale, &self.tenant().controller))
    }

    /// Lists the profiles in which the number or address was only overheard. To act on one, a request must give its id.
    pub async fn possible_matches(&self, caller: &Identity) -> Result<Vec<Profile>> {
        let profiles = self.scope.store().possible_matches(&self.tenant().name, caller, Timestamp::now()).await?;
        self.scope
            .log_list("PossibleMatches", profiles.iter().map(|profile| Some(profile.id.clone())).collect())
            .await?;
        Ok(profiles)
    }

    /// Lists the erasure requests in one state, oldest first.
    pub async fn list_erasure_requests(
        &self,
        state: ErasureRequestState,
        page: PageRequest<'_>,
    ) -> Result<Page<ErasureRequest>> {
        let page = self.scope.store().list_erasure_requests(&self.tenant().name, state, page).await?;
        let pending = page.items.iter().filter(|request| request.state == ErasureRequestState::Pending);
        self.scope
            .log_list("ListErasureRequests", pending.map(|request| request.caller.profile_id.clone()).collect())
            .await?;
        Ok(page)
    }

    /// Erases the request's caller, or `caller` if it is given, and records that they object to being remembered.
    ///
    /// Approving a request again returns no new receipt.
    pub async fn approve_erasure_request(
        &self,
        id: &str,
        caller: Option<Identity>,
        matches: Matches,
    ) -> Result<(ErasureRequest, Option<Erasure>)> {
        let (this, id) = (self.clone(), id.to_owned());
        run_to_completion(async move {
            let (tenant, now) = (&this.tenant().name, Timestamp::now());
            let (request, erased) =
                this.scope.store().approve_erasure_request(tenant, &id, caller.as_ref(), matches, now).await?;
            let Some((erasure, deleted)) = erased else { return Ok((request, None)) };
            this.clear_calls(&deleted.call_ids).await;
            Ok((request, Some(erasure)))
        })
        .await
    }

    /// Closes an erasure request, and erases nobody.
    pub async fn reject_erasure_request(&self, id: &str) -> Result<ErasureRequest> {
        Ok(self.scope.store().reject_erasure_request(&self.tenant().name, id, Timestamp::now()).await?)
    }

    /// Returns what an erasure would delete, without deleting it.
    pub async fn preview_erasure(&self, caller: &Identity, matches: Matches) -> Result<Preview> {
        let preview =
            self.scope.store().preview_erasure(&self.tenant().name, caller, matches, Timestamp::now()).await?;
        self.scope.log("PreviewErasure", preview.profiles.iter().map(|profile| profile.id.clone()).collect()).await?;
        Ok(preview)
    }

    /// Returns everything that is stored about a person, including what their live calls have noted so far.
    pub async fn export_caller(&self, caller: &Identity, matches: Matches) -> Result<Export> {
        let tenant = &self.tenant().name;
        let (mut export, call_ids) = self.scope.store().export(tenant, caller, matches, Timestamp::now()).await?;
        for call_id in call_ids {
            let key = CallKey::new(tenant, &call_id);
            let Some(PreviousCall { record, identity }) = self.loader.call_in_progress(&key).await? else {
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
        self.scope.log("ExportCaller", export.profiles.iter().map(|profile| profile.id.clone()).collect()).await?;
        Ok(export)
    }

    /// Records consent, an objection or a restriction. The last two also apply to the person's live calls.
    pub async fn update_consent(
        &self,
        caller: &Identity,
        action: ConsentAction,
        matches: Matches,
    ) -> Result<ConsentOutcome> {
        let (this, caller) = (self.clone(), caller.clone());
        run_to_completion(async move {
            let tenant = &this.tenant().name;
            let outcome =
                this.scope.store().update_consent(tenant, &caller, &action, matches, Timestamp::now()).await?;
            this.clear_calls(&outcome.erased_call_ids).await;
            // The store logs erasures itself. The change is already committed, so a failure to log does not fail the request.
            if outcome.erasure.is_none()
                && let Err(error) =
                    this.scope.log(&format!("UpdateConsent/{action}"), outcome.profile_ids.clone()).await
            {
                tracing::error!(%action, %error, "an entry is missing from the access log");
            }
            Ok(outcome)
        })
        .await
    }

    /// Lists the erasure ledger, or one person's entries in it, oldest first.
    pub async fn list_erasures(&self, caller: Option<&Identity>, page: PageRequest<'_>) -> Result<Page<Erasure>> {
        Ok(self.scope.store().list_erasures(&self.tenant().name, caller, page).await?)
    }

    /// Applies ledger entries again after a restore, and counts what they deleted. If any is invalid, none is applied.
    pub async fn replay_erasures(&self, erasures: &[Erasure]) -> Result<Counts> {
        let tenant = &self.tenant().name;
        for (position, erasure) in erasures.iter().enumerate() {
            let refused = |cause| Error::invalid(format!("erasures[{position}]"), cause);
            self.scope.store().check_erasure(tenant, erasure).map_err(refused)?;
        }
        let mut total = Counts::default();
        for erasure in erasures {
            let deleted = self.scope.store().replay_erasure(tenant, erasure, Timestamp::now()).await?;
            total += deleted.counts;
            self.clear_calls(&deleted.call_ids).await;
        }
        Ok(total)
    }

    /// Lists the access log, or one profile's entries in it, newest first.
    pub async fn list_accesses(&self, profile_id: Option<&str>, page: PageRequest<'_>) -> Result<Page<Access>> {
        Ok(self.scope.store().list_accesses(&self.tenant().name, profile_id, page).await?)
    }

    /// Returns an agent's privacy notice. If `locale` is empty, the agent's locale applies.
    pub fn notice(&self, agent: &str, locale: &str) -> Result<Option<Notice>> {
        let agent = self.scope.agent(agent)?;
        let named = Some(locale.trim()).filter(|tag| !tag.is_empty()).map(Locale::parse).transpose();
        let named = named.map_err(|cause| Error::invalid("locale", cause))?;
        Ok(profile::notice(&agent.privacy, named.as_ref().unwrap_or(&agent.locale)))
    }

    /// Clears erased calls from this replica's memory.
    async fn clear_calls(&self, call_ids: &[String]) {
        for call_id in call_ids {
            let key = CallKey::new(&self.tenant().name, call_id);
            let mut lock = self.cache.lock(&key).await;
            lock.cancel_load();
            if let Some(live) = lock.get_mut().filter(|live| !live.is_erased()) {
                live.erase(usize::MAX);
            }
        }
    }
}

/// Runs work in its own task, so that it finishes even if the client disconnects.
async fn run_to_completion<T: Send + 'static>(work: impl Future<Output = Result<T>> + Send + 'static) -> Result<T> {
    tokio::spawn(work).await.map_err(|_| Error::Internal("the request was abandoned"))?
}
