//! The memory of a voice callbot: bounded prompts on every turn, a caller profile at hang-up, erasure on request.
//!
//! # Using the library
//!
//! The supported way in is [`service::Service`]. Start it with a [`config::Config`] and a [`store::Store`], and then
//! call its methods, or give it to [`api::Server`] to serve gRPC and HTTP. The other modules are public because the
//! service's requests and responses use their types, and because the `callmem` binary is built on them.
//!
//! # Compatibility
//!
//! A public item that has been released keeps working. If it is renamed or moved, its old path remains as an alias
//! that these pages do not show. What a release has stored opens in later ones.
//!
//! Public structs may gain fields, and public enums may gain variants. So build a struct with `..Default::default()`
//! or with its constructor, and give a `match` on an enum a wildcard arm.
//!
//! # Finding your way
//!
//! `docs/architecture.md` maps the modules and states the invariants.

pub mod api;
pub mod call;
pub mod chat;
mod compat;
pub mod config;
pub mod embedding;
mod heavy;
pub mod llm;
mod memo;
pub mod profile;
pub mod prompt;
pub mod proto;
pub mod replay;
mod request;
pub mod review;
pub mod service;
pub mod speech;
pub mod store;
mod strings;
pub mod summary;
pub mod telemetry;
pub mod text;
pub mod tokens;
mod versions;
