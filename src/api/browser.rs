//! Refuses cross-site requests and DNS rebinding. On a server without keys, nothing else would stop a web page.

use std::net::IpAddr;

use http::request::Parts;
use http::uri::Authority;
use http::{Method, header};
use tonic::Status;

use crate::config::Server;

/// The content types, including none, that a page may post to another origin without a CORS preflight.
const SIMPLE_TYPES: [&str; 4] = ["", "text/plain", "application/x-www-form-urlencoded", "multipart/form-data"];

/// Domain suffixes that containers and clusters use, and that public DNS does not.
const PRIVATE_SUFFIXES: [&str; 3] = [".internal", ".svc", ".cluster.local"];

/// All the checks, for a request that has no key.
pub fn check_keyless(head: &Parts, server: &Server) -> Result<(), Status> {
    check_origin(head)?;
    // In DNS rebinding, a page points its own name at this address, and so passes the origin check.
    if authority(head).is_some_and(|authority| !is_ours(authority, server)) {
        return Err(Status::permission_denied(
            "host: without API keys only local names are served; make a key, or add it to server.keyless_hosts",
        ));
    }
    let media_type = text(head, "content-type").and_then(|value| value.split(';').next()).unwrap_or_default().trim();
    if head.method == Method::POST && SIMPLE_TYPES.iter().any(|simple| media_type.eq_ignore_ascii_case(simple)) {
        return Err(Status::invalid_argument("content-type: must be application/json"));
    }
    Ok(())
}

/// Refuses a request that a page of another origin made. A link that the visitor follows is allowed.
pub fn check_origin(head: &Parts) -> Result<(), Status> {
    let is_own = |origin: &str| {
        origin.split_once("://").zip(authority(head)).is_some_and(|((_, page), ours)| page.eq_ignore_ascii_case(ours))
    };
    let allowed = match text(head, "sec-fetch-site") {
        Some("same-origin" | "none") => true,
        Some(_) => head.method == Method::GET && text(head, "sec-fetch-dest") == Some("document"),
        None => !head.headers.contains_key(header::ORIGIN) || text(head, "origin").is_some_and(is_own),
    };
    allowed.then_some(()).ok_or_else(|| Status::permission_denied("origin: a page of another site may not call this"))
}

fn is_ours(authority: &str, server: &Server) -> bool {
    let Some(host) = host(authority) else { return false };
    let is_private = !host.contains('.') || PRIVATE_SUFFIXES.iter().any(|suffix| host.ends_with(suffix));
    host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
        || host == "localhost"
        || host.ends_with(".localhost")
        || (server.allow_keyless && is_private)
        || server.keyless_hosts.iter().any(|allowed| self::host(allowed).as_ref() == Some(&host))
}

fn host(authority: &str) -> Option<String> {
    Some(authority.trim().parse::<Authority>().ok()?.host().trim_end_matches('.').to_ascii_lowercase())
}

/// The host and port that the client asked for, on either version of HTTP.
fn authority(head: &Parts) -> Option<&str> {
    head.uri.authority().map(Authority::as_str).or_else(|| text(head, "host"))
}

/// A header that is not text reads as empty, which no check accepts.
fn text<'a>(head: &'a Parts, name: &str) -> Option<&'a str> {
    head.headers.get(name).map(|value| value.to_str().unwrap_or_default())
}
