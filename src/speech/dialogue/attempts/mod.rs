//! Chooses a value from the caller's repeated attempts at it and from the recogniser's alternatives.
//!
//! Every hypothesis is evidence, even one that is not a whole value: half a postcode, a month and a year, a garbled
//! spelling. The value chosen is the one that the evidence supports best.

mod name;

use jiff::civil::Date;

use super::owner::is_others_birth;
use super::{Input, Parsed, State};
use crate::speech::Kind;
use crate::speech::clean::clean;
use crate::speech::cue::Slot;
use crate::speech::find::{self, Candidate};
use crate::speech::locale::Postcodes;
use crate::speech::words::{Mode, Run, Spelling, Tag, fold};

const EVIDENCE_MAX: usize = 72;
/// The weight of the first alternative, relative to the transcript. Each further one weighs less.
const ALTERNATIVE_WEIGHT: f32 = 0.5;
/// The weight of an uncertain reading, relative to a sure one, and the least that a clean reading has.
const UNCERTAIN_SHARE: f32 = 0.4;
const CLEAN_SHARE: f32 = 0.45;
/// The weight of a name that is said again and spelled, which counts as two attempts that agree.
const INSISTENCE_WEIGHT: f32 = 16.0;
/// A later attempt weighs a little more: it was made because the earlier one was in doubt.
const LATER_WEIGHT: f32 = 1.05;
/// A value is uncertain if the runner-up has this share of its support: when one attempt gave it, and when several did.
const RIVAL_SHARE_ALONE: f32 = 0.3;
const RIVAL_SHARE_AGREED: f32 = 0.6;
/// A longer message holds more than the value, so its alternatives may differ in unrelated words.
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
    /// The words had one reading, which passed its check.
    is_clean: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Form {
    Whole,
    /// Only some of the characters. In a date, `?` marks the missing ones.
    Part,
    Spelled {
        noise: usize,
    },
}

/// The kind of the value that was just chosen, and the previous choice, which it replaces.
pub struct Choice {
    pub kind: Kind,
    /// The previous choice, if there was one.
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
    pub(super) fn weigh_attempts(&mut self, input: Input<'_>, found: &mut Vec<Candidate>) -> Option<Choice> {
        match self.slot_attempted(input, found) {
            Some(slot) => self.weigh(input, slot, found),
            None => {
                self.doubt_contradicted(input, found);
                None
            }
        }
    }

    /// The one value that the agent asks for, if this message is an attempt at it.
    fn slot_attempted(&self, input: Input<'_>, found: &[Candidate]) -> Option<Slot> {
        let [slot] = self.question.slots.as_slice() else { return None };
        let (line, kind) = (input.line, slot.kind);
        let is_single = found.iter().filter(|candidate| candidate.kind == kind).count() <= 1;
        let is_weighed = !matches!(kind, Kind::Date | Kind::Time | Kind::Amount | Kind::Person)
            || !input.alternatives.is_empty() && !self.question.repeated;
        let is_open = !self.question.answered || line.has(Tag::Correction);
        (is_single && is_weighed && is_open && !is_others_birth(slot) && line.len() <= ATTEMPT_TOKENS_MAX)
            .then(|| slot.clone())
    }

    /// Marks as uncertain the values that the recogniser's best alternative hears otherwise.
    fn doubt_contradicted(&self, input: Input<'_>, found: &mut [Candidate]) {
        let Some(text) = input.alternatives.first().filter(|_| !found.is_empty()) else { return };
        let others = self.read_alternative(input, text, &self.question.open_slots(), |_, found| found.to_vec());
        for value in found {
            let mut rivals = others.iter().filter(|other| other.kind == value.kind).peekable();
            value.uncertain |= rivals.peek().is_some() && rivals.all(|other| fold(&other.value) != fold(&value.value));
        }
    }

