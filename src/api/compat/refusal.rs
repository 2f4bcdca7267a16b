//! Errors, in OpenAI's shape and in Anthropic's.

use std::time::Duration;

use axum::Json;
use axum::response::{IntoResponse, Response};
use http::{StatusCode, header};
use serde_json::{Value, json};
use tonic::Status;

use crate::api::status;
use crate::llm::{Failure, InvalidOption};
use crate::service::Error;

pub struct Refusal {
    pub status: StatusCode,
    /// The error in OpenAI's shape.
    pub body: Box<Value>,
    retry_after: Option<Duration>,
}

impl Refusal {
    fn new(status: StatusCode, message: &str) -> Self {
        let kind = if status.is_client_error() { "invalid_request_error" } else { "server_error" };
        let body = json!({ "error": { "message": message, "type": kind, "param": null, "code": null } });
        Self { status, body: body.into(), retry_after: None }
    }

    /// A field of the request cannot be used.
    pub fn invalid(field: impl Into<String>, cause: impl ToString) -> Self {
        Error::invalid(field, cause).into()
    }

    /// The error that tells a client of the Responses API to send its whole history.
    pub fn previous_response_not_found(cause: impl std::fmt::Display) -> Self {
        let message = format!("previous_response_id: cannot be continued from, so send the whole history ({cause})");
        let refusal = Self::new(StatusCode::BAD_REQUEST, &message);
        refusal.with("param", "previous_response_id").with("code", "previous_response_not_found")
    }

    /// The same error, with a body in Anthropic's shape.
    pub fn for_anthropic(self) -> Self {
        let kind = match self.status.as_u16() {
            401 => "authentication_error",
            403 => "permission_error",
            404 => "not_found_error",
            429 => "rate_limit_error",
            504 => "timeout_error",
            503 | 529 => "overloaded_error",
            500.. => "api_error",
            _ => "invalid_request_error",
        };
        let body = json!({ "type": "error", "error": { "type": kind, "message": self.body["error"]["message"] } });
        Self { body: body.into(), ..self }
    }

    fn with(mut self, field: &str, value: &str) -> Self {
        self.body["error"][field] = value.into();
        self
    }
}

impl From<Status> for Refusal {
    fn from(status: Status) -> Self {
        let (code, http_status) = status::in_http(status.code());
        Self::new(http_status, status.message()).with("code", code)
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        match &error {
            Error::Invalid { field, .. } => Self::from(Status::from(error.clone())).with("param", field),
            _ => Status::from(error).into(),
        }
    }
}

impl From<InvalidOption> for Refusal {
    fn from(invalid: InvalidOption) -> Self {
        Self::new(StatusCode::BAD_REQUEST, &invalid.to_string()).with("param", invalid.field)
    }
}

impl From<Failure> for Refusal {
    fn from(failure: Failure) -> Self {
        let (status, body) = failure.to_openai();
        Self { status, body: body.into(), retry_after: failure.as_upstream().and_then(|upstream| upstream.retry_after) }
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let retry_after = self.retry_after.map(|delay| [(header::RETRY_AFTER, delay.as_secs_f64().ceil().to_string())]);
        (self.status, retry_after, Json(self.body)).into_response()
    }
}
