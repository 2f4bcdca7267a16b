//! Finds the clauses of a line, and the words of each that are worth quoting.

use std::ops::Range;

use smallvec::{SmallVec, smallvec};

use super::Clause;
use crate::speech::Speaker;
use crate::speech::search::keyword;
use crate::speech::words::{Gap, GistClass as Class, Line, Qualifier, Tag};

/// An agent's sentence of up to this many tokens stays whole.
const WRITTEN_TOKENS_MAX: usize = 32;

/// From this length, any pause or conjunction ends a clause.
const LONG_TOKENS: usize = 12;

/// A clause is cut at this length even if no word opens a new one.
const CLAUSE_TOKENS_MAX: usize = 28;

/// Gives `found` each clause that says something, without its texts, and the bytes of its text and its terse text.
pub fn read(line: &Line<'_>, speaker: Speaker, mut found: impl FnMut(Clause, &[Range<usize>], &[Range<usize>])) {
    let reader = Reader::new(line, speaker);
    let answer = (speaker == Speaker::Caller).then(|| reader.opening_answer()).flatten();
    let first = answer.as_ref().map_or(0, |(span, _)| span.end);
    if let Some((span, is_yes)) = answer {
        found(Clause { polarity: Some(is_yes), ..Clause::default() }, &[line.bytes(span)], &[]);
    }
    for sentence in line.sentences().map(|sentence| sentence.start.max(first)..sentence.end) {
        let is_written = speaker == Speaker::Agent && sentence.len() <= WRITTEN_TOKENS_MAX;
        let spans = if is_written { smallvec![sentence] } else { reader.cut(sentence) };
        for span in spans.into_iter().filter(|span| !span.is_empty()) {
            let clause = reader.clause(span.clone());
            let text = reader.bytes(span.clone(), |at| reader.is_left_out(at));
            let is_minor = |at| reader.is_padding(at) || reader.is_dispensable(at, clause.is_question);
            let terse = if speaker == Speaker::Agent { reader.bytes(span, is_minor) } else { Spans::new() };
            if !clause.keywords.is_empty() || (clause.is_question && !text.is_empty()) {
                found(clause, &text, &terse);
            }
        }
    }
}

type Spans = SmallVec<[Range<usize>; 8]>;

/// What is known of one token.
#[derive(Clone, Copy, Default)]
struct Mark {
    /// The class of the phrase that starts here.
    starts: Option<Class>,
    /// The class of the phrase that covers it.
    covers: Option<Class>,
    is_padding: bool,
    keyword: Option<u32>,
}

struct Reader<'a> {
    line: &'a Line<'a>,
    marks: Vec<Mark>,
    speaker: Speaker,
}

impl<'a> Reader<'a> {
    fn new(line: &'a Line<'a>, speaker: Speaker) -> Self {
        let mut marks = vec![Mark::default(); line.len()];
        for hit in line.all(Tag::Gist) {
            if let Qualifier::Gist(class) = hit.qualifier {
                marks[hit.start].starts = Some(class);
                marks[hit.start..hit.end].iter_mut().for_each(|mark| mark.covers = Some(class));
            }
        }
        let mut reader = Self { line, marks, speaker };
        for at in 0..line.len() {
            let is_padding = reader.reads_as_padding(at);
            let is_empty = is_padding
                || reader.marks[at].covers == Some(Class::Auxiliary)
                || line.within(at, &[Tag::Courtesy, Tag::Hold, Tag::Yes]);
            reader.marks[at].is_padding = is_padding;
            reader.marks[at].keyword = if is_empty { None } else { keyword(line, at) };
        }
        reader
    }

