//! Reads and writes callers' profiles and call records, as a CRM does.

use std::sync::Arc;

use std::ops::RangeInclusive;

use jiff::Timestamp;
use jiff::civil::Date;

use super::access::AccessScope;
use super::error::{Error, Result};
use super::related;
use crate::call::Update;
use crate::config::{self, Config, Tenant};
use crate::profile::{self, Briefing, CallRecord, FollowUp, History, Identity, Profile, ProfileUpdate, RecordSearch};
use crate::prompt::Layer;
use crate::speech::Locale;
use crate::store::{
    self, BatchUpserted, Changes, DueFollowUp, Found, Page, PageRequest, RecordFilter, Store, Upsert, Upserted,
};

/// One page of a search.
#[derive(Debug, Clone)]
pub struct SearchResults {
    /// The records that have the query's words.
    pub found: Found<CallRecord>,
    /// The records that are only close to it in meaning, closest first.
    pub related: Vec<CallRecord>,
}

/// What a person's next call would know of them, once they are fully recognised.
#[derive(Debug)]
pub struct NextCall {
    /// The agent that took their last call, whose settings are assumed.
    pub agent: String,
    /// The language of their last call.
    pub locale: Locale,
    /// The profile block of its prompt. It is empty if the call would be told nothing.
    pub text: String,
    /// The records of each matter that took several calls, newest first.
    pub matters: Vec<Vec<CallRecord>>,
}

/// A CRM's write to a profile.
#[derive(Debug, Clone)]
pub struct ProfileWrite {
    /// Identifies the profile, by its profile id or else by its customer id.
    pub target: Identity,
    /// The fields to replace.
    pub update: ProfileUpdate,
    /// The etag that the profile must still have.
    pub etag: Option<String>,
    /// Whether to create the profile if the customer id has none.
    pub allow_missing: bool,
    /// The agent whose privacy policy applies. If it is empty, the default agent's applies.
    pub agent: String,
}

/// One actor's access to one tenant's profiles and call records. Every access is written to the access log.
#[derive(Clone)]
pub struct ProfileService {
    scope: AccessScope,
}

impl ProfileService {
    pub(super) fn new(scope: AccessScope) -> Self {
        Self { scope }
    }

    /// Makes the service in a process that serves no calls. In one that does, use [`super::Service::profiles`].
    pub fn standalone(config: Config, store: Store, tenant: Arc<Tenant>, actor: &str) -> Self {
        Self::new(AccessScope::new(Arc::new(config), &store, tenant, actor))
    }

    /// The tenant that the service acts for.
    pub fn tenant(&self) -> &Tenant {
        self.scope.tenant()
    }

    /// Returns the one profile that the identifiers lead to, with its recent records and open follow-ups.
    pub async fn get_profile(&self, caller: &Identity) -> Result<History> {
        let history = self.scope.store().profile(&self.tenant().name, caller, Timestamp::now()).await?;
        self.scope.log("GetProfile", vec![history.profile.id.clone()]).await?;
        Ok(history)
    }

    /// Builds the profile block of a person's next call, as that call would.
    pub(crate) async fn next_call(&self, caller: &Identity) -> Result<NextCall> {
        let now = Timestamp::now();
        let mut candidates = self.scope.store().candidates(&self.tenant().name, caller, now).await?;
        self.tenant().retention.hide_barred(&mut candidates);
        self.scope.log("ViewNextCall", candidates.profiles.iter().map(|it| it.profile.id.clone()).collect()).await?;

        let records = candidates.profiles.first().map_or(&[][..], |history| &history.records);
        let agent = self.scope.config().agent_or_default(records.first().map_or(config::DEFAULT, |last| &last.agent));
        let locale = records.first().and_then(|last| Locale::parse(&last.locale).ok());
        let locale = locale.unwrap_or_else(|| agent.locale.clone());
        let mut call = agent.new_call(locale.clone(), None, now);
        let recognised = profile::recognise(&agent.privacy, caller, true, &candidates, []);
        let Briefing { identity, handover, .. } =
            Briefing::new(&candidates, &recognised, &locale, &call.setting().started_at, call.profile_tokens());
        call.update(Update { instructions: Some(agent.instructions.clone()), ..Update::default() })?;
        call.set_profile(&[identity, handover].concat());
        let (prompt, _) = call.refit(agent.policy.window_tokens)?;
        let sections = prompt.messages.iter().flat_map(|message| message.sections());
        let matters = profile::group_by_matter(records, &locale).into_iter();
        Ok(NextCall {
            agent: agent.name.clone(),
            text: sections.filter(|(layer, _)| *layer == Layer::Profile).map(|(_, text)| text).collect(),
            matters: matters.map(|calls| calls.into_iter().cloned().collect()).collect(),
            locale,
        })
    }

    /// Lists all profiles, or only the profiles that the caller's identifiers lead to.
    pub async fn list_profiles(&self, caller: Option<&Identity>, page: PageRequest<'_>) -> Result<Page<Profile>> {
        let page = self.scope.store().list_profiles(&self.tenant().name, caller, page, Timestamp::now()).await?;
        self.scope
            .log_list("ListProfiles", page.items.iter().map(|profile| Some(profile.id.clone())).collect())
            .await?;
        Ok(page)
    }

    /// Lists call records, newest first.
    pub async fn list_records(&self, filter: RecordFilter<'_>, page: PageRequest<'_>) -> Result<Page<CallRecord>> {
        let page = self.scope.store().list_records(&self.tenant().name, filter, page, Timestamp::now()).await?;
        self.scope
            .log_list("ListCallRecords", page.items.iter().map(|record| record.profile_id.clone()).collect())
            .await?;
        Ok(page)
    }

