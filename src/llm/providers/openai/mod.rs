//! OpenAI's chat completions, which many other servers also speak.

mod request;
mod response;

pub use request::{messages, tools};
pub(super) use request::{shared_fields, tool_call};

use super::Protocol;

pub(super) const PROTOCOL: Protocol = Protocol {
    base_url: "https://api.openai.com/v1",
    path: |_| vec!["chat".into(), "completions".into()],
    query: &[],
    headers: &[],
    key_header: "authorization",
    key_prefix: "Bearer ",
    render: request::render,
    decoder: |_, _| Box::new(|| Box::new(response::Decoder::default())),
    token_margin: 0.0,
    takes_sampling: true,
    takes_openai_requests: true,
    gives_openai_replies: true,
};
