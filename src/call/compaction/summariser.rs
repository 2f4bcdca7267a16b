//! The built-in summariser. It only ever quotes, so it cannot invent, and it needs no model.

use std::ops::Range;
use std::sync::Arc;

use super::extract::{Extractor, Quote};
use crate::call::block::one_line;
use crate::call::history::{Action, History, StoredMessage};
use crate::call::memory::precedes;
use crate::call::memory::summary::lines;
use crate::call::wording::Wording;
use crate::call::{ActionStatus, Role};
use crate::speech::{self, Fact, Kind, Locale, Speaker};
use crate::summary::Summary;

/// A quoted question is cut at this size.
const SENTENCE_BYTES_MAX: usize = 240;

/// How many items each section of a brief keeps, apart from `information`.
const SECTION_ITEMS_MAX: usize = 6;

/// How many of the messages that an earlier summary passed over get another chance. It bounds a compaction's cost.
pub const RECONSIDERED_MAX: usize = 160;

/// What the name of its speaker adds to a quote.
const TOKENS_PER_LABEL: u32 = 4;

/// The messages to summarise, and their context.
pub struct Summariser<'a> {
    pub history: &'a History,
    /// The messages that `previous` does not cover.
    pub range: Range<usize>,
    pub previous: Option<&'a Summary>,
    /// The positions of the messages that `previous` quotes, if they are known.
    pub quoted: Option<&'a [usize]>,
    /// All the facts of the call, including those that no longer stand.
    pub facts: &'a [&'a Arc<Fact>],
    /// The reader also sees the memory block, so the summary does not repeat what it holds.
    pub with_memory: bool,
    pub locale: &'a Locale,
    pub wording: &'a Wording,
}

impl Summariser<'_> {
    /// The summary for a prompt, whose lines take `tokens_max` at most, and the positions of the messages it quotes.
    ///
    /// It is chosen afresh from the messages, so building on an earlier one loses nothing. A model's notes are kept.
    pub fn summarise(&self, tokens_max: u32) -> (Summary, Option<Vec<usize>>) {
        let actions = if self.with_memory { Vec::new() } else { self.actions() };
        if let Some(notes) = self.notes() {
            return (self.extend(notes.clone(), tokens_max), None);
        }
        let mut summary = Summary { status: self.wording.extracts.clone(), actions, ..Summary::default() };
        let mut quotes = self.extractor(true).choose(tokens_max.saturating_sub(self.cost(&summary)), 0);
        // The cost of a line is only known once it is written.
        loop {
            summary.information = exchanges(&quotes);
            let excess = self.cost(&summary).saturating_sub(tokens_max) as usize;
            let Some(last) = quotes.iter().map(|quote| quote.rank).max().filter(|_| excess > 0) else { break };
            quotes.retain(|quote| quote.rank + excess / 32 < last);
        }
        let mut quoted: Vec<_> =
            quotes.iter().flat_map(|quote| [quote.message.saturating_sub(1), quote.message]).collect();
        quoted.sort_unstable();
        quoted.dedup();
        (summary, Some(quoted))
    }

    /// The summary for a person, in sections.
    pub fn brief(&self, tokens_max: u32) -> Summary {
        let notes = self.notes().cloned().unwrap_or_default();
        let summary = Summary {
            reason: self.values(Kind::Reason).next().unwrap_or(notes.reason),
            information: notes.information,
            actions: self.actions(),
            decisions: latest(self.values(Kind::Decision).collect()),
            commitments: latest(self.values(Kind::Commitment).collect()),
            open_questions: self.open_questions(),
            status: self.status().clone(),
        };
        self.extend(summary, tokens_max)
    }

    /// The previous summary, unless it is made of extracts.
    fn notes(&self) -> Option<&Summary> {
        self.previous.filter(|previous| previous.status != self.wording.extracts)
    }

    fn extractor(&self, terse: bool) -> Extractor {
        let first = if self.notes().is_some() { self.range.start } else { 0 };
        let recent = self.quoted.map_or(first, |_| self.range.start.saturating_sub(RECONSIDERED_MAX).max(first));
        let older = self.quoted.unwrap_or_default().iter().copied().filter(|index| (first..recent).contains(index));
        let positions: Vec<_> = older.chain(recent..self.range.end).collect();
        Extractor::new(self.history, &positions, self.facts, self.with_memory, terse, self.locale)
    }

    /// Adds quotes, each under its speaker's name. They may take a quarter of the budget from older `information`.
    fn extend(&self, summary: Summary, tokens_max: u32) -> Summary {
        let mut summary = self.shorten(summary, tokens_max - tokens_max / 4);
        let mut extractor = self.extractor(false);
        let sections = [&summary.information, &summary.decisions, &summary.commitments];
        for text in sections.into_iter().flatten().chain([&summary.reason]) {
            extractor.cover(speech::keywords(text, self.locale));
        }
        let quotes =
            extractor.choose(tokens_max.saturating_sub(self.cost(&summary) + TOKENS_PER_LABEL), TOKENS_PER_LABEL);
        let labelled = |message: &[Quote]| format!("{}: {}", self.author(message[0].speaker), joined(message));
        summary.information.extend(quotes.chunk_by(|a, b| a.message == b.message).map(labelled));
        summary
    }

    /// Drops `information` until the summary fits: first the oldest quotes that were added to notes, then the rest.
    fn shorten(&self, mut summary: Summary, tokens_max: u32) -> Summary {
        let is_quote = |text: &String| {
            [&self.wording.caller, &self.wording.agent]
                .iter()
                .any(|name| text.strip_prefix(*name).is_some_and(|rest| rest.starts_with(':')))
        };
        while !summary.information.is_empty() && self.cost(&summary) > tokens_max {
            let at = summary.information.iter().position(is_quote).unwrap_or(summary.information.len() / 2);
            summary.information.remove(at);
        }
        summary
    }

    fn cost(&self, summary: &Summary) -> u32 {
        // The line that introduces extracts is only shown with some.
        let heading = if summary.information.is_empty() { crate::tokens::count(&summary.status) + 1 } else { 0 };
        heading + lines(summary, self.wording).iter().map(|line| line.tokens).sum::<u32>()
    }

    fn author(&self, speaker: Speaker) -> &str {
        if speaker == Speaker::Caller { &self.wording.caller } else { &self.wording.agent }
    }

    fn values(&self, kind: Kind) -> impl Iterator<Item = String> {
        self.facts
            .iter()
            .filter(move |fact| fact.kind == kind && fact.stands() && precedes(fact, self.range.end))
            .map(|fact| fact.value.clone())
    }

    fn actions(&self) -> Vec<String> {
        let covered = self.history.actions().iter().filter(|action| action.message < self.range.end);
        let done: Vec<_> = covered.filter(|action| action.status == ActionStatus::Done).collect();
        let describe =
            |action: &&Action| format!("{} {}", action.call.name, action.ids().join(" ")).trim_end().to_owned();
        done[done.len().saturating_sub(SECTION_ITEMS_MAX)..].iter().map(describe).collect()
    }

    /// The caller's unanswered questions, and the agent's question if it is the last message in the range.
    fn open_questions(&self) -> Vec<String> {
        let messages = self.history.messages();
        let unanswered = |index: &usize| {
            let mut until_next = messages[index + 1..].iter().take_while(|stored| !stored.is_caller());
            let answered = until_next.any(|stored| stored.message.role != Role::Tool && stored.was_heard());
            messages[*index].is_caller() && messages[*index].question && !answered
        };
        let callers =
            self.range.clone().filter(unanswered).map(|index| self.quote(&messages[index], messages[index].spoken()));
        let last = messages[self.range.clone()].last().filter(|stored| stored.was_heard());
        let agents = last.and_then(|stored| Some(self.quote(stored, stored.question_text()?)));
        latest(callers.chain(agents).collect())
    }

    fn status(&self) -> &String {
        let mut actions = self.history.actions().iter().filter(|action| action.message < self.range.end);
        let waiting = actions.any(|action| action.status == ActionStatus::Pending && self.history.is_in_effect(action));
        if waiting { &self.wording.awaiting_tool } else { &self.wording.in_progress }
    }

    fn quote(&self, stored: &StoredMessage, words: &str) -> String {
        let author = if stored.is_caller() { &self.wording.caller } else { &self.wording.agent };
        format!("{author}: {}", one_line(clip(words)))
    }
}

