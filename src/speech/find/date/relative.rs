//! Dates counted from today: "avant-hier", "dans trois jours", "next Friday", "lundi en huit".

use jiff::civil::{Date, Weekday};

use super::calendar::{self, DAY_MINUTES, MONTH_MINUTES, add_days, add_months, add_periods, likeliest};
use super::{discussed, is_asked, plain, said, tense, today};
use crate::speech::Speaker;
use crate::speech::find::{Candidate, Scan};
use crate::speech::words::{Hit, Qualifier, Tag, Term};

pub fn read(scan: &Scan<'_>, at: usize) -> Option<Candidate> {
    weekday(scan, at).or_else(|| named_day(scan, at)).or_else(|| counted(scan, at)).or_else(|| last_day(scan, at))
}

fn weekday(scan: &Scan<'_>, at: usize) -> Option<Candidate> {
    let (line, today) = (scan.line, today(scan));
    let nth = line.number(at).filter(|nth| nth.ordinal && nth.value <= 5);
    let week_before = line.hit(at, Tag::WeekOf);
    let start = nth.map(|nth| nth.end).or(week_before.map(|week| line.skip_all(week.end, &[Tag::At, Tag::The])));
    let named = line.hit(start.unwrap_or(at), Tag::Weekday)?;
    let weekday = calendar::weekday(named.number)?;
    let last = line.hit_before(at, Tag::Which).filter(|which| which.number < 0).map(|_| -1);
    let nth = nth.and_then(|nth| i8::try_from(nth.value).ok()).or(last);
    if let Some((nth, (month, end))) = nth.zip(month_after(scan, named.end)) {
        return Some(plain(scan, month.nth_weekday_of_month(nth, weekday).ok()?, at..end));
    }
    let after = [named.end, line.skip(named.end, Tag::Of), line.skip(named.end, Tag::DayPart)];
    let week = after.into_iter().find_map(|at| line.hit(at, Tag::WeekOf)).or(week_before);
    let week_on =
        line.hit(named.end, Tag::WeekOn).filter(|on| !scan.is_counted(on.end)).or(line.hit_before(at, Tag::WeekOn));
    let (days, end) = match (week, week_on) {
        (Some(week), _) => (days_in_week(today, weekday) + 7 * i64::from(week.number), week.end),
        (None, Some(on)) => (i64::from(today.weekday().until(weekday)) + i64::from(on.number), on.end),
        (None, None) => return nearest_weekday(scan, named, weekday),
    };
    Some(plain(scan, add_days(today, days)?, at..end.max(named.end)))
}

/// From today to that day of the same week, which starts on Monday.
fn days_in_week(today: Date, weekday: Weekday) -> i64 {
    (weekday.to_monday_zero_offset() - today.weekday().to_monday_zero_offset()).into()
}

/// A day of the month in "… du mois prochain" or "… of May", and where those words end.
fn month_after(scan: &Scan<'_>, at: usize) -> Option<(Date, usize)> {
    let (line, today) = (scan.line, today(scan));
    let of = line.skip(at, Tag::Of);
    if let Some(shift) = line.hit(of, Tag::MonthOf).or_else(|| line.hit(at, Tag::MonthOf)) {
        return Some((add_months(today, shift.number.into())?, shift.end));
    }
    let month = line.hit(of, Tag::Month).filter(|_| of > at)?;
    if let Some(year) = line.number(month.end).filter(|year| year.width == 4) {
        return Some((Date::new(i16::try_from(year.value).ok()?, i8::try_from(month.number).ok()?, 1).ok()?, year.end));
    }
    let dates = (0..=1).filter_map(|shift| Date::new(today.year() + shift, i8::try_from(month.number).ok()?, 28).ok());
    Some((likeliest(dates, today, 2, None)?, month.end))
}

/// "Le dernier jour d'octobre".
fn last_day(scan: &Scan<'_>, at: usize) -> Option<Candidate> {
    let last = scan.line.hit(at, Tag::Which).filter(|which| which.number < 0)?;
    let day = scan.line.hit(last.end, Tag::Period).filter(|period| period.number == DAY_MINUTES)?;
    month_after(scan, day.end).map(|(month, end)| plain(scan, month.last_of_month(), at..end))
}

