//! Classifies a message: courtesy, agreement, signals, mood, and the kind of moment that the call is in.

use std::ops::Range;

use super::question::DialogueAct;
use super::statements::is_negated;
use super::{Input, State};
use crate::speech::words::{Hit, Line, Qualifier, Shape, Tag, label};
use crate::speech::{Kind, Moment, Reading, Signal, Speaker};

/// A longer message is never pure courtesy.
const COURTESY_TOKENS_MAX: usize = 24;
const THANKED_TOKENS_MAX: usize = 3;
/// How many tokens before a word of feeling its subject may be.
const SUBJECT_REACH: usize = 10;

/// Whether the line has words, and all are in phrases with these tags.
pub fn only(line: &Line<'_>, tags: &[Tag]) -> bool {
    line.len() > 0 && (0..line.len()).all(|at| line.within(at, tags))
}

/// Whether the words, taken by themselves, are only courtesy.
pub fn is_courtesy(line: &Line<'_>) -> bool {
    let thanks = has_thanks(line);
    let thanked_for =
        line.all(Tag::Courtesy).find(|hit| hit.is(Qualifier::ThanksFor)).map(|hit| object_of_thanks(line, hit.end));
    let is_empty = |at| {
        thanked_for.as_ref().is_some_and(|object| object.contains(&at))
            || line.within(at, &[Tag::Courtesy, Tag::Filler, Tag::Yes, Tag::Title, Tag::And])
            || line.hit(at, Tag::Lead).is_some_and(|lead| lead.is(Qualifier::Empty))
            || (thanks && line.within(at, &[Tag::Polite]))
    };
    let refuses = line.all(Tag::No).any(|no| !line.within(no.start, &[Tag::Courtesy]));
    let asks = line.text.contains('?') && line.len() > 3;
    (1..=COURTESY_TOKENS_MAX).contains(&line.len()) && (0..line.len()).all(is_empty) && !refuses && !asks
}

/// Whether a phrase is the whole message, apart from courtesy.
pub fn is_all_said(line: &Line<'_>, hit: Hit) -> bool {
    let empty = [Tag::Courtesy, Tag::Filler, Tag::No, Tag::Lead];
    line.skip_all(0, &empty) >= hit.start && line.skip_all(hit.end, &empty) == line.len()
}

/// Whether the person is one of the caller's own: "en parler à quelqu'un de ma famille" is no request for a human.
fn is_about_own_people(line: &Line<'_>, hit: Hit) -> bool {
    let of = line.skip(hit.end, Tag::Of);
    of > hit.end && line.hit(of, Tag::Whose).is_some_and(|whose| whose.is(Qualifier::Speaker))
}

/// Whether the subject of a word of feeling is a third person: "mon beau-frère était furieux", "she was upset".
fn is_said_of_another(line: &Line<'_>, feeling: Hit) -> bool {
    let before = line.back(feeling.start, SUBJECT_REACH);
    let clause = before.clone().rfind(|&at| line.is(at, Tag::But)).unwrap_or(before.start)..feeling.start + 1;
    let role = line.hits(clause.clone(), Tag::Role).last();
    let pronoun =
        line.hits(clause, Tag::Pronoun).last().filter(|pronoun| role.is_none_or(|role| role.end <= pronoun.start));
    let has_verb = |from| {
        line.hits(from..feeling.start, Tag::Is).chain(line.hits(from..feeling.start, Tag::Subject)).next().is_some()
    };
    let is_other = match (pronoun, role) {
        // "Il est scandaleux de…" is about nobody.
        (Some(_), None) if line.is(feeling.end, Tag::Of) || line.is_subordinator(feeling.end) => false,
        (Some(pronoun), _) => pronoun.is(Qualifier::Other),
        (None, Some(role)) => has_verb(role.end),
        (None, None) => false,
    };
    is_other && !role.is_some_and(|role| label::is_staff(role.value) || line.follows(role.start, Tag::Pronoun))
}

fn has_thanks(line: &Line<'_>) -> bool {
    line.all(Tag::Courtesy).any(|hit| hit.is_thanks())
}

/// The few words after "merci pour", up to anything that could be news or a request.
fn object_of_thanks(line: &Line<'_>, start: usize) -> Range<usize> {
    use Tag::{But, Clause, Day, Decision, Negation, Problem, Reason, Subject, Weekday};
    let is_more = |&at: &usize| {
        line.gap(at).is_break()
            || line.number_over(at).is_some()
            || line.is_any(at, &[But, Day, Decision, Negation, Problem, Reason, Subject, Weekday])
            || line.hit(at, Clause).is_some_and(|clause| clause.is(Qualifier::None))
    };
    start..(start..start + THANKED_TOKENS_MAX).find(is_more).unwrap_or(start + THANKED_TOKENS_MAX)
}

