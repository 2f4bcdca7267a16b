//! E-mail addresses: "jean point dupont arobase orange point fr", "p underscore okafor 77 at btinternet.com".

use std::ops::Range;

use super::{Candidate, Scan};
use crate::speech::Kind;
use crate::speech::words::{Gap, Hit, Line, Shape, Tag, letter_at};

const LOCAL_TOKENS_MAX: usize = 64;
const DOMAIN_TOKENS_MAX: usize = 32;
/// How many separate words may make the name of a host: "la poste".
const HOST_WORDS_MAX: usize = 4;
const ADDRESS_BYTES_MAX: usize = 160;

pub fn find(scan: &mut Scan<'_>) {
    let line = scan.line;
    let expected = scan.asked(Kind::Email).is_some() || scan.cues.0.iter().any(|cue| cue.slot.kind == Kind::Email);
    for sign in line.all(Tag::Symbol).filter(|symbol| symbol.value == "@") {
        // "At" is only an at sign between what can be the two halves of an address.
        let is_sure = expected || !line.is(sign.start, Tag::Stop);
        let Some((domain, end)) = domain(line, sign.end, is_sure) else { continue };
        let (domain, end) = corrected(line, domain, end);
        let start = local_start(scan, sign, expected);
        let local = spell(line, start..sign.start);
        let local = local.trim_matches(['.', '-']);
        let is_plain_word = sign.start == start + 1 && line.is_ordinary(start);
        let looks_so = !is_plain_word && (line.is(sign.end, Tag::Provider) || local.contains(['.', '_']));
        if !local.is_empty() && (is_sure || looks_so) && local.len() + domain.len() < ADDRESS_BYTES_MAX {
            scan.add(Candidate::new(Kind::Email, format!("{local}@{domain}"), start..end));
        } else if !line.is(sign.start, Tag::Stop) {
            scan.mark(sign.start..end, true);
        }
    }
}

fn is_dot(line: &Line<'_>, at: usize) -> bool {
    line.hit(at, Tag::Symbol).is_some_and(|symbol| symbol.value == ".")
}

/// Whether the token is part of the name of a symbol other than the at sign.
fn is_symbol(line: &Line<'_>, at: usize) -> bool {
    line.within(at, &[Tag::Symbol]) && line.hit(at, Tag::Symbol).is_none_or(|symbol| symbol.value != "@")
}

/// The domain that starts at this token, and the position after it.
fn domain(line: &Line<'_>, start: usize, is_sure: bool) -> Option<(String, usize)> {
    let mut end = None;
    let mut words = 0;
    for at in (start..start + DOMAIN_TOKENS_MAX).take_while(|&at| line.shape(at) != Shape::End) {
        let is_letter = line.word(at).len() == 1;
        // Recognisers write "hotmail point fr" as "Hotmail. Fr".
        let after_dot = at > start
            && (is_dot(line, at - 1) || line.gap(at) == Gap::Dot || (line.gap(at) == Gap::Sentence && end.is_none()));
        let goes_on = after_dot || is_dot(line, at) || line.gap(at).is_tight() || (is_letter && end.is_none());
        words += usize::from(!goes_on && !line.within(at, &[Tag::Symbol, Tag::Aside, Tag::AsIn]));
        let is_new_sentence =
            line.gap(at) == Gap::Sentence && !(line.is(at, Tag::TopDomain) || is_letter || is_dot(line, at));
        let may_be_host =
            line.is(at, Tag::Particle) || line.number(at).is_some() || is_symbol(line, at.wrapping_sub(1));
        let is_function_word = line.is(at, Tag::Stop) && !(is_sure && (at == start || may_be_host));
        let is_talk = !goes_on && (end.is_some() || is_function_word);
        if is_talk
            || is_new_sentence
            || words > HOST_WORDS_MAX
            || line.hit(at, Tag::Symbol).is_some_and(|s| s.value == "@")
        {
            break;
        }
        if after_dot {
            end = top_domain_end(line, at, is_sure && (line.gap(start) == Gap::Glued || is_dot(line, at - 1))).or(end);
        }
    }
    let provider = line.hit(start, Tag::Provider);
    let domain = match (end, provider) {
        // The provider "neuf" is no digit.
        (Some(end), Some(_)) if line.number(start).is_some() => {
            (line.word(start).to_owned() + &spell(line, start + 1..end), end)
        }
        (Some(end), _) => (spell(line, start..end), end),
        (None, Some(provider)) if is_sure => match line.hit(provider.end, Tag::TopDomain) {
            Some(top) if !line.gap(top.start).is_break() => {
                (format!("{}.{}", spell(line, start..provider.end), line.word(top.start)), top.end)
            }
            _ => (provider.value.to_owned(), provider.end),
        },
        (None, _) => return None,
    };
    Some(domain).filter(|(domain, _)| domain.contains('.') && !domain.starts_with('.'))
}

