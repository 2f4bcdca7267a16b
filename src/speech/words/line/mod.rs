//! One tokenised message. Positions are token indices, and none is out of bounds: every position past the last
//! token has the shape [`Shape::End`].

mod number;

use std::ops::Range;

pub use self::number::{Number, readings};
use super::lexicon::{Node, WordId};
use super::token::{Token, tokenize};
use super::{Gap, Language, Qualifier, Shape, Tag};

/// No phrase of a lexicon is looked for further back than this.
const PHRASE_TOKENS_MAX: usize = 10;

/// A message, with the phrases and the numbers in it.
pub struct Line<'a> {
    pub text: &'a str,
    pub language: &'static Language,
    /// Its numbers, in order, each read as far as it goes.
    pub numbers: Vec<Number>,
    /// The recogniser writes capitals, so a word without one is probably no name.
    pub is_cased: bool,
    tokens: Vec<Token>,
    folded: String,
    marks: Vec<Marks>,
    /// Each phrase found, with the position after it, by first token and then by length.
    phrases: Vec<(&'static Node, usize)>,
    tags: u128,
}

/// What the lexicon says of one token.
#[derive(Clone, Default)]
struct Marks {
    starts: u128,
    ends: u128,
    covers: u128,
    phrases: Range<usize>,
    word: Option<WordId>,
    number: Option<u32>,
}

/// A phrase of the lexicon, found in a line.
#[derive(Debug, Clone, Copy)]
pub struct Hit {
    pub start: usize,
    pub end: usize,
    pub qualifier: Qualifier,
    /// The label or the characters that the lexicon gives it.
    pub value: &'static str,
    /// The number that the lexicon gives it, or 0.
    pub number: i32,
}

impl Hit {
    pub fn is(&self, qualifier: Qualifier) -> bool {
        self.qualifier == qualifier
    }

    /// Whether a courtesy phrase says thank you.
    pub fn is_thanks(&self) -> bool {
        matches!(self.qualifier, Qualifier::Thanks | Qualifier::ThanksFor)
    }
}

impl<'a> Line<'a> {
    pub fn new(text: &'a str, language: &'static Language) -> Self {
        let (tokens, folded) = tokenize(text);
        let lexicon = language.lexicon();
        let word = |token: &Token| lexicon.word(folded.get(token.folded.clone())?);
        let marks = tokens.iter().map(|token| Marks { word: word(token), ..Marks::default() }).collect();
        let phrases = Vec::with_capacity(tokens.len() * 2);
        let is_cased = tokens.iter().any(|token| token.shape == Shape::Capital) && text.contains(['.', ',', '?']);
        let mut line = Self { text, language, is_cased, numbers: Vec::new(), tokens, folded, marks, phrases, tags: 0 };
        line.mend_sentences();
        (0..line.len()).for_each(|at| line.mark_phrases(at));
        line.numbers = number::all(&line);
        for (index, number) in (0..).zip(&line.numbers) {
            line.marks.iter_mut().take(number.end).skip(number.start).for_each(|marks| marks.number = Some(index));
        }
        line
    }

    /// Removes the sentence break after an abbreviation's full stop.
    fn mend_sentences(&mut self) {
        for at in 1..self.len() {
            if self.gap(at) == Gap::Sentence
                && self.before(at) == ". "
                && self.is_abbreviation(at - 1)
                && let Some(token) = self.tokens.get_mut(at)
            {
                token.gap = Gap::Space;
            }
        }
    }

    /// Whether the token is "Dr", or the "p" of "p. m."
    fn is_abbreviation(&self, at: usize) -> bool {
        let (lexicon, word, next) = (self.language.lexicon(), self.word(at), self.word(at + 1));
        lexicon.knows(word, Tag::Abbreviation)
            || (word.len() == 1 && next.len() == 1 && lexicon.knows(&format!("{word}{next}"), Tag::DayPart))
    }

    fn mark_phrases(&mut self, start: usize) {
        let lexicon = self.language.lexicon();
        let first = self.phrases.len();
        let mut node = self.marks.get(start).and_then(|marks| lexicon.node(marks.word?));
        let (mut end, mut starts) = (start + 1, 0);
        while let Some(phrase) = node {
            // "No one" is not an idiom in "no one two three".
            let is_void = phrase.tags & Tag::Idiom.bit() != 0 && self.counts_on(end);
            let tags = if is_void { phrase.tags & !Tag::Idiom.bit() } else { phrase.tags };
            if tags != 0 {
                self.phrases.push((phrase, end));
                starts |= tags;
                let covered = self.marks.get_mut(start..end).unwrap_or_default();
                covered.iter_mut().for_each(|marks| marks.covers |= tags);
                covered.last_mut().into_iter().for_each(|marks| marks.ends |= tags);
            }
            let next = self.marks.get(end).filter(|_| self.gap(end) != Gap::Sentence);
            node = next.and_then(|marks| lexicon.after(phrase, marks.word?));
            end += 1;
        }
        self.tags |= starts;
        if let Some(marks) = self.marks.get_mut(start) {
            (marks.starts, marks.phrases) = (starts, first..self.phrases.len());
        }
    }

