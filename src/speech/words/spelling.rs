//! Spelled words: "D comme Daniel, U, deux P", "e accent aigu", and hints such as "avec un D".

use unicode_normalization::char::compose;

use super::{Gap, Line, Qualifier, Shape, Tag, fold};

const LETTERS_MAX: usize = 64;

/// One letter, however it is said.
#[derive(Debug, Clone, Copy)]
pub struct Letter {
    /// In lower case, without an accent.
    pub letter: char,
    pub end: usize,
    /// It may as well be a word: "a", "I", "Victor".
    pub doubtful: bool,
}

/// The letter said at this token.
pub fn letter_at(line: &Line<'_>, at: usize) -> Option<Letter> {
    if !line.is_word(at) {
        return None;
    }
    let word = line.word(at);
    let initial = |at| line.word(at).chars().next().filter(char::is_ascii_lowercase);
    let named = line.hit(at, Tag::Spelled).filter(|hit| hit.value.len() == 1);
    let (letter, end, doubtful) = if let Some(hit) = named {
        (hit.value.chars().next()?, hit.end, false)
    } else if word.len() == 1 && !line.is(at, Tag::Alphabet) {
        let rules = &line.language.rules;
        let is_never_letter = rules.never_letters.iter().any(|word| word == line.said(at..at + 1));
        if line.gap(at + 1) == Gap::Apostrophe || line.gap(at) == Gap::Apostrophe || is_never_letter {
            return None;
        }
        let takes_capital = rules.capital_words.iter().any(|capital| capital.eq_ignore_ascii_case(word));
        let is_word = line.is(at, Tag::WordLetter) && (line.shape(at) == Shape::Lower || takes_capital);
        // Without its apostrophe, the "c" of "c est" is still no letter.
        let in_phrase = line.hit(at, Tag::Lead).is_some_and(|hit| hit.end > at + 1 && line.word(at + 1).len() > 1);
        if in_phrase {
            return None;
        }
        (initial(at)?, at + 1, is_word)
    } else {
        (initial(at)?, line.hit(at, Tag::Alphabet)?.end, true)
    };
    // The example word wins over the letter, which is easier to mishear.
    if let Some(as_in) = line.hit(end, Tag::AsIn) {
        let example =
            (as_in.end..as_in.end + 2).find(|&at| line.word(at).starts_with(letter) && line.word(at).len() > 1);
        let other = Some(as_in.end).filter(|&at| line.is_word(at) && !line.is_ordinary(at) && line.word(at).len() > 2);
        if let Some(example) = example.or(other.filter(|_| !doubtful && !as_in.is(Qualifier::Weak))) {
            let end = line.skip(example, Tag::Alphabet).max(example + 1);
            return Some(Letter { letter: initial(example)?, end, doubtful: false });
        }
    }
    Some(Letter { letter, end, doubtful })
}

/// A word given letter by letter.
#[derive(Debug, Clone)]
pub struct Spelling {
    /// In lower case, with its accents, hyphens and spaces.
    pub text: String,
    pub start: usize,
    pub end: usize,
    /// How many of its letters the recogniser ran together or wrote as words.
    pub noise: usize,
}