/// The end of the top domain at this token, said or spelled. With `is_sure`, it need not be a known one.
fn top_domain_end(line: &Line<'_>, at: usize, is_sure: bool) -> Option<usize> {
    let letters = (at..at + 4).take_while(|&at| line.word(at).len() == 1 && line.is_word(at)).count();
    let is_known = |end: &usize| line.language.lexicon().knows(&spell(line, at..*end), Tag::TopDomain);
    let is_word = line.is_word(at) && letters == 0 && (line.gap(at) == Gap::Dot || !line.is_ordinary(at));
    (at + 2..=at + letters).rfind(is_known).or((line.is(at, Tag::TopDomain) || (is_sure && is_word)).then_some(at + 1))
}

/// Applies a correction of the top-level domain, as in "…point com, euh non, point fr".
fn corrected(line: &Line<'_>, domain: String, end: usize) -> (String, usize) {
    let dot = line.skip_all(end, &[Tag::Filler, Tag::Correction, Tag::No]);
    let top_end = (dot > end && is_dot(line, dot)).then(|| top_domain_end(line, dot + 1, false)).flatten();
    match top_end.zip(domain.split_once('.')) {
        Some((top_end, (host, _))) => (format!("{host}{}", spell(line, dot..top_end)), top_end),
        None => (domain, end),
    }
}

/// Where the part before the at sign starts.
fn local_start(scan: &Scan<'_>, sign: Hit, expected: bool) -> usize {
    let line = scan.line;
    let tokens = (sign.start.saturating_sub(LOCAL_TOKENS_MAX)..sign.start).rev();
    let belongs = |at: usize| {
        let next = at + 1;
        let is_tied = line.gap(next).is_tight() && line.gap(next) != Gap::Apostrophe;
        if is_tied {
            true
        } else if line.gap(sign.start) == Gap::Glued {
            // If the recogniser wrote the address itself, only a part said before a pause can be missing from it.
            let is_cut_off = is_symbol(line, next) || (expected && line.shape(next) == Shape::Digits);
            !line.gap(next).is_break() && (is_symbol(line, at) || (is_cut_off && is_name_word(line, at)))
        } else {
            is_dictated(line, at, sign) || is_spoken_part(line, at, sign, expected)
        }
    };
    tokens.take_while(|&at| scan.is_free(at) && belongs(at)).last().unwrap_or(sign.start)
}

/// Whether the token is a symbol, a number, a letter, or a remark on them.
fn is_dictated(line: &Line<'_>, at: usize, sign: Hit) -> bool {
    let next = at + 1;
    let leads_on = next == sign.start
        || is_symbol(line, next)
        || line.word(next).len() == 1
        || line.number(next).is_some()
        || line.is_any(next, &[Tag::AsIn, Tag::Aside, Tag::Repeat]);
    line.within(at, &[Tag::Aside, Tag::AsIn, Tag::Accent, Tag::Repeat, Tag::Spelled])
        || is_symbol(line, at)
        || line.follows(at, Tag::AsIn)
        || line.number_over(at).is_some()
        || (line.word(at).len() == 1 && letter_at(line, at).is_some_and(|letter| !letter.doubtful || leads_on))
}

fn is_name_word(line: &Line<'_>, at: usize) -> bool {
    use Tag::{Channel, Correction, Courtesy, Field, Is, Lead, No, Stop, Yes};
    line.is_word(at)
        && !line.within(at, &[Lead, Field, Is, Yes, No, Correction, Courtesy, Channel])
        && !line.is(at, Stop)
}

/// Whether a whole word is part of the address rather than of the sentence before it.
fn is_spoken_part(line: &Line<'_>, at: usize, sign: Hit, expected: bool) -> bool {
    let next = at + 1;
    let after_symbol = is_symbol(line, at.wrapping_sub(1));
    let is_needed = next == sign.start || is_symbol(line, next) || after_symbol;
    let is_one_word = expected && line.has(Tag::Aside);
    if line.is(at, Tag::Filler) {
        return is_needed;
    }
    if line.gap(next) == Gap::Sentence && next < sign.start {
        return is_name_word(line, at) && !line.is_ordinary(at) && (expected || line.gap(at) != Gap::Sentence);
    }
    if line.is(at, Tag::Particle) && (after_symbol || (is_one_word && !line.follows(at, Tag::Lead))) {
        return true;
    }
    is_name_word(line, at)
        && (is_needed || is_one_word || !line.is_ordinary(at) || line.is_any(at, &[Tag::FirstName, Tag::LastName]))
}

