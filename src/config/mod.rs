//! The TOML configuration: read, completed with defaults, and checked as a whole before anything starts.
//!
//! `examples/callmem.toml` shows every key.

mod agent;
mod conversation;
mod outcome;
mod server;
#[cfg(test)]
mod tests;
mod upstream;
mod webhook;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

pub use agent::{Agent, AgentSettings, parse_time_zone};
pub use conversation::Conversation;
pub(crate) use conversation::{Closing, Effect, Endpoint};
use jiff::Timestamp;
pub use outcome::{Meaning, ToolOutcome};
use serde::Deserialize;
pub use server::{Limits, Server, Tenant};
pub use webhook::Webhook;

use crate::embedding::Embeddings;
use crate::llm::settings::{ModelSettings, ProviderSettings};
use crate::telemetry;
use crate::versions::Versions;

/// The name of the agent, and of the tenant, that exist whatever the configuration says.
pub const DEFAULT: &str = "default";

/// A configuration that has passed its checks. A reload replaces its agents and tenants, in every clone.
#[derive(Debug, Clone)]
pub struct Config {
    /// The port and the store.
    pub server: Server,
    /// The sizes and deadlines.
    pub limits: Limits,
    /// Where models were served at the start.
    pub providers: BTreeMap<String, ProviderSettings>,
    /// What the log and the traces hold.
    pub telemetry: telemetry::Settings,
    pub(crate) embeddings: Embeddings,
    roster: Arc<Versions<Roster>>,
}

/// The part of a configuration that a reload replaces.
#[derive(Debug, Clone)]
struct Roster {
    agents: BTreeMap<String, Arc<Agent>>,
    default_agent: Arc<Agent>,
    tenants: BTreeMap<String, Arc<Tenant>>,
}

/// A configuration as it was read, before flags are applied and it is checked.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// The port and the store.
    pub server: Server,
    /// The sizes and deadlines.
    pub limits: Limits,
    /// Where models are served, by name.
    pub providers: BTreeMap<String, ProviderSettings>,
    /// Additions and changes to the built-in catalogue, by name.
    pub models: BTreeMap<String, ModelSettings>,
    /// The model with which every agent's recall matches meanings.
    pub embeddings: Embeddings,
    /// The agents, by name.
    pub agents: BTreeMap<String, AgentSettings>,
    /// The tenants, by name.
    pub tenants: BTreeMap<String, Tenant>,
    /// What the log and the traces hold.
    pub telemetry: telemetry::Settings,
}

/// A configuration that cannot be used. The message names the key and the cause.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

impl Error {
    fn at(key: impl std::fmt::Display, cause: impl std::fmt::Display) -> Self {
        Self(format!("{key}: {cause}"))
    }
}

impl Settings {
    /// Reads a file.
    pub fn read(path: &Path) -> Result<Self, Error> {
        let bytes = std::fs::read(path).map_err(|error| Error::at(path.display(), error))?;
        let mut settings =
            Self::parse(&crate::text::decode(&bytes)).map_err(|error| Error::at(path.display(), error))?;
        for file in settings.agents.values_mut().filter_map(|agent| agent.fields_file.as_mut()) {
            *file = path.parent().unwrap_or(path).join(&file);
        }
        Ok(settings)
    }

    /// Reads TOML text.
    pub fn parse(text: &str) -> Result<Self, Error> {
        // The parser's own message quotes the line, which may hold a password.
        let describe = |key: String, error: &toml::de::Error| {
            let line = error.span().map_or(1, |span| 1 + text.bytes().take(span.start).filter(|b| *b == b'\n').count());
            Error::at(format_args!("line {line}{key}"), error.message().trim_end())
        };
        let document = toml::Deserializer::parse(text).map_err(|error| describe(String::new(), &error))?;
        serde_path_to_error::deserialize(document)
            .map_err(|error| describe(format!(", {}", error.path()), error.inner()))
    }

    /// The settings of an agent, created if they are missing, so that a flag can change them.
    pub fn agent_mut(&mut self, name: &str) -> &mut AgentSettings {
        self.agents.entry(name.to_owned()).or_default()
    }

