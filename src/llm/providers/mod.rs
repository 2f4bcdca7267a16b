//! Everything that differs from one provider's API to another.
//!
//! A provider that is compatible with one of these APIs needs no code, only a `[providers]` entry in the configuration.
//! To add an API:
//!
//! 1. Add a module here with a request renderer, a reply decoder and a [`Protocol`] constant. `gemini` has all three,
//!    and `mistral` reuses OpenAI's decoder. `client.rs` splits a reply into JSON chunks, from server-sent events or a
//!    whole body: any other framing goes there.
//! 2. Add a variant to [`Api`] in `settings.rs`, and its arm in [`Api::protocol`]. The compiler finds the other matches.
//! 3. Add it to `RequestFormat` in `call.proto` and in `api/convert/requests.rs`, and to the request formats in the
//!    clients' `call.py` and `call.ts`. Then run `scripts/generate-from-protos.py`.
//! 4. List its models in `catalogue.toml`, and its error texts in `failure.rs` if they are new.
//! 5. Give it a stand-in in `tests/it/support/providers`, and add it to `APIS` there, which most tests loop over.
//! 6. Describe it in `docs/models.md`.

mod anthropic;
mod gemini;
mod layout;
mod mistral;
pub mod openai;
mod reasoning;

use serde_json::Value;
use strum::IntoEnumIterator;

use super::options::{Effort, Options, fill_in};
use super::reply::Decode;
use super::settings::{Api, ProviderSettings};
use crate::prompt::Prompt;

/// Azure serves OpenAI's API, but takes a key in a header of its own.
pub(super) const AZURE_KEY_HEADER: &str = "api-key";

/// Makes a fresh decoder for each attempt at a request.
pub(super) type DecoderFactory = Box<dyn Fn() -> Box<dyn Decode> + Send + Sync>;

/// How to talk to one API.
pub(super) struct Protocol {
    /// The default base URL.
    pub base_url: &'static str,
    /// The path segments that follow the base URL, given the model's name.
    pub path: fn(&str) -> Vec<String>,
    /// The query parameters of every request.
    pub query: &'static [(&'static str, &'static str)],
    /// The headers of every request.
    pub headers: &'static [(&'static str, &'static str)],
    /// The header that carries the API key.
    pub key_header: &'static str,
    /// What goes before the key in that header.
    pub key_prefix: &'static str,
    /// Builds the request body.
    pub render: fn(&Prompt, &Options) -> Value,
    /// Prepares to decode the reply, given the request body and the model's name.
    pub decoder: fn(Value, String) -> DecoderFactory,
    /// The token margin of a model that is not in the catalogue, until one is learned.
    pub token_margin: f64,
    /// Whether a model that is not in the catalogue takes `temperature` and `top_p`.
    pub takes_sampling: bool,
    /// Whether a model that thinks takes them.
    pub samples_while_thinking: bool,
    /// Whether a model that thinks can be forced to call a tool.
    pub forces_while_thinking: bool,
    /// The efforts that a model outside the catalogue is taken to accept. `None` if any may do.
    pub efforts: Option<&'static [Effort]>,
    /// Where a request says how much to think.
    pub effort_paths: &'static [&'static [&'static str]],
    /// Where a chunk names the model that answers, as a JSON pointer.
    pub model_pointer: &'static str,
    /// Whether an OpenAI client's request can be forwarded unchanged.
    pub takes_openai_requests: bool,
    /// Whether its replies can be relayed unchanged to an OpenAI client.
    pub gives_openai_replies: bool,
}

impl Api {
    pub(super) fn protocol(self) -> &'static Protocol {
        match self {
            Self::Openai => &openai::PROTOCOL,
            Self::Anthropic => &anthropic::PROTOCOL,
            Self::Mistral => &mistral::PROTOCOL,
            Self::Gemini => &gemini::PROTOCOL,
        }
    }
}

/// The body of a request that `api` accepts. Gemini takes the model and the choice to stream in its URL instead.
pub fn render(api: Api, prompt: &Prompt, options: &Options) -> Value {
    let mut body = (api.protocol().render)(prompt, options);
    fill_in(&mut body, &options.model_fields);
    body
}

impl ProviderSettings {
    /// Whether the operator has configured an API key.
    pub fn has_key(&self) -> bool {
        let key_headers = || Api::iter().map(|api| api.protocol().key_header).chain([AZURE_KEY_HEADER]);
        let is_key = |name: &String| key_headers().any(|header| name.eq_ignore_ascii_case(header));
        self.api_key_env.is_some() || self.headers.keys().any(is_key)
    }
}
