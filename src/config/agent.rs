//! An agent: one kind of callbot, with its model, its window and its rules.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::Deserialize;

use super::{Conversation, Error, Settings, ToolOutcome};
use crate::call::{self, Call, FieldSchema, Instruction, MemoryPosition, Strategy, ToolRules, Update};
use crate::llm::Model;
use crate::profile;
use crate::speech::{IdentifierRule, Locale, Setting};
use crate::strings::plain;

/// The window of an agent that names neither a model nor a window.
pub(super) const WINDOW_TOKENS_DEFAULT: u32 = 8_000;
pub(super) const WINDOW_TOKENS_RANGE: std::ops::RangeInclusive<u32> = 128..=10_000_000;
const IDLE_TIMEOUT_SECS_RANGE: std::ops::RangeInclusive<u64> = 1..=86_400;

/// The main time zone of each region, for a call that names no zone.
const ZONES: [(&str, &str); 8] = [
    ("FR", "Europe/Paris"),
    ("BE", "Europe/Brussels"),
    ("CH", "Europe/Zurich"),
    ("LU", "Europe/Luxembourg"),
    ("GB", "Europe/London"),
    ("IE", "Europe/Dublin"),
    ("CA", "America/Toronto"),
    ("US", "America/New_York"),
];

/// An agent's table in the configuration.
#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AgentSettings {
    /// The model that answers the caller.
    pub model: Option<String>,
    /// The models to try, in order, when the first one fails.
    pub fallback_models: Vec<String>,
    /// The model that writes summaries and records. Without one, the built-in rules do.
    pub light_model: Option<String>,
    /// The light model looks for more facts each time this many messages have arrived. 0 turns that off.
    pub enrich_every_messages: usize,
    /// The size of the context window. By default, the model's.
    pub window_tokens: Option<u32>,
    /// The tokens reserved for the reply. By default, a tenth of the window up to 1,024.
    pub reply_tokens: Option<u32>,
    /// What replaces old turns when the history is compacted.
    pub strategy: Strategy,
    /// Where the memory is placed in the prompt.
    pub memory_position: MemoryPosition,
    /// How full the window must be for the history to be compacted at the next quiet moment.
    pub compact_at_percent: u32,
    /// How full the window must be for the history to be compacted at once.
    pub force_at_percent: u32,
    /// The locale of a call that names none.
    pub locale: String,
    /// The zone of a call that names none. By default, the main one of its locale's region.
    pub time_zone: Option<String>,
    /// The instructions of a call that has none.
    pub instructions: String,
    /// How long a call may go without a turn before it is ended.
    pub idle_timeout_secs: u64,
    /// The guards on the tool loop.
    pub tools: ToolRules,
    /// The tool results that verify the caller or carry their consent.
    pub tool_outcomes: Vec<ToolOutcome>,
    /// What is stored after a call ends.
    pub privacy: profile::Policy,
    /// The operator's own identifiers.
    pub identifiers: Vec<IdentifierRule>,
    /// The JSON Schema of the fields of a call that declares none, as a table or as JSON text.
    pub fields: Option<serde_json::Value>,
    /// A JSON file that holds that schema. A relative path starts from the configuration's folder.
    pub fields_file: Option<PathBuf>,
    /// Without a schema, the tools' parameters are the fields.
    pub fields_from_tools: bool,
    /// Whether the answering model gets tools to remember, forget and search.
    pub memory_tools: bool,
    /// Its greeting and its tools, on the platforms where callmem runs the model's loop.
    pub conversation: Conversation,
}

impl Default for AgentSettings {
    fn default() -> Self {
        let policy = call::Policy::new(WINDOW_TOKENS_DEFAULT);
        Self {
            model: None,
            fallback_models: Vec::new(),
            light_model: None,
            enrich_every_messages: 0,
            window_tokens: None,
            reply_tokens: None,
            strategy: policy.strategy,
            memory_position: policy.memory_position,
            compact_at_percent: policy.compact_at_percent,
            force_at_percent: policy.force_at_percent,
            locale: "fr-FR".to_owned(),
            time_zone: None,
            instructions: String::new(),
            idle_timeout_secs: 900,
            tools: policy.tools,
            tool_outcomes: Vec::new(),
            privacy: profile::Policy::default(),
            identifiers: Vec::new(),
            fields: None,
            fields_file: None,
            fields_from_tools: false,
            memory_tools: false,
            conversation: Conversation::default(),
        }
    }
}

