//! Dates given by their day: "le jeudi dix-neuf mars", "March 2nd", "12/05/87", "27th of the 9th 1979".

use jiff::civil::Weekday;

use super::{calendar, is_asked, is_birth, today};
use crate::speech::Kind;
use crate::speech::find::Scan;
use crate::speech::words::{Gap, Hit, Line, Number, Qualifier, Run, Shape, Tag};

/// A date as it was said. The parts that were omitted are `None`.
#[derive(Clone, Copy)]
pub struct Said {
    pub day: i8,
    pub month: Option<i8>,
    pub year: Option<Year>,
    pub weekday: Option<Weekday>,
    pub end: usize,
}

#[derive(Clone, Copy)]
pub enum Year {
    Full(i16),
    Short(i16),
}

impl Said {
    pub fn of(day: Number, month: Option<i8>, end: usize) -> Option<Self> {
        Some(Self { day: day_of(day)?, month, year: None, weekday: None, end })
    }

    /// With the year that follows, if any. `start` is where the date starts.
    fn with_year(self, scan: &Scan<'_>, start: usize) -> Self {
        year_at(scan, start, self.end).map_or(self, |(year, end)| Self { year: Some(year), end, ..self })
    }
}

fn day_of(number: Number) -> Option<i8> {
    Number { ordinal: false, ..number }.small(1..=31)
}

fn month_of(hit: Hit) -> Option<i8> {
    i8::try_from(hit.number).ok()
}

fn year_of(number: Number) -> Option<Year> {
    let value = i16::try_from(number.value).ok()?;
    match number.width {
        4 => (1900..2100).contains(&value).then_some(Year::Full(value)),
        2 => Some(Year::Short(value)),
        _ => None,
    }
}

fn is_zero(line: &Line<'_>, at: usize) -> bool {
    line.is(at, Tag::Oh) || line.number(at).is_some_and(|number| number.value == 0 && number.width == 1)
}

/// A day of the month, perhaps said as "zéro cinq".
pub fn day_at(scan: &Scan<'_>, at: usize) -> Option<Number> {
    let line = scan.line;
    let after_zero = line.number(at + 1).filter(|next| is_zero(line, at) && next.width == 1);
    after_zero.or(line.number(at)).filter(|&day| day_of(day).is_some())
}

/// "12/05/1987", "2026-03-10", "12.05".
pub fn in_digits(scan: &Scan<'_>, at: usize) -> Option<Said> {
    let line = scan.line;
    let separator = line.gap(at + 1);
    let is_inside_code = line.gap(at).is_tight() && line.gap(at) != Gap::Apostrophe;
    if is_inside_code || !matches!(separator, Gap::Slash | Gap::Hyphen | Gap::Dot) {
        return None;
    }
    let part = |at| line.number(at).filter(|number| number.written && !number.ordinal);
    let (first, second) = (part(at)?, part(at + 1)?);
    let third = part(at + 2)
        .filter(|third| line.gap(at + 2) == separator || (third.width == 4 && line.gap(at + 2) == Gap::Space));
    let end = third.unwrap_or(second).end;
    let is_plain = match third {
        Some(third) => {
            let has_article = line.hit_before(at, Tag::The).is_some_and(|the| the.is(Qualifier::Day));
            separator == Gap::Slash || third.width == 4 || first.width == 4 || (has_article && second.width == 2)
        }
        None => separator == Gap::Slash && line.follows(at, Tag::The) && second.width == 2,
    };
    let expects = |kinds: [Kind; 2]| kinds.iter().any(|&kind| scan.expects(at, kind));
    let is_date = expects([Kind::Date, Kind::BirthDate]) || (is_plain && !expects([Kind::Identifier, Kind::Phone]));
    if !is_date || scan.is_counted(end) || (line.gap(end).is_tight() && line.shape(end) == Shape::Digits) {
        return None;
    }
    let (said, year) = match first.width {
        4 => (Said::of(third?, Some(second.small(1..=12)?), end)?, Some(first)),
        _ => (in_order(scan, first, second, end)?, third),
    };
    Some(Said { year: year.map_or(Some(None), |year| year_of(year).map(Some))?, ..said })
}

