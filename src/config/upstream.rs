//! `serve --upstream-url` and `--light-model`: models without a configuration file.

use std::num::NonZeroU32;

use super::agent::{WINDOW_TOKENS_DEFAULT, WINDOW_TOKENS_RANGE};
use super::{DEFAULT, Settings};
use crate::llm::Api;
use crate::llm::settings::{ProviderSettings, catalogue};

/// The name of the provider, and of the model if the agent names none.
const NAME: &str = "upstream";

/// The name of the same server when the light model has a key of its own.
const LIGHT_PROVIDER: &str = "upstream-light";

/// The least window assumed for a light model that the catalogue lacks. It reads more than one prompt holds.
const LIGHT_WINDOW_TOKENS_MIN: u32 = 16_384;

impl Settings {
    /// Makes the OpenAI-compatible server at `url` the default agent's provider. Set the agent's window first.
    pub fn answer_from(&mut self, url: &str) {
        let provider = self.providers.entry(NAME.to_owned()).or_default();
        provider.api = Api::Openai;
        provider.base_url = Some(url.trim().trim_end_matches('/').to_owned());

        let agent = self.agent_mut(DEFAULT);
        let (is_named, window) = (agent.model.is_some(), agent.window_tokens.unwrap_or(WINDOW_TOKENS_DEFAULT));
        let name = agent.model.get_or_insert_with(|| NAME.to_owned()).clone();
        let model = self.models.entry(name).or_default();
        model.provider = Some(NAME.to_owned());
        if !is_named {
            model.upstream_name = Some(String::new());
            // The agent's own check reports a window that is out of range, with a clearer message.
            let window = if WINDOW_TOKENS_RANGE.contains(&window) { window } else { *WINDOW_TOKENS_RANGE.end() };
            model.window_tokens = NonZeroU32::new(window);
        }
    }

    /// Makes `name` the default agent's light model. Call it after [`Self::answer_from`].
    ///
    /// Unless the configuration gives the model a provider, the upstream serves it: with the key in the variable
    /// `key_env`, or else with that of the call's own requests.
    pub fn use_light_model(&mut self, name: &str, key_env: Option<&str>) {
        let (name, upstream) = (name.trim(), self.providers.get(NAME).cloned());
        let agent = self.agent_mut(DEFAULT);
        agent.light_model = Some(name.to_owned());
        let window =
            agent.window_tokens.unwrap_or(WINDOW_TOKENS_DEFAULT).saturating_mul(2).max(LIGHT_WINDOW_TOKENS_MIN);

        let model = self.models.entry(name.to_owned()).or_default();
        if !catalogue().contains_key(model.upstream_name.as_deref().unwrap_or(name)) {
            model.window_tokens = model.window_tokens.or(NonZeroU32::new(window));
        }
        if let Some(upstream) = upstream.filter(|_| model.provider.is_none() || key_env.is_some()) {
            model.provider = Some(key_env.map_or(NAME, |_| LIGHT_PROVIDER).to_owned());
            let own = key_env.map(|name| ProviderSettings { api_key_env: Some(name.to_owned()), ..upstream });
            self.providers.extend(own.map(|provider| (LIGHT_PROVIDER.to_owned(), provider)));
        }
    }
}
