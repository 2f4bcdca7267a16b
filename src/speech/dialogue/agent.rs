//! The agent's turn: what it asks for, what it reads back, and what it gives.

use std::ops::Range;
use std::sync::Arc;

use super::ledger::clipped;
use super::unfinished::Unfinished;
use super::{State, Turn, correction, tone};
use crate::speech::cue::Want;
use crate::speech::find::{self, Candidate, Context};
use crate::speech::words::{Line, Mode, Run, Spelling, Tag, fold};
use crate::speech::{Ask, Fact, Kind, Reading, Source};

const WANTS_MAX: usize = 4;
/// "Et votre code postal ?" asks by naming alone; a longer question must hold a request.
const ELLIPSIS_TOKENS_MAX: usize = 10;
/// From this likeness on, what the agent says is the caller's value misheard, not another value.
const READ_BACK_LIKENESS: f64 = 0.6;

/// What the agent said last, as far as it gives a meaning to the answer.
#[derive(Debug, Clone, Default)]
pub struct Question {
    pub sort: Sort,
    pub wants: Vec<Want>,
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

/// A caller's value that the agent says again, rightly or not.
#[derive(Debug, Clone)]
pub struct ReadBack {
    pub fact: Arc<Fact>,
    /// What the agent said instead, if it differs.
    pub misheard: Option<String>,
}

impl State {
    pub(super) fn hear_agent(&mut self, turn: Turn<'_>) -> Reading {
        let line = turn.line;
        let is_aside = tone::only(line, &[Tag::GoOn, Tag::Filler, Tag::Yes]);
        let courtesy = tone::is_courtesy(line);
        if is_aside || self.echoes_dictation(line) {
            self.question.moves_on = false;
            return Reading { courtesy: courtesy && !line.text.contains('?'), ..Reading::default() };
        }
        let context = Context {
            setting: turn.setting,
            speaker: turn.speaker,
            wants: &[],
            tense: 0,
            day_part: None,
            opening: false,
            spelling: false,
        };
        let mut found = find::candidates(line, turn.cues, context);
        let read_back = self.read_backs(turn, &mut found);
        let asking: Vec<Range<usize>> = line.sentences().filter(|sentence| asks(line, sentence)).collect();
        let mut wants = wants(turn, &asking, &found, &read_back);
        let asks = wants.iter().map(|want| Ask { kind: want.kind, label: want.label.clone() }).collect();

        let again = line.all(Tag::Again).max_by_key(|hit| hit.value == "spell");
        let previous = std::mem::take(&mut self.question);
        let waits = line.has(Tag::Hold) && asking.is_empty();
        if wants.is_empty() && read_back.is_empty() && (again.is_some() || ((waits || courtesy) && !previous.answered))
        {
            wants.clone_from(&previous.wants);
        }
        let same = |want: &Want| {
            previous.wants.iter().any(|old| {
                old.kind == want.kind
                    && (old.label == want.label
                        || want.label.is_none() && want.kind != Kind::Name
                        || again.is_some() && old.label.is_none())
            })
        };
        let repeated = !wants.is_empty() && wants.iter().all(same);
        if !repeated {
            self.attempts.clear();
        }
        self.unfinished = None;

        let last = asking.last().cloned().unwrap_or_default();
        let sort = match () {
            () if waits => Sort::Hold,
            () if wants.is_empty()
                && line.has(Tag::OpenQuestion)
                && (last.is_empty() || line.has_in(last.start..line.len(), Tag::OpenQuestion)) =>
            {
                Sort::Open
            }
            () if !asking.is_empty() || line.all(Tag::Proposal).any(|hit| hit.value == "action") => Sort::Closed,
            () if line.has(Tag::Proposal)
                || line.all(Tag::ReadBack).any(|hit| hit.value == "sure" || !found.is_empty()) =>
            {
                Sort::Offer
            }
            () => Sort::Statement,
        };
        let proposal = line
            .sentences()
            .filter(|sentence| line.hits(sentence.clone(), Tag::Proposal).any(|hit| hit.value == "action"))
            .last();
        let offered = self.record_agent_values(turn, &found);
        self.record_statements(turn, &found);
        let last = if last.is_empty() { 0..line.len() } else { last };
        let mut parts =
            line.hits(last.clone(), Tag::DayPart).filter(|part| line.word(part.start) != "am").map(|part| part.value);
        self.question = Question {
            moves_on: sort != Sort::Statement && sort != Sort::Hold && again.is_none(),
            spelling: again.is_some_and(|hit| hit.value == "spell"),
            tense: find::tense_in(line, last).unwrap_or(if repeated { previous.tense } else { 0 }),
            day_part: parts.next().filter(|first| parts.all(|part| part == *first)),
            proposal: proposal
                .filter(|_| sort == Sort::Closed && wants.is_empty())
                .map(|sentence| clipped(line.said(sentence))),
            checks_identity: line.has(Tag::IdentityCheck) || wants.iter().any(|want| want.kind == Kind::BirthDate),
            answered: false,
            sort,
            wants,
            repeated,
            read_back,
            offered,
        };
        let question = !asking.is_empty() || sort == Sort::Open;
        Reading {
            asks,
            question,
            courtesy: courtesy && !question,
            refers_back: line.has(Tag::RefersBack),
            ..Reading::default()
        }
    }

