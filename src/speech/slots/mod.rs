//! Slot filling: which of the values in a call belongs in each field of a business's form.
//!
//! `mentions` lists a message's values, and `evidence` finds the slot that each is for, by the words around it, the
//! agent's `question` and the `topic`. A value that two slots could equally take goes to neither. `caller`, `offers` and
//! `agent` then decide what it does to the slot, and `answers` fills the slots that take a yes or a few words.

mod agent;
mod answers;
mod caller;
mod canonical;
mod counts;
mod evidence;
mod form;
mod mentions;
mod offers;
mod question;
mod topic;
mod values;

use std::ops::Range;
use std::sync::Arc;

pub(super) use canonical::read_values;
pub use canonical::{canonical, kinds_held};
pub use form::{Form, Sort, Wording};
use serde::{Deserialize, Serialize};

use self::form::{Sighting, Target};
use super::words::{Hit, Line, Marker, Qualifier, Tag};
use super::{Fact, Setting, Source, Speaker, Status, Utterance};

/// In its first messages a call is about its main matter, so a value needs no cue to be for it.
const EARLY_MESSAGES: u32 = 8;
/// How far a sentence is followed either way in speech that has no punctuation.
const SENTENCE_REACH: usize = 60;
/// The share of a slot's warmth that outlasts each message.
const WARMTH_KEPT: f32 = 0.6;
/// For how many messages a slot stays under discussion after it was last spoken of.
const OPEN_MESSAGES: u32 = 2;
/// For how many messages the caller may come back to a slot or an offer without naming it.
const RECENT_MESSAGES: u32 = 8;

/// How far a conversation has filled a [`Form`].
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Filling {
    slots: Vec<SlotState>,
    /// The group that the conversation is about.
    topic: Option<usize>,
    /// How many messages have been spoken.
    clock: u32,
    /// The agent's last message asks for a particular thing, be it a slot or not.
    is_questioned: bool,
    /// Its question is about somebody other than the caller.
    asks_of_other: bool,
    /// The values in it, which the caller may repeat without choosing them.
    echoes: Vec<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct SlotState {
    value: Option<Filled>,
    /// What the agent last offered, in the order said, and when.
    options: Vec<String>,
    offered_at: u32,
    /// The caller has not yet accepted or refused the offer.
    is_pending: bool,
    /// What the caller just said that may be a new value. It becomes one if the agent restates it.
    proposed: Vec<String>,
    /// When a value for it was last spoken of.
    touched_at: Option<u32>,
    /// How well the agent's open question fits it.
    asked: f32,
    /// That question asks for a value of its kind.
    is_kind_asked: bool,
    /// How much of its vocabulary the last few messages had.
    warmth: f32,
}

/// A slot's value.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Filled {
    pub value: String,
    pub source: Source,
    pub message: u32,
    /// How sure it is that the value was meant for this slot.
    evidence: f32,
}

/// One message, and what is needed to read it.
struct Message<'a> {
    form: &'a Form,
    setting: &'a Setting,
    line: &'a Line<'a>,
    index: u32,
    speaker: Speaker,
    sightings: Vec<Sighting>,
    /// Whether it says yes or no.
    answer: Option<bool>,
    /// The dialogue's facts after this message, and those of them that it added or changed.
    facts: &'a [Arc<Fact>],
    new_facts: Vec<&'a Fact>,
}

