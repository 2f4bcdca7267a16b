//! The memory of a voice callbot: bounded prompts on every turn, a caller profile at hang-up, erasure on request.
//!
//! `docs/architecture.md` maps the modules and states the invariants.

pub mod llm;

pub mod call;

pub mod prompt;

pub mod proto;

pub mod speech;

pub mod summary;

pub mod tokens;

pub mod profile;

pub mod store;
