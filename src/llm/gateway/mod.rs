//! Sends requests to the configured providers, with time-outs, retries, limits, circuit breakers and fallbacks.

mod attempt;
mod breaker;
mod calibration;
mod limits;
mod provider;
mod quirks;
mod stream;
mod timeouts;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use futures_util::future::join_all;
use serde::Deserialize;

use attempt::ModelRequest;
pub use attempt::{Attempt, AttemptResult, Observer};
pub use breaker::{BreakerState, BreakerStore, StoreResult};
use provider::Provider;
use quirks::Quirk;
pub use stream::ReplyStream;
pub(crate) use stream::USAGE_WAIT;

use super::client::Outgoing;
use super::settings::{ProviderSettings, SettingsError};
use super::{Api, Class, Failure, MessageFields, Model, Options, adapt};
use crate::prompt::{Prompt, Role};
use crate::versions::Versions;

/// The configured providers. Creating a gateway opens no connection.
pub struct Gateway {
    providers: Versions<BTreeMap<String, Arc<Provider>>>,
    reloaded: tokio::sync::Notify,
}

/// Where a request goes.
#[derive(Clone, Default)]
pub struct Route {
    /// The model to ask, and then its fallbacks.
    pub models: Vec<Model>,
    /// The client's own key. Only the first model's provider ever sees it.
    pub api_key: Option<String>,
    /// Receives each attempt when it ends.
    pub observer: Option<Observer>,
}

/// A prompt and its size.
#[derive(Debug, Clone)]
pub struct Fitted {
    /// The prompt.
    pub prompt: Prompt,
    /// Its `o200k_base` tokens, tools included and the reply's reserve left out.
    pub tokens: u32,
}

impl Gateway {
    /// Checks the settings, and reads keys through `environment`, which is usually `|name| std::env::var(name).ok()`.
    pub fn new(
        providers: &BTreeMap<String, ProviderSettings>,
        environment: impl Fn(&str) -> Option<String>,
    ) -> Result<Self, SettingsError> {
        let gateway = Self { providers: Versions::new(BTreeMap::new()), reloaded: tokio::sync::Notify::new() };
        gateway.reload(providers, environment).map(|()| gateway)
    }

    /// Adds or replaces providers, all or none. One that is unchanged keeps its connections, limits and breaker, and
    /// one that is not given stays for the calls that use it.
    pub(crate) fn reload(
        &self,
        providers: &BTreeMap<String, ProviderSettings>,
        environment: impl Fn(&str) -> Option<String>,
    ) -> Result<(), SettingsError> {
        let (known, mut changed) = (self.providers.latest(), BTreeMap::new());
        for (name, settings) in providers {
            if known.get(name).is_none_or(|known| known.settings != *settings) {
                let provider = Provider::new(name, settings, &environment);
                let provider = provider.map_err(|problem| SettingsError(format!("provider `{name}`: {problem}")))?;
                changed.insert(name.clone(), Arc::new(provider));
            }
        }
        if !changed.is_empty() {
            self.providers.push(known.clone().into_iter().chain(changed).collect());
            self.reloaded.notify_waiters();
        }
        Ok(())
    }

    /// Whether a client's own key may be sent for a model. It never replaces the operator's.
    pub(crate) fn takes_clients_key(&self, model: &Model) -> bool {
        self.provider(model).is_ok_and(|provider| !provider.settings.has_key())
    }

    /// Asks the route's models in turn, and returns at the first token. A failure after that comes in the stream.
    ///
    /// `refit` is given a window in `o200k_base` tokens, the reply's reserve included, for each fallback and once after
    /// an overflow. It returns the same turn's prompt for that window, or `None` if it cannot make one.
    /// When every model fails, the failure is that of the first.
    pub async fn stream<Refitted: Future<Output = Option<Fitted>>>(
        &self,
        route: &Route,
        fitted: &Fitted,
        options: &Options,
        mut refit: impl FnMut(u32) -> Refitted,
    ) -> Result<ReplyStream, Failure> {
        let reserve = options.max_tokens.unwrap_or(0);
        let mut first_failure = None;
        let mut may_resend = true;
        for (position, model) in route.models.iter().enumerate() {
            let window = self.usable_window(model);
            let mut refitted = if position == 0 { None } else { refit(window).await };
            if position > 0 && refitted.is_none() && fitted.tokens.saturating_add(reserve) > window {
                continue;
            }
            let mut result = self.ask(route, position, model, refitted.as_ref().unwrap_or(fitted), options).await;
            if may_resend && result.as_ref().is_err_and(|failure| failure.class() == Class::Overflow) {
                may_resend = false;
                let refused_tokens = refitted.take().map_or(fitted.tokens, |refitted| refitted.tokens);
                let smaller = refit((refused_tokens / 4 * 3).saturating_add(reserve).min(window)).await;
                if let Some(smaller) = smaller.filter(|smaller| smaller.tokens < refused_tokens) {
                    result = self.ask(route, position, model, &smaller, options).await;
                }
            }
            match result {
                Ok(stream) => return Ok(stream),
                Err(failure) if position == 0 && is_the_clients_fault(&failure, route) => return Err(failure),
                Err(failure) => drop(first_failure.get_or_insert(failure)),
            }
        }
        Err(first_failure.unwrap_or(NO_MODEL))
    }

    /// Whether an OpenAI client's request to this model, and the reply, both need no translation.
    pub(crate) fn can_relay_to(&self, model: &Model) -> bool {
        self.api(model).map(Api::protocol).is_some_and(|it| it.takes_openai_requests && it.gives_openai_replies)
    }

