//! Dictated codes: IBANs, phone numbers and identifiers.

use iban::Iban;

use super::{Candidate, Scan};
use crate::speech::cue::Want;
use crate::speech::words::{Gap, Mode, Run, Shape, Tag, letter_at};
use crate::speech::{Kind, Speaker, phone};

const IBAN_CHARS: std::ops::RangeInclusive<usize> = 15..=34;
const PHONE_DIGITS: std::ops::RangeInclusive<usize> = 8..=15;
const IDENTIFIER_CHARS_MAX: usize = 40;

pub fn find_ibans(scan: &mut Scan<'_>) {
    let line = scan.line;
    if line.numbers.iter().map(|number| number.width).sum::<usize>() < 10 {
        return;
    }
    for run in Run::all(line, Mode::ExpectedCode, &|at| scan.is_free(at)) {
        if run.text.len() + 4 < *IBAN_CHARS.start() {
            continue;
        }
        let checked =
            |text: &str| (IBAN_CHARS.contains(&text.len()) && text.parse::<Iban>().is_ok()).then(|| text.to_owned());
        // A stray word may have joined either end.
        let count = run.groups.len();
        let parts = [(0, 0), (1, 0), (0, 1), (0, 2), (1, 1)]
            .into_iter()
            .filter_map(|(head, tail)| run.part(head..count.checked_sub(tail)?));
        let mut lettered =
            std::iter::once(run.clone()).chain(parts.skip(1)).filter(|part| part.text.starts_with(char::is_alphabetic));
        if let Some(((iban, tied), span)) = lettered.find_map(|part| Some((part.fit(line, checked)?, part.span))) {
            scan.add(Candidate::new(Kind::Iban, iban, span).uncertain_if(tied));
        } else if scan.expects(run.span.start, Kind::Iban) && run.text.len() <= IDENTIFIER_CHARS_MAX {
            let region = scan.context.setting.locale.region();
            let completed = run.fit(line, |text| checked(&format!("{region}{text}"))).map(|(iban, _)| iban);
            let uncertain = completed.is_none();
            scan.add(Candidate::new(Kind::Iban, completed.unwrap_or(run.text), run.span).uncertain_if(uncertain));
        }
    }
}

/// Identifiers that were typed rather than spoken, `mia_li_3668`, which no other form would match.
pub fn find_typed(scan: &mut Scan<'_>) {
    let line = scan.line;
    let mut start = 0;
    for end in (1..=line.len()).filter(|&end| !matches!(line.gap(end), Gap::Underscore | Gap::Glued)) {
        let span = std::mem::replace(&mut start, end)..end;
        let has_underscore = span.clone().skip(1).any(|at| line.gap(at) == Gap::Underscore);
        if has_underscore && span.clone().any(|at| line.shape(at) == Shape::Digits) && scan.all_free(span.clone()) {
            let named = scan.cue(span.start).map(|cue| &cue.want).or(scan.asked(Kind::Identifier));
            let label = named.filter(|want| want.kind == Kind::Identifier).and_then(|want| want.label.clone());
            scan.add(Candidate::new(Kind::Identifier, line.said(span.clone()), span).labelled(label));
        }
    }
}

/// Phone numbers and identifiers.
pub fn find(scan: &mut Scan<'_>) {
    let line = scan.line;
    let expected = scan.asked(Kind::Identifier).is_some()
        || scan.cues.0.iter().any(|cue| cue.want.kind == Kind::Identifier && !cue.is_topic);
    if line.numbers.is_empty() && !expected {
        return;
    }
    let mode = if expected { Mode::ExpectedCode } else { Mode::Code };
    for run in Run::all(line, mode, &|at| scan.is_free(at)) {
        let run = without_cue(scan, run);
        let (want, is_close) = want_of(scan, &run);
        let names_identifier = want.is_some_and(|want| want.kind == Kind::Identifier && !want.vague);
        let found = declared(scan, &run, want)
            .map(|candidate| vec![candidate])
            .or_else(|| {
                (!names_identifier || !is_close).then(|| phones(scan, &run, want)).filter(|phones| !phones.is_empty())
            })
            .or_else(|| identifier(scan, &run, want, is_close).map(|candidate| vec![candidate]));
        found.into_iter().flatten().for_each(|candidate| scan.add(candidate));
    }
}

/// The run without a cue that passed for its first letters: the "n" of "n° 12".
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

