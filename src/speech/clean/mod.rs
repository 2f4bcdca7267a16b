//! The second stage: removes from a message what nobody said.
//!
//! What is removed is overwritten with white space of the same length. A byte range in the cleaned text is therefore
//! the same range in the message, which is stored, compared and shown to the model as it was sent.

mod echo;
mod markup;

use std::ops::Range;

pub(super) use self::echo::Echoes;
use super::Speaker;
use super::words::{Gap, Line, Mode, Qualifier, Run, Shape, Tag};

/// A longer utterance is not looked for twice.
const REPEATED_TOKENS_MAX: usize = 64;
/// A code may well be made of a shorter string twice, as in "1212".
const REPEATED_CHARS_MIN: usize = 5;

/// A message from which something was removed.
#[derive(Debug, Default)]
pub struct Cleaned {
    pub text: String,
    /// The bytes that only repeat what comes before them.
    pub repeats: Vec<Range<usize>>,
}

/// Cleans a message. Returns `None` if it is clean already.
pub fn clean(raw: &Line<'_>, speaker: Speaker, echoes: &Echoes) -> Option<Cleaned> {
    let mut text = markup::without_markup(raw, speaker);
    let mut remove = |find: &dyn Fn(&Line<'_>) -> Vec<Range<usize>>| {
        let spans = text.as_deref().map_or_else(|| find(raw), |text| find(&Line::new(text, raw.language)));
        for span in &spans {
            blank(text.get_or_insert_with(|| raw.text.to_owned()), span.clone(), ' ');
        }
        spans
    };
    let mut removed_repeats = Vec::new();
    if speaker == Speaker::Caller {
        remove(&labels_and_credits);
        remove(&|line| Vec::from_iter(echoes.length_in(line).map(|end| with_punctuation(line, 0..end))));
        removed_repeats = remove(&repeats);
    }
    text.map(|text| Cleaned { text, repeats: removed_repeats })
}

/// Overwrites these bytes with an ASCII character.
fn blank(text: &mut String, bytes: Range<usize>, with: char) {
    if text.get(bytes.clone()).is_some() {
        text.replace_range(bytes.clone(), &String::from_iter(std::iter::repeat_n(with, bytes.len())));
    }
}

/// The bytes of these tokens, and of all that follows them up to the next token.
fn with_punctuation(line: &Line<'_>, span: Range<usize>) -> Range<usize> {
    let bytes = line.bytes(span.clone());
    bytes.start..bytes.end + line.before(span.end).len()
}

/// "Speaker 1:", and the subtitle credits that a recogniser hears in silence.
fn labels_and_credits(line: &Line<'_>) -> Vec<Range<usize>> {
    let (mut spans, mut done) = (Vec::new(), 0);
    for hit in line.all(Tag::Artefact) {
        let opens_sentence = line.gap(hit.start) == Gap::Sentence;
        let is_numbered = line.shape(hit.end) == Shape::Mask
            || (line.shape(hit.end) == Shape::Digits && line.word(hit.end).len() <= 2);
        let end = match hit.qualifier {
            _ if hit.start < done => None,
            Qualifier::Speaker => Some(hit.end + usize::from(is_numbered))
                .filter(|&end| (opens_sentence || is_numbered) && line.before(end).trim_start().starts_with(':')),
            Qualifier::Sure if opens_sentence => Some(line.ahead(hit.end, 12).end),
            _ => Some(hit.end).filter(|&end| opens_sentence && line.gap(end) == Gap::Sentence),
        };
        done = end.unwrap_or(done);
        spans.extend(end.map(|end| with_punctuation(line, hit.start..end)));
    }
    spans
}

/// The later copies of a message, or of a dictation in it, that is written several times over.
fn repeats(line: &Line<'_>) -> Vec<Range<usize>> {
    let copies = |span: Range<usize>| Some(line.bytes(span.start + period(line, &span)?..span.end));
    match copies(0..line.len()) {
        None if !line.numbers.is_empty() => {
            Run::all(line, Mode::Digits, &|_| true).into_iter().filter_map(|run| copies(run.span)).collect()
        }
        whole => Vec::from_iter(whole),
    }
}

/// The number of tokens that the span repeats, unless the speaker may have meant the repetition.
fn period(line: &Line<'_>, span: &Range<usize>) -> Option<usize> {
    let is_period = |&length: &usize| {
        span.len().is_multiple_of(length)
            && (span.start + length..span.end).all(|at| line.word(at) == line.word(at - length))
    };
    let length = (1..=REPEATED_TOKENS_MAX.min(span.len() / 2)).find(is_period)?;
    let first = span.start..span.start + length;
    let is_dictated = |at| {
        line.number_over(at).is_some()
            || line.word(at).len() <= 2
            || matches!(line.shape(at), Shape::Upper | Shape::Mask)
            || line.within(at, &[Tag::Repeat, Tag::Alphabet, Tag::Spelled, Tag::AsIn])
            || line.follows(at, Tag::AsIn)
    };
    let is_doubled = if first.clone().all(is_dictated) {
        let run = Run::read(line, span.start, Mode::ExpectedCode)?;
        let chars: usize =
            run.groups.iter().filter(|group| group.span.end <= first.end).map(|group| group.text.len()).sum();
        chars + usize::from(line.gap(first.end) == Gap::Sentence) >= REPEATED_CHARS_MIN
    } else {
        length > 1 || line.gap(first.end) == Gap::Sentence
    };
    (is_doubled && !line.gap(first.end).is_tight()).then_some(length)
}
