//! TLS on the port, with HTTP/2 and HTTP/1.1 offered by ALPN.

use std::io;
use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use axum::serve::Listener;
use parking_lot::Mutex;
use rustls::ServerConfig;
use rustls::pki_types::pem::{self, PemObject};
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio::task::JoinSet;
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::server::TlsStream;
use tokio_util::either::Either;

use super::error::ServerError;
use crate::config;

const HANDSHAKE_DEADLINE: Duration = Duration::from_secs(5);

/// Beyond this, new connections wait in the system's queue.
const HANDSHAKES_MAX: usize = 1024;

/// The acceptor of new connections, which a reload replaces. `None` on a plain port.
pub type SharedAcceptor = Arc<Mutex<Option<TlsAcceptor>>>;

/// Reads the certificate and the key that the settings name, if they name any.
pub fn acceptor(server: &config::Server) -> Result<Option<TlsAcceptor>, ServerError> {
    let (chain_file, key_file) = match (&server.tls_certificate, &server.tls_key) {
        (Some(chain), Some(key)) => (chain, key),
        (None, None) => return Ok(None),
        _ => return Err(ServerError::Tls("give both a certificate and its key".to_owned())),
    };
    let chain = CertificateDer::pem_file_iter(chain_file).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let chain = chain.and_then(|chain| if chain.is_empty() { Err(pem::Error::NoItemsFound) } else { Ok(chain) });
    let chain = chain.map_err(|error| unreadable(chain_file, "certificate", error))?;
    let key = PrivateKeyDer::from_pem_file(key_file).map_err(|error| unreadable(key_file, "unencrypted key", error))?;

    #[allow(deprecated, reason = "ring is the provider that this crate builds")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let mut tls = ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, key))
        .map_err(|error| ServerError::Tls(format!("the key does not go with the certificate: {error}")))?;
    tls.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
    Ok(Some(Arc::new(tls).into()))
}

/// Describes a PEM error without the parser's own message, which may quote a line of the key.
fn unreadable(file: &Path, what: &str, error: pem::Error) -> ServerError {
    ServerError::Tls(match error {
        pem::Error::Io(error) => format!("{}: {error}", file.display()),
        _ => format!("{} holds no {what} in PEM form", file.display()),
    })
}

/// A listener that speaks TLS if it has an acceptor. A slow handshake holds up no other.
pub struct MaybeTls<L: Listener> {
    plain: L,
    acceptor: SharedAcceptor,
    handshakes: JoinSet<Option<(TlsStream<L::Io>, SocketAddr)>>,
}

impl<L: Listener> MaybeTls<L> {
    pub fn new(plain: L, acceptor: SharedAcceptor) -> Self {
        Self { plain, acceptor, handshakes: JoinSet::new() }
    }
}

impl<L: Listener<Addr = SocketAddr>> Listener for MaybeTls<L> {
    type Io = Either<L::Io, TlsStream<L::Io>>;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Self::Io, SocketAddr) {
        loop {
            tokio::select! {
                (stream, peer) = self.plain.accept(), if self.handshakes.len() < HANDSHAKES_MAX => {
                    let Some(acceptor) = self.acceptor.lock().clone() else { return (Either::Left(stream), peer) };
                    let handshake = timeout(HANDSHAKE_DEADLINE, acceptor.accept(stream));
                    self.handshakes.spawn(async move { Some((handshake.await.ok()?.ok()?, peer)) });
                }
                Some(done) = self.handshakes.join_next() => {
                    if let Ok(Some((stream, peer))) = done {
                        return (Either::Right(stream), peer);
                    }
                }
            }
        }
    }

    fn local_addr(&self) -> io::Result<SocketAddr> {
        self.plain.local_addr()
    }
}
