//! `POST /v1/messages`: Anthropic's Messages API.

mod decode;
mod encode;

pub use decode::decode;
