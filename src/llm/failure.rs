//! Why a model gave no reply, and what can be done about it.

use std::time::Duration;

use bytes::Bytes;
use http::{HeaderMap, StatusCode};
use serde_json::{Value, json};

use super::FinishReason;

/// Why a model gave no reply. Neither its message nor its debug form quotes the provider, who may quote the caller.
#[derive(Debug, Clone, thiserror::Error, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Failure {
    /// The provider sent an error.
    #[error("the provider answered with status {}", .0.status.as_u16())]
    Upstream(Box<Upstream>),
    /// A deadline passed.
    #[error("the provider exceeded `{0}_timeout_ms`")]
    Timeout(Deadline),
    /// The connection could not be made, or broke.
    #[error("the connection to the provider failed: {0}")]
    Connection(String),
    /// The reply is not one that the API defines.
    #[error("the provider's reply {0}")]
    Malformed(&'static str),
    /// The reply has nothing for the caller: it is blank, all thinking, a refusal, or a tool call that broke off.
    #[error("the model's reply is empty{}", empty_because(*.0))]
    EmptyReply(FinishReason),
    /// The provider is not being called for now.
    #[error("the provider's circuit breaker is open")]
    BreakerOpen,
    /// The request waited too long under callmem's own concurrency or rate limit.
    #[error("the provider's `{0}` is reached")]
    Limit(&'static str),
    /// The request cannot be sent to this model.
    #[error("{0}")]
    Unroutable(&'static str),
}

fn empty_because(reason: FinishReason) -> &'static str {
    match reason {
        FinishReason::Length => ": it reached the token limit first",
        FinishReason::ContentFilter => ": it was refused or withheld",
        FinishReason::Other => ": it broke off",
        FinishReason::Stop | FinishReason::ToolCalls => "",
    }
}

/// The stages of a request that have a time-out.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum Deadline {
    /// Making the connection.
    Connect,
    /// From the request to the first token.
    FirstToken,
    /// From one chunk to the next.
    Chunk,
    /// The whole reply.
    Total,
}

/// A provider's error, as it came.
#[derive(Clone)]
pub struct Upstream {
    /// The HTTP status. An error inside a stream gets the equivalent status.
    pub status: StatusCode,
    /// The body.
    pub body: Bytes,
    /// How long the provider asked us to wait before a retry.
    pub retry_after: Option<Duration>,
    /// What the error means.
    pub class: Class,
}

impl std::fmt::Debug for Upstream {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Upstream").field("status", &self.status).field("class", &self.class).finish()
    }
}

/// What a provider's error means.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Class {
    /// The same request may succeed in a moment.
    Transient,
    /// The prompt is larger than the window.
    Overflow,
    /// The request is at fault, and another model would not help.
    Request,
    /// The key, quota or model is not usable, so a retry would not help.
    Unavailable,
}

impl Failure {
    pub(super) fn upstream(status: StatusCode, headers: &HeaderMap, body: Bytes) -> Self {
        let text = String::from_utf8_lossy(&body).to_lowercase();
        let retry_after = header_delay(headers).or_else(|| body_delay(&body));
        let class = classify(status, headers, &text);
        Self::Upstream(Box::new(Upstream { status, body, retry_after, class }))
    }

    /// The error that a chunk reports after the status line said 200, if it reports one.
    pub(super) fn in_chunk(chunk: &Value) -> Option<Self> {
        let error = chunk.get("error").filter(|error| !error.is_null())?;
        let code =
            error["code"].as_u64().and_then(|code| u16::try_from(code).ok()).filter(|code| (400..600).contains(code));
        let code = code.unwrap_or(match error["type"].as_str() {
            Some("invalid_request_error") => 400,
            Some("rate_limit_error") => 429,
            _ => 502,
        });
        Some(Self::upstream(StatusCode::from_u16(code).ok()?, &HeaderMap::new(), chunk.to_string().into()))
    }

