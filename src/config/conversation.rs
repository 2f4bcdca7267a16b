//! An agent's settings for the platforms on which callmem runs the model's loop: its greeting and its tools.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use http::HeaderMap;
use serde::Deserialize;
use serde_json::Value;

use crate::llm::settings::HeaderSetting;
use crate::prompt::Tool;

const KEYPAD_PAUSE_MS_DEFAULT: u64 = 2_000;
const TIMEOUT_MS_DEFAULT: u64 = 5_000;
const DURATION_MS_RANGE: RangeInclusive<u64> = 1..=60_000;

/// The longest name of a tool that every provider takes.
const NAME_BYTES_MAX: usize = 64;

/// An agent's `conversation` table.
#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Conversation {
    /// What the agent says first. Without it, the caller speaks first.
    pub(crate) greeting: String,
    /// The pause that ends an entry on the keypad.
    pub(crate) keypad_pause_ms: u64,
    tools: Vec<AgentTool>,
}

impl Default for Conversation {
    fn default() -> Self {
        Self { greeting: String::new(), keypad_pause_ms: KEYPAD_PAUSE_MS_DEFAULT, tools: Vec::new() }
    }
}

#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "ToolSettings")]
struct AgentTool {
    definition: Tool,
    effect: Effect,
}

/// What running a tool does.
#[derive(Debug, Clone)]
pub enum Effect {
    Post(Endpoint),
    Close(Closing),
}

/// How the agent leaves a call.
#[derive(Debug, Clone)]
pub enum Closing {
    HangUp,
    /// To this number, in E.164 form.
    Transfer(String),
}

/// The operator's server for one tool.
#[derive(Clone)]
pub struct Endpoint {
    pub url: reqwest::Url,
    pub timeout: Duration,
    headers: BTreeMap<String, HeaderSetting>,
}

impl std::fmt::Debug for Endpoint {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        // The URL may hold a token.
        formatter.debug_struct("Endpoint").finish_non_exhaustive()
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ToolSettings {
    name: String,
    #[serde(default)]
    description: String,
    /// A JSON Schema, as a table or as JSON text.
    parameters: Option<Value>,
    url: Option<String>,
    #[serde(default)]
    headers: BTreeMap<String, HeaderSetting>,
    timeout_ms: Option<u64>,
    #[serde(default)]
    hang_up: bool,
    transfer_to: Option<String>,
}

impl Conversation {
    /// The tools, as the model is shown them.
    pub(crate) fn definitions(&self) -> Arc<[Tool]> {
        self.tools.iter().map(|tool| tool.definition.clone()).collect()
    }

    pub(crate) fn effect_of(&self, name: &str) -> Option<&Effect> {
        self.tools.iter().find(|tool| tool.definition.name == name).map(|tool| &tool.effect)
    }

    /// The error starts with the name of the key at fault.
    pub(super) fn check(&self) -> Result<(), String> {
        if !DURATION_MS_RANGE.contains(&self.keypad_pause_ms) {
            return Err("keypad_pause_ms: must be from 1 to 60000".to_owned());
        }
        for (position, AgentTool { definition: Tool { name, .. }, .. }) in self.tools.iter().enumerate() {
            if self.tools[..position].iter().any(|it| it.definition.name == *name) || crate::call::is_memory_tool(name)
            {
                return Err(format!("tools[{position}].name: `{name}` is taken"));
            }
        }
        Ok(())
    }

