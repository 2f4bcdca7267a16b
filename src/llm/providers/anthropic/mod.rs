//! Anthropic's messages.

mod request;
mod response;

use super::Protocol;
use crate::llm::Effort;

pub(super) const PROTOCOL: Protocol = Protocol {
    base_url: "https://api.anthropic.com/v1",
    path: |_| vec!["messages".into()],
    query: &[],
    headers: &[("anthropic-version", "2023-06-01")],
    key_header: "x-api-key",
    key_prefix: "",
    render: request::render,
    decoder: |request, _| Box::new(move || Box::new(response::Decoder::new(&request))),
    token_margin: 0.7,
    takes_sampling: false,
    samples_while_thinking: false,
    forces_while_thinking: false,
    efforts: Some(&[Effort::None, Effort::Low, Effort::Medium, Effort::High]),
    effort_paths: &[&["thinking"], &["output_config", "effort"]],
    model_pointer: "/message/model",
    takes_openai_requests: false,
    gives_openai_replies: false,
};
