//! Dictated strings of digits and letters: "zéro six, douze", "B as in boy, double seven", "52, euh non, 53".

use std::ops::Range;

use super::{Gap, Line, Shape, Tag, letter_at, readings};

/// A run stops here, far beyond any real code, so that the work on one stays bounded.
const GROUPS_MAX: usize = 64;
/// How many groupings of the number words are weighed at once.
const READINGS_MAX: usize = 48;
/// The cost of one number in a reading, so the reading with the fewest wins.
const NUMBER_COST: u32 = 2;
/// The added cost of cutting at a hyphen.
const ODD_COST: u32 = 3;
/// The most characters in a remark such as "un neuf".
const REMARK_CHARS_MAX: usize = 3;

/// What a run may hold.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Digits,
    /// Digits, and what are clearly letters.
    Code,
    /// Also what are letters only because a code is expected: "alpha", "ab".
    ExpectedCode,
}

/// Characters dictated in one go.
#[derive(Debug, Clone)]
pub struct Run {
    /// Digits and capitals, with each number read as far as it goes.
    pub text: String,
    pub span: Range<usize>,
    /// The numbers and letters, as they were said.
    pub groups: Vec<Group>,
    /// Alternative texts, for when the speaker corrected themselves in the middle of the run.
    restarts: Vec<String>,
    /// What was said before and after a correction whose place is only a guess. Otherwise it is empty.
    pub hearings: Vec<Run>,
}

#[derive(Debug, Clone)]
pub struct Group {
    pub span: Range<usize>,
    pub text: String,
    kind: GroupKind,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum GroupKind {
    /// One number, which could be grouped otherwise.
    Number,
    Fixed,
    /// A character only when other characters surround it: "a", "oh".
    Doubtful,
}

impl Run {
    /// The runs of a line, among the tokens that are `free`.
    pub fn all(line: &Line<'_>, mode: Mode, free: &dyn Fn(usize) -> bool) -> Vec<Self> {
        let mut runs = Vec::new();
        let mut at = 0;
        while let Some(start) = (at..line.len()).find(|&start| may_open(line, start, mode)) {
            let (run, end) = Self::read_to(line, start, mode, free);
            at = end.max(start + 1);
            runs.extend(run);
        }
        runs
    }

    /// The run that starts at this token, or just after it if the token is a word after all.
    pub fn read(line: &Line<'_>, start: usize, mode: Mode) -> Option<Self> {
        Self::read_to(line, start, mode, &|_| true).0
    }

    fn read_to(line: &Line<'_>, start: usize, mode: Mode, free: &dyn Fn(usize) -> bool) -> (Option<Self>, usize) {
        let (mut groups, mut end) = groups_from(line, start, mode, free);
        let (mut restarts, mut hearings) = (Vec::new(), Vec::new());
        while !groups.is_empty() && restarts.len() < GROUPS_MAX {
            let marker = line.skip_all(end, &[Tag::Filler]);
            let resumed = line.skip_all(marker, &[Tag::Filler, Tag::Correction, Tag::No]);
            if resumed == marker {
                break;
            }
            let (retold, retold_end) = groups_from(line, line.skip_all(resumed, &[Tag::Lead, Tag::Filler]), mode, free);
            if let Some(value) = without_remark(&joined(&groups), &joined(&retold)) {
                groups = vec![Group { span: start..retold_end, text: value.to_owned(), kind: GroupKind::Fixed }];
                end = retold_end;
                continue;
            }
            let (again, again_end) = groups_from(line, resumed, mode, free);
            if again.is_empty() || line.is(again_end, Tag::Not) || line.is(again_end, Tag::Position) {
                break;
            }
            let tail = joined(&again);
            restarts.extend((0..groups.len()).rev().map(|cut| joined(groups.get(..cut).unwrap_or_default()) + &tail));
            let point = restart_point(&groups, &again);
            if point.is_none() {
                hearings = [&groups, &again].into_iter().filter_map(|groups| Self::of(groups.clone())).collect();
            }
            groups.truncate(point.unwrap_or(groups.len() - 1));
            groups.extend(again);
            end = again_end;
        }
        let run = Self::of(groups).map(|run| {
            let span = if restarts.is_empty() { run.span } else { start..run.span.end };
            Self { span, restarts, hearings, ..run }
        });
        (run, end)
    }

