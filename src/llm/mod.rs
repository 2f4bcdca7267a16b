//! The models: a request body for each provider's API, a [`Gateway`] that calls them, and the light model's jobs.

mod anthropic;
mod client;
mod failure;
mod gateway;
mod gemini;
pub mod jobs;
mod layout;
mod mistral;
pub mod openai;
mod options;
mod reasoning;
mod reply;
pub mod settings;
mod sse;

use serde_json::Value;

pub(crate) use client::http_client;
pub use failure::{Class, Deadline, Failure, Upstream};
pub use gateway::{
    Attempt, BreakerState, BreakerStore, Fitted, Gateway, Observer, Outcome, ReplyStream, Route, StoreResult,
    is_the_clients_fault,
};
pub use options::{InvalidOption, Options, ResponseFormat, ToolChoice};
pub use reply::{Delta, Event, FinishReason, Reply, Usage};
pub use settings::{Api, Model};

use crate::prompt::Prompt;

/// The body of a request that `api` accepts. Gemini takes the model and the choice to stream in its URL instead.
pub fn render(api: Api, prompt: &Prompt, options: &Options) -> Value {
    let mut body = match api {
        Api::Openai => openai::render(prompt, options),
        Api::Anthropic => anthropic::render(prompt, options),
        Api::Mistral => mistral::render(prompt, options),
        Api::Gemini => gemini::render(prompt, options),
    };
    options::fill_in(&mut body, &options.model_fields);
    body
}
