//! Numbers in words, in digits, or in both: "quatre-vingt-douze", "2 mille cinq cents", "40 et 1".
//!
//! Speech has no commas, so "quatre vingt dix sept" is 97, or 80 then 17. [`readings`] lists every number that can
//! start at a token, which lets a dictation choose the grouping that fits.

use std::fmt::Write;

use super::Line;
use crate::speech::words::{Gap, Shape, Tag};

/// A whole number.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Number {
    pub start: usize,
    pub end: usize,
    /// `u64::MAX` for a digit string too long to fit.
    pub value: u64,
    /// How many digits it is written with, leading zeros included.
    pub width: usize,
    pub ordinal: bool,
    /// It is one string of digits.
    pub written: bool,
}

impl Number {
    pub fn push_digits(&self, line: &Line<'_>, digits: &mut String) {
        if self.written {
            digits.push_str(line.word(self.start));
        } else {
            let _ = write!(digits, "{}", self.value);
        }
    }

    /// The value, if it is a cardinal of at most two digits, within the range.
    pub fn small(&self, range: std::ops::RangeInclusive<u64>) -> Option<i8> {
        i8::try_from(self.value).ok().filter(|_| self.width <= 2 && !self.ordinal && range.contains(&self.value))
    }

    /// Whether it is a lone "un" or "one".
    pub fn is_article(&self, line: &Line<'_>) -> bool {
        self.end == self.start + 1 && line.is(self.start, Tag::Article)
    }
}

/// The numbers of a line, each read as far as it goes.
pub fn all(line: &Line<'_>) -> Vec<Number> {
    let mut numbers = Vec::new();
    let mut at = 0;
    while let Some(start) = (at..line.len()).find(|at| may_start(line, *at)) {
        let mut longest: Option<Number> = None;
        readings(line, start, &mut |number| {
            // In "deux cent trois cents", "trois" belongs to the second hundred.
            let robs_next = number.value > 100 && !number.written && number.value % 100 != 0 && {
                line.is(number.end, Tag::Hundred) && joins(line, number.end)
            };
            if longest.is_none_or(|longest| number.end > longest.end && !robs_next) {
                longest = Some(number);
            }
        });
        at = longest.map_or(start + 1, |number| number.end);
        numbers.extend(longest);
    }
    numbers
}

fn may_start(line: &Line<'_>, at: usize) -> bool {
    line.shape(at) == Shape::Digits
        || line.is_any(at, &[Tag::Unit, Tag::Ten, Tag::Score, Tag::Hundred, Tag::Scale, Tag::Ordinal])
}

/// Calls `found` with every number that can start at this token.
pub fn readings(line: &Line<'_>, start: usize, found: &mut dyn FnMut(Number)) {
    let is_digits = line.shape(start) == Shape::Digits;
    if is_digits {
        let digits = line.word(start);
        let ending = line.hit(start + 1, Tag::OrdinalEnding).filter(|_| {
            digits.len() <= 3
                && line.gap(start + 1) == Gap::Glued
                && line.gap(start + 2) != Gap::Glued
                && (line.shape(start + 1) == Shape::Lower || line.word(start + 1).len() > 1)
                && line.gap(start) != Gap::Glued
        });
        let (end, value) = (ending.map_or(start + 1, |hit| hit.end), digits.parse().unwrap_or(u64::MAX));
        found(Number { start, end, value, width: digits.len(), ordinal: ending.is_some(), written: true });
    } else if !may_start(line, start) {
        return;
    }
    scaled(line, start, u64::MAX, &mut |part| {
        if !is_digits || part.end > start + 1 {
            let width = part.value.checked_ilog10().map_or(1, |log| log as usize + 1);
            found(Number { start, end: part.end, value: part.value, width, ordinal: part.ordinal, written: false });
        }
    });
}

/// The start of a number.
#[derive(Clone, Copy)]
struct Part {
    end: usize,
    value: u64,
    ordinal: bool,
}

impl Part {
    fn cardinal(end: usize, value: u64) -> Self {
        Self { end, value, ordinal: false }
    }

    fn plus(self, value: u64) -> Self {
        Self { value: self.value.saturating_add(value), ..self }
    }
}

type Found<'f> = &'f mut dyn FnMut(Part);

fn joins(line: &Line<'_>, at: usize) -> bool {
    matches!(line.gap(at), Gap::Space | Gap::Hyphen)
}

