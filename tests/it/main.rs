//! The integration tests, in one binary so that they link once.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, reason = "a helper fails its test by panicking")]

#[allow(dead_code, reason = "each test uses only some of the helpers")]
mod support;

mod store;

mod console;

mod llm;

mod proxy;

mod privacy;

mod released;

mod replay;

mod service;

mod embedding;

mod engine;

#[cfg(unix)]
mod faults;
mod platforms;
