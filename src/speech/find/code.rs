//! Dictated codes: IBANs, phone numbers and identifiers.

use iban::Iban;

use super::{Candidate, Scan};
use crate::speech::cue::Slot;
use crate::speech::words::{Gap, Mode, Run, Shape, Tag, UNHEARD, label, letter_at};
use crate::speech::{Kind, Speaker, phone};

const IBAN_CHARS: std::ops::RangeInclusive<usize> = 15..=34;
const PHONE_DIGITS: std::ops::RangeInclusive<usize> = 8..=15;
const IDENTIFIER_CHARS_MAX: usize = 40;
/// Further into a message, a short number is part of a story and not the answer.
const ANSWER_REACH: usize = 8;

pub fn find_ibans(scan: &mut Scan<'_>) {
    let line = scan.line;
    if line.numbers.iter().map(|number| number.width).sum::<usize>() < 10 {
        return;
    }
    let runs = Run::all(line, Mode::ExpectedCode, &|at| scan.is_free(at));
    for run in runs.into_iter().filter(|run| run.text.len() + 4 >= *IBAN_CHARS.start()) {
        iban(scan, &run).into_iter().for_each(|iban| scan.add(iban));
    }
}

fn iban(scan: &Scan<'_>, run: &Run) -> Option<Candidate> {
    let checked =
        |text: &str| (IBAN_CHARS.contains(&text.len()) && text.parse::<Iban>().is_ok()).then(|| text.to_owned());
    // A stray word may have joined either end.
    let trimmed =
        [(1, 0), (0, 1), (0, 2), (1, 1)].map(|(head, tail)| run.part(head..run.groups.len().saturating_sub(tail)));
    let mut parts =
        std::iter::once(run).chain(trimmed.iter().flatten()).filter(|part| part.text.starts_with(char::is_alphabetic));
    if let Some(((iban, tied), part)) = parts.find_map(|part| Some((part.fit(scan.line, checked)?, part))) {
        return Some(Candidate::new(Kind::Iban, iban, part.span.clone()).uncertain_if(tied));
    }
    if !scan.expects(run.span.start, Kind::Iban) || run.text.len() > IDENTIFIER_CHARS_MAX {
        return None;
    }
    // Callers leave out the letters of their own country.
    let region = scan.context.setting.locale.region();
    let (value, uncertain) =
        run.fit(scan.line, |text| checked(&format!("{region}{text}"))).unwrap_or((run.text.clone(), true));
    Some(Candidate::new(Kind::Iban, value, run.span.clone()).uncertain_if(uncertain))
}

/// Identifiers that were typed rather than spoken, `mia_li_3668`, which no other form would match.
pub fn find_typed(scan: &mut Scan<'_>) {
    let line = scan.line;
    let mut start = 0;
    for end in (1..=line.len()).filter(|&end| !matches!(line.gap(end), Gap::Underscore | Gap::Glued)) {
        let span = std::mem::replace(&mut start, end)..end;
        let has_underscore = span.clone().skip(1).any(|at| line.gap(at) == Gap::Underscore);
        if has_underscore && span.clone().any(|at| line.shape(at) == Shape::Digits) && scan.all_free(span.clone()) {
            let named = scan.cue(span.start).map(|cue| &cue.slot).or(scan.asked(Kind::Identifier));
            let label = named.filter(|slot| slot.kind == Kind::Identifier).and_then(|slot| slot.label.clone());
            scan.add(Candidate::new(Kind::Identifier, line.said(span.clone()), span).labelled(label));
        }
    }
}

/// Phone numbers and identifiers.
pub fn find(scan: &mut Scan<'_>) {
    let line = scan.line;
    let expected = scan.asked(Kind::Identifier).is_some()
        || scan.cues.0.iter().any(|cue| cue.slot.kind == Kind::Identifier && !cue.is_topic);
    if line.numbers.is_empty() && !expected {
        return;
    }
    let mode = if expected { Mode::ExpectedCode } else { Mode::Code };
    for run in scan.runs(mode) {
        let run = without_cue(scan, run);
        let (slot, is_close) = slot_of(scan, &run);
        let names_identifier = slot.is_some_and(|slot| slot.kind == Kind::Identifier && !slot.vague);
        let found = declared(scan, &run, slot)
            .map(|candidate| vec![candidate])
            .or_else(|| {
                (!names_identifier || !is_close).then(|| phones(scan, &run, slot)).filter(|phones| !phones.is_empty())
            })
            .or_else(|| Some(identifiers(scan, &run, slot, is_close)));
        found.into_iter().flatten().for_each(|candidate| scan.add(candidate));
    }
}

