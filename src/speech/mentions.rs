//! Where a sentence gives values and times, so that it can be rewritten for someone who reads it on another day.

use std::ops::Range;

use jiff::ToSpan;
use jiff::civil::Date;

use super::find::{self, Candidate, Earlier};
use super::matter::Matter;
use super::slots::read_values;
use super::words::{Gap, Line, Qualifier, Tag};
use super::{Kind, Locale, Setting, Speaker};

/// From this many digits, a number that is no known value may be part of a card, an account or a national id.
const UNREAD_DIGITS_MIN: usize = 5;

/// A value in a sentence.
#[derive(Debug, Clone)]
pub struct Mention {
    pub kind: Kind,
    pub value: String,
    pub bytes: Range<usize>,
    pub uncertain: bool,
    /// It is a date that names its month.
    pub has_month: bool,
    /// It is a date given only by a weekday, which may stand for one that was named earlier.
    pub is_weekday: bool,
}

/// A time that only makes sense on the day on which it was said, and that is not a plain date.
#[derive(Debug, Clone, Copy)]
pub enum Relative {
    /// "Today", where it gives no fact.
    Day(Date),
    /// "Tonight", "ce matin".
    DayPart(Date),
    /// "Next week", by its Monday.
    Week(Date),
    /// "Last month", by one of its days.
    Month(Date),
    /// "Within three days", by the last of them.
    Deadline(Date),
}

/// A place where a sentence can be cut.
#[derive(Debug, Clone)]
pub struct Joint {
    pub bytes: Range<usize>,
    /// It is an "or" between two options.
    pub is_choice: bool,
}

#[derive(Debug, Clone, Default)]
pub struct Mentions {
    pub values: Vec<Mention>,
    pub relatives: Vec<(Range<usize>, Relative)>,
    pub joints: Vec<Joint>,
    /// The long numbers that are not among the `values`.
    pub unread_numbers: Vec<Range<usize>>,
}

impl Mentions {
    pub fn read(text: &str, speaker: Speaker, setting: &Setting) -> Self {
        Self::of(&Line::new(text, setting.locale.speech_language()), speaker, setting)
    }

    /// The same with the text's matter, for the price of one reading.
    pub fn with_matter(text: &str, speaker: Speaker, setting: &Setting) -> (Self, Matter) {
        let line = &Line::new(text, setting.locale.speech_language());
        (Self::of(line, speaker, setting), Matter::of(line))
    }

    fn of(line: &Line<'_>, speaker: Speaker, setting: &Setting) -> Self {
        let found = read_values(line, setting, speaker, &[], Earlier::default());
        let is_free = |at: usize| found.iter().all(|value| !value.span.contains(&at));
        let mention = |value: &Candidate| {
            // "Next Friday" starts before the words of its date.
            let which = line.modifier_before(value.span.start).filter(|_| value.kind == Kind::Date);
            let span = which.map_or(value.span.start, |which| which.start)..value.span.end;
            let is_numeric = span.clone().skip(1).any(|at| matches!(line.gap(at), Gap::Slash | Gap::Hyphen))
                && span.clone().all(|at| !line.is_word(at));
            Mention {
                kind: value.kind,
                value: value.value.clone(),
                bytes: line.bytes(span.clone()),
                uncertain: value.uncertain,
                has_month: line.has_in(span.clone(), Tag::Month) || is_numeric,
                is_weekday: span.len() == 1 && line.is(span.start, Tag::Weekday),
            }
        };
        let today = setting.started_at.date();
        let mut relatives: Vec<(Range<usize>, Relative)> = Vec::new();
        for at in (0..line.len()).filter(|at| !line.within(*at, &[Tag::Idiom])) {
            let is_new = relatives.last().is_none_or(|(last, _)| last.end <= at);
            let read = relative(line, at, today).filter(|(span, _)| is_new && span.clone().all(is_free));
            relatives.extend(read);
        }
        Self {
            values: found.iter().map(mention).collect(),
            relatives: relatives.into_iter().map(|(span, relative)| (line.bytes(span), relative)).collect(),
            joints: joints(line, is_free),
            unread_numbers: unread_numbers(line, is_free),
        }
    }
}

/// Whether a locale writes "April 24" rather than "24 April".
pub fn writes_month_first(locale: &Locale) -> bool {
    locale.conventions().month_first
}

fn relative(line: &Line<'_>, at: usize, today: Date) -> Option<(Range<usize>, Relative)> {
    // The "of" in "the invoice of last month" belongs to the sentence.
    let is_link = line.is(at, Tag::Of);
    if let Some(week) = line.hit(at, Tag::WeekOf).filter(|_| !is_link) {
        let days = 7 * i64::from(week.number) - i64::from(today.weekday().to_monday_zero_offset());
        return Some((at..week.end, Relative::Week(today.checked_add(days.days()).ok()?)));
    }
    let names_month = |end: usize| line.is(at, Tag::Which) || line.follows(end, Tag::Which);
    if let Some(month) = line.hit(at, Tag::MonthOf).filter(|month| !is_link && names_month(month.end)) {
        return Some((at..month.end, Relative::Month(today.checked_add(month.number.months()).ok()?)));
    }
    if let Some(day) = line.hit(at, Tag::Day) {
        return Some((at..day.end, Relative::Day(today.checked_add(day.number.days()).ok()?)));
    }
    if let Some(day) = line.hit(at, Tag::VagueDay).filter(|day| line.has_in(at..day.end, Tag::DayPart)) {
        return Some((at..day.end, Relative::DayPart(today.checked_add(day.number.days()).ok()?)));
    }
    let offset = line.hit(at, Tag::Offset).filter(|offset| offset.number == 0)?;
    let due = find::due_date(line, at..offset.end, today).filter(|due| *due > today)?;
    let period = (offset.end..line.len()).find_map(|at| line.hit(at, Tag::Period).or(line.hit(at, Tag::Hour)))?;
    Some((at..period.end, Relative::Deadline(due)))
}

fn joints(line: &Line<'_>, is_free: impl Fn(usize) -> bool) -> Vec<Joint> {
    let joint = |at: usize| {
        if !line.is_any(at, &[Tag::Status, Tag::But]) && !line.gap(at).is_break() {
            return None;
        }
        let is_choice = line.has_status(at..at + 1, Qualifier::Or);
        let is_word = is_choice || line.is_any(at, &[Tag::And, Tag::But]);
        let splits = is_choice || line.is(at, Tag::But) || line.gap(at).is_break();
        let end = line.bytes(at + usize::from(is_word)..line.len()).start;
        let is_inside = !is_free(at) && !is_free(at - 1) && line.is_any(at - 1, &[Tag::Weekday]);
        (splits && !is_inside).then(|| Joint { bytes: line.bytes(0..at).end..end, is_choice })
    };
    (1..line.len().saturating_sub(1)).filter_map(joint).collect()
}

fn unread_numbers(line: &Line<'_>, is_free: impl Fn(usize) -> bool) -> Vec<Range<usize>> {
    let (mut runs, mut at) = (Vec::new(), 0);
    while at < line.len() {
        let (start, mut digits) = (at, 0);
        while is_free(at) {
            match line.number(at) {
                Some(number) => (at, digits) = (number.end, digits + number.width),
                None if digits > 0 && line.is_any(at, &[Tag::Oh, Tag::Repeat]) => (at, digits) = (at + 1, digits + 1),
                None => break,
            }
        }
        runs.extend((digits >= UNREAD_DIGITS_MIN).then(|| line.bytes(start..at)));
        at = at.max(start + 1);
    }
    runs
}
