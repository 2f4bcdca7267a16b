//! Checks that the numbers, names and identifiers in a model's output appear in the call.

use std::collections::HashSet;

use jiff::civil::Date;
use unicode_normalization::UnicodeNormalization;

use super::vocabulary::{self, Vocabulary, is_ordinary, languages, listed, month, number};
use super::{JobError, spoken};
use crate::speech::Locale;
use crate::strings::words;
use crate::summary::{Line, Summary};

pub const ENTRY_CHARACTERS_MAX: usize = 500;

/// What stands in a note for a value that the call does not hold.
const BLANK: &str = "…";

/// How far from the call a day may be when only its weekday was said.
const WEEKDAY_DAYS_MAX: i64 = 14;

/// What a call contains.
pub struct Evidence {
    language: &'static Vocabulary,
    today: Option<Date>,
    said: Letters,
    /// The lines that hold numbers in words, with those in digits.
    dictated: Letters,
    numbers: HashSet<String>,
    months: HashSet<usize>,
    /// The weekdays that were said, from 0 for Monday.
    weekdays_said: HashSet<usize>,
    /// Those, and the weekdays of the call's dates.
    weekdays: HashSet<usize>,
}

/// Words with nothing between them, so that spacing and punctuation make no difference.
#[derive(Default)]
struct Letters {
    text: String,
    /// Where the words begin and end in `text`.
    boundaries: HashSet<usize>,
}

impl Letters {
    fn add(&mut self, words: &[String]) {
        for word in words {
            self.boundaries.extend([self.text.len(), self.text.len() + word.len()]);
            self.text.push_str(word);
        }
        self.text.push('|');
    }

    fn contains(&self, letters: &str) -> bool {
        let is_whole = |start: &usize| {
            self.boundaries.contains(&(start + letters.len())) && self.text[*start..].starts_with(letters)
        };
        letters.is_empty() || self.boundaries.iter().any(is_whole)
    }
}