    fn of(groups: Vec<Group>) -> Option<Self> {
        let span = groups.first()?.span.start..groups.last()?.span.end;
        Some(Self { text: joined(&groups), span, groups, restarts: Vec::new(), hearings: Vec::new() })
    }

    /// The run made of some of these groups.
    pub fn part(&self, groups: Range<usize>) -> Option<Self> {
        Self::of(self.groups.get(groups)?.to_vec())
    }

    /// The runs on either side of its one pause, if both are long enough to be values.
    pub fn halves(&self, line: &Line<'_>) -> Option<[Self; 2]> {
        let mut pauses =
            self.groups.iter().enumerate().skip(1).filter(|(_, group)| line.gap(group.span.start).is_break());
        let (cut, _) = pauses.next().filter(|_| pauses.next().is_none())?;
        Some([self.part(0..cut)?, self.part(cut..self.groups.len())?])
            .filter(|both| both.iter().all(|run| run.text.len() >= 4))
    }

    pub fn digit_count(&self) -> usize {
        self.text.bytes().filter(u8::is_ascii_digit).count()
    }

    pub fn is_digits(&self) -> bool {
        self.digit_count() == self.text.len()
    }

    /// The result of `accept` for the likeliest reading that it accepts, and whether another reading ties with it.
    pub fn fit<T: PartialEq>(&self, line: &Line<'_>, accept: impl Fn(&str) -> Option<T>) -> Option<(T, bool)> {
        // Only a number word that could begin the next number makes two readings equally likely.
        let contested = self.groups.iter().any(|group| {
            group.kind == GroupKind::Number && group.span.len() > 1 && {
                let last = group.span.end - 1;
                line.skip(last, Tag::Score) > last + 1 || line.skip(last, Tag::Unit) > last + 1
            }
        });
        if !contested && let Some(value) = accept(&self.text) {
            return Some((value, false));
        }
        let mut taken = self.readings(line).into_iter().filter_map(|(cost, text)| Some((cost, accept(&text)?)));
        match taken.next() {
            Some((cost, value)) => {
                let tied = taken.take_while(|other| other.0 == cost).any(|other| other.1 != value);
                Some((value, tied))
            }
            None => self.restarts.iter().find_map(|text| accept(text)).map(|value| (value, false)),
        }
    }

