//! The one port: gRPC, the same RPCs as JSON, and plain HTTP. It decodes, authenticates and encodes, and decides
//! nothing.

mod auth;
mod browser;
mod calls;
mod console;
mod convert;
mod drain;
mod json;
mod panics;
mod platforms;
mod privacy;
mod profiles;
mod proxy;
mod respond;
mod server;
mod status;
mod tls;

pub use panics::log_panics;
pub use server::{Server, ServerError};

use crate::service::Service;

/// The RPCs of all three services.
#[derive(Clone)]
struct Api {
    service: Service,
    drain: drain::Drain,
}
