//! Serves gRPC, the same RPCs as JSON, and plain HTTP on one port.
//!
//! This layer decodes, authenticates and encodes. Every decision is left to the service.

mod addressing;
mod auth;
mod bounds;
mod browser;
mod calls;
mod compat;
mod connect;
mod console;
mod convert;
mod drain;
mod error;
mod json;
mod panics;
mod platforms;
mod privacy;
mod profiles;
mod reload;
mod respond;
mod server;
mod status;
mod tls;
mod websocket;

pub(crate) use bounds::CountingCodec;
pub use error::ServerError;
pub use panics::log_panics;
pub use reload::Reloader;
pub use server::Server;

use crate::service::Service;

/// The RPCs of all three services.
#[derive(Clone)]
struct Api {
    service: Service,
    drain: drain::Drain,
}
