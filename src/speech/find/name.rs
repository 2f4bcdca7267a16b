//! Names: the caller's own, and those of the people whom the call mentions.

use std::ops::Range;

use super::{Candidate, Scan};
use crate::speech::words::{Gap, Hint, Line, Shape, Spelling, Tag, fold};
use crate::speech::{Kind, Speaker};

const WORDS_MAX: usize = 4;

/// How much the words before a name say that it is one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Trust {
    /// Nothing does, so it must start with a known first name.
    None,
    /// "C'est", "ma fille": it must look like a name.
    Some,
    /// "Je m'appelle", "Monsieur": any word but a function word will do.
    Full,
}

pub fn find(scan: &mut Scan<'_>) {
    let line = scan.line;
    let asked = scan.asked(Kind::Name).or(scan.asked(Kind::Person)).filter(|_| scan.context.speaker == Speaker::Caller);
    let is_spelling = scan.context.spelling
        && asked.is_some()
        && (0..line.len()).filter(|&at| line.word(at).len() <= 2 || line.is(at, Tag::Alphabet)).count() * 2
            > line.len();
    let mut at = if is_spelling { line.len() } else { 0 };
    while at < line.len() {
        match scan.is_free(at).then(|| announced(scan, at)).flatten() {
            Some(name) => {
                at = name.span.end.max(at + 1);
                add(scan, name);
            }
            None => at += 1,
        }
    }
    if let Some(want) = asked.filter(|want| !scan.has(want.kind)) {
        // A name that nothing else explained is the answer.
        let unexplained = scan.found.iter().position(|c| c.kind == Kind::Person && c.label.is_none());
        let answer =
            unexplained.map(|nth| scan.found.remove(nth)).or_else(|| bare_answer(scan).filter(|_| !is_spelling));
        if let Some(name) = answer.or_else(|| spelled_answer(scan)) {
            add(scan, Candidate { kind: want.kind, label: want.label.clone(), ..name });
        }
    }
}

/// Adds a name, as the spellings and corrections after it leave it.
fn add(scan: &mut Scan<'_>, mut name: Candidate) {
    let line = scan.line;
    let mut at = name.span.end;
    while at < (name.span.end + 8).min(line.len()) && (scan.is_free(at) || line.is_word(at)) {
        let marker = line.skip_all(at, &[Tag::Correction, Tag::No, Tag::Filler]);
        let corrected = (line.has_in(at..marker, Tag::Correction) || line.has_in(at..marker, Tag::No))
            .then(|| words(scan, line.skip_all(marker, &[Tag::Lead, Tag::Title]), Trust::Some))
            .flatten();
        let end = if let Some(hint) = Hint::read(line, at) {
            match respell_by_hint(&name.value, &hint) {
                Some(value) => name.value = value,
                None => name.uncertain = true,
            }
            hint.end
        } else if let Some(spelling) =
            Spelling::read(line, at, false).filter(|s| s.noise * 2 < s.text.len() && scan.all_free(s.start..s.end))
        {
            name.value = respell(&name.value, &spelling.text);
            spelling.end
        } else if let Some(span) = corrected {
            let again = written(line, span.clone());
            name.value = if again.contains(' ') { again } else { replace_closest(&name.value, &again) };
            span.end
        } else if line.is_any(at, &[Tag::Role, Tag::Title, Tag::Field])
            && !line.is(at, Tag::Aside)
            && line.hit(at, Tag::Field).is_none_or(|f| !f.value.starts_with("name"))
        {
            break;
        } else {
            at += 1;
            continue;
        };
        (at, name.span.end) = (end, end);
    }
    scan.add(name);
}