/// "17 02", "trois douze quatre-vingt-cinq".
pub fn in_numbers(scan: &Scan<'_>, run: &Run) -> Option<Said> {
    let numbers: Option<Vec<Number>> = run.groups.iter().map(|group| scan.line.number(group.span.start)).collect();
    let numbers = numbers?;
    let [first, second, rest @ ..] = numbers.as_slice() else { return None };
    let year = match rest {
        [] => None,
        [year] => Some(year_of(*year)?),
        _ => Some(year_at(scan, first.start, second.end).filter(|&(_, end)| end == run.span.end)?.0),
    };
    Some(Said { year, ..in_order(scan, *first, *second, run.span.end)? })
}

/// Reads the day and the month in the region's order. In a language that uses both orders, the other is tried next.
fn in_order(scan: &Scan<'_>, first: Number, second: Number, end: usize) -> Option<Said> {
    let read = |day, month| Said::of(day, Some(day_of(month).filter(|&month| month <= 12)?), end);
    let (day, month) = if scan.conventions.month_first { (second, first) } else { (first, second) };
    read(day, month).or_else(|| read(month, day).filter(|_| scan.line.language.rules.month_before_day))
}

/// Reads a holiday, such as "à Noël", in answer to "when?".
pub fn feast(scan: &Scan<'_>, at: usize) -> Option<Said> {
    let feast = scan.line.hit(at, Tag::Holiday).filter(|_| is_asked(scan))?;
    let (month, day) = (i8::try_from(feast.number / 100).ok(), i8::try_from(feast.number % 100).ok()?);
    Some(Said { day, month, year: None, weekday: None, end: feast.end }.with_year(scan, at))
}

/// A day with its month, in either order, or with its weekday.
pub fn in_words(scan: &Scan<'_>, at: usize) -> Option<Said> {
    let line = scan.line;
    let named = line.hit(at, Tag::Weekday);
    let start = named.map_or(at, |weekday| line.skip(weekday.end, Tag::The));
    let said = match line.hit(start, Tag::Month) {
        Some(month) => month_first(scan, at, month),
        None => {
            let day = day_at(scan, start).filter(|_| !matches!(line.gap(start), Gap::Colon | Gap::Glued))?;
            day_first(scan, at, day)
                .or_else(|| range_start(scan, at, day))
                .or_else(|| named.and_then(|_| after_weekday(scan, day)))
        }
    };
    Some(Said { weekday: named.and_then(|weekday| calendar::weekday(weekday.number)), ..said? })
}

/// "March the ninth".
fn month_first(scan: &Scan<'_>, start: usize, month: Hit) -> Option<Said> {
    let line = scan.line;
    let day_start = line.skip(month.end, Tag::The);
    let day = day_at(scan, day_start).filter(|day| !scan.is_counted(day.end) && !day.is_article(line))?;
    let said = Said::of(day, month_of(month), day.end)?.with_year(scan, start);
    // "March twenty twenty-six" has no day.
    let is_year = matches!(year_at(scan, start, day_start), Some((Year::Full(_), end)) if end >= said.end && !is_birth(scan, start));
    let has_own_month = line.is(line.skip(day.end, Tag::Of), Tag::Month);
    let is_hour = line.gap(day.end) == Gap::Colon
        || (!day.ordinal && line.is(day.end, Tag::DayPart) && line.word(day.end).len() <= 2);
    let is_date = line.language.rules.month_before_day && !line.gap(month.end).is_break();
    (is_date && !is_year && !has_own_month && !is_hour).then_some(said)
}

/// "Neuf mars", "le 21 de ce mois", "the 27th of the 9th".
fn day_first(scan: &Scan<'_>, start: usize, day: Number) -> Option<Said> {
    let line = scan.line;
    let day_word =
        line.hit(day.end, Tag::Period).filter(|period| day.ordinal && period.number == calendar::DAY_MINUTES);
    let of = line.skip(day_word.map_or(day.end, |word| word.end), Tag::Of);
    if let Some(month) = line.hit(line.skip_all(of, &[Tag::Filler]), Tag::Month) {
        let said = Said::of(day, month_of(month), month.end).filter(|_| line.gap(day.end) != Gap::Sentence);
        return said.map(|said| said.with_year(scan, start));
    }
    if let Some(shift) = line.hit(of, Tag::MonthOf).or_else(|| line.hit(day.end, Tag::MonthOf)) {
        let first = calendar::add_months(today(scan).first_of_month(), shift.number.into())?;
        return Some(Said { year: Some(Year::Full(first.year())), ..Said::of(day, Some(first.month()), shift.end)? });
    }
    let month =
        day_at(scan, line.skip(of, Tag::The)).filter(|month| month.value <= 12 && !scan.is_counted(month.end))?;
    let is_month = match is_birth(scan, start) {
        true => day.ordinal || of > day.end,
        false => day.ordinal && (month.ordinal || of > day.end) && day.value != 1,
    };
    let is_day_again = line.is(line.skip(month.end, Tag::Of), Tag::Month);
    (is_month && !is_day_again).then(|| Some(Said::of(day, day_of(month), month.end)?.with_year(scan, start)))?
}