    fn opening_answer(&self) -> Option<(Range<usize>, bool)> {
        let said = |at: usize| {
            self.line.hit(at, Tag::No).map(|no| (no, false)).or_else(|| Some((self.line.hit(at, Tag::Yes)?, true)))
        };
        let at = (0..self.line.len()).find(|at| said(*at).is_some() || !self.is_padding(*at))?;
        let (hit, is_yes) = said(at)?;
        // In "no onions" the word belongs to what follows it.
        let governs = self.line.gap(hit.end) == Gap::Space
            && !is_yes
            && self.keyword(hit.end).is_some()
            && self.marks[hit.end].starts.is_none();
        (!governs).then_some((hit.start..hit.end, is_yes))
    }

    fn is_padding(&self, at: usize) -> bool {
        self.marks[at].is_padding
    }

    fn reads_as_padding(&self, at: usize) -> bool {
        let line = self.line;
        // "Well" and "bon" are ordinary words in "not well" and "un bon d'achat".
        let is_governed = || {
            line.gap(at) == Gap::Space
                && (line.follows(at, Tag::The)
                    || line.follows(at, Tag::Negation) && !line.follows(at, Tag::No)
                    || line.is(at + 1, Tag::Of))
        };
        let is_word_alone = || {
            self.marks[at].starts == Some(Class::Padding)
                && self.marks.get(at + 1).is_none_or(|next| next.covers != Some(Class::Padding))
        };
        let is_padding = self.marks[at].covers == Some(Class::Padding)
            && !(is_word_alone() && (is_governed() || line.gap(at + 1) == Gap::Hyphen));
        line.number_over(at).is_none() && (is_padding || line.within(at, &[Tag::Filler]))
    }

    /// The agent writes whole sentences, so its padding goes only where punctuation sets it apart.
    fn is_left_out(&self, at: usize) -> bool {
        let line = self.line;
        let reaches_pause = || {
            let end = (at + 1..line.len()).find(|&next| line.gap(next).is_break() || !self.is_padding(next));
            end.is_none_or(|end| line.gap(end).is_break())
        };
        self.is_padding(at) && (self.speaker == Speaker::Caller || !line.is_cased || reaches_pause())
    }

    /// An article stays in a name or a code, and in "$30 a day".
    fn is_dispensable(&self, at: usize, is_question: bool) -> bool {
        let line = self.line;
        match self.marks[at].covers {
            Some(Class::Article) => {
                let is_in_code = line.is_proper(at)
                    || !matches!(line.gap(at + 1), Gap::Space | Gap::Apostrophe)
                    || line.gap(at).is_tight();
                !is_in_code
                    && line.number_before(at).is_none()
                    && line.number_over(at).is_none_or(|number| number.is_article(line))
            }
            Some(Class::Auxiliary) => is_question,
            _ => false,
        }
    }

    fn keyword(&self, at: usize) -> Option<u32> {
        self.marks.get(at)?.keyword
    }

    /// Cuts a sentence before each opener, provided that both sides have something to say.
    fn cut(&self, sentence: Range<usize>) -> Spans {
        let line = self.line;
        let has_content = |span: Range<usize>| span.into_iter().any(|at| self.keyword(at).is_some());
        let is_punctuated = sentence.clone().any(|at| line.gap(at) == Gap::Pause)
            || line.before(sentence.end).contains(['.', '?', '!']);
        let (mut spans, mut start) = (Spans::new(), sentence.start);
        for at in sentence.clone().skip(1).filter(|at| !line.gap(*at).is_tight()) {
            let after_pause = line.gap(at) == Gap::Pause;
            let is_linked = self.marks[at - 1].covers == Some(Class::Link) && !after_pause;
            let opens = match self.marks[at].starts {
                Some(Class::Aside) => true,
                Some(Class::Opener | Class::Choice | Class::Change | Class::Rule) if is_punctuated => after_pause,
                Some(Class::Opener | Class::Choice | Class::Change | Class::Rule) => !is_linked,
                // "and" or "if" goes with the subject after it.
                Some(Class::Link) => {
                    line.is_any(at, &[Tag::And, Tag::Clause])
                        && at - start >= 4
                        && (after_pause || !is_punctuated)
                        && self.marks.get(at + 1).is_some_and(|next| {
                            matches!(
                                next.starts,
                                Some(Class::Opener | Class::Choice | Class::Change | Class::Rule | Class::Aside)
                            )
                        })
                }
                _ => false,
            };
            let opens = opens
                || (at - start >= LONG_TOKENS
                    && (after_pause || line.is_any(at, &[Tag::And, Tag::Clause]))
                    && line.number_over(at).is_none());
            if (opens && has_content(start..at)) || at - start >= CLAUSE_TOKENS_MAX {
                spans.push(std::mem::replace(&mut start, at)..at);
            }
        }
        match spans.last_mut().filter(|_| !has_content(start..sentence.end) && sentence.end - start <= 4) {
            Some(last) => last.end = sentence.end,
            None => spans.push(start..sentence.end),
        }
        spans
    }