    /// The error starts with the name of the key at fault.
    pub(super) fn check_secrets(&self) -> Result<(), String> {
        self.tools.iter().enumerate().try_for_each(|(position, tool)| match &tool.effect {
            Effect::Post(endpoint) => {
                endpoint.headers().map(drop).map_err(|it| format!("tools[{position}].headers: {it}"))
            }
            Effect::Close(_) => Ok(()),
        })
    }
}

impl Endpoint {
    /// Reads the secret ones from the environment.
    pub fn headers(&self) -> Result<HeaderMap, String> {
        self.headers.iter().map(|(name, setting)| setting.header(name, &|name| std::env::var(name).ok())).collect()
    }
}

impl Closing {
    /// A transfer to an international number, which may be written with spaces, dots or hyphens.
    pub fn transfer(number: &str) -> Option<Self> {
        let digits = number.trim().strip_prefix('+')?.replace([' ', '.', '-'], "");
        let is_number = (5..=15).contains(&digits.len()) && digits.bytes().all(|byte| byte.is_ascii_digit());
        is_number.then(|| Self::Transfer(format!("+{digits}")))
    }
}

impl TryFrom<ToolSettings> for AgentTool {
    type Error = &'static str;

    fn try_from(tool: ToolSettings) -> Result<Self, Self::Error> {
        let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'-';
        if !(1..=NAME_BYTES_MAX).contains(&tool.name.len()) || !tool.name.bytes().all(is_allowed) {
            return Err("`name` must be 1 to 64 letters, digits, underscores or hyphens");
        }
        let parameters = match tool.parameters {
            None => serde_json::json!({"type": "object", "properties": {}}),
            Some(Value::String(text)) => serde_json::from_str(&text).unwrap_or_default(),
            Some(table) => table,
        };
        if parameters["type"] != "object" {
            return Err("`parameters` must be a JSON Schema whose type is \"object\"");
        }
        let effect = match (tool.url, tool.hang_up, tool.transfer_to) {
            (Some(url), false, None) => {
                let url = reqwest::Url::parse(&url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
                let timeout_ms = Some(tool.timeout_ms.unwrap_or(TIMEOUT_MS_DEFAULT));
                let timeout = timeout_ms.filter(|it| DURATION_MS_RANGE.contains(it)).map(Duration::from_millis);
                Effect::Post(Endpoint {
                    url: url.ok_or("`url` must be an http or https URL")?,
                    timeout: timeout.ok_or("`timeout_ms` must be from 1 to 60000")?,
                    headers: tool.headers,
                })
            }
            (None, true, None) => Effect::Close(Closing::HangUp),
            (None, false, Some(number)) => {
                Effect::Close(Closing::transfer(&number).ok_or("`transfer_to` must be a number such as +33123456789")?)
            }
            _ => return Err("a tool needs exactly one of `url`, `hang_up` and `transfer_to`"),
        };
        let definition = Tool { name: tool.name, description: tool.description, parameters: parameters.to_string() };
        Ok(Self { definition, effect })
    }
}

#[cfg(test)]
mod tests {
    use crate::config::Settings;

    #[test]
    fn a_bad_tool_is_refused_by_its_key() {
        for (tools, cause) in [
            ("{name = 'a b', hang_up = true}", "`name`"),
            ("{name = 'a'}", "exactly one"),
            ("{name = 'a', hang_up = true, url = 'http://h'}", "exactly one"),
            ("{name = 'a', url = 'ftp://h'}", "`url`"),
            ("{name = 'a', url = 'http://h', timeout_ms = 0}", "`timeout_ms`"),
            ("{name = 'a', url = 'http://h', parameters = '{'}", "`parameters`"),
            ("{name = 'a', transfer_to = '+33 1<Dial>'}", "`transfer_to`"),
            ("{name = 'a', hang_up = true}, {name = 'a', hang_up = true}", "is taken"),
            ("{name = 'a', url = 'http://h', headers = {x = {env = 'CALLMEM_NO_SUCH_VARIABLE'}}}", "is not set"),
        ] {
            let settings = Settings::parse(&format!("[agents.a.conversation]\ntools = [{tools}]"));
            let error = settings.and_then(Settings::check).and_then(|it| it.check_secrets()).unwrap_err().to_string();
            assert!(error.contains("agents.a.conversation.tools") && error.contains(cause), "{error}");
        }
    }
}
