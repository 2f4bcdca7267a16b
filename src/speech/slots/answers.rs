//! Answers that hold no value of a known kind: a yes or a no, and a few words of text.

use std::ops::Range;

use super::evidence::{Claim, ENOUGH};
use super::form::Sort;
use super::{Filling, Message, has_marker, has_negation, markers, marks_wish};
use crate::speech::Kind;
use crate::speech::words::{Line, Marker, Tag};

/// How far into a message its yes or no may come.
const ANSWER_TOKENS_MAX: usize = 8;
const TEXT_TOKENS_MAX: usize = 7;
/// How many function words may stand between a cue and its text.
const LINK_TOKENS_MAX: usize = 3;

impl Filling {
    pub(super) fn take_answers(&mut self, message: &Message<'_>, claims: &[Claim]) {
        let most_asked = self.slots.iter().map(|state| state.asked).fold(ENOUGH, f32::max);
        for (slot, spec) in message.form.slots.iter().enumerate() {
            let asked = self.slots[slot].asked;
            let is_asked = asked >= most_asked && self.may_change(slot, asked);
            let value = match spec.sort {
                Sort::Boolean => self.boolean(message, slot, is_asked).map(|value| value.to_string()),
                Sort::Text => self.text(message, slot, is_asked, claims).map(|span| message.line.said(span).to_owned()),
                // "For the same people", "on the same day".
                _ if claims.iter().all(|claim| claim.slot != slot) => self.same_as_before(message, slot),
                _ => None,
            };
            if let Some(value) = value {
                self.set(message, slot, &value, asked);
            }
        }
    }

    fn boolean(&self, message: &Message<'_>, slot: usize, is_asked: bool) -> Option<bool> {
        let line = message.line;
        let mut cues = message.terms_of(slot).filter(|term| term.is_cue());
        let stated = cues.find_map(|cue| {
            let (clause, sentence) = (message.clause(&cue.span), message.sentence(cue.span.start));
            let before = clause.start.max(cue.span.start.saturating_sub(6))..cue.span.start;
            if has_negation(line, before.clone())
                || has_marker(line, before.clone(), Marker::Dismiss)
                || has_marker(line, before.clone(), Marker::Nobody)
            {
                Some(false)
            } else {
                ((marks_wish(line, before.clone()) && !line.is_question(&sentence))
                    || has_marker(line, before, Marker::Accept))
                .then_some(true)
            }
        });
        let is_withdrawn =
            self.is_open(slot) && !self.is_questioned && has_marker(line, message.all(), Marker::Dismiss);
        let may_restate = self.slots[slot].value.is_none() || self.is_open(slot) || line.has(Tag::Correction);
        let answer = message.answer.filter(|_| is_asked);
        answer.or(stated.filter(|_| may_restate || is_asked)).or(is_withdrawn.then_some(false))
    }

    /// The words after one of the slot's cues, or else those that open the answer to its question.
    fn text(&self, message: &Message<'_>, slot: usize, is_asked: bool, claims: &[Claim]) -> Option<Range<usize>> {
        let line = message.line;
        if !is_asked && self.slots[slot].value.is_some() && !(line.has(Tag::Correction) && self.is_open(slot)) {
            return None;
        }
        let cues = message.terms_of(slot).filter(|term| {
            (term.is_cue() || (term.is_function_word && self.clock <= 2))
                && !has_negation(line, line.back(term.span.start, 3))
        });
        let after_cue = cues.filter_map(|cue| {
            let words = noun_phrase(line, cue.span.end, LINK_TOKENS_MAX, claims).filter(|words| {
                (cue.span.end..=words.start)
                    .all(|at| line.is(at, Tag::Is) || !(line.gap(at).is_break() || line.is(at, Tag::Subject)))
            })?;
            // In "a leak under the sink" the cue is the head of the phrase.
            let is_head = line.follows(cue.span.start, Tag::Article);
            // A word right after the cue is more often a verb: "the boiler broke".
            let is_linked = words.start > cue.span.end || cue.is_function_word;
            if is_head { Some(cue.span.start..words.end) } else { is_linked.then_some(words) }
        });
        let answer = || {
            noun_phrase(line, 0, 2 * ANSWER_TOKENS_MAX, claims).filter(|_| {
                is_asked
                    && match message.answer {
                        Some(says_yes) => says_yes,
                        None => self.slots[slot].is_kind_asked,
                    }
            })
        };
        after_cue.into_iter().next().or_else(answer)
    }

