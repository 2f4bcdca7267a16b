//! The one port: gRPC, the same RPCs as JSON, and plain HTTP. It decodes, authenticates and encodes, and decides
//! nothing.

mod calls;
mod convert;
mod json;
mod privacy;
mod profiles;
mod server;
mod status;

use std::sync::Arc;

pub use server::{Server, ServerError};
use tonic::{Request, Status};

use crate::config::{self, Tenant};
use crate::service::Service;

/// The RPCs of all three services.
#[derive(Clone)]
struct Api {
    service: Service,
}

impl Api {
    /// The tenant that a request acts for, and its message.
    fn admit<T>(&self, request: Request<T>) -> Result<(Arc<Tenant>, T), Status> {
        let tenant =
            self.service.config().tenant(config::DEFAULT).ok_or_else(|| Status::unauthenticated("no tenant"))?;
        Ok((tenant.clone(), request.into_inner()))
    }
}
