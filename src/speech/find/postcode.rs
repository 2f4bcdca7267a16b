//! Postcodes. Those with letters are often misheard, so their shape is used to read them: in "w20 a bee" the zero
//! can only begin the second half, and "bee" can only be a B.

use std::ops::Range;

use super::{Candidate, Scan};
use crate::speech::Kind;
use crate::speech::locale::Postcodes;
use crate::speech::words::{Gap, Line, Mode, Run, Shape, Tag, label, letter_at};

/// `A` is a letter and `9` a digit.
const BRITISH: [&str; 6] = ["A99AA", "A999AA", "AA99AA", "AA999AA", "A9A9AA", "AA9A9AA"];
const CANADIAN: [&str; 1] = ["A9A9A9"];
/// Letters that are taken for one another, the closest first.
const CONFUSED: [&str; 8] = ["MN", "SFX", "BPD", "TD", "GJ", "AE", "ORI", "BCDEGPTV"];
const UNKNOWN_AREA_COST: f32 = 1.3;
/// The beam width: how many readings of a message are kept at each step.
const HEARINGS_MAX: usize = 24;
const TOKENS_MAX: usize = 40;
/// A reading that needs more repair than this is not taken from one attempt alone.
const COST_MAX: f32 = 2.5;
/// How many tokens after a street its postcode may come.
const ADDRESS_REACH: usize = 10;

pub fn find(scan: &mut Scan<'_>) {
    match scan.conventions.postcode {
        _ if scan.line.numbers.is_empty() && scan.asked(Kind::Postcode).is_none() => {}
        Postcodes::Digits(count) => numeric(scan, count),
        Postcodes::British | Postcodes::Canadian => lettered(scan),
        Postcodes::Unknown => {}
    }
}

/// Whether this token is within or just after an address.
fn is_in_address(scan: &Scan<'_>, at: usize) -> bool {
    let after_street =
        scan.found.iter().any(|c| c.kind == Kind::Address && (c.span.end..c.span.end + ADDRESS_REACH).contains(&at));
    let named_otherwise = scan.cue(at).is_some_and(|cue| {
        matches!(cue.slot.kind, Kind::Phone | Kind::Identifier)
            && !cue.slot.vague
            && cue.slot.label.as_deref() != Some(label::ROOM)
            && cue.leads_to(scan.line, at)
    });
    (after_street || scan.expects(at, Kind::Address)) && !named_otherwise
}

fn numeric(scan: &mut Scan<'_>, count: usize) {
    let line = scan.line;
    for run in scan.runs(Mode::Digits).into_iter().filter(|run| run.text.len() + 2 >= count) {
        let (start, end) = (run.span.start, run.span.end);
        let cue = scan.cue(start).filter(|cue| cue.leads_to(line, start) && !cue.slot.vague && !cue.is_topic);
        let expected = cue.map_or_else(|| scan.expects(start, Kind::Postcode), |cue| cue.slot.kind == Kind::Postcode);
        let is_town = |at| line.is_proper(at) && !line.is_ordinary(at);
        let by_town = (count == 5 || !scan.context.slots.is_empty())
            && run.groups.len() <= 2
            && cue.is_none()
            && scan.asked(Kind::Identifier).is_none()
            && {
                (is_town(end) && line.gap(end) == Gap::Space)
                    || (is_town(start.wrapping_sub(1)) && line.follows(start.wrapping_sub(1), Tag::InTown))
            };
        if !(expected || by_town || is_in_address(scan, start))
            || line.gap(start) == Gap::Glued
            || line.gap(end) == Gap::Glued
        {
            continue;
        }
        let read = |digits: &str| (digits.len() == count && !digits.starts_with("000")).then(|| digits.to_owned());
        // A phone number or the rest of a ZIP+4 may follow with no word between.
        let heads = (1..run.groups.len()).filter_map(|cut| run.part(0..cut)).filter(|head| {
            let rest = run.text.get(head.text.len()..).unwrap_or_default();
            rest.len() >= 9 || (rest.len() == 4 && scan.conventions.month_first)
        });
        // The number of a flat may come before it.
        let after_pause = |cut: &usize| run.groups.get(*cut).is_some_and(|group| line.gap(group.span.start).is_break());
        let tail = Some(1)
            .filter(after_pause)
            .filter(|_| line.follows(start, Tag::Topic))
            .and_then(|cut| run.part(cut..run.groups.len()));
        let found = tail
            .into_iter()
            .chain([run.clone()])
            .chain(heads)
            .find_map(|part| Some((part.fit(line, read)?, part.span)));
        if let Some(((postcode, tied), span)) = found {
            scan.add(Candidate::new(Kind::Postcode, postcode, span).uncertain_if(tied));
        }
    }
}