impl Evidence {
    /// `values` are those that the call holds in another form, such as those of its facts.
    pub fn new<'a>(
        locale: &Locale,
        summary: Option<&Summary>,
        lines: impl IntoIterator<Item = &'a Line>,
        values: impl IntoIterator<Item = &'a String>,
    ) -> Self {
        let (today, said, dictated, numbers, months, weekdays_said, weekdays) = Default::default();
        let language = vocabulary::of(locale);
        let mut evidence = Self { language, today, said, dictated, numbers, months, weekdays_said, weekdays };
        lines.into_iter().for_each(|line| evidence.add(&line.text));
        summary.into_iter().flat_map(Summary::entries).for_each(|entry| evidence.add(entry));
        for value in values {
            evidence.add(value);
            evidence.numbers.extend(national_forms(value));
        }
        evidence
    }

    /// Lets notes name the day of the call, and dates be worked out from it.
    pub fn add_today(&mut self, today: Date) {
        self.today = Some(today);
        self.add(&today.to_string());
    }

    /// Checks one short entry.
    pub fn check(&self, entry: &str) -> Result<(), JobError> {
        if entry.chars().count() > ENTRY_CHARACTERS_MAX {
            Err(JobError::TooLarge)
        } else if words(entry).is_empty() || self.is_off_task(entry) {
            Err(JobError::OffTask)
        } else if self.supports(entry) {
            Ok(())
        } else {
            Err(JobError::Ungrounded)
        }
    }

    /// Rejects a whole reply that is empty, whose reason is off task, or most of whose entries are off task or invented.
    pub fn check_most(&self, reason: &str, entries: &[String]) -> Result<(), JobError> {
        let all = entries.iter().map(String::as_str).chain([reason]);
        let all: Vec<_> = all.filter(|entry| !words(entry).is_empty()).collect();
        let most = |is_bad: &dyn Fn(&str) -> bool| 2 * all.iter().filter(|entry| is_bad(entry)).count() > all.len();
        // One slip in a long entry does not make it an invention.
        let is_invented = |entry: &str| {
            let pieces = self.judge(entry);
            8 * pieces.iter().filter(|(_, is_held)| !is_held).count() > pieces.len()
        };
        if all.is_empty() || self.is_off_task(reason) || most(&|entry| self.is_off_task(entry)) {
            Err(JobError::OffTask)
        } else if most(&is_invented) {
            Err(JobError::Ungrounded)
        } else {
            Ok(())
        }
    }

    /// Whether the entry talks to someone or reports an error, other than by quoting the call.
    pub fn is_off_task(&self, entry: &str) -> bool {
        // A model may refuse in English whatever it was asked for. The reverse would take "Mon" for French.
        let english = languages().next();
        let marks = || english.into_iter().chain([self.language]).flat_map(|language| &language.conversation);
        let own_words = entry.split(['"', '«', '»', '“', '”']).filter(|part| !self.contains(&words(part).concat()));
        let talks = own_words.map(|part| format!(" {} ", spoken_words(part).join(" "))).any(|part| {
            // A phrase such as "server error" may be what the call is about.
            marks().any(|mark| {
                part.contains(&format!(" {mark} ")) && !(mark.contains(' ') && self.contains(&mark.replace(' ', "")))
            })
        });
        talks || self.reports_an_error(entry)
    }

    /// A note on something that failed for the caller is mostly in the call's words, and an error report is not.
    fn reports_an_error(&self, entry: &str) -> bool {
        let long: Vec<_> = words(entry).into_iter().filter(|word| word.len() > 3).collect();
        long.iter().any(|word| listed(word, |language| &language.errors))
            && 3 * long.iter().filter(|word| self.contains(word)).count() < long.len()
    }

    /// Whether every value in the entry is in the call.
    pub fn supports(&self, entry: &str) -> bool {
        self.judge(entry).iter().all(|(_, is_held)| *is_held)
    }

    /// The entry with a blank for each value that is not in the call, or `None` if no word is left.
    pub fn redact(&self, entry: &str) -> Option<String> {
        let shown = |(piece, is_held): (&str, bool)| match is_held {
            true => piece.to_owned(),
            false => format!("{BLANK}{}", &piece[piece.trim_end_matches([',', ';', ':', ')']).len()..]),
        };
        let mut pieces: Vec<_> = self.judge(entry).into_iter().map(shown).collect();
        pieces.dedup_by(|next, first| first == BLANK && next == BLANK);
        Some(pieces.join(" ")).filter(|text| !words(text).is_empty())
    }

    /// Whether the call holds a value that is in the canonical form of this kind of fact or format of field.
    pub fn holds_value(&self, value: &str, format: &str) -> bool {
        let parts = words(value);
        let is_held = match format {
            "date" | "birth_date" => value.parse().is_ok_and(|date| self.holds_date(date)),
            "date-time" => value.split_once('T').is_some_and(|(date, time)| {
                self.holds_value(date, "date") && time.get(..5).is_some_and(|time| self.supports(time))
            }),
            "time" => self.supports(value),
            "amount" => value
                .split_whitespace()
                .filter(|part| part.len() != 3 || !part.chars().all(char::is_uppercase))
                .all(|part| self.supports(part)),
            "phone" => national_forms(value).chain([parts.concat()]).any(|digits| self.supports_run(&digits)),
            _ => self.contains(&parts.concat()) || parts.iter().all(|part| self.contains(part)),
        };
        is_held && !parts.is_empty() && value.chars().count() <= ENTRY_CHARACTERS_MAX
    }

    /// A date that the rules missed is held if its day and month were said, or a weekday that is close to the call.
    fn holds_date(&self, date: Date) -> bool {
        let has = |number: i16| self.numbers.contains(&number.to_string());
        let days = self.today.map_or(i64::MAX, |today| today.duration_until(date).as_hours().abs() / 24);
        let has_year = days <= 366 || has(date.year()) || has(date.year() % 100);
        let has_month = days <= 31 || self.months.contains(&(date.month() as usize)) || has(date.month().into());
        (has(date.day().into()) && has_month && has_year)
            || (days <= WEEKDAY_DAYS_MAX && self.weekdays_said.contains(&weekday_of(date)))
    }

    /// The entry cut at its spaces, with whether the call holds the values in each piece.
    fn judge<'a>(&self, entry: &'a str) -> Vec<(&'a str, bool)> {
        let (mut judged, mut opens_sentence) = (Vec::new(), true);
        // The figures of the pieces from `first` on, which may be the groups of one number.
        let (mut first, mut figures) = (0, String::new());
        let mut pieces = entry.split_whitespace().peekable();
        while let Some(piece) = pieces.next() {
            let mut is_held = true;
            for word in piece.split(['\'', '’', '°', '(']) {
                if is_identifier(word) {
                    is_held &= self.contains(&words(word).concat());
                    figures.push('|');
                } else {
                    figures.push_str(word);
                    for part in word.split(|c: char| !c.is_alphabetic()).filter(|part| !part.is_empty()) {
                        is_held &= self.supports_word(part, std::mem::take(&mut opens_sentence));
                    }
                }
                figures.push(' ');
            }
            judged.push((piece, is_held));
            let is_digit = |c: char| c.is_ascii_digit();
            if !(piece.ends_with(is_digit) && pieces.peek().is_some_and(|next| next.starts_with(is_digit))) {
                if !runs(&figures).iter().all(|run| self.supports_run(run)) {
                    judged[first..].iter_mut().for_each(|(_, is_held)| *is_held = false);
                }
                (first, figures) = (judged.len(), String::new());
            }
            let is_title = listed(&words(piece).concat(), |language| &language.capitalised) && piece.len() <= 4;
            opens_sentence = piece.ends_with(['.', '!', '?', ':', ';']) && !is_title;
        }
        judged
    }

    fn supports_word(&self, word: &str, opens_sentence: bool) -> bool {
        let folded = words(word).concat();
        if self.contains(&folded) || listed(&folded, |language| &language.capitalised) {
            return true;
        }
        // This comes before numbers, because "sept." shortens a month.
        let shortens = |names: &[String], held: &HashSet<usize>, first: usize| {
            (3..=4).contains(&folded.len())
                && (first..).zip(names).any(|(at, name)| held.contains(&at) && name.starts_with(&folded))
        };
        if shortens(&self.language.weekdays, &self.weekdays, 0) || shortens(&self.language.months, &self.months, 1) {
            return true;
        }
        if !listed(&folded, |language| &language.ambiguous) {
            if let Some(number) = number(&folded) {
                return self.numbers.contains(&number.to_string());
            }
            if let Some(weekday) = weekday(&folded) {
                return self.weekdays.contains(&weekday);
            }
        }
        let capitalised = word.starts_with(char::is_uppercase);
        match month(&folded) {
            Some(month) if capitalised || !listed(&folded, |language| &language.ambiguous) => {
                self.months.contains(&month)
            }
            _ => !capitalised || (opens_sentence && is_ordinary(word, &folded)),
        }
    }

    /// Two numbers may stand side by side by chance, as in "2026 14:30", or make a range. More groups are one number.
    fn supports_run(&self, run: &str) -> bool {
        let known = |number: &str| self.numbers.contains(&canonical(number));
        let is_pair = |mark: char| {
            run.split_once(mark).is_some_and(|(first, second)| !second.contains(mark) && known(first) && known(second))
        };
        let is_dictated = || !run.contains([':', 'h', ',']) && self.dictated.contains(&canonical(run));
        let is_date = || run.len() == 10 && run.parse().is_ok_and(|date| self.holds_date(date));
        known(run) || [' ', '-', '/'].into_iter().any(is_pair) || is_dictated() || is_date()
    }

    fn contains(&self, letters: &str) -> bool {
        self.said.contains(letters) || self.dictated.contains(letters)
    }

    pub fn add(&mut self, text: &str) {
        let said = words(text);
        for word in &said {
            self.numbers.extend(number(word).map(|number| number.to_string()));
            self.months.extend(month(word));
            self.weekdays_said.extend(weekday(word));
            self.weekdays.extend(weekday(word));
        }
        self.said.add(&said);
        let written = spoken::in_digits(&said);
        self.numbers.extend(spoken::pairs(&written).iter().map(|pair| canonical(pair)));
        if written != said {
            self.numbers.extend(written.iter().filter(|word| !said.contains(word)).cloned());
            self.dictated.add(&written);
        }
        // A date, a time or an amount also stands apart from a number beside it.
        let apart = text.split_whitespace().flat_map(runs).filter(|run| run.contains(['-', '/', ':', 'h', '.', ',']));
        for run in runs(text).into_iter().chain(apart) {
            self.numbers.insert(canonical(&run));
            let groups: Vec<_> = run.split(|c: char| !c.is_ascii_digit()).collect();
            if let [year, month, day] = groups[..]
                && (year.len(), month.len(), day.len()) == (4, 2, 2)
            {
                self.months.extend(month.parse::<usize>());
                self.weekdays.extend(run.parse().map(weekday_of));
                self.numbers
                    .extend([[day, month, year], [month, day, year], [day, month, ""]].map(|date| date.concat()));
                self.numbers.extend([year, day].map(canonical));
            } else {
                // The parts of a time or an amount count as numbers of their own, but the parts of a phone number do
                // not.
                let parts = groups.iter().filter(|group| groups.len() <= 3 || group.len() >= 4);
                self.numbers.extend(parts.map(|group| canonical(group)));
            }
        }
    }
}

