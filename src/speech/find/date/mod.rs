//! Dates. `said` reads those given by their day and month, `relative` those counted from today.

mod calendar;
mod relative;
mod said;

use std::ops::Range;

pub use calendar::{DAY_MINUTES, birth_digits, due_date, period_at, tense_in};
use jiff::civil::Date;

use self::calendar::{add_days, add_months, likeliest};
use self::said::{Said, Year};
use super::{Candidate, Scan};
use crate::speech::cue::SOMEONE_ELSE;
use crate::speech::words::{Mode, Qualifier, Run, Tag};
use crate::speech::{Kind, Speaker};

pub fn find(scan: &mut Scan<'_>) {
    use Tag::{Article, Day, DayShift, Holiday, Month, Offset, VagueDay, WeekOf, Weekday, Which};
    scan.read_each(&[Weekday, Month, Day, VagueDay, Offset, Holiday, DayShift, Article, WeekOf, Which], date_at);
}

/// Finds numbers that are a date only because one was asked for: "le 2", "17 02", "trois douze quatre-vingt-cinq".
pub fn find_bare(scan: &mut Scan<'_>) {
    if !scan.line.numbers.is_empty() {
        scan.read_each(&[Tag::Oh], |scan, at| bare_digits(scan, at).or_else(|| bare_day(scan, at)));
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
    let said = said::in_digits(scan, at).or_else(|| said::in_words(scan, at)).or_else(|| said::feast(scan, at));
    said.and_then(|said| resolve(scan, at, said)).or_else(|| relative::read(scan, at))
}

fn today(scan: &Scan<'_>) -> Date {
    scan.context.setting.started_at.date()
}

/// The dates under discussion that lie on the side of today that the tense gives, latest first.
fn discussed(scan: &Scan<'_>, tense: i32) -> impl Iterator<Item = Date> {
    let today = today(scan);
    let dates = scan.context.earlier.values(Kind::Date).filter_map(|fact| fact.value.parse::<Date>().ok());
    dates.filter(move |date| if tense < 0 { *date < today } else { *date > today })
}

fn is_asked(scan: &Scan<'_>) -> bool {
    scan.asked(Kind::Date).is_some() && scan.context.speaker == Speaker::Caller
}

/// Whether the date at this token is named as, or asked for as, a date of birth.
fn is_birth(scan: &Scan<'_>, at: usize) -> bool {
    match scan.cue(at).filter(|cue| cue.slot.kind == Kind::BirthDate) {
        Some(cue) => at - cue.span.end <= 3 || cue.leads_to(scan.line, at),
        None => scan.asked(Kind::BirthDate).is_some(),
    }
}

fn plain(scan: &Scan<'_>, date: Date, span: Range<usize>) -> Candidate {
    let label = scan.topic(&span, Kind::Date);
    Candidate::new(Kind::Date, date.to_string(), span).labelled(label)
}

/// The caller's date of birth, or else a date labelled with whose birth it is.
fn birth(scan: &Scan<'_>, value: String, span: Range<usize>) -> Candidate {
    let line = scan.line;
    let named = scan.cue(span.start).filter(|cue| cue.slot.kind == Kind::BirthDate).and_then(|cue| {
        let before = line.back(cue.span.start, 6).start..span.start;
        let Some(role) = line.hits(before, Tag::Role).last() else {
            // "Sa date de naissance", "he was born", "Jules, né le".
            let subject = line.hits(line.back(cue.span.start, 2), Tag::Pronoun).last();
            let is_others =
                line.hit_before(cue.span.start, Tag::Whose).or(subject).is_some_and(|hit| hit.is(Qualifier::Other));
            let is_named = line.follows(cue.span.start, Tag::FirstName)
                && !scan.context.opening
                && scan.context.slots.is_empty()
                && !line.has_in(0..cue.span.start, Tag::Intro);
            return (is_others || is_named).then(|| SOMEONE_ELSE.to_owned());
        };
        // In "mon médecin m'envoie, je suis né le…" the caller is the subject again.
        let is_subject = line.hits(role.end..cue.span.end, Tag::Intro).all(|intro| !intro.is(Qualifier::Myself));
        is_subject.then(|| role.value.to_owned())
    });
    match named.or_else(|| scan.asked(Kind::BirthDate)?.label.clone()) {
        Some(role) => Candidate::new(Kind::Date, value, span).labelled(Some(format!("birth of {role}"))),
        None => Candidate::new(Kind::BirthDate, value, span),
    }
}

/// -1 for the past and 1 for the future, doubled when a word beside the date leaves no doubt.
fn tense(scan: &Scan<'_>, span: &Range<usize>) -> i32 {
    let line = scan.line;
    if let Some(which) =
        line.hit(span.end, Tag::Which).filter(|which| which.number != 0 && !line.gap(span.end).is_break())
    {
        return 2 * which.number;
    }
    let before = line.back(span.start, 16);
    let asked = Some(scan.context.tense).filter(|&tense| tense != 0);
    let after = || {
        line.hits(line.ahead(span.end, 8), Tag::Tense).find(|hit| !hit.is(Qualifier::Adjacent)).map(|hit| hit.number)
    };
    calendar::listed_tense(line, before.clone())
        .or(asked)
        .or_else(|| tense_in(line, before))
        .or_else(after)
        .unwrap_or(0)
}

/// Whether a day comes every month: "je suis payé le huit", "the 5th of every month".
fn is_monthly(scan: &Scan<'_>, day: &Range<usize>) -> bool {
    let line = scan.line;
    let around = line.back(day.start, 6).start..line.ahead(day.end, 2).end;
    line.hits(around, Tag::Duration).any(|hit| hit.is(Qualifier::Habit))
}

/// Whether "the first" picks one of several things: "le premier que vous m'avez proposé".
fn is_an_option(scan: &Scan<'_>, span: &Range<usize>, said: &Said) -> bool {
    let line = scan.line;
    let is_described =
        line.is_subordinator(span.end) || line.hit(span.end, Tag::Clause).is_some_and(|it| it.is(Qualifier::Relative));
    said.day <= 2 && said.weekday.is_none() && is_described && !line.gap(span.end).is_break()
}

/// Infers the year and the month where they were not said.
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
        (_, None) if is_monthly(scan, &span) || is_an_option(scan, &span, &said) => return None,
        (_, None) if let Some(date) = discussed_day(scan, &span, &said) => date,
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

/// The date that a day without a month is, if it is one under discussion or within a week of the latest.
fn discussed_day(scan: &Scan<'_>, span: &Range<usize>, said: &Said) -> Option<Date> {
    let is_it = |date: &Date| date.day() == said.day && said.weekday.is_none_or(|weekday| weekday == date.weekday());
    let dates = || discussed(scan, tense(scan, span));
    let around = dates().take(1).flat_map(|latest| (-7..=7).filter_map(move |days| add_days(latest, days)));
    dates().chain(around.filter(|date| *date > today(scan))).find(is_it)
}

/// A day and a month, and perhaps a year, as numbers alone.
fn bare_digits(scan: &Scan<'_>, at: usize) -> Option<Candidate> {
    let line = scan.line;
    let is_birth = is_birth(scan, at);
    let is_inside_run = line.number_before(at).is_some() && scan.is_free(at - 1);
    let is_named_otherwise =
        scan.cue(at).is_some_and(|cue| !cue.is_topic && !matches!(cue.slot.kind, Kind::Date | Kind::BirthDate));
    if is_inside_run || is_named_otherwise || !(is_birth || scan.expects(at, Kind::Date)) {
        return None;
    }
    let run = Run::read(line, at, Mode::Digits).filter(|run| run.groups.len() <= 8)?;
    let said = said::in_numbers(scan, &run).filter(|said| said.year.is_some() || !is_birth);
    if let Some(candidate) = said.and_then(|said| resolve(scan, at, said)) {
        return Some(candidate);
    }
    let read = |digits: &str| {
        Some(birth_digits(digits, today(scan), scan.conventions.month_first)).filter(|dates| !dates.is_empty())
    };
    let (dates, tied) = run.fit(line, read)?;
    let date = *dates.first()?;
    let candidate = if is_birth { birth(scan, date.to_string(), run.span) } else { plain(scan, date, run.span) };
    Some(candidate.uncertain_if(tied || dates.len() > 1))
}

/// "Le 21", "on the 3rd".
fn bare_day(scan: &Scan<'_>, at: usize) -> Option<Candidate> {
    let line = scan.line;
    let day = said::day_at(scan, at).filter(|day| scan.closes(day.end) && !line.is(day.end, Tag::Of))?;
    let article = line.hit_before(at, Tag::The).filter(|the| the.is(Qualifier::Day));
    let is_written_ordinal = day.ordinal && day.written;
    let is_day = match article {
        Some(_) if is_asked(scan) => day.ordinal || !line.language.rules.ordinal_days,
        // "The second" and "le deux" have too many other uses.
        Some(the) if scan.context.slots.is_empty() && (day.written || day.value > 3) => {
            is_written_ordinal
                || (!line.language.rules.ordinal_days
                    && (line.follows(the.start, Tag::Tense) || line.follows(at, Tag::Tense)))
        }
        _ => is_written_ordinal && is_asked(scan),
    };
    is_day.then(|| resolve(scan, at, Said::of(day, None, day.end)?))?
}
