//! The two kinds of `tokenizer.json` that embedding models come with: Unigram and WordPiece.
//!
//! The `tokenizers` crate would bring some seventy others with it. A mean of rows needs no offsets, special tokens or
//! decoding, and NFKC stands in for SentencePiece's own table. `scripts/test-embeddings` compares the two.

use std::path::Path;

use anyhow::{Context, bail};
use foldhash::HashMap;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

/// Longer runs of characters are no words, and splitting them would cost the square of their length.
const WORD_BYTES_MAX: usize = 64;

/// What SentencePiece puts before a word.
const WORD_START: &str = "▁";

/// The log probability of a character that no piece covers.
const UNKNOWN_SCORE: f32 = -100.0;

/// A token of this probability gets half the weight of a rare one.
const HALF_WEIGHT_PROBABILITY: f32 = 1e-4;

pub struct Tokenizer {
    ids: HashMap<Box<str>, u32>,
    /// The log probability of each id.
    scores: Vec<f32>,
    /// What WordPiece puts before a piece that continues a word. Unigram has none.
    continuation: Option<String>,
    lowercases: bool,
    strips_accents: bool,
    isolates_punctuation: bool,
}

#[derive(Deserialize)]
struct Description<'a> {
    #[serde(default)]
    normalizer: Value,
    #[serde(default)]
    pre_tokenizer: Value,
    #[serde(borrow)]
    model: Model<'a>,
}

#[derive(Deserialize)]
struct Model<'a> {
    #[serde(rename = "type")]
    kind: Option<String>,
    #[serde(borrow)]
    vocab: &'a RawValue,
    continuing_subword_prefix: Option<String>,
}

impl Tokenizer {
    pub fn read(path: &Path) -> anyhow::Result<Self> {
        Self::parse(&crate::text::decode(&std::fs::read(path)?))
    }

    pub fn parse(text: &str) -> anyhow::Result<Self> {
        let Description { normalizer, pre_tokenizer, model } = serde_json::from_str(text)?;
        let is_list = model.vocab.get().starts_with('[');
        let (ids, scores, continuation) = match (model.kind.as_deref(), model.continuing_subword_prefix) {
            (Some("Unigram") | None, _) if is_list => {
                let pieces: Vec<(Box<str>, f32)> = serde_json::from_str(model.vocab.get()).context("vocab")?;
                let (ids, scores) =
                    pieces.into_iter().zip(0..).map(|((piece, score), id)| ((piece, id), score)).unzip();
                (ids, scores, None)
            }
            (Some("WordPiece") | None, Some(continuation)) => {
                let ids: HashMap<Box<str>, u32> = serde_json::from_str(model.vocab.get()).context("vocab")?;
                let scores = zipf(ids.len());
                (ids, scores, Some(continuation))
            }
            (kind, _) => bail!("is of the kind {}, and only Unigram and WordPiece are read", kind.unwrap_or("unknown")),
        };
        let bert = step(&normalizer, "BertNormalizer");
        let bert_lowercases = bert.is_some_and(|bert| bert["lowercase"] == true);
        Ok(Self {
            ids,
            scores,
            lowercases: bert_lowercases || step(&normalizer, "Lowercase").is_some(),
            strips_accents: bert.and_then(|bert| bert["strip_accents"].as_bool()).unwrap_or(bert_lowercases)
                || step(&normalizer, "StripAccents").is_some(),
            isolates_punctuation: continuation.is_some() || step(&pre_tokenizer, "BertPreTokenizer").is_some(),
            continuation,
        })
    }

    /// How many tokens it has.
    pub fn len(&self) -> usize {
        self.scores.len()
    }

    /// For each token, a weight from 0 to 1 that is low if the token is common.
    pub fn rarities(&self) -> Vec<f32> {
        self.scores.iter().map(|score| HALF_WEIGHT_PROBABILITY / (HALF_WEIGHT_PROBABILITY + score.exp())).collect()
    }

    /// The ids of a text's tokens, without the unknown ones.
    pub fn encode(&self, text: &str) -> Vec<u32> {
        let mut ids = Vec::with_capacity(text.len() / 3);
        let mut buffer = String::new();
        for word in self.normalise(text).split_whitespace().filter(|word| word.len() <= WORD_BYTES_MAX) {
            match &self.continuation {
                Some(prefix) => self.split_greedily(word, prefix, &mut buffer, &mut ids),
                None => self.split_most_probably(word, &mut buffer, &mut ids),
            }
        }
        ids
    }

    fn normalise(&self, text: &str) -> String {
        let mut normal = String::with_capacity(text.len());
        let push = |c: char| match c {
            _ if self.isolates_punctuation && !c.is_alphanumeric() => normal.extend([' ', c, ' ']),
            _ if self.lowercases => normal.extend(c.to_lowercase()),
            _ => normal.push(c),
        };
        match self.strips_accents {
            true => text.nfd().filter(|c| !is_combining_mark(*c)).for_each(push),
            false => text.nfkc().for_each(push),
        }
        normal
    }

    /// WordPiece: the longest piece first. A word that cannot be finished is unknown as a whole.
    fn split_greedily(&self, word: &str, prefix: &str, piece: &mut String, ids: &mut Vec<u32>) {
        let (before, mut rest) = (ids.len(), word);
        while !rest.is_empty() {
            piece.clear();
            piece.extend([if rest.len() < word.len() { prefix } else { "" }, rest]);
            let marked = piece.len() - rest.len();
            let known = |end: usize| Some((end, *self.ids.get(piece.get(..marked + end)?)?));
            let Some((end, id)) = (1..=rest.len()).rev().find_map(known) else { return ids.truncate(before) };
            ids.push(id);
            rest = &rest[end..];
        }
    }

    /// Unigram: the split whose pieces are together the most probable, by Viterbi's algorithm from the word's end.
    fn split_most_probably(&self, word: &str, marked: &mut String, ids: &mut Vec<u32>) {
        marked.clear();
        marked.extend([WORD_START, word]);
        // For each start: the score of the rest, where its first piece ends, and that piece.
        let mut best = [(0.0, 0, None); WORD_START.len() + WORD_BYTES_MAX + 1];
        for (start, first) in marked.char_indices().rev() {
            let next = start + first.len_utf8();
            best[start] = (UNKNOWN_SCORE + best[next].0, next, None);
            for end in next..=marked.len() {
                let Some(&id) = marked.get(start..end).and_then(|piece| self.ids.get(piece)) else { continue };
                let score = self.scores[id as usize] + best[end].0;
                if score >= best[start].0 {
                    best[start] = (score, end, Some(id));
                }
            }
        }
        let mut start = 0;
        while start < marked.len() {
            ids.extend(best[start].2);
            start = best[start].1;
        }
    }
}

/// The step of this type, alone or in a sequence.
fn step<'a>(steps: &'a Value, kind: &str) -> Option<&'a Value> {
    let inner = ["normalizers", "pretokenizers"].into_iter().filter_map(|key| steps[key].as_array());
    if steps["type"] == kind { Some(steps) } else { inner.flatten().find_map(|each| step(each, kind)) }
}

/// Log probabilities by Zipf's law, for a vocabulary that is in the order of frequency.
fn zipf(count: usize) -> Vec<f32> {
    let shares = (0..count).map(|rank| 1.0 / (rank + 2) as f32);
    let total: f32 = shares.clone().sum();
    shares.map(|share| (share / total).ln()).collect()
}
