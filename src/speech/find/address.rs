//! Postal addresses: "vingt-sept bis rue des Tanneurs", "avenue des Tilleuls 214", "twelve fifty Cedar Lane".

use std::ops::Range;

use super::{Candidate, Scan, capitalise};
use crate::speech::Kind;
use crate::speech::words::{Gap, Hit, Line, Mode, Run, Shape, Tag};

const NAME_TOKENS_MAX: usize = 8;
const TOWN_TOKENS_MAX: usize = 4;

pub fn find(scan: &mut Scan<'_>) {
    let line = scan.line;
    for street in line.all(Tag::StreetBefore) {
        let address = kind_first(scan, street).filter(|address| scan.all_free(address.span.clone()));
        address.into_iter().for_each(|address| add_with_town(scan, address));
    }
    for street in line.all(Tag::StreetAfter) {
        let address = kind_last(scan, street).filter(|address| scan.all_free(address.span.clone()));
        address.into_iter().for_each(|address| add_with_town(scan, address));
    }
}

/// "12 bis rue des Lilas", or "rue des Lilas 12".
fn kind_first(scan: &Scan<'_>, street: Hit) -> Option<Candidate> {
    let line = scan.line;
    let suffix = line.hit_before(street.start, Tag::HouseSuffix);
    let before = line.number_before(suffix.map_or(street.start, |suffix| suffix.start)).filter(|number| {
        let is_article = number.is_article(line)
            && !line.follows(number.start, Tag::At)
            && !scan.expects(number.start, Kind::Address);
        !number.ordinal && number.width <= 5 && !is_article && line.gap(number.end) != Gap::Sentence
    });
    let name_end = if street.value == "whole" { street.end } else { name_end(scan, street.end)? };
    let after = line.number(line.skip_all(name_end, &[Tag::At, Tag::The, Tag::Reference])).filter(|number| {
        let is_announced = line.follows(number.start, Tag::Reference)
            || (scan.conventions.number_after_street && number.start == name_end);
        before.is_none() && is_announced && number.width <= 3 && !number.ordinal && !scan.is_counted(number.end)
    });
    let start = before.map_or(street.start, |number| number.start);
    let expected = scan.expects(start, Kind::Address);
    let is_proper =
        (street.end..name_end).any(|at| line.is_proper(at) || line.is_any(at, &[Tag::FirstName, Tag::LastName]));
    let is_address = match before.or(after) {
        Some(_) => {
            street.value != "weak"
                || expected
                || is_proper
                || (line.follows(start, Tag::At) && line.word(start - 1).len() > 1)
        }
        None => {
            expected
                && !line.follows(start, Tag::The)
                && !line.follows(start, Tag::Article)
                && (street.value != "weak" || is_proper || line.gap(start).is_break() || line.follows(start, Tag::Lead))
        }
    };
    if !is_address {
        return None;
    }
    let mut value = String::new();
    let mut end = name_end;
    if let Some(number) = before.or(after) {
        number.push_digits(line, &mut value);
        let suffix = if before.is_some() {
            suffix
        } else {
            line.hit(number.end, Tag::HouseSuffix)
                .filter(|s| line.word(s.start) != "a" || line.gap(s.start) == Gap::Glued)
        };
        if let Some(suffix) = suffix {
            let word = line.word(suffix.start);
            value.push_str(&if word.len() == 1 { word.to_uppercase() } else { format!(" {word}") });
        }
        value.push(' ');
        end = end.max(suffix.map_or(number.end, |suffix| suffix.end));
    }
    match street.value {
        "whole" => value.push_str(&title(line, street.start..street.end).replace('-', " ")),
        _ => value.push_str(&format!(
            "{} {}",
            line.said(street.start..street.end).to_lowercase(),
            title(line, street.end..name_end)
        )),
    }
    Some(Candidate::new(Kind::Address, value, start..end))
}

/// Where the name of a street ends.
fn name_end(scan: &Scan<'_>, start: usize) -> Option<usize> {
    let line = scan.line;
    let (mut at, mut end) = (start, None);
    while at < start + NAME_TOKENS_MAX && !line.gap(at).is_break() {
        if let Some(number) = line.number(at) {
            // "Rue du 8 Mai 1945", "rue des Trois Frères".
            let is_day = line.is(number.end, Tag::Month) && end.is_none();
            let is_year = line.follows(at, Tag::Month) && (1789..=1962).contains(&number.value);
            let counts = end.is_none() && number.width <= 3 && line.is_word(number.end);
            if !(is_day || is_year || counts) {
                break;
            }
            at = number.end;
            end = if is_year { Some(at) } else { end };
            continue;
        }
        let is_linked =
            line.gap(at) == Gap::Hyphen || line.gap(at) == Gap::Apostrophe && end.is_some_and(|end| end < at);
        let is_talk = line.is_any(
            at,
            &[
                Tag::Stop,
                Tag::Lead,
                Tag::Filler,
                Tag::Field,
                Tag::Reference,
                Tag::Courtesy,
                Tag::Correction,
                Tag::No,
                Tag::HouseSuffix,
            ],
        );
        let is_extra = end == Some(at)
            && line.is_any(at, &[Tag::Measure, Tag::Topic, Tag::Day, Tag::Weekday, Tag::Tense])
            && !line.is_proper(at);
        if line.is(at, Tag::Particle) && !is_linked && !line.is(at, Tag::Field) {
            at += 1;
        } else if line.is_word(at) && (is_linked || !(is_talk && !line.is_proper(at) || is_extra)) {
            at += 1;
            end = Some(at);
        } else {
            break;
        }
    }
    end
}