    /// The value that another group holds for a slot of the same sort, if the caller asks for "the same".
    fn same_as_before(&self, message: &Message<'_>, slot: usize) -> Option<String> {
        let (line, slots) = (message.line, &message.form.slots);
        let same = markers(line, message.all(), Marker::Same).find(|same| {
            message
                .terms_of(slot)
                .any(|term| !term.is_function_word && (same.end..same.end + 3).contains(&term.span.start))
                || (slots[slot].counts_people && has_marker(line, same.end..same.end + 3, Marker::People))
                || markers(line, same.end..same.end + 1, Marker::Generic)
                    .any(|hit| slots[slot].sort == Sort::Fact(Kind::Date) && line.is(hit.start, Tag::Period))
        });
        same.filter(|_| self.is_on_topic(&slots[slot]) && self.slots[slot].value.is_none())?;
        let alike = slots.iter().zip(&self.slots).filter(|(other, _)| {
            other.sort == slots[slot].sort
                && other.counts_people == slots[slot].counts_people
                && other.group != slots[slot].group
        });
        alike
            .filter_map(|(_, state)| state.value.as_ref())
            .max_by_key(|filled| filled.message)
            .map(|filled| filled.value.clone())
    }
}

/// Whether the caller agrees or refuses, if the message says.
pub fn yes_or_no(line: &Line<'_>) -> Option<bool> {
    let opening = 0..line.len().min(ANSWER_TOKENS_MAX);
    let is_plain = |at| !has_negation(line, line.back(at, 2));
    let yes = line
        .hits(opening.clone(), Tag::Yes)
        .chain(markers(line, 0..line.len(), Marker::Accept))
        .chain(line.all(Tag::Decision))
        .map(|hit| hit.start)
        .filter(|&at| is_plain(at))
        .min();
    let noes = line.hits(opening.clone(), Tag::No).filter(|no| !line.within(no.start, &[Tag::Courtesy, Tag::Yes]));
    let no = noes
        .chain(markers(line, 0..line.len(), Marker::Unfit))
        .chain(markers(line, 0..line.len(), Marker::Dismiss))
        .map(|hit| hit.start)
        .min();
    match (yes, no) {
        // "Okay, no" and "yes but that's too late" refuse.
        (Some(yes), Some(no)) => Some(yes < no && no >= ANSWER_TOKENS_MAX),
        (Some(_), None) => Some(true),
        (None, Some(_)) => Some(false),
        (None, None) => has_negation(line, 0..line.len().min(4)).then_some(false),
    }
}

/// The first words with content from here on: up to a pause, another value, or a function word that links no noun.
fn noun_phrase(line: &Line<'_>, from: usize, skip_max: usize, claims: &[Claim]) -> Option<Range<usize>> {
    use Tag::{Courtesy, Day, Filler, Hold, Lead, No, Reason, Stop, Weekday, Yes};
    let is_value = |at| claims.iter().any(|claim| claim.span.contains(&at));
    let is_empty = |at| {
        line.is_alone(at, Stop)
            || line.within(at, &[Courtesy, Filler, Hold, Lead, No, Reason, Yes])
            || line.word(at).len() < 2
    };
    let is_content = |at| {
        line.is_word(at)
            && !is_empty(at)
            && !is_value(at)
            && !line.within(at, &[Day, Weekday])
            && line.number_over(at).is_none()
    };
    let start = (from..=from + skip_max).find(|&at| !is_empty(at) && !is_value(at)).filter(|&at| is_content(at))?;
    if has_negation(line, from..start) {
        return None;
    }
    let mut end = start + 1;
    while end - start < TEXT_TOKENS_MAX {
        let link = markers(line, end..end + 1, Marker::Link)
            .chain(line.hit(end, Tag::Of))
            .chain(line.hit(end, Tag::Whose))
            .next();
        let next = link.map_or(end, |link| line.skip(link.end, Tag::The));
        if !is_content(next) || (end..=next).any(|at| line.gap(at).is_break()) {
            break;
        }
        end = next + 1;
    }
    Some(start..end)
}
