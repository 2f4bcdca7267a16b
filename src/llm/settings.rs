//! The configuration of providers and models, and the built-in catalogue.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::sync::LazyLock;

use serde::Deserialize;
use serde_json::{Map, Value};

use super::{Effort, ReasoningField, Usage};

/// The providers' APIs. `llm/providers/mod.rs` says how to add one.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, strum::IntoStaticStr, strum::EnumIter, strum::Display,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Api {
    /// OpenAI's chat completions, and every server compatible with them.
    #[default]
    Openai,
    /// Anthropic's messages.
    Anthropic,
    /// Mistral's chat completions.
    Mistral,
    /// Google's `generateContent`.
    Gemini,
}

/// The settings of one provider.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct ProviderSettings {
    /// The wire format.
    pub api: Api,
    /// The URL up to the version, as in `http://localhost:8080/v1`, or the whole endpoint. By default, the API's owner.
    pub base_url: Option<String>,
    /// The environment variable that holds the key. Without one, no key is sent.
    pub api_key_env: Option<String>,
    /// Headers added to every request.
    pub headers: BTreeMap<String, HeaderSetting>,
    /// The longest wait for a connection.
    pub connect_timeout_ms: NonZeroU32,
    /// The longest wait for the first token of a streamed reply.
    pub first_token_timeout_ms: NonZeroU32,
    /// The longest silence after that.
    pub chunk_timeout_ms: NonZeroU32,
    /// The longest that one model may take over a reply, retries included.
    pub total_timeout_ms: NonZeroU32,
    /// The longest wait for room under `concurrency_max` and `tokens_per_minute`.
    pub queue_timeout_ms: u32,
    /// How many times a transient failure is tried again.
    pub retries_max: u32,
    /// The longest pause before a retry. A provider that asks for more is not tried again.
    pub retry_delay_ms_max: u32,
    /// The most requests in flight, on each replica.
    pub concurrency_max: NonZeroU32,
    /// The most tokens in a minute, on each replica. By default there is no limit.
    pub tokens_per_minute: Option<NonZeroU32>,
    /// The circuit breaker's settings.
    pub breaker: BreakerSettings,
}

impl Default for ProviderSettings {
    fn default() -> Self {
        Self {
            api: Api::default(),
            base_url: None,
            api_key_env: None,
            headers: BTreeMap::new(),
            connect_timeout_ms: positive(2_000),
            first_token_timeout_ms: positive(10_000),
            chunk_timeout_ms: positive(10_000),
            total_timeout_ms: positive(60_000),
            queue_timeout_ms: 1_000,
            retries_max: 2,
            retry_delay_ms_max: 2_000,
            concurrency_max: positive(1_024),
            tokens_per_minute: None,
            breaker: BreakerSettings::default(),
        }
    }
}

/// A header's value.
#[derive(Clone, PartialEq, Deserialize)]
#[serde(untagged, deny_unknown_fields, expecting = "a string, or a table with `env` and an optional `prefix`")]
pub enum HeaderSetting {
    /// The value itself.
    Text(String),
    /// A secret kept in the environment.
    Environment {
        /// The variable's name.
        env: String,
        /// What goes before its value, such as `Bearer `.
        #[serde(default)]
        prefix: String,
    },
}

impl HeaderSetting {
    /// The header of this name, marked as a secret. The error never quotes a value.
    pub(crate) fn header(
        &self,
        name: &str,
        environment: &dyn Fn(&str) -> Option<String>,
    ) -> Result<(http::HeaderName, http::HeaderValue), String> {
        let header = http::HeaderName::try_from(name).ok().zip(secret_header(&self.value(environment)?));
        header.ok_or_else(|| format!("the header `{name}` has an invalid name or value"))
    }

    fn value(&self, environment: &dyn Fn(&str) -> Option<String>) -> Result<String, String> {
        match self {
            Self::Text(text) => Ok(text.clone()),
            Self::Environment { env, prefix } => match environment(env).filter(|value| !value.trim().is_empty()) {
                Some(value) => Ok(format!("{prefix}{}", value.trim())),
                None => Err(format!("the environment variable `{env}` is not set")),
            },
        }
    }
}

pub(super) fn secret_header(value: &str) -> Option<http::HeaderValue> {
    let mut value = http::HeaderValue::from_str(value.trim()).ok()?;
    value.set_sensitive(true);
    Some(value)
}

impl std::fmt::Debug for HeaderSetting {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        // A header may be a secret.
        formatter.debug_struct("HeaderSetting").finish_non_exhaustive()
    }
}

/// When a provider's circuit breaker opens, and for how long.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct BreakerSettings {
    /// How many transient failures in a row open it.
    pub failures: NonZeroU32,
    /// How long it stays open before a probe.
    pub open_ms: NonZeroU32,
}

impl Default for BreakerSettings {
    fn default() -> Self {
        Self { failures: positive(5), open_ms: positive(5_000) }
    }
}

