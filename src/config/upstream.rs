//! `serve --upstream-url`: an answering model without a configuration file.

use std::num::NonZeroU32;

use super::agent::{WINDOW_TOKENS_DEFAULT, WINDOW_TOKENS_RANGE};
use super::{DEFAULT, Settings};
use crate::llm::Api;

/// The name of the provider, and of the model if the agent names none.
const NAME: &str = "upstream";

impl Settings {
    /// Makes the OpenAI-compatible server at `url` the default agent's provider. Set the agent's window first.
    pub fn answer_from(&mut self, url: &str) {
        let url = url.trim().trim_end_matches('/');
        let provider = self.providers.entry(NAME.to_owned()).or_default();
        provider.api = Api::Openai;
        provider.base_url = Some(url.strip_suffix("/chat/completions").unwrap_or(url).to_owned());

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
}