/// Removes a cue that was read as the run's first letters, such as the "n" of "n° 12".
fn without_cue(scan: &Scan<'_>, run: Run) -> Run {
    let cue_groups = run.groups.iter().take_while(|group| {
        scan.line.within(group.span.start, &[Tag::Reference, Tag::Field])
            && scan.line.gap(group.span.end) != Gap::Hyphen
            && scan.line.is_word(group.span.start)
    });
    match cue_groups.count() {
        0 => run,
        count => run.part(count..run.groups.len()).unwrap_or(run),
    }
}

/// The slot that a cue or a question gives the run, and whether the run is where that value is expected.
fn slot_of<'a>(scan: &Scan<'a>, run: &Run) -> (Option<&'a Slot>, bool) {
    let (line, start) = (scan.line, run.span.start);
    let is_code = |slot: &Slot| matches!(slot.kind, Kind::Identifier | Kind::Phone);
    let is_answered = |slot: &Slot| scan.found.iter().any(|found| found.kind == slot.kind && found.label == slot.label);
    let mut asked = scan.context.slots.iter().filter(|slot| is_code(slot));
    let open = asked.clone().find(|slot| !is_answered(slot));
    let asked = open.or_else(|| asked.next_back());
    match scan.cue(start).filter(|cue| is_code(&cue.slot)) {
        // "Le numéro, c'est…" names what the agent asked for.
        Some(cue) if cue.slot.label.is_none() && cue.slot.kind == Kind::Identifier && asked.is_some() => (asked, true),
        Some(cue) if cue.leads_to(line, start) || asked.is_none() => (Some(&cue.slot), cue.leads_to(line, start)),
        _ => (asked, open.is_some()),
    }
}

/// An identifier that fits one of the operator's rules.
fn declared(scan: &Scan<'_>, run: &Run, slot: Option<&Slot>) -> Option<Candidate> {
    let label = slot.and_then(|slot| slot.label.as_deref());
    let is_open = slot.is_none_or(|slot| slot.kind == Kind::Identifier);
    let rules = scan.context.setting.identifiers.iter();
    let (named, others): (Vec<_>, Vec<_>) = rules.partition(|rule| label == Some(rule.label()));
    let unnamed =
        others.iter().filter(|rule| is_open && (rule.is_distinctive() || (slot.is_some() && label.is_none())));
    let fitting =
        named.iter().map(|rule| (rule, true)).chain(unnamed.map(|rule| (rule, false))).find_map(|(rule, cued)| {
            let (value, tied) = run.fit(scan.line, |text| rule.read(text, cued))?;
            Some((rule, value, tied))
        });
    let misfit = || named.first().filter(|_| run.digit_count() >= 4).map(|rule| (rule, run.text.clone(), true));
    let (rule, value, uncertain) = fitting.or_else(misfit)?;
    Some(
        Candidate::new(Kind::Identifier, value, run.span.clone())
            .labelled(Some(rule.label().to_owned()))
            .uncertain_if(uncertain),
    )
}

