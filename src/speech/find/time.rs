//! Times of day: "seize heures quinze", "midi moins le quart", "25 to 7 p.m.", "9 30 in the evening".

use std::ops::Range;

use jiff::SignedDuration;

use super::date::{DAY_MINUTES, period_at};
use super::{Candidate, Scan};
use crate::speech::words::{Gap, Hit, Number, Qualifier, Tag};
use crate::speech::{Kind, Speaker};

/// A time as it was said.
#[derive(Clone, Copy)]
struct Clock {
    hour: i32,
    /// Negative for "quarter to".
    minutes: i32,
    end: usize,
    /// The half of the day is known: "midi", "09:30".
    is_unambiguous: bool,
    /// The words can only be a time.
    sure: bool,
}

const NOON: u64 = 12 * 60;
/// A time this close to one under discussion is in the same half of the day.
const NEAR_MINUTES: u64 = 90;

pub fn find(scan: &mut Scan<'_>) {
    scan.read_each(&[Tag::Noon, Tag::MinutesBefore, Tag::Offset], |scan, at| {
        from_now(scan, at).or_else(|| time_at(scan, at, false))
    });
}

/// Finds numbers that are a time only because one was asked for.
pub fn find_bare(scan: &mut Scan<'_>) {
    if scan.asked(Kind::Time).is_some() {
        scan.read_each(&[], |scan, at| time_at(scan, at, true).filter(|_| !follows_answer(scan, at)));
    }
}

/// Whether the time was given, and the sentence has gone on to something else: "vingt heures, on sera quatre".
fn follows_answer(scan: &Scan<'_>, at: usize) -> bool {
    let line = scan.line;
    let is_linked = line.gap(at).is_break()
        || [Tag::At, Tag::And, Tag::Lead, Tag::Correction, Tag::No].into_iter().any(|tag| line.follows(at, tag));
    !is_linked && scan.found.iter().any(|time| time.kind == Kind::Time && time.span.end + 1 < at)
}

fn is_asked(scan: &Scan<'_>) -> bool {
    scan.context.speaker == Speaker::Caller && (scan.asked(Kind::Time).is_some() || scan.asked(Kind::Date).is_some())
}

fn time_at(scan: &Scan<'_>, at: usize, bare: bool) -> Option<Candidate> {
    let line = scan.line;
    let is_inside_code = matches!(line.gap(at), Gap::Glued | Gap::Colon | Gap::Dot | Gap::Slash);
    if is_inside_code && scan.is_free(at.wrapping_sub(1)) && !line.follows(at, Tag::At) {
        return None;
    }
    let clock = minutes_first(scan, at).or_else(|| hour_first(scan, at))?;
    let suffix = line.hit(clock.end, Tag::DayPart).filter(|_| line.gap(clock.end) != Gap::Sentence);
    if is_part_of_code(scan, at, suffix) || !reads_as_time(scan, at, clock, suffix, bare) {
        return None;
    }
    let span = at..suffix.filter(|part| scan.is_free(part.start)).map_or(clock.end, |part| part.end);
    let part =
        suffix.or_else(|| day_part_near(scan, &span, clock)).map(|part| part.qualifier).or(scan.context.day_part);
    let (value, uncertain) = render(scan, clock, part);
    let label = scan.topic(&span, Kind::Time);
    Some(Candidate::new(Kind::Time, value, span).labelled(label).uncertain_if(uncertain))
}

/// Whether "12 h 45" or "4 p m" comes where a code is being dictated.
fn is_part_of_code(scan: &Scan<'_>, at: usize, suffix: Option<Hit>) -> bool {
    [Kind::Identifier, Kind::Phone, Kind::Postcode, Kind::BirthDate].iter().any(|&kind| scan.expects(at, kind))
        && !scan.line.follows(at, Tag::At)
        && suffix.is_none_or(|part| scan.line.word(part.start).len() == 1)
}

