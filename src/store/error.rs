//! Why a store operation failed.

use crate::profile::{ErasureRequestState, InvalidField};

/// The result of a store operation.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a store operation failed. No message holds personal data or a secret.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The database is out of reach, too slow or full. A write may or may not have been committed.
    #[error("the store is unavailable: {0}")]
    Unavailable(String),
    /// The transaction kept conflicting with others, and nothing was written.
    #[error("the store is busy with the same caller")]
    Busy,
    /// The input cannot be used.
    #[error(transparent)]
    Invalid(#[from] InvalidField),
    /// The thing named does not exist.
    #[error("the {0} was not found")]
    NotFound(&'static str),
    /// The identifiers match this many people, and the request must name one.
    #[error("{0} profiles match: name one by its profile id or customer id")]
    Ambiguous(usize),
    /// The id is one person's, and the number or address another's.
    #[error("the id is one person's and the number or address another's: correct one, or give only one")]
    Conflict,
    /// The erasure request was already decided the other way.
    #[error("the erasure request was already {0}")]
    Decided(ErasureRequestState),
    /// The profile has changed since it was read.
    #[error("the etag is stale: read the profile again")]
    StaleEtag,
    /// Another profile has the customer id.
    #[error("another profile has this customer id: merge the two")]
    CustomerIdTaken,
    /// The write would bring back a person who was erased.
    #[error("this person was erased, and can be written again only once they consent")]
    Erased,
    /// The person's data may not be changed.
    #[error("processing of this person's data is restricted")]
    Restricted,
    /// The person's data may not be deleted.
    #[error("this person's data is under a legal hold: lift the hold, or restrict the data instead")]
    LegalHold,
    /// Changes after the cursor are no longer kept, or the database was restored to before it.
    #[error("the cursor is out of range: list the profiles again, and follow the changes from an empty cursor")]
    CursorOutOfRange,
    /// The URL, directory, schema or hash key is wrong, and an operator must act.
    #[error("{0}")]
    Setup(String),
    /// A bug in callmem, or damaged data.
    #[error("the store failed: {0}")]
    Internal(String),
}

impl Error {
    /// Whether the same request may succeed later.
    pub fn is_unavailable(&self) -> bool {
        matches!(self, Self::Unavailable(_) | Self::Busy)
    }

    pub(super) fn invalid(field: &'static str, cause: &'static str) -> Self {
        Self::Invalid(InvalidField { field, cause })
    }

    pub(super) fn damaged(what: &str) -> Self {
        Self::Internal(format!("a stored {what} cannot be read"))
    }
}