/// The name that starts at this token or that it announces.
fn announced(scan: &Scan<'_>, at: usize) -> Option<Candidate> {
    let line = scan.line;
    let by_caller = scan.context.speaker == Speaker::Caller;
    let asked = scan.asked(Kind::Name).is_some() && by_caller && !scan.has(Kind::Name);
    let name = |kind, span: Range<usize>| Candidate::new(kind, written(line, span.clone()), span);
    if let Some(role) = line.hit(at, Tag::Role).filter(|_| !line.is(at, Tag::Title)) {
        let named = line.skip_all(role.end, &[Tag::Named, Tag::Is, Tag::Filler]);
        let start = line.skip_all(named, &[Tag::Title]);
        let trust = if start > named || line.has_in(role.end..named, Tag::Named) { Trust::Full } else { Trust::Some };
        let span = words(scan, start, trust).filter(|span| {
            line.gap(role.end) != Gap::Sentence && (trust == Trust::Full || is_evident(line, span, true))
        })?;
        return Some(name(Kind::Person, span).labelled(Some(role.value.to_owned())));
    }
    if let Some(intro) = line.hit(at, Tag::Intro).filter(|_| by_caller)
        && let Some(own) = introduced(scan, intro.value, at, intro.end, asked)
    {
        return Some(own);
    }
    let title = line.hit(at, Tag::Title).filter(|_| {
        line.word(at).len() > 1
            || (line.shape(at) == Shape::Upper && line.is_proper(at + 1) && line.before(at + 1) == ". ")
    });
    let named = line.hit(at, Tag::Named);
    let span = match title.or(named) {
        Some(hit) if !line.gap(hit.end).is_break() => {
            words(scan, line.skip_all(hit.end, &[Tag::Title]), if title.is_some() { Trust::Full } else { Trust::Some })
                .filter(|span| {
                    if title.is_some() {
                        !line.is_ordinary(span.start)
                            || line.is_proper(span.start)
                            || asked
                            || line.is_any(span.start, &[Tag::FirstName, Tag::LastName])
                    } else {
                        is_evident(line, span, false)
                    }
                })?
        }
        _ if line.is(at, Tag::FirstName) || line.shape(at) == Shape::Capital && line.has(Tag::Outro) => {
            let trust = if line.is(at, Tag::FirstName) { Trust::None } else { Trust::Some };
            words(scan, at, trust).filter(|span| trust == Trust::None || line.is(span.end, Tag::Outro))?
        }
        _ => return None,
    };
    let role = title.map(|title| title.value).filter(|role| !role.is_empty());
    let greets =
        line.skip_all(0, &[Tag::Courtesy, Tag::Lead, Tag::Yes, Tag::Filler]) >= at || (at..span.start).len() + at == 0;
    let is_own = by_caller
        && (line.is(span.end, Tag::Outro)
            || (scan.context.opening
                && greets
                && !scan.has(Kind::Name)
                && (span.len() > 1 || title.is_some() && line.gap(at).is_break() && at > 0)
                && role.is_none()
                && (scan.closes(span.end) && !line.is(span.end, Tag::Is) && !line.is(span.end, Tag::Tense)
                    || line.is(span.end, Tag::Lead))));
    let is_own = is_own || (asked && title.is_some() && !line.has_in(line.back(at, 4), Tag::Role) && greets);
    if !is_own && title.is_none() && named.is_none() && !is_evident(line, &span, false) {
        return None;
    }
    Some(if is_own {
        name(Kind::Name, span).labelled(asked_part(scan))
    } else {
        name(Kind::Person, span).labelled(role.map(str::to_owned))
    })
}

fn asked_part(scan: &Scan<'_>) -> Option<String> {
    scan.asked(Kind::Name)?.label.clone()
}