fn positive(value: u32) -> NonZeroU32 {
    NonZeroU32::new(value).unwrap_or(NonZeroU32::MIN)
}

/// The settings of one model. Whatever is left out comes from the catalogue's entry for its upstream name.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct ModelSettings {
    /// The provider that serves it. Without one, prompts are fitted to the model but it is never called.
    pub provider: Option<String>,
    /// The provider's name for it, when that differs. If it is empty, the name in the client's request is sent.
    pub upstream_name: Option<String>,
    /// The catalogue entry that describes it, when its upstream name is the operator's own, as on Azure.
    pub like: Option<String>,
    /// Its context window, in its own tokens.
    pub window_tokens: Option<NonZeroU32>,
    /// What it costs.
    pub prices: Option<Prices>,
    /// The shortest prefix that the provider caches.
    pub cache_min_tokens: Option<u32>,
    /// Whether an OpenAI model takes explicit cache breakpoints.
    pub cache_breakpoints: Option<bool>,
    /// How many more tokens than `o200k_base` it is taken to count until usage is reported: 0.3 for 30 %.
    pub token_margin: Option<f64>,
    /// Whether it takes `temperature` and `top_p`. By default all do but Anthropic's.
    pub sampling: Option<bool>,
    /// Whether it takes OpenAI's `max_tokens`. If not, the limit is sent as `max_completion_tokens`.
    pub legacy_max_tokens: Option<bool>,
    /// The reasoning efforts that it takes, of which the least is the default. Empty if it takes no such setting.
    pub reasoning_efforts: Option<Vec<Effort>>,
    /// Whether it may think in a request that has tools.
    pub reasoning_with_tools: Option<bool>,
    /// Whether it can be forced to call a tool.
    pub forced_tool_choice: Option<bool>,
    /// Whether it takes `strict` on a tool.
    pub strict_tools: Option<bool>,
    /// Whether its chat template needs one system message, and then roles that alternate.
    pub strict_template: Option<bool>,
    /// The reasoning state that an OpenAI-compatible server requires with every earlier tool call.
    pub required_reasoning: Option<ReasoningField>,
    /// Fields in the provider's own format, added to requests that lack them: a reasoning effort, for instance.
    pub request_fields: Map<String, Value>,
}

/// Prices for a million tokens.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Prices {
    /// Input that is neither read from nor written to the cache.
    pub input: f64,
    /// Input read from the cache. By default, as `input`.
    pub cached_input: Option<f64>,
    /// Input written to the cache. By default, as `input`.
    pub cache_write: Option<f64>,
    /// Output, reasoning included.
    pub output: f64,
}

impl Prices {
    /// What `usage` costs, in the currency of the prices.
    pub fn cost(&self, usage: &Usage) -> f64 {
        let plain = usage.input_tokens.saturating_sub(usage.cached_tokens).saturating_sub(usage.cache_write_tokens);
        let millionths = f64::from(plain) * self.input
            + f64::from(usage.cached_tokens) * self.cached_input.unwrap_or(self.input)
            + f64::from(usage.cache_write_tokens) * self.cache_write.unwrap_or(self.input)
            + f64::from(usage.output_tokens) * self.output;
        millionths / 1e6
    }

    fn are_valid(&self) -> bool {
        let all = [Some(self.input), self.cached_input, self.cache_write, Some(self.output)];
        all.into_iter().flatten().all(|price| price.is_finite() && price >= 0.0)
    }
}

/// A model's settings, completed from the catalogue and checked. The fields are those of [`ModelSettings`].
#[derive(Debug, Clone, PartialEq)]
pub struct Model {
    /// The name that the configuration and telemetry use.
    pub name: String,
    /// The provider that serves it.
    pub provider: Option<String>,
    /// The name sent to the provider.
    pub upstream_name: String,
    /// Its context window, in its own tokens.
    pub window_tokens: u32,
    /// What it costs, when that is known.
    pub prices: Option<Prices>,
    /// The shortest prefix that the provider caches.
    pub cache_min_tokens: u32,
    /// Whether it takes OpenAI's explicit cache breakpoints.
    pub cache_breakpoints: bool,
    /// The margin to start from, when it is not the API's usual one.
    pub token_margin: Option<f64>,
    /// Whether it takes `temperature` and `top_p`, when that is known.
    pub sampling: Option<bool>,
    /// Whether it takes OpenAI's `max_tokens`. If not, the limit is sent as `max_completion_tokens`.
    pub legacy_max_tokens: Option<bool>,
    /// The reasoning efforts that it takes, of which the least is the default. Empty if it takes no such setting.
    pub reasoning_efforts: Option<Vec<Effort>>,
    /// Whether it may think in a request that has tools.
    pub reasoning_with_tools: Option<bool>,
    /// Whether it can be forced to call a tool.
    pub forced_tool_choice: Option<bool>,
    /// Whether it takes `strict` on a tool.
    pub strict_tools: Option<bool>,
    /// Whether its chat template needs one system message, and then roles that alternate.
    pub strict_template: Option<bool>,
    /// The reasoning state that an OpenAI-compatible server requires with every earlier tool call.
    pub required_reasoning: Option<ReasoningField>,
    /// Fields added to requests that lack them.
    pub request_fields: Map<String, Value>,
}

