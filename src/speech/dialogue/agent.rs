//! Reads the agent's message: what it asks for, what it reads back, and which values it gives.

use std::ops::Range;

use super::fact_list::truncated;
use super::owner::{asks_for_another, names_a_thing, owns, party_named};
use super::possession::{asked_owners, asks_for_theirs};
use super::privacy::PrivacyContext;
use super::question::{DialogueAct, Question, ReadBack};
use super::unfinished::Unfinished;
use super::{Input, State, purpose, tone};
use crate::speech::cue::{Slot, asks};
use crate::speech::find::{self, Candidate, Context};
use crate::speech::words::{Line, Qualifier, Tag, label};
use crate::speech::{Ask, Kind, Reading};

const SLOTS_MAX: usize = 4;
/// A short question such as "Et votre code postal ?" asks for what it names. A longer one needs a request phrase.
const ELLIPSIS_TOKENS_MAX: usize = 10;

impl State {
    pub(super) fn hear_agent(&mut self, input: Input<'_>) -> Reading {
        let line = input.line;
        let courtesy = tone::is_courtesy(line) && !line.text.contains('?');
        if line.len() == 0 || self.is_backchannel(line) {
            self.question.moves_on = false;
            return Reading { courtesy, ..Reading::default() };
        }
        let context = Context {
            speaker: input.speaker,
            tense: 0,
            day_part: None,
            opening: false,
            spelling: false,
            ..self.context(input, &[])
        };
        let mut found = find::candidates(line, input.cues, context);
        self.settle_half_of_day(input, &found);
        let mentioned = found.clone();
        let read_back = self.read_backs(input, &mut found);
        for candidate in &mut found {
            // Only the caller can give their date of birth, so the agent's is kept as a plain date.
            candidate.kind = if candidate.kind == Kind::BirthDate { Kind::Date } else { candidate.kind };
        }
        found.iter().for_each(|candidate| self.record(input, candidate, &found));
        self.describe(input, &mentioned);
        self.record_places(input, &mentioned);
        self.record_statements(input, &mentioned);

        let asking: Vec<Range<usize>> = line.sentences().filter(|sentence| asks(line, sentence)).collect();
        let mut slots = slots(input, &asking, &found, &read_back);
        if slots.is_empty() && asking.iter().any(|sentence| asks_for_theirs(line, sentence)) {
            slots = self.last_given().into_iter().collect();
        }
        self.attribute(input, &asking, &mut slots);
        self.attribute_to_third_party(input, &asking, &mut slots);
        let kind =
            |slot: &Slot| if slot.label.as_deref() == Some(label::NATIONAL_ID) { Kind::NationalId } else { slot.kind };
        let asks = slots.iter().map(|slot| Ask { kind: kind(slot), label: slot.label.clone() }).collect();
        let offered = found.iter().map(|candidate| input.fact(candidate.kind, candidate.value.as_str())).collect();
        let mut owners = asked_owners(input, &asking);
        self.imply_owners(input, &asking, &mut owners);
        let text = asking.last().map(|sentence| purpose::question(line, sentence, &mentioned)).unwrap_or_default();
        let asked = Question { slots, owners, read_back, offered, text, ..Question::default() };
        let is_another = self.question.answered && asking.iter().any(|sentence| asks_for_another(input, sentence));
        let (was_answered, earlier_owners) = (self.question.answered, std::mem::take(&mut self.question.owners));
        self.question = asked.completed(line, &asking, &self.question, courtesy);
        self.question.repeated &= !is_another && !asking.iter().any(|sentence| asks_for_theirs(line, sentence));
        self.privacy_context = PrivacyContext::of(line);
        if self.question.repeated && self.question.owners.is_empty() && (!was_answered || line.has(Tag::Again)) {
            self.question.owners = earlier_owners;
        }
        if !self.question.repeated {
            self.attempts.clear();
        }
        self.unfinished = None;
        self.review_agent(input, &mentioned);
        let question = !asking.is_empty() || self.question.act == DialogueAct::Open;
        Reading { asks, question, courtesy, refers_back: line.has(Tag::RefersBack), ..Reading::default() }
    }

