//! Reads `sslmode` and `sslrootcert` as libpq does, since the driver supports them only in part.
//!
//! `prefer` (the default) and `require` encrypt without checking the server. `verify-full`, `verify-ca` or a
//! root certificate check its chain and its name.

use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use tokio_postgres::Config;
use tokio_postgres::config::SslMode;
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::store::{Error, Result};

/// Reads a URL or a `key=value` string. Errors never repeat it, since it may hold a password.
pub fn configure(url: &str) -> Result<(Config, MakeRustlsConnect)> {
    let (url, mode) = take_parameter(url.trim(), "sslmode");
    let (url, root_file) = take_parameter(&url, "sslrootcert");
    let unreadable = "the database URL is not of the form postgres://user:password@host:port/database?option=value";
    let mut config: Config = url.parse().map_err(|_| Error::Setup(unreadable.to_owned()))?;
    let (mode, verify) = match mode.as_deref() {
        Some("disable") => (SslMode::Disable, false),
        None | Some("allow" | "prefer") => (SslMode::Prefer, false),
        Some("require") => (SslMode::Require, false),
        Some("verify-ca" | "verify-full") => (SslMode::Require, true),
        Some(_) => return Err(Error::Setup("sslmode must be disable, prefer, require or verify-full".to_owned())),
    };
    config.ssl_mode(mode);

    #[allow(
        deprecated,
        reason = "ring has no post-quantum key exchange, but it is the provider that this crate builds"
    )]
    let provider = Arc::new(crypto::ring::default_provider());
    let any_server = Arc::new(AnyServer(provider.signature_verification_algorithms));
    let builder = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
    let builder = builder.map_err(|error| Error::Setup(error.to_string()))?;
    let builder = if verify || root_file.is_some() {
        builder.with_root_certificates(roots(root_file.as_deref())?)
    } else {
        builder.dangerous().with_custom_certificate_verifier(any_server)
    };
    Ok((config, MakeRustlsConnect::new(builder.with_no_client_auth())))
}

fn roots(file: Option<&str>) -> Result<RootCertStore> {
    let certificates = match file {
        None | Some("system") => rustls_native_certs::load_native_certs().certs,
        Some(file) => CertificateDer::pem_file_iter(file)
            .and_then(Iterator::collect)
            .map_err(|error| Error::Setup(format!("sslrootcert {file} cannot be read: {error}")))?,
    };
    let mut roots = RootCertStore::empty();
    match roots.add_parsable_certificates(certificates) {
        (0, _) => Err(Error::Setup("no root certificate was found: name a PEM file with sslrootcert".to_owned())),
        _ => Ok(roots),
    }
}

/// The connection string without a parameter, and that parameter's value.
fn take_parameter(url: &str, name: &str) -> (String, Option<String>) {
    let (base, parameters, separator) = match url.rfind('?') {
        _ if !url.contains("://") => ("", url, " "),
        Some(mark) => (&url[..=mark], &url[mark + 1..], "&"),
        None => return (url.to_owned(), None),
    };
    let prefix = format!("{name}=");
    let (taken, kept): (Vec<_>, Vec<_>) = parameters.split(separator).partition(|pair| pair.starts_with(&prefix));
    let value = taken.last().and_then(|pair| pair.strip_prefix(&prefix)).map(|value| value.trim_matches('\''));
    let value = value.map(|value| percent_encoding::percent_decode_str(value).decode_utf8_lossy().into_owned());
    (format!("{base}{}", kept.join(separator)), value)
}

/// Accepts any certificate, and checks only that the server holds its key.
#[derive(Debug)]
struct AnyServer(WebPkiSupportedAlgorithms);

impl ServerCertVerifier for AnyServer {
    fn verify_server_cert(
        &self,
        _: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls12_signature(message, certificate, signature, &self.0)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls13_signature(message, certificate, signature, &self.0)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.supported_schemes()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_the_mode_from_urls_and_from_pairs() {
        for (url, mode) in [
            ("postgres://u@h/db", SslMode::Prefer),
            ("postgres://u@h/db?sslmode=require", SslMode::Require),
            ("postgres://u@h/db?application_name=a&sslmode=disable&connect_timeout=3", SslMode::Disable),
            ("host=h sslmode=require dbname=db", SslMode::Require),
        ] {
            let (config, _) = configure(url).unwrap();
            assert_eq!((config.get_ssl_mode(), config.get_dbname()), (mode, Some("db")), "{url}");
        }
    }

    #[test]
    fn a_bad_url_is_refused_without_its_password() {
        for tail in ["h:port/db", "h/db?sslmode=sure", "h/db?sslmode=verify-full&sslrootcert=%2Fno%2Ffile"] {
            let error = configure(&format!("postgres://u:hunter2@{tail}")).err().unwrap();
            assert!(matches!(&error, Error::Setup(message) if !message.contains("hunter2")), "{error}");
        }
    }
}