impl Filling {
    /// Takes in a message, masked. `facts` are the dialogue's before it and after it. Returns the slots
    /// whose value has changed.
    pub fn hear(
        &mut self,
        form: &Form,
        setting: &Setting,
        utterance: &Utterance<'_>,
        facts: [&[Arc<Fact>]; 2],
    ) -> Vec<usize> {
        let line = &Line::new(utterance.text, setting.locale.speech_language());
        if line.len() == 0 {
            return Vec::new();
        }
        let [before, after] = facts;
        let is_new = |(at, fact): &(usize, &Arc<Fact>)| {
            let is_same = |old: &Arc<Fact>| old.kind == fact.kind && old.stands() && old.value == fact.value;
            fact.stands() && !before.get(*at).is_some_and(is_same) && !before.iter().any(is_same)
        };
        let message = Message {
            form,
            setting,
            line,
            index: utterance.index,
            speaker: utterance.speaker,
            answer: answers::yes_or_no(line),
            sightings: form.sightings(line),
            facts: after,
            new_facts: after.iter().enumerate().filter(is_new).map(|(_, fact)| &**fact).collect(),
        };
        self.slots.resize_with(form.slots.len(), SlotState::default);
        self.clock += 1;
        let earlier: Vec<_> =
            self.slots.iter().map(|state| state.value.as_ref().map(|filled| filled.message)).collect();
        match utterance.speaker {
            Speaker::Caller => self.hear_caller(&message),
            Speaker::Agent => self.hear_agent(&message),
        }
        self.follow_retirements(&message, before);
        for (slot, state) in self.slots.iter_mut().enumerate() {
            let said = message.terms_of(slot).filter(|term| !term.is_function_word && !term.is_generic());
            state.warmth = said.map(|term| term.weight).fold(state.warmth * WARMTH_KEPT, f32::max);
        }
        (0..self.slots.len()).filter(|&slot| self.value(slot).map(|filled| filled.message) != earlier[slot]).collect()
    }

    /// A day, a time or a sum that the dialogue has just retired gives its slot to the one that was taken for it.
    fn follow_retirements(&mut self, message: &Message<'_>, before: &[Arc<Fact>]) {
        for (slot, spec) in message.form.slots.iter().enumerate() {
            let (Sort::Fact(kind), Some(old)) = (&spec.sort, &self.slots[slot].value) else { continue };
            let stands = |facts: &[Arc<Fact>]| facts.iter().any(|fact| fact.stands() && fact.value == old.value);
            if mentions::is_dictated(*kind)
                || old.source == Source::Tool
                || spec.is_limit
                || !stands(before)
                || stands(message.facts)
            {
                continue;
            }
            let is_successor = |fact: &&Arc<Fact>| {
                let is_free = self.slots.iter().all(|state| !state.holds(&fact.value));
                let is_taken = matches!(fact.status, Status::Stated | Status::Confirmed);
                // "Make it three" may be a count, which only the fields can tell.
                let is_read = || self.values(message).iter().any(|value| value.value == fact.value);
                fact.kind == *kind
                    && (fact.message != Some(message.index) || is_read())
                    && is_taken
                    && is_free
                    && fact.message > Some(old.message)
                    && fact.message >= message.index.checked_sub(2)
            };
            if let Some(new) = message.facts.iter().rfind(is_successor) {
                self.set(message, slot, &new.value, 0.0);
            }
        }
    }

    /// The value of a slot.
    pub fn value(&self, slot: usize) -> Option<&Filled> {
        self.slots.get(slot)?.value.as_ref()
    }

    /// Gives a slot the value that an earlier reading gave it.
    pub fn restore(&mut self, slot: usize, value: Option<Filled>) {
        self.slots.resize_with(self.slots.len().max(slot + 1), SlotState::default);
        self.slots[slot].value = value;
    }

    /// Notes a value that a tool took, which only a clear change by the caller replaces.
    pub fn confirm(&mut self, slot: usize, value: String, message: u32) {
        self.slots.resize_with(self.slots.len().max(slot + 1), SlotState::default);
        let value = Some(Filled { value, source: Source::Tool, message, evidence: evidence::CERTAIN });
        self.slots[slot] = SlotState { value, ..SlotState::default() };
    }

    fn set(&mut self, message: &Message<'_>, slot: usize, value: &str, evidence: f32) {
        let source = if message.speaker == Speaker::Caller { Source::Caller } else { Source::Agent };
        let state = &mut self.slots[slot];
        (state.touched_at, state.is_pending) = (Some(self.clock), false);
        match &mut state.value {
            Some(old) if old.value == value => old.evidence = old.evidence.max(evidence),
            old => {
                let evidence = old.as_ref().map_or(evidence, |old| old.evidence.max(evidence));
                *old = Some(Filled { value: value.to_owned(), source, message: message.index, evidence });
            }
        }
    }

