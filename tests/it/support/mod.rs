//! What the integration tests share.

pub mod database;

pub mod embeddings;

pub mod providers;

pub mod server;