/// The phone numbers in a run, which may hold two, or one beside some other number.
fn phones(scan: &Scan<'_>, run: &Run, slot: Option<&Slot>) -> Vec<Candidate> {
    let digits = run.digit_count();
    if digits < *PHONE_DIGITS.start() - 2 || digits + 2 < run.text.len() {
        return Vec::new();
    }
    let read = |part: &Run| phone_number(scan, part, slot);
    if let Some(whole) = read(run) {
        return vec![whole];
    }
    // A run is split only where there is evidence for it, or an extra digit would be silently dropped.
    let count = run.groups.len();
    let is_pause = |at| scan.line.gap(at).is_break();
    let has_one_pause = run.groups.iter().skip(1).filter(|group| is_pause(group.span.start)).count() == 1;
    let halves = (1..count).filter(|_| count <= 24).filter_map(|cut| run.part(0..cut).zip(run.part(cut..count)));
    for (head, tail) in halves {
        let ends_in_letters = tail.digit_count() == 0 && !scan.line.gap(tail.span.start).is_tight();
        let is_apart = (has_one_pause && is_pause(tail.span.start)) || ends_in_letters;
        let restarts = tail.text.starts_with(&head.text);
        let may_be_two = head.text.len().min(tail.text.len()) >= *PHONE_DIGITS.start();
        match (is_apart || restarts || may_be_two).then(|| (read(&head), read(&tail))) {
            Some((Some(first), Some(second))) => return vec![first, second],
            Some((None, Some(one))) if restarts || (is_apart && head.is_digits()) => return vec![one],
            Some((Some(one), None)) if is_apart => return vec![one],
            _ => {}
        }
    }
    let attempt = slot.filter(|slot| slot.kind == Kind::Phone && scan.context.speaker == Speaker::Caller);
    let as_said =
        |slot: &Slot| Candidate::new(Kind::Phone, run.text.clone(), run.span.clone()).labelled(slot.label.clone());
    Vec::from_iter(attempt.filter(|_| run.is_digits() && digits <= 16).map(|slot| as_said(slot).uncertain_if(true)))
}

fn phone_number(scan: &Scan<'_>, run: &Run, slot: Option<&Slot>) -> Option<Candidate> {
    let (line, trunk_zero) = (scan.line, scan.conventions.trunk_zero);
    let expected = slot.is_some_and(|slot| slot.kind == Kind::Phone || slot.vague);
    let plus = line.hit_before(run.span.start, Tag::Symbol).filter(|symbol| symbol.value == "+");
    let (e164, tied) = run.fit(line, |text| {
        // A recogniser may write two of the pairs as a time: "06 39 98 12h34".
        let digits = text.replace('O', "0").replace(|c| c == 'H' && expected, "");
        // Without a cue, only its prefix and its grouping distinguish a phone number from another number.
        let dialled = match digits.starts_with('0') {
            _ if !PHONE_DIGITS.contains(&digits.len()) || !digits.bytes().all(|byte| byte.is_ascii_digit()) => {
                return None;
            }
            false if plus.is_some() => format!("+{digits}"),
            true if trunk_zero || expected => digits,
            false if trunk_zero && expected && digits.len() >= 11 => digits,
            false if !trunk_zero && (expected || (run.groups.len() >= 3 && digits.len() >= 10)) => digits,
            _ => return None,
        };
        phone::read(&dialled, scan.context.setting.locale.region())
            .filter(|phone| phone.plausible)
            .map(|phone| phone.e164)
    })?;
    let span = plus.map_or(run.span.start, |plus| plus.start)..run.span.end;
    let owner = line.hits(line.back(span.start, 6), Tag::Role).last().map(|role| role.value.to_owned());
    let label = owner.or_else(|| slot.filter(|slot| slot.kind == Kind::Phone)?.label.clone());
    Some(Candidate::new(Kind::Phone, e164, span).labelled(label).uncertain_if(tied))
}

/// The identifier in a run. Nothing checks it, so after a correction that fits nowhere both hearings are kept.
fn identifiers(scan: &Scan<'_>, run: &Run, slot: Option<&Slot>, is_close: bool) -> Vec<Candidate> {
    let Some(whole) = identifier(scan, run, slot, is_close) else { return Vec::new() };
    let hearing =
        |part: &Run| Candidate { value: part.text.clone(), span: part.span.clone(), uncertain: true, ..whole.clone() };
    if run.hearings.is_empty() { vec![whole] } else { run.hearings.iter().map(hearing).collect() }
}

