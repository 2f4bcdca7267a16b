//! Applies a new configuration to a server that is running.

use anyhow::ensure;

use super::tls::{self, SharedAcceptor};
use crate::config::Settings;
use crate::service::Service;

/// A handle that reloads a [`Server`](super::Server).
#[derive(Clone)]
pub struct Reloader {
    pub(super) service: Service,
    pub(super) tls: SharedAcceptor,
}

impl Reloader {
    /// Replaces the agents, models, providers, tenants and TLS certificate. After an error nothing has changed.
    ///
    /// Live calls keep their agent's settings. This reads files, so it blocks.
    pub fn reload(&self, settings: Settings) -> anyhow::Result<()> {
        let acceptor = tls::acceptor(&settings.server)?;
        ensure!(
            acceptor.is_some() == self.tls.lock().is_some(),
            "server.tls_certificate: turning TLS on or off takes a restart"
        );
        self.service.reload(settings)?;
        *self.tls.lock() = acceptor;
        Ok(())
    }
}