    /// Whether a number starts here with no pause before it.
    fn counts_on(&self, at: usize) -> bool {
        let is = |tag| self.language.lexicon().knows(self.word(at), tag);
        self.gap(at) == Gap::Space
            && (self.shape(at) == Shape::Digits || ((is(Tag::Unit) || is(Tag::Ten)) && !is(Tag::Article)))
    }

    pub fn len(&self) -> usize {
        self.tokens.len()
    }

    /// The folded token.
    pub fn word(&self, at: usize) -> &str {
        self.tokens.get(at).and_then(|token| self.folded.get(token.folded.clone())).unwrap_or_default()
    }

    pub fn shape(&self, at: usize) -> Shape {
        self.tokens.get(at).map_or(Shape::End, |token| token.shape)
    }

    /// What stands before the token.
    pub fn gap(&self, at: usize) -> Gap {
        self.tokens.get(at).map_or(Gap::Sentence, |token| token.gap)
    }

    /// The text between the token and the one before.
    pub fn before(&self, at: usize) -> &'a str {
        let start = at.checked_sub(1).and_then(|previous| self.tokens.get(previous)).map_or(0, |t| t.bytes.end);
        self.text.get(start..self.tokens.get(at).map_or(self.text.len(), |t| t.bytes.start)).unwrap_or_default()
    }

    /// The bytes of the text that these tokens take.
    pub fn bytes(&self, span: Range<usize>) -> Range<usize> {
        match self.tokens.get(span.start..span.end.min(self.len())) {
            Some(tokens @ [first, ..]) => first.bytes.start..tokens.last().unwrap_or(first).bytes.end,
            _ => 0..0,
        }
    }

    /// These tokens as they were written.
    pub fn said(&self, span: Range<usize>) -> &'a str {
        self.text.get(self.bytes(span)).unwrap_or_default()
    }

    pub fn is_word(&self, at: usize) -> bool {
        matches!(self.shape(at), Shape::Lower | Shape::Capital | Shape::Upper)
    }

    /// Whether the token has a capital that the start of a sentence does not explain.
    pub fn is_proper(&self, at: usize) -> bool {
        self.shape(at) == Shape::Capital && self.gap(at) != Gap::Sentence
    }

    /// Whether the token is the language's possessive ending, as the "s" of "my wife's".
    pub fn is_possessive(&self, at: usize) -> bool {
        self.is_word(at) && self.word(at) == self.language.rules.possessive
    }

    pub fn is_subordinator(&self, at: usize) -> bool {
        self.language.rules.subordinators.iter().any(|word| word == self.word(at))
    }

    /// Whether the token is a function word or an everyday one.
    pub fn is_ordinary(&self, at: usize) -> bool {
        use Tag::*;
        const ALSO_PROPER: u128 = FirstName.bit()
            | LastName.bit()
            | PostcodeArea.bit()
            | Alphabet.bit()
            | TopDomain.bit()
            | Provider.bit()
            | SoundsLike.bit()
            | StreetAfter.bit()
            | Particle.bit()
            | Privacy.bit()
            | Owner.bit()
            | Party.bit()
            | Behalf.bit()
            | Artefact.bit()
            | Home.bit()
            | Status.bit()
            | Marker.bit()
            | Progress.bit()
            | Holiday.bit();
        self.marks.get(at).is_some_and(|marks| marks.covers & !ALSO_PROPER != 0)
    }

    /// Whether a phrase with this tag starts here.
    pub fn is(&self, at: usize, tag: Tag) -> bool {
        self.is_any(at, &[tag])
    }

    /// Whether this one word has the tag, whatever phrases it starts.
    pub fn is_alone(&self, at: usize, tag: Tag) -> bool {
        let shortest = || self.phrases.get(self.marks.get(at)?.phrases.start);
        self.is(at, tag) && shortest().is_some_and(|(node, end)| *end == at + 1 && node.tags & tag.bit() != 0)
    }

    pub fn is_any(&self, at: usize, tags: &[Tag]) -> bool {
        self.marks.get(at).is_some_and(|marks| marks.starts & Tag::bits(tags) != 0)
    }

    /// A test of whether a phrase with one of some tags starts in the span.
    pub fn starts_any(&self, span: Range<usize>) -> impl Fn(&[Tag]) -> bool {
        let starts = span.filter_map(|at| self.marks.get(at)).fold(0, |starts, marks| starts | marks.starts);
        move |tags| starts & Tag::bits(tags) != 0
    }

    /// Whether the token is part of a phrase with one of these tags.
    pub fn within(&self, at: usize, tags: &[Tag]) -> bool {
        self.marks.get(at).is_some_and(|marks| marks.covers & Tag::bits(tags) != 0)
    }

    /// Whether a phrase with this tag ends just before here.
    pub fn follows(&self, at: usize, tag: Tag) -> bool {
        at.checked_sub(1).and_then(|last| self.marks.get(last)).is_some_and(|marks| marks.ends & tag.bit() != 0)
    }

    /// Whether the line has a phrase with this tag.
    pub fn has(&self, tag: Tag) -> bool {
        self.tags & tag.bit() != 0
    }

    /// The phrases with this tag that start here, longest first.
    pub fn hits_at(&self, at: usize, tag: Tag) -> impl Iterator<Item = Hit> {
        let marks = self.marks.get(at).filter(|marks| marks.starts & tag.bit() != 0);
        let phrases = marks.and_then(|marks| self.phrases.get(marks.phrases.clone())).unwrap_or_default();
        phrases.iter().rev().filter_map(move |&(node, end)| {
            let sense = node.senses.iter().find(|sense| sense.tag == tag)?;
            Some(Hit { start: at, end, qualifier: sense.qualifier, value: sense.value, number: sense.number })
        })
    }

    /// The longest phrase with this tag that starts here.
    pub fn hit(&self, at: usize, tag: Tag) -> Option<Hit> {
        if self.is(at, tag) { self.hits_at(at, tag).next() } else { None }
    }

    /// The longest phrase with this tag that ends just before here.
    pub fn hit_before(&self, at: usize, tag: Tag) -> Option<Hit> {
        let starts = if self.follows(at, tag) { at.saturating_sub(PHRASE_TOKENS_MAX)..at } else { 0..0 };
        starts.flat_map(|start| self.hits_at(start, tag)).find(|hit| hit.end == at)
    }

    /// The "next" or "last" before a day. Where modifiers follow their noun, a "last" that comes first has an article:
    /// "il passe jeudi" is not "jeudi passé".
    pub fn modifier_before(&self, at: usize) -> Option<Hit> {
        self.hit_before(at, Tag::Which).filter(|which| {
            self.language.rules.modifier_before_noun || which.number >= 0 || self.follows(which.start, Tag::The)
        })
    }

    /// The phrases with this tag that start in the span, without overlaps.
    pub fn hits(&self, span: Range<usize>, tag: Tag) -> impl Iterator<Item = Hit> {
        let (mut at, end) = (span.start, if self.has(tag) { span.end.min(self.len()) } else { 0 });
        std::iter::from_fn(move || {
            let hit = (at..end).find_map(|start| self.hit(start, tag))?;
            at = hit.end;
            Some(hit)
        })
    }

    /// The phrases with this tag in the whole line.
    pub fn all(&self, tag: Tag) -> impl Iterator<Item = Hit> {
        self.hits(0..self.len(), tag)
    }

    /// The phrases of the `status` section with this qualifier that start in the span.
    pub fn statuses(&self, span: Range<usize>, qualifier: Qualifier) -> impl Iterator<Item = Hit> {
        let end = if self.has(Tag::Status) { span.end.min(self.len()) } else { 0 };
        (span.start..end).filter_map(move |at| self.hits_at(at, Tag::Status).find(|hit| hit.is(qualifier)))
    }

    pub fn has_status(&self, span: Range<usize>, qualifier: Qualifier) -> bool {
        self.statuses(span, qualifier).next().is_some()
    }

    pub fn has_in(&self, span: Range<usize>, tag: Tag) -> bool {
        self.hits(span, tag).next().is_some()
    }

    /// The position after the phrase with this tag, if one starts here.
    pub fn skip(&self, at: usize, tag: Tag) -> usize {
        self.hit(at, tag).map_or(at, |hit| hit.end)
    }

    /// The position after a few phrases with these tags.
    pub fn skip_all(&self, mut at: usize, tags: &[Tag]) -> usize {
        for _ in 0..12 {
            match tags.iter().map(|&tag| self.skip(at, tag)).max() {
                Some(next) if next > at => at = next,
                _ => break,
            }
        }
        at
    }

    /// The number that starts here.
    pub fn number(&self, at: usize) -> Option<Number> {
        self.number_over(at).filter(|number| number.start == at)
    }

    /// The number that this token is part of.
    pub fn number_over(&self, at: usize) -> Option<Number> {
        self.numbers.get(self.marks.get(at)?.number? as usize).copied()
    }

    /// The number that ends just before here.
    pub fn number_before(&self, at: usize) -> Option<Number> {
        self.number_over(at.checked_sub(1)?).filter(|number| number.end == at)
    }

    /// Up to `reach` tokens before here, in the same sentence.
    pub fn back(&self, at: usize, reach: usize) -> Range<usize> {
        let limit = at.saturating_sub(reach);
        (limit..=at).rev().find(|&start| self.gap(start) == Gap::Sentence).unwrap_or(limit)..at
    }

    /// Up to `reach` tokens from here, in the sentence of the token before.
    pub fn ahead(&self, at: usize, reach: usize) -> Range<usize> {
        at..(at..at + reach).find(|&end| self.gap(end) == Gap::Sentence).unwrap_or(at + reach)
    }

    /// The sentences, as the punctuation gives them.
    pub fn sentences(&self) -> impl Iterator<Item = Range<usize>> {
        let mut start = 0;
        (1..=self.len())
            .filter(|&end| self.gap(end) == Gap::Sentence)
            .map(move |end| std::mem::replace(&mut start, end)..end)
    }

    /// Whether a question mark ends these tokens.
    pub fn is_question(&self, span: &Range<usize>) -> bool {
        self.before(span.end).contains(['?', '؟'])
    }
}
