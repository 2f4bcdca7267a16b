//! An inverted index of the messages that have left the prompt, in passages.

use std::ops::Range;

use crate::call::Role;
use crate::call::history::{History, StoredMessage};
use crate::call::memory::detail::details;
use crate::embedding::{Embedder, Vector};
use crate::speech::{self, Locale, Outline};

/// A long message is indexed in passages of about this size.
pub const PASSAGE_BYTES: usize = 420;

/// An answer shorter than this is recalled with its question.
pub const BARE_ANSWER_BYTES: usize = 40;

/// How many passages of one message are indexed.
const PASSAGES_PER_MESSAGE_MAX: usize = 64;

/// A word found in more passages than this is too common to be useful. Skipping it also bounds the cost of a search.
const POSTINGS_MAX: usize = 48;

/// How many passages one turn embeds. After a compaction or a reload, the next turns do the rest.
const EMBEDDED_PER_TURN_MAX: usize = 32;

/// Later passages are found by their words only. This bounds the memory of a call and the cost of a search.
const EMBEDDED_MAX: usize = 1024;

/// How many of the most detailed passages are offered when the caller refers back without repeating any keyword.
const RICHEST_MAX: usize = 6;

/// A keyword, and a passage that has it.
type Posting = (u32, u32);

/// An inverted index of a call's first messages.
#[derive(Debug, Clone, Default)]
pub struct Index {
    /// Messages before this position are indexed.
    end: usize,
    passages: Vec<Passage>,
    /// Sorted by keyword, then by passage.
    postings: Vec<Posting>,
    keywords_total: usize,
    richest: Vec<u32>,
    /// The meanings of the first passages. A tool's result has none.
    vectors: Vec<Option<Vector>>,
}

#[derive(Debug, Clone)]
pub struct Passage {
    pub message: u32,
    span: Range<u32>,
    pub keywords: u32,
    /// How informative it is regardless of the query. It is zero unless the caller said it.
    detail: f32,
    /// How many of its keywords no other passage has.
    unique: u32,
}

impl Passage {
    pub fn span(&self) -> Range<usize> {
        self.span.start as usize..self.span.end as usize
    }

    pub fn text<'a>(&self, history: &'a History) -> &'a str {
        history[self.message as usize].spoken().get(self.span()).unwrap_or_default()
    }
}

impl Index {
    /// How many messages it covers.
    pub fn end(&self) -> usize {
        self.end
    }

    pub fn passages(&self) -> &[Passage] {
        &self.passages
    }

    /// The positions of the caller's most detailed passages, best first.
    pub fn richest(&self) -> &[u32] {
        &self.richest
    }

    pub fn keywords_mean(&self) -> f32 {
        self.keywords_total as f32 / self.passages.len() as f32
    }

    /// The positions of the passages that have a keyword, or none if it is too common.
    pub fn having(&self, keyword: u32) -> impl ExactSizeIterator<Item = u32> {
        let found = &self.postings[self.postings_of(keyword)];
        (if found.len() <= POSTINGS_MAX { found } else { &[] }).iter().map(|(_, passage)| *passage)
    }

    /// The passages that have a vector, by position.
    pub fn vectors(&self) -> impl Iterator<Item = (u32, &Vector)> {
        (0..).zip(&self.vectors).filter_map(|(position, vector)| Some((position, vector.as_ref()?)))
    }

    /// The passages that the next call of [`Self::embed`] will take.
    pub fn unembedded(&self) -> Range<usize> {
        self.vectors.len()..self.passages.len().min(EMBEDDED_MAX).min(self.vectors.len() + EMBEDDED_PER_TURN_MAX)
    }

    /// Embeds the next few passages, each with the question that it answers.
    pub fn embed(&mut self, history: &History, embedder: &Embedder, locale: &Locale) {
        let vectors = self.passages[self.unembedded()].iter().map(|passage| {
            let index = passage.message as usize;
            let question = history.question_before(index).map_or("", |(question, _)| question);
            let is_speech = history[index].message.role != Role::Tool;
            is_speech.then(|| meaning(&[passage.text(history), question], embedder, locale)).flatten()
        });
        self.vectors.extend(vectors);
    }