    /// Checks every key, and every reference from one section to another.
    pub fn check(self) -> Result<Config, Error> {
        self.check_keeping(BTreeMap::new())
    }

    /// The `agents` are kept unless these settings replace them.
    fn check_keeping(mut self, mut agents: BTreeMap<String, Arc<Agent>>) -> Result<Config, Error> {
        self.limits.check()?;
        for name in self.models.keys() {
            agent::resolve_model(name, &self).map_err(|cause| Error::at(format_args!("models.{name}"), cause))?;
        }
        let default_settings = self.agent_mut(DEFAULT).clone();
        let default_agent = Arc::new(Agent::resolve(DEFAULT, &default_settings, &self)?);
        let resolve = |(name, agent): (&String, _)| Ok((name.clone(), Arc::new(Agent::resolve(name, agent, &self)?)));
        agents.extend(self.agents.iter().map(resolve).collect::<Result<Vec<_>, Error>>()?);

        self.tenants.entry(DEFAULT.to_owned()).or_default();
        let complete = |(name, tenant): (String, Tenant)| Ok((name.clone(), Arc::new(tenant.complete(name, &agents)?)));
        let tenants = self.tenants.into_iter().map(complete).collect::<Result<_, Error>>()?;
        Ok(Config {
            server: self.server,
            limits: self.limits,
            providers: self.providers,
            telemetry: self.telemetry,
            embeddings: self.embeddings,
            roster: Arc::new(Versions::new(Roster { agents, default_agent, tenants })),
        })
    }
}

impl Config {
    /// The agent of this name.
    pub fn agent(&self, name: &str) -> Option<&Arc<Agent>> {
        self.roster.latest().agents.get(name)
    }

    /// The agent of this name or, if the configuration no longer has it, the default one.
    pub fn agent_or_default(&self, name: &str) -> &Arc<Agent> {
        self.agent_at(name, Timestamp::MAX)
    }

    /// The agent as it was when a call began, so that a reload does not change the call.
    pub(crate) fn agent_at(&self, name: &str, started_at: Timestamp) -> &Arc<Agent> {
        let then = self.roster.at(started_at);
        then.agents.get(name).or_else(|| self.agent(name)).unwrap_or(&then.default_agent)
    }

    /// Every agent, in the order of their names.
    pub fn agents(&self) -> impl Iterator<Item = &Arc<Agent>> {
        self.roster.latest().agents.values()
    }

    /// Checks that the environment has the secrets that tenants and agents name. Only a server needs them.
    pub fn check_secrets(&self) -> Result<(), Error> {
        for agent in self.agents() {
            let at = |cause| Error(format!("agents.{}.conversation.{cause}", agent.name));
            agent.conversation.check_secrets().map_err(at)?;
        }
        self.tenants().try_for_each(|tenant| {
            tenant.elevenlabs_webhook_secret()?;
            tenant.twilio_auth_token()?;
            tenant.retell_api_key()?;
            tenant.check_webhooks(|webhook| webhook.keys().map(drop))
        })
    }

    /// Checks settings for [`Self::replace_with`]. An agent that they lack is kept, since it may have live calls.
    pub(crate) fn check_reload(&self, settings: Settings) -> Result<Self, Error> {
        // What would stop the next start is refused now.
        settings.clone().check()?;
        for agent in self.agents().filter(|it| it.name != DEFAULT && !settings.agents.contains_key(&it.name)) {
            tracing::warn!(agent = agent.name, "an agent has left the configuration, and is served until a restart");
        }
        let settings = Settings { limits: self.limits.clone(), embeddings: self.embeddings.clone(), ..settings };
        let config = settings.check_keeping(self.roster.latest().agents.clone())?;
        config.check_secrets().map(|()| config)
    }

    /// Takes another configuration's agents and tenants.
    pub(crate) fn replace_with(&self, other: &Self) {
        self.roster.push(other.roster.latest().clone());
    }

    /// Every tenant, in the order of their names.
    pub(crate) fn tenants(&self) -> impl Iterator<Item = &Arc<Tenant>> {
        self.roster.latest().tenants.values()
    }

    /// The tenant of this name.
    pub fn tenant(&self, name: &str) -> Option<&Arc<Tenant>> {
        self.roster.latest().tenants.get(name)
    }
}