/// The name after "je m'appelle", "under the name" or "c'est".
fn introduced(scan: &Scan<'_>, sort: &str, intro: usize, end: usize, asked: bool) -> Option<Candidate> {
    let line = scan.line;
    let after_fillers = line.skip_all(
        end,
        if sort == "weak" || sort == "self" { &[Tag::Filler] } else { &[Tag::Filler, Tag::Is, Tag::Lead] },
    );
    let start = line.skip_all(after_fillers, &[Tag::Title]);
    let titled = start > after_fillers;
    let is_sure = matches!(sort, "sure" | "first" | "last");
    let span = words(scan, start, if is_sure || titled { Trust::Full } else { Trust::Some })?;
    let about_other = line.has_in(line.back(intro, 3), Tag::Role) && !is_sure && sort != "self"
        || line.hit(after_fillers, Tag::Title).is_some_and(|title| !title.value.is_empty() && sort == "weak" && !asked);
    let is_own = match sort {
        _ if about_other => false,
        _ if is_sure => {
            !line.is_ordinary(span.start)
                || is_evident(line, &span, true)
                || scan.closes(span.end) && !line.is(span.start, Tag::Problem) && !line.is(span.start, Tag::Common)
        }
        "booking" => {
            titled
                || asked
                || is_evident(line, &span, true)
                || span.len() == 2 && span.clone().all(|at| !line.is_ordinary(at))
        }
        "self" => {
            asked && !line.is_ordinary(span.start)
                || titled && (!line.is_ordinary(span.start) || line.is_proper(span.start))
                || is_evident(line, &span, false)
                || span.len() > 1 && span.clone().all(|at| line.is_proper(at) && !line.is_ordinary(at))
        }
        _ => {
            let is_subject = line.hit(span.end, Tag::Clause).is_some_and(|clause| clause.value == "relative")
                && !line.is(span.end, Tag::Outro);
            let looks_so = titled
                || is_evident(line, &span, false)
                || (span.len() > 1
                    && span.clone().all(|at| line.is_proper(at) && !line.is_ordinary(at))
                    && line.skip_all(0, &[Tag::Courtesy, Tag::Yes, Tag::Filler]) >= intro
                    && intro > 0);
            let answers_another = !asked && !scan.context.wants.is_empty();
            !is_subject
                && !answers_another
                && !scan.has(Kind::Name)
                && (asked && (looks_so || !line.is_ordinary(span.start)) || looks_so && scan.context.opening)
        }
    };
    let part = matches!(sort, "first" | "last").then(|| sort.to_owned()).or_else(|| asked_part(scan));
    is_own.then(|| Candidate::new(Kind::Name, written(line, span.clone()), span).labelled(part))
}

/// Whether these words are a name by their look alone. A capital is enough where a name is `likely`.
fn is_evident(line: &Line<'_>, span: &Range<usize>, likely: bool) -> bool {
    let first = span.start;
    let is_known = line.is(first, Tag::FirstName)
        && (!line.is_ordinary(first) || (line.is_proper(first) && (likely || span.len() > 1)));
    let is_place = line.is(span.end, Tag::StreetAfter) && line.is_proper(span.end)
        || line.follows(first, Tag::InTown) && !likely && span.len() == 1 && line.language.twelve_hour_clock;
    !is_place && (is_known || (likely && line.is_proper(first)))
}

/// The words of the name that starts here.
fn words(scan: &Scan<'_>, start: usize, trust: Trust) -> Option<Range<usize>> {
    let line = scan.line;
    let (mut at, mut end, mut count) = (start, start, 0);
    let is_cased = line.shape(start) == Shape::Capital && line.gap(start) != Gap::Sentence;
    while scan.is_free(at)
        && line.is_word(at)
        && (at == start || !line.gap(at).is_break())
        && at < start + 2 * WORDS_MAX
    {
        let is_linked = at > start
            && line.gap(at).is_tight()
            && (line.gap(at) == Gap::Hyphen || end < at || line.word(at).len() > 2);
        let is_known = line.is_any(at, &[Tag::FirstName, Tag::LastName]);
        let is_function = line
            .is_any(at, &[Tag::Stop, Tag::Title, Tag::Filler, Tag::Courtesy, Tag::Yes, Tag::No, Tag::Lead])
            || line.number_over(at).is_some();
        let is_name = match line.shape(at) {
            _ if is_linked => true,
            _ if line.word(at).len() == 1
                || line.gap(at + 1) == Gap::Glued
                || count == WORDS_MAX
                || line.is(at, Tag::Outro) =>
            {
                false
            }
            Shape::Capital if line.gap(at) != Gap::Sentence => {
                is_known || !(is_function || line.is_any(at, &[Tag::Weekday, Tag::Month, Tag::Day]))
            }
            _ if is_function => false,
            Shape::Upper if line.word(at).len() <= 3 && !is_known => false,
            Shape::Lower if is_cased && count > 0 && !is_known => {
                count == 1 && !line.is_ordinary(at) && trust == Trust::Full && scan.closes(at + 1)
            }
            _ if !line.is_ordinary(at) => count < 3,
            _ if is_known => count < 2 && (trust > Trust::None || count > 0 || line.shape(at + 1) == Shape::Capital),
            _ => {
                trust == Trust::Full
                    && (count == 0
                        || (count == 1
                            && at + 1 == line.len()
                            && line.is(start, Tag::FirstName)
                            && line.is(at, Tag::Common)))
            }
        };
        let is_particle =
            line.is(at, Tag::Particle) && (at > start || trust == Trust::Full || line.is_proper(at)) && count < 3;
        if is_name
            && !(is_particle && line.is_word(at + 1) && !line.gap(at + 1).is_break() && line.shape(at) == Shape::Lower)
        {
            count += usize::from(!is_linked || end < at);
            end = at + 1;
        } else if !is_particle
            || (is_cased && line.shape(at + 1) == Shape::Lower && !line.is(at + 1, Tag::Particle))
            || (count >= 2 && line.shape(at) == Shape::Lower)
        {
            break;
        }
        at += 1;
    }
    (end > start).then_some(start..end)
}

