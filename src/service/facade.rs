//! The entry point: builds the parts of the service, and forwards each request to one of them.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tokio_util::sync::CancellationToken;

use super::access::AccessScope;
use super::admission::{Admission, Traffic};
use super::agents::usable_agent;
use super::calls::{
    CallCache, CallChange, CallStatus, CallTelemetry, Committer, Inspection, Inspector, JournalWriter, LiveCalls,
    Loader, NewCall,
};
use super::completions::{
    Answer, Completion, Completions, Generation, Mode, PassThrough, Question, ReplyRequest, ReplySource,
};
use super::error::Result;
use super::jobs::Jobs;
use super::keys::Keyring;
use super::lifecycle::{AnsweredTurn, CallEnder, CallReport, CallService, CallView, Hangup, Sweeper};
use super::privacy::PrivacyService;
use super::profiles::ProfileService;
use super::webhooks::WebhookSender;
use crate::call::Turn;
use crate::chat::relayed::Relayed;
use crate::config::{Agent, Config, Settings, Tenant};
use crate::llm::settings::SettingsError;
use crate::llm::{Failure, Gateway, Observer};
use crate::profile::CallRecord;
use crate::store::{CallRow, CallState, Page, PagePlace, Store};
use crate::telemetry::notes::TurnNote;
use crate::telemetry::{Exporters, Telemetry};

/// A handle on the service. Clones share their state.
#[derive(Clone)]
pub struct Service(Arc<Parts>);

struct Parts {
    config: Arc<Config>,
    gateway: Arc<Gateway>,
    store: Store,
    telemetry: Arc<Telemetry>,
    call_telemetry: CallTelemetry,
    admission: Arc<Admission>,
    cache: Arc<CallCache>,
    writer: JournalWriter,
    calls: Arc<CallService>,
    ender: Arc<CallEnder>,
    sweeper: Arc<Sweeper>,
    completions: Completions,
    inspector: Inspector,
    /// Cancelling this stops all background work but the writes.
    stopping: CancellationToken,
}

impl Parts {
    fn new(config: Arc<Config>, store: Store, gateway: Arc<Gateway>, exporters: Exporters) -> Self {
        let stopping = CancellationToken::new();
        let telemetry = Arc::new(Telemetry::new(exporters, gateway.clone()));
        let call_telemetry = CallTelemetry::new(telemetry.clone(), config.telemetry.export_content);
        let admission = Arc::new(Admission::new(config.clone()));
        let cache = Arc::new(CallCache::default());
        let loader = Loader::new(config.clone(), store.clone());
        let writer = JournalWriter::new(store.clone(), call_telemetry.clone());
        let committer =
            Committer::new(config.clone(), cache.clone(), loader.clone(), writer.clone(), admission.clone());
        let jobs = Jobs::new(
            config.clone(),
            gateway.clone(),
            cache.clone(),
            loader.clone(),
            writer.clone(),
            call_telemetry.clone(),
            stopping.clone(),
        );
        let calls = Arc::new(CallService::new(
            config.clone(),
            gateway.clone(),
            committer.clone(),
            loader.clone(),
            jobs.clone(),
            call_telemetry.clone(),
        ));
        let ender = Arc::new(CallEnder::new(
            config.clone(),
            store.clone(),
            committer.clone(),
            jobs.clone(),
            call_telemetry.clone(),
        ));
        Self {
            sweeper: Arc::new(Sweeper::new(store.clone(), ender.clone(), jobs, telemetry.clone())),
            completions: Completions::new(
                config.clone(),
                gateway.clone(),
                committer,
                calls.clone(),
                call_telemetry.clone(),
            ),
            inspector: Inspector::new(config.clone(), store.clone(), loader),
            config,
            gateway,
            store,
            telemetry,
            call_telemetry,
            admission,
            cache,
            writer,
            calls,
            ender,
            stopping,
        }
    }

    fn start_background_tasks(&self) {
        let limits = &self.config.limits;
        let interval = Duration::from_millis(limits.sweep_interval_ms);
        self.spawn(self.sweeper.clone().run(interval));
        self.spawn(super::indexer::run(self.store.clone(), interval));
        self.spawn(self.admission.clone().monitor_load());
        for tenant in self.config.tenants() {
            for webhook in &tenant.webhooks {
                match WebhookSender::new(self.store.clone(), &tenant.name, webhook) {
                    Ok(sender) => self.spawn(sender.run()),
                    Err(cause) => tracing::error!(tenant = tenant.name, cause, "a webhook cannot be started"),
                }
            }
        }

        // Eviction has its own task, so that memory is still freed while a sweep waits for the store.
        let (cache, capacity, unused_max) =
            (self.cache.clone(), limits.live_calls, Duration::from_millis(limits.cache_idle_ms));
        self.spawn(async move {
            loop {
                tokio::time::sleep(interval).await;
                cache.evict(capacity, unused_max).await;
            }
        });
        let (gateway, store) = (self.gateway.clone(), self.store.clone());
        self.spawn(async move { gateway.share_breakers(&store).await });
    }

    fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        tokio::spawn(self.stopping.clone().run_until_cancelled_owned(task));
    }
}

/// Starting, stopping and monitoring.
impl Service {
    /// Starts the service and its background tasks. The tokenizer and the languages are loaded when this returns.
    pub async fn start(config: Config, store: Store) -> Result<Self, SettingsError> {
        Self::start_exporting(config, store, Exporters::default()).await
    }

    /// Like [`Service::start`], but also pushes traces and metrics to a collector.
    pub async fn start_exporting(config: Config, store: Store, exporters: Exporters) -> Result<Self, SettingsError> {
        let gateway = Arc::new(Gateway::new(&config.providers, |name| std::env::var(name).ok())?);
        let warm_ups = [crate::tokens::warm_up, crate::speech::warm_up].map(tokio::task::spawn_blocking);
        futures_util::future::join_all(warm_ups).await;
        config.embeddings.load_in_background();
        let parts = Parts::new(Arc::new(config), store, gateway, exporters);
        parts.start_background_tasks();
        Ok(Self(Arc::new(parts)))
    }

    /// Stops the background tasks, and waits until every answered turn is written or `limits.end_deadline_ms` passes.
    pub async fn stop(&self) {
        self.0.stopping.cancel();
        self.0.writer.drain(self.config().limits.end_deadline()).await;
        self.0.telemetry.flush().await;
    }

    /// Replaces the agents, models, providers and tenants. After an error nothing has changed.
    pub(crate) fn reload(&self, settings: Settings) -> anyhow::Result<()> {
        let next = self.config().check_reload(settings)?;
        self.0.gateway.reload(&next.providers, |name| std::env::var(name).ok())?;
        self.config().replace_with(&next);
        Ok(())
    }

    /// The service's configuration.
    pub fn config(&self) -> &Config {
        &self.0.config
    }

    /// The service's metrics and traces.
    pub fn telemetry(&self) -> &Telemetry {
        &self.0.telemetry
    }

    /// Whether the store answers within the deadline for loading a call.
    pub async fn store_is_up(&self) -> bool {
        matches!(tokio::time::timeout(self.config().limits.load_deadline(), self.0.store.ping()).await, Ok(Ok(())))
    }

    /// Reads the API keys, and keeps them up to date until the service stops.
    pub async fn keyring(&self) -> Result<Arc<Keyring>> {
        let keyring = Arc::new(Keyring::load(self.0.store.clone(), self.config().limits.end_deadline()).await?);
        self.0.spawn(keyring.clone().refresh_periodically());
        Ok(keyring)
    }

    /// Counts a request against its tenant's rate limit, and refuses it if the tenant is over the limit.
    pub fn throttle(&self, tenant: &Tenant, traffic: Traffic) -> Result<()> {
        self.0.admission.check_rate(tenant, traffic)
    }

    /// Ends the calls that are idle at `now`, and deletes what has expired by then.
    pub async fn sweep(&self, now: Timestamp) -> Result<()> {
        self.0.sweeper.sweep(now).await
    }

    /// Lists a page of the tenant's live calls, each with its latest turn.
    pub async fn live_calls(&self, tenant: &Tenant, page_token: &str) -> Result<Page<(CallRow, Option<TurnNote>)>> {
        Ok(self.find_live_calls(tenant, "", page_token).await?.0)
    }

    /// The same for the calls whose ids contain `text`, with the page's place among them.
    pub(crate) async fn find_live_calls(
        &self,
        tenant: &Tenant,
        text: &str,
        page_token: &str,
    ) -> Result<(LiveCalls, PagePlace)> {
        self.0.inspector.live_calls(tenant, text, page_token).await
    }

    /// Whether a call is live, has ended, has timed out or was erased.
    pub(crate) async fn call_state(&self, tenant: &Tenant, call_id: &str) -> Result<CallState> {
        self.0.inspector.call_state(tenant, call_id).await
    }

    /// Rebuilds a call as it was at a turn, by default the latest, and records the access in the access log.
    ///
    /// If the call's journal is still at `known_head`, this returns `None` and logs nothing.
    pub async fn inspect_call(
        &self,
        tenant: &Tenant,
        actor: &str,
        call_id: &str,
        turn: Option<u32>,
        known_head: Option<u64>,
    ) -> Result<Option<Inspection>> {
        self.0.inspector.inspect_call(tenant, actor, call_id, turn, known_head).await
    }
}

/// Calls.
impl Service {
    /// Starts a call. Repeating the request with the same caller succeeds and changes nothing.
    pub async fn start_call(&self, tenant: &Tenant, call_id: &str, new: NewCall) -> Result<CallStatus> {
        self.0.calls.start_call(tenant, call_id, new).await
    }

