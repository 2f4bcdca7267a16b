//! Text as a search or a summary needs it: keywords, sentences, and whether it touches on health.

use std::ops::Range;

use rust_stemmers::Stemmer;

use super::words::{Gap, Line, Shape, Tag};
use super::{Locale, languages};

/// A sentence longer than this is cut at its clause openers.
const SENTENCE_TOKENS_MAX: usize = 24;
const CLAUSE_TOKENS_MIN: usize = 5;
/// A clause is cut here even where nothing opens another.
const CLAUSE_TOKENS_MAX: usize = 48;
/// Longer words are not words, and the stemmer is slow on them.
const STEMMED_BYTES_MAX: usize = 32;

/// Hashes of the stems of the words that carry meaning, in order, for searching. The same in every process.
pub fn keywords(text: &str, locale: &Locale) -> Vec<u32> {
    let line = Line::new(text, locale.rules());
    keywords_in(&line, 0..line.len())
}

pub(super) fn keywords_in(line: &Line<'_>, span: Range<usize>) -> Vec<u32> {
    let stemmer = line.language.stemmer.map(Stemmer::create);
    let keyword = |at: usize| {
        let word = line.word(at);
        if let Some(number) = line.number_over(at) {
            let mut digits = String::new();
            number.push_digits(line, &mut digits);
            return (number.start == at && !number.is_article(line)).then(|| hash(&digits));
        }
        let in_code = line.gap(at) == Gap::Glued || line.gap(at + 1) == Gap::Glued;
        let is_noise =
            word.len() < 2 || line.language.lexicon().knows(word, Tag::Stop) || line.within(at, &[Tag::Filler]);
        if !line.is_word(at) || (is_noise && !in_code) {
            return None;
        }
        let stemmer = stemmer.as_ref().filter(|_| word.len() <= STEMMED_BYTES_MAX && !in_code);
        let stem = stemmer.map_or(word.into(), |stemmer| stemmer.stem(word));
        // Without its accents the stemmer leaves an "e" on "réservée" that it takes off "réservé".
        Some(hash(Some(stem.trim_end_matches('e')).filter(|bare| bare.len() > 2).unwrap_or(&stem)))
    };
    span.filter_map(keyword).collect()
}

/// FNV-1a.
fn hash(text: &str) -> u32 {
    text.bytes().fold(0x811c_9dc5, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193))
}

/// The sentences of a text, trimmed. Long speech without punctuation is cut at its clause openers.
pub fn sentences(text: &str, locale: &Locale) -> Vec<Range<usize>> {
    let line = Line::new(text, locale.rules());
    let with_punctuation = |clause: Range<usize>| {
        let bytes = line.bytes(clause.clone());
        let after = line.before(clause.end);
        let closing = after
            .rfind(['.', '?', '!', '…', ')', '»'])
            .and_then(|at| after.get(at..)?.chars().next().map(|c| at + c.len_utf8()));
        bytes.start..bytes.end + closing.unwrap_or(0)
    };
    clauses(&line).into_iter().map(with_punctuation).collect()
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
