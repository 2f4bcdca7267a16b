//! Search over what has left the prompt, so that a detail comes back when the conversation returns to it.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::OnceLock;

use super::Role;
use super::block::Counted;
use super::history::{History, Kept};
use super::wording::Wording;
use crate::speech::{self, Locale};

/// A long message is indexed in passages of about this size.
const PASSAGE_BYTES: usize = 420;

/// How many passages of one message are indexed.
const PASSAGES_PER_MESSAGE_MAX: usize = 64;

/// A word in more passages than this tells nothing, and skipping it keeps a search's cost flat as the call grows.
const POSTINGS_MAX: usize = 48;

/// The weight of the agent's last words in the query, against the caller's.
const AGENT_WEIGHT: f32 = 0.35;

/// A passage must score this share of what one word found nowhere else is worth, unless the caller refers back.
const SCORE_MIN: f32 = 0.9;

/// How many of the most detailed passages are on hand for a caller who refers back in other words.
const RICHEST_MAX: usize = 16;

/// An inverted index of a call's first messages.
#[derive(Debug, Clone, Default)]
pub struct Index {
    /// Messages before this position are indexed.
    end: usize,
    passages: Vec<Passage>,
    /// A keyword and a passage that has it, in order.
    postings: Vec<(u32, u32)>,
    keywords_total: usize,
    richest: Vec<u32>,
}

#[derive(Debug, Clone)]
struct Passage {
    message: u32,
    span: Range<u32>,
    keywords: u32,
    /// The cost of its line, known once it has been wanted.
    tokens: OnceLock<u32>,
}

/// What to look for, and where.
pub struct Query<'a> {
    pub history: &'a History,
    pub locale: &'a Locale,
    pub wording: &'a Wording,
    /// The latest caller message.
    pub anchor: usize,
    /// Messages from this position on are still in the prompt, except for tool results, which are stubs there.
    pub evicted: usize,
}

impl Index {
    /// How many messages it covers.
    pub fn end(&self) -> usize {
        self.end
    }

    /// Indexes the messages up to `end`.
    pub fn extend(&mut self, history: &History, end: usize, locale: &Locale) {
        let mut question = None;
        for index in self.end.max(history.leading)..end {
            let kept = &history.messages[index];
            let is_tool = kept.message.role == Role::Tool;
            if kept.was_heard() && !kept.courtesy && !kept.message.role.is_operator() {
                // An answer is about what was asked, and a result about what was called.
                let topic = if is_tool {
                    tool_name(history, kept)
                } else {
                    question.filter(|_| kept.is_caller()).unwrap_or("")
                };
                let topic = speech::keywords(topic, locale);
                let spans =
                    if is_tool { data_spans(&kept.message.text) } else { speech_spans(&kept.message.text, locale) };
                for span in spans.into_iter().take(PASSAGES_PER_MESSAGE_MAX) {
                    self.add(index, span.clone(), speech::keywords(&kept.message.text[span], locale), &topic);
                }
            }
            question = last_question(kept, locale);
        }
        self.end = self.end.max(end);
        self.postings.sort();
        self.richest = self.richest_caller_passages(history);
    }

    fn add(&mut self, message: usize, span: Range<usize>, mut keywords: Vec<u32>, topic: &[u32]) {
        if keywords.is_empty() {
            return;
        }
        keywords.extend(topic);
        keywords.sort_unstable();
        keywords.dedup();
        let passage = self.passages.len() as u32;
        self.postings.extend(keywords.iter().map(|keyword| (*keyword, passage)));
        self.keywords_total += keywords.len();
        self.passages.push(Passage {
            message: message as u32,
            span: span.start as u32..span.end as u32,
            keywords: keywords.len() as u32,
            tokens: OnceLock::new(),
        });
    }

    /// The caller's passages with the most words that were said nowhere else.
    fn richest_caller_passages(&self, history: &History) -> Vec<u32> {
        let mut unique = vec![0_u32; self.passages.len()];
        for postings in self.postings.chunk_by(|a, b| a.0 == b.0) {
            if let [(_, passage)] = postings {
                unique[*passage as usize] += 1;
            }
        }
        let is_callers =
            |passage: &u32| history.messages[self.passages[*passage as usize].message as usize].is_caller();
        let mut richest: Vec<_> = (0..self.passages.len() as u32).filter(is_callers).collect();
        richest.sort_by_key(|passage| u32::MAX - unique[*passage as usize]);
        richest.truncate(RICHEST_MAX);
        richest
    }

    /// The lines of the best passages that fit in `tokens_max`, the best first, each with its place in the call.
    pub fn search(&self, query: &Query<'_>, tokens_max: u32) -> Vec<(u32, Counted)> {
        let refers_back = query.history.messages[query.anchor].refers_back;
        let mut ranked = self.rank(query);
        ranked.retain(|(_, score)| refers_back || *score >= SCORE_MIN * self.rarity(1));
        let mut wanted: Vec<_> = ranked.into_iter().map(|(passage, _)| passage).collect();
        if refers_back {
            let unmatched: Vec<_> = self.richest.iter().filter(|passage| !wanted.contains(passage)).collect();
            wanted.extend(unmatched);
        }

        let mut left = tokens_max;
        let mut lines = Vec::new();
        for position in wanted.into_iter().take(2 * RICHEST_MAX) {
            let passage = &self.passages[position as usize];
            let kept = &query.history.messages[passage.message as usize];
            let is_out = (passage.message as usize) < query.evicted || kept.message.role == Role::Tool;
            if !is_out
                || passage.message as usize == query.anchor
                || passage.tokens.get().is_some_and(|cost| *cost > left)
            {
                continue;
            }
            let text = Counted::line_text(&passage.quote(kept, query));
            let tokens = *passage.tokens.get_or_init(|| crate::tokens::count(&text));
            if tokens <= left {
                left -= tokens;
                lines.push((position, Counted { text: text.into(), tokens }));
            }
        }
        lines
    }

