//! Dates: "le jeudi dix-neuf mars", "March 2nd", "avant-hier", "lundi en huit", "12/05/87", "27th of the 9th 1979".

use std::ops::Range;

use jiff::civil::{Date, Weekday};

use super::calendar::{self, DAY_MINUTES, add_days, add_months, add_periods, likeliest};
use super::{Candidate, Scan};
use crate::speech::words::{Gap, Mode, Number, Run, Shape, Tag};
use crate::speech::{Kind, Speaker};

const STARTS: [Tag; 9] = [
    Tag::Weekday,
    Tag::Month,
    Tag::Day,
    Tag::VagueDay,
    Tag::Offset,
    Tag::Holiday,
    Tag::DayShift,
    Tag::Article,
    Tag::WeekOf,
];

/// A day as it was said, with what was left out.
#[derive(Clone, Copy, Default)]
struct Said {
    day: i8,
    month: Option<i8>,
    year: Option<Year>,
    weekday: Option<Weekday>,
    end: usize,
}

#[derive(Clone, Copy)]
enum Year {
    Full(i16),
    Short(i16),
}

pub fn find(scan: &mut Scan<'_>) {
    scan.sweep(&STARTS, date_at);
}

/// Numbers that only the question makes a date: "le 2", "17 02", "trois douze quatre-vingt-cinq".
pub fn find_bare(scan: &mut Scan<'_>) {
    if !scan.line.numbers.is_empty() {
        scan.sweep(&[Tag::Oh], |scan, at| bare_digits(scan, at).or_else(|| bare_day(scan, at)));
    }
}

fn date_at(scan: &Scan<'_>, at: usize) -> Option<Candidate> {
    if let Some(shift) = scan.line.hit(at, Tag::DayShift)
        && let Some(date) = unshifted(scan, scan.line.skip(shift.end, Tag::The))
    {
        let shifted = add_days(date.value.parse().ok()?, shift.number.into())?;
        return Some(Candidate { value: shifted.to_string(), span: at..date.span.end, ..date });
    }
    unshifted(scan, at)
}

fn unshifted(scan: &Scan<'_>, at: usize) -> Option<Candidate> {
    let said = written(scan, at).or_else(|| calendar_day(scan, at));
    said.and_then(|said| resolve(scan, at, said)).or_else(|| weekday(scan, at)).or_else(|| relative(scan, at))
}

fn today(scan: &Scan<'_>) -> Date {
    scan.context.setting.started_at.date()
}

fn is_asked(scan: &Scan<'_>) -> bool {
    scan.asked(Kind::Date).is_some() && scan.context.speaker == Speaker::Caller
}

fn plain(scan: &Scan<'_>, date: Date, span: Range<usize>) -> Candidate {
    let label = scan.topic(&span, Kind::Date);
    Candidate::new(Kind::Date, date.to_string(), span).labelled(label)
}

/// -1 for the past and 1 for the future, doubled when a word beside the date leaves no doubt.
fn tense(scan: &Scan<'_>, span: &Range<usize>) -> i32 {
    let line = scan.line;
    if let Some(which) =
        line.hit(span.end, Tag::Which).filter(|which| which.number != 0 && !line.gap(span.end).is_break())
    {
        return 2 * which.number;
    }
    let asked = Some(scan.context.tense).filter(|&tense| tense != 0);
    let after = line.hits(line.ahead(span.end, 8), Tag::Tense).find(|hit| hit.value != "+1").map(|hit| hit.number);
    let before = line.back(span.start, 16);
    let is_listed = line.hits(before.clone(), Tag::Tense).any(|hit| hit.value != "+1" || hit.end + 2 >= span.start);
    let own = calendar::tense_in(line, before);
    own.filter(|_| is_listed).or(asked).or(own).or(after).unwrap_or(0)
}

