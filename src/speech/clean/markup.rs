//! What is written between brackets and never said: SSML, a model's reasoning, sound tags and redaction placeholders.

use super::blank;
use crate::speech::Speaker;
use crate::speech::words::{Line, MASK, Shape, Tag, UNHEARD};

const TAG_BYTES_MAX: usize = 256;
const SOUND_BYTES_MAX: usize = 48;
/// The elements whose content is not spoken either, by their opening and closing tags.
const REASONING: [(&str, &str); 3] =
    [("<think>", "</think>"), ("<thinking>", "</thinking>"), ("<reasoning>", "</reasoning>")];

/// The text without its markup, if it has any.
pub fn without_markup(line: &Line<'_>, speaker: Speaker) -> Option<String> {
    let text = line.text;
    let mut cleaned: Option<String> = None;
    let mut done = 0;
    for (at, opener) in text.match_indices(['<', '[', '(', '*', '♪']) {
        let Some(rest) = text.get(at..).filter(|_| at >= done) else { continue };
        let reasoning = REASONING.iter().filter(|_| speaker == Speaker::Agent).find_map(|(open, close)| match () {
            () if rest.starts_with(open) => Some(at..rest.find(close).map_or(text.len(), |end| at + end + close.len())),
            // Some chat templates put the opening tag in the prompt.
            () => rest.starts_with(close).then(|| done..at + close.len()),
        });
        let enclosed = |closer: char, bytes_max: usize, is_markup: &dyn Fn(&str) -> bool| {
            let inner = rest.get(opener.len()..rest.floor_char_boundary(bytes_max))?.split_once(closer)?.0;
            is_markup(inner).then(|| at..at + opener.len() + inner.len() + closer.len_utf8())
        };
        let is_callers_sound = |inner: &str| speaker == Speaker::Caller && is_sound(&Line::new(inner, line.language));
        let (span, filling) = match opener {
            "<" => (reasoning.or_else(|| enclosed('>', TAG_BYTES_MAX, &is_tag)), ' '),
            "[" => (enclosed(']', SOUND_BYTES_MAX, &is_placeholder), UNHEARD),
            "(" => (enclosed(')', SOUND_BYTES_MAX, &is_callers_sound), UNHEARD),
            "*" => (enclosed('*', SOUND_BYTES_MAX, &is_callers_sound), UNHEARD),
            _ => (enclosed('♪', TAG_BYTES_MAX, &|_| true), UNHEARD),
        };
        if let Some(span) = span {
            done = span.end;
            let filling = if speaker == Speaker::Caller { filling } else { ' ' };
            blank(cleaned.get_or_insert_with(|| text.to_owned()), span, filling);
        }
    }
    cleaned
}

/// `</S1>`, `<break time="300ms"/>` or `<|en|>`, but neither `<jo@example.org>` nor `<HB004729>`.
fn is_tag(inner: &str) -> bool {
    let bare = inner.trim_matches(['/', '|']).trim_end();
    let (name, attributes) = bare.split_once(char::is_whitespace).unwrap_or((bare, ""));
    let is_token = inner.starts_with('|') && inner.ends_with('|');
    !inner.contains('<') && (is_token || (is_placeholder(name) && (attributes.is_empty() || attributes.contains('='))))
}

/// `BLANK_AUDIO`, `ACCOUNT_NUMBER_1` or `inaudible 00:12`: words, with at most a small number.
fn is_placeholder(inner: &str) -> bool {
    let is_allowed = |c: char| c.is_alphanumeric() || c == MASK || " _-:,'’".contains(c);
    inner.trim_start().starts_with(char::is_alphabetic)
        && inner.chars().all(is_allowed)
        && inner.split(|c: char| !c.is_numeric()).all(|digits| digits.len() <= 2)
}

/// Whether words in parentheses name a sound. A caller who types may put a day, a place or a person there.
fn is_sound(inner: &Line<'_>) -> bool {
    use Tag::{Card, Correction, Day, Field, Month, Not, Role, Secret, Topic, Weekday, Whose};
    let is_plain = |at| {
        (inner.shape(at) == Shape::Lower || (at == 0 && inner.shape(at) == Shape::Capital))
            && !inner.is_any(at, &[Card, Correction, Day, Field, Month, Not, Role, Secret, Topic, Weekday, Whose])
    };
    let is_name = inner.shape(0) == Shape::Capital && inner.is_any(0, &[Tag::FirstName, Tag::LastName]);
    inner.word(0).len() > 1 && inner.numbers.is_empty() && !is_name && (0..inner.len()).all(is_plain)
}
