//! Several attempts at one value, and the recogniser's alternatives for each, weighed together.
//!
//! Every hypothesis is evidence, even one that is not a whole value: half a postcode, a month and a year, a garbled
//! spelling. The value chosen is the one that the evidence supports best.

mod name;

use jiff::civil::Date;

use super::owner::is_others_birth;
use super::{Parsed, State, Turn};
use crate::speech::Kind;
use crate::speech::cue::Want;
use crate::speech::find::{self, Candidate};
use crate::speech::locale::Postcodes;
use crate::speech::words::{Mode, Run, Spelling, Tag};

const EVIDENCE_MAX: usize = 72;
/// What the first alternative weighs beside the transcript; each further one weighs less.
const ALTERNATIVE_WEIGHT: f32 = 0.5;
/// A later attempt weighs a little more: it was made because the earlier one was in doubt.
const LATER_WEIGHT: f32 = 1.05;
/// A value whose rival has this share of its support is uncertain.
const RIVAL_SHARE: f32 = 0.85;
/// A longer message is not a bare attempt, and its alternatives differ in other words.
const ATTEMPT_TOKENS_MAX: usize = 64;

/// The evidence on the value that the agent keeps asking for.
#[derive(Debug, Clone, Default)]
pub struct Attempts {
    evidence: Vec<Evidence>,
    count: u8,
    /// The value that the evidence has given so far.
    chosen: Option<String>,
}

#[derive(Debug, Clone)]
struct Evidence {
    text: String,
    form: Form,
    weight: f32,
    attempt: u8,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Form {
    Whole,
    /// Some of the characters; for a date, with `?` for those missing.
    Part,
    Spelled {
        noise: usize,
    },
}

/// The kind that the attempts have settled, and the value that they gave before.
pub struct Settled {
    pub kind: Kind,
    pub value: Option<String>,
}

impl Attempts {
    pub fn clear(&mut self) {
        *self = Self::default();
    }

    /// Forgets the last attempt, which was only the start of one.
    pub fn forget_last(&mut self) {
        self.evidence.retain(|evidence| evidence.attempt != self.count);
        self.count = self.count.saturating_sub(1);
    }
}

impl State {
    /// Adds this message to the attempts, and puts the value that they now give in `found`.
    pub(super) fn weigh_attempts(&mut self, turn: Turn<'_>, found: &mut Vec<Candidate>) -> Option<Settled> {
        let line = turn.line;
        let [want] = self.question.wants.as_slice() else { return None };
        let (want, kind) = (want.clone(), want.kind);
        let is_single = found.iter().filter(|candidate| candidate.kind == kind).count() <= 1;
        let is_weighed = !matches!(kind, Kind::Date | Kind::Time | Kind::Amount | Kind::Person)
            || !turn.alternatives.is_empty() && !self.question.repeated;
        if !is_single
            || is_others_birth(&want)
            || !is_weighed
            || line.len() > ATTEMPT_TOKENS_MAX
            || (self.question.answered && !line.has(Tag::Correction))
        {
            return None;
        }
        if line.has(Tag::Correction) || line.is(0, Tag::No) && !found.is_empty() && turn.alternatives.is_empty() {
            self.attempts.evidence.clear();
        }
        self.attempts.count = self.attempts.count.saturating_add(1);
        let recency = LATER_WEIGHT.powi(self.attempts.count.min(8).into());
        let mut evidence = self.evidence(turn, &want, found, recency);
        for (rank, text) in (1_u8..).zip(turn.alternatives) {
            let Parsed { line, cues } = Parsed::new(text, turn.setting);
            if line.len() <= ATTEMPT_TOKENS_MAX {
                let other = Turn { line: &line, cues: &cues, ..turn };
                let found = find::candidates(&line, &cues, self.context(other, std::slice::from_ref(&want)));
                evidence.extend(self.evidence(other, &want, &found, recency * ALTERNATIVE_WEIGHT / f32::from(rank)));
            }
        }
        let attempts = &mut self.attempts;
        attempts.evidence.extend(evidence);
        attempts.evidence.drain(..attempts.evidence.len().saturating_sub(EVIDENCE_MAX));

        let own = found.iter().position(|candidate| candidate.kind == kind);
        if attempts.evidence.iter().all(|evidence| evidence.attempt == attempts.count) && turn.alternatives.is_empty() {
            attempts.chosen = own.and_then(|nth| found.get(nth)).map(|candidate| candidate.value.clone());
            return None;
        }
        let (value, uncertain) = match kind {
            Kind::Name => name::choose(&attempts.evidence, line.language.lexicon()),
            Kind::BirthDate => choose_date(&attempts.evidence),
            _ => choose(&attempts.evidence),
        }?;
        let own = own.map(|nth| found.remove(nth));
        let uncertain =
            uncertain || own.as_ref().is_some_and(|own| own.uncertain && own.value == value && attempts.count == 1);
        let (span, label) = own.map_or((0..line.len(), want.label), |own| (own.span, own.label));
        // What else a garbled attempt seems to hold is noise.
        found.retain(|other| {
            !matches!(other.kind, Kind::Identifier | Kind::Person | Kind::Date | Kind::Time)
                || other.label.is_some()
                || line.len() > 8
        });
        found.push(Candidate { kind, value: value.clone(), label, span, uncertain });
        Some(Settled { kind, value: attempts.chosen.replace(value) })
    }

