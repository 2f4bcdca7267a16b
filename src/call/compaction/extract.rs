//! Chooses the clauses of a conversation that its task needs, within a budget.

use std::collections::BinaryHeap;
use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::weigh::{self, Candidate, Piece};
use crate::call::history::{History, quote};
use crate::speech::{self, Fact, Kind, Locale, Speaker, Status};
use crate::tokens;

/// A candidate worth less than this is left out even if there is room.
const WORTH_MIN: f32 = 0.8;

/// A candidate worth less than this only gets room in the first half of the budget. Room left free puts off the next
/// compaction.
const WORTH_FOR_ALL_ROOM: f32 = 2.2;

/// Added to every cost in a score, so that a fragment does not win only by being short.
const TOKENS_DAMPING: f32 = 11.0;

/// What a clause costs besides its words: a separator or a pair of quotes.
const TOKENS_PER_CLAUSE: u32 = 1;

/// About how many clauses a long message has.
const CLAUSES_USUAL: usize = 5;

/// A chosen clause.
pub struct Quote {
    pub message: usize,
    pub speaker: Speaker,
    pub text: String,
    /// It directly follows the quote before it, in the same message.
    pub continues: bool,
    /// Its place in the order of choice, the best first.
    pub rank: usize,
}

/// The clauses of some messages, ready to be chosen from.
pub struct Extractor {
    pieces: Vec<Piece>,
    candidates: Vec<Candidate>,
    /// The keywords that the reader has already.
    covered: FxHashSet<u32>,
}

impl Extractor {
    /// Reads the messages at these positions. `with_memory` says that the reader also has the dictated values.
    /// A `terse` extract drops the agent's articles.
    pub fn new(
        history: &History,
        positions: &[usize],
        facts: &[&Arc<Fact>],
        with_memory: bool,
        terse: bool,
        locale: &Locale,
    ) -> Self {
        let mut extractor = Self {
            pieces: Vec::with_capacity(positions.len() * CLAUSES_USUAL),
            candidates: Vec::new(),
            covered: FxHashSet::default(),
        };
        let mut values: Vec<&Fact> = facts.iter().map(|fact| &***fact).collect();
        values.retain(|fact| !fact.kind.is_statement() && !fact.said.is_empty());
        values.sort_by_key(|fact| fact.message);
        let in_memory: Vec<_> =
            values.iter().filter(|fact| with_memory && is_dictated(fact) && fact.stands()).collect();
        for text in in_memory.iter().flat_map(|fact| [&fact.said, &fact.value]) {
            extractor.covered.extend(speech::keywords(text, locale));
        }
        let mut has_caller_spoken = false;
        for &message in positions {
            let stored = &history[message];
            let Some(speaker) = stored.message.role.speaker().filter(|_| stored.was_heard()) else { continue };
            let from = |message: usize| values.partition_point(|fact| fact.message < Some(message as u32));
            let own = &values[from(message)..from(message + 1)];
            has_caller_spoken |= speaker == Speaker::Caller;
            for (mut clause, mut tokens) in history.clauses(message, speaker) {
                let given: Vec<_> = own.iter().copied().filter(|fact| clause.text.contains(&fact.said)).collect();
                let is_greeting = !has_caller_spoken && !clause.is_question && given.is_empty() && !clause.has_number;
                let is_outdated = !given.is_empty() && given.iter().all(|fact| !fact.stands());
                // A replaced number must not be read back by mistake.
                if is_greeting || given.iter().any(|fact| is_dictated(fact) && fact.status == Status::Superseded) {
                    continue;
                }
                clause.has_value |= given.iter().any(|fact| !is_dictated(fact) && fact.kind != Kind::Person);
                if terse && speaker == Speaker::Agent {
                    clause.text = std::mem::take(&mut clause.terse);
                }
                if given.iter().any(|fact| is_dictated(fact)) || (!terse && speaker == Speaker::Agent) {
                    clause.text = with_exact_values(&clause.text, &given);
                    tokens = tokens::count(&quote(&clause.text));
                }
                let tokens = tokens + TOKENS_PER_CLAUSE;
                extractor.pieces.push(Piece { message, speaker, clause, tokens, is_outdated, rank: None });
            }
        }
        extractor.candidates = weigh::candidates(&extractor.pieces, |message| {
            let was_asked = history.question_before(message).is_some_and(|(_, asks_fact)| asks_fact);
            was_asked && in_memory.iter().any(|fact| fact.message == Some(message as u32))
        });
        extractor
    }

