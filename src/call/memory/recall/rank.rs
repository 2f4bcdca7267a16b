//! Scores the indexed passages against the caller's latest message, by words and by meaning.

use rustc_hash::FxHashMap;

use super::index::{Index, meaning};
use crate::call::Role;
use crate::call::history::History;
use crate::embedding::{Embedder, Vector};
use crate::speech::Locale;

/// The weight of the turn before in the query, against the caller's latest words.
const CONTEXT_WEIGHT: f32 = 0.25;

/// A message with no more keywords than this, such as "and what colour?", takes its subject from the turn before.
const ELLIPSIS_KEYWORDS_MAX: usize = 2;
const ELLIPSIS_CONTEXT_WEIGHT: f32 = 0.7;

/// The share of a passage's score that goes to the reply to it, which seldom repeats its subject.
const REPLY_SHARE: f32 = 0.4;

/// The agent's passages weigh less, because the model can work most of them out again.
const AGENT_PASSAGE_WEIGHT: f32 = 0.6;

/// What one standard deviation of similarity above the call's mean scores.
const MEANING_WEIGHT: f32 = 0.4;

/// Some passage is always the nearest. Below this cosine it is still unrelated.
const SIMILARITY_MIN: f32 = 0.25;

type Scores = FxHashMap<u32, f32>;

/// The passages that match, by position, best first. A word found in one passage only scores about 1.
pub fn rank(
    index: &Index,
    history: &History,
    latest: usize,
    embedder: Option<&Embedder>,
    locale: &Locale,
) -> Vec<(u32, f32)> {
    let mut own = by_words(index, &query(history, latest));
    if let Some(vector) = embedder.and_then(|embedder| meaning(&[history[latest].spoken()], embedder, locale)) {
        add_meaning(&mut own, index, &vector);
    }

    let (passages, mut scores) = (index.passages(), own.clone());
    let role = |position: u32| history[passages[position as usize].message as usize].message.role;
    for (&position, score) in &own {
        let follows = |next: &super::index::Passage| next.message == passages[position as usize].message + 1;
        if passages.get(position as usize + 1).is_some_and(follows) {
            *scores.entry(position + 1).or_default() += REPLY_SHARE * score;
        }
    }
    let weight = |position| if role(position) == Role::Agent { AGENT_PASSAGE_WEIGHT } else { 1.0 };
    let mut ranked: Vec<_> = scores.into_iter().map(|(position, score)| (position, weight(position) * score)).collect();
    ranked.sort_unstable_by(|a, b| b.1.total_cmp(&a.1).then(b.0.cmp(&a.0)));
    ranked
}

/// The keywords of the latest message and of the turn before it, each with its weight.
fn query(history: &History, latest: usize) -> Vec<(u32, f32)> {
    let own = history.outline(latest);
    let is_ellipsis = own.keywords().len() <= ELLIPSIS_KEYWORDS_MAX;
    let context_weight = if is_ellipsis { ELLIPSIS_CONTEXT_WEIGHT } else { CONTEXT_WEIGHT };
    let agent = latest.checked_sub(1).filter(|before| history[*before].message.role == Role::Agent);

    let mut weighted: Vec<_> = own.keywords().iter().map(|keyword| (*keyword, 1.0)).collect();
    for before in agent.into_iter().chain(history.caller_before(latest).filter(|_| is_ellipsis)) {
        weighted.extend(history.outline(before).keywords().iter().map(|keyword| (*keyword, context_weight)));
    }
    weighted.sort_by_key(|(keyword, _)| *keyword);
    weighted.dedup_by_key(|(keyword, _)| *keyword);
    weighted
}

/// BM25, counting each word once per passage.
fn by_words(index: &Index, query: &[(u32, f32)]) -> Scores {
    let passages = index.passages();
    let rarity = |found: usize| (1.0 + (passages.len().saturating_sub(found) as f32 + 0.5) / (found as f32 + 0.5)).ln();
    let (unit, keywords_mean) = (rarity(1), index.keywords_mean());
    let mut scores = Scores::default();
    for (keyword, weight) in query {
        let found = index.having(*keyword);
        let score = weight * rarity(found.len()) / unit;
        for position in found {
            let length = passages[position as usize].keywords as f32 / keywords_mean;
            *scores.entry(position).or_default() += score / (0.8 + 0.2 * length);
        }
    }
    scores
}

/// Adds each passage's z-score, since the cosines of one model cannot be compared with another's.
fn add_meaning(scores: &mut Scores, index: &Index, query: &Vector) {
    let cosines: Vec<_> = index.vectors().map(|(position, vector)| (position, vector.similarity(query))).collect();
    let mean_of = |value: &dyn Fn(f32) -> f32| {
        cosines.iter().map(|(_, cosine)| value(*cosine)).sum::<f32>() / cosines.len() as f32
    };
    let mean = mean_of(&|cosine| cosine);
    let deviation = mean_of(&|cosine| (cosine - mean).powi(2)).sqrt().max(0.01);
    for (position, cosine) in cosines.iter().filter(|(_, cosine)| *cosine > mean.max(SIMILARITY_MIN)) {
        *scores.entry(*position).or_default() += MEANING_WEIGHT * (cosine - mean) / deviation;
    }
}