    /// BM25, each word counted once a passage.
    fn rank(&self, query: &Query<'_>) -> Vec<(u32, f32)> {
        if self.passages.is_empty() {
            return Vec::new();
        }
        let messages = &query.history.messages;
        let agent =
            query.anchor.checked_sub(1).map(|before| &messages[before]).filter(|kept| kept.message.role == Role::Agent);
        let mut weighted = Vec::new();
        for (kept, weight) in [(Some(&messages[query.anchor]), 1.0), (agent, AGENT_WEIGHT)] {
            let keywords = kept.map(|kept| speech::keywords(&kept.message.text, query.locale)).unwrap_or_default();
            weighted.extend(keywords.into_iter().map(|keyword| (keyword, weight)));
        }
        weighted.sort_by_key(|(keyword, _)| *keyword);
        weighted.dedup_by_key(|(keyword, _)| *keyword);

        let mut scores = HashMap::new();
        for (keyword, weight) in weighted {
            let from = &self.postings[self.postings.partition_point(|posting| posting.0 < keyword)..];
            let found = from.iter().take(POSTINGS_MAX + 1).take_while(|posting| posting.0 == keyword).count();
            if found <= POSTINGS_MAX {
                let worth = weight * self.rarity(found);
                from[..found].iter().for_each(|(_, passage)| *scores.entry(*passage).or_insert(0.0) += worth);
            }
        }
        let keywords_mean = self.keywords_total as f32 / self.passages.len() as f32;
        let normalised = |(passage, score): (u32, f32)| {
            let length = self.passages[passage as usize].keywords as f32 / keywords_mean;
            (passage, score / (0.8 + 0.2 * length))
        };
        let mut ranked: Vec<_> = scores.into_iter().map(normalised).collect();
        ranked.sort_unstable_by(|a, b| b.1.total_cmp(&a.1).then(b.0.cmp(&a.0)));
        ranked
    }

    fn rarity(&self, found: usize) -> f32 {
        (1.0 + (self.passages.len().saturating_sub(found) as f32 + 0.5) / (found as f32 + 0.5)).ln()
    }
}

impl Passage {
    fn quote(&self, kept: &Kept, query: &Query<'_>) -> String {
        let author = match kept.message.role {
            Role::Tool => tool_name(query.history, kept),
            Role::Caller => &query.wording.caller,
            _ => &query.wording.agent,
        };
        let words = kept.message.text.get(self.span.start as usize..self.span.end as usize).unwrap_or_default();
        format!("{author}: {words}")
    }
}

fn tool_name<'a>(history: &'a History, result: &Kept) -> &'a str {
    result.actions.first().map_or("", |action| &history.actions[*action].call.name)
}

/// The sentence in which an agent's message asks its question.
pub fn last_question<'a>(kept: &'a Kept, locale: &Locale) -> Option<&'a str> {
    let text = &*kept.message.text;
    if !kept.question || kept.message.role == Role::Caller {
        return None;
    }
    let sentences = speech::sentences(text, locale);
    let asking = sentences.iter().rfind(|span| text[(*span).clone()].ends_with('?')).or(sentences.last());
    asking.map(|span| &text[span.clone()])
}

/// Whole sentences, joined up to the size of a passage.
fn speech_spans(text: &str, locale: &Locale) -> Vec<Range<usize>> {
    if text.len() <= PASSAGE_BYTES {
        return std::iter::once(0..text.len()).collect();
    }
    let mut spans: Vec<Range<usize>> = Vec::new();
    for sentence in speech::sentences(text, locale) {
        match spans.last_mut() {
            Some(span) if sentence.end - span.start <= PASSAGE_BYTES => span.end = sentence.end,
            _ => spans.push(sentence),
        }
    }
    spans
}

/// Stretches of a tool's result that end where a record does, or failing that a field or a word.
fn data_spans(text: &str) -> Vec<Range<usize>> {
    let mut spans = Vec::new();
    let mut start = 0;
    while start < text.len() && spans.len() < PASSAGES_PER_MESSAGE_MAX {
        let limit = text.floor_char_boundary(start + PASSAGE_BYTES);
        let stretch = &text[start..limit];
        let after = |mark: &str| {
            stretch.rfind(mark).map(|at| start + at + mark.len()).filter(|end| end - start > PASSAGE_BYTES / 3)
        };
        let ends = ["}, {", "},{", "},", "\n", ". ", ",", " "]
            .into_iter()
            .find_map(|mark| Some(after(mark)? - usize::from(mark.ends_with('{'))));
        let end = ends.filter(|_| limit < text.len()).unwrap_or(limit);
        spans.push(start..end);
        start = end;
    }
    spans
}
