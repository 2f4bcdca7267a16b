//! OpenAI's chat completions, which many other servers also speak.

mod request;
mod response;

pub(super) use request::{function_tool, shared_fields, tool_call};
pub use request::{messages, tools};

use super::Protocol;

pub(super) const PROTOCOL: Protocol = Protocol {
    base_url: "https://api.openai.com/v1",
    path: |_| vec!["chat".into(), "completions".into()],
    query: &[],
    headers: &[],
    key_header: "authorization",
    key_prefix: "Bearer ",
    render: request::render,
    decoder: |_, model| Box::new(move || Box::new(response::Decoder::new(&model))),
    token_margin: 0.0,
    takes_sampling: true,
    samples_while_thinking: false,
    forces_while_thinking: true,
    efforts: None,
    effort_paths: &[&["reasoning_effort"], &["reasoning"]],
    model_pointer: "/model",
    takes_openai_requests: true,
    gives_openai_replies: true,
};
