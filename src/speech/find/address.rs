//! Postal addresses: "vingt-sept bis rue des Tanneurs", "avenue des Tilleuls 214", "twelve fifty Cedar Lane".

use std::ops::Range;

use super::{Candidate, Scan, capitalise};
use crate::speech::Kind;
use crate::speech::words::{Gap, Hit, Line, Mode, Number, Qualifier, Run, Shape, Tag};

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
    let name_end = if street.is(Qualifier::Whole) { street.end } else { name_end(scan, street.end)? };
    let house = house_before(scan, street.start).or_else(|| house_after(scan, name_end));
    let span = match &house {
        Some((_, span)) => span.start.min(street.start)..span.end.max(name_end),
        None => street.start..name_end,
    };
    let (start, is_weak) = (span.start, street.is(Qualifier::Weak));
    let expected = scan.expects(start, Kind::Address);
    let is_proper =
        (street.end..name_end).any(|at| line.is_proper(at) || line.is_any(at, &[Tag::FirstName, Tag::LastName]));
    let is_address = if house.is_some() {
        let is_placed = line.follows(start, Tag::At) && line.word(start - 1).len() > 1;
        !is_weak || expected || is_proper || is_placed
    } else {
        // "Résidence les Mimosas" is no address if a street follows it.
        let is_only_one =
            !scan.has(Kind::Address) && !line.has_in(name_end..name_end + NAME_TOKENS_MAX, Tag::StreetBefore);
        let is_any_street = line.follows(start, Tag::The) || line.follows(start, Tag::Article);
        let opens_answer = line.gap(start).is_break() || line.follows(start, Tag::Lead);
        expected && is_only_one && !is_any_street && (!is_weak || is_proper || opens_answer)
    };
    let name = match street.qualifier {
        Qualifier::Whole => title(line, street.start..street.end).replace('-', " "),
        _ => format!("{} {}", line.said(street.start..street.end).to_lowercase(), title(line, street.end..name_end)),
    };
    is_address.then(|| Candidate::new(Kind::Address, with_house(house, name), span))
}

/// A house number as it is written, and its tokens.
type House = (String, Range<usize>);

fn with_house(house: Option<House>, street: String) -> String {
    house.map_or_else(|| street.clone(), |(number, _)| format!("{number} {street}"))
}

fn house(line: &Line<'_>, digits: &str, span: Range<usize>, suffix: Option<Hit>) -> House {
    match suffix.map(|suffix| (line.word(suffix.start), suffix.end)) {
        Some((letter, end)) if letter.len() == 1 => (format!("{digits}{}", letter.to_uppercase()), span.start..end),
        Some((word, end)) => (format!("{digits} {word}"), span.start..end),
        None => (digits.to_owned(), span),
    }
}

/// The position before a hesitation that ends here.
fn before_filler(line: &Line<'_>, at: usize) -> usize {
    line.hit_before(at, Tag::Filler).map_or(at, |filler| filler.start)
}

fn house_before(scan: &Scan<'_>, street: usize) -> Option<House> {
    let line = scan.line;
    let street = before_filler(line, street);
    let suffix = line.hit_before(street, Tag::HouseSuffix);
    let number = line.number_before(suffix.map_or(street, |suffix| suffix.start))?;
    let is_article =
        number.is_article(line) && !line.follows(number.start, Tag::At) && !scan.expects(number.start, Kind::Address);
    let is_house = !number.ordinal && number.width <= 5 && !is_article && line.gap(number.end) != Gap::Sentence;
    is_house.then(|| house(line, &number.value.to_string(), number.start..number.end, suffix))
}

fn house_after(scan: &Scan<'_>, name_end: usize) -> Option<House> {
    let line = scan.line;
    let number = line.number(line.skip_all(name_end, &[Tag::At, Tag::The, Tag::Reference]))?;
    let is_announced = line.follows(number.start, Tag::Reference) || scan.conventions.number_after_street;
    let is_house = is_announced && number.width <= 3 && !number.ordinal && !scan.is_counted(number.end);
    let suffix = line
        .hit(number.end, Tag::HouseSuffix)
        .filter(|suffix| !line.is(suffix.start, Tag::InTown) || line.gap(suffix.start) == Gap::Glued);
    is_house.then(|| house(line, &number.value.to_string(), number.start..number.end, suffix))
}

