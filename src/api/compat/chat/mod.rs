//! `POST /v1/chat/completions`: OpenAI's chat completions.

mod decode;
mod encode;

pub use decode::decode;