/// The answer to "your name?", when nothing announces it.
fn bare_answer(scan: &Scan<'_>) -> Option<Candidate> {
    let line = scan.line;
    let empty = [
        Tag::Lead,
        Tag::Filler,
        Tag::Yes,
        Tag::No,
        Tag::Courtesy,
        Tag::Title,
        Tag::Intro,
        Tag::Correction,
        Tag::Field,
        Tag::Is,
    ];
    let first = (0..line.len()).find(|&at| {
        scan.is_free(at)
            && (!line.within(at, &empty) || line.is(at, Tag::FirstName) && line.shape(at + 1) == Shape::Capital)
    })?;
    let is_all = |end: usize| {
        scan.closes(end) && !line.is_any(end, &[Tag::Negation]) || !scan.is_free(end) || line.word(end).len() == 1
    };
    let at_start = words(scan, first, Trust::Full).filter(|span| {
        let looks_so = span
            .clone()
            .any(|at| !line.is_ordinary(at) || line.is_proper(at) || line.is_any(at, &[Tag::FirstName, Tag::LastName]));
        let is_alone =
            line.skip_all(span.end, &[Tag::Courtesy]) == line.len() || Spelling::read(line, span.end, false).is_some();
        let is_talk = line
            .is_any(first, &[Tag::Hold, Tag::Signal, Tag::Again, Tag::Problem, Tag::Feeling, Tag::Role, Tag::Request]);
        if looks_so {
            is_all(span.end)
                && (is_alone
                    || line.shape(first) == Shape::Capital
                    || line.is(first, Tag::FirstName)
                    || line.len() <= 6
                    || scan.context.wants.len() > 1)
        } else {
            is_alone && !is_talk && !line.is_question(span)
        }
    });
    let capitalised = || {
        (first..line.len())
            .filter(|&at| line.is_proper(at) && !line.is_ordinary(at))
            .find_map(|at| words(scan, at, Trust::Some))
    };
    let span = at_start.or_else(capitalised)?;
    let mut name = Candidate::new(Kind::Name, written(line, span.clone()), span.clone());
    // "Dupont, Marie", "Jacqulyn and Danczak".
    let second = line.skip_all(span.end, &[Tag::And, Tag::Filler, Tag::Field, Tag::Is, Tag::Lead]);
    if let Some(rest) = words(scan, second, Trust::Some).filter(|rest| {
        span.len() == 1
            && scan.closes(rest.end)
            && (line.shape(second) == Shape::Capital || line.is(second, Tag::FirstName))
    }) {
        let rest_text = written(line, rest.clone());
        name.value = if rest_text.contains(&name.value) { rest_text } else { format!("{} {rest_text}", name.value) };
        name.span.end = rest.end;
    }
    Some(name)
}

fn spelled_answer(scan: &Scan<'_>) -> Option<Candidate> {
    let line = scan.line;
    let spelling =
        (0..line.len().min(24)).filter(|&at| scan.is_free(at)).find_map(|at| Spelling::read(line, at, false))?;
    let is_clean = spelling.text.len() >= 2
        && spelling.noise * 2 < spelling.text.len()
        && scan.all_free(spelling.start..spelling.end);
    is_clean.then(|| Candidate::new(Kind::Name, capitalise(&spelling.text), spelling.start..spelling.end))
}