/// Where the name of a street ends.
fn name_end(scan: &Scan<'_>, start: usize) -> Option<usize> {
    use Tag::{
        Correction, Courtesy, Day, Field, Filler, HouseSuffix, Lead, Measure, No, Reference, Stop, Tense, Topic,
        Weekday,
    };
    let line = scan.line;
    let (mut at, mut end) = (start, None);
    while at < start + NAME_TOKENS_MAX && !line.gap(at).is_break() {
        if let Some(number) = line.number(at) {
            // "Rue du 8 Mai 1945", "rue des Trois Frères".
            let is_year = line.follows(at, Tag::Month) && (1789..=1962).contains(&number.value);
            let opens_name = end.is_none() && number.width <= 3 && line.is_word(number.end);
            if !(is_year || opens_name) {
                break;
            }
            at = number.end;
            end = if is_year { Some(at) } else { end };
            continue;
        }
        let is_talk = line.is_any(at, &[Stop, Lead, Filler, Field, Reference, Courtesy, Correction, No, HouseSuffix])
            || (end.is_some() && line.is_any(at, &[Measure, Topic, Day, Weekday, Tense]));
        let is_hyphened = line.gap(at) == Gap::Hyphen;
        if line.is(at, Tag::Particle) && !is_hyphened && !line.is(at, Field) {
            at += 1;
        } else if line.is_word(at) && (is_hyphened || line.is_proper(at) || !is_talk) {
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
    // In "Park Lane" both words are types of street, and the last one ends the name.
    if (line.is(street.end, Tag::StreetAfter) && !line.gap(street.end).is_break()) || line.gap(street.start).is_break()
    {
        return None;
    }
    let name = name_start(line, street.start)..street.start;
    let house = dictated_house(scan, name.start);
    let start = house.as_ref().map_or(name.start, |(_, span)| span.start);
    let expected = scan.expects(start, Kind::Address);
    let is_proper = line.is_proper(street.start)
        && name.clone().all(|at| line.shape(at) != Shape::Lower || line.gap(at).is_tight());
    let is_plain = !street.is(Qualifier::Weak);
    let is_unusual = name.clone().any(|at| !line.is_ordinary(at));
    let is_address = match &house {
        Some((number, _)) => expected || is_proper || (is_plain && (is_unusual || number.len() > 1)),
        None => expected && (is_proper || (is_plain && is_unusual)),
    };
    let value = with_house(house, title(line, name.start..street.end));
    (is_address && !name.is_empty()).then(|| Candidate::new(Kind::Address, value, start..street.end))
}

/// Where the name before "street" starts.
fn name_start(line: &Line<'_>, street: usize) -> usize {
    use Tag::{Filler, HouseSuffix, Lead, Measure, Oh, Period, Stop};
    let mut start = street;
    while street - start < NAME_TOKENS_MAX / 2 && !line.gap(start).is_break() {
        let at = start - 1;
        let is_talk = line.is_any(at, &[Stop, Lead, Filler, Period, Measure, Oh, HouseSuffix]) && !line.is_proper(at);
        let is_part = line.gap(at) == Gap::Apostrophe || (line.is(at, Tag::The) && line.number_before(at).is_some());
        match line.number_over(at) {
            // The "s" of "it's" is not that of "King's".
            _ if line.gap(at) == Gap::Apostrophe && line.within(at, &[Lead]) => break,
            Some(number) if number.ordinal => start = number.start,
            None if line.is_word(at) && (!is_talk || is_part) => start = at,
            _ => break,
        }
    }
    start
}

/// The house number that ends here, which may be said in pieces: "twelve fifty", "six oh eight".
fn dictated_house(scan: &Scan<'_>, name: usize) -> Option<House> {
    let line = scan.line;
    let name = before_filler(line, name);
    let suffix = line.hit_before(name, Tag::HouseSuffix);
    let last = line.number_before(suffix.map_or(name, |suffix| suffix.start)).filter(|last| !last.ordinal)?;
    let mut start = last.start;
    while last.end - start < 6 && !line.gap(start).is_break() && scan.is_free(start - 1) {
        // "Flat two fourteen High Street" and "12 14 High Street" have two numbers.
        let is_piece = |piece: &Number| {
            !piece.ordinal && (!piece.written || piece.width == 1) && !line.follows(piece.start, Tag::Topic)
        };
        match line.number_before(start) {
            Some(piece) if is_piece(&piece) => start = piece.start,
            None if line.is_any(start - 1, &[Tag::Oh, Tag::Repeat]) => start -= 1,
            _ => break,
        }
    }
    let runs = Run::read(line, start, Mode::Digits).map(|run| run.groups).unwrap_or_default();
    let digits: String =
        runs.iter().take_while(|group| group.span.end <= last.end).map(|group| group.text.as_str()).collect();
    let digits = if digits.is_empty() { last.value.to_string() } else { digits };
    (digits.len() <= 6).then(|| house(line, &digits, start..last.end, suffix))
}

/// Adds the address with the town that follows it. The postcode is left for its own finder.
fn add_with_town(scan: &mut Scan<'_>, mut address: Candidate) {
    let line = scan.line;
    let after_preposition = line.skip(address.span.end, Tag::InTown);
    let postcode = Run::read(line, after_preposition, Mode::Digits).filter(|run| run.text.len() >= 4);
    let start = postcode.as_ref().map_or(after_preposition, |run| line.skip(run.span.end, Tag::InTown));
    let is_announced = start > address.span.end;
    let is_town = |at: usize| {
        let is_name = match line.shape(at) {
            Shape::Capital => !line.is(at, Tag::Stop),
            Shape::Lower => is_announced && !line.is_ordinary(at) && line.word(at).len() > 2,
            _ => false,
        };
        match line.gap(at) {
            Gap::Sentence => false,
            Gap::Hyphen => at > start && line.is_word(at),
            gap => is_name && (at == start || !gap.is_break()),
        }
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
            None if line.is(at, Tag::Particle) && at + 1 < span.end && !line.is(at, Tag::StreetAfter) => {
                text.push_str(said)
            }
            None if line.gap(at).is_tight() && said.len() <= 2 => text.push_str(said),
            None => text.push_str(&capitalise(said)),
        }
        at = day.map_or(at + 1, |number| number.end);
    }
    text
}