fn identifier(scan: &Scan<'_>, run: &Run, slot: Option<&Slot>, is_close: bool) -> Option<Candidate> {
    let line = scan.line;
    let slot = slot.filter(|slot| slot.kind == Kind::Identifier);
    let is_identifier = match slot {
        _ if run.text.len() > IDENTIFIER_CHARS_MAX || is_quantity(scan, run) => false,
        Some(slot) => is_named_identifier(scan, run, slot, is_close),
        None => is_unmistakable(scan, run),
    };
    if !is_identifier {
        return None;
    }
    let topic = || Some(line.hits(line.back(run.span.start, 6), Tag::Topic).last()?.value.to_owned());
    let label = slot.and_then(|slot| slot.label.clone()).or_else(topic);
    // A known length decides how the numbers are grouped.
    let length = match label.as_deref() {
        Some(label::SIREN) => Some(9),
        Some(label::SIRET) => Some(14),
        Some(label::IMEI) => Some(15),
        _ => None,
    };
    let read = |text: &str| length.is_none_or(|length| text.len() == length).then(|| text.to_owned());
    let (value, tied) = run.fit(line, read).unwrap_or_else(|| (run.text.clone(), true));
    let has_gap = length.is_none() && line.said(run.span.clone()).contains(UNHEARD);
    Some(Candidate::new(Kind::Identifier, value, run.span.clone()).labelled(label).uncertain_if(tied || has_gap))
}

/// Whether the run is "12,5", "10:30", "500GB" or the year of "depuis 2019".
fn is_quantity(scan: &Scan<'_>, run: &Run) -> bool {
    let line = scan.line;
    match run.groups.as_slice() {
        [year] => {
            let is_dated =
                [Tag::Tense, Tag::Duration, Tag::Of, Tag::InTown].iter().any(|&tag| line.follows(year.span.start, tag));
            is_dated && year.text.len() == 4 && matches!(year.text.get(..2), Some("19" | "20"))
        }
        [_, last] if run.is_digits() => {
            matches!(line.gap(last.span.start), Gap::Decimal | Gap::Colon) && last.text.len() <= 2
        }
        [_, unit] => line.is_any(unit.span.start, &[Tag::Measure, Tag::Period]),
        _ => false,
    }
}

/// The weaker the cue, the longer a run must be.
fn is_named_identifier(scan: &Scan<'_>, run: &Run, slot: &Slot, is_close: bool) -> bool {
    let (line, chars) = (scan.line, run.text.len());
    let std::ops::Range { start, end } = run.span;
    let by_topic = scan.cue(start).is_some_and(|cue| cue.is_topic) && scan.asked(Kind::Identifier).is_none();
    if run.digit_count() == 0 {
        let is_spelled =
            line.shape(start) == Shape::Upper || run.groups.iter().all(|g| letter_at(line, g.span.start).is_some());
        return is_spelled && is_close && chars >= 5 && !by_topic && scan.asked(Kind::Name).is_none();
    }
    let is_whole_answer = line.skip_all(0, &[Tag::Lead, Tag::Filler, Tag::Yes, Tag::The]) >= start
        && line.skip_all(end, &[Tag::Courtesy]) == line.len();
    let has_pauses = run.is_digits() && (start + 1..end).any(|at| line.gap(at).is_break());
    let chars_min = match (by_topic, is_close) {
        (true, _) if has_pauses => 7,
        (true, _) if line.follows(start, Tag::Is) => 6,
        (true, _) if scan.closes(end) => 4,
        (true, _) | (false, false) => 5,
        (false, true) if slot.vague && slot.label.is_none() => 4,
        (false, true) if is_whole_answer && !line.is(start, Tag::Article) => 2,
        (false, true) if scan.closes(end) && (start <= ANSWER_REACH || scan.cue(start).is_some()) => 3,
        (false, true) => 4,
    };
    chars >= chars_min
}

/// Whether a run with no cue at all can be neither a quantity nor a word.
fn is_unmistakable(scan: &Scan<'_>, run: &Run) -> bool {
    let (chars, digits) = (run.text.len(), run.digit_count());
    let may_be_answer =
        scan.context.slots.iter().any(|slot| !matches!(slot.kind, Kind::Date | Kind::Time | Kind::Name));
    let has_thousands =
        run.text.ends_with("000") || (run.groups.len() <= 3 && run.groups.iter().skip(1).any(|g| g.text.len() == 3));
    match digits < chars {
        _ if may_be_answer && chars < 8 => false,
        true => digits >= 3 && chars >= 6,
        false => digits >= 7 && !has_thousands,
    }
}