/// "12/05/1987", "2026-03-10", "12.05".
fn written(scan: &Scan<'_>, at: usize) -> Option<Said> {
    let line = scan.line;
    let separator = line.gap(at + 1);
    if !matches!(separator, Gap::Slash | Gap::Hyphen | Gap::Dot)
        || (line.gap(at).is_tight() && line.gap(at) != Gap::Apostrophe)
    {
        return None;
    }
    let part = |at| line.number(at).filter(|number| number.written && !number.ordinal);
    let (first, second) = (part(at)?, part(at + 1)?);
    let third = part(at + 2)
        .filter(|third| line.gap(at + 2) == separator || (third.width == 4 && line.gap(at + 2) == Gap::Space));
    let end = third.map_or(second.end, |third| third.end);
    let expected = scan.expects(at, Kind::Date) || scan.expects(at, Kind::BirthDate);
    let is_code = scan.expects(at, Kind::Identifier) || scan.expects(at, Kind::Phone);
    let is_sure = third.is_some_and(|third| separator == Gap::Slash || third.width == 4 || first.width == 4);
    let is_day = separator == Gap::Slash && line.follows(at, Tag::The) && second.width == 2;
    if (line.gap(end).is_tight() && line.shape(end) == Shape::Digits)
        || scan.is_counted(end)
        || !(expected || (!is_code && (is_sure || is_day)))
    {
        return None;
    }
    if first.width == 4 {
        let year = Some(Year::Full(i16::try_from(first.value).ok()?));
        return Some(Said {
            day: third?.small(1..=31)?,
            month: Some(second.small(1..=12)?),
            year,
            end,
            ..Said::default()
        });
    }
    let (day, month) = in_order(scan, first, second)?;
    let year = third.map_or(Some(None), |third| year_of(third).map(Some))?;
    Some(Said { day, month: Some(month), year, end, ..Said::default() })
}

/// The day and the month, in the region's order unless only the other can be right.
fn in_order(scan: &Scan<'_>, first: Number, second: Number) -> Option<(i8, i8)> {
    let read = |day: Number, month: Number| Some((day_of(day)?, day_of(month).filter(|&month| month <= 12)?));
    let (day, month) = if scan.conventions.month_first && !first.ordinal { (second, first) } else { (first, second) };
    read(day, month).or_else(|| read(month, day).filter(|_| scan.line.language.twelve_hour_clock))
}

fn day_of(number: Number) -> Option<i8> {
    Number { ordinal: false, ..number }.small(1..=31)
}

fn year_of(number: Number) -> Option<Year> {
    let value = i16::try_from(number.value).ok()?;
    match number.width {
        4 => (1900..2100).contains(&value).then_some(Year::Full(value)),
        2 => Some(Year::Short(value)),
        _ => None,
    }
}

/// A day of the month, perhaps said as "zéro cinq".
fn day_at(scan: &Scan<'_>, at: usize) -> Option<Number> {
    let line = scan.line;
    let number = line.number(at)?;
    let after_zero = line.number(number.end).filter(|next| number.value == 0 && number.width == 1 && next.width == 1);
    Some(after_zero.unwrap_or(number)).filter(|&day| day_of(day).is_some())
}