/// "Lundi", "lundi dernier", "next Friday"; not the habit of "le lundi".
fn nearest_weekday(scan: &Scan<'_>, named: Hit, weekday: Weekday) -> Option<Candidate> {
    let (line, today) = (scan.line, today(scan));
    let after = line
        .hit(named.end, Tag::Which)
        .filter(|which| which.number != 0 && (!line.language.rules.modifier_before_noun || scan.closes(which.end)));
    let span = named.start..after.map_or(named.end, |which| which.end);
    let which = after.or_else(|| line.modifier_before(named.start)).map(|which| which.number);
    let is_habit = line.hit_before(named.start, Tag::Duration).is_some_and(|hit| hit.is(Qualifier::Habit))
        || (which.is_none() && line.follows(named.start, Tag::The) && !is_asked(scan));
    let dates = || discussed(scan, tense(scan, &span));
    // "Le lundi suivant" counts from the date under discussion.
    let following = line.statuses(line.back(named.start, 1).start..named.end + 1, Qualifier::Following).next();
    if let Some((following, latest)) = following.zip(dates().next()) {
        return Some(plain(scan, latest.nth_weekday(1, weekday).ok()?, span.start..span.end.max(following.end)));
    }
    let is_every = line.hit_before(named.start, Tag::Duration).is_some()
        || (is_habit && scan.context.speaker == Speaker::Agent && !line.is_question(&(0..line.len())));
    // The past tense of "I've released Wednesday" or "Thursday is my day off, I was wrong" is not the day's.
    let may_be_coming = scan.context.speaker == Speaker::Agent || !line.has_in(line.back(named.start, 6), Tag::Tense);
    let mut known = dates().chain(discussed(scan, 0).filter(|_| may_be_coming && scan.context.tense >= 0));
    if let Some(same) = known.find(|date| date.weekday() == weekday).filter(|_| which.is_none() && !is_every) {
        return Some(plain(scan, same, span));
    }
    let ahead = i64::from(today.weekday().until(weekday));
    let days = match which {
        _ if is_habit => return None,
        // Nobody calls tomorrow "next Wednesday".
        Some(1) if ahead <= 1 => ahead + 7,
        Some(1) => ahead,
        Some(-1) => ahead - 7,
        _ if tense(scan, &span) < 0 => ahead - 7,
        None if ahead == 0 => 7,
        _ => ahead,
    };
    // People disagree on what "next Friday" means when it is said on a Tuesday.
    let uncertain = which == Some(1) && days_in_week(today, weekday) > 1;
    let date = add_days(today, days)?;
    // While a later week is under discussion, a bare weekday is more likely in that week than in this one.
    let latest = dates()
        .next()
        .filter(|latest| which.is_none() && days > 0 && today.duration_until(*latest).as_hours() > 7 * 24);
    let nearest = latest.and_then(|latest| add_days(latest, (i64::from(latest.weekday().until(weekday)) + 3) % 7 - 3));
    Some(plain(scan, nearest.unwrap_or(date), span).uncertain_if(uncertain || nearest.is_some_and(|it| it != date)))
}

/// "Demain", and "ce soir" in answer to "when?".
fn named_day(scan: &Scan<'_>, at: usize) -> Option<Candidate> {
    let line = scan.line;
    let day = line.hit(at, Tag::Day).or_else(|| line.hit(at, Tag::VagueDay).filter(|_| is_asked(scan)))?;
    // An agent's "today" is a figure of speech, unless it comes with a promise or a time.
    let by_agent = scan.context.speaker == Speaker::Agent;
    let is_figure = by_agent && day.number == 0 && !line.has(Tag::Commitment) && line.numbers.is_empty();
    // So is the caller's, when it closes the call: "that's all for today".
    let is_closing = |hit: Hit| hit.is(Qualifier::Privacy(Term::Closing));
    let closes_call = day.number == 0 && !is_asked(scan) && line.hits(line.back(at, 7), Tag::Privacy).any(is_closing);
    let is_spelled_out = said::in_words(scan, line.skip(day.end, Tag::The)).is_some_and(|said| said.month.is_some());
    let date = add_days(today(scan), day.number.into())?;
    // "Ce n'est pas d'hier" says which day it is not, and gives no other.
    let is_denied = line.hit_before(at, Tag::Of).is_some_and(|of| line.follows(of.start, Tag::Not));
    (!is_figure && !closes_call && !is_denied && (!is_spelled_out || day.number == 0))
        .then(|| plain(scan, date, at..day.end))
}

/// "Dans trois jours", "two days ago".
fn counted(scan: &Scan<'_>, at: usize) -> Option<Candidate> {
    let line = scan.line;
    let before = line.hit(at, Tag::Offset).filter(|offset| offset.number != 0);
    let start = before.map_or(at, |offset| offset.end);
    let number =
        line.number(start).filter(|count| !count.ordinal && count.value < 1000).map(|count| (count.value, count.end));
    let (count, count_end) = number.or(line.hit(start, Tag::Article).map(|article| (1, article.end)))?;
    let period = line.hit(count_end, Tag::Period).filter(|period| period.number >= DAY_MINUTES)?;
    let after = line.hit(period.end, Tag::OffsetAfter);
    let sign = after.or(before)?.number;
    // "Il y a trois semaines" is only approximate, so it gives a date only if one was asked for.
    let is_exact = period.number < 2 * DAY_MINUTES || (sign > 0 && period.number < MONTH_MINUTES) || is_asked(scan);
    // "I haven't heard in three days" and "il y a deux jours de retard" are lengths.
    let is_negated =
        sign > 0 && line.language.rules.negated_offset_is_duration && line.has_in(line.back(at, 6), Tag::Negation);
    let is_length = after.is_none() && (is_negated || line.is(period.end, Tag::Of));
    let date = add_periods(today(scan), i64::try_from(count).ok()? * i64::from(sign), period.number)?;
    (is_exact && !is_length).then(|| plain(scan, date, at..after.unwrap_or(period).end))
}