/// The characters that these tokens dictate.
fn spell(line: &Line<'_>, span: Range<usize>) -> String {
    let mut text = String::new();
    // The place in `text` of the last whole word, while only letters have followed it.
    let mut word: Option<Range<usize>> = None;
    let mut at = span.start;
    while at < span.end {
        if at > span.start && !text.ends_with(['.', '-', '_']) && !line.is(at, Tag::Symbol) {
            text.extend(written_separator(line, at));
        }
        let (piece, end) = piece_at(line, at);
        if !matches!(piece, Piece::Letters(_)) {
            keep_spelled_form(&mut text, word.take());
        }
        if let Piece::Word(said) = piece {
            word = Some(text.len()..text.len() + said.len());
        }
        text.push_str(match &piece {
            Piece::Word(characters) | Piece::Fixed(characters) => characters,
            Piece::Letters(characters) | Piece::Digits(characters) => characters,
        });
        at = end;
    }
    keep_spelled_form(&mut text, word);
    text
}

enum Piece<'l> {
    Word(&'l str),
    Fixed(&'l str),
    Letters(String),
    Digits(String),
}

/// The character that the punctuation before this token stands for.
fn written_separator(line: &Line<'_>, at: usize) -> Option<char> {
    let is_long = |at: usize| line.word(at).len() > 1 && !line.within(at, &[Tag::Aside]);
    match line.gap(at) {
        Gap::Dot => Some('.'),
        Gap::Sentence if line.is_word(at) && is_long(at) && is_long(at - 1) => Some('.'),
        Gap::Hyphen if is_long(at) || is_long(at - 1) => Some('-'),
        Gap::Underscore => Some('_'),
        _ => None,
    }
}

/// What the phrase at this token dictates, and where it ends.
fn piece_at<'l>(line: &'l Line<'_>, at: usize) -> (Piece<'l>, usize) {
    let is_written = |gap| matches!(gap, Gap::Dot | Gap::Glued | Gap::Underscore);
    if is_written(line.gap(at)) || is_written(line.gap(at + 1)) {
        return (Piece::Fixed(line.word(at)), at + 1);
    }
    if let Some(symbol) = line.hit(at, Tag::Symbol) {
        return (
            Piece::Fixed(if matches!(symbol.value, "." | "-" | "_" | "+") { symbol.value } else { "" }),
            symbol.end,
        );
    }
    if let Some(end) =
        [Tag::Aside, Tag::Accent, Tag::Filler].iter().find_map(|&tag| line.hit(at, tag)).map(|hit| hit.end)
    {
        return (Piece::Fixed(""), end);
    }
    // "Deux T" doubles a letter in the middle of a spelling, and is 2T elsewhere.
    let in_spelling = line.word(at.wrapping_sub(1)).len() == 1 && line.language.rules.counts_double_letters;
    let two = line
        .number(at)
        .filter(|two| in_spelling && !two.written && two.value == 2 && letter_at(line, two.end).is_some());
    let repeat = line.hit(at, Tag::Repeat).filter(|_| !line.is(at, Tag::Spelled));
    let (count, at) = repeat
        .map(|hit| (hit.number.unsigned_abs() as usize, hit.end))
        .or(two.map(|two| (2, two.end)))
        .unwrap_or((1, at));
    let in_alphabet = |end| line.is(end, Tag::Alphabet) || line.follows(at, Tag::Alphabet);
    if let Some(letter) =
        letter_at(line, at).filter(|letter| !letter.doubtful || line.word(at).len() == 1 || in_alphabet(letter.end))
    {
        return (Piece::Letters(letter.letter.to_string().repeat(count)), letter.end);
    }
    match line.number(at).filter(|number| !number.ordinal) {
        Some(number) => {
            let mut digits = String::new();
            number.push_digits(line, &mut digits);
            (Piece::Digits(digits.repeat(count)), number.end)
        }
        None if line.is(at, Tag::Oh) => (Piece::Digits("0".repeat(count)), at + 1),
        None => (Piece::Word(line.word(at)), at + 1),
    }
}

/// In "dupond d u p o n t" the letters replace the word.
fn keep_spelled_form(text: &mut String, word: Option<Range<usize>>) {
    if let Some(word) = word
        && let (Some(said), Some(spelled)) = (text.get(word.clone()), text.get(word.end..))
        && spelled.len() >= 3
        && strsim::normalized_levenshtein(said, spelled) >= 0.5
    {
        text.replace_range(word, "");
    }
}