/// An agent whose settings have passed their checks.
#[derive(Debug)]
pub struct Agent {
    /// Its name.
    pub name: String,
    /// How its calls are managed.
    pub policy: Arc<call::Policy>,
    /// What is stored after its calls end.
    pub privacy: profile::Policy,
    /// The model that answers, then its fallbacks. Empty if it names none.
    pub models: Vec<Model>,
    /// The model that writes summaries and records.
    pub light_model: Option<Model>,
    /// The light model looks for more facts each time this many messages have arrived. 0 turns that off.
    pub enrich_every_messages: usize,
    /// The locale of a call that names none.
    pub locale: Locale,
    /// The instructions of a call that has none.
    pub instructions: Vec<Instruction>,
    /// How long a call may go without a turn.
    pub idle_timeout: Duration,
    /// The tool results that verify the caller or carry their consent.
    pub tool_outcomes: Vec<ToolOutcome>,
    /// Whether the answering model gets tools to remember, forget and search.
    pub memory_tools: bool,
    pub(crate) conversation: Conversation,
    time_zone: Option<TimeZone>,
    identifiers: Arc<[IdentifierRule]>,
}

impl Agent {
    /// Creates an empty call of this agent, without instructions.
    pub fn new_call(&self, locale: Locale, time_zone: Option<TimeZone>, started_at: Timestamp) -> Call {
        let of_region = || {
            let (_, name) =
                ZONES.iter().find(|(region, _)| locale.tag().split('-').skip(1).any(|part| part == *region))?;
            TimeZone::get(name).ok()
        };
        let time_zone = time_zone.or_else(|| self.time_zone.clone()).or_else(of_region).unwrap_or(TimeZone::UTC);
        let setting = Setting {
            locale,
            started_at: started_at.to_zoned_datetime(time_zone),
            identifiers: self.identifiers.clone(),
        };
        Call::new(self.policy.clone(), Arc::new(setting))
    }

    pub(super) fn resolve(name: &str, agent: &AgentSettings, all: &Settings) -> Result<Self, Error> {
        let invalid = |key: &str, cause: &dyn std::fmt::Display| Error::at(format_args!("agents.{name}.{key}"), cause);
        let model = |key: &str, model: &String| resolve_model(model, all).map_err(|cause| invalid(key, &cause));
        let served = |key: &str, name: &String| match model(key, name)? {
            Model { provider: None, .. } => Err(invalid(key, &format_args!("`{name}` needs a provider in [models]"))),
            model => Ok(model),
        };
        if agent.model.is_none() && !agent.fallback_models.is_empty() {
            return Err(invalid("fallback_models", &"needs a `model` to fall back from"));
        }
        if agent.light_model.is_none() && agent.enrich_every_messages > 0 {
            return Err(invalid("enrich_every_messages", &"needs a `light_model`"));
        }
        let fallbacks = agent.fallback_models.iter().map(|name| served("fallback_models", name));
        let models =
            agent.model.iter().map(|name| model("model", name)).chain(fallbacks).collect::<Result<Vec<_>, _>>()?;
        if !IDLE_TIMEOUT_SECS_RANGE.contains(&agent.idle_timeout_secs) {
            return Err(invalid("idle_timeout_secs", &within(&IDLE_TIMEOUT_SECS_RANGE)));
        }
        for (place, rule) in agent.tool_outcomes.iter().enumerate() {
            rule.check().map_err(|(key, cause)| invalid(&format!("tool_outcomes[{place}].{key}"), &cause))?;
        }
        agent.conversation.check().map_err(|cause| Error(format!("agents.{name}.conversation.{cause}")))?;
        let zone = |name: &String| parse_time_zone(name).map_err(|cause| invalid("time_zone", &cause));
        let resolved = Self {
            name: name.to_owned(),
            policy: Arc::new(policy(agent, models.first(), all).map_err(|(key, cause)| invalid(key, &cause))?),
            privacy: agent.privacy.clone(),
            models,
            light_model: agent.light_model.as_ref().map(|name| served("light_model", name)).transpose()?,
            enrich_every_messages: agent.enrich_every_messages,
            memory_tools: agent.memory_tools,
            conversation: agent.conversation.clone(),
            locale: Locale::parse(&agent.locale).map_err(|cause| invalid("locale", &cause))?,
            instructions: Instruction::from_text(&agent.instructions),
            idle_timeout: Duration::from_secs(agent.idle_timeout_secs),
            tool_outcomes: agent.tool_outcomes.clone(),
            time_zone: agent.time_zone.as_ref().map(zone).transpose()?,
            identifiers: agent.identifiers.as_slice().into(),
        };
        let tools = Some(resolved.conversation.definitions());
        let instructed = Update { instructions: Some(resolved.instructions.clone()), tools, ..Update::default() };
        let fits = resolved.new_call(resolved.locale.clone(), None, Timestamp::UNIX_EPOCH).update(instructed);
        fits.map(|()| resolved).map_err(|error| Error(format!("agents.{name}.{error}")))
    }
}