    /// Whether the agent only repeats the digits of a dictation that is not over.
    fn echoes_dictation(&self, line: &Line<'_>) -> bool {
        let is_echo =
            |at| line.number_over(at).is_some() || line.within(at, &[Tag::GoOn, Tag::Yes, Tag::Filler, Tag::Then]);
        self.unfinished.as_ref().is_some_and(Unfinished::is_short) && (0..line.len()).all(is_echo)
    }

    /// The caller's values that this message says again. They leave `found`, so that none becomes the agent's.
    fn read_backs(&self, turn: Turn<'_>, found: &mut Vec<Candidate>) -> Vec<ReadBack> {
        let line = turn.line;
        let mut read_back: Vec<ReadBack> = Vec::new();
        let is_recent = |fact: &Fact| self.recent.contains(&fact.message);
        let told = || self.ledger.standing().filter(|fact| fact.source == Source::Caller);
        let mut note = |fact: &Arc<Fact>, heard: &str, same: bool| {
            if read_back.iter().all(|known| known.fact != *fact) {
                read_back.push(ReadBack { fact: Arc::clone(fact), misheard: (!same).then(|| heard.to_owned()) });
            }
        };
        let runs = if line.numbers.is_empty() { Vec::new() } else { Run::all(line, Mode::Code, &|_| true) };
        for run in runs.iter().filter(|run| run.text.len() >= 4).take(8) {
            let codes = told().take(24).filter_map(|fact| Some((fact, correction::characters(fact, turn.setting)?)));
            let scored = codes.map(|(fact, code)| {
                (
                    if fold(&fact.value) == fold(&run.text) {
                        1.0
                    } else {
                        strsim::normalized_levenshtein(&code, &run.text)
                    },
                    fact,
                )
            });
            let is_other = |fact: &Fact| {
                found.iter().any(|c| {
                    c.span.contains(&run.span.start)
                        && (c.label.is_some() && fact.label.is_some() && c.label != fact.label
                            || matches!(c.kind, Kind::Amount | Kind::Date | Kind::Time))
                })
            };
            let best = scored.filter(|&(likeness, fact)| {
                likeness == 1.0 || (likeness >= READ_BACK_LIKENESS && is_recent(fact) && !is_other(fact))
            });
            if let Some((likeness, fact)) = best.max_by(|a, b| a.0.total_cmp(&b.0)) {
                note(fact, &run.text, likeness == 1.0);
                found.retain(|c| c.span.end <= run.span.start || c.span.start >= run.span.end);
            }
        }
        let only_repeats = line.has(Tag::ReadBack) || line.len() <= 8;
        found.retain(|candidate| {
            let of_kind = |fact: &&Arc<Fact>| {
                fact.kind == candidate.kind || (fact.kind, candidate.kind) == (Kind::BirthDate, Kind::Date)
            };
            let street = |value: &str| fold(value.split(',').next().unwrap_or_default());
            let is_same = |fact: &&Arc<Fact>| street(&fact.value) == street(&candidate.value);
            let is_misheard = |fact: &&Arc<Fact>| {
                let is_alike = strsim::normalized_levenshtein(&street(&fact.value), &street(&candidate.value))
                    >= READ_BACK_LIKENESS;
                let may_differ = matches!(fact.kind, Kind::Date | Kind::Time | Kind::Amount | Kind::Person);
                is_recent(fact) && is_alike && (!may_differ || (only_repeats && !line.has(Tag::Proposal)))
            };
            let fact = told().filter(of_kind).find(is_same).or_else(|| told().filter(of_kind).find(is_misheard));
            fact.inspect(|fact| note(fact, &candidate.value, is_same(fact))).is_none()
        });
        if let Some(name) = told().find(|fact| fact.kind == Kind::Name) {
            let words: Vec<String> = name.value.split([' ', '-']).map(fold).collect();
            let is_alike =
                |said: &str| words.iter().any(|word| strsim::normalized_levenshtein(word, &fold(said)) >= 0.7);
            found.retain(|candidate| {
                candidate.kind != Kind::Person
                    || candidate.label.is_some()
                    || !candidate.value.split([' ', '-']).all(is_alike)
            });
            if is_recent(name) && only_repeats && (line.has(Tag::ReadBack) || line.text.contains('?')) {
                let spelled =
                    (0..line.len()).find_map(|at| Spelling::read(line, at, false)).map(|spelling| fold(&spelling.text));
                let said = (0..line.len())
                    .filter(|&at| line.word(at).len() > 2 && !line.is(at, Tag::Stop))
                    .map(|at| line.word(at).to_owned());
                let heard: Vec<String> = spelled.into_iter().chain(said).filter(|word| is_alike(word)).collect();
                if !heard.is_empty() {
                    note(name, &heard.join(" "), heard.iter().all(|word| words.contains(word)));
                }
            }
        }
        read_back
    }

