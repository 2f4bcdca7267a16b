//! Values that are split over several messages. When one goes on, the messages are heard again as one.

use super::fact_list::FactList;
use crate::speech::Kind;
use crate::speech::cue::Slot;
use crate::speech::find::Candidate;
use crate::speech::words::{Line, Mode, Run, Shape, Tag, letter_at};

/// The longest dictation that is joined over several messages.
const TEXT_BYTES_MAX: usize = 600;

/// A message that may have stopped in the middle of a value.
#[derive(Debug, Clone)]
pub struct Unfinished {
    text: String,
    /// The facts as they were before it.
    pub facts: FactList,
    /// Its last dictated characters, which the caller would repeat if they started again.
    tail: String,
    state: Completeness,
    has_symbol: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Completeness {
    /// The value is certainly incomplete.
    Short,
    /// The value has no known length: an identifier, a spelling.
    Open,
    /// The value has the expected length, but perhaps only because "soixante-quinze" was read as 60 15.
    Fitted(Kind),
}

impl Unfinished {
    /// `facts` is the facts before the message, and `found` its values.
    pub fn of(line: &Line<'_>, found: &[Candidate], slots: &[Slot], facts: FactList) -> Option<Self> {
        let last = (0..line.len()).rfind(|&at| !line.within(at, &[Tag::Filler, Tag::Then, Tag::Hold]))?;
        let is_piece = line.number_over(last).is_some()
            || line.within(last, &[Tag::Symbol, Tag::Oh, Tag::Alphabet, Tag::Spelled])
            || line.follows(last, Tag::AsIn)
            || letter_at(line, last).is_some()
            || line.shape(last) == Shape::Upper;
        let has_at_sign = line.all(Tag::Symbol).any(|symbol| symbol.value == "@" && !line.is(symbol.start, Tag::Stop));
        let mut values = found.iter().filter(|candidate| candidate.kind != Kind::Person);
        let awaits_email = (has_at_sign || slots.iter().any(|slot| slot.kind == Kind::Email))
            && values.clone().next().is_none()
            && !line.has(Tag::No);
        let state = match values.find(|candidate| candidate.span.contains(&last)) {
            Some(value) if value.uncertain && value.kind != Kind::Time => Completeness::Short,
            Some(value) if matches!(value.kind, Kind::Identifier | Kind::Name) && is_piece => Completeness::Open,
            Some(value) if matches!(value.kind, Kind::Phone | Kind::Postcode | Kind::BirthDate | Kind::Amount) => {
                Completeness::Fitted(value.kind)
            }
            None if is_piece || awaits_email => Completeness::Short,
            _ => return None,
        };
        let tail = if line.numbers.is_empty() { None } else { Run::all(line, Mode::Code, &|_| true).pop() };
        let tail = tail.map(|run| run.text).unwrap_or_default();
        let has_symbol = line.has(Tag::Symbol);
        (line.text.len() <= TEXT_BYTES_MAX).then(|| Self { text: line.text.to_owned(), facts, tail, state, has_symbol })
    }

    pub fn is_short(&self) -> bool {
        self.state == Completeness::Short
    }

    /// Joins both messages, if this one continues the value. `alone` holds the values that it gives by itself.
    pub fn joined_with(&self, line: &Line<'_>, alone: &[Candidate]) -> Option<String> {
        let lead = if self.is_short() { Tag::Lead } else { Tag::Filler };
        let start = line.skip_all(0, &[Tag::Filler, Tag::Then, Tag::And, lead]);
        // The "oh" of "oh one four two" is a digit.
        let is_zero = |at: &usize| line.is(*at, Tag::Oh) && line.number(start).is_some() && !line.gap(start).is_break();
        let start = start.checked_sub(1).filter(is_zero).unwrap_or(start);
        let run = Run::read(line, start, Mode::ExpectedCode);
        let stands_alone =
            alone.first().filter(|first| first.span.start <= start + 1).is_some_and(|first| match first.kind {
                Kind::Identifier | Kind::Name | Kind::Person => false,
                Kind::Address => first.value.starts_with(|c: char| c.is_ascii_digit()),
                Kind::Email => !(self.is_short() && self.has_symbol),
                // Eight digits pass for ten when "soixante-douze" is read as 60 12.
                Kind::Phone => !first.uncertain && run.as_ref().is_none_or(|run| run.text.len() >= 9),
                _ => !first.uncertain,
            });
        let is_piece = run.is_some() || letter_at(line, start).is_some();
        let ends_address = line.has(Tag::Symbol) || line.has(Tag::StreetAfter);
        let is_rest = ends_address || line.is_any(start, &[Tag::StreetBefore, Tag::Month, Tag::Provider]);
        let goes_on = (is_piece || (is_rest && self.is_short()) || line.is(start, Tag::Currency))
            && !stands_alone
            && !run.is_some_and(|run| self.is_restarted_by(&run.text))
            && line.text.len() <= TEXT_BYTES_MAX;
        // The pause keeps "soixante" and "douze" two numbers.
        let pause = if is_piece { ", " } else { " " };
        let rest = line.text.get(line.bytes(start..start + 1).start..).unwrap_or_default();
        goes_on.then(|| format!("{}{pause}{rest}", self.text.trim_end_matches(['.', ',', ' ', '…'])))
    }

    fn is_restarted_by(&self, characters: &str) -> bool {
        let shared = characters.bytes().zip(self.tail.bytes()).take_while(|(a, b)| a == b).count();
        let is_as_long =
            self.state == Completeness::Open && self.tail.len() >= 6 && characters.len() == self.tail.len();
        shared >= 4 || (shared >= 3 && shared == self.tail.len()) || (is_as_long && shared > 0)
    }

    /// Whether the joined messages give better values than the first message did.
    pub fn is_improved_by(&self, found: &[Candidate], end: usize) -> bool {
        match self.state {
            Completeness::Fitted(kind) => found.iter().any(|value| value.kind == kind && value.span.end + 2 > end),
            Completeness::Short | Completeness::Open => true,
        }
    }
}