fn policy(
    agent: &AgentSettings,
    model: Option<&Model>,
    all: &Settings,
) -> Result<call::Policy, (&'static str, String)> {
    let model_window = model.map(|model| model.window_tokens);
    let window_tokens = agent.window_tokens.or(model_window).unwrap_or(WINDOW_TOKENS_DEFAULT);
    let windows = *WINDOW_TOKENS_RANGE.start()..=model_window.unwrap_or(*WINDOW_TOKENS_RANGE.end());
    let defaults = call::Policy::new(window_tokens);
    let reply_tokens = agent.reply_tokens.unwrap_or(defaults.reply_tokens);
    let ranges = [
        ("window_tokens", window_tokens, windows),
        ("reply_tokens", reply_tokens, 1..=window_tokens / 2),
        ("compact_at_percent", agent.compact_at_percent, 10..=100),
        ("force_at_percent", agent.force_at_percent, agent.compact_at_percent..=100),
        ("tools.steps_max", agent.tools.steps_max, 1..=1000),
        ("tools.repeats_max", agent.tools.repeats_max, 1..=1000),
    ];
    if let Some((key, _, range)) = ranges.iter().find(|(_, value, range)| !range.contains(value)) {
        return Err((key, within(range)));
    }
    Ok(call::Policy {
        reply_tokens,
        strategy: agent.strategy,
        memory_position: agent.memory_position,
        compact_at_percent: agent.compact_at_percent,
        force_at_percent: agent.force_at_percent,
        model_summaries: agent.light_model.is_some(),
        tools: agent.tools.clone(),
        fields: field_schema(agent)?.map(Arc::new),
        fields_from_tools: agent.fields_from_tools,
        limits: all.limits.call.clone(),
        embeddings: all.embeddings.clone(),
        ..defaults
    })
}

fn field_schema(agent: &AgentSettings) -> Result<Option<FieldSchema>, (&'static str, String)> {
    let (key, json) = match (&agent.fields, &agent.fields_file) {
        (None, None) => return Ok(None),
        (Some(_), Some(_)) => return Err(("fields_file", "cannot be set together with `fields`".to_owned())),
        (Some(inline), None) => ("fields", plain(inline)),
        (None, Some(path)) => {
            let bytes = std::fs::read(path).map_err(|error| ("fields_file", format!("{}: {error}", path.display())))?;
            ("fields_file", crate::text::decode(&bytes).into_owned())
        }
    };
    FieldSchema::parse(&json).map(Some).map_err(|error| (key, error.to_string()))
}

fn within<T: std::fmt::Display>(range: &std::ops::RangeInclusive<T>) -> String {
    format!("must be from {} to {}", range.start(), range.end())
}

pub(super) fn resolve_model(name: &str, all: &Settings) -> Result<Model, String> {
    let model =
        Model::resolve(name, &all.models.get(name).cloned().unwrap_or_default()).map_err(|error| error.to_string())?;
    match &model.provider {
        Some(provider) if !all.providers.contains_key(provider) => Err(format!("there is no provider `{provider}`")),
        _ => Ok(model),
    }
}

/// Reads a zone's name, in any case, or an offset from UTC.
pub fn parse_time_zone(text: &str) -> Result<TimeZone, &'static str> {
    let parser = jiff::fmt::temporal::DateTimeParser::new();
    parser.parse_time_zone(text.trim()).map_err(|_| "is not a time zone such as Europe/Paris or +01:00")
}