    /// Indexes the messages up to `end`.
    pub fn extend(&mut self, history: &History, end: usize, locale: &Locale) {
        let (mut fresh, mut previous) = (Vec::new(), None);
        for index in self.end.max(history.leading().len())..end {
            let stored = &history[index];
            if !stored.was_heard() || stored.courtesy || stored.message.role.is_operator() {
                continue;
            }
            // An answer is also indexed under the words of its question, and a result under the name of its tool.
            let text = stored.spoken();
            let question = history.question_before(index);
            let passage = |span: &Range<usize>| Passage {
                message: index as u32,
                span: span.start as u32..span.end as u32,
                keywords: 0,
                unique: 0,
                detail: if stored.is_caller() { detail(&text[span.clone()], index, question, history) } else { 0.0 },
            };
            if stored.message.role == Role::Tool {
                let topic = speech::keywords(tool_name(history, stored), locale);
                for span in data_spans(text) {
                    fresh.extend(self.add(passage(&span), speech::keywords(&text[span], locale), &topic));
                }
                continue;
            }
            // After a reload an outline is read from the text, so the question takes the one just made.
            let outline = history.outline(index);
            let before = previous.replace((index, outline.clone())).filter(|(at, _)| at + 1 == index);
            let topic = question.and_then(|_| history[index - 1].question_span()).map_or(Vec::new(), |span| {
                before.map_or_else(|| history.outline(index - 1), |(_, outline)| outline).keywords_in(span).to_vec()
            });
            for span in speech_spans(text, &outline).into_iter().take(PASSAGES_PER_MESSAGE_MAX) {
                // The question is left out of the agent's passage, so that its words find the answer instead.
                let end =
                    stored.question_span().filter(|asked| asked.end == span.end).map_or(span.end, |asked| asked.start);
                fresh.extend(self.add(passage(&span), outline.keywords_in(span.start..end).to_vec(), &topic));
            }
        }
        self.end = self.end.max(end);
        self.merge_postings(fresh);
        self.richest = self.richest_passages();
    }

    /// Adds a passage, and returns its postings.
    fn add(
        &mut self,
        passage: Passage,
        mut keywords: Vec<u32>,
        topic: &[u32],
    ) -> impl Iterator<Item = Posting> + use<> {
        let position = self.passages.len() as u32;
        if !keywords.is_empty() {
            keywords.extend(topic);
            keywords.sort_unstable();
            keywords.dedup();
            self.keywords_total += keywords.len();
            self.passages.push(Passage { keywords: keywords.len() as u32, ..passage });
        }
        keywords.into_iter().map(move |keyword| (keyword, position))
    }

    /// Merges new postings into the sorted list, moving the old ones in blocks.
    fn merge_postings(&mut self, mut fresh: Vec<Posting>) {
        fresh.sort_unstable();
        let mut insertions = Vec::new();
        for new in fresh.chunk_by(|a, b| a.0 == b.0) {
            let old = self.postings_of(new[0].0);
            match (&self.postings[old.clone()], new) {
                ([], [(_, only)]) => self.passages[*only as usize].unique += 1,
                ([(_, no_longer_only)], _) => self.passages[*no_longer_only as usize].unique -= 1,
                _ => {}
            }
            // One posting over the limit is enough to show that a word is too common.
            let admitted = &new[..new.len().min(POSTINGS_MAX + 1 - old.len())];
            insertions.extend((!admitted.is_empty()).then_some((old.end, admitted)));
        }
        let (mut end, mut shift) = (self.postings.len(), insertions.iter().map(|(_, new)| new.len()).sum());
        self.postings.reserve_exact(shift);
        self.postings.resize(end + shift, (0, 0));
        for (at, new) in insertions.into_iter().rev() {
            self.postings.copy_within(at..end, at + shift);
            (end, shift) = (at, shift - new.len());
            self.postings[at + shift..][..new.len()].copy_from_slice(new);
        }
    }