    /// Adds a turn to a call and returns its prompt. A `preview` returns the prompt and leaves the call unchanged.
    pub async fn add_turn(&self, tenant: &Tenant, call_id: &str, turn: Turn, preview: bool) -> Result<AnsweredTurn> {
        self.0.calls.add_turn(tenant, call_id, turn, preview).await
    }

    /// Applies all of the changes or, if any is refused, none.
    pub async fn update_call(&self, tenant: &Tenant, call_id: &str, change: CallChange) -> Result<CallStatus> {
        self.0.calls.update_call(tenant, call_id, change).await
    }

    /// Runs one of the memory tools. Returns its result or the reason for its failure, as the model is to read it, and
    /// whether the call is durable.
    pub async fn run_memory_tool(
        &self,
        tenant: &Tenant,
        call_id: &str,
        name: &str,
        arguments: &str,
    ) -> Result<(Result<String, &'static str>, bool)> {
        self.0.calls.run_memory_tool(tenant, call_id, name, arguments).await
    }

    /// Reads a call. This does not postpone its idle time-out.
    pub async fn get_call(&self, tenant: &Tenant, call_id: &str) -> Result<CallView> {
        self.0.calls.get_call(tenant, call_id).await
    }

    /// Ends a call and returns its record, if it leaves one. Repeating the request, on any replica, returns the same.
    pub async fn end_call(&self, tenant: &Tenant, call_id: &str, hangup: Hangup) -> Result<Option<CallRecord>> {
        self.0.ender.end_call(tenant, call_id, hangup).await
    }

    /// Ends a call from a hosted platform's report. Repeating the request changes nothing.
    pub async fn end_reported_call(&self, tenant: &Tenant, call_id: &str, report: CallReport) -> Result<()> {
        self.0.ender.end_reported_call(tenant, call_id, report).await
    }

    /// Finds an agent that the tenant may use. An empty name means the default agent.
    pub fn agent_of(&self, tenant: &Tenant, name: &str) -> Result<&Arc<Agent>> {
        usable_agent(self.config(), tenant, name)
    }
}

/// Turns that the agent's model answers.
impl Service {
    /// Adds a turn whose messages have ids, and prepares the request to the agent's model.
    pub async fn take_response(
        &self,
        tenant: &Tenant,
        call_id: &str,
        request: ReplyRequest,
    ) -> Result<(AnsweredTurn, ReplySource)> {
        self.0.completions.prepare_reply(tenant, call_id, request).await
    }

    /// Adds a turn from a client that resends its whole history, and prepares the request to the agent's model.
    ///
    /// The first such turn starts the call.
    pub async fn take_chat(
        &self,
        tenant: &Tenant,
        call_id: &str,
        new: &NewCall,
        turn: &Turn,
        generation: Generation,
    ) -> Result<(AnsweredTurn, Question)> {
        self.0.completions.prepare_chat(tenant, call_id, new, |_| turn.clone(), None, generation).await
    }

    /// Prepares the request to the agent's model from a resent history alone, for when the call cannot be loaded.
    ///
    /// Nothing is stored. The call may be in a payment, so the prompt is masked as if it were.
    pub fn take_chat_apart(&self, agent: &Agent, locale: &str, turn: Turn, generation: Generation) -> Result<Question> {
        self.0.completions.prepare_unstored_chat(agent, locale, turn, generation)
    }

    /// Answers a chat request that names a call. If the call cannot be used, the answer degrades as `Mode` describes.
    pub(crate) async fn complete(&self, completion: Completion<'_>) -> Result<(Mode, Result<Answer, Failure>)> {
        self.0.completions.complete(completion).await
    }

    /// Passes a request that belongs to no call to the agent's model.
    pub async fn relay(&self, agent: &Agent, relayed: Relayed, generation: Generation) -> Result<Answer, Failure> {
        self.pass_through(agent, PassThrough::Chat(relayed), generation).await
    }

    /// The same, for a request in any protocol.
    pub(crate) async fn pass_through(
        &self,
        agent: &Agent,
        request: PassThrough,
        generation: Generation,
    ) -> Result<Answer, Failure> {
        self.0.completions.relay(agent, request, generation).await
    }

    /// An observer that reports to the telemetry the model calls of a request that belongs to no call.
    pub fn observer_apart(&self, tenant: &Tenant, agent: &Agent) -> Observer {
        self.0.call_telemetry.observer_without_call(tenant, agent)
    }
}

/// What is stored about people.
impl Service {
    /// Gives access to a tenant's profiles and call records. The access log records each access under `actor`.
    pub fn profiles(&self, tenant: Arc<Tenant>, actor: &str) -> ProfileService {
        ProfileService::new(AccessScope::new(self.0.config.clone(), &self.0.store, tenant, actor))
    }

    /// Gives access to a tenant's erasures, exports and consents. The access log records each access under `actor`.
    pub fn privacy(&self, tenant: Arc<Tenant>, actor: &str) -> PrivacyService {
        PrivacyService::new(AccessScope::new(self.0.config.clone(), &self.0.store, tenant, actor), self.0.cache.clone())
    }
}
