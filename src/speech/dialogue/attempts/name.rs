//! The name that several hearings and a spelling support.

use super::{Evidence, Form, best};
use crate::speech::find::{capitalise, respell};
use crate::speech::words::{Lexicon, Tag, fold};

/// How many hearings of each word are tried against the spelling.
const OPTIONS_MAX: usize = 6;
/// How much likelier a word is for being a known name.
const KNOWN_ODDS: f32 = 4.0;
/// How much less likely a name is for each letter that the spelling contradicts.
const LETTER_ODDS: f32 = 0.25;
/// Letters that sound alike on the phone.
const CONFUSED: [&str; 6] = ["bcdegptvz", "fsx", "mn", "ahjk", "iyr", "aei"];

/// The ways in which one word of the name was heard, with their weights.
type Options = Vec<(String, f32)>;

pub fn choose(evidence: &[Evidence], lexicon: &Lexicon) -> Option<(String, bool)> {
    let spoken: Vec<&Evidence> = evidence.iter().filter(|piece| piece.form == Form::Whole).collect();
    let spelled: Vec<&Evidence> = evidence.iter().filter(|piece| piece.form != Form::Whole).collect();
    let clean = spelled.iter().rfind(|piece| piece.form == Form::Spelled { noise: 0 });
    let Some((likeliest, rivalled)) =
        best(spoken.iter().map(|piece| (piece.text.as_str(), support(&spoken, &piece.text))))
    else {
        return Some((capitalise(&clean?.text), spelled.len() > 1));
    };
    // With nothing to say that the recogniser is struggling, the letters are right.
    if let ([_], [_], Some(clean)) = (spoken.as_slice(), spelled.as_slice(), clean) {
        return Some((respell(likeliest, &clean.text), false));
    }
    if likeliest.split(' ').count() > 2 && support(&spoken, likeliest) > 1.5 {
        return Some((clean.map_or_else(|| likeliest.to_owned(), |clean| respell(likeliest, &clean.text)), rivalled));
    }
    let [mut firsts, mut lasts] = options(&spoken, lexicon);
    for piece in &spelled {
        add_spelled(piece, &mut firsts, &mut lasts);
    }
    let ranked = |mut options: Options, tag| {
        for (word, weight) in &mut options {
            *weight *= if lexicon.knows(&fold(word), tag) {
                KNOWN_ODDS
            } else if lexicon.knows(&fold(word), Tag::Common) {
                0.4
            } else {
                1.0
            };
        }
        options.sort_by(|a, b| b.1.total_cmp(&a.1));
        options.truncate(OPTIONS_MAX);
        if options.is_empty() { vec![(String::new(), 1.0)] } else { options }
    };
    let (firsts, lasts) = (ranked(firsts, Tag::FirstName), ranked(lasts, Tag::LastName));
    let total: f32 = spelled.iter().map(|piece| piece.weight).sum();
    let pairs = firsts.iter().flat_map(|first| lasts.iter().map(move |last| (first, last)));
    best(pairs.map(|((first, first_weight), (last, last_weight))| {
        let (head, tail) = (fold(first), fold(last));
        let errors: f32 =
            spelled.iter().map(|piece| piece.weight / total * errors(&head, &tail, &fold(&piece.text))).sum();
        (format!("{first} {last}").trim().to_owned(), first_weight * last_weight * LETTER_ODDS.powf(errors))
    }))
}

fn support(spoken: &[&Evidence], text: &str) -> f32 {
    spoken.iter().filter(|piece| piece.text == text).map(|piece| piece.weight).sum()
}

fn add(options: &mut Options, word: &str, weight: f32) {
    match options.iter_mut().find(|(known, _)| fold(known) == fold(word)) {
        Some((_, known)) => *known += weight,
        None => options.push((word.to_owned(), weight)),
    }
}

