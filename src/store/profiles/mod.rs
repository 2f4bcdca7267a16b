//! What outlives a call: profiles, call records, the marks on their identifiers, and the feed of changes to them.

mod batch;
mod changes;
mod crm;
mod index;
mod marks;
mod profile;
mod records;
mod search;
mod webhooks;

pub use batch::BatchUpserted;
pub use changes::{Change, ChangeKind, Changes};
pub use crm::{Upsert, Upserted};
pub(super) use marks::{Mark, PROFILE_NOT_ON_HOLD, RECORD_NOT_ON_HOLD};
pub use records::RecordFilter;
pub use search::{DueFollowUp, Found};

use crate::profile::Profile;

pub(super) fn ids(profiles: &[Profile]) -> Vec<String> {
    profiles.iter().map(|profile| profile.id.clone()).collect()
}