/// "1847 Maple Avenue".
fn kind_last(scan: &Scan<'_>, street: Hit) -> Option<Candidate> {
    let line = scan.line;
    // In "Willow Creek Road" and "Park Lane", the last such word ends the name.
    if line.is(street.end, Tag::StreetAfter) && !line.gap(street.end).is_break() || line.gap(street.start).is_break() {
        return None;
    }
    let mut name = street.start;
    while street.start - name < 4 && name > 0 && (name == street.start || !line.gap(name).is_break()) {
        let at = name - 1;
        let is_talk = line
            .is_any(at, &[Tag::Stop, Tag::Lead, Tag::Filler, Tag::Period, Tag::Measure, Tag::Oh, Tag::HouseSuffix])
            && !line.is_proper(at);
        match line.number_over(at) {
            Some(number) if number.ordinal => name = number.start,
            None if line.is_word(at)
                && (!is_talk
                    || line.gap(at) == Gap::Apostrophe
                    || line.is(at, Tag::The) && line.number_before(at).is_some()) =>
            {
                name = at
            }
            _ => break,
        }
    }
    let suffix = line.hit_before(name, Tag::HouseSuffix).filter(|suffix| line.number_before(suffix.start).is_some());
    let number_end = suffix.map_or(name, |suffix| suffix.start);
    let mut start = number_end;
    while number_end - start < 6
        && (start == number_end || !line.gap(start).is_break())
        && scan.is_free(start.wrapping_sub(1))
    {
        match line.number_before(start) {
            // Digits that are written apart are two numbers, as in "flat 2 14 High Street".
            Some(number) if number.ordinal || (number.written && number.width > 1 && start < number_end) => break,
            Some(number) if line.follows(number.start, Tag::Topic) && start < number_end => break,
            Some(number) => start = number.start,
            None if line.is_any(start - 1, &[Tag::Oh, Tag::Repeat]) && start < number_end => start -= 1,
            None => break,
        }
    }
    let number = (start < number_end).then(|| Run::read(line, start, Mode::Digits)).flatten();
    let number =
        number.and_then(|run| run.part(0..run.groups.iter().take_while(|group| group.span.end <= number_end).count()));
    let number = number
        .map(|run| run.text)
        .or_else(|| line.number(start).filter(|n| n.end == number_end).map(|n| n.value.to_string()));
    let expected = scan.expects(start, Kind::Address);
    let is_proper = line.is_proper(street.start)
        && (name..street.start).all(|at| line.shape(at) != Shape::Lower || line.gap(at).is_tight());
    let is_unusual = (name..street.start).any(|at| !line.is_ordinary(at));
    let is_address = match &number {
        _ if name == street.start => false,
        Some(number) => {
            number.len() <= 6 && (expected || is_proper || (street.value != "weak" && (is_unusual || number.len() > 1)))
        }
        None => expected && (is_proper || street.value != "weak" && is_unusual),
    };
    let house = number.map(|number| {
        format!("{number}{} ", line.word(number_end).get(..suffix.map_or(0, |_| 1)).unwrap_or_default().to_uppercase())
    });
    is_address.then(|| {
        Candidate::new(Kind::Address, house.unwrap_or_default() + &title(line, name..street.end), start..street.end)
    })
}

/// Adds the address with the town that follows it, whose postcode is left to be found.
fn add_with_town(scan: &mut Scan<'_>, mut address: Candidate) {
    let line = scan.line;
    let after_preposition = line.skip(address.span.end, Tag::InTown);
    let postcode = Run::read(line, after_preposition, Mode::Digits).filter(|run| run.text.len() >= 4);
    let start = postcode.as_ref().map_or(after_preposition, |run| line.skip(run.span.end, Tag::InTown));
    let is_announced = start > address.span.end;
    let is_town = |at: usize| {
        let is_name = line.shape(at) == Shape::Capital && !line.is(at, Tag::Stop)
            || (line.shape(at) == Shape::Lower && !line.is_ordinary(at) && line.word(at).len() > 2 && is_announced);
        line.is_word(at)
            && line.gap(at) != Gap::Sentence
            && (is_name && (at == start || !line.gap(at).is_break()) || (at > start && line.gap(at) == Gap::Hyphen))
    };
    let end = (start..start + TOWN_TOKENS_MAX).find(|&at| !is_town(at)).unwrap_or(start + TOWN_TOKENS_MAX);
    if end > start {
        address.value = format!("{}, {}", address.value, title(line, start..end));
        scan.mark(start..end, true);
    }
    scan.add(address);
}

/// The words of a place's name, with their capitals.
fn title(line: &Line<'_>, span: Range<usize>) -> String {
    let mut text = String::new();
    let mut at = span.start;
    while at < span.end {
        match line.gap(at) {
            _ if at == span.start => {}
            gap if gap.is_tight() => text.push_str(line.before(at)),
            _ => text.push(' '),
        }
        let said = line.said(at..at + 1);
        let day = line.number(at).filter(|n| !n.written && (line.is(n.end, Tag::Month) || n.width == 4));
        match day {
            Some(number) => number.push_digits(line, &mut text),
            None if line.is(at, Tag::Particle) && at + 1 < span.end || line.gap(at) == Gap::Glued || said == "s" => {
                text.push_str(said)
            }
            None => text.push_str(&capitalise(said)),
        }
        at = day.map_or(at + 1, |number| number.end);
    }
    text
}
