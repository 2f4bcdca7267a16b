//! The TOML configuration: read, completed with defaults, and checked as a whole before anything starts.
//!
//! `examples/callmem.toml` shows every key.

mod agent;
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
pub use outcome::{Meaning, ToolOutcome};
use serde::Deserialize;
pub use server::{Limits, Server, Tenant};
pub use webhook::Webhook;

use crate::embedding::Embeddings;
use crate::llm::settings::{ModelSettings, ProviderSettings};
use crate::telemetry;

/// The name of the agent, and of the tenant, that exist whatever the configuration says.
pub const DEFAULT: &str = "default";

/// A configuration that has passed its checks.
#[derive(Debug, Clone)]
pub struct Config {
    /// The port and the store.
    pub server: Server,
    /// The sizes and deadlines.
    pub limits: Limits,
    /// Where models are served.
    pub providers: BTreeMap<String, ProviderSettings>,
    /// What the log and the traces hold.
    pub telemetry: telemetry::Settings,
    pub(crate) embeddings: Embeddings,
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
    pub fn check(mut self) -> Result<Config, Error> {
        self.limits.check()?;
        for name in self.models.keys() {
            agent::resolve_model(name, &self).map_err(|cause| Error::at(format_args!("models.{name}"), cause))?;
        }
        let default_settings = self.agent_mut(DEFAULT).clone();
        let default_agent = Arc::new(Agent::resolve(DEFAULT, &default_settings, &self)?);
        let resolve = |(name, agent): (&String, _)| Ok((name.clone(), Arc::new(Agent::resolve(name, agent, &self)?)));
        let agents = self.agents.iter().map(resolve).collect::<Result<BTreeMap<_, _>, Error>>()?;

        self.tenants.entry(DEFAULT.to_owned()).or_default();
        let complete = |(name, tenant): (String, Tenant)| Ok((name.clone(), Arc::new(tenant.complete(name, &agents)?)));
        let tenants = self.tenants.into_iter().map(complete).collect::<Result<_, Error>>()?;
        Ok(Config {
            server: self.server,
            limits: self.limits,
            providers: self.providers,
            telemetry: self.telemetry,
            embeddings: self.embeddings,
            agents,
            default_agent,
            tenants,
        })
    }
}

impl Config {
    /// The agent of this name.
    pub fn agent(&self, name: &str) -> Option<&Arc<Agent>> {
        self.agents.get(name)
    }

    /// The agent of this name or, if the configuration no longer has it, the default one.
    pub fn agent_or_default(&self, name: &str) -> &Arc<Agent> {
        self.agent(name).unwrap_or(&self.default_agent)
    }

    /// Every agent, in the order of their names.
    pub fn agents(&self) -> impl Iterator<Item = &Arc<Agent>> {
        self.agents.values()
    }

    /// Checks that the environment has the secrets that tenants name. Only a server needs them.
    pub fn check_secrets(&self) -> Result<(), Error> {
        self.tenants.values().try_for_each(|tenant| {
            tenant.elevenlabs_webhook_secret()?;
            tenant.check_webhooks(|webhook| webhook.keys().map(drop))
        })
    }

    /// Every tenant, in the order of their names.
    pub(crate) fn tenants(&self) -> impl Iterator<Item = &Arc<Tenant>> {
        self.tenants.values()
    }

    /// The tenant of this name.
    pub fn tenant(&self, name: &str) -> Option<&Arc<Tenant>> {
        self.tenants.get(name)
    }
}
