//! The agent's own voice, picked up by the caller's microphone.
//!
//! Callers also repeat the agent on purpose, to choose an option or to check a number. They then say "my" where the
//! agent said "your", so only words that keep the agent's point of view are taken for an echo.

use std::hash::BuildHasher;
use std::sync::Arc;

use rustc_hash::FxBuildHasher;

use crate::speech::Speaker;
use crate::speech::words::{Gap, Line, Qualifier, Tag};

/// How much of the end of the agent's message may come back.
const AGENT_TOKENS_MAX: usize = 96;
const ECHO_TOKENS_MIN: usize = 4;

/// The agent's last message, until the caller speaks.
#[derive(Debug, Clone, Default)]
pub struct Echoes(Option<Arc<[Word]>>);

#[derive(Debug, Clone, Copy)]
struct Word {
    hash: u32,
    gap: Gap,
    /// It opens a quotation, such as the words that the caller is invited to say.
    is_quoted: bool,
}

fn hash(word: &str) -> u32 {
    FxBuildHasher.hash_one(word) as u32
}

impl Echoes {
    /// Takes in a cleaned message.
    pub fn observe(&mut self, line: &Line<'_>, speaker: Speaker) {
        let word = |at| Word {
            hash: hash(line.word(at)),
            gap: line.gap(at),
            is_quoted: line.before(at).contains([':', '"', '\'', '“', '‘', '«']),
        };
        if line.len() > 0 {
            let last = line.len().saturating_sub(AGENT_TOKENS_MAX)..line.len();
            self.0 = (speaker == Speaker::Agent).then(|| last.map(word).collect());
        }
    }

    /// Whether the agent has just said this folded word.
    pub fn has(&self, word: &str) -> bool {
        self.0.iter().flat_map(|words| words.iter()).any(|said| said.hash == hash(word))
    }

    /// How many tokens at the start of a caller's message are an echo.
    pub fn length_in(&self, line: &Line<'_>) -> Option<usize> {
        let (words, first) = (self.0.as_deref()?, hash(line.word(0)));
        let echo_from = |(start, opening): (usize, &Word)| {
            let same = words.iter().skip(start).zip(0..).take_while(|(word, at)| word.hash == hash(line.word(*at)));
            let length = same.count();
            let has = |qualifier| line.hits(0..length, Tag::Pronoun).any(|hit| hit.is(qualifier));
            let is_whole = length == line.len();
            let ends_sentence = words.get(start + length).is_none_or(|next| next.gap == Gap::Sentence);
            // "Vous pouvez me rappeler" starts many a sentence, so a part of the message must be a whole question.
            let addresses_caller = has(Qualifier::Listener) && (is_whole || (ends_sentence && opening.gap.is_break()));
            let is_about_agent = is_whole
                && length > ECHO_TOKENS_MIN
                && opening.gap.is_break()
                && line.hits(0..length, Tag::Whose).any(|hit| hit.is(Qualifier::Speaker))
                    | line.hits(0..length, Tag::Intro).any(|hit| hit.is(Qualifier::Sure));
            // "Vous pouvez annuler" may be the answer to "vous pouvez annuler ou reporter".
            let is_cut_short = !ends_sentence && !line.has_in(0..length, Tag::Whose);
            let is_talk = !(0..length).all(|at| line.within(at, &[Tag::Courtesy, Tag::Yes, Tag::Polite, Tag::Title]));
            let is_echo = (addresses_caller || is_about_agent) && is_talk && !is_cut_short && !opening.is_quoted;
            (length >= ECHO_TOKENS_MIN && is_echo).then_some(length)
        };
        words.iter().enumerate().filter(|(_, word)| word.hash == first).filter_map(echo_from).max()
    }
}
