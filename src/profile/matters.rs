//! Which of a person's calls are about the same matter. This is worked out from the records whenever it is needed, so
//! nothing remains of a link when one of them is deleted.

use super::{CallRecord, record_id_of};
use crate::speech::matter::{Matter, is_a_matter};
use crate::speech::{Kind, Locale};

/// Calls whose reasons are alike are about one matter only if they are this close. A shared reference has no limit.
const ALIKE_DAYS_MAX: i64 = 45;

struct Call<'a> {
    record: &'a CallRecord,
    reason: Matter,
    /// Its references to a claim, an order and the like, each with its label.
    references: Vec<(&'a str, &'a str)>,
}

/// The matters that took several calls. The records of each are newest first, as they must be given.
pub(crate) fn group<'a>(records: &'a [CallRecord], locale: &Locale) -> Vec<Vec<&'a CallRecord>> {
    let read = |record: &'a CallRecord| {
        let identifiers = record.facts.iter().filter(|fact| fact.kind == Kind::Identifier);
        let labelled = identifiers.filter_map(|fact| Some((fact.label.as_deref()?, fact.value.as_str())));
        Call {
            record,
            reason: Matter::read(record.reason.as_deref().unwrap_or_default(), locale),
            references: labelled.filter(|(label, _)| is_a_matter(label)).collect(),
        }
    };
    let mut matters: Vec<Vec<Call<'a>>> = Vec::new();
    for call in records.iter().map(read) {
        // Two later calls that have nothing in common may both follow this one.
        let mut joined = vec![call];
        matters.retain_mut(|matter| {
            let contradicts = |later: &Call<'_>| joined.iter().any(|other| later.contradicts(other));
            let is_same = matter.iter().any(|later| later.follows(&joined[0])) && !matter.iter().any(contradicts);
            if is_same {
                joined.append(matter);
            }
            !is_same
        });
        matters.push(joined);
    }
    for matter in &mut matters {
        matter.sort_by_key(|call| records.iter().position(|record| std::ptr::eq(record, call.record)));
    }
    let records = matters.into_iter().map(|matter| matter.into_iter().map(|call| call.record).collect::<Vec<_>>());
    records.filter(|records| records.len() > 1).collect()
}

impl Call<'_> {
    fn gives(&self, reference: &str) -> bool {
        self.record.facts.iter().any(|fact| fact.value == reference)
    }

    fn shares_reference(&self, other: &Self) -> bool {
        self.references.iter().any(|(_, id)| other.gives(id)) || other.references.iter().any(|(_, id)| self.gives(id))
    }

    /// Whether the two name different claims, or different orders.
    fn contradicts(&self, other: &Self) -> bool {
        let has_label = |label: &str| other.references.iter().any(|(own, _)| *own == label);
        !self.shares_reference(other) && self.references.iter().any(|(label, _)| has_label(label))
    }

    fn follows(&self, earlier: &Self) -> bool {
        let (record, before) = (self.record, earlier.record);
        // A caller may report a promise kept in passing, in a call about something else.
        let moves_its_item = record
            .closures
            .iter()
            .any(|closure| record_id_of(&closure.id) == before.id && closure.outcome == super::Outcome::Replaced);
        let zone = jiff::tz::TimeZone::UTC;
        let days = before.day(&zone).duration_until(record.day(&zone)).as_hours() / 24;
        self.shares_reference(earlier)
            || moves_its_item
            || (days <= ALIKE_DAYS_MAX && self.reason.overlap(&earlier.reason) >= 2)
    }
}
