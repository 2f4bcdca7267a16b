//! The checks on the notes that replace a transcript.

use serde_json::Value;

use super::operations::items;
use super::request::Fault;
use crate::llm::jobs::JobError;
use crate::llm::jobs::grounding::Evidence;
use crate::summary::Summary;
use crate::{strings, tokens};

/// What a prompt adds around each entry, and around them all.
const ENTRY_TOKENS: u32 = 2;
const HEADINGS_TOKENS: u32 = 6;

/// Reads the notes of a reply. `whole` is all that the model was shown, and `covered` what the notes may stand for.
///
/// A value from a line that stays in the prompt is blanked like an invented one: that line may yet be amended or
/// masked, and the notes would outlive the change.
pub fn read(reply: &Value, whole: &Evidence, covered: &Evidence) -> Result<Summary, JobError> {
    let reason = reply["reason"].as_str().ok_or(JobError::Schema)?;
    // `information` is what a summary calls its notes, and a model may copy that from `earlier_summary`.
    let list = ["notes", "information"].map(|name| &reply[name]).into_iter().find(|list| list.is_array());
    let notes: Vec<String> = items(list.ok_or(JobError::Schema)?).collect();
    whole.check_most(reason, &notes)?;
    let kept = |entry: &str| (!whole.is_off_task(entry)).then(|| covered.redact(entry)).flatten();
    let summary = Summary {
        reason: kept(reason).unwrap_or_default(),
        information: notes.iter().filter_map(|entry| kept(entry)).collect(),
        ..Summary::default()
    };
    if summary == Summary::default() { Err(JobError::Ungrounded) } else { Ok(summary) }
}

/// What is wrong with notes that a second request could put right.
pub fn fault(notes: &Summary, earlier: Option<&Summary>, tokens_max: u32) -> Option<Fault> {
    if cost(notes) > tokens_max {
        return Some(Fault::TooLong);
    }
    let earlier = &earlier?.information;
    let is_carried = |old: &&String| notes.information.iter().any(|new| strings::share_most_words(old, new, 4));
    // Notes that nearly fill their budget had no room for more.
    let has_room = cost(notes) < tokens_max / 2;
    (has_room && 2 * earlier.iter().filter(is_carried).count() < earlier.len()).then_some(Fault::Forgetful)
}

/// Drops whole entries until the notes fit. The model was told to put the least important last.
pub fn trim(mut notes: Summary, tokens_max: u32) -> Result<Summary, JobError> {
    let mut left = tokens_max.checked_sub(HEADINGS_TOKENS + entry_cost(&notes.reason)).ok_or(JobError::TooLarge)?;
    let had_entries = !notes.information.is_empty();
    notes.information.retain(|entry| left.checked_sub(entry_cost(entry)).inspect(|rest| left = *rest).is_some());
    if had_entries && notes.information.is_empty() { Err(JobError::TooLarge) } else { Ok(notes) }
}

fn cost(notes: &Summary) -> u32 {
    HEADINGS_TOKENS + notes.information.iter().chain([&notes.reason]).map(|entry| entry_cost(entry)).sum::<u32>()
}

fn entry_cost(entry: &str) -> u32 {
    tokens::count(entry) + ENTRY_TOKENS
}