impl Spelling {
    /// Reads at least two letters from this token on. `noisy` is for the answer to "please spell it", where every
    /// token stands for letters.
    pub fn read(line: &Line<'_>, start: usize, noisy: bool) -> Option<Self> {
        let mut spelling = Self { text: String::new(), start, end: start, noise: 0 };
        let (mut at, mut sure, mut letters) = (start, 0, 0);
        let mut kept = 0;
        while spelling.text.len() < LETTERS_MAX {
            let (count, next) = repetition(line, at).unwrap_or((1, at));
            let mut doubtful = false;
            if let Some(letter) = letter_at(line, next) {
                let written = line.said(next..next + 1).chars().flat_map(char::to_lowercase).next();
                let accented = written.filter(|c| !c.is_ascii()).unwrap_or(letter.letter);
                spelling.text.extend(std::iter::repeat_n(accented, count));
                (at, letters) = (letter.end, letters + count);
                doubtful = letter.doubtful && line.word(next).len() == 1;
                sure += usize::from(!doubtful);
            } else if letters == 0 && !noisy {
                return None;
            } else if let Some(hit) = line.hit(at, Tag::Accent) {
                spelling.accent_last(hit.value);
                at = hit.end;
            } else if let Some(hit) =
                line.hit(at, Tag::Symbol).filter(|hit| matches!(hit.value, "-" | "'") || hit.is(Qualifier::Space))
            {
                spelling.text.push(hit.value.chars().next().filter(|_| !hit.is(Qualifier::Space)).unwrap_or(' '));
                at = hit.end;
                continue;
            } else if line.is_any(at, &[Tag::Aside, Tag::Filler]) {
                at = line.skip_all(at, &[Tag::Aside, Tag::Filler]);
                continue;
            } else if let Some((chunk, end)) = run_together(line, at, noisy) {
                spelling.text.push_str(chunk);
                (at, letters, spelling.noise) = (end, letters + chunk.len(), spelling.noise + chunk.len());
            } else {
                break;
            }
            // A last "a" or "I" after a pause opens the next sentence.
            let opens_sentence = doubtful && line.is_word(at) && !line.gap(at).is_break() && {
                line.gap(at - 1).is_break()
                    || line.language.rules.capital_words.iter().any(|word| word == line.said(at - 1..at))
            };
            if !opens_sentence {
                (spelling.end, kept) = (at, spelling.text.len());
            }
        }
        spelling.text.truncate(kept);
        (sure >= 2 || (sure == 1 && letters >= 3)).then_some(spelling)
    }

    /// Whether most of a line is letters, however badly they were heard.
    pub fn fills(line: &Line<'_>) -> bool {
        let is_letters = |&at: &usize| {
            line.word(at).len() <= 3 || line.within(at, &[Tag::Alphabet, Tag::AsIn, Tag::Accent, Tag::Repeat])
        };
        2 * (0..line.len()).filter(is_letters).count() > line.len()
    }

    /// Whether most of its letters were heard one by one.
    pub fn is_clean(&self) -> bool {
        2 * self.noise < self.text.len()
    }

    fn accent_last(&mut self, mark: &str) {
        let mark = u32::from_str_radix(mark, 16).ok().and_then(char::from_u32);
        if let Some(accented) = self.text.chars().next_back().zip(mark).and_then(|(last, mark)| compose(last, mark)) {
            self.text.pop();
            self.text.push(accented);
        }
    }
}

/// "Double" or "deux" before a letter: the count, and where the letter is.
fn repetition(line: &Line<'_>, at: usize) -> Option<(usize, usize)> {
    if line.is(at, Tag::Spelled) {
        return None;
    }
    let (count, end) = match line.hit(at, Tag::Repeat) {
        Some(hit) => (hit.number.unsigned_abs() as usize, hit.end),
        None => line.number(at).filter(|n| n.small(2..=2).is_some()).map(|n| (2, line.skip(n.end, Tag::Times)))?,
    };
    letter_at(line, end).map(|_| (count, end))
}

/// Letters that the recogniser wrote as one token.
fn run_together<'l>(line: &'l Line<'_>, at: usize, noisy: bool) -> Option<(&'l str, usize)> {
    let word = line.word(at);
    if line.shape(at) == Shape::Upper && word.len() <= 3 && word.is_ascii() {
        return Some((word, at + 1));
    }
    if !noisy || !line.is_word(at) || !word.is_ascii() {
        return None;
    }
    let sound = line.hit(at, Tag::SoundsLike).filter(|hit| hit.value.starts_with(|c: char| c.is_ascii_lowercase()));
    let near_letter = letter_at(line, at + 1).is_some() || line.shape(at + 1) == Shape::Upper;
    match sound {
        Some(hit) => Some((hit.value.split('|').next()?, hit.end)),
        None if word.len() <= 3 && !line.is_any(at, &[Tag::Lead, Tag::Yes]) => Some((word, at + 1)),
        None => (word.len() <= 6 && !line.is_ordinary(at) && (near_letter || at + 1 == line.len()))
            .then_some((word, at + 1)),
    }
}

