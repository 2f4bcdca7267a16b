//! Google's `generateContent`.

mod request;
mod response;

use super::Protocol;
use crate::llm::Effort;

pub(super) const PROTOCOL: Protocol = Protocol {
    base_url: "https://generativelanguage.googleapis.com/v1beta",
    path: |model| {
        let name = model.strip_prefix("models/").unwrap_or(model);
        vec!["models".into(), format!("{name}:streamGenerateContent")]
    },
    query: &[("alt", "sse")],
    headers: &[],
    key_header: "x-goog-api-key",
    key_prefix: "",
    render: request::render,
    decoder: |_, model| Box::new(move || Box::new(response::Decoder::new(&model))),
    token_margin: 0.35,
    takes_sampling: true,
    samples_while_thinking: true,
    forces_while_thinking: true,
    efforts: Some(&[Effort::Low, Effort::Medium, Effort::High]),
    effort_paths: &[&["generationConfig", "thinkingConfig"]],
    model_pointer: "/modelVersion",
    takes_openai_requests: false,
    gives_openai_replies: false,
};