fn lettered(scan: &mut Scan<'_>) {
    let (line, format) = (scan.line, scan.conventions.postcode);
    let cue = scan.cues.0.iter().find(|cue| cue.slot.kind == Kind::Postcode);
    let expected = scan.asked(Kind::Postcode).is_some() || cue.is_some();
    let in_address = scan.has(Kind::Address) || scan.asked(Kind::Address).is_some();
    let mode = if expected || in_address { Mode::ExpectedCode } else { Mode::Code };
    for run in Run::all(line, mode, &|at| scan.is_free(at)).into_iter().filter(|run| (5..=8).contains(&run.text.len()))
    {
        let start = run.span.start;
        let is_sure = expected || is_in_address(scan, start);
        let read = |text: &str| {
            shaped(line, format, text)
                .filter(|&(_, cost)| cost <= if is_sure { 1.0 } else { 0.0 })
                .map(|(code, _)| code)
        };
        if let Some((postcode, _)) = run.fit(line, read).filter(|_| is_sure || !scan.expects(start, Kind::Identifier)) {
            scan.add(Candidate::new(Kind::Postcode, postcode, run.span));
        }
    }
    if expected && !scan.has(Kind::Postcode) {
        let after_street = scan.found.iter().filter(|c| c.kind == Kind::Address).map(|c| c.span.end).next_back();
        let start = cue.map(|cue| cue.span.end).or(after_street).unwrap_or(0);
        let start = (start..line.len()).find(|&at| scan.is_free(at)).unwrap_or(start);
        let span = start..(start..line.len()).find(|&at| !scan.is_free(at)).unwrap_or(line.len());
        let best =
            guesses(line, span.clone(), format).into_iter().find(|guess| guess.is_whole && guess.cost <= COST_MAX);
        if let Some(guess) = best {
            scan.add(Candidate::new(Kind::Postcode, guess.text, span).uncertain_if(guess.cost > 1.0));
        }
    }
}

/// One possible reading of a postcode with letters.
#[derive(Debug, Clone)]
pub struct Guess {
    pub text: String,
    /// The cost of the repairs that this reading needed.
    pub cost: f32,
    /// It has the shape of a postcode. Otherwise it is the characters as they were heard.
    pub is_whole: bool,
}

/// The likeliest postcodes in these tokens, cheapest first, then the characters as heard.
pub fn guesses(line: &Line<'_>, span: Range<usize>, format: Postcodes) -> Vec<Guess> {
    let hearings = hearings(line, span.start..span.end.min(span.start + TOKENS_MAX));
    let mut guesses: Vec<Guess> = Vec::new();
    for (cost, heard) in &hearings {
        for (start, len) in (0..heard.len()).flat_map(|start| (5..=7).map(move |len| (start, len))) {
            let Some((text, repair)) = heard.get(start..start + len).and_then(|part| shaped(line, format, part)) else {
                continue;
            };
            let dropped = (heard.len() - len) as f32;
            guesses.push(Guess { text, cost: cost + repair + 1.2 * dropped.sqrt(), is_whole: true });
        }
    }
    guesses.sort_by(|a, b| a.cost.total_cmp(&b.cost));
    let mut distinct: Vec<Guess> = Vec::new();
    for guess in guesses {
        if distinct.len() < 3 && distinct.iter().all(|kept| kept.text != guess.text) {
            distinct.push(guess);
        }
    }
    distinct.extend(hearings.into_iter().next().filter(|(_, text)| !text.is_empty()).map(|(cost, text)| Guess {
        text,
        cost,
        is_whole: false,
    }));
    distinct
}

/// The strings of capitals and digits that these tokens may stand for, cheapest first.
fn hearings(line: &Line<'_>, span: Range<usize>) -> Vec<(f32, String)> {
    let mut hearings = vec![(0.0, String::new())];
    let mut at = span.start;
    while at < span.end {
        let (count, next) = line
            .hit(at, Tag::Repeat)
            .filter(|_| !line.is(at, Tag::Spelled))
            .map_or((1, at), |hit| (hit.number.unsigned_abs() as usize, hit.end));
        let (options, end) = sounds(line, next);
        let extended = hearings.iter().flat_map(|(so_far, text): &(f32, String)| {
            options.iter().map(move |(cost, piece)| {
                (so_far + cost, format!("{text}{}", piece.to_ascii_uppercase().repeat(count)))
            })
        });
        hearings = extended.collect();
        hearings.sort_by(|a, b| a.0.total_cmp(&b.0));
        hearings.truncate(HEARINGS_MAX);
        at = end;
    }
    hearings
}

