//! Cuts text into words, digit strings and symbols, folded for case and accents.

use std::ops::Range;

use unicode_normalization::char::{decompose_canonical, is_combining_mark};

/// What stands in place of card data and secrets.
pub const MASK: char = '•';
/// The white space that replaces a sound tag or a placeholder, which may stand for words that were lost.
pub const UNHEARD: char = '\u{b}';

/// A word, a string of digits or a symbol.
#[derive(Debug, Clone)]
pub struct Token {
    /// Its place in the text.
    pub bytes: Range<usize>,
    /// Its place in the folded text.
    pub folded: Range<usize>,
    pub shape: Shape,
    /// What stands between it and the token before.
    pub gap: Gap,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    Lower,
    /// A capital, then at least one small letter.
    Capital,
    Upper,
    Digits,
    Symbol,
    Mask,
    /// Past the last token.
    End,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Gap {
    /// Nothing, as between the letters and the digits of a code.
    Glued,
    Apostrophe,
    Hyphen,
    Underscore,
    /// A full stop with no space.
    Dot,
    /// A comma with no space.
    Decimal,
    Slash,
    Colon,
    Space,
    /// A comma or a like pause.
    Pause,
    /// The start of the text or of a sentence.
    Sentence,
}

impl Gap {
    /// Whether the tokens on both sides are written as one.
    pub fn is_tight(self) -> bool {
        !matches!(self, Self::Space | Self::Pause | Self::Sentence)
    }

    pub fn is_break(self) -> bool {
        matches!(self, Self::Pause | Self::Sentence)
    }

    fn of(between: &str) -> Self {
        match between {
            " " => Self::Space,
            ", " => Self::Pause,
            ". " => Self::Sentence,
            "" => Self::Glued,
            "'" | "’" | "' " | "’ " | "`" | "´" => Self::Apostrophe,
            "-" | "‐" | "‑" | "–" => Self::Hyphen,
            "_" => Self::Underscore,
            "." => Self::Dot,
            "," => Self::Decimal,
            "/" => Self::Slash,
            ":" => Self::Colon,
            _ if between.contains(['.', '?', '!', '\n', '。', '؟']) && !between.contains("..") => Self::Sentence,
            _ if between.chars().all(char::is_whitespace) => Self::Space,
            _ => Self::Pause,
        }
    }
}

/// The tokens of a text, and the folded text that they point into.
pub fn tokenize(text: &str) -> (Vec<Token>, String) {
    let mut tokens: Vec<Token> = Vec::with_capacity(text.len() / 4 + 1);
    let mut folded = String::with_capacity(text.len());
    let mut end = 0;
    while let Some(c) = text.get(end..).and_then(|rest| rest.chars().next()) {
        // Most tokens are small letters after one space, and most other text is small letters too.
        let is_spaced = c == ' ' && tokens.last().is_some_and(|last| last.bytes.end == end);
        let at = end + usize::from(is_spaced);
        let small = text.as_bytes().iter().skip(at).take_while(|byte| byte.is_ascii_lowercase()).count();
        if is_spaced {
            end = at + small;
            if small > 0 {
                let start = folded.len();
                folded.push_str(text.get(at..end).unwrap_or_default());
                tokens.push(Token {
                    bytes: at..end,
                    folded: start..folded.len(),
                    shape: Shape::Lower,
                    gap: Gap::Space,
                });
            }
            continue;
        }
        end += small.max(c.len_utf8());
        let open = tokens.last_mut().filter(|token| token.bytes.end == at);
        let Some(shape) = shape_of(c) else {
            if let Some(token) = open.filter(|_| !c.is_ascii() && is_combining_mark(c)) {
                token.bytes.end = end;
            }
            continue;
        };
        let folded_start = folded.len();
        match small {
            0 => push_folded(c, &mut folded),
            _ => folded.push_str(text.get(at..end).unwrap_or_default()),
        }
        match open.and_then(|token| Some((continued(token.shape, shape)?, token))) {
            Some((shape, token)) => (token.shape, token.bytes.end, token.folded.end) = (shape, end, folded.len()),
            None => {
                let between = tokens.last().and_then(|last| text.get(last.bytes.end..at));
                let gap = between.map_or(Gap::Sentence, Gap::of);
                tokens.push(Token { bytes: at..end, folded: folded_start..folded.len(), shape, gap });
            }
        }
    }
    (tokens, folded)
}

/// The letters and digits of a text, in lower case and without accents.
pub fn fold(text: &str) -> String {
    let mut folded = String::with_capacity(text.len());
    text.chars().filter(|c| c.is_alphanumeric()).for_each(|c| push_folded(c, &mut folded));
    folded
}

fn shape_of(c: char) -> Option<Shape> {
    match c {
        'a'..='z' => Some(Shape::Lower),
        ' ' | ',' | '.' | '\'' => None,
        'A'..='Z' => Some(Shape::Upper),
        '@' | '+' | '€' | '$' | '£' | '%' | '°' | '#' | '&' => Some(Shape::Symbol),
        MASK => Some(Shape::Mask),
        _ if digit_of(c).is_some() => Some(Shape::Digits),
        _ if c.is_uppercase() => Some(Shape::Upper),
        _ if c.is_alphabetic() => Some(Shape::Lower),
        _ => None,
    }
}

/// The shape of a token after one more character, unless that character starts another.
fn continued(token: Shape, next: Shape) -> Option<Shape> {
    use Shape::{Capital, Digits, Lower, Mask, Upper};
    match (token, next) {
        (Upper, Lower) => Some(Capital),
        (Lower | Capital | Upper, Lower | Upper) | (Digits, Digits) | (Mask, Mask) => Some(token),
        _ => None,
    }
}

/// The value of an ASCII, Arabic-Indic or full-width digit.
fn digit_of(c: char) -> Option<char> {
    let zero = match c {
        '0'..='9' => '0',
        '٠'..='٩' => '٠',
        '۰'..='۹' => '۰',
        '０'..='９' => '０',
        _ => return None,
    };
    char::from_digit(u32::from(c) - u32::from(zero), 10)
}

fn push_folded(c: char, folded: &mut String) {
    match c {
        _ if c.is_ascii() => folded.push(c.to_ascii_lowercase()),
        'é' | 'è' | 'ê' => folded.push('e'),
        'œ' | 'Œ' => folded.push_str("oe"),
        'æ' | 'Æ' => folded.push_str("ae"),
        _ => decompose_canonical(digit_of(c).unwrap_or(c), |part| {
            if !is_combining_mark(part) {
                folded.extend(part.to_lowercase());
            }
        }),
    }
}