/// One line for the agent's words and the caller's that follow them. The caller's are in quotes.
fn exchanges(quotes: &[Quote]) -> Vec<String> {
    let written = |message: &[Quote]| match message[0].speaker {
        Speaker::Caller => format!("\"{}\"", joined(message)),
        Speaker::Agent => joined(message),
    };
    // A caller's words stand on the line of the agent's only if they answer them.
    let same_line =
        |a: &Quote, b: &Quote| a.message == b.message || (b.speaker == Speaker::Caller && a.message + 1 == b.message);
    let line = |line: &[Quote]| line.chunk_by(|a, b| a.message == b.message).map(written).collect::<Vec<_>>().join(" ");
    quotes.chunk_by(same_line).map(line).collect()
}

/// The quotes of one message, with an ellipsis where the caller's words were left out.
fn joined(quotes: &[Quote]) -> String {
    let mut text = String::new();
    for quote in quotes {
        text.push_str(match quote.speaker {
            _ if text.is_empty() => "",
            _ if text.ends_with('?') => " ",
            Speaker::Agent => ". ",
            Speaker::Caller if quote.continues => ", ",
            Speaker::Caller => "… ",
        });
        text.push_str(&quote.text);
    }
    text
}

fn clip(text: &str) -> &str {
    let start = &text[..text.floor_char_boundary(SENTENCE_BYTES_MAX)];
    // The cut must not fall inside a number, because part of a number reads as a different number.
    if start.len() < text.len() {
        start.trim_end_matches(|c: char| !c.is_alphabetic()).rsplit_once(' ').map_or(start, |cut| cut.0)
    } else {
        text
    }
}

fn latest(mut items: Vec<String>) -> Vec<String> {
    items.split_off(items.len().saturating_sub(SECTION_ITEMS_MAX))
}
