//! The checks on the model's part of a call's record.

use jiff::civil::Date;
use serde::Deserialize;
use serde_json::Value;

use super::operations::{is_question, items};
use crate::llm::jobs::grounding::{ENTRY_CHARACTERS_MAX, Evidence};
use crate::llm::jobs::{JobError, Satisfaction};
use crate::profile::{Closure, OpenItem, Outcome};
use crate::review::Review;
use crate::speech::Source;

/// A due date further off than this is a slip of the model's.
const DUE_YEARS_MAX: i16 = 3;

/// What the model hands over to the caller's next call.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Handover {
    pub reason: Option<String>,
    pub decisions: Vec<String>,
    /// Only those that are still open.
    pub follow_ups: Vec<Promise>,
    pub appointments: Vec<Promise>,
    /// What the call closed among the items that were open before it. `None` if the model did not say.
    pub closures: Option<Vec<Closure>>,
    pub satisfaction: Satisfaction,
}

#[derive(Deserialize)]
struct Closed {
    id: usize,
    #[serde(rename = "as")]
    outcome: Outcome,
    line: u32,
}

/// Something that is still to happen after the call.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Promise {
    pub text: String,
    pub by: Source,
    pub due: Option<Date>,
}

pub fn read(reply: &Value, mut evidence: Evidence, review: &Review, open: &[OpenItem]) -> Result<Handover, JobError> {
    let today = review.date;
    let (Some(reason), true, Some(follow_ups)) =
        (reply["reason"].as_str(), reply["decisions"].is_array(), reply["follow_ups"].as_array())
    else {
        return Err(JobError::Schema);
    };
    let decisions: Vec<String> = items(&reply["decisions"]).collect();
    let follow_ups: Vec<_> = follow_ups.iter().filter_map(|item| promise(item, today)).collect();
    let appointments = items::<Value>(&reply["appointments"]).filter_map(|item| promise(&item, today));
    let appointments: Vec<_> = appointments.collect();
    // A due date is worked out, so its own follow-up may name it although nobody said it.
    let promises = || follow_ups.iter().chain(&appointments);
    promises().filter_map(|promise| promise.due).for_each(|due| evidence.add(&due.to_string()));
    let texts = decisions.iter().chain(promises().map(|promise| &promise.text));
    evidence.check_most(reason, &texts.cloned().collect::<Vec<_>>())?;

    let kept = |text: &str| {
        let is_note = text.chars().count() <= ENTRY_CHARACTERS_MAX && !is_question(text) && !evidence.is_off_task(text);
        is_note.then(|| evidence.redact(text)).flatten()
    };
    let checked = |it: Promise| Some(Promise { text: kept(&it.text)?, ..it });
    let closure = |Closed { id, outcome, line }| {
        review.line(line)?;
        Some(Closure { id: open.get(id)?.item.id.clone(), outcome })
    };
    // With no date it would never lapse, so it is a follow-up.
    let (appointments, undated): (Vec<_>, Vec<_>) = appointments.into_iter().partition(|it| it.due.is_some());
    Ok(Handover {
        reason: evidence.check(reason).is_ok().then(|| reason.trim().to_owned()),
        decisions: decisions.iter().filter_map(|text| kept(text)).collect(),
        follow_ups: follow_ups.into_iter().chain(undated).filter_map(checked).collect(),
        appointments: appointments.into_iter().filter_map(checked).collect(),
        closures: reply["closed"].is_array().then(|| items(&reply["closed"]).filter_map(closure).collect()),
        satisfaction: Satisfaction::deserialize(&reply["satisfaction"]).unwrap_or(Satisfaction::Unknown),
    })
}

fn promise(item: &Value, today: Date) -> Option<Promise> {
    let due = item["due"].as_str().and_then(|due| due.parse::<Date>().ok());
    Some(Promise {
        text: item["text"].as_str().or(item.as_str())?.to_owned(),
        by: if item["by"] == "caller" { Source::Caller } else { Source::Agent },
        due: due.filter(|due| *due >= today && due.year() - today.year() <= DUE_YEARS_MAX),
    })
}
