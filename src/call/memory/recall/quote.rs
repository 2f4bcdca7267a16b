//! Quotes the part of a passage that the prompt lacks.

use std::sync::Arc;

use super::index::{BARE_ANSWER_BYTES, PASSAGE_BYTES, Passage, tool_name};
use crate::call::block::{escape, one_line};
use crate::call::{Call, Role};
use crate::speech::{self, Fact, Outline};

/// How many of the latest messages are checked for repeating a passage.
const RECENT_MESSAGES: usize = 48;

/// A sentence with no more keywords than this, beside its values, only leads to another or comments on it.
const MINOR_KEYWORDS_MAX: usize = 2;

/// Stands for the sentences left out.
const ELLIPSIS: &str = "…";

pub struct Quoter<'a> {
    call: &'a Call,
    latest_caller: usize,
    /// The prompt's blocks, and the lines recalled so far.
    shown: String,
    /// The keywords of each of their lines.
    lines: Vec<Arc<[u32]>>,
    recent: Vec<Arc<Outline>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Sentence {
    Lacking,
    /// It is quoted only beside a sentence that is lacking.
    Minor,
    /// The prompt shows it, or it gives a value that no longer stands.
    Omitted,
}

impl<'a> Quoter<'a> {
    /// `lines` are the keywords of each line of `blocks`.
    pub fn new(call: &'a Call, blocks: &[&str], lines: Vec<Arc<[u32]>>, latest_caller: usize) -> Self {
        let first = call.compactions.current().evicted.max(latest_caller.saturating_sub(RECENT_MESSAGES));
        let is_speech =
            |index: &usize| call.history[*index].message.role != Role::Tool && call.history[*index].was_heard();
        let recent = (first..latest_caller).filter(is_speech).map(|index| call.history.outline(index)).collect();
        Self { call, latest_caller, shown: blocks.join("\n") + "\n", lines, recent }
    }

    /// Counts this text as part of the prompt.
    pub fn add_shown(&mut self, text: &str) {
        self.shown.extend([text, "\n"]);
        self.lines.extend(text.lines().map(|line| speech::keywords(line, &self.call.setting.locale).into()));
    }

    /// The passage's line, unless the prompt has all that it says.
    pub fn quote(&self, passage: &Passage) -> Option<String> {
        let (history, wording, index) = (&self.call.history, self.call.wording, passage.message as usize);
        let (stored, text) = (&history[index], passage.text(history));
        if stored.message.role == Role::Tool {
            let is_shown = self.shows(text, &speech::keywords(text, &self.call.setting.locale));
            return (!is_shown).then(|| format!("{}: {text}", tool_name(history, stored)));
        }
        if index >= self.call.compactions.current().evicted || index == self.latest_caller {
            return None;
        }
        let words = match history.question_before(index).filter(|_| text.len() < BARE_ANSWER_BYTES) {
            Some((question, _)) => {
                self.answer(&question[..question.floor_char_boundary(PASSAGE_BYTES)], text, index)?
            }
            None => self.lacking_sentences(text, index)?,
        };
        Some(format!("{}: {words}", if stored.is_caller() { &wording.caller } else { &wording.agent }))
    }

    fn answer(&self, question: &str, answer: &str, index: usize) -> Option<String> {
        let both = format!("({question}) {answer}");
        let keywords = speech::keywords(&both, &self.call.setting.locale);
        (self.judge(&both, &keywords, &self.values(index)) == Sentence::Lacking).then_some(both)
    }

    fn lacking_sentences(&self, text: &str, index: usize) -> Option<String> {
        let (outline, values) = (Outline::new(text, &self.call.setting.locale), self.values(index));
        let judge = |span: std::ops::Range<usize>| {
            let sentence = text.get(span.clone()).unwrap_or_default();
            (self.judge(sentence, outline.keywords_in(span), &values), sentence)
        };
        let judged: Vec<_> = outline.sentences().map(judge).collect();
        judged.iter().find(|(verdict, _)| *verdict == Sentence::Lacking)?;
        if judged.iter().all(|(verdict, _)| *verdict != Sentence::Omitted) {
            return Some(text.to_owned());
        }
        let kept = |(verdict, sentence)| if verdict == Sentence::Omitted { ELLIPSIS } else { sentence };
        let mut parts: Vec<_> = judged.into_iter().map(kept).collect();
        parts.dedup();
        Some(parts.join(" "))
    }

    /// The facts that were read from a message's words, standing or not.
    fn values(&self, index: usize) -> Vec<&'a Fact> {
        let is_value =
            |fact: &&Fact| fact.message == Some(index as u32) && !fact.kind.is_statement() && !fact.said.is_empty();
        self.call.all_facts().map(AsRef::as_ref).filter(is_value).collect()
    }

    fn judge(&self, sentence: &str, keywords: &[u32], values: &[&Fact]) -> Sentence {
        let given: Vec<_> = values.iter().filter(|fact| sentence.contains(&fact.said)).collect();
        if !given.is_empty() && given.iter().all(|fact| !fact.stands()) {
            return Sentence::Omitted;
        }
        let in_memory = given.iter().filter(|fact| self.shown.contains(&fact.value));
        let known: Vec<_> =
            in_memory.flat_map(|fact| speech::keywords(&fact.said, &self.call.setting.locale)).collect();
        let is_minor = keywords.iter().filter(|keyword| !known.contains(keyword)).count() <= MINOR_KEYWORDS_MAX;
        match (is_minor, self.shows(sentence, keywords)) {
            (true, _) if !known.is_empty() => Sentence::Minor,
            (_, false) => Sentence::Lacking,
            (true, true) => Sentence::Minor,
            (false, true) => Sentence::Omitted,
        }
    }

    /// Whether the prompt has this text, or one line with all of its keywords.
    fn shows(&self, text: &str, keywords: &[u32]) -> bool {
        let covers = |line: &[u32]| keywords.iter().all(|keyword| line.contains(keyword));
        let mut lines = self.lines.iter().map(AsRef::as_ref).chain(self.recent.iter().map(|it| it.keywords()));
        keywords.is_empty() || lines.any(covers) || self.shown.contains(&*escape(&one_line(text)))
    }
}