    /// Whether the agent only says "oui ?", or repeats the digits of a dictation that is not over.
    fn is_backchannel(&self, line: &Line<'_>) -> bool {
        let may_echo = self.unfinished.as_ref().is_some_and(Unfinished::is_short);
        let is_empty = |at| line.within(at, &[Tag::GoOn, Tag::Yes, Tag::Filler, Tag::Then]);
        let is_echo = |at| {
            line.number_over(at).is_some()
                || line.word(at).len() == 1
                || line.within(at, &[Tag::ReadBack, Tag::Courtesy])
        };
        (0..line.len()).all(|at| is_empty(at) || (may_echo && is_echo(at)))
    }
}

impl Question {
    /// Fills in the fields that depend on the wording and on the `previous` question. `asking` lists the questions.
    fn completed(mut self, line: &Line<'_>, asking: &[Range<usize>], previous: &Self, is_courtesy: bool) -> Self {
        let again = line.all(Tag::Again).max_by_key(|hit| hit.is(Qualifier::Spell));
        let waits = line.has(Tag::Hold) && asking.is_empty();
        // "We can try again on Saturday" asks for nothing again.
        let again = again.filter(|_| self.offered.is_empty() || !asking.is_empty());
        let leaves_question_open = again.is_some() || ((waits || is_courtesy) && !previous.answered);
        if self.slots.is_empty() && self.read_back.is_empty() && leaves_question_open {
            self.slots.clone_from(&previous.slots);
        }
        let is_asked_again = |slot: &Slot| {
            previous.slots.iter().filter(|old| old.kind == slot.kind).any(|old| match (&old.label, &slot.label) {
                (Some(_), None) => slot.kind != Kind::Name,
                (None, Some(_)) => again.is_some(),
                (old, new) => old == new,
            })
        };
        self.repeated = !self.slots.is_empty() && self.slots.iter().all(is_asked_again);
        self.spelling = again.is_some_and(|hit| hit.is(Qualifier::Spell));

        let last = asking.last().cloned().unwrap_or(0..line.len());
        let proposes =
            |sentence: &Range<usize>| line.hits(sentence.clone(), Tag::Proposal).any(|hit| hit.is(Qualifier::Action));
        let proposal = line.sentences().filter(proposes).last();
        let restates = line.all(Tag::ReadBack).any(|hit| hit.is(Qualifier::Sure) || !self.offered.is_empty());
        self.act = if waits {
            DialogueAct::Hold
        } else if self.slots.is_empty() && line.has_in(last.start..line.len(), Tag::OpenQuestion) {
            DialogueAct::Open
        } else if !asking.is_empty() || proposal.is_some() {
            DialogueAct::Closed
        } else if line.has(Tag::Proposal) || restates {
            DialogueAct::Offer
        } else {
            DialogueAct::Statement
        };
        self.moves_on = matches!(self.act, DialogueAct::Open | DialogueAct::Closed) && again.is_none();
        let proposal = proposal.filter(|_| self.act == DialogueAct::Closed && self.slots.is_empty());
        self.has_alternatives = proposal.clone().is_some_and(|sentence| line.has_status(sentence, Qualifier::Or));
        self.proposal = proposal.map(|sentence| truncated(line.said(sentence)));
        self.tense = asking
            .last()
            .and_then(|question| find::tense_in(line, question.clone()))
            .unwrap_or(if self.repeated { previous.tense } else { 0 });
        let mut parts =
            line.hits(last, Tag::DayPart).filter(|part| !line.is(part.start, Tag::Subject)).map(|part| part.qualifier);
        self.day_part = parts.next().filter(|first| parts.all(|part| part == *first));
        if let ([only], DialogueAct::Closed, []) = (asking, self.act, self.slots.as_slice()) {
            self.offers_human = line.hits(only.clone(), Tag::Signal).any(|hit| hit.is(Qualifier::Human));
        }
        self.seeks_approval = asking.last().is_some_and(|last| {
            let asks_to_accept = line.has_in(last.clone(), Tag::Proposal)
                || line.has_in(last.clone(), Tag::ReadBack)
                || !last.clone().any(|at| {
                    line.number_over(at).is_none()
                        && purpose::is_content(line, at)
                        && !line.is_any(at, &[Tag::Weekday, Tag::Month])
                });
            asks_to_accept && self.slots.is_empty() && !line.has_status(last.clone(), Qualifier::Another)
        });
        self.greets = self.act == DialogueAct::Statement && line.has(Tag::Courtesy);
        self.checks_identity =
            line.has(Tag::IdentityCheck) || self.slots.iter().any(|slot| slot.kind == Kind::BirthDate);
        self
    }
}