/// A day with its month, in either order, and perhaps its weekday and its year.
fn calendar_day(scan: &Scan<'_>, at: usize) -> Option<Said> {
    let line = scan.line;
    let named = line.hit(at, Tag::Weekday);
    let weekday = named.and_then(|hit| calendar::weekday(hit.number));
    let start = named.map_or(at, |hit| line.skip(hit.end, Tag::The));
    let with_year = |day, month: i32, end| {
        let (year, end) = year_at(scan, at, end).map_or((None, end), |(year, end)| (Some(year), end));
        Some(Said { day: day_of(day)?, month: Some(i8::try_from(month).ok()?), year, weekday, end })
    };
    if let Some(month) = line.hit(start, Tag::Month) {
        let day_start = line.skip(month.end, Tag::The);
        let day = day_at(scan, day_start).filter(|day| !line.gap(month.end).is_break() && !scan.is_counted(day.end))?;
        // "May" and "march" are also verbs, and "March twenty twenty-six" has no day.
        let is_year = year_at(scan, at, day_start).is_some_and(|(year, end)| {
            matches!(year, Year::Full(_))
                && year_at(scan, at, day.end).is_none_or(|(_, longer)| longer == end && !is_birth(scan, at))
        });
        let is_day_first = line.is(line.skip(day.end, Tag::Of), Tag::Month) || !line.language.twelve_hour_clock;
        let is_time = line.gap(day.end) == Gap::Colon
            || (line.is(day.end, Tag::DayPart) && line.word(day.end).len() <= 2 && !day.ordinal);
        return with_year(day, month.number, day.end)
            .filter(|_| !is_year && !is_day_first && !is_time && !day.is_article(line));
    }
    let day = day_at(scan, start).filter(|_| !matches!(line.gap(start), Gap::Colon | Gap::Glued))?;
    let of = line.skip(day.end, Tag::Of);
    if let Some(month) =
        line.hit(line.skip_all(of, &[Tag::Filler]), Tag::Month).filter(|_| line.gap(day.end) != Gap::Sentence)
    {
        return with_year(day, month.number, month.end);
    }
    if let Some(month) = line.hit(of, Tag::MonthOf).or_else(|| line.hit(day.end, Tag::MonthOf)) {
        let first = add_months(today(scan).first_of_month(), month.number.into())?;
        let year = Some(Year::Full(first.year()));
        return Some(Said { day: day_of(day)?, month: Some(first.month()), year, weekday, end: month.end });
    }
    // "The 27th of the 9th".
    if let Some(month) = day_at(scan, line.skip(of, Tag::The)).filter(|month| day.ordinal && month.value <= 12)
        && (month.ordinal || of > day.end || is_birth(scan, at))
        && !line.is(line.skip(month.end, Tag::Of), Tag::Month)
        && !scan.is_counted(month.end)
    {
        return with_year(day, i32::try_from(month.value).ok()?, month.end);
    }
    // "Du 3 au 6 janvier".
    if let Some(until) = line.hit(day.end, Tag::Until)
        && let Some(last) = day_at(scan, line.skip(until.end, Tag::The)).filter(|last| last.value > day.value)
        && (day.ordinal || line.follows(start, Tag::Of) || line.follows(start, Tag::The))
        && let Some(month) = line.hit(line.skip(last.end, Tag::Of), Tag::Month)
    {
        return with_year(day, month.number, month.end).map(|said| Said { end: day.end, ..said });
    }
    let is_hour = scan.is_counted(day.end)
        || line.gap(day.end).is_tight()
        || (line.is(day.end, Tag::DayPart) && !day.ordinal && line.language.twelve_hour_clock);
    let is_day = weekday.is_some() && !is_hour && !day.is_article(line) && (day.ordinal || !line.gap(start).is_break());
    let is_minutes = !day.ordinal
        && line.language.twelve_hour_clock
        && (line.is(day.end, Tag::Past) || line.number(day.end).is_some());
    (is_day && !is_minutes).then_some(Said { day: day_of(day)?, weekday, end: day.end, ..Said::default() })
}

/// The year after the date that starts at `date`, however it is cut: "nineteen oh five", "1980 3", "19 64".
fn year_at(scan: &Scan<'_>, date: usize, at: usize) -> Option<(Year, usize)> {
    let line = scan.line;
    let start = line.skip_all(at, &[Tag::Of, Tag::Filler]);
    if let Some(year) = line.hit(start, Tag::YearOf).or_else(|| line.hit(at, Tag::YearOf)) {
        return Some((Year::Full(today(scan).year() + i16::try_from(year.number).ok()?), year.end));
    }
    let is_birth = is_birth(scan, date);
    if line.gap(at) == Gap::Sentence && !is_birth {
        return None;
    }
    let is_zero = |at| line.is(at, Tag::Oh) || line.number(at).is_some_and(|n| n.value == 0 && n.width == 1);
    let digit = |at| {
        line.number(at).filter(|n| {
            n.width == 1 && !scan.is_counted(n.end) && !n.is_article(line) || n.value == 1 && scan.closes(n.end)
        })
    };
    let pair = |at: usize| match is_zero(at) {
        true => digit(at + 1).map(|unit| (unit.value, unit.end)),
        false => line.number(at).filter(|n| n.width == 2 && !scan.is_counted(n.end)).map(|n| (n.value, n.end)),
    };
    let full = |year: u64, end| Some((Year::Full(i16::try_from(year).ok()?), end));
    if let Some(year) = line.number(start).filter(|year| matches!(year_of(*year), Some(Year::Full(_)))) {
        let rest = line.number(line.skip(year.end, Tag::And)).filter(|rest| {
            let room = if year.value % 100 == 0 { 100 } else { 10 };
            is_birth
                && year.value % 10 == 0
                && rest.value < room
                && !scan.is_counted(rest.end)
                && !line.gap(year.end).is_break()
        });
        let is_money = line.is(year.end, Tag::Currency) || line.is(year.end, Tag::Measure);
        return full(year.value + rest.map_or(0, |rest| rest.value), rest.unwrap_or(year).end).filter(|_| !is_money);
    }
    let (first, end) = pair(start)?;
    let is_clock = |end| line.gap(end) == Gap::Colon || line.is(end, Tag::DayPart) || line.is(end, Tag::Past);
    match pair(end).filter(|&(_, end)| matches!(first, 19 | 20) && (is_birth || !is_clock(end))) {
        Some((second, end)) if is_birth || line.shape(start) != Shape::Digits => full(first * 100 + second, end),
        _ => {
            let is_year = is_birth || (first > 31 && !line.gap(at).is_break() && scan.closes(end));
            is_year.then_some((Year::Short(i16::try_from(first).ok()?), end))
        }
    }
}

