//! Calls in progress: their rows, their journals, and the identifiers that are linked to them.

mod journal;
mod lifecycle;
mod links;
mod row;

pub use journal::{Journal, Written};
pub use lifecycle::{IdleCall, NewCall, Reopened, Started};
pub use links::{IDENTIFIERS_MAX, Identified};
pub(super) use row::lock_name;
pub use row::{CallRow, CallState};
