//! Anthropic's messages.

mod request;
mod response;

pub use request::render;
pub use response::Decoder;