/// What the phrase at this token may stand for, each at a cost, and where it ends.
fn sounds(line: &Line<'_>, at: usize) -> (Vec<(f32, String)>, usize) {
    let word = line.word(at);
    if let Some(number) = line.number(at) {
        let mut digits = String::new();
        number.push_digits(line, &mut digits);
        let with_ending = (number.ordinal && number.written).then(|| (0.1, format!("{digits}{}", line.word(at + 1))));
        return (with_ending.into_iter().chain([(0.0, digits)]).collect(), number.end);
    }
    if let Some(letter) = letter_at(line, at) {
        let skipped = (letter.doubtful && word.len() == 1).then(|| (1.0, String::new()));
        return ([(0.0, letter.letter.to_string())].into_iter().chain(skipped).collect(), letter.end);
    }
    let talk = [Tag::Lead, Tag::Filler, Tag::Field, Tag::Is, Tag::Courtesy, Tag::Yes, Tag::Aside, Tag::Symbol]
        .iter()
        .map(|&tag| line.skip(at, tag))
        .max()
        .unwrap_or(at);
    let mut options = Vec::new();
    let mut end = at + 1;
    if let Some(hit) = line.hit(at, Tag::SoundsLike).filter(|hit| hit.end >= talk) {
        options.extend(hit.value.split('|').zip(1_u8..).map(|(piece, rank)| (0.3 * f32::from(rank), piece.to_owned())));
        end = hit.end;
    } else if talk > at + 1 {
        return (vec![(0.0, String::new())], talk);
    }
    let is_letters = line.is_word(at) && word.is_ascii() && end == at + 1;
    let is_glued = line.gap(at) == Gap::Glued || line.gap(at + 1) == Gap::Glued;
    if is_letters && (word.len() <= 3 || is_glued) {
        let is_sure = is_glued || line.shape(at) == Shape::Upper || !line.is_ordinary(at);
        options.push((if is_sure && options.is_empty() { 0.0 } else { 0.7 }, word.to_owned()));
    }
    if is_letters && word.len() > 2 && !is_glued && talk == at {
        // Callers make up their own spelling alphabet.
        options.push((if line.is(at, Tag::Stop) { 1.2 } else { 0.7 }, word.chars().take(1).collect()));
    }
    options.push((if talk > at || line.is(at, Tag::Stop) { 0.5 } else { 1.0 }, String::new()));
    (options, end)
}

/// The postcode that these capitals and digits make, and the cost of making them fit.
fn shaped(line: &Line<'_>, format: Postcodes, text: &str) -> Option<(String, f32)> {
    let patterns: &[&str] = if format == Postcodes::British { &BRITISH } else { &CANADIAN };
    let fitted = patterns.iter().filter(|pattern| pattern.len() == text.len()).filter_map(|pattern| {
        let mut code = String::new();
        let mut cost = 0.0_f32;
        for (slot, heard) in pattern.chars().zip(text.chars()) {
            let (c, repair) = match (slot, heard) {
                ('A', 'A'..='Z') | ('9', '0'..='9') => (heard, 0.0),
                ('A', '0') => ('O', 0.3),
                ('9', 'O') => ('0', 0.2),
                // Recognisers write "five" as a Roman numeral, and confuse "eight" with "H" and "A".
                ('9', 'V') => ('5', 0.2),
                ('9', 'H' | 'A') => ('8', 1.4),
                ('A', '8') => ('A', 1.4),
                _ => return None,
            };
            code.push(c);
            cost += repair;
        }
        if format == Postcodes::British {
            cost += british_cost(line, &mut code);
        }
        code.insert(code.len() - 3, ' ');
        Some((code, cost))
    });
    fitted.min_by(|a, b| a.1.total_cmp(&b.1))
}

/// How unlike a real British postcode this is. An area that does not exist becomes one that sounds like it.
fn british_cost(line: &Line<'_>, code: &mut String) -> f32 {
    let is_area = |area: &str| line.language.lexicon().knows(&area.to_ascii_lowercase(), Tag::PostcodeArea);
    let area: String = code.chars().take_while(char::is_ascii_alphabetic).collect();
    let (district, inward) =
        code.get(area.len()..).and_then(|rest| rest.split_at_checked(rest.len() - 3)).unwrap_or_default();
    let oddities = [
        (district.ends_with(['I', 'L', 'O', 'Q', 'Z']), 0.6),
        (district.len() == 2 && district.starts_with('0'), 0.4),
        (inward.contains(['C', 'I', 'K', 'M', 'O', 'V']), 1.0),
    ];
    let cost: f32 = oddities.iter().filter(|oddity| oddity.0).map(|oddity| oddity.1).sum();
    if is_area(&area) {
        return cost;
    }
    let swaps = area.char_indices().flat_map(|(at, heard)| {
        let alike = CONFUSED.iter().filter(move |set| set.contains(heard)).flat_map(|set| set.chars());
        alike.map(move |letter| (at, letter))
    });
    let swap = |(at, letter): (usize, char)| {
        area.char_indices().map(|(nth, heard)| if nth == at { letter } else { heard }).collect::<String>()
    };
    if let Some(real) = swaps.map(swap).find(|area| is_area(area)) {
        code.replace_range(..area.len(), &real);
    }
    cost + UNKNOWN_AREA_COST
}
