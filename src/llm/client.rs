//! Sends one HTTP request to a provider, and reads its reply.

use std::collections::VecDeque;
use std::time::Duration;

use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderValue};
use reqwest::Url;
use serde_json::Value;

use super::providers::{AZURE_KEY_HEADER, DecoderFactory, render};
use super::reply::Decode;
use super::settings::{ProviderSettings, secret_header};
use super::{Api, Delta, Event, Failure, Options, sse};
use crate::prompt::Prompt;

const REPLY_BYTES_MAX: usize = 32 << 20;
const ERROR_BYTES_MAX: usize = 64 << 10;
const MODEL_NAME_BYTES_MAX: usize = 256;

/// A provider's address and credentials.
pub struct Client {
    api: Api,
    http: reqwest::Client,
    base_url: Url,
    headers: HeaderMap,
}

/// A rendered request, which can be sent again for a retry.
pub struct Outgoing {
    /// The name under which the model is asked.
    pub model: String,
    pub body: Bytes,
    /// Whether the client asked for a stream.
    pub stream: bool,
    relay: Relay,
    decoder: DecoderFactory,
}

/// Which chunks are passed on as they came.
#[derive(Clone, Copy, PartialEq)]
enum Relay {
    None,
    AllButUsage,
    All,
}

impl Outgoing {
    pub fn rendered(api: Api, prompt: &Prompt, mut options: Options) -> Self {
        let (stream, model) = (options.stream, options.model.clone());
        let protocol = api.protocol();
        // Replies that are not relayed are always streamed, so that there is one way to read them.
        options.stream |= !protocol.gives_openai_replies;
        let request = render(api, prompt, &options);
        let body = request.to_string().into();
        let relay = match protocol.gives_openai_replies {
            true if stream && !options.wants_usage_chunk() => Relay::AllButUsage,
            true => Relay::All,
            false => Relay::None,
        };
        let decoder = (protocol.decoder)(request, options.model);
        Self { model, body, stream, relay, decoder }
    }

    pub fn unchanged(body: Bytes, model: String, stream: bool) -> Self {
        Self {
            model,
            body,
            stream,
            relay: Relay::All,
            decoder: (Api::Openai.protocol().decoder)(Value::Null, String::new()),
        }
    }
}

impl Client {
    /// The error names the setting at fault, and never quotes a value.
    pub fn new(settings: &ProviderSettings, environment: &dyn Fn(&str) -> Option<String>) -> Result<Self, String> {
        let base_url = settings.base_url.as_deref().unwrap_or(settings.api.protocol().base_url);
        let base_url = Url::parse(base_url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let base_url = base_url.ok_or("`base_url` must be an http or https URL")?;
        let headers = headers(settings, &base_url, environment)?;
        let connect_timeout = Duration::from_millis(settings.connect_timeout_ms.get().into());
        let http = http_client(base_url.scheme() == "http").connect_timeout(connect_timeout);
        let http = http.build().map_err(|error| format!("no HTTP client could be made: {error:?}"))?;
        Ok(Self { api: settings.api, http, base_url, headers })
    }

    /// Sends the request, and returns once a successful reply has begun.
    pub async fn send(&self, outgoing: &Outgoing, api_key: Option<&str>) -> Result<Incoming, Failure> {
        let mut headers = self.headers.clone();
        if let Some(key) = api_key {
            set_key(&mut headers, self.api, &self.base_url, key)
                .ok_or(Failure::Unroutable("the API key cannot be sent in a header"))?;
        }
        let request = self.http.post(self.url(&outgoing.model)).headers(headers).body(outgoing.body.clone());
        let mut response = request.send().await.map_err(Failure::transport)?;
        if !response.status().is_success() {
            let mut body = Vec::new();
            while body.len() < ERROR_BYTES_MAX
                && let Ok(Some(bytes)) = response.chunk().await
            {
                body.extend_from_slice(&bytes);
            }
            return Err(Failure::upstream(response.status(), response.headers(), body.into()));
        }
        let content_type = response.headers().get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
        let is_stream = content_type.is_some_and(|value| value.to_ascii_lowercase().starts_with("text/event-stream"));
        Ok(Incoming {
            response,
            model: None,
            model_pointer: self.api.protocol().model_pointer,
            splitter: is_stream.then(sse::Splitter::default),
            whole_body: Vec::new(),
            chunks: VecDeque::new(),
            decoder: (outgoing.decoder)(),
            // A server that ignores `stream` sends a shape that the client does not expect.
            relay: if is_stream == outgoing.stream { outgoing.relay } else { Relay::None },
            bytes_read: 0,
            finished: false,
            closed: false,
        })
    }

    fn url(&self, model: &str) -> Url {
        let (protocol, mut url) = (self.api.protocol(), self.base_url.clone());
        let endpoint = (protocol.path)(model);
        // Azure's portal gives the whole endpoint, followed by a query.
        let is_whole = url.path().trim_end_matches('/').ends_with(&format!("/{}", endpoint.join("/")));
        if let Ok(mut path) = url.path_segments_mut() {
            path.pop_if_empty().extend(if is_whole { Vec::new() } else { endpoint });
        }
        for (name, value) in protocol.query {
            url.query_pairs_mut().append_pair(name, value);
        }
        url
    }
}

/// A builder for any HTTP client that sends a secret.
pub fn http_client(is_plain: bool) -> reqwest::ClientBuilder {
    // This only fails if a crypto provider is already installed, which is fine.
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but it is the provider this crate builds with")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    // A redirect would carry the key to wherever it points.
    let http = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none());
    // Plain HTTP is for a local server, and must work on a machine that has no root certificates.
    if is_plain { http.no_proxy().tls_certs_only([]) } else { http }
}

