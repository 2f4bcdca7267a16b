//! The memory of a voice callbot: bounded prompts on every turn, a caller profile at hang-up, erasure on request.
//!
//! `docs/architecture.md` maps the modules and states the invariants.

pub mod api;
pub mod call;
pub mod chat;
mod compat;
pub mod config;
pub mod embedding;
pub mod llm;
mod memo;
pub mod profile;
pub mod prompt;
pub mod proto;
pub mod replay;
pub mod service;
mod similarity;
pub mod speech;
pub mod store;
pub mod summary;
pub mod telemetry;
pub mod text;
pub mod tokens;