/// Whether the words around it make a clock reading a time, rather than a length or a count.
fn reads_as_time(scan: &Scan<'_>, at: usize, clock: Clock, suffix: Option<Hit>, bare: bool) -> bool {
    let (line, end) = (scan.line, clock.end);
    let is_beside_date = |date: &Candidate| date.kind == Kind::Date && (date.span.end == at || date.span.start == end);
    let is_placed = line.follows(at, Tag::At) || scan.found.iter().any(is_beside_date);
    let has_hour_word = line.has_in(at..end, Tag::Hour);
    let is_lone_number = line.number(at).is_some_and(|number| number.end == end);
    if let Some(part) = suffix {
        // "Two nights" and "one evening" count; "two pm" and "two in the night" do not.
        let counts = is_lone_number
            && (line.is(end, Tag::Measure) || (part.end == end + 1 && line.word(end).len() > 2 && !is_placed));
        return clock.sure || has_hour_word || (line.language.rules.twelve_hour_clock && !counts);
    }
    if scan.is_counted(end) {
        return false;
    }
    if has_hour_word {
        let lasts = line.hit_before(at, Tag::Duration).is_some_and(|hit| !hit.is(Qualifier::Since) || clock.hour < 7);
        let is_length = lasts
            || line.follows(at, Tag::Offset)
            || (line.is(end, Tag::Of) && !line.gap(end).is_break() && !is_placed);
        let is_written_hour = clock.hour >= 7 && line.word(at + 1).len() == 1;
        let is_an_hour = line.is(at, Tag::Article) && end == at + 2;
        return !is_length && (clock.sure || (is_placed && !is_an_hour) || is_asked(scan) || is_written_hour);
    }
    let after_at = line.hit_before(at, Tag::At).is_some_and(|hit| hit.is(Qualifier::Time))
        && scan.context.slots.iter().all(|slot| matches!(slot.kind, Kind::Date | Kind::Time));
    let is_article = is_lone_number && line.is(at, Tag::Article) && !after_at;
    let is_day = line.follows(at, Tag::The);
    clock.sure || ((bare || after_at) && scan.closes(end) && !line.is(end, Tag::Of) && !is_article && !is_day)
}

/// The part of the day that the sentence gives elsewhere: "demain soir à 8 heures", "between 2 and 4 pm".
fn day_part_near(scan: &Scan<'_>, span: &Range<usize>, clock: Clock) -> Option<Hit> {
    let line = scan.line;
    let is_part = |part: &Hit| !line.is(part.start, Tag::Subject) && !line.within(part.start, &[Tag::Courtesy]);
    let before =
        line.hits(line.back(span.start, 7), Tag::DayPart).filter(|part| is_part(part) && scan.is_free(part.end - 1));
    // "From 9 to 5 pm" does not start in the evening.
    let is_shared = |part: &Hit| line.number_before(part.start).is_none() || (part.is(Qualifier::Pm) && clock.hour < 7);
    before
        .last()
        .or_else(|| line.hits(line.ahead(span.end, 5), Tag::DayPart).find(|part| is_part(part) && is_shared(part)))
}

fn render(scan: &Scan<'_>, clock: Clock, part: Option<Qualifier>) -> (String, bool) {
    let open = !clock.is_unambiguous && (1..=12).contains(&clock.hour);
    let hour = match (part, clock.hour) {
        (Some(Qualifier::Pm), hour @ 0..=11) => hour + 12,
        (Some(Qualifier::Night), hour @ 6..=11) => hour + 12,
        (Some(Qualifier::Am | Qualifier::Night), 12) if open => 0,
        (_, hour) => hour,
    };
    let minutes = (hour * 60 + clock.minutes).rem_euclid(DAY_MINUTES);
    let (hour, minutes) = (minutes / 60, minutes % 60);
    let is_ambiguous = open && part.is_none() && clock.hour != 12;
    match (is_ambiguous, scan.line.language.rules.twelve_hour_clock) {
        // The leading zero is omitted, because "02:30" would mean the night.
        (true, true) if clock.hour < 7 => (format!("{}:{minutes:02}", if hour == 0 { 12 } else { hour }), true),
        (true, true) => (format!("{hour:02}:{minutes:02}"), true),
        _ => (format!("{hour:02}:{minutes:02}"), is_ambiguous && clock.hour < 7),
    }
}