    fn clause(&self, span: Range<usize>) -> Clause {
        let line = self.line;
        let classes: SmallVec<[_; 16]> = self.marks[span.clone()].iter().filter_map(|mark| mark.starts).collect();
        let cued = |wanted: &[Class]| classes.iter().any(|class| wanted.contains(class));
        let tagged = line.starts_any(span.clone());
        let is_number = |at: usize| line.number_over(at).is_some_and(|number| !number.is_article(line));
        let mut keywords: SmallVec<_> = span.clone().filter_map(|at| self.keyword(at)).collect();
        keywords.sort_unstable();
        keywords.dedup();
        let is_question = line.is_question(&span);
        Clause {
            keywords,
            is_question,
            is_invitation: tagged(&[Tag::OpenQuestion]),
            has_number: span.clone().any(is_number) || tagged(&[Tag::Month, Tag::Weekday, Tag::Noon]),
            has_value: tagged(&[Tag::Month, Tag::Weekday, Tag::Noon])
                || (span.clone().any(is_number)
                    && (tagged(&[Tag::Currency, Tag::Hour, Tag::DayPart])
                        || span.clone().any(|at| line.gap(at) == Gap::Colon))),
            has_name: span
                .clone()
                .any(|at| line.is_proper(at) && line.word(at).len() > 1 && !line.follows(at, Tag::Title)),
            chooses: cued(&[Class::Choice]) || tagged(&[Tag::Decision, Tag::Preference]),
            changes: cued(&[Class::Change]),
            hints: cued(&[Class::Changes, Class::Leans]),
            constrains: cued(&[Class::Rule, Class::Rules]),
            reports: tagged(&[Tag::Done, Tag::Commitment, Tag::Problem]),
            offers: tagged(&[Tag::Proposal]),
            is_aside: cued(&[Class::Aside]),
            ..Clause::default()
        }
    }

    /// The bytes of the words that are not dropped. Signs such as "£" and "%" stay with their numbers.
    fn bytes(&self, span: Range<usize>, is_dropped: impl Fn(usize) -> bool) -> Spans {
        let line = self.line;
        let is_space_or_stop = |c: char| c.is_whitespace() || matches!(c, '.' | ',' | ';' | ':' | '!' | '?' | '…');
        let (mut runs, mut at) = (Spans::new(), span.start);
        while let Some(start) = (at..span.end).find(|at| !is_dropped(*at)) {
            at = (start + 1..span.end).find(|at| is_dropped(*at)).unwrap_or(span.end);
            let before = line.before(start).rsplit(is_space_or_stop).next().unwrap_or_default();
            let after = match at < span.end {
                true => line.before(at).trim_end_matches([' ', '-']),
                false => line.before(at).split(['.', ',', ';', '!', '?']).next().unwrap_or_default(),
            };
            let words = line.bytes(start..at);
            runs.push(words.start - before.trim_start_matches(['\'', '’', '-']).len()..words.end + after.len());
        }
        if let Some(last) = runs.last_mut() {
            last.end = line.text.get(..last.end).map_or(last.end, |text| text.trim_end_matches(is_space_or_stop).len());
        }
        runs
    }
}