    /// The ways to group the numbers, cheapest first.
    fn readings(&self, line: &Line<'_>) -> Vec<(u32, String)> {
        let mut all = vec![(0, String::new())];
        let adjacent =
            |a: &Group, b: &Group| a.kind == GroupKind::Number && b.kind == a.kind && a.span.end == b.span.start;
        for stretch in self.groups.chunk_by(adjacent) {
            match stretch {
                [first, ..] if first.kind == GroupKind::Number => {
                    all = regroup(line, first.span.start..stretch.last().unwrap_or(first).span.end, all);
                }
                _ => all.iter_mut().for_each(|(_, text)| text.push_str(&joined(stretch))),
            }
        }
        all
    }
}

/// A cheap test that rules out the tokens for which [`group_at`] would return `None`.
fn may_open(line: &Line<'_>, at: usize, mode: Mode) -> bool {
    let may_be_letters = || {
        line.is(at, Tag::Alphabet)
            || line.shape(at) == Shape::Upper
            || line.gap(at + 1).is_tight()
            || line.word(at).len() <= if mode == Mode::ExpectedCode { 3 } else { 1 }
    };
    line.number_over(at).is_some()
        || line.is_any(at, &[Tag::Spelled, Tag::Oh, Tag::Repeat])
        || (mode != Mode::Digits && (line.gap(at) == Gap::Glued || may_be_letters()))
}

fn joined(groups: &[Group]) -> String {
    groups.iter().map(|group| group.text.as_str()).collect()
}

/// Extends each of `heads` by every way to read these tokens as numbers.
fn regroup(line: &Line<'_>, span: Range<usize>, heads: Vec<(u32, String)>) -> Vec<(u32, String)> {
    let mut reaching = vec![Vec::new(); span.len()];
    reaching.insert(0, heads);
    for at in span.clone() {
        let heads = cheapest(reaching.get_mut(at - span.start).map(std::mem::take).unwrap_or_default());
        let mut steps = Vec::new();
        readings(line, at, &mut |number| {
            let mut digits = String::new();
            number.push_digits(line, &mut digits);
            let cuts_hyphen = !number.written && line.gap(number.end) == Gap::Hyphen && line.is_word(number.end);
            // "Huit cent douze" is more likely 800 then 12 than 8 then 112.
            let cuts_hundred = line.is(number.end, Tag::Hundred) && number.value < 10;
            steps.push((
                number.end,
                digits,
                NUMBER_COST + u32::from(cuts_hundred) + if cuts_hyphen { ODD_COST } else { 0 },
            ));
        });
        steps.extend(written_apart(line, at).into_iter().map(|(end, digits)| (end, digits, 3 * NUMBER_COST + 1)));
        // The longest number goes first, so that it wins a tie.
        for (end, digits, cost) in steps {
            if let Some(next) = reaching.get_mut(end - span.start) {
                next.splice(0..0, heads.iter().map(|(so_far, text)| (so_far + cost, format!("{text}{digits}"))));
            }
        }
    }
    cheapest(reaching.pop().unwrap_or_default())
}

/// The numbers that a recogniser wrote word by word: 21 as "20 1", 70 as "60-10", 92 as "4-20-12", 13008 as "13 000 8".
fn written_apart(line: &Line<'_>, at: usize) -> Vec<(usize, String)> {
    let (Some(first), Some(second)) = (line.number(at).filter(|first| first.written), line.number(at + 1)) else {
        return Vec::new();
    };
    let zeros = line.word(at).bytes().rev().take_while(|&digit| digit == b'0').count();
    let counts_in_twenties = line.language.rules.counts_in_twenties;
    let mut sums = Vec::new();
    if counts_in_twenties && (first.value, second.value) == (4, 20) {
        sums.push((second.end, 80));
        sums.extend(
            line.number(second.end)
                .filter(|third| (1..20).contains(&third.value))
                .map(|third| (third.end, 80 + third.value)),
        );
    } else if second.value > 0 && first.width > second.width && zeros >= second.width {
        sums.push((second.end, first.value.saturating_add(second.value)));
    } else if counts_in_twenties && matches!(first.value, 60 | 80) && (10..20).contains(&second.value) {
        sums.push((second.end, first.value + second.value));
    }
    sums.into_iter().map(|(end, sum)| (end, format!("{sum:0width$}", width = first.width.min(GROUPS_MAX)))).collect()
}

fn cheapest(mut readings: Vec<(u32, String)>) -> Vec<(u32, String)> {
    readings.sort_by_key(|&(cost, _)| cost);
    let cost_max = readings.first().map_or(0, |(cost, _)| cost + 4 * NUMBER_COST);
    readings.retain(|&(cost, _)| cost <= cost_max);
    readings.truncate(READINGS_MAX);
    readings
}

/// How many groups are kept when the speaker corrects themselves and continues with `again`, if the words show it.
fn restart_point(groups: &[Group], again: &[Group]) -> Option<usize> {
    let tail = &joined(again);
    let likeness = |cut: usize| {
        let dropped = joined(groups.get(cut..).unwrap_or_default());
        let same = dropped.bytes().zip(tail.bytes()).filter(|(a, b)| a == b).count();
        (dropped.len() <= tail.len()).then(|| 3 * same as isize - dropped.len() as isize)
    };
    let best = (0..groups.len()).filter_map(|cut| Some((likeness(cut)?, cut))).max();
    match best {
        Some((likeness, cut)) if likeness > 0 => Some(cut),
        _ if tail.len() >= joined(groups).len() && groups.len() > 2 => Some(0),
        _ => {
            let (last, rest) = groups.split_last()?;
            let is_alike = |text: &str| text.len() == last.text.len();
            let replaces_last = is_alike(tail) || (last.text.len() > 1 && is_alike(&again.first()?.text));
            (replaces_last || rest.is_empty() && tail.len() > last.text.len()).then_some(rest.len())
        }
    }
}

/// The groups said from this token on, and the position after them.
fn groups_from(line: &Line<'_>, start: usize, mode: Mode, free: &dyn Fn(usize) -> bool) -> (Vec<Group>, usize) {
    let mut groups: Vec<Group> = Vec::new();
    let mut at = start;
    while groups.len() < GROUPS_MAX && free(at) {
        let Some(group) = group_at(line, at, mode, !groups.is_empty()) else { break };
        // In "HAT136 (JFK)" the code was written whole, and a word in capitals follows it.
        let follows_whole_code =
            line.gap(at).is_break() && groups.last().is_some_and(|last| line.gap(last.span.start) == Gap::Glued);
        if follows_whole_code
            && line.is_word(at)
            && group.kind == GroupKind::Fixed
            && line.word(at).len() > 2
            && group.text.len() > 2
        {
            break;
        }
        at = group.span.end;
        groups.push(group);
        let separator = line.hit(at, Tag::Symbol).filter(|hit| hit.value != "@" && hit.value != "+");
        if letter_at(line, at).is_none() {
            at = line.skip_all(separator.map_or(at, |hit| hit.end), &[Tag::Filler, Tag::Aside, Tag::Then]);
        }
    }
    trim(line, &mut groups, mode);
    let end = groups.last().map_or(start, |group| group.span.end);
    drop_restatements(line, &mut groups);
    (groups, end)
}

/// The value in `new`, if that is `old` said again after a remark on the character that was wrong. "C'est un neuf,
/// 12950" reads as 1912950, and after 12850 it means 12950.
pub fn without_remark<'a>(old: &str, new: &'a str) -> Option<&'a str> {
    let (remark, value) = new.split_at_checked(new.len().checked_sub(old.len())?)?;
    let changes: Vec<(char, char)> = old.chars().zip(value.chars()).filter(|(old, new)| old != new).collect();
    let is_remarked = changes.iter().any(|&(old, new)| remark.contains([old, new]));
    (is_remarked && remark.len() <= REMARK_CHARS_MAX && 4 * changes.len() <= old.len()).then_some(value)
}

