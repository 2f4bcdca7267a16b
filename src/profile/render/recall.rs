//! Brings in an earlier call that the prompt does not show, once the caller refers to it.

use std::sync::Arc;

use super::writer::Writer;
use crate::profile::{CallRecord, names};
use crate::speech::Locale;
use crate::speech::matter::Matter;
use crate::tokens;

/// How many times one call recalls, and the most tokens of notes each time.
const RECALLS_MAX: usize = 3;
const RECALL_TOKENS_MAX: u32 = 90;

/// A caller's longer message is only read this far.
const MESSAGE_BYTES_MAX: usize = 2000;

/// The lines of earlier calls that may be recalled, and those that were.
#[derive(Debug, Clone, Default)]
pub(crate) struct Recall {
    calls: Arc<[EarlierCall]>,
    /// The places of the calls and of the lines that were recalled.
    taken: Vec<(usize, usize)>,
    recalled: Vec<String>,
}

#[derive(Debug)]
struct EarlierCall {
    record_id: String,
    /// The start of a line that recalls it.
    heading: String,
    month: i8,
    /// Each line, with those of its subjects that the prompt does not show.
    lines: Vec<(String, Matter)>,
}

impl Recall {
    pub(super) fn new(writer: &Writer<'_>, shown: &[String], hidden: Vec<(String, &CallRecord)>) -> Self {
        if hidden.is_empty() {
            return Self::default();
        }
        let known = Matter::read(&shown.join("\n"), writer.locale);
        let mut calls: Vec<EarlierCall> = Vec::new();
        for (line, record) in hidden {
            let mut matter = Matter::read(&line, writer.locale);
            matter.subjects.retain(|subject| !known.subjects.contains(subject));
            matter.topics.retain(|topic| !known.topics.contains(topic));
            let entry = (line.trim_start_matches("- ").to_owned(), matter);
            match calls.iter_mut().find(|call| call.record_id == record.id) {
                Some(call) => call.lines.push(entry),
                None => {
                    let day = writer.day(record);
                    let heading = writer.words.recalled.with(&[&writer.calendar.date_with_year(day), &""]);
                    calls.push(EarlierCall {
                        record_id: record.id.clone(),
                        heading,
                        month: day.month(),
                        lines: vec![entry],
                    });
                }
            }
        }
        Self { calls: calls.into(), ..Self::default() }
    }

    pub fn lines(&self) -> &[String] {
        &self.recalled
    }

    pub fn is_exhausted(&self) -> bool {
        self.calls.is_empty() || self.recalled.len() >= RECALLS_MAX
    }

    /// Reads a caller's message and the references that it gave. Returns whether that recalled a call.
    pub fn read(&mut self, text: &str, references: &[&str], locale: &Locale) -> bool {
        if self.is_exhausted() {
            return false;
        }
        let said = Matter::read(&text[..text.floor_char_boundary(MESSAGE_BYTES_MAX)], locale);
        let references: Vec<_> = references.iter().map(|id| names::squash(id)).filter(|id| id.len() >= 4).collect();
        let closeness = |(line, matter): &(String, Matter)| {
            let quotes = references.iter().any(|id| names::squash(line).contains(id));
            matter.overlap(&said) + if quotes { 3 } else { 0 }
        };
        let score = |(place, call): (usize, &EarlierCall)| {
            let best = call
                .lines
                .iter()
                .enumerate()
                .map(|(at, line)| (closeness(line), at))
                .max_by_key(|(score, _)| *score)?;
            let dated = usize::from(said.refers_to_earlier_call && said.months.contains(&call.month));
            Some((best.0 + dated + 2 * usize::from(said.refers_to_earlier_call), place, best.1))
        };
        // Of two calls that fit as well, the later one wins.
        let best = self.calls.iter().enumerate().rev().filter_map(score).max_by_key(|(score, ..)| *score);
        let Some((_, place, _)) = best.filter(|(score, place, at)| *score >= 3 && !self.taken.contains(&(*place, *at)))
        else {
            return false;
        };
        let call = &self.calls[place];
        let mut chosen: Vec<_> = (0..call.lines.len()).filter(|at| !self.taken.contains(&(place, *at))).collect();
        chosen.sort_by_key(|at| std::cmp::Reverse(closeness(&call.lines[*at])));
        let mut used = 0;
        chosen.retain(|at| {
            let is_first = used == 0;
            used += tokens::count(&call.lines[*at].0) + 1;
            is_first || used <= RECALL_TOKENS_MAX
        });
        chosen.sort_unstable();
        let lines: Vec<_> = chosen.iter().map(|at| call.lines[*at].0.as_str()).collect();
        self.recalled.push(format!("{}{}", call.heading, lines.join(" | ")));
        self.taken.extend(chosen.into_iter().map(|at| (place, at)));
        true
    }
}
