//! Why the service refuses a request.

use crate::{call, profile, store};

/// The result of a request.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a request was refused. Each message names the field and the cause, and none holds personal data.
#[derive(Debug, Clone, thiserror::Error)]
pub enum Error {
    /// A field is invalid.
    #[error("{field}: {cause}")]
    Invalid {
        /// The field's path in the request.
        field: String,
        /// What is wrong with it.
        cause: String,
    },
    /// The call's engine refused the request.
    #[error(transparent)]
    Call(#[from] call::Error),
    /// The tenant has no call with this id.
    #[error("call_id: there is no such call; start it with StartCall")]
    UnknownCall,
    /// The call has ended.
    #[error("call_id: the call has ended")]
    CallEnded,
    /// The id belongs to a call with another caller.
    #[error("call_id: it already names a call with another caller")]
    CallIdTaken,
    /// The tenant has no agent of this name.
    #[error("agent: there is no such agent; there are: {known}")]
    UnknownAgent {
        /// The names of the agents that the tenant may use.
        known: String,
    },
    /// The replica has reached its limit of live calls.
    #[error("this replica has reached its limit of {0} live calls (limits.live_calls)")]
    TooManyCalls(usize),
    /// The replica is too busy, or the tenant is over one of its limits.
    #[error("{0}")]
    Overloaded(String),
    /// Other requests kept changing the call.
    #[error("call_id: the call is being changed from several replicas at once; try again")]
    Contended,
    /// The store refused the request, or could not be reached.
    #[error(transparent)]
    Store(#[from] store::Error),
    /// A bug in callmem, or damaged data.
    #[error("internal error: {0}")]
    Internal(&'static str),
}

impl Error {
    /// Makes the error for an invalid field.
    pub fn invalid(field: impl Into<String>, cause: impl ToString) -> Self {
        Self::Invalid { field: field.into(), cause: cause.to_string() }
    }

    /// Makes the error for a store that did not answer before a deadline.
    pub(super) fn store_too_slow() -> Self {
        Self::Store(store::Error::Unavailable("it did not answer in time".to_owned()))
    }

    /// Makes the error for an invalid identifier in a request's `caller`.
    pub fn in_caller(error: profile::InvalidField) -> Self {
        let field = if error.field == "caller" { error.field.to_owned() } else { format!("caller.{}", error.field) };
        Self::invalid(field, error.cause)
    }
}