fn is_birth(scan: &Scan<'_>, at: usize) -> bool {
    match scan.cue(at).filter(|cue| cue.want.kind == Kind::BirthDate) {
        Some(cue) => at - cue.span.end <= 3 || cue.leads_to(scan.line, at),
        None => scan.asked(Kind::BirthDate).is_some(),
    }
}

fn birth(scan: &Scan<'_>, value: String, span: Range<usize>) -> Candidate {
    let line = scan.line;
    let cue = scan.cue(span.start).filter(|cue| cue.want.kind == Kind::BirthDate);
    let role = cue.and_then(|cue| {
        let role = line
            .hits(line.back(cue.span.start, 6), Tag::Role)
            .last()
            .or_else(|| line.hits(cue.span.end..span.start, Tag::Role).next());
        role.filter(|role| !line.has_in(role.end..cue.span.end, Tag::Intro) || line.hit(role.end, Tag::Is).is_some())
    });
    match role.map(|role| role.value.to_owned()).or_else(|| scan.asked(Kind::BirthDate)?.label.clone()) {
        Some(role) => Candidate::new(Kind::Date, value, span).labelled(Some(format!("birth of {role}"))),
        None => Candidate::new(Kind::BirthDate, value, span),
    }
}

fn resolve(scan: &Scan<'_>, start: usize, said: Said) -> Option<Candidate> {
    let (today, span) = (today(scan), start..said.end);
    let may_be_birth = is_birth(scan, start);
    let year = said.year.map(|year| match year {
        Year::Full(year) => year,
        Year::Short(short) => calendar::full_year(short, today, may_be_birth),
    });
    let date = match (year, said.month) {
        (Some(year), Some(month)) => Date::new(year, month, said.day).ok()?,
        (None, Some(month)) if may_be_birth && !scan.has(Kind::BirthDate) => {
            return Some(birth(scan, format!("--{month:02}-{:02}", said.day), span).uncertain_if(true));
        }
        (None, Some(month)) => {
            let dates = (-1..=1).filter_map(|shift| Date::new(today.year() + shift, month, said.day).ok());
            likeliest(dates, today, tense(scan, &span), said.weekday)?
        }
        (_, None) => {
            let months = (-1..=2).filter_map(|shift| add_months(today.first_of_month(), shift));
            let dates = months.filter_map(|first| Date::new(first.year(), first.month(), said.day).ok());
            let tense = Some(tense(scan, &span)).filter(|&tense| tense != 0).unwrap_or(1);
            likeliest(dates, today, if said.weekday.is_some() { tense } else { 2 * tense }, said.weekday)?
        }
    };
    if may_be_birth && year.is_some() && calendar::is_birth_date(date, today) {
        return Some(birth(scan, date.to_string(), span));
    }
    Some(plain(scan, date, span).uncertain_if(said.weekday.is_some_and(|weekday| weekday != date.weekday())))
}

