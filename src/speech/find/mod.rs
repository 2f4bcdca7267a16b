//! The fourth stage: finds the values in one message. Each kind has its own finder, which claims its tokens so that no
//! later finder reads them again. The "8 mai" in a street's name is therefore not a date.

mod address;
mod amount;
mod code;
mod date;
mod email;
mod name;
mod postcode;
mod time;

use std::ops::Range;
use std::sync::Arc;

pub use amount::quantity_at;
pub use date::{birth_digits, due_date, tense_in};
pub use name::{capitalise, replace_closest, respell, respell_by_hint};
pub use postcode::guesses as postcode_guesses;
pub use time::minutes;

use super::cue::{Cue, Cues, Slot};
use super::locale::Conventions;
use super::words::{Line, Mode, Qualifier, Run, Tag};
use super::{Fact, Kind, Setting, Speaker};

/// No message gives more values than this.
const CANDIDATES_MAX: usize = 32;
/// For how many messages a date or a time stays under discussion.
const DISCUSSION_MESSAGES: u32 = 5;

/// A value found in a message.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Candidate {
    pub kind: Kind,
    pub value: String,
    pub label: Option<String>,
    pub span: Range<usize>,
    pub uncertain: bool,
}

impl Candidate {
    pub fn new(kind: Kind, value: impl Into<String>, span: Range<usize>) -> Self {
        Self { kind, value: value.into(), label: None, span, uncertain: false }
    }

    /// A known fact's value, for comparison with those of a message.
    pub fn of(fact: &Fact) -> Self {
        Self::new(fact.kind, fact.value.as_str(), 0..0).uncertain_if(fact.uncertain)
    }

    fn labelled(self, label: Option<String>) -> Self {
        Self { label, ..self }
    }

    fn uncertain_if(self, uncertain: bool) -> Self {
        Self { uncertain, ..self }
    }
}

/// What the conversation so far implies about how to read a message.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub setting: &'a Setting,
    pub speaker: Speaker,
    /// What the agent asked for, or is reading back.
    pub slots: &'a [Slot],
    /// The tense of the agent's question: -1, 0 or 1.
    pub tense: i32,
    /// The part of the day that the agent's question was about.
    pub day_part: Option<Qualifier>,
    /// The caller has not been named, and the call has only begun.
    pub opening: bool,
    /// The agent asked for a spelling.
    pub spelling: bool,
    pub earlier: Earlier<'a>,
}

/// The call's facts, for a day or an hour that refers to one just spoken of.
#[derive(Clone, Copy, Default)]
pub struct Earlier<'a> {
    pub facts: &'a [Arc<Fact>],
    /// The position of the message being read.
    pub index: u32,
}

impl<'a> Earlier<'a> {
    /// The values of this kind from the last few messages, latest first, standing or not.
    fn values(self, kind: Kind) -> impl Iterator<Item = &'a Fact> {
        let is_recent = move |message: u32| message < self.index && self.index - message <= DISCUSSION_MESSAGES;
        self.facts
            .iter()
            .rev()
            .map(Arc::as_ref)
            .filter(move |fact| fact.kind == kind && fact.message.is_some_and(is_recent))
    }
}

/// The values of a message, in the order in which they were said.
pub fn candidates(line: &Line<'_>, cues: &Cues, context: Context<'_>) -> Vec<Candidate> {
    let conventions = context.setting.locale.conventions();
    let taken = (0..line.len()).map(|at| line.within(at, &[Tag::Idiom])).collect();
    let mut scan = Scan { line, cues, context, conventions, taken, found: Vec::new() };
    email::find(&mut scan);
    code::find_typed(&mut scan);
    code::find_ibans(&mut scan);
    amount::find(&mut scan);
    address::find(&mut scan);
    date::find(&mut scan);
    time::find(&mut scan);
    date::find_bare(&mut scan);
    postcode::find(&mut scan);
    code::find(&mut scan);
    time::find_bare(&mut scan);
    time::settle_halves(&mut scan);
    amount::find_bare(&mut scan);
    name::find(&mut scan);
    scan.found.sort_by_key(|candidate| candidate.span.start);
    scan.found
}

/// One message being searched.
struct Scan<'a> {
    line: &'a Line<'a>,
    cues: &'a Cues,
    context: Context<'a>,
    conventions: Conventions,
    taken: Vec<bool>,
    found: Vec<Candidate>,
}