/// A remark on one letter of a word: "avec un D à la fin", "two Ls", "no H".
#[derive(Debug, Clone, Copy)]
pub struct Hint {
    letter: char,
    /// How many times in a row the letter is written.
    count: usize,
    /// `Start`, `End` or `None`.
    position: Qualifier,
    /// The letter may end a name without being heard.
    may_be_silent: bool,
    pub end: usize,
}

/// Letters that give the same sound in a name.
const ALIKE: [&str; 8] = ["iy", "ckq", "szx", "dt", "vw", "gj", "cs", "mn"];

impl Hint {
    pub fn read(line: &Line<'_>, at: usize) -> Option<Self> {
        let with = line.hit(at, Tag::With)?;
        let counted = line.number(with.end).and_then(|n| Some((n.small(1..=2)?.unsigned_abs().into(), n.end)));
        let repeated = line.hit(with.end, Tag::Repeat).map(|hit| (2, hit.end));
        let article =
            line.hit(with.end, Tag::Article).filter(|hit| line.word(hit.end).len() == 1).map(|hit| (1, hit.end));
        let (count, at) = counted.or(repeated).or(article).unwrap_or((1, with.end));
        let plural = line
            .word(at)
            .strip_suffix(&line.language.rules.letter_plural)
            .filter(|letter| letter.len() == 1 && count == 2);
        let before_apostrophe = Some(line.word(at)).filter(|word| word.len() == 1 && count == 2);
        let (letter, end) = match plural.or(before_apostrophe) {
            Some(letter) => (letter.chars().next()?, at + 1),
            None => letter_at(line, at).filter(|l| !l.doubtful || at > with.end).map(|l| (l.letter, l.end))?,
        };
        let spells_on = letter_at(line, end).is_some_and(|next| !next.doubtful) && line.gap(end) != Gap::Sentence;
        let position = line.hit(end, Tag::Position);
        let count = if with.number < 0 { 0 } else { count };
        let hint = Self {
            letter,
            count,
            may_be_silent: line.language.rules.silent_endings.contains(letter),
            position: position.map_or(Qualifier::None, |p| p.qualifier),
            end: position.map_or(end, |p| p.end),
        };
        (!spells_on).then_some(hint)
    }

    /// Whether it says that the letter is not there.
    pub fn is_removal(&self) -> bool {
        self.count == 0
    }

    /// Applies the hint to a word, or returns `None` if it does not fit anywhere.
    pub fn apply(&self, word: &str) -> Option<String> {
        let mut chars: Vec<char> = word.chars().flat_map(char::to_lowercase).collect();
        let is = |c: char, letter: char| fold(c.encode_utf8(&mut [0; 4])).starts_with(letter);
        let last = chars.len().checked_sub(1)?;
        let allowed = |at: usize| match self.position {
            Qualifier::Start => at == 0,
            Qualifier::End => at == last,
            _ => true,
        };
        let find = |chars: &[char], test: &dyn Fn(char) -> bool| {
            chars.iter().enumerate().rev().find(|&(at, &c)| allowed(at) && test(c)).map(|(at, _)| at)
        };
        let alike = |c: char| c != self.letter && ALIKE.iter().any(|set| set.contains(self.letter) && set.contains(c));
        let doubled = chars.windows(2).position(|pair| pair == [self.letter; 2]);
        match (self.count, find(&chars, &|c| is(c, self.letter)), doubled) {
            (0, Some(at), _) | (1, Some(_), Some(at)) => drop(chars.remove(at)),
            (0, None, _) | (1, Some(_), None) | (_, _, Some(_)) => {}
            (1, None, _) => match (find(&chars, &alike), self.position) {
                (Some(at), _) => *chars.get_mut(at)? = self.letter,
                (None, Qualifier::Start) => chars.insert(0, self.letter),
                (None, Qualifier::End) => chars.push(self.letter),
                (None, _) if self.may_be_silent => chars.push(self.letter),
                (None, _) => return None,
            },
            (_, at, None) => chars.insert(at.filter(|&at| at > 0)?, self.letter),
        }
        Some(chars.into_iter().collect())
    }
}
