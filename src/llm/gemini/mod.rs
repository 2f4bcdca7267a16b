//! Google's `generateContent`.

mod request;
mod response;

pub use request::render;
pub use response::Decoder;
