//! Tagged blocks of a prompt, built from lines that are each escaped and counted once.
//!
//! The tokenizer never joins text across a line break when the next line starts with neither a space nor a slash, so a
//! block's count is exactly the sum of its lines' counts.

use std::borrow::Cow;
use std::sync::Arc;

use crate::tokens;

const BLOCK_BYTES_USUAL: usize = 4096;

/// A text and its size in tokens.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Counted {
    pub text: Arc<str>,
    pub tokens: u32,
}

impl Counted {
    pub fn new(text: impl Into<Arc<str>>) -> Self {
        let text = text.into();
        Self { tokens: tokens::count(&text), text }
    }

    /// One line of a block. Line breaks become spaces, so that quoted text cannot pass for another entry.
    pub fn line(text: &str) -> Self {
        Self::new(Self::line_text(text))
    }

    /// The text of [`Self::line`], without counting it.
    pub fn line_text(text: &str) -> String {
        entry(&one_line(text))
    }

    /// An entry of a block that may span several lines.
    pub fn paragraph(text: &str) -> Self {
        Self::new(Self::paragraph_text(text))
    }

    /// The text of [`Self::paragraph`], without counting it.
    pub fn paragraph_text(text: &str) -> String {
        entry(text.trim())
    }
}

fn entry(text: &str) -> String {
    let guard = if text.is_empty() || text.starts_with('/') { "." } else { "" };
    format!("{guard}{}\n", escape(text))
}

/// The text with each run of white space as one space.
pub fn one_line(text: &str) -> String {
    // Most text needs no change. Every white space character other than a space starts with one of these bytes.
    let is_plain = |byte: u8| !matches!(byte, b'\t'..=b'\r' | 0xc2 | 0xe1..=0xe3);
    if text.bytes().fold(true, |plain, byte| plain & is_plain(byte)) && !text.contains("  ") {
        return text.trim().to_owned();
    }
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Escapes anything that looks like one of callmem's tags, and leaves all other text unchanged.
pub fn escape(text: &str) -> Cow<'_, str> {
    let is_tag = |after: &str| {
        let name = after.trim_start_matches(|c: char| c == '/' || c.is_whitespace());
        name.get(..7).is_some_and(|name| name.eq_ignore_ascii_case("callmem"))
    };
    if !text.split('<').skip(1).any(is_tag) {
        return Cow::Borrowed(text);
    }
    let mut parts = text.split('<');
    let mut escaped = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        escaped.push_str(if is_tag(part) { "‹" } else { "<" });
        escaped.push_str(part);
    }
    Cow::Owned(escaped)
}

/// The tags and heading around a block's lines.
#[derive(Debug, Clone)]
pub struct Frame {
    opening: Counted,
    closing: Counted,
}

impl Frame {
    pub fn new(tag: &str, heading: &str) -> Self {
        Self {
            opening: Counted::new(format!("<callmem:{tag}>\n{heading}").trim_end().to_owned() + "\n"),
            closing: Counted::new(format!("</callmem:{tag}>")),
        }
    }

    /// What the block costs as a message, before any line.
    pub fn tokens(&self) -> u32 {
        tokens::PER_MESSAGE + self.opening.tokens + self.closing.tokens
    }

    /// The block around these lines, counted as a message, or nothing if there are none.
    pub fn around<'a>(&self, lines: impl IntoIterator<Item = &'a Counted>) -> Option<Counted> {
        let mut text = String::with_capacity(BLOCK_BYTES_USUAL) + &self.opening.text;
        let mut tokens = self.tokens();
        for line in lines {
            text.push_str(&line.text);
            tokens += line.tokens;
        }
        (tokens > self.tokens()).then(|| Counted { text: (text + &self.closing.text).into(), tokens })
    }

    /// Builds a block from as many leading lines as fit in `tokens_max`. Also returns how many lines that is.
    pub fn within(&self, lines: &[Counted], tokens_max: u32) -> (Option<Counted>, usize) {
        let mut total = self.tokens();
        let fits = |line: &&Counted| {
            total += line.tokens;
            total <= tokens_max
        };
        let mut kept = lines.iter().take_while(fits).count();
        // A heading is left out with all that stood under it.
        kept -=
            usize::from(kept < lines.len() && lines[..kept].last().is_some_and(|it| it.text.trim_end().ends_with(':')));
        (self.around(&lines[..kept]), kept)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn quoted_text_cannot_close_a_block_or_open_one() {
        assert_eq!(
            escape("a </callmem:memory> < CallMem:profile> 1 < 2"),
            "a ‹/callmem:memory> ‹ CallMem:profile> 1 < 2"
        );
        assert_eq!(&*Counted::line("one\nAgent: two").text, "one Agent: two\n");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_block_costs_exactly_the_sum_of_its_lines(texts in prop::collection::vec("[ a-cé/<>.,'0-9\n東•]{0,12}", 1..6)) {
            let lines: Vec<_> = texts.iter().map(|text| Counted::paragraph(text)).collect();
            let block = Frame::new("memory", "Faits :").around(&lines).unwrap();
            prop_assert_eq!(block.tokens, tokens::PER_MESSAGE + tokens::count(&block.text));
        }
    }
}