fn headers(
    settings: &ProviderSettings,
    url: &Url,
    environment: &dyn Fn(&str) -> Option<String>,
) -> Result<HeaderMap, String> {
    let mut headers = HeaderMap::new();
    headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    for (name, value) in settings.api.protocol().headers {
        headers.insert(*name, HeaderValue::from_static(value));
    }
    if let Some(name) = &settings.api_key_env {
        // The error does not quote the name, because an operator may have put the key itself there.
        let key = environment(name).filter(|value| !value.trim().is_empty());
        let key = key.ok_or("the environment variable that `api_key_env` names is not set")?;
        set_key(&mut headers, settings.api, url, &key).ok_or("the API key cannot be sent in a header")?;
    }
    for (name, setting) in &settings.headers {
        let (name, value) = setting.header(name, environment)?;
        headers.insert(name, value);
    }
    Ok(headers)
}

fn set_key(headers: &mut HeaderMap, api: Api, url: &Url, key: &str) -> Option<()> {
    let (protocol, key) = (api.protocol(), key.trim());
    // Azure takes an Entra ID token, which is a JWT, as a bearer token.
    let (name, prefix) = match api == Api::Openai && is_azure(url) && !key.starts_with("eyJ") {
        true => (AZURE_KEY_HEADER, ""),
        false => (protocol.key_header, protocol.key_prefix),
    };
    headers.insert(name, secret_header(&format!("{prefix}{key}"))?);
    Some(())
}

/// Behind a gateway with a name of its own, Azure is recognised by its query.
fn is_azure(url: &Url) -> bool {
    url.host_str().is_some_and(|host| host.ends_with(".openai.azure.com"))
        || url.query_pairs().any(|(name, _)| name == "api-version")
}

/// A model's name for telemetry. A client or a provider may make it any length.
pub fn short_name(model: &str) -> String {
    model[..model.floor_char_boundary(MODEL_NAME_BYTES_MAX)].to_owned()
}

/// A reply being read. Dropping it closes the connection.
pub struct Incoming {
    response: reqwest::Response,
    /// The name that the provider gives to the model that answers.
    pub model: Option<String>,
    model_pointer: &'static str,
    splitter: Option<sse::Splitter>,
    whole_body: Vec<u8>,
    chunks: VecDeque<String>,
    decoder: Box<dyn Decode>,
    relay: Relay,
    bytes_read: usize,
    finished: bool,
    closed: bool,
}

impl Incoming {
    pub fn headers(&self) -> &HeaderMap {
        self.response.headers()
    }

    /// The next event, or `None` after a reply that is complete. Nothing is lost if the wait is cancelled.
    pub async fn next(&mut self) -> Result<Option<Event>, Failure> {
        loop {
            match self.chunks.pop_front() {
                // Reading on to the end of the body lets the connection be used again.
                Some(chunk) if matches!(chunk.trim(), "" | "[DONE]") => {}
                Some(chunk) => return self.event(chunk).map(Some),
                None if !self.closed => self.read().await?,
                None if self.finished => return Ok(None),
                None => return Err(Failure::Malformed("ends before it is complete")),
            }
        }
    }

    async fn read(&mut self) -> Result<(), Failure> {
        let bytes = self.response.chunk().await.map_err(Failure::transport)?;
        self.closed = bytes.is_none();
        self.bytes_read += bytes.as_ref().map_or(0, Bytes::len);
        if self.bytes_read > REPLY_BYTES_MAX {
            return Err(Failure::Malformed("is larger than 32 MiB"));
        }
        match (&mut self.splitter, bytes) {
            (Some(splitter), Some(bytes)) => self.chunks.extend(splitter.push(&bytes)),
            (Some(splitter), None) => self.chunks.extend(splitter.finish()),
            (None, Some(bytes)) => self.whole_body.extend_from_slice(&bytes),
            (None, None) => self.chunks.push_back(String::from_utf8_lossy(&self.whole_body).into_owned()),
        }
        Ok(())
    }

    fn event(&mut self, raw: String) -> Result<Event, Failure> {
        let chunk: Value = serde_json::from_str(&raw).map_err(|_| Failure::Malformed("is not JSON"))?;
        if let Some(failure) = Failure::in_chunk(&chunk) {
            return Err(failure);
        }
        if self.model.is_none() {
            let name = chunk.pointer(self.model_pointer).and_then(Value::as_str);
            self.model = name.filter(|name| !name.is_empty()).map(short_name);
        }
        let deltas = self.decoder.decode(&chunk)?;
        self.finished |= deltas.iter().any(|delta| matches!(delta, Delta::Finish(_)));
        let only_usage = chunk["usage"].is_object() && chunk["choices"][0].is_null();
        let relayed = self.relay == Relay::All || (self.relay == Relay::AllButUsage && !only_usage);
        Ok(Event { deltas, raw: relayed.then_some(raw) })
    }
}
