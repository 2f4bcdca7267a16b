//! Reads a Postgres URL or `key=value` string, with the options and variables of libpq that the driver lacks.

use std::error::Error as _;

use percent_encoding::percent_decode_str;
use tokio_postgres::Config;
use tokio_postgres::config::{Host, SslMode, TargetSessionAttrs};

use super::tls::{ServerCheck, TlsOptions};
use crate::store::{Error, Result};

/// The options that are read here, and not by the driver.
const OWN_OPTIONS: [&str; 6] =
    ["sslmode", "sslrootcert", "sslcert", "sslkey", "target_session_attrs", "prepared_statements"];

type Options = Vec<(String, String)>;

/// An option in the string takes precedence over its variable. Errors never repeat a value, which may be a password.
pub fn parse(text: &str, environment: impl Fn(&str) -> Option<String>) -> Result<(Config, TlsOptions)> {
    let (rest, own) = split(text)?;
    let option = |name: &str| {
        let given = own.iter().rfind(|(key, _)| key == name).map(|(_, value)| value.clone());
        let variable = || environment(&format!("PG{}", name.replace('_', "").to_ascii_uppercase()));
        given.or_else(variable).filter(|value| !value.is_empty())
    };
    let mut config: Config = rest.parse().map_err(|error| refused_by_driver(&error))?;
    if let Some(password) = option("password").filter(|_| config.get_password().is_none_or(<[u8]>::is_empty)) {
        config.password(password);
    }
    config.target_session_attrs(match option("target_session_attrs").as_deref() {
        None | Some("any") => TargetSessionAttrs::Any,
        Some("read-write" | "primary") => TargetSessionAttrs::ReadWrite,
        Some("read-only") => TargetSessionAttrs::ReadOnly,
        Some(_) => return Err(setup("target_session_attrs must be any, primary or read-write: callmem has to write")),
    });

    let root_file = option("sslrootcert");
    let if_root_given = if root_file.is_some() { ServerCheck::Chain } else { ServerCheck::None };
    let (mode, check) = match option("sslmode").as_deref() {
        None if root_file.as_deref() == Some("system") => (SslMode::Require, ServerCheck::ChainAndName),
        Some("disable") => (SslMode::Disable, ServerCheck::None),
        None | Some("allow" | "prefer") => (SslMode::Prefer, if_root_given),
        Some("require") => (SslMode::Require, if_root_given),
        Some("verify-ca") => (SslMode::Require, ServerCheck::Chain),
        Some("verify-full") => (SslMode::Require, ServerCheck::ChainAndName),
        Some(_) => return Err(setup("sslmode must be disable, allow, prefer, require, verify-ca or verify-full")),
    };
    // Postgres offers no TLS on a Unix socket, so libpq ignores the mode there.
    let is_local = config.get_hostaddrs().is_empty() && !config.get_hosts().iter().any(|it| matches!(it, Host::Tcp(_)));
    if is_local || mode == SslMode::Disable {
        config.ssl_mode(SslMode::Disable);
        return Ok((config, TlsOptions::default()));
    }
    config.ssl_mode(mode);
    let client_files = match (option("sslcert"), option("sslkey")) {
        (Some(certificate), Some(key)) => Some((certificate, key)),
        (None, None) => None,
        _ => return Err(setup("give both sslcert and sslkey")),
    };
    Ok((config, TlsOptions { check, root_file: root_file.filter(|file| file != "system"), client_files }))
}

/// The option `prepared_statements`, if the string has it.
pub fn prepared_statements(text: &str) -> Result<Option<bool>> {
    let given = split(text)?.1.into_iter().rfind(|(key, _)| key == "prepared_statements");
    given.map(|(_, value)| value.parse().map_err(|_| setup("prepared_statements must be true or false"))).transpose()
}

fn split(text: &str) -> Result<(String, Options)> {
    match text.trim() {
        url if url.starts_with("postgres://") || url.starts_with("postgresql://") => Ok(split_url(url)),
        pairs => split_pairs(pairs).ok_or_else(unreadable),
    }
}

/// Takes our options out of a URL's query.
fn split_url(url: &str) -> (String, Options) {
    let Some((base, query)) = url.rsplit_once('?') else { return (url.to_owned(), Vec::new()) };
    let (mut own, mut kept) = (Vec::new(), Vec::new());
    for pair in query.split('&') {
        match pair.split_once('=').filter(|(key, _)| OWN_OPTIONS.contains(key)) {
            Some((key, value)) => {
                own.push((key.to_owned(), percent_decode_str(value).decode_utf8_lossy().into_owned()))
            }
            None => kept.push(pair),
        }
    }
    (format!("{base}?{}", kept.join("&")), own)
}