/// The hearings of the first name and of the last.
fn options(spoken: &[&Evidence], lexicon: &Lexicon) -> [Options; 2] {
    let (mut firsts, mut lasts) = (Options::new(), Options::new());
    for piece in spoken {
        if let Some((first, last)) = piece.text.split_once(' ') {
            let share = if last.contains(' ') { 0.3 } else { 1.0 };
            add(&mut firsts, first, piece.weight * share);
            add(&mut lasts, last, piece.weight * share);
        }
    }
    for piece in spoken.iter().filter(|piece| !piece.text.contains(' ')) {
        let word = fold(&piece.text);
        let likeness = |options: &Options| {
            options.iter().map(|(known, _)| strsim::normalized_levenshtein(&fold(known), &word)).fold(0.0, f64::max)
        };
        let (as_first, as_last) = (likeness(&firsts), likeness(&lasts));
        let is_first =
            if as_first.max(as_last) >= 0.4 { as_first > as_last } else { lexicon.knows(&word, Tag::FirstName) };
        let is_stray = as_first.max(as_last) < 0.4
            && !lexicon.knows(&word, Tag::FirstName)
            && !lexicon.knows(&word, Tag::LastName);
        if !is_stray || (firsts.is_empty() && lasts.is_empty()) {
            add(if is_first { &mut firsts } else { &mut lasts }, &piece.text, piece.weight);
        }
    }
    [firsts, lasts]
}

/// Adds the words that a spelling gives, cut where it best matches what was spoken.
fn add_spelled(piece: &Evidence, firsts: &mut Options, lasts: &mut Options) {
    let Form::Spelled { noise } = piece.form else { return };
    let letters = fold(&piece.text);
    let nearest = |options: &Options, part: &str| {
        options.iter().map(|(word, _)| distance(&fold(word), part)).min_by(f32::total_cmp)
    };
    let cost = |options: &Options, part: &str| {
        if part.is_empty() { 1.0 } else { nearest(options, part).unwrap_or(1.0 + 0.3 * part.len() as f32) }
    };
    let cuts = (0..=letters.len()).filter_map(|cut| letters.split_at_checked(cut));
    let costed = cuts.map(|(head, tail)| (cost(firsts, head) + cost(lasts, tail), head, tail));
    let Some((_, head, tail)) = costed.min_by(|a, b| a.0.total_cmp(&b.0)) else { return };
    let weight = piece.weight * if noise == 0 { 0.5 } else { 0.15 };
    for (options, part) in [(firsts, head), (lasts, tail)] {
        if part.len() > 2 {
            add(options, &capitalise(part), weight);
        }
    }
}

/// How many letters of a spelling contradict a name. The spelling may be of one word, or stop early.
fn errors(first: &str, last: &str, letters: &str) -> f32 {
    let whole = format!("{first}{last}");
    let cut_short = whole.get(..letters.len()).map_or(f32::MAX, |start| distance(start, letters) + 1.0);
    [distance(&whole, letters), distance(first, letters) + 0.5, distance(last, letters) + 0.5, cut_short]
        .into_iter()
        .fold(f32::MAX, f32::min)
}

/// The edit distance, in which letters that sound alike are nearer.
fn distance(word: &str, letters: &str) -> f32 {
    let mut row: Vec<f32> = (0..=letters.len()).map(|count| 0.7 * count as f32).collect();
    for wanted in word.bytes() {
        let mut diagonal = row.first().copied().unwrap_or_default();
        let mut left = diagonal + 0.7;
        let mut cells = row.iter_mut();
        cells.next().into_iter().for_each(|cell| *cell = left);
        for (cell, heard) in cells.zip(letters.bytes()) {
            let is_confused =
                || CONFUSED.iter().any(|set| set.as_bytes().contains(&wanted) && set.as_bytes().contains(&heard));
            let swap = if wanted == heard {
                0.0
            } else if is_confused() {
                0.6
            } else {
                1.0
            };
            left = (diagonal + swap).min(*cell + 0.7).min(left + 0.7);
            diagonal = std::mem::replace(cell, left);
        }
    }
    row.last().copied().unwrap_or_default()
}
