//! What the integration tests share.

pub mod database;

pub mod providers;

pub mod server;
