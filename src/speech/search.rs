//! Text as a search or a summary needs it: keywords, sentences, and whether it touches on health.

use std::ops::Range;

use rust_stemmers::Stemmer;

use super::words::{Gap, Line, Shape, Tag};
use super::{Locale, languages};
use crate::memo;

/// A sentence longer than this is cut at its clause openers.
const SENTENCE_TOKENS_MAX: usize = 24;
const CLAUSE_TOKENS_MIN: usize = 5;
/// A clause is cut at this length even if no word opens a new one.
const CLAUSE_TOKENS_MAX: usize = 48;
/// Longer tokens are not real words, and the stemmer is slow on them.
const STEMMED_BYTES_MAX: usize = 32;

/// A text's sentences and keywords, so that a message is read once however often it is searched and summarised.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Outline {
    keywords: Box<[u32]>,
    /// The bytes of each sentence, and its place among the keywords.
    sentences: Box<[(Range<u32>, Range<u32>)]>,
    makes_request: bool,
}

impl Outline {
    /// Reads a text. A message's [`Reading`](super::Reading) has its outline already.
    pub fn new(text: &str, locale: &Locale) -> Self {
        Self::of(&Line::new(text, locale.speech_language()))
    }

    pub(super) fn of(line: &Line<'_>) -> Self {
        let mut keywords = Vec::with_capacity(line.len());
        let sentence = |clause: Range<usize>| {
            let (bytes, first) = (with_punctuation(line, &clause), keywords.len());
            keywords.extend(clause.filter_map(|at| keyword(line, at)));
            (bytes.start as u32..bytes.end as u32, first as u32..keywords.len() as u32)
        };
        let sentences = clauses(line).into_iter().map(sentence).collect();
        Self { sentences, keywords: keywords.as_slice().into(), makes_request: makes_request(line) }
    }

    /// Whether it asks the listener for something, with or without a question mark.
    pub(crate) fn makes_request(&self) -> bool {
        self.makes_request
    }

    /// The sentences, trimmed. Long speech without punctuation is cut at its clause openers.
    pub fn sentences(&self) -> impl DoubleEndedIterator<Item = Range<usize>> {
        self.sentences.iter().map(|(bytes, _)| bytes.start as usize..bytes.end as usize)
    }

    /// What [`keywords`] gives for the whole text.
    pub fn keywords(&self) -> &[u32] {
        &self.keywords
    }

    /// The keywords of the sentences that start within these bytes.
    pub fn keywords_in(&self, bytes: Range<usize>) -> &[u32] {
        let first_from = |byte: usize| {
            let next = self.sentences.partition_point(|(bytes, _)| (bytes.start as usize) < byte);
            self.sentences.get(next).map_or(self.keywords.len(), |(_, keywords)| keywords.start as usize)
        };
        self.keywords.get(first_from(bytes.start)..first_from(bytes.end)).unwrap_or_default()
    }
}

/// Hashes of the stems of the words that carry meaning, in order, for searching. The same in every process.
pub fn keywords(text: &str, locale: &Locale) -> Vec<u32> {
    let line = Line::new(text, locale.speech_language());
    keywords_in(&line, 0..line.len())
}

/// The words that [`keywords`] are made from, as they were said.
pub(crate) fn content_words<'a>(text: &'a str, locale: &Locale) -> Vec<&'a str> {
    let line = Line::new(text, locale.speech_language());
    let is_content =
        |at: &usize| !line.is_alone(*at, Tag::Stop) && line.word(*at).len() > 1 && keyword(&line, *at).is_some();
    (0..line.len()).filter(is_content).map(|at| line.said(at..at + 1)).collect()
}