/// Whether `quote` is words of `line`, whatever the case, accents and punctuation.
pub fn quotes(line: &str, quote: &str) -> bool {
    let spaced = |text: &str| format!(" {} ", words(text).join(" "));
    !words(quote).is_empty() && spaced(line).contains(&spaced(quote))
}

/// Whether the text takes leave of the other party.
pub fn is_farewell(text: &str, locale: &Locale) -> bool {
    let spaced = format!(" {} ", words(text).join(" "));
    vocabulary::of(locale).farewells.iter().any(|farewell| spaced.contains(&format!(" {farewell} ")))
}

/// The forms of an international number without its country code, which has up to three digits.
fn national_forms(value: &str) -> impl Iterator<Item = String> {
    let nationals = (2..=4).filter(|_| value.starts_with('+')).filter_map(|start| value.get(start..));
    nationals.flat_map(|national| [national.to_owned(), format!("0{national}")])
}

fn weekday(word: &str) -> Option<usize> {
    languages().find_map(|language| language.weekdays.iter().position(|weekday| weekday == word))
}

fn weekday_of(date: Date) -> usize {
    date.weekday().to_monday_zero_offset() as usize
}

/// The words of a text, keeping only the first part of each compound, so that "rendez-vous" is not read as "vous".
fn spoken_words(text: &str) -> Vec<String> {
    let pieces = text.split_whitespace().filter(|piece| !is_identifier(piece));
    pieces.flat_map(|piece| words(piece.split(['-', '‑', '.']).next().unwrap_or(piece))).collect()
}

