//! Runs calls, and serves profiles and privacy requests. This is the only layer that orchestrates the others, and it
//! knows no wire format.
//!
//! [`Service`] builds the parts below and forwards each request to one of them. Each part owns its state, and uses
//! only parts that come later in this list:
//!
//! - `completions` has a model answer a turn.
//! - `lifecycle` starts, updates and ends calls, and takes their turns.
//! - `jobs` runs the light model in the background.
//! - `profiles` and `privacy` serve what is stored about people.
//! - `calls` keeps live calls in memory, loads them, and writes their journals.
//! - `admission` refuses work when a tenant or the replica is over a limit.
//!
//! `conversation` is a client of [`Service`]: it runs the model's loop for platforms that only carry speech.

mod access;
mod admission;
mod agents;
mod breakers;
mod calls;
mod completions;
pub(crate) mod conversation;
mod error;
mod facade;
mod indexer;
mod jobs;
mod keys;
mod lifecycle;
mod privacy;
mod profiles;
mod related;
mod webhooks;

pub use admission::Traffic;
pub use calls::{AnsweredBy, CallChange, CallStatus, CallerContext, HistoryLoss, Inspection, Mismatch, NewCall};
pub use completions::{Answer, Conclusion, Generation, Question, ReplyRequest, ReplySource};
pub(crate) use completions::{Completion, Mode, Original, PassThrough};
pub use error::{Error, Result};
pub use facade::Service;
pub use keys::Keyring;
pub use lifecycle::{AnsweredTurn, CallReport, CallView, Hangup};
pub use privacy::{PrivacyService, UNREACHED_COPIES};
pub(crate) use profiles::NextCall;
pub use profiles::{ProfileService, ProfileWrite, SearchResults};

pub use crate::chat::relayed::Relayed;
pub use crate::compat::service::*;