/// "Lundi", "next Friday", "mardi en huit", "le premier mercredi du mois prochain".
fn weekday(scan: &Scan<'_>, at: usize) -> Option<Candidate> {
    let (line, today) = (scan.line, today(scan));
    let nth = line.number(at).filter(|nth| nth.ordinal && nth.value <= 5);
    let week_before = line.hit(at, Tag::WeekOf);
    let start =
        nth.map(|nth| nth.end).or(week_before.map(|week| line.skip_all(week.end, &[Tag::At, Tag::The]))).unwrap_or(at);
    let named = line.hit(start, Tag::Weekday)?;
    let weekday = calendar::weekday(named.number)?;
    let of = line.skip(named.end, Tag::Of);
    let last = line.hit_before(at, Tag::Which).filter(|which| which.number < 0).map(|_| -1);
    if let Some(nth) = nth.and_then(|nth| i8::try_from(nth.value).ok()).or(last) {
        let shifted = line.hit(of, Tag::MonthOf).or_else(|| line.hit(named.end, Tag::MonthOf));
        let shifted = shifted.and_then(|month| Some((add_months(today, month.number.into())?, month.end)));
        let in_month = shifted.or_else(|| {
            let month = line.hit(of, Tag::Month).filter(|_| of > named.end)?;
            let dates =
                (0..=1).filter_map(|shift| Date::new(today.year() + shift, i8::try_from(month.number).ok()?, 28).ok());
            Some((likeliest(dates, today, 2, None)?, month.end))
        });
        if let Some((month, end)) = in_month {
            return Some(plain(scan, month.nth_weekday_of_month(nth, weekday).ok()?, at..end));
        }
    }
    let ahead = i64::from(today.weekday().until(weekday));
    let in_this_week = i64::from(weekday.to_monday_zero_offset() - today.weekday().to_monday_zero_offset());
    let after_part = line.skip(named.end, Tag::DayPart);
    let week_after = [named.end, of, after_part].into_iter().find_map(|at| line.hit(at, Tag::WeekOf));
    let which = line
        .hit(named.end, Tag::Which)
        .filter(|which| which.number != 0 && !line.language.twelve_hour_clock || scan.closes(which.end));
    let end = which.map_or(named.end, |which| which.end);
    let (days, end, uncertain) = if let Some(week) = week_after.or(week_before) {
        (in_this_week + 7 * i64::from(week.number), week.end.max(named.end), false)
    } else if let Some(on) =
        line.hit(named.end, Tag::WeekOn).filter(|on| !scan.is_counted(on.end)).or(line.hit_before(at, Tag::WeekOn))
    {
        (ahead + i64::from(on.number), on.end.max(named.end), false)
    } else {
        let which = which.or_else(|| line.hit_before(at, Tag::Which)).map(|which| which.number);
        let is_habit = line.follows(at, Tag::Duration)
            && tense(scan, &(at..end)) >= 0
            && line.hit_before(at, Tag::Duration)?.value == "habit";
        if is_habit || (which.is_none() && line.follows(at, Tag::The) && !is_asked(scan)) {
            return None;
        }
        match which.filter(|&which| which != 0).unwrap_or_else(|| tense(scan, &(at..end))) {
            ..0 => (ahead - 7, end, false),
            // Nobody calls tomorrow "next Wednesday", but "next Friday" said on a Tuesday divides people.
            _ if which == Some(1) => (if ahead <= 1 { ahead + 7 } else { ahead }, end, in_this_week > 1),
            _ => (if ahead == 0 && which.is_none() { 7 } else { ahead }, end, false),
        }
    };
    Some(plain(scan, add_days(today, days)?, at..end).uncertain_if(uncertain))
}

