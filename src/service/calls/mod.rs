//! Keeps live calls in memory, and in step with their journals in the store.
//!
//! A request locks its call in the [`CallCache`] and gives its change to the [`Committer`]. The committer uses the
//! [`Loader`] to read the call and the [`JournalWriter`] to write the change.

mod backlog;
mod cache;
mod caller;
mod committer;
mod history;
mod inspector;
mod job_handles;
mod journal_format;
mod journal_writer;
mod key;
mod live;
mod loader;
mod past_turn;
mod requests;
mod status;
mod store_health;
mod telemetry;
#[cfg(test)]
mod tests;
mod usage_log;

pub use cache::{CallCache, CallLock};
pub use caller::{AnsweredBy, CallerContext};
pub use committer::{Committer, WritePolicy};
pub use history::PreviousCall;
pub use inspector::{Inspection, Inspector, LiveCalls};
pub use job_handles::{Draft, DraftSlot};
pub use journal_writer::JournalWriter;
pub use key::{CallKey, check_id};
pub use live::LiveCall;
pub use loader::{IfIdle, Loader};
pub use past_turn::Mismatch;
pub use requests::{CallChange, NewCall};
pub use status::{CallStatus, HistoryLoss};
pub use telemetry::CallTelemetry;
