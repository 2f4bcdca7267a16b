//! Chooses a name from several transcriptions of it and from its spelling.

use super::{Evidence, Form, best};
use crate::speech::find::{capitalise, respell};
use crate::speech::words::{Lexicon, Tag, fold};

/// How many transcriptions of each word are compared with the spelling.
const OPTIONS_MAX: usize = 6;
/// How much likelier a word is for being a known name, and how much less for being an everyday word.
const KNOWN_ODDS: f32 = 8.0;
const COMMON_ODDS: f32 = 0.4;
/// How much less likely a name is for each letter that the spelling contradicts.
const LETTER_ODDS: f32 = 0.3;
/// The weight of a spelling relative to a spoken name, when its letters are distinct and when they run together.
const CLEAN_WEIGHT: f32 = 2.0;
const NOISY_WEIGHT: f32 = 0.2;
/// The weight of a known name that was not transcribed but is within `NEAR_DISTANCE` of the spelling.
const UNHEARD_WEIGHT: f32 = 0.1;
const NEAR_DISTANCE: f32 = 1.5;
/// With this share of the best support, another transcription ties with it.
const TIE_SHARE: f32 = 0.85;
/// Letters that sound alike on the phone.
const CONFUSED: [&str; 6] = ["bcdegptvz", "fsx", "mn", "ahjk", "iyr", "aei"];

/// The ways in which one word of the name was heard, with their weights.
type Options = Vec<(String, f32)>;

/// The name, and the runner-up's share of its support.
pub fn choose(evidence: &[Evidence], lexicon: &Lexicon) -> Option<(String, f32)> {
    let (spoken, spelled): (Vec<&Evidence>, Vec<&Evidence>) =
        evidence.iter().partition(|piece| piece.form == Form::Whole);
    let clean = spelled.iter().rfind(|piece| piece.form == Form::Spelled { noise: 0 });
    let supported = spoken.iter().map(|piece| (piece.text.as_str(), support(&spoken, &piece.text)));
    let Some((likeliest, rival_share)) = best(supported) else {
        let text = &clean?.text;
        return Some((
            capitalise(text),
            (spelled.iter().map(|piece| piece.weight).sum::<f32>() - support(&spelled, text)) / support(&spelled, text),
        ));
    };
    // If all the transcriptions agree and the spelling is clean, the spelling is trusted.
    let is_steady = spelled.len() == 1 && spoken.iter().all(|piece| piece.text == likeliest);
    let is_long = likeliest.split(' ').count() > 2
        && (support(&spoken, likeliest) > 1.5 || (rival_share < TIE_SHARE && spelled.is_empty()));
    if (is_steady && clean.is_some()) || is_long {
        return Some((
            clean.map_or_else(|| likeliest.to_owned(), |clean| respell(likeliest, &clean.text)),
            rival_share,
        ));
    }
    let heard = options(&spoken, lexicon);
    let [mut firsts, mut lasts] = heard.clone();
    for (nth, piece) in spelled.iter().enumerate() {
        let [first, last] = cut(piece, &heard);
        for (options, tag, word) in [(&mut firsts, Tag::FirstName, first), (&mut lasts, Tag::LastName, last)] {
            let Some(SpelledWord { letters, gap }) = word else { continue };
            let trust = if piece.form == (Form::Spelled { noise: 0 }) { CLEAN_WEIGHT } else { NOISY_WEIGHT };
            // The further the letters are from all that was spoken, the likelier it is that they were misheard.
            add(options, &capitalise(&letters), piece.weight * trust * LETTER_ODDS.powf(gap));
            if nth == 0 && !lexicon.knows(&letters, tag) {
                for name in lexicon.names(tag).filter(|name| is_near(name, &letters)) {
                    add(options, &capitalise(name), UNHEARD_WEIGHT);
                }
            }
        }
    }
    let (firsts, lasts) = (ranked(firsts, lexicon, Tag::FirstName), ranked(lasts, lexicon, Tag::LastName));
    let total: f32 = spelled.iter().map(|piece| piece.weight).sum();
    let spellings: Vec<(String, f32)> = spelled.iter().map(|piece| (fold(&piece.text), piece.weight / total)).collect();
    let pairs = firsts.iter().flat_map(|first| lasts.iter().map(move |last| (first, last)));
    best(pairs.map(|((first, first_weight), (last, last_weight))| {
        let (head, tail) = (fold(first), fold(last));
        let errors: f32 = spellings.iter().map(|(letters, share)| share * errors(&head, &tail, letters)).sum();
        (format!("{first} {last}").trim().to_owned(), first_weight * last_weight * LETTER_ODDS.powf(errors))
    }))
}

/// The likeliest options, with known names favoured. If there are none, the word is left out.
fn ranked(mut options: Options, lexicon: &Lexicon, tag: Tag) -> Options {
    for (word, weight) in &mut options {
        let odds = [(tag, KNOWN_ODDS), (Tag::Common, COMMON_ODDS)]
            .into_iter()
            .find(|&(tag, _)| lexicon.knows(&fold(word), tag));
        *weight *= odds.map_or(1.0, |(_, odds)| odds);
    }
    options.sort_by(|a, b| b.1.total_cmp(&a.1));
    options.truncate(OPTIONS_MAX);
    if options.is_empty() { vec![(String::new(), 1.0)] } else { options }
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

/// The transcriptions of the first name, and those of the last name.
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

/// The letters that spell one word of the name.
struct SpelledWord {
    letters: String,
    /// Their edit distance from the closest transcription of that word.
    gap: f32,
}

/// A spelling cut into a first and a last name, where it best matches what was spoken.
fn cut(piece: &Evidence, [firsts, lasts]: &[Options; 2]) -> [Option<SpelledWord>; 2] {
    let letters = fold(&piece.text);
    let gap = |options: &Options, part: &str| {
        let nearest =
            options.iter().take(OPTIONS_MAX).map(|(word, _)| distance(&fold(word), part)).min_by(f32::total_cmp);
        if part.is_empty() { 1.0 } else { nearest.unwrap_or(1.0 + 0.3 * part.len() as f32) }
    };
    let cuts = (0..=letters.len()).filter_map(|cut| letters.split_at_checked(cut));
    let scored = cuts.map(|(head, tail)| [(head, gap(firsts, head)), (tail, gap(lasts, tail))]);
    let total = |[head, tail]: &[(&str, f32); 2]| head.1 + tail.1;
    let best = scored.min_by(|a, b| total(a).total_cmp(&total(b))).unwrap_or_default();
    best.map(|(part, gap)| (part.len() > 2).then(|| SpelledWord { letters: part.to_owned(), gap }))
}

fn is_near(name: &str, letters: &str) -> bool {
    // Two cheap tests rule out most names before the edit distance is computed.
    name.len().abs_diff(letters.len()) <= 2
        && name.bytes().filter(|letter| !letters.as_bytes().contains(letter)).count() <= 2
        && distance(name, letters) <= NEAR_DISTANCE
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