/// Reads the start of a range, such as the "3" of "du 3 au 6 janvier".
fn range_start(scan: &Scan<'_>, start: usize, day: Number) -> Option<Said> {
    let line = scan.line;
    let until = line.hit(day.end, Tag::Until)?;
    let last = day_at(scan, line.skip(until.end, Tag::The)).filter(|last| last.value > day.value)?;
    let month = line.hit(line.skip(last.end, Tag::Of), Tag::Month)?;
    let is_day = day.ordinal || line.follows(day.start, Tag::Of) || line.follows(day.start, Tag::The);
    let said = Said::of(day, month_of(month), month.end).filter(|_| is_day)?;
    Some(Said { end: day.end, ..said.with_year(scan, start) })
}

/// Reads the day in "mercredi 18", but not the hour in "mercredi 18 heures".
fn after_weekday(scan: &Scan<'_>, day: Number) -> Option<Said> {
    let line = scan.line;
    let opens_time = line.is_any(day.end, &[Tag::DayPart, Tag::Past]) || line.number(day.end).is_some();
    let is_hour = scan.is_counted(day.end)
        || line.gap(day.end).is_tight()
        || (line.language.rules.twelve_hour_clock && opens_time);
    let is_day = day.ordinal || !(is_hour || day.is_article(line) || line.gap(day.start).is_break());
    Said::of(day, None, day.end).filter(|_| is_day)
}

/// The year after the date that starts at `date`, however it is cut: "nineteen oh five", "1980 3", "19 64".
fn year_at(scan: &Scan<'_>, date: usize, at: usize) -> Option<(Year, usize)> {
    let line = scan.line;
    let start = line.skip_all(at, &[Tag::Of, Tag::Filler]);
    if let Some(shift) = line.hit(start, Tag::YearOf).or_else(|| line.hit(at, Tag::YearOf)) {
        return Some((Year::Full(today(scan).year() + i16::try_from(shift.number).ok()?), shift.end));
    }
    let is_birth = is_birth(scan, date);
    if line.gap(at) == Gap::Sentence && !is_birth {
        return None;
    }
    let full = |year: u64, end| Some((Year::Full(i16::try_from(year).ok()?), end));
    if let Some(year) = line.number(start).filter(|&year| matches!(year_of(year), Some(Year::Full(_)))) {
        let room = if year.value % 100 == 0 { 100 } else { 10 };
        let may_go_on = is_birth && year.value % 10 == 0 && (year.value == 1900 || !line.gap(year.end).is_break());
        let rest = line
            .number(line.skip(year.end, Tag::And))
            .filter(|rest| may_go_on && rest.value < room && !scan.is_counted(rest.end));
        let is_quantity = line.is_any(year.end, &[Tag::Currency, Tag::Measure]) && !line.gap(year.end).is_break();
        return full(year.value + rest.map_or(0, |rest| rest.value), rest.unwrap_or(year).end).filter(|_| !is_quantity);
    }
    let pair = |at: usize| {
        let (at, width) = if is_zero(line, at) { (at + 1, 1) } else { (at, 2) };
        line.number(at).filter(|pair| pair.width == width && !scan.is_counted(pair.end))
    };
    let first = pair(start)?;
    // "March 2nd, 19 30" may be a time, unless it is a birth.
    let is_clock = |end| first.written || line.is_any(end, &[Tag::DayPart, Tag::Past]);
    match pair(first.end).filter(|second| matches!(first.value, 19 | 20) && (is_birth || !is_clock(second.end))) {
        Some(second) => full(first.value * 100 + second.value, second.end),
        None => {
            let is_year = is_birth || (first.value > 31 && !line.gap(at).is_break() && scan.closes(first.end));
            is_year.then_some((Year::Short(i16::try_from(first.value).ok()?), first.end))
        }
    }
}
