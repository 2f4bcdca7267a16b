//! Why the server cannot run.

use std::net::SocketAddr;

/// Why the server cannot run.
#[derive(Debug, thiserror::Error)]
pub enum ServerError {
    /// The address is taken, or is not this machine's.
    #[error("cannot listen on {0}: {1}")]
    Listen(SocketAddr, std::io::Error),
    /// There are no API keys, so anybody on the network could read and erase everything.
    #[error("refusing to listen on {0} without API keys: make one with `callmem keys create`, or pass --allow-keyless")]
    Keyless(SocketAddr),
    /// The certificate or its key cannot be used.
    #[error("cannot set up TLS: {0}")]
    Tls(String),
    /// The API keys could not be read from the store.
    #[error("cannot read the API keys: {0}")]
    Keys(#[from] crate::service::Error),
    /// The descriptors built into the binary are damaged.
    #[error("cannot set up reflection: {0}")]
    Reflection(#[from] tonic_reflection::server::Error),
}