/// The largest token margin, whether set or learned.
pub(super) const TOKEN_MARGIN_MAX: f64 = 3.0;

impl Model {
    /// Completes `settings`. With `ModelSettings::default()`, this looks `name` up in the catalogue.
    pub fn resolve(name: &str, settings: &ModelSettings) -> Result<Self, SettingsError> {
        let invalid = |problem: &str| SettingsError(format!("model `{name}`: {problem}"));
        let upstream_name = settings.upstream_name.as_deref().unwrap_or(name);
        let listed = match &settings.like {
            Some(like) => Some(listing(like).ok_or_else(|| invalid("`like` names no model of the catalogue"))?),
            None => listing(upstream_name),
        };
        let listed = listed.cloned().unwrap_or_default();
        let window_tokens = settings.window_tokens.or(listed.window_tokens);
        let window_tokens =
            window_tokens.ok_or_else(|| invalid("not in the catalogue, so it needs `window_tokens`"))?;
        if settings.token_margin.is_some_and(|margin| !(0.0..=TOKEN_MARGIN_MAX).contains(&margin)) {
            return Err(invalid(&format!("`token_margin` must be between 0 and {TOKEN_MARGIN_MAX}")));
        }
        if settings.prices.is_some_and(|prices| !prices.are_valid()) {
            return Err(invalid("`prices` must be zero or more"));
        }
        let mut model = Self {
            name: name.to_owned(),
            provider: settings.provider.clone(),
            upstream_name: upstream_name.to_owned(),
            window_tokens: window_tokens.get(),
            prices: settings.prices,
            cache_min_tokens: settings.cache_min_tokens.or(listed.cache_min_tokens).unwrap_or(0),
            cache_breakpoints: settings.cache_breakpoints.or(listed.cache_breakpoints).unwrap_or(false),
            token_margin: settings.token_margin.or(listed.token_margin),
            sampling: settings.sampling,
            legacy_max_tokens: settings.legacy_max_tokens,
            reasoning_efforts: settings.reasoning_efforts.clone(),
            reasoning_with_tools: settings.reasoning_with_tools,
            forced_tool_choice: settings.forced_tool_choice,
            strict_tools: settings.strict_tools,
            strict_template: settings.strict_template,
            required_reasoning: settings.required_reasoning,
            request_fields: settings.request_fields.clone(),
        };
        model.complete_from(&listed);
        Ok(model)
    }

    /// If the client chooses the model's name, takes from the catalogue's entry for that name the prices, and what the
    /// model accepts, unless they are configured.
    pub fn price_as(&mut self, requested: &str) {
        if let Some(listed) = listing(requested).filter(|_| self.upstream_name.is_empty()) {
            self.complete_from(listed);
        }
    }

    fn complete_from(&mut self, listed: &ModelSettings) {
        self.prices = self.prices.or(listed.prices);
        self.sampling = self.sampling.or(listed.sampling);
        self.legacy_max_tokens = self.legacy_max_tokens.or(listed.legacy_max_tokens);
        self.reasoning_efforts = self.reasoning_efforts.take().or_else(|| listed.reasoning_efforts.clone());
        self.reasoning_with_tools = self.reasoning_with_tools.or(listed.reasoning_with_tools);
        self.forced_tool_choice = self.forced_tool_choice.or(listed.forced_tool_choice);
        self.strict_tools = self.strict_tools.or(listed.strict_tools);
        self.strict_template = self.strict_template.or(listed.strict_template);
        self.required_reasoning = self.required_reasoning.or(listed.required_reasoning);
    }

    /// What `usage` costs, when the prices are known.
    pub fn cost(&self, usage: &Usage) -> Option<f64> {
        self.prices.map(|prices| prices.cost(usage))
    }
}

/// The built-in settings of well-known models. None of them names a provider.
pub fn catalogue() -> &'static BTreeMap<String, ModelSettings> {
    static CATALOGUE: LazyLock<BTreeMap<String, ModelSettings>> =
        LazyLock::new(|| toml::from_str(include_str!("catalogue.toml")).unwrap_or_default());
    &CATALOGUE
}

/// The catalogue's entry for a model, or for the one of which it is a dated snapshot.
fn listing(name: &str) -> Option<&'static ModelSettings> {
    let undated = |length: usize| {
        let (model, date) = name.split_at_checked(name.len().checked_sub(length)?)?;
        date.strip_prefix('-')?.parse::<jiff::civil::Date>().ok().and(catalogue().get(model))
    };
    catalogue().get(name).or_else(|| undated("-2026-01-31".len())).or_else(|| undated("-20260131".len()))
}

/// A setting that cannot be used.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct SettingsError(pub(super) String);