/// What the run was named as or asked for as, and whether it stands where that value would.
fn want_of<'a>(scan: &Scan<'a>, run: &Run) -> (Option<&'a Want>, bool) {
    let (line, start) = (scan.line, run.span.start);
    let is_code = |want: &&Want| matches!(want.kind, Kind::Identifier | Kind::Phone);
    let answered = |want: &Want| scan.found.iter().any(|c| c.kind == want.kind && c.label == want.label);
    let mut asked = scan.context.wants.iter().filter(is_code);
    let asked = asked.clone().find(|want| !answered(want)).or_else(|| asked.next_back());
    match scan.cue(start).filter(|cue| is_code(&&cue.want)) {
        // "Le numéro, c'est…" names what the agent asked for.
        Some(cue) if cue.want.label.is_none() && cue.want.kind == Kind::Identifier && asked.is_some() => (asked, true),
        Some(cue) if cue.leads_to(line, start) || asked.is_none() => (Some(&cue.want), cue.leads_to(line, start)),
        _ => (asked, asked.is_some()),
    }
}

/// An identifier that fits one of the operator's rules.
fn declared(scan: &Scan<'_>, run: &Run, want: Option<&Want>) -> Option<Candidate> {
    let label = want.and_then(|want| want.label.as_deref());
    let is_open = want.is_none_or(|want| want.kind == Kind::Identifier);
    let rules = scan.context.setting.identifiers.iter();
    let (named, others): (Vec<_>, Vec<_>) = rules.partition(|rule| label == Some(rule.label()));
    let unnamed =
        others.iter().filter(|rule| is_open && (rule.is_distinctive() || (want.is_some() && label.is_none())));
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

/// The phone numbers in a run, which may hold two, or one after some other number.
fn phones(scan: &Scan<'_>, run: &Run, want: Option<&Want>) -> Vec<Candidate> {
    let line = scan.line;
    if run.digit_count() < *PHONE_DIGITS.start() - 2 || (run.digit_count() + 2 < run.text.len()) {
        return Vec::new();
    }
    let expected = want.is_some_and(|want| want.kind == Kind::Phone || want.vague);
    let label = want.filter(|want| want.kind == Kind::Phone).and_then(|want| want.label.clone());
    let read = |part: &Run| {
        let plus = line.hit_before(part.span.start, Tag::Symbol).filter(|symbol| symbol.value == "+");
        // Without a cue, only the way in which it is said tells a phone number from any other.
        let is_grouped = part.groups.len() >= 3;
        let fitted = part.fit(line, |digits| {
            let digits = digits.replace('O', "0");
            let is_dialled =
                if scan.conventions.trunk_zero { digits.starts_with('0') } else { is_grouped && digits.len() >= 10 };
            let international =
                plus.is_some() && (!digits.starts_with('0') || line.shape(part.span.start - 1) == Shape::Symbol);
            let is_national = !scan.conventions.trunk_zero || digits.starts_with('0') || digits.len() >= 11;
            let may_be = international || is_dialled || (expected && is_national);
            let may_be =
                may_be && PHONE_DIGITS.contains(&digits.len()) && digits.bytes().all(|byte| byte.is_ascii_digit());
            let dialled = may_be.then(|| if international { format!("+{digits}") } else { digits })?;
            phone::read(&dialled, scan.context.setting.locale.region())
                .filter(|phone| phone.plausible)
                .map(|phone| phone.e164)
        });
        let span = plus.map_or(part.span.start, |plus| plus.start)..part.span.end;
        let role = line.hits(line.back(span.start, 6), Tag::Role).last().map(|role| role.value.to_owned());
        fitted.map(|(e164, tied)| {
            Candidate::new(Kind::Phone, e164, span).labelled(role.or(label.clone())).uncertain_if(tied)
        })
    };
    if let Some(whole) = read(run) {
        return vec![whole];
    }
    // A cut needs a pause, or a second whole number: else a digit too many would be dropped in silence.
    let count = run.groups.len();
    for cut in (1..count).filter(|_| count <= 24) {
        let (Some(head), Some(tail)) = (run.part(0..cut), run.part(cut..count)) else { continue };
        let gap = line.gap(tail.span.start);
        let pauses = run.groups.iter().skip(1).filter(|group| line.gap(group.span.start).is_break()).count();
        let is_apart = (gap.is_break() && pauses == 1)
            || !head.is_digits() && !gap.is_tight()
            || !tail.is_digits() && tail.digit_count() == 0 && !gap.is_tight();
        let restarts = tail.text.starts_with(&head.text);
        if !is_apart && !restarts && head.text.len().min(tail.text.len()) < *PHONE_DIGITS.start() {
            continue;
        }
        match (read(&head), read(&tail)) {
            (Some(first), Some(second)) => return vec![first, second],
            (None, Some(one)) if restarts => return vec![one],
            (Some(one), None) | (None, Some(one)) if is_apart && (expected || head.is_digits()) => return vec![one],
            _ => {}
        }
    }
    let is_attempt = want.is_some_and(|want| want.kind == Kind::Phone) && run.is_digits() && run.text.len() <= 16;
    let as_said =
        Candidate::new(Kind::Phone, run.text.clone(), run.span.clone()).labelled(label.clone()).uncertain_if(true);
    Vec::from_iter((is_attempt && scan.context.speaker == Speaker::Caller).then_some(as_said))
}

fn identifier(scan: &Scan<'_>, run: &Run, want: Option<&Want>, is_close: bool) -> Option<Candidate> {
    let line = scan.line;
    let (chars, digits) = (run.text.len(), run.digit_count());
    let want = want.filter(|want| want.kind == Kind::Identifier);
    let (start, end) = (run.span.start, run.span.end);
    let is_decimal = run.groups.len() == 2 && run.is_digits() && matches!(line.gap(end - 1), Gap::Decimal | Gap::Colon);
    let is_year = chars == 4
        && run.groups.len() == 1
        && matches!(run.text.get(..2), Some("19" | "20"))
        && (line.follows(start, Tag::Tense) || line.follows(start, Tag::Duration));
    let is_measure = run
        .groups
        .last()
        .is_some_and(|last| line.is_any(last.span.start, &[Tag::Measure, Tag::Period]) && run.groups.len() == 2);
    let is_spelled =
        run.groups.iter().all(|group| letter_at(line, group.span.start).is_some()) || line.shape(start) == Shape::Upper;
    let by_topic = scan.cue(start).is_some_and(|cue| cue.is_topic) && scan.asked(Kind::Identifier).is_none();
    let is_whole_answer = line.skip_all(0, &[Tag::Lead, Tag::Filler, Tag::Yes, Tag::The]) >= start
        && line.skip_all(end, &[Tag::Courtesy]) == line.len();
    let fits = match want {
        _ if chars > IDENTIFIER_CHARS_MAX || is_decimal || is_measure => false,
        Some(_) if digits == 0 => is_close && is_spelled && chars >= 5 && !by_topic && scan.asked(Kind::Name).is_none(),
        Some(_) if by_topic && run.is_digits() && (start + 1..end).any(|at| line.gap(at).is_break()) => chars >= 7,
        Some(_) if by_topic => {
            chars >= 4 && !is_year && (chars >= 5 || scan.closes(end)) && !line.follows(start, Tag::Is) || chars >= 6
        }
        Some(want) if is_close && want.vague => chars >= 4,
        Some(_) if is_close => {
            chars >= 4 && !is_year
                || (chars == 3 || is_whole_answer && !line.is(start, Tag::Article)) && scan.closes(end)
        }
        Some(_) => chars >= 5,
        // With no cue at all, only what cannot be a quantity or a word.
        None if scan.context.wants.iter().any(|want| !matches!(want.kind, Kind::Date | Kind::Time | Kind::Name))
            && chars < 8 =>
        {
            false
        }
        None if digits < chars => digits >= 3 && chars >= 6,
        None => {
            digits >= 7
                && (run.groups.len() > 3 || run.groups.iter().skip(1).all(|group| group.text.len() != 3))
                && !run.text.ends_with("000")
        }
    };
    let label = want
        .and_then(|want| want.label.clone())
        .or_else(|| Some(line.hits(line.back(start, 6), Tag::Topic).last()?.value.to_owned()));
    // A SIRET's or an IMEI's length settles how its numbers are grouped.
    let length = match label.as_deref() {
        Some("siret") => Some(14),
        Some("imei") => Some(15),
        _ => None,
    };
    let read = |text: &str| length.is_none_or(|length| text.len() == length).then(|| text.to_owned());
    let (value, tied) = fits.then(|| run.fit(line, read).unwrap_or_else(|| (run.text.clone(), true)))?;
    Some(Candidate::new(Kind::Identifier, value, run.span.clone()).labelled(label).uncertain_if(tied))
}