/// The facts that these sentences ask for, apart from those that the agent itself gives or reads back.
fn slots(input: Input<'_>, asking: &[Range<usize>], found: &[Candidate], read_back: &[ReadBack]) -> Vec<Slot> {
    let mut slots: Vec<Slot> = Vec::new();
    for sentence in asking {
        let is_request = input.line.has_in(sentence.clone(), Tag::Request);
        let is_given = |slot: &Slot| {
            let gives = |value: &Candidate| value.kind == slot.kind && sentence.contains(&value.span.start);
            let is_read_back = |known: &ReadBack| match known.fact.kind == slot.kind {
                true => known.fact.label == slot.label || !is_request || slot.vague,
                false => slot.vague && !is_request,
            };
            // "Is that your home address?" names a fact, but only to ask about the value just given.
            let checks_value = slot.kind == Kind::Address
                && !is_request
                && input.line.is_any(sentence.start, &[Tag::Is, Tag::ReadBack, Tag::Lead])
                && found.iter().any(|value| value.kind == slot.kind);
            checks_value
                || (found.iter().any(gives) && !matches!(slot.kind, Kind::Date | Kind::Time))
                || read_back.iter().any(is_read_back)
        };
        for slot in slots_in(input, sentence).into_iter().filter(|slot| !is_given(slot)) {
            let has_room = slots.len() < SLOTS_MAX;
            let is_same = |known: &&mut Slot| {
                known.kind == slot.kind && (slot.kind != Kind::Identifier || known.label == slot.label)
            };
            match slots.iter_mut().find(is_same) {
                // "Nom et prénom" is the whole name.
                Some(known) if slot.kind == Kind::Name && known.label != slot.label => known.label = None,
                None if has_room => slots.push(slot),
                _ => {}
            }
        }
    }
    slots
}

/// The facts that a question names or implies. "When", for example, implies a date.
fn slots_in(input: Input<'_>, sentence: &Range<usize>) -> Vec<Slot> {
    let line = input.line;
    let has = |tag| line.has_in(sentence.clone(), tag);
    let names_count =
        has(Tag::Request) || has(Tag::Again) || (sentence.len() <= ELLIPSIS_TOKENS_MAX && !has(Tag::Proposal));
    // "Par mail" is a way to send something, and asks for no address.
    let is_means = |at| line.within(at, &[Tag::Channel]) && !line.is(at, Tag::Channel);
    let cues =
        input.cues.within(sentence).iter().filter(|cue| names_count && !cue.is_topic && !is_means(cue.span.start));
    let owner = line.hits(sentence.clone(), Tag::Role).find(|role| owns(line, role)).map(|role| role.value.to_owned());
    let named = owner.clone().or_else(|| party_named(input, sentence).map(str::to_owned));
    let cues = cues.filter(|cue| cue.slot.kind != Kind::Name || named.is_some() || !names_a_thing(line, &cue.span));
    let mut slots: Vec<Slot> = cues.map(|cue| cue.slot.clone()).collect();
    let implying = line.hits(sentence.clone(), Tag::Asks).filter(|hit| !line.is(hit.start, Tag::Idiom));
    for implied in implying.filter(|_| !has(Tag::OpenQuestion)).filter_map(Slot::named_by).take(SLOTS_MAX) {
        let is_new = slots.iter().all(|slot| slot.kind != implied.kind);
        let goes_with = |slot: &Slot| slot.vague || matches!(implied.kind, Kind::Name | Kind::Date | Kind::Time);
        match slots.iter().position(|slot| slot.vague && slot.label.is_none()) {
            // "Joindre" shows that "quel numéro" means a phone number, but asks for nothing by itself.
            Some(number) if implied.kind == Kind::Phone => drop(slots.splice(number..=number, [implied])),
            _ if is_new && implied.kind != Kind::Phone && slots.iter().all(goes_with) => slots.push(implied),
            _ => {}
        }
    }
    let topic = line.hits(sentence.clone(), Tag::Topic).next().map(|hit| hit.value.to_owned());
    for slot in &mut slots {
        match slot.kind {
            Kind::Name if named.is_some() => (slot.kind, slot.label) = (Kind::Person, named.clone()),
            Kind::BirthDate => slot.label.clone_from(&owner),
            Kind::Phone if owner.is_some() => slot.label.clone_from(&owner),
            Kind::Date | Kind::Time | Kind::Amount | Kind::Identifier if slot.label.is_none() => {
                slot.label.clone_from(&topic)
            }
            _ => {}
        }
    }
    slots
}
