//! What is remembered between calls: who the caller is, what each call left, and how much the next one may see.
//!
//! Pure: no clock and no I/O. The store applies these rules inside its transactions.

mod change;
mod consent;
mod deletion;
mod ending;
mod erasure;
mod fields;
mod filing;
mod handover;
mod identity;
mod list;
mod matching;
mod matters;
mod names;
mod notice;
mod person;
mod policy;
mod readable;
mod recognition;
mod record;
mod render;
mod restate;
mod retention;
mod search;
#[cfg(test)]
mod tests;
mod update;
mod wording;

pub use change::ProposedChange;
pub use consent::{Consent, ConsentState, Objection};
pub(crate) use deletion::DeletedValue;
pub(crate) use ending::{CallEnd, ErasureDecision, MergeStep, StoredData};
pub(crate) use erasure::{AskedErasure, ErasureCause};
pub use erasure::{ErasureRequest, ErasureRequestState, ReviewReason};
pub use fields::StoredField;
pub use filing::{Filing, file};
pub(crate) use handover::{Conversation, OpenItem};
pub use identity::{Identity, InvalidField, RawIdentity};
pub use list::{Customers, ImportColumn, Listed, UnreadableLine, read_customers, read_list};
pub(crate) use matching::{belongs_in_export, count_people, identifiers_conflict, narrow_to_id};
pub(crate) use matters::group as group_by_matter;
pub use notice::{Notice, Spoken, notice};
pub use person::Profile;
pub use policy::{Policy, Recognition, Remember, SpokenErasure};
pub use readable::Controller;
pub(crate) use readable::ReadableExport;
pub use recognition::{Candidates, Direction, Disclosure, History, Recognised, recognise};
pub(crate) use record::record_id_of;
pub use record::{Action, ActionStatus, CallRecord, Closure, EndedCall, FollowUp, Outcome, Satisfaction};
pub(crate) use render::Briefing;
pub use render::{render, render_previous_call};
pub(crate) use restate::Restater;
pub(crate) use retention::Retention;
pub use search::RecordSearch;
pub use update::ProfileUpdate;
pub(crate) use wording::translate_label;