/// Numbers with thousands and millions, whose scale is under `scale_max`.
fn scaled(line: &Line<'_>, at: usize, scale_max: u64, found: Found<'_>) {
    let multiply = |count: Part, found: Found<'_>| {
        let Some(hit) = line.hit(count.end, Tag::Scale) else { return };
        let scale = u64::from(hit.number.unsigned_abs());
        if scale < scale_max && !count.ordinal && count.value > 0 {
            let total = count.value.saturating_mul(scale);
            found(Part::cardinal(hit.end, total));
            rest(line, hit.end, &mut |at| {
                scaled(line, at, scale, &mut |part| {
                    if (1..scale).contains(&part.value) {
                        found(part.plus(total));
                    }
                });
            });
        }
    };
    multiply(Part::cardinal(at, 1), found);
    hundreds(line, at, &mut |count| {
        found(count);
        if joins(line, count.end) {
            multiply(count, found);
        }
    });
}

/// Calls `read` with the position where a number may continue after a hundred or a thousand.
fn rest(line: &Line<'_>, at: usize, read: &mut dyn FnMut(usize)) {
    let next = line.skip(at, Tag::And);
    if joins(line, at) && joins(line, next) {
        read(next);
    }
}

fn hundreds(line: &Line<'_>, at: usize, found: Found<'_>) {
    let multiply = |count: Part, found: Found<'_>| {
        let Some(hit) = line.hit(count.end, Tag::Hundred) else { return };
        let total = count.value * 100;
        found(Part::cardinal(hit.end, total));
        rest(line, hit.end, &mut |at| {
            tens(line, at, &mut |part| {
                if (1..100).contains(&part.value) {
                    found(part.plus(total));
                }
            });
        });
    };
    multiply(Part::cardinal(at, 1), found);
    tens(line, at, &mut |count| {
        found(count);
        // Nobody says "ten hundred" or, in French, "un cent", so these are read as two numbers.
        let least = if line.language.rules.hundreds_max > 19 { 1 } else { 2 };
        let counts = (least..=line.language.rules.hundreds_max).contains(&count.value) && count.value % 10 != 0;
        if counts && !count.ordinal && joins(line, count.end) {
            multiply(count, found);
        }
    });
}

fn tens(line: &Line<'_>, at: usize, found: Found<'_>) {
    units(line, at, found);
    if line.shape(at) == Shape::Digits {
        // Recognisers write "quarante et un" as "40 et 1".
        let one = line.skip(at + 1, Tag::And);
        if let Some(ten) = digits(line, at).filter(|ten| ten % 10 == 0 && (20..=80).contains(ten) && one > at + 1) {
            units(line, one, &mut |unit| {
                if unit.value == 1 || (unit.value == 11 && ten == 60) {
                    found(unit.plus(ten));
                }
            });
        }
        return;
    }
    for (tag, unit_max) in [(Tag::Ten, 9), (Tag::Score, 19)] {
        for hit in line.hits_at(at, tag).filter(|hit| (at + 1..hit.end).all(|inner| joins(line, inner))) {
            let ten = u64::from(hit.number.unsigned_abs());
            found(Part::cardinal(hit.end, ten));
            rest(line, hit.end, &mut |next| {
                let after_and = next > hit.end;
                units(line, next, &mut |unit| {
                    let fits = if after_and { unit.value % 10 == 1 } else { line.shape(next) != Shape::Digits };
                    if fits && (1..=unit_max).contains(&unit.value) {
                        found(unit.plus(ten));
                    }
                });
            });
        }
    }
}

fn units(line: &Line<'_>, at: usize, found: Found<'_>) {
    if let Some(value) = digits(line, at) {
        found(Part::cardinal(at + 1, value));
    }
    for (tag, ordinal) in [(Tag::Unit, false), (Tag::Ordinal, true)] {
        for hit in line.hits_at(at, tag).filter(|hit| (at + 1..hit.end).all(|inner| joins(line, inner))) {
            found(Part { end: hit.end, value: u64::from(hit.number.unsigned_abs()), ordinal });
        }
    }
}

/// Digits that can be part of a number in words: at most three, with no leading zero.
fn digits(line: &Line<'_>, at: usize) -> Option<u64> {
    let word = line.word(at);
    (line.shape(at) == Shape::Digits && word.len() <= 3 && !word.starts_with('0')).then(|| word.parse().ok())?
}
