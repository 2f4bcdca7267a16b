//! `/v1/responses`: OpenAI's Responses API, over HTTP and over a WebSocket.

mod decode;
mod encode;
mod input;
mod socket;

pub use decode::decode;
pub use socket::upgrade;
