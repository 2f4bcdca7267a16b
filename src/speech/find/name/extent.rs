//! Where a name ends, and whether it looks like one. Many recognisers write no capitals, so a word is also judged by
//! whether the lexicon knows it as a name, as an everyday word, or not at all.

use std::ops::Range;

use crate::speech::find::Scan;
use crate::speech::words::{Gap, Line, Qualifier, Shape, Tag};

const WORDS_MAX: usize = 4;

/// How strongly the preceding words announce a name.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Trust {
    /// Nothing announces it, so it must start with a known first name.
    None,
    /// "C'est", "ma fille": it must look like a name.
    Some,
    /// "Je m'appelle", "Monsieur": any word but a function word will do.
    Full,
}

/// The tokens of the name that starts here.
pub fn words(scan: &Scan<'_>, start: usize, trust: Trust) -> Option<Range<usize>> {
    let line = scan.line;
    let (mut end, mut count) = (start, 0);
    for at in (start..start + 2 * WORDS_MAX).take_while(|&at| scan.is_free(at) && line.is_word(at)) {
        if at > start && line.gap(at).is_break() {
            break;
        }
        let after_particle = end < at;
        let is_linked = at > start && (line.gap(at) == Gap::Hyphen || (line.gap(at).is_tight() && after_particle));
        let may_be_particle = line.is(at, Tag::Particle) && line.is_word(at + 1) && !line.gap(at + 1).is_break();
        if may_be_particle && !is_linked && !line.is_proper(at) {
            // In "Paul Martin de la mairie" the name is over.
            let next_is_small = line.shape(at + 1) == Shape::Lower && !line.is(at + 1, Tag::Particle);
            // In "madame Marchal de Nantes" the last name has been said, and a town follows.
            let has_last_name = count == 1
                && !line.is(start, Tag::FirstName)
                && (line.follows(start, Tag::Title) || line.is(start, Tag::LastName))
                && !line.hits(line.back(start, 4), Tag::Intro).any(|intro| intro.is(Qualifier::Sure));
            let is_over = count >= 2
                || (has_last_name && line.is(at, Tag::Of))
                || (line.is_proper(start) && next_is_small)
                || (at == start && trust != Trust::Full);
            if is_over && line.shape(at) == Shape::Lower {
                break;
            }
        } else if is_linked || may_be_particle || is_name_word(line, start, at, count, trust) {
            let is_repeated = at > start && line.word(at) == line.word(at - 1);
            count += usize::from((!is_linked || after_particle) && !is_repeated);
            end = at + 1;
        } else {
            break;
        }
    }
    (end > start).then_some(start..end)
}

/// Whether this token can be a word of the name that begins at `start` and has `count` words so far.
fn is_name_word(line: &Line<'_>, start: usize, at: usize, count: usize, trust: Trust) -> bool {
    use Tag::{Courtesy, Day, Filler, Lead, Month, No, Outro, Stop, Title, Weekday, Yes};
    let known = is_known(line, at);
    let is_function =
        line.is_any(at, &[Stop, Title, Filler, Courtesy, Yes, No, Lead]) || line.number_over(at).is_some();
    let is_code = line.word(at).len() == 1 || line.gap(at + 1) == Gap::Glued;
    if is_code || count == WORDS_MAX || line.is(at, Outro) {
        return false;
    }
    if line.is_proper(at) {
        let is_date = line.is_any(at, &[Weekday, Month, Day]) && !(trust == Trust::Full && count == 0);
        return known || !(is_function || is_date || line.within(at, &[Tag::Field]));
    }
    if is_function {
        return known && count == 0 && line.is(at + 1, Tag::LastName);
    }
    let is_last = line.gap(at + 1).is_break();
    match line.shape(at) {
        Shape::Upper if line.word(at).len() <= 3 && !known => false,
        // A recogniser that wrote the first name with a capital would have given one to the last.
        Shape::Lower if count > 0 && line.is_proper(start) && !known => count == 1 && is_last && !line.is_ordinary(at),
        _ if !line.is_ordinary(at) => count < 3,
        _ if known => {
            count < 2 && (trust != Trust::None || count > 0 || line.is(at + 1, Tag::LastName) || line.is_proper(at + 1))
        }
        _ => {
            trust == Trust::Full
                && (count == 0 || (count == 1 && is_last && line.is(start, Tag::FirstName) && line.is(at, Tag::Common)))
        }
    }
}

pub fn is_known(line: &Line<'_>, at: usize) -> bool {
    line.is_any(at, &[Tag::FirstName, Tag::LastName])
}

/// Whether these words are a name by their look alone. A capital is enough where a name is `likely`.
pub fn is_evident(line: &Line<'_>, span: &Range<usize>, likely: bool) -> bool {
    let first = span.start;
    let is_backed = span.len() > 1 && (line.is_proper(first + 1) || line.is(first + 1, Tag::LastName));
    let stands_out = if line.is_cased {
        line.is_proper(first) || (line.shape(first) != Shape::Lower && !line.is_ordinary(first))
    } else {
        !line.is_ordinary(first)
    };
    let has_first_name = line.is(first, Tag::FirstName) && (stands_out || is_backed);
    let is_street =
        span.len() > 1 && line.hit(span.end - 1, Tag::StreetAfter).is_some_and(|street| !street.is(Qualifier::Weak));
    let is_town = span.len() == 1 && is_placed_as_town(line, first);
    (likely && line.is_proper(first)) || (has_first_name && !is_street && !is_town)
}

/// Whether the word before this token leads only to a place.
pub fn is_placed_as_town(line: &Line<'_>, at: usize) -> bool {
    line.hit_before(at, Tag::InTown).is_some_and(|hit| hit.is(Qualifier::Only))
}

/// Whether each word has a capital that nothing else explains.
pub fn is_set_in_capitals(line: &Line<'_>, span: &Range<usize>) -> bool {
    let is_name = |at| line.shape(at) == Shape::Capital && (!line.is_ordinary(at) || is_known(line, at));
    span.clone().all(|at| is_name(at) || line.is(at, Tag::Particle))
}