    /// Sends an OpenAI request byte for byte to the provider of the route's first model, with no fallback.
    pub async fn forward(&self, route: &Route, body: Bytes) -> Result<ReplyStream, Failure> {
        #[derive(Default, Deserialize)]
        struct Head {
            model: Option<String>,
            stream: Option<bool>,
        }
        let model = route.models.first().ok_or(NO_MODEL)?;
        let provider = self.provider(model)?;
        if !provider.settings.api.protocol().takes_openai_requests {
            return Err(Failure::Unroutable("only a provider with OpenAI's API can take a request unchanged"));
        }
        let head: Head = serde_json::from_slice(&body).unwrap_or_default();
        let request = ModelRequest {
            model,
            api_key: route.api_key.as_deref(),
            observer: route.observer.as_ref(),
            prompt_tokens: None,
            tokens_expected: u32::try_from(body.len() / 4).unwrap_or(u32::MAX),
            has_fallback: false,
            allows_empty: true,
            follows_result: false,
            outgoing: Outgoing::unchanged(body, head.model.unwrap_or_default(), head.stream == Some(true)),
        };
        provider.serve(&request).await
    }

    /// The model's settings, with what its provider has turned out to refuse. `requested` is the client's name for it.
    pub(crate) fn as_found<'a>(&self, model: &'a Model, requested: &str) -> Cow<'a, Model> {
        let found = |provider: &Provider| provider.quirks.applied_to(model, model.name_for(requested));
        self.provider(model).map_or(Cow::Borrowed(model), found)
    }

    /// Whether [`Self::stream`] may get round a failure of [`Self::forward`], by changing the request.
    pub(crate) fn can_adapt_to(failure: &Failure) -> bool {
        !Quirk::explaining(failure).is_empty()
    }

    /// How many `o200k_base` tokens of prompt and reply are safe in the model's window.
    pub fn usable_window(&self, model: &Model) -> u32 {
        let margin = self.provider(model).map_or(model.token_margin.unwrap_or(0.0), |provider| provider.margin(model));
        (f64::from(model.window_tokens) / (1.0 + margin)) as u32
    }

    /// The API that the model's provider speaks, if it has one.
    pub fn api(&self, model: &Model) -> Option<Api> {
        self.provider(model).ok().map(|provider| provider.settings.api)
    }

    /// Each provider's name, and the state of its breaker.
    pub fn breakers(&self) -> impl Iterator<Item = (&str, BreakerState)> {
        self.providers.latest().iter().map(|(name, provider)| (name.as_str(), provider.breaker.state()))
    }

    /// Keeps the breakers in step with those of other replicas for as long as it is polled: run it in a task.
    pub async fn share_breakers(&self, store: &impl BreakerStore) {
        loop {
            let reloaded = self.reloaded.notified();
            let shared = self.providers.latest().iter().map(|(name, provider)| provider.breaker.share(name, store));
            tokio::select! {
                _ = join_all(shared), if !self.providers.latest().is_empty() => {}
                () = reloaded => {}
            }
        }
    }

    /// Asks one model. If it refuses the request for a cause that can be removed, asks again.
    async fn ask(
        &self,
        route: &Route,
        position: usize,
        model: &Model,
        fitted: &Fitted,
        options: &Options,
    ) -> Result<ReplyStream, Failure> {
        let provider = self.provider(model)?;
        let api = provider.settings.api;
        let owns_key = route.models.first().is_some_and(|first| first.provider == model.provider);
        let render = |model: &Model| {
            let (prompt, mut options) = adapt::request(&fitted.prompt, options, model, api);
            if position > 0 {
                options.message_fields = MessageFields::default();
            }
            Outgoing::rendered(api, &prompt, options)
        };
        let (mut settings, mut found) = (self.as_found(model, &options.model), Vec::new());
        let mut request = ModelRequest {
            model,
            api_key: route.api_key.as_deref().filter(|_| owns_key),
            observer: route.observer.as_ref(),
            prompt_tokens: Some(fitted.tokens),
            tokens_expected: fitted.tokens.saturating_add(options.max_tokens.unwrap_or(0)),
            has_fallback: position + 1 < route.models.len(),
            allows_empty: options.allows_empty,
            follows_result: fitted.prompt.messages.last().is_some_and(|message| message.role == Role::Tool),
            outgoing: render(&settings),
        };
        loop {
            let failure = match provider.serve(&request).await {
                Ok(stream) => {
                    provider.quirks.remember(&request.outgoing.model, &found);
                    return Ok(stream);
                }
                Err(failure) => failure,
            };
            let mut untried = Quirk::explaining(&failure).into_iter().filter(|quirk| !found.contains(quirk));
            let changed = untried.find_map(|quirk| {
                let mut settings = settings.clone();
                quirk.apply_to(settings.to_mut());
                let outgoing = render(&settings);
                (outgoing.body != request.outgoing.body).then_some((quirk, settings, outgoing))
            });
            let quirk;
            (quirk, settings, request.outgoing) = changed.ok_or(failure)?;
            found.push(quirk);
        }
    }

    fn provider(&self, model: &Model) -> Result<&Provider, Failure> {
        let provider = model.provider.as_ref().and_then(|name| self.providers.latest().get(name)).map(Arc::as_ref);
        provider.ok_or(Failure::Unroutable("no provider is configured for the model"))
    }
}

const NO_MODEL: Failure = Failure::Unroutable("no model is configured: see `serve --upstream-url`");

/// Whether a failure must be returned without trying a fallback. A fallback would hide a bad request, or let a client
/// with a refused key use the operator's key.
pub fn is_the_clients_fault(failure: &Failure, route: &Route) -> bool {
    failure.as_upstream().is_some_and(|upstream| {
        upstream.class == Class::Request || (route.api_key.is_some() && upstream.class == Class::Unavailable)
    })
}