/// Drops the characters that are said again in other words: "H B, H comme Henri, B comme Bernard", or
/// "31542, three one five four two".
fn drop_restatements(line: &Line<'_>, groups: &mut Vec<Group>) {
    let is_letters = |group: &Group| group.text.bytes().all(|byte| byte.is_ascii_alphabetic());
    let is_explained = |group: &Group| {
        is_letters(group)
            && (line.within(group.span.start, &[Tag::Alphabet]) || line.has_in(group.span.clone(), Tag::AsIn))
    };
    if groups.len() < 2 {
        return;
    }
    let mut kept: Vec<Group> = Vec::new();
    for stretch in groups.chunk_by(|a, b| is_explained(a) == is_explained(b)) {
        let letters = joined(stretch);
        let is_last = stretch.last().map(|group| group.span.end) == groups.last().map(|group| group.span.end);
        let plain: String = kept.iter().filter(|group| !is_explained(group)).map(|group| group.text.as_str()).collect();
        // One letter may really come twice, unless a pause sets its explanation apart.
        let is_clear = letters.len() > 1 || stretch.iter().all(|group| line.gap(group.span.start).is_break());
        let is_said = plain.ends_with(&letters) || (is_last && letters.len() > 1 && plain.contains(&letters));
        match kept.last_mut().filter(|_| stretch.iter().all(is_explained) && is_clear && is_said) {
            Some(last) => {
                (last.kind, last.span.end) = (GroupKind::Fixed, stretch.last().map_or(0, |group| group.span.end))
            }
            None => kept.extend_from_slice(stretch),
        }
    }
    let is_restated_from = |&cut: &usize| {
        let (first, second) = kept.split_at(cut);
        let chars = |groups: &[Group]| groups.iter().map(|group| group.text.len()).sum::<usize>();
        let is_reworded = first.len() != second.len() || first.iter().any(is_letters);
        chars(first) == chars(second) && chars(first) >= 5 && is_reworded && joined(first) == joined(second)
    };
    if let Some(cut) = (1..kept.len()).find(is_restated_from) {
        let end = kept.drain(cut..).next_back().map_or(0, |last| last.span.end);
        kept.last_mut().into_iter().for_each(|last| (last.kind, last.span.end) = (GroupKind::Fixed, end));
    }
    *groups = kept;
}