    pub(super) fn transport(error: reqwest::Error) -> Self {
        if error.is_timeout() {
            return Self::Timeout(Deadline::Connect);
        }
        // The URL is removed because it may hold a secret. The innermost cause is the most informative.
        let error = error.without_url();
        let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |cause| cause.source());
        Self::Connection(causes.last().map(ToString::to_string).unwrap_or_default())
    }

    /// The provider's error, if that is what this is.
    pub fn as_upstream(&self) -> Option<&Upstream> {
        if let Self::Upstream(upstream) = self { Some(upstream) } else { None }
    }

    pub(super) fn class(&self) -> Class {
        match self {
            Self::Upstream(upstream) => upstream.class,
            Self::Timeout(_) | Self::Connection(_) | Self::Malformed(_) | Self::EmptyReply(_) => Class::Transient,
            Self::BreakerOpen | Self::Limit(_) | Self::Unroutable(_) => Class::Unavailable,
        }
    }

    /// The status and body that report this failure to an OpenAI client.
    pub fn to_openai(&self) -> (StatusCode, Value) {
        let status = match self {
            Self::Upstream(upstream) if upstream.status.as_u16() >= 400 => upstream.status,
            Self::Upstream(_) | Self::Connection(_) | Self::Malformed(_) | Self::EmptyReply(_) => {
                StatusCode::BAD_GATEWAY
            }
            Self::Timeout(_) => StatusCode::GATEWAY_TIMEOUT,
            Self::BreakerOpen => StatusCode::SERVICE_UNAVAILABLE,
            Self::Limit(_) => StatusCode::TOO_MANY_REQUESTS,
            Self::Unroutable(_) => StatusCode::BAD_REQUEST,
        };
        let body: Value = self.as_upstream().and_then(|it| serde_json::from_slice(&it.body).ok()).unwrap_or_default();
        let error = body.get("error").unwrap_or(&body);
        let message = error["message"].as_str().or(error.as_str()).map_or_else(|| self.to_string(), str::to_owned);
        let usual_type = if status.is_client_error() { "invalid_request_error" } else { "server_error" };
        let code = match self.as_upstream() {
            Some(upstream) if upstream.class == Class::Overflow => Some("context_length_exceeded"),
            Some(_) => error["code"].as_str().or(error["status"].as_str()),
            None => Some(self.into()),
        };
        let kind = error["type"].as_str().unwrap_or(usual_type);
        (status, json!({ "error": { "message": message, "type": kind, "param": error["param"], "code": code } }))
    }
}

/// How OpenAI, vLLM, SGLang, llama.cpp, Anthropic, Mistral and Gemini say that a prompt is too long.
const OVERFLOW_MARKS: [&str; 9] = [
    "longer than the model's context length",
    "exceed context limit",
    "input tokens exceed the configured limit",
    "context_length_exceeded",
    "maximum context length",
    "exceed_context_size",
    "prompt is too long",
    "too large for model",
    "exceeds the maximum number of tokens",
];
/// How OpenAI and Gemini mark a 429 that waiting a moment does not cure.
const QUOTA_MARKS: [&str; 2] = ["insufficient_quota", "perday"];
/// How Anthropic and Gemini mark a 400 that is about the account and not the request.
const ACCOUNT_MARKS: [&str; 3] = ["credit balance", "usage limits", "api_key_invalid"];

fn classify(status: StatusCode, headers: &HeaderMap, body: &str) -> Class {
    let says = |marks: &[&str]| marks.iter().any(|mark| body.contains(mark));
    let should_retry = headers.get("x-should-retry").map(|value| value == "true");
    match (status.as_u16(), should_retry) {
        (400 | 413 | 422, _) if says(&OVERFLOW_MARKS) => Class::Overflow,
        (_, Some(true)) => Class::Transient,
        (400, _) if says(&ACCOUNT_MARKS) => Class::Unavailable,
        (400 | 413 | 422, _) => Class::Request,
        (429, _) if says(&QUOTA_MARKS) => Class::Unavailable,
        (408 | 409 | 429 | 500.., None) => Class::Transient,
        _ => Class::Unavailable,
    }
}

fn header_delay(headers: &HeaderMap) -> Option<Duration> {
    let header = |name: &str| headers.get(name)?.to_str().ok();
    let milliseconds = header("retry-after-ms").and_then(seconds).map(|delay| delay / 1000);
    milliseconds.or_else(|| header("retry-after").and_then(seconds)).or_else(|| {
        let date = jiff::fmt::rfc2822::parse(header("retry-after")?).ok()?.timestamp();
        Some(Duration::try_from(date.duration_since(jiff::Timestamp::now())).unwrap_or_default())
    })
}

/// Gemini's `RetryInfo`.
fn body_delay(body: &[u8]) -> Option<Duration> {
    let body: Value = serde_json::from_slice(body).ok()?;
    let delay = body["error"]["details"].as_array()?.iter().find_map(|detail| detail["retryDelay"].as_str())?;
    seconds(delay.strip_suffix('s')?)
}

fn seconds(text: &str) -> Option<Duration> {
    Duration::try_from_secs_f64(text.trim().parse().ok()?).ok()
}
