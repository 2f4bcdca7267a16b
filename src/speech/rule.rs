//! Identifiers that an operator declares.

use serde::Deserialize;

use super::luhn::passes_luhn;
use super::words::{Line, fold};
use crate::strings::split_words;

const CHARACTERS_MAX: usize = 64;
const CUES_MAX: usize = 32;

/// An identifier that an operator declares. Deserialising checks it.
///
/// ```toml
/// label = "contract"
/// cues = ["contrat", "police"]
/// shape = "HB########"
/// checksum = "luhn"
/// ```
///
/// In a shape `#` is a digit, `?` a letter and `*` either. Other letters and digits stand for themselves, `{8}` or
/// `{6,8}` repeats what comes before, and spaces, dots, slashes and hyphens are ignored.
#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "Declared")]
pub struct IdentifierRule {
    label: String,
    /// Each cue's folded words.
    cues: Vec<Vec<String>>,
    shape: Vec<ShapeChar>,
    checksum: Option<Checksum>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Declared {
    label: String,
    #[serde(default)]
    cues: Vec<String>,
    shape: String,
    checksum: Option<Checksum>,
}

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Checksum {
    /// Over the digits.
    Luhn,
    /// ISO 7064 MOD 97-10: the whole, with A as 10, leaves 1.
    Mod97,
    /// The last two digits are 97 minus the rest modulo 97, as in French and Belgian national numbers.
    Key97,
}

/// One character of a shape.
#[derive(Debug, Clone, Copy)]
struct ShapeChar {
    class: u8,
    optional: bool,
}

impl TryFrom<Declared> for IdentifierRule {
    type Error = String;

    fn try_from(Declared { label, cues, shape, checksum }: Declared) -> Result<Self, String> {
        let label = label.trim().to_owned();
        if label.is_empty() || label.len() > CHARACTERS_MAX {
            return Err(format!("an identifier's label must have 1 to {CHARACTERS_MAX} bytes"));
        }
        let words = |cue: &String| split_words(cue).map(fold).collect();
        let cues: Vec<Vec<String>> = cues.iter().map(words).collect();
        if cues.len() > CUES_MAX || cues.iter().any(Vec::is_empty) {
            return Err(format!("identifier {label} may have up to {CUES_MAX} cues, each with at least one word"));
        }
        let shape = positions(&shape).map_err(|why| format!("the shape of identifier {label} {why}"))?;
        Ok(Self { label, cues, shape, checksum })
    }
}

fn positions(shape: &str) -> Result<Vec<ShapeChar>, String> {
    let mut positions: Vec<ShapeChar> = Vec::new();
    let mut chars = shape.chars();
    while let Some(c) = chars.next() {
        match c {
            ' ' | '-' | '.' | '/' => {}
            '{' => {
                let (counts, rest) = chars.as_str().split_once('}').ok_or("has a { without its }")?;
                let (least, most) = counts.split_once(',').unwrap_or((counts, counts));
                let count = |text: &str| text.trim().parse().ok().filter(|&count: &usize| count <= CHARACTERS_MAX);
                let range = count(least).zip(count(most)).filter(|(least, most)| least <= most);
                let ((least, most), position) =
                    range.zip(positions.pop()).ok_or("has a count that is not like #{8} or #{6,8}")?;
                positions.extend((0..most).map(|nth| ShapeChar { optional: nth >= least, ..position }));
                chars = rest.chars();
            }
            '#' | '?' | '*' | '0'..='9' | 'a'..='z' | 'A'..='Z' => {
                positions.push(ShapeChar { class: c.to_ascii_uppercase() as u8, optional: false });
            }
            _ => return Err(format!("has {c:?}: use # for a digit, ? for a letter and * for either")),
        }
    }
    if positions.len() > CHARACTERS_MAX || positions.iter().all(|position| position.optional) {
        return Err(format!("must stand for 1 to {CHARACTERS_MAX} characters"));
    }
    Ok(positions)
}

impl IdentifierRule {
    /// The label of the facts that it gives.
    pub fn label(&self) -> &str {
        &self.label
    }

    /// The position after the cue that starts at this token.
    pub(super) fn cue_at(&self, line: &Line<'_>, at: usize) -> Option<usize> {
        let starts_here = |cue: &&Vec<String>| (at..).zip(*cue).all(|(at, word)| line.word(at) == word);
        self.cues.iter().filter(starts_here).map(|cue| at + cue.len()).max()
    }

    /// Whether a value can be told by its shape alone, with no cue.
    pub(super) fn is_distinctive(&self) -> bool {
        self.cues.is_empty()
            || self.checksum.is_some()
            || self.shape.iter().any(|position| !matches!(position.class, b'#' | b'*'))
    }

    /// The value that these capitals and digits give. The fixed letters that begin it may be left unsaid if `cued`.
    pub(super) fn read(&self, code: &str, cued: bool) -> Option<String> {
        let prefix =
            self.shape.iter().take_while(|position| position.class.is_ascii_uppercase() && !position.optional && cued);
        let completed: String = prefix.map(|position| char::from(position.class)).chain(code.chars()).collect();
        [code.to_owned(), completed].into_iter().find(|code| self.has_shape(code) && self.passes_checksum(code))
    }

    fn has_shape(&self, code: &str) -> bool {
        // Bit n is set when the slots so far can stand for the first n characters.
        let reached = self.shape.iter().fold(1_u128, |reached, position| {
            let fits = |byte: u8| match position.class {
                b'#' => byte.is_ascii_digit(),
                b'?' => byte.is_ascii_alphabetic(),
                b'*' => true,
                literal => byte == literal,
            };
            let fitting =
                code.bytes().take(CHARACTERS_MAX).enumerate().fold(0, |bits, (n, b)| bits | u128::from(fits(b)) << n);
            (reached & fitting) << 1 | if position.optional { reached } else { 0 }
        });
        code.len() <= CHARACTERS_MAX && reached >> code.len() & 1 == 1
    }

    fn passes_checksum(&self, code: &str) -> bool {
        let modulo_97 = |text: &str| {
            let values = text.chars().filter_map(|c| c.to_digit(36));
            values.fold(0, |rest, value| (rest * if value < 10 { 10 } else { 100 } + value) % 97)
        };
        let digits = || code.chars().filter(char::is_ascii_digit).collect::<String>();
        match self.checksum {
            None => true,
            Some(Checksum::Luhn) => passes_luhn(&digits()),
            Some(Checksum::Mod97) => modulo_97(code) == 1,
            Some(Checksum::Key97) => {
                let digits = digits();
                let split = digits.split_at_checked(digits.len().saturating_sub(2));
                split.is_some_and(|(body, key)| key.parse() == Ok(97 - modulo_97(body)))
            }
        }
    }
}
