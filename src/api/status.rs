//! The one mapping from the service's errors to gRPC statuses, and from those to HTTP.

use http::StatusCode;
use tonic::{Code, Status};

use crate::service::Error;
use crate::{call, store};

impl From<Error> for Status {
    fn from(error: Error) -> Self {
        let code = match &error {
            Error::Invalid { .. } => Code::InvalidArgument,
            Error::Call(call::Error::Full { .. }) | Error::TooManyCalls(_) => Code::ResourceExhausted,
            Error::Overloaded(_) => Code::ResourceExhausted,
            Error::Call(_) => Code::InvalidArgument,
            Error::UnknownCall | Error::UnknownAgent { .. } => Code::NotFound,
            Error::CallEnded => Code::FailedPrecondition,
            Error::CallIdTaken => Code::AlreadyExists,
            Error::Contended => Code::Aborted,
            Error::Store(error) => store_code(error),
            Error::Internal(_) => Code::Internal,
        };
        if code == Code::Internal {
            tracing::error!(%error, "a request failed");
        }
        Self::new(code, error.to_string())
    }
}

fn store_code(error: &store::Error) -> Code {
    use store::Error as E;
    match error {
        E::Unavailable(_) => Code::Unavailable,
        E::Busy | E::StaleEtag => Code::Aborted,
        E::Invalid(_) => Code::InvalidArgument,
        E::NotFound(_) => Code::NotFound,
        E::Ambiguous(_) | E::Conflict | E::Decided(_) | E::Erased | E::Restricted | E::LegalHold => {
            Code::FailedPrecondition
        }
        E::CustomerIdTaken => Code::AlreadyExists,
        E::CursorOutOfRange => Code::OutOfRange,
        E::Setup(_) | E::Internal(_) => Code::Internal,
    }
}

/// A code's name and HTTP status, as the Connect protocol has them.
pub fn in_http(code: Code) -> (&'static str, StatusCode) {
    match code {
        Code::Ok => ("ok", StatusCode::OK),
        Code::Cancelled => ("canceled", StatusCode::from_u16(499).unwrap_or(StatusCode::REQUEST_TIMEOUT)),
        Code::Unknown => ("unknown", StatusCode::INTERNAL_SERVER_ERROR),
        Code::InvalidArgument => ("invalid_argument", StatusCode::BAD_REQUEST),
        Code::DeadlineExceeded => ("deadline_exceeded", StatusCode::GATEWAY_TIMEOUT),
        Code::NotFound => ("not_found", StatusCode::NOT_FOUND),
        Code::AlreadyExists => ("already_exists", StatusCode::CONFLICT),
        Code::PermissionDenied => ("permission_denied", StatusCode::FORBIDDEN),
        Code::ResourceExhausted => ("resource_exhausted", StatusCode::TOO_MANY_REQUESTS),
        Code::FailedPrecondition => ("failed_precondition", StatusCode::BAD_REQUEST),
        Code::Aborted => ("aborted", StatusCode::CONFLICT),
        Code::OutOfRange => ("out_of_range", StatusCode::BAD_REQUEST),
        Code::Unimplemented => ("unimplemented", StatusCode::NOT_IMPLEMENTED),
        Code::Internal => ("internal", StatusCode::INTERNAL_SERVER_ERROR),
        Code::Unavailable => ("unavailable", StatusCode::SERVICE_UNAVAILABLE),
        Code::DataLoss => ("data_loss", StatusCode::INTERNAL_SERVER_ERROR),
        Code::Unauthenticated => ("unauthenticated", StatusCode::UNAUTHORIZED),
    }
}