    /// The records that match a search, newest first. With embeddings, the last page also has the related records.
    pub async fn search_records(&self, search: &RecordSearch, page: PageRequest<'_>) -> Result<SearchResults> {
        let found = self.scope.store().search_records(&self.tenant().name, search, page, Timestamp::now()).await?;
        let related = if found.page.next_token.is_none() { self.related_records(search).await? } else { Vec::new() };
        let owners =
            found.page.items.iter().chain(&related).map(|record| record.profile_id.clone().unwrap_or_default());
        // Unlike a list, a search that finds nothing still tells something, so it is logged too.
        self.scope.log("SearchCallRecords", owners.collect()).await?;
        Ok(SearchResults { found, related })
    }

    /// The recent records that pass the search's filters and lack its words, but are close to them in meaning.
    async fn related_records(&self, search: &RecordSearch) -> Result<Vec<CallRecord>> {
        let embeddings = self.scope.config().embeddings.clone();
        // A reference or an amount has no meaning that another could be close to.
        if embeddings.get().is_none() || search.query.trim().is_empty() || search.query.contains(char::is_numeric) {
            return Ok(Vec::new());
        }
        let filters = RecordSearch { query: String::new(), ..search.clone() };
        let (mut recent, mut next_token) = (Vec::new(), Some(String::new()));
        while let Some(token) = next_token.filter(|_| recent.len() < related::COMPARED_MAX) {
            let page = PageRequest { size: usize::MAX, token: &token };
            let page =
                self.scope.store().search_records(&self.tenant().name, &filters, page, Timestamp::now()).await?.page;
            recent.extend(page.items);
            next_token = page.next_token;
        }
        let (query, alternatives) = (search.query.clone(), search.alternatives().map_err(store::Error::from)?);
        let rank = move || {
            recent.retain(|record| {
                let terms = record.terms();
                !alternatives.iter().any(|wanted| wanted.is_subset(&terms))
            });
            embeddings.get().map(|embedder| related::nearest(&query, recent, embedder)).unwrap_or_default()
        };
        tokio::task::spawn_blocking(rank).await.map_err(|_| Error::Internal("the search was abandoned"))
    }

    /// The open follow-ups that fall due in a range, soonest first. One with no due date counts as `Date::MAX`.
    pub async fn list_follow_ups(
        &self,
        due: RangeInclusive<Date>,
        page: PageRequest<'_>,
    ) -> Result<Found<DueFollowUp>> {
        let found = self.scope.store().list_follow_ups(&self.tenant().name, due, page, Timestamp::now()).await?;
        self.scope
            .log_list("ListFollowUps", found.page.items.iter().map(|due| due.record.profile_id.clone()).collect())
            .await?;
        Ok(found)
    }

    /// Lists the changes after the cursor in `page.token`.
    pub async fn list_changes(&self, page: PageRequest<'_>) -> Result<Changes> {
        let feed = self.scope.store().list_changes(&self.tenant().name, page, Timestamp::now()).await?;
        let shown = feed.changes.iter().filter(|change| change.profile.is_some() || change.record.is_some());
        self.scope.log_list("ListChanges", shown.map(|change| change.profile_id.clone()).collect()).await?;
        Ok(feed)
    }

    /// Updates a profile, or creates it.
    pub async fn update_profile(&self, write: &ProfileWrite) -> Result<Upserted> {
        let upsert = self.upsert(write)?;
        let upserted = self.scope.store().upsert_profile(&self.tenant().name, upsert, Timestamp::now()).await?;
        self.scope.log("UpdateProfile", vec![upserted.profile.id.clone()]).await?;
        Ok(upserted)
    }

    /// Writes many profiles by their customer ids, and returns a result for each. A write that is already an error
    /// stays one, so that the results line up with the client's requests.
    pub async fn update_profiles(
        &self,
        writes: &[Result<ProfileWrite>],
        dry_run: bool,
    ) -> Result<Vec<Result<BatchUpserted>>> {
        let upserts: Vec<_> = writes.iter().map(|write| self.upsert(write.as_ref().map_err(Error::clone)?)).collect();
        let valid: Vec<_> = upserts.iter().flatten().copied().collect();
        let results =
            self.scope.store().upsert_profiles(&self.tenant().name, &valid, dry_run, Timestamp::now()).await?;
        let mut results = results.into_iter();
        let mut next = || Ok(results.next().ok_or(Error::Internal("a write has no result"))??);
        Ok(upserts.into_iter().map(|upsert| upsert.and_then(|_| next())).collect())
    }

    fn upsert<'a>(&'a self, write: &'a ProfileWrite) -> Result<Upsert<'a>> {
        Ok(Upsert {
            target: &write.target,
            update: &write.update,
            etag: write.etag.as_deref(),
            allow_missing: write.allow_missing,
            policy: &self.scope.agent(&write.agent)?.privacy,
            region: &self.tenant().region,
        })
    }

    /// Closes a follow-up, or opens it again.
    pub async fn update_follow_up(&self, id: &str, closed: bool) -> Result<FollowUp> {
        let follow_up = self.scope.store().update_follow_up(&self.tenant().name, id, closed, Timestamp::now()).await?;
        self.scope.log("UpdateFollowUp", Vec::new()).await?;
        Ok(follow_up)
    }

    /// Merges the source profile into the target.
    pub async fn merge_profiles(&self, source_id: &str, target_id: &str) -> Result<Profile> {
        let merged =
            self.scope.store().merge_profiles(&self.tenant().name, source_id, target_id, Timestamp::now()).await?;
        self.scope.log("MergeProfiles", vec![source_id.to_owned(), merged.id.clone()]).await?;
        Ok(merged)
    }
}
