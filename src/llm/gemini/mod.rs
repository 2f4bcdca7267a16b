//! Google's `generateContent`.

mod request;

pub use request::render;
