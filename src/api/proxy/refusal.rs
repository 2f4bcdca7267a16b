//! Errors in OpenAI's shape.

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
    status: StatusCode,
    pub body: Value,
    retry_after: Option<Duration>,
}

impl Refusal {
    fn new(status: StatusCode, message: &str) -> Self {
        let kind = if status.is_client_error() { "invalid_request_error" } else { "server_error" };
        let body = json!({ "error": { "message": message, "type": kind, "param": null, "code": null } });
        Self { status, body, retry_after: None }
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
        Self { status, body, retry_after: failure.as_upstream().and_then(|upstream| upstream.retry_after) }
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let retry_after = self.retry_after.map(|delay| [(header::RETRY_AFTER, delay.as_secs_f64().ceil().to_string())]);
        (self.status, retry_after, Json(self.body)).into_response()
    }
}