fn group_at(line: &Line<'_>, at: usize, mode: Mode, inside: bool) -> Option<Group> {
    if line.within(at, &[Tag::Idiom]) {
        return None;
    }
    let repeat = line.hit(at, Tag::Repeat).filter(|_| !line.is(at, Tag::Spelled));
    let repeat = repeat.map(|hit| (hit.number.unsigned_abs() as usize, hit.end)).or_else(|| {
        let count = line.number(at).filter(|count| count.small(2..=6).is_some())?;
        Some((count.value as usize, line.hit(count.end, Tag::Times)?.end))
    });
    if let Some((count, next)) = repeat
        && let Some(group) = single_at(line, next, mode, true).filter(|group| group.text.len() <= 2)
    {
        return Some(Group { span: at..group.span.end, text: group.text.repeat(count), kind: GroupKind::Fixed });
    }
    single_at(line, at, mode, inside)
}

fn single_at(line: &Line<'_>, at: usize, mode: Mode, inside: bool) -> Option<Group> {
    let group = |end, text: &str, kind| Some(Group { span: at..end, text: text.to_ascii_uppercase(), kind });
    if let Some(hit) = line.hit(at, Tag::Spelled).filter(|hit| hit.value.starts_with('0')) {
        return group(hit.end, hit.value, GroupKind::Fixed);
    }
    if let Some(number) = line.number(at) {
        let mut text = String::new();
        if number.ordinal && number.written && inside {
            return group(at + 1, line.word(at), GroupKind::Fixed);
        }
        number.push_digits(line, &mut text);
        return (!number.ordinal).then_some(Group { span: at..number.end, text, kind: GroupKind::Number });
    }
    let word = line.word(at);
    if line.is(at, Tag::Oh) && (word.len() > 1 || mode == Mode::Digits) && line.gap(at + 1) != Gap::Apostrophe {
        return group(at + 1, "0", GroupKind::Doubtful);
    }
    if mode == Mode::Digits || !line.is_word(at) || !word.is_ascii() {
        return None;
    }
    let expected = mode == Mode::ExpectedCode;
    let glued = [at, at + 1].iter().any(|&side| line.gap(side) == Gap::Glued)
        && (line.shape(at + 1) == Shape::Digits || inside);
    if let Some(letter) = letter_at(line, at) {
        let in_alphabet = word.len() > 1 && letter.doubtful;
        if in_alphabet && !expected && !line.is(letter.end, Tag::Alphabet) && !line.follows(at, Tag::Alphabet) {
            return None;
        }
        let kind = if letter.doubtful && !glued && !in_alphabet { GroupKind::Doubtful } else { GroupKind::Fixed };
        return group(letter.end, letter.letter.encode_utf8(&mut [0; 4]), kind);
    }
    let is_hyphened = line.gap(at + 1) == Gap::Hyphen && line.shape(at + 1) == Shape::Digits;
    let is_talk = line.is_any(at, &[Tag::Field, Tag::Reference, Tag::Card, Tag::Secret, Tag::Yes]);
    let is_letters = match line.shape(at) {
        _ if glued => word.len() <= 12 && !line.is(at, Tag::Reference),
        Shape::Upper => word.len() <= 6 && (!is_talk || is_hyphened || (inside && line.gap(at) == Gap::Hyphen)),
        _ if is_hyphened => expected && word.len() <= 5 && !line.is(at, Tag::Stop),
        _ => expected && word.len() <= 3 && !line.is_ordinary(at),
    };
    if is_letters && line.gap(at + 1) != Gap::Apostrophe { group(at + 1, word, GroupKind::Fixed) } else { None }
}

