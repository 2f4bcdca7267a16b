//! A person's rights over their data: erasure, consent, restriction and export, and the logs that prove them.

mod access_log;
mod consent;
mod deletion;
mod erasure;
mod export;
mod ledger;
mod person;
mod replay;
mod requests;
mod retention;

pub use access_log::Access;
pub use consent::{ConsentAction, ConsentOutcome};
pub use erasure::Preview;
pub use export::Export;
pub use ledger::Erasure;
pub use retention::RetentionReport;
use serde::{Deserialize, Serialize};

/// What to do when a number or address leads to several people.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Matches {
    /// Refuse with [`Error::Ambiguous`](super::Error::Ambiguous).
    #[default]
    One,
    /// Apply the request to all of them.
    All,
}

impl Matches {
    /// Converts a request's `all_matches` field.
    pub fn all_if(all: bool) -> Self {
        if all { Self::All } else { Self::One }
    }
}

/// How much an erasure deleted.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counts {
    /// Profiles.
    pub profiles: usize,
    /// Call records, with a profile or without.
    pub records: usize,
    /// Live calls.
    pub live_calls: usize,
}

impl std::ops::AddAssign for Counts {
    fn add_assign(&mut self, other: Self) {
        self.profiles += other.profiles;
        self.records += other.records;
        self.live_calls += other.live_calls;
    }
}

/// What an erasure deleted. The ledger keeps the counts but not the ids.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Deleted {
    /// The counts.
    pub counts: Counts,
    /// The profiles.
    pub profile_ids: Vec<String>,
    /// The calls, which replicas must drop from their caches.
    pub call_ids: Vec<String>,
}