    /// Counts these keywords as known to the reader.
    pub fn cover(&mut self, keywords: impl IntoIterator<Item = u32>) {
        self.covered.extend(keywords);
    }

    /// Takes the candidates that tell the most for their length, and returns their clauses in the order said.
    /// `overhead` is what each clause costs beyond a separator.
    pub fn choose(mut self, tokens_max: u32, overhead: u32) -> Vec<Quote> {
        // Scores are positive, so their bits sort as they do.
        let entry = |this: &Self, at: usize| this.score(at, overhead).map(|score| (score.to_bits(), at));
        let mut queue: BinaryHeap<_> = (0..self.candidates.len()).filter_map(|at| entry(&self, at)).collect();
        let (mut left, mut rank) = (tokens_max, 0);
        while let Some((queued, at)) = queue.pop() {
            match entry(&self, at) {
                // What was chosen since it was queued has said some of the same.
                Some(now) if now.0 < queued => queue.push(now),
                Some(_) if self.candidates[at].weight < WORTH_FOR_ALL_ROOM && left < tokens_max / 2 => {}
                Some(_) if self.cost(at, overhead) <= left => {
                    (left, rank) = (left - self.cost(at, overhead), rank + 1);
                    for &piece in &self.candidates[at].pieces {
                        self.pieces[piece].rank.get_or_insert(rank);
                        self.covered.extend(&self.pieces[piece].clause.keywords);
                    }
                }
                _ => {}
            }
        }
        let mut previous = None;
        let chosen = |piece: Piece| {
            let continues = std::mem::replace(&mut previous, piece.rank.map(|_| piece.message)) == Some(piece.message);
            Some(Quote {
                rank: piece.rank?,
                message: piece.message,
                speaker: piece.speaker,
                text: quote(&piece.clause.text),
                continues,
            })
        };
        self.pieces.into_iter().filter_map(chosen).collect()
    }

    fn unchosen(&self, candidate: usize) -> impl Iterator<Item = &Piece> {
        self.candidates[candidate].pieces.iter().map(|at| &self.pieces[*at]).filter(|piece| piece.rank.is_none())
    }

    fn cost(&self, candidate: usize, overhead: u32) -> u32 {
        self.unchosen(candidate).map(|piece| piece.tokens + overhead).sum()
    }

    fn score(&self, at: usize, overhead: u32) -> Option<f32> {
        let Candidate { weight, repeated, .. } = self.candidates[at];
        let keywords = || self.unchosen(at).flat_map(|piece| &piece.clause.keywords);
        let new = keywords().filter(|keyword| !self.covered.contains(keyword)).count() as f32;
        let novelty = (new / 2.0).min(1.0).min(2.0 * new / keywords().count().max(1) as f32);
        let worth = weight * novelty.max(repeated);
        (worth >= WORTH_MIN).then(|| worth / (self.cost(at, overhead) as f32 + TOKENS_DAMPING))
    }
}

/// Whether the memory shows this value in a form that is shorter and surer than the words.
fn is_dictated(fact: &Fact) -> bool {
    (fact.kind.is_dictated() || matches!(fact.kind, Kind::BirthDate | Kind::NationalId)) && fact.said.len() > 3
}

/// A clause with each dictated value in its exact form, where that is shorter.
fn with_exact_values(text: &str, given: &[&Fact]) -> String {
    let exact = given.iter().filter(|fact| is_dictated(fact) && !fact.uncertain && fact.value.len() < fact.said.len());
    exact.fold(text.to_owned(), |text, fact| text.replace(&fact.said, &fact.value))
}