impl<'a> Scan<'a> {
    fn is_free(&self, at: usize) -> bool {
        self.taken.get(at) == Some(&false)
    }

    fn all_free(&self, mut span: Range<usize>) -> bool {
        span.all(|at| self.is_free(at))
    }

    fn mark(&mut self, span: Range<usize>, taken: bool) {
        self.taken.iter_mut().take(span.end).skip(span.start).for_each(|token| *token = taken);
    }

    fn add(&mut self, candidate: Candidate) {
        self.mark(candidate.span.clone(), true);
        if self.found.len() < CANDIDATES_MAX {
            self.found.push(candidate);
        }
    }

    /// Tries `read` at every free token with which a value could start.
    fn read_each(&mut self, starts: &[Tag], read: impl Fn(&Self, usize) -> Option<Candidate>) {
        for at in 0..self.line.len() {
            let opens = match self.line.number_over(at) {
                Some(number) => number.start == at,
                None => self.line.is_any(at, starts),
            };
            if opens
                && self.is_free(at)
                && let Some(candidate) = read(self, at).filter(|candidate| self.all_free(at..candidate.span.end))
            {
                self.add(candidate);
            }
        }
    }

    /// The runs among the free tokens. If two numbers were asked for, a run with one pause is split there.
    fn runs(&self, mode: Mode) -> Vec<Run> {
        let runs = Run::all(self.line, mode, &|at| self.is_free(at));
        let is_code = |slot: &&Slot| matches!(slot.kind, Kind::Identifier | Kind::Postcode | Kind::Phone);
        let is_awaited = |slot: &&Slot| slot.kind == Kind::Identifier || !self.has(slot.kind);
        match runs.as_slice() {
            [only] if self.context.slots.iter().filter(is_code).filter(is_awaited).count() > 1 => {
                only.halves(self.line).map_or(runs, Vec::from)
            }
            _ => runs,
        }
    }

    fn has(&self, kind: Kind) -> bool {
        self.found.iter().any(|candidate| candidate.kind == kind)
    }

    fn asked(&self, kind: Kind) -> Option<&'a Slot> {
        self.context.slots.iter().find(|slot| slot.kind == kind)
    }

    /// The cue that names the value at this token, unless an earlier value has used it up.
    fn cue(&self, at: usize) -> Option<&'a Cue> {
        let used = |cue: &Cue| {
            let corrects =
                self.line.has_in(cue.span.end..at, Tag::Correction) || self.line.has_in(cue.span.end..at, Tag::No);
            !corrects
                && self.found.iter().any(|c| c.kind == cue.slot.kind && (cue.span.end..at).contains(&c.span.start))
        };
        self.cues.naming(self.line, at).filter(|cue| !used(cue))
    }

    /// Whether the value at this token was named as, or asked for as, this kind.
    fn expects(&self, at: usize, kind: Kind) -> bool {
        self.asked(kind).is_some() || self.cue(at).is_some_and(|cue| cue.slot.kind == kind && !cue.is_topic)
    }

    /// What a date, a time or a sum is about: the nearest topic, else that of the question.
    fn topic(&self, span: &Range<usize>, kind: Kind) -> Option<String> {
        let line = self.line;
        let before = line.hits(line.back(span.start, 10), Tag::Topic).last();
        let after = line.hit(line.skip(span.end, Tag::Of), Tag::Topic).filter(|_| !line.gap(span.end).is_break());
        after.or(before).map(|hit| hit.value.to_owned()).or_else(|| self.asked(kind)?.label.clone())
    }

    /// Whether the number that ends here counts or measures something.
    fn is_counted(&self, end: usize) -> bool {
        let units = [Tag::Measure, Tag::Period, Tag::Currency, Tag::Cent, Tag::Times, Tag::Hour];
        !self.line.gap(end).is_break() && self.line.is_any(end, &units)
    }

    /// Whether the clause ends here, or goes on with a function word.
    fn closes(&self, end: usize) -> bool {
        let empty =
            [Tag::Stop, Tag::Courtesy, Tag::Lead, Tag::Filler, Tag::Polite, Tag::Correction, Tag::Day, Tag::Weekday];
        self.line.gap(end).is_break() || (self.line.is_any(end, &empty) && !self.is_counted(end))
    }
}
