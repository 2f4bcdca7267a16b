//! Anthropic's messages.

mod request;

pub use request::render;
