//! E-mail addresses: "jean point dupont arobase orange point fr", "p underscore okafor 77 at btinternet.com".

use std::ops::Range;

use super::{Candidate, Scan};
use crate::speech::Kind;
use crate::speech::words::{Gap, Line, Shape, Tag, letter_at};

const PART_TOKENS_MAX: usize = 64;
const ADDRESS_BYTES_MAX: usize = 254;

pub fn find(scan: &mut Scan<'_>) {
    let line = scan.line;
    for sign in line.all(Tag::Symbol).filter(|symbol| symbol.value == "@") {
        let expected = scan.asked(Kind::Email).is_some() || scan.cues.0.iter().any(|cue| cue.want.kind == Kind::Email);
        // "At" is only an at sign between what can be the two halves of an address.
        let is_word = line.is(sign.start, Tag::Stop);
        let Some((domain, end)) = domain(line, sign.end, expected || !is_word) else { continue };
        let start = local_start(scan, sign.start, expected);
        let local = spell(line, start..sign.start);
        let local = local.trim_matches(['.', '-']);
        let is_plain_word = sign.start == start + 1 && line.is_ordinary(start);
        let is_provider = line.is(sign.end, Tag::Provider);
        let is_web_site = is_word && !expected && (is_plain_word || !is_provider && !local.contains(['.', '_']));
        if !local.is_empty() && !is_web_site && local.len() + domain.len() < ADDRESS_BYTES_MAX {
            scan.add(Candidate::new(Kind::Email, format!("{local}@{domain}"), start..end));
        }
    }
}

/// The domain that starts at this token, and the position after it.
fn domain(line: &Line<'_>, start: usize, sure: bool) -> Option<(String, usize)> {
    let mut best = None;
    let is_written = line.gap(start) == Gap::Glued;
    let mut words = 0;
    for at in (start..start + PART_TOKENS_MAX / 2).take_while(|&at| line.shape(at) != Shape::End) {
        let is_dot = |at| line.hit(at, Tag::Symbol).is_some_and(|symbol| symbol.value == ".");
        let after_dot = at > start
            && (is_dot(at - 1) || line.gap(at) == Gap::Dot || (line.gap(at) == Gap::Sentence && best.is_none()));
        let is_letter = line.word(at).len() == 1;
        let goes_on = after_dot || is_dot(at) || line.gap(at).is_tight() || (is_letter && best.is_none());
        words = if goes_on || line.within(at, &[Tag::Symbol, Tag::Aside, Tag::AsIn]) { words } else { words + 1 };
        let is_sentence = line.gap(at) == Gap::Sentence && !line.is(at, Tag::TopDomain) && !is_letter && !is_dot(at);
        if (best.is_some() && !goes_on) || words > 4 || is_sentence || (!sure && line.is(at, Tag::Stop) && !goes_on) {
            break;
        }
        let letters = (at..at + 4).take_while(|&at| line.word(at).len() == 1 && line.is_word(at)).count();
        let spelled = (2..=letters)
            .rev()
            .find(|&count| line.language.lexicon().knows(&spell(line, at..at + count), Tag::TopDomain));
        let is_top = line.is(at, Tag::TopDomain)
            || (line.is_word(at)
                && line.word(at).len() > 1
                && (is_written && line.gap(at) == Gap::Dot
                    || (sure && line.is(at.wrapping_sub(1), Tag::Symbol) && !line.is_ordinary(at))));
        if after_dot && (is_top || spelled.is_some()) {
            best = Some(at + spelled.unwrap_or(1));
        }
    }
    if let Some(end) = best {
        let domain = spell(line, start..end);
        return (domain.contains('.') && !domain.starts_with('.')).then_some((domain, end));
    }
    let provider = line.hit(start, Tag::Provider).filter(|_| sure)?;
    match line.hit(provider.end, Tag::TopDomain).filter(|_| !line.gap(provider.end).is_break()) {
        Some(top) => Some((format!("{}.{}", spell(line, start..provider.end), line.word(top.start)), top.end)),
        None => (!provider.value.is_empty()).then(|| (provider.value.to_owned(), provider.end)),
    }
}

