//! Cues: phrases such as "mon numéro de contrat", which say what the value after them is.

use std::ops::Range;

use super::words::{Hit, Line, Qualifier, Tag};
use super::{IdentifierRule, Kind};

/// How many tokens may stand between a cue and its value.
const REACH: usize = 10;

/// The label of a fact that is known only not to be the caller's.
pub const SOMEONE_ELSE: &str = "someone else";

/// A fact that a cue names or a question asks for, and that a value may fill.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Slot {
    pub kind: Kind,
    pub label: Option<String>,
    /// Only "a number" was named, which may be a phone number.
    pub vague: bool,
}

impl Slot {
    /// The slot that a phrase of the `field` or `asks` section names.
    pub fn named_by(hit: Hit) -> Option<Self> {
        let Qualifier::Fact(kind) = hit.qualifier else { return None };
        Some(Self { kind, label: (!hit.value.is_empty()).then(|| hit.value.to_owned()), vague: false })
    }

    fn identifier(label: Option<&str>, vague: bool) -> Self {
        Self { kind: Kind::Identifier, label: label.map(str::to_owned), vague }
    }
}

#[derive(Debug, Clone)]
pub struct Cue {
    pub slot: Slot,
    pub span: Range<usize>,
    /// The cue is only a topic, such as "commande", so it names a value only if that follows at once.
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
            // An operator's cue word gives its label to the whole phrase, such as "numéro de police".
            let span = cue.as_ref().map_or(at..at + 1, |cue| cue.span.clone());
            let declared =
                rules.iter().find_map(|rule| Some((rule, span.clone().find_map(|at| rule.cue_at(line, at))?)));
            if let Some((rule, end)) = declared {
                let slot = Slot::identifier(Some(rule.label()), false);
                cue = Some(Cue { slot, span: at..line.skip(end.max(span.end), Tag::Reference), is_topic: false });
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
    /// Whether only fillers and function words stand between the cue and this token.
    pub fn leads_to(&self, line: &Line<'_>, at: usize) -> bool {
        let empty = [Tag::Lead, Tag::Filler, Tag::Is, Tag::The, Tag::Of, Tag::At, Tag::Topic, Tag::Reference, Tag::Yes];
        (self.span.end..at).all(|at| line.within(at, &empty))
    }
}

/// Whether a sentence asks something. A question word counts only if the sentence has no final punctuation.
pub fn asks(line: &Line<'_>, sentence: &Range<usize>) -> bool {
    let is_unpunctuated = line.before(sentence.end).is_empty();
    let opening = line.skip_all(sentence.start, &[Tag::Filler, Tag::Courtesy, Tag::Yes, Tag::And]);
    let is_request = |hit: Hit| match hit.qualifier {
        Qualifier::Question => is_unpunctuated && hit.start <= opening,
        Qualifier::Closing => hit.end == sentence.end && !line.has_in(sentence.clone(), Tag::Hold),
        _ => true,
    };
    line.is_question(sentence) || line.hits(sentence.clone(), Tag::Request).any(is_request)
}

fn cue_at(line: &Line<'_>, at: usize) -> Option<Cue> {
    if !line.is_any(at, &[Tag::Field, Tag::Reference, Tag::Topic]) || line.within(at, &[Tag::Idiom]) {
        return None;
    }
    let cue = |slot, end| Some(Cue { slot, span: at..end, is_topic: false });
    let (topic, reference) = (line.hit(at, Tag::Topic), line.hit(at, Tag::Reference));
    let topic_reference =
        topic.and_then(|topic| line.hit(topic.end, Tag::Reference).filter(|_| !line.gap(topic.end).is_break()));
    if let Some(field) = line.hit(at, Tag::Field).filter(|field| topic.is_none_or(|topic| topic.end <= field.end)) {
        let slot = Slot::named_by(field)?;
        let end = if line.gap(field.end).is_break() { field.end } else { line.skip(field.end, Tag::Reference) };
        return cue(slot, end);
    }
    if let (Some(topic), Some(reference)) = (topic, topic_reference) {
        return cue(Slot::identifier(Some(topic.value), false), line.skip(reference.end, Tag::Reference));
    }
    let Some(reference) = reference else {
        return topic.map(|topic| Cue {
            slot: Slot::identifier(Some(topic.value), false),
            span: at..topic.end,
            is_topic: true,
        });
    };
    let reference_end = line.skip_all(reference.end, &[Tag::Reference]);
    let of = line.skip(reference_end, Tag::Of);
    let noun = line.skip(of, Tag::The);
    let adjoins = !line.gap(reference_end).is_break();
    if let Some(field) = line.hit(noun, Tag::Field).filter(|_| adjoins) {
        return cue(Slot::named_by(field)?, field.end);
    }
    match line.hit(noun, Tag::Topic).filter(|_| adjoins) {
        Some(topic) => cue(Slot::identifier(Some(topic.value), false), topic.end),
        // "Number of guests" names no reference, and "numéro de ma fille" names a phone number.
        None if line.is(noun, Tag::Measure) && of > reference_end => None,
        None if of > reference_end && line.is_word(noun) && !line.is_any(noun, &[Tag::Stop, Tag::Role]) => cue(
            Slot::identifier(Some(&line.said(noun..noun + 1).to_lowercase()), reference.is(Qualifier::Vague)),
            noun + 1,
        ),
        None => cue(Slot::identifier(None, reference.is(Qualifier::Vague)), reference_end),
    }
}