    fn read_alternative<T>(
        &self,
        input: Input<'_>,
        text: &str,
        slots: &[Slot],
        read: impl Fn(Input<'_>, &[Candidate]) -> T,
    ) -> T {
        let raw = Parsed::new(text, input.setting);
        let cleaned = clean(&raw.line, input.speaker, &self.echoes);
        let Parsed { line, cues } = &cleaned.as_ref().map_or(raw, |cleaned| Parsed::new(&cleaned.text, input.setting));
        let other = Input { line, cues, ..input };
        read(other, &find::candidates(line, cues, self.context(other, slots)))
    }

    fn weigh(&mut self, input: Input<'_>, slot: Slot, found: &mut Vec<Candidate>) -> Option<Choice> {
        let (line, kind) = (input.line, slot.kind);
        if line.has(Tag::Correction) || line.is(0, Tag::No) && !found.is_empty() && input.alternatives.is_empty() {
            self.attempts.evidence.clear();
        }
        self.attempts.count = self.attempts.count.saturating_add(1);
        let recency = LATER_WEIGHT.powi(self.attempts.count.min(8).into());
        let mut evidence = self.evidence(input, &slot, found, recency);
        for (rank, text) in (1_u8..).zip(input.alternatives) {
            let weight = recency * ALTERNATIVE_WEIGHT / f32::from(rank);
            evidence.extend(self.read_alternative(input, text, std::slice::from_ref(&slot), |other, found| {
                if other.line.len() <= ATTEMPT_TOKENS_MAX {
                    self.evidence(other, &slot, found, weight)
                } else {
                    Vec::new()
                }
            }));
        }
        let attempts = &mut self.attempts;
        attempts.evidence.extend(evidence);
        attempts.evidence.drain(..attempts.evidence.len().saturating_sub(EVIDENCE_MAX));

        let own = found.iter().position(|candidate| candidate.kind == kind);
        if attempts.evidence.iter().all(|evidence| evidence.attempt == attempts.count) && input.alternatives.is_empty()
        {
            attempts.chosen = own.and_then(|nth| found.get(nth)).map(|candidate| candidate.value.clone());
            return None;
        }
        let (value, rival_share) = match kind {
            Kind::Name => name::choose(&attempts.evidence, line.language.lexicon()),
            Kind::BirthDate => choose_date(&attempts.evidence),
            Kind::Postcode => choose(&attempts.evidence),
            // An attempt that fails its check is no rival to one that passes.
            _ => choose(&Vec::from_iter(attempts.evidence.iter().filter(|piece| piece.is_clean).cloned()))
                .or_else(|| choose(&attempts.evidence)),
        }?;
        let own = own.map(|nth| found.remove(nth));
        let uncertain = !is_sure(&attempts.evidence, &value, rival_share);
        let (span, label) = own.map_or((0..line.len(), slot.label), |own| (own.span, own.label));
        // Any other value found in a short, garbled attempt is noise.
        found.retain(|other| {
            !matches!(other.kind, Kind::Identifier | Kind::Person | Kind::Date | Kind::Time)
                || other.label.is_some()
                || line.len() > 8
        });
        found.push(Candidate { kind, value: value.clone(), label, span, uncertain });
        Some(Choice { kind, value: attempts.chosen.replace(value) })
    }

    /// The evidence that one hypothesis gives about the value.
    fn evidence(&self, input: Input<'_>, slot: &Slot, found: &[Candidate], weight: f32) -> Vec<Evidence> {
        let (line, attempt) = (input.line, self.attempts.count);
        let piece = |text: String, form, share: f32| Evidence {
            text,
            form,
            weight: weight * share,
            attempt,
            is_clean: share >= CLEAN_SHARE,
        };
        let candidate = found.iter().find(|candidate| candidate.kind == slot.kind);
        let whole = candidate.map(|candidate| {
            piece(candidate.value.clone(), Form::Whole, if candidate.uncertain { UNCERTAIN_SHARE } else { 1.0 })
        });
        let conventions = input.setting.locale.conventions();
        match slot.kind {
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
                // A caller who repeats the name and spells it is correcting the first transcription.
                let insists =
                    attempt > 1 && input.alternatives.is_empty() && spelling.as_ref().is_some_and(|s| s.noise == 0);
                match spelling.filter(|spelling| candidate.is_none_or(|name| name.span.start >= spelling.start)) {
                    Some(spelling) => vec![piece(spelling.text, Form::Spelled { noise: spelling.noise }, 1.0)],
                    None => Vec::from_iter(whole.map(|whole| Evidence {
                        weight: whole.weight
                            * match candidate.is_some_and(|name| name.span.len() > 5) {
                                true if insists => INSISTENCE_WEIGHT,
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
                None => date_parts(input).into_iter().map(|(text, share)| piece(text, Form::Part, share)).collect(),
            },
            _ => Vec::from_iter(whole),
        }
    }
}

/// The parts of a date in a hypothesis that holds no complete date, each with its weight.
fn date_parts(input: Input<'_>) -> Vec<(String, f32)> {
    let line = input.line;
    let (today, month_first) = (input.setting.started_at.date(), input.setting.locale.conventions().month_first);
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

/// Whether the value was heard whole and cleanly at least once, and nothing else comes close.
fn is_sure(evidence: &[Evidence], value: &str, rival_share: f32) -> bool {
    let value = fold(value);
    let gives_it = |piece: &&Evidence| match piece.form {
        Form::Whole => fold(&piece.text) == value,
        // Callers often spell their last name alone.
        Form::Spelled { noise: 0 } => piece.text.len() > 2 && value.ends_with(&fold(&piece.text)),
        Form::Spelled { .. } | Form::Part => fold(&piece.text) == value,
    };
    let hearings: Vec<&Evidence> = evidence.iter().filter(gives_it).collect();
    let attempts_agree = hearings.first().map(|first| first.attempt) != hearings.last().map(|last| last.attempt)
        || hearings.iter().any(|piece| piece.weight >= INSISTENCE_WEIGHT);
    hearings.iter().any(|piece| piece.is_clean)
        && rival_share < if attempts_agree { RIVAL_SHARE_AGREED } else { RIVAL_SHARE_ALONE }
}

/// The highest-scoring value, and the runner-up's score as a share of its own.
fn best<T: PartialEq>(scored: impl IntoIterator<Item = (T, f32)>) -> Option<(T, f32)> {
    let mut scored: Vec<(T, f32)> = scored.into_iter().collect();
    scored.sort_by(|a, b| b.1.total_cmp(&a.1));
    let mut ranked = scored.into_iter();
    let (value, support) = ranked.next()?;
    let rival = ranked.find(|other| other.0 != value);
    Some((value, rival.map_or(0.0, |(_, rival)| rival / support)))
}

/// The complete value that is closest to all the evidence.
fn choose(evidence: &[Evidence]) -> Option<(String, f32)> {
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
fn choose_date(evidence: &[Evidence]) -> Option<(String, f32)> {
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
    if date.parse::<Date>().is_ok() { Some((date, a.max(b).max(c))) } else { choose(evidence) }
}
