//! Calendar arithmetic that turns a spoken day into a date, relative to the call's start.

use std::ops::Range;

use jiff::Span;
use jiff::civil::{Date, Weekday};

use crate::speech::words::{Hit, Line, Qualifier, Tag};

pub const DAY_MINUTES: i32 = 24 * 60;
pub const MONTH_MINUTES: i32 = 30 * DAY_MINUTES;
/// The value that the lexicon gives to a working day, to distinguish it from a calendar day.
const WORKING_DAY: i32 = DAY_MINUTES + 1;
/// The greatest age that a caller can have.
const AGE_YEARS_MAX: i16 = 125;

pub fn add_days(date: Date, days: i64) -> Option<Date> {
    date.checked_add(Span::new().try_days(days).ok()?).ok()
}

pub fn add_months(date: Date, months: i64) -> Option<Date> {
    date.checked_add(Span::new().try_months(months).ok()?).ok()
}

/// `count` periods from `today`; a period is in minutes.
pub fn add_periods(today: Date, count: i64, period: i32) -> Option<Date> {
    match period {
        MONTH_MINUTES.. => add_months(today, count.checked_mul((period / MONTH_MINUTES).into())?),
        _ => add_days(today, count.checked_mul(period.into())? / i64::from(DAY_MINUTES)),
    }
}

pub fn weekday(number: i32) -> Option<Weekday> {
    Weekday::from_monday_one_offset(i8::try_from(number).ok()?).ok()
}

/// The date among these that the speaker means. A tense weighs against the other side of today without ruling it
/// out, since "je voudrais contester le prélèvement du 3 mars" speaks of the past in a future mood.
pub fn likeliest(dates: impl Iterator<Item = Date>, today: Date, tense: i32, weekday: Option<Weekday>) -> Option<Date> {
    dates.min_by_key(|&date| {
        let days = today.duration_until(date).as_hours() / 24;
        let weight = match (days.signum() * i64::from(tense.signum()), tense.abs()) {
            (-1, 1) => 10,
            (-1, _) => 1000,
            (0, _) if days < 0 => 2,
            _ => 1,
        };
        days.abs() * weight + if weekday.is_some_and(|weekday| weekday != date.weekday()) { 400 } else { 0 }
    })
}

/// The tense at the end of these tokens: -1 for the past, 1 for the future.
pub fn tense_in(line: &Line<'_>, span: Range<usize>) -> Option<i32> {
    listed_tense(line, span.clone()).or_else(|| span.clone().any(|at| has_past_ending(line, at)).then_some(-1))
}

fn has_past_ending(line: &Line<'_>, at: usize) -> bool {
    let word = line.said(at..at + 1);
    word.len() > 4
        && !line.is(at, Tag::Stop)
        && line.language.rules.past_endings.iter().any(|ending| word.ends_with(ending))
}

/// The tense of the last verb. A past ending alone does not tell it: "I want it cancelled", unlike "I cancelled".
pub fn listed_tense(line: &Line<'_>, span: Range<usize>) -> Option<i32> {
    // "Pour" tells the tense of "pour lundi", and not that of "j'ai appelé pour ma box lundi".
    let counts = |hit: &Hit| !hit.is(Qualifier::Adjacent) || hit.end + 2 >= span.end;
    let listed = line.hits(span.clone(), Tag::Tense).filter(counts).last();
    let follows_past_lead =
        |at: usize| line.language.rules.past_leads.iter().any(|lead| lead == line.word(at.wrapping_sub(1)));
    let mut later = listed.map_or(span.start, |hit| hit.end)..span.end;
    if later.any(|at| has_past_ending(line, at) && follows_past_lead(at)) {
        Some(-1)
    } else {
        listed.map(|hit| hit.number)
    }
}

/// The year that two digits stand for. A year of birth is never in the future.
pub fn full_year(short: i16, today: Date, is_birth: bool) -> i16 {
    let year = today.year() / 100 * 100 + short;
    if year > today.year() + if is_birth { 0 } else { 20 } { year - 100 } else { year }
}

/// The dates of birth that a string of digits can be, likeliest first: "12051987", "9 3 2009", "031285".
pub fn birth_digits(digits: &str, today: Date, month_first: bool) -> Vec<Date> {
    let read = |first: usize, second: usize| {
        let (a, b) = (digits.get(..first)?.parse().ok()?, digits.get(first..first + second)?.parse().ok()?);
        let year = digits.get(first + second..)?;
        let year = match year.len() {
            4 => year.parse().ok()?,
            2 if first + second == 4 => full_year(year.parse().ok()?, today, true),
            _ => return None,
        };
        let (day, month) = if month_first { (b, a) } else { (a, b) };
        Date::new(year, month, day).ok().filter(|&date| is_birth_date(date, today))
    };
    [(2, 2), (2, 1), (1, 2), (1, 1)].into_iter().filter_map(|(first, second)| read(first, second)).collect()
}

pub fn is_birth_date(date: Date, today: Date) -> bool {
    date <= today && date.year() >= today.year() - AGE_YEARS_MAX
}

/// The length of time named here, which may be the "h" of "48h".
pub fn period_at(line: &Line<'_>, at: usize) -> Option<Hit> {
    line.hit(at, Tag::Period).or_else(|| Some(Hit { number: 60, ..line.hit(at, Tag::Hour)? }))
}

/// The end of the delay that these tokens give: "sous 48 heures", "within three to five working days".
pub fn due_date(line: &Line<'_>, span: Range<usize>, today: Date) -> Option<Date> {
    line.hits(span, Tag::Offset).filter(|offset| offset.number >= 0).find_map(|offset| {
        let first = line.number(line.skip(offset.end, Tag::The))?;
        let count = line.hit(first.end, Tag::Until).and_then(|until| line.number(until.end)).unwrap_or(first);
        let period = period_at(line, count.end)?;
        let count = i64::try_from(count.value).ok().filter(|&count| count < 400)?;
        if period.number != WORKING_DAY {
            return add_periods(today, count, period.number);
        }
        let days = std::iter::successors(Some(today), |&day| add_days(day, 1)).skip(1);
        let mut working = days.filter(|day| day.weekday().to_monday_one_offset() <= 5);
        working.nth(usize::try_from(count).ok()?.checked_sub(1)?)
    })
}