/// Takes our options out of `key=value key='quoted \' value'`.
fn split_pairs(mut text: &str) -> Option<(String, Options)> {
    let (mut own, mut kept) = (Vec::new(), String::new());
    while !text.is_empty() {
        let (key, after) = text.split_once('=')?;
        let quoted = after.trim_start().strip_prefix('\'');
        let (mut value, mut characters) = (String::new(), quoted.unwrap_or(after.trim_start()).chars());
        loop {
            match (characters.next(), quoted.is_some()) {
                (Some('\\'), _) => value.extend(characters.next()),
                (Some('\''), true) | (None, false) => break,
                (Some(space), false) if space.is_whitespace() => break,
                (Some(other), _) => value.push(other),
                (None, true) => return None,
            }
        }
        let rest = characters.as_str();
        match OWN_OPTIONS.contains(&key.trim()) {
            true => own.push((key.trim().to_owned(), value)),
            false => kept.extend([text.strip_suffix(rest)?, " "]),
        }
        text = rest.trim_start();
    }
    Some((kept, own))
}

/// Keeps the driver's message only if it does no more than name an option.
fn refused_by_driver(error: &tokio_postgres::Error) -> Error {
    let cause = error.source().map(ToString::to_string).unwrap_or_default();
    let name = cause.split_once("option `").and_then(|(_, name)| name.strip_suffix('`'));
    match name.is_some_and(|name| name.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_')) {
        true => Error::Setup(format!("the database URL cannot be used: {cause}")),
        false => unreadable(),
    }
}

fn unreadable() -> Error {
    setup("the database URL is not of the form postgres://user:password@host:port/database?option=value")
}

fn setup(cause: &str) -> Error {
    Error::Setup(cause.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse_with(text: &str, variables: &[(&str, &str)]) -> Result<(Config, TlsOptions)> {
        parse(text, |name| variables.iter().find(|(key, _)| *key == name).map(|(_, value)| (*value).to_owned()))
    }

    #[test]
    fn reads_the_mode_from_urls_and_from_pairs() {
        for (text, mode, check) in [
            ("postgres://u@h/db", SslMode::Prefer, ServerCheck::None),
            ("postgres://u@h/db?sslmode=require", SslMode::Require, ServerCheck::None),
            ("postgres://u@h/db?sslmode=require&sslrootcert=ca", SslMode::Require, ServerCheck::Chain),
            ("postgres://u@h/db?sslrootcert=system", SslMode::Require, ServerCheck::ChainAndName),
            ("postgres://u@h/db?options=a&sslmode=disable&connect_timeout=3", SslMode::Disable, ServerCheck::None),
            ("host=h sslmode = 'verify-ca' dbname=db", SslMode::Require, ServerCheck::Chain),
            #[cfg(unix)]
            ("host=/run/postgresql sslmode=verify-full dbname=db", SslMode::Disable, ServerCheck::None),
        ] {
            let (config, tls) = parse_with(text, &[]).unwrap();
            assert_eq!((config.get_ssl_mode(), tls.check, config.get_dbname()), (mode, check, Some("db")), "{text}");
        }
    }

    #[test]
    fn quoted_and_encoded_values_stay_whole() {
        let (config, tls) =
            parse_with(r"host=h password='a sslmode=b \' é' sslcert='/my files/c' sslkey=/100%25\ k", &[]).unwrap();
        assert_eq!(config.get_password(), Some("a sslmode=b ' é".as_bytes()));
        assert_eq!(tls.client_files, Some(("/my files/c".into(), "/100%25 k".into())));
        let (config, tls) = parse_with("postgres://u:a?b@h/db?sslrootcert=%2Fa+b", &[]).unwrap();
        assert_eq!((config.get_password(), tls.root_file.as_deref()), (Some(&b"a?b"[..]), Some("/a+b")));
    }

    #[test]
    fn variables_fill_in_what_the_string_lacks() {
        let variables = [("PGSSLMODE", "require"), ("PGPASSWORD", "outer"), ("PGTARGETSESSIONATTRS", "primary")];
        let (config, _) = parse_with("postgres://u@h/db", &variables).unwrap();
        assert_eq!((config.get_ssl_mode(), config.get_password()), (SslMode::Require, Some(&b"outer"[..])));
        assert_eq!(config.get_target_session_attrs(), TargetSessionAttrs::ReadWrite);
        let (config, _) = parse_with("postgres://u:inner@h/db?sslmode=disable", &variables).unwrap();
        assert_eq!((config.get_ssl_mode(), config.get_password()), (SslMode::Disable, Some(&b"inner"[..])));
    }

    #[test]
    fn a_refusal_names_the_option_and_not_the_password() {
        for (text, named) in [
            ("postgres://u:hunter2@h:port/db", "`port`"),
            ("postgres://u:hunter2@h/db?sslmode=sure", "sslmode"),
            ("postgres://u:hunter2@h/db?sslcrl=revoked", "`sslcrl`"),
            ("postgres://u:hunter2@h/db?sslcert=alone", "sslkey"),
            ("postgres://u:hunter2@h/db?target_session_attrs=standby", "target_session_attrs"),
            ("mysql://u:hunter2@h/db?a=b", "is not of the form"),
            ("host=h password='hunter2", "is not of the form"),
        ] {
            let message = parse_with(text, &[]).err().unwrap().to_string();
            assert!(message.contains(named) && !message.contains("hunter2"), "{text}: {message}");
        }
    }
}
