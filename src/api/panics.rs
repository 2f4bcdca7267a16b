//! Stops a panic from affecting other requests, and keeps its message out of the logs.

use std::panic::AssertUnwindSafe;

use axum::response::Response;
use futures_util::FutureExt;
use tonic::Status;

use super::json;

/// Logs where a panic happened, in place of its message, which may quote what a caller said.
pub fn log_panics() {
    std::panic::set_hook(Box::new(|panic| {
        tracing::error!(location = panic.location().map(tracing::field::display), "a panic was contained");
    }));
}

/// Answers with an internal error if the request panics. Its connection, and every other request, carry on.
pub async fn contain(is_grpc: bool, request: impl Future<Output = Response>) -> Response {
    AssertUnwindSafe(request).catch_unwind().await.unwrap_or_else(|_| {
        let status = Status::internal("internal error: the request could not be processed");
        if is_grpc { status.into_http() } else { json::error(&status) }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_panic_is_an_internal_error_that_does_not_quote_it() {
        let failing = || async { panic!("Dupont") };
        let status = Status::from_header_map(contain(true, failing()).await.headers()).unwrap();
        assert_eq!((status.code(), status.message().contains("Dupont")), (tonic::Code::Internal, false));
        assert_eq!(contain(false, failing()).await.status(), 500);
    }
}
