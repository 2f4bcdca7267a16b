//! Checks that the numbers, names and identifiers in a model's output appear in the call.

use std::collections::HashSet;

use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use super::Material;
use super::vocabulary::{is_ordinary, languages, listed, month, number};

/// The words, numbers and months that appear in a call.
#[derive(Default)]
pub struct Evidence {
    /// Its words with nothing between them, so that spacing and punctuation make no difference.
    letters: String,
    /// Where the words begin and end in `letters`.
    boundaries: HashSet<usize>,
    numbers: HashSet<String>,
    months: HashSet<usize>,
}

impl Evidence {
    pub fn new(material: Material<'_>) -> Self {
        let mut evidence = Self::default();
        material.transcript.iter().for_each(|line| evidence.add(&line.text));
        if let Some(summary) = material.summary {
            let lists = [
                &summary.information,
                &summary.actions,
                &summary.decisions,
                &summary.commitments,
                &summary.open_questions,
            ];
            lists.into_iter().flatten().chain([&summary.reason, &summary.status]).for_each(|entry| evidence.add(entry));
        }
        for value in material.known {
            evidence.add(value);
            // An international number also has a national form, after a country code of up to three digits.
            for national in (2..=4).filter(|_| value.starts_with('+')).filter_map(|start| value.get(start..)) {
                evidence.numbers.extend([national.to_owned(), format!("0{national}")]);
            }
        }
        evidence
    }

    /// Whether the entry talks to someone or reports an error, other than by quoting the call.
    pub fn is_off_task(&self, entry: &str) -> bool {
        let own_words = entry.split(['"', '«', '»', '“', '”']).filter(|part| !self.contains(&words(part).concat()));
        own_words.map(|part| format!(" {} ", spoken_words(part).join(" "))).any(|part| {
            let mut marks = languages().flat_map(|language| &language.conversation);
            // A phrase such as "server error" may be what the call is about.
            marks.any(|mark| {
                part.contains(&format!(" {mark} ")) && !(mark.contains(' ') && self.contains(&mark.replace(' ', "")))
            })
        })
    }

    /// Whether every value in the entry is in the call.
    pub fn supports(&self, entry: &str) -> bool {
        let (mut opens_sentence, mut figures) = (true, String::new());
        for piece in entry.split_whitespace() {
            for word in piece.split(['\'', '’', '°', '(']) {
                if is_identifier(word) {
                    if !self.contains(&words(word).concat()) {
                        return false;
                    }
                    figures.push('|');
                } else {
                    figures.push_str(word);
                    for part in word.split(|c: char| !c.is_alphabetic()).filter(|part| !part.is_empty()) {
                        if !self.supports_word(part, std::mem::take(&mut opens_sentence)) {
                            return false;
                        }
                    }
                }
                figures.push(' ');
            }
            let is_title = listed(&words(piece).concat(), |language| &language.capitalised) && piece.len() <= 4;
            opens_sentence = piece.ends_with(['.', '!', '?', ':']) && !is_title;
        }
        runs(&figures).iter().all(|run| self.supports_run(run))
    }

    fn supports_word(&self, word: &str, opens_sentence: bool) -> bool {
        let folded = words(word).concat();
        if self.contains(&folded) || listed(&folded, |language| &language.capitalised) {
            return true;
        }
        if !listed(&folded, |language| &language.ambiguous) {
            if let Some(number) = number(&folded) {
                return self.numbers.contains(&number.to_string());
            }
            if listed(&folded, |language| &language.weekdays) {
                return false;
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

    /// Whether a run of digit groups is in the call. Two groups may be two numbers, as in "2026 14:30", but more than
    /// two are read as one number.
    fn supports_run(&self, run: &str) -> bool {
        let known = |number: &str| self.numbers.contains(&canonical(number));
        known(run)
            || run.split_once(' ').is_some_and(|(first, second)| !second.contains(' ') && known(first) && known(second))
    }

    fn contains(&self, letters: &str) -> bool {
        let is_whole =
            |start: usize| self.boundaries.contains(&start) && self.boundaries.contains(&(start + letters.len()));
        letters.is_empty() || self.letters.match_indices(letters).any(|(start, _)| is_whole(start))
    }

    fn add(&mut self, text: &str) {
        for word in words(text) {
            self.numbers.extend(number(&word).map(|number| number.to_string()));
            self.months.extend(month(&word));
            self.boundaries.extend([self.letters.len(), self.letters.len() + word.len()]);
            self.letters.push_str(&word);
        }
        self.letters.push('|');
        // A date, a time or an amount is also recorded by itself, without any number next to it.
        let apart = text.split_whitespace().flat_map(runs).filter(|run| run.contains(['-', '/', ':', 'h', '.', ',']));
        for run in runs(text).into_iter().chain(apart) {
            self.numbers.insert(canonical(&run));
            let groups: Vec<_> = run.split(|c: char| !c.is_ascii_digit()).collect();
            if let [year, month, day] = groups[..]
                && (year.len(), month.len(), day.len()) == (4, 2, 2)
            {
                self.months.extend(month.parse::<usize>());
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

/// The words of a text, in lower case and without accents.
fn words(text: &str) -> Vec<String> {
    let folded: String = text.nfkd().filter(|c| !is_combining_mark(*c)).flat_map(char::to_lowercase).collect();
    folded.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).map(str::to_owned).collect()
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
    let mut characters = text.nfkc().peekable();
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