    fn postings_of(&self, keyword: u32) -> Range<usize> {
        let start = self.postings.partition_point(|posting| posting.0 < keyword);
        let near = &self.postings[start..self.postings.len().min(start + POSTINGS_MAX + 1)];
        start..start + near.partition_point(|posting| posting.0 == keyword)
    }

    /// The caller's passages with the most details, and the most words that were said nowhere else.
    fn richest_passages(&self) -> Vec<u32> {
        let detailed = (0..).zip(&self.passages).filter(|(_, passage)| passage.detail > 0.0);
        let mut richest: Vec<(f32, u32)> = Vec::with_capacity(RICHEST_MAX + 1);
        for (position, passage) in detailed {
            let score = passage.detail + 0.4 * passage.unique as f32;
            if richest.get(RICHEST_MAX - 1).is_none_or(|(least, _)| score > *least) {
                richest.insert(richest.partition_point(|(other, _)| *other >= score), (score, position));
                richest.truncate(RICHEST_MAX);
            }
        }
        richest.iter().map(|(_, position)| *position).collect()
    }
}

/// The vector of some speech. Function words are left out, since they make any two sentences look alike.
pub fn meaning(texts: &[&str], embedder: &Embedder, locale: &Locale) -> Option<Vector> {
    let words =
        texts.iter().flat_map(|text| speech::content_words(&text[..text.floor_char_boundary(PASSAGE_BYTES)], locale));
    embedder.embed(&words.collect::<Vec<_>>().join(" "))
}

/// Scores what a caller's words add to the facts in the memory. An answer scores more than an aside. An answer to a
/// request for a fact scores most if no fact was extracted from it.
fn detail(words: &str, index: usize, question: Option<(&str, bool)>, history: &History) -> f32 {
    let understood =
        history.heard_facts().filter(|fact| fact.message == Some(index as u32) && !fact.kind.is_statement());
    let understood: f32 = understood.map(|fact| 1.0 + details(&fact.said)).sum();
    let asked = match question {
        Some((_, true)) if understood == 0.0 => 8.0,
        Some(_) => 4.0,
        None => 1.0,
    };
    let is_only_facts = understood > 0.0 && words.len() < 3 * BARE_ANSWER_BYTES;
    if is_only_facts { 0.0 } else { asked + (details(words) - understood).max(0.0) }
}

pub fn tool_name<'a>(history: &'a History, result: &StoredMessage) -> &'a str {
    result.actions.first().map_or("", |action| &history.actions()[*action].call.name)
}

/// Whole sentences, joined up to the size of a passage.
fn speech_spans(text: &str, outline: &Outline) -> Vec<Range<usize>> {
    if text.len() <= PASSAGE_BYTES {
        return std::iter::once(0..text.len()).collect();
    }
    let mut spans: Vec<Range<usize>> = Vec::new();
    for sentence in outline.sentences() {
        match spans.last_mut() {
            Some(span) if sentence.end - span.start <= PASSAGE_BYTES => span.end = sentence.end,
            _ => spans.push(sentence),
        }
    }
    spans
}

/// Splits a tool's result into passages, preferably at the end of a record, or else of a field or a word.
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

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    fn index_of(batches: &[Vec<Vec<u32>>]) -> Index {
        let mut index = Index::default();
        let passage = Passage { message: 0, span: 0..0, keywords: 0, detail: 1.0, unique: 0 };
        for batch in batches {
            let fresh = batch.iter().flat_map(|keywords| index.add(passage.clone(), keywords.clone(), &[])).collect();
            index.merge_postings(fresh);
        }
        index
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

        /// A live call indexes at each compaction, and a reloaded one all at once.
        #[test]
        fn an_index_is_the_same_however_it_grew(batches in vec(vec(vec(prop_oneof![0..3_u32, 0..400_u32], 0..8), 0..30), 0..12)) {
            let (grown, reloaded) = (index_of(&batches), index_of(&[batches.concat()]));
            prop_assert!(grown.postings.is_sorted());
            prop_assert_eq!(grown.richest_passages(), reloaded.richest_passages());
            prop_assert_eq!(grown.postings, reloaded.postings);
        }
    }
}