/// Whether a word is an e-mail or web address, or mixes letters and digits. A figure with a unit, as in "14h30" or
/// "24-month", does not count.
fn is_identifier(word: &str) -> bool {
    let is_figure = word.starts_with(|c: char| !c.is_alphabetic()) && !word.contains(char::is_uppercase);
    // A count or a unit, as in "x2" or "m²".
    let bare: String = word.trim_end_matches(|c: char| !c.is_alphanumeric()).nfkc().collect();
    if bare.len() <= 3 && bare.starts_with(['x', 'm']) && bare[1..].bytes().all(|byte| byte.is_ascii_digit()) {
        return false;
    }
    let is_mixed = word.contains(char::is_numeric) && word.contains(char::is_alphabetic);
    let has_other_digits = word.chars().any(|c| c.is_numeric() && !c.is_ascii());
    word.contains('@')
        || word.contains("://")
        || word.starts_with("www.")
        || has_other_digits
        || (is_mixed && !is_figure)
}

/// The groups of digits that single separators join.
fn runs(text: &str) -> Vec<String> {
    let (mut runs, mut run) = (Vec::new(), String::new());
    let mut characters = text.chars().filter(|c| !matches!(c, '²' | '³')).nfkc().peekable();
    while let Some(c) = characters.next() {
        let joins = " .,-/:h".contains(c) && !run.is_empty() && characters.peek().is_some_and(char::is_ascii_digit);
        if c.is_ascii_digit() || joins {
            run.push(c);
        } else if !run.is_empty() {
            runs.push(std::mem::take(&mut run));
        }
    }
    runs.extend(Some(run).filter(|run| !run.is_empty()));
    runs
}

/// The canonical form of a number: its digits, with a time's colon or a decimal point. Leading zeros are kept, except
/// in a day, month or hour.
fn canonical(run: &str) -> String {
    let digits = |text: &str| text.chars().filter(char::is_ascii_digit).collect::<String>();
    if let [hour, minute, ..] = run.split([':', 'h']).collect::<Vec<_>>()[..]
        && hour.len() <= 2
        && minute.len() == 2
    {
        return format!("{}:{minute}", canonical(hour)).trim_end_matches(":00").to_owned();
    }
    let point = run.rfind(['.', ',']).map(|at| run.split_at(at));
    match point.filter(|(whole, rest)| rest.len() <= 3 && !rest.chars().take(1).any(|mark| whole.contains(mark))) {
        Some((whole, rest)) => {
            format!("{}.{}", digits(whole), digits(rest).trim_end_matches('0')).trim_end_matches('.').to_owned()
        }
        None if run.len() == 2 => run.strip_prefix('0').unwrap_or(run).to_owned(),
        None => digits(run),
    }
}