/// "Quarter past six", "20 to 2".
fn minutes_first(scan: &Scan<'_>, at: usize) -> Option<Clock> {
    let line = scan.line;
    let (minutes, hour_start, mut sure) = match line.hit(at, Tag::MinutesBefore) {
        Some(hit) => (hit.number, hit.end, true),
        None => {
            // In "…oh one seven seven after five" the number ends a dictation.
            let count = line.number(at).filter(|_| line.gap(at).is_break() || line.number_before(at).is_none())?;
            let after_unit =
                line.hit(count.end, Tag::Period).filter(|unit| unit.number == 1).map_or(count.end, |unit| unit.end);
            let past = line.hit(after_unit, Tag::Past)?;
            let minutes = i32::from(count.small(1..=29)?);
            // "From 9 to 5" is a range.
            let is_round = minutes % 5 == 0;
            if past.number < 0 && after_unit == count.end && !is_round {
                return None;
            }
            (minutes * past.number, past.end, past.number > 0 || after_unit > count.end)
        }
    };
    let noon = line.hit(hour_start, Tag::Noon).map(|noon| (noon.number, noon.end));
    let (hour, end) = noon.or_else(|| line.number(hour_start).and_then(|n| Some((n.small(0..=24)?.into(), n.end))))?;
    sure &= !line.gap(end).is_tight() || line.is(end, Tag::DayPart);
    let has_own_minutes = line.gap(end) == Gap::Colon || line.number(end).is_some_and(|_| !line.gap(end).is_break());
    (!has_own_minutes).then_some(Clock {
        hour,
        minutes,
        end: line.skip(end, Tag::Hour),
        is_unambiguous: noon.is_some(),
        sure,
    })
}

/// "15h30", "huit heures et demie", "9:45", "nine oh five".
fn hour_first(scan: &Scan<'_>, at: usize) -> Option<Clock> {
    let line = scan.line;
    if let Some(noon) = line.hit(at, Tag::Noon) {
        // The "midi" of "après-midi" is none, and "ce midi" is lunchtime.
        let is_part = line.within(at, &[Tag::DayPart]) && !line.is(at, Tag::DayPart)
            || line.follows(at, Tag::Which)
            || line.follows(at, Tag::The);
        let (minutes, end) = minutes_after(scan, noon.end).unwrap_or((0, noon.end));
        return (!is_part).then_some(Clock { hour: noon.number, minutes, end, is_unambiguous: true, sure: true });
    }
    let number = line.number(at)?;
    if (3..=4).contains(&number.width) && line.language.rules.twelve_hour_clock && !number.ordinal {
        let (hour, minutes) = (i32::try_from(number.value / 100).ok()?, i32::try_from(number.value % 100).ok()?);
        let is_clock = hour <= 23
            && minutes < 60
            && (line.is(number.end, Tag::DayPart) && line.word(number.end).len() <= 2
                || scan.asked(Kind::Time).is_some());
        return is_clock.then_some(Clock {
            hour,
            minutes,
            end: number.end,
            is_unambiguous: number.width == 4 && hour < 10,
            sure: false,
        });
    }
    let hour = i32::from(number.small(0..=23)?);
    let mut clock =
        Clock { hour, minutes: 0, end: number.end, is_unambiguous: number.width == 2 && hour < 10, sure: false };
    if let Some(word) = line.hit(number.end, Tag::Hour).filter(|_| !line.gap(number.end).is_break()) {
        let minutes = minutes_after(scan, word.end);
        (clock.minutes, clock.end) = minutes.unwrap_or((0, word.end));
        clock.sure = word.is(Qualifier::Clock) || (minutes.is_some() && hour >= 7);
        return Some(clock);
    }
    let written = |gap| line.number(number.end).filter(|n| n.width == 2 && n.value < 60 && line.gap(number.end) == gap);
    if let Some(minutes) = written(Gap::Colon) {
        let seconds = line.number(minutes.end).filter(|_| line.gap(minutes.end) == Gap::Colon);
        let end = line.skip(seconds.unwrap_or(minutes).end, Tag::Hour);
        return Some(Clock { minutes: minutes.value as i32, end, sure: true, ..clock });
    }
    let spoken = spoken_minutes(scan, number.end)
        .filter(|_| matches!(line.gap(number.end), Gap::Space | Gap::Hyphen | Gap::Dot));
    if let Some((minutes, end)) =
        spoken.filter(|&(_, end)| end > number.end + 1 || line.number(number.end).is_some_and(|n| n.width == 2))
    {
        (clock.minutes, clock.end) = (minutes, line.skip(end, Tag::Hour));
    } else if line.gap(number.end) == Gap::Glued && line.is(number.end, Tag::Lead) {
        clock.end += 1;
    }
    Some(clock).filter(|clock| !line.gap(clock.end).is_tight() || line.is(clock.end, Tag::DayPart))
}

