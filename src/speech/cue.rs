//! The words that name a fact, "mon numéro de contrat", and so give a meaning to the digits after them.

use std::ops::Range;

use super::words::{Hit, Line, Tag};
use super::{IdentifierRule, Kind};

/// How many tokens may stand between a cue and its value.
const REACH: usize = 10;

/// The label of a fact that is known only not to be the caller's.
pub const SOMEONE_ELSE: &str = "someone else";

/// A fact that is named or asked for.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Want {
    pub kind: Kind,
    pub label: Option<String>,
    /// Only "a number" was named, which may be a phone number.
    pub vague: bool,
}

impl Want {
    /// Reads the `kind` or `kind:label` of a data file.
    pub fn parse(value: &str) -> Option<Self> {
        let (kind, label) = value.split_once(':').map_or((value, None), |(kind, label)| (kind, Some(label.to_owned())));
        Some(Self { kind: kind.parse().ok()?, label, vague: false })
    }

    fn identifier(label: Option<&str>, vague: bool) -> Self {
        Self { kind: Kind::Identifier, label: label.map(str::to_owned), vague }
    }
}

#[derive(Debug, Clone)]
pub struct Cue {
    pub want: Want,
    pub span: Range<usize>,
    /// A mere topic, "commande", which names only a value that follows at once.
    pub is_topic: bool,
}

/// The cues of a line, in order.
pub struct Cues(pub Vec<Cue>);

impl Cues {
    pub fn of(line: &Line<'_>, rules: &[IdentifierRule]) -> Self {
        let mut cues = Vec::new();
        let mut at = 0;
        while at < line.len() {
            let mut cue = cue_at(line, at);
            // An operator's word gives its label to the whole of "numéro de police".
            let span = cue.as_ref().map_or(at..at + 1, |cue| cue.span.clone());
            let declared =
                rules.iter().find_map(|rule| Some((rule, span.clone().find_map(|at| rule.cue_at(line, at))?)));
            if let Some((rule, end)) = declared {
                let want = Want::identifier(Some(rule.label()), false);
                cue = Some(Cue { want, span: at..line.skip(end.max(span.end), Tag::Reference), is_topic: false });
            }
            at = cue.as_ref().map_or(at + 1, |cue| cue.span.end);
            cues.extend(cue);
        }
        Self(cues)
    }

    /// The cues that start among these tokens.
    pub fn within(&self, span: &Range<usize>) -> &[Cue] {
        let before = |at| self.0.partition_point(|cue| cue.span.start < at);
        self.0.get(before(span.start)..before(span.end)).unwrap_or_default()
    }

    /// The cue that names the value at this token.
    pub fn naming(&self, line: &Line<'_>, at: usize) -> Option<&Cue> {
        let before = self.0.get(..self.0.partition_point(|cue| cue.span.end <= at))?;
        let near = before.iter().rev().take_while(|cue| at - cue.span.end <= REACH);
        near.into_iter().find(|cue| !cue.is_topic || line.skip(cue.span.end, Tag::Is) >= at)
    }
}

impl Cue {
    /// Whether only empty words stand between it and this token.
    pub fn leads_to(&self, line: &Line<'_>, at: usize) -> bool {
        let empty = [Tag::Lead, Tag::Filler, Tag::Is, Tag::The, Tag::Of, Tag::At, Tag::Topic, Tag::Reference, Tag::Yes];
        (self.span.end..at).all(|at| line.within(at, &empty))
    }
}

/// Whether a sentence asks something. A question word counts where there is no punctuation to go by.
pub fn asks(line: &Line<'_>, sentence: &Range<usize>) -> bool {
    let is_unpunctuated = line.before(sentence.end).is_empty();
    let opening = line.skip_all(sentence.start, &[Tag::Filler, Tag::Courtesy, Tag::Yes, Tag::And]);
    let is_request = |hit: Hit| match hit.value {
        "question" => is_unpunctuated && hit.start <= opening,
        "closing" => hit.end == sentence.end && !line.has_in(sentence.clone(), Tag::Hold),
        _ => true,
    };
    line.is_question(sentence) || line.hits(sentence.clone(), Tag::Request).any(is_request)
}

fn cue_at(line: &Line<'_>, at: usize) -> Option<Cue> {
    if !line.is_any(at, &[Tag::Field, Tag::Reference, Tag::Topic]) || line.within(at, &[Tag::Idiom]) {
        return None;
    }
    let cue = |want, end| Some(Cue { want, span: at..end, is_topic: false });
    let (topic, reference) = (line.hit(at, Tag::Topic), line.hit(at, Tag::Reference));
    let topic_reference =
        topic.and_then(|topic| line.hit(topic.end, Tag::Reference).filter(|_| !line.gap(topic.end).is_break()));
    if let Some(field) = line.hit(at, Tag::Field).filter(|field| topic.is_none_or(|topic| topic.end <= field.end)) {
        let want = Want::parse(field.value)?;
        let end = if line.gap(field.end).is_break() { field.end } else { line.skip(field.end, Tag::Reference) };
        return cue(want, end);
    }
    if let (Some(topic), Some(reference)) = (topic, topic_reference) {
        return cue(Want::identifier(Some(topic.value), false), line.skip(reference.end, Tag::Reference));
    }
    let Some(reference) = reference else {
        return topic.map(|topic| Cue {
            want: Want::identifier(Some(topic.value), false),
            span: at..topic.end,
            is_topic: true,
        });
    };
    let reference_end = line.skip_all(reference.end, &[Tag::Reference]);
    let of = line.skip(reference_end, Tag::Of);
    let noun = line.skip(of, Tag::The);
    let adjoins = !line.gap(reference_end).is_break();
    if let Some(field) = line.hit(noun, Tag::Field).filter(|_| adjoins) {
        return cue(Want::parse(field.value)?, field.end);
    }
    match line.hit(noun, Tag::Topic).filter(|_| adjoins) {
        Some(topic) => cue(Want::identifier(Some(topic.value), false), topic.end),
        // "Number of guests" names no reference, and "numéro de ma fille" names a phone number.
        None if line.is(noun, Tag::Measure) && of > reference_end => None,
        None if of > reference_end && line.is_word(noun) && !line.is_any(noun, &[Tag::Stop, Tag::Role]) => {
            cue(Want::identifier(Some(&line.said(noun..noun + 1).to_lowercase()), reference.value == "vague"), noun + 1)
        }
        None => cue(Want::identifier(None, reference.value == "vague"), reference_end),
    }
}