    /// Keeps the values that the agent gives, and returns them.
    fn record_agent_values(&mut self, turn: Turn<'_>, found: &[Candidate]) -> Vec<Fact> {
        let mut offered = Vec::new();
        for candidate in found.iter().filter(|c| !matches!(c.kind, Kind::Name | Kind::BirthDate)) {
            self.record(turn, candidate, found);
            offered.push(turn.fact(candidate.kind, candidate.value.as_str()));
        }
        offered
    }
}

fn asks(line: &Line<'_>, sentence: &Range<usize>) -> bool {
    line.is_question(sentence)
        || line
            .hits(sentence.clone(), Tag::Request)
            .any(|hit| hit.value != "question" || (hit.start == sentence.start && line.before(sentence.end).is_empty()))
}

/// The facts that these sentences ask for.
fn wants(turn: Turn<'_>, asking: &[Range<usize>], found: &[Candidate], read_back: &[ReadBack]) -> Vec<Want> {
    let line = turn.line;
    let mut wants: Vec<Want> = Vec::new();
    for sentence in asking {
        let is_request = line.has_in(sentence.clone(), Tag::Request) || line.has_in(sentence.clone(), Tag::Again);
        let is_ellipsis = sentence.len() <= ELLIPSIS_TOKENS_MAX && !line.has_in(sentence.clone(), Tag::Proposal);
        let cues = turn.cues.0.iter().skip(turn.cues.0.partition_point(|cue| cue.span.start < sentence.start));
        let cues = cues.take_while(|cue| cue.span.start < sentence.end).filter(|cue| {
            let is_means = line.within(cue.span.start, &[Tag::Channel]) && !line.is(cue.span.start, Tag::Channel);
            !cue.is_topic && !is_means && (is_request || is_ellipsis)
        });
        let named: Vec<Want> = cues.map(|cue| cue.want.clone()).collect();
        let implied = line.hits(sentence.clone(), Tag::Asks).filter_map(|hit| {
            Want::parse(hit.value)
                .filter(|_| !line.has_in(sentence.clone(), Tag::OpenQuestion) && !line.is(hit.start, Tag::Idiom))
        });
        let implied: Vec<Want> = implied
            .filter(|want| {
                named.iter().all(|other| {
                    other.vague
                        || (want.kind != other.kind && want.kind == Kind::Name)
                        || (want.kind == Kind::Time && other.kind == Kind::Date)
                })
            })
            .collect();
        let names_phone = implied.iter().any(|want| want.kind == Kind::Phone);
        let has_number = named.iter().any(|want| want.vague);
        let topic = line.hits(sentence.clone(), Tag::Topic).next().map(|hit| hit.value.to_owned());
        let role = line.hits(sentence.clone(), Tag::Role).find(|role| {
            line.follows(role.start, Tag::Of)
                || line.word(role.end) == "s"
                || line.follows(role.start.wrapping_sub(1), Tag::Of)
                || line.is(role.end, Tag::Field)
                || line.follows(role.start, Tag::Named)
                || line.follows(role.start.wrapping_sub(1), Tag::Named)
        });
        let implied = implied.into_iter().filter(|want| want.kind != Kind::Phone || has_number);
        for mut want in
            named.iter().filter(|want| !(want.vague && want.label.is_none() && names_phone)).cloned().chain(implied)
        {
            match (want.kind, role) {
                (Kind::Name, Some(role)) => {
                    want = Want { kind: Kind::Person, label: Some(role.value.to_owned()), vague: false }
                }
                (Kind::BirthDate, Some(role)) => want.label = Some(role.value.to_owned()),
                (Kind::Date | Kind::Time | Kind::Amount | Kind::Identifier, _) => {
                    want.label = want.label.or(topic.clone())
                }
                _ => {}
            }
            let is_given = (want.vague && !read_back.is_empty() && !is_request)
                || found.iter().any(|c| {
                    c.kind == want.kind
                        && sentence.contains(&c.span.start)
                        && !matches!(c.kind, Kind::Date | Kind::Time)
                })
                || read_back.iter().any(|known| {
                    known.fact.kind == want.kind && (known.fact.label == want.label || !is_request || want.vague)
                });
            let has_room = wants.len() < WANTS_MAX;
            match wants
                .iter_mut()
                .find(|known| known.kind == want.kind && (want.kind != Kind::Identifier || known.label == want.label))
            {
                Some(known) if known.label != want.label && want.kind == Kind::Name => known.label = None,
                None if !is_given && has_room => wants.push(want),
                _ => {}
            }
        }
    }
    wants
}