/// "Demain", "dans trois jours", "two days ago", "à Noël".
fn relative(scan: &Scan<'_>, at: usize) -> Option<Candidate> {
    let (line, today) = (scan.line, today(scan));
    if let Some(day) = line.hit(at, Tag::Day).or_else(|| line.hit(at, Tag::VagueDay).filter(|_| is_asked(scan))) {
        // An agent's "today" is a way of speaking, unless it comes with an hour.
        let is_figure = day.number == 0
            && scan.context.speaker == Speaker::Agent
            && !line.has(Tag::Commitment)
            && line.numbers.is_empty();
        let is_repeated = calendar_day(scan, line.skip(day.end, Tag::The)).is_some_and(|said| said.month.is_some())
            && day.number != 0;
        return (!is_figure && !is_repeated).then_some(plain(scan, add_days(today, day.number.into())?, at..day.end));
    }
    if let Some(feast) = line.hit(at, Tag::Holiday).filter(|_| is_asked(scan)) {
        let (month, day) = (i8::try_from(feast.number / 100).ok(), i8::try_from(feast.number % 100).ok()?);
        let (year, end) = year_at(scan, at, feast.end).map_or((None, feast.end), |(year, end)| (Some(year), end));
        return resolve(scan, at, Said { day, month, year, end, weekday: None });
    }
    let before = line.hit(at, Tag::Offset).filter(|offset| offset.number != 0);
    let count_start = before.map_or(at, |offset| offset.end);
    let article = line.hit(count_start, Tag::Article).map(|article| (1, article.end));
    let (count, count_end) =
        line.number(count_start).filter(|n| !n.ordinal && n.value < 1000).map(|n| (n.value, n.end)).or(article)?;
    let period = line.hit(count_end, Tag::Period).filter(|period| period.number >= DAY_MINUTES)?;
    let after = line.hit(period.end, Tag::OffsetAfter);
    let sign = after.or(before)?.number;
    // "Il y a trois semaines" is no more than roughly when, unless a date was asked for.
    let is_exact =
        period.number < 2 * DAY_MINUTES || (sign > 0 && period.number < calendar::MONTH_MINUTES) || is_asked(scan);
    let is_length = line.is(period.end, Tag::Of) && after.is_none()
        || (sign > 0
            && after.is_none()
            && line.has_in(line.back(at, 6), Tag::Negation)
            && line.language.twelve_hour_clock);
    let date = add_periods(today, i64::try_from(count).ok()? * i64::from(sign), period.number)?;
    (is_exact && !is_length).then(|| plain(scan, date, at..after.map_or(period.end, |after| after.end)))
}

/// A day and a month, and perhaps a year, as numbers alone.
fn bare_digits(scan: &Scan<'_>, at: usize) -> Option<Candidate> {
    let line = scan.line;
    let is_birth = is_birth(scan, at);
    let is_inside_run = line.number_before(at).is_some() && scan.is_free(at - 1);
    let is_named_otherwise =
        scan.cue(at).is_some_and(|cue| !cue.is_topic && !matches!(cue.want.kind, Kind::Date | Kind::BirthDate));
    if is_inside_run || is_named_otherwise || !(is_birth || scan.expects(at, Kind::Date)) {
        return None;
    }
    let run = Run::read(line, at, Mode::Digits).filter(|run| run.groups.len() <= 8)?;
    let numbers: Vec<Number> = run.groups.iter().filter_map(|group| line.number(group.span.start)).collect();
    let said = match numbers.as_slice() {
        [first, second, rest @ ..] if rest.len() <= 2 => in_order(scan, *first, *second).and_then(|(day, month)| {
            let year = match rest {
                [] => None,
                [year] => Some(year_of(*year)?),
                _ => Some(year_at(scan, at, second.end).filter(|&(_, end)| end == run.span.end)?.0),
            };
            Some(Said { day, month: Some(month), year, weekday: None, end: run.span.end })
        }),
        _ => None,
    };
    if let Some(candidate) =
        said.filter(|said| said.year.is_some() || !is_birth).and_then(|said| resolve(scan, at, said))
    {
        return Some(candidate);
    }
    let read = |digits: &str| {
        Some(calendar::birth_digits(digits, today(scan), scan.conventions.month_first)).filter(|d| !d.is_empty())
    };
    let (dates, tied) = run.fit(line, read)?;
    let date = *dates.first()?;
    let candidate = if is_birth { birth(scan, date.to_string(), run.span) } else { plain(scan, date, run.span) };
    Some(candidate.uncertain_if(tied || dates.len() > 1))
}

/// "Le 21", "on the 3rd".
fn bare_day(scan: &Scan<'_>, at: usize) -> Option<Candidate> {
    let line = scan.line;
    let day = day_at(scan, at).filter(|day| scan.closes(day.end) && !line.is(day.end, Tag::Of))?;
    let article = line.hit_before(at, Tag::The);
    let after_preposition = article.is_some_and(|the| {
        line.follows(the.start, Tag::Tense) || line.follows(at, Tag::Tense) || (day.ordinal && day.written)
    });
    let is_day = match is_asked(scan) {
        true => article.is_some() && (day.ordinal || !line.language.twelve_hour_clock) || day.ordinal && day.written,
        false => after_preposition && scan.context.wants.is_empty() && (day.written || day.value > 3),
    };
    is_day.then(|| resolve(scan, at, Said { day: day_of(day)?, end: day.end, ..Said::default() }))?
}
