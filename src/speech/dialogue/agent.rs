//! The agent's turn: what it asks for, what it reads back, and what it gives.

use std::ops::Range;

use super::ledger::clipped;
use super::owner::{asks_for_another, names_a_thing, owns, party_named};
use super::possession::asked_owners;
use super::privacy::DataTalk;
use super::read_back::ReadBack;
use super::unfinished::Unfinished;
use super::{State, Turn, national_id, tone};
use crate::speech::cue::{Want, asks};
use crate::speech::find::{self, Candidate, Context};
use crate::speech::words::{Line, Tag};
use crate::speech::{Ask, Fact, Kind, Owner, Reading};

const WANTS_MAX: usize = 4;
/// "Et votre code postal ?" asks by naming alone; a longer question must hold a request.
const ELLIPSIS_TOKENS_MAX: usize = 10;

/// What the agent said last, as far as it gives a meaning to the answer.
#[derive(Debug, Clone, Default)]
pub struct Question {
    pub sort: Sort,
    pub wants: Vec<Want>,
    /// Whose value of each kind is wanted, where the words say.
    pub owners: Vec<(Kind, Owner)>,
    /// The caller has given what was wanted.
    pub answered: bool,
    /// The agent asks again for the same thing.
    pub repeated: bool,
    pub spelling: bool,
    pub tense: i32,
    pub day_part: Option<&'static str>,
    pub read_back: Vec<ReadBack>,
    /// The agent's own values, which a yes accepts.
    pub offered: Vec<Fact>,
    /// What the agent offers to do.
    pub proposal: Option<String>,
    pub checks_identity: bool,
    /// Its one question is whether to pass the caller to a person.
    pub offers_human: bool,
    pub data_talk: DataTalk,
    /// The agent asks about something new.
    pub moves_on: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Sort {
    #[default]
    Statement,
    Hold,
    Open,
    /// A statement that a yes would accept: "there is a slot at ten".
    Offer,
    Closed,
}

impl State {
    pub(super) fn hear_agent(&mut self, turn: Turn<'_>) -> Reading {
        let line = turn.line;
        let courtesy = tone::is_courtesy(line) && !line.text.contains('?');
        if line.len() == 0 || self.keeps_caller_going(line) {
            self.question.moves_on = false;
            return Reading { courtesy, ..Reading::default() };
        }
        let context = Context {
            speaker: turn.speaker,
            tense: 0,
            day_part: None,
            opening: false,
            spelling: false,
            ..self.context(turn, &[])
        };
        let mut found = find::candidates(line, turn.cues, context);
        let read_back = self.read_backs(turn, &mut found);
        for candidate in &mut found {
            // A date of birth from the agent's file is not the caller's word.
            candidate.kind = if candidate.kind == Kind::BirthDate { Kind::Date } else { candidate.kind };
        }
        found.iter().for_each(|candidate| self.record(turn, candidate, &found));
        self.record_statements(turn, &found);

        let asking: Vec<Range<usize>> = line.sentences().filter(|sentence| asks(line, sentence)).collect();
        let mut wants = wants(turn, &asking, &found, &read_back);
        self.attribute(turn, &asking, &mut wants);
        let kind =
            |want: &Want| if want.label.as_deref() == Some(national_id::LABEL) { Kind::NationalId } else { want.kind };
        let asks = wants.iter().map(|want| Ask { kind: kind(want), label: want.label.clone() }).collect();
        let offered = found.iter().map(|candidate| turn.fact(candidate.kind, candidate.value.as_str())).collect();
        let owners = if wants.is_empty() { Vec::new() } else { asked_owners(turn, &asking) };
        let asked = Question { wants, owners, read_back, offered, ..Question::default() };
        let is_another = self.question.answered && asking.iter().any(|sentence| asks_for_another(turn, sentence));
        let (was_answered, earlier_owners) = (self.question.answered, std::mem::take(&mut self.question.owners));
        self.question = asked.completed(line, &asking, &self.question, courtesy);
        self.question.repeated &= !is_another;
        if self.question.repeated && self.question.owners.is_empty() && (!was_answered || line.has(Tag::Again)) {
            self.question.owners = earlier_owners;
        }
        if !self.question.repeated {
            self.attempts.clear();
        }
        self.unfinished = None;
        let question = !asking.is_empty() || self.question.sort == Sort::Open;
        Reading { asks, question, courtesy, refers_back: line.has(Tag::RefersBack), ..Reading::default() }
    }