/// Where the part before the at sign starts.
fn local_start(scan: &Scan<'_>, sign: usize, expected: bool) -> usize {
    let line = scan.line;
    let is_written = line.gap(sign) == Gap::Glued;
    let mut start = sign;
    while start > sign.saturating_sub(PART_TOKENS_MAX) && scan.is_free(start - 1) {
        let at = start - 1;
        let is_symbol =
            |at| line.within(at, &[Tag::Symbol]) && line.hit(at, Tag::Symbol).is_none_or(|hit| hit.value != "@");
        let is_dictated = line.within(at, &[Tag::Aside, Tag::AsIn, Tag::Accent, Tag::Repeat, Tag::Spelled])
            || is_symbol(at)
            || line.follows(at, Tag::AsIn)
            || line.number_over(at).is_some()
            || (line.word(at).len() == 1
                && letter_at(line, at).is_some_and(|letter| {
                    !letter.doubtful
                        || is_symbol(start)
                        || line.word(start).len() == 1
                        || line.is_any(start, &[Tag::AsIn, Tag::Aside])
                        || line.number(start).is_some()
                        || start == sign
                }));
        let is_tied = (start < sign && line.gap(start).is_tight() && line.gap(start) != Gap::Apostrophe)
            || (start == sign && is_written);
        let is_talk = line.within(
            at,
            &[Tag::Lead, Tag::Field, Tag::Is, Tag::Yes, Tag::No, Tag::Correction, Tag::Courtesy, Tag::Channel],
        );
        let is_word = line.is_word(at)
            && !is_talk
            && (!line.is(at, Tag::Stop)
                || line.is(at, Tag::Particle) && !line.is_ordinary(start) && is_symbol(at.wrapping_sub(1)));
        let is_needed = start == sign || is_symbol(start) || is_symbol(at.wrapping_sub(1));
        let belongs = match () {
            () if is_tied => true,
            () if is_written => {
                (is_symbol(at) && !line.gap(start).is_break())
                    || (start < sign && is_symbol(start) && is_word)
                    || (expected && line.shape(start) == Shape::Digits && is_word && !line.gap(start).is_break())
            }
            () if is_dictated => true,
            () if line.is(at, Tag::Filler) => {
                start < sign && (is_symbol(start) || is_symbol(at.wrapping_sub(1))) || start == sign
            }
            () if line.gap(start) == Gap::Sentence && start < sign => {
                is_word && !line.is_ordinary(at) && line.gap(at) != Gap::Sentence
                    || is_word && !line.is_ordinary(at) && expected
            }
            () => {
                is_word
                    && (is_needed
                        || !line.is_ordinary(at)
                        || line.is_any(at, &[Tag::FirstName, Tag::LastName])
                        || (expected && line.has_in(at..sign, Tag::Aside)))
            }
        };
        if !belongs {
            break;
        }
        start = at;
    }
    start
}

/// The characters that these tokens dictate.
fn spell(line: &Line<'_>, span: Range<usize>) -> String {
    let mut text = String::new();
    // Where the last whole word starts in `text`, and where the letters after it do.
    let mut respelled: Option<(usize, usize)> = None;
    let mut at = span.start;
    while at < span.end {
        let is_words = line.word(at).len() > 1 && line.word(at.wrapping_sub(1)).len() > 1 && line.is_word(at);
        match line.gap(at) {
            _ if at == span.start || text.ends_with(['.', '-', '_']) || line.is(at, Tag::Symbol) => {}
            Gap::Dot => text.push('.'),
            Gap::Sentence if is_words && !line.is(at, Tag::Aside) && !line.follows(at, Tag::Aside) => text.push('.'),
            Gap::Hyphen if line.word(at).len() > 1 || line.word(at - 1).len() > 1 => text.push('-'),
            Gap::Underscore => text.push('_'),
            _ => {}
        }
        let is_written = line.gap(at).is_tight() && line.gap(at) != Gap::Hyphen
            || matches!(line.gap(at + 1), Gap::Dot | Gap::Glued | Gap::Underscore);
        let counted = line.number(at).filter(|n| {
            !n.written
                && n.value == 2
                && letter_at(line, n.end).is_some()
                && line.word(at.wrapping_sub(1)).len() == 1
                && !line.language.twelve_hour_clock
        });
        let (count, next) = line
            .hit(at, Tag::Repeat)
            .filter(|_| !line.is(at, Tag::Spelled))
            .map(|hit| (hit.number.unsigned_abs() as usize, hit.end))
            .or(counted.map(|n| (2, n.end)))
            .unwrap_or((1, at));
        let letter = letter_at(line, next).filter(|letter| {
            !letter.doubtful
                || line.word(next).len() == 1
                || line.is(letter.end, Tag::Alphabet)
                || line.follows(next, Tag::Alphabet)
        });
        if letter.is_none() {
            keep_spelled_form(&mut text, respelled.take());
        }
        let mut piece = String::new();
        at = if is_written && line.shape(at) != Shape::Symbol {
            piece.push_str(line.word(at));
            at + 1
        } else if let Some(symbol) = line.hit(at, Tag::Symbol).filter(|symbol| symbol.value != "@") {
            piece.push_str(if symbol.value.len() == 1 && symbol.value != "'" { symbol.value } else { "" });
            symbol.end
        } else if line.is_any(at, &[Tag::Aside, Tag::Accent]) || (line.is(at, Tag::Filler) && letter.is_none()) {
            line.skip(at, Tag::Aside).max(line.skip(at, Tag::Accent)).max(line.skip(at, Tag::Filler))
        } else if let Some(letter) = letter {
            piece.push(letter.letter);
            letter.end
        } else if let Some(number) = line.number(next).filter(|number| !number.ordinal) {
            number.push_digits(line, &mut piece);
            number.end
        } else {
            respelled = Some((text.len(), text.len() + line.word(next).len()));
            piece.push_str(if line.is(next, Tag::Oh) { "0" } else { line.word(next) });
            next + 1
        };
        text.push_str(&piece.repeat(count));
    }
    keep_spelled_form(&mut text, respelled);
    text
}

/// In "dupond d u p o n t" the letters replace the word.
fn keep_spelled_form(text: &mut String, respelled: Option<(usize, usize)>) {
    if let Some((word, letters)) = respelled
        && let (Some(said), Some(spelled)) = (text.get(word..letters), text.get(letters..))
        && spelled.len() >= 3
        && strsim::normalized_levenshtein(said, spelled) >= 0.5
    {
        text.replace_range(word..letters, "");
    }
}
