//! TLS to Postgres: how far the server is checked, and the client's own certificate.

use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{self, CryptoProvider, WebPkiSupportedAlgorithms};
use rustls::pki_types::pem::{self, PemObject};
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{ClientConfig, DigitallySignedStruct, InconsistentKeys, RootCertStore, SignatureScheme};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::store::{Error, Result};

/// What is checked of the server's certificate.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum ServerCheck {
    #[default]
    None,
    Chain,
    ChainAndName,
}

#[derive(Debug, Default)]
pub struct TlsOptions {
    pub check: ServerCheck,
    /// Without it, the system's roots are used.
    pub root_file: Option<String>,
    /// The files of the client's certificate and of its key.
    pub client_files: Option<(String, String)>,
}

impl TlsOptions {
    /// Reads the files.
    pub fn connector(&self) -> Result<MakeRustlsConnect> {
        #[allow(
            deprecated,
            reason = "ring has no post-quantum key exchange, but it is the provider that this crate builds"
        )]
        let provider = Arc::new(crypto::ring::default_provider());
        let verifier = Verifier {
            roots: (self.check != ServerCheck::None).then(|| roots(self.root_file.as_deref())).transpose()?,
            // Anybody can get a certificate from a public authority, so its chain alone proves nothing.
            checks_name: self.check == ServerCheck::ChainAndName || self.root_file.is_none(),
            algorithms: provider.signature_verification_algorithms,
        };
        let builder = ClientConfig::builder_with_provider(provider.clone()).with_safe_default_protocol_versions();
        let builder = builder.map_err(|error| Error::Setup(error.to_string()))?;
        let builder = builder.dangerous().with_custom_certificate_verifier(Arc::new(verifier));
        Ok(MakeRustlsConnect::new(match &self.client_files {
            Some((chain, key)) => builder.with_client_cert_resolver(Arc::new(identity(chain, key, &provider)?)),
            None => builder.with_no_client_auth(),
        }))
    }
}

fn roots(file: Option<&str>) -> Result<RootCertStore> {
    let certificates = match file {
        None => rustls_native_certs::load_native_certs().certs,
        Some(file) => certificates("sslrootcert", file)?,
    };
    let mut roots = RootCertStore::empty();
    match roots.add_parsable_certificates(certificates) {
        (0, _) => Err(Error::Setup("no root certificate was found: name a PEM file with sslrootcert".to_owned())),
        _ => Ok(roots),
    }
}

fn identity(chain_file: &str, key_file: &str, provider: &CryptoProvider) -> Result<SingleCertAndKey> {
    let key = PrivateKeyDer::from_pem_file(key_file);
    let key = key.map_err(|error| unreadable("sslkey", key_file, "unencrypted key", error))?;
    let key = provider.key_provider.load_private_key(key).map_err(|error| Error::Setup(format!("sslkey: {error}")))?;
    let identity = CertifiedKey::new(certificates("sslcert", chain_file)?, key);
    // Other errors are left to Postgres, which takes the version 1 certificates that rustls cannot parse.
    match identity.keys_match() {
        Err(rustls::Error::InconsistentKeys(InconsistentKeys::KeyMismatch)) => {
            Err(Error::Setup("sslkey does not go with sslcert".to_owned()))
        }
        _ => Ok(identity.into()),
    }
}

fn certificates(option: &str, file: &str) -> Result<Vec<CertificateDer<'static>>> {
    let found = CertificateDer::pem_file_iter(file).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let found = found.and_then(|found| if found.is_empty() { Err(pem::Error::NoItemsFound) } else { Ok(found) });
    found.map_err(|error| unreadable(option, file, "certificate", error))
}

/// The parser's own message is left out, because it may quote a line of a key.
fn unreadable(option: &str, file: &str, expected: &str, error: pem::Error) -> Error {
    Error::Setup(match error {
        pem::Error::Io(error) => format!("{option} {file} cannot be read: {error}"),
        _ => format!("{option} {file} holds no {expected} in PEM form"),
    })
}

/// Without roots it accepts any certificate, and checks only that the server holds its key.
#[derive(Debug)]
struct Verifier {
    roots: Option<RootCertStore>,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if let Some(roots) = &self.roots {
            let certificate = ParsedCertificate::try_from(certificate)?;
            verify_server_cert_signed_by_trust_anchor(&certificate, roots, intermediates, now, self.algorithms.all)?;
            if self.checks_name {
                verify_server_name(&certificate, name)?;
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
