//! OpenAI's chat completions, which many other servers also speak.

mod request;
mod response;

pub use request::{messages, tools};
pub(super) use request::{render, shared_fields, tool_call};
pub(super) use response::Decoder;