/// The name as it should be written, without the words said twice.
fn written(line: &Line<'_>, span: Range<usize>) -> String {
    let mut text = String::new();
    for at in span.clone().filter(|&at| at == span.start || line.word(at) != line.word(at - 1)) {
        if at > span.start {
            text.push_str(if line.gap(at).is_tight() { line.before(at) } else { " " });
        }
        let said = line.said(at..at + 1);
        match line.shape(at) {
            Shape::Lower if line.hit(at, Tag::Particle).is_some_and(|p| p.value == "small") && at + 1 < span.end => {
                text.push_str(said)
            }
            Shape::Upper => text.push_str(&capitalise(&said.to_lowercase())),
            _ => text.push_str(&capitalise(said)),
        }
    }
    text
}

/// The text with a capital at the start of each word.
pub fn capitalise(text: &str) -> String {
    let mut capitalised = String::with_capacity(text.len());
    for c in text.chars() {
        match capitalised.chars().next_back() {
            None | Some(' ' | '-' | '\'') => capitalised.extend(c.to_uppercase()),
            Some(_) => capitalised.push(c),
        }
    }
    capitalised
}

/// The name with the words that these letters spell written as they say.
pub fn respell(name: &str, spelled: &str) -> String {
    let words: Vec<&str> = name.split(' ').collect();
    let letters = fold(spelled);
    let said = |range: &Range<usize>| words.get(range.clone()).unwrap_or_default().join(" ");
    let ranges = (0..words.len()).flat_map(|start| (start + 1..=words.len()).map(move |end| start..end));
    let scored = ranges.map(|range| (strsim::normalized_levenshtein(&fold(&said(&range)), &letters), range));
    let Some((likeness, range)) = scored.max_by(|a, b| a.0.total_cmp(&b.0)) else { return capitalise(spelled) };
    let old = said(&range);
    let is_partial = words.iter().any(|word| fold(word).starts_with(&letters) && fold(word).len() > letters.len() + 2);
    let adds_marks = spelled.chars().any(|c| !c.is_ascii_alphabetic() && c != ' ');
    if is_partial || (fold(&old) == letters && !adds_marks) {
        return name.to_owned();
    }
    if likeness < 0.25 && words.len() == 1 {
        return format!("{name} {}", capitalise(spelled));
    }
    let mut new = spelled.to_owned();
    // Letters that run over two words are cut where they best match the second.
    if let Some((_, last)) = old.rsplit_once(' ').filter(|_| !spelled.contains([' ', '-'])) {
        let cuts = spelled.char_indices().skip(1).filter_map(|(cut, _)| Some((cut, spelled.split_at_checked(cut)?)));
        let distance = |(head, tail): (&str, &str)| {
            strsim::levenshtein(&fold(tail), &fold(last))
                + strsim::levenshtein(&fold(head), &fold(old.strip_suffix(last).unwrap_or_default()))
        };
        cuts.min_by_key(|&(_, halves)| distance(halves)).into_iter().for_each(|(cut, _)| new.insert(cut, ' '));
    }
    [said(&(0..range.start)), capitalise(&new), said(&(range.end..words.len()))].join(" ").trim().to_owned()
}

/// The name with `word` in place of the word that is most like it.
pub fn replace_closest(name: &str, word: &str) -> String {
    let likeness = |old: &&str| strsim::normalized_levenshtein(&fold(old), &fold(word));
    let closest = name.split(' ').max_by(|a, b| likeness(a).total_cmp(&likeness(b))).unwrap_or(name);
    name.split(' ').map(|old| if old == closest { word } else { old }).collect::<Vec<_>>().join(" ")
}

/// The name as a hint would have it. The hint is about the last word that it can be about.
pub fn respell_by_hint(name: &str, hint: &Hint) -> Option<String> {
    let words: Vec<&str> = name.split(' ').collect();
    let respelled = words.iter().enumerate().rev().filter_map(|(nth, word)| Some((nth, *word, hint.apply(word)?)));
    let (nth, _, new) = respelled.min_by_key(|(_, word, new)| (word.to_lowercase() != *new) != hint.is_removal())?;
    let word = |(at, old): (usize, &&str)| {
        if at == nth && old.to_lowercase() != new { capitalise(&new) } else { (*old).to_owned() }
    };
    Some(words.iter().enumerate().map(word).collect::<Vec<_>>().join(" "))
}