    /// What one hypothesis says of the value.
    fn evidence(&self, turn: Turn<'_>, want: &Want, found: &[Candidate], weight: f32) -> Vec<Evidence> {
        let (line, attempt) = (turn.line, self.attempts.count);
        let piece = |text: String, form, share: f32| Evidence { text, form, weight: weight * share, attempt };
        let candidate = found.iter().find(|candidate| candidate.kind == want.kind);
        let whole = candidate
            .map(|candidate| piece(candidate.value.clone(), Form::Whole, if candidate.uncertain { 0.4 } else { 1.0 }));
        let conventions = turn.setting.locale.conventions();
        match want.kind {
            Kind::Postcode if matches!(conventions.postcode, Postcodes::British | Postcodes::Canadian) => {
                let span =
                    candidate.filter(|_| found.len() > 1).map_or(0..line.len(), |candidate| candidate.span.clone());
                let guesses = find::postcode_guesses(line, span, conventions.postcode)
                    .into_iter()
                    .filter(|guess| guess.cost < 4.0);
                guesses
                    .map(|guess| {
                        piece(guess.text, if guess.is_whole { Form::Whole } else { Form::Part }, (-guess.cost).exp())
                    })
                    .collect()
            }
            Kind::Name => {
                let is_noisy = self.question.spelling && Spelling::fills(line);
                let start = line.skip_all(0, &[Tag::Lead, Tag::Filler, Tag::Yes]);
                let spelling = Spelling::read(line, start, is_noisy)
                    .or_else(|| (0..line.len()).find_map(|at| Spelling::read(line, at, is_noisy)));
                // A caller who says the name again and spells it is putting the first hearing right.
                let insists =
                    attempt > 1 && turn.alternatives.is_empty() && spelling.as_ref().is_some_and(|s| s.noise == 0);
                match spelling.filter(|spelling| candidate.is_none_or(|name| name.span.start >= spelling.start)) {
                    Some(spelling) => vec![piece(spelling.text, Form::Spelled { noise: spelling.noise }, 1.0)],
                    None => Vec::from_iter(whole.map(|whole| Evidence {
                        weight: whole.weight
                            * match candidate.is_some_and(|name| name.span.len() > 5) {
                                true if insists => 16.0,
                                true => 4.0,
                                false => 1.0,
                            },
                        ..whole
                    })),
                }
            }
            Kind::BirthDate => match whole {
                Some(day) if day.text.starts_with("--") => {
                    vec![Evidence { text: day.text.replacen('-', "????", 1), form: Form::Part, ..day }]
                }
                Some(whole) => vec![whole],
                None => date_parts(turn).into_iter().map(|(text, share)| piece(text, Form::Part, share)).collect(),
            },
            _ => Vec::from_iter(whole),
        }
    }
}

/// What a hypothesis that is no whole date still says of one, and how far to trust it.
fn date_parts(turn: Turn<'_>) -> Vec<(String, f32)> {
    let line = turn.line;
    let (today, month_first) = (turn.setting.started_at.date(), turn.setting.locale.conventions().month_first);
    let year = line.numbers.iter().rfind(|number| number.width == 4 && (1900..2100).contains(&number.value));
    let month = line.all(Tag::Month).next();
    let day = line.numbers.iter().find(|number| {
        (number.ordinal || month.is_some())
            && (1..=31).contains(&number.value)
            && year.is_none_or(|year| number.start < year.start)
    });
    let digits: String = Run::all(line, Mode::Digits, &|_| true).into_iter().map(|run| run.text).collect();
    let mut parts: Vec<(String, f32)> =
        find::birth_digits(&digits, today, month_first).iter().map(|date| (date.to_string(), 0.4)).collect();
    if year.is_some() || month.is_some() || day.is_some() {
        let two = |value: Option<u64>| value.map_or("??".to_owned(), |value| format!("{value:02}"));
        let (year, month) = (
            year.map_or("????".to_owned(), |year| year.value.to_string()),
            month.map(|month| month.number.unsigned_abs().into()),
        );
        parts.push((format!("{year}-{}-{}", two(month), two(day.map(|day| day.value))), 0.7));
    }
    parts
}

/// The best of these, and whether its nearest rival is too close.
fn best<T: PartialEq>(scored: impl IntoIterator<Item = (T, f32)>) -> Option<(T, bool)> {
    let mut scored: Vec<(T, f32)> = scored.into_iter().collect();
    scored.sort_by(|a, b| b.1.total_cmp(&a.1));
    let mut ranked = scored.into_iter();
    let (value, support) = ranked.next()?;
    let rival = ranked.find(|other| other.0 != value);
    Some((value, rival.is_some_and(|(_, rival)| rival >= RIVAL_SHARE * support)))
}

/// The whole value that is nearest to all that was heard.
fn choose(evidence: &[Evidence]) -> Option<(String, bool)> {
    let mut wholes: Vec<&str> =
        evidence.iter().filter(|piece| piece.form == Form::Whole).map(|piece| piece.text.as_str()).collect();
    wholes.sort_unstable();
    wholes.dedup();
    let support = |value: &str| {
        let bare = value.replace(' ', "");
        let share = |piece: &Evidence| match piece.form {
            Form::Whole if piece.text == value => 1.0,
            Form::Whole => 0.25_f32.powi(strsim::levenshtein(value, &piece.text) as i32),
            // Characters that were not heard at all count less against a value than wrong ones.
            _ => {
                let missing = bare.len().saturating_sub(piece.text.len());
                0.5 * 0.25_f32.powi((strsim::levenshtein(&bare, &piece.text) - missing) as i32)
                    * 0.8_f32.powi(missing as i32)
            }
        };
        evidence.iter().map(|piece| piece.weight * share(piece)).sum::<f32>()
    };
    best(wholes.into_iter().map(|value| (value.to_owned(), support(value))))
}

/// The date whose year, month and day are each the best supported.
fn choose_date(evidence: &[Evidence]) -> Option<(String, bool)> {
    let field = |bytes: std::ops::Range<usize>| {
        let heard = || {
            evidence
                .iter()
                .filter_map(|piece| Some((piece.text.get(bytes.clone())?, piece.weight)))
                .filter(|(text, _)| !text.contains('?'))
        };
        best(heard().map(|(text, _)| (text, heard().filter(|other| other.0 == text).map(|other| other.1).sum())))
    };
    let ((year, a), (month, b), (day, c)) = (field(0..4)?, field(5..7)?, field(8..10)?);
    let date = format!("{year}-{month}-{day}");
    if date.parse::<Date>().is_ok() { Some((date, a || b || c)) } else { choose(evidence) }
}