/// Drops the first and last groups if they are words of the surrounding sentence.
fn trim(line: &Line<'_>, groups: &mut Vec<Group>, mode: Mode) {
    while groups.last().is_some_and(|last| opens_what_follows(line, last, groups.len() == 1)) {
        groups.pop();
    }
    while matches!(groups.as_slice(), [first, second, ..] if ends_what_precedes(line, first, second, mode)) {
        groups.remove(0);
    }
    if matches!(groups.as_slice(), [only] if only.kind == GroupKind::Doubtful) {
        groups.clear();
    }
}

/// Whether the last group is the "3" of "3 fois", the "un" of "un portable" or the "I" of "I think".
fn opens_what_follows(line: &Line<'_>, last: &Group, is_alone: bool) -> bool {
    let Range { start, end } = last.span;
    if line.gap(end).is_break() {
        return false;
    }
    let has_unit = line.is_any(end, &[Tag::Measure, Tag::Currency, Tag::Period, Tag::Times, Tag::Cent]);
    if has_unit && last.kind == GroupKind::Number && last.text.len() <= 4 && (is_alone || line.gap(start) != Gap::Glued)
    {
        return true;
    }
    let stands_apart = is_alone || line.gap(start).is_break();
    let is_closed = !is_alone && line.is_any(end, &[Tag::Courtesy, Tag::Position, Tag::Lead, Tag::And]);
    let is_word = match last.kind {
        GroupKind::Doubtful => stands_apart || (last.text != "0" && !is_closed),
        _ if last.span.len() == 1 && line.is(start, Tag::Article) => {
            !is_closed && (stands_apart || line.number_before(start).is_some_and(|number| number.written))
        }
        _ => false,
    };
    is_word && line.is_word(end)
}

/// "Oh, 12", "it's a 12" and "par un P" begin at their second group; "oh one" and "a b 12" do not.
fn ends_what_precedes(line: &Line<'_>, first: &Group, second: &Group, mode: Mode) -> bool {
    let start = first.span.start;
    let before_letter = second.kind == GroupKind::Fixed && second.text.len() == 1;
    let announces = line.follows(start, Tag::Position) || line.follows(start.wrapping_sub(1), Tag::Position);
    match (first.kind, first.text.as_str()) {
        (GroupKind::Doubtful, "0") => line.gap(second.span.start).is_break() && second.text.len() > 1,
        (GroupKind::Doubtful, letter) => {
            !(before_letter || (mode == Mode::ExpectedCode && start == 0 && letter == "A"))
        }
        (GroupKind::Number, "1") => line.is(start, Tag::Article) && before_letter && announces,
        (_, text) => announces && text == second.text && line.gap(second.span.start).is_break(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::speech::languages;

    #[test]
    fn no_group_starts_at_a_token_that_is_ruled_out() {
        for (code, calls) in [("en", include_str!("../tests/en.txt")), ("fr", include_str!("../tests/fr.txt"))] {
            let line = Line::new(calls, languages::of(code));
            for mode in [Mode::Digits, Mode::Code, Mode::ExpectedCode] {
                for at in (0..line.len()).filter(|&at| !may_open(&line, at, mode)) {
                    assert!(group_at(&line, at, mode, false).is_none(), "{mode:?}: {}", line.said(at..at + 3));
                }
            }
        }
    }
}