fn makes_request(line: &Line<'_>) -> bool {
    // A question word in mid-sentence tells a story: "I didn't know where to go".
    let opens_clause = |at: usize| {
        at == 0
            || matches!(line.gap(at), Gap::Sentence | Gap::Pause)
            || line.within(at - 1, &[Tag::Filler, Tag::And, Tag::But, Tag::Yes, Tag::No])
    };
    line.has(Tag::Instruction)
        || line.has(Tag::Reason)
        || line.all(Tag::Correction).any(|hit| hit.value == "sure")
        || line.all(Tag::Request).any(|hit| hit.value != "question" || opens_clause(hit.start))
}

pub(super) fn keywords_in(line: &Line<'_>, span: Range<usize>) -> Vec<u32> {
    let mut keywords = Vec::with_capacity(span.len());
    keywords.extend(span.filter_map(|at| keyword(line, at)));
    keywords
}

pub(super) fn keyword(line: &Line<'_>, at: usize) -> Option<u32> {
    if let Some(number) = line.number_over(at) {
        return (number.start == at && !number.is_article(line)).then(|| {
            let mut digits = String::new();
            number.push_digits(line, &mut digits);
            hash(&digits)
        });
    }
    let in_code = line.gap(at) == Gap::Glued || line.gap(at + 1) == Gap::Glued;
    let is_noise = || line.is_alone(at, Tag::Stop) || line.within(at, &[Tag::Filler]) || line.word(at).len() < 2;
    if !line.is_word(at) || (!in_code && is_noise()) {
        return None;
    }
    let word = line.word(at);
    // Without its accents the stemmer leaves an "e" on "réservée" that it takes off "réservé".
    let of_stem = |stem: &str| hash(Some(stem.trim_end_matches('e')).filter(|bare| bare.len() > 2).unwrap_or(stem));
    Some(match line.language.rules.stemmer.filter(|_| word.len() <= STEMMED_BYTES_MAX && !in_code) {
        Some(rules) => memo::remembered(line.language.code, word, || of_stem(&Stemmer::create(rules).stem(word))),
        None => of_stem(word),
    })
}

/// FNV-1a.
fn hash(text: &str) -> u32 {
    text.bytes().fold(0x811c_9dc5, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193))
}

fn with_punctuation(line: &Line<'_>, clause: &Range<usize>) -> Range<usize> {
    let bytes = line.bytes(clause.clone());
    let after = line.before(clause.end);
    let closing = after
        .rfind(['.', '?', '!', '…', ')', '»'])
        .and_then(|at| after.get(at..)?.chars().next().map(|c| at + c.len_utf8()));
    bytes.start..bytes.end + closing.unwrap_or(0)
}

/// The sentences of a line, with the long ones cut into clauses.
pub(super) fn clauses(line: &Line<'_>) -> Vec<Range<usize>> {
    let mut clauses = Vec::new();
    for sentence in line.sentences() {
        let mut start = sentence.start;
        let is_punctuated = sentence.clone().any(|at| line.gap(at) == Gap::Pause);
        let is_long = sentence.len() > if is_punctuated { SENTENCE_TOKENS_MAX } else { SENTENCE_TOKENS_MAX / 2 };
        for at in sentence.clone().filter(|_| is_long) {
            let opens = line.is(at, Tag::Clause)
                && !line.within(at.wrapping_sub(1), &[Tag::Clause])
                && (!is_punctuated || line.gap(at) == Gap::Pause)
                && line.shape(at) != Shape::Digits
                && line.number_over(at).is_none();
            let has_room = at - start >= CLAUSE_TOKENS_MIN && sentence.end - at >= CLAUSE_TOKENS_MIN - 1;
            if !line.gap(at).is_tight() && ((opens && has_room) || at - start >= CLAUSE_TOKENS_MAX) {
                clauses.push(std::mem::replace(&mut start, at)..at);
            }
        }
        clauses.push(start..sentence.end);
    }
    clauses
}

/// Whether the text says something of a person's health. Without rules for the locale, every language is tried.
pub fn mentions_health(text: &str, locale: &Locale) -> bool {
    languages::all()
        .iter()
        .filter(|language| !locale.is_supported() || language.code == locale.language())
        .any(|language| Line::new(text, language).has(Tag::Health))
}