fn minutes_after(scan: &Scan<'_>, at: usize) -> Option<(i32, usize)> {
    let line = scan.line;
    if line.gap(at).is_break() {
        return None;
    }
    if let Some(hit) = line.hit(at, Tag::MinutesAfter) {
        return Some((hit.number, hit.end));
    }
    let sign = line.hit(at, Tag::Minus);
    let start = sign.map_or_else(|| line.skip(at, Tag::And), |sign| sign.end);
    let (minutes, end) = spoken_minutes(scan, start)?;
    let unit = line.hit(end, Tag::Period).filter(|unit| unit.number == 1);
    let is_other = scan.is_counted(end) || line.is(end, Tag::Month) || (start > at && sign.is_none());
    let is_article = line.number(start).is_some_and(|n| n.is_article(line)) && !line.gap(end).is_break();
    (unit.is_some() || !(is_other || is_article))
        .then(|| (minutes * sign.map_or(1, |sign| sign.number), unit.map_or(end, |unit| unit.end)))
}

fn spoken_minutes(scan: &Scan<'_>, at: usize) -> Option<(i32, usize)> {
    let line = scan.line;
    let is_zero = line.is(at, Tag::Oh) || line.number(at).is_some_and(|n| n.value == 0 && n.width == 1);
    let minutes: Number = line.number(if is_zero { at + 1 } else { at }).filter(|n| !is_zero || n.width == 1)?;
    Some((minutes.small(0..=59)?.into(), minutes.end))
}

/// "Dans deux heures", in answer to "when?".
fn from_now(scan: &Scan<'_>, at: usize) -> Option<Candidate> {
    let line = scan.line;
    let before = line.hit(at, Tag::Offset).filter(|offset| offset.number != 0);
    let start = before.map_or(at, |offset| offset.end);
    let counted = line.number(start).filter(|count| count.value < 1000).map(|count| (count.value as i64, count.end));
    let (count, count_end) =
        counted.or(line.hit(start, Tag::Article).map(|article| (1, article.end))).filter(|_| is_asked(scan))?;
    let period = period_at(line, count_end).filter(|period| period.number < DAY_MINUTES)?;
    let (extra, end) = minutes_after(scan, period.end).filter(|_| period.number == 60).unwrap_or((0, period.end));
    let after = line.hit(end, Tag::OffsetAfter);
    let minutes = (count * i64::from(period.number) + i64::from(extra)) * i64::from(after.or(before)?.number);
    let then = scan.context.setting.started_at.checked_add(SignedDuration::from_mins(minutes)).ok()?;
    Some(Candidate::new(
        Kind::Time,
        format!("{:02}:{:02}", then.hour(), then.minute()),
        at..after.map_or(end, |after| after.end),
    ))
}

/// The minutes since midnight of a time in its canonical form.
pub fn minutes(time: &str) -> Option<u64> {
    let (hours, minutes) = time.split_once(':')?;
    Some(u64::from(hours.parse::<u8>().ok()?) * 60 + u64::from(minutes.parse::<u8>().ok()?))
}

/// Reads an hour without its half of the day by the times under discussion: "huit heures et demie" after "20 h 30".
pub fn settle_halves(scan: &mut Scan<'_>) {
    let (line, earlier) = (scan.line, scan.context.earlier);
    let known = || earlier.values(Kind::Time).filter(|fact| !fact.uncertain).filter_map(|fact| minutes(&fact.value));
    let by_caller = scan.context.speaker == Speaker::Caller;
    for time in scan.found.iter_mut().filter(|value| value.kind == Kind::Time && (by_caller || value.uncertain)) {
        let has_half = line.has_in(line.back(time.span.start, 3).start..line.ahead(time.span.end, 3).end, Tag::DayPart);
        let Some(said) = minutes(&time.value).filter(|said| !has_half && (time.uncertain || *said < NOON)) else {
            continue;
        };
        let is_near = |half: &u64| known().any(|other| other.abs_diff(*half) <= NEAR_MINUTES);
        let mut halves = [said % NOON, said % NOON + NOON].into_iter().filter(is_near);
        if let (Some(half), None) = (halves.next(), halves.next()) {
            (time.value, time.uncertain) = (format!("{:02}:{:02}", half / 60, half % 60), false);
        }
    }
}