impl State {
    /// Classifies the caller's message, and records their mood as a fact.
    pub(super) fn tone_of_caller(&mut self, input: Input<'_>) -> Reading {
        let line = input.line;
        let question = &self.question;
        let awaits_answer = match question.act {
            DialogueAct::Closed => true,
            DialogueAct::Open => line.has(Tag::Yes) || self.caller_turns > 0,
            DialogueAct::Offer => line.has(Tag::Yes) || !has_thanks(line),
            DialogueAct::Statement | DialogueAct::Hold => {
                !question.read_back.is_empty() || line.all(Tag::Yes).any(|yes| yes.is(Qualifier::Confirms))
            }
        };
        let opening = line.skip_all(0, &[Tag::Filler]);
        let opening = (opening..opening + 4)
            .find(|&at| line.is(at, Tag::Yes) || !line.within(at, &[Tag::Lead, Tag::Courtesy, Tag::Filler]))
            .unwrap_or(opening);
        let has_reservation = [Tag::No, Tag::But, Tag::Correction]
            .iter()
            .any(|&tag| line.all(tag).any(|hit| !line.within(hit.start, &[Tag::Yes, Tag::Courtesy])));
        let says_yes = line
            .hit(opening, Tag::Yes)
            .is_some_and(|yes| !line.is(yes.end, Tag::Negation) || line.gap(yes.end).is_break());

        let agrees = says_yes && !has_reservation && awaits_answer && question.act != DialogueAct::Open;
        let mut signals = Vec::from_iter((question.offers_human && agrees).then_some(Signal::WantsHuman));
        for hit in line.all(Tag::Signal) {
            let signal = match hit.qualifier {
                _ if is_negated(line, hit.start)
                    || (hit.is(Qualifier::Human)
                        && line.has_in(line.back(hit.start, 5), Tag::Negation)
                        && !line.has(Tag::Reason)) =>
                {
                    continue;
                }
                Qualifier::Alone if !question.slots.is_empty() || !is_all_said(line, hit) => continue,
                Qualifier::Human if is_about_own_people(line, hit) => continue,
                Qualifier::Human | Qualifier::Alone => Signal::WantsHuman,
                _ if is_said_of_another(line, hit) => continue,
                _ => Signal::Frustrated,
            };
            signals.extend((!signals.contains(&signal)).then_some(signal));
        }
        let feeling = line
            .all(Tag::Feeling)
            .filter(|&hit| !is_said_of_another(line, hit))
            .map(|hit| if is_negated(line, hit.start) { -hit.number.max(0) } else { hit.number })
            .filter(|&feeling| feeling != 0)
            .last();
        let reading = Reading {
            courtesy: !awaits_answer && !input.keypad && is_courtesy(line),
            agrees,
            question: line.text.contains('?')
                || line
                    .hit(line.skip_all(0, &[Tag::Filler, Tag::And]), Tag::Request)
                    .is_some_and(|hit| hit.is(Qualifier::Question)),
            refers_back: line.has(Tag::RefersBack),
            signals,
            ..Reading::default()
        };
        if let Some(feeling) = reading.signals.contains(&Signal::Frustrated).then_some(-1).or(feeling) {
            self.record_sentiment(input, feeling);
        }
        reading
    }

    fn record_sentiment(&mut self, input: Input<'_>, feeling: i32) {
        let old = self.facts.latest(|fact| fact.kind == Kind::Sentiment);
        // One kind word does not undo a complaint.
        let value = match old.as_ref().map(|old| old.value.as_str()) {
            _ if feeling < 0 => "negative",
            Some("negative") => "neutral",
            _ => "positive",
        };
        match old {
            Some(old) => self.facts.replace(&old, input.fact(Kind::Sentiment, value)),
            None => self.facts.add(input.fact(Kind::Sentiment, value)),
        }
    }

    /// The kind of moment after this message. If several apply, the most sensitive wins.
    pub(super) fn moment(&self, input: Input<'_>, reading: &Reading, in_payment: bool) -> Moment {
        let (line, question) = (input.line, &self.question);
        let by_agent = input.speaker == Speaker::Agent;
        let dictates = question.slots.iter().any(|slot| slot.kind.is_dictated())
            || question.spelling
            || (!by_agent
                && self.unfinished.as_ref().is_some_and(|unfinished| unfinished.is_short() && line.len() <= 12))
            || (!by_agent
                && self.facts.current().take(4).any(|fact| {
                    fact.message == Some(input.index) && fact.kind.is_dictated() && fact.kind != Kind::Name
                }));
        let has_mask = (0..line.len()).any(|at| line.shape(at) == Shape::Mask);
        let confirms = !question.read_back.is_empty()
            || (question.act == DialogueAct::Closed && (question.proposal.is_some() || line.has(Tag::ReadBack)));
        match () {
            () if in_payment || self.masker.in_entry() => Moment::Payment,
            () if reading.signals.contains(&Signal::Frustrated) => Moment::Upset,
            () if question.checks_identity || self.masker.expects_secret() || has_mask => Moment::IdentityCheck,
            () if dictates => Moment::Dictation,
            () if confirms
                || reading.agrees
                || (!by_agent
                    && line.is(0, Tag::No)
                    && question.act == DialogueAct::Closed
                    && !line.numbers.is_empty()) =>
            {
                Moment::Confirmation
            }
            () if question.act == DialogueAct::Hold => Moment::Hold,
            () if reading.courtesy => Moment::Courtesy,
            () if question.act == DialogueAct::Open => Moment::OpenQuestion,
            () => Moment::Ordinary,
        }
    }
}
