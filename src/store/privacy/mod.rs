//! A person's rights over their data: erasure, consent, restriction and export, and the logs that prove them.

mod access_log;
mod consent;
mod erasure;
mod export;
mod ledger;
mod person;
mod replay;
mod requests;

pub use access_log::Access;
pub use consent::{ConsentAction, ConsentOutcome};
pub use erasure::Preview;
pub use export::Export;
pub use ledger::Erasure;
use serde::{Deserialize, Serialize};

/// What to do when a number or address leads to several people.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Matches {
    /// Refuse with [`Error::Ambiguous`](super::Error::Ambiguous).
    #[default]
    One,
    /// Take them all.
    All,
}

impl Matches {
    /// What a request's `all_matches` asks for.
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

/// What an erasure reached. Unlike its counts, the ids stay out of the ledger.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Deleted {
    /// How much.
    pub counts: Counts,
    /// The profiles.
    pub profile_ids: Vec<String>,
    /// The calls, which a replica may hold in memory.
    pub call_ids: Vec<String>,
}