    /// Whether the agent only says "oui ?", or repeats the digits of a dictation that is not over.
    fn keeps_caller_going(&self, line: &Line<'_>) -> bool {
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
    /// Adds what the wording and the `previous` question say. `asking` is the sentences that ask something.
    fn completed(mut self, line: &Line<'_>, asking: &[Range<usize>], previous: &Self, is_courtesy: bool) -> Self {
        let again = line.all(Tag::Again).max_by_key(|hit| hit.value == "spell");
        let waits = line.has(Tag::Hold) && asking.is_empty();
        let leaves_question_open = again.is_some() || ((waits || is_courtesy) && !previous.answered);
        if self.wants.is_empty() && self.read_back.is_empty() && leaves_question_open {
            self.wants.clone_from(&previous.wants);
        }
        let is_asked_again = |want: &Want| {
            previous.wants.iter().filter(|old| old.kind == want.kind).any(|old| match (&old.label, &want.label) {
                (Some(_), None) => want.kind != Kind::Name,
                (None, Some(_)) => again.is_some(),
                (old, new) => old == new,
            })
        };
        self.repeated = !self.wants.is_empty() && self.wants.iter().all(is_asked_again);
        self.spelling = again.is_some_and(|hit| hit.value == "spell");

        let last = asking.last().cloned().unwrap_or(0..line.len());
        let proposes =
            |sentence: &Range<usize>| line.hits(sentence.clone(), Tag::Proposal).any(|hit| hit.value == "action");
        let proposal = line.sentences().filter(proposes).last();
        let restates = line.all(Tag::ReadBack).any(|hit| hit.value == "sure" || !self.offered.is_empty());
        self.sort = if waits {
            Sort::Hold
        } else if self.wants.is_empty() && line.has_in(last.start..line.len(), Tag::OpenQuestion) {
            Sort::Open
        } else if !asking.is_empty() || proposal.is_some() {
            Sort::Closed
        } else if line.has(Tag::Proposal) || restates {
            Sort::Offer
        } else {
            Sort::Statement
        };
        self.moves_on = matches!(self.sort, Sort::Open | Sort::Closed) && again.is_none();
        let proposal = proposal.filter(|_| self.sort == Sort::Closed && self.wants.is_empty());
        self.proposal = proposal.map(|sentence| clipped(line.said(sentence)));
        self.tense = find::tense_in(line, last.clone()).unwrap_or(if self.repeated { previous.tense } else { 0 });
        let mut parts =
            line.hits(last, Tag::DayPart).filter(|part| !line.is(part.start, Tag::Subject)).map(|part| part.value);
        self.day_part = parts.next().filter(|first| parts.all(|part| part == *first));
        if let ([only], Sort::Closed, []) = (asking, self.sort, self.wants.as_slice()) {
            self.offers_human = line.hits(only.clone(), Tag::Signal).any(|hit| hit.value == "human");
        }
        self.data_talk = DataTalk::of(line);
        self.checks_identity =
            line.has(Tag::IdentityCheck) || self.wants.iter().any(|want| want.kind == Kind::BirthDate);
        self
    }
}

/// The facts that these sentences ask for, apart from those that the agent itself gives or reads back.
fn wants(turn: Turn<'_>, asking: &[Range<usize>], found: &[Candidate], read_back: &[ReadBack]) -> Vec<Want> {
    let mut wants: Vec<Want> = Vec::new();
    for sentence in asking {
        let is_request = turn.line.has_in(sentence.clone(), Tag::Request);
        let is_given = |want: &Want| {
            let gives = |value: &Candidate| value.kind == want.kind && sentence.contains(&value.span.start);
            let is_read_back = |known: &ReadBack| match known.fact.kind == want.kind {
                true => known.fact.label == want.label || !is_request || want.vague,
                false => want.vague && !is_request,
            };
            (found.iter().any(gives) && !matches!(want.kind, Kind::Date | Kind::Time))
                || read_back.iter().any(is_read_back)
        };
        for want in wanted_in(turn, sentence).into_iter().filter(|want| !is_given(want)) {
            let has_room = wants.len() < WANTS_MAX;
            let is_same = |known: &&mut Want| {
                known.kind == want.kind && (want.kind != Kind::Identifier || known.label == want.label)
            };
            match wants.iter_mut().find(is_same) {
                // "Nom et prénom" is the whole name.
                Some(known) if want.kind == Kind::Name && known.label != want.label => known.label = None,
                None if has_room => wants.push(want),
                _ => {}
            }
        }
    }
    wants
}

/// The facts that a question names, or implies as "when" does a date.
fn wanted_in(turn: Turn<'_>, sentence: &Range<usize>) -> Vec<Want> {
    let line = turn.line;
    let has = |tag| line.has_in(sentence.clone(), tag);
    let names_count =
        has(Tag::Request) || has(Tag::Again) || (sentence.len() <= ELLIPSIS_TOKENS_MAX && !has(Tag::Proposal));
    // "Par mail" is a way to send something, and asks for no address.
    let is_means = |at| line.within(at, &[Tag::Channel]) && !line.is(at, Tag::Channel);
    let cues =
        turn.cues.within(sentence).iter().filter(|cue| names_count && !cue.is_topic && !is_means(cue.span.start));
    let owner = line.hits(sentence.clone(), Tag::Role).find(|role| owns(line, role)).map(|role| role.value.to_owned());
    let named = owner.clone().or_else(|| party_named(turn, sentence).map(str::to_owned));
    let cues = cues.filter(|cue| cue.want.kind != Kind::Name || named.is_some() || !names_a_thing(line, &cue.span));
    let mut wants: Vec<Want> = cues.map(|cue| cue.want.clone()).collect();
    let implying = line.hits(sentence.clone(), Tag::Asks).filter(|hit| !line.is(hit.start, Tag::Idiom));
    for implied in implying.filter(|_| !has(Tag::OpenQuestion)).filter_map(|hit| Want::parse(hit.value)).take(WANTS_MAX)
    {
        let is_new = wants.iter().all(|want| want.kind != implied.kind);
        let goes_with = |want: &Want| want.vague || matches!(implied.kind, Kind::Name | Kind::Date | Kind::Time);
        match wants.iter().position(|want| want.vague && want.label.is_none()) {
            // "Joindre" tells what "quel numéro" is, and asks for nothing by itself.
            Some(number) if implied.kind == Kind::Phone => drop(wants.splice(number..=number, [implied])),
            _ if is_new && implied.kind != Kind::Phone && wants.iter().all(goes_with) => wants.push(implied),
            _ => {}
        }
    }
    let topic = line.hits(sentence.clone(), Tag::Topic).next().map(|hit| hit.value.to_owned());
    for want in &mut wants {
        match want.kind {
            Kind::Name if named.is_some() => (want.kind, want.label) = (Kind::Person, named.clone()),
            Kind::BirthDate => want.label.clone_from(&owner),
            Kind::Phone if owner.is_some() => want.label.clone_from(&owner),
            Kind::Date | Kind::Time | Kind::Amount | Kind::Identifier if want.label.is_none() => {
                want.label.clone_from(&topic)
            }
            _ => {}
        }
    }
    wants
}