    /// The options that the caller may still have in mind.
    fn options(&self, slot: usize) -> &[String] {
        let state = &self.slots[slot];
        if self.clock - state.offered_at <= RECENT_MESSAGES { &state.options } else { &[] }
    }

    fn is_early(&self) -> bool {
        self.clock <= EARLY_MESSAGES
    }

    fn is_recent(&self, slot: usize) -> bool {
        self.slots[slot].touched_at.is_some_and(|at| self.clock - at <= RECENT_MESSAGES)
    }

    /// Whether the slot was spoken of a moment ago, and later than any other of its sort.
    fn is_latest(&self, message: &Message<'_>, slot: usize) -> bool {
        let (slots, touched_at) = (&message.form.slots, self.slots[slot].touched_at);
        let mut alike = slots.iter().zip(&self.slots).filter(|(other, _)| other.sort == slots[slot].sort);
        self.is_recent(slot) && alike.all(|(_, other)| other.touched_at <= touched_at)
    }

    /// Whether the slot was spoken of in the last few messages.
    fn is_open(&self, slot: usize) -> bool {
        self.slots[slot].touched_at.is_some_and(|at| self.clock - at <= OPEN_MESSAGES)
    }
}

impl SlotState {
    fn holds(&self, value: &str) -> bool {
        self.value.as_ref().is_some_and(|filled| filled.value == value)
    }
}

impl Message<'_> {
    fn terms_of(&self, slot: usize) -> impl Iterator<Item = &Sighting> {
        self.sightings.iter().filter(move |term| term.target == Target::Slot(slot))
    }

    fn today(&self) -> String {
        self.setting.started_at.date().to_string()
    }

    fn all(&self) -> Range<usize> {
        0..self.line.len()
    }

    fn sentence(&self, at: usize) -> Range<usize> {
        self.line.back(at, SENTENCE_REACH).start..self.line.ahead(at + 1, SENTENCE_REACH).end
    }

    /// The words around a token, up to the nearest pauses or "but".
    fn clause(&self, span: &Range<usize>) -> Range<usize> {
        let (line, sentence) = (self.line, self.sentence(span.start));
        let is_edge = |at: &usize| line.gap(*at).is_break() || line.is(*at, Tag::But);
        let start = (sentence.start..=span.start).rfind(is_edge).unwrap_or(sentence.start);
        start..(span.end..sentence.end).find(is_edge).unwrap_or(sentence.end).max(span.end)
    }
}

/// The markers of this class that start in the span.
fn markers(line: &Line<'_>, span: Range<usize>, class: Marker) -> impl Iterator<Item = Hit> {
    span.filter_map(|at| line.hit(at, Tag::Marker)).filter(move |hit| hit.is(Qualifier::Marker(class)))
}

fn has_marker(line: &Line<'_>, span: Range<usize>, class: Marker) -> bool {
    markers(line, span, class).next().is_some()
}

/// Whether the span has words such as "actually" or "make it".
fn marks_change(line: &Line<'_>, span: Range<usize>) -> bool {
    line.has_in(span.clone(), Tag::Correction) || has_marker(line, span, Marker::Change)
}

/// Whether the span has words such as "I'd like" or "I'll take".
fn marks_wish(line: &Line<'_>, span: Range<usize>) -> bool {
    [Tag::Reason, Tag::Decision, Tag::Preference].into_iter().any(|tag| line.has_in(span.clone(), tag))
}

/// Whether the span has a negation, as against an interjection or a set phrase: "no, Friday", "no problem".
fn has_negation(line: &Line<'_>, span: Range<usize>) -> bool {
    line.hits(span, Tag::Negation).any(|word| {
        !line.within(word.start, &[Tag::Courtesy, Tag::Yes, Tag::Idiom, Tag::Marker])
            && !line.follows(word.start, Tag::The)
            && !line.gap(word.end).is_break()
    })
}
