//! The light model's jobs. Whatever it writes is checked first, and on an error the built-in rules serve.

mod editor;
mod grounding;
mod job;
mod single;
mod spoken;
mod vocabulary;

pub(crate) use editor::{Editor, Handover, Promise};
pub(crate) use grounding::is_farewell;
pub use job::JobError;
use serde::{Deserialize, Serialize};
pub use single::{Enrichment, Material, RecordDraft, draft_record, enrich, summarise};

/// How the caller felt at the end of a call.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Satisfaction {
    /// Pleased.
    Positive,
    /// Neither.
    Neutral,
    /// Displeased.
    Negative,
    /// The call does not show.
    Unknown,
}
