//! How a name is written: its capitals, and the spellings and hints that change it.

use std::ops::Range;

use crate::speech::words::{Hint, Line, Qualifier, Shape, Tag, fold};

/// The name as it should be written, without the words said twice.
pub fn written(line: &Line<'_>, span: Range<usize>) -> String {
    // "Tessier, Monique Tessier".
    let says_last_first =
        span.len() == 3 && line.word(span.start).len() > 2 && line.word(span.start) == line.word(span.end - 1);
    let span = span.start + usize::from(says_last_first)..span.end;
    let mut text = String::new();
    for at in span.clone().filter(|&at| at == span.start || line.word(at) != line.word(at - 1)) {
        if at > span.start {
            text.push_str(if line.gap(at).is_tight() { line.before(at) } else { " " });
        }
        let said = line.said(at..at + 1);
        match line.shape(at) {
            Shape::Lower
                if line.hit(at, Tag::Particle).is_some_and(|p| p.is(Qualifier::Small)) && at + 1 < span.end =>
            {
                text.push_str(said)
            }
            Shape::Upper => text.push_str(&capitalise(&said.to_lowercase())),
            _ => text.push_str(&capitalise(said)),
        }
    }
    text
}

/// The text with a capital at the start of each word.
pub fn capitalise(text: &str) -> String {
    let mut capitalised = String::with_capacity(text.len());
    for c in text.chars() {
        match capitalised.chars().next_back() {
            None | Some(' ' | '-' | '\'') => capitalised.extend(c.to_uppercase()),
            Some(_) => capitalised.push(c),
        }
    }
    capitalised
}

/// Rewrites the words of the name that these letters spell.
pub fn respell(name: &str, spelled: &str) -> String {
    let words: Vec<&str> = name.split(' ').collect();
    let letters = fold(spelled);
    let said = |range: &Range<usize>| words.get(range.clone()).unwrap_or_default().join(" ");
    let ranges = (0..words.len()).flat_map(|start| (start + 1..=words.len()).map(move |end| start..end));
    let scored = ranges.map(|range| (strsim::normalized_levenshtein(&fold(&said(&range)), &letters), range));
    let Some((likeness, range)) = scored.max_by(|a, b| a.0.total_cmp(&b.0)) else { return capitalise(spelled) };
    let old = said(&range);
    let is_partial = words.iter().any(|word| fold(word).starts_with(&letters) && fold(word).len() > letters.len() + 2);
    let adds_marks = spelled.chars().any(|c| !c.is_ascii_alphabetic() && c != ' ');
    if is_partial || (fold(&old) == letters && !adds_marks) {
        return name.to_owned();
    }
    if likeness < 0.25 && words.len() == 1 {
        return format!("{name} {}", capitalise(spelled));
    }
    let mut new = spelled.to_owned();
    // Letters that run over two words are cut where they best match the second.
    if let Some((_, last)) = old.rsplit_once(' ').filter(|_| !spelled.contains([' ', '-'])) {
        let cuts = spelled.char_indices().skip(1).filter_map(|(cut, _)| Some((cut, spelled.split_at_checked(cut)?)));
        let distance = |(head, tail): (&str, &str)| {
            strsim::levenshtein(&fold(tail), &fold(last))
                + strsim::levenshtein(&fold(head), &fold(old.strip_suffix(last).unwrap_or_default()))
        };
        cuts.min_by_key(|&(_, halves)| distance(halves)).into_iter().for_each(|(cut, _)| new.insert(cut, ' '));
    }
    [said(&(0..range.start)), capitalise(&new), said(&(range.end..words.len()))].join(" ").trim().to_owned()
}

/// The name with `word` in place of the word that is most like it.
pub fn replace_closest(name: &str, word: &str) -> String {
    let likeness = |old: &&str| strsim::normalized_levenshtein(&fold(old), &fold(word));
    let closest = name.split(' ').max_by(|a, b| likeness(a).total_cmp(&likeness(b))).unwrap_or(name);
    name.split(' ').map(|old| if old == closest { word } else { old }).collect::<Vec<_>>().join(" ")
}

/// Applies a hint to the name: to the word `repeated` just before the hint, or else to the last word that it fits.
pub fn respell_by_hint(name: &str, hint: &Hint, repeated: &str) -> Option<String> {
    let words: Vec<&str> = name.split(' ').collect();
    let respelled = words.iter().enumerate().rev().filter_map(|(nth, word)| Some((nth, *word, hint.apply(word)?)));
    let (nth, _, new) = respelled
        .min_by_key(|(_, word, new)| (fold(word) != repeated, (word.to_lowercase() != *new) != hint.is_removal()))?;
    let word = |(at, old): (usize, &&str)| {
        if at == nth && old.to_lowercase() != new { capitalise(&new) } else { (*old).to_owned() }
    };
    Some(words.iter().enumerate().map(word).collect::<Vec<_>>().join(" "))
}
